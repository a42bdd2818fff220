/* An op for the tests, with what SwiGLU lacks: integers, in-out state, a view that only some cases
 * have, a property in place of a reference, a workspace, and real and `auto` axes.
 *
 * It adds amounts[i] to ring[(cursor + i) % capacity] and marks that slot, sums the amounts into
 * `total`, and writes any two-element vector of length `scale` into `direction`. */
#ifndef KZOO_TEST_LEDGER_H
#define KZOO_TEST_LEDGER_H

#include <kzoo/variant.h>

#define LEDGER_MARK 0x80000000U

typedef struct {
    size_t size;
    int64_t capacity, batch, cursor;
    float scale;
    uint32_t *amounts, *ring;
    int64_t *total; /* or NULL */
    float *direction;
} kz_ledger_args;

/* No generated slot is marked. Finding one means that the ring was not restored, which this reports
 * in a way that the harness must notice: by changing an input. */
KZ_INLINE void ledger_run(const kz_ledger_args *args, int64_t *scratch) {
    *scratch = 0;
    for (int64_t i = 0; i < args->batch; i++) {
        uint32_t *slot = &args->ring[(args->cursor + i) % args->capacity];
        if (*slot & LEDGER_MARK)
            args->amounts[i]++;
        *slot = (*slot + args->amounts[i]) | LEDGER_MARK;
        *scratch += args->amounts[i];
    }
    if (args->total)
        *args->total = *scratch;
    args->direction[0] = 0.6F * args->scale;
    args->direction[1] = 0.8F * args->scale;
}

static inline int64_t ledger_workspace(const kz_ledger_args *args, const kz_context *context) {
    return sizeof(int64_t);
}

#endif
