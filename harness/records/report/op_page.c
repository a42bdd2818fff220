/* An op's page: its charts, its table of times, and its history. */
#include "model/axes.h"
#include "report/pages.h"

enum { MOST_CASES = 2000 };

typedef void (*slice_drawer)(const kz_slice *, sqlite3_str *);

static const struct {
    const char *anchor, *heading, *note;
    slice_drawer drawers[2]; /* with none, the cases are drawn */
} sections[] = {
    {"variants", "Variants across devices",
     "Further left is faster. Cards of one model share a row; hollow marks are unverified."},
    {"copy",
     "Against the limit",
     "A copy with the same traffic, timed beside the variants, is 100%; or the peak of the "
     "arithmetic, where that takes longer.",
     {kz_draw_ceiling}},
    {"scaling", "Scaling with size", "", {kz_draw_bandwidth, kz_draw_growth}},
    {"residual", "Residual against time", "", {kz_draw_residuals}}};

static void draw_slices(kz_site *site, const kz_timed_op *op, slice_drawer draw,
                        sqlite3_str *part) {
    for (int first = 0, end = 0; first < op->count; first = end) {
        while (end < op->count && strcmp(op->cases[end].mode, op->cases[first].mode) == 0)
            end++;
        for (int device = 0; device < site->models.count; device++)
            draw(&(kz_slice){site, op, op->cases + first, end - first, device}, part);
    }
}

/* ---- The table ---- */

typedef KZ_LIST(int) device_list;

static bool has_times_on(const kz_timed_op *op, int device) {
    for (const kz_timed_case *c = op->cases; c < op->cases + op->count; c++)
        for (int i = 0; i < c->count; i++)
            if (c->times[i].device == device)
                return true;
    return false;
}

static bool share_a_row(const kz_time *a, const kz_time *b) {
    return a->variant == b->variant && a->knobs == b->knobs && a->verified == b->verified;
}

/* A row's devices may have run different builds, and then each cell gives its own precision. */
static bool share_a_precision(const kz_time *first, const kz_time *end) {
    for (const kz_time *t = first; t < end; t++)
        if (strcmp(t->precision, first->precision) != 0)
            return false;
    return true;
}

/* Returns the first time that is on another device. */
static const kz_time *write_cell(kz_site *site, sqlite3_str *page, const kz_time *time,
                                 const kz_time *end, int device, bool with_precision) {
    kz_html(page, "<td class=\"number\">");
    const kz_time *newest = time;
    kz_limits cards = KZ_NO_LIMITS;
    for (; time < end && time->device == device; time++)
        kz_widen_limits(&cards, time->median_us);
    if (time > newest) {
        kz_html(page,
                "<span class=\"%s\" data-tip=\"%s\">%s%s</span> <span class=\"share\">%s</span>",
                newest->best ? "best" : "", kz_describe_time(site, newest).text,
                kz_flagged_time(newest).text, with_precision ? kz_precision_note(newest).text : "",
                newest->copy_us > 0
                    ? kz_format("%s%%", kz_figure_text(kz_share_of_limit(newest)).text).text
                    : "");
    }
    if (time - newest > 1)
        kz_html(page, "<small>%d cards: %s to %s</small>", (int)(time - newest),
                kz_duration_text(cards.low).text, kz_duration_text(cards.high).text);
    kz_html(page, "</td>");
    return time;
}

static void write_case(kz_site *site, sqlite3_str *page, const kz_timed_op *op,
                       const kz_timed_case *c, const device_list *columns) {
    kz_html(page, "<tbody><tr><th colspan=\"%d\" scope=\"rowgroup\">%s</th></tr>\n",
            columns->count + 1, kz_case_name(site, op->name, c->params, c->mode).text);
    for (const kz_time *t = c->times, *end = t; t < c->times + c->count; t = end) {
        while (end < c->times + c->count && share_a_row(t, end))
            end++;
        kz_html(page, "<tr><td>");
        bool mixed = !share_a_precision(t, end);
        kz_phrase name =
            mixed ? kz_variant_name(site, t->variant, t->knobs) : kz_timed_variant_name(site, t);
        kz_write_variant(page, name.text, t->look);
        kz_html(page, t->verified ? "</td>" : " <span class=\"tag\">unverified</span></td>");
        for (int i = 0; i < columns->count; i++)
            t = write_cell(site, page, t, end, columns->items[i], mixed);
        kz_html(page, "</tr>\n");
    }
    kz_html(page, "</tbody>\n");
}

static void write_commits(kz_site *site, const kz_timed_op *op, sqlite3_str *page) {
    enum { MOST = 4 };
    const kz_shown_commit *told[MOST + 1];
    int count = 0;
    for (const kz_timed_case *c = op->cases; c < op->cases + op->count; c++)
        for (const kz_time *t = c->times; t < c->times + c->count && count <= MOST; t++) {
            const kz_shown_commit *commit = kz_commit_of(site, t->commit_id);
            int i = 0;
            while (i < count && told[i] != commit)
                i++;
            if (i == count && *commit->id)
                told[count++] = commit;
        }
    for (int i = 0; i < count && i < MOST; i++) {
        kz_html(page, i ? ", " : "<p class=\"muted lead\">Timed at ");
        kz_write_commit(site, page, told[i]->id);
    }
    if (count)
        kz_html(page, "%s.</p>\n", count > MOST ? " and other commits" : "");
}

static void write_table(kz_site *site, const kz_timed_op *op, sqlite3_str *page) {
    device_list columns = {0};
    write_commits(site, op, page);
    kz_html(page, "<div class=\"scroll\"><table class=\"times\"><thead><tr><td></td>");
    for (int device = 0; device < site->models.count; device++)
        if (has_times_on(op, device) && KZ_PUSH(site, &columns, device))
            kz_html(page, "<th class=\"number\">%s</th>", site->models.items[device].name);
    kz_html(page, "</tr></thead>\n");
    for (int i = 0; i < op->count && i < MOST_CASES; i++)
        write_case(site, page, op, &op->cases[i], &columns);
    kz_html(page, "</table></div>\n");
    kz_write_footnotes(page, op->cases, op->count);
    kz_write_omitted(page, op->count - MOST_CASES, "case");
    free(columns.items);
}

/* ---- The page ---- */

static void begin_section(sqlite3_str *page, sqlite3_str *body, const char *anchor,
                          const char *heading, const char *note) {
    kz_html(page, "<a href=\"#%s\">%s</a> ", anchor, heading);
    kz_html(body, "<h2 id=\"%s\">%s <small>%s</small></h2>\n", anchor, heading, note);
}

static void write_history(kz_site *site, sqlite3_str *page, sqlite3_str *body,
                          sqlite3_str *history) {
    begin_section(
        page, body, "history", "History",
        "The time axis is logarithmic, and cut between variants. A dashed line is a step; "
        "a slope over a wedge, a drift; a cross, a time off the scale.");
    kz_move_part(site, body, history);
}

void kz_write_op_page(kz_site *site, kz_timed_op *op, sqlite3_str *history, bool regressed) {
    const kz_op *known = kz_find_op(site->report->registry, op->name);
    sqlite3_str *page = kz_begin_page(site, "", op->name), *body = sqlite3_str_new(NULL);
    kz_html(page, "<h1>%s <small>%s</small></h1>\n<p class=\"contents\">", op->name,
            known ? known->summary : "");
    if (regressed)
        write_history(site, page, body, history);
    for (int s = 0; s < KZ_COUNT(sections) && op->count; s++) {
        sqlite3_str *part = sqlite3_str_new(NULL);
        if (!sections[s].drawers[0])
            kz_draw_cases(site, op, part);
        for (int i = 0; i < KZ_COUNT(sections[s].drawers) && sections[s].drawers[i]; i++)
            draw_slices(site, op, sections[s].drawers[i], part);
        if (*kz_whole_text(site, part)) {
            begin_section(page, body, sections[s].anchor, sections[s].heading, sections[s].note);
            sqlite3_str_appendf(body, "<div class=\"charts\">\n%s</div>\n",
                                kz_whole_text(site, part));
        }
        kz_free_string(part);
    }
    if (!regressed)
        write_history(site, page, body, history);
    begin_section(page, body, "times", "Latest times",
                  "The median, and its speed as a share of the limit. The best is bold; ⚠ was "
                  "seen to be disturbed.");
    if (op->count)
        write_table(site, op, body);
    else
        kz_html(body, "<p class=\"muted\">None: each has failed since it was timed.</p>\n");
    kz_html(page, "</p>\n");
    kz_move_part(site, page, body);
    kz_end_page(site, page, kz_op_page(op).text);
    op->has_page = true;
}
