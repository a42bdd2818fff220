#include "model/results.h"

#include "support/utf8.h"

#include <inttypes.h>

const char *kz_verdict_name(kz_verdict verdict) {
    static const char *const names[KZ_VERDICTS] = {"pass",    "fail", "crash",
                                                   "timeout", "skip", "unverified"};
    return names[verdict];
}

void kz_explain(const kz_result *result, char text[KZ_EXPLANATION_SIZE]) {
    text[0] = '\0';
    kz_append(text, KZ_EXPLANATION_SIZE, "%s%s%s", result->detail,
              result->repeat[0] ? "; repeat: " : "", result->repeat);
}

const char *kz_own_verdict(const kz_result *result) {
    for (int m = 0; m < result->metric_count; m++)
        if (strcmp(result->metrics[m].name, "own_check") == 0)
            return result->metrics[m].value > 0 ? "pass" : "fail";
    return NULL;
}

bool kz_is_of_own_check(const kz_metric *metric) {
    return kz_starts_with(metric->name, "own_");
}

int64_t kz_trial_count(const kz_totals *totals) {
    return totals->passed + totals->failed + totals->skipped + totals->unverified;
}

void kz_append_totals(const kz_totals *totals, char *text, size_t size) {
    kz_append(text, size, "%" PRId64 " passed, %" PRId64 " failed, %" PRId64 " skipped",
              totals->passed, totals->failed, totals->skipped);
    if (totals->unverified)
        kz_append(text, size, ", %" PRId64 " unverified", totals->unverified);
}

kz_status kz_check_label(const char *option, const char *text) {
    enum { LONGEST = 200 };
    if (!*text || strlen(text) > LONGEST || !kz_is_plain_text(text))
        return kz_fail(KZ_BAD_INPUT, "%s takes up to %d bytes of UTF-8, with no control characters",
                       option, LONGEST);
    return KZ_OK;
}
