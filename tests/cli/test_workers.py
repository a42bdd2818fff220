"""Crashes, hangs and signals cost one result at most, and leave nothing behind."""

import signal
from pathlib import Path

import pytest

from harness import SMALL, is_running, wait_until


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_the_run_goes_on_past_crashes_and_hangs(kzoo):
    expected = {
        "cpu": ("pass", None),
        "crash": ("crash", "during verification, the worker died of signal 11"),
        "late_crash": ("crash", "during timing, the worker died of signal 11"),
        "quit": ("crash", "the worker exited with status 0"),
        "hang": ("timeout", "did not finish within 2 s"),
    }
    names = " ".join(f"swiglu_fwd/{name}" for name in expected)
    results = kzoo.json(f"bench {names} rows=2 cols=5,6 --timeout 2", status=1)
    assert len(results) == 2 * len(expected)
    for result in results:
        status, detail = expected[result["variant"]]
        assert result["status"] == status
        assert (result["median_us"] is not None) == (status == "pass")
        assert detail is None or detail in result["detail"]
    assert len(kzoo.sql("SELECT * FROM results")) == len(results)


def test_what_a_variant_prints_stays_out_of_the_json(kzoo):
    done = kzoo.run(f"check swiglu_fwd/chatty {SMALL} --json")
    assert len(done.stdout.splitlines()) == 1
    assert "debugging" in done.stderr


def test_in_process_gives_the_same_verdicts(kzoo):
    line = f"check swiglu_fwd/cpu swiglu_fwd/zeros {SMALL}"
    here, there = (kzoo.json(f"{line} {flag}", status=1) for flag in ("--in-process", ""))
    assert [r["error_ratio"] for r in here] == [r["error_ratio"] for r in there]
    kzoo.run(f"check swiglu_fwd/crash {SMALL} --in-process", status=-signal.SIGSEGV)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_keeps_finished_results_and_leaves_no_worker(kzoo, number):
    process = kzoo.start("bench swiglu_fwd/hang rows=0,1,2 cols=8 --json")
    try:
        assert all('"pass"' in process.stdout.readline() for _ in range(2))
        (worker,) = children(process.pid)
        process.send_signal(number)
        process.communicate(timeout=30)
    finally:
        process.kill()
    assert process.returncode == -number
    wait_until(lambda: not is_running(worker))
    assert kzoo.sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert [r["status"] for r in kzoo.sql("SELECT status FROM results")] == ["pass", "pass"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_that_was_ignored_stays_so(kzoo, number):
    process = kzoo.start(
        "bench swiglu_fwd/hang rows=0,1,2 cols=8 --timeout 2 --json",
        preexec_fn=lambda: signal.signal(number, signal.SIG_IGN),
    )
    try:
        assert '"pass"' in process.stdout.readline()
        process.send_signal(number)
        process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 1
    stored = kzoo.sql("SELECT status FROM results")
    assert [r["status"] for r in stored] == ["pass", "pass", "timeout"]
