/* A float32 histogram on integer atomics; banked.cuh has the kernel.
 *
 * A float addition in shared memory is a compare-and-swap loop, which contention makes slow. But
 * most gradients lie within 2^8 of the largest, and those are exactly an int32 times one power of
 * two. They are summed as q31 is, without rounding. Only the others, tiny, huge or not finite, take
 * the loop, in two planes of their own. The scale comes from a sample, and a poor one costs only
 * time. The limit is that of q31, plus the rows that take the loop. */
#include "banked.cuh"

namespace {

struct f32 : with_carries {
    using Value = float;
    using Sum = float;
    static constexpr int PLANES = 5, FIRST_FLOAT_PLANE = 3;

    pair<float> scale, unit;

    __device__ explicit f32(const kz_tree_histogram_args &args) {
        pair<float> sample =
            load_pair<float>(args.gradients, uint32_t(args.rows * threadIdx.x / blockDim.x));
        extremes largest = {};
        largest.include(sample.gradient, sample.hessian);
        largest = largest.of_block();
        /* The sample scales to less than 2^31, and a unit is a normal number. */
        int gradient = min(tree_exponent(largest.gradient + 1, 31), 126);
        int hessian = min(tree_exponent(largest.hessian + 1, 31), 126);
        scale = {tree_power_of_two(gradient), tree_power_of_two(hessian)};
        unit = {tree_power_of_two(-gradient), tree_power_of_two(-hessian)};
    }

    /* Gives *value in fixed point and clears it, if that loses nothing. */
    __device__ static int32_t take_fixed(float *value, float scale, float unit) {
        float whole = rintf(*value * scale);
        bool exact = fabsf(whole) < 0x1p31F && whole * unit == *value;
        *value = exact ? 0 : *value;
        return exact ? int32_t(whole) : 0;
    }

    /* The warp adds what is left of each row together, a lane a column. */
    __device__ Addend addend(const workbench &w, uint32_t row, pair<float> values) const {
        Addend fixed = {take_fixed(&values.gradient, scale.gradient, unit.gradient),
                        take_fixed(&values.hessian, scale.hessian, unit.hessian)};
        unsigned left = __ballot_sync(ALL_LANES, values.gradient != 0 || values.hessian != 0);
        for (left &= w.wide ? 0x55555555 : ALL_LANES; left; left &= left - 1) {
            int owner = __ffs(int(left)) - 1, column = lane_index();
            uint32_t its_row = __shfl_sync(ALL_LANES, row, owner);
            float gradient = __shfl_sync(ALL_LANES, values.gradient, owner);
            float hessian = __shfl_sync(ALL_LANES, values.hessian, owner);
            if (column < w.columns) {
                int bin = w.bins[its_row * w.steps.row + column * w.steps.column];
                float *sums = reinterpret_cast<float *>(w.table) + FIRST_FLOAT_PLANE * PLANE +
                              (bin * WARP + column);
                if (gradient != 0)
                    atomicAdd(sums, gradient);
                if (hessian != 0)
                    atomicAdd(sums + PLANE, hessian);
            }
            __syncwarp();
        }
        return fixed;
    }

    __device__ Sum sum(const uint32_t *word, bool is_hessian) const {
        return fmaf(float(fixed_sum(word, is_hessian)), is_hessian ? unit.hessian : unit.gradient,
                    __uint_as_float(word[(FIRST_FLOAT_PLANE + is_hessian) * PLANE]));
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
