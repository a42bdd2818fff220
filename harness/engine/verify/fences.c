#include "verify/fences.h"

#include <kzoo/layout.h>

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Wide enough that a read one row too far still lands in it. It takes addresses, not memory. */
enum { FENCE = 16 << 20 };

static struct fenced {
    char *start, *end; /* NULL if the slot is free */
    kz_word name;
} mapped[KZ_MAX_VIEWS + 1];

static char *words;
static struct sigaction before;

kz_status kz_map_fenced(int64_t bytes, kz_word name, char **memory) {
    int64_t page = sysconf(_SC_PAGESIZE), size = kz_divide_up(bytes, page) * page;
    int slot = 0;
    while (slot < KZ_COUNT(mapped) && mapped[slot].start)
        slot++;
    size_t total = (size_t)(FENCE + size + FENCE);
    char *all = slot < KZ_COUNT(mapped)
                    ? mmap(NULL, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                    : MAP_FAILED;
    if (all != MAP_FAILED && mprotect(all + FENCE, (size_t)size, PROT_READ | PROT_WRITE) == 0) {
        *memory = all + FENCE;
        mapped[slot] = (struct fenced){*memory, *memory + size, name};
        return KZ_OK;
    }
    if (all != MAP_FAILED)
        munmap(all, total);
    return kz_fail(KZ_NO_MEMORY, "could not map %s of host memory",
                   kz_bytes_text((double)bytes).text);
}

void kz_unmap_fenced(char *memory) {
    for (int i = 0; i < KZ_COUNT(mapped) && memory; i++)
        if (mapped[i].start == memory) {
            munmap(memory - FENCE, (size_t)(FENCE + (mapped[i].end - memory) + FENCE));
            mapped[i].start = mapped[i].end = NULL;
        }
}

/* Returning repeats the access, which then meets the default action, or the handler from before. */
static void on_fault(int number, siginfo_t *info, void *context) {
    uintptr_t at = (uintptr_t)info->si_addr;
    struct sigaction next = before;
    for (int i = 0; i < KZ_COUNT(mapped); i++) {
        uintptr_t start = (uintptr_t)mapped[i].start, end = (uintptr_t)mapped[i].end;
        if (!start || at + FENCE < start || at >= end + FENCE)
            continue;
        const char *lead =
            at < start ? "read or wrote before the start of " : "read or wrote past the end of ";
        size_t length = strlen(lead);
        memcpy(words, lead, length + 1);
        memcpy(words + length, mapped[i].name.text, sizeof mapped[i].name.text);
        next = (struct sigaction){.sa_handler = SIG_DFL};
    }
    sigaction(number, &next, NULL);
    if (info->si_code <= 0) /* it was sent, so nothing would repeat it */
        raise(number);
}

void kz_watch_fences(char last_words[KZ_LAST_WORDS_SIZE]) {
    words = last_words;
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              &before);
}
