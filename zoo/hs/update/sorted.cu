/* A single sample, whose words leave nothing to queue. A thread takes several cells, and sorts them
 * by their number of steps. The warp's lanes then all take their busiest cell together, and their
 * idlest together, so each loop over steps is about as long as most lanes need.
 *
 * On a large tile that leaves it near the bandwidth of memory, and on a small one near its latency.
 */
#include "forms.cuh"

namespace {

/* More cells a thread would sort better, but their loads in flight leave registers for too few
 * warps. A small tile takes fewer, to have warps enough for every multiprocessor. */
constexpr int MOST_CELLS = 4, FEW_CELLS = 2, ENOUGH_WARPS = 32;

struct sample_job : hs_job {
    uint32_t key; /* unless the device counts the samples */
};

__device__ uint32_t key_of(const sample_job &job) {
    const kz_hs_update_args &args = job.args;
    return args.samples_before ? kz_hs_sample_key(args.seed, KZ_HS_FIRST_SAMPLE(&args)) : job.key;
}

/* Batcher's odd-even merge sort, which unrolls into a fixed network. */
template <int COUNT>
__device__ void sort(uint32_t (&keys)[COUNT]) {
#pragma unroll
    for (int merged = 1; merged < COUNT; merged *= 2)
#pragma unroll
        for (int gap = merged; gap > 0; gap /= 2)
#pragma unroll
            for (int i = 0; i + gap < COUNT; i++)
                if (i >= gap % merged && (i - gap % merged) / gap % 2 == 0 &&
                    i / (2 * merged) == (i + gap) / (2 * merged)) {
                    uint32_t low = min(keys[i], keys[i + gap]);
                    keys[i + gap] = max(keys[i], keys[i + gap]);
                    keys[i] = low;
                }
}

/* Registers cannot be indexed, so cells wait here. A lane touches only its own bank. */
template <int CELLS, bool LINEAR>
struct parked_cells {
    float4 weights[CELLS][HS_WARP]; /* w, the signed step, and the limits */
    uint2 slots[CELLS][HS_WARP];    /* the steps and the decays */
    float slopes[LINEAR ? CELLS : 1][HS_WARP];
};

/* A lane's cells are a warp's width apart. Unless the warp is WHOLE, some are past the row's end:
 * those read its last cell, see no pulses, and store nothing. */
template <typename Form, int CELLS, bool WHOLE>
__device__ void update_cells(const sample_job &job, parked_cells<CELLS, Form::LINEAR> &parked,
                             uint32_t row, uint32_t first_column) {
    const kz_hs_update_args &args = job.args;
    uint32_t lane = threadIdx.x, d = args.d_pulses[row], xs[CELLS], order[CELLS];
    int last = int(args.x_size) - 1 - int(first_column);
    int64_t first = row * args.x_size + first_column;
    hs_cell cells[CELLS];
#pragma unroll
    for (int i = 0; i < CELLS; i++) {
        int offset = WHOLE ? i * HS_WARP : min(i * HS_WARP, last);
        xs[i] = (args.x_pulses + first_column)[offset];
        cells[i] = hs_cell_at(&args, Form::features(job), first + offset);
    }

    hs_tally<Form::TRACK> tally(lane, threadIdx.y);
#pragma unroll
    for (int i = 0; i < CELLS; i++) {
        hs_cell &cell = cells[i];
        bool live = WHOLE || i * HS_WARP <= last;
        uint32_t slots = live ? ~1U : 0, up = (xs[i] ^ d) & 1;
        HS_KEEP("r", up);
        hs_word word = {xs[i] & d & slots};
        if constexpr (Form::HALF_SELECT) {
            word = hs_read_word(xs[i], d, slots, up, &cell.state);
            if (live)
                args.state[first + int64_t(i) * HS_WARP] = uint8_t(cell.state);
        }
        tally.add(word, up);
        parked.weights[i][lane] = {cell.w, up ? cell.step_up : -cell.step_down, cell.w_min,
                                   cell.w_max};
        parked.slots[i][lane] = {word.steps, word.decays};
        if constexpr (Form::LINEAR)
            parked.slopes[i][lane] = up ? cell.slope_up : -cell.slope_down;
        order[i] = hs_popcount(word.steps) * MOST_CELLS + i;
    }
    tally.flush(args.counts, row, lane);

    sort(order);
    uint32_t key = key_of(job);
#pragma unroll
    for (int place = CELLS - 1; place >= 0; place--) {
        uint32_t i = order[place] % MOST_CELLS;
        auto [w, step, w_min, w_max] = parked.weights[i][lane];
        auto [steps, decays] = parked.slots[i][lane];
        hs_cell cell = {.w = w,
                        .step_up = step,
                        .slope_up = Form::LINEAR ? parked.slopes[i][lane] : 0,
                        .w_min = w_min,
                        .w_max = w_max,
                        .noise = kz_hs_key_of_cell(row, first_column + i * HS_WARP)};
        hs_apply_word(&cell, &job.physics, Form::features(job), steps, decays, true,
                      key + cell.noise.key);
        /* Back in the order of the columns, for whole lines to be stored. */
        parked.slots[i][lane].x = __float_as_uint(cell.w);
    }
#pragma unroll
    for (int i = 0; i < CELLS; i++)
        if (WHOLE || i * HS_WARP <= last)
            args.w[first + int64_t(i) * HS_WARP] = __uint_as_float(parked.slots[i][lane].x);
}

/* A block is lanes by warps, all in one row. Eight blocks are 64 registers a thread. */
template <typename Form, int CELLS>
__global__ void __launch_bounds__(HS_MOST_WARPS *HS_WARP, 8)
    hs_update_sorted(const __grid_constant__ sample_job job) {
    __shared__ parked_cells<CELLS, Form::LINEAR> parked[HS_MOST_WARPS];
    uint32_t row = hs_block_row(), x_size = uint32_t(job.args.x_size);
    uint32_t begin = (blockIdx.x * blockDim.y + threadIdx.y) * (CELLS * HS_WARP);
    if (row >= uint32_t(job.args.d_size) || begin >= x_size)
        return;
    if (begin + CELLS * HS_WARP <= x_size)
        update_cells<Form, CELLS, true>(job, parked[threadIdx.y], row, begin + threadIdx.x);
    else
        update_cells<Form, CELLS, false>(job, parked[threadIdx.y], row, begin + threadIdx.x);
}

kz_status supports(const kz_hs_update_args *args, const kz_context *) {
    return args->batch == 1 && !hs_is_general(*args)
               ? KZ_OK
               : kz_fail(KZ_UNSUPPORTED, "does a batch of 1, with bl up to 31 and no write noise");
}

enum { CELLS };
const kz_knob knobs[] = {
    {"cells", 0, 0, MOST_CELLS, FEW_CELLS, "cells a thread; 0 goes by the tile's size"}, {}};

kz_status run(const kz_hs_update_args *args, const kz_context *context) {
    if (args->x_size == 0 || args->d_size == 0)
        return KZ_OK;
    int64_t cells = context->knobs[CELLS];
    if (cells == 0) {
        int64_t warps = args->d_size * args->x_size / (MOST_CELLS * HS_WARP);
        cells = warps / ENOUGH_WARPS >= context->multiprocessors ? MOST_CELLS : FEW_CELLS;
    }
    int64_t per_row = kz_divide_up(args->x_size, cells * HS_WARP);
    int64_t across = kz_divide_up(per_row, HS_MOST_WARPS);
    dim3 grid = hs_grid(across, args->d_size), block(HS_WARP, kz_divide_up(per_row, across));
    sample_job job = {{*args, hs_physics_of(args)},
                      kz_hs_sample_key(args->seed, args->first_sample)};
    hs_with_form(*args, [&](auto form) {
        using Form = decltype(form);
        if constexpr (!Form::GENERAL) {
            auto kernel = cells == MOST_CELLS ? hs_update_sorted<Form, MOST_CELLS>
                                              : hs_update_sorted<Form, FEW_CELLS>;
            kernel<<<grid, block, 0, kz_stream(context)>>>(job);
        }
    });
    return kz_launched();
}

} // namespace

KZ_VARIANT(hs_update, sorted, .role = KZ_TUNED,
           .idea = "one sample: lanes take their cells in order of their steps", .run = run,
           .supports = supports, .knobs = knobs, .deterministic = true, .rank = 2);
