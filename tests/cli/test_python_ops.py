"""@kzoo.op: what is derived from a declaration, and how its variants are judged."""

import re

import pytest
from declaring import KINDS, SOFTMAX, check, load, where

pytest.importorskip("numpy")

FORMS = """
@kzoo.op(axes={"n": [9], "dtype": ["f32", torch.bfloat16], "eps": 1e-5, "center": [False, True]},
         inputs={"x": "dtype[3, n]"}, outputs=["y", "scale"])
def several(x, eps, *, center):
    assert type(eps) is float and type(center) is bool
    h = x.float() - x.float().mean(-1, keepdim=True) * center
    scale = torch.rsqrt(h.square().mean(-1, keepdim=True) + eps)
    return (h * scale).to(x.dtype), scale

@several.variant(knobs={"unused": kzoo.Knob(2, 1, 4)})
def writes(x, y, scale, eps, center, dtype, unused):
    assert (dtype, unused) == (x.dtype, 2)
    y[...], scale[...] = several(x, eps, center=center)

@several.variant
def wrong_second(a, b, *, center):
    y, scale = several(a, b, center=center)
    return y, scale * 1.01

@kzoo.op(axes={"n": [9]}, inputs={"total": "f32[n]", "x": "f32[n]", "rate": 0.5})
def in_place(total, x, rate):
    return total.add_(x, alpha=rate)

@in_place.variant(arrays="numpy")
def by_numpy(total, x, rate):
    total += rate * x

@in_place.variant
def wrong_idle(total, x):
    pass

@kzoo.op(axes={"n": [9]}, inputs={"x": "f32[2 * n]"}, outputs={"y": "f32[n]"})
def out_parameter(x, y):
    torch.mul(x[::2], x[1::2], out=y)

@out_parameter.variant
def returns(x):
    return x.view(-1, 2).prod(-1)

@out_parameter.variant
def wrong_in_place(x):
    return x[::2].mul_(x[1::2])

@kzoo.op(axes={"n": [9], "vocab": 1000},
         inputs={"table": "f32[vocab, 4]", "keep": "bool[n]",
                 "ids": kzoo.Input("i64[n]", min=0, max="vocab - 1")})
def gather(table, ids, keep):
    return {"rows": table[ids] * keep[:, None], "count": keep.sum()}

@gather.variant
def wrong_mask(table, ids, keep):
    return table[ids], keep.sum()

@kzoo.op(axes={"n": [9]},
         inputs={"p": kzoo.Input("f32[n]", min=0.01, max=0.99),
                 "order": kzoo.Input("i64[n]", generate=lambda n: torch.randperm(n))})
def logit(p, order):
    return torch.empty_like(p).index_put_((order,), p.logit())

@kzoo.op(axes={"n": [1]}, inputs={"x": "f32[n, 2, 1, 2, 3]"})
def a_view(x):
    return x.transpose(0, 2).contiguous()

@kzoo.op(axes={"n": [9]}, inputs={"x": "f32[n]", "used": kzoo.Input("i32[]", min=1, max="n")})
def reads_values(x, used):
    return x[: used.item()].square().sum()

@kzoo.op(axes={"n": [9]}, inputs={"x": "f32[2, n]"})
def choice(x):
    return x.argmax(-1)

@choice.variant
def wrong_end(x):
    return x.argmin(-1)
"""


def test_the_derived_cases_catch_a_softmax_without_its_maximum(forked):
    results = check(forked, SOFTMAX, "softmax", status=1)
    cases = [r["params"] for r in where(results, "reference", "pass")]
    assert len(cases) == len(results) / 3
    assert {1, 2, 33, 64, 127, 259, 65539} <= {case["cols"] for case in cases}
    assert {case["offset"] for case in cases} == {0, 1, 3}
    assert {case["values"] for case in cases} == KINDS
    failed = where(results, "no_maximum", "fail")
    assert {r["params"]["values"] for r in failed} == {"large", "offset", "negative"}


def test_a_maximum_that_starts_at_zero_fails_on_negative_inputs(forked):
    text = """
    @kzoo.op(axes={"n": [40], "dtype": ["f32", "bf16"]}, inputs={"x": "dtype[3, n]"})
    def soft(x):
        return x.softmax(-1)

    @soft.variant
    def from_zero(x):
        e = (x.float() - x.amax(-1, keepdim=True).clamp(min=0)).exp()
        return (e / e.sum(-1, keepdim=True)).to(x.dtype)
    """
    results = check(forked, text, "n=40 dtype=f32,bf16 values=signed,negative offset=0", 1)
    assert len(where(results, "reference", "pass")) == 4
    assert [r["params"]["values"] for r in where(results, "from_zero", "fail")] == 2 * ["negative"]


def test_a_one_pass_variance_fails_on_offset_inputs_alone(forked):
    text = """
    @kzoo.op(axes={"n": [1000], "dtype": ["f32", "f16", "bf16"]}, inputs={"x": "dtype[8, n]"})
    def norm(x):
        return F.layer_norm(x.float(), x.shape[1:]).to(x.dtype)

    @norm.variant
    def one_pass(x):
        mean, square = x.float().mean(-1, keepdim=True), x.float().square().mean(-1, keepdim=True)
        return ((x - mean) * torch.rsqrt(square - mean * mean + 1e-5)).to(x.dtype)
    """
    results = check(forked, text, "n=1000 dtype=f32,f16,bf16 values=signed,offset offset=0", 1)
    assert len(where(results, "reference", "pass")) == 6
    failed = {
        (r["params"]["dtype"], r["params"]["values"]) for r in where(results, "one_pass", "fail")
    }
    assert failed == {("f32", "offset"), ("f16", "offset"), ("bf16", "offset")}


def test_every_form_of_function_is_judged(forked):
    results = check(forked, FORMS, "n=1,9 values=signed offset=1", status=1)
    assert len({r["op"] for r in results}) == 8
    for r in results:
        if not r["variant"].startswith("wrong"):
            assert r["status"] == "pass", r
        elif r["params"]["n"] == 9:
            assert r["status"] == "fail", r
    assert "scale[" in where(results, "wrong_second", "fail")[0]["detail"]
    assert "modified its input" in where(results, "wrong_in_place", "fail")[0]["detail"]


def test_list_shows_what_was_derived(forked):
    listed = forked.run(f"list several in_place gather {load(forked, FORMS)}").stdout
    buffers = re.findall(r"^    (\w+) +(in, out|in|out) +(\w+) ", listed, re.M)
    assert buffers == [
        *[("x", "in", "f32"), ("y", "out", "f32"), ("scale", "out", "f32")],
        *[("total", "in, out", "f32"), ("x", "in", "f32")],
        *[("table", "in", "f32"), ("keep", "in", "bool"), ("ids", "in", "i64")],
        *[("rows", "out", "f32"), ("count", "out", "i64")],
    ]
    assert "fault_" not in listed


def test_the_cost_is_the_least_that_a_right_kernel_has(forked):
    costs = {  # of elements, and FLOPs
        "x * w": (2100, 1000),
        "x @ w": (1110, 2000),
        "x[:, :50] * x[:, 50:]": (1500, 500),
        "x[0, 1:4] - x[0, :3]": (6, 3),
        "(x + 1)[:, 0]": (20, 1000),
        "x[i]": (6 + 300, 0),
        "torch.zeros_like(x) + w": (1100, 1000),
        "x.add_(w)": (2100, 1000),
        "x.copy_(w)": (1100, 0),
        "x.index_put_((i,), w)": (6 + 100, 0),
        "F.max_pool1d(x, 1, 2)": (None, 0),
        "x * w + torch.ones(100, device='cpu')": (2100, 2000),
    }
    indices = "kzoo.Input('i64[3]', generate=lambda: torch.arange(3))"
    text = f"inputs = {{'x': 'f32[10, 100]', 'w': 'f32[100]', 'i': {indices}}}\n" + "".join(
        f"kzoo.op(name='cost{k}', axes={{}}, inputs=inputs)(lambda x, w, i: {formula})\n"
        for k, formula in enumerate(costs)
    )
    results = {r["op"]: r for r in check(forked, text, "--suite quick")}
    for k, (formula, (elements, flops)) in enumerate(costs.items()):
        result = results[f"cost{k}"]
        assert result["status"] == "pass", result
        assert result["bytes"] == 4 * elements if elements else result["bytes"] <= 4000, formula
        assert (result["flops"] or 0) == flops, formula


def test_edge_cases_keep_to_constraints(forked):
    text = """
    @kzoo.op(axes={"heads": [8], "groups": [2, 3], "width": kzoo.Axis([16], multiple_of=4, max=32)},
             inputs={"q": "f32[heads, width]", "k": "f32[groups, width]"},
             where="heads % groups == 0")
    def grouped(q, k):
        return q.view(len(k), len(q) // len(k), -1, 8) * k.view(len(k), 1, -1, 8)
    """
    results = check(forked, text, "--suite edge values=signed offset=0")
    cases = [r["params"] for r in results]
    assert all(c["heads"] % c["groups"] == 0 and c["width"] in (8, 16, 24, 32) for c in cases)
    assert {1, 33} <= {c["groups"] for c in cases} and {8, 32} <= {c["width"] for c in cases}
    assert [r["params"]["groups"] for r in check(forked, text, "--suite quick")] == [2]
    for axes, message in [("heads=8 groups=3", "heads % groups"), ("width=6", "multiple of 4")]:
        assert message in forked.run(f"check grouped {axes} --load op.py", status=2).stderr


def test_a_size_that_the_reference_loops_over_is_kept_small(forked):
    text = """
    @kzoo.op(axes={"steps": [4], "n": [4]}, inputs={"x": "f32[steps, n]"})
    def loops(x):
        return torch.stack([x[i].view(-1) for i in range(len(x))])
    """
    listed = forked.run(f"list loops {load(forked, text)}").stdout
    assert re.search(r"steps=4 +1 to 1000 ", listed) and not re.search(
        r"n=4 +1 to \d{1,6} ", listed
    )


def test_inputs_on_which_the_reference_is_not_finite_are_left_out(forked):
    text = "kzoo.op(name='exp', axes={'n': [99]}, inputs={'x': 'f32[n]'})(torch.exp)"
    results = check(forked, text, "--suite edge n=99 offset=0")
    left_out = [r for r in results if r["status"] != "pass"]
    assert {r["params"]["values"] for r in left_out} == {"large", "offset"}
    assert all(r["status"] == "skip" and "not finite" in r["detail"] for r in left_out)


def test_a_variant_cannot_take_the_answer_from_freed_memory(forked):
    text = """
    @kzoo.op(axes={"n": [9]}, inputs={"x": "f32[n]"})
    def copies(x):
        return [(2 * x).clone() for _ in range(40)][-1]

    @copies.variant
    def first(x):
        return 2 * x

    seen = []
    @copies.variant
    def found_any(x):
        blocks = [torch.empty_like(x) for _ in range(60)]
        if x.numel() not in seen:
            seen.append(x.numel())
            assert all(block.isnan().all() for block in blocks)
        return 2 * x
    """
    results = check(
        forked, text, "copies/first copies/found_any n=300,5000,100000 values=signed offset=0"
    )
    assert len(where(results, "found_any", "pass")) == 3


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("axes={'n': [4]}, inputs={'x': 'f32[m]'}", "`m` is no axis"),
        ("axes={'n': [4]}, inputs={'x': 'float[n]'}", "the type of `x` is float"),
        ("axes={'n': [4]}, inputs={'x': 'f32(n)'}", 'must be like "bf16[rows, cols]"'),
        ("axes={'n': [4]}, inputs={'x': 'f32[n / 2]'}", "may use only"),
        ("axes={'n': [4]}, inputs={'x': 'f32[n - 5]'}", "would be [-1]"),
        ("axes={'n': []}, inputs={'x': 'f32[n]'}", "one or more values"),
        ("axes={'n': [4, 'a']}, inputs={'x': 'f32[n]'}", "must be all numbers"),
        ("axes={'n': [4]}, inputs={'x': 'n[4]'}", "lists no types"),
        ("axes={'n': [4]}, inputs={'y': 'f32[n]'}", "parameter `x` is not among the inputs"),
        ("axes={'n': [4]}, inputs={'x': 'f32[n]', 'y': 'f32[n]'}", "`y` is not among its param"),
        ("axes={'offset': [4]}, inputs={'x': 'f32[4]'}", "a name that kzoo uses"),
        ("axes={'x': [4]}, inputs={'x': 'f32[4]'}", "declared twice"),
        ("axes={'n': kzoo.Axis([4], min=8)}, inputs={'x': 'f32[n]'}", "past its limits"),
        ("axes={'n': [4]}, inputs={'x': 'f32[n]'}, where='n > 4'", "meets `where`"),
        ("axes={'n': [4]}, inputs={'x': kzoo.Input('f32[n]', 2, 1)}", "domain of `x` is empty"),
        ("axes={'n': [4]}, inputs={'x': 'f32[n]'}, outputs=['a', 'b']", "returns 1 new tensors"),
        ("axes={'n': [4]}, inputs={'x': 'f32[n]'}, outputs={'y': 'f16[n]'}", "not float16[4]"),
    ],
)
def test_a_mistake_in_a_declaration_is_named_at_load(forked, declaration, message):
    loaded = load(forked, f"@kzoo.op({declaration})\ndef mistaken(x):\n    return 2 * x\n")
    printed = forked.run(f"list {loaded}", status=2).stderr
    assert "the op mistaken: " in printed and message in printed


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return x + torch.rand_like(x)", "random"),
        ("return torch.linalg.svdvals(x[None])", "has no rule"),
        ("return x if x.is_meta else x[x.long() + 99]", "not a variant's"),
        ("return x if x.is_meta else os.abort()", "crashed, and not a variant"),
    ],
)
def test_a_reference_that_cannot_judge_is_not_laid_on_a_variant(forked, body, message):
    text = f"""
    @kzoo.op(axes={{"n": [4]}}, inputs={{"x": "f32[n]"}})
    def broken(x):
        {body}

    broken.variant(torch.clone, name="innocent")
    """
    option = "" if "abort" in body else "--in-process"
    done = forked.run(f"check broken/innocent {option} {load(forked, text)}", status=2)
    assert "broken: " in done.stderr and message in done.stderr
    assert "innocent" not in done.stdout
