/* Plain float64 iterations on a diagonal matrix, which is scaled so that its first value is 1. */
#include "svd_reference.h"

#include "philox.h"
#include "svd_simd.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

/* Entries below this share of their vector are dropped, before they become slow subnormals. */
static const double NEGLIGIBLE = 1e-60;

typedef struct {
    int64_t length, count;
    double *squares; /* [length]: the matrix's values, squared */
    double *spare;   /* [length] */
    double *vectors; /* [count, length] */
    double *small;   /* [count + 2, count] */
} basis;

/* Past the matrix's rank, its values are zeros. `squares` is NULL if there is no memory. */
static basis new_basis(kz_svd_iteration it, int64_t length) {
    basis b = {length, it.width};
    b.squares = calloc((size_t)((length + b.count) * (b.count + 2)), sizeof(double));
    if (!b.squares)
        return b;
    b.spare = b.squares + length;
    b.vectors = b.spare + length;
    b.small = b.vectors + b.count * length;
    for (int64_t j = 0; j < it.rank; j++)
        b.squares[j] = it.sigma[j] / it.sigma[0] * (it.sigma[j] / it.sigma[0]);
    return b;
}

/* ---- Vectors ---- */

/* By Marsaglia's polar method. */
static void fill_gaussian(double *x, int64_t length, int draw, int64_t index) {
    int64_t filled = 0;
    for (uint32_t block = 0; filled < length; block++) {
        kz_philox_block bits = kz_philox(0x5FD1, block, (uint32_t)index, (uint32_t)draw, 0);
        for (int word = 0; word < 4; word++) {
            double p = ((bits.word[word] >> 16) + 0.5) * 0x1p-15 - 1;
            double q = ((bits.word[word] & 0xFFFF) + 0.5) * 0x1p-15 - 1, square = p * p + q * q;
            if (square >= 1)
                continue;
            double factor = sqrt(-2 * log(square) / square);
            if (filled < length)
                x[filled++] = p * factor;
            if (filled < length)
                x[filled++] = q * factor;
        }
    }
}

SVD_WIDE_SIMD static double dot(const double *x, const double *y, int64_t length) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
    for (int64_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

SVD_WIDE_SIMD static void add_multiple(double *x, double factor, const double *y, int64_t length) {
    for (int64_t i = 0; i < length; i++)
        x[i] += factor * y[i];
}

/* Makes x orthogonal to the vectors [first, end), and of length 1. Says whether that left enough
 * of x for its rounding errors not to matter. */
static bool orthonormalise(double *x, basis b, int64_t first, int64_t end) {
    double before = dot(x, x, b.length);
    for (int64_t i = first; i < end; i++) {
        const double *unit = b.vectors + i * b.length;
        add_multiple(x, -dot(x, unit, b.length), unit, b.length);
    }
    double after = dot(x, x, b.length), factor = after > 0 ? 1 / sqrt(after) : 0;
    for (int64_t j = 0; j < b.length; j++)
        x[j] = fabs(x[j] * factor) > NEGLIGIBLE ? x[j] * factor : 0;
    return after > 1e-2 * before;
}

static void adopt(double *x, basis b, int64_t first, int64_t end) {
    if (!orthonormalise(x, b, first, end))
        orthonormalise(x, b, first, end);
}

/* ---- The energy that a basis captures ---- */

/* Householder's reduction of a symmetric matrix. It leaves the diagonal in its place, and the
 * square of the entry before each in `couplings`. */
static void tridiagonalise(double *h, int64_t size, double *couplings, double *w) {
    couplings[0] = 0;
    for (int64_t i = size - 1; i > 0; i--) {
        double *v = h + i * size;
        couplings[i] = dot(v, v, i);
        if (couplings[i] < NEGLIGIBLE)
            continue;
        v[i - 1] += copysign(sqrt(couplings[i]), v[i - 1]);
        double beta = 2 / dot(v, v, i);
        for (int64_t j = 0; j < i; j++)
            w[j] = beta * dot(h + j * size, v, i);
        add_multiple(w, -beta / 2 * dot(w, v, i), v, i);
        for (int64_t j = 0; j < i; j++) {
            add_multiple(h + j * size, -v[j], w, i);
            add_multiple(h + j * size, -w[j], v, i);
        }
    }
}

/* The sum of its k largest eigenvalues, which lie in [0, 1], by bisection on Sturm's count. */
SVD_WIDE_SIMD static double sum_largest(const double *h, int64_t size, const double *couplings,
                                        int64_t k) {
    enum { LANES = 8, HALVINGS = 50 };
    double sum = 0;
    for (int64_t first = 0; first < k; first += LANES) {
        double low[LANES] = {0}, step = 1;
        for (int halving = 0; halving < HALVINGS; halving++) {
            double pivot[LANES] = {0}, above[LANES] = {0};
            step /= 2;
            for (int64_t i = 0; i < size; i++)
#pragma omp simd
                for (int lane = 0; lane < LANES; lane++) {
                    pivot[lane] = h[i * size + i] - (low[lane] + step) -
                                  couplings[i] / (pivot[lane] + copysign(NEGLIGIBLE, pivot[lane]));
                    above[lane] += 0.5 + copysign(0.5, pivot[lane]);
                }
            for (int lane = 0; lane < LANES; lane++)
                low[lane] += above[lane] > (double)(first + lane) ? step : 0;
        }
        for (int lane = 0; lane < LANES && first + lane < k; lane++)
            sum += low[lane];
    }
    return sum;
}

/* The squared values of Q'A are the eigenvalues of Q'A A'Q. Frees the basis. */
static double finish(kz_svd_iteration it, basis b) {
    double *couplings = b.small + b.count * b.count, best = 0;
    for (int64_t i = 0; i < b.count; i++) {
        for (int64_t j = 0; j < b.length; j++)
            b.spare[j] = b.squares[j] * b.vectors[i * b.length + j];
        for (int64_t j = 0; j <= i; j++)
            b.small[i * b.count + j] = b.small[j * b.count + i] =
                dot(b.spare, b.vectors + j * b.length, b.length);
    }
    tridiagonalise(b.small, b.count, couplings, couplings + b.count);
    for (int64_t i = 0; i < it.k; i++)
        best += b.squares[i];
    double missed = best - sum_largest(b.small, b.count, couplings, it.k);
    free(b.squares);
    return fmax(missed, 0) * it.sigma[0] * it.sigma[0];
}

/* ---- The iterations ---- */

/* The logarithm of what all the products do to each row of the start: its value to the power of
 * 2 rounds + 1, but for the two roundings that no later round mends.
 *
 * With no rounds, the one product's errors act as further values, in directions that hold nothing.
 * They are taken to be TF32's. Otherwise the first round may multiply twice before it makes the
 * vectors orthogonal, and then float32 cannot tell squared values below 2^-20 apart. */
static void find_gains(kz_svd_iteration it, basis b, double *gains) {
    double energy = 0;
    for (int64_t j = 0; j < it.rank; j++)
        energy += b.squares[j];
    for (int64_t j = 0; j < b.length; j++)
        gains[j] = it.rounds == 0
                       ? log(fmax(b.squares[j], 0x1p-22 * energy / (double)b.count)) / 2
                       : log(fmax(b.squares[j], 0x1p-20)) +
                             log(fmax(b.squares[j], NEGLIGIBLE)) * ((double)it.rounds - 0.5);
}

/* Only the start's span matters, and a rotation of its columns makes it lower triangular, with the
 * length of width - i Gaussian numbers in place i of the diagonal (Bartlett). Column i is then
 * scaled by row i's gain, and so all the rounds are one step, which neither overflows nor cancels.
 */
double kz_svd_reference_subspace(kz_svd_iteration it, kz_svd_start start) {
    basis b = new_basis(it, it.rounds == 0 ? it.rank + it.width : it.rank);
    if (!b.squares)
        return NAN;
    double *falls = b.spare;
    find_gains(it, b, falls);
    for (int64_t j = b.length - 1; j > 0; j--)
        falls[j] = exp(falls[j] - falls[j - 1]);
    for (int64_t i = b.count - 1; i >= 0; i--) {
        double *x = b.vectors + i * b.length, gain = 1;
        fill_gaussian(b.small, b.count - i, start.draw, b.count + i);
        bool is_missed = start.overlaps && i >= start.first && i < start.end;
        x[i] = is_missed ? start.overlaps[i] : sqrt(dot(b.small, b.small, b.count - i));
        fill_gaussian(x + i + 1, b.length - i - 1, start.draw, i);
        if (!start.overlaps && i >= start.first)
            for (int64_t j = i; j < start.end; j++)
                x[j] *= start.share;
        for (int64_t j = i + 1; j < b.length; j++) {
            gain = gain * falls[j] > NEGLIGIBLE ? gain * falls[j] : 0;
            x[j] *= gain;
        }
        adopt(x, b, i + 1, b.count);
    }
    return finish(it, b);
}

double kz_svd_reference_deflation(kz_svd_iteration it, int draw) {
    basis b = new_basis(it, it.rank);
    if (!b.squares)
        return NAN;
    for (int64_t i = 0; i < b.count; i++) {
        double *x = b.vectors + i * b.length;
        fill_gaussian(x, b.length, draw, i);
        adopt(x, b, 0, i);
        for (int64_t round = 0; round < it.rounds; round++) {
            for (int64_t j = 0; j < b.length; j++)
                x[j] *= b.squares[j];
            adopt(x, b, 0, i);
        }
    }
    /* Those are the right vectors, and one more product gives the left ones. */
    for (int64_t j = 0; j < b.length; j++)
        b.spare[j] = sqrt(b.squares[j]);
    for (int64_t i = 0; i < b.count; i++) {
        double *x = b.vectors + i * b.length;
        for (int64_t j = 0; j < b.length; j++)
            x[j] *= b.spare[j];
        adopt(x, b, 0, i);
    }
    return finish(it, b);
}
