#include "model/precisions.h"

#include <math.h>

/* A roundoff of STORED is that of the buffers' type, or float32's if that is coarser. */
#define STORED 0

/* Tensor cores may truncate: both factors of a product to 11 bits, and a sum to 24. */
static const struct {
    const char *name, *title;
    kz_roundoffs roundoffs;
} precisions[KZ_PRECISIONS] = {
    [KZ_PRECISION_F32] = {"f32", "float32", {0x1p-24, 0x1p-24, 0x1p-24}},
    [KZ_PRECISION_TF32] = {"tf32", "TF32", {0x1p-9, 0x1p-23, 0x1p-24}},
    [KZ_PRECISION_STORAGE] = {"storage", "the precision `storage`", {0x1p-24, 0x1p-24, STORED}}};

const char *kz_precision_name(kz_precision precision) {
    return precisions[precision].name;
}

kz_roundoffs kz_roundoffs_of(kz_precision precision, kz_type stored) {
    kz_roundoffs r = precisions[precision].roundoffs;
    if (r.intermediates == STORED)
        r.intermediates = fmax(kz_type_info_of(stored)->roundoff, 0x1p-24);
    return r;
}

static unsigned other_than_float32(kz_roundoffs r) {
    kz_roundoffs f32 = precisions[KZ_PRECISION_F32].roundoffs;
    return (r.products != f32.products ? KZ_PRODUCTS : 0) | (r.sums != f32.sums ? KZ_SUMS : 0) |
           (r.intermediates != f32.intermediates ? KZ_INTERMEDIATES : 0);
}

kz_precision kz_precision_on(kz_precision declared, const kz_layout *layout) {
    for (int v = 0; v < layout->view_count; v++)
        if (other_than_float32(kz_roundoffs_of(declared, layout->views[v].type)))
            return declared;
    return KZ_PRECISION_F32;
}

kz_status kz_require_bound(const kz_op *op, kz_precision precision) {
    bool is_named = (precision == KZ_PRECISION_TF32 && op->accepts_tf32) ||
                    (precision == KZ_PRECISION_STORAGE && op->accepts_storage);
    if (is_named || !(other_than_float32(precisions[precision].roundoffs) & ~op->roundoffs))
        return KZ_OK;
    return kz_fail(KZ_UNSUPPORTED, "declares %s, for which %s has no bound",
                   precisions[precision].title, op->name);
}
