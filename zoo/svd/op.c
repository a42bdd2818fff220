/* The truncated SVD as the harness sees it. svd.h states the contract. */
#include "matrices.h"
#include "svd.h"

#include <inttypes.h>
#include <kzoo/op.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <svd_reference.h>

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
    "m=1,40 n=30 k=1 spectrum=nan",
    "m=40 n=30 k=20 spectrum=nan",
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
 * Rounds and vectors that are set by hand are part of the job. LAPACK takes a float64 copy and its
 * Gram matrix, and the generator a few lines a thread. */
static kz_cost cost(const kz_case *c) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n"), k = kz_integer(c, "k");
    int64_t rank = kz_min(m, n), iters = kz_integer(c, "iters");
    int64_t vectors = kz_min(k + kz_max(kz_integer(c, "extra"), 0), rank);
    int64_t products = vectors * (iters == KZ_AUTO ? 1 : 2 * iters + 2);
    return (kz_cost){.bytes = 4 * (m * n + (m + n + 1) * k),
                     .flops = (int64_t)fmin(2 * (double)(m * n) * (double)products, 0x1p62),
                     .host_bytes = 8 * (m * n + rank * rank) + 72 * (m + n)};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    return kz_svd_generate(c, kz_data(inputs, "a"));
}

/* ---- The true values ---- */

typedef struct {
    bool finite;
    double norm, least_residual;
    double sigma[]; /* min(m, n) of them, and then a zero */
} truth;

/* Up to this many elements LAPACK takes no time, and sees the matrix as it was rounded. */
enum { SMALL = 256 * 256 };

/* The case's spectrum says nothing of a matrix that came from elsewhere. */
static bool is_generated(const kz_case *c, const float *a, int64_t count) {
    float *again = malloc(sizeof *again * (size_t)count);
    bool same = again && kz_svd_generate(c, again) == KZ_OK &&
                memcmp((const void *)a, (const void *)again, sizeof *again * (size_t)count) == 0;
    free(again);
    return same;
}

static kz_status find_values(const kz_case *c, const float *a, double *sigma) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n");
    bool known = kz_svd_known_values(c, sigma) && is_generated(c, a, m * n);
    if (known && m * n > SMALL)
        return KZ_OK;
    switch (kz_svd_reference_values(a, m, n, sigma)) {
    case KZ_SVD_FOUND:
        return KZ_OK;
    case KZ_SVD_NO_LAPACK:
        return known
                   ? KZ_OK
                   : kz_fail(KZ_UNSUPPORTED, "judging this matrix needs libopenblas.so.0 or "
                                             "liblapack.so.3, and neither is on the library path");
    case KZ_SVD_NO_MEMORY:
        return kz_case_out_of_memory();
    default:
        return kz_fail(KZ_ENVIRONMENT, "LAPACK did not converge on this matrix");
    }
}

static kz_status study(const kz_case *c, const kz_buffers *inputs, void **facts) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n"), rank = kz_min(m, n);
    const float *a = kz_data(inputs, "a");
    truth *t = *facts = calloc(1, sizeof *t + sizeof(double) * (size_t)(rank + 1));
    if (!t)
        return kz_case_out_of_memory();
    double squares = 0, tail = 0;
#pragma omp parallel for reduction(+ : squares) if (m * n > SMALL)
    for (int64_t i = 0; i < m * n; i++)
        squares += (double)a[i] * a[i];
    t->norm = sqrt(squares);
    t->finite = isfinite(squares);
    if (t->finite)
        KZ_TRY(find_values(c, a, t->sigma));
    for (int64_t i = rank - 1; i >= kz_integer(c, "k"); i--)
        tail += t->sigma[i] * t->sigma[i];
    t->least_residual = sqrt(tail);
    return KZ_OK;
}

/* ---- The four properties ---- */

static bool require_finite(const kz_buffers *outputs, const char *name, kz_findings *findings) {
    const kz_view *view = kz_view_of(outputs, name);
    const float *x = kz_data(outputs, name);
    for (int64_t i = 0; i < view->count; i++)
        if (!isfinite(x[i])) {
            kz_require(findings, INFINITY, 1, "%s is not finite: element %" PRId64 " is %g", name,
                       i, x[i]);
            return false;
        }
    return true;
}

static void require_order(const float *s, int64_t k, kz_findings *findings) {
    for (int64_t i = 0; i < k; i++) {
        kz_require(findings, s[i] < 0, 0, "s[%" PRId64 "] is negative: %g", i, s[i]);
        if (i > 0)
            kz_require(findings, s[i] > s[i - 1], 0,
                       "s is not descending: s[%" PRId64 "] is %.9g, after %.9g", i, s[i],
                       s[i - 1]);
    }
}

static double require_orthonormal(const kz_buffers *outputs, const char *name, double epsilon,
                                  kz_findings *findings) {
    const kz_view *view = kz_view_of(outputs, name);
    kz_svd_entry worst =
        kz_svd_reference_orthogonality(kz_data(outputs, name), view->rows, view->columns);
    kz_require(findings, worst.error, epsilon,
               "%s is not orthonormal: the product of columns %" PRId64 " and %" PRId64
               " is off by %.3g, bound %g",
               name, worst.row, worst.column, worst.error, epsilon);
    return worst.error;
}

/* Properties 1 and 2, which depend on how far the iteration got. */
static void measure_accuracy(const kz_case *c, const kz_evidence *evidence, double epsilon,
                             kz_findings *findings) {
    static const char advice[] = "if the spectrum is flat past k, try more `iters`";
    const truth *t = evidence->facts;
    const float *s = kz_data(evidence->outputs, "s");
    int64_t k = kz_integer(c, "k"), worst = 0;
    double residual = kz_svd_reference_residual(
        kz_data(evidence->inputs, "a"), kz_data(evidence->outputs, "u"), s,
        kz_data(evidence->outputs, "v"), kz_integer(c, "m"), kz_integer(c, "n"), k);
    for (int64_t i = 1; i < k; i++)
        if (fabs(s[i] - t->sigma[i]) > fabs(s[worst] - t->sigma[worst]))
            worst = i;
    double error = fabs(s[worst] - t->sigma[worst]);
    double residual_bound = 1.05 * t->least_residual + epsilon * t->norm;
    double value_bound = 0.1 * t->sigma[k] + epsilon * t->sigma[0];

    /* Where the best is float32's own rounding of A, a ratio to it would say nothing. */
    if (t->least_residual > 0x1p-23 * t->norm)
        kz_record(findings, "residual_ratio", residual / t->least_residual);
    if (t->norm > 0) {
        kz_record(findings, "relative_residual", residual / t->norm);
        kz_record(findings, "value_error", error / t->sigma[0]);
    }
    if (kz_integer(c, "iters") != KZ_AUTO || kz_integer(c, "extra") != KZ_AUTO) {
        kz_remark(findings, "iters or extra is set, so the residual and the values are recorded, "
                            "not enforced");
        return;
    }
    /* Counted from the best, so that error_ratio says how much of the allowance is used. */
    kz_require(findings, residual - t->least_residual, residual_bound - t->least_residual,
               "the residual is %.6g, the best possible %.6g, bound %.6g; %s", residual,
               t->least_residual, residual_bound, advice);
    kz_require(findings, error, value_bound, "s[%" PRId64 "]: got %.7g, want %.7g, bound %.3g; %s",
               worst, s[worst], t->sigma[worst], value_bound, advice);
}

static kz_status properties(const kz_case *c, const kz_evidence *evidence, kz_findings *findings) {
    const kz_buffers *outputs = evidence->outputs;
    const float *s = kz_data(outputs, "s");
    int64_t k = kz_integer(c, "k");
    if (!((const truth *)evidence->facts)->finite) {
        for (int64_t i = 0; i < k; i++)
            kz_require(findings, !isnan(s[i]), 0, "a is not finite, yet s[%" PRId64 "] is %g", i,
                       s[i]);
        return KZ_OK;
    }
    if (!require_finite(outputs, "s", findings) || !require_finite(outputs, "u", findings) ||
        !require_finite(outputs, "v", findings))
        return KZ_OK;
    double epsilon = evidence->precision == KZ_PRECISION_TF32 ? 2e-3 : 1e-5;
    require_order(s, k, findings);
    double skew = require_orthonormal(outputs, "u", epsilon, findings);
    skew = fmax(skew, require_orthonormal(outputs, "v", epsilon, findings));
    measure_accuracy(c, evidence, epsilon, findings);
    kz_record(findings, "orthogonality", skew);
    return KZ_OK;
}

KZ_OP(svd, .family = "svd", .summary = "the k largest singular triplets of a matrix", .axes = axes,
      .suites = {edge, quick, full, huge, cpu}, .accepts_tf32 = true, .validate = validate,
      .layout = layout, .cost = cost, .generate = generate, .bind = bind, .study = study,
      .properties = properties);
