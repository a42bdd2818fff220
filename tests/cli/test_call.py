"""kzoo.check and kzoo.bench, as a user's tests and scripts call them.

Most of it lies in tests/call, which runs once, in the Python that has PyTorch, with one worker.
"""

import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest
from hosting import sanitizer_library
from loading import PYTHON, example, needs, write

from harness import BUILD, BUILDS, ROOT, Kzoo

FILES = sorted((ROOT / "tests/call").glob("user_*.py"))
NAMES = [name for file in FILES for name in re.findall(r"^def (test_\w+)", file.read_text(), re.M)]
PAGE = f"""{example("check.md", "test_softmax.py")}
def test_the_pages_first_example(capsys):
    exec({example("check.md", "first.py")!r}, {{"__name__": "__main__"}})
    assert capsys.readouterr().out.startswith("pass: rmsnorm/mine w=f32:256 x=f32:16x256 on ")
"""
NAMES += ["test_softmax", "test_the_pages_first_example"]
pytestmark = needs("torch", "cloudpickle", "pytest")


def run_pytest(kzoo, build, *words, **variables):
    """Gives what went wrong in each test, by the name of its function."""
    report = kzoo.folder / "report.xml"
    env = {**kzoo.env, "PYTHONPATH": str(build / "share/kzoo/python"), **variables}
    env.update(
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", TRITON_INTERPRET=env.get("TRITON_INTERPRET", "1")
    )
    env["OMP_NUM_THREADS"] = "1"  # the tensors are small
    shutil.copytree(ROOT / "tests/call", kzoo.folder / "user")
    write(kzoo.folder / "user", "user_page.py", PAGE)
    options = ["-p", "kzoo.pytest_plugin", "--kzoo-db", kzoo.db, "--kzoo-label", "tests"]
    command = [PYTHON, "-m", "pytest", "user", "-o", "python_files=user_*.py", *options, *words]
    done = subprocess.run(
        [*command, "--junit-xml", report], cwd=kzoo.folder, env=env, capture_output=True, text=True
    )
    assert done.returncode in (0, 1) and not done.stderr, done.stdout + done.stderr
    outcomes = {}
    for case in ElementTree.parse(report).iter("testcase"):
        troubles = [part for part in case if part.tag in ("failure", "error", "skipped")]
        outcomes.setdefault(case.get("name").partition("[")[0], []).extend(troubles)
    return outcomes, done.stdout


def require_passed(troubles):
    failures = [part.text for part in troubles if part.tag != "skipped"]
    assert not failures, "\n".join(failures)
    if troubles:
        pytest.skip(troubles[0].get("message"))


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    kzoo = Kzoo(BUILD / "kzoo", tmp_path_factory.mktemp("call"), hide_gpus=True)
    return kzoo, *run_pytest(kzoo, BUILD)


@pytest.mark.parametrize("name", NAMES)
def test_as_a_user(user, name):
    require_passed(user[1][name])


def test_the_plug_in_stores_and_shows_each_case(user):
    kzoo, _, printed = user
    rows = kzoo.sql(
        "SELECT * FROM results WHERE label = 'tests' AND op = 'softmax' ORDER BY result_id"
    )
    cases = [f'{{"offset":0,"x":"{dtype}:{n}x40"}}' for n in (1, 7) for dtype in ("f32", "bf16")]
    assert "test_softmax[rows=7-dtype=bfloat16]" in (kzoo.folder / "report.xml").read_text()
    assert [(row["params"], row["status"]) for row in rows] == [(case, "pass") for case in cases]
    assert re.search(
        r"= kzoo =+\npass: rmsnorm/fused .*\n  .* cold.*; the reference takes", printed
    )


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
def test_the_history_of_calls_can_be_drawn_and_exchanged(user):
    kzoo = user[0]
    kzoo.run("report --out site")
    assert ">fused<" in (kzoo.folder / "site/op-rmsnorm.html").read_text()
    kzoo.run("export --out all.jsonl")
    kzoo.run("import all.jsonl --db copy.db")
    listed = "SELECT op, variant, params, status FROM results ORDER BY 1, 2, 3, 4"
    assert kzoo.sql(listed, db=kzoo.folder / "copy.db") == kzoo.sql(listed)


@pytest.mark.gpu
def test_on_a_gpu(gpu):
    outcomes, _ = run_pytest(gpu, BUILD, TEST_DEVICE="cuda", TRITON_INTERPRET="0")
    require_passed([trouble for troubles in outcomes.values() for trouble in troubles])


@pytest.mark.gpu
@needs("liger_kernel")
def test_ligers_kernels_pass(gpu):
    variables = {"TEST_DEVICE": "cuda", "TRITON_INTERPRET": "0"}
    outcomes, _ = run_pytest(gpu, BUILD, "-o", "python_files=on_liger.py", **variables)
    assert len(outcomes) == 3
    require_passed([trouble for troubles in outcomes.values() for trouble in troubles])


@pytest.mark.gpu
def test_a_call_does_not_start_cuda_in_the_caller(gpu):
    text = """\
import ctypes, kzoo, torch
kzoo.bench(torch.sin, torch.sin, torch.randn(9))
not_initialised = 3
assert ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == not_initialised
"""
    env = {**gpu.env, "PYTHONPATH": str(BUILD / "share/kzoo/python")}
    subprocess.run([PYTHON, "-c", text], env=env, check=True)


def test_sanitized(tmp_path):
    kzoo = Kzoo(None, tmp_path, hide_gpus=True)
    variables = {"LD_PRELOAD": sanitizer_library(), "ASAN_OPTIONS": "detect_leaks=0"}
    outcomes, _ = run_pytest(kzoo, BUILDS["sanitized"], "-k", "softmax and bfloat16", **variables)
    require_passed(outcomes["test_softmax"])


# ---- Finding the library ----

FIND = "import sys, kzoo.call.library as l; print(l.find(), 'torch' in sys.modules)"


def found(tmp_path, package, path=""):
    env = {"PYTHONPATH": str(package), "PATH": str(path), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [shutil.which(PYTHON), "-c", FIND]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_the_package_finds_its_library_or_says_what_to_do(tmp_path):
    for package in "site", "prefix/share/kzoo/python", "checkout/python":
        shutil.copytree(BUILD / "share/kzoo/python/kzoo", tmp_path / package / "kzoo")
    for folder in "prefix/lib", "prefix/bin", "checkout/build/lib":
        (tmp_path / folder).mkdir(parents=True)
    for prefix in "prefix", "checkout/build":
        (tmp_path / prefix / "lib/libkzoo-harness.so").touch()
    (tmp_path / "prefix/bin/kzoo").touch(0o755)
    installed = f"{tmp_path}/prefix/lib/libkzoo-harness.so False\n"
    assert found(tmp_path, "prefix/share/kzoo/python", BUILD) == installed
    assert found(tmp_path, "site", tmp_path / "prefix/bin") == installed
    assert found(tmp_path, "site", BUILD).startswith(f"{BUILD.resolve()}/lib/libkzoo-harness.so")
    assert found(tmp_path, "checkout/python").startswith(f"{tmp_path}/checkout/build/lib/")
    assert "run `make install PREFIX=~/.local`" in found(tmp_path, "site")
