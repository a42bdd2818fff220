/* A job: one case, and the variants to verify, and perhaps time, on it.
 * Jobs and results travel between processes as they are, so they hold no pointers. */
#ifndef KZOO_JOB_H
#define KZOO_JOB_H

#include "cases/plan.h"
#include "data/dump.h"
#include "measure/ceilings.h"
#include "model/query.h"
#include "run/breakdown.h"

typedef struct {
    kz_purpose purpose;
    bool by_allclose; /* a check that only measures what a plain allclose would */
    kz_mode mode;
    kz_placement placement;
    bool lenient; /* inputs that the op refuses make a skip, and are no error */
    int op;       /* in the registry */
    uint64_t seed;
    double values[KZ_MAX_AXES];
    kz_trial_list trials;
    bool wanted[KZ_MAX_TRIALS]; /* those that still lack a result */
    uint64_t input_hash;        /* these two as in a kz_case */
    uint32_t moot;
    kz_input_words inputs;
    kz_dump_order dump;
    /* For a benchmark. The runner fills in the ceilings, and draws an entropy that is not known. */
    uint64_t entropy;
    bool entropy_is_known;
    kz_ceilings ceilings;
    kz_effort effort;
    kz_breakdown_order breakdown;
} kz_job;

kz_case kz_job_case(const kz_registry *registry, const kz_job *job);

/* What a trial is held to on the job's case. */
kz_precision kz_job_precision(const kz_registry *registry, const kz_job *job, int trial);

typedef struct {
    int trial;
    kz_verdict verdict;
    kz_phase ended_in;
    kz_findings findings;
    bool judged;             /* the findings have an error ratio */
    int64_t workspace_bytes; /* or -1 */
    kz_resources resources;
    bool dumped; /* the launch that the verdict rests on */
    kz_input_set ended_on;
    uint64_t entropy;  /* that repeats a benchmark's new inputs, or 0 */
    double dropped_us; /* of a trial that a search skipped as too slow */
    /* The rest is set only for a result that passed and was timed. */
    kz_timing timing;
    double copy_us;
    kz_readings readings;
    kz_breakdown breakdown;
} kz_trial_result;

/* Says which inputs a result rests on. */
void kz_set_inputs_of(kz_trial_result *result, const kz_job *job, kz_input_set ended_on);

typedef struct {
    kz_status (*take)(void *closure, const kz_trial_result *result);
    void *closure;
} kz_result_sink;

/* Gives the sink one result for each wanted trial, as soon as it is final. On KZ_DEVICE_LOST or
 * KZ_FAILED some are missing, and the activity names the culprit if there is one. */
kz_status kz_run_job(const kz_registry *registry, kz_device *device, const kz_job *job,
                     kz_activity *activity, kz_result_sink sink);

#endif
