/* Mutants of hs_update whose weights go wrong only early in a long batch, which decay then hides,
 * or by less than a long batch's bound. Their states and counts are right. */
#include "../words.h"

#include <stdlib.h>
#include <string.h>

typedef const kz_hs_update_args *update;

typedef enum { LOST_STEP, DOUBLED_SAMPLE, LOST_DECAY, COARSE_NOISE } fault;

enum { LONG_BATCH = 1024, SEAM = 128 };

static void take_coarse_steps(update args, hs_cell *cell, uint32_t steps, bool up,
                              uint32_t counter) {
    float leading = hs_physics_of(args).noise / args->noise;
    for (; steps; steps &= steps - 1) {
        float xi = hs_normal(0, leading, counter += KZ_HS_ORDINAL_STRIDE, cell->noise.salt);
        float gain = 1 + args->noise * roundf(xi * 0x1p11F) * 0x1p-11F;
        cell->w += (up ? cell->step_up : -cell->step_down) * gain;
        cell->w = fminf(fmaxf(cell->w, cell->w_min), cell->w_max);
    }
}

static float weight_of(update args, int64_t row, int64_t column, fault f) {
    hs_physics physics = hs_physics_of(args);
    hs_features features = hs_features_of(args);
    hs_cell cell = hs_load_cell(args, features, (uint32_t)row, (uint32_t)column);
    int64_t decays = 0;
    for (int64_t sample = 0; sample < args->batch; sample++) {
        uint32_t x = args->x_pulses[sample * args->x_size + column];
        uint32_t d = args->d_pulses[sample * args->d_size + row], up = (x ^ d) & 1;
        uint32_t counter =
            cell.noise.key + kz_hs_sample_key(args->seed, args->first_sample + (uint64_t)sample);
        hs_word word = {x & d & ~1U};
        if (args->half_select)
            word = hs_read_word(x, d, ~1U, up, &cell.state);
        if (f == LOST_STEP && sample == SEAM && row + column == 0)
            word.steps &= word.steps - 1;
        if (f == DOUBLED_SAMPLE && sample == SEAM)
            hs_apply_word(&cell, &physics, features, word.steps, 0, up, counter);
        bool was_below = decays < 2 * SEAM;
        decays += hs_popcount(word.decays);
        if (f == LOST_DECAY && was_below && decays >= 2 * SEAM)
            word.decays &= word.decays - 1;
        if (f == COARSE_NOISE)
            take_coarse_steps(args, &cell, word.steps, up, counter);
        else
            hs_apply_word(&cell, &physics, features, word.steps, word.decays, up, counter);
    }
    return cell.w;
}

/* The faults lie in a path for long batches of one word a sample, and in the first row. */
static kz_status run_with(update args, const kz_context *context, fault f) {
    if (args->batch < LONG_BATCH || kz_hs_words(args->bl) > 1 || args->d_size == 0 ||
        args->x_size == 0)
        return kz_hs_update(args, context);
    float *w = malloc((size_t)args->x_size * sizeof *w);
    if (!w)
        return kz_case_out_of_memory();
    for (int64_t column = 0; column < args->x_size; column++)
        w[column] = weight_of(args, 0, column, f);
    kz_status status = kz_hs_update(args, context);
    memcpy(args->w, w, (size_t)args->x_size * sizeof *w);
    free(w);
    return status;
}

static kz_status loses_a_step(update args, const kz_context *context) {
    return run_with(args, context, LOST_STEP);
}
KZ_VARIANT(hs_update, loses_a_step, .role = KZ_MUTANT, .run = loses_a_step,
           .idea = "in a long batch, one cell loses one step of sample 128");

static kz_status doubles_a_sample(update args, const kz_context *context) {
    return run_with(args, context, DOUBLED_SAMPLE);
}
KZ_VARIANT(hs_update, doubles_a_sample, .role = KZ_MUTANT, .run = doubles_a_sample,
           .idea = "the chunks of a long batch overlap, so sample 128 steps twice");

static kz_status loses_a_decay(update args, const kz_context *context) {
    return run_with(args, context, LOST_DECAY);
}
KZ_VARIANT(hs_update, loses_a_decay, .role = KZ_MUTANT, .run = loses_a_decay,
           .idea = "in a long batch, a cell loses its 256th decay");

static kz_status coarse_noise(update args, const kz_context *context) {
    bool is_plain = !args->half_select && args->model == KZ_HS_CONSTANT && args->noise > 0;
    return is_plain ? run_with(args, context, COARSE_NOISE) : kz_hs_update(args, context);
}
KZ_VARIANT(hs_update, coarse_noise, .role = KZ_MUTANT, .run = coarse_noise,
           .idea = "in a long batch of the plain update, rounds each normal draw to 2^-11");
