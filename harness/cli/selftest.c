/* `selftest`: hunt the mutants on each device, and say how each was caught. */
#include "cli/console.h"
#include "cli/selftest_table.h"
#include "cli/setup.h"
#include "support/host.h"

#include <stdlib.h>

typedef struct {
    const kz_options *options;
    kz_case_plan plan;     /* of the edge cases */
    kz_case_plan quick[2]; /* by the kind of device */
    kz_runner runner;
    kz_op_selftest test;
    kz_score score;
    bool has_kind[2]; /* among the devices chosen */
    int left_out[2];  /* mutants, by the kind of device that they lack */
    int failed_controls;
} selftest;

/* A mutant that was named and has no device here goes to the first one, to be skipped. */
static kz_op_plan share_of(selftest *s, const kz_op_plan *op, bool is_first_device) {
    kz_op_plan share = *op;
    share.trials.count = 0;
    for (int v = 0; v < op->trials.count; v++) {
        kz_planned_trial mutant = op->trials.items[v];
        const kz_registered *registered = &s->options->registry->variants[mutant.variant];
        kz_device_kind kind = registered->variant->device;
        bool is_homeless = is_first_device && !s->has_kind[kind];
        if (kz_runs_on(registered, s->runner.info.kind) || (is_homeless && mutant.named))
            share.trials.items[share.trials.count++] = mutant;
        else
            s->left_out[kind] += is_homeless;
    }
    return share;
}

static kz_status run_device(selftest *s, int device, bool is_first) {
    KZ_TRY(kz_runner_open(&s->runner, device));
    for (int i = 0, shown = 0; i < s->plan.op_count; i++) {
        const char *name = s->options->registry->ops[s->plan.ops[i].op]->name;
        kz_op_plan share = share_of(s, &s->plan.ops[i], is_first);
        if (share.trials.count == 0)
            continue;
        if (share.case_count == 0)
            return kz_fail(KZ_BAD_INPUT, "%s has mutants, and no edge cases to catch them", name);
        kz_show_progress(i, s->plan.op_count, name);
        KZ_TRY(kz_run_mutants(&s->runner, &share, &s->quick[s->runner.info.kind].ops[i], &s->test));
        kz_clear_progress();
        kz_print_mutants(s->options, &s->runner.info, &s->test, shown++ == 0);
        kz_score_mutants(&s->test, &s->score);
        const kz_mutant_result *control = &s->test.outcomes[0];
        if (s->test.first_mutant > 0 && kz_has_failed(control)) {
            s->failed_controls++;
            kz_notice("the right variant of %s fails too, so its mutants prove nothing: %s", name,
                      control->result.findings.detail);
        }
    }
    return KZ_OK;
}

static kz_status conclude(const selftest *s, double seconds) {
    const kz_score *score = &s->score;
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++)
        if (s->left_out[kind])
            kz_notice("left out %d mutant%s for the %s", s->left_out[kind],
                      kz_plural(s->left_out[kind]), kind == KZ_DEVICE_CPU ? "CPU" : "GPU");
    if (score->caught + score->survived + score->skipped == 0)
        return kz_fail(KZ_ENVIRONMENT, "no mutant that was selected runs here");
    kz_print_score(s->options->json ? stderr : stdout, score, seconds);
    if (score->caught + score->survived == 0)
        return kz_fail(KZ_ENVIRONMENT, "every case was skipped");
    return score->survived || score->skipped || s->failed_controls ? KZ_FAILED : KZ_OK;
}

static kz_status conduct(selftest *s) {
    const kz_options *options = s->options;
    double start = kz_seconds();
    int first, last;
    if (options->query.axis_count || options->query.knob_count)
        return kz_fail(KZ_BAD_INPUT, "selftest takes patterns, not axes or knobs");
    uint64_t seed = (uint64_t)options->seed;
    KZ_TRY(kz_plan_mutants(options->registry, &options->query, KZ_SUITE_EDGE, KZ_DEVICE_CPU, seed,
                           &s->plan));
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++)
        KZ_TRY(kz_plan_mutants(options->registry, &options->query, KZ_SUITE_QUICK, kind, seed,
                               &s->quick[kind]));
    kz_catch_signals();
    KZ_TRY(kz_choose_devices(options, &s->plan, &s->runner, &first, &last));
    /* Most mutants are for the CPU, and a GPU's presence must not hide them. */
    if (options->device == KZ_DEFAULT_DEVICE)
        first = KZ_CPU_INDEX;
    s->has_kind[KZ_DEVICE_CPU] = first == KZ_CPU_INDEX;
    s->has_kind[KZ_DEVICE_CUDA] = last != KZ_CPU_INDEX;
    for (int device = first; device <= last; device++)
        KZ_TRY(run_device(s, device, device == first));
    return conclude(s, kz_seconds() - start);
}

static kz_status run(const kz_options *options) {
    selftest *s = calloc(1, sizeof *s);
    if (!s)
        return kz_out_of_memory();
    s->options = options;
    kz_prepare_runner(options, &s->runner);
    kz_status status = conduct(s);
    kz_runner_close(&s->runner);
    kz_free_case_plan(&s->plan);
    kz_free_case_plan(&s->quick[KZ_DEVICE_CPU]);
    kz_free_case_plan(&s->quick[KZ_DEVICE_CUDA]);
    free(s);
    return status;
}

KZ_COMMAND(
    selftest, .order = 70, .run = run, .arguments = "[PATTERN...]", .selects = true,
    .summary = "show that the checks catch wrong kernels",
    .description =
        "Runs each mutant on its op's edge cases, and then on its benchmark's, until one fails "
        "it,\n"
        "and says which check did. Beside that is whether a plain allclose on one ordinary case\n"
        "would have caught it. Exits with 1 if a mutant survives, or is only ever skipped.\n"
        "\n"
        "PATTERN is a family, an op or op/mutant, with * as a wildcard. Without --device, this\n"
        "runs the CPU's mutants and then those of GPU 0.\n",
    .examples = "  kzoo selftest\n"
                "  kzoo selftest FAMILY --seed 7 --json\n",
    .shared = "--device --require-gpu --seed --timeout --load --json");
