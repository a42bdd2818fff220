"""The harness as a library: tests/programs/handles.c and examples/harness.c drive it."""

import re
import subprocess

import pytest
from hosting import python_with_sanitizer
from loading import MINE, needs, write

from harness import BUILD, BUILDS, ROOT, Kzoo

SCRIPT = """
    import kzoo, numpy
    @kzoo.variant("swiglu_fwd", arrays="numpy")
    def script(t):
        t.c[...] = t.a / (1 + numpy.exp(-t.a)) * t.b
"""


def link(source, build, program, *flags):
    """Against the shared library, as a user's program is."""
    library = build / "lib"
    libraries = [f"-L{library}", f"-Wl,-rpath,{library}", "-lkzoo-harness", "-lm", "-ldl"]
    line = ["cc", "-pthread", *flags, f"-I{build}/include", source, *libraries, "-o", program]
    subprocess.run(line, check=True)
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    program = tmp_path_factory.mktemp("handle") / "handles"
    flags = ["-D_GNU_SOURCE", "-fsanitize=address,undefined"]
    return link(ROOT / "tests/programs/handles.c", BUILDS["sanitized"], program, *flags)


@pytest.fixture
def host(program, tmp_path):
    return Kzoo(program, tmp_path, hide_gpus=True)


def play(host, *words):
    done = host.run(*words)
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.parametrize(
    "scenario",
    [
        "two_handles",
        "only_a_pass_has_a_time",
        "a_plan_runs_again",
        "a_lost_worker_is_replaced",
        "a_hang_ends",
        "mistakes_are_refused",
    ],
)
def test_a_program_drives_the_harness_and_keeps_its_signals_and_streams(host, scenario):
    play(host, scenario)


def test_a_program_can_link_the_harness_statically(tmp_path):
    host = Kzoo(BUILD / "programs/handles", tmp_path, hide_gpus=True)
    play(host, "two_handles")
    assert "linked statically" in host.run("files_are_loaded a b c", status=1).stdout


@needs("numpy")
def test_handles_load_files_of_their_own_and_survive_a_load_that_fails(host, tmp_path):
    write(tmp_path, "good.c", MINE)
    write(tmp_path, "bad.c", "#define FACTOR 2\n" + MINE)
    write(tmp_path, "script.py", SCRIPT)
    play(python_with_sanitizer(host), "files_are_loaded good.c bad.c script.py")


def test_a_variant_in_a_shared_library_needs_nothing_of_main(host, tmp_path):
    source = write(tmp_path, "mine.c", MINE.replace('"swiglu.h"', "<kzoo/swiglu.h>"))
    line = ["cc", "-shared", "-fPIC", f"-I{BUILD}/include", source, "-lm", "-o", "mine.so"]
    subprocess.run(line, cwd=tmp_path, check=True)
    play(host, "a_shared_library_is_found ./mine.so")


def test_the_example_times_its_own_kernel_beside_the_zoos(tmp_path):
    strict = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    example = link(ROOT / "examples/harness.c", BUILD, tmp_path / "example", *strict)
    printed = Kzoo(example, tmp_path, hide_gpus=True).run("").stdout
    timed = re.findall(r"^(\w+) rows=16 cols=(\d+) dtype=f32: pass, [\d.]+ us", printed, re.M)
    assert timed == [(name, cols) for cols in ("1024", "4096") for name in ("cpu", "mine")]


def test_the_page_shows_the_example_as_it_is():
    shown = re.findall(r"```c\n(.*?)```", (ROOT / "docs/harness.md").read_text(), re.S)
    assert shown[0] in (ROOT / "examples/harness.c").read_text()
