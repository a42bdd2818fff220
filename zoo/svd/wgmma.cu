/* `tf32` with a pass over A of its own, on Hopper's asynchronous tensor-core products.
 *
 * A pass has few outputs and long sums, so a block takes all the panel's columns, many rows of A
 * and a slice of the sum: A is read once, and every multiprocessor has work. A goes through
 * registers, which transposes it for nothing. The floor of a pass is reading A. */
#include "subspace.cuh"
#include "wgmma.cuh"

namespace {

using namespace svd;

/* A warp takes two tiles of 16 rows, whose sums fill most of its registers. A step's 32 terms are a
 * whole cache line of a row of A, and four steps of the widest panel fill shared memory. */
constexpr int THREADS = 256, ROWS = 256, STEP = 32, STAGES = 4;

/* A stage is a step of the packed panel, and then of A. A's pitch puts the eight groups and four
 * members of a warp in different banks. */
template <bool TRANSPOSED, int COLUMNS>
struct Stage {
    static constexpr int HEIGHT = TRANSPOSED ? STEP : ROWS, WIDTH = TRANSPOSED ? ROWS : STEP;
    static constexpr int PITCH = WIDTH + (TRANSPOSED ? 8 : 4);
    float4 x[STEP / 4 * COLUMNS];
    float a[HEIGHT][PITCH];
};

struct Pass {
    const float *a;
    const float4 *packed; /* the panel, as [strip of columns][terms / 4][column][4] */
    float *slices;        /* one after another, each [rows, pitch] */
    int64_t rows, terms, slice_depth;
    int pitch;
};

/* The tensor cores drop an operand's last 13 bits, which would shrink every singular value. This
 * adds 0.36 to 0.72 of the last bit kept: half on average, in one instruction that preserves NaN.
 */
__device__ float unbiased(float x) {
    return x * (1 + 0.72F * 0x1p-11F);
}

KZ_INLINE int64_t packed_depth(int64_t terms) {
    return kz_divide_up(terms, STEP) * (STEP / 4);
}

/* Lays the panel out as the tensor cores read it, with zeros past its edges. */
template <int COLUMNS>
__global__ void svd_pack(Panel panel, float4 *packed) {
    await_previous_kernel();
    int64_t depth = packed_depth(panel.rows), i = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (i >= depth * COLUMNS)
        return;
    for (int column = int(i % COLUMNS); column - i % COLUMNS < panel.pitch; column += COLUMNS) {
        auto term = [&](int64_t row) {
            return row < panel.rows && column < panel.pitch
                       ? unbiased(panel.data[row * panel.pitch + column])
                       : 0;
        };
        int64_t row = i / COLUMNS * 4;
        packed[column / COLUMNS * depth * COLUMNS + i] = {term(row), term(row + 1), term(row + 2),
                                                          term(row + 3)};
    }
}

/* Starts to fill a stage. Only `height` x `width` of its part of A exist. */
template <typename S>
__device__ void fetch(S &stage, const float4 *x, const float *a, int64_t pitch, int height,
                      int width) {
    constexpr int LANES = S::WIDTH / 4;
    int thread = int(threadIdx.x), row = thread / LANES, column = thread % LANES * 4;
    a += row * pitch + column;
#pragma unroll
    for (int down = 0; down < S::HEIGHT; down += THREADS / LANES)
        copy_async(&stage.a[row + down][column], &a[down * pitch],
                   row + down < height && column < width);
#pragma unroll
    for (int i = 0; i < KZ_COUNT(stage.x); i += THREADS)
        if (i + thread < KZ_COUNT(stage.x))
            copy_async(&stage.x[i + thread], &x[i + thread]);
}

/* Adds a stage's terms, and calls meanwhile() while the tensor cores work. */
template <bool TRANSPOSED, int COLUMNS, typename Work>
__device__ void multiply_stage(const Stage<TRANSPOSED, COLUMNS> &stage, int first_row,
                               float4 (&sums)[2][COLUMNS / 8], Work meanwhile) {
    unsigned a[STEP / 8][2][4];
#pragma unroll
    for (int i = 0; i < STEP; i++) {
        int row = first_row + i / 4 % 2 * 16 + i % 2 * 8;
        int term = Lane().member + i / 8 * 8 + i / 2 % 2 * 4;
        a[i / 8][i / 4 % 2][i % 4] =
            __float_as_uint(unbiased(TRANSPOSED ? stage.a[term][row] : stage.a[row][term]));
    }
#pragma unroll
    for (int i = 0; i < STEP; i++)
        pin(a[i / 8][i / 4 % 2][i % 4]);
    pin(sums[0]);
    pin(sums[1]);
    fence_registers();
#pragma unroll
    for (int i = 0; i < STEP / 4; i++)
        start_product(sums[i % 2], a[i / 2][i % 2], &stage.x[int64_t(i / 2) * 2 * COLUMNS].x);
    commit_products();
    meanwhile();
    await_products();
    pin(sums[0]);
    pin(sums[1]);
}

template <bool TRANSPOSED, int COLUMNS>
__global__ void __launch_bounds__(THREADS, 1) svd_pass(Pass pass) {
    await_previous_kernel();
    auto strips = unsigned(kz_divide_up(pass.pitch, COLUMNS));
    auto tiles = unsigned(kz_divide_up(pass.rows, ROWS));
    int64_t strip = blockIdx.x % strips, slice = blockIdx.x / strips / tiles;
    int64_t top = int64_t(blockIdx.x / strips % tiles) * ROWS, first = slice * pass.slice_depth;
    int depth = int(kz_min(pass.slice_depth, pass.terms - first)), steps = (depth - 1) / STEP + 1;
    int height = int(kz_min(ROWS, pass.rows - top));

    auto *stages = shared_memory<Stage<TRANSPOSED, COLUMNS>>();
    auto fetch_step = [&](int step) {
        if (step >= steps)
            return;
        int64_t term = first + int64_t(step) * STEP;
        int rest = depth - step * STEP;
        const float4 *x = &pass.packed[(strip * packed_depth(pass.terms) + term / 4) * COLUMNS];
        if (TRANSPOSED)
            fetch(stages[step % STAGES], x, &pass.a[term * pass.rows + top], pass.rows, rest,
                  height);
        else
            fetch(stages[step % STAGES], x, &pass.a[top * pass.terms + term], pass.terms, height,
                  rest);
    };
#pragma unroll 1
    for (int step = 0; step < STAGES - 1; step++) {
        fetch_step(step);
        await_copies<STAGES - 2>();
    }

    Lane lane;
    int row = int(threadIdx.x) / 32 * 32 + lane.group;
    float4 sums[2][COLUMNS / 8] = {};
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        fence_shared_memory();
        __syncthreads();
        multiply_stage(stages[step % STAGES], row, sums, [&] { fetch_step(step + STAGES - 1); });
        await_copies<STAGES - 2>();
    }

    int column = int(strip) * COLUMNS + 2 * lane.member;
#pragma unroll
    for (int i = 0; i < 4; i++, row += 8) {
        float *out = &pass.slices[(slice * pass.rows + top + row) * pass.pitch + column];
#pragma unroll
        for (int j = 0; j < COLUMNS; j += 8) {
            float4 sum = sums[i / 2][j / 8];
            if (row < height && column + j < pass.pitch)
                *reinterpret_cast<float2 *>(&out[j]) =
                    i % 2 ? float2{sum.z, sum.w} : float2{sum.x, sum.y};
        }
    }
}

/* In a fixed order, so that the bits repeat. */
__global__ void svd_add_slices(const float4 *slices, int count, int64_t size, float4 *to) {
    await_previous_kernel();
    int64_t i = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (i >= size)
        return;
    float4 total = {};
#pragma unroll 8
    for (int slice = 0; slice < count; slice++) {
        float4 part = __ldcg(&slices[slice * size + i]);
        total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
    }
    to[i] = total;
}

/* ---- Planning and launching ---- */

struct Plan {
    int columns;
    int64_t strips, tiles, slices, slice_depth;
};

/* The widths are those of k = 32, 64 and 128, and a wider panel is cut into strips. There are as
 * many slices as leave each block a multiprocessor of its own, unless adding them up would cost
 * more than it saves. */
Plan plan_pass(int64_t rows, int64_t terms, int pitch, const kz_context *context) {
    int64_t strips = kz_divide_up(pitch, 144), width = kz_divide_up(pitch, strips);
    int64_t tiles = kz_divide_up(rows, ROWS);
    int64_t worthwhile = kz_max(16, terms / 512);
    int64_t most = kz_max(1, kz_min(context->multiprocessors / (strips * tiles), worthwhile));
    int64_t depth = kz_divide_up(terms, most * STEP) * STEP;
    return {width <= 48   ? 48
            : width <= 80 ? 80
                          : 144,
            strips, tiles, kz_divide_up(terms, depth), depth};
}

struct Buffers {
    float4 *packed;
    float *slices;
};

Buffers take_buffers(svd_arena *arena, const kz_svd_args *args, const kz_context *context) {
    int count = int(svd_vector_count(args));
    Plan plain = plan_pass(args->m, args->n, padded(count), context);
    Plan transposed = plan_pass(args->n, args->m, padded(count), context);
    int64_t quads = plain.strips * packed_depth(kz_max(args->m, args->n)) * plain.columns;
    int64_t rows = kz_max(plain.slices * args->m, transposed.slices * args->n);
    return {static_cast<float4 *>(svd_take(arena, quads, sizeof(float4))),
            take_panel(arena, rows, count).data};
}

template <bool TRANSPOSED, int COLUMNS>
kz_status launch_pass(Product p, Plan plan, Buffers buffers, const kz_context *context) {
    KZ_TRY(launch(svd_pack<COLUMNS>,
                  {kz_divide_up(packed_depth(p.from.rows) * COLUMNS, THREADS), THREADS}, context,
                  p.from, buffers.packed));
    Pass pass = {p.args->a, buffers.packed, plan.slices > 1 ? buffers.slices : p.to.data,
                 p.to.rows, p.from.rows,    plan.slice_depth,
                 p.to.pitch};
    KZ_TRY(launch(svd_pass<TRANSPOSED, COLUMNS>,
                  {plan.strips * plan.tiles * plan.slices, THREADS,
                   STAGES * sizeof(Stage<TRANSPOSED, COLUMNS>)},
                  context, pass));
    if (plan.slices == 1)
        return KZ_OK;
    int64_t size = p.to.rows * p.to.pitch / 4;
    return launch(svd_add_slices, {kz_divide_up(size, THREADS), THREADS}, context,
                  reinterpret_cast<const float4 *>(buffers.slices), int(plan.slices), size,
                  reinterpret_cast<float4 *>(p.to.data));
}

template <bool TRANSPOSED>
kz_status multiply(Product p, Buffers buffers, const kz_context *context) {
    Plan plan = plan_pass(p.to.rows, p.from.rows, p.to.pitch, context);
    return plan.columns == 48   ? launch_pass<TRANSPOSED, 48>(p, plan, buffers, context)
           : plan.columns == 80 ? launch_pass<TRANSPOSED, 80>(p, plan, buffers, context)
                                : launch_pass<TRANSPOSED, 144>(p, plan, buffers, context);
}

/* The build turns sm_90 into sm_90a, so code for 90 that runs on 90 has the instructions. */
bool has_wgmma() {
    cudaFuncAttributes compiled{};
    return cudaFuncGetAttributes(&compiled, svd_add_slices) == cudaSuccess &&
           compiled.ptxVersion == 90 && compiled.binaryVersion == 90;
}

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    if (args->precision != KZ_PRECISION_TF32)
        return kz_fail(KZ_UNSUPPORTED, "the caller asks for float32 accuracy");
    if (!has_wgmma())
        return kz_fail(KZ_UNSUPPORTED, "needs an sm_90 card, and a build for it");
    if (args->n % 4 != 0 || reinterpret_cast<uintptr_t>(args->a) % 16 != 0)
        return kz_fail(KZ_UNSUPPORTED, "needs every row of a aligned to 16 bytes");
    return supports_panels(svd_vector_count(args));
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena{};
    take_subspace(&arena, args, context);
    take_buffers(&arena, args, context);
    return arena.used;
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena = {static_cast<char *>(context->workspace)};
    Subspace subspace = take_subspace(&arena, args, context);
    Buffers buffers = take_buffers(&arena, args, context);
    return iterate_subspace(args, subspace, context, [&](Product product) {
        return product.transposed ? multiply<true>(product, buffers, context)
                                  : multiply<false>(product, buffers, context);
    });
}

} // namespace

KZ_VARIANT(svd, wgmma, .role = KZ_TUNED, .idea = "tf32 with its own passes over A, for Hopper",
           .run = run, .supports = supports, .workspace = workspace, .precision = KZ_PRECISION_TF32,
           .deterministic = true, .min_capability = 90, .rank = 1);
