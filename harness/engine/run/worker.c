#include "run/worker.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The socket keeps messages whole, so each is one call. Both say whether the other end is alive. */
static bool send_message(int socket, const void *message, size_t size) {
    ssize_t sent;
    do
        sent = send(socket, message, size, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent == (ssize_t)size;
}

static bool receive_message(int socket, void *message, size_t size) {
    ssize_t received;
    do
        received = recv(socket, message, size, 0);
    while (received < 0 && errno == EINTR);
    return received == (ssize_t)size;
}

static kz_activity *map_activity(int file) {
    void *memory = mmap(NULL, sizeof(kz_activity), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* ---- The worker's side ---- */

static kz_status send_result(void *socket, const kz_trial_result *result) {
    static kz_worker_reply reply;
    reply.result = *result;
    return send_message(*(int *)socket, &reply, sizeof reply)
               ? KZ_OK
               : kz_fail(KZ_INTERRUPTED, "the parent has gone");
}

int kz_serve_parent(char **argv, const kz_registry *registry, kz_payload_loader load) {
    enum { TRIM_EVERY = 128 };
    int socket = (int)strtol(argv[2], NULL, 10);
    kz_service service = {registry, load, map_activity((int)strtol(argv[3], NULL, 10)), NULL};
    if (!service.activity)
        return KZ_ENVIRONMENT;
    prctl(PR_SET_NAME, "kzoo-worker");
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* again, for the child of a wrapper */
    service.activity->pid = getpid();
    /* Crashes are expected here, and a core would be the size of the case. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    kz_watch_fences(service.activity->last_words);
    static kz_worker_request request;
    static kz_worker_reply last;
    for (uint64_t served = 1; receive_message(socket, &request, sizeof request); served++) {
        kz_serve(&service, &request, (kz_result_sink){send_result, &socket}, &last);
        fflush(stdout);
        if (!send_message(socket, &last, sizeof last))
            break;
        /* Cases of all sizes leave holes in the heap, whose pages malloc would keep. */
        if (served % TRIM_EVERY == 0)
            malloc_trim(0);
    }
    return KZ_OK;
}

/* ---- The parent's side ---- */

/* Runs between fork and exec. Ctrl-C is the parent's to handle, and standard output the parent's
 * to write. */
static void become_worker(pid_t parent, int socket, int shared, int payload, const char *file,
                          const char **arguments) {
    signal(SIGINT, SIG_IGN);
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) != 0) { /* a closed one is the lowest that is free */
            close(stream);
            if (open("/dev/null", O_RDWR) < 0)
                _exit(127);
        }
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        fcntl(socket, F_SETFD, 0) == 0 && fcntl(shared, F_SETFD, 0) == 0 &&
        (!payload || fcntl(payload, F_SETFD, 0) == 0) && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        execvp(file, (char *const *)arguments);
    _exit(127);
}

static size_t word_count(const char *const *words) {
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

static const char **add_words(const char **to, const char *const *words) {
    for (; words && *words; words++)
        *to++ = *words;
    return to;
}

/* A process's `exe` link is its very program, even if a build has since replaced the file. */
static pid_t spawn(const kz_worker_recipe *recipe, int socket, int shared) {
    pid_t parent = getpid();
    kz_word self = kz_format("/proc/%d/exe", (int)parent);
    kz_word socket_text = kz_format("%d", socket), shared_text = kz_format("%d", shared);
    bool direct = !recipe->wrapper && !recipe->program;
    const char *const own[] = {direct ? program_invocation_name : self.text, NULL};
    const char *const middle[] = {KZ_WORKER_COMMAND, socket_text.text, shared_text.text, NULL};
    const char *const *parts[] = {recipe->wrapper, recipe->program ? recipe->program : own, middle,
                                  recipe->extra};
    size_t count = 1;
    for (int i = 0; i < KZ_COUNT(parts); i++)
        count += word_count(parts[i]);
    const char **arguments = calloc(count, sizeof *arguments), **end = arguments;
    if (!arguments)
        return -1;
    for (int i = 0; i < KZ_COUNT(parts); i++)
        end = add_words(end, parts[i]);
    pid_t child = fork();
    if (child == 0)
        become_worker(parent, socket, shared, recipe->payload,
                      direct ? "/proc/self/exe" : arguments[0], arguments);
    free(arguments);
    return child;
}

kz_status kz_start_worker(kz_worker *worker, const kz_worker_recipe *recipe) {
    kz_stop_worker(worker);
    int sockets[2] = {-1, -1},
        shared = kz_above_streams(memfd_create("kzoo-activity", MFD_CLOEXEC));
    pid_t child = -1;
    if (shared >= 0 && ftruncate(shared, sizeof(kz_activity)) == 0)
        worker->activity = map_activity(shared);
    if (worker->activity && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0)
        for (int i = 0; i < 2; i++)
            sockets[i] = kz_above_streams(sockets[i]);
    if (sockets[0] >= 0 && sockets[1] >= 0)
        child = spawn(recipe, sockets[1], shared);
    int error = errno;
    close(shared);
    close(sockets[1]);
    if (child < 0) {
        close(sockets[0]);
        return kz_fail(KZ_ENVIRONMENT, "cannot start a worker: %s", strerror(error));
    }
    stat(".", &worker->folder);
    worker->pid = child;
    worker->starter = (pid_t)syscall(SYS_gettid);
    worker->socket = sockets[0];
    worker->wrapped = recipe->wrapper;
    return KZ_OK;
}

/* Under a wrapper, the process that runs the kernels is not our own child. */
static void kill_worker(const kz_worker *worker) {
    if (worker->wrapped && worker->activity->pid > 0)
        kill(worker->activity->pid, SIGKILL);
    kill(worker->pid, SIGKILL);
}

/* Closing its socket asks a worker to leave, which lets tools that watch it write their reports.
 * Gives its wait status. */
static int reap(kz_worker *worker, double grace_seconds) {
    int status = 0;
    close(worker->socket);
    double deadline = kz_seconds() + grace_seconds;
    while (waitpid(worker->pid, &status, WNOHANG) == 0) {
        if (kz_seconds() >= deadline)
            kill_worker(worker);
        poll(NULL, 0, 1);
    }
    worker->pid = 0;
    return status;
}

static double grace_for(const kz_worker *worker) {
    return worker->wrapped ? 60 : 5;
}

void kz_stop_worker(kz_worker *worker) {
    if (worker->pid)
        reap(worker, grace_for(worker));
    if (worker->activity)
        munmap(worker->activity, sizeof(kz_activity));
    *worker = (kz_worker){0};
}

void kz_disown_worker(kz_worker *worker) {
    if (worker->pid)
        close(worker->socket);
    worker->pid = 0;
    kz_stop_worker(worker);
}

/* An idle worker sends nothing, so anything on its socket is its end. */
void kz_drop_stale_worker(kz_worker *worker) {
    struct stat here = {0};
    stat(".", &here);
    bool has_moved = here.st_dev != worker->folder.st_dev || here.st_ino != worker->folder.st_ino;
    if (!worker->pid || has_moved || worker->starter != syscall(SYS_gettid) ||
        poll(&(struct pollfd){worker->socket, POLLIN, 0}, 1, 0) > 0)
        kz_stop_worker(worker);
}

static kz_status explain_death(kz_worker *worker, kz_patience patience) {
    int status = reap(worker, grace_for(worker));
    if (*patience.interrupted)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    if (worker->activity->last_words[0])
        return kz_fail(KZ_DEVICE_LOST, "%.*s", KZ_LAST_WORDS_SIZE, worker->activity->last_words);
    if (WIFSIGNALED(status))
        return kz_fail(KZ_DEVICE_LOST, "the worker died of signal %d (%s)", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    return kz_fail(KZ_DEVICE_LOST, "the worker exited with status %d", WEXITSTATUS(status));
}

/* Time is counted in ticks that passed with no change, so that a spell under Ctrl-Z is one tick.
 * One that a signal cuts short counts for the part that it lasted. */
static kz_status await_reply(kz_worker *worker, kz_patience patience) {
    enum { TICK_MS = 20, PATIENCE = 30 };
    unsigned changes = worker->activity->changes;
    double ticks = 0;
    while (!*patience.interrupted) {
        double start = kz_seconds();
        if (poll(&(struct pollfd){worker->socket, POLLIN, 0}, 1, TICK_MS) > 0)
            return KZ_OK;
        ticks += fmin(1, (kz_seconds() - start) * 1000 / TICK_MS);
        if (worker->activity->changes != changes) {
            changes = worker->activity->changes;
            ticks = 0;
        }
        bool in_launch = worker->activity->trial != KZ_NOBODY;
        if (patience.deadline && kz_seconds() > patience.deadline && !(in_launch && ticks > 0)) {
            reap(worker, 0);
            return kz_fail(KZ_INTERRUPTED, "out of time");
        }
        double limit =
            in_launch ? patience.launch_seconds : PATIENCE * fmax(patience.launch_seconds, 60);
        if (ticks * TICK_MS > limit * 1000) {
            reap(worker, 0);
            worker->timed_out = true;
            return kz_fail(KZ_DEVICE_LOST, "did not finish within %g s", limit);
        }
    }
    /* Results that were sent before the signal are still to be kept. */
    kill_worker(worker);
    return KZ_OK;
}

kz_status kz_ask_worker(kz_worker *worker, const kz_worker_request *request, kz_patience patience,
                        kz_result_sink sink, kz_worker_reply *last) {
    if (!send_message(worker->socket, request, sizeof *request))
        return explain_death(worker, patience);
    for (;;) {
        KZ_TRY(await_reply(worker, patience));
        if (!receive_message(worker->socket, last, sizeof *last))
            return explain_death(worker, patience);
        if (last->last)
            return KZ_OK;
        kz_status status = sink.take(sink.closure, &last->result);
        if (status != KZ_OK) {
            reap(worker, 0);
            return status;
        }
    }
}
