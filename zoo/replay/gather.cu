/* One launch draws the slots and gathers all six arrays.
 *
 * Philox needs no state, so whoever moves a piece of a row works out its slot, and no load waits for
 * another. A small batch costs one trip to memory. A large one is limited by bandwidth, some of
 * which is lost to the sectors that a row only partly fills. */
#include "draws.h"
#include "teams.cuh"

namespace {

template <typename Shape>
__global__ void __launch_bounds__(MOST_THREADS)
    replay_gather(kz_replay_head *head, uint64_t seed, uint64_t step, int64_t filled, team_plan p) {
    head_visit visit = {0, filled, step};
    visit.arrive(head);
    team<Shape> own(p);
    own.gather(p, replay_uniform_slot(replay_bits(seed, visit.step, own.draw), visit.filled));
    if (visit.leave(head))
        head->step = visit.step + 1;
}

const kz_knob knobs[] = {{"block", 128, 32, MOST_THREADS, 32, "threads a block"},
                         {"warps", 256, 1, 4096, 1, "rows are split up to this many warps an SM"},
                         {"lanes", 0, 0, 32, 4, ""}, {"half", 0, 0, 1, 1, ""}, {"align", 1, 0, 1, 1, ""},
                         {}};

kz_status run(const kz_replay_sample_args *args, const kz_context *context) {
    return launch_teams(args, context, [&](auto shape, team_plan p, unsigned grid, unsigned block) {
        replay_gather<decltype(shape)><<<grid, block, 0, kz_stream(context)>>>(
            args->head, args->seed, args->step, args->filled, p);
    });
}

} // namespace

KZ_VARIANT(replay_sample, gather, .role = KZ_TUNED, .idea = "one launch, a team of lanes a row",
           .run = run, .knobs = knobs, .deterministic = true);
