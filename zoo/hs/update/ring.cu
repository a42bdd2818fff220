/* No lane waits for a queue to empty. Each has a ring (ring.cuh), and the warp takes just enough
 * steps to make room for the next words, so nearly every lane always has a step to take. A cell's
 * class is a carry from word to word (chains.h), which makes a word shorter too.
 *
 * The rate at which instructions issue limits it. */
#include "ring.cuh"

namespace {

/* Words, and steps, between looks at how full the rings are. */
constexpr int AHEAD = 4, BURST = 6;

/* Seven blocks are 72 registers a thread, and their rings fill Hopper's shared memory. */
constexpr int BLOCKS = 7, GENERAL_BLOCKS = 5;

/* A warp takes the batch in chunks of a word a lane. Counts are flushed after so many words. */
constexpr uint32_t CHUNK = HS_WARP, COUNTED_WORDS = 4 * CHUNK;
static_assert(COUNTED_WORDS <= HS_MOVES_WORDS);

/* Empty words go before the batch, to make a multiple of AHEAD. */
struct batch_job : hs_ring_job {
    uint64_t scrambled_seed;
    uint32_t words, padding;
    uintptr_t x_rows[AHEAD];   /* the addresses of the first words of x, with the padding */
    uint32_t x_stride, x_last; /* from there to the next AHEAD words, and to the last, in words */
};

/* What a warp's lanes share of a chunk. Outside the batch, d is 0. */
struct alignas(16) staged_chunk {
    uint32_t d[CHUNK], keys[CHUNK];
    /* If GENERAL, the bits that are slots. Otherwise d's own slots, which half-select wants from
     * bit 0 up. */
    uint32_t slots[CHUNK];
};

__device__ uint32_t fetch_d(const batch_job &job, uint32_t row, uint32_t word) {
    const kz_hs_update_args &args = job.args;
    return word < job.words ? __ldg(args.d_pulses + (word * uint32_t(args.d_size) + row)) : 0;
}

template <typename Form>
__device__ void stage(const batch_job &job, staged_chunk &staged, uint32_t word, uint32_t d) {
    uint32_t lane = threadIdx.x % HS_WARP, words = Form::GENERAL ? kz_hs_words(job.args.bl) : 1;
    uint32_t sample = word / words;
    __syncwarp();
    staged.d[lane] = d;
    staged.keys[lane] =
        kz_hs_key_from_scrambled(job.scrambled_seed, KZ_HS_FIRST_SAMPLE(&job.args) + sample);
    if constexpr (Form::GENERAL)
        staged.slots[lane] = word % words ? ~0U : ~1U;
    else
        staged.slots[lane] = Form::HALF_SELECT ? d >> 1 : d & ~1U;
    __syncwarp();
}

/* Lane 4 classes + signs adds that transition. */
__device__ void flush(hs_moves &moves, uint64_t *counts) {
    uint32_t lane = threadIdx.x % HS_WARP;
    hs_class_moves mine = {};
#pragma unroll
    for (uint32_t classes = 0; classes < HS_CLASSES * HS_CLASSES; classes++) {
        auto [to_same, to_opposite, crossings] = hs_moves_between(&moves, classes);
        hs_class_moves sum = {hs_warp_sum(to_same), hs_warp_sum(to_opposite),
                              hs_warp_sum(crossings)};
        if (classes == 0 || lane / 4 == classes)
            mine = sum;
    }
    if (lane < KZ_HS_TRANSITIONS)
        atomicAdd(reinterpret_cast<unsigned long long *>(counts) +
                      hs_transition_of(lane / 4, lane % 4),
                  hs_moves_with(mine, lane % 4));
    moves = {};
}

/* Fetches a column's words of x ahead of their use. At the end it fetches the last ones again. */
struct column_reader {
    uint32_t index, last, words[AHEAD];

    __device__ column_reader(const batch_job &job, uint32_t column)
        : index(column), last(column + job.x_last) {
        HS_KEEP("r", last);
#pragma unroll
        for (uint32_t i = 0; i < AHEAD; i++)
            words[i] = i == AHEAD - 1 || i >= job.padding ? word(job, i) : 0;
    }

    __device__ uint32_t word(const batch_job &job, uint32_t i) const {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return __ldg(reinterpret_cast<const uint32_t *>(job.x_rows[i]) + index);
    }

    __device__ void fetch(const batch_job &job) {
        index = min(index + job.x_stride, last);
#pragma unroll
        for (uint32_t i = 0; i < AHEAD; i++)
            words[i] = word(job, i);
    }
};

/* One cell on its way through the batch. */
template <typename Form>
struct walker {
    hs_cell cell;
    hs_chains chains;
    uint32_t shift; /* drops x's sign, or all of x past the row's end */
    uint32_t opposite = 0, counter = 0, written_key = 0; /* GENERAL keeps these between words */
    bool written = false;

    __device__ void read(hs_ring<Form> &ring, hs_moves &moves, uint32_t x, uint32_t d, uint32_t key,
                         uint32_t slots) {
        if (!Form::GENERAL || slots % 2 == 0) {
            opposite = (x ^ d) & 1;
            counter = key + cell.noise.key;
        }
        HS_KEEP("r", opposite);
        if constexpr (Form::GENERAL)
            x &= slots;
        else if constexpr (Form::HALF_SELECT)
            x = __funnelshift_rc(x, 0, shift);
        d = Form::GENERAL ? d & slots : slots;
        uint32_t decays = 0;
        if constexpr (Form::HALF_SELECT)
            decays = hs_advance(&chains, &moves, x, d, opposite, Form::GENERAL);
        uint32_t steps = ring.push(x, d, decays, opposite, counter);
        if constexpr (Form::GENERAL) {
            counter += __popc(steps) * KZ_HS_ORDINAL_STRIDE;
            written |= (steps | decays) != 0;
            written_key = steps | decays ? key : written_key;
        }
    }
};

/* A block works within one row, a cell a thread. A lane past the row's end reads its last cell,
 * sees no pulses, and stores nothing. */
template <typename Form>
__global__ void __launch_bounds__(HS_MOST_WARPS *HS_WARP, Form::GENERAL ? GENERAL_BLOCKS : BLOCKS)
    hs_update_ring(const __grid_constant__ batch_job job) {
    __shared__ staged_chunk of_warp[HS_MOST_WARPS], blank;
    const kz_hs_update_args &args = job.args;
    uint32_t lane = threadIdx.x % HS_WARP, row = hs_block_row(), x_size = uint32_t(args.x_size);
    uint32_t column = blockIdx.x * blockDim.x + threadIdx.x;
    bool live = column < x_size;
    if (!__any_sync(simt::ALL_LANES, live && row < uint32_t(args.d_size)))
        return;
    /* At most one warp of a block has lanes past the end. */
    if (!__all_sync(simt::ALL_LANES, live))
        blank.d[lane] = blank.keys[lane] = blank.slots[lane] = 0;
    column = min(column, x_size - 1);
    uint32_t at = row * x_size + column, word = lane - job.padding, d = fetch_d(job, row, word);
    column_reader xs(job, column);
    walker<Form> walk = {hs_cell_at(&args, Form::features(job), at)};
    walk.cell.noise = kz_hs_key_of_cell(row, column);
    HS_KEEP("r", walk.cell.noise.key);
    walk.chains = hs_chains_of(walk.cell.state);
    walk.shift = live ? 1 : 32;
    HS_KEEP("r", walk.shift);
    hs_ring<Form> ring(job);
    hs_moves moves = {};
    staged_chunk &staged = of_warp[threadIdx.x / HS_WARP];
    uint32_t begun = 0, total = job.words + job.padding;
#pragma unroll 1
    do {
        stage<Form>(job, staged, word, d);
        word += CHUNK;
        d = fetch_d(job, row, word);
        auto shared = reinterpret_cast<const uint4 *>(live ? &staged : &blank);
        uint32_t end = min(begun + CHUNK, total);
#pragma unroll 1
        do {
            uint4 ds = shared[0], keys = shared[CHUNK / AHEAD], slots = shared[2 * CHUNK / AHEAD];
            shared++;
            walk.read(ring, moves, xs.words[0], ds.x, keys.x, slots.x);
            walk.read(ring, moves, xs.words[1], ds.y, keys.y, slots.y);
            walk.read(ring, moves, xs.words[2], ds.z, keys.z, slots.z);
            walk.read(ring, moves, xs.words[3], ds.w, keys.w, slots.w);
            xs.fetch(job);
#pragma unroll 1
            while (__any_sync(simt::ALL_LANES, !ring.has_room(job, AHEAD)))
#pragma unroll
                for (int i = 0; i < BURST; i++)
                    ring.step(job, walk.cell);
        } while ((begun += AHEAD) != end);
        if (Form::TRACK && (end == total || end % COUNTED_WORDS == 0))
            flush(moves, args.counts + uint64_t(row) * KZ_HS_TRANSITIONS);
        if (end == total || (Form::HALF_SELECT && end % HS_RING_WORDS == 0))
            ring.settle(job, walk.cell);
    } while (begun != total);
    if (!live)
        return;
    args.w[at] = walk.cell.w;
    if constexpr (Form::HALF_SELECT)
        args.state[at] = uint8_t(hs_state_of(&walk.chains));
    if (walk.written && args.write_noise > 0)
        args.w_read[at] = hs_read_weight(&walk.cell, &job.physics, walk.written_key);
}

kz_status supports(const kz_hs_update_args *args, const kz_context *context) {
    int64_t words = args->batch * kz_hs_words(args->bl), cells = args->x_size * args->d_size;
    /* On a large tile `queued` gives a thread several cells, and so is quicker to start on each. */
    constexpr int64_t LARGE_TILE = 3072; /* cells a multiprocessor */
    int least = cells > LARGE_TILE * card::multiprocessors(context) ? 2 * AHEAD + 1 : AHEAD;
    if (words < least)
        return kz_fail(KZ_UNSUPPORTED, "needs %d words or more on this tile", least);
    /* With 32-bit indices, an address takes one instruction. */
    int64_t lines = kz_max(kz_max(args->x_size, args->d_size), 1);
    if (words + AHEAD > INT32_MAX / lines || cells > INT32_MAX)
        return kz_fail(KZ_UNSUPPORTED, "does buffers of under 2^31 elements");
    return KZ_OK;
}

/* Deeper rings even out more, but leave room for fewer warps. The deepest fill 48 KiB. */
enum { DEPTH, WARPS };
const kz_knob knobs[] = {{"depth", 14, AHEAD + 1, 22, 1, "places in a lane's ring"},
                         {"warps", 4, 1, HS_MOST_WARPS, 1, "warps a block"},
                         {}};

batch_job job_of(const kz_hs_update_args &args) {
    batch_job job = {{{args, hs_physics_of(&args)}, hs_gain_polynomial_of(args.noise)}};
    job.scrambled_seed = kz_hs_scramble(args.seed);
    job.words = uint32_t(args.batch * kz_hs_words(args.bl));
    job.padding = -job.words % AHEAD;
    for (int64_t i = 0; i < AHEAD; i++)
        job.x_rows[i] =
            uintptr_t(args.x_pulses) + (i - job.padding) * args.x_size * sizeof(uint32_t);
    job.x_stride = uint32_t(AHEAD * args.x_size);
    job.x_last = uint32_t((job.words + job.padding - AHEAD) * args.x_size);
    return job;
}

kz_status run(const kz_hs_update_args *args, const kz_context *context) {
    if (args->x_size == 0 || args->d_size == 0)
        return KZ_OK;
    batch_job job = job_of(*args);
    /* A row's warps are shared evenly among its blocks. */
    int64_t per_row = kz_divide_up(args->x_size, HS_WARP);
    int64_t across = kz_divide_up(per_row, context->knobs[WARPS]);
    int64_t warps = kz_divide_up(per_row, across);
    dim3 grid = hs_grid(across, args->d_size), block(warps * HS_WARP);
    hs_with_form(*args, [&](auto form) {
        using Form = decltype(form);
        job.ring_bytes = uint32_t(context->knobs[DEPTH]) * hs_ring<Form>::STRIDE;
        hs_update_ring<Form><<<grid, block, warps * job.ring_bytes, kz_stream(context)>>>(job);
    });
    return kz_launched();
}

} // namespace

KZ_VARIANT(hs_update, ring, .role = KZ_TUNED,
           .idea = "each lane has a ring of coincidences, which is seldom empty", .run = run,
           .supports = supports, .knobs = knobs, .deterministic = true, .rank = 2);
