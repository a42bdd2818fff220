"""`kzoo sweep`: its cases, its budget, and what it does with a failure."""

import json
import re
import shlex
import signal
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from loading import build_fake, write

from harness import wait_until

# Held axes leave few edge cases, so that the random ones come soon.
FEW = "dtype=f32 layout=split values=typical pad=0 stagger=0 alpha=1 limit=0 plus_one=0 offset=0"


def failures(results):
    return [r for r in results if r["status"] not in ("pass", "skip")]


def cases(results):
    return [(r["op"], json.dumps(r["params"]), r["seed"]) for r in results]


def repeat(kzoo, failure, status=1):
    """Runs the command that the failure ends with."""
    _, command, *words = shlex.split(failure["detail"].split("; repeat: ")[1])
    assert command == "check"
    return kzoo.one("check", *words, status=status)


def test_the_edge_cases_come_first_and_then_random_ones(kzoo):
    edge = cases(kzoo.json("check tree_copy --seed 5"))
    swept = cases(kzoo.json("sweep tree_copy --seed 5 --cases 200"))
    assert swept[: len(edge)] == edge
    drawn = [json.loads(params) for _, params, _ in swept[len(edge) :]]
    assert len(drawn) == len({seed for _, _, seed in swept[len(edge) :]}) == 200
    rows = {case["rows"] for case in drawn}
    assert {0, 1} <= rows and max(rows) > 10000
    for nudge in (-1, 0, 1):
        assert any(2**bits + nudge in rows for bits in range(6, 20))
    assert 50 < sum(case["offset"] > 0 for case in drawn) < 150


def test_every_shipped_variant_passes_its_random_cases(shipped):
    results = shipped.json("sweep --seed 2026 --cases 100 --shard 1/4")
    assert len({r["op"] for r in results}) >= 16
    assert {r["status"] for r in results} == {"pass"}


def test_a_seed_is_new_printed_and_stored_and_repeats_the_sweep(kzoo):
    first, second = (kzoo.run("sweep tree_copy --cases 5 --json") for _ in range(2))
    seeds = [int(re.search(r"seed (\d+)", done.stderr)[1]) for done in (first, second)]
    assert seeds[0] != seeds[1]
    assert [r["sweep_seed"] for r in kzoo.sql("SELECT * FROM runs ORDER BY started_at")] == seeds
    again = kzoo.json(f"sweep tree_copy --cases 5 --seed {seeds[0]}")
    assert cases(again) == cases(map(json.loads, first.stdout.splitlines()))


def test_shards_split_the_cases_without_overlap(kzoo):
    line = "sweep tree_copy ledger/cpu --seed 3 --cases 40"
    whole = cases(kzoo.json(line))
    parts = [cases(kzoo.json(f"{line} --shard {i}/3")) for i in (1, 2, 3)]
    assert sorted(case for part in parts for case in part) == sorted(whole)
    assert all(len(part) > len(whole) / 6 for part in parts)
    shapes = [{case[:2] for case in part} for part in parts]
    assert sum(map(len, shapes)) == len(set.union(*shapes))
    assert {r["shard"] for r in kzoo.sql("SELECT shard FROM runs")} == {None, "1/3", "2/3", "3/3"}


def test_given_axes_and_knobs_keep_to_their_values(kzoo):
    results = kzoo.json("sweep ledger/sleepy capacity=5,7 sleepy.us=100 --cases 30 --seed 1")
    assert {r["params"]["capacity"] for r in results} == {5, 7}
    assert {r["knobs"]["us"] for r in results} == {100}
    assert len({r["params"]["batch"] for r in results}) > 3
    assert "k" in kzoo.run("sweep svd m=4 k=9", status=2).stderr


def test_inputs_that_an_op_refuses_do_not_end_the_sweep(kzoo):
    results = kzoo.json("sweep ledger/cpu capacity=5 cursor=1,9 --cases 0")
    assert {(r["params"]["cursor"], r["status"]) for r in results} == {(1, "pass"), (9, "skip")}


# Each case of an op moves the fake clock on by the op's own amount, as its inputs are made.
PACED = """
#include <dlfcn.h>
#include <kzoo/op.h>
#include <unistd.h>
typedef struct { size_t size; float *y; } arguments;
static const kz_axis axes[] = {{"n", "1", "changes nothing", .min = 1, .max = 1000}, {0}};
static const char *const edge[] = {"n=1..20", NULL};
static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"y", KZ_F32, KZ_SHAPE(1), KZ_OUT, KZ_BOUNDED});
}
static kz_cost cost(const kz_case *c) { return (kz_cost){4}; }
static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    ((arguments *)args)->y = kz_data(device, "y");
}
static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *e) {
    *(kz_bounded *)kz_data(&e->want, "y") = (kz_bounded){1, 0.005};
    return KZ_OK;
}
static kz_status run(const arguments *a, const kz_context *c) { *a->y = 1; return KZ_OK; }
static int advance(long ms) { return ((int (*)(long))dlsym(RTLD_DEFAULT, "advance_clock"))(ms); }
#define PACED(NAME, STEP) \\
    typedef arguments kz_##NAME##_args; \\
    static kz_status make_##NAME(const kz_case *c, const kz_buffers *in) { STEP; return KZ_OK; } \\
    KZ_OP(NAME, .family = "paced", .summary = "y = 1", .axes = axes, .suites = {edge}, \\
          .layout = layout, .cost = cost, .generate = make_##NAME, .bind = bind, \\
          .reference = reference); \\
    KZ_VARIANT(NAME, cpu, .role = KZ_CPU, .run = run)
PACED(quick, advance(1));
PACED(middling, advance(5));
PACED(slow, advance(20));
PACED(stuck, if (kz_integer(c, "n") == 3) { advance(2000); pause(); });
"""


@pytest.fixture
def paced(shipped):
    """kzoo on a clock that only the ops above move, so that a budget means the same on any host."""
    write(shipped.folder, "paced.c", PACED)
    write(shipped.folder, "clock", "")
    shipped.env["LD_PRELOAD"] = str(build_fake("clock.c", shipped.folder / "clock.so"))
    return shipped


def test_the_budget_is_kept_and_shared(paced):
    paced.run("sweep quick middling slow n=1 --load paced.c --budget 4s --seed 1 --junit j.xml")
    assert 4000 <= (paced.folder / "clock").stat().st_size < 4100
    tests = ET.parse(paced.folder / "j.xml").iter("testcase")
    assert [float(test.get("time")) for test in tests] == pytest.approx([4 / 3] * 3, rel=0.1)


def test_a_short_budget_says_what_it_left_out(paced):
    done = paced.run("sweep stuck --load paced.c --budget 1.5s")
    assert "ended before 18 of the past, edge and huge cases" in done.stderr
    assert "2 passed, 0 failed" in done.stdout


def kilobytes_after(process, results):
    """What kzoo and its worker hold, once that many more results have come."""
    for _ in range(results):
        assert process.stdout.readline()
    worker = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
    status = "".join(Path(f"/proc/{p}/status").read_text() for p in (process.pid, worker))
    return sum(map(int, re.findall(r"RssAnon:\s+(\d+)", status)))


def test_the_memory_of_large_cases_is_given_back(shipped):
    held = []
    for first in ("", "2e6,1e6,"):
        process = shipped.start(f"check tree_copy rows={first}1..3000 --json")
        try:
            held.append(kilobytes_after(process, 200))
        finally:
            process.kill()
            process.communicate()
    assert held[1] - held[0] < 6000  # the second case's buffers alone take 16 MB


@pytest.mark.parametrize("place", ["shipped", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_memory_does_not_grow(request, place):
    process = request.getfixturevalue(place).start("sweep tree_copy rows=5 --cases 1e6 --json")
    try:
        before, after = kilobytes_after(process, 500), kilobytes_after(process, 3000)
    finally:
        process.kill()
        process.communicate()
    assert after - before < 2500  # SQLite's cache fills to 2 MB


def test_the_finding_is_told_before_it_is_shrunk(kzoo):
    done = kzoo.run(f"sweep swiglu_fwd/zeros rows=2 cols=9 {FEW} --cases 0", status=1)
    assert re.search(r"swiglu_fwd/zeros fails \(c\[\d, \d\]: got 0.*\); looking for", done.stderr)


def test_a_rare_failure_is_found_shrunk_and_reported_once(kzoo):
    kzoo.run("check swiglu_fwd/rare")
    line = "sweep swiglu_fwd/rare swiglu_fwd/cpu --seed 1 --cases 600"
    (failure,) = failures(kzoo.json(line, status=1))
    assert failure["detail"].startswith("shrunk: c[0, 0]: got ")
    small = {"rows": 20, "cols": 13, "pad": 0, "stagger": 0, "offset": 0, "values": "typical"}
    assert small.items() <= failure["params"].items()
    assert "--fence" not in failure["detail"]
    assert repeat(kzoo, failure)["params"] == failure["params"]
    assert len(kzoo.sql("SELECT * FROM results WHERE status = 'fail'")) > 2
    assert kzoo.run(line, status=1).stdout.count("repeat: ") == 1


def test_a_failure_that_needs_a_knob_keeps_that_knob_alone(kzoo):
    (failure,) = failures(
        kzoo.json(f"sweep swiglu_fwd/odd_knob {FEW} --seed 1 --cases 200", status=1)
    )
    assert failure["knobs"] == {"block": 96}
    assert repeat(kzoo, failure)["status"] == "fail"


def test_the_shrunk_case_fails_in_a_new_process_too(kzoo):
    (failure,) = failures(kzoo.json(f"sweep swiglu_fwd/grudge {FEW} --cases 0", status=1))
    assert repeat(kzoo, failure)["status"] == "fail"


def test_a_failure_that_does_not_repeat_still_fails_the_sweep(kzoo):
    (failure,) = failures(kzoo.json(f"sweep swiglu_fwd/one_shape {FEW} --cases 0", status=1))
    assert failure["detail"].startswith("failed once, but not again by itself: ")


def test_crashes_and_hangs_do_not_take_the_budget(kzoo):
    line = f"sweep swiglu_fwd/crash swiglu_fwd/hang swiglu_fwd/cpu {FEW} rows=2 cols=3,4,5,6,7"
    results = kzoo.json(f"{line} --cases 20 --timeout 1", status=1)
    assert sorted(r["status"] for r in failures(results)) == ["crash", "timeout"]
    assert sum(r["variant"] == "cpu" for r in results) == 25


def test_a_hang_at_the_end_of_the_budget_is_not_overlooked(kzoo):
    line = f"sweep swiglu_fwd/hang {FEW} rows=2 cols=1 --budget 1s --timeout 1.5"
    assert [r["status"] for r in kzoo.json(line, status=1)] == ["timeout"]


def test_past_failures_are_retried_first(kzoo):
    stored = kzoo.one("check swiglu_fwd/rare rows=77 cols=45 --seed 9 --db old.db", status=1)
    kzoo.run("sweep swiglu_fwd/rare --cases 0")
    kzoo.run("sweep swiglu_fwd/rare rows=1,2 --cases 0 --failures old.db")
    for source in ("--failures old.db", ""):
        kzoo.run(f"sweep swiglu_fwd/rare --cases 0 --label retry {source}", status=1)
    first = kzoo.sql(
        "SELECT *, min(result_id) FROM results WHERE label = 'retry' GROUP BY run_id ORDER BY 2"
    )
    assert (json.loads(first[0]["params"]), first[0]["seed"]) == (stored["params"], 9)
    assert json.loads(first[1]["params"])["cols"] == 13  # the shrunk one, which was stored since
    assert "none.db" in kzoo.run("sweep --failures none.db", status=2).stderr


@pytest.mark.parametrize(("blocks", "retried"), [("64", False), ("96", True), ("64,96", True)])
def test_past_failures_keep_to_the_given_knobs(kzoo, blocks, retried):
    kzoo.run("check swiglu_fwd/odd_knob odd_knob.block=96 rows=7 cols=45 --db old.db", status=1)
    line = f"sweep swiglu_fwd/odd_knob odd_knob.block={blocks} --cases 0 --failures old.db"
    kzoo.run(line, status=int(retried))
    assert bool(kzoo.sql("SELECT * FROM results WHERE params ->> 'cols' = 45")) == retried


@pytest.mark.parametrize(
    ("variant", "fence", "words"),
    [("peeks_past", "end", "past the end"), ("peeks_before", "start", "before the start")],
)
def test_a_stray_read_is_caught_at_a_fence(kzoo, variant, fence, words):
    kzoo.run(f"check tree_copy/{variant}")
    (failure,) = failures(kzoo.json(f"sweep tree_copy/{variant} --seed 1 --cases 50", status=1))
    assert f"read or wrote {words} of `source`" in failure["detail"]
    assert failure["detail"].endswith(f"--fence {fence}")
    assert failure["params"]["rows"] == 5
    assert repeat(kzoo, failure)["status"] == "crash"
    # The fence comes back with the past failure.
    line = f"sweep tree_copy/{variant} rows=5 --cases 0 --seed 2 --label again"
    kzoo.run(line, status=1)
    assert kzoo.sql("SELECT status FROM results WHERE label = 'again'")[0]["status"] == "crash"


def test_a_tally_replaces_the_rows_of_random_passes(kzoo):
    edge = len(kzoo.json("check tree_copy"))
    assert f"{edge + 70} passed" in kzoo.run("sweep tree_copy --cases 70 --tally").stdout
    assert len(kzoo.sql("SELECT * FROM results")) == edge
    assert json.loads(kzoo.sql("SELECT * FROM runs")[0]["unstored"]) == {"tree_copy": {"pass": 70}}


def test_junit_has_a_test_for_each_variant(kzoo):
    names = "swiglu_fwd/cpu swiglu_fwd/rude swiglu_fwd/loose"
    kzoo.run(f"sweep {names} {FEW} --cases 20 --seed 4 --junit out.xml", status=1)
    suite = ET.parse(kzoo.folder / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("3101")
    assert suite.find("properties/property[@name='seed']").get("value") == "4"
    failure = suite.find("testcase[@name='rude'][@classname='swiglu_fwd']/failure")
    assert '<a b="c">&amp;]]>?? é' in failure.get("message")
    assert " check swiglu_fwd/rude " in failure.text
    assert "TF32" in suite.find("testcase[@name='loose']/skipped").get("message")


@pytest.mark.parametrize("rest", ["", "--db old.db", "--failures old.db"])
def test_junit_never_overwrites_a_database(kzoo, rest):
    kzoo.run("check ledger/cpu capacity=50 --db old.db")
    before = (kzoo.folder / "old.db").read_bytes()
    refusal = kzoo.run(f"sweep ledger/cpu --cases 0 --junit old.db {rest}", status=2).stderr
    assert "old.db is a database, and --junit" in refusal
    assert (kzoo.folder / "old.db").read_bytes() == before


def test_the_shrunk_case_is_dumped(kzoo):
    kzoo.run(f"sweep swiglu_fwd/odd_knob odd_knob.block=96 {FEW} --cases 0 --dump out", status=1)
    (output,) = (kzoo.folder / "out").rglob("c.npy")
    assert b"'shape': (1, 1)" in output.read_bytes()


def test_a_signal_keeps_what_was_found(kzoo):
    process = kzoo.start("sweep tree_copy rows=5 --budget 1h --tally --junit out.xml --json")
    try:
        assert process.stdout.readline()
        wait_until(lambda: kzoo.sql("SELECT * FROM results"))
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=30)
    finally:
        process.kill()
    assert process.returncode == -signal.SIGTERM
    assert kzoo.sql("SELECT finished_at FROM runs") == [{"finished_at": None}]
    assert ET.parse(kzoo.folder / "out.xml").find(".//error").get("message") == "interrupted"


@pytest.mark.parametrize(
    "option",
    [f"--budget={text}" for text in ("0", "-5s", "5x", "1..2s", "m", "1h30", "1e3", "nan", "31d")]
    + [f"--shard={text}" for text in ("0/2", "3/2", "1", "1/", "1/0", "-1/2", "1/2/3", "1/10001")]
    + ["--suite=quick", "--fence=middle", "--sanitizer=all", "--cases=-1"],
)
def test_a_bad_option_is_named(shipped, option):
    assert option.split("=")[0] in shipped.run(f"sweep {option}", status=2).stderr
    assert not shipped.db.exists()


@pytest.mark.parametrize(
    "line",
    [
        "tree_copy --budget 0.001ms",
        "tree_copy rows=1 shift=0 offset=0 --cases 3 --shard 1/9999",
        "swiglu_fwd/loose --cases 3",
        "--require-gpu",
    ],
)
def test_a_sweep_in_which_nothing_ran_is_no_pass(kzoo, line):
    kzoo.run(f"sweep {line} --junit out.xml", status=3)
    assert ET.parse(kzoo.folder / "out.xml").find(".//error") is not None


@pytest.mark.gpu
def test_the_zoo_passes_ten_thousand_cases_at_a_hundred_a_second(gpu):
    """The ops share the time, and not the cases: `svd/naive` alone takes 0.1 s for one."""
    gpu.run("sweep --require-gpu --budget 90s --seed 7")
    seconds = "(julianday(finished_at) - julianday(started_at)) * 86400"
    (run,) = gpu.sql(f"SELECT {seconds} AS seconds FROM runs")
    cases = len(gpu.sql("SELECT DISTINCT op, params, seed FROM results WHERE op != 'ledger'"))
    assert cases >= 10000 and cases / run["seconds"] >= 100
    assert run["seconds"] == pytest.approx(90, rel=0.1)
