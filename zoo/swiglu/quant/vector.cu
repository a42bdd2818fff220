/* One pass: a thread loads 16 bytes of each input, keeps its 8 values in registers while its group
 * finds their scale, and stores 8 codes. groups.cuh and rows.cuh have the kernels.
 *
 * The bandwidth of memory limits it. It takes about 22 instructions an element, of the 36 that an
 * H200 can issue in the time that the element's 5 bytes take. */
#include "../tiling.h"
#include "groups.cuh"
#include "rows.cuh"

namespace {

enum { BLOCK, CLUSTER, HELD };
const kz_knob knobs[] = {
    {"block", 256, 32, 1024, 32, "threads a block, for groups of 128 or 64"},
    {"cluster", 0, 0, MOST_BLOCKS, 1,
     "with a scale a row, the blocks that share it; 0 goes by the shape"},
    {"held", 0, 0, 4, 1, "with a scale a row, a thread holds 8 times this many values; 0 likewise"},
    {}};

/* Columns, their bytes and the groups' numbers all fit 31 bits, with room for a block past the end.
 */
kz_status supports(const kz_swiglu_quant_args *args, const kz_context *context) {
    if (args->cols > 1 << 27 ||
        args->rows > (1 << 30) / kz_max(swiglu_groups(args->cols, args->group), 1))
        return kz_fail(KZ_UNSUPPORTED, "takes up to 2^27 columns and 2^30 scales");
    return KZ_OK;
}

bool fits_packs(const kz_swiglu_quant_args *args, int n) {
    swiglu_operands inputs = swiglu_quant_operands(args);
    return args->cols % n == 0 && swiglu_is_aligned(&inputs, n) &&
           uintptr_t(args->codes) % n == 0 && (args->rows == 1 || args->codes_stride % n == 0);
}

quant_call call_of(const kz_swiglu_quant_args *args, int n) {
    int64_t size = kz_type_size(args->type);
    int64_t streamed_rows = streamed_bytes(args->rows * args->cols) / kz_max(args->cols, 1);
    const char *a = static_cast<const char *>(args->a);
    return {a,
            args->interleaved && a ? a + n * size : static_cast<const char *>(args->b),
            static_cast<uint8_t *>(args->codes),
            args->a_stride * size,
            args->b_stride * size,
            args->codes_stride,
            unsigned(args->rows),
            unsigned(args->cols),
            unsigned(args->rows - streamed_rows),
            args->interleaved != 0,
            args->limit != 0 || args->plus_one,
            SWIGLU_FORM(args),
            swiglu_scaling_of(args)};
}

/* Packs have 16 bytes, or else 4 elements, or else one. */
template <typename T, int N = 16 / sizeof(T)>
void launch(const kz_swiglu_quant_args *args, const kz_context *context) {
    if constexpr (N > 1)
        if (!fits_packs(args, N))
            return launch<T, N == SHARE ? 4 : 1>(args, context);
    quant_call call = call_of(args, N);
    const int64_t *knob = context->knobs;
    if (args->group == 0)
        launch_rows<T, N>(call, {knob[CLUSTER], knob[HELD]}, context);
    else if (KZ_SWIGLU_IS_PLAIN(args))
        launch_groups<T, N, N == SHARE>(call, args->group, knob[BLOCK], context);
    else
        launch_groups<T, N, false>(call, args->group, knob[BLOCK], context);
}

kz_status run(const kz_swiglu_quant_args *args, const kz_context *context) {
    if (args->rows == 0)
        return KZ_OK;
    return with_storage(args->type,
                        [&](auto element) { launch<decltype(element)>(args, context); });
}

} // namespace

KZ_VARIANT(swiglu_quant, vector, .role = KZ_TUNED, .idea = "one pass, with the values in registers",
           .run = run, .supports = supports, .knobs = knobs, .deterministic = true);
