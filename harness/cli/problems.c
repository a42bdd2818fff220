#include "cli/problems.h"

#include "store/open.h"

#include <errno.h>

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
