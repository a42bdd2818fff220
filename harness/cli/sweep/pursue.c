/* From a variant's first failure to a small one that a single command repeats. */
#include "cli/console.h"
#include "cli/sweep/sweeper.h"
#include "sweep/shrink.h"

#include <string.h>

enum { SHRINKING_SECONDS = 60 };

typedef struct {
    kz_campaign *campaign;
    kz_trial_result latest;
    kz_trial_result *failure; /* the last one seen */
    bool apart;               /* each try gets a new worker */
} pursuit;

static kz_status take_result(void *closure, const kz_trial_result *result) {
    ((pursuit *)closure)->latest = *result;
    return KZ_OK;
}

static kz_status take_sanitized(void *closure, const kz_job *job, const kz_trial_result *results,
                                uint64_t tag) {
    return take_result(closure, results);
}

static kz_status fails(void *closure, const kz_job *job, bool *failed) {
    pursuit *p = closure;
    kz_campaign *c = p->campaign;
    if (c->sanitizer) {
        kz_case_sink sink = {take_sanitized, p};
        KZ_TRY(kz_run_sanitized(c->sanitizer, job, 0, sink));
        KZ_TRY(kz_settle_sanitized(c->sanitizer, sink));
    } else {
        if (p->apart)
            kz_runner_close(&c->runner);
        KZ_TRY(kz_runner_run(&c->runner, job, (kz_result_sink){take_result, p}));
    }
    *failed = kz_is_failure(p->latest.verdict);
    if (*failed)
        *p->failure = p->latest;
    return KZ_OK;
}

/* One worker serves all the tries, since a new one is slow to start on a GPU. But the command that
 * repeats the failure starts afresh, so if the smallest case fails only after others have run, the
 * search is made again with a new worker for each try. */
static kz_status shrink(kz_campaign *c, kz_standing *standing, bool *repeats) {
    const kz_registry *registry = c->options->registry;
    pursuit p = {c, .failure = &standing->result, .apart = true};
    KZ_TRY(fails(&p, &standing->job, repeats));
    if (!*repeats)
        return KZ_OK;
    kz_standing first = *standing;
    kz_prober prober = {fails, &p, kz_seconds() + SHRINKING_SECONDS};
    p.apart = false;
    KZ_TRY(kz_shrink(registry, &standing->job, prober));
    p.apart = true;
    bool confirmed = c->sanitizer || standing->result.verdict != KZ_FAIL; /* ends its worker */
    if (!confirmed)
        KZ_TRY(fails(&p, &standing->job, &confirmed));
    if (confirmed)
        return KZ_OK;
    *standing = first;
    prober.deadline = kz_seconds() + SHRINKING_SECONDS;
    return kz_shrink(registry, &standing->job, prober);
}

static kz_status dump(kz_campaign *c, kz_standing *standing) {
    pursuit p = {c, .failure = &standing->result, .apart = true};
    bool failed;
    kz_order_dump(&c->dumps, &standing->job, true);
    return fails(&p, &standing->job, &failed);
}

static void print_failure(const kz_outcome *outcome) {
    const kz_variant *variant = kz_variant_of(outcome, 0);
    char command[KZ_EXPLANATION_SIZE] = "";
    kz_append_repeat(outcome, outcome->results, command, sizeof command);
    kz_clear_progress();
    printf("\n%s%s%s %s/%s\n    %s\n    repeat: %s\n", kz_style_code(KZ_RED),
           kz_verdict_name(outcome->results->verdict), kz_style_code(KZ_PLAIN), variant->op,
           variant->name, outcome->results->findings.detail, command);
    fflush(stdout);
}

kz_status kz_pursue_failure(kz_campaign *campaign, kz_standing *standing) {
    const kz_options *options = campaign->options;
    kz_outcome outcome = {options, &campaign->runner.info, &standing->job, &standing->result};
    const kz_variant *variant = kz_variant_of(&outcome, 0);
    /* Under a sanitizer the search may take minutes, and the job be killed before it ends. */
    kz_notice("%s/%s fails (%s); looking for a smaller case", variant->op, variant->name,
              standing->result.findings.detail);
    bool repeats = true;
    kz_status status = shrink(campaign, standing, &repeats);
    if (status == KZ_OK && options->dump)
        status = dump(campaign, standing);
    standing->shrunk = true;

    char *detail = standing->result.findings.detail, found[KZ_DETAIL_SIZE];
    memcpy(found, detail, sizeof found);
    detail[0] = '\0';
    kz_append(detail, KZ_DETAIL_SIZE, "%s%s",
              repeats ? "shrunk: " : "failed once, but not again by itself: ", found);
    if (!options->json)
        print_failure(&outcome);
    KZ_TRY(kz_keep_result(campaign, &standing->job, &standing->result, true));
    campaign->counts[standing->result.verdict]--; /* it was counted when it was first seen */
    return status;
}
