/* What the two descriptors share: the axes that make pulse trains, and the values behind them. */
#ifndef KZOO_HS_CASES_H
#define KZOO_HS_CASES_H

#include "hs.h"

#include <hs_reference.h>
#include <kzoo/op.h>

extern const char *const hs_pulse_types[], *const hs_value_kinds[];

/* hs_update reads the axes that make trains only to generate them. */
#define HS_TRAINS "x_pulses d_pulses"

/* clang-format off */
#define HS_TRAIN_AXES                                                                              \
    {"x_size", "512", "x lines, the tile's columns", .max = KZ_HS_MAX_LINES},                      \
    {"d_size", "512", "d lines, the tile's rows", .max = KZ_HS_MAX_LINES},                         \
    {"batch", "64", "samples", .max = KZ_MAX_SIZE},                                                \
    {"bl", "31", "slots in the longest train", .min = 1, .max = KZ_HS_MAX_BL},                     \
    {"pulse", "stochastic", "stream: a line fires one contiguous run of slots",                    \
     .kind = KZ_CHOICE, .choices = hs_pulse_types, .steers = HS_TRAINS},                           \
    {"lr", "auto", "the learning rate; auto makes k about bl for the batch's largest values",      \
     .kind = KZ_REAL, .max = 1e12, .may_be_auto = true, .steers = HS_TRAINS},                      \
    {"dw_min", "0.001", "the mean step", .kind = KZ_REAL, .min = 1e-12, .max = 1e6},               \
    {"bl_management", "1", "1: a train is no longer than its sample needs", .max = 1,              \
     .steers = HS_TRAINS},                                                                         \
    {"update_management", "1", "1: x and d lines fire about equally often", .max = 1,              \
     .steers = HS_TRAINS},                                                                         \
    {"first_sample", "0", "samples that the tile has had before", .max = KZ_MAX_SIZE},             \
    {"values", "typical", "hard: zeros, wide ranges and tight limits; ties: at the draws",         \
     .kind = KZ_CHOICE, .choices = hs_value_kinds, .steers = "x d w w_min w_max " HS_TRAINS}
/* clang-format on */

kz_hs_pulse_rules hs_pulse_rules(const kz_case *c);

/* The same as arguments, with no buffers. */
kz_hs_pulses_args hs_pulses_settings(const kz_case *c);

/* About how many steps a cell takes in the batch, erring low. */
double hs_expected_steps(const kz_case *c);

/* Adds `x_pulses` and `d_pulses`. */
void hs_add_trains(const kz_case *c, kz_layout *layout, kz_access access);

/* Fills x and d, which are [batch, x_size] and [batch, d_size]. */
void hs_generate_values(const kz_case *c, float *x, float *d);

/* Turns normal values into ties (pulses/cases/ties.c). */
void hs_make_ties(const kz_case *c, float *x, float *d);

/* Fills all of hs_update's inputs but the trains. The limits are about +-limit, and a weight is a
 * bell-shaped draw times `reach` of its limit. */
void hs_generate_cells(const kz_case *c, const kz_buffers *inputs, float limit, float reach);

/* KZ_UNSUPPORTED where the case's own inputs are enough (update/cases/probes.c). */
enum { HS_PROBES = 3 };
kz_status hs_update_generate_probe(const kz_case *c, const kz_buffers *inputs);

/* hs_update's `generate` and `reconcile` (update/cases/generate.c). */
kz_status hs_update_generate(const kz_case *c, const kz_buffers *inputs);
void hs_update_reconcile(const kz_case *c, const kz_buffers *inputs);

#endif
