"""--input: the cases that follow from a user's files, and what the ops make of the data."""

import itertools
import json
import shlex

import pytest
from arrays import dumped, inputs, normal, np, refusal


def params(kzoo, line, **arrays):
    return kzoo.one(f"check {line} {inputs(kzoo, **arrays)}")["params"]


def zeros(*shape, dtype="u1"):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("line", "arrays", "want"),
    [
        ("swiglu_fwd/cpu", {"b": normal(3, 7)}, {"rows": 3, "cols": 7, "dtype": "f32"}),
        ("swiglu_fwd/cpu", {"a": normal(0, 7, dtype="f2")}, {"rows": 0, "dtype": "f16"}),
        ("swiglu_bwd/cpu", {"dc": normal(3, 7, dtype="f8")}, {"dtype": "f32"}),
        ("swiglu_fwd/cpu", {"a": normal(1, 2, dtype="f2"), "b": normal(1, 2)}, {"dtype": "f32"}),
        ("swiglu_fwd/cpu dtype=bf16 pad=3 layout=packed", {"a": normal(3, 7)}, {"dtype": "bf16"}),
        ("tree_pack/cpu", {"bins": zeros(5, 90)}, {"columns": 5, "rows": 90}),
        ("tree_histogram/cpu", {"bins": zeros(90, 32)}, {"columns": 32, "rows": 90}),
        ("tree_histogram/cpu columns=20", {"bins": zeros(90, 32)}, {"columns": 20}),
        ("tree_histogram/cpu", {"gradients": normal(9, 2)}, {"values": "f32", "range": None}),
        ("tree_histogram/cpu", {"gradients": zeros(9, 2, dtype="i2")}, {"values": "q16"}),
        ("tree_histogram/cpu", {"gradients": zeros(9, 2, dtype="i8")}, {"values": "q31"}),
        ("tree_add/cpu", {"scores": normal(12), "bins": zeros(2, 9)}, {"rows": 9, "spare": 3}),
        ("tree_add/cpu rows=5", {"node_values": normal(15)}, {"nodes": 15, "depth": 6}),
        ("replay_append/cpu capacity=9", {"obs": zeros(4, 6)}, {"obs_type": "u8", "obs_size": 6}),
        ("replay_sample/cpu capacity=9", {"head": np.array([0, 5, 7, 0])}, {"head": "device"}),
        ("hs_update/cpu d_size=2", {"x_pulses": zeros(3, 2, 5)}, {"batch": 3, "bl": 63}),
        ("hs_update/cpu", {"slope_up": zeros(3, 5)}, {"model": "linear", "x_size": 5}),
        ("ledger/cpu", {"ring": zeros(50), "amounts": zeros(4)}, {"capacity": 50, "batch": 4}),
    ],
)
def test_axes_follow_from_the_files(kzoo, line, arrays, want):
    assert want.items() <= params(kzoo, line, **arrays).items()


def test_other_axes_are_swept_and_other_ops_left_out(kzoo):
    given = inputs(kzoo, dc=normal(3, 7))
    results = kzoo.json(f"check '*/cpu' dtype=f32,f16 offset=0,1 {given}")
    assert {result["op"] for result in results} == {"swiglu_bwd"}
    assert len(results) == 4
    assert len({result["params"]["input_hash"] for result in results}) == 2


@pytest.mark.parametrize(
    ("line", "arrays", "words"),
    [
        (
            "swiglu",
            {"a": normal(3, 7), "b": normal(3, 8)},
            "b.npy: its shape is [3, 8], but `b` of swiglu_fwd must have 7 in dimension 1; "
            "cols=7 follows from a.npy",
        ),
        ("swiglu rows=3,4", {"a": normal(3, 7)}, "must have 4 in dimension 0; rows=4 was given"),
        ("tree_quantize", {"gradients": normal(9, 3)}, "must have 2 in dimension 1"),
        ("tree_histogram", {"bins": zeros(90, 28)}, "can have 32 there, not 28"),
        ("svd", {"a": normal(0, 7)}, "can have 1 there, not 0"),
        ("svd", {"a": normal(5, 7)}, "k is 32, and must be from 1 to min(m, n) = 5"),
        ("svd", {"u": normal(5, 7)}, "u.npy: `u` is an output of svd"),
        ("hs_pulses", {"xx": normal(5, 7)}, "unknown input buffer 'xx'; nearest: x, d"),
        ("hs_update", {"w_read": normal(5, 7)}, "has `w_read` only if you set write_noise"),
        ("svd swiglu k=1", {"dc": normal(5, 7)}, "no case with the axes that you gave has `dc`"),
        ("svd --suite edge", {"a": normal(5, 7)}, "--suite contradicts --input"),
        ("svd --input a=other.npy", {"a": normal(5, 7)}, "--input gives `a` twice"),
        ("svd --input a.npy", {}, "--input takes BUFFER=FILE"),
    ],
)
def test_files_that_fit_no_case_are_refused(kzoo, line, arrays, words):
    assert words in refusal(kzoo, f"bench {line} {inputs(kzoo, **arrays)}")


@pytest.mark.parametrize(
    ("line", "buffer", "values", "words"),
    [
        ("tree_pack bin_count=7", "bins", [[0, 1], [7, 9]], "bins[1, 0] is 7, but bin_count is 7"),
        ("tree_leaf_sums", "partition", [0, 3, 4], "partition[1] is 3, but there are 3 rows"),
        ("tree_histogram rows=9", "segments", [[0, 5], [4, 2]], "segments[1] overlaps segments[0]"),
        ("tree_partition rows=9", "segments", [[0, 5], [5, 5]], "segments[1] ends at 10, past"),
        ("tree_partition rows=9", "split_columns", [0, 28], "split_columns[1] is 28, but there"),
        ("tree_add rows=9", "children", [[1, 1], [1, 2]], "children[1, 1] is 2, but there are 2"),
        ("replay_prioritize capacity=9", "slots", [8, 9, -1], "slots[1] is 9, outside a ring"),
        ("replay_append capacity=9", "head", [9, 0, 0, 0], "the head's cursor is 9"),
        ("swiglu_fwd", "b", [[0, np.inf]], "b[0, 1] is infinite"),
        ("swiglu_bwd", "dc", [[3e38] * 40], "(dc b)[0, "),
        ("hs_pulses", "x", [[0, np.inf]], "x[0, 1] is inf"),
    ],
)
def test_an_op_names_the_first_offender_before_anything_runs(kzoo, line, buffer, values, words):
    said = refusal(kzoo, f"bench {line} {inputs(kzoo, **{buffer: np.array(values)})}")
    assert words in said and f"{buffer}.npy" in said


def test_a_right_variant_passes_on_the_extremes_that_are_admitted(kzoo):
    values = [0, 1, -1, 3e38, -3e38, 1e30, -1e19, 1e-45, -100, 100, np.inf, -np.inf, np.nan]
    a, b, dc = np.array(list(itertools.product(values, repeat=3))).T
    kept = ~(np.isinf(b) | np.isinf(dc))
    kept[kept] = ~(abs(b[kept] * dc[kept]) > 3.4e38)
    given = inputs(kzoo, a=a[None, kept], b=b[None, kept], dc=dc[None, kept])
    assert len(kzoo.json(f"check swiglu/cpu {given}")) == 3


def test_the_sum_tree_follows_the_priorities_unless_it_is_given(kzoo):
    given = inputs(kzoo, priorities=np.arange(100))
    kzoo.run(f"check replay_prioritize/cpu replay_sample_prioritized/cpu {given} --dump out")
    tree = dumped(kzoo, "replay_sample_prioritized/cpu", "tree")
    assert tree.sum() == 4950
    tree[0] += 1
    assert "tree[0] is 497, but" in refusal(kzoo, f"check replay {given} {inputs(kzoo, tree=tree)}")


def test_generated_cells_agree_with_a_users_limit(kzoo):
    given = inputs(kzoo, w_min=np.array([[2, 0, -1e-3]], "f4"))
    kzoo.run(f"check hs_update/cpu model=linear batch=2 {given} --dump out")
    w_min, w_max, step, slope = (
        dumped(kzoo, "hs_update/cpu", name) for name in ("w_min", "w_max", "step_up", "slope_up")
    )
    assert (w_min <= w_max).all() and (step + slope * w_max >= 0).all()


def test_the_svd_is_judged_by_the_values_of_the_users_matrix(kzoo):
    matrix = normal(300, 260) * (1 / np.arange(1, 261, dtype="f4"))
    line = f"check svd/cpu svd/inflated k=8 spectrum=fast,zero {inputs(kzoo, a=matrix)} --dump out"
    right, wrong = sorted(kzoo.json(line, status=1), key=lambda result: result["variant"])
    sigma = np.linalg.svd(matrix.astype("f8"), compute_uv=False)
    assert right["status"] == "pass"
    assert np.allclose(dumped(kzoo, "svd/cpu", "s"), sigma[:8], rtol=1e-3)
    assert f"want {sigma[0]:.7g}" in wrong["detail"]
    assert right["params"]["spectrum"] is None and "spectrum=" not in wrong["detail"]
    assert "spectrum is ignored" in kzoo.run(line, status=1).stderr


def test_the_hash_is_of_the_values_alone(kzoo):
    a, b = normal(3, 7), normal(3, 7, seed=1)
    line = "swiglu_fwd/cpu"
    first = params(kzoo, line, a=a, b=b)
    assert params(kzoo, line, b=b, a=np.asfortranarray(a.astype(">f8"))) == first
    assert params(kzoo, line, a=b, b=a) != first
    a[2, 6] = np.nextafter(a[2, 6], np.float32(9))
    assert params(kzoo, line, a=a, b=b) != first


def test_histories_stay_apart_and_survive_a_new_axis(kzoo):
    line = f"bench svd/cpu m=9 n=8 k=2 {inputs(kzoo, a=normal(9, 8))}"
    own = kzoo.one(line)
    assert own["median_us"] > 0
    kzoo.sql("UPDATE point SET params = json_remove(params, '$.offset')")
    kzoo.run(line.replace("bench", "check"), "--db", kzoo.db)
    generated = kzoo.one("check svd/cpu m=9 n=8 k=2 --db", kzoo.db)
    assert "input_hash" not in generated["params"]
    stored = kzoo.sql("SELECT params, count(*) AS n FROM results GROUP BY params ORDER BY n")
    assert [(json.loads(row["params"]), row["n"]) for row in stored] == [
        (generated["params"], 1),
        (own["params"], 2),
    ]


@pytest.mark.parametrize("command", ["check", "bench"])
def test_a_cached_result_fails_though_every_input_is_the_users(kzoo, command):
    given = inputs(kzoo, a=normal(4, 50), b=normal(4, 50, seed=1))
    assert "new inputs" in kzoo.one(f"{command} swiglu_fwd/cached {given}", status=1)["detail"]


def test_the_command_that_repeats_a_failure_has_its_files(kzoo):
    np.save(kzoo.folder / "it's a.npy", normal(4, 50))
    line = f"check swiglu_fwd/zeros swiglu_bwd/cpu {inputs(kzoo, dc=normal(4, 50))} --input"
    results = kzoo.json(line, "a=it's a.npy", status=1)
    (failure,) = (result for result in results if result["status"] == "fail")
    again = kzoo.one("", *shlex.split(failure["detail"].split("repeat: ")[1])[1:], status=1)
    assert (again["detail"], again["params"]) == (failure["detail"], failure["params"])


def test_a_file_that_changes_during_the_run_is_refused(kzoo):
    line = "tree_add/cpu rows=9 --dump out"
    kzoo.run(f"check {line}")
    done = kzoo.run(f"bench {line} --input scores=out/tree_add/cpu/scores.npy", status=2)
    assert "a file has changed" in done.stderr and kzoo.sql("SELECT * FROM results") == []


def test_list_shows_the_buffers(kzoo):
    assert "a in f32 [1024, 1024] u out f32 [1024, 32]" in " ".join(
        kzoo.run("list svd").stdout.split()
    )


def test_profile_takes_inputs_and_dumps(kzoo):
    a = normal(3, 7)
    kzoo.run(f"profile swiglu_fwd/cpu {inputs(kzoo, a=a, b=a)} --dump out")
    assert np.allclose(dumped(kzoo, "swiglu_fwd/cpu", "c"), a * a / (1 + np.exp(-a)), rtol=1e-5)


@pytest.mark.gpu
def test_a_gpu_gets_the_users_data_and_dumps_its_outputs(gpu):
    a = normal(33, 1025)
    gpu.run(f"bench swiglu_fwd/naive swiglu_fwd/vector pad=3 {inputs(gpu, a=a, b=a)} --dump out")
    for variant in ("naive", "vector"):
        got = dumped(gpu, f"swiglu_fwd/{variant}", "c")
        assert np.allclose(got, a * a / (1 + np.exp(-a)), rtol=1e-4)


@pytest.mark.parametrize(("entry", "fits"), [(3e38, 0), (1e-43, 0), (1e36, 1), (1e-36, 1), (0, 1)])
def test_singular_values_must_fit_float32(kzoo, entry, fits):
    line = f"check svd/cpu k=3 {inputs(kzoo, a=np.full((8, 8), entry, 'f4'))}"
    assert ("outside float32's normal range" in kzoo.run(line, status=2 - 2 * fits).stderr) != fits
