#include "support/host.h"

#include "support/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

volatile sig_atomic_t kz_interrupted;

uint64_t kz_entropy(void) {
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) == sizeof bits)
        return bits;
    return (uint64_t)(kz_seconds() * 1e9) * 0x9E3779B97F4A7C15U >> 8;
}

double kz_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

bool kz_read_field(const char *path, const char *key, kz_word *value) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[512];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (found) {
        const char *rest = line + strlen(key);
        rest += strspn(rest, ": \t");
        *value = kz_format("%.*s", (int)strcspn(rest, "\n"), rest);
    }
    return found;
}

static int64_t read_number(const char *folder, const char *file, const char *key, int64_t absent) {
    kz_word word;
    if (!kz_read_field(kz_join(folder, file).text, key, &word))
        return absent;
    char *end;
    int64_t number = strtoll(word.text, &end, 10);
    return end == word.text ? absent : number;
}

typedef struct {
    const char *controller, *root, *limit, *usage, *reclaimable;
} cgroup_version;

/* The least room in a cgroup and those above it: a scheduler's limit may be on any of them. */
static int64_t cgroup_room(const cgroup_version *version, const char *group) {
    char folder[PATH_MAX] = "";
    kz_append(folder, sizeof folder, "%s%.*s", version->root, (int)strcspn(group, "\n"), group);
    int64_t room = INT64_MAX;
    while (strlen(folder) >= strlen(version->root)) {
        int64_t used = read_number(folder, version->usage, "", 0) -
                       read_number(folder, "memory.stat", version->reclaimable, 0);
        room = kz_min(room, read_number(folder, version->limit, "", INT64_MAX) - kz_max(used, 0));
        *strrchr(folder, '/') = '\0';
    }
    return room;
}

static int64_t cgroups_room(void) {
    static const cgroup_version versions[] = {
        {"::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
         "total_inactive_file "}};
    int64_t room = INT64_MAX;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return room;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file))
        for (int i = 0; i < KZ_COUNT(versions); i++) {
            const char *at = strstr(line, versions[i].controller);
            if (at)
                room = kz_min(room, cgroup_room(&versions[i], at + strlen(versions[i].controller)));
        }
    fclose(file);
    return room;
}

int64_t kz_host_free_bytes(void) {
    int64_t room = read_number("/proc", "meminfo", "MemAvailable", INT64_MAX / 1024) * 1024;
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < INT64_MAX)
        room = kz_min(room, (int64_t)limit.rlim_cur -
                                read_number("/proc/self", "status", "VmSize", 0) * 1024);
    return kz_max(0, kz_min(room, cgroups_room()));
}

kz_status kz_host_allocate(int64_t bytes, void **memory) {
    enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };
    bool large = bytes >= HUGE_PAGE;
    if (posix_memalign(memory, large ? HUGE_PAGE : PAGE, (size_t)kz_max(bytes, 1)) != 0) {
        *memory = NULL;
        return kz_fail(KZ_NO_MEMORY, "could not allocate %s of host memory",
                       kz_bytes_text((double)bytes).text);
    }
    if (large)
        madvise(*memory, (size_t)bytes, MADV_HUGEPAGE);
    return KZ_OK;
}

void kz_host_copy(void *to, const void *from, int64_t bytes) {
    const int64_t piece = 256 << 10;
#pragma omp parallel for schedule(static) if (bytes > piece)
    for (int64_t at = 0; at < bytes; at += piece)
        memcpy((char *)to + at, (const char *)from + at, (size_t)kz_min(piece, bytes - at));
}

kz_word kz_host_name(void) {
    char name[HOST_NAME_MAX + 1] = "unknown";
    gethostname(name, sizeof name - 1);
    return kz_format("%s", name);
}
