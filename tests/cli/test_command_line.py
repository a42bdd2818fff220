"""Selecting cases, refusing bad input, and what is printed."""

import os
import pty
import re
import shlex

import pytest

from harness import SMALL, has_cuda

SWIGLU = {"swiglu_fwd", "swiglu_bwd", "swiglu_quant"}
BAD = [
    ("", "give a command"),
    ("bnech", "unknown command 'bnech'; nearest: bench"),
    ("check swiglu_fw", "unknown op 'swiglu_fw'; nearest: swiglu_fwd"),
    ("check swiglu_fwd/cpo", "unknown variant 'swiglu_fwd/cpo'; nearest: swiglu_fwd/cpu"),
    ("check --except swiglu_fwd/cpo", "unknown variant 'swiglu_fwd/cpo'"),
    ("sweep swiglu_fwd --except swiglu", "--except leaves nothing to run"),
    ("check swiglu_fwd/zeros --except 'swiglu_fwd/*'", "--except leaves nothing to run"),
    ("check cpu", "'cpu' is a variant"),
    ("check swiglu colls=4", "unknown axis 'colls'; nearest: cols"),
    ("check swiglu_fwd inplace=0", "unknown axis 'inplace'"),
    ("check layout=packed rows=2 cols=2", "nearest: column, row (in tree_histogram)"),
    ("check swiglu dtype=bf17", "unknown dtype 'bf17'; nearest: bf16"),
    ("check swiglu rows=-1", "rows: -1 is out of range"),
    ("check swiglu rows=four", "rows: 'four' is not a number"),
    ("check swiglu rows=", "rows: '' is not a number"),
    ("check swiglu rows=1.5", "not a whole number"),
    ("check swiglu rows=99999999999999999999", "out of range"),
    ("check swiglu rows=1,4e15 cols=4e15", "overflows"),
    ("check swiglu rows=1 rows=2", "rows is set twice"),
    ("check swiglu rows=1..1e9", "more than 4096 values"),
    ("check swiglu rows=1..1000 cols=1..1000", "more than 100000 cases"),
    ("check ledger batch=2000", "batch is at most the capacity, 1000 (in ledger"),
    ("check ledger scale=0", "it takes 1e-12 to 1e+12"),
    ("check ledger sleepy.ms=1", "nearest: sleepy.us"),
    ("check ledger sleepy.us=150", "150 is not a multiple of 100"),
    ("check ledger sleepy.us=0..100000+100", "more than 256 variants and knob settings"),
    ("bench --sede 1", "unknown option '--sede'; nearest: --seed"),
    ("bench --seed", "--seed needs a value"),
    ("bench --db --json", "--db needs a value"),
    ("bench --seed 9007199254740992", "out of range"),
    ("bench --timeout 0", "out of range"),
    ("bench --timeout nan", "not a number"),
    ("bench --json=yes", "takes no value"),
    ("bench --mode warm", "nearest: cold, hot"),
    ("bench --suite fast", "unknown --suite 'fast'"),
    ("bench --device gpu", "give cpu, all, or a GPU's number"),
    ("bench --device cpu --require-gpu", "contradicts"),
    ("bench --label 'two\nlines'", "no control characters"),
    ("check --mode hot", "check does not take --mode"),
    ("devices swiglu", "takes options only"),
    ("list rows=1", "not axes"),
    ("profile swiglu", "one OP/VARIANT"),
    ("profile swiglu_fwd/cpu rows=1,2", "one value for each axis"),
]


@pytest.mark.parametrize(("line", "message"), BAD, ids=[line for line, _ in BAD])
def test_bad_input_is_refused_before_anything_runs(kzoo, line, message):
    done = kzoo.run(line, status=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert not kzoo.db.exists()


def test_an_op_may_refuse_its_inputs(kzoo):
    assert "the cursor is outside the ring" in kzoo.run("check ledger cursor=1000", status=2).stderr


def test_axes_give_their_cross_product_in_order(kzoo):
    results = kzoo.json("check swiglu_fwd rows=1..4*2,2 cols=1k,3e0 dtype=f16")
    assert [(r["params"]["rows"], r["params"]["cols"]) for r in results] == [
        (rows, cols) for rows in (1, 2, 4) for cols in (1024, 3)
    ]
    assert list(results[0]["params"].items()) == [
        ("alpha", 1),
        ("cols", 1024),
        ("dtype", "f16"),
        ("layout", "split"),
        ("limit", 0),
        ("offset", 0),
        ("pad", 0),
        ("plus_one", 0),
        ("rows", 1),
        ("stagger", 0),
        ("values", "typical"),
    ]


def test_patterns_and_axes_select_ops(kzoo):
    def ops(line):
        return {r["op"] for r in kzoo.json(f"check {line}")}

    assert ops(f"swiglu {SMALL}") == SWIGLU
    assert ops(f"'swiglu*bwd' {SMALL}") == {"swiglu_bwd"}
    assert ops("swiglu toy inplace=0 values=hard cols=1") == SWIGLU
    assert ops("'*/sleepy' offset=1") == {"ledger"}


@pytest.mark.parametrize("command", ["check", "bench", "sweep --cases 0"])
def test_an_exception_leaves_out_even_what_is_named(kzoo, command):
    names = "swiglu swiglu_fwd/zeros --except '*/zeros' --except=swiglu_bwd --except=swiglu_quant"
    results = kzoo.json(f"{command} {names} {SMALL}")
    assert {r["op"] for r in results} == {"swiglu_fwd"}
    assert "zeros" not in {r["variant"] for r in results}


def test_axes_replace_a_suites_values(kzoo):
    results = kzoo.json("check ledger/cpu --suite edge capacity=50 offset=2 sum=1")
    assert [r["params"]["batch"] for r in results] == [0, 1, 10]
    assert results[0]["params"]["cursor"] == "auto"


def test_each_knob_setting_is_a_result_of_its_own(kzoo):
    results = kzoo.json("check ledger/sleepy ledger/cpu sum=1 sleepy.us=0,100")
    assert [(r["variant"], r["knobs"]) for r in results] == [
        ("cpu", {}),
        ("sleepy", {"us": 0}),
        ("sleepy", {"us": 100}),
    ]


def test_without_a_gpu_the_cpu_is_used_and_that_is_said(shipped):
    assert re.search(
        r"no GPU \(.+\); running on the CPU", shipped.run("check swiglu rows=1").stderr
    )
    assert shipped.run("check swiglu rows=1 --device cpu").stderr == ""
    assert len(shipped.json("check swiglu rows=1 --device all")) == 3
    assert [device["id"] for device in shipped.json("devices")] == ["cpu"]
    for line in ("check --require-gpu", "bench --device 0", "devices --require-gpu"):
        assert "no GPU" in shipped.run(line, status=3).stderr


def test_a_named_gpu_variant_is_skipped_on_the_cpu(shipped):
    if not has_cuda():
        pytest.skip("needs a build with CUDA")
    assert shipped.one("check swiglu_fwd/naive rows=1", status=3)["detail"] == "runs on a GPU only"


def test_list_shows_axes_and_variants_but_no_mutants(kzoo):
    listed = kzoo.run("list toy").stdout
    assert re.search(r"cursor=auto +0 to 2\^52, or auto", listed)
    assert re.search(r"sleepy\.us=2000 +0 to 1000000", listed)
    assert "clobber" not in listed and "swiglu" not in listed
    assert kzoo.one("list ledger/clobber")["role"] == "mutant"


def test_list_gives_a_lower_precision(kzoo):
    assert kzoo.one("list swiglu_fwd/loose")["precision"] == "tf32"
    assert kzoo.one("list swiglu_fwd/cpu")["precision"] == "f32"
    assert re.search(r"loose .*\(precision tf32\)", kzoo.run("list swiglu_fwd/loose").stdout)
    assert "(precision" not in kzoo.run("list swiglu_fwd/cpu").stdout


@pytest.mark.parametrize("command", ["list", "devices", "check", "bench", "profile", "report"])
def test_help_has_examples_that_parse(shipped, command):
    text = shipped.run(f"{command} --help").stdout
    assert text == shipped.run(f"help {command}").stdout
    assert command in shipped.run("--help").stdout
    examples = re.findall(rf" kzoo ({command}.*)", text.split("Examples:")[1])
    assert examples
    for example in examples:
        shipped.run("", *shlex.split(example), "--help")


def test_the_table_compares_with_naive_and_the_best_peer(kzoo):
    line = "bench ledger/sleepy ledger/rival ledger/clobber sleepy.us=40000 rival.us=20000,80000"
    table = kzoo.run(line, status=1).stdout
    assert re.search(r"verdict +error +median us +95% interval +GB/s +of copy +vs naive", table)
    rows = {name: cells.split() for name, cells in re.findall(r"^  (\S+ us=\d+)(.*)", table, re.M)}
    assert rows["sleepy us=40000"][0] == "pass"
    assert float(rows["rival us=20000"][-4].rstrip("x")) == pytest.approx(2, rel=0.3)
    assert float(rows["rival us=80000"][-3].rstrip("x")) == pytest.approx(0.25, rel=0.3)
    assert re.search(r"clobber +fail +>1e6\n +ring\[50000\].*\n +repeat: ", table)
    assert "3 passed, 1 failed, 0 skipped" in table
    assert "\033" not in table


def test_a_terminal_gets_progress_and_colour(shipped):
    ours, theirs = pty.openpty()
    shipped.env.update(TERM="xterm", NO_COLOR="")
    assert shipped.start(f"check swiglu {SMALL}", stdout=theirs, stderr=theirs).wait() == 0
    screen = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "\r\033[K[2/3] swiglu_bwd" in screen
    assert "\033[32mpass" in screen


def test_profile_verifies_one_launch(kzoo):
    assert kzoo.run(f"profile swiglu_fwd/chatty {SMALL}").stdout.count("debugging") == 1
    kzoo.run(f"profile swiglu_fwd/zeros {SMALL}", status=1)
    assert not kzoo.db.exists()


def test_output_that_cannot_be_written_is_an_error(shipped):
    with open("/dev/full", "w") as full:
        assert "cannot write the output" in shipped.run("list", stdout=full, status=3).stderr


@pytest.mark.parametrize("option", ["--out site", "--png"])
def test_a_reports_option_without_a_report_gets_a_notice(kzoo, option):
    assert "without --report" in kzoo.run(f"bench tree_copy/cpu rows=1 {option}").stderr
    assert "without --report" not in kzoo.run("bench tree_copy/cpu rows=1").stderr
