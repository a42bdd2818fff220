/* `check`, `bench` and `profile`: plan the cases, choose the devices, and run each case on each. */
#include "cli/campaign.h"
#include "cli/console.h"
#include "cli/table.h"
#include "data/supplied.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    kz_campaign campaign;
    kz_case_plan plans[2]; /* by the kind of device */
    kz_files files;
    kz_job job;
    kz_trial_result results[KZ_MAX_TRIALS];
} tour;

static kz_status admit_files(tour *s, const kz_case_plan *plan) {
    KZ_TRY(kz_admit_files(&s->files, s->campaign.options->registry, plan));
    for (char *rest = s->files.notes; *rest;)
        kz_notice("%s", strsep(&rest, "\n"));
    return KZ_OK;
}

static kz_status make_plans(tour *s) {
    const kz_campaign *c = &s->campaign;
    const kz_options *options = c->options;
    kz_suite suite = (kz_suite)options->suite;
    kz_query query = options->query;
    if (options->inputs.count > 0) {
        if (suite != KZ_NO_SUITE)
            return kz_fail(KZ_BAD_INPUT, "--suite contradicts --input, whose files fix the shapes");
        KZ_TRY(kz_open_files(options->inputs.words, options->inputs.count, &s->files));
        query.fit = kz_fit_to_files;
        query.closure = &s->files;
    } else if (suite == KZ_NO_SUITE && query.axis_count == 0 && c->purpose != KZ_PROFILE) {
        suite = c->purpose == KZ_BENCH ? KZ_SUITE_QUICK : KZ_SUITE_EDGE;
    }
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++) {
        kz_case_plan *plan = &s->plans[kind];
        KZ_TRY(
            kz_plan_cases(options->registry, &query, suite, kind, (uint64_t)options->seed, plan));
        /* With no suite, both kinds have the same cases. */
        if (query.fit && kind == KZ_DEVICE_CPU)
            KZ_TRY(admit_files(s, plan));
        if (c->purpose == KZ_PROFILE &&
            (plan->op_count != 1 || plan->case_count != 1 || plan->ops[0].trials.count != 1))
            return kz_fail(KZ_BAD_INPUT,
                           "profile takes one OP/VARIANT, and one value for each axis or knob");
        kz_restrict_plan(options->registry, kind, plan);
    }
    return KZ_OK;
}

static kz_status take_result(void *closure, const kz_trial_result *result) {
    tour *s = closure;
    s->results[result->trial] = *result;
    return kz_keep_result(&s->campaign, &s->job, result, true);
}

static void print_case(const kz_campaign *c, const kz_job *job, const kz_trial_result *results,
                       uint32_t shown_axes, bool is_first) {
    kz_outcome outcome = {c->options, &c->runner.info, job, results, shown_axes};
    kz_clear_progress();
    if (!c->options->json && c->purpose == KZ_BENCH)
        kz_print_timed(&outcome, is_first);
    else if (!c->options->json)
        kz_print_checked(&outcome);
}

static kz_status take_sanitized(void *campaign, const kz_job *job, const kz_trial_result *results,
                                uint64_t shown_axes) {
    for (int i = 0; i < job->trials.count; i++)
        KZ_TRY(kz_keep_result(campaign, job, &results[i], true));
    print_case(campaign, job, results, (uint32_t)shown_axes, false);
    return KZ_OK;
}

/* The axes that the case states. A benchmark's cases all show the same ones, to be compared. */
static uint32_t axes_to_show(const kz_op_plan *op, kz_purpose purpose, int index) {
    uint32_t shown = op->cases[index].stated;
    for (int i = 0; i < op->case_count && purpose == KZ_BENCH; i++)
        shown |= op->cases[i].stated;
    return shown ? shown : UINT32_MAX;
}

static kz_status run_op(tour *s, const kz_op_plan *op, int *done, int total) {
    kz_campaign *c = &s->campaign;
    kz_job *job = &s->job;
    *job = (kz_job){c->purpose,
                    false,
                    (kz_mode)c->options->mode,
                    kz_chosen_placement(c->options),
                    .op = op->op,
                    .trials = op->trials,
                    .inputs = s->files.words};
    job->entropy = (uint64_t)c->options->entropy;
    job->entropy_is_known = job->entropy != 0;
    memset(job->wanted, true, (size_t)op->trials.count);
    for (int i = 0; i < op->case_count; i++) {
        const kz_case *planned = &op->cases[i].c;
        job->seed = planned->seed;
        memcpy(job->values, planned->values, sizeof job->values);
        job->input_hash = planned->input_hash;
        job->moot = planned->moot;
        job->lenient = i >= op->listed_count;
        kz_order_dump(&c->dumps, job, op->case_count == 1);
        uint32_t shown = axes_to_show(op, c->purpose, i);
        char name[KZ_CASE_TEXT_SIZE] = "";
        kz_append(name, sizeof name, "%s ", planned->op->name);
        kz_append_axes(planned, shown, name, sizeof name);
        kz_show_progress((*done)++, total, name);
        if (c->sanitizer) {
            KZ_TRY(kz_run_sanitized(c->sanitizer, job, shown, (kz_case_sink){take_sanitized, c}));
            continue;
        }
        KZ_TRY(kz_runner_run(&c->runner, job, (kz_result_sink){take_result, s}));
        print_case(c, job, s->results, shown, i == 0);
    }
    return KZ_OK;
}

static kz_status run_device(tour *s, int device) {
    kz_campaign *c = &s->campaign;
    const kz_case_plan *plan = &s->plans[device == KZ_CPU_INDEX ? KZ_DEVICE_CPU : KZ_DEVICE_CUDA];
    if (plan->case_count == 0)
        return KZ_OK;
    KZ_TRY(kz_begin_device(c, device, (kz_stored_run){0}));
    for (int i = 0, done = 0; i < plan->op_count; i++)
        KZ_TRY(run_op(s, &plan->ops[i], &done, plan->case_count));
    if (c->sanitizer)
        KZ_TRY(kz_settle_sanitized(c->sanitizer, (kz_case_sink){take_sanitized, c}));
    return c->db.sql ? kz_finish_run(&c->db, c->run_id) : KZ_OK;
}

static kz_status conduct(tour *s) {
    kz_campaign *c = &s->campaign;
    KZ_TRY(make_plans(s));
    KZ_TRY(kz_open_campaign(c, &s->plans[KZ_DEVICE_CUDA]));
    kz_status status = KZ_OK;
    for (int device = c->first_device; device <= c->last_device && status == KZ_OK; device++)
        status = run_device(s, device);
    return kz_conclude(c, status);
}

static kz_status run(const kz_options *options, kz_purpose purpose) {
    tour *s = calloc(1, sizeof *s);
    if (!s)
        return kz_out_of_memory();
    s->campaign = (kz_campaign){options, purpose, purpose == KZ_BENCH || options->db};
    kz_status status = conduct(s);
    kz_close_campaign(&s->campaign);
    kz_close_files(&s->files);
    kz_free_case_plan(&s->plans[KZ_DEVICE_CPU]);
    kz_free_case_plan(&s->plans[KZ_DEVICE_CUDA]);
    free(s);
    return status;
}

static kz_status check(const kz_options *options) {
    return run(options, KZ_CHECK);
}

static kz_status profile(const kz_options *options) {
    return run(options, KZ_PROFILE);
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
    if (!settings->report && (options->out || options->png))
        kz_notice("--out and --png do nothing without --report");
    kz_status status = run(options, KZ_BENCH);
    if (!settings->report || status > KZ_FAILED)
        return status;
    /* The results are stored, so a host without gnuplot has not failed. */
    kz_status drawn = kz_report_on(options);
    if (drawn == KZ_UNSUPPORTED || (drawn != KZ_OK && status != KZ_OK))
        kz_notice("%s", kz_message());
    return status != KZ_OK || drawn == KZ_UNSUPPORTED ? status : drawn;
}

#define RUNNING "--device --require-gpu --seed --load --input --dump --json --in-process"
#define STORING RUNNING " --only-loaded --except --suite --timeout --db --label --commit"

KZ_COMMAND(
    check, .order = 30, .run = check, .arguments = KZ_SELECTION, .selects = true,
    .summary = "verify variants against the reference",
    .description =
        "Without axes, runs each op's edge cases. Stores the results only if you give --db.\n"
        "\n" KZ_SELECTION_HELP,
    .examples = "  kzoo check\n"
                "  kzoo check FAMILY offset=0..3 --seed 7\n"
                "  kzoo check OP --input a=model.safetensors:mlp.weight --dump out\n"
                "  kzoo check OP/naive --suite huge\n",
    .shared = STORING " --fence --sanitizer");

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
    .shared = STORING " --mode --entropy --out --png", KZ_OWN(bench_options, bench_defaults));

KZ_COMMAND(
    profile, .order = 50, .has_no_worker = true, .run = profile,
    .arguments = "OP/VARIANT [AXIS=V]... [VARIANT.KNOB=V]...", .selects = true,
    .summary = "make one verified launch, for a profiler",
    .description =
        "The launch is ungated, and in this process. It alone lies in the NVTX range VARIANT,\n"
        "inside the range OP, in the domain kzoo.\n",
    .examples = "  ncu --clock-control none --nvtx --nvtx-include 'kzoo@OP/naive/' \\\n"
                "      --set full --import-source yes -o naive kzoo profile OP/naive\n",
    .shared = RUNNING " --mode");
