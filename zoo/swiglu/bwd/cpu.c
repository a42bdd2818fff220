/* A thread takes a tile, widens it to float32 in L1, and runs a SIMD loop over it. Arithmetic
 * limits it on a few cores, and memory on many. */
#include "../cpu.h"

KZ_WIDE_SIMD static void compute(float tile[][TILE], int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float a = tile[SWIGLU_A][i], dc = tile[SWIGLU_DC][i], e = decay(a);
        float large = 1 / (1 + e), small = e * large;
        float s = pick(signbit(a) != 0, small, large), rest = pick(signbit(a) != 0, large, small);
        tile[SWIGLU_OUT][i] = dc * tile[SWIGLU_B][i] * (s * (1 + a * rest));
        tile[SWIGLU_DB][i] = dc * (a * s);
    }
}

KZ_WIDE_SIMD static void compute_clamped(swiglu_form form, float tile[][TILE], int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float a = gate_of(form, tile[SWIGLU_A][i]), b = linear_of(form, tile[SWIGLU_B][i]);
        float dc = tile[SWIGLU_DC][i], e = decay(form.alpha * a);
        float large = 1 / (1 + e), small = e * large;
        float s = pick(signbit(a) != 0, small, large), rest = pick(signbit(a) != 0, large, small);
        float da = dc * b * (s + a * s * (form.alpha * rest));
        tile[SWIGLU_OUT][i] = pick(isgreater(tile[SWIGLU_A][i], form.limit), 0, da);
        tile[SWIGLU_DB][i] = pick(isgreater(fabsf(tile[SWIGLU_B][i]), form.limit), 0, dc * (a * s));
    }
}

static void narrow_outputs(const swiglu_operands *m, int64_t row, int64_t first, int count,
                           float tile[][TILE]) {
    if (!m->interleaved) {
        narrow(m->type, tile[SWIGLU_DB], address(m, SWIGLU_DB, row, first), count);
        narrow(m->type, tile[SWIGLU_OUT], address(m, SWIGLU_OUT, row, first), count);
        return;
    }
    float pairs[TILE][2];
    for (int i = 0; i < count; i++) {
        pairs[i][0] = tile[SWIGLU_OUT][i];
        pairs[i][1] = tile[SWIGLU_DB][i];
    }
    narrow(m->type, (float *)pairs, address(m, SWIGLU_OUT, row, first), 2 * count);
}

static void run_tile(const swiglu_operands *m, int64_t row, int64_t first, int count) {
    float tile[SWIGLU_OPERANDS][TILE];
    widen_inputs(m, row, first, count, tile);
    widen(m->type, address(m, SWIGLU_DC, row, first), tile[SWIGLU_DC], count);
    if (swiglu_is_plain(m->form))
        compute(tile, count);
    else
        compute_clamped(m->form, tile, count);
    narrow_outputs(m, row, first, count, tile);
}

static kz_status run(const kz_swiglu_bwd_args *args, const kz_context *context) {
    return each_tile(swiglu_backward_operands(args), run_tile);
}

KZ_VARIANT(swiglu_bwd, cpu, .role = KZ_CPU, .idea = "OpenMP over tiles, SIMD within them",
           .run = run, .deterministic = true);
