/* `export`: write runs as JSON Lines or CSV. */
#include "exchange/export.h"

#include "cli/setup.h"
#include "exchange/dates.h"

#include <strings.h>

enum { BY_EXTENSION = -1, JSONL, CSV };

typedef struct {
    const char *out, *since;
    int format;
    kz_word_list runs;
    bool latest, no_samples;
} export_settings;

static const export_settings defaults = {.format = BY_EXTENSION};
static const char *const formats[] = {"jsonl", "csv", NULL};

#define FIELD(name) offsetof(export_settings, name)

static const kz_option own[] = {
    {"--out", "FILE", kz_text_option, FIELD(out), "where to write (default: standard output)"},
    {"--format", "jsonl|csv", kz_choice_option, FIELD(format),
     "the default is csv if FILE ends in .csv, or else jsonl", .values = {.choices = formats}},
    {"--run", "ID", kz_repeated_option, FIELD(runs),
     "only this run; the start of its id will do; may be repeated"},
    {"--since", "DATE", kz_text_option, FIELD(since), "only runs that started then or later"},
    {"--latest", NULL, kz_flag_option, FIELD(latest),
     "only the last run that timed something, for each label and card"},
    {"--no-samples", NULL, kz_flag_option, FIELD(no_samples),
     "leave out each result's samples, which are most of the size"},
    {0}};

static kz_status export(const kz_options *options) {
    const export_settings *asked = options->own;
    const char *path = asked->out && strcmp(asked->out, "-") != 0 ? asked->out : NULL;
    const char *extension = path ? strrchr(path, '.') : NULL;
    bool is_named_csv = extension && strcasecmp(extension, ".csv") == 0;
    kz_word since;
    if (asked->since && kz_parse_date(asked->since, KZ_ANY_ORDER, &since) != KZ_OK)
        return kz_fail(KZ_BAD_INPUT, "--since takes a date such as 2025-01-31, not '%.60s'",
                       asked->since);
    if (options->json && asked->format == CSV)
        return kz_fail(KZ_BAD_INPUT, "--json contradicts --format csv");
    KZ_TRY(kz_spare_database(path, "--out"));
    kz_export_settings settings = {options->label,
                                   asked->since ? since.text : NULL,
                                   asked->runs.words,
                                   asked->runs.count,
                                   asked->latest,
                                   asked->format == BY_EXTENSION ? is_named_csv && !options->json
                                                                 : asked->format == CSV,
                                   asked->no_samples};
    if (path)
        kz_catch_signals(); /* so that a half-written file is removed */
    kz_database db;
    kz_status status = kz_open_database(&db, kz_database_path(options), KZ_TO_COPY);
    if (status == KZ_OK)
        status = path ? kz_export_to_file(&db, &settings, path) : kz_export(&db, &settings, stdout);
    kz_close_database(&db);
    return status;
}

KZ_COMMAND(
    export, .order = 120, .run = export, .summary = "write runs as JSON Lines or CSV",
    .description =
        "Importing the JSON Lines restores the runs exactly, in this and every later release. The\n"
        "CSV is the `results` view, for spreadsheets. --label keeps only that label's runs.\n",
    .examples = "  kzoo export --out backup.jsonl\n"
                "  kzoo export --label nightly --since 2025-01-01 --out nightly.csv\n"
                "  kzoo export --latest --no-samples | ssh host kzoo import -\n",
    .shared = "--db --label --json", KZ_OWN(own, defaults));
