/* The model of the device at hand, spelled as the harness stores it. Each is asked for once. */
#include <kzoo/tuned.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#ifdef KZ_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { MOST_GPUS = 256, NAME_SIZE = 64 };

static char cpu_name[NAME_SIZE] = "CPU";

static void name_cpu(void) {
    static const char key[] = "model name";
    char line[512];
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0) {
            const char *rest = line + strlen(key) + strspn(line + strlen(key), ": \t");
            snprintf(cpu_name, NAME_SIZE, "%.*s", (int)strcspn(rest, "\n"), rest);
            break;
        }
    fclose(file);
}

#ifdef KZ_WITH_CUDA
static const char *gpu_name(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool known[MOST_GPUS];
    static char names[MOST_GPUS][NAME_SIZE];
    int gpu;
    if (cudaGetDevice(&gpu) != cudaSuccess || gpu >= MOST_GPUS)
        return "";
    if (known[gpu])
        return names[gpu];
    struct cudaDeviceProp card;
    pthread_mutex_lock(&lock);
    if (!known[gpu] && cudaGetDeviceProperties(&card, gpu) == cudaSuccess)
        snprintf(names[gpu], NAME_SIZE, "%.*s", NAME_SIZE - 1, card.name);
    known[gpu] = true;
    pthread_mutex_unlock(&lock);
    return names[gpu];
}
#else
static const char *gpu_name(void) {
    return "";
}
#endif

const char *kz_model_of(kz_device_kind device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (device != KZ_DEVICE_CPU)
        return gpu_name();
    pthread_once(&once, name_cpu);
    return cpu_name;
}
