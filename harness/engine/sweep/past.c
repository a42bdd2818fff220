#include "sweep/past.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const kz_database *db;
    const kz_query *query;
    const kz_trial_list *trials;
    const kz_op *op;
    const kz_variant *variant;
    kz_planned_trial planned;
    kz_past *past;
    kz_past_failure next;
    kz_value_list list;
} reader;

static kz_word value_text(sqlite3_stmt *row) {
    return sqlite3_column_type(row, 1) == SQLITE_FLOAT
               ? kz_format("%.17g", sqlite3_column_double(row, 1))
               : kz_format("%s", kz_column_text(row, 1));
}

static kz_status take_axis(void *closure, sqlite3_stmt *row) {
    reader *r = closure;
    int a = kz_axis_index(r->op, kz_column_text(row, 0));
    if (a < 0 || kz_parse_values(kz_axis_at(r->op, a), value_text(row).text, &r->list) != KZ_OK)
        return KZ_UNSUPPORTED;
    r->next.c.values[a] = r->list.values[0];
    return KZ_OK;
}

static kz_status take_knob(void *closure, sqlite3_stmt *row) {
    reader *r = closure;
    int64_t value = sqlite3_column_int64(row, 1);
    for (int k = 0; k < kz_knob_count(r->variant); k++) {
        const kz_knob *knob = &r->variant->knobs[k];
        if (strcmp(knob->name, kz_column_text(row, 0)) == 0 && value >= knob->min &&
            value <= knob->max && value % kz_max(knob->step, 1) == 0) {
            r->next.trial.knobs[k] = value;
            r->next.trial.knobs_set |= 1U << k;
            return KZ_OK;
        }
    }
    return KZ_UNSUPPORTED;
}

static kz_status read_members(reader *r, const char *json, kz_row_visitor take) {
    kz_field field = kz_text_field("", json);
    return kz_query_rows(r->db, "SELECT key, value FROM json_each(?1) WHERE json_valid(?1)", &field,
                         1, take, r);
}

static bool has_knobs_of(const kz_planned_trial *failed, const kz_planned_trial *planned) {
    for (int k = 0; k < KZ_MAX_KNOBS; k++)
        if (planned->knobs_set >> k & 1 && planned->knobs[k] != failed->knobs[k])
            return false;
    return planned->variant == failed->variant;
}

static bool is_asked_for(reader *r) {
    for (int i = 0; i < r->query->axis_count; i++) {
        const kz_setting *setting = &r->query->axes[i];
        int a = kz_axis_index(r->op, setting->name.text), v = 0;
        if (a < 0 || kz_parse_values(kz_axis_at(r->op, a), setting->values, &r->list) != KZ_OK)
            continue;
        while (v < r->list.count && r->list.values[v] != r->next.c.values[a])
            v++;
        if (v == r->list.count)
            return false;
    }
    for (int i = 0; i < r->trials->count; i++)
        if (has_knobs_of(&r->next.trial, &r->trials->items[i]))
            return true;
    return false;
}

/* The command that repeats a failure is the only record of its fence. */
static kz_placement fence_in(const char *detail) {
    for (kz_placement fence = KZ_FENCED_END; fence <= KZ_FENCED_START; fence++)
        if (strstr(detail, kz_format(" --fence %s", kz_fence_names[fence]).text))
            return fence;
    return KZ_GUARDED;
}

static kz_status take_failure(void *closure, sqlite3_stmt *row) {
    reader *r = closure;
    r->next = (kz_past_failure){.trial = r->planned, fence_in(kz_column_text(row, 3))};
    r->next.trial.knobs_set = 0;
    kz_default_knobs(r->variant, r->next.trial.knobs);
    KZ_TRY(kz_default_case(r->op, (uint64_t)sqlite3_column_int64(row, 2), &r->next.c));
    kz_status status = read_members(r, kz_column_text(row, 0), take_axis);
    if (status == KZ_OK)
        status = read_members(r, kz_column_text(row, 1), take_knob);
    kz_layout layout;
    if (status == KZ_OK && is_asked_for(r) && kz_case_layout(&r->next.c, &layout) == KZ_OK)
        r->past->failures[r->past->count++] = r->next;
    return status == KZ_UNSUPPORTED ? KZ_OK : status;
}

/* The detail is that of the row with the highest rank. */
static const char failures_sql[] =
    "SELECT params, knobs, seed, detail, max((detail LIKE 'shrunk: %') || started_at) AS rank "
    "FROM result INDEXED BY failure_by_run "
    "JOIN run ON run.id = result.run JOIN point ON point.id = result.point "
    "WHERE status IN ('fail', 'crash', 'timeout') AND op = ?1 AND variant = ?2 "
    "AND seed BETWEEN 0 AND (1 << 53) - 1 "
    "GROUP BY params, knobs, seed ORDER BY rank DESC, params, knobs, seed LIMIT ?3";

kz_status kz_read_past(const kz_database *db, const kz_registry *registry, const kz_query *query,
                       const kz_op_plan *op, kz_past *past) {
    *past = (kz_past){
        calloc((size_t)op->trials.count * KZ_FAILURES_A_VARIANT, sizeof(kz_past_failure))};
    if (!past->failures)
        return kz_out_of_memory();
    reader r = {db, query, &op->trials, registry->ops[op->op], .past = past};
    for (int i = 0; i < op->trials.count; i++) {
        r.planned = op->trials.items[i];
        if (r.variant == registry->variants[r.planned.variant].variant) /* with other knobs */
            continue;
        r.variant = registry->variants[r.planned.variant].variant;
        const kz_field fields[] = {kz_text_field("", r.op->name),
                                   kz_text_field("", r.variant->name),
                                   kz_integer_field("", true, KZ_FAILURES_A_VARIANT)};
        KZ_TRY(kz_query_rows(db, failures_sql, fields, KZ_COUNT(fields), take_failure, &r));
    }
    return KZ_OK;
}
