/* SwiGLU for programs that link libkzoo: check the arguments, then dispatch. */
#include "quant/scaling.h"
#include "tiling.h"

#include <kzoo/arguments.h>

/* Fills a zeroed struct from the caller's, which may end before the later fields. */
static void read_struct(void *ours, size_t our_size, const void *theirs, size_t their_size) {
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
}

static kz_status check_form(float alpha, float limit, int32_t plus_one, int32_t interleaved) {
    if (alpha != 0 && !(alpha >= SWIGLU_LEAST_ALPHA && alpha <= SWIGLU_MOST_ALPHA))
        return kz_fail(KZ_BAD_INPUT, "alpha is %g, and must be from 1/64 to 64, or 0 for 1", alpha);
    if (!(limit >= 0))
        return kz_fail(KZ_BAD_INPUT, "limit is %g, and must be positive, or 0 for none", limit);
    KZ_TRY(kz_check_range("plus_one", plus_one, 0, 1));
    return kz_check_range("interleaved", interleaved, 0, 1);
}

#define CHECK_FORM(args) check_form((args).alpha, (args).limit, (args).plus_one, (args).interleaved)

static kz_status check_matrix(const char *name, const void *data, kz_type type, int64_t rows,
                              int64_t cols, int64_t stride, int step) {
    if (rows == 0 || cols == 0)
        return KZ_OK;
    KZ_TRY(kz_check_pointer(name, data, kz_type_size(type)));
    if (stride / step < cols)
        return kz_fail(KZ_BAD_INPUT, "the stride of %s is less than the length of its rows", name);
    return kz_check_bytes(name, type, rows, stride);
}

static kz_status check_pair(const swiglu_operands *m, int even, int odd, const char *names) {
    if (m->data[odd] == m->data[even] + kz_type_size(m->type) && m->stride[odd] == m->stride[even])
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT,
                   "%s are interleaved, so they must be one element apart, with one stride", names);
}

static kz_status check_operands(swiglu_operands m) {
    static const char *const names[] = {"a", "b", "the output", "dc", "db"};
    if (m.type != KZ_F32 && m.type != KZ_F16 && m.type != KZ_BF16)
        return kz_fail(KZ_BAD_INPUT, "SwiGLU's type must be f32, f16 or bf16");
    if (m.rows < 0 || m.cols < 0)
        return kz_fail(KZ_BAD_INPUT, "SwiGLU's rows and cols cannot be negative");
    for (int i = 0; i < m.count; i++)
        KZ_TRY(check_matrix(names[i], m.data[i], m.type, m.rows, m.cols, m.stride[i],
                            swiglu_step_of(&m, i)));
    if (!m.interleaved || m.rows == 0 || m.cols == 0)
        return KZ_OK;
    KZ_TRY(check_pair(&m, SWIGLU_A, SWIGLU_B, "a and b"));
    return m.count > SWIGLU_DB ? check_pair(&m, SWIGLU_OUT, SWIGLU_DB, "da and db") : KZ_OK;
}

kz_status kz_swiglu_fwd(const kz_swiglu_fwd_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_swiglu_fwd_args, c_stride));
    kz_swiglu_fwd_args whole = {0};
    read_struct(&whole, sizeof whole, args, args->size);
    KZ_TRY(CHECK_FORM(whole));
    KZ_TRY(check_operands(swiglu_forward_operands(&whole)));
    return kz_dispatch("swiglu_fwd", args, context);
}

kz_status kz_swiglu_bwd(const kz_swiglu_bwd_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_swiglu_bwd_args, db_stride));
    kz_swiglu_bwd_args whole = {0};
    read_struct(&whole, sizeof whole, args, args->size);
    KZ_TRY(CHECK_FORM(whole));
    KZ_TRY(check_operands(swiglu_backward_operands(&whole)));
    return kz_dispatch("swiglu_bwd", args, context);
}

kz_status kz_swiglu_quant(const kz_swiglu_quant_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_swiglu_quant_args, transposed));
    KZ_TRY(CHECK_FORM(*args));
    KZ_TRY(check_operands(swiglu_quant_operands(args)));
    KZ_TRY(swiglu_check_group(args->group));
    if (!(args->scale_limit >= 0 && args->scale_limit <= (float)SWIGLU_MOST_SCALE_LIMIT))
        return kz_fail(KZ_BAD_INPUT, "scale_limit is %g, and must be from 0 to 1e30",
                       args->scale_limit);
    KZ_TRY(kz_check_range("pow2", args->pow2, 0, 1));
    KZ_TRY(kz_check_range("transposed", args->transposed, 0, 1));
    int64_t rows = args->rows, groups = swiglu_groups(args->cols, args->group);
    KZ_TRY(check_matrix("codes", args->codes, KZ_F8_E4M3, rows, args->cols, args->codes_stride, 1));
    KZ_TRY(check_matrix("scales", args->scales, KZ_F32, args->transposed ? groups : rows,
                        args->transposed ? rows : groups, args->scales_stride, 1));
    return kz_dispatch("swiglu_quant", args, context);
}
