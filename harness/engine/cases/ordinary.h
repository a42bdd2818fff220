/* The one case on which a kernel would usually be tested. */
#ifndef KZOO_ORDINARY_H
#define KZOO_ORDINARY_H

#include "cases/case.h"

/* The op's defaults, in float32 if it has a `dtype`, with its first size halved until the buffers
 * are small. The other sizes keep their real values. It is a rule, so that no op's case is chosen
 * to suit its mutants. */
kz_status kz_ordinary_case(const kz_op *op, uint64_t seed, kz_case *c);

#endif
