/* The `supports` of mutants that know only the plain form. They must be caught for their own
 * mistake, and not for a form that they lack. */
#ifndef KZOO_SWIGLU_MUTANTS_PLAIN_H
#define KZOO_SWIGLU_MUTANTS_PLAIN_H

#include "../swiglu.h"

static inline kz_status only_if_plain(bool is_plain) {
    return is_plain ? KZ_OK : kz_fail(KZ_UNSUPPORTED, "does the plain form only");
}

static inline kz_status plain_forward(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return only_if_plain(KZ_SWIGLU_IS_PLAIN(args));
}

static inline kz_status plain_backward(const kz_swiglu_bwd_args *args, const kz_context *context) {
    return only_if_plain(KZ_SWIGLU_IS_PLAIN(args));
}

#endif
