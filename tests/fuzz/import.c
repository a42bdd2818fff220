/* Every reader of `kzoo import`. Whatever is accepted must merge, merge again with no change, and
 * come back from its own export. */
#include "exchange/import.h"

#include "exchange/export.h"
#include "exchange/merge.h"

#include <stdlib.h>
#include <string.h>

static const kz_registry no_ops;

static void require(bool condition) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", kz_message());
    abort();
}

static kz_status import(const void *data, size_t size, kz_database *db) {
    FILE *in = fmemopen((void *)data, size, "r");
    require(in != NULL);
    kz_status status = kz_import(in, "input", &(kz_import_settings){.registry = &no_ops}, db);
    fclose(in);
    return status;
}

static void check_round_trip(const kz_database *source) {
    kz_database into, restored;
    kz_merged first, again;
    char *text = NULL;
    size_t size = 0;
    require(kz_open_database(&into, NULL, KZ_TO_CREATE) == KZ_OK);
    require(kz_merge(&into, source, &no_ops, &first) == KZ_OK);
    FILE *out = open_memstream(&text, &size);
    require(out && kz_export(&into, &(kz_export_settings){0}, out) == KZ_OK);
    fclose(out);
    require(import(text, size, &restored) == KZ_OK);
    require(kz_merge(&into, &restored, &no_ops, &again) == KZ_OK);
    require(again.runs == 0 && again.results == 0);
    free(text);
    kz_close_database(&restored);
    kz_close_database(&into);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    kz_database db;
    kz_status status = import(data, size, &db);
    require(status == KZ_OK || status == KZ_BAD_INPUT);
    if (status == KZ_OK)
        check_round_trip(&db);
    kz_close_database(&db);
    return 0;
}
