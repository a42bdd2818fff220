/* Adding several files to a database. Each goes in whole or not at all. */
#include "exchange/import.h"

#include "exchange/merge.h"
#include "support/json.h"
#include "support/listener.h"
#include "support/text.h"

#include <errno.h>
#include <inttypes.h>

static kz_status open_source(const kz_import_settings *import, const char *path,
                             kz_database *source) {
    if (!import)
        return kz_open_database(source, path, KZ_TO_COPY) == KZ_OK ? KZ_OK : KZ_BAD_INPUT;
    if (strcmp(path, "-") == 0)
        return kz_import(stdin, "standard input", import, source);
    FILE *in = fopen(path, "rb");
    if (!in)
        return kz_fail(KZ_BAD_INPUT, "%s: %s", path, strerror(errno));
    kz_status status = kz_import(in, path, import, source);
    fclose(in);
    return status;
}

static kz_status merge_source(const kz_file_merge *m, const kz_database *into,
                              const kz_database *source, const char *path) {
    kz_merged added;
    KZ_TRY(kz_merge(into, source, m->registry, &added));
    if (m->json) {
        const char *const file[][2] = {{"file", path}};
        kz_print_json_texts(m->out, file, 1);
        fprintf(m->out,
                ",\"runs_added\":%" PRId64 ",\"results_added\":%" PRId64
                ",\"results_known\":%" PRId64 ",\"acceptances_added\":%" PRId64 "}\n",
                added.runs, added.results, added.known, added.accepted);
        return KZ_OK;
    }
    fprintf(m->out, "%s: added %" PRId64 " run%s and %" PRId64 " result%s", path, added.runs,
            kz_plural(added.runs), added.results, kz_plural(added.results));
    if (added.known)
        fprintf(m->out, "; %" PRId64 " already there", added.known);
    if (added.accepted)
        fprintf(m->out, ", of which %" PRId64 " newly accepted", added.accepted);
    if (added.winners)
        fprintf(m->out, "; added %" PRId64 " winner%s", added.winners, kz_plural(added.winners));
    fprintf(m->out, "\n");
    return KZ_OK;
}

kz_status kz_merge_files(const kz_file_merge *m, const char *const *paths, int count) {
    kz_database into = {0};
    kz_status status = KZ_OK;
    int refused = 0;
    for (int i = 0; i < count && status == KZ_OK; i++) {
        kz_database source = {0};
        kz_status outcome = open_source(m->import, paths[i], &source);
        /* Only now, so that a bad file leaves no new database behind. */
        if (outcome == KZ_OK && !into.sql)
            outcome = status = m->open_target(m->closure, &into);
        if (outcome == KZ_OK)
            outcome = merge_source(m, &into, &source, paths[i]);
        kz_close_database(&source);
        if (outcome == KZ_BAD_INPUT && status == KZ_OK && count > 1) {
            kz_tell(m->listener, "%s", kz_message());
            refused++;
        } else {
            status = outcome;
        }
    }
    kz_close_database(&into);
    if (status == KZ_OK && refused)
        return kz_fail(KZ_BAD_INPUT, "left out %d of the %d files", refused, count);
    return status;
}
