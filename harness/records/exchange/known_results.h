/* The results that a database already holds for a run, so that a merge adds only the others. */
#ifndef KZOO_KNOWN_RESULTS_H
#define KZOO_KNOWN_RESULTS_H

#include "exchange/digest.h"
#include "store/database.h"

/* What makes two results the same. A time keeps twelve figures, which a spreadsheet preserves. */
#define KZ_RESULT_KEY                                                                              \
    "printf('%Q %Q %Q %Q %Q %Q %.12g', op, variant, knobs, seed, mode,"                            \
    " replace(status, 'unverified', 'pass'), median_us)"

typedef struct {
    kz_digest key;
    int64_t id;
    int64_t taken; /* in the first of equal keys: how many of them */
    bool has_samples;
} kz_known_result;

typedef struct {
    kz_known_result *items;
    int count;
    bool by_params;
} kz_known_results;

/* Starts a query for kz_read_known_results; a WHERE follows. */
#define KZ_SELECT_KNOWN                                                                            \
    "SELECT result.id, " KZ_RESULT_KEY ", params,"                                                 \
    " EXISTS (SELECT 1 FROM series WHERE series.result = result.id)"                               \
    " FROM result JOIN point ON point.id = result.point"

/* Replaces those that it held. Free `items` whatever this returns. */
kz_status kz_read_known_results(const kz_database *db, const char *sql, const kz_field *fields,
                                int count, kz_known_results *known);

/* The oldest such result that has not been taken yet, or NULL. */
const kz_known_result *kz_take_known_result(kz_known_results *known, const char *key,
                                            const char *params);

#endif
