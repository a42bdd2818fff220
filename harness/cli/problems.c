#include "cli/problems.h"

#include "load/python_ops.h"
#include "store/open.h"
#include "support/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

kz_status kz_problem_option(const kz_option *option, const char *text, void *options) {
    kz_options *o = options;
    int choice;
    if (option->values.choices)
        KZ_TRY(kz_choice_option(option, text, &choice));
    const char *word = kz_add_word(&o->problem_words, "%s=%s", option->name, text);
    return kz_repeated_option(option, word, &o->loads);
}

static bool has(const kz_options *options, const char *start) {
    for (int i = 0; i < options->problem_words.count; i++)
        if (kz_starts_with(options->problem_words.words[i], start))
            return true;
    return false;
}

kz_status kz_settle_problems(kz_options *options) {
    const double compiling = 600; /* seconds, which a solution's first launch includes */
    if (options->problem_words.count == 0)
        return KZ_OK;
    const char *first = options->problem_words.words[0];
    if (!has(options, "--problem="))
        return kz_fail(KZ_BAD_INPUT, "%.*s needs a --problem", (int)strcspn(first, "="), first);
    options->request.only_loaded = true;
    if (options->request.timeout == 0)
        options->request.timeout = compiling;
    return KZ_OK;
}

/* ---- The own check, whose figures are those of python/kzoo/problems/_own_check.py ---- */

const char *kz_own_verdict(const kz_result *result) {
    for (int m = 0; m < result->metric_count; m++)
        if (strcmp(result->metrics[m].name, "own_check") == 0)
            return result->metrics[m].value > 0 ? "pass" : "fail";
    return NULL;
}

bool kz_is_of_own_check(const kz_metric *metric) {
    return kz_starts_with(metric->name, "own_");
}

/* ---- Traces ---- */

kz_status kz_prepare_traces(const kz_options *options, const char *file) {
    if (!has(options, "--workload="))
        return kz_fail(KZ_BAD_INPUT, "--trace needs a --problem in JSON, with its --workload");
    KZ_TRY(kz_spare_database(file, "--trace"));
    FILE *out = fopen(file, "ae");
    if (!out || fclose(out) != 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot write %s: %s", file, strerror(errno));
    return KZ_OK;
}

static void print_number(FILE *out, const char *before, const char *name, double value) {
    fputs(before, out);
    kz_print_json_text(out, name);
    fprintf(out, ":%s", isfinite(value) ? kz_format("%.9g", value).text : "null");
}

static kz_status add_trace(const char *file, const char *hardware, const kz_result *r,
                           double reference_us) {
    const char *const texts[][2] = {{"file", file},
                                    {"hardware", hardware},
                                    {"variant", r->variant->name},
                                    {"verdict", kz_verdict_name(r->verdict)},
                                    {"detail", r->detail}};
    char *json = NULL;
    size_t size;
    FILE *out = open_memstream(&json, &size);
    if (!out)
        return kz_out_of_memory();
    kz_print_json_texts(out, texts, KZ_COUNT(texts));
    print_number(out, ",", "error_ratio", r->error_ratio);
    print_number(out, ",", "median_us", r->median_us);
    print_number(out, ",", "reference_us", reference_us);
    fputs(",\"metrics\":{", out);
    for (int m = 0; m < r->metric_count; m++)
        print_number(out, m ? "," : "", r->metrics[m].name, r->metrics[m].value);
    fputs("}}", out);
    kz_status status = fclose(out) == 0 ? kz_report_to_python(&r->c, json) : kz_out_of_memory();
    free(json);
    return status;
}

kz_status kz_add_traces(const char *file, const char *hardware, const kz_result *const *results,
                        int count) {
    double reference_us = 0;
    for (int i = 0; i < count; i++)
        if (strcmp(results[i]->variant->name, "reference") == 0)
            reference_us = results[i]->median_us;
    for (int i = 0; i < count; i++)
        KZ_TRY(add_trace(file, hardware, results[i], reference_us));
    return KZ_OK;
}
