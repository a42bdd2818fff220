/* swiglu_quant's inputs. The other ops' would not do: one huge value leaves its whole group with
 * codes of zero, which show nothing. */
#ifndef KZOO_SWIGLU_QUANT_INPUTS_H
#define KZOO_SWIGLU_QUANT_INPUTS_H

#include <kzoo/op.h>

kz_status kz_swiglu_quant_generate(const kz_case *c, const kz_buffers *inputs);

#endif
