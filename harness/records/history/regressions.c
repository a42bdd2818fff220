#include "history/regressions.h"

#include "history/keys.h"
#include "history/standing.h"
#include "support/arrays.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static kz_status copy_texts(kz_slowdown *s) {
    const char **fields[] = {&s->label,
                             &s->device,
                             &s->device_uuid,
                             &s->op,
                             &s->variant,
                             &s->params,
                             &s->knobs,
                             &s->mode,
                             &s->commit_id,
                             &s->started_at,
                             &s->good_commit_id,
                             &s->good_started_at,
                             &s->earliest_commit_id,
                             &s->latest_commit_id,
                             &s->repository,
                             &s->commit_subject,
                             &s->last_commit_id,
                             &s->last_started_at,
                             &s->last_commit_subject};
    const char *texts[KZ_COUNT(fields)];
    for (int i = 0; i < KZ_COUNT(fields); i++)
        texts[i] = *fields[i];
    kz_key key = {0};
    kz_status status = kz_set_key(&key, texts, KZ_COUNT(texts));
    s->texts = key.bytes;
    for (int i = 0; i < KZ_COUNT(fields) && status == KZ_OK; i++)
        *fields[i] = kz_key_text(&key, i);
    return status;
}

/* The time of the last run before that one, passing over old commits that were timed later. */
static double seconds_before(const kz_observation *o, int run) {
    for (int i = run - 1; i >= 0; i--)
        if (o[i].seconds <= o[run].seconds)
            return o[i].seconds;
    return o[run].seconds;
}

kz_status kz_add_slowdowns(void *regressions, const kz_series *series) {
    kz_regressions *r = regressions;
    const kz_observation *o = series->observations;
    for (int i = 0; i < series->step_count; i++) {
        const kz_step *step = &series->steps[i];
        if (!step->standing)
            continue;
        KZ_TRY(kz_grow(&r->slowdowns, r->slowdown_count, sizeof *r->slowdowns));
        kz_slowdown *s = &r->slowdowns[r->slowdown_count++];
        *s = (kz_slowdown){.label = series->label,
                           .device = series->device,
                           .device_uuid = series->device_uuid,
                           .op = series->op,
                           .variant = series->variant,
                           .params = series->params,
                           .knobs = series->knobs,
                           .mode = series->mode,
                           .commit_id = o[step->first].commit_id,
                           .started_at = o[step->first].started_at,
                           .good_commit_id = o[step->first - 1].commit_id,
                           .good_started_at = o[step->first - 1].started_at,
                           .earliest_commit_id = o[step->earliest].commit_id,
                           .latest_commit_id = o[step->latest].commit_id,
                           .repository = o[step->first].repository,
                           .commit_subject = o[step->first].commit_subject,
                           .last_commit_id = o[step->last].commit_id,
                           .last_started_at = o[step->last].started_at,
                           .last_commit_subject = o[step->last].commit_subject,
                           .step = *step,
                           .series = r->series_count,
                           .runs = series->count - step->first,
                           .first_result = o[step->first].result,
                           .result_to_mark = o[step->last].result,
                           .last_result = o[series->count - 1].result,
                           .seconds = o[step->first].seconds,
                           .good_seconds = seconds_before(o, step->first),
                           .from_seconds = seconds_before(o, step->earliest),
                           .to_seconds = o[step->latest].seconds};
        int mark = kz_mark_of(series, i);
        s->marked_result = mark < 0 ? 0 : o[mark].result;
        KZ_TRY(copy_texts(s));
    }
    r->series_count++;
    return KZ_OK;
}

static int order_of(double a, double b) {
    return (a > b) - (a < b);
}

/* Only slowdowns that are equal in this can share an entry. */
static int by_variant(const kz_slowdown *a, const kz_slowdown *b) {
    const char *const texts[][2] = {
        {a->op, b->op}, {a->variant, b->variant}, {a->device, b->device}, {a->label, b->label}};
    for (int i = 0; i < KZ_COUNT(texts); i++) {
        int order = strcmp(texts[i][0], texts[i][1]);
        if (order != 0)
            return order;
    }
    if (a->step.kind != b->step.kind)
        return (int)a->step.kind - (int)b->step.kind;
    return a->step.accepted - b->step.accepted;
}

static int by_time(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    int order = by_variant(a, b);
    return order ? order : order_of(a->seconds, b->seconds);
}

static void count_votes(kz_slowdown *all, int count) {
    qsort(all, (size_t)count, sizeof *all, by_time);
    for (int start = 0, end = 1; end <= count; end++)
        if (end == count || by_time(&all[start], &all[end]) != 0)
            for (int votes = end - start; start < end; start++)
                all[start].votes = votes;
}

/* Within a variant, the best evidence first: confirmed, agreed on, and sharply placed. */
static int by_evidence(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    const int orders[] = {by_variant(a, b),
                          b->step.confirmed - a->step.confirmed,
                          b->votes - a->votes,
                          (a->step.latest - a->step.earliest) - (b->step.latest - b->step.earliest),
                          order_of(b->step.ratio, a->step.ratio),
                          a->series - b->series,
                          a->step.first - b->step.first};
    for (int i = 0; i < KZ_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

static int by_entry(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    return a->entry != b->entry ? a->entry - b->entry : by_evidence(a, b);
}

static int by_severity(const void *left, const void *right) {
    const kz_regression *a = left, *b = right;
    if (a->accepted != b->accepted)
        return a->accepted - b->accepted;
    if (a->confirmed != b->confirmed)
        return b->confirmed - a->confirmed;
    int order = order_of(b->most_ratio, a->most_ratio);
    return order ? order : a->lead->entry - b->lead->entry;
}

/* Cards run at different hours, so a time between two runs is compared, and not a run's own. */
static bool moved_with(const kz_slowdown *lead, const kz_slowdown *other) {
    double middle = lead->step.kind == KZ_DRIFT ? (lead->from_seconds + lead->to_seconds) / 2
                                                : (lead->good_seconds + lead->seconds) / 2;
    bool at_a_commit = strcmp(lead->commit_id, lead->good_commit_id) != 0;
    /* Among many cases, one is apt to have an outlier just before the step, and so seem early. */
    bool is_a_run_early =
        lead->votes >= 4 && other->votes == 1 && other->seconds == lead->good_seconds;
    return lead->series != other->series &&
           (is_a_run_early || (at_a_commit && strcmp(lead->commit_id, other->commit_id) == 0) ||
            (other->from_seconds <= middle && middle <= other->to_seconds));
}

static int count_cards(const kz_slowdown *cases, int count) {
    int cards = 0;
    for (int i = 0; i < count; i++) {
        int first = 0;
        while (strcmp(cases[first].device_uuid, cases[i].device_uuid) != 0)
            first++;
        cards += first == i;
    }
    return cards;
}

kz_status kz_group_slowdowns(kz_regressions *r) {
    kz_slowdown *all = r->slowdowns;
    int count = r->slowdown_count;
    r->entry_count = 0;
    if (count == 0)
        return KZ_OK;
    count_votes(all, count);
    qsort(all, (size_t)count, sizeof *all, by_evidence);
    for (int i = 0; i < count; i++)
        all[i].entry = -1;
    for (int lead = 0; lead < count; lead++) {
        if (all[lead].entry >= 0)
            continue;
        all[lead].entry = r->entry_count++;
        for (int i = lead + 1; i < count && by_variant(&all[lead], &all[i]) == 0; i++)
            if (all[i].entry < 0 && moved_with(&all[lead], &all[i]))
                all[i].entry = all[lead].entry;
    }
    qsort(all, (size_t)count, sizeof *all, by_entry);

    free(r->entries);
    r->entries = calloc((size_t)count, sizeof *r->entries);
    if (!r->entries)
        return kz_out_of_memory();
    for (const kz_slowdown *s = all; s < all + count; s++) {
        kz_regression *entry = &r->entries[s->entry];
        if (entry->count++ == 0)
            *entry = (kz_regression){s,
                                     s,
                                     1,
                                     .least_ratio = INFINITY,
                                     .confirmed = s->step.confirmed,
                                     .accepted = s->step.accepted};
        entry->least_ratio = fmin(entry->least_ratio, s->step.ratio);
        entry->most_ratio = fmax(entry->most_ratio, s->step.ratio);
    }
    for (int i = 0; i < r->entry_count; i++)
        r->entries[i].cards = count_cards(r->entries[i].cases, r->entries[i].count);
    qsort(r->entries, (size_t)r->entry_count, sizeof *r->entries, by_severity);
    return KZ_OK;
}

void kz_free_regressions(kz_regressions *r) {
    for (int i = 0; i < r->slowdown_count; i++)
        free(r->slowdowns[i].texts);
    free(r->slowdowns);
    free(r->entries);
    *r = (kz_regressions){0};
}
