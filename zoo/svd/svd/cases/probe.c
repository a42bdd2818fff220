/* With few vectors, an unlucky start can miss nearly all of a matrix's energy, and so property 6
 * demands little. The probe takes luck out. Its r singular values are all but equal, and the rest
 * are 0. Every vector in its range is then as good as any other, and one product lands there.
 *
 * Only rounding leads out of that range, and only a start that is all but orthogonal to it lets
 * rounding count. The singular vectors are random, so any j independent columns of a start meet
 * them as an r x j Gaussian matrix does. With d = r - j + 1, its least singular value is below
 * sqrt(r) d / (e r t) with a chance of at most t^-d. For r >= 2 j + 8 and a chance of 1e-8, that is
 * sqrt(r) / 18. TF32 adds a matrix whose norm is at most 2 * 2e-3 sqrt(r). So j vectors lie at an
 * angle of at most 0.072 to the range, and their values are short by half of its square.
 *
 * The rank is above the number of vectors, where the shape allows. The probe is then easy for
 * Cholesky QR too, and no peer needs its excuse. A narrower type than float32 would round the zeros
 * away, and so has no probe. */
#include "probe.h"

#include "../sketch.h"
#include "storage.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <svd_reference.h>

enum { SPARE_RANK = 8 };
static const double LOST_TO_ANGLE = 0.072 * 0.072 / 2;

/* The values fall from 1 by this much in all, which spares an eigensolver exact ties. */
static const double SPREAD = 0x1p-8;

/* Two columns of fewer random signs are too often the same. */
enum { INDEPENDENT_SIGNS = 40 };

static int64_t shorter_side(const kz_case *c) {
    return kz_min(kz_integer(c, "m"), kz_integer(c, "n"));
}

int64_t kz_svd_probe_rank(const kz_case *c) {
    bool is_automatic = kz_integer(c, "iters") == KZ_AUTO && kz_integer(c, "extra") == KZ_AUTO;
    if (is_automatic || kz_svd_type(c) != KZ_F32)
        return 0;
    kz_svd_args args = kz_svd_settings(c);
    return kz_min(2 * svd_vector_count(&args) + SPARE_RANK, shorter_side(c));
}

static double value_of(int64_t index, int64_t rank) {
    return 1 - SPREAD * (double)index / (double)rank;
}

void kz_svd_probe_values(const kz_case *c, double *sigma) {
    for (int64_t i = 0, rank = kz_svd_probe_rank(c); i < rank; i++)
        sigma[i] = value_of(i, rank);
}

/* ---- The matrix ---- */

/* The order of the sum is fixed, so that every machine makes the same bits. */
KZ_WIDE_SIMD static double dot(const double *x, const double *y, int64_t length) {
    enum { LANES = 16 };
    double sums[LANES] = {0}, sum = 0;
    int64_t whole = length - length % LANES;
    for (int64_t first = 0; first < whole; first += LANES)
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += x[first + lane] * y[first + lane];
    for (int64_t i = whole; i < length; i++)
        sum += x[i] * y[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

KZ_WIDE_SIMD static void remove_along(double *x, const double *unit, int64_t length) {
    double along = dot(x, unit, length);
    for (int64_t i = 0; i < length; i++)
        x[i] -= along * unit[i];
}

/* Random orthonormal columns [length, rank], by Gram-Schmidt; or NULL if there is no memory. */
static float *new_factor(uint64_t seed, const char *name, int64_t index, int64_t length,
                         int64_t rank) {
    float *factor = malloc(sizeof *factor * (size_t)(length * rank));
    double *vectors = calloc((size_t)(length * rank), sizeof *vectors);
    uint32_t *words = malloc(sizeof *words * (size_t)length);
    bool enough = factor && vectors && words;
    for (int64_t j = 0; enough && j < rank; j++) {
        kz_random_words(seed, name, (index * rank + j) * length, length, words);
        for (int64_t i = 0; i < length; i++)
            vectors[j * length + i] = kz_bell(words[i]);
    }
    for (int64_t j = 0; enough && j < rank; j++) {
        double *x = vectors + j * length, gain = 1 / sqrt(dot(x, x, length));
        for (int64_t i = 0; i < length; i++) {
            x[i] *= gain;
            factor[i * rank + j] = (float)x[i];
        }
#pragma omp parallel for if ((rank - j) * length > 100000)
        for (int64_t later = j + 1; later < rank; later++)
            remove_along(vectors + later * length, x, length);
    }
    free(vectors);
    free(words);
    if (enough)
        return factor;
    free(factor);
    return NULL;
}

kz_status kz_svd_generate_probe(const kz_case *c, int64_t index, float *a) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n"), rank = kz_svd_probe_rank(c);
    if (rank == 0)
        return KZ_UNSUPPORTED;
    float *u = new_factor(c->seed, "u", index, m, rank);
    float *v = new_factor(c->seed, "v", index, n, rank);
    float *s = malloc(sizeof *s * (size_t)rank);
    for (int64_t i = 0; s && i < rank; i++)
        s[i] = (float)value_of(i, rank);
    bool made = u && s && v && kz_svd_reference_product(u, s, v, m, n, rank, a);
    free(u);
    free(s);
    free(v);
    return made ? KZ_OK : kz_case_out_of_memory();
}

/* ---- The verdict ---- */

/* Properties 3 and 5 tie s to the vectors, each within epsilon. A rank too low for even one vector
 * is the whole of the shorter side, which no start can miss. */
void kz_svd_require_range(const kz_case *c, const float *s, double epsilon, kz_findings *findings) {
    int64_t rank = kz_svd_probe_rank(c), held = kz_min(kz_integer(c, "k"), (rank - SPARE_RANK) / 2);
    int64_t last = shorter_side(c) < INDEPENDENT_SIGNS ? 0 : held - 1;
    double least = value_of(rank - 1, rank), bound = LOST_TO_ANGLE + 3 * epsilon;
    kz_require(findings, fmax(least - s[last], 0), bound,
               "captures too little of a: s[%" PRId64
               "] is %.6g, where one product with any start finds at least %.6g",
               last, s[last], least - bound);
}
