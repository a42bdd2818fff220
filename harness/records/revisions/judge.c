/* Whether a commit has the fault that a bisection seeks. */
#include "revisions/bisection.h"

#include <math.h>

/* A wrong answer sends a bisection astray for good, so doubt is worth this many times the rounds.
 */
enum { MOST_ATTEMPTS = 3 };

static kz_status name_case(kz_key *name, const kz_compared *row) {
    const char *texts[] = {row->trial.op, row->trial.variant, row->trial.params, row->trial.knobs,
                           row->sides[1].device_uuid};
    return kz_set_key(name, texts, KZ_COUNT(texts));
}

static bool is_clearly_slower(const kz_comparison *c, const kz_compared *row) {
    return row->change == KZ_SLOWER && row->ratio.low > 1 + c->threshold;
}

static bool has_clear_slowdown(const kz_comparison *c) {
    for (int i = 0; i < c->rows.count; i++)
        if (is_clearly_slower(c, &c->rows.items[i]))
            return true;
    return false;
}

static bool may_be_slower(const kz_comparison *c) {
    for (int i = 0; i < c->rows.count; i++) {
        const kz_compared *row = &c->rows.items[i];
        if (row->ratio.ratio > 1 + c->threshold && row->ratio.low <= 1 + c->threshold)
            return true;
    }
    return false;
}

kz_status kz_find_fault(kz_turns *turns, kz_fault *fault) {
    const kz_comparison *c = &turns->comparison;
    for (int attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
        KZ_TRY(kz_take_turns(turns));
        if (c->counts[KZ_BROKEN] || has_clear_slowdown(c) || !may_be_slower(c))
            break;
    }
    kz_status status = kz_conclude_comparison(c);
    if (status != KZ_FAILED)
        return status;
    fault->kind = c->counts[KZ_BROKEN] ? KZ_COMMIT_WRONG : KZ_COMMIT_SLOWER;
    /* Beside a clear slowdown, a marginal one would add only its noise. */
    bool only_clear = fault->kind == KZ_COMMIT_SLOWER && has_clear_slowdown(c);
    const kz_compared *rows = c->rows.items;
    for (int i = 0; i < c->rows.count && rows[i].change == rows[0].change; i++) {
        if (only_clear && !is_clearly_slower(c, &rows[i]))
            continue;
        KZ_TRY(KZ_ADD(&fault->cases,
                      (kz_faulty_case){{0}, rows[i].ratio.ratio, !rows[i].sides[0].passed}));
        KZ_TRY(name_case(&fault->cases.items[fault->cases.count - 1].name, &rows[i]));
    }
    return KZ_OK;
}

void kz_free_fault(kz_fault *fault) {
    for (int i = 0; i < fault->cases.count; i++)
        free(fault->cases.items[i].name.bytes);
    free(fault->cases.items);
    *fault = (kz_fault){0};
}

static const kz_faulty_case *find_case(const kz_fault *fault, const kz_compared *row) {
    kz_key name = {0};
    const kz_faulty_case *found = NULL;
    bool is_named = name_case(&name, row) == KZ_OK;
    for (int i = 0; is_named && !found && i < fault->cases.count; i++)
        found = kz_compare_keys(&fault->cases.items[i].name, &name) == 0 ? &fault->cases.items[i]
                                                                         : NULL;
    free(name.bytes);
    return found;
}

typedef struct {
    int broken, compared, surely_slower, slower, near_bad, doubtful;
    double ratio;
} tally;

/* A case is beyond doubt if it is slower, and nearer to the bad commit's time than to the good
 * one's; or if it is not slower, and cannot be as slow as the bad commit. */
static void count_times(tally *t, const kz_compared *row, double bad_ratio, double threshold) {
    kz_ratio r = row->ratio;
    bool is_slower = row->change == KZ_SLOWER;
    bool is_near_bad = r.ratio >= fmax(sqrt(bad_ratio), 1 + threshold);
    t->surely_slower += is_slower && is_near_bad;
    t->slower += is_slower;
    t->near_bad += is_near_bad;
    t->doubtful += is_slower || is_near_bad || r.high >= bad_ratio;
    t->ratio = fmax(t->ratio, r.ratio);
}

static tally count(const kz_comparison *c, const kz_fault *fault) {
    tally t = {0};
    /* A new case need not pass for a commit to be good: it may not have been written yet. */
    for (int i = 0; i < fault->cases.count; i++)
        t.compared += fault->cases.items[i].is_new;
    for (int i = 0; i < c->rows.count; i++) {
        const kz_compared *row = &c->rows.items[i];
        const kz_faulty_case *at_bad = find_case(fault, row);
        if (!at_bad)
            continue;
        t.broken += row->change == KZ_BROKEN;
        if (at_bad->is_new) {
            t.compared -= row->fails_on_both;
        } else if (fault->kind == KZ_COMMIT_WRONG) {
            t.compared += row->sides[1].passed;
        } else if (row->ratio.ratio > 0) {
            t.compared++;
            count_times(&t, row, at_bad->ratio, c->threshold);
        }
    }
    return t;
}

kz_status kz_judge_commit(kz_turns *turns, const kz_fault *fault, kz_commit_verdict *verdict,
                          double *ratio) {
    tally t = {0};
    for (int attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
        KZ_TRY(kz_take_turns(turns));
        t = count(&turns->comparison, fault);
        if (t.broken || t.surely_slower || !t.doubtful)
            break;
    }
    *ratio = t.ratio;
    /* If doubt remains, the nearer end is the better guess. */
    bool is_slower = t.slower > 0 || 2 * t.near_bad > t.compared;
    *verdict = t.broken     ? KZ_COMMIT_WRONG
               : is_slower  ? KZ_COMMIT_SLOWER
               : t.compared ? KZ_COMMIT_GOOD
                            : KZ_COMMIT_UNTESTABLE;
    return KZ_OK;
}
