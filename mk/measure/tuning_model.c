/* For tuning.py: a copy that then spins for as long as a tiled product of matrices might take on a
 * GPU. Large tiles save traffic, but spill, and leave more of the last wave idle. The product has
 * 512 * `rows` rows and 1,536 columns. */
#include "tree.h"

#include <math.h>
#include <time.h>

extern const kz_variant kz_variant_tree_copy_cpu;

enum { M, N, K, WARPS, STAGES };

static const kz_knob knobs[] = {
    {"m", 64, 16, 256, 16, "a tile's rows"},   {"n", 64, 16, 256, 16, "its columns"},
    {"k", 32, 16, 64, 16, "its depth"},        {"warps", 4, 2, 8, 2, "warps a block"},
    {"stages", 2, 2, 5, 1, "tiles in flight"}, {0}};

static const double most_shared = 227e3, multiprocessors = 132;

static double shared_of(const int64_t *knob) {
    return (double)(2 * knob[STAGES] * knob[K] * (knob[M] + knob[N]));
}

static double time_us(double rows, const int64_t *knob) {
    double m = (double)knob[M], n = (double)knob[N], k = (double)knob[K];
    double warps = (double)knob[WARPS], stages = (double)knob[STAGES], each = m * n / warps / 32;
    double resident =
        fmax(floor(fmin(most_shared / shared_of(knob), 2048 / warps / (each + 40))), 1);
    double waves = ceil(ceil(rows / m) * ceil(1536 / n) / multiprocessors);
    double hidden = fmin(resident, waves) * warps * (stages - 1);
    return waves * m * n / 200 * (1 + 40 / m + 50 / n) * (1 + 8 / k) * (1 + 3 / hidden) *
           (1 + fmax(each - 200, 0) / 100) * (1 + 6 / each) * (1 + 0.01 * stages);
}

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static kz_status supports(const kz_tree_copy_args *args, const kz_context *context) {
    return shared_of(context->knobs) <= most_shared ? KZ_OK : KZ_UNSUPPORTED;
}

static kz_status run(const kz_tree_copy_args *args, const kz_context *context) {
    double end = now_us() + time_us(512 * (double)args->rows, context->knobs);
    kz_status status = kz_variant_tree_copy_cpu.run(args, context);
    while (now_us() < end)
        ;
    return status;
}

KZ_VARIANT(tree_copy, model, .role = KZ_TUNED, .run = run, .supports = supports, .knobs = knobs);
