/* SwiGLU's inputs: those that are generated, and which of a user's are taken. */
#ifndef KZOO_SWIGLU_INPUTS_H
#define KZOO_SWIGLU_INPUTS_H

#include <kzoo/op.h>

kz_status kz_swiglu_generate(const kz_case *c, const kz_buffers *inputs);
kz_status kz_swiglu_admit(const kz_case *c, const kz_buffers *inputs);

#endif
