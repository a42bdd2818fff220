#include "tables/table.h"

#include "model/query.h"
#include "model/results.h"
#include "model/statistics.h"
#include "support/styles.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static kz_word trial_name(const kz_result *result) {
    kz_word name = kz_format("%s", result->variant->name);
    kz_planned_trial trial = kz_trial_of(result);
    kz_append_knobs(result->variant, &trial, "", name.text, sizeof name.text);
    return name;
}

/* With the precision, where that is below the float32 that variants are held to by default. */
static kz_word trial_label(const kz_result *result) {
    const char *lower = kz_precision_name(result->precision);
    kz_word label = trial_name(result);
    if (result->precision != KZ_PRECISION_F32 && strcmp(result->variant->name, lower) != 0)
        kz_append(label.text, sizeof label.text, " (%s)", lower);
    return label;
}

static void print_explanation(FILE *out, const kz_result *result, const char *lead) {
    /* A traceback has several lines. */
    for (const char *line = result->detail; *line; lead = "  ") {
        int length = (int)strcspn(line, "\n");
        fprintf(out, "      %s%.*s\n", lead, length, line);
        line += length + (line[length] == '\n');
    }
    if (result->repeat[0])
        fprintf(out, "      repeat: %s\n", result->repeat);
}

/* ---- Cells ---- */

static kz_style verdict_style(kz_verdict verdict) {
    return verdict == KZ_PASS ? KZ_GREEN : kz_is_failure(verdict) ? KZ_RED : KZ_YELLOW;
}

/* Four figures, or all of the whole ones. A slow variant's rate gets what its column holds. */
static kz_word figure(double value) {
    if (value > 0 && value < 0.01)
        return kz_format(value < 1e-4 ? "%.1e" : "%.5f", value);
    return kz_format("%.*f", value < 10 ? 3 : value < 100 ? 2 : value < 1000 ? 1 : 0, value);
}

/* A pass is rounded down and a failure up, so that neither looks like the other. */
static kz_word ratio_text(const kz_result *result) {
    double ratio = result->error_ratio;
    if (isnan(ratio))
        return kz_format("-");
    if (ratio >= 1e6)
        return kz_format(">1e6");
    return ratio <= 1 ? kz_format("%.2f", floor(ratio * 100) / 100)
                      : kz_format("%.*f", ratio < 100 ? 2 : 0, ceil(ratio * 100) / 100);
}

static kz_word own_verdict_text(const kz_result *result, const char *before, const char *after) {
    return kz_own_verdict(result)
               ? kz_format("%s(own check: %s)%s", before, kz_own_verdict(result), after)
               : (kz_word){""};
}

static bool is_sharpness(const kz_metric *metric) {
    return strcmp(metric->name, "sharpness") == 0;
}

static kz_word error_text(double relative) {
    if (relative == 0) /* the outputs are whole numbers or zeros, which have no relative error */
        return (kz_word){""};
    if (relative < 1e-8)
        return kz_format("a relative error of %.1e", relative);
    double shown = relative * (relative < 1e-4 ? 1e6 : 100);
    return kz_format("an error of %.*g%s", shown < 99 ? 2 : 3, shown,
                     relative < 1e-4 ? " in a million" : "%");
}

/* The smallest error that would have failed a result that passed; empty if that is unknown. */
static kz_word sharpness_text(const kz_result *result) {
    for (int m = 0; m < result->metric_count && result->verdict == KZ_PASS; m++)
        if (is_sharpness(&result->metrics[m]))
            return error_text(result->metrics[m].value);
    return (kz_word){""};
}

/* A case has one sharpness for each precision. */
static void print_sharpness(FILE *out, const kz_result *const *results, int count) {
    unsigned shown = 0;
    for (int i = 0; i < count; i++) {
        kz_word least = sharpness_text(results[i]);
        if (!least.text[0] || shown >> results[i]->precision & 1)
            continue;
        fprintf(out, "%s%s %s", kz_style_on(out, KZ_DIM), shown ? ", and" : "  would catch",
                least.text);
        if (results[i]->precision != KZ_PRECISION_F32)
            fprintf(out, " (%s)", kz_precision_name(results[i]->precision));
        fputs(kz_style_on(out, KZ_PLAIN), out);
        shown |= 1U << results[i]->precision;
    }
}

/* Over the fastest of the case's results that has the role. */
static kz_word speed_up(const kz_result *own, const kz_result *const *results, int count,
                        kz_role over) {
    const kz_result *best = NULL;
    for (int i = 0; i < count; i++)
        if (results[i]->variant->role == over && results[i]->samples &&
            (!best || results[i]->median_us < best->median_us))
            best = results[i];
    if (!best || best == own)
        return kz_format("-");
    if (kz_is_tie(own->median_us, best->median_us))
        return kz_format("tie");
    double ratio = best->median_us / own->median_us;
    return kz_format("%.*fx", ratio < 100 ? 2 : 0, ratio);
}

/* ---- Lines ---- */

void kz_print_device(FILE *out, const kz_device_info *device) {
    fprintf(out, "%s%s%s", kz_style_on(out, KZ_BOLD), device->name.text,
            kz_style_on(out, KZ_PLAIN));
    if (device->kind == KZ_DEVICE_CPU)
        fprintf(out, ": %d threads", device->multiprocessors);
    else
        fprintf(out, ": sm_%d, %d SMs", device->capability, device->multiprocessors);
    fprintf(out, ", %s, %s cache", kz_bytes_text((double)device->memory_bytes).text,
            kz_bytes_text((double)device->cache_bytes).text);
    if (device->power_limit_w > 0)
        fprintf(out, ", %.0f W", device->power_limit_w);
    if (device->kind == KZ_DEVICE_CUDA)
        fprintf(out, ", ECC %s, driver %s", device->ecc.text, device->driver.text);
    fputc('\n', out);
}

void kz_print_ceilings(FILE *out, const kz_run *run, const char *mode) {
    const kz_ceilings *ceilings = &run->ceilings;
    if (ceilings->copy_gbps > 0) {
        fprintf(out, "Ceilings: copy %s GB/s (%s %s), FP32 %.3g TFLOP/s",
                figure(ceilings->copy_gbps).text,
                run->device.kind == KZ_DEVICE_CPU ? "one memcpy" : "cudaMemcpyAsync",
                figure(ceilings->platform_copy_gbps).text, ceilings->fp32_gflops / 1e3);
        const struct {
            const char *name;
            double gflops;
        } products[] = {{"TF32", ceilings->tf32_gflops},
                        {"BF16", ceilings->bf16_gflops},
                        {"FP16", ceilings->fp16_gflops},
                        {"FP8", ceilings->fp8_gflops}};
        for (int i = 0; i < KZ_COUNT(products); i++)
            if (products[i].gflops > 0)
                fprintf(out, ", %s %.0f TFLOP/s", products[i].name, products[i].gflops / 1e3);
        fprintf(out, ", empty launch %.2f us\n", ceilings->launch_us);
    }
    if (run->idle_power_w > 0)
        fprintf(out, "The idle card draws %.1f W, which the joules of a launch include.\n",
                run->idle_power_w);
    fprintf(out, "%sTimes are %s. The error is the worst over its bound, so up to 1 passes.%s\n",
            kz_style_on(out, KZ_DIM), mode, kz_style_on(out, KZ_PLAIN));
}

static void print_case(FILE *out, const kz_result *result, kz_style style) {
    fprintf(out, "%s%s%s%s%s", kz_style_on(out, style), result->c.op->name,
            result->axes[0] ? " " : "", result->axes, kz_style_on(out, KZ_PLAIN));
}

void kz_print_checked(FILE *out, const kz_result *const *results, int count) {
    for (int i = 0; i < count; i++)
        fprintf(out, "%s %s%s%s %4s %s ", trial_label(results[i]).text,
                kz_style_on(out, verdict_style(results[i]->verdict)),
                kz_verdict_name(results[i]->verdict), kz_style_on(out, KZ_PLAIN),
                ratio_text(results[i]).text, own_verdict_text(results[i], "", " ").text);
    print_case(out, results[0], KZ_PLAIN);
    print_sharpness(out, results, count);
    fputc('\n', out);
    for (int i = 0; i < count; i++)
        print_explanation(out, results[i], kz_format("%s: ", trial_name(results[i]).text).text);
}

enum { VERDICT_AND_ERROR = 14 }; /* columns */

#define FIGURES "%10s %19s %7s %8s %9s %8s"

static bool is_bound_by_arithmetic(const kz_result *r) {
    return r->samples && r->arithmetic_us > r->copy_us;
}

static kz_word joules_text(double joules) {
    return joules < 1e-3 ? kz_format("%s uJ", figure(joules * 1e6).text)
           : joules < 1  ? kz_format("%s mJ", figure(joules * 1e3).text)
                         : kz_format("%s J", figure(joules).text);
}

static void print_figures(const kz_results_table *table, const kz_result *r,
                          const kz_result *const *results, int count) {
    FILE *out = table->out;
    double work = table->by_arithmetic ? (double)r->flops / 1e3 : (double)r->bytes;
    double limit_us = fmax(r->copy_us, r->arithmetic_us);
    bool has_rate = work > 0 && r->median_us > 0;
    fprintf(out, " " FIGURES, figure(r->median_us).text,
            kz_format("%s - %s", figure(r->ci_low_us).text, figure(r->ci_high_us).text).text,
            has_rate ? figure(work / r->median_us / 1e3).text : "-",
            has_rate ? kz_format("%.1f%%", 100 * limit_us / r->median_us).text : "-",
            speed_up(r, results, count, KZ_NAIVE).text, speed_up(r, results, count, KZ_PEER).text);
    if (table->device == KZ_DEVICE_CUDA || r->kernel_count)
        fprintf(out, " %10s", r->kernel_count ? figure(r->kernel_us).text : "-");
    if (r->loop_power_w > 0)
        fprintf(out, "  %s at %.0f W", joules_text(r->energy_j).text, r->loop_power_w);
    if (table->device == KZ_DEVICE_CUDA && !r->gated)
        fprintf(out, "  ungated");
    for (int m = 0; m < r->metric_count; m++)
        if (!kz_is_of_own_check(&r->metrics[m]) && !is_sharpness(&r->metrics[m]))
            fprintf(out, "  %s %.5g", r->metrics[m].name, r->metrics[m].value);
    print_sharpness(out, &r, 1);
}

#define KERNEL_FIGURES "      %10s %6s %8s %9s %8s %7s %9s %9s  %s"

static kz_word count_text(const kz_kernel *k, int64_t count) {
    return k->threads ? kz_format("%" PRId64, count) : kz_format("-");
}

static void print_kernels(FILE *out, const kz_result *r) {
    if (r->kernel_count > 0)
        fprintf(out, "%s" KERNEL_FIGURES "%s\n", kz_style_on(out, KZ_DIM), "us", "share",
                "launches", "registers", "shared", "threads", "blocks", "occupancy", "kernel",
                kz_style_on(out, KZ_PLAIN));
    for (const kz_kernel *k = r->kernels; k < r->kernels + r->kernel_count; k++)
        fprintf(out, KERNEL_FIGURES "\n", figure(k->time_us).text,
                r->kernel_us > 0 ? kz_format("%.0f%%", 100 * k->time_us / r->kernel_us).text : "-",
                kz_format("%d", k->launches).text, count_text(k, k->registers).text,
                count_text(k, k->shared_bytes).text, count_text(k, k->threads).text,
                count_text(k, k->blocks).text,
                k->occupancy > 0 ? kz_format("%.0f%%", 100 * k->occupancy).text : "-", k->name);
}

/* Variants of different precisions have different ceilings. */
static void print_limits(FILE *out, const kz_result *timed, const kz_result *const *results,
                         int count) {
    fprintf(out, ", copy %s us", figure(timed->copy_us).text);
    kz_word shown = {""};
    for (int i = 0; i < count; i++) {
        const kz_result *r = results[i];
        if (!is_bound_by_arithmetic(r) || strstr(shown.text, r->arithmetic))
            continue;
        fprintf(out, ", %s arithmetic %s us", r->arithmetic, figure(r->arithmetic_us).text);
        kz_append(shown.text, sizeof shown.text, "%s ", r->arithmetic);
    }
}

static void print_conditions(FILE *out, const kz_result *timed) {
    if (timed->throttle.text[0])
        fprintf(out, ", %sthrottled: %s", kz_style_on(out, KZ_YELLOW), timed->throttle.text);
    if (timed->copies_unsteady)
        fprintf(out, ", %sthe copy was slow or unsteady", kz_style_on(out, KZ_YELLOW));
    if (timed->other_processes > 0)
        fprintf(out, ", %sthe GPU was shared", kz_style_on(out, KZ_YELLOW));
}

static void print_titles(const kz_results_table *table, int width) {
    FILE *out = table->out;
    fprintf(out, "\n%s  %-*s  %-7s %6s " FIGURES "%s%s\n", kz_style_on(out, KZ_DIM), width,
            "variant", "verdict", "error", "median us", "95% interval",
            table->by_arithmetic ? "TFLOP/s" : "GB/s",
            table->by_arithmetic ? "of limit" : "of copy", "vs naive", "vs peer",
            table->device == KZ_DEVICE_CUDA ? "  kernel us" : "", kz_style_on(out, KZ_PLAIN));
}

void kz_print_timed(kz_results_table *table, const kz_result *const *results, int count) {
    FILE *out = table->out;
    int width = (int)strlen("variant");
    const kz_result *timed = NULL;
    bool by_arithmetic = false;
    for (int i = 0; i < count; i++) {
        width = (int)kz_max(width, (int64_t)strlen(trial_label(results[i]).text));
        timed = results[i]->samples ? results[i] : timed;
        by_arithmetic |= is_bound_by_arithmetic(results[i]);
    }
    if (table->op != results[0]->c.op || (timed && table->by_arithmetic != by_arithmetic)) {
        table->op = results[0]->c.op;
        table->by_arithmetic = by_arithmetic;
        print_titles(table, width);
    }

    print_case(out, results[0], KZ_BOLD);
    fprintf(out, "  %s%s", kz_style_on(out, KZ_DIM), kz_bytes_text((double)results[0]->bytes).text);
    if (timed) {
        print_limits(out, timed, results, count);
        print_conditions(out, timed);
    }
    fprintf(out, "%s\n", kz_style_on(out, KZ_PLAIN));

    for (int i = 0; i < count; i++) {
        const kz_result *result = results[i];
        const char *verdict = kz_verdict_name(result->verdict);
        fprintf(out, "  %-*s  %s%s%s%*s", width, trial_label(result).text,
                kz_style_on(out, verdict_style(result->verdict)), verdict,
                kz_style_on(out, KZ_PLAIN), VERDICT_AND_ERROR - (int)strlen(verdict),
                kz_format(" %s", ratio_text(result).text).text);
        if (result->samples)
            print_figures(table, result, results, count);
        fprintf(out, "%s\n", own_verdict_text(result, "  ", "").text);
        print_explanation(out, result, "");
        if (table->with_kernels)
            print_kernels(out, result);
    }
}
