/* The gradients and hessians that the `range` axis names. Each comes from the word of a random
 * stream at its own position. */
#include "../cases.h"

#include <kzoo/float16.h>
#include <math.h>

typedef enum { TYPICAL, WIDE, LARGEST, BOUNDARY, TINY, ZERO, NONFINITE, VAST } range;

/* Gradients of both signs, and positive hessians, as a logistic loss gives them. */
static float typical(uint32_t bits, bool is_hessian) {
    return is_hessian ? (kz_bell(bits) + 3) / 24 : kz_bell(bits) / 3;
}

/* Odd multiples of 2^-31 and of 2^-15, which are ties once scaled by 2^30 or 2^14. */
static float tie(uint32_t bits) {
    return (float)((int)(bits >> 18 | 1) - 0x2000) * (bits & 1 ? 0x1p-31F : 0x1p-15F);
}

/* An infinity, a quiet NaN or a signalling one, of either sign. */
static float not_finite(uint32_t bits) {
    const uint32_t kinds[] = {0x7F800000, 0x7F800000, 0x7FC00000, 0x7F800001};
    return kz_bits_float((bits & 0x80000000) | kinds[bits % 4]);
}

static float draw_float(range r, uint32_t bits, bool is_hessian, bool is_last_row) {
    switch (r) {
    case WIDE: /* from the subnormals to 2^88, so that no sum overflows; and some zeros */
        if (bits % 17 == 0)
            return 0;
        return kz_bits_float((bits & 0x807FFFFF) | (bits >> 23 & 0xFF) % 216 << 23);
    case LARGEST:
        return is_hessian ? 0x1.fffffep0F : -0x1.fffffep0F;
    case BOUNDARY: /* log2f rounds the second of these maxima to 20 */
        if (is_hessian)
            return is_last_row ? 0x1.000002p20F : tie(bits) * 0x1p21F;
        return is_last_row ? -1 : tie(bits);
    case TINY: /* subnormal gradients, and hessians that reach the clamp in q31 only */
        return is_hessian ? typical(bits, true) * 0x1p-105F : kz_bits_float(bits & 0x807FFFFF);
    case ZERO:
        return is_hessian ? 0 : -0.0F;
    case NONFINITE:
        if (is_last_row || bits % 509 == 0)
            return not_finite(bits);
        return typical(bits, is_hessian) * 0x1p90F;
    case VAST: /* however many there are, they total less than 2^127 */
        return typical(bits, is_hessian) * 0x1p94F;
    default:
        return typical(bits, is_hessian);
    }
}

/* An int32, whose upper half serves as an int16. */
static int32_t draw_fixed(range r, uint32_t bits, bool is_hessian) {
    switch (r) {
    case TYPICAL:
        return (int32_t)(typical(bits, is_hessian) * (is_hessian ? 0x1p32F : 0x1p30F));
    case LARGEST:
        return is_hessian ? INT32_MAX : INT32_MIN;
    case BOUNDARY:
        return is_hessian ? INT32_MIN : INT32_MAX;
    case TINY: /* sums that keep crossing zero */
        return (int32_t)(bits % 3) - 1;
    case ZERO:
        return 0;
    default:
        return (int32_t)bits;
    }
}

/* One value of each kind dwarfs the rest: the first gradient, and a hessian anywhere. */
static void plant_maxima(const kz_case *c, float *values, int64_t rows) {
    uint32_t bits;
    kz_random_words(c->seed, "maxima", 0, 1, &bits);
    values[0] = 0x1p127F;
    values[2 * (int64_t)tree_below(bits, rows) + 1] = -0x1.fffffep127F;
}

void kz_tree_generate_gradients(const kz_case *c, const kz_buffers *inputs) {
    const kz_view *view = kz_view_of(inputs, "gradients");
    void *data = kz_data(inputs, "gradients");
    range r = (range)kz_integer(c, "range");
    int64_t count = view->count;
    kz_type type = view->type;
#pragma omp parallel for schedule(static) if (count >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < count; first += TREE_BATCH) {
        uint32_t words[TREE_BATCH] = {0};
        int64_t end = kz_min(first + TREE_BATCH, count);
        if (r != LARGEST && r != ZERO)
            kz_random_words(c->seed, "gradients", first, end - first, words);
        for (int64_t i = first; i < end; i++) {
            uint32_t bits = words[i - first];
            if (type == KZ_F32)
                ((float *)data)[i] = draw_float(r, bits, i & 1, i >= count - 2);
            else if (type == KZ_I32)
                ((int32_t *)data)[i] = draw_fixed(r, bits, i & 1);
            else
                ((int16_t *)data)[i] = (int16_t)(draw_fixed(r, bits, i & 1) >> 16);
        }
    }
    if (r == VAST && type == KZ_F32 && count > 0)
        plant_maxima(c, data, count / 2);
}
