/* The kernels of `vector` for a scale a row. A row's values wait in registers until its scale is
 * known, so that the inputs are read once. A row that is too long for that is read twice. */
#ifndef KZOO_SWIGLU_ROWS_CUH
#define KZOO_SWIGLU_ROWS_CUH

#include "../../common/card.cuh"
#include "maximum.cuh"

namespace {

/* A thread holds HELD shares. A block has several rows only if each is one warp. */
template <typename T, int N, int HELD, bool CLUSTERED>
__global__ void __launch_bounds__(MOST_THREADS) swiglu_quant_rows(quant_call call) {
    __shared__ maxima m;
    unsigned row = CLUSTERED ? blockIdx.x : blockIdx.x * blockDim.y + threadIdx.y;
    unsigned thread = (CLUSTERED ? blockIdx.y * blockDim.x : 0) + threadIdx.x;
    unsigned threads = (CLUSTERED ? gridDim.y : 1) * blockDim.x;
    if (!CLUSTERED && row >= call.rows)
        return;
    auto place_of = [&](unsigned s) {
        return place{row, s * threads * SHARE + thread * N, threads * N, call.cols};
    };

    share<T, N> loaded[HELD];
#pragma unroll
    for (int s = 0; s < HELD; s++)
        loaded[s] = load_share<T, N, false>(call, place_of(s));
    if (CLUSTERED)
        open_to_cluster(&m);
    values held[HELD];
    float largest = 0;
#pragma unroll
    for (int s = 0; s < HELD; s++)
        held[s] = compute<false>(call, loaded[s], &largest);

    largest = CLUSTERED ? largest_in_cluster(&m, largest) : largest_in_block(&m, largest);
    float scale = swiglu_scale(&call.scaling, largest);
#pragma unroll
    for (int s = 0; s < HELD; s++)
        store_share<N>(call, place_of(s), held[s], scale);
    if (thread == 0)
        *swiglu_scale_at(&call.scaling, row, 0) = scale;
}

template <typename T, int N>
__global__ void __launch_bounds__(MOST_THREADS) swiglu_quant_long_rows(quant_call call) {
    __shared__ maxima m;
    auto place_of = [&](unsigned first) {
        return place{blockIdx.x, first + threadIdx.x * N, MOST_THREADS * N, call.cols};
    };
    float largest = 0;
#pragma unroll 1
    for (unsigned first = 0; first < call.cols; first += MOST_THREADS * SHARE)
        compute<false>(call, load_share<T, N, false>(call, place_of(first)), &largest);
    float scale = swiglu_scale(&call.scaling, largest_in_block(&m, largest));
#pragma unroll 1
    for (unsigned first = 0; first < call.cols; first += MOST_THREADS * SHARE) {
        values v = compute<false>(call, load_share<T, N, false>(call, place_of(first)), &largest);
        store_share<N>(call, place_of(first), v, scale);
    }
    if (threadIdx.x == 0)
        *swiglu_scale_at(&call.scaling, blockIdx.x, 0) = scale;
}

template <typename T, int N, int HELD, bool CLUSTERED>
void launch_held(const quant_call &call, int64_t blocks, const kz_context *context) {
    constexpr int64_t NARROW_ROWS = 4;
    int64_t warps = kz_max(kz_divide_up(call.cols, blocks * HELD * SHARE * WARP), 1);
    int64_t rows = warps * blocks == 1 ? NARROW_ROWS : 1;
    cudaLaunchAttribute cluster = {.id = cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {1, unsigned(blocks), 1};
    cudaLaunchConfig_t config = {dim3(unsigned(kz_divide_up(call.rows, rows)), unsigned(blocks)),
                                 dim3(unsigned(warps * WARP), unsigned(rows)),
                                 0,
                                 kz_stream(context),
                                 &cluster,
                                 CLUSTERED ? 1U : 0U};
    cudaLaunchKernelEx(&config, swiglu_quant_rows<T, N, HELD, CLUSTERED>, call);
}

/* A program may hold only an older card's code, which the driver compiles for this one. */
template <typename Kernel>
bool has_clusters(Kernel kernel) {
    cudaFuncAttributes compiled{};
    return cudaFuncGetAttributes(&compiled, kernel) == cudaSuccess && compiled.ptxVersion >= 90;
}

/* The columns that a full block holds for each share of a thread. */
constexpr int64_t BLOCK_COLUMNS = int64_t(MOST_THREADS) * SHARE;

/* 0 leaves either to the launcher. */
struct row_split {
    int64_t blocks, held;
};

/* A few long rows are spread over the multiprocessors. Below this width, that gains less than a
 * cluster costs. */
inline int64_t blocks_for(const quant_call &call, const kz_context *context) {
    constexpr int64_t NARROW = 4096;
    int64_t each = card::multiprocessors(context) / call.rows;
    return call.cols > NARROW ? kz_max(kz_min(each, MOST_BLOCKS), 1) : 1;
}

/* One share is the quickest, if the card then holds all the rows at once. Two still fit the 32
 * registers that leave it full. Four pay only where they spare a row its barrier. */
inline int64_t held_for(const quant_call &call, const kz_context *context) {
    if (int64_t(call.rows) * call.cols <= card::multiprocessors(context) * 2 * BLOCK_COLUMNS)
        return 1;
    int64_t in_one_warp = kz_divide_up(call.cols, int64_t(WARP) * SHARE);
    return in_one_warp <= 4 ? in_one_warp : 2;
}

template <typename T, int N>
void launch_rows(const quant_call &call, row_split split, const kz_context *context) {
    /* With more, a thread would pass the 64 registers that a full block leaves it. */
    constexpr int MOST_HELD = N == 1 || sizeof(T) == 4 ? 2 : 4;
    int64_t needed = kz_divide_up(call.cols, BLOCK_COLUMNS);
    if constexpr (N == SHARE) {
        int64_t blocks = kz_max(split.blocks ? split.blocks : blocks_for(call, context),
                                kz_divide_up(needed, 2));
        int64_t held = split.held ? split.held : held_for(call, context);
        if (blocks > 1 && blocks <= MOST_BLOCKS && has_clusters(swiglu_quant_rows<T, N, 1, true>))
            return held == 1 && needed <= blocks
                       ? launch_held<T, N, 1, true>(call, blocks, context)
                       : launch_held<T, N, 2, true>(call, blocks, context);
        if (kz_max(held, needed) == 1)
            return launch_held<T, N, 1, false>(call, 1, context);
        if (kz_max(held, needed) == 2)
            return launch_held<T, N, 2, false>(call, 1, context);
    }
    if (needed <= MOST_HELD)
        launch_held<T, N, MOST_HELD, false>(call, 1, context);
    else
        swiglu_quant_long_rows<T, N><<<call.rows, MOST_THREADS, 0, kz_stream(context)>>>(call);
}

} // namespace

#endif
