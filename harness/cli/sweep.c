/* `sweep`: its options, and what it prints. */
#include "sweep/sweep.h"

#include "cli/console.h"
#include "cli/output.h"
#include "support/host.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    kz_sweep_settings sweep;
    double seed; /* -1 if not given */
    const char *failures;
} sweep_settings;

enum { MOST_SHARDS = 10000 };

/* ---- Options ---- */

static kz_status shard_option(const kz_option *option, const char *text, void *field) {
    char *end = NULL;
    long index = isdigit((unsigned char)text[0]) ? strtol(text, &end, 10) : 0, count = 0;
    if (index > 0 && end[0] == '/' && isdigit((unsigned char)end[1]))
        count = strtol(end + 1, &end, 10);
    if (index < 1 || index > count || count > MOST_SHARDS || *end)
        return kz_fail(KZ_BAD_INPUT,
                       "--shard takes I/N, with I from 1 to N and N up to %d; not '%.100s'",
                       MOST_SHARDS, text);
    *(kz_shard *)field = (kz_shard){(int)index, (int)count};
    return KZ_OK;
}

#define FIELD(name) offsetof(sweep_settings, name)

static const sweep_settings defaults = {.sweep.cases = -1, .seed = -1};

static const kz_option own_options[] = {
    {"--budget", "TIME", kz_duration_option, FIELD(sweep.budget),
     "such as 90s, 30m or 1h30m (default: 1m, or no limit with --cases)"},
    {"--cases", "N", kz_number_option, FIELD(sweep.cases), "stop after N random cases of each op",
     .values = {.max = 1e15}},
    {"--seed", "N", kz_number_option, FIELD(seed),
     "fixes the cases and their inputs; below 2^53 (default: a new one)",
     .values = {.max = 0x1p53 - 1}},
    {"--shard", "I/N", shard_option, FIELD(sweep.shard),
     "run part I of N, from 1; give all one --seed"},
    {"--junit", "FILE", kz_text_option, FIELD(sweep.junit),
     "write JUnit XML, with a test for each variant"},
    {"--failures", "FILE", kz_text_option, FIELD(failures),
     "retry the failures of this database, in place of those of --db"},
    {"--tally", NULL, kz_flag_option, FIELD(sweep.tally),
     "store only a count of the random cases that did not fail"},
    {0}};

/* ---- The output ---- */

/* A failure is shown once, when it has been shrunk. */
static kz_status take_result(void *output, const kz_result *result) {
    return kz_keep_result(output, result, !kz_is_failure(result->verdict));
}

static kz_status take_shrunk(void *output, const kz_result *result) {
    kz_clear_progress();
    if (!((kz_output *)output)->options->json)
        printf("\n%s%s%s %s/%s\n    %s\n    repeat: %s\n", kz_style_code(KZ_RED),
               kz_verdict_name(result->verdict), kz_style_code(KZ_PLAIN), result->variant->op,
               result->variant->name, result->detail, result->repeat);
    fflush(stdout);
    return kz_keep_result(output, result, true);
}

static void print_variant(const char *name, kz_totals totals) {
    kz_style style = totals.failed ? KZ_RED : totals.passed ? KZ_GREEN : KZ_YELLOW;
    printf("  %s%s%s %" PRId64, kz_style_code(style), name, kz_style_code(KZ_PLAIN), totals.passed);
    if (totals.failed)
        printf(", %" PRId64 " failed", totals.failed);
    if (totals.skipped)
        printf(", %" PRId64 " skipped", totals.skipped);
    if (totals.unverified)
        printf(", %" PRId64 " unverified", totals.unverified);
}

static kz_status take_summary(void *closure, const kz_op_summary *ops, int count) {
    const kz_output *output = closure;
    for (const kz_op_summary *op = ops; op < ops + count; op++)
        KZ_TRY(kz_store_tally(&output->db, output->run_id, op->op->name, op->tallied));
    if (output->options->json)
        return KZ_OK;
    kz_clear_progress();
    printf("\n%s%-26s %8s %8s  %s%s\n", kz_style_code(KZ_DIM), "op", "cases", "seconds",
           "passes, by variant", kz_style_code(KZ_PLAIN));
    for (const kz_op_summary *op = ops; op < ops + count; op++) {
        printf("%-26s %8" PRId64 " %8.1f", op->op->name, op->cases, op->seconds);
        for (int v = 0; v < op->variant_count; v++)
            print_variant(op->variants[v].variant->name, op->variants[v].totals);
        putchar('\n');
    }
    return KZ_OK;
}

/* ---- The command ---- */

static kz_status run_into(kz_sweep *sweep, kz_output *output, kz_database *failures) {
    const sweep_settings *settings = output->options->own;
    const char *shard = output->tags.shard;
    kz_sweep_sink sink = {{0},
                          take_shrunk,
                          take_summary,
                          kz_read_failures,
                          settings->failures ? failures : &output->db};
    kz_totals totals = {0};
    if (settings->failures)
        KZ_TRY(kz_open_database(failures, settings->failures, KZ_TO_READ));
    KZ_TRY(kz_open_output(output, &sink.results));
    sink.results.result = take_result;
    fprintf(output->options->json ? stderr : stdout, "Sweeping with seed %" PRIu64 "%s%s\n",
            *output->tags.sweep_seed, shard ? ", shard " : "", shard ? shard : "");
    kz_status status = kz_run_sweep(sweep, &sink, &totals);
    kz_print_totals(output, &totals);
    return status;
}

static kz_status run(const kz_options *options) {
    const sweep_settings *settings = options->own;
    kz_request request = options->request;
    request.seed = settings->seed < 0 ? kz_entropy() % 1000000000000 : (uint64_t)settings->seed;
    request.recorded = true;
    kz_word shard = kz_shard_text(settings->sweep.shard);
    kz_output output = {
        options, true, {settings->sweep.shard.count ? shard.text : NULL, &request.seed}};
    kz_database failures = {0};
    kz_sweep *sweep;
    KZ_TRY(kz_spare_database(settings->sweep.junit, "--junit"));
    kz_status status = kz_open_sweep(options->harness, &request, &settings->sweep, &sweep);
    status = kz_close_sweep(sweep, status == KZ_OK ? run_into(sweep, &output, &failures) : status);
    kz_close_database(&output.db);
    kz_close_database(&failures);
    return status;
}

KZ_COMMAND(
    sweep, .order = 60, .run = run, .arguments = KZ_SELECTION, .selects = true,
    .summary = "look for failures in random cases, and shrink them",
    .description =
        "Retries the stored failures, runs each op's edge cases, and then draws random cases "
        "until\n"
        "the budget is spent. --suite huge adds the cases past 2^31 elements or 4 GiB. Axes and\n"
        "knobs that you give keep to your values. On the CPU, every case gets one of the fences.\n",
    .examples = "  kzoo sweep --budget 30m --junit sweep.xml\n"
                "  kzoo sweep OP dtype=f16,bf16 --load mine.cu\n"
                "  kzoo sweep --sanitizer racecheck --budget 10m\n"
                "  kzoo sweep --budget 2h --seed 7 --shard 3/8 --tally\n",
    .shared = "--except --suite --device --require-gpu --timeout --fence --sanitizer --load --db "
              "--only-loaded --label --commit --dump --json" KZ_PROBLEM_OPTIONS,
    KZ_OWN(own_options, defaults));
