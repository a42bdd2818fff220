#include "cli/slowdowns.h"

#include "cli/console.h"
#include "history/selection.h"
#include "support/json.h"

#include <stdlib.h>
#include <string.h>

static kz_word percent_text(double ratio) {
    return kz_format("%+.1f%%", 100 * (ratio - 1));
}

static kz_status describe_case(const kz_database *db, const kz_slowdown *s, char *text,
                               size_t size) {
    KZ_TRY(kz_append_subject(db, (kz_subject){s->op, s->variant, s->params, s->knobs}, text, size));
    if (s->mode[0] && strcmp(s->mode, "cold") != 0)
        kz_append(text, size, " (%s)", s->mode);
    return KZ_OK;
}

static void print_heading(const kz_regression *entry) {
    const kz_slowdown *lead = entry->lead;
    kz_word least = percent_text(entry->least_ratio), most = percent_text(entry->most_ratio);
    kz_style style = entry->accepted ? KZ_DIM : entry->confirmed ? KZ_RED : KZ_YELLOW;
    printf("%s%s%s  %s/%s  %s", kz_style_code(style),
           entry->accepted    ? "accepted"
           : entry->confirmed ? "REGRESSION"
                              : "unconfirmed",
           kz_style_code(KZ_PLAIN), lead->op, lead->variant, least.text);
    if (strcmp(least.text, most.text) != 0)
        printf(" to %s", most.text);
    printf("  on %s", lead->device);
    if (entry->cards > 1)
        printf(" (%d cards)", entry->cards);
    if (strcmp(lead->label, "default") != 0)
        printf(", label %s", lead->label);
}

static kz_status print_acceptance(void *unused, sqlite3_stmt *row) {
    const char *because = kz_column_text(row, 1);
    printf("  accepted   %s%s%s\n", kz_column_text(row, 0), *because ? ": " : "", because);
    return KZ_OK;
}

static kz_status print_cases(const kz_database *db, const kz_regression *entry) {
    enum { MOST_SHOWN = 12 };
    for (int i = 0; i < entry->count && i < MOST_SHOWN; i++) {
        const kz_slowdown *s = &entry->cases[i];
        char text[4 * KZ_CASE_TEXT_SIZE] = "";
        KZ_TRY(describe_case(db, s, text, sizeof text));
        printf("  %9s  %s → %s us %s%s%.12s%s\n", percent_text(s->step.ratio).text,
               kz_time_text(s->step.old_us).text, kz_time_text(s->step.old_us * s->step.ratio).text,
               text, s->device_uuid[0] ? "  " : "", s->device_uuid,
               s->step.confirmed ? "" : "  (unconfirmed)");
    }
    if (entry->count > MOST_SHOWN)
        printf("  and %d more, which --json lists\n", entry->count - MOST_SHOWN);
    return KZ_OK;
}

kz_status kz_print_regression(const kz_database *db, const kz_regression *entry) {
    const kz_slowdown *lead = entry->lead;
    print_heading(entry);
    if (!entry->confirmed) {
        char text[4 * KZ_CASE_TEXT_SIZE] = "";
        KZ_TRY(describe_case(db, lead, text, sizeof text));
        if (entry->count > 1)
            kz_append(text, sizeof text, " and %d more", entry->count - 1);
        bool has_cause = strcmp(lead->step.cause, "unknown") != 0;
        printf(":%s%s %d run%s from %s%s%s\n", text, *text ? "," : "", lead->runs,
               kz_plural(lead->runs), kz_short_commit(lead->commit_id).text, has_cause ? "; " : "",
               has_cause ? lead->step.cause : "");
        return KZ_OK;
    }
    printf("\n  first bad  %s  %s", kz_short_commit(lead->commit_id).text, lead->started_at);
    if (strcmp(lead->earliest_commit_id, lead->latest_commit_id) != 0)
        printf("  (the noise allows %s to %s)", kz_short_commit(lead->earliest_commit_id).text,
               kz_short_commit(lead->latest_commit_id).text);
    printf("\n  last good  %s  %s\n  cause      %s\n", kz_short_commit(lead->good_commit_id).text,
           lead->good_started_at, lead->step.cause);
    kz_field marked = kz_integer_field("", true, lead->marked_result);
    if (entry->accepted)
        KZ_TRY(kz_query_rows(db, "SELECT accepted_at, accepted_because FROM result WHERE id = ?1",
                             &marked, 1, print_acceptance, NULL));
    KZ_TRY(print_cases(db, entry));
    printf("\n");
    return KZ_OK;
}

/* Within a series, what matters most comes first, and then the oldest. */
static int by_series(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    const int orders[] = {a->series - b->series, a->step.accepted - b->step.accepted,
                          b->step.confirmed - a->step.confirmed};
    for (int i = 0; i < KZ_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return a->step.first - b->step.first;
}

/* Leaves the object open. */
static void print_step_json(const kz_slowdown *s, double ratio) {
    const char *const texts[][2] = {{"commit_id", s->commit_id},
                                    {"started_at", s->started_at},
                                    {"good_commit_id", s->good_commit_id},
                                    {"cause", s->step.cause}};
    kz_print_json_texts(stdout, texts, KZ_COUNT(texts));
    printf(",\"ratio\":%.6g,\"confirmed\":%s,\"accepted\":%s", ratio,
           s->step.confirmed ? "true" : "false", s->step.accepted ? "true" : "false");
}

static void print_series_json(const kz_slowdown *steps, int count) {
    double ratio = 1;
    for (int i = 0; i < count; i++)
        if (steps[i].step.confirmed == steps->step.confirmed &&
            steps[i].step.accepted == steps->step.accepted)
            ratio *= steps[i].step.ratio;
    print_step_json(steps, ratio);
    const char *const texts[][2] = {
        {"label", steps->label}, {"device", steps->device},   {"device_uuid", steps->device_uuid},
        {"op", steps->op},       {"variant", steps->variant}, {"mode", steps->mode}};
    for (int i = 0; i < KZ_COUNT(texts); i++) {
        printf(",\"%s\":", texts[i][0]);
        kz_print_json_text(stdout, texts[i][1]);
    }
    printf(",\"params\":%s,\"knobs\":%s,\"steps\":[", steps->params, steps->knobs);
    for (int i = 0; i < count; i++) {
        print_step_json(&steps[i], steps[i].step.ratio);
        fputs(i + 1 < count ? "}," : "}]}\n", stdout);
    }
}

void kz_print_slowdowns_json(kz_regressions *r) {
    if (r->slowdown_count > 0)
        qsort(r->slowdowns, (size_t)r->slowdown_count, sizeof *r->slowdowns, by_series);
    for (int start = 0, end = 1; end <= r->slowdown_count; end++)
        if (end == r->slowdown_count || r->slowdowns[end].series != r->slowdowns[start].series) {
            print_series_json(r->slowdowns + start, end - start);
            start = end;
        }
}
