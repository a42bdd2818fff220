#include "selftest/selftest.h"

#include "selftest/mutants.h"
#include "support/listener.h"

#include <math.h>
#include <stdlib.h>

const char *const kz_tolerance_names[KZ_TOLERANCES] = {"1e-4", "1e-2"};
static const double tolerances[KZ_TOLERANCES] = {1e-4, 1e-2};

typedef struct {
    kz_selftest_sink sink;
    const void *closure;
    kz_score *score;
    kz_plan *plan;
    const kz_case_plan *edge;
    kz_case_plan quick[2]; /* by the kind of device */
    kz_mutant_trials test;
    bool has_kind[2]; /* among the devices chosen */
    int left_out[2];  /* mutants, by the kind of device that they lack */
    int failed_controls;
} selftest;

/* A mutant that was named and has no device here goes to the first one, to be skipped. */
static kz_op_plan share_of(selftest *s, const kz_op_plan *op, int device) {
    kz_op_plan share = *op;
    share.trials.count = 0;
    for (int v = 0; v < op->trials.count; v++) {
        kz_planned_trial mutant = op->trials.items[v];
        const kz_registered *registered = &s->plan->registry->variants[mutant.variant];
        kz_device_kind kind = registered->variant->device;
        bool has_no_device = device == s->plan->first_device && !s->has_kind[kind];
        if (kz_runs_on(registered, kz_kind_of(device)) || (has_no_device && mutant.named))
            share.trials.items[share.trials.count++] = mutant;
        else
            s->left_out[kind] += has_no_device;
    }
    return share;
}

static void score_mutant(kz_mutant_result *mutant, double control_error, kz_score *score) {
    score->caught += mutant->check != NULL;
    score->survived += mutant->result.verdict == KZ_PASS;
    mutant->is_harmless = mutant->result.verdict == KZ_SKIP && mutant->result.variant->excused;
    score->skipped += mutant->result.verdict == KZ_SKIP && !mutant->is_harmless;
    score->unverified += mutant->result.verdict == KZ_UNVERIFIED;
    score->harmless += mutant->is_harmless;
    for (int t = 0; t < KZ_TOLERANCES; t++) {
        bool is_known = !isnan(mutant->allclose_error) && !(control_error > tolerances[t]);
        bool is_caught = mutant->allclose_error > tolerances[t];
        mutant->allclose[t] = !is_known   ? KZ_ALLCLOSE_UNKNOWN
                              : is_caught ? KZ_ALLCLOSE_CAUGHT
                                          : KZ_ALLCLOSE_MISSED;
        score->tried[t] += is_known;
        score->missed[t] += is_known && !is_caught;
    }
}

static void report_op(selftest *s, bool is_first) {
    kz_mutant_trials *test = &s->test;
    const kz_mutant_result *control = test->first_mutant > 0 ? test->results : NULL;
    for (int i = test->first_mutant; i < test->job.trials.count; i++)
        score_mutant(&test->results[i], control ? control->allclose_error : 0, s->score);
    s->sink(s->closure, &(kz_op_selftest){&s->plan->run.device, is_first, test->ordinary,
                                          test->results + test->first_mutant,
                                          test->job.trials.count - test->first_mutant});
    if (control && control->check) {
        s->failed_controls++;
        kz_tell(s->plan->listener,
                "the right variant of %s fails too, so its mutants prove nothing: %s",
                test->ordinary.op->name, control->result.detail);
    }
}

static kz_status run_device(selftest *s, int device) {
    KZ_TRY(kz_begin_run(s->plan, device, &(kz_sink){0}));
    for (int i = 0, reported = 0; i < s->edge->op_count; i++) {
        const char *name = s->plan->registry->ops[s->edge->ops[i].op]->name;
        kz_op_plan share = share_of(s, &s->edge->ops[i], device);
        if (share.trials.count == 0)
            continue;
        if (share.case_count == 0)
            return kz_fail(KZ_BAD_INPUT, "%s has mutants, and no edge cases to catch them", name);
        kz_tell_progress(s->plan->listener, i, s->edge->op_count, name);
        KZ_TRY(kz_run_mutants(s->plan, &share, &s->quick[kz_kind_of(device)].ops[i], &s->test));
        report_op(s, reported++ == 0);
    }
    return KZ_OK;
}

static kz_status conclude(const selftest *s) {
    kz_score *score = s->score;
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++)
        if (s->left_out[kind])
            kz_tell(s->plan->listener, "left out %d mutant%s for the %s", s->left_out[kind],
                    kz_plural(s->left_out[kind]), kind == KZ_DEVICE_CPU ? "CPU" : "GPU");
    score->is_final =
        score->caught + score->survived + score->skipped + score->unverified + score->harmless > 0;
    if (score->caught + score->survived == 0 && score->unverified)
        return kz_fail(KZ_ENVIRONMENT, "nothing was verified: no case could show a wrong result");
    if (score->caught + score->survived == 0)
        return kz_fail(KZ_ENVIRONMENT, score->is_final ? "every case was skipped"
                                                       : "no mutant that was selected runs here");
    return score->survived || score->skipped || s->failed_controls ? KZ_FAILED : KZ_OK;
}

static kz_status plan_and_run(selftest *s) {
    kz_plan *p = s->plan;
    if (p->choices.query.axis_count || p->choices.query.knob_count)
        return kz_fail(KZ_BAD_INPUT, "selftest takes patterns, not axes or knobs");
    /* One plan serves both kinds of device, and it is a GPU's that decides whether one is used. */
    s->edge = &p->cases[KZ_DEVICE_CUDA];
    KZ_TRY(kz_plan_mutants(p, KZ_SUITE_EDGE, KZ_DEVICE_CPU, &p->cases[KZ_DEVICE_CUDA]));
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++)
        KZ_TRY(kz_plan_mutants(p, KZ_SUITE_QUICK, kind, &s->quick[kind]));
    KZ_TRY(kz_finish_plan(p));
    /* Most mutants are for the CPU, and a GPU's presence must not hide them. */
    if (p->choices.device == KZ_DEFAULT_DEVICE)
        p->first_device = KZ_CPU_INDEX;
    s->has_kind[KZ_DEVICE_CPU] = p->first_device == KZ_CPU_INDEX;
    s->has_kind[KZ_DEVICE_CUDA] = p->last_device != KZ_CPU_INDEX;
    for (int device = p->first_device; device <= p->last_device; device++)
        KZ_TRY(run_device(s, device));
    return conclude(s);
}

kz_status kz_run_selftest(kz_harness *harness, const kz_request *request, kz_selftest_sink sink,
                          const void *closure, kz_score *score) {
    selftest *s = calloc(1, sizeof *s);
    if (!s)
        return kz_out_of_memory();
    s->sink = sink;
    s->closure = closure;
    s->score = score;
    kz_status status = kz_start_plan(harness, request, &s->plan);
    if (status == KZ_OK)
        status = plan_and_run(s);
    kz_plan_free(s->plan);
    kz_free_case_plan(&s->quick[KZ_DEVICE_CPU]);
    kz_free_case_plan(&s->quick[KZ_DEVICE_CUDA]);
    free(s);
    return status;
}
