"""Programs that call the kernels, built against an installed copy."""

import json
import re

import pytest
from installing import needs_programs, shell, stage
from loading import write

from harness import BUILD, ROOT, has_cuda

pytestmark = needs_programs("pkg-config", "cc")

# Each of these is a promise to programs that are already linked.
EXPORTS = """complete_context dispatch dispatch_workspace message set_message swiglu_fwd swiglu_bwd
swiglu_quant dispatch_choice
svd svd_workspace tree_quantize tree_pack tree_histogram tree_leaf_sums tree_partition tree_copy
tree_add tree_bin tree_split tree_grow tree_round tree_bin_check tree_round_check
hs_pulses hs_update hs_pulses_check hs_update_check replay_append replay_sample
replay_prioritize replay_sample_prioritized replay_tree_nodes"""
STRICT = "-Wall -Wextra -Wno-missing-field-initializers -pedantic -Werror"
EVERY_OP = ROOT / "tests/installed/every_op.c"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    shell("./install.sh '../my kzoo'", stage(folder / "staged"))
    shell("rm -r staged", folder)
    return folder / "my kzoo"


@pytest.fixture
def user(prefix, tmp_path):
    """A shell that finds the installed libraries."""
    paths = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    return lambda line, **more: shell(line, tmp_path, P=prefix, **{**paths, **more})


def build(user, compiler, source, package, after=""):
    flags = user(f"pkg-config --cflags --libs {package}").strip()
    user(f'{compiler} "$SOURCE" {flags} {after} -o program', SOURCE=source)


def nvcc():
    if not has_cuda():
        pytest.skip("built without CUDA")
    return re.search(r"export NVCC=(.*)", (BUILD / "settings").read_text())[1]


def shipped_ops():
    listed = shell("./kzoo list --json", BUILD).splitlines()
    return sorted({json.loads(row)["op"] for row in listed})


@pytest.mark.parametrize("package", ["kzoo", "kzoo-static"])
def test_the_example_needs_no_harness_sqlite_or_lapack(user, prefix, package):
    build(user, f"cc -std=c11 {STRICT}", prefix / "share/doc/kzoo/examples/swiglu.c", package)
    assert user("./program") == "1.4621 -0.7152\n"
    linked = user("ldd program")
    assert ("libkzoo.so.1" in linked) == (package == "kzoo")
    assert not re.search("harness|sqlite|lapack|blas|not found", linked)
    assert not re.search("sqlite3_|kz_op_|kz_main", user("nm program"))


def boost(user, prefix, compiler, **variables):
    build(user, compiler, prefix / "share/doc/kzoo/examples/boost.c", "kzoo", "-lm")
    return user("./program", OMP_WAIT_POLICY="passive", **variables)


def test_the_boosting_example_learns_one_model_whatever_the_threads(user, prefix):
    printed = boost(user, prefix, f"cc -std=c11 {STRICT}", OMP_NUM_THREADS="1")
    held_out = [float(line.split()[-1]) for line in printed.splitlines()]
    assert len(held_out) == 4 and held_out == sorted(held_out, reverse=True)
    assert held_out[-1] < 0.21  # from log 2
    assert user("./program", OMP_NUM_THREADS="3", OMP_WAIT_POLICY="passive") == printed


@pytest.mark.gpu
def test_a_round_replayed_from_a_graph_learns_the_same_model_as_the_cpu(user, prefix):
    assert boost(user, prefix, f"{nvcc()} -DON_GPU") == boost(user, prefix, "cc")


def test_the_private_libraries_complete_the_archive(user, prefix):
    flags = user("pkg-config --cflags --libs --static kzoo").strip()
    static = flags.replace("-lkzoo", "-Wl,-Bstatic -lkzoo -Wl,-Bdynamic")
    user(f'cc "$P/share/doc/kzoo/examples/swiglu.c" {static} -o program')
    assert user("./program", LD_LIBRARY_PATH="") == "1.4621 -0.7152\n"


def test_the_page_shows_the_example_as_it_is():
    shown = re.search(
        r"```c\n(#include <kzoo/swiglu.*?)```", (ROOT / "docs/library.md").read_text(), re.S
    )
    assert shown[1] in (ROOT / "examples/swiglu.c").read_text()


def test_the_docs_include_only_headers_that_a_user_has():
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    headers = set(re.findall(r"#include <(\w+/.*?)>", pages))
    assert (
        headers and {name for name in headers if not (BUILD / "include" / name).exists()} == set()
    )


@pytest.mark.parametrize("package", ["kzoo", "kzoo-static"])
def test_every_op_runs_and_its_arguments_can_grow(user, package):
    build(user, f"cc -std=c11 {STRICT}", EVERY_OP, package)
    for caller in ("", "newer"):
        assert sorted(user(f"./program {caller}").split()) == shipped_ops()


@pytest.mark.parametrize("compiler", ["cc -x c -std=c11", "c++ -x c++ -std=c++11"])
@needs_programs("c++")
def test_each_public_header_compiles_by_itself(user, prefix, compiler):
    headers = sorted(header.name for header in (prefix / "include/kzoo").glob("*.h"))
    assert {"context.h", "swiglu.h", "svd.h", "tree.h", "hs.h", "replay.h"} <= set(headers)
    for header in headers:
        source = f"echo '#include <kzoo/{header}>'"
        user(f'{source} | {compiler} {STRICT} -I"$P/include" -fsyntax-only -')


def test_the_shared_library_exports_the_promised_functions_alone(user):
    symbols = [row.split() for row in user('nm -D "$P/lib/libkzoo.so"').splitlines()]
    exported = sorted(row[2] for row in symbols if len(row) == 3)
    assert exported == sorted(f"kz_{name}" for name in EXPORTS.split())
    assert "undefined" not in user('ldd -r "$P/lib/libkzoo.so"')


def test_the_library_holds_every_variant_but_the_peers_and_the_mutants():
    listed = map(json.loads, shell("./kzoo list --json", BUILD).splitlines())
    wanted = {f"{r['op']}_{r['variant']}" for r in listed if r["role"] not in ("peer", "mutant")}
    symbols = shell("nm --defined-only libkzoo.a", BUILD)
    assert set(re.findall(r" [DR] kz_variant_(\w+)", symbols)) == wanted


def test_a_files_place_decides_its_library(tmp_path):
    inside = ["common/status.c", "f/api.c", "f/plain.c", "f/x/cpu.c", "f/x/peers.c"]
    outside = ["f/x/op.c", "f/cases/a.c", "f/x/cases/a.c", "f/x/peers/a.c", "f/x/mutants/a.c"]
    outside += ["f/op.c", "f/mutants/a.c", "scale/scale.c"]
    for name in inside + outside:
        write(tmp_path / "zoo", name, "")
    rules = "find_sources = $(shell find $(1) -name '*.c')\ninclude $(ROOT)/mk/zoo.mk\n"
    write(tmp_path, "Makefile", rules + "all: ; @echo $(LIBRARY_SOURCES:zoo/%=%)\n")
    assert sorted(shell("make", tmp_path, ROOT=ROOT).split()) == inside


@pytest.mark.parametrize(
    "text",
    [
        "KZ_VARIANT(swiglu_fwd, stray, .role = KZ_MUTANT);",
        "KZ_VARIANT(swiglu_fwd, stray, .role = KZ_PEER);",
        "KZ_OP(stray);",
        "#include <kzoo/op.h>",
    ],
)
def test_a_file_in_the_wrong_place_stops_the_build(tmp_path, text):
    write(tmp_path, "stray.c", text)
    write(tmp_path, "plain.c", "KZ_VARIANT(swiglu_fwd, plain, .role = KZ_TUNED);")
    line = '"$ROOT/mk/registry.sh" library obj plain.c'
    assert "kz_variant_swiglu_fwd_plain" in shell(line, tmp_path, ROOT=ROOT)
    assert "into libkzoo:\nstray.c\nMove" in shell(f"{line} stray.c", tmp_path, 1, ROOT=ROOT)


@pytest.mark.parametrize("package", ["kzoo-harness", "--static kzoo-harness"])
def test_a_program_of_ones_own_can_be_the_harness(user, package):
    flags = user(f"pkg-config --cflags --libs {package}").strip()
    if "static" in package:
        flags = re.sub(r"-l(kzoo\S*)", r"-l:lib\1.a", flags)
    user(f'cc "$SOURCE" {flags} -o program', SOURCE=ROOT / "harness/cli/main.c")
    assert "1 passed" in user("./program check swiglu_fwd rows=2 --device cpu")


@pytest.mark.parametrize("package", ["kzoo", "kzoo-static"])
def test_the_cuda_example_builds_and_says_when_there_is_no_gpu(user, prefix, package):
    build(user, nvcc(), prefix / "share/doc/kzoo/examples/stream.cu", package)
    assert "no GPU answers: " in user("./program", status=1, CUDA_VISIBLE_DEVICES="")


def build_every_op_for_a_gpu(user, package):
    build(user, f"{nvcc()} -DON_GPU", EVERY_OP, package, "-lcublas")
    return f"LD_LIBRARY_PATH=$P/lib:{user('pkg-config --variable=cudalibdir kzoo').strip()}"


@pytest.mark.gpu
@pytest.mark.parametrize("package", ["kzoo", "kzoo-static"])
def test_the_cuda_example_and_every_op_run_on_the_callers_stream(user, prefix, package):
    build(user, nvcc(), prefix / "share/doc/kzoo/examples/stream.cu", package)
    assert user("./program") == "16384 4096 -4096 16384\n"
    libraries = build_every_op_for_a_gpu(user, package)
    assert sorted(user(f"{libraries} ./program").split()) == shipped_ops()
