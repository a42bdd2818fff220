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
static answer allclose_answer(const kz_hunt *hunt, int contender, int tolerance) {
    double limit = tolerances[tolerance].value, error = hunt->quarries[contender].allclose_error;
    if (isnan(error) || (hunt->first_mutant > 0 && hunt->quarries[0].allclose_error > limit))
        return UNKNOWN;
    return error > limit ? CAUGHT : MISSED;
}

void kz_score_hunt(const kz_hunt *hunt, kz_score *score) {
    for (int i = hunt->first_mutant; i < hunt->job.lineup.count; i++) {
        score->caught += kz_has_failed(&hunt->quarries[i]);
        score->survived += hunt->quarries[i].result.verdict == KZ_PASS;
        score->skipped += hunt->quarries[i].result.verdict == KZ_SKIP;
        for (int t = 0; t < KZ_TOLERANCES; t++) {
            score->tried[t] += allclose_answer(hunt, i, t) != UNKNOWN;
            score->missed[t] += allclose_answer(hunt, i, t) == MISSED;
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

static const kz_variant *mutant_of(const kz_options *options, const kz_hunt *hunt, int contender) {
    return options->registry->entries[hunt->job.lineup.contenders[contender].entry].variant;
}

/* ---- JSON ---- */

static void print_case_json(const char *key, const kz_case *c) {
    char json[2 * KZ_CASE_TEXT_SIZE] = "null";
    if (c)
        kz_case_json(c, json, sizeof json);
    printf(",\"%s\":%s", key, json);
}

static void print_json(const kz_options *options, const kz_device_info *device, const kz_hunt *hunt,
                       int contender) {
    const kz_variant *mutant = mutant_of(options, hunt, contender);
    const kz_quarry *quarry = &hunt->quarries[contender];
    bool caught = kz_has_failed(quarry);
    kz_job job = hunt->job;
    memcpy(job.values, quarry->where.c.values, sizeof job.values);
    char detail[KZ_EXPLANATION_SIZE] = "";
    if (quarry->result.verdict != KZ_PASS)
        kz_explain(&(kz_outcome){options, device, &job}, &quarry->result, detail);
    const char *const pairs[][2] = {{"device", device->name.text},
                                    {"op", mutant->op},
                                    {"variant", mutant->name},
                                    {"idea", mutant->idea},
                                    {"status", kz_verdict_name(quarry->result.verdict)},
                                    {"check", caught ? kz_failed_check(&quarry->result) : NULL},
                                    {"detail", detail}};
    kz_print_json_texts(stdout, pairs, KZ_COUNT(pairs));
    printf(",\"caught\":%s,\"cases\":%d,\"benchmarks\":%d,\"seed\":%" PRIu64, answers[caught].json,
           quarry->cases, quarry->benchmarks, job.seed);
    print_case_json("params", caught ? &quarry->where.c : NULL);
    print_case_json("allclose_params", &hunt->ordinary);
    printf(",\"allclose_error\":%s,\"allclose_caught\":",
           isnan(quarry->allclose_error) ? "null" : kz_format("%.9g", quarry->allclose_error).text);
    for (int t = 0; t < KZ_TOLERANCES; t++)
        printf("%c\"%s\":%s", t ? ',' : '{', tolerances[t].name,
               answers[allclose_answer(hunt, contender, t)].json);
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

static void print_line(const kz_variant *mutant, const kz_hunt *hunt, int contender) {
    const kz_quarry *quarry = &hunt->quarries[contender];
    const char *verdict = quarry->result.verdict == KZ_PASS ? "SURVIVED" : "SKIPPED";
    char text[KZ_CASE_TEXT_SIZE] = "";
    if (kz_has_failed(quarry)) {
        verdict = kz_failed_check(&quarry->result);
        kz_append_axes(&quarry->where.c, quarry->where.stated ? quarry->where.stated : UINT32_MAX,
                       text, sizeof text);
    } else if (quarry->result.verdict == KZ_PASS) {
        kz_append(text, sizeof text, "passed %d case%s and %d benchmark%s", quarry->cases,
                  kz_plural(quarry->cases), quarry->benchmarks, kz_plural(quarry->benchmarks));
    } else {
        kz_append(text, sizeof text, "%s", quarry->result.findings.detail);
    }
    printf("  %-*s ", NAME_WIDTH, mutant->name);
    print_cell(kz_has_failed(quarry) ? KZ_GREEN : KZ_RED, CHECK_WIDTH, verdict);
    for (int t = 0; t < KZ_TOLERANCES; t++) {
        answer given = allclose_answer(hunt, contender, t);
        print_cell(answers[given].style, ANSWER_WIDTH, answers[given].word);
    }
    puts(text);
    if (mutant->idea)
        printf("      %s%s%s\n", kz_style_code(KZ_DIM), mutant->idea, kz_style_code(KZ_PLAIN));
}

void kz_print_hunt(const kz_options *options, const kz_device_info *device, const kz_hunt *hunt,
                   bool with_titles) {
    if (with_titles && !options->json)
        print_titles(device);
    if (!options->json)
        print_op(&hunt->ordinary);
    for (int i = hunt->first_mutant; i < hunt->job.lineup.count; i++)
        if (options->json)
            print_json(options, device, hunt, i);
        else
            print_line(mutant_of(options, hunt, i), hunt, i);
}
