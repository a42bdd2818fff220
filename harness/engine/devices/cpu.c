/* The CPU as a device. It has no queue: every call is done when it returns. */
#include "devices/device.h"

#include "support/host.h"

#include <fenv.h>
#include <kzoo/tuned.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIECE = 64 << 10, CACHE_LINE = 64 };

static struct {
    kz_device device;
    double stamps[2];
    bool running; /* between the stamps */
    char *eviction;
    volatile double sink; /* keeps results that nothing else reads */
} cpu;

static int64_t free_bytes(kz_device *device) {
    return kz_host_free_bytes();
}

static kz_status allocate(kz_device *device, int64_t bytes, void **memory) {
    return kz_host_allocate(bytes, memory);
}

static void release(kz_device *device, void *memory) {
    free(memory);
}

/* Regions are shared among the threads in pieces of one row each. */
typedef struct {
    int64_t row, column;
    size_t bytes;
} piece;

static int64_t piece_count(kz_region region) {
    return region.height * kz_divide_up(region.width, PIECE);
}

static piece piece_at(kz_region region, int64_t index) {
    int64_t per_row = kz_divide_up(region.width, PIECE), column = index % per_row * PIECE;
    return (piece){index / per_row, column, (size_t)kz_min(PIECE, region.width - column)};
}

static char *address(kz_region region, piece p) {
    return region.start + p.row * region.pitch + p.column;
}

static bool is_large(kz_region region) {
    return region.width * region.height > INT64_C(4) * PIECE;
}

static kz_status fill(kz_device *device, kz_region region, uint8_t byte) {
    kz_region same = region;
    kz_flatten_regions(&region, &same);
#pragma omp parallel for schedule(static) if (is_large(region))
    for (int64_t i = 0; i < piece_count(region); i++) {
        piece p = piece_at(region, i);
        memset(address(region, p), byte, p.bytes);
    }
    return KZ_OK;
}

static kz_status copy(kz_device *device, kz_region to, kz_region from) {
    kz_flatten_regions(&to, &from);
#pragma omp parallel for schedule(static) if (is_large(to))
    for (int64_t i = 0; i < piece_count(to); i++) {
        piece p = piece_at(to, i);
        memcpy(address(to, p), address(from, p), p.bytes);
    }
    return KZ_OK;
}

static kz_difference difference_of(kz_region a, kz_region b, uint8_t byte) {
    static char constant[PIECE];
    if (!b.start) {
        b = (kz_region){NULL, a.width, a.height, a.pitch};
        memset(constant, byte, sizeof constant);
    }
    kz_flatten_regions(&a, &b);
    int64_t count = 0, first = INT64_MAX;
#pragma omp parallel for schedule(static) reduction(+ : count)                                     \
    reduction(min : first) if (is_large(a))
    for (int64_t i = 0; i < piece_count(a); i++) {
        piece p = piece_at(a, i);
        const char *left = address(a, p), *right = b.start ? address(b, p) : constant;
        if (memcmp(left, right, p.bytes) == 0)
            continue;
        for (size_t j = 0; j < p.bytes; j++)
            if (left[j] != right[j]) {
                count++;
                first = kz_min(first, p.row * a.width + p.column + (int64_t)j);
            }
    }
    return (kz_difference){count, count ? first : 0};
}

static kz_status compare(kz_device *device, kz_region_pair *pairs, int count) {
    for (kz_region_pair *c = pairs; c < pairs + count; c++)
        c->found = difference_of(c->a, c->b, c->byte);
    return KZ_OK;
}

static uint64_t digest_piece(const char *bytes, size_t count, int64_t position, int region) {
    uint64_t sum = 0, word;
    size_t at = 0;
    for (; at + sizeof word <= count; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        sum += kz_digest_term(word, position + (int64_t)at, region);
    }
    for (; at < count; at++)
        sum += kz_digest_term((unsigned char)bytes[at], position + (int64_t)at, region);
    return sum;
}

static kz_status digest(kz_device *device, const kz_region *regions, int count, uint64_t *result) {
    uint64_t sum = 0;
    for (int r = 0; r < count; r++) {
        kz_region region = regions[r], same = region;
        kz_flatten_regions(&region, &same);
#pragma omp parallel for schedule(static) reduction(+ : sum) if (is_large(region))
        for (int64_t i = 0; i < piece_count(region); i++) {
            piece p = piece_at(region, i);
            sum += digest_piece(address(region, p), p.bytes, p.row * region.width + p.column, r);
        }
    }
    *result = sum;
    return KZ_OK;
}

static uint64_t rank_at(const char *element, int size) {
    uint64_t bits = 0;
    for (int i = 0; i < size; i++)
        bits |= (uint64_t)(unsigned char)element[i] << 8 * i;
    return kz_rank(bits, size);
}

static kz_status count_outside(kz_device *device, const kz_ranged_region *ranged, int count,
                               int64_t *outside) {
    int64_t sum = 0;
    for (const kz_ranged_region *r = ranged; r < ranged + count; r++) {
#pragma omp parallel for schedule(static) reduction(+ : sum) if (is_large(r->region))
        for (int64_t i = 0; i < piece_count(r->region); i++) {
            piece p = piece_at(r->region, i);
            const char *got = address(r->region, p);
            int64_t dense = p.row * r->region.width + p.column;
            for (int64_t at = 0; at < (int64_t)p.bytes; at += r->size) {
                uint64_t rank = rank_at(got + at, r->size);
                sum += rank < rank_at(r->low + dense + at, r->size) ||
                       rank > rank_at(r->high + dense + at, r->size);
            }
        }
    }
    *outside = sum;
    return KZ_OK;
}

static kz_status worst_ratio(kz_device *device, const kz_bounded_output *outputs, int count,
                             double *worst) {
    double most = 0;
    for (const kz_bounded_output *o = outputs; o < outputs + count; o++) {
#pragma omp parallel for schedule(static) reduction(max : most) if (o->count > PIECE)
        for (int64_t i = 0; i < o->count; i++)
            most = fmax(most, kz_ratio_at(o, i));
    }
    *worst = most;
    return KZ_OK;
}

/* The rounding and flush-to-zero modes belong to each thread. */
static kz_status wait(kz_device *device) {
#pragma omp parallel
    fesetenv(FE_DFL_ENV);
    return KZ_OK;
}

/* Reading twice the last-level cache writes back its dirty lines and leaves clean ones. */
static kz_status evict(kz_device *device) {
    int64_t bytes = 2 * device->info.cache_bytes, sum = 0;
    if (!cpu.eviction) {
        KZ_TRY(kz_host_allocate(bytes, (void **)&cpu.eviction));
        KZ_TRY(fill(device, kz_span(cpu.eviction, bytes), 1));
    }
#pragma omp parallel for schedule(static) reduction(+ : sum)
    for (int64_t at = 0; at < bytes; at += CACHE_LINE)
        sum += cpu.eviction[at];
    cpu.sink = (double)sum;
    return KZ_OK;
}

static kz_status stamp(kz_device *device, int which) {
    if (which == 0 || cpu.running)
        cpu.stamps[which] = kz_seconds();
    cpu.running = which == 0;
    return KZ_OK;
}

void kz_set_cpu_interval(double seconds) {
    cpu.stamps[0] = 0;
    cpu.stamps[1] = seconds;
    cpu.running = false;
}

static kz_status elapsed(kz_device *device, double *microseconds) {
    *microseconds = (cpu.stamps[1] - cpu.stamps[0]) * 1e6;
    return KZ_OK;
}

static kz_status ceiling_copy(kz_device *device, kz_copy_method method, void *to, const void *from,
                              int64_t bytes) {
    if (method == KZ_COPY_PLATFORM) {
        memcpy(to, from, (size_t)bytes);
        return KZ_OK;
    }
    int64_t threads = device->info.multiprocessors;
    int64_t share = kz_divide_up(bytes, threads * CACHE_LINE) * CACHE_LINE;
#pragma omp parallel for schedule(static)
    for (int64_t t = 0; t < threads; t++)
        if (t * share < bytes)
            memcpy((char *)to + t * share, (const char *)from + t * share,
                   (size_t)kz_min(share, bytes - t * share));
    return KZ_OK;
}

enum { LANES = 96, STEPS = 200000 }; /* twelve AVX registers: enough to cover the latency */

KZ_WIDE_SIMD static float multiply_and_add(float factor) {
    float lanes[LANES], sum = 0;
    for (int i = 0; i < LANES; i++)
        lanes[i] = (float)i;
    for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 96
        for (int i = 0; i < LANES; i++)
            lanes[i] = lanes[i] * factor + 1;
    for (int i = 0; i < LANES; i++)
        sum += lanes[i];
    return sum;
}

static kz_status workload(kz_device *device, kz_workload work, void *scratch, double *flops) {
    *flops = 0;
    if (work > KZ_WORK_FP32)
        return kz_fail(KZ_UNSUPPORTED, "a CPU has no TF32");
    if (work == KZ_WORK_FP32) {
        int threads = device->info.multiprocessors;
        double sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum)
        for (int t = 0; t < threads; t++)
            sum += multiply_and_add(1 / (float)(t + 2));
        cpu.sink = sum;
        *flops = 2.0 * LANES * STEPS * threads;
    }
    return KZ_OK;
}

/* The number that starts a file about one of a processor's caches, or -1. */
static int64_t cache_fact(int processor, int level, const char *file) {
    char path[128] = "";
    kz_word word;
    kz_append(path, sizeof path, "/sys/devices/system/cpu/cpu%d/cache/index%d/%s", processor, level,
              file);
    return kz_read_field(path, "", &word) ? strtoll(word.text, NULL, 10) : -1;
}

/* The sum of the last-level caches, each counted at the first processor that shares it. In a
 * virtual machine, sysconf gives the whole socket's. */
static int64_t cache_bytes(void) {
    const int64_t unknown = 32 << 20;
    int64_t bytes = 0, processors = sysconf(_SC_NPROCESSORS_CONF);
    for (int level = 3; level >= 2 && bytes <= 0; level--)
        for (int processor = 0; processor < processors; processor++)
            if (cache_fact(processor, level, "shared_cpu_list") == processor)
                bytes += kz_max(cache_fact(processor, level, "size"), 0) * 1024;
    return bytes > 0 ? bytes : unknown;
}

static int thread_count(void) {
    int count = 0;
#pragma omp parallel reduction(+ : count)
    count++;
    return count;
}

static kz_device_info describe(void) {
    return (kz_device_info){.index = KZ_CPU_INDEX,
                            .kind = KZ_DEVICE_CPU,
                            .name = kz_format("%s", kz_model_of(KZ_DEVICE_CPU)),
                            .uuid = kz_format("CPU-%s", kz_host_name().text),
                            .multiprocessors = thread_count(),
                            .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                            .cache_bytes = cache_bytes()};
}

kz_status kz_open_cpu(kz_device **opened) {
    cpu.device = (kz_device){.info = describe(),
                             .context = {.size = sizeof(kz_context),
                                         .device = KZ_DEVICE_CPU,
                                         .multiprocessors = thread_count()},
                             .free_bytes = free_bytes,
                             .allocate = allocate,
                             .release = release,
                             .fill = fill,
                             .copy = copy,
                             .compare = compare,
                             .digest = digest,
                             .count_outside = count_outside,
                             .worst_ratio = worst_ratio,
                             .wait = wait,
                             .evict = evict,
                             .stamp = stamp,
                             .elapsed = elapsed,
                             .ceiling_copy = ceiling_copy,
                             .workload = workload};
    *opened = &cpu.device;
    return KZ_OK;
}
