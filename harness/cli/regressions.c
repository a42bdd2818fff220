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
    bool dirty, accepted, accept, revoke, remeasure;
} settings;

typedef struct {
    const kz_options *options;
    const settings *own;
    kz_database db;
    kz_selection selection;
    const char *device;
    kz_word card;
    kz_regressions found;
    int visited, hidden;
} inquest;

static kz_status take_series(void *closure, const kz_series *series) {
    inquest *q = closure;
    bool selected = false;
    q->visited++;
    if (!q->device || kz_names_device(q->device, series->device, series->device_uuid))
        KZ_TRY(kz_is_selected(
            &q->selection, (kz_subject){series->op, series->variant, series->params, series->knobs},
            &selected));
    return selected ? kz_add_slowdowns(&q->found, series) : KZ_OK;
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

/* Someone whose tree has changes would otherwise wonder where the latest run went. */
static kz_status mention_dirty(const inquest *q) {
    static const char sql[] =
        "SELECT " KZ_IS_DIRTY_SQL
        " FROM run WHERE (?1 IS NULL OR label = ?1) AND NOT " KZ_IS_COMPARISON_SQL
        " ORDER BY started_at DESC LIMIT 1";
    kz_field label = kz_text_field("", q->options->label);
    int64_t is_dirty = 0;
    KZ_TRY(kz_query_integer(&q->db, sql, &label, 1, &is_dirty));
    if (is_dirty && !q->own->dirty)
        kz_notice("the latest run is of a changed tree, and is left out; --dirty takes it in");
    return KZ_OK;
}

static bool is_wanted(const inquest *q, const kz_regression *entry, const kz_slowdown *s) {
    const settings *own = q->own;
    if (own->commit && !kz_starts_with(s->commit_id, own->commit) &&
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
            q->hidden += i == 0 && e->accepted && s->entry < 0;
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
        s->marked_result = q->own->accept ? s->first_result : s->marked_result;
        const kz_field fields[] = {kz_integer_field("", true, s->marked_result),
                                   kz_text_field("", q->own->because),
                                   kz_integer_field("", true, q->own->accept)};
        KZ_TRY(kz_query_often(db, sql, fields, KZ_COUNT(fields), NULL, NULL));
    }
    return kz_group_slowdowns(&q->found);
}

static kz_status list(inquest *q) {
    const settings *own = q->own;
    kz_regressions *r = &q->found;
    int red = 0, unconfirmed = 0, accepted = q->hidden;
    for (int i = 0; i < r->entry_count; i++) {
        const kz_regression *entry = &r->entries[i];
        ++*(entry->accepted ? &accepted : entry->confirmed ? &red : &unconfirmed);
        if (!q->options->json)
            KZ_TRY(kz_print_regression(&q->db, entry));
    }
    FILE *out = q->options->json ? stderr : stdout;
    if (!q->options->json && r->entry_count > 0 && !r->entries[r->entry_count - 1].confirmed)
        fprintf(out, "\n");
    if (q->options->json)
        kz_print_slowdowns_json(r);
    if (own->accept || own->revoke) {
        fprintf(out, "%d regression%s %s\n", r->entry_count, kz_plural(r->entry_count),
                own->accept ? "accepted" : "no longer accepted");
        return KZ_OK;
    }
    fprintf(out, "%d regression%s, %d unconfirmed, %d accepted in %d series\n", red, kz_plural(red),
            unconfirmed, accepted, r->series_count);
    return red > 0 ? KZ_FAILED : KZ_OK;
}

static kz_status investigate(inquest *q) {
    const kz_options *options = q->options;
    const settings *own = q->own;
    const char *path = kz_database_path(options);
    KZ_TRY(own->accept || own->revoke ? kz_open_to_amend(&q->db, path)
                                      : kz_open_database(&q->db, path, false));
    KZ_TRY(choose_device(q));
    KZ_TRY(mention_dirty(q));
    KZ_TRY(
        kz_scan_history(&q->db, (kz_history_filter){options->label, own->dirty}, take_series, q));
    if (q->found.series_count == 0)
        KZ_TRY(explain_emptiness(q));
    KZ_TRY(kz_check_patterns(&q->selection));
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
     "take in changed trees and the runs of make compare"},
    {"--accept", NULL, kz_flag_option, FIELD(accept),
     "record that the selected confirmed regressions are intended"},
    {"--because", "TEXT", kz_label_option, FIELD(because), "the reason, kept with the acceptance"},
    {"--accepted", NULL, kz_flag_option, FIELD(accepted), "list the accepted ones too"},
    {"--revoke", NULL, kz_flag_option, FIELD(revoke), "take back the selected acceptances"},
    {"--remeasure", NULL, kz_flag_option, FIELD(remeasure),
     "print a bench command for each unconfirmed jump on this host"},
    {0}};

KZ_COMMAND(
    regressions, .order = 90, .run = run, .arguments = KZ_SELECTION, .selects = true,
    .summary = "find the slowdowns in the history, and their causes",
    .description =
        "Looks for steps in the times of each variant, case, mode, card and label. Lists the\n"
        "slowdowns that still stand, and exits 1 if one is confirmed and not accepted. A jump\n"
        "that is too recent to be sure of is listed as unconfirmed.\n",
    .examples = "  kzoo regressions --label nightly\n"
                "  kzoo regressions OP/naive --commit 1f3a9c2 --accept --because 'exact rounding'\n"
                "  kzoo regressions --label nightly --remeasure | sh\n",
    .shared = "--db --label --json --load", KZ_OWN(own_options, defaults));
