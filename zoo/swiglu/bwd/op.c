/* swiglu_bwd as the harness sees it. swiglu.h states the contract. */
#include "../cases.h"
#include "../cases/bounds.h"
#include "../cases/inputs.h"

static const char *const layouts[] = {"split",  "packed", "interleaved", ODD "a", ODD "b",
                                      ODD "dc", ODD "da", ODD "db",      NULL};

static const kz_axis axes[] = {
    {"inplace", "1", "1: da overwrites a, and db overwrites b", .max = 1},
    SWIGLU_AXES(layouts),
    {0}};

static const char *const edge[] = {
    SWIGLU_EDGE_CASES(" inplace=0,1", "odd_a,odd_b,odd_dc,odd_da,odd_db"),
    "rows=3 cols=520 layout=interleaved stagger=1,8 inplace=0", NULL};

static void add_output(const kz_case *c, kz_layout *l, kz_view output, const char *input) {
    int under = kz_view_index(l, input);
    if (kz_integer(c, "inplace") && !kz_swiglu_is_odd(c, output.name) && under >= 0) {
        output.shares = input;
        output.start = l->views[under].start;
        output.row_stride = l->views[under].row_stride;
    }
    kz_add_view(l, output);
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, kz_swiglu_matrix(c, "dc", KZ_IN, 2));
    kz_swiglu_add_inputs(c, l);
    if (kz_is(c, "layout", "interleaved")) {
        add_output(c, l, kz_swiglu_pair(c, "dab", KZ_OUT, 3), "ab");
        return;
    }
    kz_view da = kz_swiglu_matrix(c, "da", KZ_OUT, 3), db = kz_swiglu_matrix(c, "db", KZ_OUT, 4);
    kz_swiglu_pack(c, &da, &db);
    add_output(c, l, da, "a");
    add_output(c, l, db, "b");
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_swiglu_halves inputs = kz_swiglu_inputs(device), gradients = kz_swiglu_gradients(device);
    *(kz_swiglu_bwd_args *)args =
        (kz_swiglu_bwd_args){.size = sizeof(kz_swiglu_bwd_args),
                             SWIGLU_COMMON_ARGS(c, inputs),
                             .dc = kz_data(device, "dc"),
                             .da = gradients.first,
                             .db = gradients.second,
                             .dc_stride = kz_view_of(device, "dc")->row_stride,
                             .da_stride = gradients.first_stride,
                             .db_stride = gradients.second_stride};
}

static kz_cost cost(const kz_case *c) {
    return kz_swiglu_cost(c, 5, 11);
}

KZ_OP(swiglu_bwd, .family = "swiglu", .summary = "da and db from dc, a and b", .axes = axes,
      .suites = {edge, kz_swiglu_quick, kz_swiglu_full, kz_swiglu_huge, kz_swiglu_cpu},
      .roundoffs = KZ_INTERMEDIATES, .validate = kz_swiglu_validate, .layout = layout, .cost = cost,
      .generate = kz_swiglu_generate, .admit = kz_swiglu_admit, .bind = bind,
      .reference = kz_swiglu_expect_backward, .elementwise = true);
