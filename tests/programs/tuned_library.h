/* A libkzoo that has two variants of swiglu_fwd and no others, in place of the lists that the build
 * generates. Their times depend on their knobs, and each leaves its name and its knob as the
 * message. The zoo's own CPU variants have no knobs and no rivals. */
#ifndef KZOO_TUNED_LIBRARY_H
#define KZOO_TUNED_LIBRARY_H

#include "swiglu/swiglu.h"

#include <kzoo/tuned.h>

#include <stdlib.h>
#include <time.h>

extern const kz_variant kz_variant_swiglu_fwd_cpu;
extern const kz_op_key kz_key_swiglu_fwd;

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static kz_status work(const char *name, double us, const void *args, const kz_context *context) {
    for (double end = now_us() + us; now_us() < end;)
        ;
    KZ_TRY(kz_variant_swiglu_fwd_cpu.run(args, context));
    return kz_fail(KZ_OK, "%s %d", name, (int)context->knobs[0]);
}

static kz_status run_ranked(const void *args, const kz_context *context) {
    return work("ranked", context->knobs[0] == 2 ? 100 : 200, args, context);
}

/* Its best setting does nothing if BROKEN_ROWS is the call's rows, or with ALIGNED_ONLY if `a` is
 * off a 16-byte boundary. */
static kz_status run_rival(const void *args, const kz_context *context) {
    const kz_swiglu_fwd_args *s = args;
    const char *rows = getenv("BROKEN_ROWS");
    bool is_best = context->knobs[0] == 3;
    if (is_best && ((rows && strtol(rows, NULL, 10) == s->rows) ||
                    (getenv("ALIGNED_ONLY") && (uintptr_t)s->a % 16 != 0)))
        return KZ_OK;
    return work("rival", is_best ? 20 : 400, args, context);
}

/* Of the edge cases, this leaves a few small ones, with and without an offset. */
static kz_status takes_width(const void *args, const kz_context *context) {
    int64_t cols = ((const kz_swiglu_fwd_args *)args)->cols;
    return cols == 8 || cols == 130 ? KZ_OK : KZ_UNSUPPORTED;
}

static kz_status supports(const void *args, const kz_context *context) {
    return ((const kz_swiglu_fwd_args *)args)->alpha == 2 ? KZ_UNSUPPORTED
                                                          : takes_width(args, context);
}

static int64_t workspace(const void *args, const kz_context *context) {
    return 256 * context->knobs[0];
}

static const kz_knob knobs[] = {{"width", 1, 1, 3}, {0}};

#define OF_THE_OP                                                                                  \
    "swiglu_fwd", .args_size = sizeof(kz_swiglu_fwd_args), .knobs = knobs, .deterministic = true

static const kz_variant ranked = {OF_THE_OP, .name = "ranked", .role = KZ_TUNED, .run = run_ranked,
                                  .supports = takes_width};
static kz_variant rival = {OF_THE_OP,        .name = "rival",      .role = KZ_NAIVE,
                           .run = run_rival, .supports = supports, .workspace = workspace};

static char hashes[2][2] = {"0", "0"}, shipped[4096];

const kz_variant *const kz_library_variants[] = {&ranked, &rival, NULL};
const kz_op_key *const kz_library_keys[] = {&kz_key_swiglu_fwd, NULL};
const kz_source kz_library_sources[] = {{&ranked, hashes[0]}, {&rival, hashes[1]}, {0}};
const char *const kz_shipped_tables[] = {shipped, NULL};

#endif
