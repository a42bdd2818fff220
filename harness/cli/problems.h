/* The command line's part in --problem: its defaults, its own check's verdict, and traces. */
#ifndef KZOO_CLI_PROBLEMS_H
#define KZOO_CLI_PROBLEMS_H

#include "cli/options.h"

/* For `parse`. It adds a word for the loader to the files to load. */
kz_status kz_problem_option(const kz_option *option, const char *text, void *options);

/* Refuses options that lack their problem, and sets the defaults that a problem has. */
kz_status kz_settle_problems(kz_options *options);

/* "pass" or "fail", or NULL if the result has no verdict of a problem's own check. */
const char *kz_own_verdict(const kz_result *result);

/* Whether the metric belongs to that check, and so is for the store alone. */
bool kz_is_of_own_check(const kz_metric *metric);

kz_status kz_prepare_traces(const kz_options *options, const char *file);

#endif
