/* Stands in for libcupti.so.13. What `fake_run` is told of has run, and goes into a record, at the
 * offsets that NVIDIA's header gives. Attaching and detaching are written to the file `cupti.log`.
 * CUPTI may be `old`, `taken`, `forbidden`, `lossy` or `crashing`. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD = 216, MEMSET = 2, KERNEL = 10 };

static void (*ask)(uint8_t **, size_t *, size_t *);
static void (*give)(void *, uint32_t, uint8_t *, size_t, size_t);
static uint8_t *buffer;
static size_t size, used;
static unsigned enabled;
static int attached;

static int is(const char *state) {
    const char *told = getenv("CUPTI");
    return told && strcmp(told, state) == 0;
}

static void note(const char *line) {
    FILE *log = fopen("cupti.log", "a");
    if (log) {
        fputs(line, log);
        fclose(log);
    }
}

int fake_is_attached(void) {
    return attached;
}

#define PUT(offset, type, ...)                                                                     \
    memcpy(record + (offset), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

/* A kernel has 6 blocks of 256 threads, 64 registers and 3 KiB. With no name, it is a memset. */
void fake_run(const char *name, uint64_t start, uint64_t end) {
    uint32_t kind = name ? KERNEL : MEMSET;
    if (!(enabled >> kind & 1))
        return;
    if (is("crashing"))
        abort();
    if (!buffer)
        ask(&buffer, &size, &(size_t){0});
    uint8_t *record = buffer + used;
    used += RECORD;
    PUT(0, uint32_t, kind);
    PUT(16, uint64_t, start, end);
    PUT(6, uint16_t, 64);
    PUT(52, int32_t, 3, 2, 1, 32, 4, 2, 1024, 2048);
    PUT(104, const char *, name);
}

int cuptiGetVersion(uint32_t *version) {
    *version = is("old") ? 22 : 130001;
    return 0;
}

int cuptiSubscribe(void **subscriber, void *callback, void *closure) {
    if (is("taken"))
        return 39;
    note("attach\n");
    attached = 1;
    return 0;
}

int cuptiUnsubscribe(void *subscriber) {
    return 0;
}

int cuptiFinalize(void) {
    note("detach\n");
    attached = 0;
    return 0;
}

int cuptiActivityRegisterCallbacks(__typeof__(ask) asks, __typeof__(give) gives) {
    ask = asks;
    give = gives;
    return 0;
}

int cuptiActivityEnable(int kind) {
    enabled |= 1U << kind;
    return is("forbidden") ? 35 : 0;
}

int cuptiActivityDisable(int kind) {
    enabled &= ~(1U << kind);
    return 0;
}

int cuptiActivityFlushAll(uint32_t flags) {
    if (buffer)
        give(NULL, 0, buffer, size, used);
    buffer = NULL;
    used = 0;
    return 0;
}

/* The last comes first, since CUPTI promises no order. */
int cuptiActivityGetNextRecord(uint8_t *records, size_t bytes, uint8_t **record) {
    if (*record == records)
        return 12;
    *record = (*record ? *record : records + bytes) - RECORD;
    return 0;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *dropped) {
    *dropped = (size_t)is("lossy");
    return 0;
}
