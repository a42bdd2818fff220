"""The half-select family, from the command line and through libkzoo."""

import json
import os
import subprocess

import pytest

from harness import BUILD, BUILDS

TILE = "x_size=45 d_size=7"
HARD = "values=hard batch=23"

# A wrong variant, a case that shows its fault, the buffer blamed, and a case that it gets right.
FAULTS = [
    ("hs_pulses/never_streams", "pulse=stream", "_pulses[", "pulse=stochastic"),
    ("hs_pulses/full_length", "bl_management=1", "_pulses[", "bl_management=0"),
    ("hs_pulses/unbalanced", "update_management=1", "_pulses[", "update_management=0"),
    ("hs_pulses/short_counter", "first_sample=4294967290", "_pulses[", "first_sample=1"),
    ("hs_pulses/zero_over_zero", HARD, "x_pulses[2, 0, 0]", "values=typical"),
    ("hs_pulses/negative_zero", HARD, "x_pulses[", "values=typical"),
    ("hs_pulses/short_draws", "values=ties", "x_pulses[", "batch=4"),
    ("hs_pulses/fires_on_a_tie", "values=ties", "x_pulses[", "batch=4"),
    ("hs_pulses/wide_k", "values=ties", "_pulses[", "batch=4"),
    ("hs_pulses/flushes_lr", f"{HARD} lr=1e-40", "_pulses[", HARD),
    ("hs_update/flushes_weights", "values=hard lr=0", "w[", "lr=0"),
    ("hs_update/falling_slopes", f"{HARD} model=linear", "w[", "model=linear"),
    ("hs_update/skips_single", "batch=1", "[", "batch=2"),
    ("hs_update/repeats_noise", "first_sample=1 batch=100", "w[", "first_sample=0"),
    ("hs_update/faint_noise", "batch=1", "w[", "noise=0"),
    ("hs_update/quiet_writes", "write_noise=5 noise=0", "w_read[", "write_noise=5"),
    ("hs_update/one_linear_model", "model=linear_additive", "w[", "model=linear"),
    ("hs_update/forgets_calls", "tile=used", "[", "tile=fresh"),
    ("hs_update/narrow_counts", "tile=used", "counts[0, 0]", "tile=fresh"),
    ("hs_update/decays_the_reading", "write_noise=2", "w[", "write_noise=2 decay=1"),
    ("hs_update/forgets_words", "bl=64", "w[", "bl=31"),
    ("hs_update/clamps_at_the_end", HARD, "w[", "batch=1"),
]

BAD_LINES = [
    ("bl=0", "bl: 0 is out of range; it takes 1 to 1023"),
    ("bl=1024", "it takes 1 to 1023"),
    ("decay=1.01", "decay: 1.01 is out of range; it takes 0 to 1"),
    ("decay=-0.1", "it takes 0 to 1"),
    ("noise=-1", "noise: -1 is out of range; it takes 0 to 100"),
    ("write_noise=-1", "write_noise: -1 is out of range; it takes 0 to"),
    ("lr=-1", "lr: -1 is out of range; it takes 0 to"),
    ("dw_min=0", "dw_min: 0 is out of range; it takes 1e-12 to"),
    ("dw_min=-1", "dw_min: -1 is out of range"),
    ("pulse=streams", "nearest: stream"),
]


def program(build, name, *words, status=0):
    done = subprocess.run(
        [build / "programs" / name, *words],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def passing(results):
    assert not [r for r in results if r["status"] not in ("pass", "skip")]
    return {f"{r['op']}/{r['variant']}" for r in results if r["status"] == "pass"}


def variants_with_the_properties(build, device):
    lines = [line.split() for line in program(build, "hs_properties", device).stdout.splitlines()]
    assert {verdict for verdict, _, _ in lines} <= {"ok", "skip"}
    return {variant for verdict, variant, _ in lines if verdict == "ok"}


def test_the_cpu_variants_pass_the_edge_cases(kzoo):
    assert passing(kzoo.json("check hs")) == {"hs_pulses/cpu", "hs_update/cpu"}


def test_a_tile_without_lines_takes_no_time_whatever_the_batch(shipped):
    assert shipped.one("check hs_update/cpu x_size=0 d_size=0 batch=1e15")["status"] == "pass"


def test_one_thread_passes_as_many_do(shipped):
    for threads in "1", "5":
        shipped.env["OMP_NUM_THREADS"] = threads
        assert passing(shipped.json("check hs x_size=700 d_size=9 batch=1,7"))


@pytest.mark.parametrize(("variant", "wrong", "blamed", "right"), FAULTS)
def test_a_fault_is_caught_where_it_matters(kzoo, variant, wrong, blamed, right):
    result = kzoo.one(f"check {variant} {TILE} {wrong}", status=1)
    assert result["status"] == "fail"
    assert blamed in result["detail"]
    assert kzoo.one(f"check {variant} {TILE} {right}")["status"] == "pass"


def check_until_all_have_failed(kzoo, names):
    """The long batches come last, and take a minute to say again that a variant is wrong."""
    results, uncaught = [], set(names)
    with kzoo.start(f"check --suite edge {TILE} --json", *names) as process:
        for result in map(json.loads, process.stdout):
            results.append(result)
            if result["status"] == "fail":
                uncaught.discard(f"{result['op']}/{result['variant']}")
            if not uncaught:
                process.kill()
                break
    return results


def test_the_edge_cases_catch_every_fault_even_on_a_small_tile(shipped):
    shipped.program = BUILD / "kzoo-test"
    names = {variant for variant, *_ in FAULTS}
    results = []
    for op in ("hs_pulses/", "hs_update/"):
        results += check_until_all_have_failed(shipped, [n for n in names if n.startswith(op)])
    assert {f"{r['op']}/{r['variant']}" for r in results if r["status"] == "fail"} == names
    assert {r["status"] for r in results} == {"pass", "fail"}


@pytest.mark.parametrize(
    ("variant", "axes"),
    [
        ("loses_a_step", "x_size=64 d_size=8 batch=1024"),
        ("loses_a_step", "x_size=16 d_size=4 batch=8192"),
        ("loses_a_step", "x_size=16 d_size=4 batch=1024 decay=0"),
        ("doubles_a_sample", "x_size=16 d_size=2 batch=20000 model=linear"),
        ("loses_a_decay", "x_size=64 d_size=8 batch=1024"),
        ("loses_a_decay", "x_size=16 d_size=2 batch=20000"),
        ("coarse_noise", "x_size=128 d_size=1 batch=4096 half_select=0"),
    ],
)
def test_a_probe_shows_what_a_long_batch_hides(shipped, variant, axes):
    right, wrong = sorted(
        shipped.json(f"check hs_update/cpu hs_update/{variant} {axes}", status=1),
        key=lambda result: result["variant"] != "cpu",
    )
    assert right["status"] == "pass"
    assert wrong["detail"].startswith("on a probe's inputs, w[0, ")


def test_only_the_cells_that_pulses_reach_count_as_traffic(shipped):
    def traffic(axes):
        return shipped.one(f"check hs_update/cpu x_size=64 d_size=64 {axes}")["bytes"]

    trains = 4 * 128
    assert traffic("batch=1") == trains + 64 * 64 * 26 + 64 * 256
    assert traffic("batch=1 lr=0") == trains
    assert traffic("batch=1 lr=0 half_select=0") == trains / 2
    assert trains < traffic("batch=1 lr=1e-5") < trains + 64 * 64
    assert traffic("batch=0") == 0


@pytest.mark.parametrize(("axes", "reason"), BAD_LINES)
def test_a_bad_setting_is_refused_with_its_range(shipped, axes, reason):
    assert reason in shipped.run(f"check hs {axes}", status=2).stderr


@pytest.mark.parametrize("build", BUILDS)
def test_the_properties_hold_on_the_cpu(build):
    assert variants_with_the_properties(BUILDS[build], "cpu") == {"libkzoo", "cpu"}


def test_decay_shrinks_the_weights_that_a_regression_learns():
    printed = program(BUILD, "hs_regression", "1", "0.997", "0.99", "0.95").stdout
    true, *runs = zip(*(map(float, line.split()) for line in printed.splitlines()), strict=True)
    scale = sum(t * t for t in true)
    slopes = [sum(w * t for w, t in zip(run, true, strict=True)) / scale for run in runs]
    assert max(abs(w - t) for w, t in zip(runs[0], true, strict=True)) < 0.01
    assert slopes == sorted(slopes, reverse=True)
    assert slopes[2] < 0.9
    assert "it takes 0 to 1" in program(BUILD, "hs_regression", "2", status=2).stderr


@pytest.mark.gpu
def test_the_gpu_variants_pass_the_edge_cases(gpu):
    assert passing(gpu.json("check hs --require-gpu")) == {
        "hs_pulses/naive",
        "hs_pulses/fused",
        "hs_update/naive",
        "hs_update/bitwise",
        "hs_update/queued",
        "hs_update/ring",
        "hs_update/sorted",
    }


@pytest.mark.gpu
def test_the_extreme_knobs_pass_them_too(gpu):
    variants = "hs_pulses/fused hs_update/bitwise hs_update/queued hs_update/ring hs_update/sorted"
    knobs = "fused.block=32,1024 bitwise.warps=1,3 queued.depth=4,22 sorted.cells=2,4"
    knobs += " ring.depth=5,22 ring.warps=1,3"
    assert passing(gpu.json(f"check {variants} {knobs}")) == set(variants.split())


@pytest.mark.gpu
def test_the_properties_hold_on_the_gpu():
    assert variants_with_the_properties(BUILD, "gpu") == {
        "libkzoo",
        "naive",
        "bitwise",
        "queued",
        "ring",
        "sorted",
    }
