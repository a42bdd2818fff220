/* What a kz_harness holds. */
#ifndef KZOO_HANDLE_H
#define KZOO_HANDLE_H

#include "load/load.h"
#include "model/query.h"
#include "run/runner.h"

struct kz_harness {
    kz_harness_settings settings;
    kz_words texts; /* the settings' own copies */
    kz_loader loader;
    kz_words worker_program, worker_words;
    kz_runner runner;
    bool is_sealed; /* against further registration, since plans refer to the registry */
};

/* kz_harness_open and kz_worker_main, for a process that is Python. The host may be NULL. */
kz_status kz_open_hosted(const kz_harness_settings *settings, const kz_python_host *host,
                         kz_harness **harness);
int kz_serve_hosted(int argc, char **argv, const kz_registry *registry, const kz_python_host *host);

/* Leaves the built-in variants out of the query. */
kz_status kz_keep_only_loaded(const kz_harness *harness, kz_query *query);

/* Ends registration, before a plan is made. */
void kz_seal(kz_harness *harness);

/* Copies a struct that starts with the caller's sizeof over one of ours. `from` may be NULL. */
kz_status kz_copy_sized(void *to, size_t size, const void *from, const char *what);

#endif
