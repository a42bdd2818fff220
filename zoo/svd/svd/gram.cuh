/* The two products of a panel X, each by a whole grid on the float64 tensor cores: its Gram matrix
 * X'X, and X times a small matrix. A product of two floats is exact in float64, so the Gram matrix
 * resolves columns that differ in float32's last bits, and cannot overflow. */
#ifndef KZOO_SVD_GRAM_CUH
#define KZOO_SVD_GRAM_CUH

#include "device.cuh"
#include "panel.cuh"

#include <cooperative_groups.h>

namespace svd {

/* A warp keeps a whole tile of sums in registers, and the warps' tiles meet in 64 KiB. */
constexpr int PANEL_WARPS = 8, PANEL_THREADS = WARP * PANEL_WARPS;
constexpr int TILE = 32, TILE_PAIRS = TILE * TILE / 2;
constexpr int64_t GRAM_SHARED_BYTES = sizeof(double2) * PANEL_WARPS * TILE_PAIRS;

/* The tiles on and above the diagonal. */
KZ_INLINE int gram_tiles(int count) {
    int side = (count + TILE - 1) / TILE;
    return side * (side + 1) / 2;
}

/* The first row (x) and column (y) of one of them. */
__device__ inline int2 tile_corner(int tile) {
    int column = 0;
    while (tile > column)
        tile -= ++column;
    return {tile * TILE, column * TILE};
}

/* One tile's sum over one slab of the rows. A lane reads four adjacent columns, and gives each to
 * a different 8 x 8 product, so sums[i][j] has rows 4 group + i and columns 8 member + j (+ 4). */
__device__ inline void sum_tile(Panel panel, int2 corner, int slab, int slabs, double2 *partial) {
    constexpr int DEPTH = 4; /* loads in flight from each side */
    Lane lane;
    int warp = int(threadIdx.x) / WARP;
    int left_column = corner.x + 4 * lane.group, right_column = corner.y + 4 * lane.group;
    double2 sums[4][4] = {};
    for (int64_t first = int64_t(slab * PANEL_WARPS + warp) * 4 * DEPTH; first < panel.rows;
         first += int64_t(slabs) * PANEL_WARPS * 4 * DEPTH) {
        float4 left[DEPTH] = {}, right[DEPTH] = {};
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            int64_t row = first + (4 * d + lane.member);
            if (row < panel.rows && left_column < panel.pitch)
                left[d] = *reinterpret_cast<float4 *>(&panel.data[row * panel.pitch + left_column]);
            if (row < panel.rows && right_column < panel.pitch)
                right[d] =
                    *reinterpret_cast<float4 *>(&panel.data[row * panel.pitch + right_column]);
        }
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            double a[4] = {left[d].x, left[d].y, left[d].z, left[d].w};
            double b[4] = {right[d].x, right[d].y, right[d].z, right[d].w};
#pragma unroll
            for (int i = 0; i < 4; i += 2)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    multiply_add(sums[i][j], sums[i + 1][j], a[i], a[i + 1], b[j]);
        }
    }
    double2 *meeting = shared_memory<double2>();
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 16; i++)
        meeting[warp * TILE_PAIRS + i * WARP + int(threadIdx.x) % WARP] = sums[i / 4][i % 4];
    __syncthreads();
    for (int pair = int(threadIdx.x); pair < TILE_PAIRS; pair += PANEL_THREADS) {
        double2 total = {};
#pragma unroll
        for (int w = 0; w < PANEL_WARPS; w++) {
            total.x += meeting[w * TILE_PAIRS + pair].x;
            total.y += meeting[w * TILE_PAIRS + pair].y;
        }
        partial[pair] = total;
    }
}

/* Fills scratch.gram, which is complete after the next barrier across the grid. */
__device__ inline void form_gram(Panel panel, Scratch scratch) {
    constexpr int SLAB_ROWS = 16 * PANEL_WARPS, SHARERS = 4;
    int size = padded(panel.count), tiles = gram_tiles(size), blocks = int(gridDim.x);
    int slabs = int(kz_max(1, kz_min(blocks / tiles, kz_divide_up(panel.rows, SLAB_ROWS))));
    auto *partials = reinterpret_cast<double2 *>(scratch.partials);
    for (int item = int(blockIdx.x); item < tiles * slabs; item += blocks)
        sum_tile(panel, tile_corner(item % tiles), item / tiles, slabs,
                 &partials[int64_t(item) * TILE_PAIRS]);
    cooperative_groups::this_grid().sync();

    /* A few lanes share each pair of entries, so that all the slabs' loads are in flight at once.
     */
    int thread = int(blockIdx.x * PANEL_THREADS + threadIdx.x);
    for (int pair = thread / SHARERS; pair < tiles * TILE_PAIRS;
         pair += blocks * PANEL_THREADS / SHARERS) {
        double2 total = {};
#pragma unroll 4
        for (int slab = thread % SHARERS; slab < slabs; slab += SHARERS) {
            double2 part = partials[slab * tiles * TILE_PAIRS + pair];
            total.x += part.x;
            total.y += part.y;
        }
        total = {lane_sum<SHARERS>(total.x), lane_sum<SHARERS>(total.y)};
        int2 corner = tile_corner(pair / TILE_PAIRS);
        int product = pair % TILE_PAIRS / WARP, half = thread % 2;
        int row = corner.x + pair % WARP / 4 * 4 + product / 4;
        int column = corner.y + pair % 4 * 8 + 4 * half + product % 4;
        bool mirrored = thread % SHARERS >= 2;
        if (row <= column && column < size)
            scratch.gram[mirrored ? column * size + row : row * size + column] =
                half ? total.y : total.x;
    }
}

/* ---- A panel times a small matrix, in place ---- */

constexpr int STRIP_ROWS = 32;

/* An odd multiple of 16 floats, so that two rows' 16-byte reads fall in different banks. */
KZ_INLINE int strip_pitch(int size) {
    return size | 16;
}

KZ_INLINE int64_t strip_bytes(int size) {
    return int64_t(sizeof(float)) * STRIP_ROWS * strip_pitch(size);
}

/* A strip, and then the small matrix if it fits. */
KZ_INLINE int64_t mixing_bytes(int size, bool on_chip) {
    return strip_bytes(size) + (on_chip ? int64_t(sizeof(double)) * size * (size + 2) : 0);
}

/* The small matrix, where the products read it. */
struct Weights {
    const double *data;
    int pitch;
    bool triangular;
};

/* Starts to bring its first `count` rows on chip. The next strip's loading completes that. */
template <bool ON_CHIP>
__device__ Weights fetch_weights(const double *mix, int size, int count, bool triangular) {
    if (!ON_CHIP)
        return {mix, size, triangular};
    auto *copy = reinterpret_cast<double *>(shared_memory<char>() + strip_bytes(size));
    for (int row = int(threadIdx.x) / 8; row < padded(count); row += PANEL_THREADS / 8)
        for (int c = int(threadIdx.x) % 8 * 2; c < (triangular ? padded(row + 1) : size); c += 16)
            copy_async(&copy[row * (size + 2) + c], &mix[row * size + c], row < count);
    return {copy, size + 2, triangular};
}

__device__ inline void load_strip(Panel panel, int64_t first_row, float *strip) {
    int size = padded(panel.count), row = int(threadIdx.x) / 8;
    bool exists = first_row + row < panel.rows;
    static_assert(PANEL_THREADS == 8 * STRIP_ROWS);
    __syncthreads();
    for (int column = int(threadIdx.x) % 8 * 4; column < size; column += 32)
        copy_async(&strip[row * strip_pitch(size) + column],
                   &panel.data[(first_row + row) * panel.pitch + column], exists);
    await_copies();
    __syncthreads();
}

/* The eight new columns of a strip from `first` on. A lane reads four adjacent terms of each side,
 * and gives each to a different product. */
__device__ inline void mix_strip(const float *strip, int size, Weights weights, int first,
                                 double2 (&sums)[STRIP_ROWS / 8]) {
    Lane lane;
    const double *w = &weights.data[(first + lane.group) * weights.pitch + 4 * lane.member];
    strip += lane.group * strip_pitch(size) + 4 * lane.member;
#pragma unroll 3
    for (int term = 0; term < (weights.triangular ? padded(first + 1) : size); term += 16) {
        double2 low = reinterpret_cast<const double2 &>(w[term]);
        double2 high = reinterpret_cast<const double2 &>(w[term + 2]);
        float4 x[STRIP_ROWS / 8];
#pragma unroll
        for (int i = 0; i < STRIP_ROWS / 8; i++)
            x[i] = reinterpret_cast<const float4 &>(strip[8 * i * strip_pitch(size) + term]);
        auto add = [&](float float4::*part, double weight) {
#pragma unroll
            for (int i = 0; i < STRIP_ROWS / 8; i += 2)
                multiply_add(sums[i], sums[i + 1], x[i].*part, x[i + 1].*part, weight);
        };
        add(&float4::x, low.x);
        add(&float4::y, low.y);
        add(&float4::z, high.x);
        add(&float4::w, high.y);
    }
}

/* Replaces the first padded(count) columns X by X weights'. An entry of column j is multiplied by
 * factor(j), or else if that is 0 comes from fill(row, j). It also goes to `copy` [rows, count],
 * unless that is NULL. */
template <typename Factor, typename Fill>
__device__ void mix_columns(Panel panel, Weights weights, int count, float *copy, Factor factor,
                            Fill fill) {
    Lane lane;
    int size = padded(panel.count), groups = padded(count) / 8, warp = int(threadIdx.x) / WARP;
    float *strip = shared_memory<float>();
    for (int64_t first_row = int64_t(blockIdx.x) * STRIP_ROWS; first_row < panel.rows;
         first_row += int64_t(gridDim.x) * STRIP_ROWS) {
        load_strip(panel, first_row, strip);
        /* The longest sums go first. */
        for (int first = 8 * (groups - 1 - warp); first >= 0; first -= 8 * PANEL_WARPS) {
            int column = first + 2 * lane.member;
            double factors[2] = {factor(column), factor(column + 1)};
            double2 sums[STRIP_ROWS / 8] = {};
            mix_strip(strip, size, weights, first, sums);
#pragma unroll
            for (int i = 0; i < STRIP_ROWS / 8; i++) {
                int64_t row = first_row + (8 * i + lane.group);
                if (row >= panel.rows)
                    break;
                float2 x = {factors[0] != 0 ? float(sums[i].x * factors[0]) : fill(row, column),
                            factors[1] != 0 ? float(sums[i].y * factors[1])
                                            : fill(row, column + 1)};
                *reinterpret_cast<float2 *>(&panel.data[row * panel.pitch + column]) = x;
                if (copy && column < count)
                    copy[row * count + column] = x.x;
                if (copy && column + 1 < count)
                    copy[row * count + column + 1] = x.y;
            }
        }
    }
    await_copies(); /* of the weights, in a block that had no strip */
}

} // namespace svd

#endif
