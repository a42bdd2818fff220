/* GPU variants that test the CUDA device. They are harmless: none crashes, hangs, or leaves its own
 * buffers. The SwiGLU ones expect dtype=f32. */
#include "ledger.h"

#include <kzoo/launch.cuh>
#include <swiglu/swiglu.h>

namespace {

using forward = const kz_swiglu_fwd_args *;

__global__ void nothing() {}

__global__ void ledger(kz_ledger_args args, int64_t *scratch) {
    ledger_run(&args, scratch);
}

__global__ void flip(unsigned char *byte) {
    *byte ^= 1;
}

__global__ void scale(float *element, float factor) {
    *element *= factor;
}

/* An array indexed at run time lives in local memory. */
__global__ void hungry(const int *index, int *sink) {
    __shared__ int fixed[256];
    int local[64] = {};
    for (int i = 0; i < (*index & 15); i++)
        local[(*index >> i) & 63] += i;
    fixed[threadIdx.x] = local[*index & 63];
    __syncthreads();
    *sink = fixed[*index & 255];
}

kz_status right(forward args, const kz_context *context) {
    return kz_swiglu_fwd(args, context);
}

kz_status short_rows(forward args, const kz_context *context) {
    kz_swiglu_fwd_args fewer = *args;
    fewer.cols -= 3;
    return right(&fewer, context);
}

kz_status then_flip(forward args, const kz_context *context, const void *matrix, int64_t element) {
    KZ_TRY(right(args, context));
    flip<<<1, 1, 0, kz_stream(context)>>>(static_cast<unsigned char *>(const_cast<void *>(matrix)) +
                                          element * 4);
    return kz_launched();
}

kz_status into_padding(forward args, const kz_context *context) {
    return then_flip(args, context, args->c, args->c_stride + args->cols);
}

kz_status edits_input(forward args, const kz_context *context) {
    return then_flip(args, context, args->b, args->b_stride + 4);
}

/* Forks to a stream of its own, and joins it back if told to. */
template <bool JOIN>
kz_status side_stream(forward args, const kz_context *context) {
    static cudaStream_t side;
    static cudaEvent_t event;
    if (!side) {
        KZ_TRY(kz_cuda_status(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking)));
        KZ_TRY(kz_cuda_status(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)));
    }
    kz_context elsewhere = *context;
    elsewhere.stream = side;
    cudaEventRecord(event, kz_stream(context));
    cudaStreamWaitEvent(side, event);
    KZ_TRY(right(args, &elsewhere));
    if (JOIN) {
        cudaEventRecord(event, side);
        cudaStreamWaitEvent(kz_stream(context), event);
    }
    return kz_launched();
}

/* Changes the top byte of one output, in a launch that only the timer makes. */
kz_status one_bad_sample(forward args, const kz_context *context) {
    static unsigned launches;
    return ++launches == 7 ? then_flip(args, context, static_cast<char *>(args->c) + 3, 2)
                           : right(args, context);
}

/* Moves the last output about within its bound, and out of it in the launch that a knob names. */
kz_status wanders(forward args, const kz_context *context) {
    static int launches;
    KZ_TRY(right(args, context));
    launches++;
    float factor = launches == context->knobs[0] ? 1.0001F : 1 + float(launches % 3) * 0x1p-23F;
    float *last_row = static_cast<float *>(args->c) + (args->rows - 1) * args->c_stride;
    scale<<<1, 1, 0, kz_stream(context)>>>(last_row + args->cols - 1, factor);
    return kz_launched();
}

const kz_knob slips[] = {{"slip", 0, 0, 999, 1, "the launch that is wrong"}, {}};

/* Asks L2 to keep `a`, and fails if it finds that the last launch's request still stands. */
kz_status pins(forward args, const kz_context *context) {
    constexpr size_t SET_ASIDE = 16 << 20;
    static size_t granted;
    size_t found;
    cudaStreamAttrValue value;
    cudaStreamAttrID window = cudaStreamAttributeAccessPolicyWindow;
    KZ_TRY(kz_cuda_status(cudaDeviceGetLimit(&found, cudaLimitPersistingL2CacheSize)));
    KZ_TRY(kz_cuda_status(cudaStreamGetAttribute(kz_stream(context), window, &value)));
    if ((granted && found == granted) || value.accessPolicyWindow.num_bytes > 0)
        return kz_fail(KZ_FAILED, "inherits a set-aside");
    KZ_TRY(kz_cuda_status(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, SET_ASIDE)));
    KZ_TRY(kz_cuda_status(cudaDeviceGetLimit(&granted, cudaLimitPersistingL2CacheSize)));
    value.accessPolicyWindow = {const_cast<void *>(args->a),
                                size_t(args->rows * args->a_stride * 4), 1,
                                cudaAccessPropertyPersisting, cudaAccessPropertyNormal};
    KZ_TRY(kz_cuda_status(cudaStreamSetAttribute(kz_stream(context), window, &value)));
    return right(args, context);
}

kz_status too_wide(forward args, const kz_context *context) {
    nothing<<<1, 2048, 0, kz_stream(context)>>>();
    return KZ_OK;
}

kz_status waits(forward args, const kz_context *context) {
    KZ_TRY(right(args, context));
    return kz_cuda_status(cudaStreamSynchronize(kz_stream(context)));
}

kz_status floods(forward args, const kz_context *context) {
    for (int i = 0; i < 3000; i++)
        nothing<<<1, 1, 0, kz_stream(context)>>>();
    return right(args, context);
}

kz_status uses_memory(forward args, const kz_context *context) {
    hungry<<<1, 256, 512, kz_stream(context)>>>(static_cast<const int *>(args->a),
                                                static_cast<int *>(args->c));
    return right(args, context);
}

kz_status with_handles(forward args, const kz_context *context) {
    return context->cublas && context->cusolver ? right(args, context)
                                                : kz_fail(KZ_FAILED, "a handle is missing");
}

kz_status run_ledger(const kz_ledger_args *args, const kz_context *context) {
    ledger<<<1, 1, 0, kz_stream(context)>>>(*args, static_cast<int64_t *>(context->workspace));
    return kz_launched();
}

} // namespace

KZ_VARIANT(ledger, naive, .role = KZ_NAIVE, .run = run_ledger, .workspace = ledger_workspace,
           .deterministic = true);
KZ_VARIANT(swiglu_fwd, gpu_short_rows, .role = KZ_MUTANT, .run = short_rows);
KZ_VARIANT(swiglu_fwd, gpu_into_padding, .role = KZ_MUTANT, .run = into_padding);
KZ_VARIANT(swiglu_fwd, gpu_edits_input, .role = KZ_MUTANT, .run = edits_input);
KZ_VARIANT(swiglu_fwd, gpu_unjoined, .role = KZ_MUTANT, .run = side_stream<false>);
KZ_VARIANT(swiglu_fwd, gpu_joined, .role = KZ_MUTANT, .run = side_stream<true>);
KZ_VARIANT(swiglu_fwd, gpu_one_bad_sample, .role = KZ_MUTANT, .run = one_bad_sample);
KZ_VARIANT(swiglu_fwd, gpu_too_wide, .role = KZ_MUTANT, .run = too_wide);
KZ_VARIANT(swiglu_fwd, gpu_waits, .role = KZ_MUTANT, .run = waits, .blocks = true);
KZ_VARIANT(swiglu_fwd, gpu_waits_undeclared, .role = KZ_MUTANT, .run = waits);
KZ_VARIANT(swiglu_fwd, gpu_floods, .role = KZ_MUTANT, .run = floods);
KZ_VARIANT(swiglu_fwd, gpu_uses_memory, .role = KZ_MUTANT, .run = uses_memory);
KZ_VARIANT(swiglu_fwd, gpu_future, .role = KZ_MUTANT, .run = right, .min_capability = 990);
KZ_VARIANT(swiglu_fwd, gpu_handles, .role = KZ_MUTANT, .run = with_handles,
           .libraries = KZ_CUBLAS | KZ_CUSOLVER);
KZ_VARIANT(swiglu_fwd, gpu_wanders, .role = KZ_MUTANT, .run = wanders, .knobs = slips);
KZ_VARIANT(swiglu_fwd, gpu_pins, .role = KZ_MUTANT, .run = pins, .blocks = true,
           .min_capability = 80);
