/* The rooflines, and the cards with their ceilings. */
#include "report/pages.h"

enum { WIDTH = 580, MOST_POINTS = 400, FEWEST_AN_OP = 32 };

/* FP16's roof would lie on BF16's, so it stands in only where there is no other. */
enum { UNITS = 5 };
static const char *const unit_names[UNITS] = {"FP32", "TF32", "BF16", "FP16", "FP8"};

typedef struct {
    double copy_gbps, gflops[UNITS];
} roof;

typedef struct {
    const kz_timed_op *op;
    const kz_timed_case *c;
    const kz_time *time;
    double intensity, gflops;
    bool named; /* it is its op's highest */
} point;

typedef KZ_LIST(point) point_list;

/* A hot cache is not under memory's roof. Very many cases are thinned, evenly by size. */
static void gather_op(kz_site *site, const kz_timed_op *op, int device, point_list *points) {
    int highest = -1, most = (int)kz_max(kz_share_of(site, MOST_POINTS), FEWEST_AN_OP);
    for (int i = 0; i < op->count; i += (int)kz_divide_up(op->count, most)) {
        const kz_timed_case *c = &op->cases[i];
        const kz_time *t = strcmp(c->mode, "hot") != 0 ? kz_best(c, device) : NULL;
        if (!t || t->flops == 0 || t->bytes == 0)
            continue;
        point p = {op, c, t, t->flops / t->bytes, t->flops / t->median_us / 1e3};
        if (KZ_PUSH(site, points, p) && (highest < 0 || p.gflops > points->items[highest].gflops))
            highest = points->count - 1;
    }
    if (highest >= 0)
        points->items[highest].named = true;
}

static void draw_line(kz_chart *chart, double x0, double y0, double x1, double y1) {
    kz_chart_stroke(chart, KZ_LINES, (kz_limits){x0, x1}, (kz_limits){y0, y1}, kz_ceiling_look);
    kz_pixel from = kz_chart_pixel(chart, x0, y0), to = kz_chart_pixel(chart, x1, y1);
    kz_add_obstacle(chart, KZ_A_LINE, (kz_box){from.x, from.y, to.x, to.y});
}

static void draw_roof(kz_chart *chart, const roof *r) {
    const kz_scale *x = &chart->plan.x;
    double top = 0;
    for (int i = 0; i < UNITS; i++)
        top = fmax(top, r->gflops[i]);
    draw_line(chart, x->from, x->from * r->copy_gbps, top / r->copy_gbps, top);
    for (int i = 0; i < KZ_COUNT(unit_names); i++)
        if (r->gflops[i] > 0) {
            double rate = r->gflops[i];
            draw_line(chart, rate / r->copy_gbps, rate, x->to, rate);
            kz_chart_note(
                chart, x->to, rate, KZ_MUTED_FACE,
                kz_format("%s %s TFLOP/s", unit_names[i], kz_figure_text(rate / 1e3).text).text);
        }
}

static void name_points(kz_chart *chart, const point_list *points) {
    KZ_LIST(kz_callout) callouts = {0};
    for (int i = 0; i < points->count; i++) {
        const point *p = &points->items[i];
        kz_phrase name =
            kz_phrase_of("%s/%s%s", p->op->name, p->time->variant, kz_precision_note(p->time).text);
        if (p->named)
            KZ_PUSH(chart->site, &callouts,
                    (kz_callout){kz_chart_pixel(chart, p->intensity, p->gflops),
                                 kz_keep(chart->site, name.text), KZ_INK_FACE});
    }
    int unnamed = kz_chart_callouts(chart, callouts.items, callouts.count);
    free(callouts.items);
    if (unnamed)
        kz_chart_key(chart, kz_format("no room to name %d op%s", unnamed, kz_plural(unnamed)).text,
                     (kz_look){kz_ceiling_look.colour, 0});
}

static void draw_roofline(kz_site *site, int device, const roof *r, const point_list *list,
                          sqlite3_str *page) {
    const kz_model *model = &site->models.items[device];
    const point *points = list->items;
    kz_limits x = KZ_NO_LIMITS, y = KZ_NO_LIMITS;
    for (int i = 0; i < KZ_COUNT(unit_names); i++) {
        kz_widen_limits(&x, r->gflops[i] / r->copy_gbps / 30);
        kz_widen_limits(&x, r->gflops[i] / r->copy_gbps * 3);
        kz_widen_limits(&y, r->gflops[i] * 1.3);
    }
    for (int i = 0; i < list->count; i++) {
        kz_widen_limits(&x, points[i].intensity);
        kz_widen_limits(&y, points[i].gflops);
    }
    kz_widen_limits(&y, x.low * r->copy_gbps);
    kz_word subtitle =
        kz_format("the slope is a copy, at %s GB/s", kz_figure_text(r->copy_gbps).text);
    kz_chart_plan plan = {"",
                          model->name,
                          subtitle.text,
                          WIDTH,
                          320,
                          .x = kz_log_scale(x, 8, KZ_NUMBERS, "FLOP per byte of least traffic"),
                          .y = kz_log_scale(y, 10, KZ_NUMBERS, "GFLOP/s")};
    kz_append(plan.name, sizeof plan.name, "%s.roofline", model->file.text);
    kz_chart chart;
    kz_begin_chart(&chart, site, &plan);
    draw_roof(&chart, r);
    for (int i = 0; i < list->count; i++) {
        const point *p = &points[i];
        kz_chart_mark(&chart, p->intensity, p->gflops, p->time->look, p->named ? 1.05 : 0.5);
        kz_chart_tip(&chart, p->intensity, p->gflops, "%s/%s\t%s GFLOP/s on %s", p->op->name,
                     kz_describe_time(site, p->time).text, kz_figure_text(p->gflops).text,
                     kz_case_name(site, p->op->name, p->c->params, NULL).text);
    }
    name_points(&chart, list);
    kz_end_chart(&chart, page);
}

static const char roof_row[] =
    "SELECT copy_gbps, fp32_gflops,"
    " tf32_gflops, bf16_gflops, CASE WHEN bf16_gflops IS NULL THEN fp16_gflops END, fp8_gflops"
    " FROM run"
    " WHERE device = ?2 AND copy_gbps BETWEEN 1e-9 AND 1e15 AND fp32_gflops BETWEEN 1e-9 AND 1e15"
    " AND " KZ_DRAWN_RUNS " ORDER BY started_at DESC LIMIT 1";

static bool write_roofline(kz_site *site, int device, sqlite3_str *page) {
    roof r = {0};
    sqlite3_stmt *row =
        kz_site_query_with(site, roof_row, kz_text_value(site->models.items[device].name));
    while (kz_next_row(site, row)) {
        r.copy_gbps = sqlite3_column_double(row, 0);
        for (int i = 0; i < UNITS; i++) {
            double rate = sqlite3_column_double(row, 1 + i);
            r.gflops[i] = rate >= 1e-9 && rate <= 1e15 ? rate : 0;
        }
    }
    if (r.copy_gbps == 0)
        return false;
    point_list points = {0};
    for (int i = 0; i < site->ops.count; i++)
        gather_op(site, &site->ops.items[i], device, &points);
    draw_roofline(site, device, &r, &points, page);
    free(points.items);
    return true;
}

/* ---- The cards ---- */

/* Each card's last run, or its last with ceilings if it has one. */
static const char card_rows[] =
    "SELECT device, device_uuid, host, driver, toolkit, copy_gbps, fp32_gflops / 1e3,"
    " tf32_gflops / 1e3, bf16_gflops / 1e3, fp16_gflops / 1e3, fp8_gflops / 1e3,"
    " launch_us, started_at, count(*),"
    " max((copy_gbps IS NOT NULL) || started_at) FROM run WHERE " KZ_DRAWN_RUNS
    " GROUP BY device, device_uuid ORDER BY device_uuid GLOB 'CPU-*' IS 1, device, device_uuid";

enum {
    DEVICE,
    CARD,
    HOST,
    DRIVER,
    TOOLKIT,
    COPY,
    FP32,
    TF32,
    BF16,
    FP16,
    FP8,
    LAUNCH,
    STARTED,
    RUNS
};

static void write_card(sqlite3_str *page, sqlite3_stmt *row) {
    kz_html(page, "<tr><th>%s</th><td title=\"%s\">%s</td>", kz_column_text(row, DEVICE),
            kz_column_text(row, CARD), kz_card_text(kz_column_text(row, CARD)).text);
    for (int column = HOST; column <= TOOLKIT; column++)
        kz_html(page, "<td>%s</td>", kz_column_text(row, column));
    for (int column = COPY; column <= LAUNCH; column++) {
        double value = sqlite3_column_double(row, column);
        kz_html(page, "<td class=\"number\">%s</td>", value > 0 ? kz_figure_text(value).text : "");
    }
    kz_html(page, "<td>%s</td><td class=\"number\">%s</td></tr>\n",
            kz_minute_text(kz_column_text(row, STARTED)).text,
            kz_count_text(sqlite3_column_int64(row, RUNS)).text);
}

void kz_write_devices_page(kz_site *site) {
    sqlite3_str *page = kz_begin_page(site, KZ_DEVICES_PAGE, "Rooflines");
    kz_html(page,
            "<h1>Rooflines <small>The best verified variant of each cold case that counts its "
            "FLOPs, under the measured ceilings. Each op's fastest is named.</small></h1>\n"
            "<div class=\"charts wide\">\n");
    int drawn = 0;
    for (int device = 0; device < site->models.count; device++)
        drawn += write_roofline(site, device, page);
    if (drawn == 0)
        kz_html(page, "<p class=\"muted\">No run has ceilings yet. <code>kzoo bench</code> "
                      "measures them.</p>\n");
    kz_html(page, "</div>\n<h2>Cards</h2>\n<div class=\"scroll\"><table class=\"plain\"><thead><tr>"
                  "<th>model</th><th>card</th><th>host</th><th>driver</th><th>toolkit</th>"
                  "<th class=\"number\">copy, GB/s</th><th class=\"number\">FP32, TFLOP/s</th>"
                  "<th class=\"number\">TF32</th><th class=\"number\">BF16</th>"
                  "<th class=\"number\">FP16</th><th class=\"number\">FP8</th>"
                  "<th class=\"number\">launch, µs</th>"
                  "<th>as of</th><th class=\"number\">runs</th></tr></thead>\n<tbody>\n");
    for (sqlite3_stmt *row = kz_site_query(site, card_rows); kz_next_row(site, row);)
        write_card(page, row);
    kz_html(page, "</tbody></table></div>\n");
    kz_end_page(site, page, KZ_DEVICES_PAGE);
}
