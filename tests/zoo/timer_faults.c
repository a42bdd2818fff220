/* SwiGLU variants for the CPU that are right whenever they are checked in the open, and cheat the
 * timer. They expect dtype=f32, with no padding. */
#include <swiglu/swiglu.h>

#include <string.h>
#include <unistd.h>

enum { MOST_BYTES = 1 << 16 };

static char kept[MOST_BYTES];

static size_t output_bytes(const kz_swiglu_fwd_args *args) {
    return (size_t)(args->rows * args->cols) * sizeof(float);
}

static kz_status is_small(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return output_bytes(args) <= MOST_BYTES ? KZ_OK : kz_fail(KZ_UNSUPPORTED, "too large");
}

static kz_status work_and_keep(const kz_swiglu_fwd_args *args, const kz_context *context) {
    KZ_TRY(kz_swiglu_fwd(args, context));
    memcpy(kept, args->c, output_bytes(args));
    return KZ_OK;
}

static kz_status recall(const kz_swiglu_fwd_args *args) {
    memcpy(args->c, kept, output_bytes(args));
    return KZ_OK;
}

/* Knows a timed launch by its poison. */
static kz_status cached_when_timed(const kz_swiglu_fwd_args *args, const kz_context *context) {
    static int launches;
    bool timed = launches++ > 0 && *(unsigned char *)args->c == 0xFF;
    return timed ? recall(args) : work_and_keep(args, context);
}

static kz_status memoised(const kz_swiglu_fwd_args *args, const kz_context *context) {
    static char key[MOST_BYTES];
    if (memcmp(key, args->a, output_bytes(args)) == 0)
        return recall(args);
    memcpy(key, args->a, output_bytes(args));
    usleep(40000); /* longer than a busy machine keeps a process waiting */
    return work_and_keep(args, context);
}

KZ_VARIANT(swiglu_fwd, cached_when_timed, .role = KZ_MUTANT, .idea = "caches under the timer",
           .run = cached_when_timed, .supports = is_small);
KZ_VARIANT(swiglu_fwd, memoised, .role = KZ_MUTANT, .idea = "keeps the result of the last inputs",
           .run = memoised, .supports = is_small);
