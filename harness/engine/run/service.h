/* Everything that is asked of a device, as requests and replies. A worker process answers them over
 * a socket, and --in-process through a plain call. */
#ifndef KZOO_SERVICE_H
#define KZOO_SERVICE_H

#include "measure/ceilings.h"
#include "run/job.h"

typedef enum {
    KZ_COUNT_GPUS,
    KZ_OPEN,
    KZ_VERSIONS,
    KZ_CEILINGS,
    KZ_IDLE_POWER,
    KZ_LOAD,
    KZ_JOB
} kz_request_kind;

typedef struct {
    kz_request_kind kind;
    int device; /* for KZ_OPEN */
    kz_job job;
} kz_worker_request;

/* A job sends one reply for each result. Every request ends with one that is `last`. */
typedef struct {
    bool last;
    kz_status status;
    char message[KZ_MESSAGE_SIZE];
    union {
        int gpu_count;
        kz_device_info info;
        char versions[256]; /* members of a JSON object, each after a comma */
        kz_ceilings ceilings;
        double idle_power_w; /* or 0, with the reason as the message */
        kz_word fingerprint; /* of the registry, after KZ_LOAD */
        kz_trial_result result;
    };
} kz_worker_reply;

/* Replaces what the registry holds with the ops and variants of the parent's payload. */
typedef kz_status (*kz_payload_loader)(kz_word *fingerprint);

typedef struct {
    const kz_registry *registry;
    kz_payload_loader load; /* only in a worker that is sent KZ_LOAD */
    kz_activity *activity;
    kz_device *device;
} kz_service;

/* A job's results go to the sink. */
void kz_serve(kz_service *service, const kz_worker_request *request, kz_result_sink sink,
              kz_worker_reply *last);

#endif
