#include "cli/outcome.h"

#include <inttypes.h>

const kz_variant *kz_variant_of(const kz_outcome *outcome, int trial) {
    return outcome->options->registry->variants[outcome->job->trials.items[trial].variant].variant;
}

static void append_each(const char *option, kz_word_list list, char *text, size_t size) {
    for (int i = 0; i < list.count; i++) {
        kz_append(text, size, " %s ", option);
        kz_append_shell_word(text, size, list.words[i]);
    }
}

/* Those for other ops' buffers would be refused. */
static void append_inputs(const kz_case *c, const kz_input_words *words, char *text, size_t size) {
    kz_layout layout;
    if (!c->input_hash || kz_case_layout(c, &layout) != KZ_OK)
        return;
    for (const char *word = NULL; (word = kz_next_input_word(words, word));)
        if (kz_supplied_view(&layout, word))
            append_each("--input", (kz_word_list){&word, 1}, text, size);
}

/* A failure during or after the timing may need all of those launches to show. */
void kz_append_repeat(const kz_outcome *outcome, const kz_trial_result *result, char *text,
                      size_t size) {
    const kz_options *options = outcome->options;
    const kz_job *job = outcome->job;
    const kz_variant *variant = kz_variant_of(outcome, result->trial);
    kz_case c = kz_job_case(options->registry, job);
    bool needs_timing = result->entropy != 0 &&
                        (result->ended_in == KZ_TIMING || result->ended_in == KZ_VERIFYING_AGAIN);
    kz_append_shell_word(text, size, options->program);
    kz_append(text, size, " %s %s/%s ", needs_timing ? "bench" : "check", variant->op,
              variant->name);
    kz_append_axes(&c, UINT32_MAX, text, size);
    kz_append_knobs(variant, &job->trials.items[result->trial],
                    kz_format("%s.", variant->name).text, text, size);
    kz_append(text, size, " --seed %" PRIu64 " --device %s", c.seed,
              kz_device_word(outcome->device).text);
    if (needs_timing)
        kz_append(text, size, " --entropy %" PRIu64, result->entropy);
    if (needs_timing && job->mode != KZ_COLD)
        kz_append(text, size, " --mode %s", kz_mode_names[job->mode]);
    if (options->timeout != kz_default_timeout)
        kz_append(text, size, " --timeout %g", options->timeout);
    if (job->placement == KZ_BARE)
        kz_append(text, size, " --sanitizer %s", kz_sanitizer_names[options->sanitizer]);
    else if (job->placement != KZ_GUARDED)
        kz_append(text, size, " --fence %s", kz_fence_names[job->placement]);
    append_each("--load", options->loads, text, size);
    append_inputs(&c, &job->inputs, text, size);
}

void kz_explain(const kz_outcome *outcome, const kz_trial_result *result,
                char text[KZ_EXPLANATION_SIZE]) {
    text[0] = '\0';
    kz_append(text, KZ_EXPLANATION_SIZE, "%s", result->findings.detail);
    if (kz_is_failure(result->verdict)) {
        kz_append(text, KZ_EXPLANATION_SIZE, "; repeat: ");
        kz_append_repeat(outcome, result, text, KZ_EXPLANATION_SIZE);
    }
}
