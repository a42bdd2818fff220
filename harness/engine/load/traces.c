#include "load/traces.h"

#include "load/python_ops.h"
#include "support/json.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>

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
