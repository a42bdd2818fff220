/* Mutants of the float32 histogram that go wrong only in a large node, as a kernel's path for those
 * might. The ordinary bound hides them there, and the probes must not. */
#include "../../arithmetic.h"

#include <kzoo/float16.h>

typedef const kz_tree_histogram_args *histogram;

enum { LARGE_NODE = 1 << 16 };

/* One of a node's `count` rows: its gradient or its hessian, and the largest of that kind. */
typedef struct {
    float value, largest;
    int64_t index, count;
} term;

static void sum_again(histogram args, int64_t node, int which, float (*spoil)(term)) {
    const float *values = (const float *)args->gradients + which;
    const uint32_t *ids = args->partition + args->segments[2 * node];
    float *sums = (float *)args->histogram + 2 * node * args->columns * args->bin_count + which;
    tree_steps steps = tree_steps_of(args);
    term t = {.count = args->segments[2 * node + 1]};
    for (int64_t i = 0; i < t.count; i++)
        if (fabsf(values[2 * (int64_t)ids[i]]) > t.largest)
            t.largest = fabsf(values[2 * (int64_t)ids[i]]);
    for (int64_t i = 0; i < args->columns * args->bin_count; i++)
        sums[2 * i] = 0;
    for (; t.index < t.count; t.index++) {
        int64_t row = ids[t.index];
        t.value = values[2 * row];
        float spoiled = spoil(t);
        for (int64_t column = 0; column < args->columns; column++)
            sums[2 * (column * args->bin_count +
                      args->bins[row * steps.row + column * steps.column])] += spoiled;
    }
}

/* Spoils the gradients (0) or the hessians (1). */
static kz_status spoiled(histogram args, const kz_context *context, int which,
                         float (*spoil)(term)) {
    KZ_TRY(kz_tree_histogram(args, context));
    for (int64_t node = 0; node < args->nodes && args->type == KZ_F32; node++)
        if (args->segments[2 * node + 1] > LARGE_NODE)
            sum_again(args, node, which, spoil);
    return KZ_OK;
}

static float without_last(term t) {
    return t.index == t.count - 1 ? 0 : t.value;
}

static kz_status loses_last(histogram args, const kz_context *context) {
    return spoiled(args, context, 0, without_last);
}
KZ_VARIANT(tree_histogram, loses_last, .role = KZ_MUTANT, .run = loses_last,
           .idea = "in a large float32 node, loses the last row's gradient");

static float with_seam_twice(term t) {
    return t.index == t.count / 2 ? 2 * t.value : t.value;
}

static kz_status doubles_seam(histogram args, const kz_context *context) {
    return spoiled(args, context, 1, with_seam_twice);
}
KZ_VARIANT(tree_histogram, doubles_seam, .role = KZ_MUTANT, .run = doubles_seam,
           .idea = "halves a large float32 node, and adds the hessian at the seam to both halves");

static float in_bf16(term t) {
    return kz_from_bf16(kz_to_bf16(t.value));
}

static kz_status bf16_rows(histogram args, const kz_context *context) {
    return spoiled(args, context, 0, in_bf16);
}
KZ_VARIANT(tree_histogram, bf16_rows, .role = KZ_MUTANT, .run = bf16_rows,
           .idea = "in a large float32 node, rounds the gradients to bf16");

static float in_tf32(term t) {
    return kz_bits_float((kz_float_bits(t.value) + 0x1000) & ~UINT32_C(0x1FFF));
}

static kz_status tf32_rows(histogram args, const kz_context *context) {
    return spoiled(args, context, 1, in_tf32);
}
KZ_VARIANT(tree_histogram, tf32_rows, .role = KZ_MUTANT, .run = tf32_rows,
           .idea = "in a large float32 node, rounds the hessians to TF32");

static float last_in_tf32(term t) {
    return t.index == t.count - 1 ? in_tf32(t) : t.value;
}

static kz_status rounds_last(histogram args, const kz_context *context) {
    return spoiled(args, context, 0, last_in_tf32);
}
KZ_VARIANT(tree_histogram, rounds_last, .role = KZ_MUTANT, .run = rounds_last,
           .idea = "in a large float32 node, rounds only the last gradient to TF32");

static float in_22_bits(term t) {
    int exponent = tree_exponent(tree_magnitude(t.largest), 22);
    return rintf(t.value * tree_power_of_two(exponent)) / tree_power_of_two(exponent);
}

static kz_status fixed_rows(histogram args, const kz_context *context) {
    return spoiled(args, context, 0, in_22_bits);
}
KZ_VARIANT(tree_histogram, fixed_rows, .role = KZ_MUTANT, .run = fixed_rows,
           .idea = "in a large float32 node, rounds the gradients to 22 bits of the largest");
