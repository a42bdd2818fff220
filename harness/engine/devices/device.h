/* The one interface to the CPU and to a GPU. Everything above it is the same code on both, so the
 * whole harness is tested on a machine without a GPU. A process opens one device. */
#ifndef KZOO_DEVICE_H
#define KZOO_DEVICE_H

#include "devices/bounds.h"
#include "support/arrays.h"
#include "support/text.h"

#include <kzoo/variant.h>

/* `height` rows of `width` bytes, `pitch` bytes apart. */
typedef struct {
    char *start;
    int64_t width, height, pitch;
} kz_region;

static inline kz_region kz_span(void *start, int64_t bytes) {
    kz_region region = {(char *)start, bytes, 1, bytes};
    return region;
}

/* Makes two regions of one shape a single row, where neither has gaps. */
static inline void kz_flatten_regions(kz_region *a, kz_region *b) {
    if (a->width == 0 || (a->pitch == a->width && b->pitch == b->width)) {
        *a = kz_span(a->start, a->width * a->height);
        *b = kz_span(b->start, b->width * b->height);
    }
}

/* The bytes that differ. `first` counts along the rows, leaving out the gaps. */
typedef struct {
    int64_t count, first;
} kz_difference;

/* With a `b` that starts at NULL, `a` is compared with `byte`. */
typedef struct {
    kz_region a, b;
    uint8_t byte;
    kz_difference found;
} kz_region_pair;

enum { KZ_MOST_PAIRS = 128 };

/* Elements of `size` bytes, with the least and the greatest value for each in two dense arrays. */
typedef struct {
    kz_region region;
    const char *low, *high;
    int size;
} kz_ranged_region;

/* Orders the bits of a float of any size as its values are, with NaN beyond the infinities. No two
 * share a rank, so a range of one value serves every other type too. */
KZ_INLINE uint64_t kz_rank(uint64_t bits, int size) {
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return bits & sign ? ~bits & (sign - 1) : bits | sign;
}

/* A word's term in a digest. Terms are summed, so they can be taken in any order. */
KZ_INLINE uint64_t kz_digest_term(uint64_t word, int64_t position, int region) {
    uint64_t mixed = (word + (uint64_t)region) ^ (uint64_t)position * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U;
    return mixed ^ mixed >> 32;
}

/* The most that any kernel of a launch uses. All are -1 where that is unknown. */
typedef struct {
    int registers, spill_bytes, shared_bytes;
} kz_resources;

typedef struct {
    bool known;
    int sm_mhz, memory_mhz, temperature_c;
    int other_processes;  /* or -1, if the driver may not see them */
    uint64_t throttle;    /* NVML's reasons, less those that cost no speed */
    bool copies_unsteady; /* the timer's own evidence, which needs no driver */
} kz_readings;

/* The work behind the device's ceilings. */
typedef enum {
    KZ_WORK_EMPTY,
    KZ_WORK_FP32,
    KZ_WORK_TF32,
    KZ_WORK_BF16,
    KZ_WORK_FP16,
    KZ_WORK_FP8
} kz_workload;

/* A copy ceiling is the faster of the platform's copy and our own. */
typedef enum { KZ_COPY_PLATFORM, KZ_COPY_OURS, KZ_COPY_METHODS } kz_copy_method;

/* A workload gets this much scratch memory, full of ordinary floats of its type. */
enum { KZ_SCRATCH_BYTES = 192 << 20 };

/* A stamp, or a kernel, memcpy or memset that ran. Its name lasts until the tracing ends. */
typedef struct {
    enum { KZ_TRACED_START, KZ_TRACED_WORK, KZ_TRACED_STOP } kind;
    const char *name;
    uint64_t start_ns, end_ns;
    int registers, shared_bytes, threads;
    int64_t blocks;
} kz_traced;

typedef KZ_LIST(kz_traced) kz_trace;

/* The most that one can hold, and the shared memory that each block takes beyond its own. */
typedef struct {
    int threads, blocks, registers, shared_bytes, reserved_shared_bytes;
} kz_multiprocessor;

typedef struct kz_device kz_device;
typedef kz_status (*kz_launch)(void *closure);

/* Calls are queued in order, and return early, unless they give back data. */
struct kz_device {
    kz_device_info info;
    kz_context context;

    int64_t (*free_bytes)(kz_device *);
    kz_status (*allocate)(kz_device *, int64_t bytes, void **memory);
    void (*release)(kz_device *, void *memory);
    /* NULL on the CPU, whose memory is the host's. */
    kz_status (*upload)(kz_device *, void *to, const void *from, int64_t bytes);
    kz_status (*download)(kz_device *, void *to, const void *from, int64_t bytes);

    kz_status (*fill)(kz_device *, kz_region region, uint8_t byte);
    kz_status (*copy)(kz_device *, kz_region to, kz_region from);
    /* Takes up to KZ_MOST_PAIRS, since on a small case the wait costs more than the work. */
    kz_status (*compare)(kz_device *, kz_region_pair *pairs, int count);
    /* A 64-bit hash of the regions' bytes, comparable between calls on the same regions. */
    kz_status (*digest)(kz_device *, const kz_region *regions, int count, uint64_t *digest);
    /* The number of elements that lie outside their ranges. */
    kz_status (*count_outside)(kz_device *, const kz_ranged_region *, int count, int64_t *outside);
    /* The greatest kz_ratio_at of any element, or 0 if there is none. */
    kz_status (*worst_ratio)(kz_device *, const kz_bounded_output *, int count, double *worst);
    /* For all of the device's work. KZ_DEVICE_LOST if any of it faulted. It also undoes the
     * modes that a variant may have set, so that they do not reach the next one. */
    kz_status (*wait)(kz_device *);

    /* Leaves the cache full of clean lines that no case uses. */
    kz_status (*evict)(kz_device *);
    /* Holds back what is queued next, for a bounded time. Opening says whether it held throughout.
     * Both are NULL on a device with no queue. */
    kz_status (*close_gate)(kz_device *);
    bool (*open_gate)(kz_device *);
    /* Stamps the start (0) or the end (1) of an interval, to be read after a wait. The last start
     * and the first end after it count, so a launch can narrow the interval from inside. */
    kz_status (*stamp)(kz_device *, int which);
    kz_status (*elapsed)(kz_device *, double *microseconds);

    kz_status (*ceiling_copy)(kz_device *, kz_copy_method, void *to, const void *from,
                              int64_t bytes);
    /* KZ_UNSUPPORTED if the device has no such arithmetic. */
    kz_status (*workload)(kz_device *, kz_workload, void *scratch, double *flops);

    /* The rest are optional. */
    /* Frees the lines that a launch has asked the cache to keep. It may wait for the device. */
    kz_status (*unpin)(kz_device *);
    kz_status (*load_libraries)(kz_device *, unsigned libraries);
    /* Appends `,"name":"version"` for each library that is present. */
    void (*library_versions)(kz_device *, char *json, size_t size);
    /* Calls `launch` without running what it queues. KZ_FAILED if the work would go on after the
     * stream has finished. */
    kz_status (*inspect)(kz_device *, kz_launch launch, void *closure, kz_resources *);
    kz_readings (*sense)(kz_device *);
    /* What the whole card has used since some fixed time. */
    kz_status (*read_joules)(kz_device *, double *joules);
    /* Nothing may be timed while the device traces. Beginning gives KZ_UNSUPPORTED, with the
     * reason, if it cannot. Reading follows a wait, and gives what has run since the last reading,
     * in any order; free its items whatever it returns. Ending leaves the message as it is. */
    kz_status (*begin_trace)(kz_device *);
    kz_status (*read_trace)(kz_device *, kz_trace *);
    void (*end_trace)(kz_device *);
    kz_multiprocessor multiprocessor;
};

/* With no GPU, gives 0 and leaves the reason as the message. Fails if one will not start. */
kz_status kz_count_gpus(int *count);

kz_status kz_open_cpu(kz_device **opened);
kz_status kz_open_gpu(int index, kz_device **opened);

/* Ends the CPU's interval, with a length that the launch measured closer to its work. It replaces
 * whatever was stamped or set before. */
void kz_set_cpu_interval(double seconds);

#endif
