/* The command line: its commands, its options, and what was asked for. */
#ifndef KZOO_OPTIONS_H
#define KZOO_OPTIONS_H

#include "model/query.h"
#include "support/command.h"

#include <stdio.h>

/* Words of the command line, in their order. Once it has a word, it ends with NULL. */
typedef struct {
    const char **words;
    int count;
} kz_word_list;

/* The options that commands share. */
typedef struct {
    kz_harness *harness;
    const kz_registry *registry; /* the harness's */
    const char *program;         /* as it was typed, for commands that repeat a failure */
    const struct kz_command *command;
    kz_request request;    /* all that the harness is asked */
    kz_query query;        /* the arguments of a command that `selects` */
    kz_word_list operands; /* or of any other */
    void *own;             /* the command's own settings */
    const char *db, *label, *commit, *out;
    kz_word_list loads, selection, except, inputs;
    kz_words problem_words; /* those of the `loads` that --problem and its options made */
    double seed, entropy;
    bool json, in_process, png, tuned, help;
} kz_options;

/* A table of options ends with an empty row. */
typedef struct kz_option {
    const char *name, *argument; /* a flag has no argument */
    kz_status (*parse)(const struct kz_option *, const char *text, void *field);
    size_t field; /* its offset in the settings */
    const char *help;
    kz_axis values; /* for a number or a choice */
} kz_option;

/* For `parse`. The field is, in turn: a bool, two kinds of string, two of double, an int, and a
 * kz_word_list. */
kz_status kz_flag_option(const kz_option *option, const char *text, void *field);
kz_status kz_text_option(const kz_option *option, const char *text, void *field);
kz_status kz_label_option(const kz_option *option, const char *text, void *field);
kz_status kz_number_option(const kz_option *option, const char *text, void *field);
kz_status kz_duration_option(const kz_option *option, const char *text, void *field);
kz_status kz_choice_option(const kz_option *option, const char *text, void *field);
kz_status kz_repeated_option(const kz_option *option, const char *text, void *field);

typedef struct kz_command {
    const char *name;
    int order; /* in the overview */
    /* With KZ_FAILED it has already said why; the other failures leave a message. */
    kz_status (*run)(const kz_options *);
    const char *arguments; /* as the usage shows them; NULL if it takes none */
    bool selects;          /* they are patterns, axes and knobs */
    const char *summary, *description, *examples;
    const char *shared; /* the shared options that it takes: "--db --json" */
    const kz_option *own_options;
    const void *own_defaults;
    size_t own_size;
    kz_purpose purpose;
} kz_command;

/* Defines a command; the build finds it by the `KZ_COMMAND(name,` that starts a line. */
#define KZ_COMMAND(NAME, ...) const kz_command kz_command_##NAME = {.name = #NAME, __VA_ARGS__}

/* In KZ_COMMAND: its own options, and a struct of their defaults. */
#define KZ_OWN(OPTIONS, DEFAULTS)                                                                  \
    .own_options = (OPTIONS), .own_defaults = &(DEFAULTS), .own_size = sizeof(DEFAULTS)

/* Ends with NULL. */
extern const kz_command *const kz_commands[];

#define KZ_SELECTION "[PATTERN...] [AXIS=V,V,...]... [VARIANT.KNOB=V,V,...]..."
#define KZ_SELECTION_HELP                                                                          \
    "PATTERN is a family, an op or op/variant, with * as a wildcard. With axes, their cross\n"     \
    "product is run, and the other axes take their defaults. Write numbers as 4096, 4k or\n"       \
    "1e6, and ranges as 1..8, 0..64+16 or 1k..64k*2.\n"

#define KZ_PROBLEM_OPTIONS " --problem --solution --workload --precision"

#define KZ_SINCE_HELP                                                                              \
    "in UTC, such as 2026-03-01T22:00 (default: the latest commit's last 12 hours)"

/* Parses what follows the command's name. Free the options whatever this returns. */
kz_status kz_parse_options(int count, char **words, kz_options *options);
void kz_free_options(kz_options *options);

/* The command's options in turn, its own first; NULL after the last. */
const kz_option *kz_option_at(const kz_command *command, int index);

#define KZ_DEFAULT_DATABASE "results/results.db"

/* --db, or else KZOO_DB, or else the default. */
const char *kz_database_path(const kz_options *options);

/* Draws what `report` would with the shared options. KZ_UNSUPPORTED without gnuplot. */
kz_status kz_report_on(const kz_options *options);

#endif
