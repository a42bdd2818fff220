/* The clamped form as the variants compute with it, with the arguments' zeros resolved. */
#ifndef KZOO_SWIGLU_FORM_H
#define KZOO_SWIGLU_FORM_H

#include "swiglu.h"

#include <math.h>

#define SWIGLU_LEAST_ALPHA 0.015625
#define SWIGLU_MOST_ALPHA 64

typedef struct {
    float alpha;
    float limit; /* infinite if there is none */
    float shift; /* what is added to the linear half */
} swiglu_form;

static inline swiglu_form swiglu_form_of(float alpha, float limit, int32_t plus_one) {
    swiglu_form form = {alpha == 0 ? 1 : alpha, limit == 0 ? INFINITY : limit, plus_one ? 1.0F : 0};
    return form;
}

/* From the arguments of any of the ops. */
#define SWIGLU_FORM(args) swiglu_form_of((args)->alpha, (args)->limit, (args)->plus_one)

KZ_INLINE bool swiglu_is_plain(swiglu_form form) {
    return form.alpha == 1 && form.limit == INFINITY && form.shift == 0;
}

#endif
