/* Verifies and times a kernel from a program of your own. docs/harness.md explains it.
 *
 *     cc harness.c $(pkg-config --cflags --libs kzoo-harness) -lm -o harness && ./harness
 */
#include <kzoo/harness.h>
#include <kzoo/swiglu.h>

#include <math.h>
#include <stdio.h>

static kz_status run(const kz_swiglu_fwd_args *s, const kz_context *context) {
    (void)context;
    const float *a = s->a, *b = s->b;
    float *c = s->c;
    for (int64_t row = 0; row < s->rows; row++)
        for (int64_t i = 0; i < s->cols; i++) {
            float gate = a[row * s->a_stride + i];
            c[row * s->c_stride + i] = gate / (1 + expf(-gate)) * b[row * s->b_stride + i];
        }
    return KZ_OK;
}

KZ_VARIANT(swiglu_fwd, mine, .role = KZ_TUNED, .run = run);

static kz_status print(void *out, const kz_result *result) {
    fprintf(out, "%s %s: %s", result->variant->name, result->axes,
            kz_verdict_name(result->verdict));
    if (result->samples > 0)
        fprintf(out, ", %.1f us", result->median_us);
    fprintf(out, " %s\n", result->detail);
    return KZ_OK;
}

int main(int argc, char **argv) {
    if (kz_is_worker(argc, argv))
        return kz_worker_main(argc, argv, &kz_zoo);

    const char *selection[] = {"swiglu_fwd", "rows=16", "cols=1k,4k", "dtype=f32", NULL};
    kz_harness_settings settings = {.size = sizeof settings, .argv = argv};
    kz_request request = {
        .size = sizeof request, .purpose = KZ_BENCH, .selection = selection, .device = "cpu"};
    kz_harness *harness = NULL;
    kz_plan *plan = NULL;

    kz_status status = kz_harness_open(&settings, &harness);
    if (status == KZ_OK)
        status = kz_harness_add_variant(harness, &kz_variant_swiglu_fwd_mine);
    if (status == KZ_OK)
        status = kz_harness_plan(harness, &request, &plan);
    if (status == KZ_OK)
        status = kz_harness_run(plan, &(kz_sink){.result = print, .closure = stdout}, NULL);
    if (status != KZ_OK)
        fprintf(stderr, "%s\n", kz_message());
    kz_plan_free(plan);
    kz_harness_close(harness);
    return status != KZ_OK;
}
