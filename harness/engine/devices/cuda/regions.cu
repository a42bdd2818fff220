/* Filling, copying, comparing and hashing regions on the device, in the widest words that they
 * allow; and judging outputs there. */
#include "devices/cuda/kernels.h"

namespace {

constexpr int THREADS = 256, MOST_BLOCKS = 4096;

template <int BYTES>
struct alignas(BYTES) word {
    uint8_t byte[BYTES];
};

/* Calls visit(a's word, b's word or the constant, its position) for each word of the regions. */
template <int BYTES, typename Visit>
__device__ void each_word(const kz_region &a, const kz_region &b, uint8_t byte, Visit visit) {
    word<BYTES> constant;
    for (uint8_t &each : constant.byte)
        each = byte;
    int64_t bytes = a.width * a.height, stride = int64_t(gridDim.x) * THREADS * BYTES;
    for (int64_t at = (int64_t(blockIdx.x) * THREADS + threadIdx.x) * BYTES; at < bytes;
         at += stride) {
        int64_t row = a.height > 1 ? at / a.width : 0, column = at - row * a.width;
        word<BYTES> other = constant;
        if (b.start)
            other = *reinterpret_cast<word<BYTES> *>(b.start + row * b.pitch + column);
        visit(reinterpret_cast<word<BYTES> *>(a.start + row * a.pitch + column), other, at);
    }
}

template <int BYTES>
__global__ void kzoo_set(kz_region to, kz_region from, uint8_t byte) {
    each_word<BYTES>(to, from, byte,
                     [](word<BYTES> *target, word<BYTES> value, int64_t) { *target = value; });
}

template <int BYTES>
__global__ void kzoo_compare(kz_region a, kz_region b, uint8_t byte, kz_tally *tally) {
    unsigned long long count = 0, first = 0;
    each_word<BYTES>(a, b, byte, [&](const word<BYTES> *target, word<BYTES> right, int64_t at) {
        word<BYTES> left = *target;
#pragma unroll
        for (int i = 0; i < BYTES; i++)
            if (left.byte[i] != right.byte[i] && count++ == 0)
                first = at + i;
    });
    if (count) {
        atomicAdd(&tally->count, count);
        atomicMax(&tally->inverted_first, ~first);
    }
}

template <int BYTES>
__global__ void kzoo_digest(kz_region region, int number, kz_tally *tally) {
    unsigned long long sum = 0;
    each_word<BYTES>(region, kz_region{}, 0,
                     [&](const word<BYTES> *target, word<BYTES>, int64_t at) {
                         word<BYTES> value = *target;
                         uint64_t parts[(BYTES + 7) / 8] = {};
                         memcpy(parts, &value, BYTES);
                         for (uint64_t part : parts)
                             sum += kz_digest_term(part, at++, number);
                     });
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0U, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&tally->count, sum);
}

template <typename Element>
__global__ void kzoo_count_outside(kz_ranged_region ranged, kz_tally *tally) {
    constexpr int BYTES = sizeof(Element);
    auto rank_at = [](const void *at) { return kz_rank(*static_cast<const Element *>(at), BYTES); };
    unsigned long long count = 0;
    each_word<BYTES>(
        ranged.region, kz_region{}, 0, [&](const word<BYTES> *target, word<BYTES>, int64_t at) {
            uint64_t rank = rank_at(target);
            count += rank < rank_at(ranged.low + at) || rank > rank_at(ranged.high + at);
        });
    if (count)
        atomicAdd(&tally->count, count);
}

/* Doubles that are not negative are in the same order as their bits. */
__global__ void kzoo_worst_ratio(kz_bounded_output output, kz_tally *tally) {
    double worst = 0;
    int64_t stride = int64_t(gridDim.x) * THREADS;
    for (int64_t i = int64_t(blockIdx.x) * THREADS + threadIdx.x; i < output.count; i += stride)
        worst = fmax(worst, kz_ratio_at(&output, i));
    if (worst > 0)
        atomicMax(&tally->count, static_cast<unsigned long long>(__double_as_longlong(worst)));
}

const struct {
    int bytes;
    void (*set)(kz_region, kz_region, uint8_t);
    void (*compare)(kz_region, kz_region, uint8_t, kz_tally *);
    void (*digest)(kz_region, int, kz_tally *);
} widths[] = {{16, kzoo_set<16>, kzoo_compare<16>, kzoo_digest<16>},
              {4, kzoo_set<4>, kzoo_compare<4>, kzoo_digest<4>},
              {1, kzoo_set<1>, kzoo_compare<1>, kzoo_digest<1>}};

struct shape {
    int width; /* in `widths` */
    unsigned blocks;
};

unsigned blocks_for(kz_region region, int word_bytes) {
    int64_t words = region.width * region.height / word_bytes;
    return unsigned(kz_min(kz_divide_up(words, THREADS), MOST_BLOCKS));
}

shape shape_for(kz_region *a, kz_region *b) {
    if (!b->start)
        *b = {nullptr, a->width, a->height, a->pitch};
    kz_flatten_regions(a, b);
    uintptr_t bits = uintptr_t(a->start) | uintptr_t(b->start) | a->width | a->pitch | b->pitch;
    int width = 0;
    while (bits % widths[width].bytes != 0)
        width++;
    return {width, blocks_for(*a, widths[width].bytes)};
}

} // namespace

cudaError_t kz_launch_set(cudaStream_t stream, kz_region to, kz_region from, uint8_t byte) {
    shape s = shape_for(&to, &from);
    if (s.blocks > 0)
        widths[s.width].set<<<s.blocks, THREADS, 0, stream>>>(to, from, byte);
    return cudaGetLastError();
}

cudaError_t kz_launch_compare(cudaStream_t stream, kz_region a, kz_region b, uint8_t byte,
                              kz_tally *tally) {
    shape s = shape_for(&a, &b);
    if (s.blocks > 0)
        widths[s.width].compare<<<s.blocks, THREADS, 0, stream>>>(a, b, byte, tally);
    return cudaGetLastError();
}

cudaError_t kz_launch_digest(cudaStream_t stream, kz_region region, int number, kz_tally *tally) {
    kz_region none = {};
    shape s = shape_for(&region, &none);
    if (s.blocks > 0)
        widths[s.width].digest<<<s.blocks, THREADS, 0, stream>>>(region, number, tally);
    return cudaGetLastError();
}

cudaError_t kz_launch_count_outside(cudaStream_t stream, kz_ranged_region ranged, kz_tally *tally) {
    auto kernel = ranged.size == 8   ? kzoo_count_outside<uint64_t>
                  : ranged.size == 4 ? kzoo_count_outside<uint32_t>
                  : ranged.size == 2 ? kzoo_count_outside<uint16_t>
                                     : kzoo_count_outside<uint8_t>;
    unsigned blocks = blocks_for(ranged.region, ranged.size);
    if (blocks > 0)
        kernel<<<blocks, THREADS, 0, stream>>>(ranged, tally);
    return cudaGetLastError();
}

cudaError_t kz_launch_worst_ratio(cudaStream_t stream, kz_bounded_output output, kz_tally *tally) {
    unsigned blocks = unsigned(kz_min(kz_divide_up(output.count, THREADS), MOST_BLOCKS));
    if (blocks > 0)
        kzoo_worst_ratio<<<blocks, THREADS, 0, stream>>>(output, tally);
    return cudaGetLastError();
}

cudaError_t kz_load_region_kernels(void) {
    cudaError_t error = cudaSuccess;
    for (const auto &width : widths) {
        cudaFuncAttributes attributes;
        if (error == cudaSuccess)
            error = cudaFuncGetAttributes(&attributes, width.set);
    }
    return error;
}
