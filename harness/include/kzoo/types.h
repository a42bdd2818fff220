/* The element types. Everything that kzoo and its Python package know about one is in its row. */
#ifndef KZOO_TYPES_H
#define KZOO_TYPES_H

#include <stdbool.h>

typedef enum { KZ_FLOATING, KZ_SIGNED, KZ_UNSIGNED } kz_number_kind;

/* Bits for what a result that is too large for a floating-point type may become. A type with no
 * infinity keeps numbers in its top exponent, and has NaN in the place of infinity. */
enum { KZ_INFINITY = 1, KZ_LARGEST = 2 };

/* A row holds:
 *   - the constant, the name, and the C type that stores an element;
 *   - the kind, the binary digits of its magnitude, and what an overflow may become;
 *   - the conversion from a float that is within the type's range;
 *   - the dtype of NumPy and PyTorch, and the codes of .npy, safetensors and DLPack.
 * A new row goes at the end, since compiled plug-ins hold these constants. */
/* clang-format off */
#define KZ_TYPE_TABLE(ROW)                                                                         \
    ROW(KZ_F32, "f32", float, KZ_FLOATING, 24, KZ_INFINITY, (float), "float32", "f4", "F32", 2)    \
    ROW(KZ_F16, "f16", uint16_t, KZ_FLOATING, 11, KZ_INFINITY,                                     \
        kz_to_f16, "float16", "f2", "F16", 2)                                                      \
    ROW(KZ_BF16, "bf16", uint16_t, KZ_FLOATING, 8, KZ_INFINITY,                                    \
        kz_to_bf16, "bfloat16", "V2", "BF16", 4)                                                   \
    ROW(KZ_F64, "f64", double, KZ_FLOATING, 53, KZ_INFINITY, (double), "float64", "f8", "F64", 2)  \
    ROW(KZ_U8, "u8", uint8_t, KZ_UNSIGNED, 8, 0, rintf, "uint8", "u1", "U8", 1)                    \
    ROW(KZ_I16, "i16", int16_t, KZ_SIGNED, 15, 0, rintf, "int16", "i2", "I16", 0)                  \
    ROW(KZ_I32, "i32", int32_t, KZ_SIGNED, 31, 0, rintf, "int32", "i4", "I32", 0)                  \
    ROW(KZ_U32, "u32", uint32_t, KZ_UNSIGNED, 32, 0, rintf, "uint32", "u4", "U32", 1)              \
    ROW(KZ_I64, "i64", int64_t, KZ_SIGNED, 63, 0, rintf, "int64", "i8", "I64", 0)                  \
    ROW(KZ_U64, "u64", uint64_t, KZ_UNSIGNED, 64, 0, rintf, "uint64", "u8", "U64", 1)              \
    ROW(KZ_F8_E4M3, "f8_e4m3", uint8_t, KZ_FLOATING, 4, KZ_LARGEST,                                \
        kz_to_e4m3, "float8_e4m3fn", "V1", "F8_E4M3", 10)                                          \
    ROW(KZ_F8_E5M2, "f8_e5m2", uint8_t, KZ_FLOATING, 3, KZ_INFINITY | KZ_LARGEST,                  \
        kz_to_e5m2, "float8_e5m2", "f1", "F8_E5M2", 12)                                            \
    ROW(KZ_I8, "i8", int8_t, KZ_SIGNED, 7, 0, rintf, "int8", "i1", "I8", 0)                        \
    ROW(KZ_BOOL, "bool", uint8_t, KZ_UNSIGNED, 1, 0, rintf, "bool", "b1", "BOOL", 6)               \
    ROW(KZ_U16, "u16", uint16_t, KZ_UNSIGNED, 16, 0, rintf, "uint16", "u2", "U16", 1)
/* clang-format on */

#define KZ_TYPE_CONSTANT(type, ...) type,
typedef enum { KZ_TYPE_TABLE(KZ_TYPE_CONSTANT) } kz_type;
#undef KZ_TYPE_CONSTANT

/* A row, and the figures that follow from it. */
typedef struct {
    kz_type type;
    const char *name;
    int size;
    kz_number_kind kind;
    int digits, overflows_to;
    const char *dtype, *npy, *safetensors;
    int dlpack;

    double least, largest; /* finite values; those of a 64-bit integer are rounded inwards */
    double roundoff;       /* the largest relative error of a rounding; 0 for an integer */
    double smallest_normal;
    double overflow; /* beyond this magnitude, a value does not round to `largest` */
} kz_type_info;

#endif
