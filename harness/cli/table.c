#include "cli/table.h"

#include "cli/console.h"
#include "devices/nvml.h"

#include <math.h>
#include <string.h>

static kz_word trial_name(const kz_outcome *outcome, int trial) {
    const kz_variant *variant = kz_variant_of(outcome, trial);
    kz_word name = kz_format("%s", variant->name);
    kz_append_knobs(variant, &outcome->job->trials.items[trial], "", name.text, sizeof name.text);
    return name;
}

/* With the precision, where that is below the float32 that variants are held to by default. */
static kz_word trial_label(const kz_outcome *outcome, int trial) {
    kz_precision precision = kz_job_precision(outcome->options->registry, outcome->job, trial);
    const char *lower = kz_precision_name(precision);
    kz_word label = trial_name(outcome, trial);
    if (precision != KZ_PRECISION_F32 && strcmp(kz_variant_of(outcome, trial)->name, lower) != 0)
        kz_append(label.text, sizeof label.text, " (%s)", lower);
    return label;
}

static void print_explanation(const kz_outcome *outcome, int trial, const char *lead) {
    const kz_trial_result *result = &outcome->results[trial];
    /* A traceback has several lines. */
    for (const char *line = result->findings.detail; *line; lead = "  ") {
        int length = (int)strcspn(line, "\n");
        printf("      %s%.*s\n", lead, length, line);
        line += length + (line[length] == '\n');
    }
    if (kz_is_failure(result->verdict)) {
        char command[KZ_EXPLANATION_SIZE] = "";
        kz_append_repeat(outcome, result, command, sizeof command);
        printf("      repeat: %s\n", command);
    }
}

/* ---- Cells ---- */

static kz_style verdict_style(kz_verdict verdict) {
    return verdict == KZ_PASS ? KZ_GREEN : verdict == KZ_SKIP ? KZ_YELLOW : KZ_RED;
}

/* Four figures, or all of the whole ones. */
static kz_word figure(double value) {
    return kz_format("%.*f", value < 10 ? 3 : value < 100 ? 2 : value < 1000 ? 1 : 0, value);
}

/* A pass is rounded down and a failure up, so that neither looks like the other. */
static kz_word ratio_text(const kz_trial_result *result) {
    double ratio = result->findings.error_ratio;
    if (!result->judged)
        return kz_format("-");
    if (ratio >= 1e6)
        return kz_format(">1e6");
    return ratio <= 1 ? kz_format("%.2f", floor(ratio * 100) / 100)
                      : kz_format("%.*f", ratio < 100 ? 2 : 0, ceil(ratio * 100) / 100);
}

static double median_of(const kz_trial_result *result) {
    return result->timing.count ? result->timing.summary.median : INFINITY;
}

/* The fastest timed trial with the role, or KZ_NOBODY. */
static int fastest(const kz_outcome *outcome, kz_role role) {
    int best = KZ_NOBODY;
    for (int i = 0; i < outcome->job->trials.count; i++)
        if (kz_variant_of(outcome, i)->role == role && outcome->results[i].timing.count &&
            (best == KZ_NOBODY ||
             median_of(&outcome->results[i]) < median_of(&outcome->results[best])))
            best = i;
    return best;
}

static kz_word speed_up(const kz_outcome *outcome, int trial, kz_role over) {
    int baseline = fastest(outcome, over);
    if (baseline == KZ_NOBODY || baseline == trial)
        return kz_format("-");
    double own = median_of(&outcome->results[trial]);
    double other = median_of(&outcome->results[baseline]);
    if (kz_is_tie(own, other))
        return kz_format("tie");
    return kz_format("%.*fx", other / own < 100 ? 2 : 0, other / own);
}

/* ---- Lines ---- */

void kz_print_device(const kz_device_info *device) {
    printf("%s%s%s", kz_style_code(KZ_BOLD), device->name.text, kz_style_code(KZ_PLAIN));
    if (device->kind == KZ_DEVICE_CPU)
        printf(": %d threads", device->multiprocessors);
    else
        printf(": sm_%d, %d SMs", device->capability, device->multiprocessors);
    printf(", %s, %s cache", kz_bytes_text((double)device->memory_bytes).text,
           kz_bytes_text((double)device->cache_bytes).text);
    if (device->power_limit_w > 0)
        printf(", %.0f W", device->power_limit_w);
    if (device->kind == KZ_DEVICE_CUDA)
        printf(", ECC %s, driver %s", device->ecc.text, device->driver.text);
    putchar('\n');
}

void kz_print_ceilings(const kz_device_info *device, const kz_ceilings *ceilings, kz_mode mode) {
    if (ceilings->copy_gbps > 0) {
        printf("Ceilings: copy %s GB/s (%s %s), FP32 %.3g TFLOP/s",
               figure(ceilings->copy_gbps).text,
               device->kind == KZ_DEVICE_CPU ? "one memcpy" : "cudaMemcpyAsync",
               figure(ceilings->platform_copy_gbps).text, ceilings->fp32_gflops / 1e3);
        if (ceilings->tf32_gflops > 0)
            printf(", TF32 %.0f TFLOP/s", ceilings->tf32_gflops / 1e3);
        printf(", empty launch %.2f us\n", ceilings->launch_us);
    }
    printf("%sTimes are %s. The error is the worst over its bound, so up to 1 passes.%s\n",
           kz_style_code(KZ_DIM), kz_mode_names[mode], kz_style_code(KZ_PLAIN));
}

static void print_case(const kz_outcome *outcome, kz_style style) {
    kz_case c = kz_job_case(outcome->options->registry, outcome->job);
    char axes[KZ_CASE_TEXT_SIZE] = "";
    kz_append_axes(&c, outcome->shown_axes, axes, sizeof axes);
    printf("%s%s%s%s%s", kz_style_code(style), c.op->name, axes[0] ? " " : "", axes,
           kz_style_code(KZ_PLAIN));
}

void kz_print_checked(const kz_outcome *outcome) {
    int count = outcome->job->trials.count;
    for (int i = 0; i < count; i++) {
        const kz_trial_result *result = &outcome->results[i];
        printf("%s %s%s%s %4s  ", trial_label(outcome, i).text,
               kz_style_code(verdict_style(result->verdict)), kz_verdict_name(result->verdict),
               kz_style_code(KZ_PLAIN), ratio_text(result).text);
    }
    print_case(outcome, KZ_PLAIN);
    putchar('\n');
    for (int i = 0; i < count; i++)
        print_explanation(outcome, i, kz_format("%s: ", trial_name(outcome, i).text).text);
}

#define FIGURES "%10s %19s %7s %8s %9s %8s"

static void print_figures(const kz_outcome *outcome, int trial, int64_t bytes) {
    const kz_trial_result *result = &outcome->results[trial];
    kz_summary time = result->timing.summary;
    bool has_rate = bytes > 0 && time.median > 0;
    printf(" " FIGURES, figure(time.median).text,
           kz_format("%s - %s", figure(time.low).text, figure(time.high).text).text,
           has_rate ? figure((double)bytes / time.median / 1e3).text : "-",
           has_rate ? kz_format("%.1f%%", 100 * result->copy_us / time.median).text : "-",
           speed_up(outcome, trial, KZ_NAIVE).text, speed_up(outcome, trial, KZ_PEER).text);
    if (outcome->device->kind == KZ_DEVICE_CUDA && !result->timing.gated)
        printf("  ungated");
    for (int m = 0; m < result->findings.metric_count; m++)
        printf("  %s %.5g", result->findings.metrics[m].name, result->findings.metrics[m].value);
}

static void print_conditions(const kz_trial_result *timed) {
    printf(", copy %s us", figure(timed->copy_us).text);
    if (timed->readings.throttle)
        printf(", %sthrottled: %s", kz_style_code(KZ_YELLOW),
               kz_throttle_text(timed->readings.throttle).text);
    if (timed->readings.copies_unsteady)
        printf(", %sthe copy was slow or unsteady", kz_style_code(KZ_YELLOW));
    if (timed->readings.other_processes > 0)
        printf(", %sthe GPU was shared", kz_style_code(KZ_YELLOW));
}

void kz_print_timed(const kz_outcome *outcome, bool with_titles) {
    int count = outcome->job->trials.count, width = (int)strlen("variant");
    const kz_trial_result *timed = NULL;
    for (int i = 0; i < count; i++) {
        width = (int)kz_max(width, (int64_t)strlen(trial_label(outcome, i).text));
        timed = outcome->results[i].timing.count ? &outcome->results[i] : timed;
    }
    if (with_titles)
        printf("\n%s  %-*s  %-7s %6s " FIGURES "%s\n", kz_style_code(KZ_DIM), width, "variant",
               "verdict", "error", "median us", "95% interval", "GB/s", "of copy", "vs naive",
               "vs peer", kz_style_code(KZ_PLAIN));

    kz_case c = kz_job_case(outcome->options->registry, outcome->job);
    int64_t bytes = c.op->cost(&c).bytes;
    print_case(outcome, KZ_BOLD);
    printf("  %s%s", kz_style_code(KZ_DIM), kz_bytes_text((double)bytes).text);
    if (timed)
        print_conditions(timed);
    printf("%s\n", kz_style_code(KZ_PLAIN));

    for (int i = 0; i < count; i++) {
        const kz_trial_result *result = &outcome->results[i];
        printf("  %-*s  %s%-7s%s %6s", width, trial_label(outcome, i).text,
               kz_style_code(verdict_style(result->verdict)), kz_verdict_name(result->verdict),
               kz_style_code(KZ_PLAIN), ratio_text(result).text);
        if (result->timing.count)
            print_figures(outcome, i, bytes);
        putchar('\n');
        print_explanation(outcome, i, "");
    }
}
