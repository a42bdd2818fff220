/* Reads an array's elements into a buffer, a piece at a time, in the buffer's order and type. */
#include "data/array.h"

#include "cases/elements.h"

#include <kzoo/float16.h>
#include <math.h>

/* Holds every value of every encoding exactly, so that a conversion rounds once. */
typedef long double number;
_Static_assert(__LDBL_MANT_DIG__ >= 64, "a long double must hold any 64-bit integer");

static number decode(const kz_type_info *from, uint64_t bits) {
    if (from->type == KZ_I64 || from->type == KZ_U64) /* which a double would round */
        return from->type == KZ_I64 ? (number)(int64_t)bits : (number)bits;
    return kz_element_value(from->type, (kz_element){bits});
}

bool kz_is_widened(const kz_type_info *type) {
    return type->kind == KZ_FLOATING && type->size <= 2 && type->type != KZ_F16;
}

uint32_t kz_widened_bits(const kz_type_info *type, uint64_t bits) {
    float value = (float)kz_element_value(type->type, (kz_element){bits});
    uint32_t sign = (uint32_t)(bits >> (8 * type->size - 1)) << 31;
    uint32_t mantissa = (uint32_t)bits << (24 - type->digits) & 0x7FFFFF;
    return isnan(value) ? sign | 0x7F800000 | mantissa : kz_float_bits(value);
}

/* True if the f32, a NaN, is what kz_widened_bits makes of some element. That then replaces it. */
static bool restore_nan(const kz_type_info *to, uint64_t *bits) {
    uint64_t sign = UINT64_C(1) << (8 * to->size - 1);
    uint64_t element = (*bits >> 31 ? sign : 0) | (*bits >> (24 - to->digits) & (sign - 1));
    bool restored = kz_widened_bits(to, element) == *bits;
    *bits = restored ? element : *bits;
    return restored;
}

/* An inexact value goes to the odd one of its neighbours, which a second rounding to fewer bits
 * cannot take for a tie. */
static float round_to_odd(number value) {
    float near = (float)value;
    if (near == value || isnan(near))
        return near;
    return kz_bits_float((kz_float_bits(near) - (fabsl(near) > fabsl(value))) | 1);
}

static uint64_t encode_real(const kz_type_info *to, number value) {
    if (to->type == KZ_F64)
        return kz_narrow(KZ_F64, (double)value).bits;
    return kz_narrow(to->type, to->type == KZ_F32 ? (float)value : round_to_odd(value)).bits;
}

/* False if the type cannot hold the value. */
static bool convert(const kz_type_info *from, const kz_type_info *to, uint64_t *bits,
                    int64_t *rounded) {
    number value = decode(from, *bits);
    if (isnan(value) && from->type == KZ_F32 && kz_is_widened(to) && restore_nan(to, bits))
        return true;
    if (to->kind == KZ_FLOATING) {
        *bits = encode_real(to, value);
        number kept = decode(to, *bits);
        if (kept == value || isnan(value))
            return true;
        ++*rounded;
        return isfinite((double)kept);
    }
    if (!(value >= to->least && value < 2 * (number)(UINT64_C(1) << (to->digits - 1))))
        return false;
    *bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return decode(to, *bits) == value;
}

/* Walks the buffer's elements in the file's order. */
typedef struct {
    int64_t element, index[KZ_MAX_FILE_RANK], stride[KZ_MAX_FILE_RANK];
} cursor;

static void advance(const kz_array *array, cursor *at) {
    if (!array->column_major) {
        at->element++;
        return;
    }
    for (int d = 0; d < array->rank; d++) {
        at->element += at->stride[d];
        if (++at->index[d] < array->extent[d])
            return;
        at->element -= at->stride[d] * array->extent[d];
        at->index[d] = 0;
    }
}

/* With constant sizes the copies are single moves. */
static void move(void *to, const void *from, int size) {
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 2)
        memcpy(to, from, 2);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, 1);
}

static kz_status read_elements(const kz_array *array, const kz_view *view, char *data,
                               int64_t *rounded) {
    const kz_type_info *from = array->encoding, *to = kz_type_info_of(view->type);
    /* A file's bool may hold any byte. */
    bool as_it_is = to->type != KZ_BOOL && (from == to || (view->opaque && from->size == to->size));
    if (array->is_ambiguous && !as_it_is)
        return kz_fail(KZ_BAD_INPUT,
                       "its type '%s' could be any of ml_dtypes' one-byte types, so %s cannot hold "
                       "it for sure; save it as float32",
                       from->npy, to->name);
    if (array->count == 0 || (as_it_is && !array->big_endian && !array->column_major))
        return kz_read_bytes(array, array->start, kz_view_bytes(view), data);

    cursor at = {0};
    for (int d = array->rank - 1; d >= 0; d--)
        at.stride[d] = d == array->rank - 1 ? 1 : at.stride[d + 1] * array->extent[d + 1];
    char piece[1 << 16];
    int64_t room = (int64_t)sizeof piece / from->size;
    for (int64_t first = 0; first < array->count; first += room) {
        int64_t count = kz_min(room, array->count - first);
        KZ_TRY(kz_read_bytes(array, array->start + first * from->size, count * from->size, piece));
        for (int64_t i = 0; i < count; i++, advance(array, &at)) {
            uint64_t stored = 0;
            move(&stored, piece + i * from->size, from->size);
            if (array->big_endian)
                stored = __builtin_bswap64(stored) >> (64 - 8 * from->size);
            uint64_t bits = stored;
            if (!as_it_is && !convert(from, to, &bits, rounded))
                return kz_fail(KZ_BAD_INPUT, "%s is %.*Lg, which %s cannot hold",
                               kz_element_name(view, at.element).text,
                               from->kind == KZ_FLOATING ? 12 : 20, decode(from, stored), to->name);
            move(data + at.element * to->size, &bits, to->size);
        }
    }
    return KZ_OK;
}

kz_status kz_read_array(const kz_array *array, const kz_view *view, void *data, int64_t *rounded) {
    *rounded = 0;
    kz_status status = array->count == view->count
                           ? read_elements(array, view, data, rounded)
                           : kz_fail(KZ_BAD_INPUT, "it is not the size of `%s`", view->name);
    return status == KZ_OK ? KZ_OK : kz_fail(status, "%.1000s: %s", array->name, kz_message());
}
