/* Adds each change of priority to the slot's ancestors, in one launch and with no workspace.
 *
 * Sums are integers, so atomic additions give the same tree in any order. What takes care is a slot
 * that appears twice. In a small batch, a warp compares its entry with all the later ones. In a
 * large one every slot belongs to one block, by its hash: a block reads all of the batch's slots
 * and keeps its own in a table in shared memory, which settles repeats with no word from other
 * blocks.
 *
 * Two dependent trips to memory limit a small batch, whatever the capacity. In a large one, every
 * block has to read all of the slots. */
#include "../../common/card.cuh"
#include "../tree.cuh"

namespace {

using simt::WARP, simt::ALL_LANES, sums::add;

struct plan {
    const int64_t *slots;
    const uint32_t *updates;
    uint32_t *priorities;
    uint64_t *tree;
    uint32_t *largest;
    uint32_t last_slot, batch;
    int block_bits;   /* a large batch has 2^block_bits blocks */
    int summed_level; /* the first above 0 with at most THREADS nodes */
    uint32_t summed_start;
};

__device__ uint32_t level_size(const plan &p, int level) {
    return sums::level_size(p.last_slot, level);
}

/* ---- A small batch: a warp an entry, and a lane a level ---- */

constexpr int PAIR_WARPS = 4, PAIR_LOADS = 8;

/* Loads past the end repeat the last entry. Unlike predicated ones, they are all issued at once. */
__device__ bool appears_again(const plan &p, uint64_t slot, uint32_t first) {
    bool found = false;
    for (; first < p.batch; first += PAIR_LOADS * WARP) {
        uint64_t later[PAIR_LOADS];
#pragma unroll
        for (int i = 0; i < PAIR_LOADS; i++)
            later[i] = p.slots[min(first + i * WARP, p.batch - 1)];
#pragma unroll
        for (uint64_t other : later)
            found |= other == slot;
    }
    return __any_sync(ALL_LANES, found);
}

__global__ void replay_delta_pairs(plan p) {
    uint32_t entry = blockIdx.x * PAIR_WARPS + threadIdx.x / WARP;
    int lane = int(threadIdx.x % WARP);
    if (entry >= p.batch)
        return;
    auto slot = uint64_t(p.slots[entry]);
    uint32_t fresh = p.updates[entry];
    bool loses = appears_again(p, slot, entry + 1 + lane);
    if (slot > p.last_slot)
        return;
    if (p.largest && lane == 0)
        atomicMax(p.largest, fresh);
    if (loses)
        return;
    uint32_t old = p.priorities[slot];
    __syncwarp();
    if (lane == 0)
        p.priorities[slot] = fresh;
    sums::add_to_ancestors(p.tree, p.last_slot, uint32_t(slot), uint64_t(fresh) - old);
}

/* ---- A large batch: a block for each share of the hashes ---- */

/* A thread for each node of the widest level that has only one above it. */
constexpr int THREADS = REPLAY_FAN * REPLAY_FAN;
/* The table and the sums fit the 48 KiB that every card gives a block. */
constexpr int CELL_BITS = 12, CELLS = 1 << CELL_BITS, OWN_CELLS = CELLS / THREADS;
constexpr int MOST_PROBES = 32;
constexpr uint32_t EMPTY = ~0U; /* no slot: see KZ_REPLAY_MAX_LEAVES */

struct block_state {
    uint32_t slot[CELLS], last_entry[CELLS];
    uint32_t low[THREADS], high[THREADS]; /* shared memory adds only 32 bits atomically */
    uint64_t top[REPLAY_FAN];
};

/* False if the table is too crowded. A hash's top bits name the block, and the next ones the cell.
 */
__device__ bool insert(block_state &s, uint32_t slot, uint32_t entry) {
    uint32_t first = replay_hash(slot) * gridDim.x >> (32 - CELL_BITS);
#pragma unroll 1
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t cell = (first + probe * (probe + 1) / 2) % CELLS;
        uint32_t held = atomicCAS(&s.slot[cell], EMPTY, slot);
        if (held == EMPTY || held == slot) {
            atomicMax(&s.last_entry[cell], entry);
            return true;
        }
    }
    return false;
}

/* Few entries are the block's own. A thread marks those among SCAN and then inserts them, so that a
 * warp does not diverge at every load. */
template <int SCAN>
__device__ bool collect(const plan &p, block_state &s, uint32_t begin, uint32_t end) {
    bool fits = true;
    uint32_t share = ~0U >> p.block_bits, least = blockIdx.x * (share + 1);
    uint32_t warp = (threadIdx.x / WARP + blockIdx.x) % (THREADS / WARP);
#pragma unroll 1
    for (uint32_t first = begin + warp * (SCAN * WARP) + threadIdx.x % WARP; first < end;
         first += SCAN * THREADS) {
        uint32_t slot[SCAN], own = 0;
#pragma unroll
        for (int i = 0; i < SCAN; i++)
            slot[i] = uint32_t(p.slots[min(first + i * WARP, end - 1)]);
#pragma unroll
        for (int i = 0; i < SCAN; i++)
            own |= uint32_t(replay_hash(slot[i]) - least <= share) << i;
        own &= ~0U >> (32 - min((end - first + WARP - 1) / WARP, 32U));
        for (; own; own &= own - 1) {
            uint32_t entry = first + (__ffs(int(own)) - 1) * WARP;
            auto whole = uint64_t(__ldg(p.slots + entry));
            if (whole <= p.last_slot) {
                replay_prefetch(p.priorities + whole);
                fits &= insert(s, uint32_t(whole), entry);
            }
        }
    }
    return fits;
}

/* Additions to the top two levels would queue, so the block sums those first. */
__device__ void spread(const plan &p, block_state &s, uint32_t slot, uint64_t change) {
    uint64_t *nodes = p.tree;
#pragma unroll 1
    for (int level = 1; level < p.summed_level; level++) {
        add(nodes + (slot >> (REPLAY_FAN_BITS * level)), change);
        nodes += level_size(p, level);
    }
    uint32_t node = slot >> (REPLAY_FAN_BITS * p.summed_level), low = uint32_t(change);
    bool carry = atomicAdd(&s.low[node], low) > ~low;
    atomicAdd(&s.high[node], uint32_t(change >> 32) + carry);
}

__device__ void apply(const plan &p, block_state &s) {
    uint32_t slot[OWN_CELLS], old[OWN_CELLS], fresh[OWN_CELLS];
#pragma unroll
    for (int i = 0; i < OWN_CELLS; i++) {
        slot[i] = s.slot[threadIdx.x + i * THREADS];
        if (slot[i] != EMPTY) {
            old[i] = p.priorities[slot[i]];
            fresh[i] = __ldg(p.updates + s.last_entry[threadIdx.x + i * THREADS]);
        }
    }
#pragma unroll
    for (int i = 0; i < OWN_CELLS; i++)
        if (slot[i] != EMPTY) {
            p.priorities[slot[i]] = fresh[i];
            spread(p, s, slot[i], uint64_t(fresh[i]) - old[i]);
        }
}

/* A warp's nodes are the children of one node of the level above. */
__device__ void publish(const plan &p, block_state &s) {
    uint64_t *nodes = p.tree + p.summed_start;
    uint32_t count = level_size(p, p.summed_level);
    uint64_t change = uint64_t(s.high[threadIdx.x]) << 32 | s.low[threadIdx.x];
    add(nodes + threadIdx.x, change);
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        change += __shfl_down_sync(ALL_LANES, change, distance);
    if (threadIdx.x % WARP == 0)
        s.top[threadIdx.x / WARP] = change;
    __syncthreads();
    if (count > REPLAY_FAN && threadIdx.x < REPLAY_FAN)
        add(nodes + count + threadIdx.x, s.top[threadIdx.x]);
}

/* The blocks share out the entries by position, since those that lose their slots count too. */
__device__ void raise_largest(const plan &p) {
    uint32_t most = 0;
    for (int64_t entry = simt::thread_index(); entry < p.batch; entry += simt::thread_count()) {
        uint32_t update = p.updates[entry];
        most = max(most, uint64_t(p.slots[entry]) <= p.last_slot ? update : 0);
    }
    most = simt::across_warp(most, [](uint32_t a, uint32_t b) { return max(a, b); });
    if (simt::lane_index() == 0 && most > 0)
        atomicMax(p.largest, most);
}

/* The batch goes in stretches that should fill half of the table, in order, so that later entries
 * still win. A stretch that does not fit is halved; one of MOST_PROBES entries always fits. */
template <int SCAN>
__global__ void __launch_bounds__(THREADS, 1) replay_delta_table(plan p) {
    __shared__ block_state s;
    /* Between them, the blocks ask for the whole batch at once. */
    uint64_t own_entry = (uint64_t(threadIdx.x) * gridDim.x + blockIdx.x) * 8;
    if (own_entry < p.batch) {
        replay_prefetch(p.slots + own_entry);
        replay_prefetch(p.updates + own_entry);
    }
    if (p.largest)
        raise_largest(p);
    s.low[threadIdx.x] = s.high[threadIdx.x] = 0;
    uint32_t stretch = min(gridDim.x * (CELLS / 2), p.batch);
    for (uint32_t begin = 0; begin < p.batch;) {
#pragma unroll
        for (int i = 0; i < OWN_CELLS; i++) {
            s.slot[threadIdx.x + i * THREADS] = EMPTY;
            s.last_entry[threadIdx.x + i * THREADS] = 0;
        }
        __syncthreads();
        uint32_t end = min(begin + stretch, p.batch);
        if (__syncthreads_and(collect<SCAN>(p, s, begin, end))) {
            apply(p, s);
            begin = end;
        } else {
            stretch /= 2;
        }
    }
    __syncthreads();
    if (p.last_slot >= REPLAY_FAN)
        publish(p, s);
}

enum { PAIRS, BLOCKS };
const kz_knob knobs[] = {{"pairs", 512, 0, 8192, 1, "the largest batch that is compared in pairs"},
                         {"blocks", 128, 1, 1024, 1, "the most blocks for a larger one"},
                         {}};

kz_status run(const kz_replay_prioritize_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    plan p = {args->slots,          args->updates, args->priorities,
              args->tree,           args->largest, uint32_t(args->capacity - 1),
              uint32_t(args->batch)};
    if (args->batch <= context->knobs[PAIRS]) {
        auto blocks = unsigned(kz_divide_up(args->batch, PAIR_WARPS));
        replay_delta_pairs<<<blocks, PAIR_WARPS * WARP, 0, kz_stream(context)>>>(p);
        return kz_launched();
    }
    /* Each block reads the whole batch, so a second wave of them would only add to the time. */
    int64_t most_blocks = kz_min(context->knobs[BLOCKS], card::multiprocessors(context));
    while (2 << p.block_bits <= kz_min(kz_divide_up(args->batch, WARP), most_blocks))
        p.block_bits++;
    for (p.summed_level = 1; replay_level_size(args->capacity, p.summed_level) > THREADS;)
        p.summed_level++;
    p.summed_start = uint32_t(replay_level_start(args->capacity, p.summed_level));
    auto kernel = args->batch <= 4 * THREADS ? replay_delta_table<4> : replay_delta_table<32>;
    kernel<<<1U << p.block_bits, THREADS, 0, kz_stream(context)>>>(p);
    return kz_launched();
}

} // namespace

KZ_VARIANT(replay_prioritize, delta, .role = KZ_TUNED,
           .idea = "one launch, which adds each change to its ancestors", .run = run,
           .knobs = knobs, .deterministic = true);
