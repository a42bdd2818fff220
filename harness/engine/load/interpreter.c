#include "load/interpreter.h"

#include "support/host.h"
#include "support/text.h"

#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

enum { MOST_THREADS = 1024 };

static struct {
    kz_object *none;
    int (*take_lock)(void);
    void (*return_lock)(int);
    void *(*lend_lock)(void);
    void (*regain_lock)(void *);
    void (*keep)(kz_object *);
    void (*drop)(kz_object *);
    kz_object *(*call)(kz_object *, ...);
    void (*fetch_error)(kz_object **type, kz_object **error, kz_object **frames);
    void (*normalize_error)(kz_object **type, kz_object **error, kz_object **frames);
    int (*set_frames)(kz_object *error, kz_object *frames);
    kz_object *(*new_instance)(kz_object *type, kz_object *arguments, kz_object *keywords);
    kz_object *(*fields_of)(kz_object *, void *context);
    int (*update_dict)(kz_object *, kz_object *from);
    kz_object *(*copy_dict)(kz_object *);
    kz_object *(*set_default)(kz_object *dict, kz_object *key, kz_object *value);
    kz_object *(*build)(const char *format, ...);
    void (*clear_error)(void);
    kz_object *(*from_sys)(const char *);
    int (*next_item)(kz_object *, ptrdiff_t *position, kz_object **key, kz_object **value);
    unsigned long (*as_unsigned)(kz_object *);
    void *(*interpreter)(void);
    void *(*this_thread)(void);
    void *(*first_thread)(void *interpreter);
    void *(*next_thread)(void *thread);
    uint64_t (*thread_number)(void *thread);
    /* From Python 3.10 on, and from 3.11 on. */
    int (*stop_collector)(void);
    int (*start_collector)(void);
    void (*suspend_hooks)(void *thread);
    void (*resume_hooks)(void *thread);
} api;

static int lock_state;
static kz_object *rehearsal;

static struct {
    uint64_t census;
    clockid_t clocks[MOST_THREADS]; /* of the processor time that each has used */
    int count;
} threads;

kz_status kz_enter_python(kz_object *rehearse) {
    const struct {
        const char *name;
        void *place;
    } symbols[] = {{"_Py_NoneStruct", &api.none},
                   {"PyGILState_Ensure", &api.take_lock},
                   {"PyGILState_Release", &api.return_lock},
                   {"PyEval_SaveThread", &api.lend_lock},
                   {"PyEval_RestoreThread", &api.regain_lock},
                   {"Py_IncRef", &api.keep},
                   {"Py_DecRef", &api.drop},
                   {"PyObject_CallFunctionObjArgs", &api.call},
                   {"PyErr_Fetch", &api.fetch_error},
                   {"PyErr_NormalizeException", &api.normalize_error},
                   {"PyException_SetTraceback", &api.set_frames},
                   {"PyType_GenericNew", &api.new_instance},
                   {"PyObject_GenericGetDict", &api.fields_of},
                   {"PyDict_Update", &api.update_dict},
                   {"PyDict_Copy", &api.copy_dict},
                   {"PyDict_SetDefault", &api.set_default},
                   {"Py_BuildValue", &api.build},
                   {"PyErr_Clear", &api.clear_error},
                   {"PySys_GetObject", &api.from_sys},
                   {"PyDict_Next", &api.next_item},
                   {"PyLong_AsUnsignedLongMask", &api.as_unsigned},
                   {"PyInterpreterState_Get", &api.interpreter},
                   {"PyThreadState_Get", &api.this_thread},
                   {"PyInterpreterState_ThreadHead", &api.first_thread},
                   {"PyThreadState_Next", &api.next_thread},
                   {"PyThreadState_GetID", &api.thread_number}};
    for (int i = 0; i < KZ_COUNT(symbols); i++) {
        void *found = dlsym(RTLD_DEFAULT, symbols[i].name);
        if (!found)
            return kz_fail(KZ_ENVIRONMENT, "this Python has no %s", symbols[i].name);
        *(void **)symbols[i].place = found;
    }
    *(void **)&api.stop_collector = dlsym(RTLD_DEFAULT, "PyGC_Disable");
    *(void **)&api.start_collector = dlsym(RTLD_DEFAULT, "PyGC_Enable");
    *(void **)&api.suspend_hooks = dlsym(RTLD_DEFAULT, "PyThreadState_EnterTracing");
    *(void **)&api.resume_hooks = dlsym(RTLD_DEFAULT, "PyThreadState_LeaveTracing");
    rehearsal = rehearse;
    lock_state = api.take_lock();
    return KZ_OK;
}

void kz_leave_python(void) {
    api.return_lock(lock_state);
}

void kz_keep_object(kz_object *object) {
    api.keep(object);
}

void kz_drop_object(kz_object **object) {
    if (*object)
        api.drop(*object);
    *object = NULL;
}

static kz_object *take_error(void) {
    kz_object *type, *error, *frames;
    api.fetch_error(&type, &error, &frames);
    api.normalize_error(&type, &error, &frames);
    if (error && frames)
        api.set_frames(error, frames);
    kz_drop_object(&type);
    kz_drop_object(&frames);
    return error;
}

bool kz_call_object(kz_object *function, kz_object *argument, kz_object **result) {
    *result = api.call(function, argument, (kz_object *)NULL);
    if (!*result) {
        *result = take_error();
        return false;
    }
    if (*result == api.none)
        kz_drop_object(result);
    return true;
}

static bool pause_collector(void) {
    return api.stop_collector && api.stop_collector();
}

static void resume_collector(bool was_collecting) {
    if (was_collecting)
        api.start_collector();
}

kz_object *kz_copy_dict(kz_object *dict) {
    kz_object *copy = api.copy_dict(dict);
    if (!copy)
        api.clear_error();
    return copy;
}

/* It fills the instance's own dict, since Python 3.13 ignores one from PyObject_GenericSetDict. */
kz_status kz_make_instance(kz_object *type, kz_object *fields, uint64_t seed, kz_object **made) {
    bool was_collecting = pause_collector();
    kz_object *key = api.build("s", "seed"), *value = api.build("K", (unsigned long long)seed);
    *made = api.new_instance(type, NULL, NULL);
    kz_object *own = *made ? api.fields_of(*made, NULL) : NULL;
    if (!key || !value || !own || api.update_dict(own, fields) != 0 ||
        !api.set_default(own, key, value)) {
        api.clear_error();
        kz_drop_object(made);
    }
    kz_drop_object(&key);
    kz_drop_object(&value);
    kz_drop_object(&own);
    resume_collector(was_collecting);
    return *made ? KZ_OK : kz_fail(KZ_FAILED, "Python could not make its trial");
}

/* Changes whenever a thread starts or ends, since Python never gives a thread's number again. */
static uint64_t take_census(void) {
    uint64_t census = 0;
    for (void *thread = api.first_thread(api.interpreter()); thread;
         thread = api.next_thread(thread))
        census = census * 0x9E3779B97F4A7C15U + api.thread_number(thread);
    return census;
}

bool kz_note_threads(void) {
    uint64_t census = take_census();
    if (census == threads.census)
        return threads.count > 0;
    threads.census = census;
    threads.count = 0;
    kz_object *list_frames = api.from_sys("_current_frames"), *frames = NULL, *thread;
    bool listed = list_frames && kz_call_object(list_frames, NULL, &frames) && frames;
    for (ptrdiff_t at = 0;
         listed && threads.count < MOST_THREADS && api.next_item(frames, &at, &thread, NULL);) {
        pthread_t other = (pthread_t)api.as_unsigned(thread);
        if (!pthread_equal(other, pthread_self()))
            threads.count += pthread_getcpuclockid(other, &threads.clocks[threads.count]) == 0;
    }
    kz_drop_object(&frames);
    return threads.count > 0;
}

static int64_t nanoseconds_used(void) {
    int64_t sum = 0;
    struct timespec used;
    for (int i = 0; i < threads.count; i++)
        if (clock_gettime(threads.clocks[i], &used) == 0)
            sum += used.tv_sec * 1000000000 + used.tv_nsec;
    return sum;
}

bool kz_await_threads(void) {
    bool worked = false;
    for (int64_t before = nanoseconds_used(), now; (now = nanoseconds_used()) != before;
         before = now)
        worked = true;
    return worked;
}

void kz_run_threads(void) {
    static const struct timespec turn = {.tv_nsec = 500000};
    enum { MOST_TURNS = 200 };
    void *ours = api.lend_lock();
    int64_t before;
    int turns = 0;
    do {
        before = nanoseconds_used();
        nanosleep(&turn, NULL);
    } while (nanoseconds_used() != before && ++turns < MOST_TURNS);
    api.regain_lock(ours);
}

/* Any bytecode is a chance for other code to run. The collector and the hooks are suspended, a
 * thread shows in its clock, and anything else, such as a signal handler, in the time that passes.
 */
double kz_rehearse(void) {
    const double longest_seconds = 200e-6; /* a few times what it takes with a cold cache */
    kz_object *result;
    int64_t used = nanoseconds_used();
    double start = kz_seconds();
    bool was_collecting = pause_collector();
    if (api.suspend_hooks)
        api.suspend_hooks(api.this_thread());
    kz_call_object(rehearsal, api.none, &result);
    kz_drop_object(&result);
    if (api.resume_hooks)
        api.resume_hooks(api.this_thread());
    resume_collector(was_collecting);
    bool alone = take_census() == threads.census && nanoseconds_used() == used;
    double end = kz_seconds();
    return alone && end - start < longest_seconds ? end : start;
}
