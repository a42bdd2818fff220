/* How an op's times go with its size, and what accuracy costs. */
#include "report/pages.h"

/* A larger cloud is thinned, evenly by size. */
enum { MOST_CASES = 500, MOST_PROBLEMS = 8 };

static int stride_of(const kz_slice *slice) {
    return (int)kz_divide_up(slice->count, MOST_CASES);
}

static double gbps(double bytes, double us) {
    return us > 0 ? bytes / us / 1e3 : 0;
}

/* The variants are points, since cases of one size can differ in shape or type; the copy depends on
 * size alone, and is a line. All GPUs share one scale, to be compared at a glance. */
void kz_draw_bandwidth(const kz_slice *slice, sqlite3_str *part) {
    kz_site *site = slice->site;
    bool is_cpu = site->models.items[slice->device].is_cpu;
    kz_limits sizes = KZ_NO_LIMITS, rates = KZ_NO_LIMITS, copies = KZ_NO_LIMITS;
    for (const kz_timed_case *c = slice->cases; c < slice->cases + slice->count; c++)
        for (const kz_time *t = c->times; t < c->times + c->count; t++) {
            if (t->device == slice->device)
                kz_widen_limits(&sizes, t->bytes);
            if (site->models.items[t->device].is_cpu == is_cpu) {
                kz_widen_limits(&rates, gbps(t->bytes, t->median_us));
                kz_widen_limits(&copies, gbps(t->bytes, t->copy_us));
            }
        }
    if (!(sizes.low < sizes.high) || rates.low > rates.high)
        return;
    bool far_below = rates.high < 0.2 * copies.high; /* which a linear scale would flatten */
    kz_widen_limits(&rates, copies.low);
    kz_widen_limits(&rates, copies.high);
    kz_slice_plan p;
    kz_plan_slice(slice, "bandwidth", &p);
    p.plan.x = kz_log_scale(sizes, 6, KZ_BYTES, "the least traffic that the case needs");
    p.plan.y = far_below ? kz_log_scale(rates, 8, KZ_NUMBERS, "GB/s")
                         : kz_linear_scale((kz_limits){0, 1.08 * rates.high}, 6, "GB/s");
    kz_chart chart;
    kz_begin_chart(&chart, site, &p.plan);
    for (int i = 0; i < slice->count; i += stride_of(slice)) {
        const kz_timed_case *c = &slice->cases[i];
        kz_phrase name = kz_case_name(site, slice->op->name, c->params, NULL);
        bool copied = false;
        for (const kz_time *t = c->times; t < c->times + c->count; t++) {
            if (t->device != slice->device || t->bytes == 0)
                continue;
            double rate = gbps(t->bytes, t->median_us), copy = gbps(t->bytes, t->copy_us);
            if (copy > 0 && !copied) {
                kz_chart_vertex(&chart, KZ_DASHES, t->bytes, copy, kz_ceiling_look);
                kz_chart_mark(&chart, t->bytes, copy, kz_ceiling_look, 1.5);
                kz_chart_key(&chart, "copy", kz_ceiling_look);
                copied = true;
            }
            kz_plot_time(&chart, t, t->bytes, rate,
                         kz_phrase_of("%s GB/s on %s", kz_figure_text(rate).text, name.text).text);
        }
    }
    kz_end_chart(&chart, part);
}

/* ---- Other tools' times, whose size is only a parameter ---- */

static const char richest_axis[] =
    "SELECT key FROM (SELECT DISTINCT params FROM fresh WHERE op = ?2 AND json_valid(params)),"
    " json_each(params) WHERE CAST(value AS REAL) > 0 GROUP BY key"
    " HAVING count(DISTINCT value) > 1 ORDER BY count(DISTINCT value) DESC, key LIMIT 1";

static kz_phrase find_size_axis(kz_site *site, const char *op) {
    kz_phrase axis = {""};
    sqlite3_stmt *row = kz_site_query_with(site, richest_axis, kz_text_value(op));
    while (kz_next_row(site, row))
        axis = kz_phrase_of("%s", kz_column_text(row, 0));
    return axis;
}

static double value_of(kz_site *site, const char *params, const char *axis) {
    static const char sql[] =
        "SELECT key, value FROM json_each(CASE WHEN json_valid(?2) THEN ?2 ELSE '{}' END)";
    double value = 0;
    sqlite3_stmt *row = kz_site_query_with(site, sql, kz_text_value(params));
    while (kz_next_row(site, row))
        value = strcmp(kz_column_text(row, 0), axis) == 0 ? sqlite3_column_double(row, 1) : value;
    return value;
}

static bool is_sizeless(const kz_time *time, int device) {
    return time->device == device && time->bytes == 0 && !time->verified;
}

void kz_draw_growth(const kz_slice *slice, sqlite3_str *part) {
    kz_site *site = slice->site;
    kz_phrase axis = {""};
    double size_of[MOST_CASES] = {0};
    kz_limits sizes = KZ_NO_LIMITS, times = KZ_NO_LIMITS;
    int stride = stride_of(slice);
    for (int i = 0, asked = 0; i < slice->count && slice->count > 1; i += stride) {
        const kz_timed_case *c = &slice->cases[i];
        for (const kz_time *t = c->times; t < c->times + c->count; t++) {
            if (!is_sizeless(t, slice->device))
                continue;
            if (!asked++)
                axis = find_size_axis(site, slice->op->name);
            double size = size_of[i / stride] = value_of(site, c->params, axis.text);
            kz_widen_limits(&sizes, size);
            kz_widen_limits(&times, kz_is_drawable(size) ? t->median_us : 0);
        }
    }
    if (!(sizes.low < sizes.high))
        return;
    kz_slice_plan p;
    kz_plan_slice(slice, "growth", &p);
    p.plan.x = kz_log_scale(sizes, 6, KZ_NUMBERS, axis.text);
    p.plan.y = kz_log_scale(times, 8, KZ_MICROSECONDS, "time");
    kz_chart chart;
    kz_begin_chart(&chart, site, &p.plan);
    for (int i = 0; i < slice->count; i += stride) {
        const kz_timed_case *c = &slice->cases[i];
        for (const kz_time *t = c->times; t < c->times + c->count; t++)
            if (is_sizeless(t, slice->device) && kz_is_drawable(size_of[i / stride]))
                kz_plot_time(&chart, t, size_of[i / stride], t->median_us,
                             kz_case_name(site, slice->op->name, c->params, NULL).text);
    }
    kz_end_chart(&chart, part);
}

/* ---- The residual against the time. Cases that differ in `iters` alone are one problem. ---- */

/* A logarithm has no place for an excess of zero, and below this float32's rounding decides it. */
static double excess_of(const kz_time *time) {
    return fmax(100 * (time->residual - 1), 1e-4);
}

static int compare_lines(const kz_time *a, const kz_time *b) {
    return KZ_ORDER_BY(strverscmp(a->problem, b->problem), strcmp(a->variant, b->variant),
                       strcmp(a->knobs, b->knobs));
}

static int by_line_and_time(const void *left, const void *right) {
    const kz_time *a = left, *b = right;
    return KZ_ORDER_BY(compare_lines(a, b), kz_order_of(a->median_us, b->median_us));
}

static void draw_problem(const kz_slice *slice, const kz_time *times, int count,
                         sqlite3_str *part) {
    kz_limits spent = KZ_NO_LIMITS, excess = KZ_NO_LIMITS;
    for (int i = 0; i < count; i++) {
        kz_widen_limits(&spent, times[i].median_us);
        kz_widen_limits(&excess, excess_of(&times[i]));
    }
    kz_slice_plan p;
    kz_plan_slice(slice, kz_format("%s.residual", KZ_DIGEST(times->problem).text).text, &p);
    kz_phrase name = kz_case_name(slice->site, slice->op->name, times->problem, slice->cases->mode);
    p.plan.subtitle = name.text;
    p.plan.x = kz_log_scale(spent, 6, KZ_MICROSECONDS, "time; each point shows its iters");
    p.plan.y = kz_log_scale(excess, 8, KZ_NUMBERS, "residual above the least possible, %");
    kz_chart chart;
    kz_begin_chart(&chart, slice->site, &p.plan);
    for (const kz_time *t = times; t < times + count; t++) {
        if (t > times && compare_lines(t, t - 1) != 0)
            kz_chart_break(&chart, KZ_LINES);
        kz_chart_vertex(&chart, KZ_LINES, t->median_us, excess_of(t), t->look);
        kz_plot_time(&chart, t, t->median_us, excess_of(t),
                     kz_phrase_of("iters=%s: %.6g × the least", t->iters, t->residual).text);
    }
    for (const kz_time *t = times; t < times + count; t++)
        kz_chart_note(&chart, t->median_us, excess_of(t), KZ_MUTED_FACE, t->iters);
    kz_end_chart(&chart, part);
}

/* If some problems were run with several `iters`, only those are drawn. */
void kz_draw_residuals(const kz_slice *slice, sqlite3_str *part) {
    KZ_LIST(kz_time) list = {0};
    for (const kz_timed_case *c = slice->cases; c < slice->cases + slice->count; c++)
        for (const kz_time *t = c->times; t < c->times + c->count; t++)
            if (t->device == slice->device && t->newest && t->residual > 0)
                KZ_PUSH(slice->site, &list, *t);
    KZ_SORT(&list, by_line_and_time);
    const kz_time *times = list.items;
    for (int must_be_swept = 1, drawn = 0; must_be_swept >= 0 && drawn == 0; must_be_swept--)
        for (int first = 0, end = 0; first < list.count; first = end) {
            bool swept = false;
            for (; end < list.count && strcmp(times[end].problem, times[first].problem) == 0; end++)
                swept |= strcmp(times[end].iters, times[first].iters) != 0;
            if (swept >= must_be_swept && drawn++ < MOST_PROBLEMS)
                draw_problem(slice, times + first, end - first, part);
        }
    free(list.items);
}
