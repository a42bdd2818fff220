/* hs_regression DECAY...: learns y = W x on an 8 by 16 crossbar through libkzoo alone, once for
 * each decay. Prints a row for each weight: its true value, and then what each run learned.
 * docs/images/hs-regression.gp draws that. */
#include <hs/hs.h>

#include <philox.h>
#include <stdio.h>
#include <stdlib.h>

enum { INPUTS = 16, OUTPUTS = 8, CELLS = OUTPUTS * INPUTS, SAMPLES = 6000, MOST_RUNS = 16 };

static const float lr = 0.02F, dw_min = 0.001F;

/* Uniform within +-1. */
static float uniform(uint32_t stream, int index) {
    return (float)(int32_t)kz_philox(1, stream, (uint32_t)index, 0, 0).word[0] * 0x1p-31F;
}

static float true_weight(int cell) {
    return 0.5F * uniform(0, cell);
}

static kz_status learn(float decay, float w[CELLS]) {
    float x[INPUTS], d[OUTPUTS], step[CELLS], w_min[CELLS], w_max[CELLS];
    uint32_t x_pulses[INPUTS], d_pulses[OUTPUTS];
    uint8_t state[CELLS];
    for (int i = 0; i < CELLS; i++) {
        w[i] = 0;
        step[i] = dw_min;
        w_min[i] = -0.6F;
        w_max[i] = 0.6F;
        state[i] = KZ_HS_FRESH_STATE;
    }
    kz_context context = {.size = sizeof context, .device = KZ_DEVICE_CPU};
    kz_hs_pulses_args pulses = {sizeof pulses,
                                INPUTS,
                                OUTPUTS,
                                .batch = 1,
                                .bl = 31,
                                .lr = lr,
                                .dw_min = dw_min,
                                .bl_management = true,
                                .update_management = true,
                                .x = x,
                                .d = d,
                                .x_pulses = x_pulses,
                                .d_pulses = d_pulses};
    kz_hs_update_args update = {sizeof update,
                                INPUTS,
                                OUTPUTS,
                                .batch = 1,
                                .bl = 31,
                                .decay = decay,
                                .noise = 0.3F,
                                .dw_min = dw_min,
                                .half_select = true,
                                .x_pulses = x_pulses,
                                .d_pulses = d_pulses,
                                .step_up = step,
                                .step_down = step,
                                .w_min = w_min,
                                .w_max = w_max,
                                .w = w,
                                .state = state};
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int i = 0; i < INPUTS; i++)
            x[i] = uniform(1, sample * INPUTS + i);
        /* The gradient of half the squared error, with respect to the outputs. */
        for (int row = 0; row < OUTPUTS; row++) {
            d[row] = 0;
            for (int i = 0; i < INPUTS; i++)
                d[row] += (w[row * INPUTS + i] - true_weight(row * INPUTS + i)) * x[i];
        }
        pulses.first_sample = update.first_sample = (uint64_t)sample;
        KZ_TRY(kz_hs_pulses(&pulses, &context));
        KZ_TRY(kz_hs_update(&update, &context));
    }
    return KZ_OK;
}

static kz_status learn_all(int runs, char **decays, float learned[][CELLS]) {
    if (runs < 1 || runs > MOST_RUNS)
        return kz_fail(KZ_BAD_INPUT, "give 1 to %d decays", MOST_RUNS);
    for (int run = 0; run < runs; run++) {
        char *end;
        float decay = strtof(decays[run], &end);
        if (end == decays[run] || *end)
            return kz_fail(KZ_BAD_INPUT, "'%s' is not a number", decays[run]);
        KZ_TRY(learn(decay, learned[run]));
    }
    return KZ_OK;
}

int main(int argc, char **argv) {
    static float learned[MOST_RUNS][CELLS];
    kz_status status = learn_all(argc - 1, argv + 1, learned);
    if (status != KZ_OK) {
        fprintf(stderr, "%s\n", kz_message());
        return status;
    }
    for (int cell = 0; cell < CELLS; cell++) {
        printf("%.4f", true_weight(cell));
        for (int run = 0; run < argc - 1; run++)
            printf(" %.4f", learned[run][cell]);
        printf("\n");
    }
    return 0;
}
