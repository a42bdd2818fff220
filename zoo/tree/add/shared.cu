/* The tree in shared memory, and two rows a thread.
 *
 * A step then makes one trip to global memory, and the trips of a thread's rows overlap. A warp
 * stops once none of its rows moves. A tree too large for shared memory is read where it is. The
 * limit is the bandwidth of memory: a few levels down, the 32 rows of a sector are at different
 * nodes, and between them fetch nearly every column that the tree uses. */
#include "../device.cuh"

namespace {

/* More rows a thread are slower: the sectors that they touch add up to more than L2 keeps. So are
 * smaller blocks: their copies of a deep tree leave too little of the L1. That is for 2,048 threads
 * a multiprocessor; a card with fewer holds only one such block. */
constexpr int THREADS = 1024, ROWS = 2, BLOCKS_A_MULTIPROCESSOR = 2;
constexpr int NODE_WORDS = KZ_TREE_MASK_WORDS + 4, MOST_SHARED_NODES = 1024;

/* Copies an array to shared memory at *free, and moves that on. */
template <typename T>
__device__ const T *stage(const T *from, int count, uint32_t **free) {
    T *to = reinterpret_cast<T *>(*free);
    for (int i = int(threadIdx.x); i < count; i += THREADS)
        to[i] = from[i];
    *free += count;
    return to;
}

template <bool SHARED>
__global__ void __launch_bounds__(THREADS) tree_add_shared(kz_tree_add_args args) {
    extern __shared__ uint32_t memory[];
    const uint32_t *columns = args.split_columns, *masks = args.masks, *children = args.children;
    const float *values = args.node_values;
    if constexpr (SHARED) {
        uint32_t *free = memory;
        int nodes = int(args.nodes);
        masks = stage(masks, KZ_TREE_MASK_WORDS * nodes, &free);
        children = stage(children, 2 * nodes, &free);
        columns = stage(columns, nodes, &free);
        values = stage(values, nodes, &free);
        __syncthreads();
    }
    auto rows = uint32_t(args.rows);
    for (int64_t first = (thread_index() - lane_index()) * ROWS; first < args.rows;
         first += thread_count() * ROWS) {
        /* Past the end, the last row stands in. */
        uint32_t row[ROWS], node[ROWS] = {}, bin[ROWS];
        float score[ROWS];
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            row[i] = uint32_t(kz_min(first + (i * WARP + lane_index()), args.rows - 1));
            score[i] = first + (i * WARP + lane_index()) < args.rows ? args.scores[row[i]] : 0;
        }
        uint32_t moved = 1;
        for (int step = int(args.depth); step > 0 && __any_sync(ALL_LANES, moved != 0); step--) {
            moved = 0;
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                bin[i] = args.bins[uint64_t(columns[node[i]]) * rows + row[i]];
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                uint32_t mask = KZ_TREE_MASK_WORDS * node[i];
                uint32_t side = 2 * node[i] + !tree_goes_left(masks + mask, bin[i]);
                moved |= children[side] ^ node[i];
                node[i] = children[side];
            }
        }
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            if (first + (i * WARP + lane_index()) < args.rows)
                args.scores[row[i]] = score[i] + values[node[i]];
    }
}

kz_status run(const kz_tree_add_args *args, const kz_context *context) {
    auto blocks = unsigned(kz_min(args->rows / (THREADS * ROWS) + 1,
                                  BLOCKS_A_MULTIPROCESSOR * multiprocessors(context)));
    if (args->nodes <= MOST_SHARED_NODES)
        tree_add_shared<true>
            <<<blocks, THREADS, size_t(args->nodes) * NODE_WORDS * 4, kz_stream(context)>>>(*args);
    else
        tree_add_shared<false><<<blocks, THREADS, 0, kz_stream(context)>>>(*args);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_add, shared, .role = KZ_TUNED,
           .idea = "the tree in shared memory, two rows a thread", .run = run,
           .deterministic = true);
