/* `merge`: add other databases' runs to this one. */
#include "cli/merge.h"

#include "cli/console.h"
#include "cli/setup.h"
#include "exchange/merge.h"
#include "support/json.h"

#include <inttypes.h>
#include <malloc.h>

static void print_merged(const kz_options *options, const char *path, const kz_merged *merged) {
    if (options->json) {
        const char *const file[][2] = {{"file", path}};
        kz_print_json_texts(stdout, file, 1);
        printf(",\"runs_added\":%" PRId64 ",\"results_added\":%" PRId64
               ",\"results_known\":%" PRId64 ",\"acceptances_added\":%" PRId64 "}\n",
               merged->runs, merged->results, merged->known, merged->accepted);
        return;
    }
    printf("%s: added %" PRId64 " run%s and %" PRId64 " result%s", path, merged->runs,
           kz_plural(merged->runs), merged->results, kz_plural(merged->results));
    if (merged->known)
        printf("; %" PRId64 " already there", merged->known);
    if (merged->accepted)
        printf(", of which %" PRId64 " newly accepted", merged->accepted);
    printf("\n");
}

static kz_status merge_source(const kz_options *options, const kz_database *into,
                              const kz_database *source, const char *path) {
    kz_merged merged;
    KZ_TRY(kz_merge(into, source, options->registry, &merged));
    print_merged(options, path, &merged);
    return KZ_OK;
}

kz_status kz_merge_operands(const kz_options *options, kz_source_opener open_source) {
    const kz_word_list *files = &options->operands;
    if (files->count == 0)
        return kz_fail(KZ_BAD_INPUT, "give a file: kzoo %s %s", options->command->name,
                       options->command->arguments);
    /* SQLite takes and frees a block for each row, which glibc would hand back to the kernel. */
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    kz_database into = {0};
    kz_status status = KZ_OK;
    int refused = 0;
    for (int i = 0; i < files->count && status == KZ_OK; i++) {
        kz_database source = {0};
        kz_status outcome = open_source(options, files->words[i], &source);
        /* Only now, so that a bad file leaves no new database behind. */
        if (outcome == KZ_OK && !into.sql)
            outcome = status = kz_open_for_writing(options, &into);
        if (outcome == KZ_OK)
            outcome = merge_source(options, &into, &source, files->words[i]);
        kz_close_database(&source);
        if (outcome == KZ_BAD_INPUT && status == KZ_OK && files->count > 1) {
            kz_notice("%s", kz_message());
            refused++;
        } else {
            status = outcome;
        }
    }
    kz_close_database(&into);
    if (status == KZ_OK && refused)
        return kz_fail(KZ_BAD_INPUT, "left out %d of the %d files", refused, files->count);
    return status;
}

static kz_status open_database(const kz_options *options, const char *path, kz_database *source) {
    return kz_open_source(source, path) == KZ_OK ? KZ_OK : KZ_BAD_INPUT;
}

static kz_status merge(const kz_options *options) {
    return kz_merge_operands(options, open_database);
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
