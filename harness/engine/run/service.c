#include "run/service.h"

#include <string.h>

static kz_status answer(kz_service *service, const kz_worker_request *request, kz_result_sink sink,
                        kz_worker_reply *reply) {
    kz_device *device = service->device;
    switch (request->kind) {
    case KZ_COUNT_GPUS:
        return kz_count_gpus(&reply->gpu_count);
    case KZ_OPEN:
        KZ_TRY(request->device == KZ_CPU_INDEX ? kz_open_cpu(&service->device)
                                               : kz_open_gpu(request->device, &service->device));
        reply->info = service->device->info;
        return KZ_OK;
    case KZ_VERSIONS:
        if (device->library_versions)
            device->library_versions(device, reply->versions, sizeof reply->versions);
        return KZ_OK;
    case KZ_CEILINGS:
        return kz_measure_ceilings(device, &reply->ceilings);
    case KZ_IDLE_POWER: {
        kz_status status = kz_measure_idle_power(device, &reply->idle_power_w);
        return status == KZ_UNSUPPORTED ? KZ_OK : status;
    }
    case KZ_LOAD:
        kz_set_activity(service->activity, 0); /* a user's code runs, so the timeout holds */
        return service->load(&reply->fingerprint);
    default:
        return kz_run_job(service->registry, device, &request->job, service->activity, sink);
    }
}

void kz_serve(kz_service *service, const kz_worker_request *request, kz_result_sink sink,
              kz_worker_reply *last) {
    memset(last, 0, sizeof *last);
    last->last = true;
    last->status = answer(service, request, sink, last);
    kz_append(last->message, sizeof last->message, "%s", kz_message());
}
