/* Whole words at once: a few additions find a word's decays and transitions (words.h), and only the
 * coincidences need a loop.
 *
 * That loop runs as often as the warp's busiest cell needs, so most lanes idle through most of it.
 * The rate at which instructions issue limits it. */
#include "spans.cuh"

namespace {

template <typename Form>
struct at_once {
    static constexpr int AHEAD = 1;

    __device__ explicit at_once(const hs_job &) {}

    __device__ void take(const hs_job &job, hs_cell &cell, const hs_word &word, uint32_t opposite,
                         uint32_t counter) {
        hs_apply_word(&cell, &job.physics, Form::features(job), word.steps, word.decays, opposite,
                      counter);
    }
    __device__ void pause(const hs_job &, hs_cell &) {}
    __device__ void finish(const hs_job &, hs_cell &) {}
};

template <typename Form>
__global__ void __launch_bounds__(HS_MOST_WARPS *HS_WARP)
    hs_update_bitwise(const __grid_constant__ hs_span_job job) {
    hs_update_span<Form, at_once<Form>>(job);
}

enum { WARPS };
const kz_knob knobs[] = {{"warps", 4, 1, HS_MOST_WARPS, 1, "warps a block"}, {}};

kz_status run(const kz_hs_update_args *args, const kz_context *context) {
    if (args->x_size == 0 || args->d_size == 0 || args->batch == 0)
        return KZ_OK;
    hs_launch plan = hs_plan(*args, context, context->knobs[WARPS]);
    hs_with_form(*args, [&](auto form) {
        hs_update_bitwise<decltype(form)>
            <<<plan.grid, plan.block, 0, kz_stream(context)>>>(plan.job);
    });
    return kz_launched();
}

} // namespace

KZ_VARIANT(hs_update, bitwise, .role = KZ_TUNED,
           .idea = "whole words at once; only coincidences need a loop", .run = run, .knobs = knobs,
           .deterministic = true);
