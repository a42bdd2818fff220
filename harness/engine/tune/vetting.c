/* The last checks of a setting that is about to win. The final cannot make them, since its settings
 * share a process and a case. */
#include "tune/contest.h"

#include <kzoo/tuned.h>

typedef struct {
    kz_contest *contest;
    kz_contender *contender;
    const int64_t *knobs;
    bool passed;
} vetting;

static kz_status keep(void *kept, const kz_trial_result *result) {
    *(kz_trial_result *)kept = *result;
    return KZ_OK;
}

/* It may decline any case but the one that is tuned. */
static kz_status check_on(vetting *v, const kz_planned_case *edge) {
    kz_contest *t = v->contest;
    kz_runner *runner = &t->plan->harness->runner;
    kz_trial_result result;
    kz_start_job(t, (kz_effort){0});
    t->job.purpose = KZ_CHECK;
    if (edge)
        kz_make_job(&(kz_op_plan){t->op->op}, &edge->c, &t->job);
    kz_enter(t, v->contender, v->knobs);
    runner->patience.launch_seconds = t->plan->request.timeout;
    KZ_TRY(kz_runner_run(runner, &t->job, (kz_result_sink){keep, &result}));
    v->passed = edge ? !kz_is_failure(result.verdict) : result.verdict == KZ_PASS;
    if (v->passed)
        return KZ_OK;
    kz_findings findings = {0};
    kz_append(findings.detail, sizeof findings.detail, edge ? "on " : "alone in a new process");
    if (edge)
        kz_append_axes(&edge->c, edge->stated, findings.detail, sizeof findings.detail);
    kz_append(findings.detail, sizeof findings.detail, ", %s", result.findings.detail);
    result.findings = findings;
    return kz_note_result(t, &result);
}

/* libkzoo gives a winner to calls with any data and alignment, and the zoo's own checks of those
 * have only the default knobs. */
static kz_status check_on_edge_cases(vetting *v) {
    kz_contest *t = v->contest;
    kz_vetted setting = {v->contender->variant};
    memcpy(setting.knobs, v->knobs, sizeof setting.knobs);
    for (const kz_vetted *s = t->vetted.items; s && s < t->vetted.items + t->vetted.count; s++)
        if (s->variant == setting.variant && memcmp(s->knobs, v->knobs, sizeof s->knobs) == 0)
            return KZ_OK;
    const kz_variant *variant = v->contender->subject.registered->variant;
    kz_word pattern = kz_format("%s/%s", variant->op, variant->name);
    kz_query query = {{pattern.text}, .pattern_count = 1};
    kz_case_plan edges;
    kz_show_progress(t, "edge cases");
    kz_status status = kz_plan_cases(t->plan->registry, &query, KZ_SUITE_EDGE,
                                     t->plan->run.device.kind, t->c->seed, &edges);
    for (const kz_op_plan *op = edges.ops; op && op < edges.ops + edges.op_count; op++)
        for (int i = 0; op->op == t->op->op && i < op->case_count; i++)
            if (status == KZ_OK && v->passed)
                status = check_on(v, &op->cases[i]);
    kz_free_case_plan(&edges);
    return status == KZ_OK && v->passed ? KZ_ADD(&t->vetted, setting) : status;
}

kz_status kz_vet(kz_contest *t, kz_contender *contender, const int64_t *knobs, bool *passed) {
    vetting v = {t, contender, knobs};
    /* Another setting may have set up what this one needs, such as a table or a kernel's limit on
     * shared memory. */
    kz_runner_close(&t->plan->harness->runner);
    KZ_TRY(check_on(&v, NULL));
    if (v.passed && kz_library_hash(contender->subject.registered->variant))
        KZ_TRY(check_on_edge_cases(&v));
    *passed = v.passed;
    return KZ_OK;
}
