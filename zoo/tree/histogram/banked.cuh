/* The kernel behind `shared` and `hybrid`: a private histogram in shared memory, with a bank a
 * column.
 *
 * A block takes a slice of the nodes' rows and 32 columns. Its table is planes of [256 bins, 32
 * slots] words, so a slot is a bank whatever the bin. A lane holds 16 cells of one row and that
 * row's gradients, and every lane goes through its cells in a different order, such that the 32
 * are always at 32 different slots. So atomics never conflict, skew costs nothing, and nothing is
 * passed between lanes. With up to 16 columns, the slots hold two copies of each.
 *
 * An accumulator says what the planes hold. It has
 *     Value, Sum               the types of the gradients and of the histogram
 *     PLANES                   the words that a bin takes
 *     THREADS                  in a block
 *     a constructor            which the whole block calls
 *     add(w, row, words, pair) the atomics for a lane's cells, which a whole warp calls
 *     sum(word, is_hessian)    what a bin holds, after up to TREE_FLUSH_ROWS rows */
#ifndef KZOO_TREE_BANKED_CUH
#define KZOO_TREE_BANKED_CUH

#include "../plan.cuh"

namespace {

constexpr int MOST_THREADS = 1024, CELLS = 16;
constexpr ptrdiff_t PLANE = KZ_TREE_MAX_BINS * WARP;

/* Clearing and flushing the table take about as long as this many rows. */
constexpr int FLUSH_COST = 1536;

__device__ inline uint4 *shared_table() {
    extern __shared__ uint4 dynamic_memory[];
    return dynamic_memory;
}

/* What a block works on. */
struct workbench {
    uint32_t *table;
    const uint8_t *bins; /* row 0 of its first column */
    tree_steps steps;
    int columns, bin_count; /* up to 32 columns */
    bool wide;              /* two lanes a row, rather than one */
    void *sums;             /* of the present node, from its first column on */
};

/* VECTOR needs aligned rows of cells, and aligned pairs of gradients. */
enum class reading { VECTOR, BYTES };

struct cells {
    uint32_t word[CELLS / 4];
};

/* Cells past the last column read as bin 0, in slots that are never flushed. */
template <reading READ>
__device__ cells load_cells(const workbench &w, uint32_t row) {
    int first = w.wide ? lane_index() % 2 * CELLS : 0;
    if constexpr (READ == reading::VECTOR) {
        uint4 v = *reinterpret_cast<const uint4 *>(w.bins + first +
                                                   uint64_t(row) * uint32_t(w.steps.row));
        return {{v.x, v.y, v.z, v.w}};
    } else {
        const uint8_t *at = w.bins + row * w.steps.row + first * w.steps.column;
        cells c = {};
#pragma unroll
        for (int i = 0; i < CELLS; i++, at += w.steps.column)
            c.word[i / 4] += (i < w.columns - first ? uint32_t(*at) : 0) << 8 * (i % 4);
        return c;
    }
}

__device__ inline void swap_if(bool condition, uint32_t &a, uint32_t &b) {
    uint32_t first = condition ? b : a;
    b = condition ? a : b;
    a = first;
}

/* Where a lane's cells fall in the first plane. At step s a lane is at slot home ^ s, and so needs
 * its cell (home ^ s) % 16. Registers cannot be indexed, so the words are swapped into that order,
 * and a dot product picks the byte and scales it to an address. */
struct cell_words {
    uint32_t *table;
    cells c;
    unsigned home = lane_index() % 2 * CELLS + lane_index() / 2;

    __device__ cell_words(const workbench &w, cells loaded) : table(w.table), c(loaded) {
        swap_if(home & 4, c.word[0], c.word[1]);
        swap_if(home & 4, c.word[2], c.word[3]);
        swap_if(home & 8, c.word[0], c.word[2]);
        swap_if(home & 8, c.word[1], c.word[3]);
    }

    __device__ uint32_t *at(unsigned step) const {
        unsigned weights = 4U * WARP << 8 * ((home ^ step) % 4);
        auto bin_zero = unsigned(__cvta_generic_to_shared(table + (home ^ step)));
        unsigned address = __dp4a(c.word[step / 4], weights, bin_zero);
        return static_cast<uint32_t *>(__cvta_shared_to_generic(address));
    }

    __device__ void add(int plane, int32_t value) const {
#pragma unroll
        for (unsigned step = 0; step < CELLS; step++)
            atomicAdd(at(step) + plane * PLANE, uint32_t(value));
    }
};

/* A lane's rows in one turn. Two of them lie 4 positions apart, so that a warp's load covers whole
 * lines, and one stripe holds both. */
template <reading READ, typename Value, int ROWS>
struct handful {
    static constexpr int APART = 4;
    uint32_t row[ROWS];
    cells c[ROWS];
    pair<Value> values[ROWS];

    /* Past the end, row 0 stands in. `ids` is a pointer, or acts as one. */
    template <typename Ids>
    __device__ void load_ids(Ids ids, int remaining) {
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            row[i] = i * APART < remaining ? ids[ptrdiff_t(i) * APART] : 0;
    }

    __device__ void load_rows(const workbench &w, const void *gradients) {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            c[i] = load_cells<READ>(w, row[i]);
            values[i] = READ == reading::VECTOR
                            ? static_cast<const pair<Value> *>(gradients)[row[i]]
                            : load_pair<Value>(gradients, row[i]);
        }
    }
};

/* Row ids are loaded two turns ahead, and their cells and gradients one. Prefetching any further,
 * into L2, is slower: it takes turns from the atomics, in the same pipe. */
template <reading READ, typename Accumulator, typename Ids>
__device__ void add_rows(const workbench &w, const Accumulator &accumulator, const void *gradients,
                         Ids ids, tree_share share, uint32_t done) {
    using Value = typename Accumulator::Value;
    /* A smaller block has the registers for two turns at once, and for two rows of single bytes. */
    constexpr int TURNS = Accumulator::THREADS < MOST_THREADS ? 2 : 1;
    constexpr int ROWS = READ == reading::VECTOR ? 2 : TURNS;
    using Handful = handful<READ, Value, ROWS>;
    constexpr int APART = Handful::APART;
    int count = int(min(share.count - done, unsigned(TREE_FLUSH_ROWS)));
    int shift = w.wide, turn = (Accumulator::THREADS >> shift) * ROWS;
    int team = int(threadIdx.x) >> shift, own = team / APART * APART * ROWS + team % APART;
    int warps_first = (warp_index() * WARP >> shift) * ROWS;
    auto with_ids = [&](int at) {
        Handful h{};
        h.load_ids(ids + tree_share_position(share, done + at), count - at);
        return h;
    };
    Handful now = with_ids(own), next = with_ids(own + turn);
    now.load_rows(w, gradients);
#pragma unroll TURNS
    for (int base = 0; base < count - warps_first; base += turn) {
        Handful later = with_ids(base + own + 2 * turn);
        next.load_rows(w, gradients);
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            accumulator.add(w, now.row[i], cell_words(w, now.c[i]),
                            base + own + i * APART < count ? now.values[i] : pair<Value>{});
        now = next;
        next = later;
    }
}

/* Four lanes add to neighbouring sums, which is a whole sector of them in fixed point. */
template <typename Accumulator>
__device__ void flush(const workbench &w, const Accumulator &accumulator) {
    auto histogram = static_cast<typename Accumulator::Sum *>(w.sums);
    int thread = int(threadIdx.x), is_hessian = thread % 2, slot = thread / 4 % WARP;
    int column = w.wide ? slot : slot % CELLS;
    if (column >= w.columns)
        return;
    for (int bin = thread / (4 * WARP) * 2 + thread / 2 % 2; bin < w.bin_count;
         bin += int(blockDim.x) / (2 * WARP)) {
        auto sum = accumulator.sum(w.table + (bin * WARP + slot), is_hessian);
        if (sum != 0)
            add_atomically(histogram + ((column * w.bin_count + bin) * 2 + is_hessian), sum);
    }
}

/* Neighbouring blocks take the same rows, so that they share what they bring into L2.
 *
 * Below the root, a node's rows lie far apart, in sectors that hold other nodes' rows too. So a
 * block takes a stripe of each of `bands` bands of its node, and the blocks of all the nodes go
 * through the row ids side by side. */
template <typename Accumulator, reading READ>
__global__ void __launch_bounds__(Accumulator::THREADS, 1)
    tree_histogram_banked(kz_tree_histogram_args args, plan p, unsigned groups, unsigned bands) {
    uint4 *table = shared_table();
    int64_t first_column = int64_t(blockIdx.x % groups) * WARP;
    tree_steps steps = tree_steps_of(&args);
    workbench w = {reinterpret_cast<uint32_t *>(table),
                   args.bins + first_column * steps.column,
                   steps,
                   int(kz_min(args.columns - first_column, WARP)),
                   int(args.bin_count),
                   args.columns > CELLS};
    const Accumulator accumulator(args);
    chain::await_previous();
    int64_t slice = kz_divide_up(p.units(), int64_t(gridDim.x / groups) * WARP) * WARP;
    int64_t at = blockIdx.x / groups * slice, end = kz_min(at + slice, p.units());
    while (at < end) {
        int node = p.node_of(at);
        int64_t from = at - p.starts[node], to = kz_min(end - p.starts[node], p.count(node));
        at = p.starts[node + 1];
        if (from >= to) /* the slice begins in the node's overhead */
            continue;
        w.sums = static_cast<typename Accumulator::Sum *>(args.histogram) +
                 (node * args.columns + first_column) * args.bin_count * 2;
        tree_share share = tree_share_of(p.count(node), uint32_t(from), uint32_t(to), bands);
        for (int64_t done = 0; done < share.count; done += TREE_FLUSH_ROWS) {
            for (unsigned i = threadIdx.x; i < Accumulator::PLANES * PLANE / 4; i += blockDim.x)
                table[i] = {};
            __syncthreads();
            add_rows<READ>(w, accumulator, args.gradients, args.partition + p.begin(node), share,
                           uint32_t(done));
            __syncthreads();
            flush(w, accumulator);
            __syncthreads();
        }
    }
}

/* The number of slices that ends soonest, given that blocks run in waves and each one flushes. */
inline int64_t best_slices(int64_t rows, int64_t nodes, int64_t groups, int64_t resident) {
    int64_t work = rows + kz_min(nodes, rows) * FLUSH_COST;
    int64_t best = 1, soonest = INT64_MAX;
    for (int64_t slices = 1; slices <= kz_min(resident, work / MOST_THREADS); slices++) {
        int64_t time = kz_divide_up(groups * slices, resident) * (work / slices + FLUSH_COST);
        if (time < soonest) {
            soonest = time;
            best = slices;
        }
    }
    return best;
}

enum { BANDS };
const kz_knob knobs[] = {{"bands", 64, 1, 1024, 1, "bands that a node is cut into, below the root"},
                         {}};

template <typename Accumulator>
constexpr int TABLE_BYTES = Accumulator::PLANES * PLANE * sizeof(uint32_t);

inline int64_t banked_workspace(const kz_tree_histogram_args *args, const kz_context *context) {
    return plan::bytes(args->nodes);
}

template <typename Accumulator, reading READ>
kz_status launch_reading(const kz_tree_histogram_args *args, const kz_context *context) {
    plan p = make_plan(args, context, 1, FLUSH_COST, {args->histogram, tree_histogram_bytes(args)});
    int64_t groups = kz_divide_up(args->columns, WARP);
    int64_t blocks =
        groups * best_slices(args->rows, args->nodes, groups, multiprocessors(context));
    if (args->rows == 0)
        return kz_launched();
    return chain::launch(tree_histogram_banked<Accumulator, READ>,
                         {unsigned(blocks), Accumulator::THREADS, TABLE_BYTES<Accumulator>},
                         context, *args, p, unsigned(groups),
                         args->nodes == 1 ? 1 : unsigned(context->knobs[BANDS]));
}

template <typename Accumulator>
kz_status launch_banked(const kz_tree_histogram_args *args, const kz_context *context) {
    if (tree_histogram_bytes(args) == 0)
        return KZ_OK;
    bool as_vectors = args->layout == KZ_TREE_BY_ROW && is_aligned(args->bins, CELLS) &&
                      is_aligned(args->gradients, sizeof(pair<typename Accumulator::Value>));
    return as_vectors ? launch_reading<Accumulator, reading::VECTOR>(args, context)
                      : launch_reading<Accumulator, reading::BYTES>(args, context);
}

/* Exact sums of int32 in three planes, as arithmetic.h lays them out. */
struct with_carries {
    /* The low words of GROUP cells go first, so that their round trips overlap. */
    template <int GROUP>
    __device__ static void add_fixed(const cell_words &words, pair<int32_t> a) {
#pragma unroll
        for (unsigned first = 0; first < CELLS; first += GROUP) {
            uint32_t gradients[GROUP], hessians[GROUP];
#pragma unroll
            for (int i = 0; i < GROUP; i++) {
                gradients[i] = atomicAdd(words.at(first + i), uint32_t(a.gradient));
                hessians[i] = atomicAdd(words.at(first + i) + PLANE, uint32_t(a.hessian));
            }
#pragma unroll
            for (int i = 0; i < GROUP; i++)
                atomicAdd(words.at(first + i) + 2 * PLANE,
                          tree_carries(a.gradient, a.hessian, gradients[i], hessians[i]));
        }
    }

    __device__ static int64_t fixed_sum(const uint32_t *word, bool is_hessian) {
        return tree_carried_sum(word[is_hessian * PLANE], word[2 * PLANE], is_hessian);
    }
};

} // namespace

#endif
