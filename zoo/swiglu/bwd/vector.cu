/* 16 bytes an access, over the whole matrix rather than row by row; vector.cuh has the kernels.
 *
 * The exponential and the reciprocal are single instructions, which leaves the bandwidth of memory
 * as the only limit. */
#include "../vector.cuh"

namespace {

struct plain {
    static constexpr bool BACKWARD = true;

    /* From e^-|a|, neither s nor 1 - s cancels, and nothing overflows. */
    template <typename T>
    __device__ static void element(swiglu_form, float dc, float a, float b, T *da, T *db) {
        float e = exponential(-fabsf(a)), large = reciprocal(1 + e), small = e * large;
        float s = a < 0 ? small : large, rest = a < 0 ? large : small;
        *da = T(dc * b * (s * fmaf(a, rest, 1)));
        *db = T(dc * (a * s));
    }
};

struct clamped {
    static constexpr bool BACKWARD = true;

    /* The slope is taken from the gate times s, since the gate times alpha may overflow. */
    template <typename T>
    __device__ static void element(swiglu_form form, float dc, float a, float b, T *da, T *db) {
        float gate = gate_of(form, a), e = exponential(-fabsf(gate), form.alpha);
        float large = reciprocal(1 + e), small = e * large;
        float s = a < 0 ? small : large, rest = a < 0 ? large : small, swished = gate * s;
        float slope = fmaf(swished, form.alpha * rest, s);
        *da = T(a > form.limit ? 0 : dc * linear_of(form, b) * slope);
        *db = T(fabsf(b) > form.limit ? 0 : dc * swished);
    }
};

kz_status run(const kz_swiglu_bwd_args *args, const kz_context *context) {
    return launch_vector<plain, clamped>(swiglu_backward_operands(args), context);
}

} // namespace

KZ_VARIANT(swiglu_bwd, vector, .role = KZ_TUNED, .idea = "16-byte accesses over the whole matrix",
           .run = run, .knobs = knobs, .deterministic = true);
