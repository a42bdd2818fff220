/* One launch of a variant on freshly set-up buffers. */
#ifndef KZOO_VERIFY_LAUNCH_H
#define KZOO_VERIFY_LAUNCH_H

#include "verify/trial.h"

typedef struct {
    int pattern;                /* of the poison and the guards */
    bool on_used_workspace;     /* leaves the workspace as the last launch did */
    bool may_decline;           /* it has not yet done these inputs */
    bool cold;                  /* after a cache flush */
    double *clock_us;           /* if given, the launch is timed as a sample is */
    const kz_buffers *snapshot; /* if given, gets the outputs as soon as the clock has stopped */
} kz_launch_plan;

/* Ends the trial if the variant does not launch. Its own failure is the device's. */
kz_status kz_launch_poisoned(kz_trial *trial, kz_launch_plan plan);

/* A check's KZ_FAILED ends the trial; any other failure is the device's, and is passed on. */
kz_status kz_blame_trial(kz_trial *trial, kz_status status);

#endif
