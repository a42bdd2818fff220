#include "measure/ceilings.h"

#include <kzoo/float16.h>
#include <kzoo/float8.h>
#include <kzoo/op.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

static kz_status launch_copy(void *turn) {
    const kz_copy_turn *t = turn;
    const kz_copier *copier = t->copier;
    return copier->device->ceiling_copy(copier->device, t->method, copier->to, copier->from,
                                        copier->bytes);
}

/* One random stretch, doubled until it fills `bytes` of the source. Its length is no power of two,
 * so that a matrix's rows differ. */
static kz_status fill_source(const kz_copier *copier, kz_type type, int64_t bytes) {
    enum { COUNT = 8208 };
    kz_device *device = copier->device;
    uint32_t words[COUNT];
    union {
        float f32[COUNT];
        uint16_t halves[COUNT];
        uint8_t f8[COUNT];
    } values;
    kz_random_words(0, "copy", 0, COUNT, words);
    for (int i = 0; i < COUNT; i++) {
        float value = kz_bell(words[i]);
        if (type == KZ_F32)
            values.f32[i] = value;
        else if (type == KZ_F8_E4M3)
            values.f8[i] = kz_to_e4m3(value);
        else
            values.halves[i] = type == KZ_F16 ? kz_to_f16(value) : kz_to_bf16(value);
    }
    char *source = copier->from;
    int64_t filled = kz_min((int64_t)COUNT * kz_type_size(type), bytes);
    KZ_TRY(device->upload
               ? device->upload(device, source, &values, filled)
               : device->copy(device, kz_span(source, filled), kz_span(&values, filled)));
    for (; filled < bytes; filled *= 2) {
        int64_t size = kz_min(filled, bytes - filled);
        KZ_TRY(device->copy(device, kz_span(source + filled, size), kz_span(source, size)));
    }
    return KZ_OK;
}

kz_status kz_open_copier(kz_copier *copier, kz_device *device, int64_t traffic_bytes) {
    *copier = (kz_copier){.device = device, .bytes = traffic_bytes / 2};
    KZ_TRY(device->allocate(device, copier->bytes, &copier->from));
    KZ_TRY(device->allocate(device, copier->bytes, &copier->to));
    KZ_TRY(fill_source(copier, KZ_F32, copier->bytes));
    kz_region from = kz_span(copier->from, copier->bytes), to = kz_span(copier->to, copier->bytes);
    for (int method = 0; method < KZ_COPY_METHODS; method++) {
        kz_region_pair check = {to, from};
        copier->turns[method] = (kz_copy_turn){copier, (kz_copy_method)method};
        KZ_TRY(device->fill(device, to, 0xFF));
        KZ_TRY(launch_copy(&copier->turns[method]));
        KZ_TRY(device->compare(device, &check, 1));
        if (check.found.count)
            return kz_fail(KZ_ENVIRONMENT, "a plain copy on this device gave wrong bytes");
    }
    return KZ_OK;
}

void kz_close_copier(kz_copier *copier) {
    copier->device->release(copier->device, copier->from);
    copier->device->release(copier->device, copier->to);
}

void kz_timed_copies(kz_copier *copier, kz_timed *launches) {
    for (int method = 0; method < KZ_COPY_METHODS; method++)
        launches[method] = (kz_timed){.launch = launch_copy, .closure = &copier->turns[method]};
}

double kz_fastest_copy(const kz_timed *launches) {
    return fmin(launches[KZ_COPY_PLATFORM].timing.summary.median,
                launches[KZ_COPY_OURS].timing.summary.median);
}

/* A GPU's copy reaches 85 to 90% of the pins' rate. A CPU reads far faster than it copies, and a
 * variant may bring threads of its own for the processors that OpenMP was told to leave. */
double kz_unreachable_gbps(const kz_device_info *device, const kz_ceilings *ceilings,
                           const kz_timed *copies, int64_t traffic_bytes) {
    double best = ceilings->copy_gbps;
    for (int method = 0; method < KZ_COPY_METHODS; method++)
        best = fmax(best, (double)traffic_bytes / kz_quickest(&copies[method].timing) / 1e3);
    if (device->kind == KZ_DEVICE_CUDA)
        return 1.25 * best;
    return 4 * best * fmax(1, (double)sysconf(_SC_NPROCESSORS_ONLN) / device->multiprocessors);
}

typedef struct {
    kz_device *device;
    kz_workload work;
    void *scratch;
    double flops;
} workload;

static kz_status launch_workload(void *closure) {
    workload *w = closure;
    return w->device->workload(w->device, w->work, w->scratch, &w->flops);
}

static const double budget_seconds = 0.03;

/* The time of the empty launch, or the rate of the others. */
static kz_status measure_workload(const kz_copier *copier, kz_workload work, double *figure) {
    workload w = {copier->device, work, copier->from, 0};
    kz_timed timed = {.launch = launch_workload, .closure = &w};
    kz_readings readings;
    kz_status status = kz_time_in_turns(w.device, &timed, 1,
                                        (kz_timer_options){KZ_HOT, budget_seconds}, &readings);
    if (status != KZ_OK)
        return status == KZ_UNSUPPORTED ? KZ_OK : status;
    /* On a busy CPU, most samples wait for a thread that has lost its core. */
    double median_us = timed.timing.summary.median;
    double work_us = w.device->info.kind == KZ_DEVICE_CPU ? kz_quickest(&timed.timing) : median_us;
    *figure = work == KZ_WORK_EMPTY ? median_us : w.flops / work_us / 1e3;
    return KZ_OK;
}

void kz_cool_down(kz_device *device) {
    static const struct timespec pause = {.tv_nsec = 50000000};
    for (int pauses = 0; device->sense && pauses < 40; pauses++) {
        nanosleep(&pause, NULL);
        if (pauses >= 4 && !device->sense(device).throttle) /* the reasons lag behind the load */
            break;
    }
}

static kz_status measure_all(kz_copier *copier, kz_ceilings *ceilings) {
    kz_timed copies[KZ_COPY_METHODS];
    kz_readings readings;
    kz_timed_copies(copier, copies);
    KZ_TRY(kz_time_in_turns(copier->device, copies, KZ_COPY_METHODS,
                            (kz_timer_options){KZ_COLD, budget_seconds}, &readings));
    double kilobytes = 2e-3 * (double)copier->bytes;
    ceilings->copy_gbps = kilobytes / kz_fastest_copy(copies);
    ceilings->platform_copy_gbps = kilobytes / copies[KZ_COPY_PLATFORM].timing.summary.median;
    KZ_TRY(measure_workload(copier, KZ_WORK_EMPTY, &ceilings->launch_us));
    KZ_TRY(measure_workload(copier, KZ_WORK_FP32, &ceilings->fp32_gflops));
    const struct {
        kz_workload work;
        kz_type type;
        double *gflops;
    } products[] = {{KZ_WORK_TF32, KZ_F32, &ceilings->tf32_gflops},
                    {KZ_WORK_BF16, KZ_BF16, &ceilings->bf16_gflops},
                    {KZ_WORK_FP16, KZ_F16, &ceilings->fp16_gflops},
                    {KZ_WORK_FP8, KZ_F8_E4M3, &ceilings->fp8_gflops}};
    for (int i = 0; i < KZ_COUNT(products) && copier->device->info.kind != KZ_DEVICE_CPU; i++) {
        KZ_TRY(fill_source(copier, products[i].type, KZ_SCRATCH_BYTES));
        KZ_TRY(measure_workload(copier, products[i].work, products[i].gflops));
    }
    return KZ_OK;
}

kz_status kz_measure_ceilings(kz_device *device, kz_ceilings *ceilings) {
    /* Far more than the cache. On a GPU, the source is also the workloads' scratch. */
    const int64_t most_on_gpu = INT64_C(4) << 30;
    int64_t traffic = device->info.kind == KZ_DEVICE_CPU
                          ? 4 * device->info.cache_bytes
                          : kz_max(INT64_C(2) * KZ_SCRATCH_BYTES,
                                   kz_min(most_on_gpu, device->free_bytes(device) / 2));
    *ceilings = (kz_ceilings){0};
    kz_copier copier;
    kz_status status = kz_open_copier(&copier, device, traffic);
    if (status == KZ_OK)
        status = measure_all(&copier, ceilings);
    kz_close_copier(&copier);
    kz_cool_down(device);
    return status == KZ_NO_MEMORY ? KZ_OK : status;
}
