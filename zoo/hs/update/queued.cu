/* Lanes take their steps at their own pace. A lane puts the words that hold a coincidence in a
 * queue of its own, and when one queue fills, all are emptied in a single loop over steps. That
 * loop runs as often as the busiest cell needs over many samples, which is much closer to the mean
 * than it is in any one of them.
 *
 * The rate at which instructions issue limits it. */
#include "spans.cuh"

namespace {

/* Words between looks at how full the queues are. */
constexpr int AHEAD = 4;

/* An entry is a word's steps, its decays, its noise counter, and twice the decays before it plus
 * its direction. The lanes' entries lie side by side, so that no two lanes want one bank. */
constexpr int STRIDE = HS_WARP * sizeof(uint4);

template <typename Form>
struct lane_queue {
    static constexpr int AHEAD = ::AHEAD;

    uint32_t head, tail, nearly_full; /* addresses in shared memory */
    /* Decays are not queued, but numbered: each step first catches up with those before it. The
     * numbers count up from the bits of 2^23, so that as floats they subtract with no conversion.
     */
    uint32_t decays_seen = 0x4B000000, decays_taken = decays_seen;

    __device__ explicit lane_queue(const hs_span_job &job) {
        extern __shared__ uint4 queues[];
        head = tail = uint32_t(__cvta_generic_to_shared(queues + threadIdx.x % HS_WARP)) +
                      threadIdx.x / HS_WARP * job.queue_bytes;
        nearly_full = head + job.queue_bytes - AHEAD * STRIDE;
    }

    __device__ void take(const hs_job &, hs_cell &, const hs_word &word, uint32_t opposite,
                         uint32_t counter) {
        asm volatile("{ .reg .pred p;\n"
                     "setp.ne.u32 p, %1, 0;\n"
                     "@p st.shared.v4.u32 [%0], {%1, %2, %3, %4};\n"
                     "@p add.u32 %0, %0, %5; }"
                     : "+r"(tail)
                     : "r"(word.steps), "r"(word.decays), "r"(counter),
                       "r"(2 * decays_seen + opposite), "n"(STRIDE));
        decays_seen += hs_popcount(word.decays);
    }

    /* Predicated by hand: from a branch, the compiler would make a loop for each word again. */
    __device__ void refill(uint4 &entry, uint32_t &next) const {
        asm volatile("{ .reg .pred p;\n"
                     "setp.eq.u32 p, %0, 0;\n"
                     "setp.ne.and.u32 p, %4, %5, p;\n"
                     "@p ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];\n"
                     "@p add.u32 %4, %4, %6; }"
                     : "+r"(entry.x), "+r"(entry.y), "+r"(entry.z), "+r"(entry.w), "+r"(next)
                     : "r"(tail), "n"(STRIDE));
    }

    __device__ void catch_up(const hs_job &job, hs_cell &cell, uint32_t decays) {
        if constexpr (Form::HALF_SELECT)
            hs_decay(&cell, &job.physics, __uint_as_float(decays) - __uint_as_float(decays_taken));
        decays_taken = decays;
    }

    __device__ void drain(const hs_job &job, hs_cell &cell) {
        uint4 entry = {};
        auto &[steps, decays, counter, before] = entry;
        uint32_t next = head;
#pragma unroll 2
        for (refill(entry, next); steps; refill(entry, next)) {
            uint32_t not_first = steps - 1;
            catch_up(job, cell, before / 2 + hs_popcount(decays & not_first));
            counter += KZ_HS_ORDINAL_STRIDE;
            hs_step(&cell, &job.physics, Form::features(job), before & 1, counter);
            steps &= not_first;
        }
        tail = head;
    }

    __device__ void pause(const hs_job &job, hs_cell &cell) {
        if (__any_sync(~0U, tail > nearly_full))
            drain(job, cell);
    }

    __device__ void finish(const hs_job &job, hs_cell &cell) {
        drain(job, cell);
        catch_up(job, cell, decays_seen);
    }
};

template <typename Form>
__global__ void __launch_bounds__(HS_MOST_WARPS *HS_WARP)
    hs_update_queued(const __grid_constant__ hs_span_job job) {
    hs_update_span<Form, lane_queue<Form>>(job);
}

kz_status supports(const kz_hs_update_args *args, const kz_context *) {
    return args->batch * kz_hs_words(args->bl) >= AHEAD
               ? KZ_OK
               : kz_fail(KZ_UNSUPPORTED, "needs %d words or more to queue", AHEAD);
}

/* Deeper queues even out more, but leave room for fewer warps. The deepest fill 48 KiB. */
enum { WARPS, DEPTH };
const kz_knob knobs[] = {{"warps", 4, 1, HS_MOST_WARPS, 1, "warps a block"},
                         {"depth", 16, AHEAD, 22, 1, "words in a lane's queue"},
                         {}};

kz_status run(const kz_hs_update_args *args, const kz_context *context) {
    if (args->x_size == 0 || args->d_size == 0)
        return KZ_OK;
    hs_launch plan = hs_plan(*args, context, context->knobs[WARPS]);
    int64_t words = kz_divide_up(int64_t(plan.job.chunk_samples) * plan.job.words, AHEAD) * AHEAD;
    plan.job.queue_bytes = uint32_t(kz_min(context->knobs[DEPTH], words) * STRIDE);
    size_t bytes = size_t(plan.block.x / HS_WARP) * plan.job.queue_bytes;
    hs_with_form(*args, [&](auto form) {
        hs_update_queued<decltype(form)>
            <<<plan.grid, plan.block, bytes, kz_stream(context)>>>(plan.job);
    });
    return kz_launched();
}

} // namespace

KZ_VARIANT(hs_update, queued, .role = KZ_TUNED,
           .idea = "each lane queues its coincidences, and takes them at its own pace", .run = run,
           .supports = supports, .knobs = knobs, .deterministic = true, .rank = 1);
