"""The tree ops: their edge cases catch wrong variants, and their costs are the least."""

import pytest

OPS = "quantize pack histogram leaf_sums partition copy add bin split grow round"
GPU_VARIANTS = {f"tree_{op}/naive" for op in OPS.split()} | {
    "tree_quantize/vector",
    "tree_pack/transpose",
    "tree_histogram/privatized",
    "tree_histogram/chunked",
    "tree_histogram/shared",
    "tree_histogram/hybrid",
    "tree_leaf_sums/gather",
    "tree_leaf_sums/cub",
    "tree_partition/ballot",
    "tree_partition/cub",
    "tree_copy/vector",
    "tree_copy/memcpy",
    "tree_add/shared",
    "tree_add/staged",
    "tree_bin/shared",
    "tree_split/warp",
    "tree_grow/fused",
    "tree_round/fused",
}

# A wrong variant, the buffer that shows it, and axes that every case which catches it must have.
FAULTS = [
    ("tree_quantize/ties_away", "quantized[", {"values": "q31"}),
    ("tree_quantize/by_log2f", "exponents[1]", {"range": "boundary"}),
    ("tree_quantize/no_flag", "nonfinite[0]", {"range": "nonfinite"}),
    ("tree_pack/no_padding", "still poisoned", {}),
    ("tree_copy/quiets_nan", "target[", {}),
    ("tree_histogram/wraps", "histogram[", {}),
    ("tree_histogram/no_flush", "histogram[", {"skew": "total", "values": "q31"}),
    ("tree_histogram/drops_row", "histogram[0, 0, ", {"values": "f32"}),
    ("tree_leaf_sums/unsigned_values", "sums[", {"values": "q16"}),
    ("tree_partition/unstable", "partitioned[", {}),
    ("tree_partition/skips_gaps", "still poisoned", {}),
    ("tree_partition/signed_bins", "bound 0", {"bin_count": 256}),
    ("tree_add/shallow", "scores[", {"shape": "chain"}),
    ("tree_quantize/misses_nan", "on a probe's inputs, nonfinite[0]", {"range": "nonfinite"}),
    ("tree_leaf_sums/identity_root", "sums[", {"order": "repeated"}),
    ("tree_add/flushes", "on a probe's inputs, scores[", {}),
]


@pytest.mark.parametrize(("variant", "detail", "axes"), FAULTS, ids=[f[0] for f in FAULTS])
def test_the_edge_cases_catch_a_wrong_variant(kzoo, variant, detail, axes):
    results = kzoo.json(f"check {variant}", status=1)
    assert {r["status"] for r in results} == {"pass", "fail"}
    for result in results:
        if result["status"] == "fail":
            assert detail in result["detail"]
            assert axes.items() <= result["params"].items()


@pytest.mark.parametrize("op", ["histogram", "leaf_sums", "partition"])
@pytest.mark.parametrize("field", ["begins", "counts"])
def test_a_segment_kept_in_16_bits_shows_on_two_long_nodes(shipped, op, field):
    results = shipped.json(f"check tree_{op}/narrow_{field} rows=1000,200001 nodes=2", status=1)
    assert [r["status"] for r in results] == ["pass", "fail"]


def test_a_float_bin_of_1024_rows_shows_a_dropped_one(kzoo):
    case = "rows=1024 columns=1 skew=total values=f32"
    results = kzoo.by_variant(f"check tree_histogram/drops_row tree_histogram/cpu {case}", status=1)
    assert results["drops_row"]["error_ratio"] > 2
    assert 0 < results["cpu"]["error_ratio"] <= 1


ONE_BIN = "columns=1 layout=column skew=total values=f32"


@pytest.mark.parametrize(
    ("case", "mutants"),
    [
        ("rows=11000000", "loses_last doubles_seam bf16_rows tf32_rows rounds_last fixed_rows"),
        ("rows=17000000", "loses_last doubles_seam"),
        ("rows=300000 nodes=2 order=repeated cover=ragged", "loses_last rounds_last"),
    ],
)
def test_a_probe_shows_one_spoiled_row_in_a_float_bin_of_any_size(shipped, case, mutants):
    names = " ".join(f"tree_histogram/{name}" for name in ["cpu", *mutants.split()])
    results = shipped.by_variant(f"check {names} {case} {ONE_BIN}", status=1)
    assert results["cpu"]["status"] == "pass"
    for name in mutants.split():
        assert results[name]["detail"].startswith("on a probe's inputs, histogram["), name


@pytest.mark.parametrize("op", ["tree_partition", "tree_add"])
def test_the_edge_cases_reach_the_first_bit_of_every_word_of_a_mask(shipped, op):
    results = shipped.json(f"check {op}/short_mask", status=1)
    failed = {r["params"]["bin_count"] for r in results if r["status"] == "fail"}
    assert failed >= set(range(33, 256, 32))


# The bytes that a kernel cannot avoid, on 6,400 rows of 28 columns.
TRAFFIC = [
    ("tree_quantize values=q16", 6400 * (8 + 4)),
    ("tree_histogram", 6400 * (4 + 8 + 28) + 28 * 256 * 16),
    ("tree_histogram nodes=0", 0),
    ("tree_histogram columns=0", 0),
    ("tree_histogram bin_count=1", 6400 * (4 + 8) + 28 * 16),
    ("tree_histogram range=zero", 6400 * 8 + 28 * 256 * 16),
    ("tree_leaf_sums cover=prefix order=repeated", 4800 * 4 + 2400 * 8 + 24),
    ("tree_partition", 6400 * 9 + 48),
    ("tree_partition nodes=0", 6400 * 8),
    ("tree_partition sides=left", 6400 * 8 + 12),
    ("tree_add nodes=1", 6400 * 8 + 48),
    ("tree_add shape=chain depth=20", 6400 * 9 + 3 * 48),
]


@pytest.mark.parametrize(("line", "least"), TRAFFIC)
def test_the_cost_leaves_out_what_no_kernel_need_read(shipped, line, least):
    assert shipped.one(f"check {line} rows=6400")["bytes"] == least


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tree_histogram bin_count=0", "bin_count"),
        ("tree_partition bin_count=257", "256"),
        ("tree_leaf_sums rows=4294967296", "4294967295"),
        ("tree_quantize values=f32", "q31"),
        ("tree_add columns=0", "columns"),
        ("tree_add depth=70", "set `nodes`"),
    ],
)
def test_impossible_cases_are_refused(kzoo, line, cause):
    assert cause in kzoo.run(f"check {line}", status=2).stderr


@pytest.mark.gpu
def test_every_gpu_variant_passes_the_edge_cases_that_it_supports(gpu):
    results = gpu.json("check tree --require-gpu")
    assert {r["status"] for r in results} == {"pass", "skip"}
    named = {f"{r['op']}/{r['variant']}": r for r in results if r["status"] == "pass"}
    too_large = {f"{r['op']}/{r['variant']}" for r in results if "shared m" in (r["detail"] or "")}
    assert named.keys() | too_large == GPU_VARIANTS


@pytest.mark.gpu
def test_workspaces_stay_within_8_bytes_a_row_and_a_few_histograms(gpu):
    rows, histogram = 200_000, 32 * 28 * 256 * 8
    primitives = " ".join(f"tree_{op}" for op in OPS.split()[:7])
    for result in gpu.json(f"check {primitives} rows={rows} nodes=32 order=split"):
        assert (result["workspace_bytes"] or 0) <= 8 * rows, result["variant"]
    result = gpu.one(f"check tree_histogram/chunked rows={rows} nodes=32 values=f32")
    assert 0 < result["workspace_bytes"] <= 8 * rows + 2 * histogram


def test_a_value_that_only_some_ops_of_the_family_have_selects_those(shipped):
    ops = {result["op"] for result in shipped.json("check tree values=f32 rows=5")}
    assert "tree_histogram" in ops and "tree_grow" not in ops
    assert "in tree_grow" in shipped.run("check tree tree_grow values=f32", status=2).stderr
    assert "unknown values" in shipped.run("check tree values=f33 rows=5", status=2).stderr
