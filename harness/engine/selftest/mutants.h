/* Testing one op's mutants: a plain allclose on its ordinary case, and then its edge cases, in
 * their order, until each mutant has failed one. Any that are left are benchmarked, for the faults
 * that need a real size or the timer. A right variant runs beside them as a control, since a test
 * that fails everything catches nothing. */
#ifndef KZOO_MUTANTS_H
#define KZOO_MUTANTS_H

#include "handle/plan.h"
#include "selftest/selftest.h"

typedef struct {
    kz_job job; /* whose trials are the control, if the op has one here, and then the mutants */
    int first_mutant;
    kz_case ordinary;
    kz_mutant_result results[KZ_MAX_TRIALS];
} kz_mutant_trials;

/* Plans a suite for the mutants that the patterns match, wildcards included. Every suite has the
 * same ops, in the same order. Free the cases whatever this returns. */
kz_status kz_plan_mutants(const kz_plan *plan, kz_suite suite, kz_device_kind device,
                          kz_case_plan *cases);

/* The mutants are the trials of `edge`. */
kz_status kz_run_mutants(const kz_plan *plan, const kz_op_plan *edge, const kz_op_plan *quick,
                         kz_mutant_trials *test);

#endif
