/* Edge cases that any op gets from its axes and its layout: each size in turn just past 2^8 and
 * 2^16, with the others small. An index of 8 or 16 bits wraps there, and a grid, a block or a table
 * in shared memory runs out. */
#ifndef KZOO_BOUNDARIES_H
#define KZOO_BOUNDARIES_H

#include "model/query.h"

typedef kz_status (*kz_case_taker)(void *closure, kz_planned_case planned);

/* The axes that `from` states keep their values. Every case that is given is one that the op
 * accepts, and is light enough for an edge suite; some may be given twice. */
kz_status kz_derive_boundaries(const kz_planned_case *from, kz_case_taker take, void *closure);

#endif
