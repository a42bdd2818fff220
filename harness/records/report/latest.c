/* Which times are current, and which of them is best. */
#include "report/site.h"

#include "history/steps.h"
#include "report/commits.h"
#include "report/places.h"

#include <stdlib.h>
#include <string.h>

/* With a lone max(), SQLite takes the other columns from the row that has it. The inner grouping
 * sorts the whole history, and so goes by the point's number; but two points can be equal. */
static const char *const statements[] = {
    "CREATE TEMP TABLE latest AS"
    " SELECT each.id, op, params, variant, role, knobs, device, status, device_uuid, started_at,"
    "  max(timed_turn) AS timed_turn"
    " FROM (SELECT result.id, point, variant, role, knobs, mode, device, device_uuid, status,"
    "   started_at, max(" KZ_TIMED_TURN_SQL ") AS timed_turn FROM result JOIN run ON run.id = run"
    "  WHERE median_us > 1e-30 AND median_us < 1e30 AND role IS NOT 'mutant' AND " KZ_DRAWN_RUNS
    "  GROUP BY point, variant, knobs, mode, device, device_uuid, status) AS each"
    " JOIN point ON point.id = point"
    " GROUP BY op, params, variant, knobs, mode, device, device_uuid, status",

    "CREATE TEMP TABLE aged AS SELECT latest.*, " KZ_TURN_SQL " AS turn,"
    " " KZ_CURRENT_UNTIL_SQL " AS until FROM latest JOIN result USING (id)",

    /* Two weeks keep a weekly suite, and lose the variants and cases that are no longer run. */
    "CREATE TEMP TABLE fresh AS SELECT * FROM"
    " (SELECT *, max(until) OVER (PARTITION BY op, device, status) AS newest FROM aged) AS t"
    " WHERE coalesce(newest - until, 0) <= 14 * 86400 + 0.5 AND NOT EXISTS"
    " (SELECT 1 FROM failure AS f WHERE f.op = t.op AND f.params = t.params"
    "  AND f.variant = t.variant AND f.knobs = t.knobs AND f.device = t.device"
    "  AND f.turn >= t.turn AND NOT settled)",
    "CREATE INDEX temp.fresh_by_op ON fresh (op)",

    "CREATE TEMP TABLE model AS SELECT device, max(device_uuid GLOB 'CPU-*') IS 1 AS is_cpu"
    " FROM latest GROUP BY device ORDER BY is_cpu, device"};

static const char time_rows[] =
    "SELECT op, params, coalesce(mode, ''), t.variant, t.knobs, t.role, device_uuid, started_at,"
    " (SELECT " KZ_COMMIT_SQL " FROM run WHERE run.id = run),"
    " model.rowid - 1, t.status = 'pass',"
    " disturbed, median_us, ci_low_us, ci_high_us, copy_us, bytes, flops,"
    " CASE WHEN json_valid(metrics) THEN json_extract(metrics, '$.residual_ratio') END,"
    " CASE WHEN instr(metrics, 'residual') AND json_valid(params)"
    "  THEN json_remove(params, '$.iters') END,"
    " CASE WHEN json_valid(params) THEN json_extract(params, '$.iters') END, precision,"
    " (SELECT " KZ_METHOD_SQL " FROM run WHERE run.id = run AND t.status = 'pass') AS method"
    " FROM fresh AS t JOIN result USING (id) JOIN model USING (device)"
    " ORDER BY 1, 2, 3, CASE t.role WHEN 'cpu' THEN 3 WHEN 'peer' THEN 2 WHEN 'naive' THEN 0"
    "  ELSE 1 END, t.variant, length(t.knobs), t.knobs, t.status, 10, method DESC, turn DESC";

enum { OP, PARAMS, MODE, VARIANT, KNOBS, ROLE, CARD, STARTED, COMMIT, DEVICE, VERIFIED, DISTURBED };
enum { MEDIAN = DISTURBED + 1, LOW, HIGH, COPY, BYTES, FLOPS, RESIDUAL, PROBLEM, ITERS };
enum { PRECISION = ITERS + 1, METHOD };

/* An op's own name serves as its file's if it can; any other gets a digest, to be unique. */
static kz_status take_op(void *closure, sqlite3_stmt *row) {
    kz_site *site = closure;
    kz_timed_op *op = kz_push(site, &site->ops, sizeof *op);
    if (!op)
        return site->status;
    op->name = kz_keep(site, kz_column_text(row, 0), NULL);
    op->file = kz_file_word(op->name);
    if (strcmp(op->file.text, op->name) != 0)
        op->file = kz_format("%s--%s", op->file.text, KZ_DIGEST(op->name).text);
    return site->status;
}

static kz_status take_model(void *closure, sqlite3_stmt *row) {
    kz_site *site = closure;
    kz_model model = {kz_keep(site, kz_column_text(row, 0), NULL),
                      kz_file_word(kz_column_text(row, 0)), sqlite3_column_int(row, 1)};
    for (int i = 0; i < site->models.count; i++)
        if (strcmp(kz_model_at(site, i)->file.text, model.file.text) == 0)
            model.file = kz_format("%s--%s", model.file.text, KZ_DIGEST(model.name).text);
    kz_model *added = kz_push(site, &site->models, sizeof *added);
    if (added)
        *added = model;
    return site->status;
}

typedef struct {
    kz_site *site;
    kz_timed_op *op;
    kz_timed_case *c;
    kz_time last;
} loader;

static double figure_at(sqlite3_stmt *row, int column) {
    double value = sqlite3_column_double(row, column);
    return value > 1e-9 && value < 1e20 ? value : 0;
}

static void begin_case(loader *l, sqlite3_stmt *row, kz_timed_op *op) {
    const char *mode = kz_keep(l->site, kz_column_text(row, MODE), l->c ? l->c->mode : NULL);
    l->op = op;
    l->c = kz_push(l->site, &l->site->cases, sizeof *l->c);
    if (!l->c)
        return;
    *l->c = (kz_timed_case){kz_keep(l->site, kz_column_text(row, PARAMS), NULL), mode};
    op->count++;
}

static kz_status take_time(void *closure, sqlite3_stmt *row) {
    loader *l = closure;
    kz_site *site = l->site;
    kz_timed_op *op = kz_find_timed_op(site, kz_column_text(row, OP));
    if (!op)
        return KZ_OK;
    if (op != l->op || strcmp(l->c->params, kz_column_text(row, PARAMS)) != 0 ||
        strcmp(l->c->mode, kz_column_text(row, MODE)) != 0)
        begin_case(l, row, op);
    kz_time *time = l->c ? kz_push(site, &site->times, sizeof *time) : NULL;
    if (!time)
        return site->status;
    const kz_time *last = &l->last;
#define KEEP(FIELD, COLUMN) .FIELD = kz_keep(site, kz_column_text(row, COLUMN), last->FIELD)
    *time = (kz_time){KEEP(variant, VARIANT),
                      KEEP(knobs, KNOBS),
                      KEEP(role, ROLE),
                      KEEP(card, CARD),
                      KEEP(started_at, STARTED),
                      KEEP(commit_id, COMMIT),
                      KEEP(problem, PROBLEM),
                      KEEP(iters, ITERS),
                      .median_us = sqlite3_column_double(row, MEDIAN),
                      .low_us = figure_at(row, LOW),
                      .high_us = figure_at(row, HIGH),
                      .copy_us = figure_at(row, COPY),
                      .bytes = figure_at(row, BYTES),
                      .flops = figure_at(row, FLOPS),
                      .residual = figure_at(row, RESIDUAL),
                      .look = kz_look_of(site, op->name, kz_column_text(row, VARIANT)),
                      .device = sqlite3_column_int(row, DEVICE),
                      .method = sqlite3_column_int(row, METHOD),
                      .verified = sqlite3_column_int(row, VERIFIED),
                      .disturbed = sqlite3_column_int(row, DISTURBED)};
#undef KEEP
    time->precision = kz_keep(
        site, kz_precision_to_show(time->variant, kz_column_text(row, PRECISION)), last->precision);
    if (!time->verified)
        time->look = kz_hollow(time->look);
    time->newest = l->c->count++ == 0 || time->variant != last->variant ||
                   time->knobs != last->knobs || time->verified != last->verified ||
                   time->device != last->device;
    l->c->bytes = time->bytes > l->c->bytes ? time->bytes : l->c->bytes;
    l->last = *time;
    return site->status;
}

static int by_mode_and_size(const void *left, const void *right) {
    const kz_timed_case *a = left, *b = right;
    int order = strcmp(a->mode, b->mode);
    order = order ? order : (a->bytes > b->bytes) - (a->bytes < b->bytes);
    return order ? order : strverscmp(a->params, b->params);
}

static void mark_earlier_methods(kz_time *times, int count) {
    int latest = 0;
    for (int i = 0; i < count; i++)
        latest = (int)kz_max(latest, times[i].method);
    for (int i = 0; i < count; i++)
        times[i].earlier = times[i].method > 0 && times[i].method < latest;
}

/* Now that the lists have stopped moving. */
static void link_lists(kz_site *site) {
    kz_timed_op *ops = site->ops.items;
    kz_timed_case *cases = site->cases.items;
    kz_time *times = site->times.items;
    mark_earlier_methods(times, site->times.count);
    for (int i = 0, first = 0; i < site->cases.count; first += cases[i++].count) {
        cases[i].times = times + first;
        for (int device = 0; device < site->models.count; device++) {
            const kz_time *best = kz_best(&cases[i], device);
            if (best)
                times[best - times].best = true;
        }
    }
    for (int i = 0, first = 0; i < site->ops.count; first += ops[i++].count)
        if (ops[i].count) {
            ops[i].cases = cases + first;
            qsort(ops[i].cases, (size_t)ops[i].count, sizeof *cases, by_mode_and_size);
        }
}

void kz_load_times(kz_site *site) {
    for (int i = 0; i < KZ_COUNT(statements); i++)
        kz_site_rows(site, statements[i], NULL, NULL, NULL);
    kz_site_rows(site, "SELECT DISTINCT op FROM latest ORDER BY op", NULL, take_op, site);
    kz_site_rows(site, "SELECT device, is_cpu FROM model ORDER BY rowid", NULL, take_model, site);
    kz_choose_looks(site);
    loader l = {site};
    kz_site_rows(site, time_rows, NULL, take_time, &l);
    if (site->status == KZ_OK)
        link_lists(site);
}

static int by_name(const void *name, const void *op) {
    return strcmp(name, ((const kz_timed_op *)op)->name);
}

kz_timed_op *kz_find_timed_op(const kz_site *site, const char *name) {
    if (site->ops.count == 0)
        return NULL;
    return bsearch(name, site->ops.items, (size_t)site->ops.count, sizeof(kz_timed_op), by_name);
}

int kz_share_of(const kz_site *site, int allowance) {
    return (int)kz_divide_up(allowance, kz_max(site->ops.count, 1));
}

const kz_model *kz_model_at(const kz_site *site, int device) {
    return (const kz_model *)site->models.items + device;
}

static const kz_time *fastest(const kz_timed_case *c, int device, const char *role, bool has_it) {
    const kz_time *best = NULL;
    int method = 0;
    for (const kz_time *t = c->times; t < c->times + c->count; t++)
        if (t->device == device)
            method = (int)kz_max(method, t->method);
    for (const kz_time *t = c->times; t < c->times + c->count; t++)
        if (t->device == device && t->verified && t->newest &&
            (t->method == method || t->method == 0) && (strcmp(t->role, role) == 0) == has_it &&
            (!best || t->median_us < best->median_us))
            best = t;
    return best;
}

const kz_time *kz_fastest(const kz_timed_case *c, int device, const char *role) {
    return fastest(c, device, role, true);
}

const kz_time *kz_best(const kz_timed_case *c, int device) {
    const kz_time *own = fastest(c, device, "peer", false);
    return own ? own : fastest(c, device, "peer", true);
}
