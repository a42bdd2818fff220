/* A float32 histogram on integer atomics; banked.cuh has the kernel.
 *
 * A float addition in shared memory is a compare-and-swap loop, which contention makes slow. But a
 * gradient within 2^8 of the largest is exactly an int32 times one power of two, and is summed as
 * q31 is, without rounding. One within 2^23 has a remainder, which goes to a plane of finer units.
 * Only the others, tiny, huge or not finite, take float atomics in global memory. The scale comes
 * from a sample, and a poor one costs only time. The limit is that of q31, plus the remainders. */
#include "banked.cuh"

namespace {

/* A remainder is at most 2^14 fine units, so a word holds those of TREE_FLUSH_ROWS rows. */
constexpr int FINE_BITS = 15, FINE = 1 << FINE_BITS;

struct fixed_point {
    float scale, unit;

    /* The magnitude scales to less than 2^31, and a fine unit is a normal number. */
    __device__ static fixed_point holding(uint32_t magnitude) {
        int exponent = min(tree_exponent(magnitude + 1, 31), 126 - FINE_BITS);
        return {tree_power_of_two(exponent), tree_power_of_two(-exponent)};
    }

    __device__ fixed_point finer() const {
        return {scale * FINE, unit / FINE};
    }

    /* Takes the nearest number of units out of *value. If that does not fit, much is left. */
    __device__ int32_t take(float *value) const {
        int32_t units = __float2int_rn(*value * scale);
        *value = fmaf(__int2float_rz(units), -unit, *value);
        return units;
    }

    /* Adds what `take` left to a plane, if it is a remainder that fine units hold exactly. */
    __device__ bool add_remainder(const cell_words &words, int plane, float left) const {
        int32_t units = finer().take(&left);
        bool exact = left == 0 && units >= -FINE / 2 && units <= FINE / 2;
        if (exact && units != 0)
            words.add(plane, units);
        __syncwarp();
        return exact;
    }
};

/* The warp takes the rows that have anything to add one at a time, a lane a column. */
__device__ void add_floats(const workbench &w, uint32_t row, pair<float> values) {
    unsigned left = __ballot_sync(ALL_LANES, values.gradient != 0 || values.hessian != 0);
    for (left &= w.wide ? 0x55555555 : ALL_LANES; left; left &= left - 1) {
        int owner = __ffs(int(left)) - 1, column = lane_index();
        uint32_t its_row = __shfl_sync(ALL_LANES, row, owner);
        float gradient = __shfl_sync(ALL_LANES, values.gradient, owner);
        float hessian = __shfl_sync(ALL_LANES, values.hessian, owner);
        if (column < w.columns) {
            int bin = w.bins[its_row * w.steps.row + column * w.steps.column];
            float *sums = static_cast<float *>(w.sums) + ptrdiff_t(column * w.bin_count + bin) * 2;
            if (gradient != 0)
                atomicAdd(sums, gradient);
            if (hessian != 0)
                atomicAdd(sums + 1, hessian);
        }
        __syncwarp();
    }
}

struct f32 : with_carries {
    using Value = float;
    using Sum = float;
    static constexpr int PLANES = 5, FIRST_FINE_PLANE = 3;
    static constexpr int THREADS = 512; /* twice as many would spill registers */

    fixed_point gradient, hessian;

    __device__ explicit f32(const kz_tree_histogram_args &args) {
        pair<float> sample =
            load_pair<float>(args.gradients, uint32_t(args.rows * threadIdx.x / blockDim.x));
        extremes largest = {};
        largest.include(sample.gradient, sample.hessian);
        largest = largest.of_block();
        gradient = fixed_point::holding(largest.gradient);
        hessian = fixed_point::holding(largest.hessian);
    }

    __device__ void add(const workbench &w, uint32_t row, cell_words words,
                        pair<float> values) const {
        pair<float> left = values;
        pair<int32_t> fixed = {gradient.take(&left.gradient), hessian.take(&left.hessian)};
        if (__any_sync(ALL_LANES, left.gradient != 0 || left.hessian != 0)) [[unlikely]] {
            bool g = gradient.add_remainder(words, FIRST_FINE_PLANE, left.gradient);
            bool h = hessian.add_remainder(words, FIRST_FINE_PLANE + 1, left.hessian);
            fixed = {g ? fixed.gradient : 0, h ? fixed.hessian : 0};
            add_floats(w, row, {g ? 0 : values.gradient, h ? 0 : values.hessian});
        }
        add_fixed<8>(words, fixed);
    }

    __device__ Sum sum(const uint32_t *word, bool is_hessian) const {
        int64_t units = fixed_sum(word, is_hessian) * FINE +
                        int32_t(word[(FIRST_FINE_PLANE + is_hessian) * PLANE]);
        return float(units) * (is_hessian ? hessian : gradient).finer().unit;
    }
};

kz_status supports(const kz_tree_histogram_args *args, const kz_context *context) {
    if (args->type != KZ_F32)
        return kz_fail(KZ_UNSUPPORTED, "does f32 only");
    return fits_shared_memory(TABLE_BYTES<f32> + WARP * sizeof(extremes));
}

} // namespace

KZ_VARIANT(tree_histogram, hybrid, .role = KZ_TUNED,
           .idea = "floats that fit fixed point exactly take integer atomics",
           .run = launch_banked<f32>, .supports = supports, .workspace = banked_workspace,
           .knobs = knobs, .rank = 1);
