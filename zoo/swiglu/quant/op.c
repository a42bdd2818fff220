/* swiglu_quant as the harness sees it. swiglu.h states the contract. */
#include "../cases.h"
#include "cases/inputs.h"
#include "cases/properties.h"
#include "scaling.h"

static const char *const layouts[] = {"split", "packed",    "interleaved", ODD "a",
                                      ODD "b", ODD "codes", ODD "scales",  NULL};

static const kz_axis axes[] = {
    SWIGLU_AXES(layouts),
    {"group", "128", "the columns that share a scale: 128, 64, or 0 for a whole row", .max = 128},
    {"transposed", "0", "1: the scales are [groups, rows]", .max = 1},
    {"pow2", "0", "1: the scales are powers of two", .max = 1},
    {"scale_limit", "0", "no scale is larger than this; 0 for none", .max = SWIGLU_MOST_SCALE_LIMIT,
     .kind = KZ_REAL},
    {0}};

#define EVERY_GROUP " group=128,64,0"

/* clang-format off */
static const char *const edge[] = {
    "rows=0,3 cols=0,5 transposed=0,1" EVERY_GROUP,
    "rows=5 cols=1,8,63,64,65,128,132,136,1024,1025,2880" EVERY_GROUP,
    "rows=5 cols=6,516,1096 layout=packed,interleaved group=128,0" EVERY_TYPE,
    "rows=7 cols=328 transposed=1 pad=0,1,8" EVERY_GROUP,
    "rows=3 cols=264 layout=split,interleaved offset=1,2,4,8 group=64,0",
    "rows=3 cols=264 stagger=1,4,8 group=128,0",
    "rows=3 cols=256 pad=1,4,8 layout=odd_a,odd_b,odd_codes,odd_scales",
    "rows=3 cols=256 pad=7 stagger=1 layout=odd_a,odd_b,odd_codes,odd_scales",
    "rows=64 cols=200 values=hard pow2=0,1 scale_limit=0,1e-7,0.03,1e30 group=128,0",
    "rows=64 cols=200 values=hard scale_limit=0.03 group=64",
    SWIGLU_FORM_CASES("rows=20 cols=328"),
    "rows=100 cols=200,203 values=hard" EVERY_GROUP EVERY_TYPE,
    "rows=400 cols=2,136 values=extreme scale_limit=0,3" EVERY_TYPE,
    "rows=40 cols=2880 values=hard layout=interleaved transposed=1 pow2=1 group=64,0" GPT_OSS,
    /* A row takes a warp, a block or several blocks, and the widest pass what those can hold. */
    "rows=2 cols=4104,14336,32776,40001,40004,131080 group=0",
    "rows=2 cols=14336,40004,131080 group=0 layout=interleaved pow2=1 scale_limit=0.03" GPT_OSS,
    "rows=70 cols=32776 group=0",
    "rows=160 cols=4104,14336 group=0",
    "rows=4200 cols=520 group=0",
    "rows=70001 cols=3,8 transposed=1 group=128,0",
    NULL};
/* clang-format on */

static const char *const quick[] = {
    "rows=16,8192 cols=14336", "rows=65536 cols=768", "rows=16,4096 cols=14336 group=0",
    ("rows=4096 cols=2880 layout=interleaved group=64 transposed=1" GPT_OSS), NULL};

static const char *const full[] = {"rows=1,64,256,1024 cols=14336 layout=packed group=128,0",
                                   "rows=8192 cols=6144,12288,25600 layout=packed group=128,0",
                                   "rows=8192 cols=14336 group=128,64 transposed=1 pow2=1",
                                   "rows=8192 cols=14336 dtype=f16",
                                   "rows=65536 cols=768,2048 group=0",
                                   NULL};

static const char *const huge[] = {"rows=80000 cols=36864 group=128,0",
                                   "rows=30000,60000 cols=36864 layout=packed", NULL};

static const char *const cpu[] = {"rows=16 cols=14336 group=128,0", NULL};

static kz_status validate(const kz_case *c) {
    KZ_TRY(kz_swiglu_validate(c));
    KZ_TRY(kz_swiglu_check_limit(c, "scale_limit"));
    return swiglu_check_group(kz_integer(c, "group"));
}

static int64_t groups_of(const kz_case *c) {
    return swiglu_groups(kz_integer(c, "cols"), kz_integer(c, "group"));
}

static void layout(const kz_case *c, kz_layout *l) {
    int64_t rows = kz_integer(c, "rows"), groups = groups_of(c);
    bool transposed = kz_integer(c, "transposed");
    kz_view codes = {"codes", KZ_F8_E4M3, KZ_SHAPE(rows, kz_integer(c, "cols")), KZ_OUT,
                     KZ_PROPERTY};
    kz_view scales = {"scales", KZ_F32,
                      KZ_SHAPE(transposed ? groups : rows, transposed ? rows : groups), KZ_OUT,
                      KZ_PROPERTY};
    kz_swiglu_add_inputs(c, l);
    kz_add_view(l, kz_swiglu_view(c, codes, 2));
    kz_add_view(l, kz_swiglu_view(c, scales, 3));
}

/* The contract covers every value. Having this function gets the op the check on mixed inputs. */
static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_swiglu_halves inputs = kz_swiglu_inputs(device);
    *(kz_swiglu_quant_args *)args =
        (kz_swiglu_quant_args){.size = sizeof(kz_swiglu_quant_args),
                               SWIGLU_COMMON_ARGS(c, inputs),
                               .codes = kz_data(device, "codes"),
                               .scales = kz_data(device, "scales"),
                               .codes_stride = kz_view_of(device, "codes")->row_stride,
                               .scales_stride = kz_view_of(device, "scales")->row_stride,
                               .group = (int32_t)kz_integer(c, "group"),
                               .scale_limit = (float)kz_real(c, "scale_limit"),
                               .pow2 = (int32_t)kz_integer(c, "pow2"),
                               .transposed = (int32_t)kz_integer(c, "transposed")};
}

static kz_cost cost(const kz_case *c) {
    kz_cost total = kz_swiglu_cost(c, 2, 7);
    total.bytes += kz_integer(c, "rows") * (kz_integer(c, "cols") + 4 * groups_of(c));
    return total;
}

KZ_OP(swiglu_quant, .family = "swiglu", .summary = "silu(a) * b as FP8 codes and their scales",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .probes = 1,
      .roundoffs = KZ_INTERMEDIATES, .validate = validate, .layout = layout, .cost = cost,
      .generate = kz_swiglu_quant_generate, .admit = admit, .bind = bind,
      .properties = kz_swiglu_quant_properties);
