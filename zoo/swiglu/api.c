/* SwiGLU for programs that link libkzoo: check the arguments, then dispatch. */
#include "tiling.h"

#include <kzoo/arguments.h>

static kz_status check_operands(swiglu_operands operands) {
    static const char *const names[] = {"a", "b", "the output", "dc", "db"};
    if (operands.type != KZ_F32 && operands.type != KZ_F16 && operands.type != KZ_BF16)
        return kz_fail(KZ_BAD_INPUT, "SwiGLU's type must be f32, f16 or bf16");
    if (operands.rows < 0 || operands.cols < 0)
        return kz_fail(KZ_BAD_INPUT, "SwiGLU's rows and cols cannot be negative");
    if (operands.rows == 0 || operands.cols == 0)
        return KZ_OK;
    for (int i = 0; i < operands.count; i++) {
        KZ_TRY(kz_check_pointer(names[i], operands.data[i], kz_type_size(operands.type)));
        if (operands.stride[i] < operands.cols)
            return kz_fail(KZ_BAD_INPUT, "the stride of %s is less than cols", names[i]);
        KZ_TRY(kz_check_bytes(names[i], operands.type, operands.rows, operands.stride[i]));
    }
    return KZ_OK;
}

kz_status kz_swiglu_fwd(const kz_swiglu_fwd_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_swiglu_fwd_args, c_stride));
    KZ_TRY(check_operands(swiglu_forward_operands(args)));
    return kz_dispatch("swiglu_fwd", args, context);
}

kz_status kz_swiglu_bwd(const kz_swiglu_bwd_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_swiglu_bwd_args, db_stride));
    KZ_TRY(check_operands(swiglu_backward_operands(args)));
    return kz_dispatch("swiglu_bwd", args, context);
}
