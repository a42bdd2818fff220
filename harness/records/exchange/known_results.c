#include "exchange/known_results.h"

#include "support/arrays.h"

static kz_digest digest(const kz_known_results *known, const char *key, const char *params) {
    return kz_digest_text(kz_digest_text(0, key), known->by_params ? params : NULL);
}

static kz_status keep(void *closure, sqlite3_stmt *row) {
    kz_known_results *known = closure;
    kz_digest key = digest(known, kz_column_text(row, 1), kz_column_text(row, 2));
    kz_known_result result = {key, sqlite3_column_int64(row, 0), 0, sqlite3_column_int(row, 3)};
    return KZ_ADD(known, result);
}

static int by_key_and_age(const void *a, const void *b) {
    const kz_known_result *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return (left->id > right->id) - (left->id < right->id);
}

kz_status kz_read_known_results(const kz_database *db, const char *sql, const kz_field *fields,
                                int count, kz_known_results *known) {
    known->count = 0;
    KZ_TRY(kz_query_rows(db, sql, fields, count, keep, known));
    KZ_SORT(known, by_key_and_age);
    return KZ_OK;
}

const kz_known_result *kz_take_known_result(kz_known_results *known, const char *key,
                                            const char *params) {
    kz_digest wanted = digest(known, key, params);
    int64_t first = 0;
    for (int64_t end = known->count; first < end;) {
        int64_t middle = (first + end) / 2;
        if (known->items[middle].key < wanted)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == known->count)
        return NULL;
    int64_t next = first + known->items[first].taken;
    if (next == known->count || known->items[next].key != wanted)
        return NULL;
    known->items[first].taken++;
    return &known->items[next];
}
