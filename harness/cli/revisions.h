/* The options that `compare --base` and `bisect` share, and the experiment that they describe. */
#ifndef KZOO_CLI_REVISIONS_H
#define KZOO_CLI_REVISIONS_H

#include "cli/options.h"
#include "revisions/experiment.h"

typedef struct {
    const char *base, *build, *program, *base_program, *keep;
    kz_word_list files; /* not the shared --load, which would load the working tree's here */
    double rounds;      /* 0 if not given */
    double threshold;
    bool markdown;
} kz_revision_settings;

kz_status kz_percent_option(const kz_option *option, const char *text, void *field);

#define KZ_REVISION_FIELD(name) offsetof(kz_revision_settings, name)

/* Rows of a table of options. */
/* clang-format off */
#define KZ_REVISION_OPTIONS                                                                        \
    {"--load", "FILE", kz_repeated_option, KZ_REVISION_FIELD(files),                               \
     "a .cu, .c, .so or .py file, as each revision has it; may be repeated"},                      \
    {"--rounds", "N", kz_number_option, KZ_REVISION_FIELD(rounds),                                 \
     "how often each revision is timed (default: 8)", .values = {.min = 1, .max = 64}},            \
    {"--threshold", "PERCENT", kz_percent_option, KZ_REVISION_FIELD(threshold),                    \
     "a smaller change is none, nor is one below 0.5 us (default: 2)",                             \
     .values = {.kind = KZ_REAL, .max = 1e6}},                                                     \
    {"--build", "COMMAND", kz_text_option, KZ_REVISION_FIELD(build),                               \
     "a shell command that each revision runs first"},                                             \
    {"--program", "FILE", kz_text_option, KZ_REVISION_FIELD(program),                              \
     "time each revision with the kzoo that it builds there"}
/* clang-format on */

/* The shared options that they take. Most are handed on to `bench`. */
#define KZ_REVISION_SHARED                                                                         \
    "--db --label --json --device --require-gpu --mode --suite --except --seed --entropy "         \
    "--timeout --input --in-process --only-loaded"

/* An option that was given and is only for timing revisions; empty if there is none. */
kz_word kz_option_for_timing(const kz_options *options);

/* Opens a zeroed experiment on the operands from `first` on, and catches signals. Close it whatever
 * this returns. */
kz_status kz_start_experiment(const kz_options *options, int first, kz_experiment *experiment);

#endif
