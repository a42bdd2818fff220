"""Right variants pass; wrong ones are caught, explained, and get no time."""

import shlex

import pytest

from harness import SMALL


def test_the_edge_cases_pass(kzoo):
    results = kzoo.json("check swiglu toy")
    assert {r["status"] for r in results} == {"pass"}
    assert {r["op"] for r in results} >= {"swiglu_fwd", "swiglu_bwd", "ledger"}
    assert "mutant" not in {r["role"] for r in results}
    assert not kzoo.db.exists(), "check stores nothing unless it is asked to"


@pytest.mark.parametrize("seed", [2, 3, 2**53 - 1])
def test_hard_values_pass_on_other_seeds(shipped, seed):
    line = f"check swiglu rows=64 cols=8191 dtype=f32,f16,bf16 values=hard,typical --seed {seed}"
    results = shipped.json(line)
    assert {(r["status"], r["seed"]) for r in results} == {("pass", seed)}
    assert all(0 < r["error_ratio"] <= 1 for r in results)


FAULTS = [
    (f"swiglu_fwd/zeros {SMALL}", "got 0, want"),
    (f"swiglu_fwd/idle {SMALL}", "200 of 200 wrong: every element, still poisoned"),
    (f"swiglu_fwd/short_rows {SMALL}", "12 of 200 wrong: the last 3 columns of every row"),
    ("swiglu_fwd/one_wrong rows=1000 cols=1000 dtype=f32", "c[999, 2]: got "),
    ("swiglu_fwd/by_tanh rows=8 dtype=f32", "scattered over"),
    ("swiglu_fwd/overflowing rows=8 dtype=f32", "nan, want"),
    (f"swiglu_fwd/cached {SMALL}", "on new inputs, c["),
    (f"swiglu_fwd/lazy {SMALL}", "on new inputs, c["),
    (f"swiglu_fwd/one_stride {SMALL} stagger=1", "of the last 3 rows"),
    (f"swiglu_fwd/stale_counter {SMALL}", "on the workspace that it left, c["),
    (f"swiglu_bwd/too_soon {SMALL}", "db["),
    (f"swiglu_fwd/past_end {SMALL}", "past the end of `c`: 4 bytes of its guard zone, from byte 0"),
    (f"swiglu_fwd/before_start {SMALL} offset=1", "before the start of `c`: 4 bytes"),
    (f"swiglu_fwd/guard_to_guard {SMALL}", "past the end of `c`"),
    (f"swiglu_fwd/into_padding {SMALL} pad=2", "padding of `c`: 4 bytes, from row 1, column 50"),
    (f"swiglu_fwd/edits_input {SMALL} layout=packed", "its input `b`: 1 byte, from b[1, 4]"),
    (f"swiglu_fwd/refuse {SMALL}", "did not launch: too many threads"),
    ("ledger/clobber capacity=100000", "ring[50000]: got"),
    ("ledger/dirty_workspace sum=1", "total[0]: got"),
    ("ledger/long_workspace sum=1", "past the end of the workspace: 1 byte"),
    ("ledger/stray_addition sum=1", "past the end of `direction`"),
    ("ledger/coarse scale=1e-12", "`direction` has 1.00036 of its length"),
    ("ledger/fickle sum=1", "deterministic, but two launches differ in 1 byte, from direction[0]"),
]


@pytest.mark.parametrize(("case", "detail"), FAULTS, ids=[case.split()[0] for case, _ in FAULTS])
def test_a_fault_is_caught_and_its_command_repeats_it(kzoo, case, detail):
    result = kzoo.one(f"check {case} --seed 5", status=1)
    assert result["status"] == "fail"
    assert detail in result["detail"]
    program, *words = shlex.split(result["detail"].split("; repeat: ")[1])
    assert (program, words[0]) == (str(kzoo.program), "check")
    assert kzoo.one("", *words, status=1)["detail"] == result["detail"]


def test_the_in_place_fault_needs_inplace(kzoo):
    assert kzoo.one(f"check swiglu_bwd/too_soon {SMALL} inplace=0")["status"] == "pass"


def test_a_wrong_variant_gets_no_time_and_spoils_no_other(kzoo):
    wrong = ["zeros", "cached", "lazy", "past_end", "late_stray", "late_refusal"]
    names = " ".join(f"swiglu_fwd/{name}" for name in [*wrong, "cpu"])
    results = kzoo.by_variant(f"bench {names} {SMALL}", status=1)
    assert results["cpu"]["median_us"] > 0
    for name in wrong:
        assert results[name]["status"] == "fail"
        for column in ("mode", "median_us", "ci_low_us", "ci_high_us", "samples", "copy_us"):
            assert results[name][column] is None
    assert results["zeros"]["error_ratio"] > 1
    assert "during timing" in results["late_stray"]["detail"]
    assert " bench swiglu_fwd/late_stray " in results["late_stray"]["detail"]


def test_every_timed_launch_is_checked(kzoo):
    results = kzoo.by_variant(f"bench swiglu_fwd/one_bad_sample swiglu_fwd/cpu {SMALL}", status=1)
    assert results["one_bad_sample"]["detail"].startswith("during timing, c[3, 2]: got ")
    assert results["one_bad_sample"]["median_us"] is None
    assert results["cpu"]["status"] == "pass"
    assert kzoo.one("bench ledger/either_way sum=1")["status"] == "pass"


def test_a_fault_that_does_not_repeat_is_not_forgotten(kzoo):
    for result in kzoo.json(f"bench swiglu_fwd/strays_once swiglu_fwd/cpu {SMALL}", status=1):
        assert (result["status"], result["median_us"]) == ("fail", None)
        assert "before the start of `c`" in result["detail"]
        assert "none did it again alone" in result["detail"]


def test_a_rounding_mode_does_not_reach_the_next_variant(kzoo):
    line = "check swiglu_fwd/cpu rows=1,2 dtype=f16"
    alone = [r["error_ratio"] for r in kzoo.json(line)]
    after = [r for r in kzoo.json(f"{line} swiglu_fwd/rounds_down") if r["variant"] == "cpu"]
    assert [r["error_ratio"] for r in after] == alone


def test_the_op_sets_the_tolerance_for_a_declared_precision(kzoo):
    results = kzoo.by_variant("check ledger/tf32 ledger/coarse ledger/cpu sum=0", status=1)
    assert [results[v]["status"] for v in ("cpu", "tf32", "coarse")] == ["pass", "pass", "fail"]
    assert results["tf32"]["metrics"] == {"length": pytest.approx(1.00036)}
    assert results["tf32"]["detail"] == "nothing was summed"
    assert "has no bound" in kzoo.one(f"check swiglu_fwd/loose {SMALL}", status=3)["detail"]


def test_more_distinct_outputs_than_fit_at_once_are_all_judged(kzoo):
    wrong = ["zeros", "idle", "short_rows", "one_wrong", "edits_input", "past_end"]
    names = " ".join(f"swiglu_fwd/{name}" for name in [*wrong, "by_tanh", "chatty", "cpu"])
    results = kzoo.by_variant(f"check {names} rows=8 dtype=f32", status=1)
    assert {v for v, r in results.items() if r["status"] == "pass"} == {"chatty", "cpu"}


def test_an_unsupported_case_is_skipped_with_the_reason(kzoo):
    first, second = kzoo.json("check ledger/aligned offset=0,1")
    assert first["status"] == "pass"
    assert (second["status"], second["detail"]) == ("skip", "needs an aligned ring")


def test_what_does_not_fit_is_skipped_with_the_bytes(kzoo):
    result = kzoo.one("check swiglu_fwd rows=1e7 cols=1e7", status=3)
    assert result["status"] == "skip"
    assert "needs 1.2 PB of host memory (12000000" in result["detail"]
    assert "is free (" in result["detail"]
    results = kzoo.by_variant("check ledger/greedy ledger/cpu sum=1")
    assert (results["greedy"]["status"], results["cpu"]["status"]) == ("skip", "pass")


def test_the_thread_count_changes_no_input_and_no_verdict(shipped):
    def ratios(threads):
        shipped.env["OMP_NUM_THREADS"] = threads
        return [r["error_ratio"] for r in shipped.json("check swiglu rows=50 dtype=f32")]

    assert ratios("1") == ratios("5")
