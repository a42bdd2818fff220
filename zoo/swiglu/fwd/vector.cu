/* 16 bytes an access, over the whole matrix rather than row by row; vector.cuh has the kernels.
 *
 * The exponential and the reciprocal are single instructions, which leaves the bandwidth of memory
 * as the only limit. */
#include "../vector.cuh"

namespace {

struct plain {
    static constexpr bool BACKWARD = false;

    template <typename T>
    __device__ static void element(swiglu_form, float a, float b, T *c) {
        *c = T(a * reciprocal(1 + exponential(-a)) * b);
    }
};

struct clamped {
    static constexpr bool BACKWARD = false;

    template <typename T>
    __device__ static void element(swiglu_form form, float a, float b, T *c) {
        *c = T(swish(form, gate_of(form, a)) * linear_of(form, b));
    }
};

kz_status run(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return launch_vector<plain, clamped>(swiglu_forward_operands(args), context);
}

} // namespace

KZ_VARIANT(swiglu_fwd, vector, .role = KZ_TUNED, .idea = "16-byte accesses over the whole matrix",
           .run = run, .knobs = knobs, .deterministic = true);
