"""Every mutant is caught, the allclose column is a measurement, and a survivor fails the run."""

import collections
import re
import shlex
import subprocess

import pytest
from loading import example, write

from harness import BUILD, BUILDS, ROOT, Kzoo, has_cuda


def by_name(rows):
    return {f"{row['op']}/{row['variant']}": row for row in rows}


def defined_in_the_zoo(suffix):
    return {
        f"{op}/{name}"
        for file in ROOT.glob(f"zoo/**/mutants/*{suffix}")
        for op, name in re.findall(r"^KZ_VARIANT\(\s*(\w+),\s*(\w+)", file.read_text(), re.M)
    }


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """One whole self-test of the shipped program."""
    program = Kzoo(BUILD / "kzoo", tmp_path_factory.mktemp("selftest"), hide_gpus=True)
    rows = by_name(program.json("selftest"))
    assert not program.db.exists()
    return rows


def test_every_mutant_of_every_op_is_caught(everything, shipped):
    assert everything.keys() >= defined_in_the_zoo(".c")
    assert len(everything) >= 60
    counts = collections.Counter(row["op"] for row in everything.values())
    assert all(counts[row["op"]] >= 4 for row in shipped.json("list"))
    for row in everything.values():
        assert (row["caught"], row["status"]) == (True, "fail"), row
        assert row["idea"] and row["cases"] >= 1
        assert None not in row["allclose_caught"].values(), "allclose rejects a right variant"


# The SVD's mutants take minutes under the sanitizers, so they go in parts.
PARTS = sorted(api.parent.name for api in ROOT.glob("zoo/*/api.c") if api.parent.name != "svd")
PARTS += [f"svd/[{letters}]*" for letters in ("a-e", "f-h", "i-m", "n", "o-z")]


@pytest.mark.parametrize("pattern", PARTS)
def test_the_sanitized_mutants_are_caught_on_another_seed(tmp_path, pattern):
    program = Kzoo(BUILDS["sanitized"] / "kzoo", tmp_path, hide_gpus=True)
    rows = program.json(f"selftest {pattern} --seed 2")
    assert {(row["status"], row["seed"]) for row in rows} == {("fail", 2)}


# A mutant, the check that catches it, and whether allclose does at 1e-4 and at 1e-2.
CATCHES = [
    ("swiglu_fwd/zeros", "bound", True, True),
    ("swiglu_fwd/one_in_a_million", "bound", True, True),
    ("swiglu_fwd/thread_a_column", "poison", True, True),
    ("swiglu_bwd/saved_sigmoid", "bound", True, True),
    ("swiglu_fwd/by_tanh", "bound", False, False),
    ("swiglu_fwd/skips_tail", "poison", False, False),
    ("swiglu_fwd/off_by_one", "guard", False, False),
    ("swiglu_fwd/fills_padding", "padding", False, False),
    ("swiglu_fwd/silu_in_place", "input", False, False),
    ("swiglu_fwd/cached", "new_inputs", False, False),
    ("swiglu_fwd/forgets_b", "new_inputs", False, False),
    ("swiglu_fwd/keeps_results", "cache", False, False),
    ("swiglu_fwd/keeps_repeats", "cache", False, False),
    ("tree_histogram/rare_race", "timed", False, False),
    ("swiglu_fwd/stale_counter", "relaunch", False, False),
    ("swiglu_fwd/unset_counter", "poison", False, False),
    ("tree_leaf_sums/accumulates", "poison", False, False),
    ("tree_histogram/any_order", "determinism", False, False),
    ("tree_histogram/float_sums", "exact", True, True),
    ("tree_add/overwrites", "exact", True, True),
    ("replay_sample_prioritized/float_division", "exact", False, False),
    ("svd/flipped", "property", True, True),
    ("svd/coarse", "property", False, False),
]


@pytest.mark.parametrize(("name", "check", "tight", "loose"), CATCHES, ids=[c[0] for c in CATCHES])
def test_it_says_how_each_was_caught(everything, name, check, tight, loose):
    assert everything[name]["check"] == check
    assert everything[name]["allclose_caught"] == {"1e-4": tight, "1e-2": loose}


def test_the_allclose_figure_is_the_least_tolerance(everything):
    # The largest singular value is 1, and this mutant gives 1.05.
    assert everything["svd/inflated"]["allclose_error"] == pytest.approx(0.05 / (1 + 1), rel=1e-4)
    assert everything["tree_copy/overruns"]["allclose_error"] == 0
    assert 0 < everything["swiglu_fwd/accumulates"]["allclose_error"] < 1e-6
    ordinary = everything["swiglu_fwd/zeros"]["allclose_params"]
    assert {"rows": 8, "cols": 14336, "dtype": "f32", "offset": 0}.items() <= ordinary.items()


@pytest.mark.parametrize("name", ["swiglu_fwd/skips_tail", "replay_append/wraps_late"])
def test_check_fails_first_on_the_same_case(everything, shipped, name):
    row = everything[name]
    checked = shipped.json(f"check {name}", status=1)
    assert [r["status"] for r in checked[: row["cases"]]] == [
        *["pass"] * (row["cases"] - 1),
        "fail",
    ]
    assert checked[row["cases"] - 1]["params"] == row["params"]
    _, *words = shlex.split(row["detail"].split("; repeat: ")[1])
    assert shipped.one("", *words, status=1)["detail"] == row["detail"]


def test_the_table_has_a_line_for_each_and_the_totals(shipped):
    table = shipped.run("selftest tree_copy").stdout
    assert re.search(r"mutant +caught by +1e-4 +1e-2 +on the case", table)
    assert re.search(r"^tree_copy +allclose on rows=\d+$", table, re.M)
    assert re.search(r"overruns +guard +missed +missed +rows=1 offset=0\n +copies whole", table)
    assert re.search(r"quiets_nan +exact +caught +caught +rows=", table)
    assert "\n5 caught, 0 survived, 0 skipped in " in table
    assert table.endswith("allclose missed 3 of 5 at 1e-4 and 3 of 5 at 1e-2\n")


def test_a_right_variant_with_the_role_survives(kzoo):
    rows = kzoo.by_variant("selftest ledger/aligned ledger/clobber", status=1)
    assert rows["clobber"]["caught"]
    survivor = rows["aligned"]
    assert (survivor["caught"], survivor["status"], survivor["check"]) == (False, "pass", None)
    passes = [r for r in kzoo.json("check ledger/aligned") if r["status"] == "pass"]
    assert survivor["cases"] == len(passes)
    table = kzoo.run("selftest ledger/aligned", status=1).stdout
    assert re.search(rf"aligned +SURVIVED +missed +missed +passed {len(passes)} cases", table)
    assert "0 caught, 1 survived, 0 skipped" in table


def test_a_mutant_that_is_only_skipped_is_not_caught(kzoo):
    names = "swiglu_fwd/loose swiglu_fwd/zeros"
    skipped = kzoo.by_variant(f"selftest {names}", status=1)["loose"]
    assert (skipped["caught"], skipped["status"], skipped["cases"]) == (False, "skip", 0)
    assert "has no bound" in skipped["detail"]
    assert skipped["allclose_caught"] == {"1e-4": None, "1e-2": None}
    assert "every case was skipped" in kzoo.run("selftest swiglu_fwd/loose", status=3).stderr


def test_crashes_hangs_and_refusals_are_caught_by_both(kzoo):
    checks = {"crash": "crash", "hang": "timeout", "refuse": "launch", "zeros": "bound"}
    names = " ".join(f"swiglu_fwd/{name}" for name in checks)
    rows = kzoo.by_variant(f"selftest {names} --timeout 2")
    assert {name: row["check"] for name, row in rows.items()} == checks
    assert all(row["allclose_caught"]["1e-2"] for row in rows.values())


# y = 1, within 0.005. The `cpu` variant gives CONTROL, and the mutant 1.008.
ONE = """
#include <kzoo/op.h>
typedef struct { size_t size; float *y; } kz_one_args;
static const kz_axis axes[] = {{0}};
static const char *const edge[] = {"offset=0,1", NULL};
static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"y", KZ_F32, KZ_SHAPE(1), KZ_OUT, KZ_BOUNDED});
}
static kz_cost cost(const kz_case *c) { return (kz_cost){4}; }
static kz_status generate(const kz_case *c, const kz_buffers *inputs) { return KZ_OK; }
static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    ((kz_one_args *)args)->y = kz_data(device, "y");
}
static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *e) {
    *(kz_bounded *)kz_data(&e->want, "y") = (kz_bounded){1, 0.005};
    return KZ_OK;
}
static kz_status cpu(const kz_one_args *a, const kz_context *c) { *a->y = CONTROL; return KZ_OK; }
static kz_status high(const kz_one_args *a, const kz_context *c) { *a->y = 1.008; return KZ_OK; }
KZ_OP(one, .family = "one", .summary = "y = 1", .axes = axes, .suites = {edge}, .layout = layout,
      .cost = cost, .generate = generate, .bind = bind, .reference = reference);
KZ_VARIANT(one, cpu, .role = KZ_CPU, .run = cpu);
KZ_VARIANT(one, high, .role = KZ_MUTANT, .run = high);
"""


@pytest.mark.parametrize(("control", "tight"), [("1", True), ("1.001", None)])
def test_a_tolerance_that_rejects_the_control_is_not_counted(shipped, control, tight):
    (shipped.folder / "one.c").write_text(ONE.replace("CONTROL", control))
    row = shipped.one("selftest one --load one.c")
    assert (row["check"], row["allclose_error"]) == ("bound", pytest.approx(0.004, rel=1e-4))
    assert row["allclose_caught"] == {"1e-4": tight, "1e-2": False}


def test_a_control_that_fails_proves_nothing(shipped):
    (shipped.folder / "one.c").write_text(ONE.replace("CONTROL", "2"))
    done = shipped.run("selftest one --load one.c", status=1)
    assert "the right variant of one fails too" in done.stderr


def test_wildcards_match_mutants_here(shipped):
    rows = shipped.json("selftest '*/skips_t*' tree_pack/no_padding")
    assert by_name(rows).keys() == {
        "swiglu_fwd/skips_tail",
        "tree_copy/skips_tail",
        "tree_pack/no_padding",
    }


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("swiglu_fwd/cpu", "swiglu_fwd/cpu is not a mutant"),
        ("swiglu_fwd/zeroes", "nearest: swiglu_fwd/zeros"),
        ("swigloo", "nearest: swiglu"),
        ("swiglu rows=4", "patterns, not axes or knobs"),
        ("--suite full", "selftest does not take --suite"),
        ("--seed -1", "--seed"),
    ],
)
def test_bad_input_is_refused(kzoo, line, words):
    assert words in kzoo.run(f"selftest {line}", status=2).stderr


def test_an_op_with_no_mutants_is_not_called_unknown(kzoo):
    write(kzoo.folder, "scale.c", example("extending.md", "scale.c"))
    refusal = kzoo.run("selftest scale --load scale.c", status=2).stderr
    assert "'scale' has no variant for this command" in refusal


def test_gpu_mutants_are_never_counted_without_a_gpu(shipped):
    assert "no GPU" in shipped.run("selftest --require-gpu", status=3).stderr
    if not has_cuda():
        pytest.skip("built without CUDA")
    done = shipped.run("selftest '*/gpu_*'", status=3)
    assert f"left out {len(defined_in_the_zoo('.cu'))} mutants for the GPU" in done.stderr
    rows = shipped.json("selftest swiglu_fwd/gpu_skips_tail swiglu_fwd/zeros", status=1)
    assert [row["status"] for row in rows] == ["skip", "fail"]


def test_mutants_stay_out_of_the_other_commands(shipped):
    for line in ("list", "list '*/*'", "check '*copy/*' rows=5", "bench tree_copy rows=5"):
        assert "mutant" not in {row["role"] for row in shipped.json(line)}
    assert "unknown variant" in shipped.run("list '*/skips_t*'", status=2).stderr


def test_mutants_stay_out_of_libkzoo():
    symbols = subprocess.check_output(["nm", BUILD / "libkzoo.a"], text=True).split()
    assert "kz_variant_tree_copy_cpu" in symbols
    names = defined_in_the_zoo(".c") | defined_in_the_zoo(".cu")
    assert not {f"kz_variant_{name.replace('/', '_')}" for name in names} & set(symbols)


@pytest.mark.gpu
def test_the_gpu_catches_the_same_things(tmp_path):
    program = Kzoo(BUILD / "kzoo", tmp_path, hide_gpus=False)
    rows = by_name(program.json("selftest --device 0"))
    assert rows.keys() >= defined_in_the_zoo(".cu")
    assert {row["status"] for row in rows.values()} == {"fail"}
    checks = {"skips_tail": "poison", "off_by_one": "guard", "silu_in_place": "input"}
    for name, check in checks.items():
        row = rows[f"swiglu_fwd/gpu_{name}"]
        assert (row["check"], row["allclose_caught"]["1e-4"]) == (check, False)
    assert rows["swiglu_fwd/gpu_one_in_a_million"]["allclose_caught"]["1e-4"] is True
    both = program.json("selftest '*fwd/*skips_tail' --require-gpu")
    assert [row["variant"] for row in both] == ["skips_tail", "gpu_skips_tail"]


@pytest.mark.gpu
def test_faults_for_the_sanitizer_give_the_right_output(gpu):
    names = "swiglu_fwd/gpu_uninitialised_read swiglu_fwd/gpu_shared_race"
    assert {row["status"] for row in gpu.json(f"selftest {names} --device 0", status=1)} == {"pass"}
