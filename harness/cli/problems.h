/* The command line's part in --problem: its defaults, and traces. */
#ifndef KZOO_CLI_PROBLEMS_H
#define KZOO_CLI_PROBLEMS_H

#include "cli/options.h"

/* For `parse`. It adds a word for the loader to the files to load. */
kz_status kz_problem_option(const kz_option *option, const char *text, void *options);

/* Refuses options that lack their problem, and sets the defaults that a problem has. */
kz_status kz_settle_problems(kz_options *options);

kz_status kz_prepare_traces(const kz_options *options, const char *file);

#endif
