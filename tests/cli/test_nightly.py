"""ci/nightly.sh, on the CPU; and `kzoo skips`, which it relies on."""

import fcntl
import re
import shutil
import signal
import subprocess

import pytest
from loading import MINE
from nights import QUICK, Night

from harness import wait_until

SLEEPY = "ledger/sleepy capacity=100"
pytestmark = pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_a_good_night_goes_through_every_stage(night):
    line = "--cpu --budget 4m --sanitizer-budget 4m --huge-budget 4m"
    stages = night.stages(f"{line} -- tree_copy rows=50 shift=0 offset=0")
    names = "sweep-cpu valgrind-cpu huge-cpu bench-cpu remeasure skips regressions report"
    assert stages == dict.fromkeys(names.split(" "), True)
    runs = night.sql("SELECT * FROM runs ORDER BY started_at")
    assert [(r["command"], r["sanitizer"]) for r in runs] == [
        ("sweep", None),
        ("sweep", "valgrind"),
        ("sweep", None),
        ("bench", None),
    ]
    assert {r["label"] for r in runs} == {"nightly"}
    assert "first night" in night.printed
    assert f"seed {runs[0]['sweep_seed']}\n" in night.printed
    assert len(list(night.folder.glob("logs/*/*.xml"))) == 3
    assert (night.folder / "site" / "index.html").exists()


def test_it_carries_on_past_a_failure_and_says_how_to_repeat_it(night):
    assert night.failed(f"{QUICK} -- ledger/cpu ledger/clobber") == {"sweep-cpu", "bench-cpu"}
    assert re.search(r"repeat: .* check ledger/clobber ", night.printed)
    assert (night.folder / "site" / "index.html").exists()


@pytest.mark.parametrize(
    ("words", "left_out"),
    [
        ("", True),
        ("svd k=3", True),
        ("--except svd/f32", True),
        ("--load svd/a.cu --load=svd/b.cu", True),
        ("svd/naive", False),
        ("--load=a.cu '*/cusolver'", False),
        ("--load a.cu '*/naive' k=3", False),
    ],
)
def test_racecheck_leaves_out_the_svds_libraries_unless_asked(night, words, left_out):
    stand_in = night.folder / "stand-in"
    one_gpu = """[ "$1" != devices ] || echo '{"id":"0"}'"""
    stand_in.write_text(f'#!/bin/sh\necho "$*" >> calls\n{one_gpu}\n')
    stand_in.chmod(0o755)
    night.stages(f"--kzoo ./stand-in -- {words}")
    calls = (night.folder / "calls").read_text().splitlines()
    assert sum("--sanitizer " in call for call in calls) == 2
    narrowed = [call for call in calls if "--except svd/naive --except svd/cusolver" in call]
    assert ["--sanitizer racecheck" in call for call in narrowed] == [True] * left_out


@pytest.mark.parametrize(
    ("words", "narrowed"),
    [
        ("--load 'a b.cu'", True),
        ("-- rows=4 --except x --load=a.cu --load peers", True),
        ("-- --load peers", False),
        ("--load a.cu -- '*'", False),
        ("-- --load a.cu --in-process swiglu", False),
    ],
)
def test_loaded_files_have_the_night_unless_a_pattern_is_given(night, words, narrowed):
    stand_in = night.folder / "stand-in"
    stand_in.write_text('#!/bin/sh\necho "$*" >> calls\n')
    stand_in.chmod(0o755)
    night.stages(f"--cpu --kzoo ./stand-in {words}")
    calls = (night.folder / "calls").read_text().splitlines()
    runs = [call for call in calls if call.startswith(("sweep", "bench"))]
    assert ["--only-loaded" in call for call in runs] == [narrowed] * 4


def test_times_that_went_under_another_label_fail_the_night(night):
    assert "unjudged" in night.failed(f"{QUICK} -- ledger/cpu capacity=100 --label other")
    assert "No time was stored tonight under the label nightly" in night.printed


def test_it_needs_a_gpu_unless_told_otherwise(night):
    assert night.failed("") == {"gpus"}
    assert "no GPU" in night.printed and not night.db.exists()


def test_a_new_skip_fails_the_night(night):
    line = f"{QUICK} -- ledger/cpu ledger/greedy capacity=100"
    night.stages(line)
    night.sql("UPDATE result SET status = 'pass' WHERE variant = 'greedy'")
    assert night.failed(line) == {"skips"}
    assert "ledger/greedy" in night.kzoo.run("skips --since", night_start(night), status=1).stdout
    night.stages(line)


def test_a_variant_that_is_left_out_fails_one_night(night):
    night.stages(f"{QUICK} -- ledger/cpu {SLEEPY}")
    line = f"{QUICK} -- ledger/cpu capacity=100"
    assert night.failed(line) == {"skips"}
    gone = night.kzoo.json(f"skips --since {night_start(night)}", status=1)
    assert {r["variant"] for r in gone} == {"sleepy"}
    night.stages(line)


def night_start(night):
    return night.sql("SELECT max(started_at) AS at FROM runs WHERE command = 'sweep'")[0]["at"]


@pytest.mark.parametrize(
    ("earlier", "change", "listed"),
    [
        ("pass", "label = label", True),
        ("pass", "device_uuid = 'another of the model'", True),
        ("skip", "label = label", False),
        ("fail", "label = label", False),
        ("pass", "label = 'other'", False),
        ("pass", "device = 'other'", False),
        ("pass", "sanitizer = 'memcheck'", False),
    ],
)
def test_a_skip_is_new_only_after_a_pass_of_the_same_kind(kzoo, earlier, change, listed):
    kzoo.run("check ledger/greedy capacity=10 --db results.db", status=3)
    kzoo.sql("UPDATE result SET status = ?", earlier)
    kzoo.sql(f"UPDATE run SET started_at = '2020-01-01T00:00:00.000Z', {change}")
    kzoo.run("check ledger/greedy capacity=10,11 --db results.db", status=3)
    found = kzoo.json("skips", status=int(listed))
    assert [r["params"]["capacity"] for r in found] == [10] * listed
    assert "--since" in kzoo.run("skips --since 5", status=2).stderr


def give_history(night, case, us):
    """Twelve steady nights on which the case took that long."""
    if "-dirty" in night.kzoo.run("--version").stdout:
        pytest.skip("the runs of a changed tree stay out of the history")
    for _ in range(12):
        night.kzoo.run(f"bench {case} --suite full --label nightly")
    night.sql("UPDATE run SET commit_id = 'abc' || id")
    times = (us, 0.995 * us, 1.005 * us)
    night.sql("UPDATE result SET median_us = ?, ci_low_us = ?, ci_high_us = ?", *times)


def test_a_slowdown_is_measured_again_and_fails_the_night(night):
    case = f"{SLEEPY} sleepy.us=40000"  # long enough that three runs agree on a busy machine
    give_history(night, case, us=20)
    assert night.failed(f"{QUICK} -- {case}") == {"regressions"}
    assert len(night.sql("SELECT * FROM results WHERE median_us > 1000")) == 3


@pytest.mark.parametrize("load", ["--load mine.c", "--load=mine.c"])
def test_a_loaded_variant_is_measured_again(night, load):
    (night.folder / "mine.c").write_text(MINE)
    case = f"swiglu_fwd/mine rows=64 cols=512 dtype=f32 {load}"
    give_history(night, case, us=0.2)
    night.stages(f"{QUICK} -- {case}", status=1)
    times = night.sql("SELECT count(*) AS runs FROM results WHERE median_us > 1 GROUP BY params")
    assert {row["runs"] for row in times} == {3}


def test_it_never_runs_twice_at_once(night):
    with open(night.folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another nightly job" in night.run(f"{night.options} {QUICK}", status=3).stderr
    assert not (night.folder / "logs").exists()


def test_a_signal_stops_the_sweep_and_frees_the_lock(night):
    night.env["SWEEP_CASES"] = "1e9"
    process = night.start(f"{night.options} {QUICK} --budget 1h -- ledger/cpu")
    try:
        wait_until(night.db.exists)
        process.send_signal(signal.SIGTERM)
        printed, _ = process.communicate(timeout=30)
    finally:
        process.kill()
    assert process.returncode == 1 and "FAILED  interrupted" in printed
    subprocess.run(["flock", "-w", "10", night.folder / "lock", "true"], check=True)


@pytest.mark.parametrize("words", ["--bugdet 1m", "--budget", "swiglu"])
def test_a_bad_option_is_refused(night, words):
    assert words.split()[0] in night.run(words, status=2).stderr
