"""The harness as a library: tests/programs/handle*.c and examples/harness.c drive it."""

import re
import subprocess

import pytest
from hosting import python_with_sanitizer
from installing import needs_programs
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
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handle")
    flags = ["-D_GNU_SOURCE", "-fsanitize=address,undefined"]
    for name in "handles", "handle_files":
        link(ROOT / f"tests/programs/{name}.c", BUILDS["sanitized"], folder / name, *flags)
    return folder


@pytest.fixture
def host(programs, tmp_path):
    return Kzoo(programs / "handles", tmp_path, hide_gpus=True)


@pytest.fixture
def loader(programs, tmp_path):
    return Kzoo(programs / "handle_files", tmp_path, hide_gpus=True)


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
        "a_sink_ends_the_run",
        "signals_take_no_time_from_a_kernel",
        "the_worker_follows_the_folder",
        "mistakes_are_refused",
    ],
)
def test_a_program_drives_the_harness_and_keeps_its_signals_and_streams(host, scenario):
    play(host, scenario)


def test_a_program_can_link_the_harness_statically(tmp_path):
    play(Kzoo(BUILD / "programs/handles", tmp_path, hide_gpus=True), "two_handles")
    loader = Kzoo(BUILD / "programs/handle_files", tmp_path, hide_gpus=True)
    assert "linked statically" in loader.run("files_are_loaded a b c", status=1).stdout


@needs("numpy")
def test_handles_load_files_of_their_own_and_survive_a_load_that_fails(loader, tmp_path):
    write(tmp_path, "good.c", MINE)
    write(tmp_path, "bad.c", "#define FACTOR 2\n" + MINE)
    write(tmp_path, "script.py", SCRIPT)
    play(python_with_sanitizer(loader), "files_are_loaded good.c bad.c script.py")


def build_library(folder, name, *flags):
    source = write(folder, "mine.c", MINE.replace('"swiglu.h"', "<kzoo/swiglu.h>"))
    line = ["cc", "-shared", "-fPIC", f"-I{BUILD}/include", *flags, source, "-lm", "-o", name]
    subprocess.run(line, cwd=folder, check=True)


def test_a_variant_in_a_shared_library_needs_nothing_of_main(loader, tmp_path):
    build_library(tmp_path, "mine.so")
    play(loader, "a_shared_library_is_found ./mine.so")


def test_a_library_that_was_rebuilt_under_a_program_is_refused(loader, tmp_path):
    build_library(tmp_path, "mine.so", "-include", "kzoo/plugin.h", "-DFACTOR=2")
    build_library(tmp_path, "next.so", "-include", "kzoo/plugin.h")
    play(loader, "a_rebuilt_library_is_refused ./mine.so next.so")


def test_a_program_may_have_closed_its_standard_streams(loader, tmp_path):
    write(tmp_path, "mine.c", MINE)
    play(loader, "streams_may_be_closed mine.c")


@needs_programs("localedef")
def test_a_program_may_have_a_locale_with_a_decimal_comma(host, tmp_path):
    numeric = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    letters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    write(tmp_path, "comma", numeric)
    write(tmp_path, "ascii", f"CHARMAP\n{letters}END CHARMAP\n")
    line = ["localedef", "--quiet", "--force", "-f", "./ascii", "-i", "./comma", "./de_DE"]
    subprocess.run(line, cwd=tmp_path, check=False)  # it fails for the categories left out
    host.env["LOCPATH"] = str(tmp_path)
    host.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # glibc keeps its copy of LOCPATH
    play(host, "numbers_keep_their_point")


def test_the_example_times_its_own_kernel_beside_the_zoos(tmp_path):
    strict = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    example = link(ROOT / "examples/harness.c", BUILD, tmp_path / "example", *strict)
    printed = Kzoo(example, tmp_path, hide_gpus=True).run("").stdout
    timed = re.findall(r"^(\w+) rows=16 cols=(\d+) dtype=f32: pass, [\d.]+ us", printed, re.M)
    assert timed == [(name, cols) for cols in ("1024", "4096") for name in ("cpu", "mine")]


def test_the_page_shows_the_example_as_it_is():
    shown = re.findall(r"```c\n(.*?)```", (ROOT / "docs/harness.md").read_text(), re.S)
    assert shown[0] in (ROOT / "examples/harness.c").read_text()
