/* A result in words, as both wings write it. */
#ifndef KZOO_MODEL_RESULTS_H
#define KZOO_MODEL_RESULTS_H

#include "model/query.h"
#include "support/json.h"

#include <kzoo/harness.h>

enum { KZ_EXPLANATION_SIZE = KZ_DETAIL_SIZE + KZ_COMMAND_SIZE + 16 };

/* The result's detail. A failure's ends with the command that repeats it. */
void kz_explain(const kz_result *result, char text[KZ_EXPLANATION_SIZE]);

/* "pass" or "fail", or NULL if the result has no verdict of a problem's own check. */
const char *kz_own_verdict(const kz_result *result);

/* Whether the metric belongs to that check, and so is for the store alone. */
bool kz_is_of_own_check(const kz_metric *metric);

int64_t kz_trial_count(const kz_totals *totals);

/* "3 passed, 0 failed, 1 skipped", and then those that are unverified, if there are any. */
void kz_append_totals(const kz_totals *totals, char *text, size_t size);

/* KZ_BAD_INPUT unless the text is short and plain enough to be stored as a label or a commit. */
kz_status kz_check_label(const char *option, const char *text);

/* A failure as it was stored. Its values are as they would be typed. */
typedef struct {
    kz_members axes, knobs;
    uint64_t seed;
    const char *detail;
} kz_stored_failure;

typedef kz_status (*kz_failure_visitor)(void *closure, const kz_stored_failure *failure);

/* Visits up to `most` of a variant's latest failures, the shrunk ones first. */
typedef kz_status (*kz_failure_source)(void *store, const kz_variant *variant, int most,
                                       kz_failure_visitor visit, void *closure);

#endif
