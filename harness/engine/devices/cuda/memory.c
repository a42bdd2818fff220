/* A GPU's memory: allocation, transfers, and work on regions. */
#include "devices/cuda/gpu.h"

#include "support/host.h"

static int64_t free_bytes(kz_device *device) {
    size_t available = 0, total = 0;
    cudaMemGetInfo(&available, &total);
    return (int64_t)available;
}

static kz_status allocate(kz_device *device, int64_t bytes, void **memory) {
    *memory = NULL;
    kz_status status = kz_gpu_status(cudaMalloc(memory, (size_t)kz_max(bytes, 1)));
    if (status == KZ_NO_MEMORY)
        return kz_fail(status, "could not allocate %s of GPU memory, with %s free",
                       kz_bytes_text((double)bytes).text,
                       kz_bytes_text((double)free_bytes(device)).text);
    return status;
}

static void release(kz_device *device, void *memory) {
    cudaFree(memory);
}

/* Transfers pass through two pinned buffers in turn. The driver would do the same for pageable
 * memory, but with one thread doing the host's copy. */
static int64_t piece_bytes(int64_t piece, int64_t bytes) {
    return kz_min(KZ_STAGING_BYTES, bytes - piece * KZ_STAGING_BYTES);
}

static kz_status upload(kz_device *device, void *to, const void *from, int64_t bytes) {
    kz_gpu *gpu = kz_gpu_of(device);
    for (int64_t piece = 0; piece < kz_divide_up(bytes, KZ_STAGING_BYTES); piece++) {
        int64_t turn = piece % 2, at = piece * KZ_STAGING_BYTES, size = piece_bytes(piece, bytes);
        KZ_CUDA(cudaEventSynchronize(gpu->staged[turn]));
        kz_host_copy(gpu->staging[turn], (const char *)from + at, size);
        KZ_CUDA(cudaMemcpyAsync((char *)to + at, gpu->staging[turn], (size_t)size,
                                cudaMemcpyHostToDevice, gpu->stream));
        KZ_CUDA(cudaEventRecord(gpu->staged[turn], gpu->stream));
    }
    return KZ_OK;
}

static kz_status download(kz_device *device, void *to, const void *from, int64_t bytes) {
    kz_gpu *gpu = kz_gpu_of(device);
    int64_t pieces = kz_divide_up(bytes, KZ_STAGING_BYTES);
    for (int64_t next = 0; next <= pieces; next++) {
        if (next < pieces) {
            KZ_CUDA(cudaMemcpyAsync(
                gpu->staging[next % 2], (const char *)from + next * KZ_STAGING_BYTES,
                (size_t)piece_bytes(next, bytes), cudaMemcpyDeviceToHost, gpu->stream));
            KZ_CUDA(cudaEventRecord(gpu->staged[next % 2], gpu->stream));
        }
        int64_t last = next - 1;
        if (last >= 0) {
            KZ_CUDA(cudaEventSynchronize(gpu->staged[last % 2]));
            kz_host_copy((char *)to + last * KZ_STAGING_BYTES, gpu->staging[last % 2],
                         piece_bytes(last, bytes));
        }
    }
    return KZ_OK;
}

static kz_status fill(kz_device *device, kz_region region, uint8_t byte) {
    return kz_gpu_status(kz_launch_set(kz_gpu_of(device)->stream, region, (kz_region){0}, byte));
}

static kz_status copy(kz_device *device, kz_region to, kz_region from) {
    return kz_gpu_status(kz_launch_set(kz_gpu_of(device)->stream, to, from, 0));
}

static kz_status clear_tallies(kz_gpu *gpu, int count) {
    return kz_gpu_status(
        cudaMemsetAsync(gpu->tallies, 0, (size_t)count * sizeof(kz_tally), gpu->stream));
}

static kz_status read_tallies(kz_gpu *gpu, kz_tally *tallies, int count) {
    KZ_CUDA(cudaMemcpyAsync(tallies, gpu->tallies, (size_t)count * sizeof(kz_tally),
                            cudaMemcpyDeviceToHost, gpu->stream));
    return kz_gpu_status(cudaStreamSynchronize(gpu->stream));
}

static kz_status compare(kz_device *device, kz_region_pair *pairs, int count) {
    kz_gpu *gpu = kz_gpu_of(device);
    kz_tally tallies[KZ_MOST_PAIRS];
    if (count == 0)
        return KZ_OK;
    KZ_TRY(clear_tallies(gpu, count));
    for (int i = 0; i < count; i++) {
        const kz_region_pair *c = &pairs[i];
        KZ_CUDA(kz_launch_compare(gpu->stream, c->a, c->b, c->byte, &gpu->tallies[i]));
    }
    KZ_TRY(read_tallies(gpu, tallies, count));
    for (int i = 0; i < count; i++) {
        kz_tally t = tallies[i];
        pairs[i].found =
            (kz_difference){(int64_t)t.count, t.count ? (int64_t)~t.inverted_first : 0};
    }
    return KZ_OK;
}

static kz_status digest(kz_device *device, const kz_region *regions, int count, uint64_t *result) {
    kz_gpu *gpu = kz_gpu_of(device);
    kz_tally tally;
    KZ_TRY(clear_tallies(gpu, 1));
    for (int r = 0; r < count; r++)
        KZ_CUDA(kz_launch_digest(gpu->stream, regions[r], r, gpu->tallies));
    KZ_TRY(read_tallies(gpu, &tally, 1));
    *result = tally.count;
    return KZ_OK;
}

static kz_status count_outside(kz_device *device, const kz_ranged_region *ranged, int count,
                               int64_t *outside) {
    kz_gpu *gpu = kz_gpu_of(device);
    kz_tally tally;
    KZ_TRY(clear_tallies(gpu, 1));
    for (int r = 0; r < count; r++)
        KZ_CUDA(kz_launch_count_outside(gpu->stream, ranged[r], gpu->tallies));
    KZ_TRY(read_tallies(gpu, &tally, 1));
    *outside = (int64_t)tally.count;
    return KZ_OK;
}

static kz_status worst_ratio(kz_device *device, const kz_bounded_output *outputs, int count,
                             double *worst) {
    kz_gpu *gpu = kz_gpu_of(device);
    kz_tally tally;
    KZ_TRY(clear_tallies(gpu, 1));
    for (int o = 0; o < count; o++)
        KZ_CUDA(kz_launch_worst_ratio(gpu->stream, outputs[o], gpu->tallies));
    KZ_TRY(read_tallies(gpu, &tally, 1));
    memcpy(worst, &tally.count, sizeof *worst);
    return KZ_OK;
}

kz_status kz_gpu_attach_memory(kz_gpu *gpu) {
    kz_device *device = &gpu->device;
    device->free_bytes = free_bytes;
    device->allocate = allocate;
    device->release = release;
    device->upload = upload;
    device->download = download;
    device->fill = fill;
    device->copy = copy;
    device->compare = compare;
    device->digest = digest;
    device->count_outside = count_outside;
    device->worst_ratio = worst_ratio;
    for (int i = 0; i < 2; i++) {
        KZ_CUDA(cudaMallocHost((void **)&gpu->staging[i], KZ_STAGING_BYTES));
        KZ_CUDA(cudaEventCreateWithFlags(&gpu->staged[i], cudaEventDisableTiming));
    }
    return allocate(device, KZ_MOST_PAIRS * sizeof(kz_tally), (void **)&gpu->tallies);
}
