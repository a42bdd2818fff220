/* A trial of a variant that the Python process around this code runs.
 *
 * The variant can change anything that is written in Python, the package `kzoo` included. So the
 * clock is read here, and between a trial's first launch, which is never timed, and its last,
 * Python runs only inside that clock or where the outputs are seen not to change. */
#ifndef KZOO_LOAD_HOSTED_H
#define KZOO_LOAD_HOSTED_H

#include "load/python.h"
#include "verify/trial.h"

typedef struct {
    kz_variant variant; /* first, so that a kz_variant pointer is a kz_hosted pointer */
    kz_python_call call;
    int index;
    bool on_any_device;
} kz_hosted;

extern const kz_adapter kz_hosted_adapter;

/* Drops the last case's Python objects. The next case does so too. */
void kz_forget_hosted_trials(void);

#endif
