"""Any op's edge suite takes each size past 2^8 and 2^16."""

import pytest
from loading import write

# y[row] = x[row, cols - 1]. WRAP cuts the column's index, in the variant, for one value of `kind`.
LAST = """
#include <kzoo/op.h>
typedef struct { size_t size; int64_t rows, cols, wide; const char *x; char *y; } kz_last_args;
static const char *const kinds[] = {"narrow", "wide", NULL};
static const kz_axis axes[] = {
    {"rows", "512", "", .min = 1, .max = KZ_MAX_SIZE},
    {"cols", "1024", "", .min = 1, .max = KZ_MAX_SIZE},
    {"kind", "narrow", "", .kind = KZ_CHOICE, .choices = kinds},
    {"probe", "5", "a row, which only `admit` looks at", .max = KZ_MAX_SIZE},
    {0}};
static const char *const edge[] = {"rows=8 cols=16", NULL};
static kz_status validate(const kz_case *c) {
    return (VALID) ? KZ_OK : kz_fail(KZ_BAD_INPUT, "no");
}
static void layout(const kz_case *c, kz_layout *l) {
    kz_type type = kz_is(c, "kind", "wide") ? KZ_U64 : KZ_U32;
    int64_t rows = kz_integer(c, "rows");
    kz_add_view(l, (kz_view){"x", type, KZ_SHAPE(rows, kz_integer(c, "cols")), KZ_IN});
    kz_add_view(l, (kz_view){"y", type, KZ_SHAPE(rows), KZ_OUT});
}
static kz_cost cost(const kz_case *c) { return (kz_cost){8 * kz_integer(c, "rows")}; }
static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_fill_bits(inputs, "x", c->seed);
    return KZ_OK;
}
static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    return (ADMITTED) ? KZ_OK : kz_fail(KZ_BAD_INPUT, "the probe is past the last row");
}
static kz_last_args args_of(const kz_case *c, const kz_buffers *in, const kz_buffers *out) {
    return (kz_last_args){sizeof(kz_last_args), kz_integer(c, "rows"), kz_integer(c, "cols"),
                          kz_is(c, "kind", "wide"), kz_data(in, "x"), kz_data(out, "y")};
}
static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_last_args *)args = args_of(c, device, device);
}
static kz_status take(const kz_last_args *a, int64_t column) {
    int64_t size = a->wide ? 8 : 4;
    for (int64_t i = 0; i < a->rows * size; i++)
        a->y[i] = a->x[(i / size * a->cols + column) * size + i % size];
    return KZ_OK;
}
static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *e) {
    kz_last_args args = args_of(c, inputs, &e->want);
    return take(&args, args.cols - 1);
}
static kz_status run(const kz_last_args *a, const kz_context *c) {
    return take(a, a->wide ? (WRAP)(a->cols - 1) : a->cols - 1);
}
KZ_OP(last, .family = "last", .summary = "the last column", .axes = axes, .suites = {edge},
      .validate = validate, .layout = layout, .cost = cost, .generate = generate, .admit = admit,
      .bind = bind, .reference = reference);
KZ_VARIANT(last, cpu, .role = KZ_CPU, .run = run);
"""
ROWS, COLS = 'kz_integer(c, "rows")', 'kz_integer(c, "cols")'


def check(kzoo, words="", status=0, wrap="int64_t", valid="true", admitted="true"):
    text = LAST.replace("WRAP", wrap).replace("VALID", valid).replace("ADMITTED", admitted)
    write(kzoo.folder, "last.c", text)
    return kzoo.json(f"check last --load last.c {words}", status=status)


def shapes(results, status="pass"):
    return {(r["params"]["rows"], r["params"]["cols"]) for r in results if r["status"] == status}


def test_each_size_goes_in_turn_with_the_others_small(shipped):
    results = check(shipped)
    assert shapes(results) == {(8, 16), (259, 3), (3, 259), (65539, 3), (3, 65539)}
    assert len(results) == 1 + 4 * 2, "each for both kinds, and none for an axis that is no size"


@pytest.mark.parametrize(("wrap", "cols"), [("uint8_t", {259, 65539}), ("uint16_t", {65539})])
def test_a_narrow_index_is_caught_in_a_mode_that_is_not_the_default(shipped, wrap, cols):
    assert shapes(check(shipped, status=1, wrap=wrap), "fail") == {(3, each) for each in cols}


def test_sizes_go_on_to_the_multiples_that_an_op_needs(shipped):
    results = check(shipped, valid=f"{COLS} % 16 == 0")
    assert shapes(results) == {(8, 16), (259, 16), (3, 272), (65539, 16), (3, 65552)}


def test_a_size_takes_along_the_one_that_it_depends_on_unless_that_is_too_heavy(shipped):
    results = check(shipped, valid=f"{ROWS} <= {COLS}")
    assert shapes(results) == {(8, 16), (259, 259), (3, 259), (3, 65539)}


def test_a_derived_case_that_the_op_does_not_admit_is_a_skip(shipped):
    results = check(shipped, admitted=f'kz_integer(c, "probe") < {ROWS}')
    assert shapes(results, "skip") == {(3, 259), (3, 65539)}


def test_axes_that_are_given_stay(shipped):
    assert shapes(check(shipped, "--suite edge rows=2")) == {(2, 16), (2, 259), (2, 65539)}
    assert shapes(check(shipped, "rows=2")) == {(2, 1024)}
