#include "cli/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const double kz_default_timeout = 60;

typedef struct option {
    const char *name, *argument; /* a flag has no argument */
    unsigned commands;
    kz_status (*parse)(const struct option *, const char *text, void *field);
    size_t field;
    const char *help;
    kz_axis values; /* for a number or a choice */
} option;

static kz_status parse_flag(const option *o, const char *text, void *field) {
    *(bool *)field = true;
    return KZ_OK;
}

static kz_status parse_path(const option *o, const char *text, void *field) {
    *(const char **)field = text;
    return KZ_OK;
}

static kz_status parse_label(const option *o, const char *text, void *field) {
    enum { LONGEST = 200 };
    if (strlen(text) > LONGEST || !kz_is_plain_text(text))
        return kz_fail(KZ_BAD_INPUT, "%s takes up to %d bytes of UTF-8, with no control characters",
                       o->name, LONGEST);
    return parse_path(o, text, field);
}

static kz_status parse_number(const option *o, const char *text, void *field) {
    kz_axis axis = o->values;
    axis.name = o->name;
    return kz_parse_number(&axis, text, field);
}

static kz_status parse_choice(const option *o, const char *text, void *field) {
    return kz_parse_choice(o->name, o->values.choices, text, field);
}

static kz_status parse_device(const option *o, const char *text, void *field) {
    double number = strcmp(text, "cpu") == 0 ? KZ_CPU_INDEX : KZ_ALL_DEVICES;
    if (isdigit((unsigned char)text[0]))
        KZ_TRY(parse_number(o, text, &number));
    else if (strcmp(text, "cpu") != 0 && strcmp(text, "all") != 0)
        return kz_fail(KZ_BAD_INPUT, "unknown device '%.100s'; give cpu, all, or a GPU's number",
                       text);
    *(int *)field = (int)number;
    return KZ_OK;
}

enum {
    STORING = KZ_FOR_CHECK | KZ_FOR_BENCH,
    RUNNING = STORING | KZ_FOR_PROFILE,
    DRAWING = KZ_FOR_BENCH | KZ_FOR_REPORT
};

#define FIELD(name) offsetof(kz_options, name)

static const option table[] = {
    {"--suite",
     "NAME",
     STORING,
     parse_choice,
     FIELD(suite),
     "edge, quick, full or huge; axes that you give replace its values",
     {.choices = kz_suite_names}},
    {"--device",
     "cpu|N|all",
     RUNNING,
     parse_device,
     FIELD(device),
     "where to run (default: GPU 0, or the CPU if there is no GPU)",
     {.max = 1023}},
    {"--require-gpu", NULL, RUNNING | KZ_FOR_DEVICES, parse_flag, FIELD(require_gpu),
     "exit 3 if there is no GPU"},
    {"--mode",
     "cold|hot",
     KZ_FOR_BENCH | KZ_FOR_PROFILE,
     parse_choice,
     FIELD(mode),
     "empty the cache before each launch, or leave it warm (default: cold)",
     {.choices = kz_mode_names}},
    {"--seed",
     "N",
     RUNNING,
     parse_number,
     FIELD(seed),
     "fixes the inputs; below 2^53 (default: 1)",
     {.max = 0x1p53 - 1}},
    {"--timeout",
     "SECONDS",
     STORING,
     parse_number,
     FIELD(timeout),
     "the longest that one launch may take (default: 60)",
     {.kind = KZ_REAL, .min = 0.001, .max = 1e6}},
    {"--db", "FILE", STORING | KZ_FOR_REPORT, parse_path, FIELD(db),
     "the database (default: $KZOO_DB, or results/results.db)"},
    {"--label", "NAME", STORING | KZ_FOR_REPORT, parse_label, FIELD(label),
     "keeps histories apart, such as nightly runs from experiments"},
    {"--json", NULL, RUNNING | KZ_FOR_LIST | KZ_FOR_DEVICES, parse_flag, FIELD(json),
     "print JSON Lines in place of the table"},
    {"--in-process", NULL, RUNNING, parse_flag, FIELD(in_process),
     "use no worker, for a debugger; a crash or a hang then ends the run"},
    {"--report", NULL, KZ_FOR_BENCH, parse_flag, FIELD(report), "draw the plots at the end"},
    {"--out", "DIR", DRAWING, parse_path, FIELD(out), "where the plots go (default: plots/report)"},
    {"--png", NULL, DRAWING, parse_flag, FIELD(png), "draw PNG as well as SVG"},
    {"--help", NULL, ~0U, parse_flag, FIELD(help), "print this text"}};

static kz_status find_option(const kz_command *command, const char *name, const option **found) {
    kz_speller speller = {.typed = name};
    for (int i = 0; i < KZ_COUNT(table); i++) {
        *found = &table[i];
        bool applies = table[i].commands & command->bit;
        if (strcmp(table[i].name, name) == 0)
            return applies ? KZ_OK
                           : kz_fail(KZ_BAD_INPUT, "%s does not take %s", command->name, name);
        if (applies)
            kz_speller_offer(&speller, table[i].name);
    }
    return kz_speller_fail(&speller, "option");
}

/* Takes `--name`, `--name=value` or `--name value` from words[*at]. */
static kz_status parse_option(int count, char **words, int *at, kz_options *options) {
    const char *word = strcmp(words[*at], "-h") == 0 ? "--help" : words[*at];
    const char *value = strchr(word, '=');
    const option *o;
    KZ_TRY(
        find_option(options->command, kz_format("%.*s", (int)strcspn(word, "="), word).text, &o));
    if (value && !o->argument)
        return kz_fail(KZ_BAD_INPUT, "%s takes no value", o->name);
    if (value)
        value++;
    else if (o->argument && *at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0)
        value = words[++*at];
    if (o->argument && (!value || !*value))
        return kz_fail(KZ_BAD_INPUT, "%s needs a value: %s %s", o->name, o->name, o->argument);
    return o->parse(o, value, (char *)options + o->field);
}

kz_status kz_parse_options(int count, char **words, kz_options *options) {
    options->device = KZ_DEFAULT_DEVICE;
    options->suite = KZ_NO_SUITE;
    options->seed = 1;
    options->timeout = kz_default_timeout;
    options->out = "plots/report";
    for (int at = 0; at < count; at++) {
        if (words[at][0] == '-')
            KZ_TRY(parse_option(count, words, &at, options));
        else if (options->command->arguments[0])
            KZ_TRY(kz_query_add(&options->query, words[at]));
        else
            return kz_fail(KZ_BAD_INPUT, "%s takes options only, not '%.100s'",
                           options->command->name, words[at]);
    }
    if (options->require_gpu && options->device == KZ_CPU_INDEX)
        return kz_fail(KZ_BAD_INPUT, "--require-gpu contradicts --device cpu");
    return KZ_OK;
}

void kz_print_options(const kz_command *command, FILE *out) {
    for (int i = 0; i < KZ_COUNT(table); i++)
        if (table[i].commands & command->bit)
            fprintf(
                out, "  %-20s %s\n",
                kz_format("%s %s", table[i].name, table[i].argument ? table[i].argument : "").text,
                table[i].help);
}

const char *kz_database_path(const kz_options *options) {
    const char *path = options->db ? options->db : getenv("KZOO_DB");
    return path && *path ? path : KZ_DEFAULT_DATABASE;
}
