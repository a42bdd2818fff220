/* swiglu_fwd as the harness sees it. swiglu.h states the contract. */
#include "../cases.h"
#include "../cases/bounds.h"
#include "../cases/inputs.h"

static const char *const layouts[] = {"split", "packed", "interleaved", ODD "a",
                                      ODD "b", ODD "c",  NULL};

static const kz_axis axes[] = {SWIGLU_AXES(layouts), {0}};

static const char *const edge[] = {SWIGLU_EDGE_CASES("", "odd_a,odd_b,odd_c"), NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_swiglu_add_inputs(c, l);
    kz_add_view(l, kz_swiglu_matrix(c, "c", KZ_OUT, 2));
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_swiglu_halves inputs = kz_swiglu_inputs(device);
    *(kz_swiglu_fwd_args *)args =
        (kz_swiglu_fwd_args){.size = sizeof(kz_swiglu_fwd_args),
                             SWIGLU_COMMON_ARGS(c, inputs),
                             .c = kz_data(device, "c"),
                             .c_stride = kz_view_of(device, "c")->row_stride};
}

static kz_cost cost(const kz_case *c) {
    return kz_swiglu_cost(c, 3, 5);
}

KZ_OP(swiglu_fwd, .family = "swiglu", .summary = "c = silu(a) * b", .axes = axes,
      .suites = {edge, kz_swiglu_quick, kz_swiglu_full, kz_swiglu_huge, kz_swiglu_cpu},
      .roundoffs = KZ_INTERMEDIATES, .validate = kz_swiglu_validate, .layout = layout, .cost = cost,
      .generate = kz_swiglu_generate, .admit = kz_swiglu_admit, .bind = bind,
      .reference = kz_swiglu_expect_forward, .elementwise = true);
