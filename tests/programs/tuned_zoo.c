/* kzoo with a libkzoo of two variants of swiglu_fwd, whose times depend on their knobs. The zoo's
 * own CPU variants have no knobs and no rivals. `tuned_zoo call ROWS [KNOB]` calls the op as a
 * program would, and prints what ran. In the environment, EDITED changes the hash of a variant, and
 * SHIPPED names a table that is to count as shipped. */
#include "support/host.h"
#include "swiglu/swiglu.h"

#include <kzoo/harness.h>
#include <kzoo/tuned.h>

#include <stdio.h>
#include <stdlib.h>

extern const kz_op kz_op_swiglu_fwd;
extern const kz_variant kz_variant_swiglu_fwd_cpu;
extern const kz_op_key kz_key_swiglu_fwd;

static kz_word ran;

static kz_status work(const char *name, double us, const void *args, const kz_context *context) {
    ran = kz_format("%s %d", name, (int)context->knobs[0]);
    for (double end = kz_seconds() + us / 1e6; kz_seconds() < end;)
        ;
    return kz_variant_swiglu_fwd_cpu.run(args, context);
}

static kz_status run_ranked(const void *args, const kz_context *context) {
    return work("ranked", context->knobs[0] == 2 ? 100 : 200, args, context);
}

static kz_status run_rival(const void *args, const kz_context *context) {
    return work("rival", context->knobs[0] == 3 ? 20 : 400, args, context);
}

static kz_status supports(const void *args, const kz_context *context) {
    return ((const kz_swiglu_fwd_args *)args)->alpha == 2 ? KZ_UNSUPPORTED : KZ_OK;
}

static int64_t workspace(const void *args, const kz_context *context) {
    return 256 * context->knobs[0];
}

static const kz_knob knobs[] = {{"width", 1, 1, 3}, {0}};

#define OF_THE_OP "swiglu_fwd", .args_size = sizeof(kz_swiglu_fwd_args), .knobs = knobs

static const kz_variant ranked = {OF_THE_OP, .name = "ranked", .role = KZ_TUNED, .run = run_ranked};
static const kz_variant rival = {OF_THE_OP,        .name = "rival",      .role = KZ_NAIVE,
                                 .run = run_rival, .supports = supports, .workspace = workspace};

static char hashes[2][2] = {"0", "0"}, shipped[4096];

const kz_variant *const kz_library_variants[] = {&ranked, &rival, NULL};
const kz_op_key *const kz_library_keys[] = {&kz_key_swiglu_fwd, NULL};
const kz_source kz_library_sources[] = {{&ranked, hashes[0]}, {&rival, hashes[1]}, {0}};
const char *const kz_shipped_tables[] = {shipped, NULL};

/* ALPHA makes a call that `rival` declines, and NO_WORKSPACE one that it does not fit. */
static kz_status call(int argc, char **argv) {
    static float a[64], b[64], c[64];
    static _Alignas(256) char scratch[1024];
    const int64_t knob = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    kz_context context = {sizeof context, KZ_DEVICE_CPU, .workspace = scratch,
                          .knobs = argc > 3 ? &knob : NULL};
    kz_swiglu_fwd_args args = {sizeof args, KZ_F32, strtol(argv[2], NULL, 10), 8, a, b, c, 8, 8, 8};
    args.alpha = getenv("ALPHA") ? 2 : 0;
    if (!getenv("NO_WORKSPACE"))
        KZ_TRY(kz_dispatch_workspace("swiglu_fwd", &args, &context, &context.workspace_bytes));
    const kz_variant *chosen;
    int64_t values[KZ_MAX_KNOBS];
    KZ_TRY(kz_dispatch_choice("swiglu_fwd", &args, &context, false, &chosen, values));
    KZ_TRY(kz_swiglu_fwd(&args, &context));
    if (strcmp(ran.text, kz_format("%s %d", chosen->name, (int)values[0]).text) != 0)
        return kz_fail(KZ_FAILED, "%s ran, and kz_dispatch_choice gave another", ran.text);
    return kz_fail(KZ_OK, "%s", ran.text);
}

int main(int argc, char **argv) {
    static const kz_op *const ops[] = {&kz_op_swiglu_fwd};
    static const kz_registered variants[] = {{&ranked, hashes[0]}, {&rival, hashes[1]}};
    static const kz_registry registry = {ops, 1, variants, 2};
    const char *edited = getenv("EDITED"), *table = getenv("SHIPPED");
    if (edited)
        hashes[strcmp(edited, "rival") == 0][0] = '1';
    FILE *file = table ? fopen(table, "re") : NULL;
    if (file) {
        shipped[fread(shipped, 1, sizeof shipped - 1, file)] = '\0';
        fclose(file);
    }
    if (argc < 3 || strcmp(argv[1], "call") != 0)
        return kz_main(argc, argv, &registry);
    kz_status status = call(argc, argv);
    puts(kz_message());
    return (int)status;
}
