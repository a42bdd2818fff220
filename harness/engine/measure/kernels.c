#include "measure/kernels.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 5 };

/* ---- Names ---- */

/* NULL for a symbol that is not C++. Free the result. */
static char *demangle(const char *symbol) {
    static char *(*function)(const char *, char *, size_t *, int *);
    void *runtime = function ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY);
    if (runtime)
        *(void **)&function = dlsym(runtime, "__cxa_demangle");
    int status;
    return function && kz_starts_with(symbol, "_Z") ? function(symbol, NULL, NULL, &status) : NULL;
}

static void erase_all(char *text, const char *part) {
    size_t length = strlen(part);
    while ((text = strstr(text, part)))
        memmove(text, text + length, strlen(text + length) + 1);
}

static void cut_parameters(char *text) {
    if (!kz_ends_with(text, ")"))
        return;
    int depth = 0;
    for (size_t i = strlen(text); i-- > 0;) {
        depth += (text[i] == ')') - (text[i] == '(');
        if (depth == 0) {
            text[i] = '\0';
            return;
        }
    }
}

void kz_name_kernel(const char *symbol, char name[KZ_KERNEL_NAME_SIZE]) {
    char *plain = demangle(symbol);
    if (plain) {
        erase_all(plain, "(anonymous namespace)::");
        cut_parameters(plain);
        symbol = plain + (kz_starts_with(plain, "void ") ? strlen("void ") : 0);
    }
    name[0] = '\0';
    kz_append(name, KZ_KERNEL_NAME_SIZE, "%s", symbol);
    /* Templates often differ only near their ends, so a name that is cut gets a hash of it all. */
    if (strlen(symbol) >= KZ_KERNEL_NAME_SIZE) {
        uint64_t hash = 0;
        for (int64_t i = 0; symbol[i]; i++)
            hash += kz_digest_term((uint8_t)symbol[i], i, 0);
        name[KZ_KERNEL_NAME_SIZE - sizeof "...12345678"] = '\0';
        kz_append(name, KZ_KERNEL_NAME_SIZE, "...%08x", (unsigned)hash);
    }
    for (char *c = name; *c; c++) /* it is stored and printed, and a cut may split a character */
        if (*c < ' ' || *c > '~')
            *c = '?';
    free(plain);
}

/* ---- Occupancy ---- */

static int64_t round_up(int64_t value, int64_t unit) {
    return kz_divide_up(value, unit) * unit;
}

/* A warp's registers come in units, from one of the multiprocessor's four parts. */
double kz_occupancy(const kz_multiprocessor *limits, const kz_traced *kernel) {
    enum { WARP = 32, PARTS = 4, REGISTER_UNIT = 256, SHARED_UNIT = 128 };
    if (limits->threads == 0 || kernel->threads == 0)
        return 0;
    int64_t warps = kz_divide_up(kernel->threads, WARP), most_warps = limits->threads / WARP;
    int64_t registers = round_up(kz_max(kernel->registers, 1) * WARP, REGISTER_UNIT);
    int64_t shared = round_up(kernel->shared_bytes + limits->reserved_shared_bytes, SHARED_UNIT);
    int64_t blocks = kz_min(limits->blocks, most_warps / warps);
    blocks = kz_min(blocks, limits->registers / PARTS / registers * PARTS / warps);
    if (shared > 0)
        blocks = kz_min(blocks, limits->shared_bytes / shared);
    return (double)(blocks * warps) / (double)most_warps;
}

/* ---- Summing a trace ---- */

typedef struct {
    kz_kernel kernel;
    const char *symbol;
    uint64_t longest_ns;
    float times_us[MOST_SAMPLES];
    int launches[MOST_SAMPLES];
} tally;

typedef struct {
    const kz_multiprocessor *limits;
    KZ_LIST(tally) kernels;
    float totals_us[MOST_SAMPLES];
} tallies;

/* Naming is slow, and CUPTI gives each launch of a kernel the same pointer. */
static kz_status find_tally(tallies *all, const char *symbol, tally **found) {
    tally added = {.symbol = symbol};
    int i = 0;
    while (i < all->kernels.count && all->kernels.items[i].symbol != symbol)
        i++;
    if (i == all->kernels.count) {
        kz_name_kernel(symbol, added.kernel.name);
        i = 0;
        while (i < all->kernels.count &&
               strcmp(all->kernels.items[i].kernel.name, added.kernel.name) != 0)
            i++;
    }
    if (i == all->kernels.count)
        KZ_TRY(KZ_ADD(&all->kernels, added));
    *found = &all->kernels.items[i];
    return KZ_OK;
}

/* A chained kernel starts early, and waits for the one before it. So time in which two overlap goes
 * to the one that began first, and the kernels' times add up to the device's. */
static kz_status add_sample(tallies *all, int sample, const kz_traced *first,
                            const kz_traced *end) {
    uint64_t covered = 0;
    for (const kz_traced *t = first; t < end; t++) {
        tally *own;
        KZ_TRY(find_tally(all, t->name, &own));
        uint64_t from = t->start_ns > covered ? t->start_ns : covered;
        uint64_t own_ns = t->end_ns > from ? t->end_ns - from : 0;
        covered = from + own_ns;
        own->launches[sample]++;
        own->times_us[sample] += (float)own_ns / 1000;
        all->totals_us[sample] += (float)own_ns / 1000;
        if (own_ns < own->longest_ns)
            continue;
        own->longest_ns = own_ns;
        own->kernel.registers = t->registers;
        own->kernel.shared_bytes = t->shared_bytes;
        own->kernel.threads = t->threads;
        own->kernel.blocks = t->blocks;
        own->kernel.occupancy = kz_occupancy(all->limits, t);
    }
    return KZ_OK;
}

/* Some clocks tick only each microsecond, so of two that start together, the stamps go outside. */
static int by_start(const void *left, const void *right) {
    const kz_traced *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind
                              : (a->end_ns > b->end_ns) - (a->end_ns < b->end_ns);
}

/* As with the clock, an interval runs from the last start to the first stop after it. */
static kz_status add_samples(tallies *all, const kz_trace *trace, int samples) {
    const kz_traced *stop = NULL;
    for (int i = trace->count - 1; i >= 0 && samples > 0; i--) {
        const kz_traced *t = &trace->items[i];
        if (t->kind == KZ_TRACED_START && stop)
            KZ_TRY(add_sample(all, --samples, t + 1, stop));
        if (t->kind != KZ_TRACED_WORK)
            stop = t->kind == KZ_TRACED_STOP ? t : NULL;
    }
    return samples == 0 ? KZ_OK : kz_fail(KZ_UNSUPPORTED, "the trace lacks some launches");
}

static kz_kernel take_shortest(tallies *all) {
    tally *items = all->kernels.items, *shortest = items, *end = items + all->kernels.count--;
    for (tally *t = items; t < end; t++)
        shortest = t->kernel.time_us < shortest->kernel.time_us ? t : shortest;
    kz_kernel taken = shortest->kernel;
    memmove(shortest, shortest + 1, (size_t)(end - shortest - 1) * sizeof *shortest);
    return taken;
}

static void list_kernels(tallies *all, int samples, kz_kernel_list *kernels) {
    for (int i = 0; i < all->kernels.count; i++) {
        tally *t = &all->kernels.items[i];
        t->kernel.time_us = kz_summarize(t->times_us, samples).median;
        for (int sample = 0; sample < samples; sample++)
            t->kernel.launches = (int)kz_max(t->kernel.launches, t->launches[sample]);
    }
    kz_kernel others = {"(others)"};
    while (all->kernels.count + (others.launches > 0) > KZ_MAX_KERNELS) {
        kz_kernel shortest = take_shortest(all);
        others.launches += shortest.launches;
        others.time_us += shortest.time_us;
    }
    for (int i = 0; i < all->kernels.count; i++)
        kernels->items[kernels->count++] = all->kernels.items[i].kernel;
    if (others.launches > 0)
        kernels->items[kernels->count++] = others;
    kernels->total_us = kz_summarize(all->totals_us, samples).median;
}

kz_status kz_summarize_trace(kz_trace *trace, int samples, const kz_multiprocessor *limits,
                             kz_kernel_list *kernels) {
    tallies all = {limits};
    *kernels = (kz_kernel_list){0};
    samples = (int)kz_min(samples, MOST_SAMPLES);
    KZ_SORT(trace, by_start);
    kz_status status = add_samples(&all, trace, samples);
    if (status == KZ_OK)
        list_kernels(&all, samples, kernels);
    free(all.kernels.items);
    return status;
}

/* ---- Sampling ---- */

/* The tracer may wait for the device when it first meets a kernel, so the first sample has no gate.
 * It counts only for a launch that is too long to repeat. */
kz_status kz_time_kernels(kz_device *device, const kz_timed *timed, kz_mode mode,
                          kz_kernel_list *kernels) {
    const double budget_us = 10000;
    int repeats = (int)fmin(MOST_SAMPLES, budget_us / fmax(timed->timing.summary.median, 1));
    bool gated = timed->timing.gated;
    KZ_TRY(kz_sample_apart(device, timed, mode, &(bool){false}));
    for (int i = 0; i < repeats; i++)
        KZ_TRY(kz_sample_apart(device, timed, mode, &gated));
    kz_trace trace = {0};
    kz_status status = device->read_trace(device, &trace);
    if (status == KZ_OK)
        status =
            kz_summarize_trace(&trace, repeats ? repeats : 1, &device->multiprocessor, kernels);
    free(trace.items);
    return status;
}
