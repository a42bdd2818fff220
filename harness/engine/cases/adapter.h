/* The adapter of any op. The verifier and the maker of inputs call an op through nothing else. */
#ifndef KZOO_CASES_ADAPTER_H
#define KZOO_CASES_ADAPTER_H

#include <kzoo/adapter.h>

/* The most elements that an elementwise op is asked for at once, and that one call compares. They
 * stay in L2 for every variant's turn. */
enum { KZ_CHUNK = 2048 };

/* The op's own, or the built-in one, which serves `expect` from its `reference`. */
kz_op_adapter kz_adapter_of(const kz_op *op);

/* Whether the view is an output that `expect` speaks of. */
static inline bool kz_is_compared(const kz_view *view) {
    return (view->access & KZ_OUT) && view->check != KZ_PROPERTY;
}

/* The host memory that the built-in adapter takes for one answer; 0 for an op with its own. */
int64_t kz_reference_bytes(const kz_op *op, const kz_layout *layout);

#endif
