/* The front page's tables. An op has one row, on the case that the most GPUs have run. */
#include "report/pages.h"

#include "model/statistics.h"

/* Greater is a better case to stand for its op, on one device or (with -1) on all: cold, then run
 * on many GPUs, then with naive to compare. The last of equals is the largest. */
static int64_t merit_of(const kz_site *site, const kz_timed_case *c, int device) {
    int64_t gpus = 0;
    bool verified = false, compared = false;
    for (int d = 0; d < site->models.count; d++) {
        const kz_time *best = kz_best(c, d), *naive = kz_fastest(c, d, "naive");
        gpus += best && !site->models.items[d].is_cpu;
        verified |= best && (device < 0 || d == device);
        compared |= naive && naive != best;
    }
    return verified ? (int64_t)(strcmp(c->mode, "hot") != 0) << 60 | gpus << 1 | compared : -1;
}

static const kz_timed_case *leading_case(const kz_site *site, const kz_timed_op *op, int device) {
    const kz_timed_case *leader = NULL;
    int64_t most = 0;
    for (const kz_timed_case *c = op->cases; c < op->cases + op->count; c++) {
        int64_t merit = merit_of(site, c, device);
        if (merit >= most) {
            most = merit;
            leader = c;
        }
    }
    return leader;
}

static void write_speedup(kz_site *site, sqlite3_str *page, const kz_time *best,
                          const kz_time *other, const char *name) {
    if (!other || other == best) {
        kz_html(page, "<span></span>");
        return;
    }
    double ratio = other->median_us / best->median_us;
    bool tie = kz_is_tie(other->median_us, best->median_us);
    kz_html(page, "<span class=\"%s\" data-tip=\"%s\"><b>%s%s</b> %s%s</span>",
            ratio < 1 && !tie ? "behind" : "", kz_describe_time(site, other).text,
            tie ? "ties" : kz_figure_text(ratio).text, tie ? "" : "×", name,
            kz_precision_note(other).text);
}

/* It has one line, which may cut it short, so its tip has it whole. */
static void write_case(kz_site *site, sqlite3_str *page, const kz_timed_op *op,
                       const kz_timed_case *c) {
    kz_phrase name = kz_case_name(site, op->name, c->params, c->mode);
    kz_html(page, "<small data-tip=\"%s\">%s</small>", name.text, name.text);
}

static void write_cell(kz_site *site, sqlite3_str *page, const kz_timed_op *op,
                       const kz_timed_case *common, int device) {
    const kz_timed_case *c = leading_case(site, op, device);
    const kz_time *best = c ? kz_best(c, device) : NULL;
    kz_html(page, "<td data-device=\"%s\">", site->models.items[device].name);
    if (best) {
        kz_html(page, "<div class=\"winner\" data-tip=\"%s", kz_describe_time(site, best).text);
        for (const kz_time *t = best + 1; t < c->times + c->count && !t->newest; t++)
            kz_html(page, "\t%s on %s", kz_duration_text(t->median_us).text,
                    kz_card_text(t->card).text);
        kz_html(page, "\">");
        kz_write_variant(page, kz_timed_variant_name(site, best).text, best->look);
        kz_html(page, " <b>%s</b></div><div class=\"against\">", kz_flagged_time(best).text);
        if (c != common)
            write_case(site, page, op, c);
        write_speedup(site, page, best, kz_fastest(c, device, "naive"), "naive");
        write_speedup(site, page, best, kz_fastest(c, device, "peer"), "peer");
        if (kz_is_bound_by_arithmetic(best))
            kz_html(page, "<span><b>%s%%</b> peak, %s TFLOP/s</span>",
                    kz_figure_text(kz_share_of_limit(best)).text,
                    kz_figure_text(best->flops / best->median_us / 1e6).text);
        else if (best->copy_us > 0)
            kz_html(page, "<span><b>%s%%</b> copy</span>",
                    kz_figure_text(kz_share_of_limit(best)).text);
        kz_html(page, "</div>");
    }
    kz_html(page, "</td>");
}

static void write_row(kz_site *site, sqlite3_str *page, const kz_timed_op *op) {
    const kz_timed_case *c = leading_case(site, op, -1);
    if (!c)
        return;
    kz_html(page, "<tr><th><a href=\"%s\">%s</a>", kz_op_page(op).text, op->name);
    write_case(site, page, op, c);
    kz_html(page, "</th>");
    for (int d = 0; d < site->models.count; d++)
        if (site->models.items[d].has_verified)
            write_cell(site, page, op, c, d);
    kz_html(page, "</tr>\n");
}

void kz_write_best(kz_site *site, sqlite3_str *page) {
    bool any = false;
    for (int d = 0; d < site->models.count; d++)
        any |= site->models.items[d].has_verified;
    if (!any)
        return;
    kz_html(
        page,
        "<h2 id=\"best\">Best verified variants <small>Speed against naive, the "
        "fastest peer, and a copy with the same traffic or the arithmetic's peak.</small></h2>\n"
        "<div class=\"scroll\"><table class=\"bests\"><thead><tr><td></td>");
    for (int d = 0; d < site->models.count; d++)
        if (site->models.items[d].has_verified)
            kz_html(page, "<th>%s</th>", site->models.items[d].name);
    kz_html(page, "</tr></thead>\n<tbody>\n");
    for (int i = 0; i < site->ops.count; i++)
        write_row(site, page, &site->ops.items[i]);
    kz_html(page, "</tbody></table></div>\n");
    kz_write_footnotes(page, site->cases.items, site->cases.count);
}

/* ---- Other tools' times ---- */

static const char unverified_rows[] =
    "SELECT op, count(DISTINCT variant), count(DISTINCT params), "
    " ltrim(group_concat(DISTINCT ' ' || device)),"
    " max(started_at) FROM fresh WHERE status = 'unverified' GROUP BY op ORDER BY op";

void kz_write_unverified(kz_site *site, sqlite3_str *page) {
    int count = 0;
    for (sqlite3_stmt *row = kz_site_query(site, unverified_rows); kz_next_row(site, row);) {
        const kz_timed_op *op = kz_find_timed_op(site, kz_column_text(row, 0));
        if (!op)
            continue;
        if (count++ == 0)
            kz_html(
                page,
                "<h2 id=\"unverified\">Unverified times <small>Imported from other tools: kzoo has "
                "not checked their outputs.</small></h2>\n<div class=\"scroll\"><table "
                "class=\"plain\"><thead><tr><th>op</th><th class=\"number\">variants</th><th "
                "class=\"number\">cases</th><th>devices</th><th>last run</th></tr></thead>\n");
        kz_html(page,
                "<tr><th><a href=\"%s\">%s</a></th><td class=\"number\">%d</td><td "
                "class=\"number\">%d</td><td>%s</td><td>%s</td></tr>\n",
                kz_op_page(op).text, op->name, sqlite3_column_int(row, 1),
                sqlite3_column_int(row, 2), kz_column_text(row, 3),
                kz_minute_text(kz_column_text(row, 4)).text);
    }
    if (count)
        kz_html(page, "</table></div>\n");
}
