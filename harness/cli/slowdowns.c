#include "cli/slowdowns.h"

#include "cli/console.h"
#include "history/selection.h"
#include "support/json.h"
#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

static kz_word percent_text(double ratio) {
    return kz_format("%+.1f%%", 100 * (ratio - 1));
}

kz_status kz_describe_case(const kz_database *db, const kz_slowdown *s, char *text, size_t size) {
    KZ_TRY(kz_append_subject(db, (kz_subject){s->op, s->variant, s->params, s->knobs}, text, size));
    if (s->mode[0] && strcmp(s->mode, "cold") != 0)
        kz_append(text, size, " (%s)", s->mode);
    return KZ_OK;
}

kz_word kz_slowdown_text(const kz_regression *entry) {
    kz_step_kind kind = entry->lead->step.kind;
    kz_word least = percent_text(entry->least_ratio), most = percent_text(entry->most_ratio);
    bool is_range = strcmp(least.text, most.text) != 0;
    return kz_format("%s%s%s%s%s", kind == KZ_STEP ? "" : kz_step_kind_name(kind),
                     kind == KZ_STEP ? "" : " ", least.text, is_range ? " to " : "",
                     is_range ? most.text : "");
}

static void print_heading(const kz_regression *entry) {
    const kz_slowdown *lead = entry->lead;
    kz_style style = entry->accepted ? KZ_DIM : entry->confirmed ? KZ_RED : KZ_YELLOW;
    printf("%s%s%s  %s/%s  %s", kz_style_code(style),
           entry->accepted    ? "accepted"
           : entry->confirmed ? "REGRESSION"
                              : "unconfirmed",
           kz_style_code(KZ_PLAIN), lead->op, lead->variant, kz_slowdown_text(entry).text);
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
        KZ_TRY(kz_describe_case(db, s, text, sizeof text));
        printf("  %9s  %s → %s us %s%s%.12s%s\n", percent_text(s->step.ratio).text,
               kz_time_text(s->step.old_us).text, kz_time_text(s->step.old_us * s->step.ratio).text,
               text, s->device_uuid[0] ? "  " : "", s->device_uuid,
               s->step.confirmed ? "" : "  (unconfirmed)");
    }
    if (entry->count > MOST_SHOWN)
        printf("  and %d more, which --json lists\n", entry->count - MOST_SHOWN);
    return KZ_OK;
}

/* Leaves the line open. A subject is anybody's text, so its control characters become spaces. */
static void print_commit(const char *title, const char *id, const char *time, const char *subject) {
    printf("\n  %-9s  %s  %s%s", title, kz_short_commit(id).text, time, *subject ? "  " : "");
    for (const char *at = subject; *at; at += kz_max(kz_character_length(at), 1)) {
        int size = kz_letter_size(at);
        printf("%.*s", size ? size : 1, size ? at : " ");
    }
}

static void print_commits(const kz_slowdown *s) {
    const kz_step *step = &s->step;
    if (step->kind == KZ_DRIFT) {
        printf("\n  drift      a little slower each time, over %d runs",
               step->last - step->first + 1);
        print_commit("from", s->commit_id, s->started_at, s->commit_subject);
        print_commit("to", s->last_commit_id, s->last_started_at, s->last_commit_subject);
    } else {
        if (step->kind == KZ_ERRATIC)
            printf(
                "\n  erratic    %.0f%% of the last %d runs are this slow, and the others are not",
                100 * step->share, s->runs);
        print_commit("first bad", s->commit_id, s->started_at, s->commit_subject);
        if (strcmp(s->earliest_commit_id, s->latest_commit_id) != 0)
            printf("  (the noise allows %s to %s)", kz_short_commit(s->earliest_commit_id).text,
                   kz_short_commit(s->latest_commit_id).text);
    }
    print_commit("last good", s->good_commit_id, s->good_started_at, "");
    printf("\n");
}

kz_status kz_print_regression(const kz_database *db, const kz_regression *entry) {
    const kz_slowdown *lead = entry->lead;
    print_heading(entry);
    if (!entry->confirmed) {
        char text[4 * KZ_CASE_TEXT_SIZE] = "";
        KZ_TRY(kz_describe_case(db, lead, text, sizeof text));
        if (entry->count > 1)
            kz_append(text, sizeof text, " and %d more", entry->count - 1);
        bool has_cause = strcmp(lead->step.cause, "unknown") != 0;
        printf(":%s%s %d run%s from %s%s%s\n", text, *text ? "," : "", lead->runs,
               kz_plural(lead->runs), kz_short_commit(lead->commit_id).text, has_cause ? "; " : "",
               has_cause ? lead->step.cause : "");
        return KZ_OK;
    }
    print_commits(lead);
    printf("  cause      %s\n", lead->step.cause);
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
                                    {"last_commit_id", s->last_commit_id},
                                    {"repository", s->repository},
                                    {"commit_subject", s->commit_subject},
                                    {"kind", kz_step_kind_name(s->step.kind)},
                                    {"cause", s->step.cause}};
    kz_print_json_texts(stdout, texts, KZ_COUNT(texts));
    printf(",\"slow_share\":%s",
           s->step.kind == KZ_ERRATIC ? kz_format("%.3g", s->step.share).text : "null");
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
