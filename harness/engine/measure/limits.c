#include "measure/limits.h"

#include "model/types.h"

/* NULL if no input is a float. */
static const kz_view *widest_factor(const kz_layout *layout) {
    const kz_view *largest = NULL, *next = NULL;
    for (const kz_view *v = layout->views; v < layout->views + layout->view_count; v++) {
        if (!(v->access & KZ_IN) || !kz_is_float(v->type))
            continue;
        if (!largest || v->count > largest->count) {
            next = largest;
            largest = v;
        } else if (!next || v->count > next->count) {
            next = v;
        }
    }
    /* Beside a matrix, a vector is a scale or a bias. */
    bool is_factor = next && (next->shape.rank > 1 || largest->shape.rank <= 1);
    return is_factor && kz_type_size(next->type) > kz_type_size(largest->type) ? next : largest;
}

kz_arithmetic kz_arithmetic_of(const kz_layout *layout, kz_precision precision,
                               const kz_ceilings *ceilings) {
    const kz_view *factor = widest_factor(layout);
    if (!factor || factor->type == KZ_F64)
        return (kz_arithmetic){0};
    int64_t size = kz_type_size(factor->type);
    /* A device that lacks one kind works in the next that is wide enough. */
    const struct {
        bool serves;
        kz_arithmetic arithmetic;
    } kinds[] = {{size == 1, {"fp8", ceilings->fp8_gflops}},
                 {size == 1 || factor->type == KZ_F16, {"fp16", ceilings->fp16_gflops}},
                 {factor->type == KZ_BF16, {"bf16", ceilings->bf16_gflops}},
                 {precision == KZ_PRECISION_TF32, {"tf32", ceilings->tf32_gflops}},
                 {true, {"fp32", ceilings->fp32_gflops}}};
    for (int i = 0; i < KZ_COUNT(kinds); i++)
        if (kinds[i].serves && kinds[i].arithmetic.gflops > 0)
            return kinds[i].arithmetic;
    return (kz_arithmetic){0};
}
