/* The harness as a library: open a handle, register ops and variants, plan, run into a sink, and
 * close. docs/harness.md has a whole program.
 *
 * Kernels run in a worker process, so their crashes and hangs are results. A handle shares nothing
 * with other handles, installs no signal handler, and prints nothing. One thread may use it at a
 * time. A call that fails leaves its reason in kz_message(). */
#ifndef KZOO_HARNESS_H
#define KZOO_HARNESS_H

#include <kzoo/result.h>

#include <signal.h>

KZ_BEGIN_C

/* ---- Ops and variants ---- */

typedef struct {
    const kz_variant *variant;
    const char *source_hash; /* of its file, the project's headers in it, and its flags */
    /* The harness's own, for a variant that was loaded. Leave them zero. */
    const struct kz_adapter *adapter;
    bool on_any_device, is_loaded;
} kz_registered;

typedef struct {
    const kz_op *const *ops;
    int op_count;
    const kz_registered *variants;
    int variant_count;
} kz_registry;

/* Everything in zoo/, as the build found it. */
extern const kz_registry kz_zoo;

/* ---- Opening ---- */

typedef struct kz_harness kz_harness;

/* Receives what is worth telling a user, but is neither a result nor an error. Either function may
 * be NULL. */
typedef struct {
    void (*notice)(void *closure, const char *text);
    void (*progress)(void *closure, int done, int total, const char *current);
    void *closure;
} kz_listener;

/* Here and in a request, `size` is the caller's sizeof, and zero gives each field its default. */
typedef struct {
    size_t size;
    /* With main's arguments, workers are copies of this program, whose main must start with
     *     if (kz_is_worker(argc, argv))
     *         return kz_worker_main(argc, argv, &kz_zoo);
     * Without them, workers are the `kzoo` program that is installed with the shared library. */
    char **argv;
    const kz_registry *registry; /* to start from, in place of kz_zoo; it needs `argv` */
    const char *program;         /* in commands that repeat a failure; the default is "kzoo" */
    const char *commit;          /* of code that no git checkout holds */
    bool in_process;             /* no worker, for a debugger: a crash then ends the program */
    kz_listener listener;
    /* Once this is not 0, a run soon ends with KZ_INTERRUPTED. A signal handler may set it. */
    const volatile sig_atomic_t *interrupted;
} kz_harness_settings;

/* The settings may be NULL. On failure, so is the handle. */
kz_status kz_harness_open(const kz_harness_settings *settings, kz_harness **harness);

/* Ends the worker. Free the handle's plans first. It accepts NULL. */
void kz_harness_close(kz_harness *harness);

/* ---- Registering. It comes before the first plan, and a call that fails changes nothing. ---- */

/* Adds the ops and variants of .cu, .c, .so and .py files. The list ends with NULL. */
kz_status kz_harness_load(kz_harness *harness, const char *const *files);

/* Adds what KZ_OP or KZ_VARIANT defined: &kz_op_NAME, or &kz_variant_OP_NAME. An op comes before
 * its variants. What lies in the program itself, and not in a shared library, needs `argv`. */
kz_status kz_harness_add_op(kz_harness *harness, const kz_op *op);
kz_status kz_harness_add_variant(kz_harness *harness, const void *variant);

const kz_registry *kz_harness_registry(const kz_harness *harness);

/* ---- Devices ---- */

/* With no GPU, gives 0 and leaves the reason as the message. */
kz_status kz_harness_count_gpus(kz_harness *harness, int *count);

/* Of a GPU, or of KZ_CPU_INDEX. */
kz_status kz_harness_describe_device(kz_harness *harness, int device, kz_device_info *info);

/* ---- Planning ---- */

typedef enum { KZ_CHECK, KZ_BENCH, KZ_PROFILE } kz_purpose;

/* The fields take what the command line's arguments and options of the same names take, and error
 * messages name them as it does. Each list ends with NULL, and may be NULL. */
typedef struct {
    size_t size;
    kz_purpose purpose;
    const char *const *selection; /* patterns, axes and knobs: "OP/naive", "rows=1k,4k" */
    const char *const *except, *const *inputs;
    const char *device, *suite, *mode, *fence, *sanitizer, *dump;
    uint64_t seed, entropy;
    double timeout;
    bool require_gpu, only_loaded;
    bool recorded; /* the results will be kept, so the libraries' versions are worth asking for */
    bool kernels;  /* a benchmark's results have them anyway; this has the listener told why not */
    bool energy;
} kz_request;

typedef struct kz_plan kz_plan;

/* Chooses the cases and the devices, and refuses a bad request before any kernel runs. The plan
 * keeps a copy of the request. On failure it is NULL. */
kz_status kz_harness_plan(kz_harness *harness, const kz_request *request, kz_plan **plan);

/* The number of results that a run of it will give. */
int64_t kz_plan_size(const kz_plan *plan);

void kz_plan_free(kz_plan *plan);

/* ---- Running ---- */

/* Any function may be NULL. What it is given lasts until it returns, and a status other than KZ_OK
 * ends the run. It must not call the same handle. */
typedef struct {
    kz_status (*begin_run)(void *closure, const kz_run *run);
    /* Once for each trial, as soon as its verdict is final. */
    kz_status (*result)(void *closure, const kz_result *result);
    /* The same results again, side by side in the plan's order. */
    kz_status (*end_case)(void *closure, const kz_result *const *results, int count);
    /* Not for a run that was cut short. */
    kz_status (*end_run)(void *closure, const kz_run *run);
    void *closure;
} kz_sink;

typedef struct {
    int64_t passed, failed, skipped, unverified;
} kz_totals;

/* Makes a run on each of the plan's devices. KZ_OK means that something passed and nothing failed,
 * and KZ_FAILED that something failed. The sink and the totals may be NULL. A plan can be run any
 * number of times, and the worker stays alive in between. */
kz_status kz_harness_run(kz_plan *plan, const kz_sink *sink, kz_totals *totals);

/* ---- Programs ---- */

/* Whether a harness started this process as its worker. */
bool kz_is_worker(int argc, char **argv);

/* Serves that harness until it is closed, and returns the exit status. */
int kz_worker_main(int argc, char **argv, const kz_registry *registry);

/* Runs a command line of `kzoo`, or serves as its worker, and returns the exit status. Unlike a
 * handle, it takes over the process's signals and standard streams. */
int kz_main(int argc, char **argv, const kz_registry *registry);

KZ_END_C
#endif
