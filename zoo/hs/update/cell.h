/* One cell in float32: its steps, their noise, and its decay. All variants share this. */
#ifndef KZOO_HS_CELL_H
#define KZOO_HS_CELL_H

#include "../hs.h"

#include <hs_draws.h>
#include <math.h>

/* What a call's settings come to, worked out once on the host. */
typedef struct {
    float step_noise[KZ_HS_NORMAL_TERMS]; /* the normal's polynomial, times the deviation */
    float write_noise[KZ_HS_NORMAL_TERMS];
    float log2_decay;
} hs_physics;

static inline hs_physics hs_physics_of(const kz_hs_update_args *args) {
    static const double coefficients[] = KZ_HS_NORMAL_COEFFICIENTS;
    hs_physics physics;
    for (int i = 0; i < KZ_HS_NORMAL_TERMS; i++) {
        physics.step_noise[i] = (float)(coefficients[i] * args->noise);
        physics.write_noise[i] = (float)(coefficients[i] * args->write_noise * args->dw_min);
    }
    /* Finite even for a decay of 0, so that no decays at all are a factor of 1. */
    physics.log2_decay = args->decay > 0 ? (float)log2((double)args->decay) : -1000;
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

KZ_INLINE hs_cell hs_load_cell(const kz_hs_update_args *args, hs_features features, uint32_t row,
                               uint32_t column) {
    uint64_t at = (uint64_t)row * (uint32_t)args->x_size + column;
    uint32_t state = features.half_select ? args->state[at] : 0;
    /* States index the counts, and a bad one in device memory must not reach outside them. */
    hs_cell cell = {args->w[at],
                    args->step_up[at],
                    args->step_down[at],
                    features.linear ? args->slope_up[at] : 0,
                    features.linear ? args->slope_down[at] : 0,
                    args->w_min[at],
                    args->w_max[at],
                    state < KZ_HS_MAX_STATE ? state : (uint32_t)KZ_HS_MAX_STATE,
                    kz_hs_key_of_cell(row, column)};
    return cell;
}

/* mean + deviation xi, for a polynomial that holds the deviation. */
KZ_INLINE float hs_normal(float mean, const float *polynomial, uint32_t counter, uint32_t salt) {
    float u = kz_hs_noise_uniform(counter, salt), logarithm;
#ifdef __CUDA_ARCH__
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(fmaf(-u, u, 1)));
#else
    logarithm = log2f((1 - u) * (1 + u));
#endif
    float sum = polynomial[KZ_HS_NORMAL_TERMS - 1];
    for (int i = KZ_HS_NORMAL_TERMS - 2; i >= 0; i--)
        sum = sum * logarithm + polynomial[i];
    return u * sum + mean;
}

KZ_INLINE void hs_step(hs_cell *cell, const hs_physics *physics, hs_features features, bool up,
                       uint32_t counter) {
    float gain = features.noisy ? hs_normal(1, physics->step_noise, counter, cell->noise.salt) : 1;
    float w = cell->w, step = up ? cell->step_up : -cell->step_down;
    if (features.linear) {
        float slope = up ? cell->slope_up : -cell->slope_down;
        w += slope * w * (features.additive ? 1 : gain);
    }
    w += step * gain;
#ifdef __CUDA_ARCH__
    cell->w = fminf(fmaxf(w, cell->w_min), cell->w_max);
#else /* where those two would be calls */
    cell->w = w < cell->w_min ? cell->w_min : w > cell->w_max ? cell->w_max : w;
#endif
}

KZ_INLINE void hs_decay(hs_cell *cell, const hs_physics *physics, int times) {
    float exponent = (float)times * physics->log2_decay, factor;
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
    return hs_normal(cell->w, physics->write_noise, sample_key + cell->noise.key, cell->noise.salt);
}

#endif
