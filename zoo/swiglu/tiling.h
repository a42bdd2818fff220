/* How the variants see a SwiGLU call: a few matrices of one shape, cut into tiles of one row each.
 * The CPU variant and the tuned kernel share this arithmetic, so it is tested without a GPU. */
#ifndef KZOO_SWIGLU_TILING_H
#define KZOO_SWIGLU_TILING_H

#include "form.h"

/* The operands' positions. The forward pass has the first three, and its OUT is c; the backward
 * pass has all five, and its OUT is da. */
enum { SWIGLU_A, SWIGLU_B, SWIGLU_OUT, SWIGLU_DC, SWIGLU_DB, SWIGLU_OPERANDS };

typedef struct {
    char *data[SWIGLU_OPERANDS];
    int64_t stride[SWIGLU_OPERANDS];
    int64_t rows, cols;
    int count;
    kz_type type;
    bool interleaved;
    swiglu_form form;
} swiglu_operands;

/* The elements from one column of an operand to the next. `count` tells the passes apart. */
KZ_INLINE int swiglu_step(bool interleaved, int count, int operand) {
    bool is_paired = count == SWIGLU_OPERANDS ? operand != SWIGLU_DC : operand <= SWIGLU_B;
    return interleaved && is_paired ? 2 : 1;
}

static inline int swiglu_step_of(const swiglu_operands *operands, int operand) {
    return swiglu_step(operands->interleaved, operands->count, operand);
}

static inline swiglu_operands swiglu_forward_operands(const kz_swiglu_fwd_args *args) {
    swiglu_operands operands = {{(char *)args->a, (char *)args->b, (char *)args->c},
                                {args->a_stride, args->b_stride, args->c_stride},
                                args->rows,
                                args->cols,
                                SWIGLU_DC,
                                args->type,
                                args->interleaved != 0,
                                SWIGLU_FORM(args)};
    return operands;
}

static inline swiglu_operands swiglu_backward_operands(const kz_swiglu_bwd_args *args) {
    swiglu_operands operands = {
        {(char *)args->a, (char *)args->b, (char *)args->da, (char *)args->dc, (char *)args->db},
        {args->a_stride, args->b_stride, args->da_stride, args->dc_stride, args->db_stride},
        args->rows,
        args->cols,
        SWIGLU_OPERANDS,
        args->type,
        args->interleaved != 0,
        SWIGLU_FORM(args)};
    return operands;
}

/* The inputs alone, since the outputs have other types. */
static inline swiglu_operands swiglu_quant_operands(const kz_swiglu_quant_args *args) {
    swiglu_operands operands = {{(char *)args->a, (char *)args->b},
                                {args->a_stride, args->b_stride},
                                args->rows,
                                args->cols,
                                SWIGLU_OUT,
                                args->type,
                                args->interleaved != 0,
                                SWIGLU_FORM(args)};
    return operands;
}

/* Matrices with nothing between their rows are one long row, whatever their width. */
static inline void swiglu_flatten(swiglu_operands *operands) {
    for (int i = 0; i < operands->count; i++)
        if (operands->stride[i] != operands->cols * swiglu_step_of(operands, i))
            return;
    operands->cols *= operands->rows;
    operands->rows = 1;
}

/* The widest access, up to 16 bytes, for which all operands are aligned at the same columns. */
static inline int swiglu_access_bytes(const swiglu_operands *operands) {
    uint64_t differences = 16;
    for (int i = 1; i < operands->count; i++) {
        differences |= (uintptr_t)operands->data[i] - (uintptr_t)operands->data[0];
        if (operands->rows > 1)
            differences |= (uint64_t)((operands->stride[i] - operands->stride[0]) *
                                      kz_type_size(operands->type));
    }
    return (int)(differences & (0 - differences));
}

/* Whether `columns` columns of each operand can be one aligned access, from the start of every row.
 * An interleaved pair is moved as one, from its first matrix. */
static inline bool swiglu_is_aligned(const swiglu_operands *operands, int columns) {
    int64_t size = kz_type_size(operands->type);
    for (int i = 0; i < operands->count; i++) {
        if (operands->interleaved && (i == SWIGLU_B || i == SWIGLU_DB))
            continue;
        int64_t bytes = kz_min(columns * size * swiglu_step_of(operands, i), 16);
        if ((uintptr_t)operands->data[i] % (uintptr_t)bytes != 0 ||
            (operands->rows > 1 && operands->stride[i] * size % bytes != 0))
            return false;
    }
    return true;
}

/* Tiles start on the output's cache lines, so that no two of them write parts of one line. */
enum { SWIGLU_LINE_BYTES = 128 };

/* Whether the operands are one row of fewer than 2^31 aligned 16-byte packs, that starts a line. */
static inline bool swiglu_is_dense(const swiglu_operands *operands) {
    int64_t bytes = operands->cols * kz_type_size(operands->type);
    return operands->rows == 1 && bytes % 16 == 0 && bytes / 16 <= INT32_MAX &&
           (uintptr_t)operands->data[SWIGLU_OUT] % SWIGLU_LINE_BYTES == 0 &&
           swiglu_access_bytes(operands) == 16;
}

/* How many tiles of `tile` elements cover any row. `tile` is a whole number of lines. */
static inline int64_t swiglu_tiles_per_row(const swiglu_operands *operands, int64_t tile) {
    int64_t size = kz_type_size(operands->type);
    int64_t lead = (int64_t)((uintptr_t)operands->data[SWIGLU_OUT] % SWIGLU_LINE_BYTES);
    if (operands->rows > 1 && operands->stride[SWIGLU_OUT] * size % SWIGLU_LINE_BYTES != 0)
        lead = SWIGLU_LINE_BYTES - size;
    return kz_divide_up(operands->cols + lead / size, tile);
}

/* The column at which a row's first tile starts: 0, or before the row if that starts mid-line. */
KZ_INLINE int swiglu_first_column(const void *output_row, int element_size) {
    return -(int)((uintptr_t)output_row % SWIGLU_LINE_BYTES) / element_size;
}

#endif
