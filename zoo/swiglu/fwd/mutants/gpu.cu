/* Forward mutants for the GPU, one for each kind of check. They are harmless: none crashes or
 * hangs, and a stray access stays within a few elements of its buffer, in the guard zone. */
#include "../../mutants/plain.h"
#include "../../storage.cuh"

namespace {

using forward = const kz_swiglu_fwd_args *;

enum fault { SKIPS_TAIL, OFF_BY_ONE, HALF_SIGMOID, ACCUMULATES, IN_PLACE, ONE_WRONG, UNSET_BIAS };

template <typename T>
__global__ void swiglu_mutant(kz_swiglu_fwd_args args, fault what, const float *workspace) {
    int64_t cols = what == SKIPS_TAIL ? args.cols / 8 * 8 : args.cols;
    for (int64_t row = blockIdx.x; row < args.rows; row += gridDim.x) {
        T *a = static_cast<T *>(const_cast<void *>(args.a)) + row * args.a_stride;
        const T *b = static_cast<const T *>(args.b) + row * args.b_stride;
        T *c = static_cast<T *>(args.c) + row * args.c_stride;
        int64_t end = cols + (what == OFF_BY_ONE && row == args.rows - 1 ? 1 : 0);
        for (int64_t column = threadIdx.x; column < end; column += blockDim.x) {
            float gate = float(a[column]), s = 1 / (1 + expf(-gate));
            float silu = gate * (what == HALF_SIGMOID ? float(__half(s)) : s);
            float value = silu * float(b[column]);
            if (what == ACCUMULATES)
                value += float(c[column]);
            if (what == UNSET_BIAS)
                value += *workspace;
            if (what == ONE_WRONG && (row * cols + column) % 1000000 == 100000)
                value = -value;
            if (what == IN_PLACE)
                a[column] = T(silu);
            c[column] = T(value);
        }
    }
}

template <fault WHAT>
kz_status run(forward args, const kz_context *context) {
    return with_storage(args->type, [&](auto element) {
        if (args->rows > 0 && args->cols > 0)
            swiglu_mutant<decltype(element)>
                <<<unsigned(kz_min(args->rows, KZ_MAX_GRID)), 256, 0, kz_stream(context)>>>(
                    *args, WHAT, static_cast<const float *>(context->workspace));
    });
}

int64_t one_float(forward args, const kz_context *context) {
    return sizeof(float);
}

/* Its output is right after a device-wide wait, and its time would be that of an empty stream. */
kz_status default_stream(forward args, const kz_context *context) {
    kz_context elsewhere = *context;
    elsewhere.stream = nullptr;
    return kz_swiglu_fwd(args, &elsewhere);
}

} // namespace

KZ_VARIANT(swiglu_fwd, gpu_skips_tail, .role = KZ_MUTANT,
           .idea = "does whole vectors of 8, and not what is left of a row", .run = run<SKIPS_TAIL>,
           .supports = plain_forward);
KZ_VARIANT(swiglu_fwd, gpu_off_by_one, .role = KZ_MUTANT, .idea = "writes one element past the end",
           .run = run<OFF_BY_ONE>, .supports = plain_forward);
KZ_VARIANT(swiglu_fwd, gpu_half_sigmoid, .role = KZ_MUTANT,
           .idea = "declares float32, and has its sigmoid in f16", .run = run<HALF_SIGMOID>,
           .supports = plain_forward);
KZ_VARIANT(swiglu_fwd, gpu_accumulates, .role = KZ_MUTANT, .idea = "adds to the output",
           .run = run<ACCUMULATES>, .supports = plain_forward);
KZ_VARIANT(swiglu_fwd, gpu_silu_in_place, .role = KZ_MUTANT, .idea = "leaves silu(a) in its input",
           .run = run<IN_PLACE>, .supports = plain_forward);
KZ_VARIANT(swiglu_fwd, gpu_one_in_a_million, .role = KZ_MUTANT,
           .idea = "one element in each million has the wrong sign", .run = run<ONE_WRONG>,
           .supports = plain_forward);
KZ_VARIANT(swiglu_fwd, gpu_unset_bias, .role = KZ_MUTANT,
           .idea = "adds a word of its workspace, which it takes to be 0", .run = run<UNSET_BIAS>,
           .supports = plain_forward, .workspace = one_float);
KZ_VARIANT(swiglu_fwd, gpu_default_stream, .role = KZ_MUTANT,
           .idea = "launches on the default stream, and not on the caller's", .run = default_stream,
           .supports = plain_forward);
