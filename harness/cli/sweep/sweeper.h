/* A sweep of one device, and what it has found. */
#ifndef KZOO_SWEEPER_H
#define KZOO_SWEEPER_H

#include "cli/campaign.h"
#include "sweep/junit.h"
#include "sweep/schedule.h"

/* How one variant has fared, over all settings of its knobs. */
typedef struct {
    int64_t counts[KZ_VERDICTS];
    int strikes; /* for the workers that it has cost; with enough, it gets no more cases */
    /* Its first failure, by itself in a job; and once that is `shrunk`, the smallest. */
    kz_job job;
    kz_trial_result result; /* or, until it fails, its last skip */
    bool shrunk;
} kz_standing;

typedef struct {
    int64_t cases;
    double seconds;
    int64_t unstored[KZ_VERDICTS];
} kz_op_standing;

/* Set the fields before `standings`, and zero the rest. Close it whatever happens. */
typedef struct {
    kz_campaign *campaign;
    kz_schedule schedule;
    double end; /* of the budget, which moves on by the time spent shrinking */
    bool tallies;

    kz_standing *standings; /* indexed like the registry's variants */
    kz_op_standing *ops;    /* and its ops */
    int64_t unreached;
    kz_job job;
} kz_sweeper;

kz_status kz_open_sweeper(kz_sweeper *sweeper, const kz_database *failures);
void kz_close_sweeper(kz_sweeper *sweeper);

/* Runs cases on the campaign's open device until the schedule or the time ends. */
kz_status kz_sweep(kz_sweeper *sweeper);

int64_t kz_failures_of(const kz_standing *standing);

/* Shrinks the variant's failure, stores it, and prints it. */
kz_status kz_pursue_failure(kz_campaign *campaign, kz_standing *standing);

void kz_print_standings(const kz_sweeper *sweeper);
kz_status kz_write_standings(const kz_sweeper *sweeper, const char *const (*properties)[2],
                             kz_junit *junit);

#endif
