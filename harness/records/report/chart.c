#include "report/chart.h"

#include <stdarg.h>

/* The margin on the right holds half of a tick's label. */
enum { EDGE = 8, RIGHT_MARGIN = 22, TICK_GAP = 8, MARK_ROOM = 14 };

static const char *const block_names[KZ_LAYERS] = {"bands", "bars",   "leaders", "dashes",
                                                   "lines", "trends", "marks"};

static double room_in(const kz_chart *chart) {
    return chart->plan.width - 2 * EDGE;
}

/* Drops each tick whose label would touch the one before, or leave the picture. */
static void thin_ticks(kz_chart *chart) {
    kz_scale *x = &chart->plan.x;
    int kept = 0;
    double free_from = 0;
    for (int i = 0; i < x->tick_count; i++) {
        double middle = kz_chart_pixel(chart, x->ticks[i].at, chart->plan.y.to).x;
        double half = kz_text_width(x->ticks[i].text.text, KZ_MUTED_FACE) / 2;
        if (middle - half >= free_from && middle + half <= chart->plan.width + 2) {
            x->ticks[kept++] = x->ticks[i];
            free_from = middle + half + 2;
        }
    }
    x->tick_count = kept;
}

void kz_begin_chart(kz_chart *chart, kz_site *site, const kz_chart_plan *plan) {
    *chart = (kz_chart){site,
                        *plan,
                        .labels = sqlite3_str_new(NULL),
                        .keys = sqlite3_str_new(NULL),
                        .tips = sqlite3_str_new(NULL),
                        .band_colours = sqlite3_str_new(NULL)};
    for (int i = 0; i < KZ_LAYERS; i++)
        chart->layers[i] = sqlite3_str_new(NULL);

    kz_pixel at = {EDGE, EDGE + 7};
    at.y += kz_add_paragraph(chart, at, KZ_TITLE_FACE, room_in(chart), plan->title) + 1;
    at.y += kz_add_paragraph(chart, at, KZ_MUTED_FACE, room_in(chart), plan->subtitle);
    if (plan->y.label) {
        at.y += 4;
        at.y += kz_add_paragraph(chart, at, KZ_MUTED_FACE, room_in(chart), plan->y.label);
    }
    double indent = fmax(plan->indent, 24);
    for (int i = 0; i < plan->y.tick_count; i++)
        indent = fmax(indent, kz_text_width(plan->y.ticks[i].text.text, KZ_MUTED_FACE));
    chart->frame = (kz_box){EDGE + fmin(indent, 0.48 * plan->width) + TICK_GAP, at.y,
                            plan->width - RIGHT_MARGIN, at.y + plan->frame_height};
    at = (kz_pixel){(chart->frame.left + chart->frame.right) / 2, chart->frame.bottom + 32};
    kz_add_label(chart, at, KZ_CENTRED, KZ_MUTED_FACE, 2 * (plan->width - at.x), plan->x.label);
    chart->next_key = (kz_pixel){plan->width, at.y + 3};
    thin_ticks(chart);
}

kz_pixel kz_chart_pixel(const kz_chart *chart, double x, double y) {
    kz_box f = chart->frame;
    return (kz_pixel){f.left + kz_fraction_of(&chart->plan.x, x) * (f.right - f.left),
                      f.bottom - kz_fraction_of(&chart->plan.y, y) * (f.bottom - f.top)};
}

void kz_chart_mark(kz_chart *chart, double x, double y, kz_look look, double size) {
    kz_pixel at = kz_chart_pixel(chart, x, y);
    double reach = 4.5 * size;
    sqlite3_str_appendf(chart->layers[KZ_MARKS], "%.7g %.7g %d %.2f %u\n", x, y, look.mark, size,
                        look.colour);
    kz_add_obstacle(chart, KZ_A_MARK,
                    (kz_box){at.x - reach, at.y - reach, at.x + reach, at.y + reach});
}

void kz_chart_bar(kz_chart *chart, double length, double y, double thickness, kz_look look) {
    sqlite3_str_appendf(chart->layers[KZ_BARS], "%.7g %.7g %.7g %u\n", length, y - thickness / 2,
                        y + thickness / 2, look.colour);
}

void kz_chart_vertex(kz_chart *chart, kz_layer layer, double x, double y, kz_look look) {
    sqlite3_str_appendf(chart->layers[layer], "%.7g %.7g %u\n", x, y, look.colour);
}

void kz_chart_band(kz_chart *chart, double x, kz_limits span, kz_look look) {
    bool is_first = sqlite3_str_length(chart->band_colours) == 0;
    if (is_first || look.colour != chart->band_colour) {
        sqlite3_str_appendall(chart->layers[KZ_BANDS], is_first ? "" : "\n\n");
        sqlite3_str_appendf(chart->band_colours, "%u\n", look.colour);
    }
    chart->band_colour = look.colour;
    sqlite3_str_appendf(chart->layers[KZ_BANDS], "%.7g %.7g %.7g\n", x, span.low, span.high);
}

void kz_chart_break(kz_chart *chart, kz_layer layer) {
    if (sqlite3_str_length(chart->layers[layer]))
        sqlite3_str_appendall(chart->layers[layer], "\n");
}

void kz_chart_stroke(kz_chart *chart, kz_layer layer, kz_limits x, kz_limits y, kz_look look) {
    kz_chart_vertex(chart, layer, x.low, y.low, look);
    kz_chart_vertex(chart, layer, x.high, y.high, look);
    kz_chart_break(chart, layer);
}

void kz_chart_key(kz_chart *chart, const char *name, kz_look look) {
    kz_word known = kz_format("%s", name);
    for (int i = 0; i < chart->key_count; i++)
        if (chart->keyed[i].mark == look.mark && strcmp(chart->keyed[i].name.text, known.text) == 0)
            return;
    if (chart->key_count == KZ_MAX_KEYS)
        return;
    if (chart->key_count == KZ_MAX_KEYS - 1) {
        name = "and more";
        look.mark = 0;
    }
    chart->keyed[chart->key_count].name = known;
    chart->keyed[chart->key_count++].mark = look.mark;
    kz_pixel *at = &chart->next_key;
    double width = fmin(kz_text_width(name, KZ_INK_FACE), room_in(chart) - MARK_ROOM);
    if (at->x + MARK_ROOM + width > chart->plan.width - EDGE)
        *at = (kz_pixel){EDGE, at->y + KZ_LINE_HEIGHT + 1};
    sqlite3_str_appendf(chart->keys, "%.1f %.1f %d %u\n", at->x + 5, at->y, look.mark, look.colour);
    kz_add_label(chart, (kz_pixel){at->x + MARK_ROOM, at->y}, KZ_FLUSH_LEFT, KZ_INK_FACE, width,
                 name);
    at->x += MARK_ROOM + width + 10;
}

void kz_chart_row(kz_chart *chart, double y, const char *text) {
    kz_pixel at = {chart->frame.left - TICK_GAP, kz_chart_pixel(chart, chart->plan.x.from, y).y};
    kz_add_label(chart, at, KZ_FLUSH_RIGHT, KZ_INK_FACE, at.x - EDGE, text);
}

void kz_chart_tip(kz_chart *chart, double x, double y, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    kz_pixel at = kz_chart_pixel(chart, x, y);
    sqlite3_str_appendf(chart->tips, "%.1f\t%.1f\t%s\n", at.x, at.y, text);
}

/* ---- Handing it over ---- */

static void write_scale(sqlite3_str *input, const char *axis, const kz_scale *scale) {
    sqlite3_str_appendf(input, "%sset logscale %s\nset %srange [%.9g:%.9g]\n",
                        scale->logarithmic ? "" : "un", axis, axis, scale->from, scale->to);
    if (scale->tick_count == 0) {
        sqlite3_str_appendf(input, "unset %stics\n", axis);
        return;
    }
    sqlite3_str_appendf(input, "set grid %s%stics\nset %stics (", scale->gridless ? "no" : "", axis,
                        axis);
    for (int i = 0; i < scale->tick_count; i++)
        sqlite3_str_appendf(input, "'%s' %.9g%s", scale->ticks[i].text.text, scale->ticks[i].at,
                            i + 1 < scale->tick_count ? ", " : ")\n");
}

static void write_block(kz_site *site, sqlite3_str *input, const char *name, sqlite3_str *rows) {
    sqlite3_str_appendf(input, "$%s << END\n%sEND\n", name, kz_whole_text(site, rows));
    kz_free_string(rows);
}

/* A long history's tips would swell its page, so they go to a script that the first hover loads. */
static void write_tips(kz_chart *chart, sqlite3_str *page) {
    enum { MOST_IN_A_PAGE = 8192 };
    const char *tips = kz_whole_text(chart->site, chart->tips), *name = chart->plan.name;
    if (strlen(tips) <= MOST_IN_A_PAGE) {
        kz_html(page, "data-tips=\"%s\"", tips);
        return;
    }
    kz_phrase file = kz_phrase_of("%s.js", name);
    sqlite3_str *script = sqlite3_str_new(NULL);
    sqlite3_str_appendf(script, "kzooTips(\"%s\", ", file.text);
    kz_append_script_string(script, tips);
    sqlite3_str_appendall(script, ");\n");
    kz_save(chart->site, file.text, kz_whole_text(chart->site, script));
    kz_free_string(script);
    kz_html(page, "data-tips-in=\"%s\"", file.text);
}

void kz_end_chart(kz_chart *chart, sqlite3_str *page) {
    const kz_chart_plan *plan = &chart->plan;
    kz_site *site = chart->site;
    kz_box f = chart->frame;
    int height = (int)chart->next_key.y + EDGE + 4;
    sqlite3_str *input = sqlite3_str_new(NULL);
    sqlite3_str_appendf(input,
                        "%swidth = %d; height = %d; fine = %d\n"
                        "x0 = %.2f; y0 = %.2f; x1 = %.2f; y1 = %.2f\n",
                        kz_plot_file("style.gp"), plan->width, height, plan->fine, f.left, f.top,
                        f.right, f.bottom);
    write_scale(input, "x", &plan->x);
    write_scale(input, "y", &plan->y);
    for (int i = 0; i < KZ_LAYERS; i++)
        write_block(site, input, block_names[i], chart->layers[i]);
    write_block(site, input, "band_colours", chart->band_colours);
    write_block(site, input, "keys", chart->keys);
    write_block(site, input, "texts", chart->labels);
    const char *script = kz_whole_text(site, input);
    if (site->status == KZ_OK)
        site->status =
            kz_queue_plot(&site->queue, &site->folder, script, plan->name, site->report->png);
    kz_free_string(input);

    kz_html(page,
            "<figure><img src=\"%s.svg\" width=\"%d\" height=\"%d\" loading=\"lazy\" "
            "alt=\"%s: %s\" ",
            plan->name, plan->width, height, plan->title, plan->subtitle);
    write_tips(chart, page);
    kz_html(page, "><figcaption><a href=\"%s.svg\">SVG</a>", plan->name);
    if (site->report->png)
        kz_html(page, " <a href=\"%s.png\">PNG</a>", plan->name);
    kz_html(page, "</figcaption></figure>\n");
    kz_free_string(chart->tips);
}
