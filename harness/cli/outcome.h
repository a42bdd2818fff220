/* A finished case, and the words that explain and repeat its results. */
#ifndef KZOO_OUTCOME_H
#define KZOO_OUTCOME_H

#include "cli/options.h"

enum { KZ_EXPLANATION_SIZE = 16384 };

/* `results` is indexed like the job's trials. */
typedef struct {
    const kz_options *options;
    const kz_device_info *device;
    const kz_job *job;
    const kz_trial_result *results;
    uint32_t shown_axes;
} kz_outcome;

const kz_variant *kz_variant_of(const kz_outcome *outcome, int trial);

/* Appends the command that repeats a failure. */
void kz_append_repeat(const kz_outcome *outcome, const kz_trial_result *result, char *text,
                      size_t size);

/* The result's detail. A failure's ends with that command. */
void kz_explain(const kz_outcome *outcome, const kz_trial_result *result,
                char text[KZ_EXPLANATION_SIZE]);

#endif
