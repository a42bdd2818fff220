"""The truncated SVD."""

import random
import re
import subprocess

import pytest
from sites import Site, needs_gnuplot

from harness import BUILD

SPECTRA = ["slow", "fast", "gaussian", "lowrank", "repeated", "zero", "close", "counting"]
OURS = "svd/naive svd/f32 svd/tf32"


def random_cases(count, largest):
    draw = random.Random(largest)
    for _ in range(count):
        m, n = (round(largest ** draw.random()) for _ in "mn")
        spectra = ",".join(draw.sample(SPECTRA, 3))
        scale = draw.choice(["1e-12", "1", "1e12"])
        k, seed = draw.randint(1, min(m, n)), draw.randrange(2**53)
        yield f"m={m} n={n} k={k} spectrum={spectra} scale={scale} --seed {seed}"


def call(*words):
    done = subprocess.run(
        [BUILD / "programs/svd_call", *words], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return [float(value) for value in done.stdout.split()]


def test_random_shapes_pass(kzoo):
    for case in random_cases(12, 100):
        assert [r["status"] for r in kzoo.json(f"check svd/cpu {case}")] == ["pass"] * 3


FAULTS = [
    ("no_rounds m=300 n=300 k=16", "more `iters`"),
    ("flipped m=40 n=30 k=5", "the residual is"),
    ("inflated m=90 n=80 k=9", "s[0]: got 1.05"),
    ("unsorted m=40 n=30 k=6 spectrum=close", "s is not descending: s[1]"),
    ("negative m=10 n=10 k=5 spectrum=lowrank", "s[4] is negative"),
    ("repeated_vector m=3 n=3 k=3 spectrum=counting", "v is not orthonormal"),
    ("repeated_vector m=10 n=10 k=5 spectrum=lowrank iters=1", "columns 0 and 4"),
    ("coarse m=40 n=30 k=5", "u is not orthonormal"),
    ("threshold m=3 n=3 k=3 spectrum=diagonal scale=1e-12", "the best possible 0"),
    ("divides_by_zero m=4 n=4 k=2 spectrum=zero", "u is not finite"),
    ("hides_nan m=4 n=4 k=2 spectrum=nan", "a is not finite, yet s[0] is 0"),
]
# The self-test's own tests take these through the edge suite.
SUBTLE_FAULTS = [
    ("hides_infinity m=4 n=4 k=2 spectrum=inf", "a is not finite, yet s[0] is inf"),
    ("values_only m=600 n=600 k=4 spectrum=gaussian", "the triplets are not a's"),
    ("never_reads m=9 n=8 k=1 iters=0 extra=0", "the triplets are not a's"),
    ("round_short m=200 n=200 k=16 iters=1", "1 round on 26 vectors would leave at most"),
    ("ignores_extra m=200 n=200 k=4 iters=1 extra=60", "1 round on 64 vectors"),
    ("extra_alone m=200 n=200 k=16 extra=4", "2 rounds on 20 vectors"),
    ("first_rows m=200 n=200 k=16 spectrum=gaussian iters=2", "captures too little"),
]


@pytest.mark.parametrize(("line", "words"), FAULTS + SUBTLE_FAULTS)
def test_a_wrong_variant_is_caught_and_explained(kzoo, line, words):
    assert words in kzoo.one(f"check svd/{line}", status=1)["detail"]


@pytest.mark.parametrize("variant", sorted({line.split()[0] for line, _ in FAULTS}))
@pytest.mark.parametrize("kzoo", ["plain"], indirect=True)
def test_the_edge_suite_catches_it_too(kzoo, variant):
    results = kzoo.json(f"check svd/{variant} --suite edge", status=1)
    assert {r["status"] for r in results} <= {"pass", "fail"}


def test_the_tolerance_follows_the_declared_precision(kzoo):
    results = kzoo.by_variant("check svd/coarse svd/coarse_tf32 m=40 n=30 k=5", status=1)
    assert (results["coarse"]["status"], results["coarse_tf32"]["status"]) == ("fail", "pass")


@pytest.mark.parametrize(
    ("variant", "axes", "words"),
    [
        ("unsettled", "", "of u'a v"),
        ("unsettled", "iters=8", "of u'a v"),
        ("round_short", "iters=1", "captures too little"),
        ("round_short", "iters=2", "captures too little"),
        ("first_rows", "iters=0", "captures too little"),
    ],
)
def test_the_properties_bite_at_a_benchmarks_size(shipped, variant, axes, words):
    results = shipped.by_variant(f"check svd/cpu svd/{variant} m=1k n=1k k=32 {axes}", status=1)
    assert (results["cpu"]["status"], results[variant]["status"]) == ("pass", "fail")
    assert words in results[variant]["detail"]


@pytest.mark.parametrize(
    "line",
    [
        "narrow_unread m=2k n=2k k=1",
        "narrow_corner m=256 n=256 k=8",
        "narrow_corner m=12 n=9 k=1",
        "narrow_crop m=300 n=500 k=2",
    ],
)
def test_the_probe_fails_what_an_unlucky_start_would_excuse(kzoo, line):
    results = kzoo.by_variant(f"check svd/cpu svd/{line} iters=0 extra=0", status=1)
    assert results["cpu"]["status"] == "pass"
    assert "on a probe's inputs, captures too little" in results[line.split()[0]]["detail"]


# Right, and as rough as the contract allows: random signs, and products that truncate to TF32.
ROUGH = """
import kzoo
import numpy as np
def cut(x):
    return (np.ascontiguousarray(x, "f4").view("u4") & 0xFFFFE000).view("f4")
@kzoo.variant("svd", precision="tf32")
def rough(t):
    signs = np.random.default_rng(t.seed).choice([-1, 1], (t.n, min(t.k + t.extra, t.m, t.n)))
    q = np.linalg.qr(cut(t.a) @ cut(signs))[0]
    u, s, vt = np.linalg.svd(cut(q.T) @ cut(t.a), full_matrices=False)
    t.u[:], t.s[:], t.v[:] = q @ u[:, : t.k], s[: t.k], vt[: t.k].T
"""


def test_the_probe_passes_a_rough_kernel_with_no_rounds(shipped):
    (shipped.folder / "rough.py").write_text(ROUGH)
    axes = "m=8,39,40,200 n=8,40,200 k=1,2,8 iters=0 extra=0,3"
    results = shipped.json(f"check svd/rough {axes} --load rough.py")
    assert [r["status"] for r in results] == ["pass"] * 72


def test_any_rounds_and_width_pass_on_any_spectrum(shipped):
    axes = f"m=45 n=70 k=1,9 spectrum={','.join(SPECTRA)},diagonal iters=0,1,6 extra=0,2,40"
    assert {r["status"] for r in shipped.json(f"check svd/cpu {axes}")} == {"pass"}


def test_rounds_set_by_hand_need_not_converge(kzoo):
    results = kzoo.json("check svd/cpu m=200 n=200 k=16 extra=2 iters=0,1,4")
    assert all("not enforced" in r["detail"] for r in results)
    none, one, four = (r["metrics"]["residual_ratio"] for r in results)
    assert none > 1.05 > one > four > 1


def test_rounds_and_vectors_set_by_hand_count_as_work(shipped):
    results = shipped.json("check svd/cpu m=20 n=10 k=4 iters=auto,3 extra=auto,99")
    assert sorted(r["flops"] // (2 * 20 * 10) for r in results) == [4, 10, 4 * 8, 10 * 8]


@pytest.mark.parametrize(
    ("axes", "words"),
    [
        ("k=0", "takes 1 to"),
        ("k=-1", "takes 1 to"),
        ("m=9 n=7 k=8", "min(m, n) = 7"),
        ("scale=1e13", "1e+12"),
    ],
)
def test_bad_input_names_the_limit(kzoo, axes, words):
    assert words in kzoo.run(f"check svd {axes}", status=2).stderr


def test_the_workspace_grows_with_the_sides_and_not_the_area(shipped):
    small, large = (shipped.one(f"check svd/cpu m={n} n={n} k=4") for n in (256, 1024))
    assert large["workspace_bytes"] <= 4 * small["workspace_bytes"]


@pytest.mark.parametrize("program", ["kzoo", "programs/svd_call"])
def test_no_numerical_library_is_linked(program):
    linked = subprocess.run(["ldd", BUILD / program], capture_output=True, text=True, check=True)
    assert "libc.so" in linked.stdout
    assert not re.search("blas|lapack|cusolver", linked.stdout)


ZEROS = """
#include "svd.h"
#include <string.h>
static kz_status run(const kz_svd_args *args, const kz_context *context) {
    memset(args->u, 0, sizeof(float) * args->m * args->k);
    memset(args->s, 0, sizeof(float) * args->k);
    memset(args->v, 0, sizeof(float) * args->n * args->k);
    return KZ_OK;
}
KZ_VARIANT(svd, zeros_peer, .role = KZ_PEER, .idea = "wrong", .run = run, .excused = true);
KZ_VARIANT(svd, zeros_other, .role = KZ_PEER, .idea = "wrong", .run = run);
KZ_VARIANT(svd, zeros_tuned, .role = KZ_TUNED, .idea = "wrong", .run = run);
"""


@pytest.mark.parametrize(
    ("axes", "verdict"),
    [
        ("k=65 spectrum=slow", "fail"),
        ("k=34 spectrum=fast", "fail"),
        ("k=35 spectrum=fast", "skip"),
        ("k=35 spectrum=fast extra=15", "fail"),
        ("k=5 spectrum=lowrank", "skip"),
        ("k=5 spectrum=nan", "skip"),
    ],
)
def test_only_a_peer_that_says_so_is_excused_and_only_on_a_hard_matrix(shipped, axes, verdict):
    (shipped.folder / "zeros.c").write_text(ZEROS)
    results = shipped.by_variant(f"bench svd/zeros_* m=140 n=100 {axes} --load zeros.c", status=1)
    peer = results["zeros_peer"]
    assert (peer["status"], results["zeros_tuned"]["status"]) == (verdict, "fail")
    assert results["zeros_other"]["status"] == "fail"
    assert peer["median_us"] is None and re.search("not orthonormal|yet s", peer["detail"])
    assert ("this peer cannot do" in peer["detail"]) == (verdict == "skip")


def test_a_program_calls_it():
    assert call("cpu", "f32") == pytest.approx([300, 200, 0], abs=3e-3)


@needs_gnuplot
def test_the_report_draws_the_residual_against_time(shipped):
    def words(line):
        return set(Site(shipped, f"bench svd {line} --report").words("*.residual.svg"))

    assert words("m=60 n=50 k=4 spectrum=zero") == set()
    shown = words("m=60,70 n=50 k=4 iters=3,7,auto")
    assert {"cpu", "m=60 n=50 k=4", "m=70 n=50 k=4", "3", "7", "auto"} <= shown


@pytest.mark.gpu
def test_random_shapes_pass_on_the_gpu(gpu):
    for case in random_cases(8, 400):
        assert [r["status"] for r in gpu.json(f"check {OURS} {case}")] == ["pass"] * 9


@pytest.mark.gpu
def test_any_rounds_and_width_pass_on_the_gpu(gpu):
    axes = f"m=45 n=70 k=1,9 spectrum={','.join(SPECTRA)},diagonal iters=0,1,6 extra=0,2,40"
    assert {r["status"] for r in gpu.json(f"check {OURS} {axes}")} == {"pass"}


@pytest.mark.gpu
def test_panels_too_wide_for_shared_memory_pass(gpu):
    results = gpu.json("check svd/f32 svd/tf32 m=700 n=600 k=129,256,600 spectrum=fast,lowrank")
    assert {r["status"] for r in results} == {"pass"}


@pytest.mark.gpu
@pytest.mark.parametrize("shape", ["m=60000 n=200", "m=200 n=60000"])
def test_long_sums_keep_their_accuracy(gpu, shape):
    results = gpu.json(f"check {OURS} {shape} k=8 spectrum=lowrank")
    assert [r["status"] for r in results] == ["pass"] * 3


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "epsilon"), [("f32", 1e-5), ("tf32", 2e-3)])
def test_a_call_is_captured_in_a_graph(precision, epsilon):
    assert call("gpu", precision) == pytest.approx([300, 200, 0], abs=300 * epsilon)


@pytest.mark.gpu
def test_tf32_is_as_accurate_as_the_peer_in_a_fraction_of_its_workspace(gpu):
    results = gpu.by_variant("check svd/tf32 svd/cusolver m=4096 n=4096 k=64")
    ours, peer = (results[name]["metrics"]["residual_ratio"] for name in ("tf32", "cusolver"))
    assert ours == pytest.approx(peer, rel=0.002)
    assert results["tf32"]["workspace_bytes"] < 4096 * 4096 * 4 / 3
