/* Variants against each other: across devices, and against the copy. */

#include "report/pages.h"

/* The ops share MOST_CHARTS of cases. The other limits keep a picture to a height that PNG allows.
 */
enum { MOST_CHARTS = 2000, MOST_CASES = 48, MOST_DEVICES = 100, MOST_ROWS = 200, MOST_STACKED = 6 };

/* Heights in pixels. */
enum { ROW = 26, VARIANT_ROW = 11, BAR_ROW = 15 };

void kz_plan_slice(const kz_slice *slice, const char *kind, kz_slice_plan *p) {
    const kz_model *model = &slice->site->models.items[slice->device];
    const char *mode = slice->cases[0].mode;
    bool cold = strcmp(mode, "cold") == 0, hot = strcmp(mode, "hot") == 0;
    p->title = kz_phrase_of("%s on %s", slice->op->name, model->name);
    p->plan = (kz_chart_plan){"", p->title.text,
                              cold  ? "cold cache"
                              : hot ? "hot cache"
                                    : mode,
                              KZ_CHART_WIDTH, 190};
    kz_append(p->plan.name, sizeof p->plan.name, "%s.%s.%s%s%s", slice->op->file.text,
              model->file.text,
              cold  ? ""
              : hot ? "hot"
                    : KZ_DIGEST(mode).text,
              cold ? "" : ".", kind);
}

void kz_plot_time(kz_chart *chart, const kz_time *time, double x, double y, const char *more) {
    kz_chart_mark(chart, x, y, time->look, 0.95);
    kz_chart_key(chart,
                 kz_phrase_of("%s%s%s", time->variant, kz_precision_note(time).text,
                              time->verified ? "" : " (unverified)")
                     .text,
                 time->look);
    kz_chart_tip(chart, x, y, "%s%s%s", kz_describe_time(chart->site, time).text, *more ? "\t" : "",
                 more);
}

/* ---- Across devices ---- */

/* Without the maker, which leaves room for the model. */
static const char *row_name(const kz_site *site, int device) {
    static const char maker[] = "NVIDIA ";
    const char *name = site->models.items[device].name;
    return strncmp(name, maker, strlen(maker)) == 0 ? name + strlen(maker) : name;
}

static const kz_time *first_on(const kz_timed_case *c, int device, bool with_copy) {
    for (const kz_time *t = c->times; t < c->times + c->count; t++)
        if (t->device == device && (!with_copy || (t->copy_us > 0 && t->newest)))
            return t;
    return NULL;
}

static int variants_on(const kz_timed_case *c, int device) {
    int variants = 0;
    for (const kz_time *t = c->times; t < c->times + c->count; t++)
        variants += t->device == device && t->newest;
    return variants;
}

/* Variants often tie, so each has a height of its own within its device's row. */
static void draw_device_row(kz_chart *chart, const kz_timed_case *c, int device, double y) {
    const char *name = chart->site->models.items[device].name;
    const kz_time *copied = first_on(c, device, true);
    kz_chart_row(chart, y, row_name(chart->site, device));
    kz_chart_stroke(chart, KZ_LINES, (kz_limits){chart->plan.x.from, chart->plan.x.to},
                    (kz_limits){y + 0.5, y + 0.5}, kz_rule_look);
    if (copied) {
        kz_chart_stroke(chart, KZ_DASHES, (kz_limits){copied->copy_us, copied->copy_us},
                        (kz_limits){y - 0.5, y + 0.5}, kz_ceiling_look);
        kz_chart_mark(chart, copied->copy_us, y, kz_ceiling_look, 1.5);
        kz_chart_key(chart, "copy", kz_ceiling_look);
        kz_chart_tip(chart, copied->copy_us, y + 0.2, "a copy with the same traffic\t%s\t%s",
                     kz_duration_text(copied->copy_us).text, name);
    }
    int variants = variants_on(c, device), index = -1;
    for (const kz_time *t = c->times; t < c->times + c->count; t++)
        if (t->device == device) {
            index += t->newest;
            kz_plot_time(chart, t, t->median_us, y + 0.85 * ((index + 0.5) / variants - 0.5), "");
        }
}

static void draw_case(kz_site *site, const kz_timed_op *op, const kz_timed_case *c,
                      sqlite3_str *part) {
    kz_phrase name = kz_case_name(site, op->name, c->params, c->mode);
    kz_phrase subtitle = kz_phrase_of("%s%s%s", op->name, c->bytes > 0 ? ", " : "",
                                      c->bytes > 0 ? kz_bytes_text(c->bytes).text : "");
    kz_chart_plan plan = {"", name.text, subtitle.text, KZ_CHART_WIDTH};
    kz_append(plan.name, sizeof plan.name, "%s.%s.variants", op->file.text,
              KZ_DIGEST(c->params, c->mode).text);
    kz_limits times = KZ_NO_LIMITS;
    for (const kz_time *t = c->times; t < c->times + c->count; t++) {
        kz_widen_limits(&times, t->median_us);
        kz_widen_limits(&times, t->copy_us);
        plan.indent = fmax(plan.indent, kz_text_width(row_name(site, t->device), KZ_INK_FACE));
    }
    int rows = 0, variants = 0;
    for (int device = 0; device < site->models.count && rows < MOST_DEVICES; device++) {
        rows += first_on(c, device, false) != NULL;
        variants = (int)kz_max(variants, variants_on(c, device));
    }
    plan.frame_height = rows * (int)kz_max(ROW, VARIANT_ROW * kz_min(variants, MOST_STACKED));
    plan.x = kz_log_scale(times, 5, KZ_MICROSECONDS, "time");
    plan.y = (kz_scale){rows, 0};
    kz_chart chart;
    kz_begin_chart(&chart, site, &plan);
    for (int device = 0, row = 0; row < rows; device++)
        if (first_on(c, device, false))
            draw_device_row(&chart, c, device, row++ + 0.5);
    kz_end_chart(&chart, part);
}

/* The GPUs' cases come before those that only a CPU has timed. One time compares nothing. */
void kz_draw_cases(kz_site *site, const kz_timed_op *op, sqlite3_str *part) {
    int count = 0, most = (int)kz_min(kz_share_of(site, MOST_CHARTS), MOST_CASES);
    for (int cpu_only = 0; cpu_only <= 1; cpu_only++)
        for (const kz_timed_case *c = op->cases; c < op->cases + op->count; c++) {
            bool on_gpu = false;
            for (int i = 0; i < c->count; i++)
                on_gpu |= !site->models.items[c->times[i].device].is_cpu;
            if (on_gpu != cpu_only && c->count > 1 && count++ < most)
                draw_case(site, op, c, part);
        }
    kz_write_omitted(part, count - most, "case");
}

/* ---- Against the limit ---- */

static double bar_length(const kz_time *time, int device) {
    return time->device == device && time->newest ? kz_share_of_limit(time) : 0;
}

static kz_phrase bar_name(kz_site *site, const kz_time *time) {
    return kz_phrase_of("%s%s", time->verified ? "" : "unverified ",
                        kz_timed_variant_name(site, time).text);
}

/* Returns the next free row. */
static double draw_bars(kz_chart *chart, const kz_slice *slice, const kz_timed_case *c, double y) {
    kz_phrase name = kz_case_name(slice->site, slice->op->name, c->params, NULL);
    bool by_arithmetic = false;
    for (const kz_time *t = c->times; t < c->times + c->count; t++)
        by_arithmetic |= bar_length(t, slice->device) > 0 && kz_is_bound_by_arithmetic(t);
    if (by_arithmetic)
        name = kz_phrase_of("%s, bound by arithmetic", name.text);
    kz_add_label(chart, (kz_pixel){8, kz_chart_pixel(chart, 0, y + 0.85).y}, KZ_FLUSH_LEFT,
                 KZ_MUTED_FACE, KZ_CHART_WIDTH - 10, name.text);
    y += 1.4;
    kz_chart_vertex(chart, KZ_DASHES, 100, y, kz_ceiling_look);
    for (const kz_time *t = c->times; t < c->times + c->count; t++) {
        double share = bar_length(t, slice->device), middle = y + 0.5;
        if (share == 0 || y + 1 > chart->plan.y.from)
            continue;
        kz_word figure = kz_format(share < 1 || share > 1e4 ? "%.2g" : "%.1f", share);
        kz_pixel end = kz_chart_pixel(chart, share, middle), copy = kz_chart_pixel(chart, 100, 0);
        if (end.x < copy.x && end.x + 6 + kz_text_width(figure.text, KZ_INK_FACE) > copy.x)
            end.x = copy.x;
        end.x += 4;
        kz_chart_row(chart, middle, bar_name(slice->site, t).text);
        kz_chart_bar(chart, share, middle, 0.72, t->look);
        kz_add_label(chart, end, KZ_FLUSH_LEFT, KZ_INK_FACE, 60, figure.text);
        kz_chart_tip(chart, share, middle, "%s\t%s", kz_describe_time(slice->site, t).text,
                     name.text);
        y++;
    }
    kz_chart_vertex(chart, KZ_DASHES, 100, y, kz_ceiling_look);
    kz_chart_break(chart, KZ_DASHES);
    return y;
}

void kz_draw_ceiling(const kz_slice *slice, sqlite3_str *part) {
    kz_slice_plan p;
    kz_plan_slice(slice, "ceiling", &p);
    double rows = 0, most = 100;
    int fitting = 0;
    bool omitted = false;
    for (int i = 0; i < slice->count; i++) {
        const kz_timed_case *c = &slice->cases[i];
        if (!first_on(c, slice->device, true))
            continue;
        omitted = rows > MOST_ROWS;
        if (omitted)
            break;
        fitting = i + 1;
        rows += 1.4;
        for (const kz_time *t = c->times; t < c->times + c->count && !omitted; t++)
            if (bar_length(t, slice->device) > 0) {
                omitted = ++rows > 2 * MOST_ROWS;
                most = fmax(most, bar_length(t, slice->device));
                p.plan.indent =
                    fmax(p.plan.indent, kz_text_width(bar_name(slice->site, t).text, KZ_INK_FACE));
            }
    }
    if (rows == 0)
        return;
    kz_phrase subtitle =
        kz_phrase_of("%s; the smallest cases, as the rest do not fit", p.plan.subtitle);
    p.plan.subtitle = omitted ? subtitle.text : p.plan.subtitle;
    p.plan.frame_height = (int)(BAR_ROW * (rows + 0.3));
    p.plan.x = kz_linear_scale((kz_limits){0, 1.1 * most}, 4, "speed, % of the limit");
    p.plan.x.gridless = true;
    p.plan.y = (kz_scale){rows + 0.3, 0};
    kz_chart chart;
    kz_begin_chart(&chart, slice->site, &p.plan);
    double y = 0;
    for (int i = 0; i < fitting; i++)
        if (first_on(&slice->cases[i], slice->device, true))
            y = draw_bars(&chart, slice, &slice->cases[i], y);
    kz_end_chart(&chart, part);
}
