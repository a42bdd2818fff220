/* Judges swiglu_quant's outputs. A code is right or wrong only under the scale that the kernel
 * stored, so neither has one right answer to be compared with. swiglu.h states the rules. */
#ifndef KZOO_SWIGLU_QUANT_PROPERTIES_H
#define KZOO_SWIGLU_QUANT_PROPERTIES_H

#include <kzoo/op.h>

kz_status kz_swiglu_quant_properties(const kz_case *c, const kz_evidence *evidence,
                                     kz_findings *findings);

#endif
