/* Testing one op's mutants: a plain allclose on its ordinary case, and then its edge cases, in
 * their order, until each mutant has failed one. Any that are left are benchmarked, for the faults
 * that need a real size or the timer. A right variant runs beside them as a control, since a test
 * that fails everything catches nothing. */
#ifndef KZOO_MUTANTS_H
#define KZOO_MUTANTS_H

#include "cases/plan.h"
#include "run/runner.h"

/* What became of one trial. */
typedef struct {
    kz_trial_result result; /* its failure; or else its last pass; or else its last skip */
    kz_planned_case where;
    int cases, benchmarks; /* that it ran, up to and with the failure */
    double allclose_error; /* the least tolerance that passes it; NaN if that was not measured */
} kz_mutant_result;

typedef struct {
    kz_job job; /* whose trials is the control, if the op has one here, and then the mutants */
    int first_mutant;
    kz_case ordinary;
    kz_mutant_result outcomes[KZ_MAX_TRIALS];
} kz_op_selftest;

/* Plans a suite for the mutants that the patterns match, wildcards included. Every suite has the
 * same ops, in the same order. Free the plan whatever this returns. */
kz_status kz_plan_mutants(const kz_registry *registry, const kz_query *query, kz_suite suite,
                          kz_device_kind device, uint64_t seed, kz_case_plan *plan);

/* The mutants are those of the edge cases' trials. */
kz_status kz_run_mutants(kz_runner *runner, const kz_op_plan *edge, const kz_op_plan *quick,
                         kz_op_selftest *test);

static inline bool kz_has_failed(const kz_mutant_result *outcome) {
    return outcome->result.verdict != KZ_PASS && outcome->result.verdict != KZ_SKIP;
}

/* The name of the check that a failure did not pass. docs/selftest.md lists them. */
const char *kz_failed_check(const kz_trial_result *result);

#endif
