#include "cases/case.h"

#include <math.h>
#include <string.h>

kz_status kz_case_layout(const kz_case *c, kz_layout *layout) {
    memset(layout, 0, sizeof *layout);
    kz_status status = c->op->validate ? c->op->validate(c) : KZ_OK;
    if (status == KZ_OK) {
        c->op->layout(c, layout);
        status = layout->status;
    }
    if (status == KZ_OK)
        return KZ_OK;
    char axes[KZ_CASE_TEXT_SIZE] = "";
    kz_append_axes(c, UINT32_MAX, axes, sizeof axes);
    return kz_fail(status, "%s (in %s %s)", kz_message(), c->op->name, axes);
}

/* An array with no columns takes no memory, but a loop over its rows still takes time. */
static double reach_of(kz_shape shape) {
    double reach = 1;
    for (int i = 0; i < shape.rank; i++)
        reach *= (double)kz_max(shape.extent[i], 1);
    return reach - 1;
}

double kz_case_weight(const kz_case *c) {
    enum { FLOPS_A_BYTE = 8 };
    kz_layout layout;
    if (kz_case_layout(c, &layout) != KZ_OK)
        return INFINITY;
    kz_cost cost = c->op->cost(c);
    if (cost.bytes < 0 || cost.flops < 0 || cost.host_bytes < 0) /* it overflowed */
        return INFINITY;
    double weight = (double)cost.bytes + (double)cost.flops / FLOPS_A_BYTE;
    for (int a = 0; a < layout.allocation_count; a++)
        weight += (double)layout.allocations[a].bytes + kz_real(c, "offset");
    for (int v = 0; v < layout.view_count; v++)
        weight += layout.views[v].count == 0 ? reach_of(layout.views[v].shape) : 0;
    return weight;
}
