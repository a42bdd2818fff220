"""An op from @kzoo.op or `kzoo new`, in the commands that time, dump, sweep and store it."""

import json
import re
import textwrap
import xml.etree.ElementTree as ET

import pytest
from declaring import KINDS, SOFTMAX, check, load, where
from loading import write

from harness import ROOT

np = pytest.importorskip("numpy")

BLIND = """
@kzoo.op(axes={"n": [64]}, inputs={"x": "f32[n]"})
def blind(x):
    return (x + 1e9) - 1e9

@kzoo.op(axes={"n": [64]}, inputs={"x": "f32[n]"})
def sharp(x):
    return 3 * x
"""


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
