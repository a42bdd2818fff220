/* What the tuned kernels share: everything but the way in which they take their steps.
 *
 * A warp owns a span of one row, in groups of 32 cells, and never waits for another warp. It takes
 * the batch in chunks of whole samples, of up to 32 words: each lane fetches one of the row's d
 * words and works out its sample's noise key, and shuffles hand them round. Counts are summed in
 * registers and shared memory, and reach global memory as one atomic instruction a chunk. */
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
    uint32_t spans, spans_per_row, span_columns;
    int words, chunk_samples;
    int prefetch;
};

/* A kernel's features. Those that are not GENERAL have one word a sample, and no write noise. */
template <bool HALF_SELECT_, bool TRACK_, bool LINEAR, bool NOISY, bool GENERAL_>
struct hs_form {
    static constexpr bool HALF_SELECT = HALF_SELECT_, TRACK = TRACK_, GENERAL = GENERAL_;

    static __device__ hs_features features(const hs_job &job) {
        return {HALF_SELECT, LINEAR, job.args.model == KZ_HS_LINEAR_ADDITIVE, NOISY};
    }
};

/* Calls launch(form), with the hs_form of these arguments. */
template <bool... KNOWN, typename Launch>
void hs_with_form(const kz_hs_update_args &args, Launch launch) {
    constexpr size_t NEXT = sizeof...(KNOWN);
    const bool wanted[] = {args.half_select, args.track, args.model != KZ_HS_CONSTANT,
                           args.noise > 0, kz_hs_words(args.bl) > 1 || args.write_noise > 0};
    if constexpr (NEXT == KZ_COUNT(wanted))
        launch(hs_form<KNOWN...>());
    else if constexpr (NEXT == 1 && !(KNOWN && ...)) /* the plain update has nothing to track */
        hs_with_form<false, false>(args, launch);
    else if (wanted[NEXT])
        hs_with_form<KNOWN..., true>(args, launch);
    else
        hs_with_form<KNOWN..., false>(args, launch);
}

inline kz_status hs_spans_fit(const kz_hs_update_args *args, const kz_context *) {
    return args->d_size * kz_divide_up(args->x_size, HS_WARP) <= KZ_MAX_GRID
               ? KZ_OK
               : kz_fail(KZ_UNSUPPORTED, "the tile needs more than 2^31 warps");
}

/* With few words to a chunk, a span takes several groups to spread the cost of its counts, as long
 * as that leaves every multiprocessor with `least_warps`. */
inline hs_job hs_plan(const kz_hs_update_args &args, const kz_context *context, int64_t most_groups,
                      int64_t least_warps) {
    hs_job job = {args, hs_physics_of(&args)};
    job.words = kz_hs_words(args.bl);
    job.chunk_samples = int(kz_min(HS_WARP / job.words, args.batch));
    int64_t per_row = kz_divide_up(args.x_size, HS_WARP);
    int64_t spare = args.d_size * per_row / (least_warps * kz_max(context->multiprocessors, 1));
    int64_t fitting = HS_WORDS_BETWEEN_FLUSHES / (job.chunk_samples * job.words);
    int64_t groups = kz_max(kz_min(kz_min(most_groups, fitting), spare), 1);
    job.spans_per_row = uint32_t(kz_divide_up(per_row, groups));
    job.span_columns = uint32_t(kz_divide_up(per_row, job.spans_per_row) * HS_WARP);
    job.spans = uint32_t(args.d_size * job.spans_per_row);
    return job;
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

    __device__ explicit hs_tally(uint32_t lane) {
        __shared__ uint32_t of_warp[HS_MOST_WARPS][HS_ENTRIES];
        entries = of_warp[threadIdx.y];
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
    __device__ void flush(uint64_t *row_counts, uint32_t lane) const {
        uint32_t from_1 = hs_warp_sum(from_x - opposite_from_x), from_3 = hs_warp_sum(opposite_from_x);
        uint32_t from_2 = hs_warp_sum(from_d - opposite_from_d), from_4 = hs_warp_sum(opposite_from_d);
        __syncwarp();
        if (lane >= KZ_HS_TRANSITIONS)
            return;
        uint32_t halves = lane < 8 ? (lane < 4 ? from_1 : from_2) : (lane < 12 ? from_3 : from_4);
        uint32_t inside = hs_keeps_signs(lane) ? halves >> 16 * (lane % 2) & 0xFFFF : 0;
        atomicAdd(reinterpret_cast<unsigned long long *>(row_counts) + lane,
                  entries[hs_entry_of(lane)] + inside);
    }
};

struct hs_no_tally {
    __device__ explicit hs_no_tally(uint32_t) {}
    __device__ void add(const hs_word &, uint32_t) {}
    __device__ void flush(uint64_t *, uint32_t) const {}
};

/* A lane's share of a chunk: the d word of its number, or 0 past the end, and that word's key. */
struct hs_chunk {
    const uint32_t *x_pulses;
    int words;
    uint32_t d, key;
};

/* Takes one cell through a chunk. A lane past the end of the row sees no pulses, and stores nothing.
 * The Stepper gets each word in take(), pause() after every AHEAD of them, and then finish(). */
template <typename Form, typename Stepper, typename Tally>
__device__ void hs_update_group(const hs_job &job, const hs_chunk &chunk, uint32_t row,
                                uint32_t column, Tally &tally) {
    constexpr int AHEAD = Stepper::AHEAD;
    const kz_hs_update_args &args = job.args;
    auto x_size = uint32_t(args.x_size);
    bool live = column < x_size, written = false;
    column = min(column, x_size - 1);
    const uint32_t *x_words = chunk.x_pulses + column;
    uint32_t fetched[AHEAD];
    auto fetch = [&](int first) {
#pragma unroll
        for (int i = 0; i < AHEAD; i++)
            fetched[i] =
                first + i < chunk.words ? __ldg(x_words + uint64_t(uint32_t(first + i)) * x_size) : 0;
    };
    fetch(0);
    hs_cell cell = hs_load_cell(&args, Form::features(job), row, column);
    Stepper stepper;
    uint32_t opposite = 0, counter = 0, written_key = 0, live_slots = live ? ~0U : 0;
#pragma unroll 1
    for (int first = 0, of_sample = 0; first < chunk.words; first += AHEAD) {
        uint32_t xs[AHEAD];
        memcpy(xs, fetched, sizeof xs);
        fetch(first + AHEAD);
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            uint32_t x = xs[i], d = __shfl_sync(~0U, chunk.d, first + i), slots = live_slots;
            uint32_t key = __shfl_sync(~0U, chunk.key, first + i);
            if (!Form::GENERAL || of_sample == 0) {
                opposite = (x ^ d) & 1;
                counter = key + cell.noise.key;
                slots &= ~1U;
            }
            hs_word word = {x & d & slots};
            if constexpr (Form::HALF_SELECT)
                word = hs_read_word(x & slots, d & slots, opposite, &cell.state);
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
    }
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

/* Lane i asks for the cells of group i, so that a whole span's are on their way to L2 at once. */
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

/* The body of a kernel whose blocks are lanes by warps. */
template <typename Form, typename Stepper>
__device__ void hs_update_span(const hs_job &job) {
    const kz_hs_update_args &args = job.args;
    uint32_t lane = threadIdx.x, span = blockIdx.x * blockDim.y + threadIdx.y;
    if (span >= job.spans)
        return;
    uint32_t row = span / job.spans_per_row, begin = span % job.spans_per_row * job.span_columns;
    uint32_t end = min(begin + job.span_columns, uint32_t(args.x_size));
    if (job.prefetch && lane > 0 && begin + lane * HS_WARP < end)
        hs_prefetch<Form>(job, uint64_t(row) * uint32_t(args.x_size) + (begin + lane * HS_WARP));
    int words = Form::GENERAL ? job.words : 1;
#pragma unroll 1
    for (int64_t sample = 0; sample < args.batch; sample += job.chunk_samples) {
        hs_chunk chunk = {args.x_pulses + sample * words * args.x_size,
                          int(kz_min(job.chunk_samples, args.batch - sample)) * words};
        if (int(lane) < chunk.words)
            chunk.d = __ldg(args.d_pulses + (sample * words + lane) * args.d_size + row);
        chunk.key = kz_hs_sample_key(args.seed, args.first_sample + sample + lane / words);
        std::conditional_t<Form::TRACK, hs_tally, hs_no_tally> tally(lane);
#pragma unroll 1
        for (uint32_t group = begin; group < end; group += HS_WARP)
            hs_update_group<Form, Stepper>(job, chunk, row, group + lane, tally);
        if constexpr (Form::TRACK)
            tally.flush(args.counts + uint64_t(row) * KZ_HS_TRANSITIONS, lane);
    }
}

#endif
