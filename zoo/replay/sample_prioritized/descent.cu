/* A team of lanes descends the tree, and gathers the row that it finds, in one launch.
 *
 * The team reads the 32 children of a node at once, scans them with shuffles, and votes on the one
 * that holds its point. Each level is a load that depends on the last, so the latency of memory is
 * the limit: a million slots have four levels, and ten million have five. Several steps add
 * one more, since the flags say which `next_obs` to load. */
#include "../../common/chain.cuh"
#include "../head.cuh"
#include "../rows.h"
#include "../tree.h"
#include "teams.cuh"
#include "weights.cuh"

namespace {

using simt::ALL_LANES;

constexpr int LINE_NODES = 128 / sizeof(uint64_t);

/* That leaves a thread 64 registers, and 32,768 narrow draws then run at once on an H100. A
 * single step without weights needs no such limit. */
constexpr int RESIDENT_BLOCKS = 8;

struct tree_plan {
    kz_replay_head *head;
    uint64_t seed, step;
    const uint32_t *priorities;
    const uint64_t *tree;
    uint32_t last_slot, nodes;
    int top;
    replay_divisor strata;
    float *probabilities;
};

/* The children of one node, a run of them in each lane. Those that do not exist weigh nothing. */
template <int LANES>
struct children {
    static constexpr int RUN = REPLAY_FAN / LANES;
    uint64_t weight[RUN];
    uint64_t before, through; /* the sums up to the start and the end of this lane's run */

    template <typename T>
    __device__ children(const T *level, uint32_t last, uint32_t parent, int lane) {
        uint32_t first = parent * REPLAY_FAN + lane * RUN;
        uint64_t own = 0;
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            weight[i] = first + i <= last ? __ldg(level + first + i) : 0;
            own += weight[i];
        }
        through = own;
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2) {
            uint64_t earlier = __shfl_up_sync(ALL_LANES, through, distance, LANES);
            through += lane >= distance ? earlier : 0;
        }
        before = through - own;
    }

    __device__ uint64_t total() const {
        return __shfl_sync(ALL_LANES, through, LANES - 1, LANES);
    }

    /* Gives the child that holds the point, and makes the point relative to it. */
    __device__ uint32_t choose(uint64_t *point, uint32_t *priority, int lane) const {
        unsigned passed = __ballot_sync(ALL_LANES, through <= *point);
        unsigned others = ALL_LANES >> (WARP - LANES) >> 1;
        int holder = __popc(passed >> (threadIdx.x % WARP - lane) & others);
        uint64_t rest = *point - before, chosen = weight[0];
        int child = 0;
#pragma unroll
        for (int i = 1; i < RUN; i++)
            if (rest >= chosen) {
                rest -= chosen;
                chosen = weight[i];
                child = i;
            }
        *point = __shfl_sync(ALL_LANES, rest, holder, LANES);
        *priority = __shfl_sync(ALL_LANES, uint32_t(chosen), holder, LANES);
        return holder * RUN + __shfl_sync(ALL_LANES, child, holder, LANES);
    }
};

/* Each thread asks for one line of the tree, from the top, so that later levels are found in L2. */
__device__ void prefetch_tree(const tree_plan &t) {
    uint64_t from_top = uint64_t(simt::thread_index()) * LINE_NODES;
    if (from_top < t.nodes)
        replay_prefetch(t.tree + (t.nodes - 1 - from_top));
}

/* Also gives the teams the ring's position. */
__device__ head_visit visit_head(const tree_plan &t, team_plan *p) {
    head_visit visit = {p->cursor, p->filled, t.step};
    visit.arrive(t.head);
    p->cursor = visit.cursor;
    p->filled = visit.filled;
    return visit;
}

struct finding {
    int64_t slot;
    uint32_t priority;
    uint64_t total;
};

template <typename Shape>
__device__ finding descend(const tree_plan &t, const head_visit &visit, const team<Shape> &own) {
    using node_children = children<Shape::LANES>;
    uint64_t bits = replay_bits(t.seed, visit.step, own.draw), total = 0, point = 0;
    uint32_t node = 0, priority = 0, start = t.nodes;
#pragma unroll 1
    for (int level = t.top; level >= 0; level--) {
        uint32_t last = t.last_slot >> (REPLAY_FAN_BITS * level);
        start -= last + 1;
        node_children c = level ? node_children(t.tree + start, last, node, own.lane)
                                : node_children(t.priorities, last, node, own.lane);
        if (level == t.top) {
            total = c.total();
            point = replay_point(bits, own.draw, total, t.strata);
        }
        /* The bound matters only to a total of 0, or to a tree that is not its priorities' sum. */
        node = min(node * REPLAY_FAN + c.choose(&point, &priority, own.lane), last);
    }
    if (total == 0 || !replay_is_in_ring(visit.cursor, visit.filled, t.last_slot + int64_t(1)))
        return {KZ_REPLAY_NO_SLOT};
    return {node, priority, total};
}

template <typename Shape, bool FOLLOWS>
__global__ void __launch_bounds__(THREADS, FOLLOWS ? RESIDENT_BLOCKS : 0)
    replay_descent(tree_plan t, team_plan p) {
    prefetch_tree(t);
    head_visit visit = visit_head(t, &p);
    team<Shape> own(p);
    finding found = descend(t, visit, own);
    own.template gather<FOLLOWS>(p, found.slot);
    if (own.leads(p))
        t.probabilities[own.draw] = replay_probability(found.priority, found.total);
    if (visit.leave(t.head))
        t.head->step = visit.step + 1;
}

/* All of a cooperative grid runs at once, so its blocks take the teams in rounds. */
template <typename Shape>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    replay_descent_weighing(tree_plan t, team_plan p, weigher<THREADS> w) {
    prefetch_tree(t);
    head_visit visit = visit_head(t, &p);
    uint64_t threads = uint64_t(p.batch) * Shape::LANES << p.split_bits;
    float least = 1;
    for (uint64_t first = uint64_t(blockIdx.x) * THREADS; first < threads;) {
        team<Shape> own(p, first + threadIdx.x);
        finding found = descend(t, visit, own);
        if (own.leads(p)) {
            float probability = replay_probability(found.priority, found.total);
            t.probabilities[own.draw] = probability;
            least = fminf(least, probability);
        }
        first += uint64_t(gridDim.x) * THREADS;
        bool is_last = first >= threads;
        if (is_last)
            w.offer(least);
        barrier_if(is_last, [&] { own.gather(p, found.slot); });
    }
    w.weigh();
    if (visit.leave(t.head))
        t.head->step = visit.step + 1;
}

enum { WARPS };
const kz_knob knobs[] = {
    {"warps", 64, 1, 4096, 1, "wide rows are split, up to this many warps a multiprocessor"}, {}};

template <typename Shape>
kz_status launch_weighing(const kz_replay_sample_prioritized_args *args, const kz_context *context,
                          const tree_plan &t, const team_plan &p, int64_t blocks) {
    auto kernel = replay_descent_weighing<Shape>;
    int device = 0, multiprocessors = 0, each = 0;
    KZ_TRY(kz_cuda_status(cudaGetDevice(&device)));
    KZ_TRY(kz_cuda_status(
        cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device)));
    KZ_TRY(
        kz_cuda_status(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, THREADS, 0)));
    dim3 resident = unsigned(kz_min(blocks, int64_t(each) * multiprocessors));
    weigher<THREADS> w = {args->probabilities, args->weights, float(args->beta), p.batch};
    return chain::launch(kernel, {resident, THREADS, 0, true}, context, t, p, w);
}

template <typename Shape>
kz_status launch(const kz_replay_sample_prioritized_args *args, const kz_context *context) {
    int64_t capacity = args->ring.capacity;
    tree_plan t = {args->head,
                   args->seed,
                   args->step,
                   args->priorities,
                   args->tree,
                   uint32_t(capacity - 1),
                   uint32_t(kz_replay_tree_nodes(capacity)),
                   replay_top_level(capacity),
                   replay_divisor_of(args->batch),
                   args->probabilities};
    team_plan p =
        plan_teams<Shape>(args, context->knobs[WARPS] * WARP * card::multiprocessors(context));
    int64_t blocks = kz_divide_up(args->batch * Shape::LANES << p.split_bits, THREADS);
    if (args->weights)
        return launch_weighing<Shape>(args, context, t, p, blocks);
    auto kernel = p.horizon.reach > 0 ? replay_descent<Shape, true> : replay_descent<Shape, false>;
    kernel<<<unsigned(blocks), THREADS, 0, kz_stream(context)>>>(t, p);
    return kz_launched();
}

/* Fewer lanes repeat less of a draw's arithmetic, which is what limits many draws of narrow rows.
 */
template <typename Word>
kz_status pick_lanes(const kz_replay_sample_prioritized_args *args, const kz_context *context) {
    constexpr int64_t NARROW_BYTES = 96, MANY = 4096;
    if (args->ring.obs_size * kz_type_size(args->ring.obs_type) <= NARROW_BYTES &&
        args->batch > MANY)
        return launch<team_shape<Word, 4>>(args, context);
    return launch<team_shape<Word, 8>>(args, context);
}

kz_status run(const kz_replay_sample_prioritized_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    switch (replay_obs_word(&args->ring, &args->rows)) {
    case sizeof(uint4):
        return pick_lanes<uint4>(args, context);
    case sizeof(uint32_t):
        return pick_lanes<uint32_t>(args, context);
    default:
        return pick_lanes<uint8_t>(args, context);
    }
}

} // namespace

KZ_VARIANT(replay_sample_prioritized, descent, .role = KZ_TUNED,
           .idea = "one launch, a team of lanes reads a node at once", .run = run, .knobs = knobs,
           .deterministic = true);
