/* hs_update's inputs: the cells, their history, and the reference's trains. */
#include "../../cases.h"

#include <math.h>
#include <stdlib.h>

static kz_status generate_trains(const kz_case *c, const kz_buffers *inputs) {
    kz_hs_pulse_rules rules = hs_pulse_rules(c);
    float *x = malloc((size_t)(rules.batch * (rules.x_size + rules.d_size) + 1) * sizeof *x);
    if (!x)
        return kz_case_out_of_memory();
    float *d = x + rules.batch * rules.x_size;
    hs_generate_values(c, x, d);
    kz_hs_pulses_reference(&rules, x, d, kz_data(inputs, "x_pulses"), kz_data(inputs, "d_pulses"));
    free(x);
    return KZ_OK;
}

/* 1, give or take 30%. The bell ends at 3 deviations, so this keeps its sign. */
static float variation(uint32_t bits) {
    return 1 + 0.3F * kz_bell(bits);
}

static float fraction(uint32_t bits) {
    return (float)(bits >> 8) * 0x1p-24F;
}

/* A step shrinks toward its limit, by a fraction of itself. A user's limit may be 0. */
static void generate_slopes(const kz_case *c, const kz_buffers *inputs) {
    static const char *const sides[][3] = {{"slope_up", "step_up", "w_max"},
                                           {"slope_down", "step_down", "w_min"}};
    for (int s = 0; s < KZ_COUNT(sides); s++) {
        float *slope = kz_data(inputs, sides[s][0]);
        const float *step = kz_data(inputs, sides[s][1]), *limit = kz_data(inputs, sides[s][2]);
        if (!slope || kz_is_supplied(inputs, sides[s][0]))
            continue;
        kz_fill(inputs, sides[s][0], c->seed, fraction);
        for (int64_t i = 0, cells = kz_view_of(inputs, "w")->count; i < cells; i++)
            slope[i] *= isfinite(step[i] / limit[i]) ? -step[i] / limit[i] : 0;
    }
}

static void generate_device(const kz_case *c, const kz_buffers *inputs, float limit, float reach) {
    static const char *const varied[] = {"step_up", "step_down", "w_min", "w_max"};
    for (int i = 0; i < KZ_COUNT(varied); i++)
        kz_fill(inputs, varied[i], c->seed, variation);
    kz_fill(inputs, "w", c->seed, kz_bell);
    float *step_up = kz_data(inputs, "step_up"), *step_down = kz_data(inputs, "step_down");
    float *w_min = kz_data(inputs, "w_min"), *w_max = kz_data(inputs, "w_max");
    float *w = kz_data(inputs, "w"), dw_min = (float)kz_real(c, "dw_min");
    int64_t cells = kz_view_of(inputs, "w")->count;
#pragma omp parallel for schedule(static) if (cells > 1 << 16)
    for (int64_t i = 0; i < cells; i++) {
        step_up[i] *= dw_min;
        step_down[i] *= dw_min;
        w_min[i] *= -limit;
        w_max[i] *= limit;
        w[i] *= reach * (w[i] < 0 ? -w_min[i] : w_max[i]);
    }
    generate_slopes(c, inputs);
}

/* Gives cells what a usual device lacks: limits that are equal or on one side of 0, slopes of the
 * other sign, and weights at the ends of the range. The periods are primes, so these meet. */
static void harden(const kz_buffers *inputs) {
    static const float weights[] = {0, 1e-40F, 0x1p-149F, 0x1p-126F, 1e30F};
    float *w = kz_data(inputs, "w"), *w_min = kz_data(inputs, "w_min");
    float *w_max = kz_data(inputs, "w_max"), *slope_up = kz_data(inputs, "slope_up");
    float *slope_down = kz_data(inputs, "slope_down");
    for (int64_t i = 0, cells = kz_view_of(inputs, "w")->count; i < cells; i++) {
        if (i % 29 == 28)
            w_min[i] = w_max[i];
        else if (i % 13 == 11)
            w_min[i] = w_max[i] / 4;
        else if (i % 13 == 12)
            w_max[i] = w_min[i] / 4;
        if (i % 7 == 6)
            w[i] = copysignf(weights[i / 7 % KZ_COUNT(weights)], w[i]);
        if (slope_up && i % 11 >= 9)
            (i % 11 == 9 ? slope_up : slope_down)[i] *= -1;
    }
}

/* A used tile has every state, and counts that are about to carry out of their low 32 bits. */
static void generate_history(const kz_case *c, const kz_buffers *inputs) {
    bool fresh = kz_is(c, "tile", "fresh");
    uint8_t *state = kz_data(inputs, "state");
    uint64_t *counts = kz_data(inputs, "counts");
    if (state) {
        kz_fill_bits(inputs, "state", c->seed);
        int64_t cells = kz_view_of(inputs, "state")->count;
#pragma omp parallel for schedule(static) if (cells > 1 << 16)
        for (int64_t i = 0; i < cells; i++)
            state[i] = fresh ? KZ_HS_FRESH_STATE : state[i] % (KZ_HS_MAX_STATE + 1);
    }
    if (counts) {
        kz_fill_bits(inputs, "counts", c->seed);
        for (int64_t i = 0, total = kz_view_of(inputs, "counts")->count; i < total; i++)
            counts[i] = fresh ? 0 : counts[i] | 0xFFFFFFF0U;
    }
}

void hs_generate_cells(const kz_case *c, const kz_buffers *inputs, float limit, float reach) {
    generate_device(c, inputs, limit, reach);
    generate_history(c, inputs);
    if (kz_view_of(inputs, "w_read"))
        kz_fill(inputs, "w_read", c->seed, kz_bell);
}

kz_status hs_update_generate(const kz_case *c, const kz_buffers *inputs) {
    if (c->probe)
        return hs_update_generate_probe(c, inputs);
    if (kz_is(c, "values", "hard")) {
        /* The limits are a few steps apart, and many weights start outside them. */
        hs_generate_cells(c, inputs, 4 * (float)kz_real(c, "dw_min"), 1);
        harden(inputs);
    } else {
        hs_generate_cells(c, inputs, 0.6F, 1.0F / 3);
    }
    return generate_trains(c, inputs);
}

/* A generated limit makes way for the user's other one. */
void hs_update_reconcile(const kz_case *c, const kz_buffers *inputs) {
    float *w_min = kz_data(inputs, "w_min"), *w_max = kz_data(inputs, "w_max");
    bool own_min = kz_is_supplied(inputs, "w_min"), own_max = kz_is_supplied(inputs, "w_max");
    for (int64_t i = 0, cells = kz_view_of(inputs, "w")->count; i < cells && own_min != own_max;
         i++)
        if (w_min[i] > w_max[i])
            w_min[i] = w_max[i] = own_min ? w_min[i] : w_max[i];
    generate_slopes(c, inputs);
}
