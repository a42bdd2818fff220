/* `merge` and `import`: add other databases, exports or other tools' results to the database. */
#include "cli/console.h"
#include "cli/setup.h"
#include "exchange/dates.h"
#include "exchange/import.h"

#include <malloc.h>

static kz_status open_target(const void *options, kz_database *into) {
    return kz_open_for_writing(options, into);
}

static kz_status merge_operands(const kz_options *options, const kz_import_settings *import) {
    const kz_word_list *files = &options->operands;
    if (files->count == 0)
        return kz_fail(KZ_BAD_INPUT, "give a file: kzoo %s %s", options->command->name,
                       options->command->arguments);
    /* SQLite takes and frees a block for each row, which glibc would hand back to the kernel. */
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    kz_file_merge request = {import,        options->registry, &kz_console, stdout,
                             options->json, open_target,       options};
    return kz_merge_files(&request, files->words, files->count);
}

static kz_status merge(const kz_options *options) {
    return merge_operands(options, NULL);
}

KZ_COMMAND(
    merge, .order = 110, .run = merge, .arguments = "FILE.db...",
    .summary = "add the runs of other kzoo databases to this one",
    .description =
        "Each file goes in whole or not at all, and is only read. Repeating a merge changes\n"
        "nothing; a run that has grown since is completed. A bad file does not stop the others.\n",
    .examples = "  kzoo merge h200.db a100.db\n"
                "  kzoo merge shards/*.db --db fleet.db\n",
    .shared = "--db --json");

typedef struct {
    const char *commit, *device, *started_at, *op;
    int date_order, decimal; /* positions in the choices, or -1 */
} import_settings;

static const import_settings defaults = {.date_order = -1, .decimal = -1};

/* In the order of their bits. */
static const char *const date_orders[] = {"dmy", "mdy", "ymd", NULL};
static const char *const decimal_marks[] = {"point", "comma", NULL};

#define FIELD(name) offsetof(import_settings, name)

static const kz_option own[] = {
    {"--commit", "ID", kz_label_option, FIELD(commit), "the commit that was measured"},
    {"--device", "NAME", kz_label_option, FIELD(device),
     "the device's model, such as 'NVIDIA H200'"},
    {"--started-at", "DATE", kz_text_option, FIELD(started_at), "when it was measured"},
    {"--op", "NAME", kz_label_option, FIELD(op),
     "the op; each benchmark's name becomes its variant"},
    {"--date-order", "ORDER", kz_choice_option, FIELD(date_order),
     "dmy, mdy or ymd: how to read 01/02/03", .values = {.choices = date_orders}},
    {"--decimal", "MARK", kz_choice_option, FIELD(decimal), "point or comma: how to read 1.234",
     .values = {.choices = decimal_marks}},
    {0}};

static kz_status import(const kz_options *options) {
    const import_settings *asked = options->own;
    kz_import_settings settings = {options->label,
                                   asked->commit,
                                   asked->device,
                                   asked->started_at,
                                   asked->date_order < 0 ? 0 : 1 << asked->date_order,
                                   asked->decimal < 0 ? 0 : 1 << asked->decimal,
                                   options->registry,
                                   kz_console,
                                   asked->op && *asked->op ? asked->op : NULL};
    kz_word date;
    if (asked->started_at) {
        int orders = settings.date_orders ? settings.date_orders : KZ_ANY_ORDER;
        if (kz_parse_date(asked->started_at, orders, &date) != KZ_OK)
            return kz_fail(KZ_BAD_INPUT, "--started-at %s", kz_message());
        settings.started_at = date.text;
    }
    return merge_operands(options, &settings);
}

KZ_COMMAND(
    import, .order = 130, .run = import, .arguments = "FILE...",
    .summary = "add an export, or results from nvbench, Google Benchmark or CSV",
    .description =
        "JSON Lines from `kzoo export` are restored exactly. Times from anywhere else are stored "
        "as\n"
        "`unverified`, and --label, --commit, --device and --started-at replace the file's "
        "values.\n"
        "CSV has the `results` view's column names, and needs started_at, device, op, variant and\n"
        "median_us. Each file goes in whole or not at all, and repeating an import changes "
        "nothing.\n"
        "The FILE - is standard input.\n",
    .examples = "  kzoo import backup.jsonl\n"
                "  kzoo import history.csv --label team --date-order dmy\n"
                "  kzoo import nvbench.json --commit $(git rev-parse HEAD)\n"
                "  kzoo import reduce.json --op reduce\n",
    .shared = "--db --label --json", KZ_OWN(own, defaults));
