/* The truncated SVD as the harness sees it. svd.h states the contract. */
#include "cases/matrices.h"
#include "cases/probe.h"
#include "cases/properties.h"
#include "cases/storage.h"
#include "cases/truth.h"

#include <float.h>
#include <inttypes.h>
#include <kzoo/op.h>
#include <math.h>
#include <stdlib.h>

/* ---- Axes and suites ---- */

/* Each is judged on its own, which takes time however small it is. */
enum { MOST_MATRICES = 1 << 16 };

static const char *const scalings[] = {"matrix", "block", "none", NULL};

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
    {"tolerance", "0.1", "the error allowed in a value, as a share of the first one left out",
     .min = 1e-6, .max = KZ_SVD_TOLERANCE, .kind = KZ_REAL, .optional = true},
    {"batch", "1", "matrices in one call", .min = 1, .max = MOST_MATRICES, .optional = true},
    {"dtype", "f32", "the type of a", .kind = KZ_CHOICE, .choices = kz_svd_dtypes,
     .optional = true},
    {"scaling", "matrix", "what one scale of an 8-bit a covers: all, 128 x 128, or there is none",
     .kind = KZ_CHOICE, .choices = scalings, .optional = true},
    {"pad", "0", "unused elements after each row of a", .max = KZ_SVD_MAX_SIDE, .optional = true},
    {0}};

static const char *const edge[] = {
    "m=3 n=3 k=2,3 spectrum=diagonal,counting scale=1e-12,1,1e12",
    "m=10 n=10 k=5,10 spectrum=slow,fast,gaussian,lowrank,repeated,zero,close",
    "m=1,37 n=1,37 k=1 spectrum=gaussian,zero",
    "m=97 n=65 k=7 spectrum=slow,fast,gaussian,lowrank,repeated,zero,close",
    "m=60 n=132 k=20 spectrum=fast,gaussian,lowrank scale=1e-12,1e12",
    "m=33 n=50 k=16,17,33 spectrum=fast", "m=64 n=128 k=4 offset=0,1,2", "m=5000 n=12 k=3",
    "m=9 n=4099 k=2", "m=140 n=100 k=65 spectrum=fast", "m=164 n=162 k=146 spectrum=lowrank",
    "m=80 n=48 k=6 spectrum=slow,lowrank iters=0,1 extra=0,3", "m=72 n=80 k=16 iters=1",
    "m=72 n=64 k=4 iters=1 extra=44", "m=60 n=48 k=8 spectrum=gaussian iters=20 extra=16",
    "m=80 n=64 k=20 extra=2", "m=24 n=20 k=3 spectrum=repeated,zero iters=0,1 extra=0",
    "m=20 n=24 k=3 spectrum=fast scale=1e-12,1e12 iters=9",
    "m=7 n=5 k=2 iters=1000 extra=2147483647", "m=1,40 n=30 k=1 spectrum=nan",
    "m=2 n=1 k=1 spectrum=nan,inf", "m=40 n=30 k=20 spectrum=nan",
    "m=21 n=33 k=4 spectrum=nan,inf iters=auto,0", "m=400 n=380 k=9 spectrum=spiked,clustered",
    "m=700 n=800 k=1 spectrum=hidden", "m=70 n=90 k=1,5 spectrum=hidden,random extra=0,2",
    "m=150 n=120 k=12 spectrum=slow,gaussian,hidden,clustered tolerance=0.003",
    "m=90 n=110 k=6 spectrum=slow,fast tolerance=1e-6",
    "m=400 n=400 k=1 spectrum=hidden tolerance=3e-5", "m=50 n=60 k=4 batch=2,9 spectrum=random,nan",
    "m=40 n=24 k=3 batch=3 spectrum=zero,inf,gaussian iters=auto,1",
    "m=12 n=20 k=2 batch=140 spectrum=random",
    "m=70 n=64 k=3 batch=12 spectrum=random tolerance=0.002",
    "m=70 n=45 k=5 dtype=f16,bf16,f8_e4m3,f8_e5m2 spectrum=gaussian,lowrank,nan,inf",
    "m=45 n=72 k=5 dtype=f16,bf16,f8_e4m3 scale=1e-6,1e12",
    /* With no scale, these leave most of each type's elements subnormal. */
    "m=70 n=45 k=5 dtype=f8_e4m3 scaling=none spectrum=gaussian scale=0.01",
    "m=70 n=45 k=5 dtype=f8_e5m2 scaling=none spectrum=gaussian scale=4e-5",
    "m=150 n=120 k=12 dtype=f16 spectrum=clustered tolerance=0.003",
    "m=130 n=270 k=4 dtype=f8_e4m3,f8_e5m2 scaling=block spectrum=gaussian,counting",
    "m=260 n=136 k=4 batch=2 dtype=f8_e4m3 scaling=matrix,block spectrum=random pad=8",
    "m=48 n=40 k=4 batch=1,2 dtype=f32,bf16 pad=1,8 iters=auto,1", NULL};

static const char *const quick[] = {"m=1024 n=1024 k=32",
                                    "m=4096 n=4096 k=64",
                                    "m=14336 n=4096 k=128",
                                    "m=1024 n=1024 k=32 iters=1,2,8",
                                    "m=4096 n=4096 k=256",
                                    "m=2048 n=768 k=32 batch=64",
                                    "m=512 n=512 k=16 batch=128",
                                    "m=14336 n=4096 k=128 dtype=bf16",
                                    NULL};

static const char *const full[] = {"m=4096 n=11008 k=64,256",
                                   "m=4096 n=4096 k=16,512",
                                   "m=4096 n=4096 k=64 spectrum=spiked",
                                   "m=4096 n=4096 k=64 tolerance=0.001",
                                   "m=2048 n=2048 k=64 dtype=f8_e4m3 scaling=block",
                                   "m=4096 n=4095 k=64",
                                   "m=1024 n=1024 k=128 spectrum=gaussian",
                                   "m=4096 n=4096 k=64 iters=0,1,2,4,8",
                                   NULL};

static const char *const huge[] = {"m=66000 n=32768 k=8", NULL};

static const char *const cpu[] = {"m=1024 n=1024 k=32", "m=1792 n=512 k=16",
                                  "m=512 n=512 k=32 iters=0,1,2,4",
                                  "m=256 n=192 k=8 batch=4 dtype=bf16", NULL};

static kz_status validate(const kz_case *c) {
    int64_t limit = kz_min(kz_integer(c, "m"), kz_integer(c, "n"));
    if (kz_integer(c, "k") > limit)
        return kz_fail(KZ_BAD_INPUT, "k is %" PRId64 ", and must be from 1 to min(m, n) = %" PRId64,
                       kz_integer(c, "k"), limit);
    return KZ_OK;
}

/* ---- Buffers ---- */

/* A batch of one has no dimension of its own. */
static kz_shape in_batch(const kz_case *c, kz_shape shape) {
    int64_t batch = kz_integer(c, "batch");
    if (batch == 1)
        return shape;
    return (kz_shape){shape.rank + 1, {batch, shape.extent[0], shape.extent[1]}};
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_svd_args x = kz_svd_settings(c);
    kz_shape each = KZ_SHAPE(x.batch), blocks = KZ_SHAPE(svd_blocks(x.m), svd_blocks(x.n));
    kz_add_view(l, (kz_view){"a", x.type, in_batch(c, (kz_shape)KZ_SHAPE(x.m, x.n)), KZ_IN,
                             .row_stride = x.n + kz_integer(c, "pad")});
    if (kz_type_size(x.type) == 1 && !kz_is(c, "scaling", "none"))
        kz_add_view(l,
                    (kz_view){"scales", KZ_F32,
                              x.scaling == KZ_SVD_PER_BLOCK ? in_batch(c, blocks) : each, KZ_IN});
    kz_add_view(
        l, (kz_view){"u", KZ_F32, in_batch(c, (kz_shape)KZ_SHAPE(x.m, x.k)), KZ_OUT, KZ_PROPERTY});
    kz_add_view(l,
                (kz_view){"s", KZ_F32, in_batch(c, (kz_shape)KZ_SHAPE(x.k)), KZ_OUT, KZ_PROPERTY});
    kz_add_view(
        l, (kz_view){"v", KZ_F32, in_batch(c, (kz_shape)KZ_SHAPE(x.n, x.k)), KZ_OUT, KZ_PROPERTY});
    kz_add_view(l, (kz_view){"rounds", KZ_I32, each, KZ_OUT, KZ_PROPERTY, .optional = true});
    kz_add_view(l, (kz_view){"error", KZ_F32, each, KZ_OUT, KZ_PROPERTY, .optional = true});
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_svd_args *call = args;
    *call = kz_svd_call_on(c, device, device);
    call->a_stride = kz_view_of(device, "a")->row_stride;
}

/* The least that any method needs: one reading of A, and one product of it with k vectors.
 * Rounds and vectors that are set by hand are part of the job. A kernel that meets a NaN may stop
 * there. LAPACK takes a float64 copy and its Gram matrix, a narrow type two in float32, the
 * properties a few copies of u and v, the generator a few lines a thread, and the probe its two
 * factors. Judging any matrix at all takes some KiB. */
static kz_cost cost(const kz_case *c) {
    kz_svd_args x = kz_svd_settings(c);
    int64_t m = x.m, n = x.n, k = x.k, rank = kz_min(m, n), iters = kz_integer(c, "iters");
    int64_t vectors = kz_min(k + kz_max(kz_integer(c, "extra"), 0), rank);
    int64_t products = vectors * (iters == KZ_AUTO ? 1 : 2 * iters + 2);
    int64_t finite = x.batch - !kz_svd_is_finite(c), size = kz_type_size(x.type);
    double judging = 8 * (double)(m * n * (x.type == KZ_F32 ? 1 : 2) + rank * rank) + 2048 +
                     (double)(136 + 12 * kz_max(2 * k, kz_svd_probe_rank(c))) * (double)(m + n);
    return (kz_cost){.bytes = finite * (size * m * n + 4 * (m + n + 1) * k) +
                              (x.batch - finite) * (size + 4 * k),
                     .flops =
                         (int64_t)fmin(2 * (double)(x.batch * m * n) * (double)products, 0x1p62),
                     .host_bytes = (int64_t)fmin((double)x.batch * judging, 0x1p60)};
}

typedef struct {
    const kz_case *c;
    kz_svd_args inputs;
} generation;

static kz_status generate_one(void *closure, int64_t index) {
    const generation *g = closure;
    kz_svd_args one = svd_input_of(&g->inputs, index);
    if (one.type == KZ_F32)
        return (g->c->probe ? kz_svd_generate_probe : kz_svd_generate)(g->c, index, (float *)one.a);
    float *matrix = malloc(sizeof *matrix * (size_t)(one.m * one.n));
    kz_status status = matrix ? kz_svd_generate(g->c, index, matrix) : kz_case_out_of_memory();
    if (status == KZ_OK)
        kz_svd_store(&one, matrix);
    free(matrix);
    return status;
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    if (c->probe && kz_svd_probe_rank(c) == 0)
        return KZ_UNSUPPORTED;
    return kz_svd_for_each(c, generate_one, &(generation){c, kz_svd_call_on(c, inputs, NULL)});
}

/* A user's matrix with no scales of its own stands for itself. */
static void reconcile(const kz_case *c, const kz_buffers *inputs) {
    float *scales = kz_data(inputs, "scales");
    if (scales && kz_is_supplied(inputs, "a") && !kz_is_supplied(inputs, "scales"))
        for (int64_t i = 0; i < kz_view_of(inputs, "scales")->count; i++)
            scales[i] = 1;
}

/* The norm bounds every singular value. A matrix that is not finite has an answer: NaN. */
static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    kz_svd_args args = kz_svd_call_on(c, inputs, NULL);
    for (int64_t index = 0; index < args.batch && inputs->supplied; index++) {
        kz_svd_args one = svd_input_of(&args, index);
        double squares = 0;
        for (int64_t row = 0; row < one.m; row++)
            for (int64_t column = 0; column < one.n; column++)
                squares += pow(svd_element(&one, row, column), 2);
        double norm = sqrt(squares);
        if (isfinite(norm) && norm > 0 && (norm > FLT_MAX || norm < FLT_MIN))
            return kz_fail(KZ_BAD_INPUT,
                           "a has a norm of %.3g, outside float32's normal range; scale it first",
                           norm);
    }
    return KZ_OK;
}

KZ_OP(svd, .family = "svd", .summary = "the k largest singular triplets of a matrix", .axes = axes,
      .suites = {edge, quick, full, huge, cpu}, .roundoffs = KZ_PRODUCTS | KZ_SUMS,
      .validate = validate, .layout = layout, .cost = cost, .generate = generate,
      .reconcile = reconcile, .admit = admit, .bind = bind, .study = kz_svd_study,
      .properties = kz_svd_properties, .probes = 1);
