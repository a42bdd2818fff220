/* SwiGLU on the CPU: a thread takes a tile, widens it to float32 in L1, and runs SIMD loops over
 * it. The exponential is a polynomial, because libm's does not vectorise without fast-math.
 * Arithmetic limits it on a few cores, and memory on many. */
#include "tiling.h"

#include <kzoo/float16.h>
#include <math.h>

enum {
    TILE = 1024,      /* five float32 tiles fit a 32 KiB L1 */
    PARALLEL_FROM = 8 /* fewer tiles take less time than waking the threads */
};

/* e^-|a|, and 0 where that is below the smallest normal float. NaN gives 0, and reaches the
 * outputs through `a` itself. */
static inline float decay(float a) {
    uint32_t magnitude = kz_float_bits(a) & 0x7FFFFFFF;
    int in_range = magnitude < kz_float_bits(87.3F);
    float x = -kz_bits_float(kz_select_bits(in_range, magnitude, 0));
    /* x = n ln 2 + r. The first part of ln 2 is short enough for its product to be exact. */
    int n = (int)(x * 1.44269504F - 0.5F);
    float r = (x - (float)n * 0.693359375F) + (float)n * 2.12194440e-4F;
    float high = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * high)));
    return series * kz_bits_float(kz_select_bits(in_range, (uint32_t)(n + 127) << 23, 0));
}

static inline float pick(int condition, float yes, float no) {
    return kz_bits_float(kz_select_bits(condition, kz_float_bits(yes), kz_float_bits(no)));
}

KZ_WIDE_SIMD static void forward_tile(float tile[][TILE], int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float a = tile[SWIGLU_A][i], e = decay(a);
        tile[SWIGLU_OUT][i] = a * (pick(signbit(a) != 0, e, 1) / (1 + e)) * tile[SWIGLU_B][i];
    }
}

KZ_WIDE_SIMD static void backward_tile(float tile[][TILE], int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float a = tile[SWIGLU_A][i], dc = tile[SWIGLU_DC][i], e = decay(a);
        float large = 1 / (1 + e), small = e * large;
        float s = pick(signbit(a) != 0, small, large), rest = pick(signbit(a) != 0, large, small);
        tile[SWIGLU_OUT][i] = dc * tile[SWIGLU_B][i] * (s * (1 + a * rest));
        tile[SWIGLU_DB][i] = dc * (a * s);
    }
}

KZ_WIDE_SIMD static void widen(kz_type type, const void *stored, float *values, int count) {
    const uint16_t *halves = stored;
    if (type == KZ_F32)
        memcpy(values, stored, (size_t)count * sizeof(float));
    else if (type == KZ_F16)
        for (int i = 0; i < count; i++)
            values[i] = kz_from_f16(halves[i]);
    else
        for (int i = 0; i < count; i++)
            values[i] = kz_from_bf16(halves[i]);
}

KZ_WIDE_SIMD static void narrow(kz_type type, const float *values, void *stored, int count) {
    uint16_t *halves = stored;
    if (type == KZ_F32)
        memcpy(stored, values, (size_t)count * sizeof(float));
    else if (type == KZ_F16)
        for (int i = 0; i < count; i++)
            halves[i] = kz_to_f16(values[i]);
    else
        for (int i = 0; i < count; i++)
            halves[i] = kz_to_bf16(values[i]);
}

static char *address(const swiglu_operands *m, int operand, int64_t row, int64_t column) {
    return m->data[operand] + (row * m->stride[operand] + column) * kz_type_size(m->type);
}

static void run_tile(const swiglu_operands *m, int64_t row, int64_t index) {
    int64_t start = index * TILE +
                    swiglu_first_column(address(m, SWIGLU_OUT, row, 0), (int)kz_type_size(m->type));
    int64_t first = kz_max(start, 0);
    int count = (int)(kz_min(start + TILE, m->cols) - first);
    if (count <= 0)
        return;
    float tile[SWIGLU_OPERANDS][TILE];
    widen(m->type, address(m, SWIGLU_A, row, first), tile[SWIGLU_A], count);
    widen(m->type, address(m, SWIGLU_B, row, first), tile[SWIGLU_B], count);
    if (m->count == SWIGLU_OPERANDS) {
        widen(m->type, address(m, SWIGLU_DC, row, first), tile[SWIGLU_DC], count);
        backward_tile(tile, count);
        narrow(m->type, tile[SWIGLU_DB], address(m, SWIGLU_DB, row, first), count);
    } else {
        forward_tile(tile, count);
    }
    narrow(m->type, tile[SWIGLU_OUT], address(m, SWIGLU_OUT, row, first), count);
}

static kz_status run(swiglu_operands operands) {
    if (operands.rows == 0 || operands.cols == 0)
        return KZ_OK;
    swiglu_flatten(&operands);
    int64_t per_row = swiglu_tiles_per_row(&operands, TILE), tiles = operands.rows * per_row;
#pragma omp parallel for schedule(static) if (tiles >= PARALLEL_FROM)
    for (int64_t tile = 0; tile < tiles; tile++)
        run_tile(&operands, tile / per_row, tile % per_row);
    return KZ_OK;
}

static kz_status forward(const kz_swiglu_fwd_args *args, const kz_context *context) {
    (void)context;
    return run(swiglu_forward_operands(args));
}

static kz_status backward(const kz_swiglu_bwd_args *args, const kz_context *context) {
    (void)context;
    return run(swiglu_backward_operands(args));
}

static const char idea[] = "OpenMP over tiles, SIMD within them";

KZ_VARIANT(swiglu_fwd, cpu, .role = KZ_CPU, .idea = idea, .run = forward, .deterministic = true);
KZ_VARIANT(swiglu_bwd, cpu, .role = KZ_CPU, .idea = idea, .run = backward, .deterministic = true);
