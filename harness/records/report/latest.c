/* Which times are current, and which of them is best. */
#include "report/site.h"

/* With a lone max(), SQLite takes the other columns from the row that has it. The inner grouping
 * sorts the whole history, and so goes by the point's number; but two points can be equal. */
static const char *const statements[] = {
    "CREATE TEMP TABLE latest AS"
    " SELECT each.id, op, params, variant, role, knobs, device, status, device_uuid, started_at,"
    "  max(timed_recency) AS timed_recency"
    " FROM (SELECT result.id, point, variant, role, knobs, mode, device, device_uuid, status,"
    "   started_at, max(" KZ_TIMED_RECENCY_SQL
    ") AS timed_recency FROM result JOIN run ON run.id = run"
    "  WHERE median_us > 1e-30 AND median_us < 1e30 AND role IS NOT 'mutant' AND " KZ_DRAWN_RUNS
    "  GROUP BY point, variant, knobs, mode, device, device_uuid, status) AS each"
    " JOIN point ON point.id = point"
    " GROUP BY op, params, variant, knobs, mode, device, device_uuid, status",

    "CREATE TEMP TABLE aged AS SELECT latest.*, " KZ_RECENCY_SQL " AS recency,"
    " " KZ_CURRENT_UNTIL_SQL " AS until FROM latest JOIN result USING (id)",

    /* Two weeks keep a weekly suite, and lose the variants and cases that are no longer run. */
    "CREATE TEMP TABLE fresh AS SELECT * FROM"
    " (SELECT *, max(until) OVER (PARTITION BY op, device, status) AS newest FROM aged) AS t"
    " WHERE coalesce(newest - until, 0) <= 14 * 86400 + 0.5 AND NOT EXISTS"
    " (SELECT 1 FROM failure AS f WHERE f.op = t.op AND f.params = t.params"
    "  AND f.variant = t.variant AND f.knobs = t.knobs AND f.device = t.device"
    "  AND f.recency >= t.recency AND NOT settled)",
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
    " (SELECT " KZ_METHOD_SQL " FROM run WHERE run.id = run AND t.status = 'pass') AS method,"
    " arithmetic_us"
    " FROM fresh AS t JOIN result USING (id) JOIN model USING (device)"
    " ORDER BY 1, 2, 3, CASE t.role WHEN 'cpu' THEN 3 WHEN 'peer' THEN 2 WHEN 'naive' THEN 0"
    "  ELSE 1 END, t.variant, length(t.knobs), t.knobs, t.status, 10, method DESC, recency DESC";

enum { OP, PARAMS, MODE, VARIANT, KNOBS, ROLE, CARD, STARTED, COMMIT, DEVICE, VERIFIED, DISTURBED };
enum { MEDIAN = DISTURBED + 1, LOW, HIGH, COPY, BYTES, FLOPS, RESIDUAL, PROBLEM, ITERS };
enum { PRECISION = ITERS + 1, METHOD, ARITHMETIC };

/* An op's own name serves as its file's if it can; any other gets a digest, to be unique. */
static void load_ops(kz_site *site) {
    sqlite3_stmt *row = kz_site_query(site, "SELECT DISTINCT op FROM latest ORDER BY op");
    while (kz_next_row(site, row)) {
        kz_timed_op op = {kz_keep(site, kz_column_text(row, 0)),
                          kz_file_word(kz_column_text(row, 0))};
        if (strcmp(op.file.text, op.name) != 0)
            op.file = kz_format("%s--%s", op.file.text, KZ_DIGEST(op.name).text);
        KZ_PUSH(site, &site->ops, op);
    }
}

static void load_models(kz_site *site) {
    sqlite3_stmt *row = kz_site_query(site, "SELECT device, is_cpu FROM model ORDER BY rowid");
    while (kz_next_row(site, row)) {
        const char *name = kz_keep(site, kz_column_text(row, 0));
        kz_model model = {name, kz_file_word(name), sqlite3_column_int(row, 1)};
        for (int i = 0; i < site->models.count; i++)
            if (strcmp(site->models.items[i].file.text, model.file.text) == 0)
                model.file = kz_format("%s--%s", model.file.text, KZ_DIGEST(name).text);
        KZ_PUSH(site, &site->models, model);
    }
}

static double figure_at(sqlite3_stmt *row, int column) {
    double value = sqlite3_column_double(row, column);
    return value > 1e-9 && value < 1e20 ? value : 0;
}

static kz_time time_of(kz_site *site, sqlite3_stmt *row) {
#define TEXT(COLUMN) kz_keep(site, kz_column_text(row, COLUMN))
    kz_time time = {TEXT(VARIANT),
                    TEXT(KNOBS),
                    TEXT(ROLE),
                    TEXT(CARD),
                    TEXT(STARTED),
                    TEXT(COMMIT),
                    .precision =
                        kz_precision_to_show(kz_column_text(row, VARIANT), TEXT(PRECISION)),
                    .problem = TEXT(PROBLEM),
                    .iters = TEXT(ITERS),
                    .median_us = sqlite3_column_double(row, MEDIAN),
                    .low_us = figure_at(row, LOW),
                    .high_us = figure_at(row, HIGH),
                    .copy_us = figure_at(row, COPY),
                    .arithmetic_us = figure_at(row, ARITHMETIC),
                    .bytes = figure_at(row, BYTES),
                    .flops = figure_at(row, FLOPS),
                    .residual = figure_at(row, RESIDUAL),
                    .look = kz_look_of(site, kz_column_text(row, OP), kz_column_text(row, VARIANT)),
                    .device = sqlite3_column_int(row, DEVICE),
                    .method = sqlite3_column_int(row, METHOD),
                    .verified = sqlite3_column_int(row, VERIFIED),
                    .disturbed = sqlite3_column_int(row, DISTURBED)};
#undef TEXT
    time.look = time.verified ? time.look : kz_hollow(time.look);
    return time;
}

static void load_cases(kz_site *site) {
    kz_timed_op *last_op = NULL;
    kz_timed_case *c = NULL;
    kz_time last = {0};
    for (sqlite3_stmt *row = kz_site_query(site, time_rows); kz_next_row(site, row);) {
        kz_timed_op *op = kz_find_timed_op(site, kz_column_text(row, OP));
        const char *params = kz_keep(site, kz_column_text(row, PARAMS)),
                   *mode = kz_keep(site, kz_column_text(row, MODE));
        if (!op)
            continue;
        if (op != last_op || c->params != params || c->mode != mode) {
            if (!KZ_PUSH(site, &site->cases, (kz_timed_case){params, mode}))
                continue;
            c = &site->cases.items[site->cases.count - 1];
            last_op = op;
            op->count++;
        }
        kz_time time = time_of(site, row);
        time.newest = c->count++ == 0 || time.variant != last.variant || time.knobs != last.knobs ||
                      time.verified != last.verified || time.device != last.device;
        c->bytes = time.bytes > c->bytes ? time.bytes : c->bytes;
        site->models.items[time.device].has_verified |= time.verified;
        KZ_PUSH(site, &site->times, time);
        last = time;
    }
}

static int by_mode_and_size(const void *left, const void *right) {
    const kz_timed_case *a = left, *b = right;
    return KZ_ORDER_BY(strcmp(a->mode, b->mode), kz_order_of(a->bytes, b->bytes),
                       strverscmp(a->params, b->params));
}

static void flag_earlier_methods(kz_time *times, int count) {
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
    flag_earlier_methods(times, site->times.count);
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
    kz_site_execute(site, statements, KZ_COUNT(statements));
    load_ops(site);
    load_models(site);
    kz_choose_looks(site);
    load_cases(site);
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
