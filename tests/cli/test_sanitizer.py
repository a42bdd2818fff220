"""--sanitizer. Valgrind takes the same path through the harness as compute-sanitizer does."""

import shutil

import pytest

from harness import BUILD, Kzoo, is_running, wait_until

VALGRIND = shutil.which("valgrind")
needs_valgrind = pytest.mark.skipif(not VALGRIND, reason="needs valgrind")
CASES = "tree_copy/cpu tree_copy/peeks_past rows=3,9,4 --sanitizer valgrind"


@pytest.fixture
def plain(tmp_path):
    """Valgrind cannot run the build that has AddressSanitizer."""
    return Kzoo(BUILD / "kzoo-test", tmp_path, hide_gpus=True)


def stand_in(kzoo, script):
    """Puts a script in Valgrind's place. It gets the log as $log, and the worker as "$@"."""
    tool = kzoo.folder / "bin" / "valgrind"
    tool.parent.mkdir()
    tool.write_text(
        '#!/bin/sh\nlog=${1#--log-file=}\nwhile [ "${1#--}" != "$1" ]; do shift; done\n' + script
    )
    tool.chmod(0o755)
    kzoo.env["PATH"] = f"{tool.parent}:{kzoo.env['PATH']}"


def check_that_the_one_stray_read_is_charged(kzoo):
    results = kzoo.json(f"check {CASES}", status=1)
    assert len(results) == 6
    (failure,) = (r for r in results if r["status"] != "pass")
    assert (failure["variant"], failure["params"]["rows"]) == ("peeks_past", 9)
    assert failure["detail"].startswith("valgrind: Invalid read of size 4; at ")
    assert failure["detail"].endswith("--sanitizer valgrind")
    assert failure["sanitizer"] == "valgrind"


@needs_valgrind
def test_a_finding_fails_its_variant_and_case(plain):
    check_that_the_one_stray_read_is_charged(plain)


@needs_valgrind
def test_so_it_does_if_the_log_comes_only_at_the_end(plain):
    options = "-q -s --undef-value-errors=no"
    stand_in(plain, f'{VALGRIND} {options} --log-file="$log.late" "$@"\nmv "$log.late" "$log"\n')
    check_that_the_one_stray_read_is_charged(plain)


@needs_valgrind
def test_a_sweep_shrinks_a_finding(plain):
    line = "sweep tree_copy/peeks_past rows=5 shift=1 offset=0 --cases 0 --sanitizer valgrind"
    failure = plain.one(line, status=1)
    assert failure["detail"].startswith("shrunk: valgrind: Invalid read")
    assert failure["params"] == {"rows": 5, "shift": 0, "offset": 0}


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (
            'echo "========= Error: Device not supported." > "$log"; exit 255',
            "Device not supported",
        ),
        ('"$@"', "it gave no verdict"),
        ("exit 0", "cannot check this device"),
        # It sums up for the first worker, which only opens the device, and never again.
        (
            '"$@"; [ -e once ] || echo "== ERROR SUMMARY: 0 errors" > "$log"; touch once',
            "no verdict",
        ),
    ],
)
def test_a_tool_that_gives_no_clean_verdict_gives_no_pass(kzoo, script, words):
    stand_in(kzoo, script)
    for command in ("check", "sweep --cases 1"):
        (kzoo.folder / "once").unlink(missing_ok=True)
        line = f"{command} tree_copy/cpu rows=3,9,4 --sanitizer valgrind --json"
        done = kzoo.run(line, status=3)
        assert words in done.stderr and not done.stdout


def test_a_wrong_output_still_fails_and_a_hang_leaves_no_process(kzoo):
    stand_in(kzoo, '"$@" & echo $! >> pids; wait; echo "== ERROR SUMMARY: 0 errors" > "$log"')
    names = "swiglu_fwd/cpu swiglu_fwd/hang swiglu_fwd/zeros swiglu_fwd/crash"
    results = kzoo.by_variant(f"check {names} rows=2 cols=9 --sanitizer valgrind --timeout 1", 1)
    verdicts = {name: result["status"] for name, result in results.items()}
    assert verdicts == {"cpu": "pass", "hang": "timeout", "zeros": "fail", "crash": "crash"}
    pids = (kzoo.folder / "pids").read_text().split()
    wait_until(lambda: not any(map(is_running, pids)))


def test_a_missing_tool_or_gpu_is_said(kzoo):
    assert "needs a GPU" in kzoo.run("sweep --sanitizer memcheck --device cpu", status=3).stderr
    assert "compute-sanitizer" in kzoo.run("sweep --sanitizer racecheck", status=3).stderr
    kzoo.env["PATH"] = "/nowhere"
    assert "not on the PATH" in kzoo.run("sweep --sanitizer valgrind", status=3).stderr


@pytest.mark.parametrize(
    "options",
    [
        "--sanitizer memcheck --fence end",
        "--sanitizer valgrind --in-process",
        "--sanitizer valgrind --device 0",
        "--fence start --require-gpu",
    ],
)
def test_options_that_contradict_are_refused(shipped, options):
    assert options.split()[0] in shipped.run(f"check {options}", status=2).stderr


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("tool", "variant"), [("initcheck", "gpu_uninitialised_read"), ("racecheck", "gpu_shared_race")]
)
def test_the_gpu_tools_can_fire(gpu, tool, variant):
    line = f"check swiglu_fwd/vector swiglu_fwd/{variant} rows=4 cols=64 dtype=f32"
    gpu.run(line)
    results = gpu.by_variant(f"{line} --sanitizer {tool}", status=1)
    assert results["vector"]["status"] == "pass"
    assert results[variant]["detail"].startswith(f"{tool}: ")


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("family", ["swiglu", "svd", "tree", "hs", "replay"])
def test_the_zoo_is_clean(gpu, family, tool):
    if (family, tool) == ("svd", "racecheck"):  # the other two would take hours
        gpu.run("check svd/naive svd/cusolver m=10 n=10 k=2 --sanitizer racecheck")
        family = "svd/f32 svd/tf32 --timeout 600"
    done = gpu.run(f"sweep {family} --sanitizer {tool} --cases 10 --seed 7")
    assert " 0 failed" in done.stdout
