/* What happens to a panel entry by entry: its random start, and the sums that end a pass. */
#ifndef KZOO_SVD_PANELS_CUH
#define KZOO_SVD_PANELS_CUH

#include "plan.cuh"

namespace svd {

/* Keeps a Gaussian entry below 1. */
constexpr float START_GAIN = 0.125F;

/* A block's share of a panel: some adjacent rows, of which a thread takes four columns at a time.
 */
struct Share {
    int64_t first, end;
    int quad, quads, step, lane; /* threads lie `step` rows deep, and this one is in row `lane` */

    __device__ explicit Share(int64_t rows) {
        int64_t each = (unsigned(rows - 1) / unsigned(8 * team().size) + 1) * 8;
        quads = min(plan().pitch / 4, THREADS);
        step = THREADS / quads;
        quad = thread() % quads;
        lane = thread() / quads;
        end = kz_min((team().rank + 1) * each, rows);
        first = lane < step ? team().rank * each + lane : end;
    }
};

__device__ inline float4 &quad_at(float *panel, int64_t row, int column) {
    return reinterpret_cast<float4 &>(panel[row * plan().pitch + column]);
}

__device__ inline void store_halves(uint16_t *to, float4 x) {
    *reinterpret_cast<uint2 *>(to) = {pack_halves(x.x * HALF_GAIN, x.y * HALF_GAIN),
                                      pack_halves(x.z * HALF_GAIN, x.w * HALF_GAIN)};
}

/* The rows that pad the float16 panels are never written again. */
__device__ inline void clear_padding(uint16_t *halves, int64_t rows) {
    int pitch = plan().pitch;
    for (int i = team_thread(); i < int(whole_tiles(rows) - rows) * pitch; i += team_threads())
        halves[in_halves(rows, rows + i / pitch, i % pitch)] = 0;
}

/* Fills the tall panel, or its float16 copy, for the team's next barrier. */
__device__ __noinline__ void draw_start(bool as_halves) {
    Share share(plan().tall);
    for (int column = 4 * share.quad; column < plan().pitch; column += 4 * share.quads)
        for (int64_t row = share.first; row < share.end; row += share.step) {
            float x[4];
            svd_gaussians(row, column / 4, x);
#pragma unroll
            for (int i = 0; i < 4; i++)
                x[i] *= column + i < plan().count ? START_GAIN : 0;
            if (as_halves)
                store_halves(&buffers().half_tall[in_halves(plan().tall, row, column)],
                             {x[0], x[1], x[2], x[3]});
            else
                quad_at(buffers().tall, row, column) = {x[0], x[1], x[2], x[3]};
        }
}

/* Rows in flight for each thread. */
constexpr int BATCH = 4;

/* Adds up a pass's parts for a thread's next `count` rows, or the first few, `step` quads apart. */
__device__ inline void add_parts(const float4 *parts, int splits, int64_t apart, int step,
                                 int count, float gain, float4 (&x)[BATCH]) {
#pragma unroll 1
    for (int split = 0; split < splits; split += 4, parts += 4 * apart) {
        float4 loaded[4][BATCH] = {};
#pragma unroll
        for (int i = 0; i < 4 * BATCH; i++)
            if (split + i / BATCH < splits && i % BATCH < count)
                loaded[i / BATCH][i % BATCH] = parts[i / BATCH * apart + i % BATCH * step];
#pragma unroll
        for (int i = 0; i < 4 * BATCH; i++) {
            float4 part = loaded[i / BATCH][i % BATCH], &sum = x[i % BATCH];
            sum = {sum.x + gain * part.x, sum.y + gain * part.y, sum.z + gain * part.z,
                   sum.w + gain * part.w};
        }
    }
}

/* How many of a thread's rows from `first` on there are, up to a batch. */
__device__ inline int rows_from(const Share &share, int64_t first) {
    int rest = int(kz_min(share.end - first, BATCH * share.step));
    return int(rest > 0) + int(rest > share.step) + int(rest > 2 * share.step) +
           int(rest > 3 * share.step);
}

/* A quotient is at most 1. Integers add up to the same bits in any order. */
constexpr float QUOTIENT_UNIT = 0x1p-60F;

/* Ends a pass on the tall side, for the team's next barrier, and adds the columns' squared lengths
 * to `quotients`. */
__device__ __noinline__ void collect_tall(float gain, bool as_floats, bool as_halves) {
    const Buffers b = buffers();
    int64_t rows = plan().tall;
    int pitch = plan().pitch, width = plan().width, splits = plan().splits[0];
    Share share(rows);
    int step = share.step * pitch / 4;
    float *squares = shared_memory<float>();
    for (int column = 4 * share.quad; column < pitch; column += 4 * share.quads) {
        uint16_t *halves = &b.half_tall[in_halves(rows, 0, column)];
        float4 sum = {};
        for (int64_t first = share.first; first < share.end; first += BATCH * share.step) {
            float4 x[BATCH] = {}, *to = &quad_at(b.tall, first, column);
            int count = rows_from(share, first);
            add_parts(&quad_at(b.sums, first, column), splits, rows * pitch / 4, step, count, gain,
                      x);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (i < count && as_floats)
                    to[i * step] = x[i];
                if (i < count && as_halves)
                    store_halves(&halves[in_matrices(first + i * share.step, 0, width)], x[i]);
                sum = {sum.x + x[i].x * x[i].x, sum.y + x[i].y * x[i].y, sum.z + x[i].z * x[i].z,
                       sum.w + x[i].w * x[i].w};
            }
        }
        if (share.lane < share.step)
            quad_at(squares, share.lane, column) = sum;
    }
    __syncthreads();
    for (int column = thread(); column < pitch; column += THREADS) {
        float sum = 0;
#pragma unroll 3
        for (int lane = 0; lane < share.step; lane++)
            sum += squares[lane * pitch + column];
        atomicAdd(&b.quotients[column], __float2ull_rn(sum * (1 / QUOTIENT_UNIT)));
    }
}

/* A stack's parts. X = P R is the start times the filter, and the stack keeps R's inverse up to a
 * factor. All three go through each orthonormalisation together. */
__device__ inline float *inverse_in(float *stack) {
    return global(stack) + plan().stubby * plan().pitch;
}

__device__ inline float *before_in(float *stack) {
    return inverse_in(stack) + plan().count * plan().pitch;
}

/* The largest entry on the diagonal of R's inverse, by each warp for itself. */
__device__ inline float inverse_peak(float *stack) {
    const float *inverse = inverse_in(stack);
    float peak = 0;
#pragma unroll 4
    for (int j = simt::lane_index(); j < plan().count; j += WARP)
        peak = fmaxf(peak, inverse[j * (plan().pitch + 1)]);
    return simt::across_warp(peak, [](float a, float b) { return fmaxf(a, b); });
}

/* Ends a pass on the stubby side with a step of the filter from one stack to the other, for the
 * team to see, and clears `quotients`. Gives what R's inverse was divided by. */
__device__ __noinline__ float collect_stubby(svd_step step, bool is_first, float *from, float *to) {
    const Buffers b = buffers();
    int64_t rows = plan().stubby;
    int pitch = plan().pitch, splits = plan().splits[1], square = plan().count * pitch / 4;
    int64_t panel = rows * pitch / 4;
    Share share(rows);
    int apart = share.step * pitch / 4;
    for (int column = 4 * share.quad; column < pitch; column += 4 * share.quads)
        for (int64_t first = share.first; first < share.end; first += BATCH * share.step) {
            const float4 *old = &quad_at(global(from), first, column);
            float4 x[BATCH] = {}, now[BATCH] = {}, before[BATCH] = {};
            float4 *next = &quad_at(global(to), first, column);
            int count = rows_from(share, first);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (i < count && step.shift != 0)
                    now[i] = old[i * apart];
                if (i < count && step.looks_back)
                    before[i] = old[panel + square + i * apart];
            }
            add_parts(&quad_at(b.sums, first, column), splits, panel, apart, count, step.gain, x);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (i < count)
                    next[i * apart] = {x[i].x - step.shift * now[i].x - before[i].x,
                                       x[i].y - step.shift * now[i].y - before[i].y,
                                       x[i].z - step.shift * now[i].z - before[i].z,
                                       x[i].w - step.shift * now[i].w - before[i].w};
                if (i < count && step.shift != 0)
                    next[panel + square + i * apart] = now[i];
            }
        }
    /* The last blocks have the fewest rows. */
    int entry = team_threads() - 1 - team_thread();
    float first = !is_first && entry < 4 * square ? inverse_in(from)[entry] : 0;
    float peak = is_first ? 1 : inverse_peak(from), scale = reciprocal(peak);
#pragma unroll 1
    for (int i = entry; i < 4 * square; i += team_threads())
        inverse_in(to)[i] = is_first ? float(i % (pitch + 1) == 0)
                                     : scale * (i == entry ? first : inverse_in(from)[i]);
#pragma unroll 1
    for (int j = entry; j < pitch; j += team_threads())
        b.quotients[j] = 0;
    sync_team();
    return peak;
}

} // namespace svd

#endif
