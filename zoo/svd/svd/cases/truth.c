/* The true singular values come from the construction where that is close enough, since LAPACK
 * would take minutes on a large matrix, and from LAPACK otherwise. */
#include "truth.h"

#include "../stopping.h"
#include "margin.h"
#include "matrices.h"
#include "probe.h"
#include "storage.h"

#include <stdlib.h>
#include <string.h>

/* Up to this many elements LAPACK takes no time, and sees the matrix as it was rounded. */
enum { SMALL = 256 * 256 };

/* The most of an allowance that the doubt about a narrow type's values may come to. */
static const double MOST_DOUBT = 0.1;

kz_svd_allowance kz_svd_allowance_of(const kz_svd_truth *t, int64_t k, double tolerance,
                                     double epsilon) {
    return (kz_svd_allowance){tolerance / 2 * t->least_residual + epsilon * t->norm,
                              tolerance * t->sigma[k] + epsilon * t->sigma[0]};
}

static double tail_norm(const double *sigma, int64_t k, int64_t rank) {
    double tail = 0;
    for (int64_t i = rank - 1; i >= k; i--)
        tail += sigma[i] * sigma[i];
    return sqrt(tail);
}

/* ---- By construction ---- */

/* The largest singular value of a matrix of rounding errors, from above. Those are close to
 * independent, and so its values crowd towards the top, and a few rounds find more than half. */
static double rounding_norm(const float *e, int64_t m, int64_t n) {
    enum { ROUNDS = 3, COLUMNS = 256 };
    double *x = malloc(sizeof *x * (size_t)(m + n)), *y = x + n, growth = INFINITY;
    for (int64_t j = 0; x && j < n; j++)
        x[j] = svd_random(-1, j, 0);
    for (int round = 0; x && round < ROUNDS && growth > 0; round++) {
        double before = 0, after = 0;
        for (int64_t j = 0; j < n; j++)
            before += x[j] * x[j];
#pragma omp parallel for
        for (int64_t i = 0; i < m; i++) {
            double sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int64_t j = 0; j < n; j++)
                sum += e[i * n + j] * x[j];
            y[i] = sum / sqrt(before);
        }
        memset(x, 0, sizeof *x * (size_t)n);
#pragma omp parallel for
        for (int64_t first = 0; first < n; first += COLUMNS)
            for (int64_t i = 0; i < m; i++)
                for (int64_t j = first; j < kz_min(first + COLUMNS, n); j++)
                    x[j] += e[i * n + j] * y[i];
        for (int64_t j = 0; j < n; j++)
            after += x[j] * x[j];
        growth = sqrt(after);
    }
    free(x);
    return 2 * sqrt(growth);
}

/* Any change of a matrix moves each value by at most the change's own largest (Weyl). `made` is
 * what the generator makes, and is overwritten. */
static bool is_near(const kz_svd_args *one, const float *a, float *made, kz_svd_truth *t) {
    int64_t count = one->m * one->n;
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++)
        made[i] -= a[i];
    /* No more than rounding: a matrix from elsewhere has nothing to do with the case's spectrum. */
    if (!(sqrt(kz_svd_reference_energy(made, count)) <= 0x1p-8 * t->norm))
        return false;
    double moved = rounding_norm(made, one->m, one->n), kept = 0, more = 0;
    for (int64_t i = 0; i < one->k; i++) {
        kept += t->sigma[i] * t->sigma[i];
        more += moved * (2 * t->sigma[i] + moved);
    }
    double square = fmax(t->norm * t->norm - kept, 0);
    t->least_residual = sqrt(square);
    t->doubt = (kz_svd_allowance){sqrt(square + more) - sqrt(square), moved};
    kz_svd_allowance allowed = kz_svd_allowance_of(t, one->k, one->tolerance, SVD_F32_EPSILON);
    return t->doubt.residual <= MOST_DOUBT * allowed.residual &&
           t->doubt.value <= MOST_DOUBT * allowed.value;
}

static bool is_as_made(const kz_case *c, const kz_svd_args *one, int64_t index, const float *a,
                       kz_svd_truth *t) {
    size_t bytes = sizeof *a * (size_t)(one->m * one->n);
    bool is_narrow = one->type != KZ_F32;
    /* Property 6 leaves no room for doubt. */
    if (is_narrow && !svd_picks_both(one))
        return false;
    if (!kz_svd_known_values(c, index, t->sigma))
        return false;
    t->least_residual = tail_norm(t->sigma, one->k, kz_min(one->m, one->n));
    float *made = malloc(bytes);
    bool same = made && kz_svd_generate(c, index, made) == KZ_OK &&
                (is_narrow ? is_near(one, a, made, t)
                           : memcmp((const void *)a, (const void *)made, bytes) == 0);
    free(made);
    return same;
}

typedef struct {
    const kz_case *c;
    kz_svd_args inputs;
    kz_svd_truth *truths;
} inquiry;

static kz_status look_at(void *closure, int64_t index) {
    const inquiry *q = closure;
    kz_svd_args one = svd_input_of(&q->inputs, index);
    kz_svd_truth *t = &q->truths[index];
    float *copy = NULL;
    const float *a = kz_svd_widen(&one, &copy);
    if (!a)
        return kz_case_out_of_memory();
    t->norm = sqrt(kz_svd_reference_energy(a, one.m * one.n));
    t->finite = isfinite(t->norm);
    t->is_known = t->finite && is_as_made(q->c, &one, index, a, t);
    free(copy);
    return KZ_OK;
}

/* ---- One matrix at a time, since LAPACK and the margin have threads of their own ---- */

static kz_status ask_lapack(const kz_svd_args *one, const float *a, kz_svd_truth *t) {
    switch (kz_svd_reference_values(a, one->m, one->n, t->sigma)) {
    case KZ_SVD_FOUND:
        t->least_residual = tail_norm(t->sigma, one->k, kz_min(one->m, one->n));
        t->doubt = (kz_svd_allowance){0};
        return KZ_OK;
    case KZ_SVD_NO_LAPACK:
        return t->is_known
                   ? KZ_OK
                   : kz_fail(KZ_UNSUPPORTED, "judging this matrix needs libopenblas.so.0 or "
                                             "liblapack.so.3, and neither is on the library path");
    case KZ_SVD_NO_MEMORY:
        return kz_case_out_of_memory();
    default:
        return kz_fail(KZ_ENVIRONMENT, "LAPACK did not converge on this matrix");
    }
}

/* What stands in for the one that is left to the variant: the least that libraries commonly use. */
enum { FEWEST_ROUNDS = 2, FEWEST_EXTRA = 10 };

static kz_status study_iteration(const kz_svd_args *one, const float *a, kz_svd_truth *t) {
    int64_t rank = kz_min(one->m, one->n), zeros = 0;
    if (svd_picks_both(one))
        return KZ_OK;
    t->asked = (kz_svd_iteration){.sigma = t->sigma,
                                  .rank = rank,
                                  .k = one->k,
                                  .width = kz_min(one->k + svd_extra(one, FEWEST_EXTRA), rank),
                                  .rounds = svd_rounds(one, FEWEST_ROUNDS)};
    for (int64_t i = 0; i < one->m * one->n; i++)
        zeros += a[i] == 0;
    return kz_svd_allowed_shortfall(t->asked, 2 * zeros >= one->m * one->n, &t->shortfall);
}

static kz_status complete(const inquiry *q, int64_t index) {
    kz_svd_args one = svd_input_of(&q->inputs, index);
    kz_svd_truth *t = &q->truths[index];
    bool needs_lapack = !t->is_known || q->inputs.batch * one.m * one.n <= SMALL;
    if (!t->finite || (!needs_lapack && one.type != KZ_F32))
        return KZ_OK;
    float *copy = NULL;
    const float *a = kz_svd_widen(&one, &copy);
    kz_status status = !a ? kz_case_out_of_memory() : needs_lapack ? ask_lapack(&one, a, t) : KZ_OK;
    if (status == KZ_OK)
        status = study_iteration(&one, a, t);
    free(copy);
    return status;
}

kz_status kz_svd_study(const kz_case *c, const kz_buffers *inputs, void **facts) {
    inquiry q = {c, kz_svd_call_on(c, inputs, NULL)};
    int64_t batch = q.inputs.batch, values = kz_min(q.inputs.m, q.inputs.n) + 1;
    q.truths = *facts = calloc((size_t)batch, sizeof *q.truths + sizeof(double) * (size_t)values);
    if (!q.truths)
        return kz_case_out_of_memory();
    for (int64_t index = 0; index < batch; index++) {
        kz_svd_truth *t = &q.truths[index];
        *t = (kz_svd_truth){.finite = true, .sigma = (double *)(q.truths + batch) + index * values};
        if (c->probe)
            kz_svd_probe_values(c, t->sigma);
    }
    if (c->probe)
        return KZ_OK;
    KZ_TRY(kz_svd_for_each(c, look_at, &q));
    for (int64_t index = 0; index < batch; index++)
        KZ_TRY(complete(&q, index));
    return KZ_OK;
}
