/* Asking an op what its outputs should be, for the inputs that are loaded. */
#ifndef KZOO_EXPECTED_H
#define KZOO_EXPECTED_H

#include "cases/adapter.h"
#include "verify/guarded.h"

#include <stdatomic.h>

/* Set `guarded`, zero the rest, and call kz_reset_oracle for each set of inputs. */
typedef struct {
    kz_guarded *guarded;
    atomic_bool *in_op; /* optional: that of a kz_activity */
    kz_case c;          /* with the seed of the inputs */
    kz_op_adapter adapter;
    void *facts;                     /* from the op's study of them */
    kz_expected kept[KZ_PRECISIONS]; /* the answers that lie on the device */
} kz_oracle;

/* Releases all that it knew of the inputs before. `c` is NULL at the end. */
void kz_reset_oracle(kz_oracle *oracle, const kz_case *c);

/* KZ_BAD_INPUT if the op has nothing to check some output with, which would pass whatever it held.
 */
kz_status kz_check_coverage(const kz_oracle *oracle);

/* An answer on the host, for a range if the op is asked by ranges, and otherwise for everything.
 * `expected` starts as zeros, may be used for further ranges, and is released whatever this
 * returns. Many threads may ask for ranges at once. */
bool kz_is_asked_by_range(const kz_oracle *oracle);
kz_status kz_expect_on_host(kz_oracle *oracle, kz_precision precision, int64_t first, int64_t count,
                            kz_expected *expected);
void kz_release_expected(const kz_oracle *oracle, kz_expected *expected);

/* For an adapter that is `on_device`. The answer is the oracle's. */
kz_status kz_expect_on_device(kz_oracle *oracle, kz_precision precision,
                              const kz_expected **expected);

/* The arrays of bounded view v. */
kz_expected_array kz_expected_array_of(const kz_expected *expected, int v);

/* The host memory that kz_expect_on_host takes, besides what the op's cost gives. */
int64_t kz_expected_bytes(const kz_op *op, const kz_layout *layout);

#endif
