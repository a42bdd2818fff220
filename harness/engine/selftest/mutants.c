#include "selftest/mutants.h"

#include "cases/ordinary.h"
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
kz_status kz_plan_mutants(const kz_registry *registry, const kz_query *query, kz_suite suite,
                          kz_device_kind device, uint64_t seed, kz_case_plan *plan) {
    *plan = (kz_case_plan){0};
    kz_registered *registered_list =
        calloc((size_t)registry->variant_count + 1, sizeof *registered_list);
    kz_variant *variants = calloc((size_t)registry->variant_count + 1, sizeof *variants);
    kz_status status = registered_list && variants ? KZ_OK : kz_out_of_memory();
    for (int e = 0; e < registry->variant_count && status == KZ_OK; e++) {
        registered_list[e] = registry->variants[e];
        variants[e] = *registered_list[e].variant;
        variants[e].role = variants[e].role == KZ_MUTANT ? KZ_NAIVE : KZ_MUTANT;
        registered_list[e].variant = &variants[e];
    }
    kz_registry exchanged = *registry;
    exchanged.variants = registered_list;
    if (status == KZ_OK)
        status = kz_plan_cases(&exchanged, query, suite, device, seed, plan);
    free(registered_list);
    free(variants);
    return status == KZ_OK ? require_mutants(registry, plan) : status;
}

static kz_status line_up(const kz_runner *runner, const kz_op_plan *plan, kz_op_selftest *test) {
    const kz_registry *registry = runner->registry;
    const char *op = registry->ops[plan->op]->name;
    const char *control = runner->info.kind == KZ_DEVICE_CPU ? "cpu" : "naive";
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

/* ---- Running ---- */

typedef struct {
    kz_op_selftest *test;
    const kz_planned_case *where;
} chase;

/* Any test notices a crash, a hang, or a launch that is refused. */
static kz_status take_allclose(void *closure, const kz_trial_result *result) {
    double error = result->verdict == KZ_PASS ? result->findings.error_ratio : KZ_HOPELESS;
    ((chase *)closure)->test->outcomes[result->trial].allclose_error =
        result->verdict == KZ_SKIP ? NAN : error;
    return KZ_OK;
}

static kz_status take_checked(void *closure, const kz_trial_result *result) {
    const chase *c = closure;
    kz_mutant_result *outcome = &c->test->outcomes[result->trial];
    if (result->verdict != KZ_SKIP || outcome->cases + outcome->benchmarks == 0) {
        outcome->result = *result;
        outcome->where = *c->where;
    }
    int *ran = c->test->job.purpose == KZ_BENCH ? &outcome->benchmarks : &outcome->cases;
    *ran += result->verdict != KZ_SKIP;
    c->test->job.wanted[result->trial] = !kz_has_failed(outcome);
    return KZ_OK;
}

static kz_status run_case(kz_runner *runner, kz_purpose purpose, chase c) {
    kz_job *job = &c.test->job;
    job->purpose = purpose;
    job->seed = c.where->c.seed;
    memcpy(job->values, c.where->c.values, sizeof job->values);
    return kz_runner_run(runner, job,
                         (kz_result_sink){job->by_allclose ? take_allclose : take_checked, &c});
}

static bool any_at_large(const kz_op_selftest *test) {
    for (int i = test->first_mutant; i < test->job.trials.count; i++)
        if (test->job.wanted[i])
            return true;
    return false;
}

static kz_status run_suite(kz_runner *runner, kz_purpose purpose, const kz_op_plan *plan,
                           kz_op_selftest *test) {
    for (int i = 0; i < plan->case_count && any_at_large(test); i++) {
        test->job.lenient = i >= plan->listed_count;
        KZ_TRY(run_case(runner, purpose, (chase){test, &plan->cases[i]}));
    }
    return KZ_OK;
}

/* allclose comes first, so that it has each mutant's first launch, as a test of its own would. */
kz_status kz_run_mutants(kz_runner *runner, const kz_op_plan *edge, const kz_op_plan *quick,
                         kz_op_selftest *test) {
    const kz_case *first = &edge->cases[0].c;
    memset(test, 0, sizeof *test);
    test->job.op = edge->op;
    KZ_TRY(line_up(runner, edge, test));
    memset(test->job.wanted, true, (size_t)test->job.trials.count);
    KZ_TRY(kz_ordinary_case(first->op, first->seed, &test->ordinary));
    test->job.by_allclose = true;
    KZ_TRY(run_case(runner, KZ_CHECK, (chase){test, &(kz_planned_case){test->ordinary}}));
    test->job.by_allclose = false;
    KZ_TRY(run_suite(runner, KZ_CHECK, edge, test));
    return run_suite(runner, KZ_BENCH, quick, test);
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
                                        {" wrong: ", "bound"}};

const char *kz_failed_check(const kz_trial_result *result) {
    if (result->verdict != KZ_FAIL)
        return kz_verdict_name(result->verdict);
    for (int i = 0; i < KZ_COUNT(checks); i++)
        if (strstr(result->findings.detail, checks[i][0]))
            return checks[i][1];
    return result->findings.error_ratio > 1 ? "property" : "launch";
}
