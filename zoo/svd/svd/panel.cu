/* Cholesky QR in place of Householder QR: a Gram matrix, a small factorisation, and one product.
 *
 * Each job is one cooperative kernel with a block on every multiprocessor. It can therefore repeat
 * itself for an ill-conditioned panel, which costs the usual one nothing and the host no visit. */
#include "cholesky.cuh"

namespace svd {
namespace {

/* A pass gains six digits of conditioning, and a random column needs one more. Three nearly always
 * do; the bound is for NaN. */
constexpr int MOST_PASSES = 6;

/* A round multiplies a column's error along the first by the ratio of their squared values. Up to
 * this ratio, two rounds leave TF32's rounding smaller than the column. */
constexpr double FLAT = 1e3;

/* Eigenvectors are orthogonal to float32 if their values are this share of the largest apart. */
constexpr double SEPARATED = 1e-8;

template <bool ON_CHIP>
__device__ void cholesky_qr(Panel panel, float length, float *copy, Scratch scratch) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int size = padded(panel.count);
    for (int pass = 1; pass <= MOST_PASSES; pass++) {
        form_gram(panel, scratch);
        grid.sync();
        if (blockIdx.x == 0) {
            bool again = invert_cholesky<ON_CHIP>(panel.count, scratch);
            if (threadIdx.x == 0) {
                *scratch.again = again;
                *scratch.passes = pass;
            }
        }
        grid.sync();
        bool again = *scratch.again;
        Weights weights = fetch_weights<ON_CHIP>(scratch.mix, size, size, true);
        mix_columns(
            panel, weights, panel.count, copy,
            [&](int j) { return weights.data[j * weights.pitch + j] > 0 ? double(length) : 0; },
            [&](int64_t row, int j) {
                return j < panel.count ? length * svd_random(pass, row, j) : 0;
            });
        if (!again)
            break;
        grid.sync();
    }
}

__global__ void svd_randomise(Panel panel) {
    chain::await_previous();
    for (int64_t row = blockIdx.x * 16 + threadIdx.x / 16; row < panel.rows;
         row += int64_t(gridDim.x) * 16)
        for (int column = int(threadIdx.x) % 16; column < panel.pitch; column += 16)
            panel.data[row * panel.pitch + column] =
                column < panel.count ? svd_random(0, row, column) : 0;
}

__device__ float block_peak(float peak) {
    float *peaks = shared_memory<float>();
    peak = simt::across_warp(peak, [](float a, float b) { return fmaxf(a, b); });
    if (threadIdx.x % WARP == 0)
        peaks[threadIdx.x / WARP] = peak;
    __syncthreads();
    for (unsigned warp = 0; warp < blockDim.x / WARP; warp++)
        peak = fmaxf(peak, peaks[warp]);
    return peak;
}

/* In two factors, since their product need not fit a float. */
__device__ void scale_panel(Panel panel, float factor, float second) {
    auto *quads = reinterpret_cast<float4 *>(panel.data);
    for (int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
         i < panel.rows * panel.pitch / 4; i += int64_t(gridDim.x) * blockDim.x) {
        float4 x = quads[i];
        quads[i] = {x.x * factor * second, x.y * factor * second, x.z * factor * second,
                    x.w * factor * second};
    }
}

__global__ void __launch_bounds__(1024) svd_rescale(Panel panel, Scratch scratch) {
    chain::await_previous();
    auto *quads = reinterpret_cast<float4 *>(panel.data);
    int64_t count = panel.rows * panel.pitch / 4, stride = int64_t(gridDim.x) * blockDim.x;
    int64_t first = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    float peak = 0;
    for (int64_t i = first; i < count; i += stride) {
        float4 x = quads[i];
        peak = fmaxf(peak, fmaxf(fmaxf(fabsf(x.x), fabsf(x.y)), fmaxf(fabsf(x.z), fabsf(x.w))));
    }
    peak = block_peak(peak);
    if (threadIdx.x == 0)
        scratch.peaks[blockIdx.x] = peak;
    cooperative_groups::this_grid().sync();
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x)
        peak = fmaxf(peak, scratch.peaks[block]);
    peak = block_peak(peak);
    /* The limits leave room for the entries of a unit vector times the gain. */
    float gain = peak > 0 ? ldexpf(1, -int(kz_max(-100, kz_min(ilogbf(peak), 100)))) : 1;
    scale_panel(panel, gain, 1);
    if (first == 0)
        *scratch.gain = gain;
}

/* The last factor's diagonal holds what that round did to each column's length. */
__device__ bool was_steep(int count, Scratch scratch) {
    bool steep = *scratch.passes > 1;
    for (int j = int(threadIdx.x); j < count; j += PANEL_THREADS)
        steep |= scratch.mix[j * padded(count) + j] > FLAT * scratch.mix[0];
    return __syncthreads_or(steep);
}

template <bool ON_CHIP>
__global__ void __launch_bounds__(PANEL_THREADS, 1)
    svd_orthonormalise(Panel panel, const float *gain, bool only_if_steep, Scratch scratch) {
    chain::await_previous();
    if (only_if_steep && !was_steep(panel.count, scratch))
        scale_panel(panel, *gain, *gain);
    else
        cholesky_qr<ON_CHIP>(panel, gain ? *gain : 1, nullptr, scratch);
}

__global__ void __launch_bounds__(PANEL_THREADS, 1) svd_gram(Panel panel, Scratch scratch) {
    chain::await_previous();
    form_gram(panel, scratch);
}

/* With Z = A'Q and Z'Z = W diag(s^2) W', the vectors are Q W and Z W / s. They are orthonormal as
 * they stand, unless two values coincide or one is all but zero. */
template <bool ON_CHIP>
__global__ void __launch_bounds__(PANEL_THREADS, 1)
    svd_rotate(Panel basis, Panel image, Triplets triplets, Scratch scratch) {
    chain::await_previous();
    const double *values = scratch.values;
    int count = triplets.count;
    Weights weights = fetch_weights<ON_CHIP>(scratch.mix, padded(image.count), count, false);
    bool crowded = false;
    for (int j = int(threadIdx.x); j < count; j += PANEL_THREADS) {
        crowded |= values[j] - (j + 1 < count ? values[j + 1] : 0) <= SEPARATED * values[0];
        if (blockIdx.x == 0)
            triplets.values[j] = float(sqrt(values[j]));
    }
    crowded = __syncthreads_or(crowded);
#pragma unroll 1
    for (int side = 0; side < 2; side++)
        mix_columns(
            side ? image : basis, weights, count, side ? triplets.right : triplets.left,
            [&](int j) {
                if (j >= count)
                    return 0.0;
                return side && values[j] > 0 ? reciprocal_root(values[j]) : 1.0;
            },
            [](int64_t, int) { return 0.0F; });
    if (!crowded)
        return;
    cooperative_groups::this_grid().sync();
    basis.count = image.count = count;
#pragma unroll 1
    for (int side = 0; side < 2; side++)
        cholesky_qr<ON_CHIP>(side ? image : basis, 1, side ? triplets.right : triplets.left,
                             scratch);
}

int64_t shared_bytes(int count, bool on_chip) {
    return kz_max(GRAM_SHARED_BYTES, kz_max(cholesky_bytes(padded(count), on_chip),
                                            mixing_bytes(padded(count), on_chip)));
}

bool fits_on_chip(int count) {
    return shared_bytes(count, true) <= shared_limit();
}

chain::grid whole_card(int count, const kz_context *context) {
    return {context->multiprocessors, PANEL_THREADS, shared_bytes(count, fits_on_chip(count)),
            true};
}

template <typename T>
T *take(svd_arena *arena, int64_t count) {
    return static_cast<T *>(svd_take(arena, count, sizeof(T)));
}

} // namespace

Panel take_panel(svd_arena *arena, int64_t rows, int count) {
    return {take<float>(arena, rows * padded(count)), rows, count, padded(count)};
}

Scratch take_scratch(svd_arena *arena, int count, const kz_context *context) {
    int64_t size = padded(count), blocks = context->multiprocessors;
    return {.partials = take<double>(arena, kz_max(blocks, gram_tiles(count)) * TILE * TILE),
            .gram = take<double>(arena, size * size),
            .mix = take<double>(arena, size * size),
            .diagonal = take<double>(arena, size),
            .off_diagonal = take<double>(arena, size),
            .betas = take<double>(arena, size),
            .trace = take<double>(arena, 1),
            .values = take<double>(arena, size),
            .peaks = take<float>(arena, blocks),
            .gain = take<float>(arena, 1),
            .again = take<int>(arena, 1),
            .passes = take<int>(arena, 1)};
}

kz_status supports_panels(int64_t count) {
    int64_t most = (shared_limit() / strip_bytes(16) - 1) * 16;
    if (count > most)
        return kz_fail(KZ_UNSUPPORTED,
                       "k + extra is %lld, and this card's shared memory holds %lld",
                       static_cast<long long>(count), static_cast<long long>(most));
    return KZ_OK;
}

kz_status randomise(Panel panel, const kz_context *context) {
    int64_t blocks = kz_min(kz_divide_up(panel.rows, 16), int64_t(8) * context->multiprocessors);
    return launch(svd_randomise, {unsigned(blocks), 256}, context, panel);
}

kz_status rescale(Panel panel, Scratch scratch, const kz_context *context) {
    return launch(svd_rescale, {context->multiprocessors, 1024, 32 * sizeof(float), true}, context,
                  panel, scratch);
}

kz_status orthonormalise(Panel panel, const float *gain, Scratch scratch,
                         const kz_context *context) {
    return launch(fits_on_chip(panel.count) ? svd_orthonormalise<true> : svd_orthonormalise<false>,
                  whole_card(panel.count, context), context, panel, gain, false, scratch);
}

kz_status orthonormalise_if_steep(Panel panel, Scratch scratch, const kz_context *context) {
    return launch(fits_on_chip(panel.count) ? svd_orthonormalise<true> : svd_orthonormalise<false>,
                  whole_card(panel.count, context), context, panel, scratch.gain, true, scratch);
}

kz_status extract_triplets(Panel basis, Panel image, Triplets triplets, Scratch scratch,
                           const kz_context *context) {
    KZ_TRY(launch(svd_gram, whole_card(0, context), context, image, scratch));
    KZ_TRY(solve_eigenproblem(image.count, triplets.count, scratch, context));
    return launch(fits_on_chip(image.count) ? svd_rotate<true> : svd_rotate<false>,
                  whole_card(image.count, context), context, basis, image, triplets, scratch);
}

} // namespace svd
