/* A thread takes a tile, widens it to float32 in L1, and runs a SIMD loop over it. Arithmetic
 * limits it on a few cores, and memory on many. */
#include "../cpu.h"

KZ_WIDE_SIMD static void compute(float tile[][TILE], int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float a = tile[SWIGLU_A][i], e = decay(a);
        tile[SWIGLU_OUT][i] = a * (pick(signbit(a) != 0, e, 1) / (1 + e)) * tile[SWIGLU_B][i];
    }
}

static void run_tile(const swiglu_operands *m, int64_t row, int64_t first, int count) {
    float tile[SWIGLU_OPERANDS][TILE];
    widen(m->type, address(m, SWIGLU_A, row, first), tile[SWIGLU_A], count);
    widen(m->type, address(m, SWIGLU_B, row, first), tile[SWIGLU_B], count);
    compute(tile, count);
    narrow(m->type, tile[SWIGLU_OUT], address(m, SWIGLU_OUT, row, first), count);
}

static kz_status run(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return each_tile(swiglu_forward_operands(args), run_tile);
}

KZ_VARIANT(swiglu_fwd, cpu, .role = KZ_CPU, .idea = "OpenMP over tiles, SIMD within them",
           .run = run, .deterministic = true);
