/* Stored elements as float64, for references and checks. */
#include <kzoo/layout.h>

#include <math.h>
#include <pthread.h>

/* Both 16-bit formats are tabulated from their definitions, so that checking shares no bit tricks
 * with the variants that it checks. */
static float f16_values[1 << 16], bf16_values[1 << 16];

static float decode(int bits, int mantissa_bits) {
    int top = (1 << (15 - mantissa_bits)) - 1, bias = top / 2;
    int exponent = (bits & 0x7FFF) >> mantissa_bits, mantissa = bits & ((1 << mantissa_bits) - 1);
    double magnitude;
    if (exponent == top)
        magnitude = mantissa ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(mantissa, 1 - bias - mantissa_bits);
    else
        magnitude = ldexp(mantissa + (1 << mantissa_bits), exponent - bias - mantissa_bits);
    return (float)(bits & 0x8000 ? -magnitude : magnitude);
}

static void tabulate(void) {
    for (int bits = 0; bits < 1 << 16; bits++) {
        f16_values[bits] = decode(bits, 10);
        bf16_values[bits] = decode(bits, 7);
    }
}

void kz_widen(kz_type type, const void *data, int64_t first, int64_t count, double *values) {
    static pthread_once_t tabulated = PTHREAD_ONCE_INIT;
    pthread_once(&tabulated, tabulate);
#define EACH(value)                                                                                \
    for (int64_t i = first; i < first + count; i++)                                                \
        values[i - first] = (double)(value);                                                       \
    return
    switch (type) {
    case KZ_F32:
        EACH(((const float *)data)[i]);
    case KZ_F16:
        EACH(f16_values[((const uint16_t *)data)[i]]);
    case KZ_BF16:
        EACH(bf16_values[((const uint16_t *)data)[i]]);
    case KZ_F64:
        EACH(((const double *)data)[i]);
    case KZ_U8:
        EACH(((const uint8_t *)data)[i]);
    case KZ_I16:
        EACH(((const int16_t *)data)[i]);
    case KZ_I32:
        EACH(((const int32_t *)data)[i]);
    case KZ_U32:
        EACH(((const uint32_t *)data)[i]);
    case KZ_I64:
        EACH(((const int64_t *)data)[i]);
    case KZ_U64:
        EACH(((const uint64_t *)data)[i]);
    }
#undef EACH
}
