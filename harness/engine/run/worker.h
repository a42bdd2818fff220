/* A worker: a process that serves requests, and dies with its parent. */
#ifndef KZOO_WORKER_H
#define KZOO_WORKER_H

#include "run/service.h"
#include "support/host.h"

#include <sys/stat.h>

/* The first argument of a worker's command line. */
#define KZ_WORKER_COMMAND "--worker"

/* A worker's command line is WRAPPER... PROGRAM... --worker SOCKET ACTIVITY EXTRA... Each list ends
 * with NULL, and may be NULL itself. The program is this very one unless another is given. */
typedef struct {
    const char *const *wrapper, *const *program, *const *extra;
    int payload; /* a descriptor that the worker inherits, or 0 */
} kz_worker_recipe;

typedef struct {
    pid_t pid; /* 0 if none is running */
    int socket;
    kz_activity *activity; /* outlives the process, so that its last state can be read */
    pid_t starter;         /* the thread with whose end Linux ends it */
    struct stat folder;    /* its working directory */
    bool wrapped, timed_out, has_device;
} kz_worker;

kz_status kz_start_worker(kz_worker *worker, const kz_worker_recipe *recipe);

enum { KZ_DEFAULT_TIMEOUT = 60 };

typedef struct {
    double launch_seconds; /* for one launch; the harness's own steps get far longer */
    /* If not 0, the time after which a request is given up, with KZ_INTERRUPTED. A long launch is
     * first left to end or to time out, so that a hang is never overlooked. */
    double deadline;
    const volatile sig_atomic_t *interrupted; /* likewise, and at once */
} kz_patience;

/* With KZ_DEVICE_LOST, the worker died or was killed for taking too long, as the message says. */
kz_status kz_ask_worker(kz_worker *worker, const kz_worker_request *request, kz_patience patience,
                        kz_result_sink sink, kz_worker_reply *last);

void kz_stop_worker(kz_worker *worker);

/* In a forked copy of the parent: lets go of the worker, and leaves it to the parent. */
void kz_disown_worker(kz_worker *worker);

/* Stops one that has died while it was idle, or that may die with another thread. Its death would
 * be charged to the next variant. So too if this process has since changed its working directory.
 */
void kz_drop_stale_worker(kz_worker *worker);

/* The worker's side. The extra words start at argv[KZ_WORKER_EXTRA], and are the caller's. */
enum { KZ_WORKER_EXTRA = 4 };
int kz_serve_parent(char **argv, const kz_registry *registry, kz_payload_loader load);

#endif
