#include "selftest/mutants.h"

#include "cases/ordinary.h"
#include "handle/results.h"
#include "load/python_ops.h"
#include "verify/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Planning ---- */

static kz_status require_mutants(const kz_registry *registry, const kz_case_plan *plan) {
    for (int i = 0; i < plan->op_count; i++)
        for (int v = 0; v < plan->ops[i].trials.count; v++) {
            const kz_variant *variant =
                registry->variants[plan->ops[i].trials.items[v].variant].variant;
            if (variant->role != KZ_MUTANT)
                return kz_fail(KZ_BAD_INPUT, "%s/%s is not a mutant; `check` verifies it",
                               variant->op, variant->name);
        }
    return KZ_OK;
}

/* Patterns pass over mutants, so they are shown a registry in which those and the other variants
 * have changed places. */
kz_status kz_plan_mutants(const kz_plan *plan, kz_suite suite, kz_device_kind device,
                          kz_case_plan *cases) {
    const kz_registry *registry = plan->registry;
    kz_registered *registered = calloc((size_t)registry->variant_count + 1, sizeof *registered);
    kz_variant *variants = calloc((size_t)registry->variant_count + 1, sizeof *variants);
    kz_status status = registered && variants ? KZ_OK : kz_out_of_memory();
    for (int e = 0; e < registry->variant_count && status == KZ_OK; e++) {
        registered[e] = registry->variants[e];
        variants[e] = *registered[e].variant;
        variants[e].role = variants[e].role == KZ_MUTANT ? KZ_NAIVE : KZ_MUTANT;
        registered[e].variant = &variants[e];
    }
    kz_registry exchanged = *registry;
    exchanged.variants = registered;
    if (status == KZ_OK)
        status = kz_plan_cases(&exchanged, &plan->choices.query, suite, device, plan->request.seed,
                               cases);
    free(registered);
    free(variants);
    return status == KZ_OK ? require_mutants(registry, cases) : status;
}

static kz_status list_trials(const kz_runner *runner, const kz_op_plan *plan,
                             kz_mutant_trials *test) {
    const kz_registry *registry = runner->registry;
    const char *op = registry->ops[plan->op]->name;
    const char *control = kz_is_python_op(registry->ops[plan->op]) ? "reference"
                          : runner->info.kind == KZ_DEVICE_CPU     ? "cpu"
                                                                   : "naive";
    kz_trial_list *trials = &test->job.trials;
    for (int e = 0; e < registry->variant_count && trials->count == 0; e++) {
        const kz_variant *variant = registry->variants[e].variant;
        if (strcmp(variant->op, op) == 0 && strcmp(variant->name, control) == 0 &&
            variant->role != KZ_MUTANT && kz_runs_on(&registry->variants[e], runner->info.kind)) {
            trials->items[trials->count++].variant = e;
            kz_default_knobs(variant, trials->items[0].knobs);
        }
    }
    test->first_mutant = trials->count;
    if (trials->count + plan->trials.count > KZ_MAX_TRIALS)
        return kz_fail(KZ_BAD_INPUT, "more than %d mutants of %s", KZ_MAX_TRIALS - 1, op);
    for (int v = 0; v < plan->trials.count; v++)
        trials->items[trials->count++] = plan->trials.items[v];
    return KZ_OK;
}

/* ---- Naming the check ---- */

/* What the detail says, in the words of verify/. The first row that fits wins. */
static const char *const checks[][2] = {{"did not launch", "launch"},
                                        {"asks for a workspace", "launch"},
                                        {"never joins it", "stream"},
                                        {"modified its input", "input"},
                                        {"of its guard zone", "guard"},
                                        {"wrote into the padding", "padding"},
                                        {"declares itself deterministic", "determinism"},
                                        {"remembers its results", "cache"},
                                        {"is faster than memory", "bandwidth"},
                                        {"during timing, ", "timed"},
                                        {"in a timed sample ", "timed"},
                                        {"on its second launch, ", "relaunch"},
                                        {"on the workspace that it left, ", "relaunch"},
                                        {"on new inputs, ", "new_inputs"},
                                        {"on a probe's inputs, ", "probe"},
                                        {", still poisoned", "poison"},
                                        {", bound 0; ", "exact"},
                                        {" wrong: ", "bound"},
                                        {"the RMS error is", "rms"}};

static const char *failed_check(const kz_result *result) {
    if (!kz_is_failure(result->verdict))
        return NULL;
    if (result->verdict != KZ_FAIL)
        return kz_verdict_name(result->verdict);
    for (int i = 0; i < KZ_COUNT(checks); i++)
        if (strstr(result->detail, checks[i][0]))
            return checks[i][1];
    return result->error_ratio > 1 ? "property" : "launch";
}

/* ---- Running ---- */

typedef struct {
    const kz_plan *plan;
    kz_mutant_trials *test;
    uint32_t stated; /* the axes of the current case */
} progress;

/* Any test notices a crash, a hang, or a launch that is refused. */
static kz_status take_allclose(void *closure, const kz_trial_result *found) {
    double error = found->verdict == KZ_PASS ? found->findings.error_ratio : KZ_HOPELESS;
    ((progress *)closure)->test->results[found->trial].allclose_error =
        found->verdict == KZ_SKIP ? NAN : error;
    return KZ_OK;
}

static kz_status take_checked(void *closure, const kz_trial_result *found) {
    const progress *p = closure;
    kz_job *job = &p->test->job;
    kz_mutant_result *mutant = &p->test->results[found->trial];
    bool is_judged = found->verdict != KZ_SKIP && found->verdict != KZ_UNVERIFIED;
    bool has_better = mutant->cases + mutant->benchmarks > 0 ||
                      (found->verdict == KZ_SKIP && mutant->result.verdict == KZ_UNVERIFIED);
    if (is_judged || !has_better)
        kz_describe_result(p->plan, job, found, p->stated ? p->stated : UINT32_MAX,
                           &mutant->result);
    mutant->check = failed_check(&mutant->result);
    *(job->purpose == KZ_BENCH ? &mutant->benchmarks : &mutant->cases) += is_judged;
    job->wanted[found->trial] = !mutant->check;
    return KZ_OK;
}

static kz_status run_case(progress p, const kz_case *c) {
    kz_job *job = &p.test->job;
    job->seed = c->seed;
    memcpy(job->values, c->values, sizeof job->values);
    return kz_runner_run(&p.plan->harness->runner, job,
                         (kz_result_sink){job->by_allclose ? take_allclose : take_checked, &p});
}

static bool any_uncaught(const kz_mutant_trials *test) {
    for (int i = test->first_mutant; i < test->job.trials.count; i++)
        if (test->job.wanted[i])
            return true;
    return false;
}

static kz_status run_suite(progress p, kz_purpose purpose, const kz_op_plan *suite) {
    p.test->job.purpose = purpose;
    for (int i = 0; i < suite->case_count && any_uncaught(p.test); i++) {
        p.test->job.lenient = i >= suite->listed_count;
        p.stated = suite->cases[i].stated;
        KZ_TRY(run_case(p, &suite->cases[i].c));
    }
    return KZ_OK;
}

kz_status kz_run_mutants(const kz_plan *plan, const kz_op_plan *edge, const kz_op_plan *quick,
                         kz_mutant_trials *test) {
    const kz_case *first = &edge->cases[0].c;
    progress p = {plan, test};
    memset(test, 0, sizeof *test);
    test->job.op = edge->op;
    KZ_TRY(list_trials(&plan->harness->runner, edge, test));
    memset(test->job.wanted, true, (size_t)test->job.trials.count);
    KZ_TRY(kz_ordinary_case(first->op, first->seed, &test->ordinary));
    test->job.by_allclose = true;
    KZ_TRY(run_case(p, &test->ordinary));
    test->job.by_allclose = false;
    KZ_TRY(run_suite(p, KZ_CHECK, edge));
    /* A planted fault that has changed nothing so far is not worth a benchmark. */
    for (int i = test->first_mutant; i < test->job.trials.count; i++) {
        const kz_result *result = &test->results[i].result;
        test->job.wanted[i] &= !(result->verdict == KZ_SKIP && result->variant->excused);
    }
    return run_suite(p, KZ_BENCH, quick);
}
