/* Subspace iteration with its passes over A on the tensor cores, in TF32.
 *
 * A pass has few outputs and long sums, so a block takes all the panel's columns, many rows of A
 * and a slice of the sum: A is read once, and every multiprocessor has work. A second kernel adds
 * the slices, in a fixed order. With few vectors the limit is memory, and with many it is mma. */
#include "device.cuh"
#include "subspace.cuh"

namespace {

using namespace svd;

/* Four warps down and two across. A step's 32 terms are a whole cache line of a row of A. */
constexpr int THREADS = 256, STEP = 32, STAGES = 4;

/* A warp stalls while its copies queue, so it starts a few at a time, between multiplications. */
constexpr int PARTS = 8;

/* A warp's share of the block's outputs is DOWN x ACROSS tiles of 16 x 8. The pitches put the eight
 * groups and four members of a warp in different banks. */
template <bool TRANSPOSED, int DOWN, int ACROSS>
struct Tiling {
    static constexpr int ROWS = 64 * DOWN, COLUMNS = 16 * ACROSS;
    static constexpr int A_PITCH = TRANSPOSED ? ROWS + 8 : STEP + 4, X_PITCH = COLUMNS + 8;
    static constexpr int A_FLOATS = A_PITCH * (TRANSPOSED ? STEP : ROWS);
    static constexpr int STAGE_FLOATS = A_FLOATS + STEP * X_PITCH;
};

struct Pass {
    const float *a;
    Panel from, to;
    float *slices; /* one after another, each laid out as `to` */
    int64_t slice_depth;
};

/* HEIGHT x WIDTH floats on their way to shared memory, of which only `height` x `width` exist. */
template <int HEIGHT, int WIDTH, int PITCH>
struct Transfer {
    float *to;
    const float *from;
    int64_t pitch;
    int height, width;

    /* Starts one of PARTS shares of this thread's copies. */
    __device__ void start(int part) const {
        constexpr int LANES = THREADS % WIDTH == 0 ? WIDTH / 4 : 8;
        constexpr int ACROSS = (WIDTH - 1) / (4 * LANES) + 1;
        int row = int(threadIdx.x) / LANES, column = int(threadIdx.x) % LANES * 4;
#pragma unroll
        for (int i = part; i < HEIGHT * LANES / THREADS * ACROSS; i += PARTS) {
            int down = i / ACROSS * (THREADS / LANES), across = i % ACROSS * 4 * LANES;
            if (across + 4 * LANES <= WIDTH || across + column < WIDTH)
                copy_async(&to[(row + down) * PITCH + column + across],
                           &from[(row + down) * pitch + column + across],
                           row + down < height && column + across < width);
        }
    }
};

/* The tensor cores drop an operand's last 13 bits, which would shrink every singular value. This
 * adds 0.36 to 0.72 of the last bit kept: half on average, in one instruction that preserves NaN.
 */
__device__ unsigned operand(float x) {
    return __float_as_uint(x * (1 + 0.72F * 0x1p-11F));
}

__device__ void multiply_tile(float4 &c, const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}

/* Adds one step's terms. `row` and `column` are those of the lane's first operands. */
template <bool TRANSPOSED, int DOWN, int ACROSS, typename Fetch>
__device__ void multiply_stage(const float *stage, int row, int column,
                               float4 (&sums)[DOWN][ACROSS], Fetch fetch) {
    using T = Tiling<TRANSPOSED, DOWN, ACROSS>;
    constexpr int ROW = TRANSPOSED ? 1 : T::A_PITCH, TERM = TRANSPOSED ? T::A_PITCH : 1;
    const float *a = &stage[row * ROW + Lane().member * TERM];
    const float *x = &stage[T::A_FLOATS + Lane().member * T::X_PITCH + column];
#pragma unroll
    for (int term = 0; term < STEP; term += 8) {
        unsigned left[DOWN][4];
#pragma unroll
        for (int i = 0; i < 4 * DOWN; i++)
            left[i / 4][i % 4] =
                operand(a[(i / 4 * 16 + i % 2 * 8) * ROW + (term + i % 4 / 2 * 4) * TERM]);
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
            unsigned right[2] = {operand(x[term * T::X_PITCH + 8 * j]),
                                 operand(x[(term + 4) * T::X_PITCH + 8 * j])};
#pragma unroll
            for (int i = 0; i < DOWN; i++)
                multiply_tile(sums[i][j], left[i], right);
            if (j == 0 || j == (ACROSS + 1) / 2)
                fetch(term / 4 + (j > 0));
        }
    }
}

template <bool TRANSPOSED, int DOWN, int ACROSS>
__global__ void __launch_bounds__(THREADS, 1) svd_pass(Pass pass) {
    using T = Tiling<TRANSPOSED, DOWN, ACROSS>;
    await_previous_kernel();
    int pitch = pass.to.pitch;
    int64_t rows = pass.to.rows, terms = pass.from.rows;
    int64_t strips = kz_divide_up(pitch, T::COLUMNS), tiles = kz_divide_up(rows, T::ROWS);
    int left = int(blockIdx.x % strips) * T::COLUMNS;
    int64_t top = blockIdx.x / strips % tiles * T::ROWS, slice = blockIdx.x / strips / tiles;
    int64_t first = slice * pass.slice_depth;
    int depth = int(kz_min(pass.slice_depth, terms - first)), steps = (depth - 1) / STEP + 1;
    int height = int(kz_min(T::ROWS, rows - top));
    const float *a = &pass.a[TRANSPOSED ? first * rows + top : top * terms + first];
    const float *x = &pass.from.data[first * pitch + left];

    auto stage = [](int step) { return &shared_memory<float>()[step % STAGES * T::STAGE_FLOATS]; };
    /* Steps past the end fetch zeros, which spares the loop a branch. */
    auto fetch = [&](int step, int part) {
        int64_t done = int64_t(step) * STEP;
        int rest = depth - step * STEP;
        float *to = stage(step);
        if constexpr (TRANSPOSED)
            Transfer<STEP, T::ROWS, T::A_PITCH>{to, &a[done * rows], rows, rest, height}.start(
                part);
        else
            Transfer<T::ROWS, STEP, T::A_PITCH>{to, &a[done], terms, height, rest}.start(part);
        Transfer<STEP, T::COLUMNS, T::X_PITCH>{&to[T::A_FLOATS], &x[done * pitch], pitch, rest,
                                               pitch - left}
            .start(part);
    };
#pragma unroll 1
    for (int step = 0; step < STAGES - 1; step++) {
#pragma unroll
        for (int part = 0; part < PARTS; part++)
            fetch(step, part);
        await_copies<STAGES - 2>();
    }

    Lane lane;
    int warp = int(threadIdx.x) / 32, row = warp % 4 * 16 * DOWN + lane.group;
    int column = warp / 4 * 8 * ACROSS;
    float4 sums[DOWN][ACROSS] = {};
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        __syncthreads();
        multiply_stage<TRANSPOSED>(stage(step), row, column + lane.group, sums,
                                   [&](int part) { fetch(step + STAGES - 1, part); });
        await_copies<STAGES - 2>();
    }
    await_copies();

    column += left + 2 * lane.member;
    float *out = &pass.slices[(slice * rows + top + row) * pitch + column];
#pragma unroll
    for (int i = 0; i < 2 * DOWN; i++)
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
            float4 sum = sums[i / 2][j];
            if (row + 8 * i < height && column + 8 * j < pitch)
                *reinterpret_cast<float2 *>(&out[8 * i * pitch + 8 * j]) =
                    i % 2 ? float2{sum.z, sum.w} : float2{sum.x, sum.y};
        }
}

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

/* ---- Choosing a kernel ---- */

struct Kernel {
    void (*function)(Pass);
    int rows, columns;
    int64_t shared_bytes;
};

template <bool TRANSPOSED, int DOWN, int ACROSS>
Kernel kernel() {
    using T = Tiling<TRANSPOSED, DOWN, ACROSS>;
    return {svd_pass<TRANSPOSED, DOWN, ACROSS>, T::ROWS, T::COLUMNS,
            int64_t(sizeof(float)) * STAGES * T::STAGE_FLOATS};
}

/* The widths are those of k = 32, 64 and 128. A wider panel is cut into equal strips. */
template <bool TRANSPOSED, int DOWN>
Kernel kernel_for(int pitch) {
    int64_t width = kz_divide_up(pitch, kz_divide_up(pitch, 144));
    return width <= 48   ? kernel<TRANSPOSED, DOWN, 3>()
           : width <= 80 ? kernel<TRANSPOSED, DOWN, 5>()
                         : kernel<TRANSPOSED, DOWN, 9>();
}

enum { EARLY, TALL };
const kz_knob knobs[] = {{"early", 1, 0, 3, 0, "temp"}, {"down", 4, 0, 4, 0, "temp"}, {}};

template <bool TRANSPOSED>
Kernel kernel_for(int pitch, const kz_context *context) {
    int64_t down = context->knobs[TALL];
    return down == 1   ? kernel_for<TRANSPOSED, 1>(pitch)
           : down == 2 ? kernel_for<TRANSPOSED, 2>(pitch)
                       : kernel_for<TRANSPOSED, 4>(pitch);
}

struct Plan {
    Kernel kernel;
    int64_t blocks, slices, slice_depth;
};

/* As many slices as leave each block a multiprocessor of its own. */
Plan plan_pass(const kz_svd_args *args, bool transposed, const kz_context *context) {
    constexpr int64_t MOST_SLICES = 16;
    int pitch = padded(int(svd_vector_count(args)));
    int64_t rows = transposed ? args->n : args->m, terms = transposed ? args->m : args->n;
    Kernel k = transposed ? kernel_for<true>(pitch, context) : kernel_for<false>(pitch, context);
    int64_t tiles = kz_divide_up(rows, k.rows) * kz_divide_up(pitch, k.columns);
    int64_t most = kz_max(1, kz_min(context->multiprocessors / tiles, MOST_SLICES));
    int64_t depth = kz_divide_up(terms, most * STEP) * STEP, slices = kz_divide_up(terms, depth);
    return {k, tiles * slices, slices, depth};
}

kz_status multiply(Product p, float *slices, const kz_context *context) {
    Plan plan = plan_pass(p.args, p.transposed, context);
    /* The copies are 16 bytes wide, and the stages need a data-centre card's shared memory. */
    if (p.args->n % 4 != 0 || reinterpret_cast<uintptr_t>(p.args->a) % 16 != 0 ||
        plan.kernel.shared_bytes > shared_limit() || context->knobs[TALL] == 0)
        return multiply_with_cublas(p, CUBLAS_TF32_TENSOR_OP_MATH, context);
    Pass pass = {p.args->a, p.from, p.to, plan.slices > 1 ? slices : p.to.data, plan.slice_depth};
    KZ_TRY(launch(plan.kernel.function,
                  {plan.blocks, THREADS, kz_max(plan.kernel.shared_bytes, shared_limit() * 2 / 3)},
                  context, pass));
    if (plan.slices == 1)
        return KZ_OK;
    int64_t size = p.to.rows * p.to.pitch / 4;
    return launch(svd_add_slices, {kz_divide_up(size, THREADS), THREADS}, context,
                  reinterpret_cast<const float4 *>(slices), int(plan.slices), size,
                  reinterpret_cast<float4 *>(p.to.data));
}

float *take_slices(svd_arena *arena, const kz_svd_args *args, const kz_context *context) {
    auto rows = [&](bool transposed) {
        int64_t slices = plan_pass(args, transposed, context).slices;
        return slices > 1 ? slices * (transposed ? args->n : args->m) : 0;
    };
    return take_panel(arena, kz_max(rows(false), rows(true)), int(svd_vector_count(args))).data;
}

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    if (args->precision != KZ_PRECISION_TF32)
        return kz_fail(KZ_UNSUPPORTED, "the caller asks for float32 accuracy");
    return supports_panels(svd_vector_count(args));
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena{};
    take_subspace(&arena, args, context);
    take_slices(&arena, args, context);
    return arena.used;
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena = {static_cast<char *>(context->workspace)};
    Subspace subspace = take_subspace(&arena, args, context);
    float *slices = take_slices(&arena, args, context);
    svd::experiment = int(context->knobs[EARLY]);
    kz_status status = iterate_subspace(args, subspace, context, [&](Product product) {
        return multiply(product, slices, context);
    });
    svd::experiment = 0;
    return status;
}

} // namespace

KZ_VARIANT(svd, tf32, .role = KZ_TUNED, .idea = "subspace iteration on the tensor cores",
           .run = run, .supports = supports, .workspace = workspace, .knobs = knobs,
           .precision = KZ_PRECISION_TF32, .deterministic = true, .min_capability = 80,
           .libraries = KZ_CUBLAS, .rank = 1);
