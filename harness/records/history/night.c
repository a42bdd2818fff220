#include "history/night.h"

#include "history/detect.h"
#include "history/estimates.h"
#include "store/database.h"
#include "support/json.h"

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

/* What became of a series' times. */
typedef enum {
    /* These fail the night. */
    CHANGED_TREE,
    SLOWER_IN_CHANGED_TREE, /* before tonight, and no clean run has followed */
    BEHIND_LATER_COMMIT,    /* it is slower, and the series ends with another commit */
    NOT_REMEASURED,
    UNCONFIRMED,
    NEW_METHOD,
    NEW_CARD,
    NEW_LABEL,
    OLDEST_COMMIT,
    /* These do not. */
    NEW_SERIES,
    SLIGHT_JUMP,
    JUDGED,
    FINDINGS
} finding;

/* Each text follows "3 series ". */
static const struct {
    const char *name, *text;
} findings[FINDINGS] = {
    [CHANGED_TREE] = {"changed_tree",
                      "not judged: the times of a changed tree stay out of the history. Commit "
                      "or ignore what `git status` lists; if kzoo's own tree changed, build it "
                      "again"},
    [SLOWER_IN_CHANGED_TREE] = {"slower_in_changed_tree",
                                "slower in a changed tree, and not judged in a clean one since. "
                                "See `kzoo regressions --dirty`"},
    [BEHIND_LATER_COMMIT] =
        {"behind_later_commit",
         "slower than at the commits before tonight's, but `regressions` goes by a later commit. "
         "If that is another branch's, give each branch a label of its own"},
    [NOT_REMEASURED] = {"not_remeasured",
                        "not judged: a jump is unconfirmed, and was not measured again"},
    [UNCONFIRMED] = {"unconfirmed", "slower in every run tonight, but still unconfirmed: the "
                                    "history is too short or too noisy"},
    [NEW_METHOD] = {"new_method", "not judged: no earlier time has this version of the timer "
                                  "and the generators. The history starts again here"},
    [NEW_CARD] = {"new_card", "not judged: the earlier times are all from other cards or hosts. "
                              "This card's history starts here"},
    [NEW_LABEL] = {"new_label", "not judged: the earlier times are all under other labels. This "
                                "label's history starts here"},
    [OLDEST_COMMIT] = {"oldest_commit", "not judged: the earlier times are all of later commits"},
    [NEW_SERIES] = {"new", "timed for the first time"},
    [SLIGHT_JUMP] = {"slight_jump", "slower by too little to tell from noise yet"},
    [JUDGED] = {"judged", "set against earlier times"}};

enum { MOST_EXAMPLES = 3 };

typedef struct {
    const kz_night *night;
    const kz_streams *streams;
    int counts[FINDINGS]; /* a series with both changed and clean trees tonight counts twice */
    char examples[FINDINGS][MOST_EXAMPLES * 2 * KZ_CASE_TEXT_SIZE];
    int timed;        /* the series that have a time tonight */
    bool has_history; /* some clean time is from before tonight */
} review;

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
    return kz_query_rows(db, sql, KZ_FIELDS(kz_text_value(earliest.text), kz_text_value(label)),
                         keep_start, start);
}

kz_status kz_open_night(kz_night *night, const char *path, const char *label, const char *since) {
    static const char sql[] = "SELECT strftime('%Y-%m-%dT%H:%M:%fZ', coalesce(?1,"
                              "    (SELECT datetime(max(started_at), '-12 hours') FROM run"
                              "     WHERE ?2 IS NULL OR label = ?2)))"
                              " WHERE ?1 IS NULL OR ?1 LIKE '____-__-__%'";
    *night = (kz_night){.label = label};
    KZ_TRY(kz_open_database(&night->db, path, KZ_TO_READ));
    KZ_TRY(kz_query_rows(&night->db, sql, KZ_FIELDS(kz_text_value(since), kz_text_value(label)),
                         keep_start, &night->start));
    if (since && !night->start.text[0])
        return kz_fail(KZ_BAD_INPUT, "--since takes a time such as 2026-03-01T22:00, not '%.100s'",
                       since);
    return since ? KZ_OK : pass_earlier_commits(&night->db, label, &night->start);
}

static bool is_tonights(const kz_night *night, const kz_observation *o) {
    return strcmp(o->started_at, night->start.text) >= 0;
}

static bool is_dirty(const kz_observation *o) {
    return kz_ends_with(o->commit_id, "-dirty");
}

/* A series' times of tonight, from changed trees or from clean ones, beside its earlier clean
 * ones. */
typedef struct {
    const kz_observation *latest;
    int runs, first, last; /* the last two are positions in the series */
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

/* `ratio` is the new time over the old, where it is slower; or else 0. */
static kz_status record(review *r, const kz_series *s, finding found, const kz_observation *latest,
                        double ratio) {
    if (r->streams->format == KZ_AS_JSON) {
        const char *const texts[][2] = {{"finding", findings[found].name},
                                        {"device", s->device},
                                        {"device_uuid", s->device_uuid},
                                        {"label", s->label},
                                        {"op", s->op},
                                        {"variant", s->variant},
                                        {"mode", s->mode},
                                        {"commit_id", latest->commit_id}};
        kz_print_json_texts(r->streams->out, texts, KZ_COUNT(texts));
        fprintf(r->streams->out, ",\"params\":%s,\"knobs\":%s,\"ratio\":%s}\n", s->params, s->knobs,
                ratio > 0 ? kz_format("%.6g", ratio).text : "null");
    }
    if (++r->counts[found] > MOST_EXAMPLES || (found >= NEW_SERIES && ratio == 0))
        return KZ_OK;
    char *text = r->examples[found];
    size_t size = sizeof r->examples[0];
    kz_append(text, size, "\n    %s%s/%s",
              ratio > 0 ? kz_format("%+.1f%%  ", 100 * (ratio - 1)).text : "", s->op, s->variant);
    KZ_TRY(kz_append_settings(kz_series_trial(s), text, size));
    kz_append(text, size, " on %s, at %s", s->device, kz_short_commit(latest->commit_id).text);
    if (found == BEHIND_LATER_COMMIT)
        kz_append(text, size, "; the later commit is %s",
                  kz_short_commit(s->observations[s->count - 1].commit_id).text);
    return KZ_OK;
}

static kz_status review_changed_trees(void *closure, const kz_series *series) {
    review *r = closure;
    if (!r->night->label && kz_starts_with(series->label, "compare:"))
        return KZ_OK;
    survey s = take_survey(r->night, series, true);
    if (s.runs > 0) {
        r->timed++;
        return record(r, series, CHANGED_TREE, s.latest, clear_ratio(series, &s, NULL));
    }
    const kz_observation *o = series->observations, *latest = o;
    for (int i = 1; i < series->count; i++)
        latest = o[i].seconds >= latest->seconds ? &o[i] : latest;
    for (int i = 0; i < series->step_count && is_dirty(latest); i++) {
        const kz_step *step = &series->steps[i];
        if (kz_is_regression(step) && is_dirty(&o[step->last]))
            return record(r, series, SLOWER_IN_CHANGED_TREE, latest, step->ratio);
    }
    return KZ_OK;
}

/* A series with no past is harmless, unless its past lies in another series. Runs by hand and
 * comparisons are no such past: most histories begin after a few of those. */
static kz_status explain_newness(const kz_night *night, const kz_series *series, finding *found) {
    static const char sql[] =
        "SELECT max(label = ?6) FROM results"
        " WHERE op = ?1 AND params = ?2 AND variant = ?3 AND knobs = ?4 AND mode IS ?5"
        " AND started_at < ?8 AND " KZ_IS_TIMED_SQL " AND NOT " KZ_IS_DIRTY_SQL
        " AND (label = ?6 OR (device_uuid IS ?7 AND label != 'default'"
        "                     AND NOT " KZ_IS_COMPARISON_SQL ")) GROUP BY op";
    const kz_field fields[] = {
        kz_text_value(series->op),          kz_text_value(series->params),
        kz_text_value(series->variant),     kz_text_value(series->knobs),
        kz_text_value(series->mode),        kz_text_value(series->label),
        kz_text_value(series->device_uuid), kz_text_value(night->start.text)};
    int64_t same_label = -1;
    KZ_TRY(kz_query_integer(&night->db, sql, fields, KZ_COUNT(fields), &same_label));
    *found = same_label < 0 ? NEW_SERIES : same_label ? NEW_CARD : NEW_LABEL;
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
        if (kz_is_regression(step))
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
static finding weigh(const kz_series *series, const survey *s, double *ratio) {
    *ratio = ratio_behind_later_commit(series, *s);
    if (*ratio > 0)
        return BEHIND_LATER_COMMIT;
    const kz_step *jump = NULL;
    for (int i = 0; i < series->step_count; i++) {
        const kz_step *step = &series->steps[i];
        if (step->persists && step->confirmed && (!step->accepted || step->first >= s->first))
            return JUDGED;
        if (step->persists && !step->confirmed && !step->accepted && step->first <= s->last)
            jump = step;
    }
    if (jump && s->runs == 1) {
        *ratio = jump->ratio;
        return NOT_REMEASURED;
    }
    /* The detector may see no jump in a short or noisy series, or among later commits' runs. A time
     * that the series has had lately, as one with two speeds has, is no news. */
    if (jump || s->fastest_us > 1.1 * s->slowest_recent_us)
        *ratio = clear_ratio(series, s, jump);
    if (*ratio > 0)
        return UNCONFIRMED;
    *ratio = jump ? jump->ratio : 0;
    return jump ? SLIGHT_JUMP : JUDGED;
}

static kz_status review_clean_trees(void *closure, const kz_series *series) {
    review *r = closure;
    survey s = take_survey(r->night, series, false);
    r->has_history |= s.earlier > 0;
    if (s.runs == 0)
        return KZ_OK;
    r->timed++;
    finding found = s.earlier_alike == 0 ? NEW_METHOD : OLDEST_COMMIT;
    double ratio = 0;
    if (s.earlier == 0)
        KZ_TRY(explain_newness(r->night, series, &found));
    else if (s.preceding > 0)
        found = weigh(series, &s, &ratio);
    return record(r, series, found, s.latest, ratio);
}

static kz_status conclude(const review *r, FILE *out) {
    const char *label = r->night->label;
    /* The history has times, and yet each of tonight's is of a new series, as after a renaming. */
    bool is_all_new = r->has_history && r->counts[NEW_SERIES] == r->timed;
    bool was_judged = r->timed > 0 && !is_all_new;
    for (finding f = 0; f < NEW_SERIES; f++)
        was_judged &= r->counts[f] == 0;
    if (r->timed == 0)
        fprintf(out, "No time was stored tonight%s%s, so none was judged.\n",
                label ? " under the label " : "", label ? label : "");
    else if (is_all_new)
        fprintf(out, "No time was judged: tonight's variants, cases and modes share none with the "
                     "history.\n");
    else if (!r->has_history && was_judged)
        fprintf(out, "This is the first night of this history, so there is no earlier time to "
                     "judge against.\n");
    for (finding f = 0; f < FINDINGS; f++)
        if (r->counts[f] > 0)
            fprintf(out, "%d series %s.%s\n", r->counts[f], findings[f].text, r->examples[f]);
    return was_judged ? KZ_OK : KZ_FAILED;
}

/* The scan of the clean trees sees just what `regressions` does. */
kz_status kz_review_night(const kz_night *night, const kz_streams *streams) {
    review r = {night, streams};
    for (int dirty = 1; dirty >= 0; dirty--) {
        kz_history history = {&night->db, night->label, dirty};
        kz_status status =
            kz_scan_history(&history, dirty ? review_changed_trees : review_clean_trees, &r);
        kz_free_history(&history);
        KZ_TRY(status);
    }
    return conclude(&r, streams->summary);
}
