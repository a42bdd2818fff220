"""The truncated SVD."""

import random
import re
import subprocess

import pytest
from arrays import dumped, inputs, normal, np
from sites import Site, needs_gnuplot

from harness import BUILD

SPECTRA = ["slow", "fast", "gaussian", "lowrank", "repeated", "zero", "close", "counting"]
HARD = "spiked,hidden,clustered,random"
PLAIN = "dtype=f32 scaling=matrix batch=1 tolerance=0.1 pad=0"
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
    ("no_rounds m=300 n=300 k=16", "it has not converged"),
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
    ("until_still m=300 n=300 k=2 spectrum=hidden tolerance=0.01", "want 1.015"),
    ("ignores_tolerance m=150 n=120 k=12 spectrum=gaussian tolerance=0.001", "not converged"),
    (
        "ignores_tolerance m=150 n=120 k=2 extra=2 spectrum=hidden tolerance=0.001",
        "not converged",
    ),
    ("low_cap m=60 n=50 k=2 spectrum=repeated tolerance=0.001", "gave up after 8 rounds"),
    ("boasts m=150 n=120 k=12 spectrum=gaussian", "`error` is"),
    ("counts_passes m=40 n=30 k=5 iters=1", "`rounds` is 4"),
    ("dense_batch m=40 n=30 k=5 batch=2 pad=1", "matrix 1: "),
    ("reports_first m=40 n=30 k=5 batch=3", "matrix 1: `rounds` and `error` are written for"),
    ("nan_spreads m=40 n=30 k=5 batch=3 spectrum=nan", "s is not finite"),
    ("one_scale m=130 n=140 k=2 dtype=f8_e4m3 scaling=block spectrum=counting", "the residual is"),
]


@pytest.mark.parametrize(("line", "words"), FAULTS + SUBTLE_FAULTS)
def test_a_wrong_variant_is_caught_and_explained(kzoo, line, words):
    assert words in kzoo.one(f"check svd/{line}", status=1)["detail"]


@pytest.mark.parametrize("variant", sorted({line.split()[0] for line, _ in FAULTS}))
@pytest.mark.parametrize("kzoo", ["plain"], indirect=True)
def test_the_edge_suite_catches_it_too(kzoo, variant):
    results = kzoo.json(f"check svd/{variant} {PLAIN} --suite edge", status=1)
    assert {r["status"] for r in results} <= {"pass", "fail"}


def test_a_few_values_above_a_flat_floor_are_found(shipped):
    line = "check svd/cpu svd/fixed_rounds m=1k n=1k k=2 spectrum=hidden"
    results = shipped.by_variant(line, status=1)
    assert (results["cpu"]["status"], results["fixed_rounds"]["status"]) == ("pass", "fail")


def test_hard_spectra_pass_at_any_tolerance(shipped):
    axes = f"m=90 n=70 k=1,6,30 spectrum={HARD} tolerance=0.1,0.002 extra=auto,0 batch=3"
    assert {r["status"] for r in shipped.json(f"check svd/cpu {axes}")} == {"pass"}


def test_a_filter_with_a_root_among_the_values_is_begun_again(kzoo):
    """With one vector to spare, a steep spectrum's early edges can lie above the k-th value."""
    result = kzoo.one("check svd/cpu m=13 n=22 k=4 spectrum=fast extra=1 batch=400")
    assert int(re.match(r"up to (\d+) rounds", result["detail"])[1]) < 40


def test_each_matrix_of_a_users_batch_converges_for_itself(kzoo):
    spectra = [0.5 ** np.arange(80), np.r_[1.2, np.ones(79)], np.full(80, np.nan), np.zeros(80)]
    batch = np.stack([np.diag(values) for values in spectra]).astype("f2")
    result = kzoo.one(f"check svd/cpu k=2 tolerance=0.01 {inputs(kzoo, a=batch)} --dump out")
    assert (result["params"]["batch"], result["params"]["dtype"]) == (4, "f16")
    s, rounds, error = (dumped(kzoo, "svd/cpu", name) for name in ("s", "rounds", "error"))
    assert np.allclose(s, [[1, 0.5], [1.2, 1], [np.nan] * 2, [0, 0]], atol=0.01, equal_nan=True)
    assert 0 < rounds[0] < rounds[1]
    assert list(np.isnan(error)) == [False, False, True, False]


def test_a_users_scales_say_what_they_cover(kzoo):
    a, scales = np.eye(130, 140, dtype="f4"), np.array([[2, 0], [0, 5]], "f4")
    line = "check svd/cpu k=3 dtype=f8_e4m3 --dump out"
    assert kzoo.one(f"{line} {inputs(kzoo, a=a, scales=scales)}")["params"]["scaling"] == "block"
    assert np.allclose(dumped(kzoo, "svd/cpu", "s"), [5, 5, 2], atol=0.2)
    kzoo.one(f"{line} {inputs(kzoo, a=a)}")
    assert np.allclose(dumped(kzoo, "svd/cpu", "s"), 1)


def test_a_large_narrow_matrix_is_judged_by_its_own_values(shipped):
    """A generated one is close to its spectrum, and a user's has nothing to do with it."""
    line = "check svd/cpu svd/inflated k=4 dtype=bf16"
    for source in ("m=300 n=260", inputs(shipped, a=normal(300, 260) / np.arange(1, 261))):
        results = shipped.by_variant(f"{line} {source}", status=1)
        assert (results["cpu"]["status"], results["inflated"]["status"]) == ("pass", "fail")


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
        ("tolerance=0.5", "0.1"),
        ("batch=0", "takes 1 to"),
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


# The start of a variant that hands its work to libkzoo.
WRAPPER = """
#include "svd.h"
static int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    int64_t bytes = -1;
    kz_svd_workspace(args, context, &bytes);
    return bytes;
}
"""

HASTY = """
static kz_status run(const kz_svd_args *args, const kz_context *context) {
    kz_svd_args fixed = *args;
    fixed.iters = 4;
    return kz_svd(&fixed, context);
}
KZ_VARIANT(svd, hasty, .role = KZ_PEER, .run = run, .workspace = workspace, .excused = true);
"""


def test_a_peer_gets_a_time_only_at_the_accuracy_asked_for(shipped):
    (shipped.folder / "hasty.c").write_text(WRAPPER + HASTY)
    line = "bench svd/hasty m=150 n=120 k=12 spectrum=gaussian tolerance=0.1,0.001 --load hasty.c"
    loose, tight = shipped.json(line)
    assert loose["median_us"] > 0 and tight["median_us"] is None
    assert "cannot do this accuracy in its fixed rounds" in tight["detail"]


RELEASED = """
static kz_status run(const kz_svd_args *args, const kz_context *context) {
    kz_svd_args known = {sizeof known, args->m, args->n, args->k, &args->a[0], args->u, args->s,
                         args->v, args->iters, args->extra};
    return args->iters < KZ_SVD_AUTO || args->extra < KZ_SVD_AUTO ? KZ_FAILED
           : kz_svd(&known, context);
}
KZ_VARIANT(svd, released, .role = KZ_TUNED, .run = run, .workspace = workspace,
           .deterministic = true);
"""


def test_a_variant_sees_the_cases_numbers_and_need_not_report(shipped):
    (shipped.folder / "released.c").write_text(WRAPPER + RELEASED)
    results = shipped.json("check svd/released m=40 n=30 k=3 iters=auto,0,2 --load released.c")
    assert [r["status"] for r in results] == ["pass"] * 3
    assert not any("estimated" in (r["detail"] or "") for r in results)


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
def test_hard_spectra_pass_on_the_gpu(gpu):
    axes = f"m=1k n=900 k=2,40 spectrum={HARD} tolerance=0.1,0.002 batch=3"
    assert {r["status"] for r in gpu.json(f"check svd/f32 svd/tf32 {axes}")} == {"pass"}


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
def test_tf32_is_as_accurate_as_the_peer_in_less_workspace(gpu):
    results = gpu.by_variant("check svd/tf32 svd/cusolver m=4096 n=4096 k=64")
    ours, peer = (results[name]["metrics"]["residual_ratio"] for name in ("tf32", "cusolver"))
    assert ours == pytest.approx(peer, rel=0.002)
    assert results["tf32"]["workspace_bytes"] < 4096 * 4096 * (2 + 4 / 3)
