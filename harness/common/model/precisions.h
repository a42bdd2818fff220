/* The precisions that a variant may declare, and the ops that have a bound for them. */
#ifndef KZOO_PRECISIONS_H
#define KZOO_PRECISIONS_H

#include <kzoo/op.h>

const char *kz_precision_name(kz_precision precision);

/* What a variant is held to on these buffers: f32, if what it declares is no coarser there. */
kz_precision kz_precision_on(kz_precision declared, const kz_layout *layout);

/* KZ_UNSUPPORTED unless the op's bound takes in every roundoff that the precision raises. */
kz_status kz_require_bound(const kz_op *op, kz_precision precision);

#endif
