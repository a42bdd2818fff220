/* For svd_steps.py: the SVD's kernel as a variant that also times its steps.
 *
 * The first block notes the clock as each step ends. Every launch adds a line of those notes to the
 * file that SVD_STEPS names, so the variant waits for the device, and its own time says nothing. */
#define SVD_TIMES_STEPS
#include "../../zoo/svd/svd/gpu/kernel.wgmma.cu" // NOLINT(bugprone-suspicious-include)

#include <cstdio>
#include <cstdlib>

namespace {

constexpr int MOST_NOTES = 1024;

struct Notes {
    unsigned count, nanoseconds[MOST_NOTES];
    svd::Step steps[MOST_NOTES];
};

__device__ Notes notes;

kz_status append(const Notes &n) {
    const char *path = getenv("SVD_STEPS");
    FILE *file = path ? fopen(path, "a") : nullptr;
    if (!file)
        return kz_fail(KZ_BAD_INPUT, "SVD_STEPS must name a file that can be written");
    for (unsigned i = 1; i < n.count; i++)
        fprintf(file, "%d:%u ", int(n.steps[i]), n.nanoseconds[i] - n.nanoseconds[i - 1]);
    fputc('\n', file);
    return fclose(file) == 0 ? KZ_OK : kz_fail(KZ_BAD_INPUT, "cannot write %s", path);
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    return svd::subspace_workspace(args, KZ_PRECISION_TF32, context);
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    static Notes found;
    KZ_TRY(svd::iterate_subspace(args, KZ_PRECISION_TF32, context));
    KZ_TRY(kz_cuda_status(cudaStreamSynchronize(kz_stream(context))));
    KZ_TRY(kz_cuda_status(cudaMemcpyFromSymbol(&found, notes, sizeof found)));
    if (found.count > MOST_NOTES)
        return kz_fail(KZ_UNSUPPORTED, "takes more than %d steps", MOST_NOTES);
    return append(found);
}

} // namespace

__device__ void svd::end_step(Step step) {
    __shared__ unsigned count;
    if (blockIdx.x != 0 || threadIdx.x != 0)
        return;
    unsigned index = step == Step::LAUNCH ? 0 : count, now = 0;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
    notes.count = count = index + 1;
    notes.nanoseconds[index % MOST_NOTES] = now;
    notes.steps[index % MOST_NOTES] = step;
}

KZ_VARIANT(svd, stepped, .role = KZ_TUNED, .idea = "tf32, with a clock on its steps", .run = run,
           .supports = svd::supports_subspace, .workspace = workspace,
           .precision = KZ_PRECISION_TF32, .blocks = true);
