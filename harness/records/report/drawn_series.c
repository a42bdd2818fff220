/* Copies of the history's series, with what the charts need to know of each run. */
#include "report/timeline.h"

#include "history/estimates.h"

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
static void find_levels(kz_drawn_series *drawn) {
    enum { LONG = 20, REACH = 2, WINDOW = 2 * REACH + 1 };
    kz_drawn_run *m = drawn->runs;
    for (int i = 0, n = drawn->count; i < n; i++) {
        double level = m[i].median_us, nearby[WINDOW];
        if (n >= LONG && i < n - 1) {
            for (int j = 0; j < WINDOW; j++)
                nearby[j] = m[kz_min(kz_max(i - REACH, 0), n - WINDOW) + j].median_us;
            level = kz_select_rank(nearby, WINDOW, REACH);
        }
        m[i].level_us = level;
        kz_widen_limits(&drawn->span, level);
        kz_widen_limits(&drawn->span, level * fmax(m[i].low_us / m[i].median_us, 0.9));
        kz_widen_limits(&drawn->span, level * fmin(m[i].high_us / m[i].median_us, 1.1));
    }
}

static void copy_steps(const kz_series *series, kz_drawn_series *drawn) {
    for (int i = 0; i < series->step_count; i++) {
        const kz_step *step = &series->steps[i];
        if (!step->confirmed && !step->persists)
            continue;
        drawn->steps[drawn->step_count] = *step;
        drawn->runs[step->first].step = &drawn->steps[drawn->step_count++];
        drawn->slower *= kz_is_regression(step) ? step->ratio : 1;
        drawn->faster *= kz_is_lasting_speedup(series, i) ? step->ratio : 1;
        if (step->kind == KZ_ERRATIC) /* its slow runs are no outliers */
            kz_widen_limits(&drawn->span, step->old_us * step->ratio * 1.03);
    }
}

kz_drawn_series kz_copy_series(kz_site *site, const kz_series *series) {
    kz_drawn_series drawn = {*series,
                             calloc((size_t)series->count, sizeof *drawn.runs),
                             calloc((size_t)series->step_count + 1, sizeof *drawn.steps),
                             .span = KZ_NO_LIMITS,
                             .slower = 1,
                             .faster = 1};
    drawn.series.observations = NULL;
    drawn.series.steps = NULL;
    if (!drawn.runs || !drawn.steps) {
        kz_succeeds(site, kz_out_of_memory());
        return drawn;
    }
    for (; drawn.count < series->count; drawn.count++) {
        const kz_observation *o = &series->observations[drawn.count];
        kz_drawn_run *m = &drawn.runs[drawn.count];
        *m = (kz_drawn_run){o->seconds,
                            o->median_us,
                            o->low_us,
                            o->high_us,
                            .commit = kz_commit_of(site, o->commit_id),
                            .verified = o->verified,
                            .new_method = drawn.count > 0 && o->method != o[-1].method};
        kz_append(m->date, sizeof m->date, "%s", kz_minute_text(o->started_at).text);
    }
    find_levels(&drawn);
    copy_steps(series, &drawn);
    if (drawn.span.low > drawn.span.high)
        drawn.span = (kz_limits){1, 1};
    return drawn;
}
