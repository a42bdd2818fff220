/* An op with an adapter, for the tests of arrays of `want` and `error`. `axpy` leaves them on the
 * device. `axpy_host` is the same op with arrays on the host, range by range. */
#include "axpy.h"

#include <kzoo/adapter.h>

#include <math.h>
#include <stdlib.h>
#ifdef KZ_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

/* What AXPY_FAULT makes wrong with the answer. It is no axis, since a sweep would draw it. */
enum { NO_ERROR = 1, NEGATIVE_ERROR, NO_WANT, WRONG_TYPE, DECLINES };

static const char *const answers[] = {"f64", "f32", "interleaved", NULL};
static const kz_axis axes[] = {
    {"count", "5000", "elements", .max = 1 << 26},
    {"answer", "f64", "the arrays that it gives", .choices = answers, .kind = KZ_CHOICE},
    {"spare", "0", "bytes that it claims to need on the device", .max = KZ_MAX_SIZE},
    {0}};
static const char *const edge[] = {"count=0,1,5000 answer=f64,f32,interleaved offset=0,1", NULL};
static const char *const quick[] = {"count=5000", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_shape shape = KZ_SHAPE(kz_integer(c, "count"));
    kz_add_view(l, (kz_view){"x", KZ_F32, shape, KZ_IN});
    kz_add_view(l, (kz_view){"y", KZ_F32, shape, KZ_IN_OUT, KZ_BOUNDED});
    kz_add_view(l, (kz_view){"negative", KZ_BOOL, shape, KZ_OUT, KZ_EXACT});
}

static kz_cost cost(const kz_case *c) {
    return (kz_cost){.bytes = 13 * kz_integer(c, "count"),
                     .host_bytes = 25 * kz_integer(c, "count")};
}

static int64_t device_bytes(const kz_case *c) {
    return 25 * kz_integer(c, "count") + kz_integer(c, "spare");
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_fill(inputs, "x", c->seed, kz_bell);
    kz_fill(inputs, "y", c->seed, kz_bell);
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_axpy_args *)args =
        (kz_axpy_args){sizeof(kz_axpy_args), kz_integer(c, "count"), kz_data(device, "x"),
                       kz_data(device, "y"), kz_data(device, "negative")};
}

static bool is_on_gpu(const kz_expected *expected) {
    return expected->context && expected->context->device == KZ_DEVICE_CUDA;
}

static void release(kz_expected *expected) {
    if (!is_on_gpu(expected))
        free(expected->closure);
#ifdef KZ_WITH_CUDA
    else
        cudaFree(expected->closure);
#endif
}

/* Takes over the block, which becomes the closure. */
static kz_status place(kz_expected *expected, char *block, size_t bytes) {
    release(expected);
    expected->closure = block;
#ifdef KZ_WITH_CUDA
    if (is_on_gpu(expected)) {
        expected->closure = NULL;
        bool placed =
            cudaMalloc(&expected->closure, bytes) == cudaSuccess &&
            cudaMemcpy(expected->closure, block, bytes, cudaMemcpyHostToDevice) == cudaSuccess;
        free(block);
        return placed ? KZ_OK : kz_fail(KZ_NO_MEMORY, "no room for the answer");
    }
#endif
    return KZ_OK;
}

/* A block holds `want`, `error` from byte 8 n, and `negative` from byte 24 n. The error has room
 * for the product's rounding, and for that of a `want` in float32. */
static kz_status expect(kz_expected *expected) {
    const kz_case *c = expected->c;
    int64_t n = expected->context ? kz_integer(c, "count") : expected->count;
    const char *asked = getenv("AXPY_FAULT");
    long fault = asked ? strtol(asked, NULL, 10) : 0;
    if (fault == DECLINES)
        return kz_fail(KZ_UNSUPPORTED, "has no answer today");
    char *block = calloc((size_t)n, 25);
    if (!block)
        return kz_case_out_of_memory();
    const float *x = (const float *)kz_data(expected->inputs, "x") + expected->first;
    const float *y = (const float *)kz_data(expected->inputs, "y") + expected->first;
    kz_roundoffs u = kz_roundoffs_of(expected->precision, KZ_F32);
    double sign = fault == NEGATIVE_ERROR ? -1e9 : 1;
    bool narrow = kz_is(c, "answer", "f32");
    expected->interleaved = kz_is(c, "answer", "interleaved");
    for (int64_t i = 0; i < n; i++) {
        double want = 3.0 * x[i] + y[i];
        double error = sign * (u.products * fabs(3.0 * x[i]) + 2 * u.sums * fabs(want));
        if (expected->interleaved) {
            ((kz_bounded *)block)[i] = (kz_bounded){want, error};
        } else if (narrow) {
            ((float *)block)[i] = (float)want;
            ((float *)block)[2 * n + i] = (float)error;
        } else {
            ((double *)block)[i] = want;
            ((double *)block)[n + i] = error;
        }
        block[24 * n + i] = (char)(x[i] < 0);
    }
    KZ_TRY(place(expected, block, (size_t)n * 25));
    const char *placed = expected->closure;
    if (narrow || fault == WRONG_TYPE)
        expected->want_type = expected->error_type = narrow ? KZ_F32 : KZ_F16;
    kz_expect(expected, "y", placed, fault == NO_ERROR ? NULL : placed + 8 * n);
    if (fault != NO_WANT)
        kz_expect(expected, "negative", placed + 24 * n, NULL);
    return KZ_OK;
}

KZ_OP(axpy, .family = "toy", .summary = "y += 3 x, judged on the device", .axes = axes,
      .suites = {edge, quick}, .roundoffs = KZ_PRODUCTS | KZ_SUMS, .layout = layout, .cost = cost,
      KZ_ADAPTER(.expect = expect, .release = release, .on_device = true,
                 .device_bytes = device_bytes, .generate = generate, .bind = bind));
KZ_OP(axpy_host, .family = "toy", .summary = "y += 3 x, judged on the host", .axes = axes,
      .suites = {edge, quick}, .roundoffs = KZ_PRODUCTS, .layout = layout, .cost = cost,
      .generate = generate, .bind = bind, .elementwise = true,
      KZ_ADAPTER(.expect = expect, .release = release));

typedef const kz_axpy_args *axpy;

static kz_status scaled(axpy args, float factor) {
    for (int64_t i = 0; i < args->count; i++) {
        args->y[i] += factor * args->x[i];
        args->negative[i] = args->x[i] < 0;
    }
    return KZ_OK;
}

static kz_status right(axpy args, const kz_context *context) {
    return scaled(args, 3);
}

static kz_status coarse(axpy args, const kz_context *context) {
    return scaled(args, 3.002F);
}

static kz_status skips_last(axpy args, const kz_context *context) {
    kz_axpy_args fewer = *args;
    fewer.count--;
    return right(&fewer, context);
}

static kz_status last_is_nan(axpy args, const kz_context *context) {
    right(args, context);
    if (args->count > 0)
        args->y[args->count - 1] = NAN;
    return KZ_OK;
}

static kz_status flips_a_sign(axpy args, const kz_context *context) {
    right(args, context);
    if (args->count > 0)
        args->negative[args->count / 2] = !args->negative[args->count / 2];
    return KZ_OK;
}

static const kz_knob slips[] = {{"slip", 9, 0, 99, 1, "the launch that is wrong"}, {0}};

/* Its bits differ from launch to launch, within the bound of TF32. */
static kz_status wanders(axpy args, const kz_context *context) {
    static int launches;
    launches++;
    return scaled(args, launches == context->knobs[0] ? 3.02F : 3 + 2e-3F * sinf((float)launches));
}

KZ_VARIANT(axpy, cpu, .role = KZ_CPU, .run = right, .deterministic = true);
KZ_VARIANT(axpy, tf32, .role = KZ_TUNED, .run = coarse, .precision = KZ_PRECISION_TF32);
KZ_VARIANT(axpy, coarse, .role = KZ_MUTANT, .run = coarse);
KZ_VARIANT(axpy, skips_last, .role = KZ_MUTANT, .run = skips_last);
KZ_VARIANT(axpy, last_is_nan, .role = KZ_MUTANT, .run = last_is_nan);
KZ_VARIANT(axpy, flips_a_sign, .role = KZ_MUTANT, .run = flips_a_sign);
KZ_VARIANT(axpy, wanders, .role = KZ_MUTANT, .run = wanders, .knobs = slips,
           .precision = KZ_PRECISION_TF32);
KZ_VARIANT(axpy_host, cpu, .role = KZ_CPU, .run = right, .deterministic = true);
KZ_VARIANT(axpy_host, coarse, .role = KZ_MUTANT, .run = coarse);
KZ_VARIANT(axpy_host, skips_last, .role = KZ_MUTANT, .run = skips_last);
KZ_VARIANT(axpy_host, last_is_nan, .role = KZ_MUTANT, .run = last_is_nan);
KZ_VARIANT(axpy_host, flips_a_sign, .role = KZ_MUTANT, .run = flips_a_sign);
KZ_VARIANT(axpy_host, tf32, .role = KZ_MUTANT, .run = coarse, .precision = KZ_PRECISION_TF32);
