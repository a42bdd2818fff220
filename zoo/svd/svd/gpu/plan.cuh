/* How a call is laid out on a card: its teams, the shape of its passes, and a team's workspace. */
#ifndef KZOO_SVD_PLAN_CUH
#define KZOO_SVD_PLAN_CUH

#include "../stopping.h"
#include "pass.cuh"

namespace svd {

/* The most terms that one running sum takes. Tensor cores truncate, which costs up to 2^-24 for
 * each 16 terms; float32 sums are rounded, in runs of 16. */
constexpr int64_t LONGEST_SUM = 32768;

/* The side of a warp's patch of a product, and the most patches a side that one block factors. */
constexpr int PATCH = 32, FACTOR_PATCHES = 5, FACTOR_ROWS = FACTOR_PATCHES * PATCH;

/* The shared memory that the small steps need: so much at least, and so much for each vector. */
constexpr int LEAST_SHARED_BYTES = 48 << 10, SHARED_BYTES_A_VECTOR = 80;

/* A panel is a matrix whose columns are the vectors. Its rows are `pitch` long, and padded with
 * zeros. The small matrices are count square, with the same pitch. */
struct Buffers {
    uint16_t *copy;                    /* of A, in tiles */
    uint16_t *half_tall, *half_stubby; /* panels as the passes read them */
    float *sums;                       /* the parts of a product that several blocks share */
    float *tall;
    float *stacks[2]; /* P, the inverse of R, and the P before it, one under another */
    float *turns[2];  /* the eigenvectors of the small problem */
    void *gram;       /* float or double */
    float *factor, *corner, *lengths;
    void *tridiagonal; /* float or double: several vectors */
    float *values, *inverses;
    float *weights; /* of stopping.h: one for each vector, and then the logarithm of the whole */
    float *shares;  /* [blocks, 2]: what each block has to tell the others */
    unsigned long long *quotients; /* the vectors' Rayleigh quotients, in fixed point */
};

struct Plan {
    kz_svd_args args;
    int64_t tall, stubby; /* the longer and the shorter side */
    int count, pitch, width, stages;
    int splits[2]; /* of a pass that ends on the tall side, and on the stubby one */
    int teams, team_size, shared_bytes;
    int factor_rows; /* the most that one block has room to factor */
    float tolerance;
    bool exact;    /* the result is held to float32's e */
    bool has_copy; /* the rounds start on a float16 copy of A */
    char *workspace;
    int64_t team_bytes;
    Buffers buffers; /* the first team's; they come last */
};

KZ_INLINE int64_t whole_tiles(int64_t rows) {
    return kz_divide_up(rows, TILE) * TILE;
}

KZ_INLINE int patches(int count) {
    return (count + PATCH - 1) / PATCH;
}

/* Those on and above the diagonal. */
KZ_INLINE int gram_patches(int count) {
    return patches(count) * (patches(count) + 1) / 2;
}

/* The parts of a Gram matrix that one thread loads at once. */
constexpr int GRAM_SPLITS = 16;

/* The parts into which its rows are split. Each warp of a block has a running sum of its own. */
KZ_INLINE int gram_splits(int64_t rows, int tiles, int team_size) {
    int64_t wanted = kz_min(kz_divide_up(rows, 16 * WARPS), kz_max(GRAM_SPLITS, rows / 1024));
    return int(kz_max(kz_min(team_size / tiles, wanted), kz_divide_up(rows, LONGEST_SUM)));
}

/* The vectors that the eigensolver keeps in `tridiagonal`. */
constexpr int TRIDIAGONAL_VECTORS = 7;

template <typename T>
T *take(svd_arena *arena, int64_t count) {
    return static_cast<T *>(svd_take(arena, count, sizeof(T)));
}

inline int64_t gram_part_entries(const Plan &p, int count) {
    int tiles = gram_patches(count);
    return int64_t(gram_splits(p.tall, tiles, p.team_size)) * tiles * PATCH * PATCH;
}

/* At the end, `sums` holds a tall panel and then the parts of its Gram matrix. */
inline Buffers take_buffers(svd_arena *arena, const Plan &p) {
    int64_t square = int64_t(p.count) * p.pitch, tall = p.tall * p.pitch;
    int64_t halves = p.has_copy ? p.pitch : 0, stack = 2 * p.stubby * p.pitch + square;
    int64_t sums = kz_max(p.splits[0] * tall, p.splits[1] * p.stubby * p.pitch);
    sums = kz_max(sums, kz_max(2 * gram_part_entries(p, p.count),
                               tall + gram_part_entries(p, int(p.args.k))));
    int64_t corner = p.count > p.factor_rows ? FACTOR_ROWS * FACTOR_ROWS : 0;
    return {take<uint16_t>(arena, p.has_copy ? whole_tiles(p.tall) * whole_tiles(p.stubby) : 0),
            take<uint16_t>(arena, whole_tiles(p.tall) * halves),
            take<uint16_t>(arena, whole_tiles(p.stubby) * halves),
            take<float>(arena, sums),
            take<float>(arena, tall),
            {take<float>(arena, stack), take<float>(arena, stack)},
            {take<float>(arena, square), take<float>(arena, square)},
            take<double>(arena, square),
            take<float>(arena, int64_t(p.pitch) * p.pitch),
            take<float>(arena, corner),
            take<float>(arena, p.pitch),
            take<double>(arena, int64_t(TRIDIAGONAL_VECTORS) * p.pitch),
            take<float>(arena, p.pitch + 1),
            take<float>(arena, p.pitch),
            take<float>(arena, p.pitch + 1),
            take<float>(arena, int64_t(p.team_size) * 2),
            take<unsigned long long>(arena, p.pitch)};
}

/* A team's count of arrivals has a line of the cache to itself, ahead of all the buffers. */
constexpr int COUNTER_BYTES = 256;

inline int64_t workspace_bytes(const Plan &p) {
    return p.teams * (COUNTER_BYTES + p.team_bytes);
}

/* ---- Choosing ---- */

/* The fewest equal chunks whose pipeline has two stages. */
inline void choose_width(Plan &p, int64_t count) {
#define SVD_LISTED(WIDTH) WIDTH,
    const int widths[] = {SVD_WIDTHS(SVD_LISTED)};
#undef SVD_LISTED
    for (int chunks = 1;; chunks++)
        for (int width : widths)
            if (int64_t(width) * chunks >= count && 2 * stage_bytes(width) <= p.shared_bytes) {
                p.width = width;
                p.pitch = width * chunks;
                p.stages = int(kz_min(p.shared_bytes / stage_bytes(width), MOST_STAGES));
                return;
            }
}

/* A split fills the team, and costs as much as a few steps for its sums' way through memory. */
inline int choose_splits(const Plan &p, int64_t rows, int64_t terms) {
    constexpr int64_t SUMS_COST = 3;
    int64_t items = kz_divide_up(rows, strip_rows(p.width)) * (p.pitch / p.width);
    int64_t depth = kz_divide_up(terms, TILE), best = kz_divide_up(terms, LONGEST_SUM);
    auto cost = [&](int64_t splits) {
        return 8 * kz_divide_up(items * splits, p.team_size) *
                   (kz_divide_up(depth, splits) + SUMS_COST) +
               splits;
    };
    for (int64_t splits = best + 1; splits <= kz_min(depth, p.team_size / items + 1); splits++)
        best = cost(splits) < cost(best) ? splits : best;
    return int(best);
}

/* A block more in a team takes less than its share off the time, so smaller teams win a tie. */
inline void choose_teams(Plan &p, int64_t blocks) {
    int64_t batch = svd_batch(&p.args);
    int64_t useful = kz_max(kz_divide_up(p.tall, 16), kz_divide_up(p.count, 4));
    auto cost = [&](int64_t size) {
        return double(kz_divide_up(batch, blocks / size)) * (1 / double(size) + 0.05);
    };
    int64_t best = 1;
    for (int64_t size = 2; size <= kz_min(blocks, useful); size++)
        best = cost(size) < cost(best) ? size : best;
    p.team_size = int(best);
    p.teams = int(kz_min(batch, blocks / best));
}

/* The rounds depend on the ratio of the vectors to k, so their number grows with it. The columns
 * that pad a chunk cost little. */
inline void choose_count(Plan &p) {
    int64_t k = p.args.k, count = svd_vector_count(&p.args);
    int64_t most = kz_min(p.stubby, p.shared_bytes / SHARED_BYTES_A_VECTOR);
    bool is_free = svd_picks_both(&p.args);
    if (is_free)
        count = kz_min(k + (k <= SVD_EXTRA ? int64_t(SVD_EXTRA) : kz_max(k / 4, PATCH)), most);
    choose_width(p, count);
    p.count = int(is_free ? kz_min(p.pitch, most) : count);
}

inline Plan make_plan(const kz_svd_args *args, bool exact, int64_t blocks, int shared_bytes,
                      void *workspace) {
    Plan p = {*args, kz_max(args->m, args->n), kz_min(args->m, args->n)};
    p.exact = exact;
    p.tolerance = float(svd_tolerance(args));
    p.shared_bytes = shared_bytes;
    for (p.factor_rows = FACTOR_ROWS; 4 * p.factor_rows * (p.factor_rows + 16) > shared_bytes;)
        p.factor_rows -= PATCH;
    choose_count(p);
    choose_teams(p, blocks);
    p.splits[0] = choose_splits(p, p.tall, p.stubby);
    p.splits[1] = choose_splits(p, p.stubby, p.tall);
    /* With rounds that are given, no test makes up for the copy's rounding. A thin matrix's copy
     * would be mostly padding. */
    int64_t padded = whole_tiles(p.tall) * whole_tiles(p.stubby);
    p.has_copy = (!exact || svd_picks_rounds(args)) && (p.stubby >= TILE || padded <= (1 << 20));
    p.workspace = static_cast<char *>(workspace);
    svd_arena arena = {workspace ? p.workspace + int64_t(p.teams) * COUNTER_BYTES : nullptr};
    p.buffers = take_buffers(&arena, p);
    p.team_bytes = arena.used;
    return p;
}

/* ---- In the kernel ---- */

/* What a block knows of the matrix that it is working on. */
struct Work {
    Plan plan; /* with its own team's buffers */
    kz_svd_args one;
    svd_filter filter;
};

__device__ inline Work &work() {
    __shared__ Work state;
    return state;
}

__device__ inline const Plan &plan() {
    return work().plan;
}

__device__ __forceinline__ Buffers buffers() {
    const Buffers &b = plan().buffers;
    return {global(b.copy),
            global(b.half_tall),
            global(b.half_stubby),
            global(b.sums),
            global(b.tall),
            {global(b.stacks[0]), global(b.stacks[1])},
            {global(b.turns[0]), global(b.turns[1])},
            global(b.gram),
            global(b.factor),
            global(b.corner),
            global(b.lengths),
            global(b.tridiagonal),
            global(b.values),
            global(b.inverses),
            global(b.weights),
            global(b.shares),
            global(b.quotients)};
}

/* Entries of panels are at most 1, and their float16 copies have this factor. */
constexpr float HALF_GAIN = 0x1p14F;

__device__ inline uint4 pack_octet(const float (&x)[8], float gain) {
    return {pack_halves(x[0] * gain, x[1] * gain), pack_halves(x[2] * gain, x[3] * gain),
            pack_halves(x[4] * gain, x[5] * gain), pack_halves(x[6] * gain, x[7] * gain)};
}

/* Where an entry lies in the float16 copy of a panel of so many rows. */
__device__ inline int64_t in_halves(int64_t rows, int64_t row, int column) {
    int width = plan().width;
    return column / width * whole_tiles(rows) * width + in_matrices(row, column % width, width);
}

} // namespace svd

#endif
