#include "revisions/judge.h"

#include "history/pairs.h"
#include "support/arrays.h"

#include <math.h>
#include <stdlib.h>

/* A wrong answer sends a bisection astray for good, so doubt is worth this many times the rounds.
 */
enum { MOST_ATTEMPTS = 3 };

/* From sqlite3_malloc. */
static char *name_of(const kz_compared *row) {
    return sqlite3_mprintf("%s/%s %s %s %s", row->subject.op, row->subject.variant,
                           row->subject.params, row->subject.knobs, row->sides[1].device_uuid);
}

static bool is_clearly_slower(const kz_comparison *c, const kz_compared *row) {
    return row->change == KZ_SLOWER && row->ratio.low > 1 + c->threshold;
}

static bool has_clear_slowdown(const kz_comparison *c) {
    for (int i = 0; i < c->count; i++)
        if (is_clearly_slower(c, &c->rows[i]))
            return true;
    return false;
}

static bool may_be_slower(const kz_comparison *c) {
    for (int i = 0; i < c->count; i++) {
        const kz_compared *row = &c->rows[i];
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
    for (int i = 0; i < c->count && c->rows[i].change == c->rows[0].change; i++) {
        if (only_clear && !is_clearly_slower(c, &c->rows[i]))
            continue;
        KZ_TRY(kz_grow(&fault->cases, fault->count, sizeof *fault->cases));
        char *name = name_of(&c->rows[i]);
        if (!name)
            return kz_out_of_memory();
        fault->cases[fault->count++] = (struct kz_symptom){name, c->rows[i].ratio.ratio,
                                                           !kz_is_pass(c->rows[i].sides[0].status)};
    }
    return KZ_OK;
}

void kz_free_fault(kz_fault *fault) {
    for (int i = 0; i < fault->count; i++)
        sqlite3_free(fault->cases[i].name);
    free(fault->cases);
    *fault = (kz_fault){0};
}

static const struct kz_symptom *symptom_of(const kz_fault *fault, const kz_compared *row) {
    char *name = name_of(row);
    const struct kz_symptom *found = NULL;
    for (int i = 0; name && !found && i < fault->count; i++)
        found = strcmp(fault->cases[i].name, name) == 0 ? &fault->cases[i] : NULL;
    sqlite3_free(name);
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
    for (int i = 0; i < fault->count; i++)
        t.compared += fault->cases[i].is_new;
    for (const kz_compared *row = c->rows; row < c->rows + c->count; row++) {
        const struct kz_symptom *symptom = symptom_of(fault, row);
        if (!symptom)
            continue;
        t.broken += row->change == KZ_BROKEN;
        if (symptom->is_new) {
            t.compared -= row->fails_on_both;
        } else if (fault->kind == KZ_COMMIT_WRONG) {
            t.compared += kz_is_pass(row->sides[1].status);
        } else if (row->ratio.ratio > 0) {
            t.compared++;
            count_times(&t, row, symptom->ratio, c->threshold);
        }
    }
    return t;
}

kz_status kz_judge_commit(kz_turns *turns, const kz_fault *fault, kz_finding *finding,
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
    *finding = t.broken     ? KZ_COMMIT_WRONG
               : is_slower  ? KZ_COMMIT_SLOWER
               : t.compared ? KZ_COMMIT_GOOD
                            : KZ_COMMIT_UNTESTABLE;
    return KZ_OK;
}
