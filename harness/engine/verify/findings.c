/* What checks write down about one set of outputs. */
#include "verify/compare.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

void kz_require(kz_findings *findings, double error, double bound, const char *format, ...) {
    double ratio = error == 0 ? 0 : error / bound;
    if (isnan(ratio) || !isfinite(bound) || bound < 0 || ratio > KZ_HOPELESS)
        ratio = KZ_HOPELESS;
    if (ratio <= findings->error_ratio)
        return;
    findings->error_ratio = ratio;
    if (ratio > 1) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(findings->detail, sizeof findings->detail, format, arguments);
        va_end(arguments);
    }
}

void kz_record(kz_findings *findings, const char *name, double value) {
    if (findings->metric_count == KZ_MAX_METRICS)
        return;
    kz_metric *metric = &findings->metrics[findings->metric_count++];
    snprintf(metric->name, sizeof metric->name, "%s", name);
    metric->value = value;
}

void kz_remark(kz_findings *findings, const char *text) {
    if (findings->error_ratio <= 1)
        snprintf(findings->detail, sizeof findings->detail, "%s", text);
}

void kz_call_blind(kz_findings *findings) {
    findings->blind = true;
}
