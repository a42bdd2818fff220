/* What a kz_plan holds, and the steps of planning and running that sweeps and the self-test share
 * with kz_harness_plan and kz_harness_run. */
#ifndef KZOO_HANDLE_PLAN_H
#define KZOO_HANDLE_PLAN_H

#include "data/supplied.h"
#include "handle/handle.h"
#include "handle/request.h"

struct kz_plan {
    kz_harness *harness;
    const kz_registry *registry;
    const kz_listener *listener;
    kz_request request;
    kz_words selection, except, inputs, texts; /* the request's own copies */
    kz_choices choices;
    kz_files files;
    kz_case_plan cases[2];         /* by the kind of device */
    kz_sanitizer *sanitizer;       /* or NULL */
    int first_device, last_device; /* the CPU comes just before GPU 0 */
    /* Optional: changes the knobs of each job's trials before it runs. */
    void (*adjust)(void *closure, const kz_plan *plan, kz_job *job);
    /* Optional: sees each result. */
    kz_status (*observe)(void *closure, const kz_plan *plan, const kz_job *job,
                         const kz_trial_result *result);
    void *closure;

    /* While it runs. */
    kz_run run;
    bool dumped_failure[KZ_MOST_VARIANTS];
};

/* A plan with no cases and no devices yet. Free it whatever this returns. */
kz_status kz_start_plan(kz_harness *harness, const kz_request *request, kz_plan **plan);

/* Once it has its cases: chooses the devices, and finds the sanitizer and the folder for dumps. */
kz_status kz_finish_plan(kz_plan *plan);

static inline kz_device_kind kz_kind_of(int device) {
    return device == KZ_CPU_INDEX ? KZ_DEVICE_CPU : KZ_DEVICE_CUDA;
}

/* Opens the device, and tells the sink. */
kz_status kz_begin_run(kz_plan *plan, int device, const kz_sink *sink);

/* After the last run, however it ended. Gives the status that kz_harness_run promises. */
kz_status kz_conclude(kz_plan *plan, const kz_totals *totals, kz_status status);

void kz_count_verdict(kz_totals *totals, kz_verdict verdict);

#endif
