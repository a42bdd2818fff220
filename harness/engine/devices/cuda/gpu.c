/* Finding and opening a CUDA device. kzoo never changes a card's settings. */
#include "devices/cuda/gpu.h"

#include <glob.h>
#include <stdlib.h>

kz_status kz_gpu_status(cudaError_t error) {
    if (error == cudaSuccess)
        return KZ_OK;
    cudaGetLastError();
    return kz_fail(error == cudaErrorMemoryAllocation ? KZ_NO_MEMORY : KZ_DEVICE_LOST, "CUDA: %s",
                   cudaGetErrorString(error));
}

/* A container keeps the host's numbers, so the first need not be 0. */
static bool has_device_node(void) {
    glob_t nodes;
    bool found = glob("/dev/nvidia[0-9]*", 0, NULL, &nodes) == 0;
    globfree(&nodes);
    return found;
}

kz_status kz_count_gpus(int *count) {
    cudaError_t error = cudaGetDeviceCount(count);
    if (error == cudaSuccess && *count > 0)
        return KZ_OK;
    *count = 0;
    int driver = 0;
    cudaDriverGetVersion(&driver);
    bool none_found = error == cudaSuccess || error == cudaErrorNoDevice;
    bool no_driver = driver == 0 || error == cudaErrorStubLibrary;
    if (none_found && getenv("CUDA_VISIBLE_DEVICES"))
        kz_set_message("CUDA_VISIBLE_DEVICES hides them all");
    else if ((none_found || no_driver) && !has_device_node())
        kz_set_message(no_driver ? "there is no NVIDIA driver" : "the driver finds none");
    else
        return kz_fail(KZ_ENVIRONMENT, "a GPU is present, but CUDA will not start: %s",
                       cudaGetErrorString(error));
    return KZ_OK;
}

static kz_word version_text(int version) {
    return kz_format("CUDA %d.%d", version / 1000, version % 1000 / 10);
}

static kz_status describe(int index, kz_device *device) {
    struct cudaDeviceProp card;
    int driver;
    KZ_CUDA(cudaGetDeviceProperties(&card, index));
    KZ_CUDA(cudaDriverGetVersion(&driver));
    device->multiprocessor =
        (kz_multiprocessor){card.maxThreadsPerMultiProcessor, card.maxBlocksPerMultiProcessor,
                            card.regsPerMultiprocessor, (int)card.sharedMemPerMultiprocessor,
                            (int)card.reservedSharedMemPerBlock};
    device->info = (kz_device_info){.index = index,
                                    .kind = KZ_DEVICE_CUDA,
                                    .name = kz_format("%s", card.name),
                                    .uuid = kz_format("GPU-%s", kz_uuid_text(card.uuid.bytes).text),
                                    .driver = version_text(driver),
                                    .toolkit = {KZ_TOOLKIT},
                                    .ecc = kz_format("%s", card.ECCEnabled ? "on" : "off"),
                                    .capability = 10 * card.major + card.minor,
                                    .multiprocessors = card.multiProcessorCount,
                                    .memory_bytes = (int64_t)card.totalGlobalMem,
                                    .cache_bytes = card.l2CacheSize};
    return KZ_OK;
}

static kz_status wait(kz_device *device) {
    KZ_CUDA(cudaDeviceSynchronize());
    kz_gpu_reset_libraries(kz_gpu_of(device));
    /* A launch that was refused, by a variant that did not look. */
    cudaError_t refused = cudaGetLastError();
    KZ_TRY(kz_gpu_reset_persistence(kz_gpu_of(device)));
    return refused == cudaSuccess ? KZ_OK : kz_fail(KZ_FAILED, "%s", cudaGetErrorString(refused));
}

static kz_readings sense(kz_device *device) {
    return kz_nvml_sense(kz_gpu_of(device)->nvml);
}

static kz_status read_joules(kz_device *device, double *joules) {
    return kz_nvml_joules(kz_gpu_of(device)->nvml, joules);
}

static kz_status start(kz_gpu *gpu, int index) {
    kz_device *device = &gpu->device;
    KZ_TRY(describe(index, device));
    KZ_CUDA(cudaSetDevice(index));
    /* Not ordered with the default stream, so that work put there by mistake is found out. */
    KZ_CUDA(cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking));
    device->context = (kz_context){.size = sizeof(kz_context),
                                   .device = KZ_DEVICE_CUDA,
                                   .capability = device->info.capability,
                                   .multiprocessors = device->info.multiprocessors,
                                   .stream = gpu->stream};
    device->wait = wait;
    device->sense = sense;
    device->read_joules = read_joules;
    device->inspect = kz_gpu_inspect;
    gpu->nvml = kz_nvml_attach(&device->info);
    kz_gpu_attach_libraries(gpu);
    kz_gpu_attach_persistence(gpu);
    if (kz_load_region_kernels() == cudaErrorNoKernelImageForDevice)
        return kz_fail(KZ_ENVIRONMENT, "this build has no code for it; make ARCH=%d",
                       device->info.capability);
    KZ_TRY(kz_gpu_attach_memory(gpu));
    return kz_gpu_attach_timer(gpu);
}

kz_status kz_open_gpu(int index, kz_device **opened) {
    static kz_gpu gpu;
    gpu = (kz_gpu){0};
    if (start(&gpu, index) != KZ_OK)
        return kz_fail(KZ_ENVIRONMENT, "GPU %d will not start: %s", index, kz_message());
    *opened = &gpu.device;
    return KZ_OK;
}
