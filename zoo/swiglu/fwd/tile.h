/* The forward pass on one tile, for the CPU variants of swiglu_fwd and swiglu_quant. */
#ifndef KZOO_SWIGLU_FWD_TILE_H
#define KZOO_SWIGLU_FWD_TILE_H

#include "../cpu.h"

/* a times the sigmoid of z, which has the sign of a. */
static inline float swish(float a, float z) {
    float e = decay(z);
    return a * (pick(signbit(a) != 0, e, 1) / (1 + e));
}

KZ_WIDE_SIMD static void compute(float tile[][TILE], int count) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        tile[SWIGLU_OUT][i] = swish(tile[SWIGLU_A][i], tile[SWIGLU_A][i]) * tile[SWIGLU_B][i];
}

KZ_WIDE_SIMD static void compute_clamped(swiglu_form form, float tile[][TILE], int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float gate = gate_of(form, tile[SWIGLU_A][i]);
        tile[SWIGLU_OUT][i] = swish(gate, form.alpha * gate) * linear_of(form, tile[SWIGLU_B][i]);
    }
}

/* Leaves c in the tile SWIGLU_OUT. */
static inline void forward_tile(const swiglu_operands *m, int64_t row, int64_t first, int count,
                                float tile[][TILE]) {
    widen_inputs(m, row, first, count, tile);
    if (swiglu_is_plain(m->form))
        compute(tile, count);
    else
        compute_clamped(m->form, tile, count);
}

#endif
