/* The host's clock, memory and identity. */
#ifndef KZOO_HOST_H
#define KZOO_HOST_H

#include "support/text.h"

#include <signal.h>

/* Set by a signal handler to the signal's number. Long waits then end. */
extern volatile sig_atomic_t kz_interrupted;

/* A monotonic clock. */
double kz_seconds(void);

/* Bits that differ from call to call, whatever the seed. */
uint64_t kz_entropy(void);

/* What can be allocated without swapping, within this process's cgroup and address-space limits. */
int64_t kz_host_free_bytes(void);

/* Page-aligned memory, in huge pages where it is large. Release it with free. */
kz_status kz_host_allocate(int64_t bytes, void **memory);

/* memcpy on all threads. */
void kz_host_copy(void *to, const void *from, int64_t bytes);

kz_word kz_host_name(void);

/* Finds the line of a file that starts with `key`, and gives what follows its colon or spaces. */
bool kz_read_field(const char *path, const char *key, kz_word *value);

#endif
