#include "cli/comparison_table.h"

#include "cli/console.h"
#include "support/json.h"
#include "support/markdown.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *words;
    kz_style style;
} changes[KZ_CHANGES] = {[KZ_BROKEN] = {"broken", "broken", KZ_RED},
                         [KZ_SLOWER] = {"slower", "slower", KZ_RED},
                         [KZ_FASTER] = {"faster", "faster", KZ_GREEN},
                         [KZ_FIXED] = {"fixed", "fixed", KZ_GREEN},
                         [KZ_SAME] = {"same", "same", KZ_PLAIN},
                         [KZ_INCOMPARABLE] = {"incomparable", "incomparable", KZ_YELLOW},
                         [KZ_ONLY_A] = {"only_a", "only in A", KZ_YELLOW},
                         [KZ_ONLY_B] = {"only_b", "only in B", KZ_YELLOW}};

/* B's, unless only A has the case. */
static int main_side(const kz_compared *row) {
    return row->sides[1].status[0] != '\0';
}

static const char *remark(const kz_compared *row) {
    const char *detail = row->sides[main_side(row)].detail;
    return *detail && row->sides[main_side(row)].runs == 0 ? detail : row->note;
}

static void print_number(const char *key, double value) {
    printf(",\"%s\":%s", key, value > 0 ? kz_format("%.7g", value).text : "null");
}

static void print_json(const kz_compared *row) {
    const char *const texts[][2] = {{"device", row->sides[main_side(row)].device},
                                    {"device_uuid", row->sides[main_side(row)].device_uuid},
                                    {"op", row->subject.op},
                                    {"variant", row->subject.variant},
                                    {"mode", row->mode},
                                    {"verdict", changes[row->change].name},
                                    {"detail", remark(row)},
                                    {"a_device", row->sides[0].device},
                                    {"a_status", row->sides[0].status},
                                    {"b_status", row->sides[1].status},
                                    {"a_precision", row->sides[0].precision},
                                    {"b_precision", row->sides[1].precision}};
    kz_print_json_texts(stdout, texts, KZ_COUNT(texts));
    printf(",\"params\":%s,\"knobs\":%s,\"a_runs\":%d,\"b_runs\":%d", row->subject.params,
           row->subject.knobs, row->sides[0].runs, row->sides[1].runs);
    print_number("a_median_us", row->sides[0].median_us);
    print_number("b_median_us", row->sides[1].median_us);
    print_number("ratio", row->ratio.ratio);
    print_number("ratio_low", row->ratio.low);
    print_number("ratio_high", row->ratio.high);
    printf("}\n");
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
    for (const kz_compared *row = c->rows; row < c->rows + c->count; row++)
        for (int side = 0; side < 2; side++)
            if (row->sides[side].status[0] && c->rows->sides[side].status[0] &&
                (strcmp(row->sides[side].device, c->rows->sides[side].device) != 0 ||
                 strcmp(row->sides[side].device_uuid, c->rows->sides[side].device_uuid) != 0))
                return true;
    return false;
}

static void append_precision(const kz_compared *row, char *name, size_t size) {
    const char *a = row->sides[0].precision, *b = row->sides[1].precision;
    const char *shown = kz_precision_to_show(row->subject.variant, *b ? b : a);
    if (*a && *b && strcmp(a, b) != 0)
        kz_append(name, size, " (precision %s → %s)", a, b);
    else if (*shown)
        kz_append(name, size, " (precision %s)", shown);
}

typedef struct {
    char text[4 * KZ_CASE_TEXT_SIZE];
} line;

static kz_status name_case(const kz_comparison *c, const kz_compared *row, bool with_device,
                           line *name) {
    char *text = name->text;
    snprintf(text, sizeof *name, "%s/%s", row->subject.op, row->subject.variant);
    KZ_TRY(kz_append_subject(c->selection.db, row->subject, text, sizeof *name));
    if (row->mode[0] && strcmp(row->mode, "cold") != 0)
        kz_append(text, sizeof *name, " (%s)", row->mode);
    append_precision(row, text, sizeof *name);
    if (with_device)
        kz_append(text, sizeof *name, " on %s %.12s", row->sides[main_side(row)].device,
                  row->sides[main_side(row)].device_uuid);
    return KZ_OK;
}

static line name_side(const kz_comparison *c, int side, bool with_device) {
    line name = {""};
    kz_append(name.text, sizeof name, "%c: %s %s", "AB"[side], c->sides[side].kind,
              c->sides[side].name);
    if (!with_device && c->count > 0 && c->rows->sides[side].device[0])
        kz_append(name.text, sizeof name, ", on %s", c->rows->sides[side].device);
    return name;
}

static line summary_of(const kz_comparison *c) {
    line summary = {""};
    for (int change = 0, printed = 0; change < KZ_CHANGES; change++)
        if (c->counts[change] > 0 || change == KZ_SLOWER)
            kz_append(summary.text, sizeof summary, "%s%d %s", printed++ ? ", " : "",
                      c->counts[change], changes[change].words);
    kz_append(summary.text, sizeof summary, "; the threshold is %g%%", 100 * c->threshold);
    return summary;
}

/* ---- For a terminal ---- */

void kz_print_line(const char *before, const char *text) {
    fputs(before, stdout);
    for (; *text; text++)
        putchar((unsigned char)*text < ' ' ? ' ' : *text);
    putchar('\n');
}

static kz_status print_row(const kz_comparison *c, const kz_compared *row, bool with_device) {
    line name;
    KZ_TRY(name_case(c, row, with_device, &name));
    kz_word cells[FIGURES];
    fill_figures(row, cells);
    for (int i = 0; i < FIGURES; i++)
        printf("%s%*s%s ", kz_style_code(i == CHANGE ? changes[row->change].style : KZ_PLAIN),
               figures[i].width, cells[i].text, kz_style_code(KZ_PLAIN));
    kz_print_line(" ", name.text);
    if (remark(row)[0])
        kz_print_line("    ", remark(row));
    return KZ_OK;
}

kz_status kz_print_comparison(const kz_comparison *c) {
    if (c->count == 0)
        return KZ_OK;
    bool with_device = has_several_devices(c);
    for (int side = 0; side < 2; side++)
        kz_print_line("", name_side(c, side, with_device).text);
    printf("\n");
    for (int i = 0; i < FIGURES; i++)
        printf("%*s ", figures[i].width, figures[i].title);
    printf(" case\n");
    for (int i = 0; i < c->count; i++)
        KZ_TRY(print_row(c, &c->rows[i], with_device));
    printf("\n%s\n", summary_of(c).text);
    return KZ_OK;
}

kz_status kz_print_comparison_json(const kz_comparison *c) {
    for (int i = 0; i < c->count; i++)
        print_json(&c->rows[i]);
    if (c->count > 0)
        fprintf(stderr, "%s\n", summary_of(c).text);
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
    for (int i = 0; i < c->count; i++) {
        unlike += c->rows[i].methods_differ;
        failing += c->rows[i].fails_on_both;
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
        kz_add_markup(page, "- ");
        kz_add_escaped(page, name_side(c, side, with_device).text);
        kz_add_markup(page, "\n");
    }
    kz_end_item(page);
}

static kz_status add_row(kz_markdown *page, const kz_comparison *c, const kz_compared *row,
                         bool with_device) {
    line name;
    KZ_TRY(name_case(c, row, with_device, &name));
    kz_word cells[FIGURES];
    fill_figures(row, cells);
    bool stands_out = changes[row->change].style == KZ_RED;
    for (int i = 0; i < FIGURES; i++)
        kz_add_markup(page, stands_out && i == CHANGE ? "| **%s** " : "| %s ", cells[i].text);
    kz_add_markup(page, "| ");
    kz_add_escaped(page, name.text);
    kz_add_markup(page, "%s", remark(row)[0] ? ": " : "");
    kz_add_escaped(page, remark(row));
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
    if (a->change != b->change)
        return (int)a->change - (int)b->change;
    double larger = size_of_change(b) - size_of_change(a);
    return larger != 0 ? (larger > 0) - (larger < 0) : a->position - b->position;
}

static bool is_listed(const kz_compared *row) {
    return row->fails_on_both || (row->change != KZ_SAME && row->change != KZ_INCOMPARABLE);
}

static kz_status add_changes(kz_markdown *page, const kz_comparison *c, bool with_device) {
    int listed = 0;
    for (int i = 0; i < c->count; i++)
        listed += is_listed(&c->rows[i]);
    if (listed == 0)
        return KZ_OK;
    kz_compared *rows = malloc((size_t)c->count * sizeof *rows);
    if (!rows)
        return kz_out_of_memory();
    memcpy(rows, c->rows, (size_t)c->count * sizeof *rows);
    qsort(rows, (size_t)c->count, sizeof *rows, by_importance);
    kz_add_markup(page, "\n");
    for (int i = 0; i < FIGURES; i++)
        kz_add_markup(page, "| %s ", figures[i].title);
    kz_add_markup(page, "| case |\n|---|--:|--:|--:|--:|--:|---|\n");
    kz_status status = KZ_OK;
    for (int i = 0; i < c->count && status == KZ_OK; i++)
        if (is_listed(&rows[i]))
            status = add_row(page, c, &rows[i], with_device);
    free(rows);
    return status;
}

kz_status kz_print_comparison_markdown(const kz_comparison *c) {
    kz_markdown page = {0};
    bool with_device = has_several_devices(c);
    add_verdict(&page, c, with_device);
    KZ_TRY(add_changes(&page, c, with_device));
    kz_print_markdown(&page, "changed case", stdout);
    return KZ_OK;
}
