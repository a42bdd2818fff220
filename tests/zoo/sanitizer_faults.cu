/* GPU variants that give the right output and stay inside their buffers, so that only
 * compute-sanitizer can find their faults. What they compute wrongly goes to the workspace. */
#include <kzoo/launch.cuh>
#include <swiglu/swiglu.h>

namespace {

using forward = const kz_swiglu_fwd_args *;

/* Two warps, which do not run in step. */
constexpr int THREADS = 64;

/* For initcheck: nothing ever writes the second half of the workspace. */
__global__ void uninitialised_read(int *workspace) {
    workspace[threadIdx.x] = workspace[THREADS + threadIdx.x];
}

/* For racecheck: each warp reads what the other writes, with no barrier between. */
__global__ void shared_race(int *workspace) {
    __shared__ volatile int slots[THREADS];
    slots[threadIdx.x] = int(threadIdx.x);
    workspace[threadIdx.x] = slots[THREADS - 1 - threadIdx.x];
}

template <void (*KERNEL)(int *)>
kz_status run(forward args, const kz_context *context) {
    KERNEL<<<1, THREADS, 0, kz_stream(context)>>>(static_cast<int *>(context->workspace));
    KZ_TRY(kz_launched());
    return kz_swiglu_fwd(args, context);
}

int64_t two_words_a_thread(forward args, const kz_context *context) {
    return 2 * sizeof(int) * THREADS;
}

} // namespace

KZ_VARIANT(swiglu_fwd, gpu_uninitialised_read, .role = KZ_MUTANT,
           .idea = "reads workspace that nothing wrote", .run = run<uninitialised_read>,
           .workspace = two_words_a_thread);
KZ_VARIANT(swiglu_fwd, gpu_shared_race, .role = KZ_MUTANT,
           .idea = "misses a barrier in shared memory", .run = run<shared_race>,
           .workspace = two_words_a_thread);
