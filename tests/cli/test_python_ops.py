"""@kzoo.op: a PyTorch function as an op, in every command."""

import importlib.util
import json
import re
import textwrap
import xml.etree.ElementTree as ET

import pytest
from forking import Forked
from loading import write

from harness import ROOT

np = pytest.importorskip("numpy")

PRELUDE = "import os, torch, kzoo\nimport torch.nn.functional as F\n"

KINDS = {"signed", "large", "small", "offset", "tied", "negative"}
SOFTMAX = """
@kzoo.op(axes={"rows": [4], "cols": [64]}, inputs={"x": "f32[rows, cols]"})
def softmax(x):
    return x.softmax(-1)

@softmax.variant
def no_maximum(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)

@softmax.variant
def even_columns(x):
    return x.softmax(-1) * (1 if x.shape[1] % 4 != 3 else 1.001)
"""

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

BLIND = """
@kzoo.op(axes={"n": [64]}, inputs={"x": "f32[n]"})
def blind(x):
    return (x + 1e9) - 1e9

@kzoo.op(axes={"n": [64]}, inputs={"x": "f32[n]"})
def sharp(x):
    return 3 * x
"""


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    kzoo = Forked(tmp_path_factory.mktemp("ops"))
    yield kzoo
    kzoo.close()


def load(kzoo, text, name="op.py"):
    write(kzoo.folder, name, PRELUDE + textwrap.dedent(text))
    return f"--load {name}"


def check(kzoo, text, line="", status=0):
    return kzoo.json(f"check {line} --only-loaded --in-process {load(kzoo, text)}", status=status)


def where(results, variant, status):
    return [r for r in results if (r["variant"], r["status"]) == (variant, status)]


def first_example():
    return re.search(r"```python\n(.*?)```", (ROOT / "docs/python-ops.md").read_text(), re.S)[1]


def test_the_first_example_is_timed_by_the_program_itself(forked, shipped):
    write(shipped.folder, "op.py", first_example())
    results = shipped.by_variant("bench rmsnorm rows=4 cols=64 --mode hot --load op.py")
    assert {name: r["role"] for name, r in results.items()} == {
        "reference": "peer",
        "mine": "tuned",
    }
    for result in results.values():
        assert result["status"] == "pass" and result["median_us"] > 0
        assert result["bytes"] == 2 * (2 * 4 * 64 + 64)
        assert 2**-9 < result["metrics"]["sharpness"] < 2**-5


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


def test_a_users_data_is_fitted_dumped_and_held_to_the_domain(forked):
    text = """
    @kzoo.op(axes={"n": kzoo.Axis([8], multiple_of=8)}, inputs={"x": kzoo.Input("f32[n]", min=0)})
    def root(x):
        return x.view(-1, 8).sqrt()
    """
    x = np.arange(24, dtype="float32")
    np.save(forked.folder / "x.npy", x)
    (result,) = check(forked, text, "--input x=x.npy --dump dumped")
    assert (result["status"], result["params"]["n"]) == ("pass", 24)
    (out,) = (forked.folder / "dumped").rglob("out.npy")
    assert np.allclose(np.load(out), np.sqrt(x).reshape(3, 8), rtol=1e-6)
    np.save(forked.folder / "x.npy", -x)
    done = forked.run("check root --in-process --input x=x.npy --load op.py", status=2)
    assert "`x` holds -23, outside 0 to inf" in done.stderr
    assert forked.one("profile root/reference --load op.py")["status"] == "pass"


def test_a_sweep_shrinks_a_failure_and_counts_what_is_unverified(forked):
    loaded = load(forked, SOFTMAX + BLIND)
    line = "sweep softmax/even_columns blind values=signed --cases 5 --seed 1 --junit sweep.xml"
    printed = forked.run(f"{line} --db swept.db {loaded}", status=1).stdout
    assert "softmax/even_columns rows=1 cols=3 " in printed
    assert re.search(r"reference \d+, \d+ unverified", printed)
    assert re.search(r"0 skipped, \d+ unverified in", printed)
    tests = {
        t.get("classname"): t[0] for t in ET.parse(forked.folder / "sweep.xml").iter("testcase")
    }
    assert tests["softmax"].tag == "failure"
    assert tests["blind"].tag == "skipped" and "zeros would pass" in tests["blind"].get("message")


def test_selftest_plants_faults(forked):
    loaded = load(forked, BLIND.replace("(x + 1e9) - 1e9", "(x + 1e12) - 1e12 + x"))
    done = forked.run(f"selftest sharp blind/fault_zeros --json {loaded}")
    results = {(r["op"], r["variant"]): r for r in map(json.loads, done.stdout.splitlines())}
    assert results.pop(("blind", "fault_zeros"))["status"] == "unverified"
    assert results.pop(("sharp", "fault_tf32"))["status"] == "skip"
    assert len(results) >= 6 and all(r["caught"] for r in results.values())
    counts = f"{len(results)} caught, 0 survived, 0 skipped, 1 unverified, 1 with no effect"
    assert counts in done.stderr


def test_an_unverified_result_has_no_time_and_is_never_a_pass(forked):
    kzoo, line = forked, "bench blind sharp --mode hot --in-process --db unverified.db"
    before = load(kzoo, BLIND.replace("(x + 1e9) - 1e9", "x + 1"))
    assert "would catch an error of " in kzoo.run(f"{line} --label before {before}").stdout
    printed = kzoo.run(f"{line} --label after {load(kzoo, BLIND)}").stdout
    assert "1 passed, 0 failed, 0 skipped, 1 unverified" in printed
    done = kzoo.run("check blind values=signed n=64 --in-process --load op.py", status=3)
    assert "nothing was verified" in done.stderr and "would catch" not in done.stdout
    assert (
        "would catch an error of " in kzoo.run("check sharp n=9 --in-process --load op.py").stdout
    )

    for form in ("jsonl", "csv"):
        write(
            kzoo.folder,
            f"all.{form}",
            kzoo.run(f"export --format {form} --db unverified.db").stdout,
        )
        kzoo.run(f"import all.{form} --db {form}.db")
    kzoo.run("merge unverified.db --db merged.db")
    for db in ("unverified.db", "jsonl.db", "csv.db", "merged.db"):
        (row,) = kzoo.sql(
            "SELECT * FROM results WHERE op = 'blind' AND label = 'after'", db=kzoo.folder / db
        )
        assert (row["status"], row["median_us"]) == ("unverified", None)
        (compared,) = kzoo.json(f"compare before after blind --db {db}", status=1)
        assert (compared["verdict"], compared["b_status"]) == ("broken", "unverified")
    kzoo.run("regressions --db unverified.db")
    kzoo.run("report --db unverified.db --out site")
    assert "Unverified times" not in (kzoo.folder / "site/index.html").read_text()


def test_new_starts_an_op_in_python_and_a_variant_of_it_in_c(forked):
    kzoo = forked
    write(kzoo.folder, "fresh.py", kzoo.run("new fresh --op").stdout)
    assert len(kzoo.json("check fresh rows=3 cols=9 dtype=f32 --in-process --load fresh.py")) == 2
    assert "const void *x;" in kzoo.run("new fresh --load fresh.py").stdout

    text = """
    @kzoo.op(axes={"size": [9], "rate": 0.5}, inputs={"x": "f32[size]"})
    def scaled(x, rate):
        return rate * x

    scaled.variant(lambda x, rate: x * rate, name="mine")
    """
    loaded = load(kzoo, text)
    start = kzoo.run(f"new scaled --lang c {loaded}").stdout
    loop = "for (int i = 0; i < args->size_; i++) args->out[i] = (float)args->rate * args->x[i];"
    write(kzoo.folder, "mine.c", re.sub(r"return .*not written yet.*", loop + "return 0;", start))
    write(kzoo.folder, "mine.py", kzoo.run(f"new scaled --lang python {loaded}").stdout)
    line = f"check scaled/mine2 --suite quick --in-process {loaded}"
    assert kzoo.one(f"{line} --load mine.c")["status"] == "pass"
    assert "not written yet" in kzoo.one(f"{line} --load mine.py", status=1)["detail"]
    load(kzoo, text.replace("f32", "f16"))
    assert "arguments have changed" in kzoo.one(f"{line} --load mine.c", status=1)["detail"]


def test_an_op_in_c_gets_the_stock_inputs(kzoo):
    start = kzoo.run("new fresh --op --lang c").stdout
    write(kzoo.folder, "fresh.c", start)
    results = kzoo.json("check fresh --load fresh.c")
    assert {r["params"]["values"] for r in results} == KINDS
    for kind, mean, spread in [
        ("large", 0, 64),
        ("small", 0, 2**-10),
        ("offset", 1000, 0.3),
        ("negative", -1000, 0.3),
    ]:
        kzoo.run(f"check fresh count=10k offset=0 values={kind} --dump {kind} --load fresh.c")
        a = np.load(next((kzoo.folder / kind).rglob("a.npy"))).astype("float64")
        assert abs(a.mean() - mean) < spread / 20 and a.std() == pytest.approx(spread, rel=0.05)
    write(kzoo.folder, "mine.c", kzoo.run("new fresh --lang c --load fresh.c").stdout)
    line = "check fresh/mine --suite quick count=9 --load fresh.c --load mine.c"
    assert "not written yet" in kzoo.one(line, status=1)["detail"]
    for words, message in [
        ("svd", "there is an op"),
        ("a-b", "letters"),
        ("a --lang cuda", "or c"),
    ]:
        assert message in kzoo.run(f"new {words} --op", status=2).stderr


@pytest.mark.gpu
def test_on_a_gpu(gpu):
    pytest.importorskip("triton")
    text = """
    import triton, triton.language as tl

    @triton.jit
    def kernel(x, out, cols, BLOCK: tl.constexpr):
        at, mask = tl.program_id(0) * cols + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < cols
        h = tl.load(x + at, mask, -float("inf"))
        e = tl.exp(h - tl.max(h, 0))
        tl.store(out + at, e / tl.sum(e, 0), mask)

    @softmax.variant(device="gpu", supports=lambda t: t.cols <= 8192)
    def in_triton(x, out, rows, cols):
        kernel[(rows,)](x, out, cols, triton.next_power_of_2(cols))

    softmax.variant(lambda x: torch.empty_like(x), name="recycles")
    """
    loaded = load(gpu, SOFTMAX + textwrap.dedent(text))
    write(gpu.folder, "mine.cu", gpu.run(f"new softmax {loaded}").stdout)
    results = gpu.json(f"check softmax --require-gpu {loaded} --load mine.cu", status=1)
    failed = {r["variant"] for r in results if r["status"] == "fail"}
    assert failed == {"no_maximum", "even_columns", "recycles", "mine"}
    assert where(results, "in_triton", "pass") and not where(results, "recycles", "pass")
    assert gpu.one(f"bench softmax/in_triton {loaded}")["median_us"] > 0


@pytest.mark.gpu
def test_a_variant_in_cupy(gpu):
    pytest.importorskip("cupy")
    text = BLIND + "sharp.variant(lambda x: 3 * x, name='in_cupy', arrays='cupy')\n"
    assert gpu.one(f"bench sharp/in_cupy --require-gpu {load(gpu, text)}")["median_us"] > 0
