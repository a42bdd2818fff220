/* A comparison as a table, as JSON Lines or as Markdown. */
#include "history/comparison.h"

#include "support/json.h"
#include "support/markdown.h"

#include <math.h>

static const struct {
    const char *name, *words;
} changes[KZ_CHANGES] = {
    [KZ_BROKEN] = {"broken", "broken"},    [KZ_SLOWER] = {"slower", "slower"},
    [KZ_FASTER] = {"faster", "faster"},    [KZ_FIXED] = {"fixed", "fixed"},
    [KZ_SAME] = {"same", "same"},          [KZ_INCOMPARABLE] = {"incomparable", "incomparable"},
    [KZ_ONLY_A] = {"only_a", "only in A"}, [KZ_ONLY_B] = {"only_b", "only in B"}};

/* B's, unless only A has the case. */
static int main_side(const kz_compared *row) {
    return row->sides[1].status[0] != '\0';
}

static const char *remark(const kz_compared *row) {
    const char *detail = row->sides[main_side(row)].detail;
    return *detail && row->sides[main_side(row)].runs == 0 ? detail : row->note;
}

static kz_trial_text kernel_text(const kz_compared *row) {
    kz_trial_text text = {""};
    kz_append_kernel_change(&row->kernel, KZ_KERNEL_NAME_SIZE, text.text, sizeof text);
    return text;
}

static void write_number(FILE *out, const char *key, double value) {
    fprintf(out, ",\"%s\":%s", key, value > 0 ? kz_format("%.7g", value).text : "null");
}

static void write_json(FILE *out, const kz_compared *row) {
    const char *const texts[][2] = {{"device", row->sides[main_side(row)].device},
                                    {"device_uuid", row->sides[main_side(row)].device_uuid},
                                    {"op", row->trial.op},
                                    {"variant", row->trial.variant},
                                    {"mode", row->mode},
                                    {"verdict", changes[row->change].name},
                                    {"detail", remark(row)},
                                    {"a_device", row->sides[0].device},
                                    {"a_status", row->sides[0].status},
                                    {"b_status", row->sides[1].status},
                                    {"a_precision", row->sides[0].precision},
                                    {"b_precision", row->sides[1].precision},
                                    {"kernel", kz_changed_kernel_name(&row->kernel)}};
    kz_print_json_texts(out, texts, KZ_COUNT(texts));
    fprintf(out, ",\"params\":%s,\"knobs\":%s,\"a_runs\":%d,\"b_runs\":%d", row->trial.params,
            row->trial.knobs, row->sides[0].runs, row->sides[1].runs);
    write_number(out, "a_median_us", row->sides[0].median_us);
    write_number(out, "b_median_us", row->sides[1].median_us);
    write_number(out, "kernel_a_us", row->kernel.times_us[0]);
    write_number(out, "kernel_b_us", row->kernel.times_us[1]);
    write_number(out, "ratio", row->ratio.ratio);
    write_number(out, "ratio_low", row->ratio.low);
    write_number(out, "ratio_high", row->ratio.high);
    fprintf(out, "}\n");
}

enum { CHANGE, A_TIME, B_TIME, RATIO, INTERVAL, RUNS, FIGURES };

static const struct {
    const char *title;
    int width;
} figures[FIGURES] = {{"", -12},  {"A us", 10},         {"B us", 10},
                      {"B/A", 7}, {"99% interval", 15}, {"runs", 5}};

static void fill_figures(const kz_compared *row, kz_word cells[FIGURES]) {
    cells[CHANGE] = kz_format("%s", changes[row->change].words);
    for (int side = 0; side < 2; side++) {
        const char *status = row->sides[side].status;
        cells[A_TIME + side] = row->sides[side].runs ? kz_time_text(row->sides[side].median_us)
                                                     : kz_format("%s", *status ? status : "-");
    }
    kz_ratio r = row->ratio;
    cells[RATIO] = r.ratio > 0 ? kz_format("%.3f", r.ratio) : kz_format("-");
    cells[INTERVAL] = r.ratio > 0 ? kz_format("%.3f to %.3f", r.low, r.high) : kz_format("-");
    cells[RUNS] = kz_format("%d+%d", row->sides[0].runs, row->sides[1].runs);
}

static bool has_several_devices(const kz_comparison *c) {
    const kz_compared *first = c->rows.items;
    for (const kz_compared *row = first; row && row < first + c->rows.count; row++)
        for (int side = 0; side < 2; side++)
            if (row->sides[side].status[0] && first->sides[side].status[0] &&
                (strcmp(row->sides[side].device, first->sides[side].device) != 0 ||
                 strcmp(row->sides[side].device_uuid, first->sides[side].device_uuid) != 0))
                return true;
    return false;
}

static void append_precision(const kz_compared *row, char *name, size_t size) {
    const char *a = row->sides[0].precision, *b = row->sides[1].precision;
    const char *shown = kz_precision_to_show(row->trial.variant, *b ? b : a);
    if (*a && *b && strcmp(a, b) != 0)
        kz_append(name, size, " (precision %s → %s)", a, b);
    else if (*shown)
        kz_append(name, size, " (precision %s)", shown);
}

static kz_status name_case(const kz_compared *row, bool with_device, kz_trial_text *name) {
    char *text = name->text;
    snprintf(text, sizeof *name, "%s/%s", row->trial.op, row->trial.variant);
    KZ_TRY(kz_describe_trial(row->trial, row->mode, name));
    append_precision(row, text, sizeof *name);
    if (with_device)
        kz_append(text, sizeof *name, " on %s %.12s", row->sides[main_side(row)].device,
                  row->sides[main_side(row)].device_uuid);
    return KZ_OK;
}

static kz_trial_text name_side(const kz_comparison *c, int side, bool with_device) {
    kz_trial_text name = {""};
    kz_append(name.text, sizeof name, "%c: %s %s", "AB"[side], c->sides[side].kind,
              c->sides[side].name);
    if (!with_device && c->rows.count > 0 && c->rows.items->sides[side].device[0])
        kz_append(name.text, sizeof name, ", on %s", c->rows.items->sides[side].device);
    return name;
}

static kz_trial_text summary_of(const kz_comparison *c) {
    kz_trial_text summary = {""};
    for (int change = 0, printed = 0; change < KZ_CHANGES; change++)
        if (c->counts[change] > 0 || change == KZ_SLOWER)
            kz_append(summary.text, sizeof summary, "%s%d %s", printed++ ? ", " : "",
                      c->counts[change], changes[change].words);
    kz_append(summary.text, sizeof summary, "; the threshold is %g%%", 100 * c->threshold);
    return summary;
}

/* ---- For a terminal ---- */

static kz_status write_row(const kz_streams *s, const kz_compared *row, bool with_device) {
    const char *colours[KZ_CHANGES] = {s->red,   s->red,    s->green,  s->green,
                                       s->plain, s->yellow, s->yellow, s->yellow};
    kz_trial_text name;
    KZ_TRY(name_case(row, with_device, &name));
    kz_word cells[FIGURES];
    fill_figures(row, cells);
    for (int i = 0; i < FIGURES; i++)
        fprintf(s->out, "%s%*s%s ", i == CHANGE ? colours[row->change] : s->plain, figures[i].width,
                cells[i].text, s->plain);
    fputc(' ', s->out);
    kz_write_line(s->out, name.text);
    kz_trial_text kernel = kernel_text(row);
    const char *lines[] = {remark(row), kernel.text};
    for (int i = 0; i < KZ_COUNT(lines); i++)
        if (lines[i][0]) {
            fputs("    ", s->out);
            kz_write_line(s->out, lines[i]);
        }
    return KZ_OK;
}

static kz_status write_table(const kz_streams *s, const kz_comparison *c, bool with_device) {
    for (int side = 0; side < 2; side++)
        kz_write_line(s->out, name_side(c, side, with_device).text);
    fputc('\n', s->out);
    for (int i = 0; i < FIGURES; i++)
        fprintf(s->out, "%*s ", figures[i].width, figures[i].title);
    fputs(" case\n", s->out);
    for (int i = 0; i < c->rows.count; i++)
        KZ_TRY(write_row(s, &c->rows.items[i], with_device));
    fputc('\n', s->out);
    return KZ_OK;
}

/* ---- For a pull request ---- */

static void add_verdict(kz_markdown *page, const kz_comparison *c, bool with_device) {
    kz_status outcome = kz_conclude_comparison(c);
    const char *verdict = c->counts[KZ_BROKEN]   ? "Broken"
                          : outcome == KZ_FAILED ? "Slower"
                          : outcome == KZ_OK     ? "No worse"
                                                 : "Nothing was compared";
    kz_add_markup(page, "**%s:** %s.\n\n", verdict, summary_of(c).text);
    int unlike = 0, failing = 0;
    for (int i = 0; i < c->rows.count; i++) {
        unlike += c->rows.items[i].methods_differ;
        failing += c->rows.items[i].fails_on_both;
    }
    if (failing > 0)
        kz_add_markup(page, "**%d %s on both sides.**\n\n", failing,
                      failing == 1 ? "case fails" : "cases fail");
    if (unlike > 0)
        kz_add_markup(page,
                      "The times of %d case%s cannot be compared, since `timer_version` or "
                      "`generator_version` differs.\n\n",
                      unlike, kz_plural(unlike));
    for (int side = 0; side < 2; side++) {
        kz_add_escaped(page, "- ", name_side(c, side, with_device).text);
        kz_add_markup(page, "\n");
    }
    kz_end_item(page);
}

static kz_status add_row(kz_markdown *page, const kz_compared *row, bool with_device) {
    kz_trial_text name;
    KZ_TRY(name_case(row, with_device, &name));
    kz_word cells[FIGURES];
    fill_figures(row, cells);
    bool stands_out = row->change == KZ_BROKEN || row->change == KZ_SLOWER;
    for (int i = 0; i < FIGURES; i++)
        kz_add_markup(page, stands_out && i == CHANGE ? "| **%s** " : "| %s ", cells[i].text);
    kz_add_escaped(page, "| ", name.text);
    kz_add_escaped(page, remark(row)[0] ? ": " : "", remark(row));
    kz_trial_text kernel = kernel_text(row);
    kz_add_escaped(page, kernel.text[0] ? ": " : "", kernel.text);
    kz_add_markup(page, " |\n");
    kz_end_item(page);
    return KZ_OK;
}

static double size_of_change(const kz_compared *row) {
    return row->ratio.ratio > 0 ? fabs(log(row->ratio.ratio)) : 0;
}

/* The page may be cut short, so the largest changes of each kind come first. */
static int by_importance(const void *left, const void *right) {
    const kz_compared *a = left, *b = right;
    return KZ_ORDER_BY((int)a->change - (int)b->change,
                       kz_order_of(size_of_change(b), size_of_change(a)),
                       a->position - b->position);
}

static kz_status write_markdown(FILE *out, const kz_comparison *c, bool with_device) {
    kz_markdown page = {0};
    add_verdict(&page, c, with_device);
    KZ_LIST(kz_compared) listed = {0};
    kz_status status = KZ_OK;
    for (int i = 0; i < c->rows.count && status == KZ_OK; i++) {
        const kz_compared *row = &c->rows.items[i];
        if (row->fails_on_both || (row->change != KZ_SAME && row->change != KZ_INCOMPARABLE))
            status = KZ_ADD(&listed, *row);
    }
    KZ_SORT(&listed, by_importance);
    if (listed.count > 0)
        kz_add_markup(&page, "\n|  | A us | B us | B/A | 99%% interval | runs | case "
                             "|\n|---|--:|--:|--:|--:|--:|---|\n");
    for (int i = 0; i < listed.count && status == KZ_OK; i++)
        status = add_row(&page, &listed.items[i], with_device);
    free(listed.items);
    if (status == KZ_OK)
        kz_print_markdown(&page, "changed case", out);
    return status;
}

kz_status kz_write_comparison(const kz_comparison *c, const kz_streams *s) {
    bool with_device = has_several_devices(c);
    if (s->format == KZ_AS_MARKDOWN)
        return write_markdown(s->out, c, with_device);
    if (c->rows.count == 0)
        return KZ_OK;
    if (s->format == KZ_AS_TEXT)
        KZ_TRY(write_table(s, c, with_device));
    for (int i = 0; i < c->rows.count && s->format == KZ_AS_JSON; i++)
        write_json(s->out, &c->rows.items[i]);
    fprintf(s->summary, "%s\n", summary_of(c).text);
    return KZ_OK;
}
