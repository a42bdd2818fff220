/* What a call must share with a tuned case to get its winner. */
#include "swiglu.h"

#include <kzoo/tuned.h>

#define FORM a->type, a->rows, a->cols, a->a_stride, a->limit > 0, a->plus_one, a->interleaved

KZ_KEY(swiglu_fwd, FORM);
KZ_KEY(swiglu_bwd, FORM);
KZ_KEY(swiglu_quant, FORM, a->group, a->transposed);
