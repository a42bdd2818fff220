/* The test of stopping.h, which each block of a team makes for itself. */
#ifndef KZOO_SVD_JUDGE_CUH
#define KZOO_SVD_JUDGE_CUH

#include "cholesky.cuh"
#include "panels.cuh"

namespace svd {

/* The last columns of R's inverse hold nearly all of the weight. */
constexpr int CORNER = 2 * PATCH;

__device__ inline int corner_start() {
    return max(plan().count - CORNER + 3, 0) / 4 * 4;
}

/* Shared memory, past the 32 KiB that a Gram matrix's patch is summed in. */
struct Desk {
    float *sums = shared_memory<float>() + 8192; /* [THREADS] */
    float *squares = sums + THREADS, *list = squares + plan().pitch + 4;
};

/* Fills `weights`, for the team's next barrier, with the diagonal of W in the corner, and before it
 * with the squared diagonal of R's inverse. That overrates the weight a little, and only forecasts.
 */
__device__ __noinline__ void estimate_weights(float *stack) {
    const float *inverse = inverse_in(stack);
    int pitch = plan().pitch, size = team().size, corner = corner_start();
    for (int j = team_threads() / WARP - 1 - (simt::warp_index() * size + team().rank);
         j < plan().count; j += WARPS * size) {
        float sum = 0;
#pragma unroll 4
        for (int i = (j < corner ? j : 0) + simt::lane_index(); i <= j; i += WARP)
            sum += inverse[i * pitch + j] * inverse[i * pitch + j];
        sum = simt::warp_sum(sum);
        if (simt::lane_index() == 0)
            buffers().weights[j] = sum;
    }
}

/* Leaves the vectors' Rayleigh quotients in desk.squares, descending, and then a zero. */
__device__ __noinline__ void sort_quotients() {
    const Desk desk;
    int count = plan().count, pitch = plan().pitch;
    auto *keys = reinterpret_cast<uint64_t *>(desk.list);
    for (int j = thread(); j < pitch; j += THREADS) {
        /* The index breaks ties, so that a plain comparison gives each its place. */
        unsigned bits = kz_float_bits(float(buffers().quotients[j]) * QUOTIENT_UNIT);
        keys[j] = j < count ? (uint64_t(bits) << 32 | unsigned(j)) + 1 : 0;
    }
    __syncthreads();
    for (int j = thread(); j < count; j += THREADS) {
        uint64_t mine = keys[j];
        int place = 0;
#pragma unroll 16
        for (int i = 0; i < pitch; i++)
            place += keys[i] > mine;
        desk.squares[place] = kz_bits_float(unsigned(mine >> 32));
    }
    if (thread() == 0)
        desk.squares[count] = 0;
    __syncthreads();
}

/* Its logarithm, and the slope that gave it. */
struct Weight {
    float logarithm, slope;
};

/* Chernoff's bound at its best slope, for a diagonal W whose entries are in desk.list. */
__device__ __noinline__ Weight weigh_diagonal(int count) {
    static_assert(SVD_SLOPES == WARP);
    const Desk desk;
    auto larger = [](float a, float b) { return fmaxf(a, b); };
    float slope = svd_slope(simt::lane_index()), sum = 0, largest = 0;
    __syncthreads();
#pragma unroll 1
    for (int j = simt::lane_index(); j < count; j += WARP)
        largest = fmaxf(largest, desk.list[j]);
    largest = simt::across_warp(largest, larger);
    float scale = reciprocal(largest);
#pragma unroll 4
    for (int j = simt::warp_index(); j < count; j += WARPS)
        sum += svd_log(1 + 2 * slope * (scale * desk.list[j]));
    desk.sums[thread()] = sum;
    __syncthreads();
    sum = 0;
    for (int warp = 0; warp < WARPS; warp++)
        sum += desk.sums[warp * WARP + simt::lane_index()];
    float weight = svd_weight(sum, slope), best = simt::across_warp(weight, larger);
    return {best > 0 && best < INFINITY ? svd_log(best) + svd_log(largest) : -INFINITY,
            simt::across_warp(weight == best ? slope : 0, larger) * scale};
}

/* The logarithm of the weight that estimate_weights forecasts. One past float32's range is too
 * large to matter. */
__device__ inline float forecast_log_weight() {
    const Desk desk;
    const float *weights = buffers().weights;
    for (int j = thread(); j < plan().count; j += THREADS)
        desk.list[j] = fminf(weights[j], 1e37F);
    return weigh_diagonal(plan().count).logarithm;
}

/* The logarithm of the weight for R's inverse as the stack has it, by one block. Its diagonal gives
 * one bound. A corner of W gives another, which is up to `count` times as much, and saves a round
 * or two. The corner's diagonal suggests a slope, and its eigenvalues, being wider apart, want a
 * steeper one. */
__device__ __noinline__ float bound_log_weight(float *stack) {
    const Desk desk;
    int count = plan().count, first = corner_start(), size = count - first;
    float peak = inverse_peak(stack), *inverse = inverse_in(stack);
    __syncthreads();
    for (int j = thread(); j < count; j += THREADS) {
        float entry = inverse[j * (plan().pitch + 1)] / peak;
        desk.list[j] = entry * entry;
    }
    float by_diagonal = weigh_diagonal(count).logarithm + 2 * svd_log(peak);
    if (thread() < size)
        desk.list[thread()] = buffers().weights[first + thread()];
    float slope = 1.5F * weigh_diagonal(size).slope;

    /* The eigenvectors' second panel is free, and holds I + 2 slope W. */
    float *matrix = buffers().turns[1];
#pragma unroll 1
    for (int i = 0; i < gram_patches(size); i++) {
        Patch patch(i);
        sum_gram_patch({inverse + first, size, plan().pitch}, patch, 0, count,
                       shared_memory<float>());
        Quad<float> w = shared_memory<Quad<float>>()[thread()];
        int row = patch.top + row_in_patch(4 * thread());
        int column = patch.left + column_in_patch(4 * thread());
#pragma unroll
        for (int u = 0; u < 4; u++)
            if (max(row, column + u) < size)
                matrix[row * plan().pitch + column + u] =
                    2 * slope * w.at[u] + float(row == column + u);
    }
    __syncthreads();
    float length = thread() < size ? 1 + 2 * slope * desk.list[thread()] : 1;
    Factored f = eliminate(matrix, size, length, nullptr, 0);
    float weight = svd_weight(-2 * block_sum(thread() < size ? svd_log(f.inverse_root) : 0), slope);
    bool is_sound = block_max(f.growth) < BROKEN_GROWTH && weight > 0 && weight < INFINITY;
    return fmaxf(by_diagonal, is_sound ? svd_log(weight) : -INFINITY);
}

__device__ __noinline__ svd_energies sum_energies(const svd_progress p, float error) {
    svd_energies mine = svd_sum_energies(&p, error, thread(), THREADS);
    return {block_sum(mine.found), block_sum(mine.missed)};
}

/* The least error of svd_least_error, but with a thread for each candidate. */
__device__ __noinline__ float least_error(const svd_progress p, float most) {
    float error = most;
#pragma unroll 1
    for (int per_octave = 8; per_octave <= 64 && !p.complete; per_octave *= 8) {
        float candidate = error * exp2f(-svd_divide(float(thread()), float(per_octave)));
        error = -block_max(svd_is_within(&p, candidate) ? -candidate : -error);
    }
    return p.complete ? 0 : error;
}

/* Whether properties 1 and 2 hold with `share` of the error allowed. */
__device__ __noinline__ bool has_converged(const svd_progress p, float share) {
    float allowed = share * svd_allowed_error(&p);
    if (p.complete || p.energy == 0)
        return true;
    if (!(allowed > 0 && svd_is_within(&p, allowed)))
        return false;
    return svd_holds_enough(&p, sum_energies(p, allowed)) ||
           svd_holds_enough(&p, sum_energies(p, least_error(p, allowed)));
}

__device__ __noinline__ bool has_blind_spot(const svd_progress p) {
    return svd_has_blind_spot(&p);
}

/* Whether the copy's rounding takes more than half of what either property allows. */
__device__ __noinline__ bool is_too_noisy(const svd_progress p) {
    return svd_allowed_error(&p) < p.noise || svd_allowed_excess(&p, sum_energies(p, 0)) < p.noise;
}

} // namespace svd

#endif
