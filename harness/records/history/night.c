#include "history/night.h"

#include "history/detect.h"
#include "history/estimates.h"

#include <math.h>

/* A series' noise is not known before the first, and its runs are recent up to the second. */
enum { YOUNG_RUNS = 8, RECENT_RUNS = 30 };

/* A slowdown by this share is past the margin, however few or scattered its runs. */
static const double gross_share = 0.5;

/* An unconfirmed slowdown spoils the night only if its fastest run is this much slower, both as a
 * share and in microseconds. Among a night's thousands of series, noise gives a few smaller ones,
 * which later nights settle. A young series gets twice the share. */
static const struct margin {
    double share, us;
} gpu_margin = {0.05, KZ_TIE_US}, cpu_margin = {0.25, 5};

static kz_status keep_start(void *start, sqlite3_stmt *row) {
    *(kz_word *)start = kz_format("%s", kz_column_text(row, 0));
    return KZ_OK;
}

/* Moves the start past each time that one of another commit has followed in its series. */
static kz_status pass_earlier_commits(const kz_database *db, const char *label, kz_word *start) {
    static const char sql[] =
        "SELECT started_at FROM run WHERE (?2 IS NULL OR label = ?2) AND started_at > ("
        "    SELECT max(started_at) FROM ("
        "        SELECT started_at, commit_id, lead(commit_id, 1, commit_id) OVER ("
        "            PARTITION BY op, params, variant, knobs, mode, label, device, device_uuid"
        "            ORDER BY started_at) AS next"
        "        FROM results WHERE started_at >= ?1 AND (?2 IS NULL OR label = ?2)"
        "        AND " KZ_IS_TIMED_SQL " AND (?2 IS NOT NULL OR NOT " KZ_IS_COMPARISON_SQL "))"
        "    WHERE next IS NOT commit_id)"
        " ORDER BY started_at LIMIT 1";
    kz_word earliest = *start;
    const kz_field fields[] = {kz_text_field("", earliest.text), kz_text_field("", label)};
    return kz_query_rows(db, sql, fields, KZ_COUNT(fields), keep_start, start);
}

kz_status kz_night_start(const kz_database *db, const char *label, const char *since,
                         kz_word *start) {
    static const char sql[] = "SELECT strftime('%Y-%m-%dT%H:%M:%fZ', coalesce(?1,"
                              "    (SELECT datetime(max(started_at), '-12 hours') FROM run"
                              "     WHERE ?2 IS NULL OR label = ?2)))"
                              " WHERE ?1 IS NULL OR ?1 LIKE '____-__-__%'";
    const kz_field fields[] = {kz_text_field("", since), kz_text_field("", label)};
    *start = (kz_word){""};
    KZ_TRY(kz_query_rows(db, sql, fields, KZ_COUNT(fields), keep_start, start));
    if (since && !start->text[0])
        return kz_fail(KZ_BAD_INPUT, "--since takes a time such as 2026-03-01T22:00, not '%.100s'",
                       since);
    return since ? KZ_OK : pass_earlier_commits(db, label, start);
}

static bool is_tonights(const kz_night *night, const kz_observation *o) {
    return strcmp(o->started_at, night->start) >= 0;
}

static bool is_dirty(const kz_observation *o) {
    return kz_ends_with(o->commit_id, "-dirty");
}

/* A series' times of tonight, from changed trees or from clean ones, beside its earlier clean
 * ones. */
typedef struct {
    const kz_observation *latest;
    int runs, first, last; /* the last two are places in the series */
    double fastest_us, slowest_us;
    int earlier, earlier_alike; /* the second has tonight's timer and generators */
    int preceding;              /* those of them that the series has before tonight's */
    double before_us;           /* the median of the last three of those, or 0 */
    double slowest_recent_us;
} survey;

static survey take_survey(const kz_night *night, const kz_series *series, bool dirty) {
    const kz_observation *o = series->observations;
    survey s = {.fastest_us = INFINITY};
    double last_us[3] = {0};
    for (int i = 0; i < series->count; i++) {
        if (!is_tonights(night, &o[i]) || is_dirty(&o[i]) != dirty)
            continue;
        s.first = s.runs++ ? s.first : i;
        s.last = i;
        s.latest = &o[i];
        s.fastest_us = fmin(s.fastest_us, o[i].median_us);
        s.slowest_us = fmax(s.slowest_us, o[i].median_us);
    }
    for (int i = series->count - 1; i >= 0; i--) {
        if (is_tonights(night, &o[i]) || is_dirty(&o[i]))
            continue;
        s.earlier++;
        if (!s.latest || o[i].method != s.latest->method)
            continue;
        s.earlier_alike++;
        if (i > s.last || ++s.preceding > RECENT_RUNS)
            continue;
        s.slowest_recent_us = fmax(s.slowest_recent_us, o[i].median_us);
        if (s.preceding <= KZ_COUNT(last_us))
            last_us[s.preceding - 1] = o[i].median_us;
    }
    s.before_us = kz_select_rank(last_us, KZ_COUNT(last_us), s.preceding > 1 ? 1 : 2);
    return s;
}

/* Tonight's fastest time over the old one, if that is past the margin; or else 0. */
static double clear_ratio(const kz_series *series, const survey *s, const kz_step *jump) {
    struct margin margin = kz_starts_with(series->device_uuid, "CPU-") ? cpu_margin : gpu_margin;
    bool is_young = s->preceding < YOUNG_RUNS;
    double old_us = jump ? jump->old_us : s->before_us, share = margin.share * (is_young ? 2 : 1);
    /* Otherwise the detector has already set the jump against the series' noise. */
    if (is_young || !jump) {
        double scatter = s->runs > 1 ? s->slowest_us / s->fastest_us - 1 : INFINITY;
        share = fmax(share, fmin(5 * scatter, gross_share));
    }
    bool is_clear = old_us > 0 && s->fastest_us - old_us > fmax(share * old_us, margin.us);
    return is_clear ? s->fastest_us / old_us : 0;
}

static kz_status report(kz_night *night, kz_night_series found) {
    night->counts[found.finding]++;
    return night->visit(night->closure, &found);
}

static bool is_left_out(const kz_night *night, const kz_series *series) {
    return !night->label && kz_starts_with(series->label, "compare:");
}

static kz_status review_changed_trees(void *closure, const kz_series *series) {
    kz_night *night = closure;
    if (is_left_out(night, series))
        return KZ_OK;
    survey s = take_survey(night, series, true);
    if (s.runs > 0) {
        night->timed++;
        return report(night, (kz_night_series){series, KZ_CHANGED_TREE, s.latest,
                                               clear_ratio(series, &s, NULL)});
    }
    const kz_observation *o = series->observations, *latest = o;
    for (int i = 1; i < series->count; i++)
        latest = o[i].seconds >= latest->seconds ? &o[i] : latest;
    for (int i = 0; i < series->step_count && is_dirty(latest); i++) {
        const kz_step *step = &series->steps[i];
        if (step->standing && step->confirmed && !step->accepted && is_dirty(&o[step->last]))
            return report(
                night, (kz_night_series){series, KZ_SLOWER_IN_CHANGED_TREE, latest, step->ratio});
    }
    return KZ_OK;
}

/* A series with no past is harmless, unless its past lies in another series. Runs by hand and
 * comparisons are no such past: most histories begin after a few of those. */
static kz_status explain_newness(const kz_night *night, const kz_series *series,
                                 kz_finding *finding) {
    static const char sql[] =
        "SELECT max(label = ?6) FROM results"
        " WHERE op = ?1 AND params = ?2 AND variant = ?3 AND knobs = ?4 AND mode IS ?5"
        " AND started_at < ?8 AND " KZ_IS_TIMED_SQL " AND NOT " KZ_IS_DIRTY_SQL
        " AND (label = ?6 OR (device_uuid IS ?7 AND label != 'default'"
        "                     AND NOT " KZ_IS_COMPARISON_SQL ")) GROUP BY op";
    const kz_field fields[] = {
        kz_text_field("", series->op),          kz_text_field("", series->params),
        kz_text_field("", series->variant),     kz_text_field("", series->knobs),
        kz_text_field("", series->mode),        kz_text_field("", series->label),
        kz_text_field("", series->device_uuid), kz_text_field("", night->start)};
    int64_t same_label = -1;
    KZ_TRY(kz_query_often(night->db, sql, fields, KZ_COUNT(fields), kz_keep_integer, &same_label));
    *finding = same_label < 0 ? KZ_NEW_SERIES : same_label ? KZ_NEW_CARD : KZ_NEW_LABEL;
    return KZ_OK;
}

/* Later commits seem to undo a slowdown, though they may be another branch's. So where a series
 * ends with one, all the runs of tonight's commit are set against the earlier commits'. Those that
 * were timed out of order too may share the slowdown, and count only if there are no others. */
static double ratio_behind_later_commit(const kz_series *series, survey s) {
    const kz_observation *o = series->observations;
    if (s.last == series->count - 1)
        return 0;
    int from = 0, to = s.last;
    for (int i = 0; i < series->step_count; i++) {
        const kz_step *step = &series->steps[i];
        if (step->standing && step->confirmed && !step->accepted)
            return 0;
        if (step->accepted && step->first <= s.last)
            from = step->last;
    }
    while (from < to && o[from].method != s.latest->method)
        from++;
    for (s.runs = 0; to >= from && o[to].rank == s.latest->rank; to--, s.runs++) {
        s.fastest_us = fmin(s.fastest_us, o[to].median_us);
        s.slowest_us = fmax(s.slowest_us, o[to].median_us);
    }
    double last_us[3] = {0}, first_timed = INFINITY;
    int count = 0;
    for (int i = series->count - 1; i >= from && count < KZ_COUNT(last_us); i--) {
        if (i <= to && o[i].seconds <= first_timed)
            last_us[count++] = o[i].median_us;
        first_timed = fmin(first_timed, o[i].seconds);
    }
    bool has_none = count == 0;
    for (int i = to; has_none && i >= from && count < KZ_COUNT(last_us); i--)
        last_us[count++] = o[i].median_us;
    s.before_us = kz_select_rank(last_us, KZ_COUNT(last_us), count > 1 ? 1 : 2);
    return clear_ratio(series, &s, NULL);
}

/* For a series with a past. A confirmed slowdown is judged, and `regressions` fails on it. */
static kz_finding weigh(const kz_series *series, const survey *s, double *ratio) {
    *ratio = ratio_behind_later_commit(series, *s);
    if (*ratio > 0)
        return KZ_BEHIND_LATER_COMMIT;
    const kz_step *jump = NULL;
    for (int i = 0; i < series->step_count; i++) {
        const kz_step *step = &series->steps[i];
        if (step->standing && step->confirmed && (!step->accepted || step->first >= s->first))
            return KZ_JUDGED;
        if (step->standing && !step->confirmed && !step->accepted && step->first <= s->last)
            jump = step;
    }
    if (jump && s->runs == 1) {
        *ratio = jump->ratio;
        return KZ_NOT_REMEASURED;
    }
    /* The detector may see no jump in a short or noisy series, or among later commits' runs. A time
     * that the series has had lately, as one with two speeds has, is no news. */
    if (jump || s->fastest_us > 1.1 * s->slowest_recent_us)
        *ratio = clear_ratio(series, s, jump);
    if (*ratio > 0)
        return KZ_UNCONFIRMED;
    *ratio = jump ? jump->ratio : 0;
    return jump ? KZ_SLIGHT_JUMP : KZ_JUDGED;
}

static kz_status review_clean_trees(void *closure, const kz_series *series) {
    kz_night *night = closure;
    survey s = take_survey(night, series, false);
    night->has_history |= s.earlier > 0;
    if (s.runs == 0)
        return KZ_OK;
    night->timed++;
    kz_night_series found = {series, .latest = s.latest};
    if (s.earlier == 0)
        KZ_TRY(explain_newness(night, series, &found.finding));
    else if (s.preceding == 0)
        found.finding = s.earlier_alike == 0 ? KZ_NEW_METHOD : KZ_OLDEST_COMMIT;
    else
        found.finding = weigh(series, &s, &found.ratio);
    return report(night, found);
}

/* The second scan sees just what `regressions` does. */
kz_status kz_review_night(kz_night *night) {
    kz_history_filter all = {night->label, .with_dirty = true}, clean = {night->label};
    KZ_TRY(kz_scan_history(night->db, all, review_changed_trees, night));
    return kz_scan_history(night->db, clean, review_clean_trees, night);
}

bool kz_was_judged(const kz_night *night) {
    for (kz_finding finding = 0; finding < KZ_FINDINGS; finding++)
        if (kz_spoils_night(finding) && night->counts[finding] > 0)
            return false;
    return night->timed > 0 && !kz_is_all_new(night);
}
