#include "cli/selftest_table.h"

#include "cli/console.h"
#include "cli/table.h"
#include "support/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    double value;
} tolerances[KZ_TOLERANCES] = {{"1e-4", 1e-4}, {"1e-2", 1e-2}};

typedef enum { MISSED, CAUGHT, UNKNOWN } answer;

static const struct {
    const char *word, *json;
    kz_style style;
} answers[] = {{"missed", "false", KZ_YELLOW}, {"caught", "true", KZ_PLAIN}, {"-", "null", KZ_DIM}};

/* A tolerance that rejects the right variant says nothing about a wrong one. */
static answer allclose_answer(const kz_op_selftest *test, int trial, int tolerance) {
    double limit = tolerances[tolerance].value, error = test->outcomes[trial].allclose_error;
    if (isnan(error) || (test->first_mutant > 0 && test->outcomes[0].allclose_error > limit))
        return UNKNOWN;
    return error > limit ? CAUGHT : MISSED;
}

void kz_score_mutants(const kz_op_selftest *test, kz_score *score) {
    for (int i = test->first_mutant; i < test->job.trials.count; i++) {
        score->caught += kz_has_failed(&test->outcomes[i]);
        score->survived += test->outcomes[i].result.verdict == KZ_PASS;
        score->skipped += test->outcomes[i].result.verdict == KZ_SKIP;
        for (int t = 0; t < KZ_TOLERANCES; t++) {
            score->tried[t] += allclose_answer(test, i, t) != UNKNOWN;
            score->missed[t] += allclose_answer(test, i, t) == MISSED;
        }
    }
}

void kz_print_score(FILE *out, const kz_score *score, double seconds) {
    fprintf(out, "\n%d caught, %d survived, %d skipped in %.1f s; allclose missed", score->caught,
            score->survived, score->skipped, seconds);
    for (int t = 0; t < KZ_TOLERANCES; t++)
        fprintf(out, "%s %d of %d at %s", t ? " and" : "", score->missed[t], score->tried[t],
                tolerances[t].name);
    fputc('\n', out);
}

static const kz_variant *mutant_of(const kz_options *options, const kz_op_selftest *test,
                                   int trial) {
    return options->registry->variants[test->job.trials.items[trial].variant].variant;
}

/* ---- JSON ---- */

static void print_case_json(const char *key, const kz_case *c) {
    char json[2 * KZ_CASE_TEXT_SIZE] = "null";
    if (c)
        kz_case_json(c, json, sizeof json);
    printf(",\"%s\":%s", key, json);
}

static void print_json(const kz_options *options, const kz_device_info *device,
                       const kz_op_selftest *test, int trial) {
    const kz_variant *mutant = mutant_of(options, test, trial);
    const kz_mutant_result *outcome = &test->outcomes[trial];
    bool caught = kz_has_failed(outcome);
    kz_job job = test->job;
    memcpy(job.values, outcome->where.c.values, sizeof job.values);
    char detail[KZ_EXPLANATION_SIZE] = "";
    if (outcome->result.verdict != KZ_PASS)
        kz_explain(&(kz_outcome){options, device, &job}, &outcome->result, detail);
    const char *const pairs[][2] = {{"device", device->name.text},
                                    {"op", mutant->op},
                                    {"variant", mutant->name},
                                    {"idea", mutant->idea},
                                    {"status", kz_verdict_name(outcome->result.verdict)},
                                    {"check", caught ? kz_failed_check(&outcome->result) : NULL},
                                    {"detail", detail}};
    kz_print_json_texts(stdout, pairs, KZ_COUNT(pairs));
    printf(",\"caught\":%s,\"cases\":%d,\"benchmarks\":%d,\"seed\":%" PRIu64, answers[caught].json,
           outcome->cases, outcome->benchmarks, job.seed);
    print_case_json("params", caught ? &outcome->where.c : NULL);
    print_case_json("allclose_params", &test->ordinary);
    printf(",\"allclose_error\":%s,\"allclose_caught\":",
           isnan(outcome->allclose_error) ? "null"
                                          : kz_format("%.9g", outcome->allclose_error).text);
    for (int t = 0; t < KZ_TOLERANCES; t++)
        printf("%c\"%s\":%s", t ? ',' : '{', tolerances[t].name,
               answers[allclose_answer(test, trial, t)].json);
    puts("}}");
}

/* ---- The table ---- */

enum { NAME_WIDTH = 22, CHECK_WIDTH = 12, ANSWER_WIDTH = 7 };

static void print_cell(kz_style style, int width, const char *text) {
    printf("%s%-*s%s ", kz_style_code(style), width, text, kz_style_code(KZ_PLAIN));
}

static void print_titles(const kz_device_info *device) {
    kz_print_device(device);
    printf("\n%s  %-*s %-*s ", kz_style_code(KZ_DIM), NAME_WIDTH, "mutant", CHECK_WIDTH,
           "caught by");
    for (int t = 0; t < KZ_TOLERANCES; t++)
        printf("%-*s ", ANSWER_WIDTH, tolerances[t].name);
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

static void print_line(const kz_variant *mutant, const kz_op_selftest *test, int trial) {
    const kz_mutant_result *outcome = &test->outcomes[trial];
    const char *verdict = outcome->result.verdict == KZ_PASS ? "SURVIVED" : "SKIPPED";
    char text[KZ_CASE_TEXT_SIZE] = "";
    if (kz_has_failed(outcome)) {
        verdict = kz_failed_check(&outcome->result);
        kz_append_axes(&outcome->where.c,
                       outcome->where.stated ? outcome->where.stated : UINT32_MAX, text,
                       sizeof text);
    } else if (outcome->result.verdict == KZ_PASS) {
        kz_append(text, sizeof text, "passed %d case%s and %d benchmark%s", outcome->cases,
                  kz_plural(outcome->cases), outcome->benchmarks, kz_plural(outcome->benchmarks));
    } else {
        kz_append(text, sizeof text, "%s", outcome->result.findings.detail);
    }
    printf("  %-*s ", NAME_WIDTH, mutant->name);
    print_cell(kz_has_failed(outcome) ? KZ_GREEN : KZ_RED, CHECK_WIDTH, verdict);
    for (int t = 0; t < KZ_TOLERANCES; t++) {
        answer given = allclose_answer(test, trial, t);
        print_cell(answers[given].style, ANSWER_WIDTH, answers[given].word);
    }
    puts(text);
    if (mutant->idea)
        printf("      %s%s%s\n", kz_style_code(KZ_DIM), mutant->idea, kz_style_code(KZ_PLAIN));
}

void kz_print_mutants(const kz_options *options, const kz_device_info *device,
                      const kz_op_selftest *test, bool with_titles) {
    if (with_titles && !options->json)
        print_titles(device);
    if (!options->json)
        print_op(&test->ordinary);
    for (int i = test->first_mutant; i < test->job.trials.count; i++)
        if (options->json)
            print_json(options, device, test, i);
        else
            print_line(mutant_of(options, test, i), test, i);
}
