/* One case set up on one device, with the variants on trial in it. */
#ifndef KZOO_TRIAL_H
#define KZOO_TRIAL_H

#include "data/sets.h"
#include "verify/fences.h"
#include "verify/guarded.h"

#include <stdatomic.h>

typedef enum { KZ_SETTING_UP, KZ_VERIFYING, KZ_TIMING, KZ_VERIFYING_AGAIN, KZ_PROBING } kz_phase;

enum { KZ_NOBODY = -1 };

/* What a worker is doing, in memory that its parent shares. It says whom to blame for a crash, and
 * how long a launch has lasted, at no cost to the launch. */
typedef struct {
    atomic_int trial; /* whose code has the device, or KZ_NOBODY */
    atomic_int phase;
    atomic_uint changes;
    atomic_bool dumped;  /* the timed launch that has just failed */
    atomic_bool in_op;   /* an adapter on the device is making inputs, or its answer */
    atomic_bool tracing; /* so a crash may be the tracer's */
    atomic_int pid;
    kz_input_set inputs; /* the parent reads these two only once the worker has stopped */
    char last_words[KZ_LAST_WORDS_SIZE];
} kz_activity;

void kz_set_activity(kz_activity *activity, int trial);

typedef struct kz_job_state kz_job_state;

typedef struct {
    kz_job_state *state;
    int index; /* among the job's trials */
    const kz_variant *variant;
    const int64_t *knobs;
    int64_t workspace_bytes;
    const struct kz_adapter *adapter; /* NULL for a variant that is built in */
    kz_precision precision;           /* what the variant is held to on this case */

    kz_verdict verdict; /* KZ_PASS for as long as nothing is against it */
    kz_phase ended_in;
    kz_input_set ended_on;
    kz_findings findings;
    bool judged; /* the findings have an error ratio */
    kz_resources resources;
    bool launched, outlasts_gate, dumped;
    uint64_t digest;  /* of outputs that passed */
    double sample_us; /* of its last sample outside the timing */
    int changes;      /* of its bits, from one timed launch to the next */
} kz_trial;

/* Stands between the harness and a variant that was loaded. `launch` may set the clock itself, to
 * keep its own work out of the time. */
typedef struct kz_adapter {
    kz_status (*launch)(const kz_trial *, const kz_context *);
    kz_status (*applies)(const kz_trial *, const kz_context *); /* optional */
    bool uncapturable; /* into a graph, so its resources stay unknown */
} kz_adapter;

/* Serves --dump. It gets the outputs, on the host, of the launch that fails a trial; and with
 * `passes`, those of its first launch. */
typedef struct {
    const bool *wanted; /* for each trial */
    bool passes;
    kz_status (*dump)(void *closure, const kz_trial *trial, const kz_buffers *outputs);
    void *closure;
} kz_dumper;

struct kz_job_state {
    kz_device *device;
    kz_activity *activity;
    kz_case c;
    const kz_input_words *input_words;
    kz_dumper dumper;
    kz_layout layout;
    kz_positioning positioning;
    kz_guarded guarded;
    struct kz_verifier *verifier;
    struct kz_auditor *auditor; /* during the timing */
    _Alignas(max_align_t) unsigned char args[KZ_MAX_ARGS_SIZE];
    kz_case bound_case; /* what `args` was made from */
    kz_buffers bound_buffers;
    kz_trial *trials;
    int trial_count;
};

void kz_bind(kz_job_state *state, const kz_case *c, const kz_buffers *buffers);
kz_context kz_trial_context(const kz_trial *trial);

kz_status kz_trial_applies(const kz_trial *trial, const kz_context *context);

/* Runs the variant, inside NVTX ranges that hold nothing else. A kz_launch, for a kz_trial. */
kz_status kz_launch_trial(void *trial);

/* Ends a trial that is still passing, with the current message as the reason. */
void kz_end_trial(kz_trial *trial, kz_verdict verdict);

#endif
