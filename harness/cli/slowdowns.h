/* The three ways in which `regressions` prints its slowdowns, on standard output. */
#ifndef KZOO_SLOWDOWNS_H
#define KZOO_SLOWDOWNS_H

#include "cli/options.h"
#include "history/regressions.h"

/* A paragraph, or a line for one that is unconfirmed. */
kz_status kz_print_regression(const kz_database *db, const kz_regression *entry);

/* A line for each series. It reorders the slowdowns, and so spoils the entries. */
void kz_print_slowdowns_json(kz_regressions *regressions);

/* For each series with an unconfirmed jump, the command that times it again on this host. */
kz_status kz_print_remeasures(const kz_options *options, const kz_database *db,
                              const kz_regressions *regressions);

/* The UUID of one of this host's GPUs. */
kz_status kz_find_local_card(const kz_options *options, int gpu, kz_word *uuid);

#endif
