"""--dump: which launches are written, and that they can be fed back."""

import pytest
from arrays import dumped, np

from harness import SMALL

CASES = [
    "swiglu_fwd rows=3 cols=40 values=hard layout=packed pad=1",
    "swiglu_bwd rows=3 cols=40 dtype=f16",
    "swiglu_quant rows=3 cols=140 layout=interleaved transposed=1",
    "svd m=20 n=9 k=3",
    "replay_append capacity=9 batch=4 head=device",
    "replay_sample capacity=9 batch=4 obs_type=u8",
    "replay_prioritize capacity=99 batch=4",
    "replay_sample_prioritized capacity=99 batch=4 head=device",
    "tree_quantize rows=9 values=q16",
    "tree_pack rows=9 columns=3",
    "tree_histogram rows=99 columns=3 nodes=2 order=split values=f32",
    "tree_leaf_sums rows=99 nodes=3 cover=ragged",
    "tree_partition rows=99 columns=3 nodes=2",
    "tree_copy rows=9",
    "tree_add rows=9 columns=3 shape=chain depth=4 spare=2",
    "tree_bin rows=9 columns=3 bin_count=5 missing=0.2",
    "tree_split nodes=2 columns=3 bin_count=5",
    "tree_grow rows=99 columns=3 depth=2",
    "tree_round rows=99 columns=3 depth=2 weighted=1",
    "hs_pulses x_size=5 d_size=3 batch=2 bl=40",
    "hs_update x_size=5 d_size=3 batch=2 bl=40 model=linear write_noise=1",
]
OUTPUTS = {
    "swiglu_fwd": "c",
    "swiglu_bwd": "da db",
    "swiglu_quant": "codes scales",
    "svd": "u s v rounds error",
    "replay_sample": "slots obs next_obs action reward terminated truncated",
    "replay_sample_prioritized": "slots obs next_obs action reward terminated truncated "
    "probabilities",
    "tree_quantize": "quantized exponents nonfinite",
    "tree_pack": "packed",
    "tree_histogram": "histogram",
    "tree_leaf_sums": "sums",
    "tree_partition": "partitioned left_counts",
    "tree_copy": "target",
    "tree_bin": "bins",
    "tree_split": "split_columns masks gains child_sums",
    "tree_grow": "split_columns masks children node_values gains sums",
    "tree_round": "split_columns masks children node_values gains sums exponents bad_row",
    "hs_pulses": "x_pulses d_pulses",
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def supplying(folder, op):
    """A buffer that is both input and output has two files, and its `before` sorts first."""
    files = {}
    for path in sorted(folder.iterdir()):
        files.setdefault(path.name.split(".")[0], path)
    outputs = OUTPUTS.get(op, "").split()
    return [f"--input={name}={path}" for name, path in files.items() if name not in outputs]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split()[0])
def test_a_dump_fed_back_repeats_the_case(kzoo, case):
    op, axes = case.split(" ", 1)
    first = kzoo.one(f"check {op}/cpu {axes} --dump one")
    folder = kzoo.folder / "one" / op / "cpu"
    for path in folder.iterdir():
        np.load(path)
    again = kzoo.one(f"check {op}/cpu {axes} --dump two", *supplying(folder, op))
    assert contents(kzoo.folder / "two" / op / "cpu") == contents(folder)
    assert again["params"]["input_hash"] and again["bytes"] == first["bytes"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split()[0])
def test_each_input_may_be_given_alone(shipped, case):
    op, axes = case.split(" ", 1)
    shipped.run(f"check {op}/cpu {axes} --dump one")
    for option in supplying(shipped.folder / "one" / op / "cpu", op):
        assert shipped.one(f"check {op}/cpu {axes}", option)["status"] == "pass"


def test_bf16_opens_as_float32_and_comes_back_as_bf16(kzoo):
    kzoo.run("check swiglu_fwd/cpu rows=3 cols=40 --dump out")
    a, b, c = (dumped(kzoo, "swiglu_fwd/cpu", name) for name in "abc")
    assert c.dtype == "f4" and np.allclose(c, a * b / (1 + np.exp(-a)), rtol=2**-8)
    result = kzoo.one("check swiglu_fwd/cpu --input a=out/swiglu_fwd/cpu/a.npy")
    assert result["params"]["dtype"] == "bf16"


def test_an_in_out_buffer_is_written_before_and_after(kzoo):
    kzoo.run("bench ledger/cpu capacity=9 batch=2 cursor=3 --dump out")
    before, after = (dumped(kzoo, "ledger/cpu", name) for name in ("ring.before", "ring"))
    assert list(np.flatnonzero(before != after)) == [3, 4]


def test_among_many_cases_only_a_variants_first_failure_is_written(kzoo):
    line = "check swiglu_fwd/cpu swiglu_fwd/zeros swiglu_fwd/crash rows=2,3 cols=50 dtype=f32"
    kzoo.run(f"{line} --dump out", status=1)
    folder = kzoo.folder / "out" / "swiglu_fwd"
    assert sorted(path.name for path in folder.iterdir()) == ["crash", "zeros"]
    assert np.array_equal(dumped(kzoo, "swiglu_fwd/zeros", "c"), np.zeros((2, 50)))
    inputs = contents(folder / "zeros")
    del inputs["c.npy"]
    assert contents(folder / "crash") == inputs


def is_wrong(kzoo, variant):
    a, b, c = (dumped(kzoo, f"swiglu_fwd/{variant}", name).astype("f8") for name in "abc")
    return not np.allclose(c, a * b / (1 + np.exp(-a)), rtol=1e-5)


@pytest.mark.parametrize(
    ("command", "variant"),
    [("check", "one_wrong"), ("check", "cached"), ("bench", "cached"), ("bench", "one_bad_sample")],
)
def test_it_is_the_failing_launch_that_is_written(kzoo, command, variant):
    kzoo.run(f"{command} swiglu_fwd/cpu swiglu_fwd/{variant} {SMALL} --dump out", status=1)
    assert is_wrong(kzoo, variant) and not is_wrong(kzoo, "cpu")


def test_new_inputs_that_come_back_are_followed_by_others(kzoo):
    kzoo.run(f"check swiglu_fwd/cached {SMALL} --dump out", status=1)
    given = supplying(kzoo.folder / "out/swiglu_fwd/cached", "swiglu_fwd")
    assert "new inputs" in kzoo.one("check swiglu_fwd/cached", *given, status=1)["detail"]


def test_a_crash_leaves_no_outputs_of_an_earlier_launch(kzoo):
    kzoo.run(f"bench swiglu_fwd/late_crash {SMALL} --dump out", status=1)
    assert sorted(contents(kzoo.folder / "out/swiglu_fwd/late_crash")) == ["a.npy", "b.npy"]


def test_knob_settings_get_a_folder_each(kzoo):
    kzoo.run("check ledger/sleepy batch=1 sleepy.us=100,200 --dump", "it's out")
    folders = sorted(path.name for path in (kzoo.folder / "it's out/ledger").iterdir())
    assert folders == ["sleepy.us=100", "sleepy.us=200"]


def test_a_folder_that_cannot_be_written_is_refused_at_once(kzoo):
    (kzoo.folder / "file").write_text("kept")
    done = kzoo.run(f"bench swiglu_fwd/cpu {SMALL} --dump file", status=3)
    assert "cannot dump into file: Not a directory" in done.stderr and done.stdout == ""
    assert (kzoo.folder / "file").read_text() == "kept"
