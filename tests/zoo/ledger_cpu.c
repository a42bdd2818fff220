/* The ledger's CPU variants: right ones in several roles, and ones with a fault each. */
#include "ledger.h"

#include <math.h>
#include <unistd.h>

static kz_status right(const kz_ledger_args *args, const kz_context *context) {
    ledger_run(args, context->workspace);
    return KZ_OK;
}

static kz_status sleepy(const kz_ledger_args *args, const kz_context *context) {
    usleep((useconds_t)context->knobs[0]);
    return right(args, context);
}

static kz_status coarse(const kz_ledger_args *args, const kz_context *context) {
    right(args, context);
    args->direction[0] *= 1.001F;
    return KZ_OK;
}

static kz_status clobber(const kz_ledger_args *args, const kz_context *context) {
    args->ring[args->capacity / 2] ^= 1;
    return right(args, context);
}

static kz_status dirty_workspace(const kz_ledger_args *args, const kz_context *context) {
    uint64_t found = *(uint64_t *)context->workspace;
    right(args, context);
    *args->total = (int64_t)((uint64_t)*args->total + found);
    return KZ_OK;
}

static kz_status long_workspace(const kz_ledger_args *args, const kz_context *context) {
    ((char *)context->workspace)[context->workspace_bytes] = 0;
    return right(args, context);
}

/* Too small to change a large guard value. */
static kz_status stray_addition(const kz_ledger_args *args, const kz_context *context) {
    args->direction[2] += 1e-3F;
    return right(args, context);
}

static kz_status alternating(const kz_ledger_args *args, const kz_context *context) {
    static unsigned launches;
    right(args, context);
    args->direction[0] *= launches++ % 2 ? -1.0F : 1.0F;
    return KZ_OK;
}

/* Its first timed launches are right, and no two are alike. */
static kz_status turns_then_slips(const kz_ledger_args *args, const kz_context *context) {
    static unsigned launches;
    float length = ++launches == 6 ? 1.00001F : 1, angle = (float)launches;
    right(args, context);
    args->direction[0] = length * cosf(angle);
    args->direction[1] = length * sinf(angle);
    return KZ_OK;
}

static kz_status clobbers_once(const kz_ledger_args *args, const kz_context *context) {
    static unsigned launches;
    return (++launches == 4 ? clobber : right)(args, context);
}

static kz_status aligned_only(const kz_ledger_args *args, const kz_context *context) {
    return (uintptr_t)args->ring % 16 ? kz_fail(KZ_UNSUPPORTED, "needs an aligned ring") : KZ_OK;
}

static int64_t petabyte(const kz_ledger_args *args, const kz_context *context) {
    return INT64_C(1) << 50;
}

static const kz_knob knobs[] = {{"us", 2000, 0, 1000000, 100, "how long it sleeps"}, {0}};

#define WORKSPACE .workspace = ledger_workspace

KZ_VARIANT(ledger, cpu, .role = KZ_CPU, .run = right, WORKSPACE, .deterministic = true);
KZ_VARIANT(ledger, sleepy, .role = KZ_NAIVE, .run = sleepy, WORKSPACE, .knobs = knobs);
KZ_VARIANT(ledger, rival, .role = KZ_PEER, .run = sleepy, WORKSPACE, .knobs = knobs);
KZ_VARIANT(ledger, tf32, .role = KZ_TUNED, .run = coarse, WORKSPACE,
           .precision = KZ_PRECISION_TF32);
KZ_VARIANT(ledger, either_way, .role = KZ_TUNED, .run = alternating, WORKSPACE);

KZ_VARIANT(ledger, aligned, .role = KZ_MUTANT, .run = right, .supports = aligned_only, WORKSPACE);
KZ_VARIANT(ledger, greedy, .role = KZ_MUTANT, .run = right, .workspace = petabyte);
KZ_VARIANT(ledger, coarse, .role = KZ_MUTANT, .run = coarse, WORKSPACE);
KZ_VARIANT(ledger, clobber, .role = KZ_MUTANT, .run = clobber, WORKSPACE);
KZ_VARIANT(ledger, dirty_workspace, .role = KZ_MUTANT, .run = dirty_workspace, WORKSPACE);
KZ_VARIANT(ledger, long_workspace, .role = KZ_MUTANT, .run = long_workspace, WORKSPACE);
KZ_VARIANT(ledger, stray_addition, .role = KZ_MUTANT, .run = stray_addition, WORKSPACE);
KZ_VARIANT(ledger, fickle, .role = KZ_MUTANT, .run = alternating, WORKSPACE, .deterministic = true);
KZ_VARIANT(ledger, turns_then_slips, .role = KZ_MUTANT, .run = turns_then_slips, WORKSPACE);
KZ_VARIANT(ledger, clobbers_once, .role = KZ_MUTANT, .run = clobbers_once, WORKSPACE);
