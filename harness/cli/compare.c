/* `compare`: two sets of runs as a table, as Markdown or as JSON Lines. */
#include "cli/console.h"
#include "cli/options.h"
#include "history/comparison.h"
#include "support/json.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    double threshold;
    bool markdown;
} settings;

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

static void print_text(const char *text, bool markdown) {
    for (const char *start = text; *text; text++) {
        bool is_inside_word = *text == '_' && text > start && isalnum((unsigned char)text[-1]) &&
                              isalnum((unsigned char)text[1]);
        if (markdown && strchr("\\`*_[]<>|&~$@#!", *text) && !is_inside_word)
            putchar('\\');
        putchar((unsigned char)*text < ' ' ? ' ' : *text);
    }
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

static kz_status print_row(const kz_comparison *c, const kz_compared *row, bool with_device,
                           bool markdown) {
    char name[4 * KZ_CASE_TEXT_SIZE] = "";
    kz_append(name, sizeof name, "%s/%s", row->subject.op, row->subject.variant);
    KZ_TRY(kz_append_subject(c->selection.db, row->subject, name, sizeof name));
    if (row->mode[0] && strcmp(row->mode, "cold") != 0)
        kz_append(name, sizeof name, " (%s)", row->mode);
    append_precision(row, name, sizeof name);
    if (with_device)
        kz_append(name, sizeof name, " on %s %.12s", row->sides[main_side(row)].device,
                  row->sides[main_side(row)].device_uuid);
    kz_word cells[FIGURES];
    fill_figures(row, cells);
    bool stands_out = changes[row->change].style == KZ_RED;
    for (int i = 0; i < FIGURES; i++)
        if (markdown)
            printf(stands_out && i == CHANGE ? "| **%s** " : "| %s ", cells[i].text);
        else
            printf("%s%*s%s ", kz_style_code(i == CHANGE ? changes[row->change].style : KZ_PLAIN),
                   figures[i].width, cells[i].text, kz_style_code(KZ_PLAIN));
    fputs(markdown ? "| " : " ", stdout);
    print_text(name, markdown);
    if (remark(row)[0]) {
        fputs(markdown ? ": " : "\n    ", stdout);
        print_text(remark(row), markdown);
    }
    fputs(markdown ? " |\n" : "\n", stdout);
    return KZ_OK;
}

static kz_status print_table(const kz_comparison *c, bool markdown) {
    bool with_device = has_several_devices(c);
    for (int side = 0; side < 2; side++) {
        printf("%s%c: %s ", markdown ? "- " : "", "AB"[side], c->sides[side].kind);
        print_text(c->sides[side].name, markdown);
        if (!with_device && c->rows->sides[side].device[0]) {
            printf(", on ");
            print_text(c->rows->sides[side].device, markdown);
        }
        printf("\n");
    }
    printf("\n");
    for (int i = 0; i < FIGURES; i++)
        printf(markdown ? "| %*s " : "%*s ", markdown ? 0 : figures[i].width, figures[i].title);
    fputs(markdown ? "| case |\n|---|--:|--:|--:|--:|--:|---|\n" : " case\n", stdout);
    for (int i = 0; i < c->count; i++)
        KZ_TRY(print_row(c, &c->rows[i], with_device, markdown));
    printf("\n");
    return KZ_OK;
}

static void print_summary(const kz_comparison *c, FILE *out) {
    for (int change = 0, printed = 0; change < KZ_CHANGES; change++)
        if (c->counts[change] > 0 || change == KZ_SLOWER)
            fprintf(out, "%s%d %s", printed++ ? ", " : "", c->counts[change],
                    changes[change].words);
    fprintf(out, "; the threshold is %g%%\n", 100 * c->threshold);
}

static kz_status conclude(const kz_options *options, const kz_comparison *c) {
    const settings *own = options->own;
    for (int i = 0; i < c->count && options->json; i++)
        print_json(&c->rows[i]);
    if (!options->json && c->count > 0)
        KZ_TRY(print_table(c, own->markdown));
    if (c->count > 0)
        print_summary(c, options->json ? stderr : stdout);
    const int *counts = c->counts;
    if (counts[KZ_BROKEN] + counts[KZ_SLOWER] > 0)
        return KZ_FAILED;
    if (counts[KZ_FASTER] + counts[KZ_FIXED] + counts[KZ_SAME] == 0)
        return kz_fail(KZ_BAD_INPUT, "the two sides have no case in common that can be compared");
    return KZ_OK;
}

static kz_status run(const kz_options *options) {
    const settings *own = options->own;
    const kz_word_list *words = &options->operands;
    if (words->count < 2)
        return kz_fail(KZ_BAD_INPUT, "compare takes two runs, commits, labels, devices or files");
    if (own->markdown && options->json)
        return kz_fail(KZ_BAD_INPUT, "--markdown contradicts --json");
    kz_query query = {0};
    for (int i = 2; i < words->count; i++)
        KZ_TRY(kz_query_add(&query, words->words[i]));
    kz_side sides[2] = {0};
    kz_comparison comparison = {
        sides, {&sides[0].db, options->registry, &query}, own->threshold / 100};
    kz_status status = KZ_OK;
    for (int i = 0; i < 2 && status == KZ_OK; i++)
        status =
            kz_open_side(&sides[i], words->words[i], kz_database_path(options), options->label);
    if (status == KZ_OK)
        status = kz_compare_sides(&comparison);
    if (status == KZ_OK)
        status = conclude(options, &comparison);
    kz_free_comparison(&comparison);
    kz_close_database(&sides[0].db);
    kz_close_database(&sides[1].db);
    return status;
}

static kz_status percent_option(const kz_option *option, const char *text, void *field) {
    int length = (int)strlen(text);
    return kz_number_option(
        option, kz_format("%.*s", length - (text[length - 1] == '%'), text).text, field);
}

static const settings defaults = {.threshold = 2};

static const kz_option own_options[] = {
    {"--threshold", "PERCENT", percent_option, offsetof(settings, threshold),
     "a smaller change is none, nor is one below 0.5 us (default: 2)",
     .values = {.kind = KZ_REAL, .max = 1e6}},
    {"--markdown", NULL, kz_flag_option, offsetof(settings, markdown), "print a table to paste"},
    {0}};

KZ_COMMAND(
    compare, .order = 80, .run = run, .arguments = "A B [PATTERN...] [AXIS=V,V,...]...",
    .summary = "compare two runs, commits, labels, devices or files",
    .description =
        "Gives B's time over A's for each case, with an interval that allows for the noise "
        "between\n"
        "runs. Exits 1 if a case is surely slower, by more than the threshold, or if it passed "
        "and\n"
        "now fails or is skipped.\n"
        "\n"
        "A side is a database file; or a run's id or a commit, or its start; or a label; or a\n"
        "device's model or UUID. Where a word could be two of these, write file:, run:, commit:,\n"
        "label: or device: before it.\n",
    .examples = "  kzoo compare 1f3a9c2 8be04d7 --markdown\n"
                "  kzoo compare before.db after.db --threshold 5\n"
                "  kzoo compare H100 H200 FAMILY --label nightly\n",
    .shared = "--db --label --json", KZ_OWN(own_options, defaults));
