/* CUPTI's header is not in every toolkit, and the library may be PyTorch's, of another version. So
 * the calls, and the leading fields of the records, which no version has moved, are declared by
 * hand. All calls return 0 on success. */
#include "devices/cupti.h"

#include "support/arrays.h"
#include "support/command.h"
#include "support/files.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { MEMCPY = 1, MEMSET = 2, CONCURRENT_KERNEL = 10, FORCED_FLUSH = 1, BUFFER_BYTES = 1 << 20 };

/* That of CUDA 12.6. An older one can crash a process that has used graphs, when it attaches again.
 */
enum { OLDEST_VERSION = 24 };

static const int kinds[] = {CONCURRENT_KERNEL, MEMCPY, MEMSET};

/* A memcpy or a memset has the same fields as far as `end`. */
typedef struct {
    uint32_t kind;
    uint16_t configuration, registers;
    uint32_t partitions[2];
    uint64_t start, end, completed;
    uint32_t device, context, stream;
    int32_t grid[3], block[3], static_shared, dynamic_shared;
    uint32_t local[2], correlation;
    int64_t grid_id;
    const char *name;
} record;

static void *library;

/* Calls a function of CUPTI's that has the given parameters; 1 if the library lacks it. */
#define CALL(name, parameters, ...)                                                                \
    (dlsym(library, name) ? ((int(*) parameters)dlsym(library, name))(__VA_ARGS__) : 1)

/* ---- Records, which may arrive on a thread of CUPTI's ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kz_trace arrived;
static bool incomplete;

static kz_traced traced_of(const record *r) {
    kz_traced t = {KZ_TRACED_WORK, r->kind == MEMCPY ? "memcpy" : "memset", r->start, r->end};
    if (r->kind != CONCURRENT_KERNEL)
        return t;
    t.name = r->name ? r->name : "unnamed";
    t.kind = strstr(t.name, "kzoo_clock_start")  ? KZ_TRACED_START
             : strstr(t.name, "kzoo_clock_stop") ? KZ_TRACED_STOP
                                                 : KZ_TRACED_WORK;
    t.registers = r->registers;
    t.shared_bytes = r->static_shared + r->dynamic_shared;
    t.threads = r->block[0] * r->block[1] * r->block[2];
    t.blocks = (int64_t)r->grid[0] * r->grid[1] * r->grid[2];
    return t;
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = calloc(1, BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    record *r = NULL;
    pthread_mutex_lock(&lock);
    while (CALL("cuptiActivityGetNextRecord", (uint8_t *, size_t, record **), buffer, used, &r) ==
           0)
        if (r->kind == CONCURRENT_KERNEL || r->kind == MEMCPY || r->kind == MEMSET)
            incomplete |= !r->start || r->end < r->start || KZ_ADD(&arrived, traced_of(r)) != KZ_OK;
    pthread_mutex_unlock(&lock);
    free(buffer);
}

/* Says whether the trace is whole. */
static bool collect(kz_trace *trace) {
    size_t dropped = 0;
    bool whole = CALL("cuptiActivityFlushAll", (uint32_t), FORCED_FLUSH) == 0;
    (void)CALL("cuptiActivityGetNumDroppedRecords", (void *, uint32_t, size_t *), NULL, 0,
               &dropped);
    pthread_mutex_lock(&lock);
    *trace = arrived;
    whole = whole && !incomplete && !dropped;
    arrived = (kz_trace){0};
    incomplete = false;
    pthread_mutex_unlock(&lock);
    return whole;
}

kz_status kz_read_cupti(kz_trace *trace) {
    return collect(trace) ? KZ_OK : kz_fail(KZ_UNSUPPORTED, "CUPTI lost some of its records");
}

/* ---- Attaching ---- */

/* Two copies in one process would both hook the driver, so PyTorch's comes first. */
static void *open_library(int cuda_major) {
    void *found = NULL;
    for (int major = 12; major <= cuda_major + 2 && !found; major++)
        found = dlopen(kz_format("libcupti.so.%d", major).text, RTLD_LAZY | RTLD_NOLOAD);
    kz_word name = kz_format("libcupti.so.%d", cuda_major);
    if (!found)
        found = dlopen(name.text, RTLD_LAZY);
    /* NVIDIA's own installer keeps it off the library path. */
    const char *toolkit = kz_variable("CUDA_HOME", "/usr/local/cuda");
    return found ? found
                 : dlopen(kz_join(kz_join(toolkit, "extras/CUPTI/lib64").text, name.text).text,
                          RTLD_LAZY);
}

/* NVIDIA's tools enter a process through these. */
static bool is_watched(void) {
    static const char *const names[] = {"CUDA_INJECTION64_PATH", "NV_NSIGHT_INJECTION_PORT_BASE",
                                        "NV_COMPUTE_PROFILER_PERFWORKS_DIR",
                                        "NV_SANITIZER_INJECTION_PORT_BASE",
                                        "NSYS_PROFILING_SESSION_ID"};
    for (int i = 0; i < KZ_COUNT(names); i++)
        if (*kz_variable(names[i], ""))
            return true;
    return false;
}

static void *subscriber;

static void ignore(void *closure, int domain, uint32_t call, const void *data) {}

kz_status kz_attach_cupti(int cuda_major) {
    const char *named = kz_variable("KZOO_CUPTI", "");
    uint32_t version = 0;
    if (strcmp(named, "0") == 0)
        return kz_fail(KZ_UNSUPPORTED, "KZOO_CUPTI is 0");
    if (is_watched())
        return kz_fail(KZ_UNSUPPORTED, "a profiler or a sanitizer is watching the GPU");
    if (!library)
        library = *named ? dlopen(named, RTLD_LAZY) : open_library(cuda_major);
    if (!library)
        return *named ? kz_fail(KZ_UNSUPPORTED, "KZOO_CUPTI: %s", dlerror())
                      : kz_fail(KZ_UNSUPPORTED,
                                "libcupti.so.%d is not on the library path; KZOO_CUPTI can name it",
                                cuda_major);
    if (CALL("cuptiGetVersion", (uint32_t *), &version) != 0 || version < OLDEST_VERSION)
        return kz_fail(KZ_UNSUPPORTED, "CUPTI is older than that of CUDA 12.6");
    /* No callback is wanted. Subscribing is how CUPTI's clients keep out of each other's way. */
    int error =
        CALL("cuptiSubscribe", (void **, __typeof__(&ignore), void *), &subscriber, ignore, NULL);
    if (error)
        return kz_fail(KZ_UNSUPPORTED,
                       "CUPTI refuses (error %d), as it does once PyTorch's profiler has it",
                       error);
    error = CALL("cuptiActivityRegisterCallbacks",
                 (__typeof__(&give_buffer), __typeof__(&take_buffer)), give_buffer, take_buffer);
    for (int i = 0; i < KZ_COUNT(kinds) && !error; i++)
        error = CALL("cuptiActivityEnable", (int), kinds[i]);
    if (!error)
        return KZ_OK;
    kz_detach_cupti();
    return kz_fail(KZ_UNSUPPORTED, "CUPTI cannot trace this GPU (error %d)", error);
}

void kz_detach_cupti(void) {
    kz_trace rest;
    for (int i = 0; i < KZ_COUNT(kinds); i++)
        (void)CALL("cuptiActivityDisable", (int), kinds[i]);
    collect(&rest);
    free(rest.items);
    (void)CALL("cuptiUnsubscribe", (void *), subscriber);
    (void)CALL("cuptiFinalize", (void), );
}
