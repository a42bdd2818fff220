#include "handle/results.h"

#include "devices/nvml.h"
#include "load/problems.h"
#include "measure/disturbance.h"
#include "measure/limits.h"

#include <inttypes.h>
#include <math.h>

static void append_option(kz_result *r, const char *option, const char *value) {
    kz_append(r->repeat, sizeof r->repeat, " %s ", option);
    kz_append_shell_word(r->repeat, sizeof r->repeat, value);
}

static void append_load(kz_result *r, const char *name) {
    int length = (int)strcspn(name, "=");
    if (kz_is_problem_word(name))
        append_option(r, kz_format("%.*s", length, name).text, name + length + 1);
    else
        append_option(r, "--load", name);
}

/* Those for other ops' buffers would be refused. */
static void append_inputs(kz_result *r, const kz_input_words *words) {
    kz_layout layout;
    if (!r->c.input_hash || kz_case_layout(&r->c, &layout) != KZ_OK)
        return;
    for (const char *word = NULL; (word = kz_next_input_word(words, word));)
        if (kz_supplied_view(&layout, word))
            append_option(r, "--input", word);
}

/* A failure during or after the timing may need all of those launches to show. */
static void write_repeat(const kz_plan *plan, const kz_job *job, kz_phase ended_in, kz_result *r) {
    const kz_harness *h = plan->harness;
    char *text = r->repeat;
    size_t size = sizeof r->repeat;
    bool needs_timing =
        r->entropy != 0 && (ended_in == KZ_TIMING || ended_in == KZ_VERIFYING_AGAIN);
    kz_append_shell_word(text, size, h->settings.program);
    kz_append(text, size, " %s %s/%s ", needs_timing ? "bench" : "check", r->variant->op,
              r->variant->name);
    kz_append_axes(&r->c, UINT32_MAX, text, size);
    kz_planned_trial trial = kz_trial_of(r);
    kz_append_knobs(r->variant, &trial, kz_format("%s.", r->variant->name).text, text, size);
    kz_append(text, size, " --seed %" PRIu64 " --device %s", r->c.seed,
              kz_device_word(&plan->run.device).text);
    if (needs_timing)
        kz_append(text, size, " --entropy %" PRIu64, r->entropy);
    if (needs_timing && job->mode != KZ_COLD)
        append_option(r, "--mode", kz_mode_names[job->mode]);
    if (needs_timing && job->breakdown.energy)
        kz_append(text, size, " --energy");
    if (plan->request.timeout != KZ_DEFAULT_TIMEOUT)
        kz_append(text, size, " --timeout %g", plan->request.timeout);
    if (job->placement == KZ_BARE)
        append_option(r, "--sanitizer", plan->run.sanitizer);
    else if (job->placement != KZ_GUARDED)
        append_option(r, "--fence", kz_fence_names[job->placement]);
    for (int i = 0; i < h->loader.names.count; i++)
        append_load(r, h->loader.names.words[i]);
    append_inputs(r, &job->inputs);
}

static void describe_timing(const kz_job *job, const kz_trial_result *found, kz_result *r) {
    const kz_timing *timing = &found->timing;
    const kz_readings *readings = &found->readings;
    kz_disturbance disturbance =
        kz_disturbance_of(*readings, found->copy_us, timing->summary.median);
    r->samples = timing->count;
    r->mode = kz_mode_names[job->mode];
    r->median_us = timing->summary.median;
    r->ci_low_us = timing->summary.low;
    r->ci_high_us = timing->summary.high;
    r->enqueue_us = timing->enqueue_us;
    r->copy_us = found->copy_us;
    r->gated = timing->gated;
    memcpy(r->times_us, timing->samples, sizeof r->times_us);
    r->sm_clock_mhz = readings->sm_mhz;
    r->memory_clock_mhz = readings->memory_mhz;
    r->temperature_c = readings->temperature_c;
    r->throttle = kz_throttle_text(readings->throttle);
    r->other_processes = readings->known ? readings->other_processes : -1;
    r->copies_unsteady = readings->copies_unsteady;
    r->disturbed = disturbance == KZ_NO_EVIDENCE ? -1 : disturbance == KZ_DISTURBED;
}

static void describe_breakdown(const kz_ceilings *ceilings, const kz_breakdown *found,
                               kz_result *r) {
    kz_layout layout;
    if (r->flops > 0 && kz_case_layout(&r->c, &layout) == KZ_OK) {
        kz_arithmetic arithmetic = kz_arithmetic_of(&layout, r->precision, ceilings);
        r->arithmetic = arithmetic.name;
        r->arithmetic_us = arithmetic.name ? (double)r->flops / arithmetic.gflops / 1e3 : 0;
    }
    r->kernel_us = found->kernels.total_us;
    r->kernel_count = found->kernels.count;
    memcpy(r->kernels, found->kernels.items, sizeof r->kernels);
    r->energy_j = found->energy.joules;
    r->loop_power_w = found->energy.watts;
}

void kz_describe_result(const kz_plan *plan, const kz_job *job, const kz_trial_result *found,
                        uint32_t shown_axes, kz_result *result) {
    const kz_loader *loader = &plan->harness->loader;
    const kz_planned_trial *trial = &job->trials.items[found->trial];
    const kz_registered *registered = &plan->registry->variants[trial->variant];
    kz_case c = kz_job_case(plan->registry, job);
    kz_cost cost = c.op->cost(&c);
    *result = (kz_result){
        .c = c,
        .variant = registered->variant,
        .knobs_set = trial->knobs_set,
        .precision = kz_job_precision(plan->registry, job, found->trial),
        .source_hash = registered->source_hash,
        .revision = kz_origin_of(&loader->origins, loader->registrar.variant_files[trial->variant]),
        .verdict = found->verdict,
        .error_ratio = found->judged ? found->findings.error_ratio : NAN,
        .entropy = found->entropy,
        .metric_count = found->findings.metric_count,
        .bytes = cost.bytes,
        .flops = cost.flops,
        .workspace_bytes = found->workspace_bytes,
        .registers = found->resources.registers,
        .spill_bytes = found->resources.spill_bytes,
        .shared_bytes = found->resources.shared_bytes,
        .other_processes = -1,
        .disturbed = -1};
    kz_append_axes(&c, shown_axes, result->axes, sizeof result->axes);
    memcpy(result->knobs, trial->knobs, sizeof result->knobs);
    memcpy(result->detail, found->findings.detail, sizeof result->detail);
    memcpy(result->metrics, found->findings.metrics, sizeof result->metrics);
    if (found->timing.count > 0) {
        describe_timing(job, found, result);
        describe_breakdown(&plan->run.ceilings, &found->breakdown, result);
    }
    if (kz_is_failure(found->verdict))
        write_repeat(plan, job, found->ended_in, result);
}
