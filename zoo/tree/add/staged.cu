/* For a narrow table: the bins in shared memory too.
 *
 * A deep tree touches nearly every sector of the columns that it splits on, and many of them at
 * several levels. So a block streams a tile of each of those columns into shared memory, once and
 * 16 bytes at a time, and no step of the walk leaves the multiprocessor. The limit is the bandwidth
 * of memory, for those columns and the scores. */
#include "../device.cuh"

#include <cuda_pipeline_primitives.h>

namespace {

/* A lane takes 4 consecutive rows, which are one word of a column. Columns are a whole number of
 * turns round the banks apart, so lanes do not conflict, whichever columns they read. The most
 * columns and nodes fit the 64 KiB that every card gives a block. */
constexpr int THREADS = 256, ROWS = 4, TILE = THREADS * ROWS, PITCH = TILE + 128;
constexpr int MOST_COLUMNS = 32, MOST_NODES = 512, NODE_BYTES = 4 * (KZ_TREE_MASK_WORDS + 3);

__device__ const uint8_t *column_of(const kz_tree_add_args &args, int64_t column) {
    return args.bins + column * args.rows;
}

/* A tile is copied from the 16-byte boundary at or before its start. */
__device__ unsigned misalignment(const uint8_t *column) {
    return unsigned(reinterpret_cast<uintptr_t>(column) % 16);
}

/* A node in the upper half of a word, and where its column's tile starts in the lower. */
__device__ uint32_t link_to(const kz_tree_add_args &args, uint32_t node) {
    uint32_t column = args.split_columns[node];
    return node << 16 | (column * PITCH + misalignment(column_of(args, column)));
}

struct staged_tree {
    uint32_t *masks, *links;
    float *values;
    uint32_t used; /* a bit for each column that decides between two children */

    __device__ staged_tree(const kz_tree_add_args &args, uint32_t *memory)
        : masks(memory), links(masks + KZ_TREE_MASK_WORDS * args.nodes),
          values(reinterpret_cast<float *>(links + 2 * args.nodes)) {
        __shared__ uint32_t used_by_any;
        if (threadIdx.x == 0)
            used_by_any = 0;
        __syncthreads();
        for (int64_t i = threadIdx.x; i < KZ_TREE_MASK_WORDS * args.nodes; i += THREADS)
            masks[i] = args.masks[i];
        for (int64_t i = threadIdx.x; i < 2 * args.nodes; i += THREADS) {
            links[i] = link_to(args, args.children[i]);
            if (i % 2 == 0)
                values[i / 2] = args.node_values[i / 2];
            else if (args.children[i] != args.children[i - 1])
                atomicOr(&used_by_any, 1U << args.split_columns[i / 2]);
        }
        __syncthreads();
        used = used_by_any;
    }
};

/* A warp a column. Only the pieces that hang over an end of the column go byte by byte. */
__device__ void start_loading(const kz_tree_add_args &args, uint32_t used, int64_t first,
                              uint8_t *tile) {
    for (int64_t column = warp_index(); column < args.columns; column += THREADS / WARP) {
        if (!(used >> column & 1))
            continue;
        const uint8_t *from = column_of(args, column);
        int shift = int(misalignment(from));
        for (int at = 16 * lane_index(); at < TILE + shift; at += 16 * WARP) {
            int64_t row = first + at - shift;
            uint8_t *to = tile + column * PITCH + at;
            if (row >= 0 && row + 16 <= args.rows)
                __pipeline_memcpy_async(to, from + row, 16);
            else
                for (int64_t i = kz_max(-row, 0); i < kz_min(args.rows - row, 16); i++)
                    to[i] = from[row + i];
        }
    }
    __pipeline_commit();
}

/* Rows past the end, and leaves whose column is not in use, read bytes that decide nothing. */
__device__ void walk(const staged_tree &tree, const uint8_t *own_bins, int depth,
                     uint32_t (&at)[ROWS]) {
    uint32_t moved = 1;
    for (; depth > 0 && __any_sync(ALL_LANES, moved != 0); depth--) {
        moved = 0;
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            uint32_t node = at[i] >> 16, mask = KZ_TREE_MASK_WORDS * node;
            bool left = tree_goes_left(tree.masks + mask, own_bins[(at[i] & 0xFFFF) + i]);
            uint32_t next = tree.links[2 * node + !left];
            moved |= next ^ at[i];
            at[i] = next;
        }
    }
}

struct alignas(16) quad {
    float score[ROWS];
};

__global__ void __launch_bounds__(THREADS) tree_add_staged(kz_tree_add_args args) {
    extern __shared__ uint4 memory[];
    auto *tile = reinterpret_cast<uint8_t *>(memory);
    const staged_tree tree(args, reinterpret_cast<uint32_t *>(tile + args.columns * PITCH));
    uint32_t root = link_to(args, 0), own = ROWS * threadIdx.x;
    for (int64_t first = int64_t(blockIdx.x) * TILE; first < args.rows;
         first += int64_t(gridDim.x) * TILE) {
        start_loading(args, tree.used, first, tile);
        float *scores = args.scores + first + own;
        int64_t remaining = args.rows - first - own;
        bool at_once = remaining >= ROWS && is_aligned(scores, sizeof(quad));
        quad q = {};
        if (at_once)
            q = *reinterpret_cast<quad *>(scores);
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            if (!at_once && i < remaining)
                q.score[i] = scores[i];
        __pipeline_wait_prior(0);
        __syncthreads();

        uint32_t at[ROWS] = {root, root, root, root};
        walk(tree, tile + own, int(args.depth), at);
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            q.score[i] += tree.values[at[i] >> 16];
            if (!at_once && i < remaining)
                scores[i] = q.score[i];
        }
        if (at_once)
            *reinterpret_cast<quad *>(scores) = q;
        __syncthreads();
    }
}

kz_status supports(const kz_tree_add_args *args, const kz_context *context) {
    if (args->columns > MOST_COLUMNS || args->nodes > MOST_NODES)
        return kz_fail(KZ_UNSUPPORTED, "does up to %d columns and %d nodes", MOST_COLUMNS,
                       MOST_NODES);
    return KZ_OK;
}

kz_status run(const kz_tree_add_args *args, const kz_context *context) {
    auto bytes = size_t(args->columns * PITCH + args->nodes * NODE_BYTES);
    int resident = 0;
    KZ_TRY(allow_shared_memory(tree_add_staged, MOST_COLUMNS * PITCH + MOST_NODES * NODE_BYTES));
    KZ_TRY(kz_cuda_status(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, tree_add_staged, THREADS, bytes)));
    auto blocks = unsigned(kz_min(args->rows / TILE + 1, resident * multiprocessors(context)));
    tree_add_staged<<<blocks, THREADS, bytes, kz_stream(context)>>>(*args);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_add, staged, .role = KZ_TUNED,
           .idea = "the tree's columns streamed through shared memory", .run = run,
           .supports = supports, .deterministic = true, .rank = 1);
