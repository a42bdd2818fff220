/* One cell in float32: its steps, their noise, and its decay. All variants share this. */
#ifndef KZOO_HS_CELL_H
#define KZOO_HS_CELL_H

#include "../hs.h"

#include <hs_draws.h>
#include <math.h>

/* Hides how a value was made. Otherwise nvcc works such values out afresh in each form that is
 * needed, which makes the kernels' inner loops a quarter longer. */
#ifdef __CUDA_ARCH__
#define HS_KEEP(constraint, value) asm("" : "+" constraint(value))
#else
#define HS_KEEP(constraint, value) (void)0
#endif

/* What a call's settings come to, worked out once on the host. The deviations include the normal
 * polynomial's leading coefficient: an instruction has room for one constant, so Horner's rule is
 * one shorter from a leading 1. */
typedef struct {
    float noise, write_deviation, log2_decay;
} hs_physics;

static inline hs_physics hs_physics_of(const kz_hs_update_args *args) {
    const double polynomial[] = KZ_HS_NORMAL_COEFFICIENTS;
    double leading = polynomial[KZ_HS_NORMAL_TERMS - 1];
    /* The logarithm is finite even for a decay of 0, so that no decays at all are a factor of 1. */
    hs_physics physics = {(float)(leading * args->noise),
                          (float)(leading * args->write_noise * args->dw_min),
                          args->decay > 0 ? (float)log2((double)args->decay) : -1000};
    return physics;
}

/* The parts of the model that a call uses. Kernels know them at compile time. */
typedef struct {
    bool half_select, linear, additive, noisy;
} hs_features;

static inline hs_features hs_features_of(const kz_hs_update_args *args) {
    hs_features features = {args->half_select, args->model != KZ_HS_CONSTANT,
                            args->model == KZ_HS_LINEAR_ADDITIVE, args->noise > 0};
    return features;
}

typedef struct {
    float w, step_up, step_down, slope_up, slope_down, w_min, w_max;
    uint32_t state;
    kz_hs_cell_key noise;
} hs_cell;

/* All of a cell but its noise. */
KZ_INLINE hs_cell hs_cell_at(const kz_hs_update_args *args, hs_features features, int64_t at) {
    uint32_t state = features.half_select ? args->state[at] : 0;
    /* States index the counts, and a bad one in device memory must not reach outside them. */
    hs_cell cell = {args->w[at],
                    args->step_up[at],
                    args->step_down[at],
                    features.linear ? args->slope_up[at] : 0,
                    features.linear ? args->slope_down[at] : 0,
                    args->w_min[at],
                    args->w_max[at],
                    state < KZ_HS_MAX_STATE ? state : (uint32_t)KZ_HS_MAX_STATE};
    return cell;
}

KZ_INLINE hs_cell hs_load_cell(const kz_hs_update_args *args, hs_features features, uint32_t row,
                               uint32_t column) {
    hs_cell cell = hs_cell_at(args, features, (int64_t)row * (uint32_t)args->x_size + column);
    cell.noise = kz_hs_key_of_cell(row, column);
    return cell;
}

KZ_INLINE float hs_normal(float mean, float deviation, uint32_t counter, uint32_t salt) {
    const double polynomial[] = KZ_HS_NORMAL_COEFFICIENTS;
    float u = kz_hs_noise_uniform(counter, salt), logarithm;
#ifdef __CUDA_ARCH__
    HS_KEEP("f", u);
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(fmaf(-u, u, 1)));
#else
    logarithm = log2f((1 - u) * (1 + u));
#endif
    float sum = 1;
    for (int i = KZ_HS_NORMAL_TERMS - 2; i >= 0; i--)
        sum = sum * logarithm + (float)(polynomial[i] / polynomial[KZ_HS_NORMAL_TERMS - 1]);
    return deviation * u * sum + mean;
}

KZ_INLINE void hs_step(hs_cell *cell, const hs_physics *physics, hs_features features, bool up,
                       uint32_t counter) {
    float w = cell->w, step = up ? cell->step_up : -cell->step_down, noisy_part = step;
    if (features.linear) {
        step += (up ? cell->slope_up : -cell->slope_down) * w;
        noisy_part = features.additive ? noisy_part : step;
    }
    if (features.noisy)
        step = hs_normal(step, noisy_part * physics->noise, counter, cell->noise.salt);
    w += step;
#ifdef __CUDA_ARCH__
    cell->w = fminf(fmaxf(w, cell->w_min), cell->w_max);
#else /* where those two would be calls */
    cell->w = w < cell->w_min ? cell->w_min : w > cell->w_max ? cell->w_max : w;
#endif
}

KZ_INLINE void hs_decay(hs_cell *cell, const hs_physics *physics, float times) {
    float exponent = times * physics->log2_decay, factor;
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(factor) : "f"(exponent));
#else
    factor = exp2f(exponent);
#endif
    cell->w *= factor;
}

/* What is read from a cell that was last written in the sample with this key. */
KZ_INLINE float hs_read_weight(const hs_cell *cell, const hs_physics *physics,
                               uint32_t sample_key) {
    return hs_normal(cell->w, physics->write_deviation, sample_key + cell->noise.key,
                     cell->noise.salt);
}

#endif
