/* `check`, `bench` and `profile`: one plan, run into the output. */
#include "cli/console.h"
#include "cli/output.h"

static kz_status run(const kz_options *options) {
    kz_output output = {options, options->request.purpose == KZ_BENCH || options->db};
    kz_request request = options->request;
    kz_totals totals = {0};
    kz_plan *plan;
    kz_sink sink;
    request.recorded = output.stores;
    KZ_TRY(kz_harness_plan(options->harness, &request, &plan));
    kz_status status = kz_open_output(&output, &sink);
    if (status == KZ_OK)
        status = kz_harness_run(plan, &sink, &totals);
    kz_print_totals(&output, &totals);
    kz_plan_free(plan);
    kz_close_database(&output.db);
    return status;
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
    kz_status status = run(options);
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
    check, .order = 30, .run = run, .arguments = KZ_SELECTION, .selects = true,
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
    bench, .order = 40, .run = bench, .purpose = KZ_BENCH, .arguments = KZ_SELECTION,
    .selects = true, .summary = "verify, time and store",
    .description =
        "Without axes, runs the quick suite. Only a variant that is verified on a case, before\n"
        "and after the timing, gets a time for it.\n"
        "\n" KZ_SELECTION_HELP,
    .examples = "  kzoo bench --report\n"
                "  kzoo bench OP rows=1k..16k*2 naive.block=128,256\n"
                "  kzoo bench --suite full --device all --label nightly --json\n",
    .shared = STORING " --mode --entropy --out --png", KZ_OWN(bench_options, bench_defaults));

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
