/* The parent's handle on one device. It replaces a worker that crashes or hangs, and works out
 * which variant was to blame. */
#ifndef KZOO_RUNNER_H
#define KZOO_RUNNER_H

#include "run/worker.h"

/* Set the first four fields, and zero the rest. */
typedef struct {
    const kz_registry *registry;
    kz_worker_recipe recipe;
    bool in_process;
    kz_patience patience;

    kz_device_info info;
    kz_ceilings ceilings; /* of the open device; zeros until they are asked for */
    kz_word payload;      /* the fingerprint that a new worker must arrive at, or empty */
    bool tracing_crashed; /* so no later job traces */
    kz_worker worker;
    kz_service service;
    kz_activity own_activity;
    kz_worker_request request;
    kz_worker_reply reply;
} kz_runner;

/* With no GPU, gives 0 and leaves the reason as the message. */
kz_status kz_runner_count_gpus(kz_runner *runner, int *count);

/* Opens a device, and fills in `info`. A worker that has it open already is kept. */
kz_status kz_runner_open(kz_runner *runner, int device);

/* Has the worker of the open device load the recipe's payload, as it now is, and sets `payload`.
 * Each worker that replaces it loads the same. */
kz_status kz_runner_load(kz_runner *runner);

/* KZ_VERSIONS, KZ_CEILINGS or KZ_IDLE_POWER. The answer is in `reply`. */
kz_status kz_runner_ask(kz_runner *runner, kz_request_kind kind);

/* A lenient check of a planned case, with all of the op's trials wanted. */
void kz_make_job(const kz_op_plan *op, const kz_case *c, kz_job *job);

/* Gives the sink exactly one result for each of the job's wanted trials, whatever they do. */
kz_status kz_runner_run(kz_runner *runner, const kz_job *job, kz_result_sink sink);

void kz_runner_close(kz_runner *runner);

#endif
