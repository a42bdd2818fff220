"""The Makefile and its scripts, in a copy of the tree."""

import functools
import json
import os
import re
import shutil

import installing
import pytest
from loading import PYTHON, example, needs, write

from harness import BUILD, ROOT

# The builds are quick ones, and install nothing.
shell = functools.partial(installing.shell, CUDA=0, DEPS=0, CFLAGS="-O0")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A built tree with one family and no CUDA, outside any checkout."""
    return installing.built_tree(tmp_path_factory, "a tree")


def hashes(tree):
    listed = shell("build/kzoo list swiglu_fwd --json", tree).splitlines()
    return {row["variant"]: row["source_hash"] for row in map(json.loads, listed)}


def test_bench_works_without_the_toolkit_and_says_so(tree):
    printed = shell("make bench ARGS='swiglu_fwd rows=1 --db other.db'", tree)
    assert "built without CUDA" in printed
    assert "1 passed, 0 failed, 0 skipped" in printed
    if shutil.which("gnuplot"):
        assert "plots/report/index.html" in printed
        assert "plots/report/index.html" in shell("make plots ARGS='--db other.db'", tree)


def test_a_variant_is_one_new_file_as_the_docs_write_it(tree):
    source = tree / "zoo/swiglu/plain.c"
    source.write_text(example("extending.md", "plain.c"))
    assert re.findall(r"CC +(\S+\.c)", shell("make", tree)).count("zoo/swiglu/fwd/cpu.c") == 0
    assert " 0 failed" in shell("build/kzoo check swiglu_fwd/plain", tree)
    source.unlink()
    shell("make", tree)
    assert list(hashes(tree)) == ["cpu"]
    assert shell("make", tree) == ""


def test_an_op_is_one_folder_as_the_docs_write_it(tree):
    write(tree, "zoo/scale/op.c", example("extending.md", "scale.c"))
    shell("make", tree)
    assert re.search(r"[1-9]\d* passed, 0 failed, 0 skipped", shell("build/kzoo bench scale", tree))
    shutil.rmtree(tree / "zoo/scale")


def test_the_hash_follows_the_source_its_headers_and_its_flags(tree):
    def hash_after(command):
        shell(f"{command} && make", tree)
        return hashes(tree)["cpu"]

    first = hash_after("true")
    assert hash_after("touch zoo/swiglu/fwd/cpu.c && echo >> zoo/swiglu/api.c") == first
    second = hash_after("echo >> zoo/swiglu/tiling.h")
    assert len({first, second, hash_after("echo >> zoo/swiglu/fwd/cpu.c")}) == 3
    hash_file = tree / "other/obj/zoo/swiglu/fwd/cpu.c.hash"
    for flags, is_same in (("-O0", True), ("-O1", False)):
        shell(f"make BUILD=other CFLAGS={flags} other/obj/zoo/swiglu/fwd/cpu.c.o", tree)
        assert (hash_file.read_text().strip() == hashes(tree)["cpu"]) == is_same


def test_fast_math_is_refused(tree):
    target = "other/obj/harness/engine/verify/compare.c.o"
    assert "a NaN would pass" in shell(f"make BUILD=other CFLAGS=-Ofast {target}", tree, status=2)


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("zoo/swiglu/x.c", "support/text.h"),
        ("reference/x.c", "kzoo/base.h"),
        ("harness/records/store/x.c", "run/job.h"),
        ("harness/engine/run/x.c", "store/database.h"),
        ("harness/engine/run/x.c", "cli/console.h"),
        ("harness/common/model/x.c", "cases/case.h"),
    ],
)
def test_the_layers_cannot_see_past_their_bounds(tree, file, header):
    (tree / file).write_text(f"#include <{header}>\n")
    try:
        assert "No such file" in shell("make", tree, status=2)
    finally:
        (tree / file).unlink()


def test_dist_runs_elsewhere_on_the_c_library_alone(tree, tmp_path):
    installing.lend_objects_to_dist(tree)
    shell(f"make dist COMMIT=abc123 DIST={tmp_path}", tree)
    assert not re.search("sqlite|gomp", shell("ldd kzoo/bin/kzoo", tmp_path))
    printed = shell("kzoo/bin/kzoo bench swiglu_fwd rows=1 --device cpu --json", tmp_path)
    assert '"commit_id":"abc123"' in printed


@needs("numpy")
def test_dist_loads_c_and_python_with_the_tree_gone(tree, tmp_path):
    shell(f"make dist DIST={tmp_path}", tree)
    (tmp_path / "link").symlink_to("kzoo/bin/kzoo")
    parallel = (ROOT / "zoo/swiglu/fwd/cpu.c").read_text().replace(", cpu,", ", copied,")
    write(tmp_path, "copied.c", parallel)
    write(tmp_path, "mine.py", example("python.md", "plain.py"))
    line = "./link check swiglu_fwd/copied rows=64 dtype=f32 --load copied.c"
    hidden = tree.rename(tree.with_name("hidden"))
    try:
        variables = {"KZOO_PYTHON": PYTHON, "LD_DEBUG": "bindings"}
        assert re.search(
            r"cache/\S+ \[0\] to \S+link .*GOMP_parallel", shell(line, tmp_path, **variables)
        )
        del variables["LD_DEBUG"]
        assert "2 passed" in shell(f"{line} '*/plain' --load mine.py", tmp_path, **variables)
    finally:
        hidden.rename(tree)
    assert "/kzoo/lib/kzoo/libgomp" in shell("ldd $PWD/kzoo/lib/libkzoo-harness.so", tmp_path)


def test_bench_with_peers_says_in_one_line_that_pytorch_is_missing(tree, tmp_path):
    fake(tmp_path, "python", f'exec {PYTHON} -S "$@"')
    line = "make bench PEERS=1 ARGS='swiglu_fwd rows=1 --db other.db'"
    printed = shell(line, tree, KZOO_PYTHON=str(tmp_path / "python"), PYTHONPATH="")
    assert printed.count("PyTorch") == 1 and "1 passed, 0 failed, 0 skipped" in printed


def test_a_program_links_libkzoo_and_nothing_of_the_harness(tree):
    source = ROOT / "tests/programs/call_swiglu.c"
    mutant = tree / "zoo/swiglu/mutants/idle.c"
    mutant.write_text(
        '#include "../swiglu.h"\n'
        "static kz_status run(const kz_swiglu_fwd_args *args, const kz_context *c) { return 0; }\n"
        "  KZ_VARIANT(swiglu_fwd, idle, .role=KZ_MUTANT, .run=run);\n"
    )
    shell("make && build/kzoo list swiglu_fwd/idle", tree)
    mutant.unlink()
    assert "idle" not in shell("nm build/libkzoo.a", tree)
    shell(f"cc -Iharness/include -Izoo '{source}' build/libkzoo.a -fopenmp -o call", tree)
    assert shell("./call", tree) == "1.4621 -0.7152\n"
    shell(
        f"cc -Ibuild/include -Ibuild/include/kzoo/zoo '{source}' -Lbuild/lib -lkzoo -o call", tree
    )
    assert shell("./call", tree, LD_LIBRARY_PATH="build/lib") == "1.4621 -0.7152\n"
    assert "sqlite" not in shell("ldd build/lib/libkzoo.so", tree)


def fake(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("cards", "arch", "code"),
    [
        ("", "", "sm_80 sm_90 compute_90"),
        ("8.9 7.5 8.9", "", "sm_75 sm_89 compute_89"),
        ("12.0", "", "sm_90 compute_90"),
        ("8.9", "sm_90a,8.0", "sm_80 sm_90a compute_90"),
        ("", "all", "sm_75 sm_80 sm_89 sm_90 compute_90"),
    ],
)
def test_the_build_targets_the_cards_that_are_present(tmp_path, cards, arch, code):
    fake(tmp_path, "nvcc", "printf 'sm_%s\\n' 75 80 89 90")
    path = fake(tmp_path, "nvidia-smi", f"printf '%s\\n' {cards}")
    flags = shell(f"mk/gencode.sh nvcc '{arch}'", ROOT, PATH=path)
    assert re.findall(r",code=(\w+)", flags) == code.split()
    assert "has no sm_61" in shell("mk/gencode.sh nvcc 61", ROOT, status=1, PATH=path)


def test_old_cards_are_left_out_and_all_covers_every_other(tmp_path):
    fake(tmp_path, "nvcc", "printf 'sm_%s\\n' 61 70 75 80 86 87 89 90 100 110 103 120 121")
    path = fake(tmp_path, "nvidia-smi", "printf '%s\\n' 6.1 8.6")

    def targets(arch, status=0):
        return shell(f"mk/gencode.sh nvcc '{arch}' 2>&1", ROOT, status=status, PATH=path)

    assert re.findall(r",code=sm_(\w+)", targets("")) == ["86"]
    assert "leaving out a card of sm_61" in targets("")
    assert " ".join(re.findall(r",code=sm_(\w+)", targets("all"))) == "75 80 86 89 90 100 110 120"
    assert "need sm_75 or newer" in targets("70", status=1)


def test_a_toolkit_from_conda_gives_its_own_headers(tmp_path):
    target = tmp_path / f"targets/{os.uname().machine}-linux"
    for folder in tmp_path / "bin", tmp_path / "include", target / "include", target / "lib":
        folder.mkdir(parents=True)
    (target / "include/cuda_runtime.h").touch()
    fake(tmp_path / "bin", "nvcc", "echo sm_90")
    show = "--eval 'show: ; @echo $(CUDA_INCLUDES) $(CUDA_LIBRARIES)' show"
    shown = shell(f'make -f mk/config.mk CUDA=1 ARCH=90 CUDA_HOME="$AT" {show}', ROOT, AT=tmp_path)
    assert shown.split()[:3] == ["-isystem", f"{target}/include", f"{target}/lib"]


@pytest.mark.parametrize("user", [0, 1000])
def test_what_is_missing_is_installed_or_the_command_is_printed(tmp_path, user):
    fake(tmp_path, "id", f"echo {user}")
    fake(tmp_path, "sudo", "exit 1")
    fake(tmp_path, "apt-get", f'echo "$*" >> {tmp_path}/asked')
    path = fake(tmp_path, "cc", "! grep -q sqlite3.h")
    variables = {"PATH": path, "CC": "cc", "BUILD": str(tmp_path), "SQLITE_PREFIX": ""}
    printed = shell("ci/deps.sh build", ROOT, status=int(user != 0), **variables)
    if user == 0:
        assert "installing libsqlite3-dev" in printed
        assert re.search("install -y .* libsqlite3-dev", (tmp_path / "asked").read_text())
    else:
        assert "sudo apt-get update && sudo apt-get install -y libsqlite3-dev" in printed
        assert not (tmp_path / "asked").exists()


def test_the_printed_command_also_installs_what_make_bench_will_want(tmp_path):
    for tool in ("flock", "grep", "mkdir"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    fake(tmp_path, "cc", "! grep -q sqlite3.h")
    variables = {"PATH": tmp_path, "CC": "cc", "BUILD": tmp_path, "SQLITE_PREFIX": "", "NVCC": ""}
    printed = shell("ci/deps.sh build", ROOT, status=1, **variables)
    assert "missing libsqlite3-dev. " in printed
    assert "install -y libsqlite3-dev gnuplot-nox" in printed


def test_the_harness_names_no_family():
    families = "|".join(api.parent.name for api in ROOT.glob("zoo/*/api.c"))
    named = [
        file
        for file in (ROOT / "harness").rglob("*.[ch]*")
        if re.search(rf"\b(kz_)?({families})_\w|swiglu", file.read_text(), re.I)
    ]
    assert named == []
    assert "kz_op_" not in shell(f"nm '{BUILD}/libkzoo.a'", ROOT)
