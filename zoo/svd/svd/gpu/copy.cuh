/* The first reading of A: it finds the norm, and makes the float16 copy that the rounds run on.
 *
 * Float16 has TF32's 11 bits in half the bytes, and the copy also takes care of every type, scale,
 * stride and alignment at once. Its range is short, so a sample of A sets a gain, and the rare
 * matrix that the sample misjudges is read again. The limit is memory. */
#ifndef KZOO_SVD_COPY_CUH
#define KZOO_SVD_COPY_CUH

#include "plan.cuh"

namespace svd {

/* Eight adjacent elements, as they are stored. */
template <int SIZE>
struct alignas(SIZE == 1 ? 8 : 16) Octet {
    unsigned words[2 * SIZE];
};

template <int SIZE>
__device__ Octet<SIZE> load_aligned(const char *from) {
    if constexpr (SIZE == 1) {
        uint2 x = load_once(reinterpret_cast<const uint2 *>(from));
        return {{x.x, x.y}};
    } else if constexpr (SIZE == 2) {
        uint4 x = load_once(reinterpret_cast<const uint4 *>(from));
        return {{x.x, x.y, x.z, x.w}};
    } else {
        uint4 x = load_once(reinterpret_cast<const uint4 *>(from));
        uint4 y = load_once(reinterpret_cast<const uint4 *>(from) + 1);
        return {{x.x, x.y, x.z, x.w, y.x, y.y, y.z, y.w}};
    }
}

/* Those past the first `count` read as zero. */
template <int SIZE>
__device__ Octet<SIZE> load_singly(const char *from, int count) {
    Octet<SIZE> x = {};
#pragma unroll
    for (int i = 0; i < 8; i++)
        if (i < count) {
            unsigned bits = SIZE == 4   ? reinterpret_cast<const unsigned *>(from)[i]
                            : SIZE == 2 ? reinterpret_cast<const uint16_t *>(from)[i]
                                        : reinterpret_cast<const uint8_t *>(from)[i];
            x.words[i * SIZE / 4] |= bits << (i * SIZE % 4 * 8);
        }
    return x;
}

template <int SIZE>
__device__ float widen(const Octet<SIZE> &x, int index, kz_type type) {
    unsigned bits = x.words[index * SIZE / 4] >> (index * SIZE % 4 * 8);
    if (SIZE == 4)
        return kz_bits_float(bits);
    if (SIZE == 2)
        return type == KZ_F16 ? widen_half(bits) : kz_bits_float(bits << 16);
    if (type == KZ_F8_E5M2)
        return widen_half(bits << 8);
    /* The bits of an e4m3, placed in a float16, stand for 1/256 of its value. */
    return (bits & 0x7F) == 0x7F ? NAN : 256 * widen_half((bits & 0x80) << 8 | (bits & 0x7F) << 7);
}

struct Quads {
    float4 rows[4];
};

template <int SIZE>
__device__ Quads read_quads_of(int64_t row, int64_t column, int rows, int columns) {
    const kz_svd_args &one = work().one;
    const char *from =
        global(reinterpret_cast<const char *>(one.a)) + (row * one.a_stride + column) * SIZE;
    float scale = svd_scale_at(&one, row, column);
    Octet<SIZE> x[4] = {};
    uintptr_t misfit = (reinterpret_cast<uintptr_t>(from) | one.a_stride * SIZE) % (4 * SIZE);
    if (SIZE < 4 && min(rows, columns) >= 4 && misfit == 0) {
        struct alignas(4 * SIZE) Half {
            unsigned words[SIZE];
        };
#pragma unroll
        for (int i = 0; i < 4; i++) {
            Half half = *reinterpret_cast<const Half *>(from + i * one.a_stride * SIZE);
#pragma unroll
            for (int word = 0; word < SIZE; word++)
                x[i].words[word] = half.words[word];
        }
    } else {
#pragma unroll
        for (int i = 0; i < 4; i++)
            x[i] =
                load_singly<SIZE>(from + i * one.a_stride * SIZE, i < rows ? min(columns, 4) : 0);
    }
    Quads q;
#pragma unroll
    for (int i = 0; i < 4; i++)
        q.rows[i] = {widen(x[i], 0, one.type) * scale, widen(x[i], 1, one.type) * scale,
                     widen(x[i], 2, one.type) * scale, widen(x[i], 3, one.type) * scale};
    return q;
}

/* Up to 4 x 4 elements of A, from a row and a column that are multiples of 4. The rest are zeros.
 */
__device__ __noinline__ Quads read_quads(int64_t row, int64_t column, int rows, int columns) {
    int size = int(kz_type_size(work().one.type));
    if (rows <= 0 || columns <= 0)
        return {};
    return size == 4   ? read_quads_of<4>(row, column, rows, columns)
           : size == 2 ? read_quads_of<2>(row, column, rows, columns)
                       : read_quads_of<1>(row, column, rows, columns);
}

/* `peak` is of the elements themselves, and `energy` of those times the gain. */
struct Scan {
    float peak, energy;
};

/* A warp takes 8 rows of one block of scales at a time, and a lane four octets of one row. */
struct Span {
    int64_t row;
    int block;
};

/* The L2 cache fetches each span while the warp is on an earlier one, which keeps 64 KiB in flight
 * for each block. */
template <int SIZE>
__device__ __noinline__ Scan scan_share(float gain, bool copies) {
    constexpr int AHEAD = 8 / SIZE;
    const kz_svd_args one = work().one;
    const char *a = global(reinterpret_cast<const char *>(one.a));
    uint16_t *copy = buffers().copy;
    int64_t rows = copies ? whole_tiles(one.m) : (one.m + 7) / 8 * 8;
    int tiles = int(kz_divide_up(one.n, TILE)), blocks = (tiles + 1) / 2,
        warps = WARPS * team().size;
    int warp = WARPS * team().rank + simt::warp_index(), lane = simt::lane_index();
    int block_step = warps % blocks, row_step = warps / blocks * 8;
    auto advance = [&](Span &s) {
        s.block += block_step;
        s.row += row_step + (s.block >= blocks ? 8 : 0);
        s.block -= s.block >= blocks ? blocks : 0;
    };
    Span at = {warp / blocks * 8 + lane % 8, warp % blocks}, ahead = at;
    auto fetch = [&] {
        advance(ahead);
        int64_t column = int64_t(ahead.block) * KZ_SVD_BLOCK + lane / 8 * 32;
        if (ahead.row < one.m && column < one.n)
            prefetch(a + (ahead.row * one.a_stride + column) * SIZE);
    };
#pragma unroll 1
    for (int i = 1; i < AHEAD; i++)
        fetch();
    Scan scan = {};
#pragma unroll 1
    for (; at.row < rows; advance(at)) {
        int64_t left = int64_t(at.block) * KZ_SVD_BLOCK + lane / 8 * 8;
        int rest = at.row < one.m ? int(one.n - left) : 0;
        const char *from = a + (at.row * one.a_stride + left) * SIZE;
        Octet<SIZE> octets[4];
        bool is_whole =
            rest >= 104 && reinterpret_cast<uintptr_t>(from) % alignof(Octet<SIZE>) == 0;
        if (__all_sync(ALL_LANES, is_whole)) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                octets[i] = load_aligned<SIZE>(from + 32 * SIZE * i);
        } else {
#pragma unroll
            for (int i = 0; i < 4; i++)
                octets[i] = load_singly<SIZE>(from + 32 * SIZE * i, rest - 32 * i);
        }
        float scale = rest > 0 ? svd_scale_at(&one, at.row, left) : 0, energy = 0;
        fetch();
        uint16_t *to = &copy[((at.row >> 6) * tiles + 2 * at.block) * TILE * TILE +
                             in_matrices(at.row & 63, lane / 8 * 8, TILE)];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float x[8];
#pragma unroll
            for (int j = 0; j < 8; j++) {
                x[j] = widen(octets[i], j, one.type) * scale;
                scan.peak = fmaxf(scan.peak, fabsf(x[j]));
                x[j] *= gain;
                energy += x[j] * x[j];
            }
            if (copies && 2 * at.block + i / 2 < tiles)
                reinterpret_cast<uint4 &>(to[i / 2 * TILE * TILE + i % 2 * 256]) = pack_octet(x, 1);
        }
        scan.energy += energy;
    }
    return scan;
}

/* Ends with the team's barrier. */
__device__ inline Scan scan_matrix(float gain, bool copies) {
    int size = int(kz_type_size(work().one.type));
    Scan mine = size == 4   ? scan_share<4>(gain, copies)
                : size == 2 ? scan_share<2>(gain, copies)
                            : scan_share<1>(gain, copies);
    auto *shares = reinterpret_cast<Scan *>(buffers().shares);
    mine = {block_max(mine.peak), block_sum(mine.energy)};
    if (thread() == 0)
        shares[team().rank] = mine;
    sync_team();
    Scan all = {};
    for (int block = thread(); block < team().size; block += THREADS)
        all = {fmaxf(all.peak, shares[block].peak), all.energy + shares[block].energy};
    return {block_max(all.peak), block_sum(all.energy)};
}

__device__ inline float power_of_two(int exponent) {
    return kz_bits_float(unsigned(max(-126, min(exponent, 126)) + 127) << 23);
}

__device__ inline int exponent_of(float positive) {
    return int(kz_float_bits(positive) >> 23) - 127;
}

/* A times `gain` has a norm of about 1, and `energy` is its square: NaN if A is not finite. */
struct Scaling {
    float gain, energy;
    float copy_gain; /* takes a pass over the copy to that scale */
};

/* The sample's peak goes to 16. That leaves a factor of 2,000 above it, and below it subnormals
 * lose less than 2^-29 of the peak. */
__device__ __noinline__ Scaling read_matrix(bool copies) {
    const kz_svd_args &one = work().one;
    kz_philox_block place = svd_random_bits(-1, thread(), 0);
    float peak = block_max(
        fabsf(svd_element(&one, place.word[0] % unsigned(one.m), place.word[1] % unsigned(one.n))));
    float gain = 1;
    Scan scan = {};
    for (int attempt = 0; attempt < 2; attempt++) {
        gain = peak > 0 ? power_of_two(4 - exponent_of(peak)) : 1;
        scan = scan_matrix(gain, copies);
        peak = scan.peak;
        if (peak == 0 || (peak * gain >= 1 && peak * gain < 0x1p15F))
            break;
        sync_team();
    }
    if (!(scan.energy < INFINITY))
        return {1, NAN, 1};
    int exponent = scan.energy > 0 ? exponent_of(gain) - exponent_of(scan.energy) / 2 - 1 : 0;
    float ratio = power_of_two(exponent) / gain;
    return {power_of_two(exponent), scan.energy * ratio * ratio, ratio / HALF_GAIN};
}

} // namespace svd

#endif
