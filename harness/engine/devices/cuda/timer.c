/* Timing on a GPU: the cache flush, the gate, the events, tracing, and the work behind the
 * ceilings. */
#include "devices/cuda/gpu.h"
#include "devices/cupti.h"

/* Far longer than queueing any launch takes, and short enough to cost little when one blocks. */
static const uint64_t gate_nanoseconds = 100000000;

/* Twice L2, so that every set of the cache is refilled whatever the address hash. */
static int64_t eviction_bytes(const kz_device *device) {
    return 2 * device->info.cache_bytes / 16 * 16;
}

/* The memset displaces the case's lines, but leaves dirty ones, whose write-back would be charged
 * to the next kernel. Reading other memory then replaces those with clean lines. */
static kz_status evict(kz_device *device) {
    kz_gpu *gpu = kz_gpu_of(device);
    int64_t bytes = eviction_bytes(device);
    KZ_CUDA(cudaMemsetAsync(gpu->eviction, 0, (size_t)bytes, gpu->stream));
    return kz_gpu_status(kz_launch_read(gpu->stream, gpu->eviction + bytes, bytes));
}

/* Under a profiler or CUDA_LAUNCH_BLOCKING every launch waits, so a gate can only expire. */
static bool launches_block(const kz_gpu *gpu) {
    return gpu->blocked_gates >= 3;
}

static kz_status close_gate(kz_device *device) {
    kz_gpu *gpu = kz_gpu_of(device);
    if (launches_block(gpu))
        return KZ_OK;
    KZ_CUDA(kz_launch_gate(gpu->stream, gpu->gate, ++gpu->ticket, gate_nanoseconds));
    gpu->blocked_gates = gpu->gate->expired == gpu->ticket ? gpu->blocked_gates + 1 : 0;
    return KZ_OK;
}

static bool open_gate(kz_device *device) {
    kz_gpu *gpu = kz_gpu_of(device);
    gpu->gate->opened = gpu->ticket;
    return gpu->gate->expired != gpu->ticket;
}

static kz_status stamp(kz_device *device, int which) {
    kz_gpu *gpu = kz_gpu_of(device);
    if (which == 1 && !gpu->running)
        return KZ_OK;
    gpu->running = which == 0;
    /* The event lies between the two, so that a chained kernel cannot overlap the stamp's. */
    if (gpu->tracing && which == 0)
        KZ_CUDA(kz_launch_stamp(gpu->stream, which));
    KZ_CUDA(cudaEventRecord(gpu->stamps[which], gpu->stream));
    return gpu->tracing && which == 1 ? kz_gpu_status(kz_launch_stamp(gpu->stream, which)) : KZ_OK;
}

static kz_status begin_trace(kz_device *device) {
    kz_gpu *gpu = kz_gpu_of(device);
    KZ_CUDA(cudaDeviceSynchronize());
    KZ_TRY(kz_attach_cupti(CUDART_VERSION / 1000));
    gpu->tracing = true;
    return KZ_OK;
}

static kz_status read_trace(kz_device *device, kz_trace *trace) {
    return kz_read_cupti(trace);
}

static void end_trace(kz_device *device) {
    cudaDeviceSynchronize(); /* a fault stays for the next wait to find */
    kz_detach_cupti();
    kz_gpu_of(device)->tracing = false;
}

static kz_status elapsed(kz_device *device, double *microseconds) {
    kz_gpu *gpu = kz_gpu_of(device);
    float milliseconds;
    KZ_CUDA(cudaEventElapsedTime(&milliseconds, gpu->stamps[0], gpu->stamps[1]));
    *microseconds = milliseconds * 1e3;
    return KZ_OK;
}

static kz_status ceiling_copy(kz_device *device, kz_copy_method method, void *to, const void *from,
                              int64_t bytes) {
    cudaStream_t stream = kz_gpu_of(device)->stream;
    return kz_gpu_status(
        method == KZ_COPY_OURS
            ? kz_launch_copy(stream, to, from, bytes)
            : cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDeviceToDevice, stream));
}

static kz_status workload(kz_device *device, kz_workload work, void *scratch, double *flops) {
    kz_gpu *gpu = kz_gpu_of(device);
    *flops = 0;
    if (work > KZ_WORK_FP32)
        return kz_gpu_product(gpu, work, scratch, flops);
    return kz_gpu_status(
        work == KZ_WORK_FP32
            ? kz_launch_fp32(gpu->stream, device->info.multiprocessors, scratch, flops)
            : kz_launch_empty(gpu->stream));
}

kz_status kz_gpu_attach_timer(kz_gpu *gpu) {
    kz_device *device = &gpu->device;
    device->evict = evict;
    device->close_gate = close_gate;
    device->open_gate = open_gate;
    device->stamp = stamp;
    device->elapsed = elapsed;
    device->ceiling_copy = ceiling_copy;
    device->workload = workload;
    device->begin_trace = begin_trace;
    device->read_trace = read_trace;
    device->end_trace = end_trace;
    for (int i = 0; i < 2; i++)
        KZ_CUDA(cudaEventCreate(&gpu->stamps[i]));
    void *gate;
    KZ_CUDA(cudaHostAlloc(&gate, sizeof(kz_gate), cudaHostAllocMapped));
    gpu->gate = gate;
    gpu->gate->opened = gpu->gate->expired = 0;
    int64_t bytes = 2 * eviction_bytes(device);
    KZ_TRY(device->allocate(device, bytes, (void **)&gpu->eviction));
    return kz_gpu_status(cudaMemsetAsync(gpu->eviction, 0, (size_t)bytes, gpu->stream));
}
