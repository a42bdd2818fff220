/* `regressions`: choose the series, find their slowdowns, and list, accept or repeat them. */
#include "cli/console.h"
#include "cli/slowdowns.h"
#include "history/detect.h"
#include "history/selection.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *device, *commit, *because;
    bool dirty, accepted, accept, revoke, remeasure, markdown;
} settings;

typedef struct {
    const kz_options *options;
    const settings *own;
    kz_database db;
    kz_selection selection;
    const char *device;
    kz_word card;
    kz_regressions found;
    kz_tally tally;
    int visited;
} inquest;

static kz_status is_selected(const inquest *q, kz_selection *selection, const kz_series *s,
                             bool *selected) {
    *selected = false;
    if (q->device && !kz_names_device(q->device, s->device, s->device_uuid))
        return KZ_OK;
    return kz_is_selected(selection, (kz_subject){s->op, s->variant, s->params, s->knobs},
                          selected);
}

static kz_status take_series(void *closure, const kz_series *series) {
    inquest *q = closure;
    bool selected;
    q->visited++;
    KZ_TRY(is_selected(q, &q->selection, series, &selected));
    return selected ? kz_add_slowdowns(&q->found, series) : KZ_OK;
}

static kz_status count_unjudged(void *closure, const kz_series *series) {
    inquest *q = closure;
    const kz_observation *latest = series->observations;
    /* In a copy, so that a pattern which selects only such series is still an error. */
    kz_selection selection = q->selection;
    bool selected;
    KZ_TRY(is_selected(q, &selection, series, &selected));
    q->tally.unjudged += selected;
    if (selected && strcmp(latest->started_at, q->tally.dirty_since.text) > 0) {
        q->tally.dirty_commit = kz_short_commit(latest->commit_id);
        q->tally.dirty_since = kz_format("%s", latest->started_at);
    }
    return KZ_OK;
}

static kz_status choose_device(inquest *q) {
    const char *word = q->own->device;
    q->device = word && strcmp(word, "all") != 0 ? word : NULL;
    /* Longer numbers are models, such as 4090. */
    if (!word || strlen(word) > 2 || word[strspn(word, "0123456789")])
        return KZ_OK;
    q->device = q->card.text;
    return kz_find_local_card(q->options, (int)strtol(word, NULL, 10), &q->card);
}

static kz_status explain_emptiness(const inquest *q) {
    const kz_query *query = &q->options->query;
    kz_field label = kz_text_field("", q->options->label);
    int64_t runs = 0;
    KZ_TRY(kz_query_integer(&q->db, "SELECT count(*) FROM run WHERE label = ?1", &label, 1, &runs));
    if (label.present && runs == 0)
        return kz_fail(KZ_BAD_INPUT, "%s has no run with the label %s", q->db.path, label.text);
    if (q->visited > 0 && (q->device || query->axis_count || query->knob_count))
        return kz_fail(KZ_BAD_INPUT, "no series in %s has that device and those values",
                       q->db.path);
    return KZ_OK;
}

/* A slowdown there would otherwise pass for health. */
static void mention_unjudged(const kz_tally *t, FILE *out) {
    if (t->unjudged > 0)
        fprintf(
            out,
            "NOT JUDGED  the latest run of %d series is of a changed tree (%s, %s), and is left "
            "out; --dirty takes it in\n",
            t->unjudged, t->dirty_commit.text, t->dirty_since.text);
}

static bool is_wanted(const inquest *q, const kz_regression *entry, const kz_slowdown *s) {
    const settings *own = q->own;
    if (own->commit && !kz_starts_with(s->commit_id, own->commit) &&
        !kz_starts_with(entry->lead->last_commit_id, own->commit) &&
        !kz_starts_with(entry->lead->commit_id, own->commit))
        return false;
    /* A jump of a run or two may be an outlier, and its mark could then fall to a real step. */
    if (own->accept)
        return kz_is_red(entry) && (s->step.confirmed || s->runs >= KZ_RUNS_TO_CONFIRM);
    return own->revoke ? entry->accepted : own->accepted || !entry->accepted;
}

static kz_status keep_wanted(inquest *q) {
    kz_regressions *r = &q->found;
    for (const kz_regression *e = r->entries; e && e < r->entries + r->entry_count; e++)
        for (int i = 0; i < e->count; i++) {
            kz_slowdown *s = &r->slowdowns[e->cases - r->slowdowns + i];
            s->entry = is_wanted(q, e, s) ? s->entry : -1;
            q->tally.accepted += i == 0 && e->accepted && s->entry < 0;
        }
    int kept = 0;
    for (int i = 0; i < r->slowdown_count; i++)
        if (r->slowdowns[i].entry < 0)
            free(r->slowdowns[i].texts);
        else
            r->slowdowns[kept++] = r->slowdowns[i];
    r->slowdown_count = kept;
    return kz_group_slowdowns(r);
}

static kz_status write_marks(const kz_database *db, void *closure) {
    static const char sql[] =
        "UPDATE result SET accepted_because = ?2,"
        " accepted_at = CASE WHEN ?3 THEN strftime('%Y-%m-%dT%H:%M:%fZ', 'now') END WHERE id = ?1";
    inquest *q = closure;
    for (int i = 0; i < q->found.slowdown_count; i++) {
        kz_slowdown *s = &q->found.slowdowns[i];
        s->step.accepted = q->own->accept;
        s->marked_result = q->own->accept ? s->result_to_mark : s->marked_result;
        const kz_field fields[] = {kz_integer_field("", true, s->marked_result),
                                   kz_text_field("", q->own->because),
                                   kz_integer_field("", true, q->own->accept)};
        KZ_TRY(kz_query_often(db, sql, fields, KZ_COUNT(fields), NULL, NULL));
    }
    return kz_group_slowdowns(&q->found);
}

static kz_status print_plainly(inquest *q) {
    const settings *own = q->own;
    const kz_tally *t = &q->tally;
    kz_regressions *r = &q->found;
    FILE *out = q->options->json ? stderr : stdout;
    for (int i = 0; i < r->entry_count && !q->options->json; i++)
        KZ_TRY(kz_print_regression(&q->db, &r->entries[i]));
    if (q->options->json)
        kz_print_slowdowns_json(r);
    else if (r->entry_count > 0 && !r->entries[r->entry_count - 1].confirmed)
        printf("\n");
    mention_unjudged(t, out);
    if (own->accept || own->revoke) {
        fprintf(out, "%d regression%s %s\n", r->entry_count, kz_plural(r->entry_count),
                own->accept ? "accepted" : "no longer accepted");
        return KZ_OK;
    }
    fprintf(out, "%d regression%s, %d unconfirmed, %d accepted in %d series%s\n", t->red,
            kz_plural(t->red), t->unconfirmed, t->accepted, t->series,
            t->unjudged > 0 ? kz_format("; %d not judged", t->unjudged).text : "");
    return KZ_OK;
}

static kz_status list(inquest *q) {
    const kz_regressions *r = &q->found;
    kz_tally *t = &q->tally;
    t->series = r->series_count;
    for (int i = 0; i < r->entry_count; i++) {
        const kz_regression *entry = &r->entries[i];
        ++*(entry->accepted ? &t->accepted : entry->confirmed ? &t->red : &t->unconfirmed);
    }
    KZ_TRY(q->own->markdown ? kz_print_slowdowns_markdown(&q->db, r, t) : print_plainly(q));
    return t->red > 0 && !q->own->revoke ? KZ_FAILED : KZ_OK;
}

static kz_status investigate(inquest *q) {
    const kz_options *options = q->options;
    const settings *own = q->own;
    const char *path = kz_database_path(options);
    KZ_TRY(own->accept || own->revoke ? kz_open_to_amend(&q->db, path)
                                      : kz_open_database(&q->db, path, false));
    KZ_TRY(choose_device(q));
    kz_history_filter filter = {options->label, own->dirty, count_unjudged};
    KZ_TRY(kz_scan_history(&q->db, filter, take_series, q));
    kz_status status = q->found.series_count == 0 ? explain_emptiness(q) : KZ_OK;
    if (status == KZ_OK)
        status = kz_check_patterns(&q->selection);
    if (status != KZ_OK || own->remeasure)
        mention_unjudged(&q->tally, stderr);
    KZ_TRY(status);
    KZ_TRY(kz_group_slowdowns(&q->found));
    KZ_TRY(keep_wanted(q));
    if (own->remeasure)
        return kz_print_remeasures(options, &q->db, &q->found);
    if ((own->accept || own->revoke) && q->found.slowdown_count == 0)
        kz_notice("no %s regression matches", own->accept ? "confirmed" : "accepted");
    else if (own->accept || own->revoke)
        KZ_TRY(kz_transact(&q->db, write_marks, q));
    return list(q);
}

static kz_status run(const kz_options *options) {
    const settings *own = options->own;
    if (own->accept + own->revoke + own->remeasure > 1)
        return kz_fail(KZ_BAD_INPUT, "give only one of --accept, --revoke and --remeasure");
    if (own->remeasure && options->json)
        return kz_fail(KZ_BAD_INPUT, "--remeasure prints commands, not JSON");
    if (own->markdown && (options->json || own->accept || own->revoke || own->remeasure))
        return kz_fail(KZ_BAD_INPUT,
                       "--markdown goes with none of --json, --accept, --revoke and --remeasure");
    if (own->because && !own->accept)
        return kz_fail(KZ_BAD_INPUT, "--because goes with --accept");
    inquest q = {options, own, .selection = {&q.db, options->registry, &options->query}};
    kz_status status = investigate(&q);
    kz_free_regressions(&q.found);
    kz_close_database(&q.db);
    return status;
}

static const settings defaults;

#define FIELD(name) offsetof(settings, name)

static const kz_option own_options[] = {
    {"--device", "NAME", kz_text_option, FIELD(device),
     "only this model (H200), card (its UUID), or device of this host (cpu, 0)"},
    {"--commit", "ID", kz_text_option, FIELD(commit), "only slowdowns with this first bad commit"},
    {"--dirty", NULL, kz_flag_option, FIELD(dirty),
     "take in changed trees and the runs of compare --base"},
    {"--accept", NULL, kz_flag_option, FIELD(accept),
     "record that the selected confirmed regressions are intended"},
    {"--because", "TEXT", kz_label_option, FIELD(because), "the reason, kept with the acceptance"},
    {"--accepted", NULL, kz_flag_option, FIELD(accepted), "list the accepted ones too"},
    {"--revoke", NULL, kz_flag_option, FIELD(revoke), "take back the selected acceptances"},
    {"--remeasure", NULL, kz_flag_option, FIELD(remeasure),
     "print a bench command for each unconfirmed jump on this host"},
    {"--markdown", NULL, kz_flag_option, FIELD(markdown),
     "print the verdict and the slowdowns as a comment of at most 60 KB"},
    {0}};

KZ_COMMAND(
    regressions, .order = 90, .run = run, .arguments = KZ_SELECTION, .selects = true,
    .summary = "find the slowdowns in the history, and their causes",
    .description =
        "Looks for steps, drifts and erratic runs in the times of each variant, case, mode, card\n"
        "and label, in the order of their commits. Lists the slowdowns that still stand, and\n"
        "exits 1 if one is confirmed and not accepted. A jump that is too recent to be sure of\n"
        "is listed as unconfirmed.\n",
    .examples = "  kzoo regressions --label nightly\n"
                "  kzoo regressions OP/naive --commit 1f3a9c2 --accept --because 'exact rounding'\n"
                "  kzoo regressions --label nightly --remeasure | sh\n",
    .shared = "--db --label --json --load", KZ_OWN(own_options, defaults));
