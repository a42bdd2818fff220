/* The ways in which `regressions` prints its slowdowns, on standard output. */
#ifndef KZOO_SLOWDOWNS_H
#define KZOO_SLOWDOWNS_H

#include "cli/options.h"
#include "history/regressions.h"

/* The entries by their state, and the series whose latest run is of a changed tree and is left out.
 */
typedef struct {
    int red, unconfirmed, accepted, series, unjudged;
    kz_word dirty_commit, dirty_since; /* of the latest such run */
} kz_tally;

/* "+12.1%", or "+12.1% to +12.4%", after the entry's kind unless it is a step. */
kz_word kz_slowdown_text(const kz_regression *entry);

/* Appends the case's axes and knobs, and its mode unless that is cold. */
kz_status kz_describe_case(const kz_database *db, const kz_slowdown *s, char *text, size_t size);

/* The verdict, and then a row for each entry, as far as a comment has room. */
kz_status kz_print_slowdowns_markdown(const kz_database *db, const kz_regressions *regressions,
                                      const kz_tally *tally);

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
