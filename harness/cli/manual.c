/* `manual`: the man page, from the tables that --help prints. */
#include "cli/help.h"
#include "support/roff.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A table of these ends with an empty row. */
typedef struct {
    const char *name, *meaning;
} term;

static const term variables[] = {
    {"KZOO_DB", "the database, unless --db is given"},
    {"KZOO_CACHE", "where --load keeps what it compiles (default: kzoo, in $XDG_CACHE_HOME or in "
                   "~/.cache)"},
    {"KZOO_TUNED",
     "the tuning table that libkzoo reads, or none (default: tuned.txt, in the cache)"},
    {"KZOO_PYTHON", "the Python that runs .py files (default: python3)"},
    {"KZOO_CUPTI", "the CUPTI library that times each kernel, or 0 for none"},
    {"CC, KZOO_CFLAGS", "the compiler for .c files, and more flags for it"},
    {"NVCC, CUDA_HOME, KZOO_NVCCFLAGS", "the same for .cu files"},
    {"NO_COLOR", "turns colour off"},
    {0}};

static const term files[] = {
    {KZ_DEFAULT_DATABASE, "the default database, under the current folder"},
    {"plots/report", "the default report, under the current folder"},
    {"PREFIX/share/doc/kzoo", "the full manual, and examples that call the kernels from C"},
    {0}};

static void print_terms(const char *section, const term *terms) {
    printf(".SH %s\n", section);
    for (; terms->name; terms++)
        kz_roff_term(stdout, terms->name, terms->meaning);
}

static void print_command(const kz_command *command, const kz_registry *registry) {
    char heading[256] = "";
    kz_append(heading, sizeof heading, "%s: %s", command->name, command->summary);
    kz_roff_in_font(stdout, "SS", heading);
    kz_roff_in_font(stdout, "B", kz_format("kzoo %s", command->name).text);
    kz_roff_prose(stdout, command->arguments ? command->arguments : "");
    puts("[OPTIONS]\n.PP");
    kz_roff_prose(stdout, command->description);
    for (int i = 0; kz_option_at(command, i); i++) {
        const kz_option *o = kz_option_at(command, i);
        kz_roff_term(
            stdout,
            kz_format("%s%s%s", o->name, o->argument ? " " : "", o->argument ? o->argument : "")
                .text,
            o->help);
    }
    puts(".PP\nExamples:\n.EX");
    kz_roff_text(stdout, kz_examples_of(command, registry).text);
    puts(".EE");
}

/* Today, or the day that a reproducible build stands for. */
static kz_word date(void) {
    const char *epoch = getenv("SOURCE_DATE_EPOCH");
    time_t now = epoch ? (time_t)strtoll(epoch, NULL, 10) : time(NULL);
    struct tm day;
    kz_word word = {""};
    if (gmtime_r(&now, &day))
        strftime(word.text, sizeof word.text, "%Y-%m-%d", &day);
    return word;
}

static kz_status run(const kz_options *options) {
    const kz_registry *registry = options->registry;
    printf(".TH KZOO 1 %s kzoo \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n", date().text);
    puts(".SH NAME\nkzoo \\- verify GPU kernels, time them, and keep the results\n"
         ".SH SYNOPSIS\n.B kzoo\nCOMMAND [ARGUMENTS] [OPTIONS]\n.br\n"
         ".B kzoo help\n[COMMAND]\n.br\n.B kzoo \\-\\-version\n.SH DESCRIPTION");
    kz_roff_prose(stdout,
                  "kzoo checks each kernel against a CPU reference, times it beside the "
                  "hardware's limit, keeps the results in SQLite, and draws them. A time counts "
                  "only if the output was verified. An op is a job with a contract, a variant is "
                  "one implementation of it, and a case is a value for each of its axes.");
    puts(".SH COMMANDS");
    for (const kz_command *c = kz_next_command(NULL); c; c = kz_next_command(c))
        print_command(c, registry);
    puts(".SH OPS\n.B kzoo list\nshows their axes and variants.");
    for (int o = 0; o < registry->op_count; o++)
        kz_roff_term(stdout, registry->ops[o]->name, registry->ops[o]->summary);
    print_terms("ENVIRONMENT", variables);
    print_terms("FILES", files);
    puts(".SH EXIT STATUS");
    for (int status = 0; kz_exit_meanings[status]; status++)
        kz_roff_term(stdout, kz_format("%d", status).text, kz_exit_meanings[status]);
    return KZ_OK;
}

KZ_COMMAND(manual, .order = 900, .run = run, .summary = "print the man page",
           .description = "The page is roff source. An installed kzoo has it as `man kzoo`.\n",
           .examples = "  kzoo manual > kzoo.1\n");
