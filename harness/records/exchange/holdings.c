#include "exchange/holdings.h"

#include "support/arrays.h"

#include <stdlib.h>

static kz_digest digest(const kz_holdings *holdings, const char *key, const char *params) {
    return kz_digest_text(kz_digest_text(0, key), holdings->by_params ? params : NULL);
}

static kz_status keep(void *closure, sqlite3_stmt *row) {
    kz_holdings *holdings = closure;
    KZ_TRY(kz_grow(&holdings->at, holdings->count, sizeof *holdings->at));
    holdings->at[holdings->count++] =
        (kz_holding){digest(holdings, kz_column_text(row, 1), kz_column_text(row, 2)),
                     sqlite3_column_int64(row, 0), .has_samples = sqlite3_column_int(row, 3)};
    return KZ_OK;
}

static int by_key_and_age(const void *a, const void *b) {
    const kz_holding *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return (left->id > right->id) - (left->id < right->id);
}

kz_status kz_read_holdings(const kz_database *db, const char *sql, const kz_field *fields,
                           int count, kz_holdings *holdings) {
    KZ_TRY(kz_query_often(db, sql, fields, count, keep, holdings));
    if (holdings->count > 1)
        qsort(holdings->at, (size_t)holdings->count, sizeof *holdings->at, by_key_and_age);
    return KZ_OK;
}

const kz_holding *kz_take_holding(kz_holdings *holdings, const char *key, const char *params) {
    kz_digest wanted = digest(holdings, key, params);
    int64_t first = 0;
    for (int64_t end = holdings->count; first < end;) {
        int64_t middle = (first + end) / 2;
        if (holdings->at[middle].key < wanted)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == holdings->count)
        return NULL;
    int64_t next = first + holdings->at[first].taken;
    if (next == holdings->count || holdings->at[next].key != wanted)
        return NULL;
    holdings->at[first].taken++;
    return &holdings->at[next];
}
