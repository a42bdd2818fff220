#include "hs_reference.h"

#include "hs_draws.h"

#include <float.h>
#include <math.h>

/* ---- Values to pulse trains. The float32 operations and their order are the contract. ---- */

typedef struct {
    int64_t length;
    float x_gain, d_gain; /* B and A */
} sample_scale;

static float largest(const float *values, int64_t count) {
    float most = 0;
    for (int64_t i = 0; i < count; i++)
        most = fmaxf(most, fabsf(values[i]));
    return most;
}

static sample_scale scale_of(const kz_hs_pulse_rules *rules, float xm, float dm) {
    float k = rules->lr * xm * dm / rules->dw_min, bl = (float)rules->bl;
    if (!(k > 0))
        return (sample_scale){0};
    float length = rules->bl_management ? fminf(ceilf(k), bl) : bl;
    float gain = sqrtf(rules->lr / (rules->dw_min * length)), balance = 1;
    if (rules->update_management)
        balance = sqrtf(xm) / sqrtf(dm) * (k > bl ? sqrtf(fminf(k, FLT_MAX) / bl) : 1);
    return (sample_scale){(int64_t)length, gain / balance, gain * balance};
}

/* A probability in units of 2^-31. */
static uint64_t threshold_of(float gain, float value) {
    float probability = gain * fabsf(value);
    return probability > 0 ? (uint64_t)(fminf(probability, 1) * 0x1p31F) : 0;
}

/* The draws of the four slots that `slot` is among. */
static kz_philox_block draws_of(const kz_hs_pulse_rules *rules, int64_t sample, kz_hs_source source,
                                int64_t line, int64_t slot) {
    return kz_hs_train_draws(rules->seed, rules->first_sample + (uint64_t)sample, source,
                             (uint32_t)line, (uint32_t)(slot / 4));
}

static void fire_lines(const kz_hs_pulse_rules *rules, int64_t sample, kz_hs_source side,
                       sample_scale scale, const float *values, uint32_t *pulses) {
    int64_t lines = side == KZ_HS_X_LINE ? rules->x_size : rules->d_size, length = scale.length;
    int64_t words = rules->bl / 32 + 1, start = 1;
    if (side == KZ_HS_D_LINE)
        start +=
            (int64_t)(draws_of(rules, sample, KZ_HS_RUN_START, 0, 0).word[0] * (uint64_t)length >>
                      32);
    for (int64_t line = 0; line < lines; line++) {
        float value = values[sample * lines + line];
        uint64_t threshold =
            threshold_of(side == KZ_HS_X_LINE ? scale.x_gain : scale.d_gain, value);
        kz_philox_block draws = draws_of(rules, sample, side, line, 0);
        int64_t run = (int64_t)(((uint64_t)length * threshold + draws.word[0] / 2) >> 31);
        uint32_t *train = pulses + sample * words * lines + line;
        for (int64_t word = 0; word < words; word++)
            train[word * lines] = word == 0 && value < 0;
        for (int64_t slot = 1; slot <= length; slot++) {
            if (slot % 4 == 0 && !rules->stream)
                draws = draws_of(rules, sample, side, line, slot);
            bool fires = rules->stream ? (slot - start + length) % length < run
                                       : draws.word[slot % 4] / 2 < threshold;
            train[slot / 32 * lines] |= (uint32_t)fires << slot % 32;
        }
    }
}

void kz_hs_pulses_reference(const kz_hs_pulse_rules *rules, const float *x, const float *d,
                            uint32_t *x_pulses, uint32_t *d_pulses) {
    if (rules->x_size + rules->d_size == 0) /* no memory bounds the batch then */
        return;
#pragma omp parallel for schedule(static) if (rules->batch > 8)
    for (int64_t sample = 0; sample < rules->batch; sample++) {
        sample_scale scale = scale_of(rules, largest(x + sample * rules->x_size, rules->x_size),
                                      largest(d + sample * rules->d_size, rules->d_size));
        fire_lines(rules, sample, KZ_HS_X_LINE, scale, x, x_pulses);
        fire_lines(rules, sample, KZ_HS_D_LINE, scale, d, d_pulses);
    }
}

/* ---- Pulse trains to weights. zoo/hs/hs.h derives the error terms. ---- */

static const double unit = 0x1p-24, draw_error = 0x1p-14, underflow = 0x1p-126;

static double normal(double u, double logarithm) {
    static const double coefficients[] = KZ_HS_NORMAL_COEFFICIENTS;
    double sum = coefficients[KZ_HS_NORMAL_TERMS - 1];
    for (int i = KZ_HS_NORMAL_TERMS - 2; i >= 0; i--)
        sum = sum * logarithm + coefficients[i];
    return u * sum;
}

static inline double noise(uint32_t sample_key, int64_t row, int64_t column, int ordinal) {
    kz_hs_cell_key cell = kz_hs_key_of_cell((uint32_t)row, (uint32_t)column);
    uint32_t counter = sample_key + cell.key + (uint32_t)ordinal * KZ_HS_ORDINAL_STRIDE;
    double u = kz_hs_noise_uniform(counter, cell.salt);
    return normal(u, log2(1 - u * u));
}

double kz_hs_normal_reference(double u, double logarithm) {
    return normal(u, logarithm);
}

double kz_hs_noise_reference(uint64_t seed, uint64_t sample, int64_t row, int64_t column,
                             int ordinal) {
    return noise(kz_hs_sample_key(seed, sample), row, column, ordinal);
}

/* fmax would be a call. */
static double larger(double a, double b) {
    return a > b ? a : b;
}

static double clamp(const kz_hs_reference_cell *cell, double w) {
    return w < cell->w_min ? cell->w_min : w > cell->w_max ? cell->w_max : w;
}

static void step(const kz_hs_update_rules *rules, kz_hs_reference_cell *cell, bool up, double xi) {
    double size = (const double[]){-cell->step_down, cell->step_up}[up];
    double slope = (const double[]){-cell->slope_down, cell->slope_up}[up];
    double gain = 1 + rules->noise * xi, slope_gain = rules->additive ? 1 : gain;
    double w = cell->w + size * gain + slope * cell->w * slope_gain;

    double reach = fabs(cell->w) + cell->w_error;
    double gain_error = rules->noise * draw_error + 6 * unit * (1 + rules->noise * fabs(xi));
    double error = cell->w_error * fabs(1 + slope * slope_gain) + 2 * unit * reach +
                   (fabs(size) + fabs(slope) * reach) * gain_error + underflow;
    cell->w = clamp(cell, w);
    cell->w_error = larger(clamp(cell, w + error) - cell->w, cell->w - clamp(cell, w - error));
}

/* Takes the run of decays since the last step. */
static void decay(const kz_hs_update_rules *rules, kz_hs_reference_cell *cell) {
    double rounding = rules->decay < 1 ? 6 * unit : 0, product = 1;
    for (; cell->decays > 0; cell->decays--) {
        cell->w_error =
            cell->w_error * (rules->decay + rounding) + (rounding * fabs(cell->w) + underflow);
        cell->w *= rules->decay;
        product *= rules->decay;
    }
    /* A kernel's factor for the whole run may flush to 0, and its exponent is itself rounded. */
    if (product < underflow * (1 + 256 * unit))
        cell->w_error = larger(cell->w_error, fabs(cell->w));
}

static void take_sample(const kz_hs_update_rules *rules, kz_hs_reference_cell *cell, int64_t sample,
                        uint32_t sample_key, uint64_t moves[5][5]) {
    /* By the old state and the new. */
    static const bool changes_class[5][5] = {[1][2] = true, [1][3] = true, [4][2] = true,
                                             [4][3] = true, [2][1] = true, [2][4] = true,
                                             [3][1] = true, [3][4] = true};
    int64_t words = rules->bl / 32 + 1;
    const uint32_t *x = rules->x_pulses + sample * words * rules->x_size + cell->column;
    const uint32_t *d = rules->d_pulses + sample * words * rules->d_size + cell->row;
    bool opposite = (x[0] & 1) != (d[0] & 1);
    int state = cell->state, steps = 0, decays = 0;
    for (int64_t word = 0; word < words; word++) {
        uint32_t x_word = x[word * rules->x_size], d_word = d[word * rules->d_size];
        /* Only the slots in which something can happen are visited, lowest first. */
        uint32_t busy = rules->half_select ? x_word | d_word : x_word & d_word;
        for (busy &= word == 0 ? ~1U : ~0U; busy; busy &= busy - 1) {
            int slot = __builtin_ctz(busy);
            if ((x_word & d_word) >> slot & 1) {
                decay(rules, cell);
                step(rules, cell, opposite, noise(sample_key, cell->row, cell->column, ++steps));
                state = 0;
            } else {
                int next = 1 + (int)(d_word >> slot & 1) + 2 * opposite;
                moves[state][next]++;
                decays += changes_class[state][next];
                cell->decays += changes_class[state][next];
                state = next;
            }
        }
    }
    cell->state = state;
    cell->last_written = steps + decays > 0 ? sample : cell->last_written;
}

static void read_weight(const kz_hs_update_rules *rules, kz_hs_reference_cell *cell) {
    double xi =
        kz_hs_noise_reference(rules->seed, rules->first_sample + (uint64_t)cell->last_written,
                              cell->row, cell->column, 0);
    cell->w_read = cell->w + rules->write_deviation * xi;
    cell->w_read_error =
        cell->w_error + rules->write_deviation * (draw_error + 6 * unit * fabs(xi)) + underflow;
}

void kz_hs_cells_reference(const kz_hs_update_rules *rules, kz_hs_reference_cell *cells,
                           int64_t count, uint64_t counts[16]) {
    uint64_t moves[5][5] = {{0}};
    for (int64_t i = 0; i < count; i++) {
        cells[i].decays = 0;
        cells[i].last_written = -1;
    }
    for (int64_t sample = 0; sample < rules->batch; sample++) {
        uint32_t key = kz_hs_sample_key(rules->seed, rules->first_sample + (uint64_t)sample);
        for (int64_t i = 0; i < count; i++)
            take_sample(rules, &cells[i], sample, key, moves);
    }
    for (int64_t i = 0; i < count; i++) {
        decay(rules, &cells[i]);
        if (cells[i].last_written >= 0 && rules->write_deviation != 0)
            read_weight(rules, &cells[i]);
    }
    for (int transition = 0; transition < 16; transition++)
        counts[transition] += moves[transition / 4 + 1][transition % 4 + 1];
}

void kz_hs_update_reference(const kz_hs_update_rules *rules, kz_hs_reference_cell *cell,
                            uint64_t counts[16]) {
    kz_hs_cells_reference(rules, cell, 1, counts);
}
