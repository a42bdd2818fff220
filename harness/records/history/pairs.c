#include "history/pairs.h"

#include <search.h>

/* A case pairs up on each card that ran it on both sides. Its other cards pair up by model. If the
 * sides share no model, it pairs up across their two devices. */
typedef struct {
    kz_key key; /* a model; or a case on a card */
    bool has[2];
} presence;

typedef struct {
    kz_comparison *comparison;
    void *models, *cards;
    kz_key key;
    bool shares_a_model;
    int side, model_counts[2];
    kz_row_visitor visit_result;
} loader;

/* ---- Devices ---- */

static kz_status add_model(void *closure, sqlite3_stmt *row) {
    loader *l = closure;
    const char *model = kz_column_text(row, 0);
    presence *p;
    KZ_TRY(kz_set_key(&l->key, &model, 1));
    KZ_TRY(kz_find_or_add(&l->models, &l->key, sizeof *p, (void **)&p));
    l->model_counts[l->side]++;
    p->has[l->side] = true;
    l->shares_a_model |= p->has[0] && p->has[1];
    return KZ_OK;
}

static kz_status match_models(loader *l, const kz_side sides[2]) {
    static const char sql[] = "SELECT DISTINCT device FROM run WHERE %s";
    for (l->side = 0; l->side < 2; l->side++)
        KZ_TRY(kz_query_side(&sides[l->side], sql, add_model, l));
    if (!l->shares_a_model && (l->model_counts[0] > 1 || l->model_counts[1] > 1))
        return kz_fail(KZ_BAD_INPUT,
                       "the sides share no model of device, and %.200s has several; "
                       "compare two devices by their names",
                       sides[l->model_counts[0] <= 1].name);
    return KZ_OK;
}

static kz_status set_pair_key(loader *l, kz_stored_trial trial, const char *device,
                              const char *card) {
    const char *texts[] = {
        trial.op, trial.variant, trial.params, trial.knobs, l->shares_a_model ? device : "", card};
    KZ_TRY(kz_set_key(&l->key, texts, KZ_COUNT(texts)));
    presence **p = tfind(&l->key, &l->cards, kz_compare_keys);
    if (p && (*p)->has[0] && (*p)->has[1])
        return KZ_OK;
    texts[KZ_COUNT(texts) - 1] = "";
    return kz_set_key(&l->key, texts, KZ_COUNT(texts));
}

/* ---- Results ---- */

enum { OP, VARIANT, PARAMS, KNOBS, DEVICE, CARD, STATUS, DETAIL };
enum { PRECISION = DETAIL + 1, COMMIT, LABEL, SOURCE, METHOD, MODE, MEDIAN, LOW, HIGH, PASSED };
enum { KERNELS = PASSED + 1 };

/* Latest first. A run of `compare --base` may be of an old commit, so it counts as older than any.
 */
static const char runs_sql[] =
    "SELECT id FROM run WHERE %s ORDER BY " KZ_IS_COMPARISON_SQL ", started_at DESC, id DESC";

static const char results_sql[] =
    "SELECT op, variant, params, knobs, device, device_uuid, status, detail, precision,"
    " " KZ_COMMIT_SQL ", label, source_hash, " KZ_METHOD_SQL ", mode, CASE WHEN " KZ_IS_TIMED_SQL
    " THEN median_us END,"
    " coalesce(ci_low_us, median_us), coalesce(ci_high_us, median_us),"
    " status = 'pass' OR status = 'unverified' AND (median_us NOT NULL OR coalesce(detail, '') = "
    "''), kernels"
    " FROM result JOIN run ON run.id = run JOIN point ON point.id = point"
    " WHERE run = ?1 AND (?2 IS NULL OR " KZ_COMMIT_SQL " = ?2)"
    " ORDER BY result.id DESC";

static kz_status key_of_columns(kz_key *key, sqlite3_stmt *row, int first, int last) {
    const char *texts[MODE + 1];
    for (int i = first; i <= last; i++)
        texts[i - first] = kz_column_text(row, i);
    return kz_set_key(key, texts, last - first + 1);
}

static kz_status add_card(void *closure, sqlite3_stmt *row) {
    loader *l = closure;
    presence *p;
    KZ_TRY(key_of_columns(&l->key, row, OP, CARD));
    KZ_TRY(kz_find_or_add(&l->cards, &l->key, sizeof *p, (void **)&p));
    p->has[l->side] = true;
    return KZ_OK;
}

static kz_paired_times *find_times(const kz_pair *pair, const char *mode) {
    for (int i = 0; i < pair->times.count; i++)
        if (strcmp(pair->times.items[i].mode, mode) == 0)
            return &pair->times.items[i];
    return NULL;
}

static kz_status add_time(loader *l, kz_pair *pair, const kz_key *build, sqlite3_stmt *row) {
    kz_paired_times *times = find_times(pair, kz_column_text(row, MODE));
    if (!times) {
        KZ_TRY(KZ_ADD(&pair->times, (kz_paired_times){0}));
        times = &pair->times.items[pair->times.count - 1];
        KZ_TRY(kz_intern(&l->comparison->texts, kz_column_text(row, MODE), &times->mode));
    }
    if (!times->builds[l->side] || times->builds[l->side] == build) {
        times->builds[l->side] = build;
        times->methods[l->side] = sqlite3_column_int(row, METHOD);
        kz_add_repeat(&times->repeats[l->side], sqlite3_column_double(row, MEDIAN),
                      sqlite3_column_double(row, LOW), sqlite3_column_double(row, HIGH));
        if (!times->kernels[l->side] && *kz_column_text(row, KERNELS))
            return kz_intern(&l->comparison->texts, kz_column_text(row, KERNELS),
                             &times->kernels[l->side]);
    }
    return KZ_OK;
}

static kz_status add_result(void *closure, sqlite3_stmt *row) {
    loader *l = closure;
    kz_stored_trial trial = {kz_column_text(row, OP), kz_column_text(row, VARIANT),
                             kz_column_text(row, PARAMS), kz_column_text(row, KNOBS)};
    kz_pair *pair;
    KZ_TRY(set_pair_key(l, trial, kz_column_text(row, DEVICE), kz_column_text(row, CARD)));
    KZ_TRY(kz_find_or_add(&l->comparison->pairs, &l->key, sizeof *pair, (void **)&pair));
    if (!pair->trial.op) {
        pair->trial =
            (kz_stored_trial){kz_key_text(&pair->key, OP), kz_key_text(&pair->key, VARIANT),
                              kz_key_text(&pair->key, PARAMS), kz_key_text(&pair->key, KNOBS)};
        KZ_TRY(kz_is_selected(&l->comparison->selection, trial, &pair->selected));
    }
    if (!pair->selected)
        return KZ_OK;
    void **texts = &l->comparison->texts;
    kz_key *build;
    KZ_TRY(key_of_columns(&l->key, row, PRECISION, METHOD));
    KZ_TRY(kz_find_or_add(texts, &l->key, sizeof *build, (void **)&build));
    /* The first row to come is the latest, and names the build. */
    const kz_key **latest = &pair->builds[l->side];
    if (!*latest || (*latest == build && kz_is_failed_status(kz_column_text(row, STATUS)))) {
        kz_side_outcome *o = &pair->outcomes[l->side];
        const char **fields[] = {&o->device, &o->device_uuid, &o->status, &o->detail,
                                 &o->precision};
        for (int i = 0; i < KZ_COUNT(fields); i++)
            KZ_TRY(kz_intern(texts, kz_column_text(row, DEVICE + i), fields[i]));
        o->passed = sqlite3_column_int(row, PASSED);
        *latest = build;
    }
    return sqlite3_column_type(row, MEDIAN) == SQLITE_NULL ? KZ_OK : add_time(l, pair, build, row);
}

static kz_status add_run(void *closure, sqlite3_stmt *row) {
    loader *l = closure;
    const kz_side *side = &l->comparison->sides[l->side];
    return kz_query_rows(&side->db, results_sql,
                         KZ_FIELDS(kz_column_field(row, 0), kz_text_value(side->commit)),
                         l->visit_result, l);
}

static kz_status visit_results(loader *l, const kz_side sides[2], kz_row_visitor visit) {
    l->visit_result = visit;
    for (l->side = 0; l->side < 2; l->side++)
        KZ_TRY(kz_query_side(&sides[l->side], runs_sql, add_run, l));
    return KZ_OK;
}

/* ---- What the history knows of the noise ---- */

static kz_status learn_noise(void *closure, const kz_series *series) {
    enum { FEWEST_RUNS = 8, MOST_FREEDOM = 50 };
    loader *l = closure;
    KZ_TRY(set_pair_key(l, kz_series_trial(series), series->device, series->device_uuid));
    kz_pair **pair = tfind(&l->key, &l->comparison->pairs, kz_compare_keys);
    kz_paired_times *times = pair ? find_times(*pair, series->mode) : NULL;
    /* The sides' own runs say nothing new. */
    if (!times || series->noise <= times->noise.deviation ||
        series->count < times->repeats[0].count + times->repeats[1].count + FEWEST_RUNS)
        return KZ_OK;
    for (int side = 0; side < 2; side++)
        if ((*pair)->builds[side] && strcmp((*pair)->outcomes[side].device, series->device) == 0)
            times->noise =
                (kz_prior_noise){series->noise, (int)kz_min(series->count - 1, MOST_FREEDOM)};
    return KZ_OK;
}

static kz_status load(loader *l, const kz_side sides[2]) {
    KZ_TRY(match_models(l, sides));
    KZ_TRY(visit_results(l, sides, add_card));
    KZ_TRY(visit_results(l, sides, add_result));
    int files = strcmp(sides[0].db.path, sides[1].db.path) == 0 ? 1 : 2;
    for (int side = 0; side < files; side++) {
        kz_history history = {&sides[side].db, sides[side].label};
        kz_status status = kz_scan_history(&history, learn_noise, l);
        kz_free_history(&history);
        KZ_TRY(status);
    }
    return KZ_OK;
}

kz_status kz_pair_sides(kz_comparison *comparison) {
    loader l = {comparison};
    kz_status status = load(&l, comparison->sides);
    tdestroy(l.models, free);
    tdestroy(l.cards, free);
    free(l.key.bytes);
    return status;
}
