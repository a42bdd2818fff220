/* The truncated SVD as the harness sees it. svd.h states the contract. */
#include "../svd.h"
#include "cases/matrices.h"
#include "cases/probe.h"
#include "cases/properties.h"

#include <float.h>
#include <inttypes.h>
#include <kzoo/op.h>
#include <math.h>

/* ---- Axes and suites ---- */

_Static_assert((int)KZ_AUTO == (int)KZ_SVD_AUTO, "`auto` is passed on as it is");

static const kz_axis axes[] = {
    {"m", "1024", "rows", .min = 1, .max = KZ_SVD_MAX_SIDE},
    {"n", "1024", "columns", .min = 1, .max = KZ_SVD_MAX_SIDE},
    {"k", "32", "the triplets wanted, from 1 to min(m, n)", .min = 1, .max = KZ_SVD_MAX_SIDE},
    {"spectrum", "slow", "of the generated matrix", .kind = KZ_CHOICE, .choices = kz_svd_spectra,
     .steers = "a"},
    {"scale", "1", "a factor on the matrix", .min = 1e-12, .max = 1e12, .kind = KZ_REAL,
     .steers = "a"},
    {"iters", "auto", "rounds of iteration", .max = KZ_SVD_MAX_ITERS, .may_be_auto = true},
    {"extra", "auto", "vectors beyond k", .max = KZ_SVD_MAX_SIDE, .may_be_auto = true},
    {0}};

static const char *const edge[] = {
    "m=3 n=3 k=2,3 spectrum=diagonal,counting scale=1e-12,1,1e12",
    "m=10 n=10 k=5,10 spectrum=slow,fast,gaussian,lowrank,repeated,zero,close",
    "m=1,37 n=1,37 k=1 spectrum=gaussian,zero",
    "m=97 n=65 k=7 spectrum=slow,fast,gaussian,lowrank,repeated,zero,close",
    "m=60 n=132 k=20 spectrum=fast,gaussian,lowrank scale=1e-12,1e12",
    "m=33 n=50 k=16,17,33 spectrum=fast",
    "m=64 n=128 k=4 offset=0,1,2",
    "m=5000 n=12 k=3",
    "m=9 n=4099 k=2",
    "m=140 n=100 k=65 spectrum=fast",
    "m=164 n=162 k=146 spectrum=lowrank",
    "m=80 n=48 k=6 spectrum=slow,lowrank iters=0,1 extra=0,3",
    "m=72 n=80 k=16 iters=1",
    "m=72 n=64 k=4 iters=1 extra=44",
    "m=60 n=48 k=8 spectrum=gaussian iters=20 extra=16",
    "m=80 n=64 k=20 extra=2",
    "m=24 n=20 k=3 spectrum=repeated,zero iters=0,1 extra=0",
    "m=20 n=24 k=3 spectrum=fast scale=1e-12,1e12 iters=9",
    "m=7 n=5 k=2 iters=1000 extra=2147483647",
    "m=1,40 n=30 k=1 spectrum=nan",
    "m=2 n=1 k=1 spectrum=nan,inf",
    "m=40 n=30 k=20 spectrum=nan",
    "m=21 n=33 k=4 spectrum=nan,inf iters=auto,0",
    NULL};

static const char *const quick[] = {"m=1024 n=1024 k=32", "m=4096 n=4096 k=64",
                                    "m=14336 n=4096 k=128", "m=1024 n=1024 k=32 iters=1,2,8", NULL};

static const char *const full[] = {"m=4096 n=11008 k=64,256", "m=4096 n=4096 k=16,256",
                                   "m=1024 n=1024 k=128 spectrum=gaussian",
                                   "m=4096 n=4096 k=64 iters=0,1,2,4,8", NULL};

static const char *const huge[] = {"m=66000 n=32768 k=8", NULL};

static const char *const cpu[] = {"m=1024 n=1024 k=32", "m=1792 n=512 k=16",
                                  "m=512 n=512 k=32 iters=0,1,2,4", NULL};

static kz_status validate(const kz_case *c) {
    int64_t limit = kz_min(kz_integer(c, "m"), kz_integer(c, "n"));
    if (kz_integer(c, "k") > limit)
        return kz_fail(KZ_BAD_INPUT, "k is %" PRId64 ", and must be from 1 to min(m, n) = %" PRId64,
                       kz_integer(c, "k"), limit);
    return KZ_OK;
}

/* ---- Buffers ---- */

static void layout(const kz_case *c, kz_layout *l) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n"), k = kz_integer(c, "k");
    kz_add_view(l, (kz_view){"a", KZ_F32, KZ_SHAPE(m, n), KZ_IN});
    kz_add_view(l, (kz_view){"u", KZ_F32, KZ_SHAPE(m, k), KZ_OUT, KZ_PROPERTY});
    kz_add_view(l, (kz_view){"s", KZ_F32, KZ_SHAPE(k), KZ_OUT, KZ_PROPERTY});
    kz_add_view(l, (kz_view){"v", KZ_F32, KZ_SHAPE(n, k), KZ_OUT, KZ_PROPERTY});
}

/* Every variant may run, and is held to the precision that it declares. */
static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_svd_args *)args = (kz_svd_args){.size = sizeof(kz_svd_args),
                                         .m = kz_integer(c, "m"),
                                         .n = kz_integer(c, "n"),
                                         .k = kz_integer(c, "k"),
                                         .a = kz_data(device, "a"),
                                         .u = kz_data(device, "u"),
                                         .s = kz_data(device, "s"),
                                         .v = kz_data(device, "v"),
                                         .iters = kz_integer(c, "iters"),
                                         .extra = kz_integer(c, "extra"),
                                         .precision = KZ_PRECISION_TF32};
}

/* The least that any method needs: one reading of A, and one product of it with k vectors.
 * Rounds and vectors that are set by hand are part of the job. A kernel that meets a NaN may stop
 * there. LAPACK takes a float64 copy and its Gram matrix, the properties a few copies of u and v,
 * the generator a few lines a thread, and the probe its two factors. */
static kz_cost cost(const kz_case *c) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n"), k = kz_integer(c, "k");
    int64_t rank = kz_min(m, n), iters = kz_integer(c, "iters");
    int64_t vectors = kz_min(k + kz_max(kz_integer(c, "extra"), 0), rank);
    int64_t products = vectors * (iters == KZ_AUTO ? 1 : 2 * iters + 2);
    int64_t factors = 12 * kz_svd_probe_rank(c);
    return (kz_cost){.bytes = 4 * (kz_svd_is_finite(c) ? m * n + (m + n + 1) * k : 1 + k),
                     .flops = (int64_t)fmin(2 * (double)(m * n) * (double)products, 0x1p62),
                     .host_bytes =
                         8 * (m * n + rank * rank) + (136 + kz_max(12 * k, factors)) * (m + n)};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    return (c->probe ? kz_svd_generate_probe : kz_svd_generate)(c, kz_data(inputs, "a"));
}

/* The norm bounds every singular value. A matrix that is not finite has an answer: NaN. */
static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    const float *a = kz_data(inputs, "a");
    int64_t count = inputs->supplied ? kz_view_of(inputs, "a")->count : 0;
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += (double)a[i] * a[i];
    double norm = sqrt(squares);
    if (isfinite(norm) && norm > 0 && (norm > FLT_MAX || norm < FLT_MIN))
        return kz_fail(KZ_BAD_INPUT,
                       "a has a norm of %.3g, outside float32's normal range; scale it first",
                       norm);
    return KZ_OK;
}

KZ_OP(svd, .family = "svd", .summary = "the k largest singular triplets of a matrix", .axes = axes,
      .suites = {edge, quick, full, huge, cpu}, .roundoffs = KZ_PRODUCTS | KZ_SUMS,
      .validate = validate, .layout = layout, .cost = cost, .generate = generate, .admit = admit,
      .bind = bind, .study = kz_svd_study, .properties = kz_svd_properties, .probes = 1);
