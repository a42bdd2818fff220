/* `check`, `bench` and `profile`: plan the cases, choose the devices, and run each case on each. */
#include "cli/console.h"
#include "cli/setup.h"
#include "cli/table.h"
#include "support/host.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const kz_options *options;
    kz_purpose purpose;
    kz_plan plans[2]; /* by the kind of device */
    kz_database db;   /* in memory if it serves --json alone; closed if nothing needs it */
    bool stores;
    kz_runner runner;
    int64_t run_id;
    kz_job job;
    kz_outcome outcome;
    kz_result results[KZ_MAX_CONTENDERS];
    int counts[KZ_VERDICTS];
} campaign;

static kz_status make_plans(campaign *c) {
    const kz_options *options = c->options;
    kz_suite suite = (kz_suite)options->suite;
    if (suite == KZ_NO_SUITE && options->query.axis_count == 0 && c->purpose != KZ_PROFILE)
        suite = c->purpose == KZ_BENCH ? KZ_SUITE_QUICK : KZ_SUITE_EDGE;
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++) {
        kz_plan *plan = &c->plans[kind];
        KZ_TRY(kz_make_plan(options->registry, &options->query, suite, kind,
                            (uint64_t)options->seed, plan));
        if (c->purpose == KZ_PROFILE &&
            (plan->op_count != 1 || plan->case_count != 1 || plan->ops[0].lineup.count != 1))
            return kz_fail(KZ_BAD_INPUT,
                           "profile takes one OP/VARIANT, and one value for each axis or knob");
        kz_restrict_plan(options->registry, kind, plan);
    }
    return KZ_OK;
}

static kz_status open_store(campaign *c) {
    c->stores = c->purpose == KZ_BENCH || c->options->db;
    if (!c->stores)
        return c->options->json ? kz_open_database(&c->db, NULL, true) : KZ_OK;
    return kz_open_for_writing(c->options, &c->db);
}

static kz_status take_result(void *closure, const kz_result *result) {
    campaign *c = closure;
    c->results[result->contender] = *result;
    if (c->db.sql) {
        char detail[KZ_EXPLANATION_SIZE];
        kz_explain(&c->outcome, result, detail);
        kz_stored_result stored = {c->run_id, c->options->registry, &c->job, result, detail};
        KZ_TRY(kz_store_result(&c->db, &stored));
        if (c->options->json) {
            kz_clear_progress();
            KZ_TRY(kz_print_result(&c->db, stored.id, stdout));
            fflush(stdout);
        }
    }
    c->counts[result->verdict]++;
    return KZ_OK;
}

/* The axes that the case states. A benchmark's cases all show the same ones, to be compared. */
static uint32_t axes_to_show(const kz_op_plan *op, kz_purpose purpose, int index) {
    uint32_t shown = op->cases[index].stated;
    for (int i = 0; i < op->case_count && purpose == KZ_BENCH; i++)
        shown |= op->cases[i].stated;
    return shown ? shown : UINT32_MAX;
}

static kz_status run_op(campaign *c, const kz_op_plan *op, int *done, int total) {
    kz_job *job = &c->job;
    *job = (kz_job){c->purpose, (kz_mode)c->options->mode, .op = op->op, .lineup = op->lineup};
    memset(job->wanted, true, (size_t)op->lineup.count);
    for (int i = 0; i < op->case_count; i++) {
        const kz_case *planned = &op->cases[i].c;
        job->seed = planned->seed;
        memcpy(job->values, planned->values, sizeof job->values);
        c->outcome = (kz_outcome){c->options, &c->runner.info, job, c->results,
                                  axes_to_show(op, c->purpose, i)};
        char name[KZ_CASE_TEXT_SIZE] = "";
        kz_append(name, sizeof name, "%s ", planned->op->name);
        kz_append_axes(planned, c->outcome.shown_axes, name, sizeof name);
        kz_show_progress((*done)++, total, name);
        KZ_TRY(kz_runner_run(&c->runner, job, (kz_result_sink){take_result, c}));
        kz_clear_progress();
        if (!c->options->json && c->purpose == KZ_BENCH)
            kz_print_timed(&c->outcome, i == 0);
        else if (!c->options->json)
            kz_print_checked(&c->outcome);
    }
    return KZ_OK;
}

static kz_status begin_run(campaign *c) {
    const kz_options *options = c->options;
    char versions[sizeof c->runner.reply.versions] = "";
    kz_run run = {options->command->name, options->label ? options->label : "default",
                  &c->runner.info, versions};
    if (!options->json)
        kz_print_device(run.device);
    if (c->stores) {
        KZ_TRY(kz_runner_ask(&c->runner, KZ_VERSIONS));
        memcpy(versions, c->runner.reply.versions, sizeof versions);
    }
    if (c->purpose == KZ_BENCH) {
        KZ_TRY(kz_runner_ask(&c->runner, KZ_CEILINGS));
        run.ceilings = c->runner.reply.ceilings;
        if (!options->json)
            kz_print_ceilings(run.device, &run.ceilings, (kz_mode)options->mode);
    }
    return c->db.sql ? kz_begin_run(&c->db, &run, &c->run_id) : KZ_OK;
}

static kz_status run_device(campaign *c, int device) {
    const kz_plan *plan = &c->plans[device == KZ_CPU_INDEX ? KZ_DEVICE_CPU : KZ_DEVICE_CUDA];
    if (plan->case_count == 0)
        return KZ_OK;
    KZ_TRY(kz_runner_open(&c->runner, device));
    KZ_TRY(begin_run(c));
    for (int i = 0, done = 0; i < plan->op_count; i++)
        KZ_TRY(run_op(c, &plan->ops[i], &done, plan->case_count));
    return c->db.sql ? kz_finish_run(&c->db, c->run_id) : KZ_OK;
}

static kz_status conclude(const campaign *c, kz_status status, double seconds) {
    const int *counts = c->counts;
    int failed = counts[KZ_FAIL] + counts[KZ_CRASH] + counts[KZ_TIMEOUT];
    if (counts[KZ_PASS] + failed + counts[KZ_SKIP] > 0) {
        kz_clear_progress();
        fprintf(c->options->json ? stderr : stdout,
                "\n%d passed, %d failed, %d skipped in %.1f s%s%s\n", counts[KZ_PASS], failed,
                counts[KZ_SKIP], seconds, c->stores ? "; stored in " : "",
                c->stores ? c->db.path : "");
    }
    if (status == KZ_FAILED)
        kz_notice("%s", kz_message());
    if (status != KZ_OK || failed)
        return status != KZ_OK ? status : KZ_FAILED;
    if (counts[KZ_PASS] == 0)
        return kz_fail(KZ_ENVIRONMENT, counts[KZ_SKIP] ? "every case was skipped"
                                                       : "nothing that was selected runs here");
    return KZ_OK;
}

static kz_status conduct(campaign *c) {
    double start = kz_seconds();
    int first, last;
    KZ_TRY(make_plans(c));
    if (!c->runner.in_process)
        kz_catch_signals();
    KZ_TRY(kz_choose_devices(c->options, &c->plans[KZ_DEVICE_CUDA], &c->runner, &first, &last));
    KZ_TRY(open_store(c));
    kz_status status = KZ_OK;
    for (int device = first; device <= last && status == KZ_OK; device++)
        status = run_device(c, device);
    return conclude(c, status, kz_seconds() - start);
}

static kz_status run(const kz_options *options, kz_purpose purpose, int *passed) {
    campaign *c = calloc(1, sizeof *c);
    if (!c)
        return kz_fail(KZ_ENVIRONMENT, "out of host memory");
    c->options = options;
    c->purpose = purpose;
    kz_prepare_runner(options, &c->runner);
    c->runner.in_process |= purpose == KZ_PROFILE;
    kz_status status = conduct(c);
    *passed = c->counts[KZ_PASS];
    kz_runner_close(&c->runner);
    kz_close_database(&c->db);
    kz_free_plan(&c->plans[KZ_DEVICE_CPU]);
    kz_free_plan(&c->plans[KZ_DEVICE_CUDA]);
    free(c);
    return status;
}

static kz_status check(const kz_options *options) {
    int passed;
    return run(options, KZ_CHECK, &passed);
}

static kz_status profile(const kz_options *options) {
    int passed;
    return run(options, KZ_PROFILE, &passed);
}

typedef struct {
    bool report;
} bench_settings;

static const bench_settings bench_defaults;

static const kz_option bench_options[] = {{"--report", NULL, kz_flag_option,
                                           offsetof(bench_settings, report),
                                           "write the report at the end"},
                                          {0}};

static kz_status bench(const kz_options *options) {
    const bench_settings *settings = options->own;
    int passed = 0;
    kz_status status = run(options, KZ_BENCH, &passed);
    if (!settings->report || passed == 0 || status > KZ_FAILED)
        return status;
    /* The results are stored, so a host without gnuplot has not failed. */
    kz_status drawn = kz_report_on(options);
    if (drawn == KZ_UNSUPPORTED || (drawn != KZ_OK && status != KZ_OK))
        kz_notice("%s", kz_message());
    return status != KZ_OK || drawn == KZ_UNSUPPORTED ? status : drawn;
}

#define RUNNING "--device --require-gpu --seed --load --json --in-process"
#define STORING RUNNING " --suite --timeout --db --label"

KZ_COMMAND(
    check, .order = 30, .run = check, .arguments = KZ_SELECTION, .selects = true,
    .summary = "verify variants against the reference",
    .description =
        "Without axes, runs each op's edge cases. Stores the results only if you give --db.\n"
        "\n" KZ_SELECTION_HELP,
    .examples = "  kzoo check\n"
                "  kzoo check FAMILY offset=0..3 --seed 7\n"
                "  kzoo check OP/naive --suite huge\n",
    .shared = STORING);

KZ_COMMAND(
    bench, .order = 40, .run = bench, .arguments = KZ_SELECTION, .selects = true,
    .summary = "verify, time and store",
    .description =
        "Without axes, runs the quick suite. Only a variant that is verified on a case, before\n"
        "and after the timing, gets a time for it.\n"
        "\n" KZ_SELECTION_HELP,
    .examples = "  kzoo bench --report\n"
                "  kzoo bench OP rows=1k..16k*2 naive.block=128,256\n"
                "  kzoo bench --suite full --device all --label nightly --json\n",
    .shared = STORING " --mode --out --png", KZ_OWN(bench_options, bench_defaults));

KZ_COMMAND(
    profile, .order = 50, .run = profile, .arguments = "OP/VARIANT [AXIS=V]... [VARIANT.KNOB=V]...",
    .selects = true, .summary = "make one verified launch, for a profiler",
    .description =
        "The launch is ungated, and in this process. It alone lies in the NVTX range VARIANT,\n"
        "inside the range OP, in the domain kzoo.\n",
    .examples = "  ncu --clock-control none --nvtx --nvtx-include 'kzoo@OP/naive/' \\\n"
                "      --set full --import-source yes -o naive kzoo profile OP/naive\n",
    .shared = RUNNING " --mode");
