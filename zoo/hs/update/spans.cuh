/* The walk through a batch that `bitwise` and `queued` share: all but how they take their steps.
 *
 * A block owns a span of one row, and each thread a few of its cells, a block's width apart. Warps
 * never wait for each other. Each takes the batch in chunks of whole samples, of up to 32 words: a
 * lane fetches one of the row's d words, and works out that sample's noise key, for all to use. */
#ifndef KZOO_HS_SPANS_CUH
#define KZOO_HS_SPANS_CUH

#include "forms.cuh"

struct hs_span_job : hs_job {
    int64_t x_pitch; /* bytes from one word of a line to the next */
    uint32_t span_columns;
    int words, chunk_samples;
    uint32_t queue_bytes; /* a warp's, for a stepper that has queues */
};

struct hs_launch {
    hs_span_job job;
    dim3 grid, block;
};

/* With few words to a chunk, a thread takes several cells to spread the cost of starting and of
 * counting, as long as that leaves enough warps to fill every multiprocessor. */
inline hs_launch hs_plan(const kz_hs_update_args &args, const kz_context *context, int64_t warps) {
    constexpr int64_t MOST_CELLS = 8, ENOUGH_WARPS = 48;
    hs_span_job job = {{args, hs_physics_of(&args)}, args.x_size * int64_t(sizeof(uint32_t))};
    job.words = kz_hs_words(args.bl);
    job.chunk_samples = int(kz_min(HS_WARP / job.words, args.batch));
    int64_t groups = kz_divide_up(args.x_size, HS_WARP);
    int64_t spare = args.d_size * groups / (ENOUGH_WARPS * card::multiprocessors(context));
    int64_t fitting = HS_TALLY_WORDS / (job.chunk_samples * job.words);
    int64_t cells = kz_max(kz_min(kz_min(MOST_CELLS, fitting), spare), 1);
    /* A row's groups of 32 are shared evenly among its spans, and a span's among its warps. */
    int64_t spans = kz_divide_up(groups, warps * cells), per_span = kz_divide_up(groups, spans);
    warps = kz_divide_up(per_span, cells);
    job.span_columns = uint32_t(kz_divide_up(per_span, warps) * warps * HS_WARP);
    return {job, hs_grid(kz_divide_up(args.x_size, job.span_columns), args.d_size),
            dim3(warps * HS_WARP)};
}

struct hs_chunk {
    const uint32_t *x_pulses;
    int words;
    const uint2 *d_and_key; /* for each word, in shared memory; d is 0 past the last */
};

/* Takes one cell through a chunk. A lane past the end of the row sees no pulses, and stores
 * nothing. The Stepper gets each word in take(), pause() after every AHEAD of them, and then
 * finish(). */
template <typename Form, typename Stepper>
__device__ void hs_update_cell(const hs_span_job &job, const hs_chunk &chunk, uint32_t row,
                               uint32_t column, hs_tally<Form::TRACK> &tally) {
    constexpr int AHEAD = Stepper::AHEAD;
    const kz_hs_update_args &args = job.args;
    auto x_size = uint32_t(args.x_size);
    bool live = column < x_size, written = false;
    column = min(column, x_size - 1);
    const char *x_words = reinterpret_cast<const char *>(chunk.x_pulses + column);
    uint32_t fetched[AHEAD];
    auto fetch = [&](int first) {
#pragma unroll
        for (int i = 0; i < AHEAD; i++, x_words += job.x_pitch) {
            HS_KEEP("l", x_words);
            fetched[i] = 0;
            if ((first == 0 && i == 0) || first < chunk.words - i)
                fetched[i] = __ldg(reinterpret_cast<const uint32_t *>(x_words));
        }
    };
    fetch(0);
    hs_cell cell = hs_load_cell(&args, Form::features(job), row, column);
    Stepper stepper(job);
    uint32_t opposite = 0, counter = 0, written_key = 0, first_slots = live ? ~1U : 0;
    HS_KEEP("r", first_slots);
    int first = 0, of_sample = 0;
#pragma unroll 1
    do {
        uint32_t xs[AHEAD];
        memcpy(xs, fetched, sizeof xs);
        fetch(first + AHEAD);
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            auto [d, key] = chunk.d_and_key[first + i];
            uint32_t x = xs[i], slots = first_slots | live;
            if (!Form::GENERAL || of_sample == 0) {
                opposite = (x ^ d) & 1;
                HS_KEEP("r", opposite);
                counter = key + cell.noise.key;
                slots = first_slots;
            }
            hs_word word = {x & d & slots};
            if constexpr (Form::HALF_SELECT)
                word = hs_read_word(x, d, slots, opposite, &cell.state);
            tally.add(word, opposite);
            stepper.take(job, cell, word, opposite, counter);
            if constexpr (Form::GENERAL) {
                counter += hs_popcount(word.steps) * KZ_HS_ORDINAL_STRIDE;
                of_sample = of_sample + 1 == job.words ? 0 : of_sample + 1;
                written |= (word.steps | word.decays) != 0;
                written_key = word.steps | word.decays ? key : written_key;
            }
        }
        stepper.pause(job, cell);
        first += AHEAD;
    } while (first < chunk.words);
    stepper.finish(job, cell);
    if (!live)
        return;
    uint64_t at = uint64_t(row) * x_size + column;
    args.w[at] = cell.w;
    if constexpr (Form::HALF_SELECT)
        args.state[at] = uint8_t(cell.state);
    if (written && args.write_noise > 0)
        args.w_read[at] = hs_read_weight(&cell, &job.physics, written_key);
}

/* The body of a kernel. */
template <typename Form, typename Stepper>
__device__ void hs_update_span(const hs_span_job &job) {
    alignas(16) __shared__ uint2 staged[HS_MOST_WARPS * HS_WARP];
    const kz_hs_update_args &args = job.args;
    uint32_t lane = threadIdx.x % HS_WARP, row = hs_block_row();
    if (row >= uint32_t(args.d_size))
        return;
    uint32_t begin = blockIdx.x * job.span_columns;
    uint32_t end = min(begin + job.span_columns, uint32_t(args.x_size));
    int words = Form::GENERAL ? job.words : 1;
#pragma unroll 1
    for (int64_t sample = 0; sample < args.batch; sample += job.chunk_samples) {
        hs_chunk chunk = {args.x_pulses + sample * words * args.x_size,
                          int(kz_min(job.chunk_samples, args.batch - sample)) * words,
                          staged + (threadIdx.x - lane)};
        HS_KEEP("r", chunk.words);
        uint32_t d = 0, key = kz_hs_sample_key(args.seed,
                                               KZ_HS_FIRST_SAMPLE(&args) + sample + lane / words);
        if (int(lane) < chunk.words)
            d = __ldg(args.d_pulses + (sample * words + lane) * args.d_size + row);
        __syncwarp();
        staged[threadIdx.x] = {d, key};
        __syncwarp();
        hs_tally<Form::TRACK> tally(lane, threadIdx.x / HS_WARP);
#pragma unroll 1
        for (uint32_t column = begin; column < end; column += blockDim.x)
            hs_update_cell<Form, Stepper>(job, chunk, row, column + threadIdx.x, tally);
        tally.flush(args.counts, row, lane);
    }
}

#endif
