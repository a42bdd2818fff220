/* When to stop: a bound on the error that also covers a value which has not shown itself yet.
 *
 * With M = A'A, the vectors span X = f(M) G, where the start G is Gaussian and f is the filter that
 * the rounds have applied. Take any eigenvector of M, with eigenvalue t. Its row of X is f(t) z,
 * and the Gaussian row z is independent of the other rows. So the squared cotangent of its angle to
 * the span is at least
 *
 *     h = f(t)^2 sum_j (z[j] / x[j])^2,        x being the singular values of X,
 *
 * and the span holds a vector whose Rayleigh quotient is short of t by at most t / (1 + h). The
 * iteration knows f and x, and the sum is at least a `weight` for all starts but one in 10^6. That
 * bounds the loss of every eigenvalue, found or not, and the bound falls as t grows. A value is
 * therefore either close to the k-th one found, or so amplified that it was found.
 *
 * Two things keep this short of a proof: it takes the eigenvectors one at a time, and the filter
 * depends a little on the start. */
#ifndef KZOO_SVD_STOPPING_H
#define KZOO_SVD_STOPPING_H

#include "sketch.h"

/* The e of svd.h. The iteration's error may use half of it, and rounding has the rest. */
#define SVD_F32_EPSILON 1e-5F
#define SVD_TF32_EPSILON 2e-3F

/* Keeps a kernel from unrolling a loop that is too short to pay for its code. */
#ifdef __CUDA_ARCH__
#define SVD_LOOP _Pragma("unroll 1")
#else
#define SVD_LOOP
#endif

/* ---- The filter ---- */

/* The rounds between two tests make a stretch. KZ_SVD_MAX_ROUNDS takes 73 of them. */
enum { SVD_MOST_STRETCHES = 80 };

/* The first product, A'G, is the root of M, and a plain round multiplies by M. The rounds after the
 * plain ones follow Chebyshev's recurrence, which holds down all that lies between 0 and an edge,
 * and needs about the root of the number that plain ones would. The edge is the least of the
 * vectors' Rayleigh quotients. Those take two rounds to settle, and so a first start opens with two
 * plain rounds, which only move their roots from 0 to a share of the edge. */
typedef struct {
    int plain_rounds;
    int spent; /* the rounds of earlier starts */
    int count;
    float gains[SVD_MOST_STRETCHES]; /* 1 / edge */
    int ends[SVD_MOST_STRETCHES];
    float opening[2];
} svd_filter;

/* These roots give the least bound after two rounds on values that fall as trained weights' do. */
KZ_INLINE void svd_begin(svd_filter *filter, const kz_svd_args *args) {
    bool is_free = svd_picks_rounds(args);
    filter->plain_rounds = is_free ? 2 : (int)KZ_SVD_MAX_ROUNDS;
    filter->opening[0] = is_free ? 0.12F : 0;
    filter->opening[1] = is_free ? 0.7F : 0;
    filter->spent = filter->count = 0;
}

/* The rounds so far have shown that they should have had no roots but 0. */
KZ_INLINE void svd_begin_again(svd_filter *filter, int rounds) {
    filter->plain_rounds = (int)kz_max(filter->plain_rounds, rounds);
    filter->opening[0] = filter->opening[1] = 0;
    filter->spent += rounds;
    filter->count = 0;
}

KZ_INLINE int svd_most_rounds(const svd_filter *filter, const kz_svd_args *args) {
    return (int)svd_rounds(args, KZ_SVD_MAX_ROUNDS - filter->spent);
}

KZ_INLINE bool svd_is_due(const svd_filter *filter, const kz_svd_args *args, int rounds) {
    return rounds == 0 || rounds == filter->ends[filter->count - 1] ||
           rounds == svd_most_rounds(filter, args);
}

/* Starts a stretch, from the largest and the least quotient. Nothing below (e / 8)^2 of the largest
 * matters, and there the edge stops. */
KZ_INLINE void svd_extend(svd_filter *filter, float largest, float least, float epsilon) {
    int done = filter->count > 0 ? filter->ends[filter->count - 1] : 0;
    float edge = fmaxf(least, largest * epsilon * epsilon / 64);
    /* On a steep spectrum, a random start's quotients lie far too high. */
    if (done == 0 && least < largest / 64)
        filter->opening[0] = 0;
    filter->gains[filter->count] = edge > 0 ? 1 / edge : 1;
    filter->ends[filter->count++] = done + (int)kz_max(done / 8, 1);
}

/* A round takes X to gain M X - shift X, less the X before it if `looks_back`. */
typedef struct {
    float gain, shift;
    bool looks_back;
} svd_step;

KZ_INLINE svd_step svd_step_after(const svd_filter *filter, int rounds, int stretch) {
    int order = (int)kz_max(0, kz_min(rounds + 1 - filter->plain_rounds, 2));
    float shift = order == 0 && rounds < 2 ? filter->opening[rounds] : (float)order;
    svd_step step = {(float)(1 << order) * filter->gains[stretch], shift, order == 2};
    return step;
}

/* The logarithm of f(t)^2, or minus infinity unless t lies above all of f's roots. */
KZ_INLINE float svd_log_gain(const svd_filter *filter, int rounds, float t) {
    float sum = 0, ratio = 1;
    SVD_LOOP
    for (int stretch = 0, round = 0; round < rounds; round++) {
        stretch += round == filter->ends[stretch];
        svd_step step = svd_step_after(filter, round, stretch);
        ratio = step.gain * t - step.shift - (step.looks_back ? svd_divide(1, ratio) : 0);
        if (!(ratio > 0))
            return -INFINITY;
        sum += svd_log(ratio);
    }
    return 2 * sum + svd_log(t);
}

/* ---- The weight ----
 * By Chernoff's bound, for any slope s the sum is at least (log det(I + 2 s W) / 2 + log chance) /
 * s, where W is the inverse of X'X. With X = QR, the squared diagonal of R's inverse gives a
 * smaller determinant, and so does any corner of W. The slopes suit a W whose largest entry is 1.
 */

enum { SVD_SLOPES = 32 };

KZ_INLINE float svd_slope(int index) {
    return exp2f(1.5F * (float)index - 3);
}

KZ_INLINE float svd_weight(float log_determinant, float slope) {
    const float log_chance = -13.8F;
    return svd_divide(log_determinant / 2 + log_chance, slope);
}

/* The logarithm of the weight, from those of R's diagonal. For host code. */
static inline float svd_log_weight(const double *logs, int64_t count) {
    double least = INFINITY;
    for (int64_t j = 0; j < count; j++)
        least = fmin(least, logs[j]);
    float weight = 0;
    for (int i = 0; i < SVD_SLOPES; i++) {
        double sum = 0;
        for (int64_t j = 0; j < count; j++)
            sum += log1p(2 * svd_slope(i) * exp(2 * (least - logs[j])));
        weight = fmaxf(weight, svd_weight((float)sum, svd_slope(i)));
    }
    return (float)(log((double)weight) - 2 * least);
}

/* ---- The test ---- */

/* The matrix is scaled so that its norm is about 1. */
typedef struct {
    const svd_filter *filter;
    int rounds;
    bool complete; /* there are as many vectors as the shorter side is long */
    float log_weight;
    const float *squares; /* the squared values found: k + 1 of them, descending */
    int k;
    float energy; /* the matrix's squared norm */
    float tolerance, epsilon;
    float noise; /* the norm of a rounding of the matrix that e does not cover */
} svd_progress;

/* The most by which an eigenvalue t can be found too low. Below h = 1 it need not fall with t. */
KZ_INLINE float svd_loss(const svd_progress *p, float t) {
    float log_h = p->log_weight + svd_log_gain(p->filter, p->rounds, t);
    return p->complete ? 0 : log_h > 0 ? svd_divide(t, 1 + expf(fminf(log_h, 80))) : t;
}

/* Whether every value found is within `error` of the true one. */
KZ_INLINE bool svd_is_within(const svd_progress *p, float error) {
    float last = svd_root(p->squares[p->k - 1]);
    return svd_loss(p, (last + error) * (last + error)) < error * (2 * last + error);
}

/* What property 2 leaves to the iteration. */
KZ_INLINE float svd_allowed_error(const svd_progress *p) {
    return p->tolerance * svd_root(p->squares[p->k]) + p->epsilon / 2 * svd_root(p->squares[0]) -
           p->noise;
}

/* Whether an early edge lay so high that the filter has a root among the values wanted. A value
 * there could stay hidden for good, so the iteration must begin again. */
KZ_INLINE bool svd_has_blind_spot(const svd_progress *p) {
    float lowest = svd_root(p->squares[p->k - 1]) + svd_allowed_error(p) / 2;
    return p->rounds > 1 && p->energy > 0 &&
           svd_log_gain(p->filter, p->rounds, lowest * lowest) == -INFINITY;
}

/* The least such error below `most`, to within 3%. */
KZ_INLINE float svd_least_error(const svd_progress *p, float most) {
    float error = most, step = 0x1p-16F;
    for (int i = 0; i < 10 && !p->complete; i++) {
        error = svd_is_within(p, error * step) ? error * step : error;
        step = svd_root(step);
    }
    return p->complete ? 0 : error;
}

/* The output `error`, from such an error. */
KZ_INLINE float svd_relative_error(const svd_progress *p, float error) {
    return p->energy > 0 ? fminf((error + p->noise) / svd_root(p->squares[0]), 1) : 0;
}

/* The energy that some of the values hold, and the most that they miss. */
typedef struct {
    float found, missed;
} svd_energies;

KZ_INLINE svd_energies svd_sum_energies(const svd_progress *p, float error, int first, int step) {
    svd_energies sums = {0, 0};
    float most = error * (2 * svd_root(p->squares[p->k - 1]) + error);
    SVD_LOOP
    for (int i = first; i < p->k; i += step) {
        sums.found += p->squares[i];
        sums.missed += fminf(svd_loss(p, p->squares[i]), most);
    }
    return sums;
}

/* The least possible residual, from below. The factor covers the rounding of what was found. */
KZ_INLINE float svd_least_residual(const svd_progress *p, svd_energies all) {
    return svd_root(fmaxf(p->squares[p->k], (1 - 0x1p-9F) * p->energy - all.found - all.missed));
}

/* What property 1 leaves to the iteration. */
KZ_INLINE float svd_allowed_excess(const svd_progress *p, svd_energies all) {
    return p->tolerance / 2 * svd_least_residual(p, all) + p->epsilon / 2 * svd_root(p->energy) -
           p->noise;
}

KZ_INLINE bool svd_holds_enough(const svd_progress *p, svd_energies all) {
    float excess = svd_allowed_excess(p, all);
    return excess > 0 && all.missed <= excess * (2 * svd_least_residual(p, all) + excess);
}

/* Whether properties 1 and 2 hold with `share` of the error allowed. For host code. */
static inline bool svd_has_converged(const svd_progress *p, float share) {
    float allowed = share * svd_allowed_error(p);
    return p->complete || p->energy == 0 ||
           (svd_is_within(p, allowed) &&
            svd_holds_enough(p, svd_sum_energies(p, svd_least_error(p, allowed), 0, 1)));
}

/* The test is first made on the vectors' Rayleigh quotients, which cost nothing, and only then on
 * the values. The k-th quotient tends to be the higher, so that test gets this share. */
#define SVD_FORECAST 0.9F

#endif
