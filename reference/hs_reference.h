/* The half-select pulsed update, slot by slot: exact trains, states and counts, float64 weights. */
#ifndef KZOO_HS_REFERENCE_H
#define KZOO_HS_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

/* ---- Values to pulse trains ---- */

typedef struct {
    int64_t x_size, d_size, batch, bl;
    uint64_t seed, first_sample;
    float lr, dw_min;
    bool stream, bl_management, update_management;
} kz_hs_pulse_rules;

void kz_hs_pulses_reference(const kz_hs_pulse_rules *rules, const float *x, const float *d,
                            uint32_t *x_pulses, uint32_t *d_pulses);

/* ---- Pulse trains to weights ---- */

typedef struct {
    int64_t x_size, d_size, batch, bl;
    uint64_t seed, first_sample;
    double decay, noise;
    double write_deviation; /* write_noise times dw_min */
    bool half_select, additive;
    const uint32_t *x_pulses, *d_pulses;
} kz_hs_update_rules;

/* A constant device has slopes of 0. Each error bounds what float32 arithmetic can have lost. */
typedef struct {
    int64_t row, column;
    double step_up, step_down, slope_up, slope_down, w_min, w_max;
    double w, w_error, w_read, w_read_error;
    int state;
    /* The reference's own: the decays since the last step, and the last sample that wrote. */
    int64_t decays, last_written;
} kz_hs_reference_cell;

/* Takes one cell through the batch, and adds its transitions to `counts`. */
void kz_hs_update_reference(const kz_hs_update_rules *rules, kz_hs_reference_cell *cell,
                            uint64_t counts[16]);

/* The same for neighbours in a row, a sample at a time, so that the trains are read in order. */
void kz_hs_cells_reference(const kz_hs_update_rules *rules, kz_hs_reference_cell *cells,
                           int64_t count, uint64_t counts[16]);

/* The normal draw of a cell in a sample: its nth step has ordinal n, and its write noise 0. */
double kz_hs_noise_reference(uint64_t seed, uint64_t sample, int64_t row, int64_t column,
                             int ordinal);

/* The normal draw for a uniform u, given log2(1 - u^2). */
double kz_hs_normal_reference(double u, double logarithm);

#endif
