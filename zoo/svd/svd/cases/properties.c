/* A decomposition is not unique, so it is judged by the properties that svd.h states. */
#include "properties.h"

#include "../sketch.h"
#include "probe.h"
#include "storage.h"
#include "truth.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* What a result records. A figure that means nothing for a matrix is NaN. */
enum { RESIDUAL_RATIO, RELATIVE_RESIDUAL, VALUE_ERROR, ORTHOGONALITY, ROUNDS, ERROR, FIGURES };
static const char *const metrics[] = {"residual_ratio", "relative_residual", "value_error",
                                      "orthogonality"};

/* One matrix of the batch, with its result and what is found of that. */
typedef struct {
    const kz_case *c;
    kz_svd_args one;
    const float *a;
    const kz_svd_truth *truth;
    double epsilon;
    kz_findings findings;
    double figures[FIGURES];
    bool by_energy;
} hearing;

/* Properties 5 and 6 break along with any other, which says more about the fault. */
static bool has_failed(const kz_findings *findings) {
    return findings->error_ratio > 1;
}

static bool require_finite(const float *x, int64_t count, const char *name, kz_findings *findings) {
    for (int64_t i = 0; i < count; i++)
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

static double require_orthonormal(hearing *h, const char *name, kz_svd_entry worst) {
    kz_require(&h->findings, worst.error, h->epsilon,
               "%s is not orthonormal: the product of columns %" PRId64 " and %" PRId64
               " is off by %.3g, bound %g",
               name, worst.row, worst.column, worst.error, h->epsilon);
    return worst.error;
}

static void require_belonging(hearing *h, kz_svd_entry worst) {
    double bound = h->epsilon * h->truth->sigma[0];
    if (!has_failed(&h->findings))
        kz_require(&h->findings, worst.error, bound,
                   "the triplets are not a's: entry [%" PRId64 ", %" PRId64
                   "] of u'a v - diag(s) is off by %.3g, bound %.3g",
                   worst.row, worst.column, worst.error, bound);
}

/* How far the iteration got. */
typedef struct {
    double residual, value_error;
    int64_t worst_value;
} progress;

/* Properties 1 and 2. */
static void require_convergence(const hearing *h, progress p, kz_findings *findings) {
    static const char advice[] = "it has not converged";
    const kz_svd_truth *t = h->truth;
    kz_svd_allowance allowed = kz_svd_allowance_of(t, h->one.k, h->one.tolerance, h->epsilon);
    /* Counted from the best, so that error_ratio says how much of the allowance is used. */
    kz_require(findings, p.residual - t->least_residual - t->doubt.residual, allowed.residual,
               "the residual is %.6g, the best possible %.6g, bound %.6g; %s", p.residual,
               t->least_residual, t->least_residual + allowed.residual, advice);
    kz_require(findings, p.value_error - t->doubt.value, allowed.value,
               "s[%" PRId64 "]: got %.7g, want %.7g, bound %.3g; %s", p.worst_value,
               h->one.s[p.worst_value], t->sigma[p.worst_value], allowed.value, advice);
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
static void require_energy(const kz_svd_truth *t, progress p, double epsilon,
                           kz_findings *findings) {
    double lost = t->shortfall + lost_to_ties(t->asked, epsilon / 2 * t->sigma[0]);
    double bound = hypot(t->least_residual, sqrt(lost) + epsilon * t->norm) + 0x1p-22 * t->norm;
    kz_require(
        findings, p.residual - t->least_residual, bound - t->least_residual,
        "captures too little of a: the residual is %.7g, the best possible %.7g, and %" PRId64
        " round%s on %" PRId64 " vector%s would leave at most %.7g",
        p.residual, t->least_residual, t->asked.rounds, t->asked.rounds == 1 ? "" : "s",
        t->asked.width, t->asked.width == 1 ? "" : "s", bound);
}

static progress measure_progress(hearing *h, double residual) {
    const kz_svd_truth *t = h->truth;
    progress p = {residual};
    for (int64_t i = 0; i < h->one.k; i++)
        if (fabs(h->one.s[i] - t->sigma[i]) > p.value_error) {
            p.value_error = fabs(h->one.s[i] - t->sigma[i]);
            p.worst_value = i;
        }
    /* Where the best is float32's own rounding of A, a ratio to it would say nothing. */
    if (t->least_residual > 0x1p-23 * t->norm)
        h->figures[RESIDUAL_RATIO] = p.residual / t->least_residual;
    if (t->norm > 0) {
        h->figures[RELATIVE_RESIDUAL] = p.residual / t->norm;
        h->figures[VALUE_ERROR] = p.value_error / t->sigma[0];
    }
    return p;
}

/* Says whether it has failed for want of rounds alone. */
static bool require_accuracy(hearing *h, progress p) {
    const kz_svd_truth *t = h->truth;
    bool was_sound = !has_failed(&h->findings), is_given = !svd_picks_rounds(&h->one);
    kz_findings converged = {0}, captured = {0};
    require_convergence(h, p, &converged);
    if (t->asked.width > 0 && was_sound)
        require_energy(t, p, h->epsilon, &captured);
    /* With `extra` alone, a fixed number of rounds is enough, unless a tolerance was asked for. */
    h->by_energy = is_given || (t->asked.width > 0 && has_failed(&converged) &&
                                h->one.tolerance == KZ_SVD_TOLERANCE);
    const kz_findings *held_to = h->by_energy ? &captured : &converged;
    kz_require(&h->findings, held_to->error_ratio, 1, "%s", held_to->detail);
    return was_sound && !h->by_energy && has_failed(&converged);
}

/* A variant may leave both of these outputs alone, and then their bytes are all the same poison. No
 * report is like that but zeros. */
static bool has_reported(const kz_svd_args *one) {
    uint32_t word = (uint32_t)*one->rounds;
    return word == 0 || word != (word & 0xFF) * 0x01010101U || kz_float_bits(*one->error) != word;
}

/* A caller tests every matrix's `rounds`, so a variant reports on all of a batch, or on none. */
static void require_whole_report(const kz_svd_args *args, kz_findings *findings) {
    int64_t silent = 0, first = 0;
    for (int64_t index = svd_batch(args) - 1; index >= 0; index--) {
        kz_svd_args one = {.rounds = args->rounds + index, .error = args->error + index};
        if (!has_reported(&one)) {
            silent++;
            first = index;
        }
    }
    if (silent == 0 || silent == svd_batch(args))
        return;
    findings->beyond_peers = NULL;
    kz_require(findings, INFINITY, 1,
               "matrix %" PRId64 ": `rounds` and `error` are written for others, but not for it",
               first);
}

static void require_true_report(hearing *h, progress p) {
    int64_t rounds = *h->one.rounds, asked = svd_rounds(&h->one, rounds);
    double error = *h->one.error, largest = h->truth->sigma[0];
    h->figures[ROUNDS] = (double)rounds;
    h->figures[ERROR] = error;
    kz_require(&h->findings, rounds < 0, 0,
               "gave up after %" PRId64 " rounds, with an estimated error of %.3g", -rounds, error);
    if (!has_failed(&h->findings))
        kz_require(&h->findings, rounds != asked || rounds > KZ_SVD_MAX_ROUNDS, 0,
                   "`rounds` is %" PRId64 ", which is not what it was to make", rounds);
    double excess = p.value_error - h->truth->doubt.value - error * largest;
    if (!has_failed(&h->findings))
        kz_require(&h->findings, error >= 0 && error <= 1 ? fmax(excess, 0) : INFINITY,
                   h->epsilon * largest,
                   "`error` is %.3g, but s[%" PRId64 "] is off by %.3g of the largest value", error,
                   p.worst_value, largest > 0 ? p.value_error / largest : 0);
}

static void require_nan(hearing *h) {
    h->findings.beyond_peers = "a matrix that is not finite";
    for (int64_t i = 0; i < h->one.k; i++)
        kz_require(&h->findings, !isnan(h->one.s[i]), 0,
                   "a is not finite, yet s[%" PRId64 "] is %g", i, h->one.s[i]);
    if (has_reported(&h->one))
        kz_require(&h->findings, !isnan(*h->one.error), 0, "a is not finite, yet `error` is %g",
                   *h->one.error);
}

static kz_status hear(hearing *h) {
    const kz_svd_args *one = &h->one;
    /* Cholesky QR in float32 squares the condition of the vectors that it iterates, and so can
     * break down once their values span about 2^12. cuSOLVER's does, and reports nothing. */
    if (h->truth->sigma[svd_vector_count(one) - 1] <= 1e-3 * h->truth->sigma[0])
        h->findings.beyond_peers = "a steep or rank-deficient spectrum";
    if (!require_finite(one->s, one->k, "s", &h->findings) ||
        !require_finite(one->u, one->m * one->k, "u", &h->findings) ||
        !require_finite(one->v, one->n * one->k, "v", &h->findings))
        return KZ_OK;
    kz_svd_figures found;
    if (!kz_svd_reference_figures(h->a, one->u, one->s, one->v, one->m, one->n, one->k, &found))
        return kz_case_out_of_memory();
    require_order(one->s, one->k, &h->findings);
    h->figures[ORTHOGONALITY] = require_orthonormal(h, "u", found.u_skew);
    h->figures[ORTHOGONALITY] =
        fmax(h->figures[ORTHOGONALITY], require_orthonormal(h, "v", found.v_skew));
    if (h->c->probe) {
        kz_svd_require_range(h->c, one->s, h->epsilon, &h->findings);
        require_belonging(h, found.belonging);
        return KZ_OK;
    }
    progress p = measure_progress(h, found.residual);
    if (require_accuracy(h, p) && found.belonging.error <= h->epsilon * h->truth->sigma[0])
        h->findings.beyond_peers = "this accuracy in its fixed rounds";
    require_belonging(h, found.belonging);
    if (has_reported(one))
        require_true_report(h, p);
    return KZ_OK;
}

/* ---- The batch ---- */

typedef struct {
    const kz_case *c;
    const kz_evidence *evidence;
    double epsilon;
    hearing worst; /* with the largest figures of all */
    int64_t worst_index;
} court;

/* A failure that excuses no peer outranks one that does. Ties go to the earlier matrix, whatever
 * the order in which threads come. */
static bool is_worse(const hearing *h, int64_t index, const court *all) {
    const kz_findings *mine = &h->findings, *worst = &all->worst.findings;
    bool is_grave = has_failed(mine) && !mine->beyond_peers;
    if (is_grave != (has_failed(worst) && !worst->beyond_peers))
        return is_grave;
    return mine->error_ratio > worst->error_ratio ||
           (mine->error_ratio == worst->error_ratio && index < all->worst_index);
}

static kz_status hear_one(void *closure, int64_t index) {
    court *all = closure;
    kz_svd_args args = kz_svd_call_on(all->c, all->evidence->inputs, all->evidence->outputs);
    hearing h = {all->c, svd_one_of(&args, index), NULL,
                 kz_svd_truth_of(all->evidence->facts, index), all->epsilon};
    for (int f = 0; f < FIGURES; f++)
        h.figures[f] = NAN;
    float *copy = NULL;
    kz_status status = KZ_OK;
    if (h.truth->finite) {
        h.a = kz_svd_widen(&h.one, &copy);
        status = h.a ? hear(&h) : kz_case_out_of_memory();
    } else {
        require_nan(&h);
    }
    free(copy);
#pragma omp critical(svd_court)
    {
        for (int f = 0; f < FIGURES; f++)
            all->worst.figures[f] = fmax(all->worst.figures[f], h.figures[f]);
        all->worst.by_energy |= h.by_energy;
        if (is_worse(&h, index, all)) {
            all->worst.findings = h.findings;
            all->worst_index = index;
        }
    }
    return status;
}

static void remark(const hearing *worst, bool is_batch, kz_findings *findings) {
    char text[KZ_DETAIL_SIZE] = "";
    int length = 0;
    if (!isnan(worst->figures[ROUNDS]))
        length = snprintf(text, sizeof text, "%s%.0f round%s, estimated error %.2g%s",
                          is_batch ? "up to " : "", worst->figures[ROUNDS],
                          worst->figures[ROUNDS] == 1 ? "" : "s", worst->figures[ERROR],
                          worst->by_energy ? "; " : "");
    if (worst->by_energy)
        snprintf(text + length, sizeof text - (size_t)length,
                 "held to the energy that these rounds and vectors capture; convergence is "
                 "recorded, not enforced");
    kz_remark(findings, text);
}

kz_status kz_svd_properties(const kz_case *c, const kz_evidence *evidence, kz_findings *findings) {
    /* The e of svd.h: what long sums gather, which is 1e-5 in float32, or one product's error. */
    kz_roundoffs u = kz_roundoffs_of(evidence->precision, KZ_F32);
    court all = {c, evidence, fmax(1e-5 * (u.sums / 0x1p-24), 1.024 * u.products),
                 .worst_index = INT64_MAX};
    for (int f = 0; f < FIGURES; f++)
        all.worst.figures[f] = NAN;
    KZ_TRY(kz_svd_for_each(c, hear_one, &all));
    const kz_findings *worst = &all.worst.findings;
    bool is_batch = kz_integer(c, "batch") > 1;
    if (is_batch)
        kz_require(findings, worst->error_ratio, 1, "matrix %" PRId64 ": %s", all.worst_index,
                   worst->detail);
    else
        kz_require(findings, worst->error_ratio, 1, "%s", worst->detail);
    findings->beyond_peers = worst->beyond_peers;
    kz_svd_args args = kz_svd_call_on(c, evidence->inputs, evidence->outputs);
    require_whole_report(&args, findings);
    for (int f = 0; f < KZ_COUNT(metrics); f++)
        if (!isnan(all.worst.figures[f]))
            kz_record(findings, metrics[f], all.worst.figures[f]);
    remark(&all.worst, is_batch, findings);
    return KZ_OK;
}
