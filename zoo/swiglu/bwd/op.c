/* swiglu_bwd as the harness sees it. swiglu.h states the contract. */
#include "../cases.h"
#include "../cases/bounds.h"
#include "../cases/inputs.h"

static const char *const layouts[] = {"split",  "packed", ODD "a",  ODD "b",
                                      ODD "dc", ODD "da", ODD "db", NULL};

static const kz_axis axes[] = {
    {"inplace", "1", "1: da overwrites a, and db overwrites b", .max = 1},
    SWIGLU_AXES(layouts),
    {0}};

static const char *const edge[] = {
    SWIGLU_EDGE_CASES(" inplace=0,1", "odd_a,odd_b,odd_dc,odd_da,odd_db"), NULL};

static void overwrite(kz_view *output, const kz_view *input) {
    output->shares = input->name;
    output->start = input->start;
    output->row_stride = input->row_stride;
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_view a = kz_swiglu_matrix(c, "a", KZ_IN, 0), b = kz_swiglu_matrix(c, "b", KZ_IN, 1);
    kz_view da = kz_swiglu_matrix(c, "da", KZ_OUT, 3), db = kz_swiglu_matrix(c, "db", KZ_OUT, 4);
    kz_swiglu_pack(c, &a, &b);
    kz_swiglu_pack(c, &da, &db);
    if (kz_integer(c, "inplace") && !kz_swiglu_is_odd(c, "da"))
        overwrite(&da, &a);
    if (kz_integer(c, "inplace") && !kz_swiglu_is_odd(c, "db"))
        overwrite(&db, &b);
    kz_add_view(l, kz_swiglu_matrix(c, "dc", KZ_IN, 2));
    kz_add_view(l, a);
    kz_add_view(l, b);
    kz_add_view(l, da);
    kz_add_view(l, db);
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_swiglu_bwd_args *)args =
        (kz_swiglu_bwd_args){.size = sizeof(kz_swiglu_bwd_args),
                             .type = kz_swiglu_type(c),
                             .rows = kz_integer(c, "rows"),
                             .cols = kz_integer(c, "cols"),
                             .dc = kz_data(device, "dc"),
                             .a = kz_data(device, "a"),
                             .b = kz_data(device, "b"),
                             .da = kz_data(device, "da"),
                             .db = kz_data(device, "db"),
                             .dc_stride = kz_view_of(device, "dc")->row_stride,
                             .a_stride = kz_view_of(device, "a")->row_stride,
                             .b_stride = kz_view_of(device, "b")->row_stride,
                             .da_stride = kz_view_of(device, "da")->row_stride,
                             .db_stride = kz_view_of(device, "db")->row_stride};
}

static kz_cost cost(const kz_case *c) {
    return kz_swiglu_cost(c, 5, 11);
}

KZ_OP(swiglu_bwd, .family = "swiglu", .summary = "da and db from dc, a and b", .axes = axes,
      .suites = {edge, kz_swiglu_quick, kz_swiglu_full, kz_swiglu_huge, kz_swiglu_cpu},
      .roundoffs = KZ_INTERMEDIATES, .layout = layout, .cost = cost, .generate = kz_swiglu_generate,
      .admit = kz_swiglu_admit, .bind = bind, .reference = kz_swiglu_expect_backward,
      .elementwise = true);
