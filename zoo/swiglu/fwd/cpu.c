/* A thread takes a tile, widens it to float32 in L1, and runs a SIMD loop over it. Arithmetic
 * limits it on a few cores, and memory on many. */
#include "tile.h"

static void run_tile(const swiglu_operands *m, int64_t row, int64_t first, int count) {
    float tile[SWIGLU_OPERANDS][TILE];
    forward_tile(m, row, first, count, tile);
    narrow(m->type, tile[SWIGLU_OUT], address(m, SWIGLU_OUT, row, first), count);
}

static kz_status run(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return each_tile(swiglu_forward_operands(args), run_tile);
}

KZ_VARIANT(swiglu_fwd, cpu, .role = KZ_CPU, .idea = "OpenMP over tiles, SIMD within them",
           .run = run, .deterministic = true);
