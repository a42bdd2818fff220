/* From a query and a suite to the cases that each op will run. */
#ifndef KZOO_PLAN_H
#define KZOO_PLAN_H

#include "cases/case.h"
#include "model/query.h"

typedef enum { KZ_SUITE_EDGE, KZ_SUITE_QUICK, KZ_SUITE_FULL, KZ_SUITE_HUGE, KZ_NO_SUITE } kz_suite;

extern const char *const kz_suite_names[]; /* ends with NULL */

enum { KZ_MAX_CASES = 100000 };

typedef struct {
    int op; /* in the registry */
    kz_trial_list trials;
    kz_planned_case *cases;
    int case_count;
    int listed_count; /* the first cases, which are the op's own; the rest are derived */
} kz_op_plan;

typedef struct {
    kz_op_plan *ops;
    int op_count, case_count;
} kz_case_plan;

/* The query's axes replace the suite's values; with no suite, the others take their defaults. An
 * op that has none of the query's axes is left out. Every case is validated, so that bad input is
 * refused before anything runs. Free the plan whatever this returns. */
kz_status kz_plan_cases(const kz_registry *registry, const kz_query *query, kz_suite suite,
                        kz_device_kind device, uint64_t seed, kz_case_plan *plan);

/* Drops the variants for other devices, unless they were named, and then the empty ops. */
void kz_restrict_plan(const kz_registry *registry, kz_device_kind device, kz_case_plan *plan);

void kz_free_case_plan(kz_case_plan *plan);

#endif
