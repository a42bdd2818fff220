"""The worker runs the code that the caller has, and the history names it."""

import ctypes
import functools
import importlib
import linecache
import sqlite3
import subprocess
import sys

import kzoo
import pytest
import torch
from common import DEVICE, fused, randn, refused, rmsnorm, wrong


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a file, and imports or reloads it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        known = sys.modules.get(name)
        return importlib.reload(known) if known else importlib.import_module(name)

    return load


def cell(text, names):
    """As a notebook runs it: the source is only in the line cache."""
    file = f"<cell-{len(linecache.cache)}-{hash(text)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(True), file)
    exec(compile(text, file, "exec"), names)
    return names


def double(x):
    return x + x


def test_a_file_counts_as_it_was_last_loaded(module, tmp_path):
    x = randn(5)
    edited = module("edited", "FACTOR = 2\ndef scale(x):\n    return x * FACTOR\n")
    (tmp_path / "edited.py").write_text("raise SystemExit\n")
    assert kzoo.check(lambda x: edited.scale(x), double, x)
    edited.FACTOR = 3
    wrong("return", lambda x: edited.scale(x), double, x)
    wrong("return", module("edited", "def scale(x):\n    return x * 4\n").scale, double, x)


def test_what_the_worker_imports_is_never_stale(module):
    locked = "import threading\nlock = threading.Lock()\ndef scale(x):\n    with lock:\n"
    assert kzoo.check(module("locked", locked + "        return x * 2\n").scale, double, randn(5))
    wrong("return", module("locked", locked + "        return x * 3\n").scale, double, randn(5))


class Counter:
    calls = 0


@functools.cache
def two():
    return 2


def test_nothing_of_one_call_reaches_the_next():
    def untidy(x):
        import os

        Counter.calls += 1
        Counter.seen = os.environ["SEEN"] = "yes"
        torch.set_default_dtype(torch.float64)
        torch.set_grad_enabled(False)
        return x * two()

    def tidy(x):
        import os

        assert Counter.calls == 0 and not hasattr(Counter, "seen") and "SEEN" not in os.environ
        assert torch.get_default_dtype() == torch.float32 and torch.is_grad_enabled()
        return x * 2

    assert kzoo.check(untidy, double, randn(5)) and kzoo.check(tidy, double, randn(5))


def test_the_callers_settings_hold_in_the_worker():
    a = randn(8, 8)
    with torch.autocast(DEVICE, torch.bfloat16):
        assert kzoo.check(torch.mm, torch.mm, a, a + 1).sharpness > 1e-4
    assert kzoo.check(torch.mm, torch.mm, a, a + 1).sharpness < 1e-4


TRITON = """
import torch, triton, triton.language as tl

@triton.jit
def twice(values):
    return values * FACTOR

@triton.heuristics({"BLOCK": lambda given: triton.next_power_of_2(given["n"])})
@triton.jit
def body(x, y, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(y + at, twice(tl.load(x + at, at < n)), at < n)

def kernel(x):
    y = torch.empty_like(x)
    body[(1,)](x, y, x.numel())
    return y
"""


def test_triton_kernels_from_a_notebook():
    tl = pytest.importorskip("triton.language")
    names = cell(TRITON, {"__name__": "__main__", "FACTOR": tl.constexpr(2)})
    assert kzoo.check(names["kernel"], double, randn(50))
    short = cell(TRITON.replace(")), at < n)", ")), at < n - 1)"), names)
    wrong(r"return\[49\]", short["kernel"], double, randn(50))


def test_a_triton_kernel_that_is_to_be_compiled_arrives_whole():
    triton = pytest.importorskip("triton")
    text = TRITON.replace("@triton.jit\ndef body", "@compiled\ndef body")
    names = {"compiled": functools.partial(triton.JITFunction, do_not_specialize=["n"])}
    body = cell(text, {**names, "__name__": "__main__", "FACTOR": triton.language.constexpr(2)})
    jitted = body["body"].fn
    known = jitted.src

    def kernel(x):
        assert jitted.src == known and jitted.params[2].do_not_specialize
        return x * 2

    assert kzoo.check(kernel, double, randn(5))


def test_an_op_serves_as_a_reference():
    @kzoo.op(axes={"n": [4]}, inputs={"x": "f32[n]"})
    def relu(x):
        return x.relu()

    def kernel(x):
        return x.clamp(min=0) if x.dim() else later(x)

    assert kzoo.check(kernel, relu, randn(9)).op == "relu"
    later = None


def test_a_library_in_c():
    library = ctypes.CDLL("libm.so.6")
    library.ldexp.argtypes, library.ldexp.restype = (ctypes.c_double, ctypes.c_int), ctypes.c_double
    assert kzoo.check(lambda x: x * library.ldexp(1, 1), double, randn(5))


def test_compiled_functions_and_operators_with_rules():
    x = randn(4, 8)

    def only_compiled(x):
        return x * (2 if torch.compiler.is_compiling() else 3)

    assert kzoo.check(torch.compile(only_compiled, backend="eager"), double, x)
    linear = torch.nn.Linear(8, 8, device=DEVICE)
    assert kzoo.check(torch.compile(linear, backend="eager"), linear, x, backward=True)

    @torch.library.custom_op("mine::cube", mutates_args=())
    def cube(x: torch.Tensor) -> torch.Tensor:
        return x**3

    assert kzoo.check(lambda x: torch.ops.mine.cube(x), lambda x: x * x * x, x)
    refused(ValueError, "mine.*cube", lambda x: x * x * x, cube, x)
    kzoo.rule(torch.ops.mine.cube)(lambda x: x * x * x)
    assert kzoo.check(lambda x: x * x * x, cube, x)
    kzoo.tolerance.registered_rules.clear()


# ---- The history, and the plug-in ----


def git(folder, *words):
    who = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    return subprocess.check_output(["git", "-C", folder, *who, *words], text=True).strip()


def test_results_are_stored_with_their_source_and_commit(module, tmp_path, tmp_path_factory):
    db, x = tmp_path_factory.mktemp("db") / "it's.db", randn(3, 5)
    text = "def mine(x):\n    return x * 2\n"
    kept = module("kept", text)
    for words in ["init", "-q"], ["add", "."], ["commit", "-qm", "First"]:
        git(tmp_path, *words)
    head = git(tmp_path, "rev-parse", "HEAD")
    kzoo.check(kept.mine, double, x, db=db)
    kzoo.check(module("kept", f"# moved\n{text}").mine, double, x, db=db, name="svd/other")
    wrong("return", module("kept", text.replace("2", "3")).mine, double, x, db=db)
    listed = "SELECT op, variant, status, commit_id, source_hash, params FROM results"
    first, moved, edited = sqlite3.connect(db).execute(f"{listed} ORDER BY result_id")
    assert first[:4] == ("double", "mine", "pass", head)
    assert moved[:4] == ("svd_call", "other", "pass", f"{head}-dirty")
    assert edited[:4] == ("double", "mine", "fail", f"{head}-dirty")
    assert first[4] == moved[4] != edited[4] and first[5] == '{"offset":0,"x":"f32:3x5"}'
    refused(ValueError, "kept.py", kept.mine, double, x, db=tmp_path / "kept.py")


def test_a_benchmark_is_verified_first(kzoo):
    x, w = randn(8, 64), randn(64)
    result = kzoo.bench(fused, rmsnorm, x, w)
    assert result.median_us > 0 and result.reference.row["role"] == "peer"
    assert result.speedup == result.reference.median_us / result.median_us
    with pytest.raises(kzoo.Wrong) as caught:
        kzoo.bench(lambda x, w: fused(x, w, eps=1e-3), rmsnorm, x, w)
    assert caught.value.result.median_us is None
