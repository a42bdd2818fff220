/* The usual test of a kernel, for `selftest` to set beside kzoo's: one launch on zeroed buffers,
 * and |got - want| <= tolerance + tolerance |want| for each element of the outputs. */
#ifndef KZOO_ALLCLOSE_H
#define KZOO_ALLCLOSE_H

#include "verify/trial.h"

/* The least tolerance at which two dense arrays are close. Integers must be equal, and a NaN or an
 * infinity must meet its like: otherwise this is KZ_HOPELESS. */
double kz_least_tolerance(kz_type type, const void *got, const void *want, int64_t count);

/* Leaves that figure as the error ratio of each trial that launches. Outputs with no reference are
 * compared with those of the first trial, which must then be a right variant. */
kz_status kz_try_allclose(kz_job_state *state);

#endif
