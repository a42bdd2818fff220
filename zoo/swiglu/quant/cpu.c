/* A thread computes a tile of c in L1, and quantises the tile's groups from there. A group that is
 * longer than a tile is computed twice: for its scale, and then for its codes. Arithmetic limits
 * it. */
#include "../fwd/tile.h"
#include "scaling.h"

/* Magnitudes are ordered as their bits are, and an integer maximum vectorises. */
KZ_WIDE_SIMD static float largest_of(const float *values, int count, float so_far) {
    int32_t largest = (int32_t)kz_float_bits(so_far);
    for (int i = 0; i < count; i++) {
        uint32_t bits = kz_float_bits(values[i]) & 0x7FFFFFFF;
        int32_t magnitude = (int32_t)kz_select_bits(bits > 0x7F800000, 0, bits);
        largest = magnitude > largest ? magnitude : largest;
    }
    return kz_bits_float((uint32_t)largest);
}

KZ_WIDE_SIMD static void encode(const float *values, int count, float scale, uint8_t *codes) {
    float factor = 1 / scale;
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float x = values[i] * factor;
        codes[i] = kz_to_e4m3(pick(isgreater(fabsf(x), KZ_E4M3_MAX), copysignf(KZ_E4M3_MAX, x), x));
    }
}

typedef struct {
    swiglu_operands inputs;
    swiglu_scaling scaling;
    const kz_swiglu_quant_args *args;
} job;

static int tile_length(const job *j, int64_t first) {
    return (int)kz_min(TILE, j->args->cols - first);
}

static uint8_t *codes_at(const job *j, int64_t row, int64_t column) {
    return (uint8_t *)j->args->codes + row * j->args->codes_stride + column;
}

static void quantise_tile(const job *j, int64_t row, int64_t first, int group) {
    float tile[SWIGLU_DC][TILE];
    int count = tile_length(j, first);
    forward_tile(&j->inputs, row, first, count, tile);
    for (int at = 0; at < count; at += group) {
        int length = (int)kz_min(group, count - at);
        float scale = swiglu_scale(&j->scaling, largest_of(tile[SWIGLU_OUT] + at, length, 0));
        *swiglu_scale_at(&j->scaling, row, (first + at) / group) = scale;
        encode(tile[SWIGLU_OUT] + at, length, scale, codes_at(j, row, first + at));
    }
}

static void quantise_row(const job *j, int64_t row) {
    float tile[SWIGLU_DC][TILE], largest = 0;
    for (int64_t first = 0; first < j->args->cols; first += TILE) {
        int count = tile_length(j, first);
        forward_tile(&j->inputs, row, first, count, tile);
        largest = largest_of(tile[SWIGLU_OUT], count, largest);
    }
    float scale = *swiglu_scale_at(&j->scaling, row, 0) = swiglu_scale(&j->scaling, largest);
    for (int64_t first = 0; first < j->args->cols; first += TILE) {
        int count = tile_length(j, first);
        forward_tile(&j->inputs, row, first, count, tile);
        encode(tile[SWIGLU_OUT], count, scale, codes_at(j, row, first));
    }
}

static kz_status run(const kz_swiglu_quant_args *args, const kz_context *context) {
    const job j = {swiglu_quant_operands(args), swiglu_scaling_of(args), args};
    int64_t tiles = kz_divide_up(args->cols, TILE), per_row = args->group ? tiles : 1;
#pragma omp parallel for schedule(static) if (args->rows * tiles >= PARALLEL_FROM)
    for (int64_t i = 0; i < args->rows * per_row; i++)
        if (args->group || tiles == 1)
            quantise_tile(&j, i / per_row, i % per_row * TILE, args->group ? args->group : TILE);
        else
            quantise_row(&j, i);
    return KZ_OK;
}

KZ_VARIANT(swiglu_quant, cpu, .role = KZ_CPU, .idea = "OpenMP over tiles, SIMD within them",
           .run = run, .deterministic = true);
