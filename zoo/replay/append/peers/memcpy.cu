/* What a user would write: cudaMemcpyAsync for each span of each array.
 *
 * That is six calls, or twelve where the batch wraps, and the host must know the cursor. */
#include "../../rows.h"

#include <kzoo/launch.cuh>

namespace {

kz_status supports(const kz_replay_append_args *args, const kz_context *context) {
    if (args->priorities)
        return kz_fail(KZ_UNSUPPORTED, "sets no priorities");
    return args->head ? kz_fail(KZ_UNSUPPORTED, "needs the cursor on the host") : KZ_OK;
}

kz_status run(const kz_replay_append_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    replay_kept kept = replay_kept_rows(args);
    for (int a = 0; a < REPLAY_ARRAYS; a++)
        for (int which = 0; which < REPLAY_SPANS; which++) {
            replay_span span = replay_span_of(&kept, a, args->cursor, which);
            if (span.bytes > 0)
                KZ_TRY(
                    kz_cuda_status(cudaMemcpyAsync(span.to, span.from, size_t(span.bytes),
                                                   cudaMemcpyDeviceToDevice, kz_stream(context))));
        }
    return KZ_OK;
}

} // namespace

KZ_VARIANT(replay_append, memcpy, .role = KZ_PEER, .idea = "cudaMemcpyAsync for each span",
           .run = run, .supports = supports, .deterministic = true);
