/* Making a failing case smaller and plainer, for as long as it still fails. */
#ifndef KZOO_SHRINK_H
#define KZOO_SHRINK_H

#include "run/job.h"

typedef struct {
    kz_status (*fails)(void *closure, const kz_job *job, bool *failed);
    void *closure;
    double deadline; /* no try begins after it */
} kz_failure_test;

/* The job has one trial. Whatever this returns, it is left as the last try that failed. */
kz_status kz_shrink(const kz_registry *registry, kz_job *job, kz_failure_test test);

#endif
