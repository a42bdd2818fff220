/* A list of regressions as text, as JSON Lines or as Markdown. */
#include "history/regression_list.h"

#include "store/database.h"
#include "support/json.h"
#include "support/markdown.h"
#include "support/utf8.h"

static kz_word percent_text(double ratio) {
    return kz_format("%+.1f%%", 100 * (ratio - 1));
}

/* "+12.1%", or "+12.1% to +12.4%", after the kind unless that is a plain step. */
static kz_word size_text(const kz_regression *r) {
    kz_step_kind kind = r->cases->step.kind;
    kz_word least = percent_text(r->least_ratio), most = percent_text(r->most_ratio);
    bool is_range = strcmp(least.text, most.text) != 0;
    return kz_format("%s%s%s%s%s", kind == KZ_STEP ? "" : kz_step_kind_name(kind),
                     kind == KZ_STEP ? "" : " ", least.text, is_range ? " to " : "",
                     is_range ? most.text : "");
}

static kz_word cards_text(const kz_regression *r) {
    return r->cards > 1 ? kz_format(" (%d cards)", r->cards) : (kz_word){""};
}

static kz_word times_text(const kz_step *step) {
    return kz_format("%s → %s", kz_time_text(step->old_us).text,
                     kz_time_text(step->old_us * step->ratio).text);
}

/* ---- Text ---- */

static kz_status write_acceptance(void *out, sqlite3_stmt *row) {
    const char *because = kz_column_text(row, 1);
    fprintf(out, "  accepted   %s%s%s\n", kz_column_text(row, 0), *because ? ": " : "", because);
    return KZ_OK;
}

/* Leaves the line open. A subject is anybody's text, so its control characters become spaces. */
static void write_commit(FILE *out, const char *title, const kz_observation *o, bool with_subject) {
    const char *subject = with_subject ? o->commit_subject : "";
    fprintf(out, "\n  %-9s  %s  %s%s", title, kz_short_commit(o->commit_id).text, o->started_at,
            *subject ? "  " : "");
    for (const char *at = subject; *at; at += kz_max(kz_character_length(at), 1)) {
        int size = kz_letter_size(at);
        fprintf(out, "%.*s", size ? size : 1, size ? at : " ");
    }
}

static void write_commits(FILE *out, const kz_slowdown *s) {
    if (s->step.kind == KZ_DRIFT) {
        fprintf(out, "\n  drift      a little slower each time, over %d runs",
                s->step.last - s->step.first + 1);
        write_commit(out, "from", &s->first, true);
        write_commit(out, "to", &s->last, true);
    } else {
        if (s->step.kind == KZ_ERRATIC)
            fprintf(
                out,
                "\n  erratic    %.0f%% of the last %d runs are this slow, and the others are not",
                100 * s->step.share, s->runs);
        write_commit(out, "first bad", &s->first, true);
        if (strcmp(s->earliest.commit_id, s->latest.commit_id) != 0)
            fprintf(out, "  (the noise allows %s to %s)",
                    kz_short_commit(s->earliest.commit_id).text,
                    kz_short_commit(s->latest.commit_id).text);
    }
    write_commit(out, "last good", &s->good, false);
}

static kz_status write_paragraph(FILE *out, const kz_database *db, const kz_regression *r) {
    enum { MOST_SHOWN = 12 };
    write_commits(out, r->cases);
    fprintf(out, "\n  cause      %s\n", r->cases->step.cause);
    if (r->state == KZ_REGRESSION_ACCEPTED)
        KZ_TRY(kz_query_rows(db, "SELECT accepted_at, accepted_because FROM result WHERE id = ?1",
                             KZ_FIELDS(kz_integer_value(r->cases->accepted_result)),
                             write_acceptance, out));
    for (const kz_slowdown *s = r->cases; s < r->cases + kz_min(r->count, MOST_SHOWN); s++) {
        const char *card = s->series.device_uuid;
        kz_trial_text name = {""};
        KZ_TRY(kz_describe_trial(kz_series_trial(&s->series), s->series.mode, &name));
        fprintf(out, "  %9s  %s us %s%s%.12s%s\n", percent_text(s->step.ratio).text,
                times_text(&s->step).text, name.text, *card ? "  " : "", card,
                s->step.confirmed ? "" : "  (unconfirmed)");
    }
    if (r->count > MOST_SHOWN)
        fprintf(out, "  and %d more, which --json lists\n", r->count - MOST_SHOWN);
    fputc('\n', out);
    return KZ_OK;
}

/* A paragraph, or a line for one that is unconfirmed. */
static kz_status write_text(const kz_streams *o, const kz_database *db, const kz_regression *r) {
    const char *const states[][2] = {[KZ_REGRESSION_CONFIRMED] = {o->red, "REGRESSION"},
                                     [KZ_REGRESSION_UNCONFIRMED] = {o->yellow, "unconfirmed"},
                                     [KZ_REGRESSION_ACCEPTED] = {o->dim, "accepted"}};
    const kz_slowdown *s = r->cases;
    fprintf(o->out, "%s%s%s  %s/%s  %s  on %s%s", states[r->state][0], states[r->state][1],
            o->plain, s->series.op, s->series.variant, size_text(r).text, s->series.device,
            cards_text(r).text);
    if (strcmp(s->series.label, "default") != 0)
        fprintf(o->out, ", label %s", s->series.label);
    if (s->step.confirmed)
        return write_paragraph(o->out, db, r);
    kz_trial_text name = {""};
    KZ_TRY(kz_describe_trial(kz_series_trial(&s->series), s->series.mode, &name));
    if (r->count > 1)
        kz_append(name.text, sizeof name, " and %d more", r->count - 1);
    bool has_cause = strcmp(s->step.cause, "unknown") != 0;
    fprintf(o->out, ":%s%s %d run%s from %s%s%s\n", name.text, *name.text ? "," : "", s->runs,
            kz_plural(s->runs), kz_short_commit(s->first.commit_id).text, has_cause ? "; " : "",
            has_cause ? s->step.cause : "");
    return KZ_OK;
}

/* ---- JSON: a line for each series ---- */

/* Within a series, what matters most comes first, and then the oldest. */
static int by_series(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    return KZ_ORDER_BY(a->series.number - b->series.number, a->step.accepted - b->step.accepted,
                       b->step.confirmed - a->step.confirmed, a->step.first - b->step.first);
}

/* Leaves the object open. */
static void write_step_json(FILE *out, const kz_slowdown *s, double ratio) {
    const char *const texts[][2] = {
        {"commit_id", s->first.commit_id},         {"started_at", s->first.started_at},
        {"good_commit_id", s->good.commit_id},     {"last_commit_id", s->last.commit_id},
        {"repository", s->first.repository},       {"commit_subject", s->first.commit_subject},
        {"kind", kz_step_kind_name(s->step.kind)}, {"cause", s->step.cause}};
    kz_print_json_texts(out, texts, KZ_COUNT(texts));
    fprintf(out, ",\"slow_share\":%s,\"ratio\":%.6g,\"confirmed\":%s,\"accepted\":%s",
            s->step.kind == KZ_ERRATIC ? kz_format("%.3g", s->step.share).text : "null", ratio,
            s->step.confirmed ? "true" : "false", s->step.accepted ? "true" : "false");
}

static void write_series_json(FILE *out, const kz_slowdown *steps, int count) {
    const kz_series *s = &steps->series;
    double ratio = 1;
    for (int i = 0; i < count; i++)
        if (steps[i].step.confirmed == steps->step.confirmed &&
            steps[i].step.accepted == steps->step.accepted)
            ratio *= steps[i].step.ratio;
    write_step_json(out, steps, ratio);
    const char *const texts[][2] = {
        {"label", s->label}, {"device", s->device},   {"device_uuid", s->device_uuid},
        {"op", s->op},       {"variant", s->variant}, {"mode", s->mode}};
    for (int i = 0; i < KZ_COUNT(texts); i++) {
        fprintf(out, ",\"%s\":", texts[i][0]);
        kz_print_json_text(out, texts[i][1]);
    }
    fprintf(out, ",\"params\":%s,\"knobs\":%s,\"steps\":[", s->params, s->knobs);
    for (int i = 0; i < count; i++) {
        write_step_json(out, &steps[i], steps[i].step.ratio);
        fputs(i + 1 < count ? "}," : "}]}\n", out);
    }
}

static void write_json(FILE *out, kz_regressions *all) {
    KZ_SORT(&all->slowdowns, by_series);
    const kz_slowdown *s = all->slowdowns.items;
    for (int start = 0, end = 1; end <= all->slowdowns.count; end++)
        if (end == all->slowdowns.count || s[end].series.number != s[start].series.number) {
            write_series_json(out, s + start, end - start);
            start = end;
        }
}

/* ---- Markdown: the verdict, and a row for each regression as far as a comment has room ---- */

static void add_verdict(kz_markdown *page, const kz_regression_list *l) {
    int confirmed = l->counts[KZ_REGRESSION_CONFIRMED];
    if (confirmed > 0)
        kz_add_markup(page, "**%d regression%s**", confirmed, kz_plural(confirmed));
    else if (l->unjudged > 0)
        kz_add_markup(page, "**Not judged**: no regression in the clean trees");
    else
        kz_add_markup(page, "**No regressions**");
    kz_add_markup(page, ", %d unconfirmed, %d accepted in %d series.\n",
                  l->counts[KZ_REGRESSION_UNCONFIRMED], l->counts[KZ_REGRESSION_ACCEPTED],
                  l->series_selected);
    if (l->unjudged > 0) {
        kz_add_markup(page, "\nThe latest run of %d series is of a changed tree", l->unjudged);
        kz_add_escaped(page, " (", kz_short_commit(l->latest_unjudged.commit_id).text);
        kz_add_markup(page, "), and is left out. `--dirty` takes it in.\n");
    }
    kz_end_item(page);
}

static void add_run(kz_markdown *page, const char *markup_before, const kz_observation *o) {
    kz_add_escaped(page, markup_before,
                   *o->commit_id ? kz_short_commit(o->commit_id).text : o->started_at);
}

static kz_status add_row(kz_markdown *page, const kz_regression *r) {
    static const char *const states[] = {[KZ_REGRESSION_CONFIRMED] = "| **regression** | ",
                                         [KZ_REGRESSION_UNCONFIRMED] = "| unconfirmed | ",
                                         [KZ_REGRESSION_ACCEPTED] = "| accepted | "};
    const kz_slowdown *s = r->cases, *worst = s;
    while (worst->step.ratio < r->most_ratio)
        worst++;
    kz_trial_text name = {""};
    KZ_TRY(kz_describe_trial(kz_series_trial(&worst->series), worst->series.mode, &name));
    kz_add_escaped(page, states[r->state], s->series.op);
    kz_add_escaped(page, "/", s->series.variant);
    kz_add_markup(page, " | %s | %s", size_text(r).text, times_text(&worst->step).text);
    kz_add_escaped(page, " µs", name.text);
    if (r->count > 1)
        kz_add_markup(page, ", and %d more", r->count - 1);
    kz_add_escaped(page, " | ", s->series.device);
    kz_add_markup(page, "%s", cards_text(r).text);
    if (strcmp(s->series.label, "default") != 0)
        kz_add_escaped(page, ", label ", s->series.label);
    add_run(page, " | ", &s->first);
    if (s->step.kind == KZ_DRIFT)
        add_run(page, " to ", &s->last);
    else if (*s->first.commit_subject)
        kz_add_escaped(page, " ", s->first.commit_subject);
    kz_add_escaped(page, " | ", s->step.cause);
    kz_add_markup(page, " |\n");
    kz_end_item(page);
    return KZ_OK;
}

static kz_status write_markdown(FILE *out, const kz_regression_list *l) {
    kz_markdown page = {0};
    add_verdict(&page, l);
    if (l->regressions.count > 0)
        kz_add_markup(&page,
                      "\n| state | variant | change | worst case | device | first bad | cause |"
                      "\n|---|---|--:|---|---|---|---|\n");
    for (int i = 0; i < l->regressions.count; i++)
        KZ_TRY(add_row(&page, &l->regressions.items[i]));
    kz_print_markdown(&page, "row", out);
    return KZ_OK;
}

/* ---- The whole list ---- */

void kz_write_unjudged(const kz_regression_list *l, FILE *out) {
    if (l->unjudged > 0)
        fprintf(
            out,
            "NOT JUDGED  the latest run of %d series is of a changed tree (%s, %.63s), and is left "
            "out; --dirty takes it in\n",
            l->unjudged, kz_short_commit(l->latest_unjudged.commit_id).text,
            l->latest_unjudged.started_at);
}

kz_status kz_write_regressions(kz_regression_list *l, const kz_streams *s) {
    kz_regressions *all = &l->regressions;
    if (s->format == KZ_AS_MARKDOWN)
        return write_markdown(s->out, l);
    for (int i = 0; i < all->count && s->format == KZ_AS_TEXT; i++)
        KZ_TRY(write_text(s, &l->db, &all->items[i]));
    if (s->format == KZ_AS_JSON)
        write_json(s->out, all);
    else if (all->count > 0 && !all->items[all->count - 1].cases->step.confirmed)
        fputc('\n', s->out);
    kz_write_unjudged(l, s->summary);
    int confirmed = l->counts[KZ_REGRESSION_CONFIRMED];
    if (l->accept || l->revoke)
        fprintf(s->summary, "%d regression%s %s\n", all->count, kz_plural(all->count),
                l->accept ? "accepted" : "no longer accepted");
    else
        fprintf(s->summary, "%d regression%s, %d unconfirmed, %d accepted in %d series%s\n",
                confirmed, kz_plural(confirmed), l->counts[KZ_REGRESSION_UNCONFIRMED],
                l->counts[KZ_REGRESSION_ACCEPTED], l->series_selected,
                l->unjudged > 0 ? kz_format("; %d not judged", l->unjudged).text : "");
    return KZ_OK;
}
