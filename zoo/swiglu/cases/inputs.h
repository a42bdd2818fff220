/* SwiGLU's inputs: those that are generated, and which of a user's are taken. */
#ifndef KZOO_SWIGLU_INPUTS_H
#define KZOO_SWIGLU_INPUTS_H

#include <kzoo/op.h>

kz_status kz_swiglu_generate(const kz_case *c, const kz_buffers *inputs);
kz_status kz_swiglu_admit(const kz_case *c, const kz_buffers *inputs);

/* Fills `a` and `b`, and `dc` if there is one. */
typedef void kz_swiglu_filler(const kz_case *c, const kz_buffers *inputs);

/* Gives a case the filler's values in any layout. */
kz_status kz_swiglu_fill(const kz_case *c, const kz_buffers *inputs, kz_swiglu_filler *fill);

/* The filler for `values=extreme`. */
void kz_swiglu_fill_extreme(const kz_case *c, const kz_buffers *inputs);

#endif
