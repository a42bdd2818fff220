/* Random cases for any op, from its axes and its edge cases alone. */
#ifndef KZOO_DRAW_H
#define KZOO_DRAW_H

#include "run/runner.h"

/* The op's random case number `index`, which depends on nothing but these arguments. The axes and
 * knobs that the query sets keep to its values. */
void kz_draw_job(const kz_registry *registry, const kz_query *query, const kz_op_plan *edge,
                 uint64_t seed, int64_t index, kz_job *job);

/* Bits that depend on the op and the values of its axes, but not on the seed. */
uint64_t kz_case_hash(const kz_case *c);

/* The fence that a case gets on the CPU. */
kz_placement kz_draw_fence(const kz_case *c);

#endif
