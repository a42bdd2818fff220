/* What the tuned kernels share: everything but the way in which they take their steps.
 *
 * A block owns a span of one row, and each thread a few of its cells, a block's width apart. Warps
 * never wait for each other. Each takes the batch in chunks of whole samples, of up to 32 words: a
 * lane fetches one of the row's d words, and works out its sample's noise key for all. Counts are
 * summed in registers and shared memory, and reach global memory as one atomic instruction a chunk.
 */
#ifndef KZOO_HS_SPANS_CUH
#define KZOO_HS_SPANS_CUH

#include "words.h"

#include <kzoo/launch.cuh>
#include <type_traits>

constexpr int HS_WARP = 32, HS_MOST_WARPS = 8;

/* A lane adds at most 32 to a count for each word, and a warp's sum must fit 16 bits. */
constexpr int HS_WORDS_BETWEEN_FLUSHES = 63;

struct hs_job {
    kz_hs_update_args args;
    hs_physics physics;
    int64_t x_pitch; /* bytes from one word of a line to the next */
    uint32_t span_columns, first_key;
    int words, chunk_samples;
    int prefetch;
    uint32_t queue_bytes;
};

/* What a kernel knows of its call. One that is not GENERAL has one word a sample and no write
 * noise; if it is SINGLE, it also has one sample. */
template <bool HALF_SELECT_, bool TRACK_, bool LINEAR_, bool NOISY, bool GENERAL_,
          bool SINGLE_ = false>
struct hs_form {
    static constexpr bool HALF_SELECT = HALF_SELECT_, TRACK = TRACK_, LINEAR = LINEAR_;
    static constexpr bool GENERAL = GENERAL_, SINGLE = SINGLE_;
    using for_one_sample = hs_form<HALF_SELECT, TRACK, LINEAR, NOISY, GENERAL, !GENERAL>;

    static __device__ hs_features features(const hs_job &job) {
        return {HALF_SELECT, LINEAR, job.args.model == KZ_HS_LINEAR_ADDITIVE, NOISY};
    }
};

inline bool hs_is_general(const kz_hs_update_args &args) {
    return kz_hs_words(args.bl) > 1 || args.write_noise > 0;
}

/* Calls launch(form), with the hs_form of these arguments. */
template <bool... KNOWN, typename Launch>
void hs_with_form(const kz_hs_update_args &args, Launch launch) {
    constexpr size_t NEXT = sizeof...(KNOWN);
    const bool wanted[] = {args.half_select, args.track, args.model != KZ_HS_CONSTANT,
                           args.noise > 0, hs_is_general(args)};
    if constexpr (NEXT == KZ_COUNT(wanted))
        launch(hs_form<KNOWN...>());
    else if constexpr (NEXT == 1 && !(KNOWN && ...)) /* the plain update has nothing to track */
        hs_with_form<false, false>(args, launch);
    else if (wanted[NEXT])
        hs_with_form<KNOWN..., true>(args, launch);
    else
        hs_with_form<KNOWN..., false>(args, launch);
}

inline hs_job hs_job_of(const kz_hs_update_args &args) {
    hs_job job = {args, hs_physics_of(&args), args.x_size * int64_t(sizeof(uint32_t))};
    job.first_key = kz_hs_sample_key(args.seed, args.first_sample);
    job.words = kz_hs_words(args.bl);
    job.chunk_samples = int(kz_min(HS_WARP / job.words, args.batch));
    return job;
}

inline dim3 hs_grid(int64_t across, int64_t rows) {
    constexpr int64_t MOST_DOWN = 65535;
    int64_t layers = kz_divide_up(rows, MOST_DOWN);
    return {unsigned(across), unsigned(kz_divide_up(rows, layers)), unsigned(layers)};
}

struct hs_launch {
    hs_job job;
    dim3 grid, block;
};

/* With few words to a chunk, a thread takes several cells to spread the cost of starting and of
 * counting, as long as that leaves every multiprocessor with `least_warps`. */
inline hs_launch hs_plan(const kz_hs_update_args &args, const kz_context *context, int64_t warps,
                         int64_t most_cells, int64_t least_warps) {
    hs_job job = hs_job_of(args);
    int64_t groups = kz_divide_up(args.x_size, HS_WARP);
    int64_t spare = args.d_size * groups / (least_warps * kz_max(context->multiprocessors, 1));
    int64_t fitting = HS_WORDS_BETWEEN_FLUSHES / (job.chunk_samples * job.words);
    int64_t cells = kz_max(kz_min(kz_min(most_cells, fitting), spare), 1);
    /* A row's groups of 32 are shared evenly among its spans, and a span's among its warps. */
    int64_t spans = kz_divide_up(groups, warps * cells), per_span = kz_divide_up(groups, spans);
    warps = kz_divide_up(per_span, cells);
    job.span_columns = uint32_t(kz_divide_up(per_span, warps) * warps * HS_WARP);
    return {job, hs_grid(kz_divide_up(args.x_size, job.span_columns), args.d_size),
            dim3(warps * HS_WARP)};
}

__device__ inline uint32_t hs_warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(~0U, value);
#else
    for (int distance = HS_WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
#endif
}

/* A warp's transitions since its last flush. */
struct hs_tally {
    uint32_t *entries; /* in shared memory; those that are no transition are never read */
    uint32_t from_x = 0, from_d = 0, opposite_from_x = 0, opposite_from_d = 0;

    __device__ hs_tally(uint32_t lane, uint32_t warp) {
        __shared__ uint32_t of_warp[HS_MOST_WARPS][HS_ENTRIES];
        entries = of_warp[warp];
        __syncwarp();
        entries[HS_ENTRIES - HS_WARP + lane] = 0;
        __syncwarp();
    }

    __device__ void add(const hs_word &word, uint32_t opposite) {
        atomicAdd(&entries[word.entry], 1);
        from_x += word.from_x;
        from_d += word.from_d;
        opposite_from_x += opposite * word.from_x;
        opposite_from_d += opposite * word.from_d;
    }

    /* Lane t adds transition t. */
    __device__ void flush(uint64_t *counts, uint32_t row, uint32_t lane) const {
        uint32_t from_1 = hs_warp_sum(from_x - opposite_from_x),
                 from_3 = hs_warp_sum(opposite_from_x);
        uint32_t from_2 = hs_warp_sum(from_d - opposite_from_d),
                 from_4 = hs_warp_sum(opposite_from_d);
        __syncwarp();
        if (lane >= KZ_HS_TRANSITIONS)
            return;
        uint32_t halves = lane < 8 ? (lane < 4 ? from_1 : from_2) : (lane < 12 ? from_3 : from_4);
        uint32_t inside = hs_keeps_signs(lane) ? halves >> 16 * (lane % 2) & 0xFFFF : 0;
        atomicAdd(reinterpret_cast<unsigned long long *>(counts) +
                      uint64_t(row) * KZ_HS_TRANSITIONS + lane,
                  entries[hs_entry_of(lane)] + inside);
    }
};

struct hs_no_tally {
    __device__ hs_no_tally(uint32_t, uint32_t) {}
    __device__ void add(const hs_word &, uint32_t) {}
    __device__ void flush(uint64_t *, uint32_t, uint32_t) const {}
};

struct hs_chunk {
    const uint32_t *x_pulses;
    int words;
    const uint2 *d_and_key; /* for each word, in shared memory; d is 0 past the last */
};

/* Takes one cell through a chunk. A lane past the end of the row sees no pulses, and stores
 * nothing. The Stepper gets each word in take(), pause() after every AHEAD of them, and then
 * finish(). */
template <typename Form, typename Stepper, typename Tally>
__device__ void hs_update_group(const hs_job &job, const hs_chunk &chunk, uint32_t row,
                                uint32_t column, Tally &tally) {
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
        if constexpr (!Form::SINGLE)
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
    } while (!Form::SINGLE && first < chunk.words);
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

/* Sends for the line of each array that holds this cell. */
template <typename Form>
__device__ void hs_prefetch(const hs_job &job, uint64_t at) {
    auto prefetch = [](const void *data) { asm volatile("prefetch.global.L2 [%0];" ::"l"(data)); };
    const kz_hs_update_args &args = job.args;
    prefetch(args.w + at);
    prefetch(args.step_up + at);
    prefetch(args.step_down + at);
    prefetch(args.w_min + at);
    prefetch(args.w_max + at);
    if (Form::HALF_SELECT)
        prefetch(args.state + at);
    if (Form::features(job).linear) {
        prefetch(args.slope_up + at);
        prefetch(args.slope_down + at);
    }
}

/* The body of a kernel. */
template <typename Form, typename Stepper>
__device__ void hs_update_span(const hs_job &job) {
    alignas(16) __shared__ uint2 staged[HS_MOST_WARPS * HS_WARP];
    const kz_hs_update_args &args = job.args;
    uint32_t lane = threadIdx.x % HS_WARP, row = blockIdx.z * gridDim.y + blockIdx.y;
    if (row >= uint32_t(args.d_size))
        return;
    uint32_t begin = blockIdx.x * job.span_columns;
    uint32_t end = min(begin + job.span_columns, uint32_t(args.x_size));
    /* The cells that threads take after their first are on their way to L2 from the start. */
    uint32_t later = begin + blockDim.x + threadIdx.x * HS_WARP;
    if (job.prefetch && later < end)
        hs_prefetch<Form>(job, uint64_t(row) * uint32_t(args.x_size) + later);
    int words = Form::GENERAL ? job.words : 1;
    int64_t sample = 0;
#pragma unroll 1
    do {
        int samples = Form::SINGLE ? 1 : int(kz_min(job.chunk_samples, args.batch - sample));
        hs_chunk chunk = {args.x_pulses + sample * words * args.x_size, samples * words,
                          staged + (threadIdx.x - lane)};
        HS_KEEP("r", chunk.words);
        uint32_t word = Form::SINGLE ? 0 : lane;
        uint2 own = {0, job.first_key};
        if (Form::SINGLE || int(word) < chunk.words)
            own.x = __ldg(args.d_pulses + (sample * words + word) * args.d_size + row);
        if constexpr (Form::SINGLE) {
            chunk.d_and_key = &own;
        } else {
            own.y = kz_hs_sample_key(args.seed, args.first_sample + sample + lane / words);
            __syncwarp();
            staged[threadIdx.x] = own;
            __syncwarp();
        }
        std::conditional_t<Form::TRACK, hs_tally, hs_no_tally> tally(lane, threadIdx.x / HS_WARP);
        uint32_t column = begin;
#pragma unroll 1
        do
            hs_update_group<Form, Stepper>(job, chunk, row, column + threadIdx.x, tally);
        while ((column += blockDim.x) < end);
        tally.flush(args.counts, row, lane);
    } while (!Form::SINGLE && (sample += job.chunk_samples) < args.batch);
}

#endif
