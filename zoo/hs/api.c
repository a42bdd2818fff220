/* The half-select ops for programs that link libkzoo: check the arguments, then dispatch. */
#include "hs.h"

#include <inttypes.h>
#include <kzoo/arguments.h>
#include <math.h>

/* ---- Arguments ---- */

typedef struct {
    const char *name;
    const void *data;
    kz_type type;
    int64_t rows, columns; /* 0 rows if the call does not use it */
} buffer;

static kz_status check_sizes(int64_t x_size, int64_t d_size, int64_t batch, int64_t bl) {
    if (x_size < 0 || x_size > KZ_HS_MAX_LINES || d_size < 0 || d_size > KZ_HS_MAX_LINES)
        return kz_fail(KZ_BAD_INPUT, "x_size and d_size take 0 to %d", KZ_HS_MAX_LINES);
    if (batch < 0 || batch > INT64_C(1) << 52)
        return kz_fail(KZ_BAD_INPUT, "batch is %" PRId64 "; it takes 0 to 2^52", batch);
    if (bl < 1 || bl > KZ_HS_MAX_BL)
        return kz_fail(KZ_BAD_INPUT, "bl is %" PRId64 "; it takes 1 to %d", bl, KZ_HS_MAX_BL);
    return KZ_OK;
}

static kz_status check_amount(const char *name, float value, bool may_be_zero) {
    if (isfinite(value) && (value > 0 || (may_be_zero && value == 0)))
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "%s is %g; it must be finite and %s", name, value,
                   may_be_zero ? "0 or more" : "above 0");
}

static kz_status check_buffers(const buffer *buffers, int count) {
    for (const buffer *b = buffers; b < buffers + count; b++) {
        if (b->rows == 0 || b->columns == 0)
            continue;
        KZ_TRY(kz_check_pointer(b->name, b->data, kz_type_size(b->type)));
        KZ_TRY(kz_check_bytes(b->name, b->type, b->rows, b->columns));
    }
    return KZ_OK;
}

/* An older caller's struct ends before the field. */
#define CHECK_SAMPLES_BEFORE(args)                                                                 \
    ((args)->size >= sizeof *(args) && (args)->samples_before                                      \
         ? kz_check_pointer("samples_before", (args)->samples_before, sizeof(uint64_t))            \
         : KZ_OK)

static kz_status check_pulses_arguments(const kz_hs_pulses_args *args) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_hs_pulses_args, d_pulses));
    KZ_TRY(CHECK_SAMPLES_BEFORE(args));
    KZ_TRY(check_sizes(args->x_size, args->d_size, args->batch, args->bl));
    KZ_TRY(check_amount("lr", args->lr, true));
    KZ_TRY(check_amount("dw_min", args->dw_min, false));
    if (args->pulse != KZ_HS_STOCHASTIC && args->pulse != KZ_HS_STREAM)
        return kz_fail(KZ_BAD_INPUT, "pulse must be stochastic or stream");
    int64_t words = args->batch * kz_hs_words(args->bl);
    const buffer buffers[] = {{"x", args->x, KZ_F32, args->batch, args->x_size},
                              {"d", args->d, KZ_F32, args->batch, args->d_size},
                              {"x_pulses", args->x_pulses, KZ_U32, words, args->x_size},
                              {"d_pulses", args->d_pulses, KZ_U32, words, args->d_size}};
    return check_buffers(buffers, KZ_COUNT(buffers));
}

enum { UPDATE_BUFFERS = 12 };

typedef struct {
    buffer at[UPDATE_BUFFERS];
} update_buffers;

static update_buffers buffers_of_update(const kz_hs_update_args *args) {
    int64_t words = args->batch * kz_hs_words(args->bl), rows = args->d_size, n = args->x_size;
    int64_t sloped_rows = args->model == KZ_HS_CONSTANT ? 0 : rows;
    int64_t counted_rows = args->half_select && args->track ? rows : 0;
    return (update_buffers){{{"x_pulses", args->x_pulses, KZ_U32, words, n},
                             {"d_pulses", args->d_pulses, KZ_U32, words, rows},
                             {"step_up", args->step_up, KZ_F32, rows, n},
                             {"step_down", args->step_down, KZ_F32, rows, n},
                             {"w_min", args->w_min, KZ_F32, rows, n},
                             {"w_max", args->w_max, KZ_F32, rows, n},
                             {"slope_up", args->slope_up, KZ_F32, sloped_rows, n},
                             {"slope_down", args->slope_down, KZ_F32, sloped_rows, n},
                             {"w", args->w, KZ_F32, rows, n},
                             {"w_read", args->w_read, KZ_F32, args->write_noise > 0 ? rows : 0, n},
                             {"state", args->state, KZ_U8, args->half_select ? rows : 0, n},
                             {"counts", args->counts, KZ_U64, counted_rows, KZ_HS_TRANSITIONS}}};
}

static kz_status check_update_arguments(const kz_hs_update_args *args) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_hs_update_args, counts));
    KZ_TRY(CHECK_SAMPLES_BEFORE(args));
    KZ_TRY(check_sizes(args->x_size, args->d_size, args->batch, args->bl));
    if (!(args->decay >= 0 && args->decay <= 1))
        return kz_fail(KZ_BAD_INPUT, "decay is %g; it takes 0 to 1", args->decay);
    KZ_TRY(check_amount("noise", args->noise, true));
    KZ_TRY(check_amount("write_noise", args->write_noise, true));
    KZ_TRY(check_amount("dw_min", args->dw_min, false));
    if (args->model != KZ_HS_CONSTANT && args->model != KZ_HS_LINEAR &&
        args->model != KZ_HS_LINEAR_ADDITIVE)
        return kz_fail(KZ_BAD_INPUT, "model must be constant, linear or linear_additive");
    update_buffers buffers = buffers_of_update(args);
    return check_buffers(buffers.at, UPDATE_BUFFERS);
}

/* ---- Contents ---- */

static kz_status refuse(const char *name, int64_t element, int64_t columns, double value,
                        const char *rule) {
    return kz_fail(KZ_BAD_INPUT, "%s[%" PRId64 ", %" PRId64 "] is %g; it must be %s", name,
                   element / columns, element % columns, value, rule);
}

static kz_status check_finite(const char *name, const float *values, int64_t rows,
                              int64_t columns) {
    for (int64_t i = 0; i < rows * columns; i++)
        if (!isfinite(values[i]))
            return refuse(name, i, columns, values[i], "finite");
    return KZ_OK;
}

static kz_status check_trains(const char *name, const uint32_t *pulses, int64_t batch, int64_t bl,
                              int64_t lines) {
    int64_t words = kz_hs_words(bl);
    for (int64_t sample = 0; sample < batch && lines > 0; sample++)
        for (int64_t line = 0; line < lines; line++)
            if (pulses[(sample * words + words - 1) * lines + line] >> bl % 32 > 1)
                return kz_fail(KZ_BAD_INPUT,
                               "%s[%" PRId64 ", %" PRId64 ", %" PRId64
                               "] has a pulse after slot bl, %" PRId64,
                               name, sample, words - 1, line, bl);
    return KZ_OK;
}

static kz_status check_cells(const kz_hs_update_args *args) {
    for (int64_t i = 0; i < args->d_size * args->x_size; i++) {
        if (args->step_up[i] <= 0)
            return refuse("step_up", i, args->x_size, args->step_up[i], "above 0");
        if (args->step_down[i] <= 0)
            return refuse("step_down", i, args->x_size, args->step_down[i], "above 0");
        if (args->w_min[i] > args->w_max[i])
            return refuse("w_min", i, args->x_size, args->w_min[i], "at most its w_max");
        if (args->half_select && args->state[i] > KZ_HS_MAX_STATE)
            return refuse("state", i, args->x_size, args->state[i], "0 to 4");
    }
    return KZ_OK;
}

kz_status kz_hs_pulses_check(const kz_hs_pulses_args *args) {
    KZ_TRY(check_pulses_arguments(args));
    KZ_TRY(check_finite("x", args->x, args->batch, args->x_size));
    return check_finite("d", args->d, args->batch, args->d_size);
}

kz_status kz_hs_update_check(const kz_hs_update_args *args) {
    KZ_TRY(check_update_arguments(args));
    update_buffers buffers = buffers_of_update(args);
    for (const buffer *b = buffers.at; b < buffers.at + UPDATE_BUFFERS; b++)
        if (b->type == KZ_F32)
            KZ_TRY(check_finite(b->name, b->data, b->rows, b->columns));
    KZ_TRY(check_trains("x_pulses", args->x_pulses, args->batch, args->bl, args->x_size));
    KZ_TRY(check_trains("d_pulses", args->d_pulses, args->batch, args->bl, args->d_size));
    return check_cells(args);
}

/* ---- Entry points ---- */

kz_status kz_hs_pulses(const kz_hs_pulses_args *args, const kz_context *context) {
    KZ_TRY(kz_is_on_host(context) ? kz_hs_pulses_check(args) : check_pulses_arguments(args));
    return kz_dispatch("hs_pulses", args, context);
}

kz_status kz_hs_update(const kz_hs_update_args *args, const kz_context *context) {
    KZ_TRY(kz_is_on_host(context) ? kz_hs_update_check(args) : check_update_arguments(args));
    return kz_dispatch("hs_update", args, context);
}
