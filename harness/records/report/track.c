#include "report/track.h"

#include "history/estimates.h"

#include <stdlib.h>
#include <string.h>

bool kz_is_lasting_speedup(const kz_series *series, int step) {
    const kz_step *s = &series->steps[step];
    if (!s->confirmed || s->ratio >= 1)
        return false;
    double since = 1;
    for (const kz_step *later = s + 1; later < series->steps + series->step_count; later++) {
        since *= later->confirmed ? later->ratio : 1;
        if (since * since * s->ratio > 1)
            return false;
    }
    return true;
}

kz_word kz_step_label(const kz_step *step) {
    bool named = step->kind != KZ_STEP;
    return kz_format("%s%s%s%s", named ? kz_step_kind_name(step->kind) : "", named ? " " : "",
                     kz_change_text(step->ratio).text, step->confirmed ? "" : "?");
}

/* A short series is shown whole, and so is the last run of any. */
static void find_levels(kz_track *track) {
    enum { LONG = 20, REACH = 2, WINDOW = 2 * REACH + 1 };
    kz_moment *m = track->moments;
    for (int i = 0, n = track->count; i < n; i++) {
        double level = m[i].median_us, nearby[WINDOW];
        if (n >= LONG && i < n - 1) {
            for (int j = 0; j < WINDOW; j++)
                nearby[j] = m[kz_min(kz_max(i - REACH, 0), n - WINDOW) + j].median_us;
            level = kz_select_rank(nearby, WINDOW, REACH);
        }
        m[i].level_us = level;
        kz_widen_limits(&track->span, level);
        kz_widen_limits(&track->span, level * fmax(m[i].low_us / m[i].median_us, 0.9));
        kz_widen_limits(&track->span, level * fmin(m[i].high_us / m[i].median_us, 1.1));
    }
}

static void copy_steps(const kz_series *series, kz_track *track) {
    for (int i = 0; i < series->step_count; i++) {
        const kz_step *step = &series->steps[i];
        if (!step->confirmed && !step->standing)
            continue;
        track->steps[track->step_count] = *step;
        track->moments[step->first].step = &track->steps[track->step_count++];
        track->slower *= kz_is_regression(step) ? step->ratio : 1;
        track->faster *= kz_is_lasting_speedup(series, i) ? step->ratio : 1;
        if (step->kind == KZ_ERRATIC) /* its slow runs are no outliers */
            kz_widen_limits(&track->span, step->old_us * step->ratio * 1.03);
    }
}

void kz_copy_series(kz_site *site, const kz_series *series, kz_track *track) {
    *track = (kz_track){"", "", "", "", "", "", "", .span = KZ_NO_LIMITS, .slower = 1, .faster = 1};
    const char *names[] = {series->variant, series->role,   series->knobs,      series->mode,
                           series->label,   series->device, series->device_uuid};
    const char **fields[] = {&track->variant, &track->role,   &track->knobs, &track->mode,
                             &track->label,   &track->device, &track->card};
    track->moments = calloc((size_t)series->count, sizeof *track->moments);
    track->steps = calloc((size_t)series->step_count + 1, sizeof *track->steps);
    site->status = track->moments && track->steps
                       ? kz_set_key(&track->names, names, KZ_COUNT(names))
                       : kz_out_of_memory();
    if (site->status != KZ_OK)
        return;
    for (int i = 0; i < KZ_COUNT(fields); i++)
        *fields[i] = kz_key_text(&track->names, i);
    for (; track->count < series->count; track->count++) {
        const kz_observation *o = &series->observations[track->count];
        kz_moment *m = &track->moments[track->count];
        *m = (kz_moment){o->seconds,
                         o->median_us,
                         o->low_us,
                         o->high_us,
                         .commit = kz_commit_of(site, o->commit_id),
                         .verified = o->verified,
                         .new_method = track->count > 0 && o->method != o[-1].method};
        kz_append(m->date, sizeof m->date, "%s", kz_minute_text(o->started_at).text);
    }
    find_levels(track);
    copy_steps(series, track);
    if (track->span.low > track->span.high)
        track->span = (kz_limits){1, 1};
}

void kz_free_track(kz_track *track) {
    free(track->moments);
    free(track->steps);
    free(track->names.bytes);
}
