/* A sweep: past failures, listed cases and then random ones, on each device, for as long as its
 * budget lasts. Each variant's first failure is shrunk. */
#ifndef KZOO_SWEEP_H
#define KZOO_SWEEP_H

#include "model/results.h"

typedef struct {
    int index, count; /* from 1; a count of 0 is no sharding */
} kz_shard;

typedef struct {
    double budget; /* in seconds, or 0 for the default */
    double cases;  /* random ones for each op, or -1 for no limit */
    kz_shard shard;
    const char *junit; /* optional */
    bool tally;        /* of the random cases that do not fail, only counts go to the sink */
} kz_sweep_settings;

/* How a variant has fared on a device, over all settings of its knobs. */
typedef struct {
    const kz_variant *variant;
    kz_totals totals;
} kz_variant_summary;

typedef struct {
    const kz_op *op;
    int64_t cases;
    double seconds;
    int64_t tallied[KZ_VERDICTS]; /* the results that did not go to the sink */
    kz_variant_summary variants[KZ_MAX_TRIALS];
    int variant_count;
} kz_op_summary;

typedef struct {
    kz_sink results; /* with no `end_case` */
    /* The smallest form of a failure that has already been a result. */
    kz_status (*shrunk)(void *closure, const kz_result *result);
    /* At the end of a run, even of one that is cut short. */
    kz_status (*summary)(void *closure, const kz_op_summary *ops, int count);
    kz_failure_source past_failures;
    void *store; /* for that */
} kz_sweep_sink;

typedef struct kz_sweep kz_sweep;

/* Plans it, and starts its clock. Close it whatever this returns. */
kz_status kz_open_sweep(kz_harness *harness, const kz_request *request,
                        const kz_sweep_settings *settings, kz_sweep **opened);

/* The status is as that of kz_harness_run. */
kz_status kz_run_sweep(kz_sweep *sweep, const kz_sweep_sink *sink, kz_totals *totals);

/* Takes the status so far, and gives the final one. A sweep that could not be made must not look
 * green to whatever reads its JUnit file. */
kz_status kz_close_sweep(kz_sweep *sweep, kz_status status);

/* "3/8", or "1/1". */
kz_word kz_shard_text(kz_shard shard);

#endif
