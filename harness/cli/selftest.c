/* `selftest`: a line for each mutant, which says how it was caught, and the totals. */
#include "selftest/selftest.h"

#include "cli/console.h"
#include "cli/setup.h"
#include "model/results.h"
#include "support/host.h"
#include "support/json.h"
#include "tables/table.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    const char *word, *json;
    kz_style style;
} answers[] = {{"missed", "false", KZ_YELLOW}, {"caught", "true", KZ_PLAIN}, {"-", "null", KZ_DIM}};

/* ---- JSON ---- */

static void print_case_json(const char *key, const kz_case *c) {
    char json[2 * KZ_CASE_TEXT_SIZE] = "null";
    if (c)
        kz_case_json(c, json, sizeof json);
    printf(",\"%s\":%s", key, json);
}

static void print_json(const kz_op_selftest *op, const kz_mutant_result *mutant) {
    const kz_result *result = &mutant->result;
    char detail[KZ_EXPLANATION_SIZE] = "";
    if (result->verdict != KZ_PASS)
        kz_explain(result, detail);
    const char *const pairs[][2] = {{"device", op->device->name.text},
                                    {"op", result->variant->op},
                                    {"variant", result->variant->name},
                                    {"idea", result->variant->idea},
                                    {"status", kz_verdict_name(result->verdict)},
                                    {"check", mutant->check},
                                    {"detail", detail}};
    kz_print_json_texts(stdout, pairs, KZ_COUNT(pairs));
    printf(",\"caught\":%s,\"cases\":%d,\"benchmarks\":%d,\"seed\":%" PRIu64,
           mutant->check ? "true" : "false", mutant->cases, mutant->benchmarks, result->c.seed);
    print_case_json("params", mutant->check ? &result->c : NULL);
    print_case_json("allclose_params", &op->ordinary);
    printf(",\"allclose_error\":%s,\"allclose_caught\":",
           isnan(mutant->allclose_error) ? "null" : kz_format("%.9g", mutant->allclose_error).text);
    for (int t = 0; t < KZ_TOLERANCES; t++)
        printf("%c\"%s\":%s", t ? ',' : '{', kz_tolerance_names[t],
               answers[mutant->allclose[t]].json);
    puts("}}");
}

/* ---- The table ---- */

enum { NAME_WIDTH = 22, CHECK_WIDTH = 12, ANSWER_WIDTH = 7 };

static void print_cell(kz_style style, int width, const char *text) {
    printf("%s%-*s%s ", kz_style_code(style), width, text, kz_style_code(KZ_PLAIN));
}

static void print_titles(const kz_device_info *device) {
    kz_print_device(stdout, device);
    printf("\n%s  %-*s %-*s ", kz_style_code(KZ_DIM), NAME_WIDTH, "mutant", CHECK_WIDTH,
           "caught by");
    for (int t = 0; t < KZ_TOLERANCES; t++)
        printf("%-*s ", ANSWER_WIDTH, kz_tolerance_names[t]);
    printf("on the case%s\n", kz_style_code(KZ_PLAIN));
}

/* The ordinary case is told by how it differs from the op's defaults. */
static void print_op(const kz_case *ordinary) {
    kz_case defaults = *ordinary;
    uint32_t changed = 0;
    char axes[KZ_CASE_TEXT_SIZE] = "";
    kz_default_case(ordinary->op, ordinary->seed, &defaults);
    for (int a = 0; a < kz_axis_count(ordinary->op); a++)
        changed |= (uint32_t)(ordinary->values[a] != defaults.values[a]) << a;
    kz_append_axes(ordinary, changed, axes, sizeof axes);
    print_cell(KZ_BOLD, 2 + NAME_WIDTH + 1 + CHECK_WIDTH, ordinary->op->name);
    printf("%sallclose on %s%s\n", kz_style_code(KZ_DIM), changed ? axes : "the defaults",
           kz_style_code(KZ_PLAIN));
}

static void print_line(const kz_mutant_result *mutant) {
    const kz_result *result = &mutant->result;
    bool is_apart = mutant->is_harmless || result->verdict == KZ_UNVERIFIED;
    const char *verdict = result->verdict == KZ_PASS ? "SURVIVED"
                          : mutant->is_harmless      ? "no effect"
                          : is_apart                 ? "unverified"
                                                     : "SKIPPED";
    printf("  %-*s ", NAME_WIDTH, result->variant->name);
    print_cell(mutant->check ? KZ_GREEN
               : is_apart    ? KZ_YELLOW
                             : KZ_RED,
               CHECK_WIDTH, mutant->check ? mutant->check : verdict);
    for (int t = 0; t < KZ_TOLERANCES; t++)
        print_cell(answers[mutant->allclose[t]].style, ANSWER_WIDTH,
                   answers[mutant->allclose[t]].word);
    if (result->verdict == KZ_PASS)
        printf("passed %d case%s and %d benchmark%s\n", mutant->cases, kz_plural(mutant->cases),
               mutant->benchmarks, kz_plural(mutant->benchmarks));
    else
        puts(mutant->check ? result->axes : result->detail);
    if (result->variant->idea)
        printf("      %s%s%s\n", kz_style_code(KZ_DIM), result->variant->idea,
               kz_style_code(KZ_PLAIN));
}

static void print_mutants(const void *options, const kz_op_selftest *op) {
    bool json = ((const kz_options *)options)->json;
    kz_clear_progress();
    if (op->is_first && !json)
        print_titles(op->device);
    if (!json)
        print_op(&op->ordinary);
    for (int i = 0; i < op->count; i++)
        if (json)
            print_json(op, &op->mutants[i]);
        else
            print_line(&op->mutants[i]);
}

/* ---- The command ---- */

static void print_score(FILE *out, const kz_score *score, double seconds) {
    fprintf(out, "\n%d caught, %d survived, %d skipped", score->caught, score->survived,
            score->skipped);
    if (score->unverified)
        fprintf(out, ", %d unverified", score->unverified);
    if (score->harmless)
        fprintf(out, ", %d with no effect", score->harmless);
    fprintf(out, " in %.1f s; allclose missed", seconds);
    for (int t = 0; t < KZ_TOLERANCES; t++)
        fprintf(out, "%s %d of %d at %s", t ? " and" : "", score->missed[t], score->tried[t],
                kz_tolerance_names[t]);
    fputc('\n', out);
}

static kz_status run(const kz_options *options) {
    double start = kz_seconds();
    kz_score score = {0};
    kz_catch_signals();
    kz_status status =
        kz_run_selftest(options->harness, &options->request, print_mutants, options, &score);
    if (score.is_final)
        print_score(options->json ? stderr : stdout, &score, kz_seconds() - start);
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
    .shared = "--device --require-gpu --seed --timeout --load --json" KZ_PROBLEM_OPTIONS);
