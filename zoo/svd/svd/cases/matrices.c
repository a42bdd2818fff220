/* Most test matrices are L diag(sigma) R', where L and R are products of random signs and
 * Walsh-Hadamard transforms. They are dense, cost m n log(m n) to make, and need no SVD to judge.
 */
#include "matrices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Lines of the matrix are made a few at a time, side by side, which the compiler vectorises. */
enum { LANES = 8 };
typedef double bundle[LANES];

/* Flips signs by one bit of each word, and then transforms `size` entries, a power of two. */
KZ_WIDE_SIMD static void hadamard(bundle *x, int64_t size, const uint32_t *signs, int bit) {
    double normaliser = 1 / sqrt((double)size);
    for (int64_t i = 0; i < size; i++)
        for (int lane = 0; lane < LANES; lane++)
            x[i][lane] *= signs[i] >> bit & 1 ? -normaliser : normaliser;
    for (int64_t half = 1; half < size; half *= 2)
        for (int64_t first = 0; first < size; first += 2 * half)
            for (int64_t i = first; i < first + half; i++)
#pragma omp simd
                for (int lane = 0; lane < LANES; lane++) {
                    double top = x[i][lane], bottom = x[i + half][lane];
                    x[i][lane] = top + bottom;
                    x[i + half][lane] = top - bottom;
                }
}

/* An orthogonal map of any length: the two ends overlap, and between them cover everything. */
static void scramble(bundle *x, int64_t length, const uint32_t *signs, int bit) {
    int64_t size = 1;
    while (2 * size <= length)
        size *= 2;
    hadamard(x, size, signs, bit);
    hadamard(x + length - size, size, signs, bit + 1);
}

/* Makes a few of the lines that run along the matrix's longer side. */
static void make_lines(const double *sigma, const uint32_t *signs, int64_t m, int64_t n,
                       int64_t first, bundle *x, float *a) {
    int64_t rank = kz_min(m, n), length = kz_max(m, n), lanes = kz_min(LANES, rank - first);
    memset(x, 0, sizeof *x * (size_t)length);
    for (int lane = 0; lane < lanes; lane++)
        x[first + lane][lane] = 1;
    scramble(x, rank, signs, 0);
    for (int64_t i = 0; i < rank; i++)
        for (int lane = 0; lane < LANES; lane++)
            x[i][lane] *= sigma[i];
    scramble(x, length, signs, 2);
    for (int64_t i = 0; i < length; i++)
        for (int lane = 0; lane < lanes; lane++)
            a[m < n ? (first + lane) * n + i : i * n + first + lane] = (float)x[i][lane];
}

static kz_status from_spectrum(const kz_case *c, int64_t index, int64_t m, int64_t n, float *a) {
    int64_t rank = kz_min(m, n), length = kz_max(m, n);
    double *sigma = calloc((size_t)rank, sizeof *sigma);
    uint32_t *signs = malloc(sizeof *signs * (size_t)length);
    bool enough = sigma && signs;
    if (enough) {
        kz_svd_known_values(c, index, sigma);
        kz_random_words(c->seed, "signs", index * length, length, signs);
#pragma omp parallel for schedule(dynamic, 2) reduction(&& : enough) if (m * n > 100000)
        for (int64_t first = 0; first < rank; first += LANES) {
            bundle *x = malloc(sizeof *x * (size_t)length);
            if (x)
                make_lines(sigma, signs, m, n, first, x, a);
            enough = enough && x;
            free(x);
        }
    }
    free(sigma);
    free(signs);
    return enough ? KZ_OK : kz_case_out_of_memory();
}

static void entry_by_entry(const kz_case *c, int64_t index, int64_t m, int64_t n, float *a) {
    enum { BATCH = 1024 };
    bool counting = kz_is(c, "spectrum", "counting"), diagonal = kz_is(c, "spectrum", "diagonal");
    double scale = kz_real(c, "scale");
#pragma omp parallel for if (m * n > 100000)
    for (int64_t first = 0; first < m * n; first += BATCH) {
        uint32_t words[BATCH];
        int64_t count = kz_min(BATCH, m * n - first);
        kz_random_words(c->seed, "a", index * m * n + first, count, words);
        for (int64_t at = first; at < first + count; at++) {
            double entry = kz_bell(words[at - first]);
            if (counting)
                entry = (double)(at + 1);
            else if (diagonal)
                entry = at / n == at % n ? (double)(kz_min(m, n) - at % n) : 0;
            a[at] = (float)(entry * scale);
        }
    }
    if (kz_svd_is_finite(c))
        return;
    uint32_t place[4];
    kz_random_words(c->seed, "nan", 0, 4, place);
    float infinity = place[2] & 1 ? INFINITY : -INFINITY;
    if (place[3] % kz_integer(c, "batch") == index)
        a[place[0] % m * n + place[1] % n] = kz_is(c, "spectrum", "nan") ? NAN : infinity;
}

kz_status kz_svd_generate(const kz_case *c, int64_t index, float *a) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n");
    if (kz_svd_is_finite(c) && !kz_is(c, "spectrum", "gaussian") &&
        !kz_is(c, "spectrum", "diagonal") && !kz_is(c, "spectrum", "counting"))
        return from_spectrum(c, index, m, n, a);
    entry_by_entry(c, index, m, n, a);
    return KZ_OK;
}
