/* `check`, `bench` and `profile`: one plan, run into the output. */
#include "cli/console.h"
#include "cli/output.h"
#include "cli/problems.h"
#include "cli/setup.h"
#include "load/traces.h"

/* An output whose sink also writes traces. */
typedef struct {
    kz_output output; /* first, since it is the closure of the other functions */
    kz_sink plain;
    const char *file;
    kz_word hardware;
} traced_output;

static kz_status begin_traced_run(void *closure, const kz_run *run) {
    traced_output *traced = closure;
    traced->hardware = run->device.name;
    return traced->plain.begin_run(closure, run);
}

static kz_status end_traced_case(void *closure, const kz_result *const *results, int count) {
    const traced_output *traced = closure;
    KZ_TRY(traced->plain.end_case(closure, results, count));
    return kz_add_traces(traced->file, traced->hardware.text, results, count);
}

static kz_status run_tracing(const kz_options *options, const char *traces) {
    traced_output traced = {{options, options->request.purpose == KZ_BENCH || options->db},
                            .file = traces};
    kz_output *output = &traced.output;
    kz_request request = kz_request_of(options);
    kz_tuning tuning = {0};
    kz_totals totals = {0};
    kz_plan *plan;
    request.recorded = output->stores;
    KZ_TRY(kz_harness_plan(options->harness, &request, &plan));
    kz_status status = options->tuned ? kz_load_tuning(options, plan, &tuning) : KZ_OK;
    if (status == KZ_OK && options->tuned)
        status = kz_apply_tuning(plan, &tuning);
    if (status == KZ_OK)
        status = kz_open_output(output, &traced.plain);
    kz_sink sink = traced.plain;
    if (traces) {
        sink.begin_run = begin_traced_run;
        sink.end_case = end_traced_case;
    }
    if (status == KZ_OK)
        status = kz_harness_run(plan, &sink, &totals);
    kz_print_totals(output, &totals);
    kz_settle_tuning(options, plan, &tuning);
    kz_free_tuning(&tuning);
    kz_plan_free(plan);
    kz_close_database(&output->db);
    return status;
}

static kz_status run(const kz_options *options) {
    return run_tracing(options, NULL);
}

typedef struct {
    bool report;
    const char *traces;
} bench_settings;

static const bench_settings bench_defaults;

static const kz_option bench_options[] = {
    {"--report", NULL, kz_flag_option, offsetof(bench_settings, report),
     "write the report at the end"},
    {"--trace", "FILE", kz_text_option, offsetof(bench_settings, traces),
     "add a problem's results to this .jsonl file, as FlashInfer-Bench's traces"},
    {0}};

static kz_status bench(const kz_options *options) {
    const bench_settings *settings = options->own;
    if (!settings->report && (options->out || options->png))
        kz_notice("--out and --png do nothing without --report");
    if (settings->traces)
        KZ_TRY(kz_prepare_traces(options, settings->traces));
    kz_status status = run_tracing(options, settings->traces);
    if (!settings->report || status > KZ_FAILED)
        return status;
    /* The results are stored, so a host without gnuplot has not failed. */
    kz_status drawn = kz_report_on(options);
    if (drawn == KZ_UNSUPPORTED || (drawn != KZ_OK && status != KZ_OK))
        kz_notice("%s", kz_message());
    return status != KZ_OK || drawn == KZ_UNSUPPORTED ? status : drawn;
}

#define RUNNING                                                                                    \
    "--device --require-gpu --seed --load --input --dump --json --in-process "                     \
    "--tuned" KZ_PROBLEM_OPTIONS
#define STORING RUNNING " --only-loaded --except --suite --timeout --db --label --commit"

KZ_COMMAND(
    check, .order = 30, .run = run, .arguments = KZ_SELECTION, .selects = true,
    .summary = "verify variants against the reference",
    .description =
        "Without axes, runs each op's edge cases. Stores the results only if you give --db.\n"
        "\n" KZ_SELECTION_HELP,
    .examples = "  kzoo check\n"
                "  kzoo check FAMILY offset=0..3 --seed 7\n"
                "  kzoo check OP --input a=model.safetensors:mlp.weight --dump out\n"
                "  kzoo check --problem relu.py --solution mine.py batch_size=4\n"
                "  kzoo check OP/naive --suite huge\n",
    .shared = STORING " --fence --sanitizer");

KZ_COMMAND(
    bench, .order = 40, .run = bench, .purpose = KZ_BENCH, .arguments = KZ_SELECTION,
    .selects = true, .summary = "verify, time and store",
    .description =
        "Without axes, runs the quick suite. Only a variant that is verified on a case, before\n"
        "and after the timing, gets a time for it.\n"
        "\n" KZ_SELECTION_HELP,
    .examples = "  kzoo bench --report\n"
                "  kzoo bench OP rows=1k..16k*2 naive.block=128,256\n"
                "  kzoo bench --suite full --device all --label nightly --json\n",
    .shared = STORING " --mode --kernels --energy --entropy --out --png",
    KZ_OWN(bench_options, bench_defaults));

KZ_COMMAND(
    profile, .order = 50, .run = run, .purpose = KZ_PROFILE,
    .arguments = "OP/VARIANT [AXIS=V]... [VARIANT.KNOB=V]...", .selects = true,
    .summary = "make one verified launch, for a profiler",
    .description =
        "The launch is ungated, and in this process. It alone lies in the NVTX range VARIANT,\n"
        "inside the range OP, in the domain kzoo.\n",
    .examples = "  ncu --clock-control none --nvtx --nvtx-include 'kzoo@OP/naive/' \\\n"
                "      --set full --import-source yes -o naive kzoo profile OP/naive\n",
    .shared = RUNNING " --mode");
