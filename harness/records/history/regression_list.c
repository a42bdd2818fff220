#include "history/regression_list.h"

#include "history/detect.h"
#include "store/database.h"
#include "support/listener.h"

static kz_status is_selected(const kz_regression_list *l, kz_selection *selection,
                             const kz_series *s, bool *selected) {
    *selected = false;
    if (l->device && !kz_names_device(l->device, s->device, s->device_uuid))
        return KZ_OK;
    return kz_is_selected(selection, kz_series_trial(s), selected);
}

static kz_status take_series(void *closure, const kz_series *series) {
    kz_regression_list *l = closure;
    bool selected;
    KZ_TRY(is_selected(l, &l->selection, series, &selected));
    l->series_seen++;
    l->series_selected += selected;
    for (int i = 0; selected && i < series->step_count; i++)
        if (series->steps[i].persists)
            KZ_TRY(kz_add_slowdown(&l->regressions, series, i));
    return KZ_OK;
}

static kz_status count_unjudged(void *closure, const kz_series *series) {
    kz_regression_list *l = closure;
    const kz_observation *run = series->observations;
    /* In a copy, so that a pattern which selects only such series is still an error. */
    kz_selection selection = l->selection;
    bool selected;
    KZ_TRY(is_selected(l, &selection, series, &selected));
    if (selected && (!l->unjudged++ || strcmp(run->started_at, l->latest_unjudged.started_at) > 0))
        l->latest_unjudged = *run;
    return KZ_OK;
}

/* A GPU's number becomes its UUID. Numbers of more than two digits are models, such as 4090. */
static kz_status resolve_device(kz_regression_list *l) {
    if (l->device && strcmp(l->device, "all") == 0)
        l->device = NULL;
    if (!l->device || strlen(l->device) > 2 || l->device[strspn(l->device, "0123456789")])
        return KZ_OK;
    kz_word gpu = kz_format("%ld", strtol(l->device, NULL, 10));
    KZ_TRY(l->find_devices(l->closure, &l->devices));
    for (int i = 0; i < l->devices.count; i++)
        if (strcmp(l->devices.items[i].name.text, gpu.text) == 0) {
            l->device = l->devices.items[i].uuid.text;
            return KZ_OK;
        }
    return kz_fail(KZ_ENVIRONMENT, "this host has no GPU %s", gpu.text);
}

static kz_status explain_emptiness(const kz_regression_list *l) {
    const kz_query *query = l->selection.query;
    kz_field label = kz_text_value(l->label);
    int64_t runs = 0;
    KZ_TRY(kz_query_integer(&l->db, "SELECT count(*) FROM run WHERE label = ?1", &label, 1, &runs));
    if (label.present && runs == 0)
        return kz_fail(KZ_BAD_INPUT, "%s has no run with the label %s", l->db.path, label.text);
    if (l->series_seen > 0 && (l->device || query->axis_count || query->knob_count))
        return kz_fail(KZ_BAD_INPUT, "no series in %s has that device and those values",
                       l->db.path);
    return KZ_OK;
}

static bool is_wanted(const kz_regression_list *l, const kz_regression *r, const kz_slowdown *s) {
    if (l->commit && !kz_starts_with(s->first.commit_id, l->commit) &&
        !kz_starts_with(r->cases->last.commit_id, l->commit) &&
        !kz_starts_with(r->cases->first.commit_id, l->commit))
        return false;
    /* A jump of a run or two may be an outlier, whose acceptance could fall to a real step. */
    if (l->accept)
        return r->state == KZ_REGRESSION_CONFIRMED &&
               (s->step.confirmed || s->runs >= KZ_RUNS_TO_CONFIRM);
    bool accepted = r->state == KZ_REGRESSION_ACCEPTED;
    return l->revoke ? accepted : l->with_accepted || !accepted;
}

static kz_status keep_wanted(kz_regression_list *l) {
    kz_regressions *all = &l->regressions;
    kz_slowdown *slowdowns = all->slowdowns.items;
    KZ_TRY(kz_group_slowdowns(all));
    for (int i = 0; i < all->count; i++) {
        const kz_regression *r = &all->items[i];
        for (const kz_slowdown *s = r->cases; s < r->cases + r->count; s++)
            slowdowns[s - slowdowns].group = is_wanted(l, r, s) ? s->group : -1;
        l->counts[r->state] += r->state == KZ_REGRESSION_ACCEPTED && r->cases->group < 0;
    }
    int kept = 0;
    for (int i = 0; i < all->slowdowns.count; i++)
        if (slowdowns[i].group >= 0)
            slowdowns[kept++] = slowdowns[i];
    all->slowdowns.count = kept;
    return kz_group_slowdowns(all);
}

static kz_status store_acceptances(const kz_database *db, void *closure) {
    static const char sql[] =
        "UPDATE result SET accepted_because = ?2,"
        " accepted_at = CASE WHEN ?3 THEN strftime('%Y-%m-%dT%H:%M:%fZ', 'now') END WHERE id = ?1";
    kz_regression_list *l = closure;
    for (int i = 0; i < l->regressions.slowdowns.count; i++) {
        kz_slowdown *s = &l->regressions.slowdowns.items[i];
        s->step.accepted = l->accept;
        s->accepted_result = l->accept ? s->last.result : s->accepted_result;
        KZ_TRY(
            kz_query_rows(db, sql,
                          KZ_FIELDS(kz_integer_value(s->accepted_result), kz_text_value(l->because),
                                    kz_integer_value(l->accept ? 1 : 0)),
                          NULL, NULL));
    }
    return kz_group_slowdowns(&l->regressions);
}

kz_status kz_list_regressions(kz_regression_list *l, const char *path) {
    bool amends = l->accept || l->revoke;
    KZ_TRY(kz_open_database(&l->db, path, amends ? KZ_TO_AMEND : KZ_TO_READ));
    KZ_TRY(resolve_device(l));
    l->history = (kz_history){&l->db, l->label, l->with_dirty, count_unjudged};
    KZ_TRY(kz_scan_history(&l->history, take_series, l));
    if (l->series_selected == 0)
        KZ_TRY(explain_emptiness(l));
    KZ_TRY(kz_check_patterns(&l->selection));
    KZ_TRY(keep_wanted(l));
    if (amends && l->regressions.count == 0)
        kz_tell(l->listener, "no %s regression matches", l->accept ? "confirmed" : "accepted");
    else if (amends)
        KZ_TRY(kz_transact(&l->db, store_acceptances, l));
    for (int i = 0; i < l->regressions.count; i++)
        l->counts[l->regressions.items[i].state]++;
    return KZ_OK;
}

void kz_free_regression_list(kz_regression_list *l) {
    kz_free_regressions(&l->regressions);
    kz_free_history(&l->history);
    free(l->devices.items);
    kz_close_database(&l->db);
}
