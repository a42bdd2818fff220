/* From a variant's first failure to a small one that a single command repeats. */
#include "handle/dumps.h"
#include "handle/results.h"
#include "support/listener.h"
#include "sweep/device.h"
#include "sweep/shrink.h"

enum { SHRINKING_SECONDS = 60 };

typedef struct {
    kz_plan *plan;
    kz_trial_result latest;
    kz_trial_result *failure; /* the last one seen */
    bool apart;               /* each try gets a new worker */
} retry;

static kz_status take_result(void *closure, const kz_trial_result *result) {
    ((retry *)closure)->latest = *result;
    return KZ_OK;
}

static kz_status take_sanitized(void *closure, const kz_job *job, const kz_trial_result *results,
                                uint64_t tag) {
    return take_result(closure, results);
}

static kz_status fails(void *closure, const kz_job *job, bool *failed) {
    retry *p = closure;
    kz_plan *plan = p->plan;
    if (plan->sanitizer) {
        kz_case_sink sink = {take_sanitized, p};
        KZ_TRY(kz_run_sanitized(plan->sanitizer, job, 0, sink));
        KZ_TRY(kz_settle_sanitized(plan->sanitizer, sink));
    } else {
        if (p->apart)
            kz_runner_close(&plan->harness->runner);
        KZ_TRY(kz_runner_run(&plan->harness->runner, job, (kz_result_sink){take_result, p}));
    }
    *failed = kz_is_failure(p->latest.verdict);
    if (*failed)
        *p->failure = p->latest;
    return KZ_OK;
}

/* One worker serves all the tries, since a new one is slow to start on a GPU. But the command that
 * repeats the failure starts afresh, so if the smallest case fails only after others have run, the
 * search is made again with a new worker for each try. */
static kz_status shrink(kz_plan *plan, kz_variant_sweep *variant, bool *repeats) {
    const kz_registry *registry = plan->registry;
    retry p = {plan, .failure = &variant->found, .apart = true};
    KZ_TRY(fails(&p, &variant->job, repeats));
    if (!*repeats)
        return KZ_OK;
    kz_variant_sweep first = *variant;
    kz_failure_test test = {fails, &p, kz_seconds() + SHRINKING_SECONDS};
    p.apart = false;
    KZ_TRY(kz_shrink(registry, &variant->job, test));
    p.apart = true;
    bool confirmed = plan->sanitizer || variant->found.verdict != KZ_FAIL; /* ends its worker */
    if (!confirmed)
        KZ_TRY(fails(&p, &variant->job, &confirmed));
    if (confirmed)
        return KZ_OK;
    *variant = first;
    test.deadline = kz_seconds() + SHRINKING_SECONDS;
    return kz_shrink(registry, &variant->job, test);
}

static kz_status dump(kz_plan *plan, kz_variant_sweep *variant) {
    retry p = {plan, .failure = &variant->found, .apart = true};
    bool failed;
    kz_order_dump(plan, &variant->job, true);
    return fails(&p, &variant->job, &failed);
}

kz_status kz_shrink_failure(kz_plan *plan, const kz_sweep_sink *sink, kz_variant_sweep *variant) {
    /* Under a sanitizer the search may take minutes, and the job be killed before it ends. */
    kz_tell(plan->listener, "%s/%s fails (%s); looking for a smaller case", variant->op->op->name,
            variant->summary->variant->name, variant->found.findings.detail);
    bool repeats = true;
    kz_status status = shrink(plan, variant, &repeats);
    if (status == KZ_OK && plan->request.dump)
        status = dump(plan, variant);
    variant->shrunk = true;

    kz_result *result = &variant->result;
    kz_describe_result(plan, &variant->job, &variant->found, UINT32_MAX, result);
    result->detail[0] = '\0';
    kz_append(result->detail, sizeof result->detail, "%s%s",
              repeats ? "shrunk: " : "failed once, but not again by itself: ",
              variant->found.findings.detail);
    KZ_TRY(sink->shrunk(sink->results.closure, result));
    KZ_TRY(kz_finish_dump(plan, &variant->job, &variant->found));
    return status;
}
