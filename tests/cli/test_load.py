"""--load with C, CUDA and shared objects, and `kzoo new`."""

import os
import random
import re
import shlex
import shutil

import pytest
from loading import MINE, build_plugin, example, needs_nvcc, write

from harness import BUILD, ROOT, SMALL

CHECK = f"check swiglu_fwd/mine {SMALL}"
AWKWARD = 'it\'s a "$(touch ran)" `touch ran`, #1\\ é'


def listed(kzoo, file):
    return kzoo.one("list swiglu_fwd/mine --load", file)


def compiles(kzoo, file, status=0):
    return "compiling" in kzoo.run(f"{CHECK} --load", file, status=status).stderr


def test_a_loaded_variant_is_verified_timed_and_stored_with_its_hash(kzoo):
    write(kzoo.folder, "mine.c", MINE)
    results = kzoo.by_variant(f"bench swiglu_fwd/cpu swiglu_fwd/mine {SMALL} --load mine.c")
    assert results["mine"]["status"] == "pass" and results["mine"]["median_us"] > 0
    assert results["mine"]["source_hash"] == listed(kzoo, "mine.c")["source_hash"]
    assert results["mine"]["source_hash"] != results["cpu"]["source_hash"]


@pytest.mark.parametrize(
    "line",
    [f"{CHECK} --in-process", f"profile swiglu_fwd/mine {SMALL}", f"{CHECK} --load ./mine.c"],
)
def test_other_ways_to_run_it(kzoo, line):
    write(kzoo.folder, "mine.c", MINE)
    assert kzoo.one(f"{line} --load mine.c")["status"] == "pass"


def test_a_sweep_finds_its_fault_and_the_command_repeats_it(shipped):
    file = write(shipped.folder, "my file.c", "#define FACTOR 2\n" + MINE)
    done = shipped.run("sweep swiglu_fwd/mine dtype=f32 --budget 2s --load", file, status=1)
    repeat = shlex.split(re.search(r"repeat: (.*)", done.stdout)[1])
    assert shipped.one("", *repeat[1:], status=1)["status"] == "fail"


def test_the_worker_after_a_crash_has_the_plugin_too(shipped):
    crashing = MINE.replace(
        "    const float *a", "if (s->cols == 1) __builtin_trap(); const float *a"
    )
    write(shipped.folder, "mine.c", crashing)
    results = shipped.json(
        "check swiglu_fwd/mine rows=1 cols=1,2 dtype=f32 --load mine.c", status=1
    )
    assert [result["status"] for result in results] == ["crash", "pass"]


def test_the_docs_variant_and_op_load_as_they_are_written(shipped):
    for name in ("plain.c", "scale.c"):
        write(shipped.folder, name, example("extending.md", name))
    assert " 0 failed" in shipped.run("check swiglu_fwd/plain --load plain.c").stdout
    assert {row["status"] for row in shipped.json("bench scale --load scale.c")} == {"pass"}
    assert {row["op"] for row in shipped.sql("SELECT op FROM results")} == {"scale"}


# ---- The cache ----


def test_the_cache_follows_the_file_its_headers_its_flags_and_the_compiler(kzoo):
    header = write(kzoo.folder, "deep/factor.h", "#define FACTOR 1\n")
    file = write(kzoo.folder, "mine.c", '#include "deep/factor.h"\n' + MINE)
    assert compiles(kzoo, file) and not compiles(kzoo, file)
    first = listed(kzoo, file)["source_hash"]

    before = header.stat()
    header.write_text("#define FACTOR 2\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiles(kzoo, file, status=1)
    assert listed(kzoo, file)["source_hash"] != first
    header.write_text("#define FACTOR 1\n")
    assert not compiles(kzoo, file)

    compiler = write(kzoo.folder, "a cc", '#!/bin/sh\n[ "$1" = --version ] && echo 1 || cc "$@"\n')
    compiler.chmod(0o755)
    kzoo.env["CC"] = shlex.quote(str(compiler))
    assert compiles(kzoo, file) and not compiles(kzoo, file)
    compiler.write_text(compiler.read_text().replace("echo 1", "echo 2"))
    assert compiles(kzoo, file)
    assert listed(kzoo, file)["source_hash"] == first

    kzoo.env["KZOO_CFLAGS"] = "-O1 '-DUNUSED=a b'"
    assert compiles(kzoo, file)
    assert listed(kzoo, file)["source_hash"] != first


def test_the_hash_does_not_depend_on_where_the_file_lies(shipped):
    files = [write(shipped.folder, name, MINE) for name in ("a/mine.c", "b\\/other.c")]
    assert len({listed(shipped, file)["source_hash"] for file in files}) == 1


def test_an_edit_during_compilation_is_not_lost(shipped):
    file = write(shipped.folder, "mine.c", MINE)
    write(shipped.folder, "edited", "#define FACTOR 2\n" + MINE)
    editing = """\
        #!/bin/sh
        cc "$@" || exit
        if [ "$1" != --version ] && [ -e edited ]; then sleep 0.05; mv edited mine.c; fi
    """
    write(shipped.folder, "cc", editing).chmod(0o755)
    shipped.env["CC"] = "./cc"
    assert compiles(shipped, file, status=1)


def test_processes_share_an_empty_cache(shipped):
    write(shipped.folder, "mine.c", MINE)
    processes = [shipped.start(f"{CHECK} --load mine.c") for _ in range(5)]
    assert all("1 passed" in process.communicate()[0] for process in processes)
    assert sorted(f.suffix for f in (shipped.folder / "cache").iterdir()) == [".inputs", ".so"]


def test_a_damaged_cache_is_rebuilt_and_only_our_old_files_are_removed(kzoo):
    file = write(kzoo.folder, "mine.c", MINE)
    assert compiles(kzoo, file)
    old = [write(kzoo.folder / "cache", name, "") for name in (f"kzoo-{0:016}.so", "theirs.so")]
    for path in old:
        os.utime(path, (0, 0))
    for suffix in ("so", "inputs"):
        for cached in set((kzoo.folder / "cache").glob(f"*.{suffix}")) - set(old):
            cached.write_bytes(cached.read_bytes()[:-40])
        assert compiles(kzoo, file)
    assert [path.exists() for path in old] == [False, True]


def cpu_seconds(kzoo, line):
    before = os.times()
    kzoo.run(line)
    return sum(os.times()[2:4]) - sum(before[2:4])


@pytest.mark.parametrize("language", ["c", pytest.param("cuda", marks=needs_nvcc())])
def test_a_cached_load_adds_under_a_fifth_of_a_second(shipped, language):
    name = "mine.c" if language == "c" else "mine.cu"
    write(shipped.folder, name, shipped.run(f"new swiglu_fwd --lang {language}").stdout)
    line = f"check swiglu_fwd/cpu {SMALL}"
    shipped.run(f"{line} --load {name}")
    assert cpu_seconds(shipped, f"{line} --load {name}") - cpu_seconds(shipped, line) < 0.2


@pytest.mark.parametrize(
    "name",
    [
        f"{AWKWARD}/{AWKWARD}\n.c",
        '-a "b" $c #d: e.c',
        pytest.param(f"{AWKWARD}/{AWKWARD}.cu", marks=needs_nvcc()),
        pytest.param("my folder/my file.cu", marks=needs_nvcc()),
    ],
)
def test_awkward_paths_stay_text(shipped, name):
    language = "c" if name.endswith(".c") else "cuda"
    start = shipped.run(f"new swiglu_fwd --lang {language}").stdout
    file = write(shipped.folder, name, "#include <idea.h>\n" + re.sub('"what.*"', "IDEA", start))
    shipped.env["KZOO_CACHE"] = str(shipped.folder / AWKWARD / "cache")
    shipped.env["TMPDIR"] = str(write(shipped.folder, "tmp/kept", "").parent)
    for idea in ("first", "second"):
        write(file.parent, "idea.h", f'#define IDEA "{idea}"\n')
        assert listed(shipped, name)["idea"] == idea
    assert "compiling" not in shipped.run("list --load", name).stderr
    assert not list(shipped.folder.rglob("ran"))
    assert os.listdir(shipped.env["TMPDIR"]) == ["kept"]


# ---- Refusals ----


def test_the_compilers_errors_are_shown_as_they_are(kzoo):
    file = write(kzoo.folder, "mine.c", "int broken = missing;\n")
    done = kzoo.run("list --json --load mine.c", status=2)
    assert re.search(rf"{file}:1:14: error: .missing. undeclared", done.stderr)
    assert done.stdout == ""
    assert list((kzoo.folder / "cache").iterdir()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int nothing;", "no KZ_VARIANT and no KZ_OP"),
        (MINE.replace("mine", "cpu"), "swiglu_fwd/cpu: the name is taken by one that is built in"),
        (MINE.replace("mine", "m" * 32), "is not 1 to 31 letters"),
        (MINE.replace(".run = run", ".rank = !run"), "it has no `run`"),
        (MINE.replace("KZ_TUNED", "9"), "its role or its precision"),
        (MINE.replace(".run", '.knobs = (kz_knob[]){{"k", 0, 1, 2, 1, ""}, {0}}, .run'), "knob k"),
        ("float nowhere(float);\n" + MINE.replace("expf", "nowhere"), "undefined symbol: nowhere"),
        (
            MINE.replace(
                "KZ_VARIANT(swiglu_fwd",
                "typedef kz_swiglu_fwd_args kz_swiglu_f_args;\nKZ_VARIANT(swiglu_f",
            ),
            "unknown op 'swiglu_f'; nearest: swiglu_fwd",
        ),
        (
            "#include <kzoo/op.h>\ntypedef int kz_svd_args;\nKZ_OP(svd, .family = 0);",
            "the op svd: the name is taken",
        ),
        (
            '#include <kzoo/op.h>\ntypedef int kz_x_args;\nKZ_OP(x, .family = "x", .summary = "");',
            "the op x: it has no `axes`",
        ),
    ],
    ids=lambda value: value if len(value) < 70 and "\n" not in value else "",
)
def test_what_cannot_be_registered_is_refused(kzoo, text, message):
    write(kzoo.folder, "bad.c", text)
    error = kzoo.run("list --load bad.c", status=2).stderr.splitlines()[-1]
    assert message in error and "bad.c" in error


def test_two_files_may_not_share_a_name(kzoo):
    for name in ("one.c", "two.c"):
        write(kzoo.folder, name, MINE)
    assert "taken by one in one.c" in kzoo.run("list --load one.c --load two.c", status=2).stderr


def test_files_that_are_not_for_loading(kzoo):
    write(kzoo.folder, "folder.c/notes.txt", "")
    write(kzoo.folder, "text.so", "hello")
    for name, message in [
        ("absent.cu", "No such file"),
        ("folder.c", "takes a .cu, .c, .so or .py file"),
        ("folder.c/notes.txt", "takes a .cu, .c, .so or .py file"),
        ("text.so", "not a 64-bit shared object"),
    ]:
        error = kzoo.run("list --load", name, status=2).stderr
        assert name in error and message in error
    assert "up to 64 files" in kzoo.run("list" + " --load text.so" * 65, status=2).stderr


def test_a_missing_compiler_or_cache_is_the_environments_fault(kzoo):
    write(kzoo.folder, "mine.c", MINE)
    write(kzoo.folder, "mine.cu", "")
    kzoo.env["KZOO_CACHE"] = "mine.c/cache"
    assert "KZOO_CACHE" in kzoo.run("list --load mine.c", status=3).stderr
    kzoo.env.update(CC="./absent", NVCC="./absent")
    assert "needs a C compiler" in kzoo.run("list --load mine.c", status=3).stderr
    assert "a .cu file needs" in kzoo.run("list --load mine.cu", status=3).stderr


# ---- Shared objects ----


def test_a_shared_object_loads_with_no_compiler(kzoo):
    build_plugin(write(kzoo.folder, "mine.c", MINE))
    kzoo.env["CC"] = "./absent"
    assert kzoo.one(f"{CHECK} --load mine.so")["status"] == "pass"
    first = listed(kzoo, "mine.so")["source_hash"]
    build_plugin(kzoo.folder / "mine.c", "-DFACTOR=2")
    assert listed(kzoo, "mine.so")["source_hash"] != first


@pytest.mark.parametrize(
    ("header", "old", "new", "message"),
    [
        ("plugin.h", "kz_interface_1", "kz_interface_7", "version 7, and this kzoo has version 1"),
        ("plugin.h", "kz_interface_1", "unmarked", "build it with -include kzoo/plugin.h"),
        ("variant.h", "int rank;", "int rank, more[4];", "an interface version other than"),
    ],
)
def test_another_interface_is_refused_before_its_code_runs(kzoo, header, old, new, message):
    headers = shutil.copytree(BUILD / "include", kzoo.folder / "include")
    path = headers / "kzoo" / header
    path.write_text(path.read_text().replace(old, new))
    trap = "__attribute__((constructor)) static void start(void) { __builtin_trap(); }\n"
    build_plugin(write(kzoo.folder, "mine.c", MINE + trap), f"-I{headers}")
    assert message in kzoo.run("list --load mine.so", status=2).stderr


def test_a_shared_object_that_was_cut_short_is_refused(kzoo):
    whole = build_plugin(write(kzoo.folder, "mine.c", MINE)).read_bytes()
    for size in [0, 3, 63, len(whole) - 1, *random.Random(1).sample(range(len(whole)), 12)]:
        (kzoo.folder / "cut.so").write_bytes(whole[:size])
        assert "cut.so" in kzoo.run("list --load cut.so", status=2).stderr


# ---- The zoo's own files, and starting files ----


def variant_files(suffix):
    files = sorted((ROOT / "zoo").rglob(f"*.{suffix}"))
    return [file for file in files if re.search(r"^KZ_VARIANT\(", file.read_text(), re.M)]


def one_a_family(files):
    return list({f.relative_to(ROOT).parts[1]: f for f in files if f.stem == "naive"}.values())


# CUDA takes seconds a file.
CUDA_FILES = variant_files("cu")
if not os.environ.get("KZOO_TEST_ALL_FILES"):
    CUDA_FILES = one_a_family(CUDA_FILES)


@pytest.mark.parametrize(
    "file",
    [*variant_files("c"), *(pytest.param(file, marks=needs_nvcc()) for file in CUDA_FILES)],
    ids=lambda file: str(file.relative_to(ROOT)),
)
def test_a_file_of_the_zoo_loads_once_it_is_copied_and_renamed(shipped, file):
    text, count = re.subn(r"^(KZ_VARIANT\(\s*\w+,\s*)", r"\1my_", file.read_text(), flags=re.M)
    shipped.env.update(KZOO_CFLAGS="-O0", KZOO_NVCCFLAGS="-O0 -arch=compute_90")
    names = re.findall(r"^KZ_VARIANT\(\s*(\w+),\s*(\w+)", text, re.M)
    copy = write(shipped.folder, file.name, text)
    assert len(shipped.json("list", *map("/".join, names), "--load", copy)) == count


# What the released variants of each op's family include. Users have copies of those files.
RELEASED_INCLUDES = {
    "hs_update": "../update/words.h cell.h forms.cuh spans.cuh trains.h with.h words.h",
    "replay_append": "../draws.h ../tree.h draws.h head.cuh rows.h teams.cuh tree.h",
    "svd": "../svd.h libraries.cuh sketch.h subspace.cuh",
    "swiglu_fwd": "../storage.cuh ../swiglu.h elements.h storage.cuh swiglu.h tiling.h",
    "tree_copy": "../arithmetic.h ../device.cuh ../plan.cuh ../tree.h banked.cuh",
}


@pytest.mark.parametrize("op", RELEASED_INCLUDES)
def test_a_copy_of_a_released_variant_finds_its_headers(shipped, op):
    text = shipped.run(f"new {op} --lang c").stdout
    for header in RELEASED_INCLUDES[op].split():
        text += f'#if !__has_include("{header}")\n#error no {header}\n#endif\n'
    assert len(shipped.json(f"list {op}/mine --load", write(shipped.folder, "mine.c", text))) == 1


def test_every_op_has_a_folder_laid_out_like_the_others(shipped):
    ops = {row["op"] for row in shipped.json("list")}
    for op in ops:
        family, _, name = op.partition("_")
        folder = ROOT / "zoo" / family / (name or family)
        parts = {"op.c", "cpu.c", "naive.cu", "mutants"}
        assert parts <= {path.name for path in folder.iterdir()}, op
        assert (folder.parent / f"{family}.h").exists() and (folder.parent / "api.c").exists()
        text = "".join(file.read_text() for file in folder.rglob("*.c*"))
        assert set(re.findall(r"^KZ_(?:OP|VARIANT)\(\s*(\w+)", text, re.M)) == {op}


def test_the_ops_are_listed_in_their_released_order(shipped):
    ops = " ".join(dict.fromkeys(row["op"] for row in shipped.json("list")))
    assert (
        "replay_sample_prioritized replay_sample svd swiglu_fwd swiglu_bwd swiglu_quant tree_add"
        in ops
    )


def starting_files(kzoo, language):
    ops = sorted({row["op"] for row in kzoo.json("list")})
    return {op: kzoo.run(f"new {op} --lang {language}").stdout for op in ops}


def test_each_ops_starting_file_compiles_and_passes_nothing(shipped):
    files = starting_files(shipped, "c")
    assert all(f"}} kz_{op}_args;" in text for op, text in files.items())
    shipped.env["KZOO_CFLAGS"] = "-Werror"
    loads = [f"--load={write(shipped.folder, f'{op}.c', text)}" for op, text in files.items()]
    results = shipped.json("check */mine", *loads, status=1)
    assert {result["op"] for result in results} == set(files)
    for result in results:
        is_optional = result["status"] == "skip" and "`all_forms`" in result["detail"]
        assert is_optional or "not written yet" in result["detail"]


@needs_nvcc()
def test_each_ops_starting_file_is_cuda_that_compiles(shipped):
    """In one file, since nvcc is slow to start."""
    files = starting_files(shipped, "cuda")
    assert shipped.run("new svd").stdout == files["svd"]
    own = re.compile(r"\b(kernel|supports|run|knobs|BLOCK)\b(?! = [a-z])(?<!->knobs)")
    texts = [own.sub(rf"\1_{op}", text) for op, text in files.items()]
    shipped.env["KZOO_NVCCFLAGS"] = "-Werror=all-warnings"
    rows = shipped.json("list */mine --load", write(shipped.folder, "all.cu", "".join(texts)))
    assert {(row["op"], row["runs_on"]) for row in rows} == {(op, "gpu") for op in files}


def test_new_takes_one_op(kzoo):
    assert "nearest: swiglu_fwd" in kzoo.run("new swiglu_fw", status=2).stderr
    assert "one op" in kzoo.run("new", status=2).stderr


# ---- On a GPU ----


@pytest.mark.gpu
def test_a_loaded_kernel_runs_as_the_built_in_one_does(gpu):
    text = (ROOT / "zoo/swiglu/fwd/vector.cu").read_text().replace(", vector,", ", mine,")
    write(gpu.folder, "mine.cu", text)
    results = gpu.by_variant("bench swiglu_fwd/vector swiglu_fwd/mine rows=1k --load mine.cu")
    ours, theirs = results["vector"], results["mine"]
    assert abs(theirs["median_us"] - ours["median_us"]) <= 0.01 * ours["median_us"] + 1
    assert theirs["registers"] == ours["registers"]


@pytest.mark.gpu
def test_a_refused_launch_is_seen_though_the_plugin_does_not_look(gpu):
    text = gpu.run("new swiglu_fwd").stdout.replace("KZ_TRY(kz_launched());", "return KZ_OK;")
    write(gpu.folder, "mine.cu", text.replace("blocks = 1", "blocks = 0"))
    result = gpu.one("check swiglu_fwd/mine rows=0 --load mine.cu", status=1)
    assert "did not launch: invalid" in result["detail"]


def test_an_op_may_share_its_name_with_another_ops_variant(shipped):
    source = example("extending.md", "scale.c").replace("scale", "cpu")
    write(shipped.folder, "cpu.c", source)
    assert {row["op"] for row in shipped.json("list cpu --load cpu.c")} == {"cpu"}
