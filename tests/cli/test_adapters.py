"""Ops that give arrays of `want` and `error`, on the device or on the host; and precisions."""

import pytest
from loading import example, write

BOTH = pytest.mark.parametrize("op", ["axpy", "axpy_host"])
ANSWERS = ("f64", "f32", "interleaved")
FAULTS = {
    "coarse": ("bound", "of 5000 wrong: "),
    "skips_last": ("poison", "1 of 5000 wrong: the last element"),
    "last_is_nan": ("bound", "y[4999]: got nan, want "),
    "flips_a_sign": ("exact", "negative[2500]: got "),
}


def mutants(op):
    return " ".join(f"{op}/{name}" for name in FAULTS)


def test_the_device_and_the_host_find_the_same(kzoo):
    def found(op):
        line = f"check {op}/cpu {mutants(op)} count=5000 answer={','.join(ANSWERS)}"
        return {
            (r["variant"], r["params"]["answer"]): (
                r["status"],
                r["error_ratio"],
                (r["detail"] or "").partition("; repeat")[0],
            )
            for r in kzoo.json(line, status=1)
        }

    on_device = found("axpy")
    assert on_device == found("axpy_host")
    for answer in ANSWERS:
        status, ratio, _ = on_device["cpu", answer]
        assert status == "pass" and 0.1 < ratio <= 1
        for name, (_, words) in FAULTS.items():
            status, ratio, detail = on_device[name, answer]
            assert status == "fail" and ratio > 1 and words in detail


@BOTH
def test_the_self_test_catches_every_mutant(kzoo, op):
    rows = kzoo.by_variant(f"selftest {mutants(op)}")
    assert {name: row["check"] for name, row in rows.items()} == {
        name: check for name, (check, _) in FAULTS.items()
    }
    assert rows["coarse"]["allclose_caught"] == {"1e-4": True, "1e-2": False}


def test_every_timed_launch_is_judged(kzoo):
    results = kzoo.by_variant("bench axpy/cpu axpy/wanders count=5000 wanders.slip=0")
    assert all(r["status"] == "pass" and r["median_us"] > 0 for r in results.values())
    result = kzoo.one("bench axpy/wanders count=5000 wanders.slip=5", status=1)
    assert result["detail"].startswith("during timing, y[") and result["median_us"] is None


def test_a_dump_has_outputs_that_passed_on_the_device(kzoo):
    np = pytest.importorskip("numpy")
    kzoo.run("check axpy/cpu count=50 --dump out")
    x, y, before, negative = (
        np.load(kzoo.folder / f"out/axpy/cpu/{name}.npy")
        for name in ("x", "y", "y.before", "negative")
    )
    assert np.array_equal(y, before + 3 * x) and np.array_equal(negative, x < 0)


@BOTH
def test_a_faulty_answer_passes_nothing(kzoo, op):
    def line(fault):
        kzoo.env["AXPY_FAULT"] = str(fault)
        return f"check {op}/cpu count=5000"

    assert ", bound " in kzoo.one(line(1), status=1)["detail"]
    assert kzoo.one(line(2), status=1)["error_ratio"] == 1e30
    assert f"{op} gave no `want` for `negative`" in kzoo.run(line(3), status=2).stderr
    assert "neither f32 nor f64" in kzoo.run(line(4), status=2).stderr
    declined = kzoo.one(line(5), status=3)
    assert (declined["status"], declined["detail"]) == ("skip", "has no answer today")


def test_an_answer_that_does_not_fit_is_a_skip(kzoo):
    result = kzoo.json(f"check axpy/cpu count=5 spare=0,{2**50}")[1]
    assert result["status"] == "skip" and "bytes" in result["detail"]


def test_a_lower_precision_needs_every_roundoff_that_it_raises(kzoo):
    line = "check axpy/tf32 axpy/coarse axpy_host/tf32 cast/tf32 count=50"
    results = {f"{r['op']}/{r['variant']}": r for r in kzoo.json(line, status=1)}
    assert {name: r["status"] for name, r in results.items()} == {
        "axpy/tf32": "pass",
        "axpy/coarse": "fail",
        "axpy_host/tf32": "skip",
        "cast/tf32": "skip",
    }
    assert results["cast/tf32"]["detail"] == "declares TF32, for which cast has no bound"


def test_the_example_of_the_docs(shipped):
    source = example("ops.md", "dot.c")
    write(shipped.folder, "dot.c", source)
    assert {r["status"] for r in shipped.json("check dot --load dot.c")} == {"pass"}
    write(shipped.folder, "dot.c", source.replace("i < args->count", "i < args->count - 1"))
    assert shipped.one("check dot count=33 --load dot.c", status=1)["status"] == "fail"


@pytest.mark.gpu
def test_a_gpu_judges_as_the_cpu_does(gpu):
    # The larger count takes each thread of the judging kernel round its loop more than once.
    cases = f"count=1,3000001 answer={','.join(ANSWERS)}"
    results = gpu.json(f"bench axpy/naive {cases} --require-gpu")
    for r in results:  # a fused multiply-add gives an answer in float32 exactly
        assert r["status"] == "pass" and r["error_ratio"] <= 1, r
        assert r["error_ratio"] > 0 or r["params"]["answer"] == "f32", r
    for r in gpu.json(f"check axpy/gpu_last_is_wrong axpy/gpu_flips_last {cases}", status=1):
        buffer = "y" if r["variant"] == "gpu_last_is_wrong" else "negative"
        assert r["detail"].startswith(f"{buffer}[{r['params']['count'] - 1}]: got ")
        assert "; 1 of " in r["detail"]
