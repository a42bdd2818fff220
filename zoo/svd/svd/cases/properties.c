/* A decomposition is not unique, so it is judged by the properties that svd.h states. */
#include "properties.h"

#include "../sketch.h"
#include "margin.h"
#include "matrices.h"
#include "probe.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <svd_reference.h>

/* ---- The true values ---- */

typedef struct {
    bool finite;
    double norm, least_residual;
    kz_svd_iteration
        asked;        /* what `iters` and `extra` call for; its width is 0 if neither is set */
    double shortfall; /* the most of the best energy that such an iteration may miss */
    double sigma[];   /* min(m, n) of them, and then a zero */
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

/* What stands in for the one that is left to the variant: the least that libraries commonly use. */
enum { FEWEST_ROUNDS = 2, FEWEST_EXTRA = 10 };

static kz_status study_iteration(const kz_case *c, const float *a, truth *t) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n"), k = kz_integer(c, "k");
    int64_t iters = kz_integer(c, "iters"), extra = kz_integer(c, "extra"), zeros = 0;
    if (iters == KZ_AUTO && extra == KZ_AUTO)
        return KZ_OK;
    t->asked = (kz_svd_iteration){
        .sigma = t->sigma,
        .rank = kz_min(m, n),
        .k = k,
        .width = kz_min(k + (extra == KZ_AUTO ? FEWEST_EXTRA : extra), kz_min(m, n)),
        .rounds = iters == KZ_AUTO ? FEWEST_ROUNDS : iters};
    for (int64_t i = 0; i < m * n; i++)
        zeros += a[i] == 0;
    return kz_svd_allowed_shortfall(t->asked, 2 * zeros >= m * n, &t->shortfall);
}

kz_status kz_svd_study(const kz_case *c, const kz_buffers *inputs, void **facts) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n"), rank = kz_min(m, n);
    const float *a = kz_data(inputs, "a");
    truth *t = *facts = calloc(1, sizeof *t + sizeof(double) * (size_t)(rank + 1));
    if (!t)
        return kz_case_out_of_memory();
    if (c->probe) {
        t->finite = true;
        kz_svd_probe_values(c, t->sigma);
        return KZ_OK;
    }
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
    return t->finite ? study_iteration(c, a, t) : KZ_OK;
}

/* ---- The properties ---- */

/* Properties 5 and 6 break along with any other, which says more about the fault. */
static bool has_failed(const kz_findings *findings) {
    return findings->error_ratio > 1;
}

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

static kz_status require_belonging(const kz_case *c, const kz_evidence *evidence, double epsilon,
                                   kz_findings *findings) {
    double bound = epsilon * ((const truth *)evidence->facts)->sigma[0];
    kz_svd_entry worst =
        kz_svd_reference_belonging(kz_data(evidence->inputs, "a"), kz_data(evidence->outputs, "u"),
                                   kz_data(evidence->outputs, "s"), kz_data(evidence->outputs, "v"),
                                   kz_integer(c, "m"), kz_integer(c, "n"), kz_integer(c, "k"));
    if (isnan(worst.error))
        return kz_case_out_of_memory();
    kz_require(findings, worst.error, bound,
               "the triplets are not a's: entry [%" PRId64 ", %" PRId64
               "] of u'a v - diag(s) is off by %.3g, bound %.3g",
               worst.row, worst.column, worst.error, bound);
    return KZ_OK;
}

/* How far the iteration got. */
typedef struct {
    double residual, value_error;
    int64_t worst_value;
} progress;

/* Properties 1 and 2. */
static void require_convergence(const kz_case *c, const kz_evidence *evidence, progress p,
                                double epsilon, kz_findings *findings) {
    static const char advice[] = "if the spectrum is flat past k, try more `iters`";
    const truth *t = evidence->facts;
    const float *s = kz_data(evidence->outputs, "s");
    double residual_bound = 1.05 * t->least_residual + epsilon * t->norm;
    double value_bound = 0.1 * t->sigma[kz_integer(c, "k")] + epsilon * t->sigma[0];
    /* Counted from the best, so that error_ratio says how much of the allowance is used. */
    kz_require(findings, p.residual - t->least_residual, residual_bound - t->least_residual,
               "the residual is %.6g, the best possible %.6g, bound %.6g; %s", p.residual,
               t->least_residual, residual_bound, advice);
    kz_require(findings, p.value_error, value_bound,
               "s[%" PRId64 "]: got %.7g, want %.7g, bound %.3g; %s", p.worst_value,
               s[p.worst_value], t->sigma[p.worst_value], value_bound, advice);
}

/* Rounding couples a value before the cut to one behind it, and mixes their vectors by the coupling
 * over their gap. This is the energy that is lost so. */
static double lost_to_ties(kz_svd_iteration asked, double coupling) {
    double lost = 0;
    for (int64_t i = 0; i < kz_min(asked.k, asked.rank - asked.k); i++) {
        double kept = asked.sigma[asked.k - 1 - i], cut = asked.sigma[asked.k + i];
        double mixed = kept - cut > coupling ? coupling / (kept - cut) : 1;
        lost += mixed * mixed * (kept * kept - cut * cut);
    }
    return lost;
}

/* Property 6. Rounding the matrix to float32 has moved the least residual, if that was known by
 * construction, and the last term allows for it. */
static void require_energy(const truth *t, progress p, double epsilon, kz_findings *findings) {
    double lost = t->shortfall + lost_to_ties(t->asked, epsilon / 2 * t->sigma[0]);
    double bound = hypot(t->least_residual, sqrt(lost) + epsilon * t->norm) + 0x1p-22 * t->norm;
    kz_require(
        findings, p.residual - t->least_residual, bound - t->least_residual,
        "captures too little of a: the residual is %.7g, the best possible %.7g, and %" PRId64
        " round%s on %" PRId64 " vector%s would leave at most %.7g",
        p.residual, t->least_residual, t->asked.rounds, t->asked.rounds == 1 ? "" : "s",
        t->asked.width, t->asked.width == 1 ? "" : "s", bound);
}

static kz_status require_accuracy(const kz_case *c, const kz_evidence *evidence, double epsilon,
                                  kz_findings *findings) {
    const truth *t = evidence->facts;
    const float *s = kz_data(evidence->outputs, "s");
    int64_t k = kz_integer(c, "k");
    progress p = {kz_svd_reference_residual(
        kz_data(evidence->inputs, "a"), kz_data(evidence->outputs, "u"), s,
        kz_data(evidence->outputs, "v"), kz_integer(c, "m"), kz_integer(c, "n"), k)};
    if (isnan(p.residual))
        return kz_case_out_of_memory();
    for (int64_t i = 0; i < k; i++)
        if (fabs(s[i] - t->sigma[i]) > p.value_error) {
            p.value_error = fabs(s[i] - t->sigma[i]);
            p.worst_value = i;
        }

    /* Where the best is float32's own rounding of A, a ratio to it would say nothing. */
    if (t->least_residual > 0x1p-23 * t->norm)
        kz_record(findings, "residual_ratio", p.residual / t->least_residual);
    if (t->norm > 0) {
        kz_record(findings, "relative_residual", p.residual / t->norm);
        kz_record(findings, "value_error", p.value_error / t->sigma[0]);
    }

    kz_findings converged = {0}, captured = {0};
    require_convergence(c, evidence, p, epsilon, &converged);
    if (t->asked.width > 0 && !has_failed(findings))
        require_energy(t, p, epsilon, &captured);
    /* A variant that picks its own rounds may stop as soon as it has converged. */
    bool by_energy =
        kz_integer(c, "iters") != KZ_AUTO || (t->asked.width > 0 && converged.error_ratio > 1);
    const kz_findings *held_to = by_energy ? &captured : &converged;
    kz_require(findings, held_to->error_ratio, 1, "%s", held_to->detail);
    if (by_energy)
        kz_remark(findings, "held to the energy that these rounds and vectors capture; "
                            "convergence is recorded, not enforced");
    return KZ_OK;
}

/* Cholesky QR in float32 squares the condition of the vectors that it iterates, and so can break
 * down once their values span about 2^12. cuSOLVER's does, and reports nothing. */
static bool is_steep(const kz_case *c, const truth *t) {
    kz_svd_args args = {.m = kz_integer(c, "m"), .n = kz_integer(c, "n"), .k = kz_integer(c, "k")};
    args.extra = kz_integer(c, "extra") == KZ_AUTO ? KZ_SVD_AUTO : kz_integer(c, "extra");
    return t->sigma[svd_vector_count(&args) - 1] <= 1e-3 * t->sigma[0];
}

kz_status kz_svd_properties(const kz_case *c, const kz_evidence *evidence, kz_findings *findings) {
    const kz_buffers *outputs = evidence->outputs;
    const float *s = kz_data(outputs, "s");
    int64_t k = kz_integer(c, "k");
    if (!((const truth *)evidence->facts)->finite) {
        findings->beyond_peers = "a matrix that is not finite";
        for (int64_t i = 0; i < k; i++)
            kz_require(findings, !isnan(s[i]), 0, "a is not finite, yet s[%" PRId64 "] is %g", i,
                       s[i]);
        return KZ_OK;
    }
    if (is_steep(c, evidence->facts))
        findings->beyond_peers = "a steep or rank-deficient spectrum";
    if (!require_finite(outputs, "s", findings) || !require_finite(outputs, "u", findings) ||
        !require_finite(outputs, "v", findings))
        return KZ_OK;
    /* The e of svd.h: what long sums gather, which is 1e-5 in float32, or one product's error. */
    kz_roundoffs u = kz_roundoffs_of(evidence->precision, KZ_F32);
    double epsilon = fmax(1e-5 * (u.sums / 0x1p-24), 1.024 * u.products);
    require_order(s, k, findings);
    double skew = require_orthonormal(outputs, "u", epsilon, findings);
    skew = fmax(skew, require_orthonormal(outputs, "v", epsilon, findings));
    if (c->probe)
        kz_svd_require_range(c, s, epsilon, findings);
    else
        KZ_TRY(require_accuracy(c, evidence, epsilon, findings));
    kz_record(findings, "orthogonality", skew);
    return has_failed(findings) ? KZ_OK : require_belonging(c, evidence, epsilon, findings);
}
