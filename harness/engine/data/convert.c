/* Reads an array's elements into a buffer, a piece at a time, in the buffer's order and type. */
#include "data/array.h"

#include <kzoo/float16.h>
#include <math.h>

/* Holds every value of every encoding exactly, so that a conversion rounds once. */
typedef long double number;
_Static_assert(__LDBL_MANT_DIG__ >= 64, "a long double must hold any 64-bit integer");

static number decode_byte(const kz_encoding *from, int bits) {
    int top = 0x7F >> from->mantissa_bits, one = 1 << from->mantissa_bits;
    int exponent = (bits & 0x7F) >> from->mantissa_bits, mantissa = bits % one;
    double magnitude =
        ldexp(exponent ? one + mantissa : 2 * mantissa, exponent - top / 2 - from->mantissa_bits);
    if (from->finite ? (bits & 0x7F) == 0x7F : exponent == top)
        magnitude = mantissa ? NAN : INFINITY;
    return bits & 0x80 ? -magnitude : magnitude;
}

static number decode(const kz_encoding *from, uint64_t bits) {
    int unused = 64 - 8 * from->size;
    double wide;
    if (from->kind != KZ_FLOATING)
        return from->kind == KZ_SIGNED ? (number)((int64_t)(bits << unused) >> unused)
                                       : (number)bits;
    switch (from - kz_encodings) {
    case KZ_F32:
        return kz_bits_float((uint32_t)bits);
    case KZ_F16:
        return kz_from_f16((uint16_t)bits);
    case KZ_BF16:
        return kz_from_bf16((uint16_t)bits);
    case KZ_F64:
        memcpy(&wide, &bits, sizeof wide);
        return wide;
    default:
        return decode_byte(from, (int)bits);
    }
}

/* An inexact value goes to the odd one of its neighbours, which a second rounding to fewer bits
 * cannot take for a tie. */
static float round_to_odd(number value) {
    float near = (float)value;
    if (near == value || isnan(near))
        return near;
    return kz_bits_float((kz_float_bits(near) - (fabsl(near) > fabsl(value))) | 1);
}

static uint64_t encode_real(kz_type type, number value) {
    if (type == KZ_F32)
        return kz_float_bits((float)value);
    if (type != KZ_F64)
        return type == KZ_F16 ? kz_to_f16(round_to_odd(value)) : kz_to_bf16(round_to_odd(value));
    double wide = (double)value;
    uint64_t bits;
    memcpy(&bits, &wide, sizeof bits);
    return bits;
}

/* False if the type cannot hold the value. */
static bool convert(const kz_encoding *from, kz_type type, uint64_t *bits, int64_t *rounded) {
    const kz_encoding *to = &kz_encodings[type];
    /* Widened bf16 comes back bit for bit, even a NaN. */
    if (from == &kz_encodings[KZ_F32] && type == KZ_BF16 && (uint16_t)*bits == 0) {
        *bits >>= 16;
        return true;
    }
    number value = decode(from, *bits);
    if (to->kind == KZ_FLOATING) {
        *bits = encode_real(type, value);
        number kept = decode(to, *bits);
        if (kept == value || value != value)
            return true;
        ++*rounded;
        return isfinite((double)kept);
    }
    number half = (number)(UINT64_C(1) << (8 * to->size - 1));
    number least = to->kind == KZ_SIGNED ? -half : 0;
    if (!(value >= least && value < least + 2 * half))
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
    const kz_encoding *from = array->encoding, *to = &kz_encodings[view->type];
    bool as_it_is = from == to || (view->opaque && from->size == to->size);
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
            if (!as_it_is && !convert(from, view->type, &bits, rounded))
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
