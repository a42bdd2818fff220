"""The Python process that kzoo starts.

describe FILE...                    prints the files' variants, as records
serve LIBRARY FILE... -- WORD...    runs kzoo's command line, with those variants
"""

from __future__ import annotations

import ast
import ctypes
import gc
import importlib.util
import os
import signal
import struct
import sys
from collections.abc import Sequence

from ._folders import Folders
from ._hosting import Host, open_harness
from ._launch import format_error, make_rehearsal
from ._records import BAD_INPUT, VariantRecord, record_of
from ._sources import Sources, imports_of, late_imports_of, read
from ._variant import Absent, Variant, declared
from .ops import base

ENVIRONMENT = 3  # kzoo's exit status
TITLES = {
    "torch": "PyTorch",
    "triton": "Triton",
    "liger_kernel": "Liger",
    "torchrl": "TorchRL",
    "helion": "Helion",
}


def module_name(path: str) -> str:
    """The file's own if importing that gives this file, and otherwise one that hides nothing."""
    stem = os.path.splitext(os.path.basename(path))[0]
    if stem.isidentifier() and stem != "__main__":
        found = importlib.util.find_spec(stem)
        if found and found.origin and os.path.realpath(found.origin) == path:
            return stem
    return f"kzoo_loaded_{len(sys.modules)}"


def run_file(path: str) -> None:
    """Runs the very bytes that were hashed, and no cached bytecode."""
    name = module_name(path)
    if name in sys.modules:  # an earlier file imported it
        return
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = path
    module.__spec__ = importlib.util.spec_from_file_location(name, path)
    exec(compile(read(path), path, "exec", dont_inherit=True), vars(module))


class Loader:
    def __init__(self) -> None:
        self.variants: list[Variant] = []
        self.records: list[VariantRecord] = []
        self.ops: list[tuple[base.Op, str]] = []  # with their files
        self.sources = Sources()
        self.folders = Folders()
        self.late_imports: dict[str, set[str]] = {}  # of each file and its modules
        self.left_out: dict[str, list[str]] = {}  # the files that need each absent module

    def load(self, path: str) -> None:
        self.folders.enter(os.path.dirname(path))
        try:
            with self.sources.watching(path):
                run_file(path)
        except Absent as absent:
            self.left_out.setdefault(absent.name or "", []).append(os.path.basename(path))
            del declared[len(self.variants) :]
            del base.declared[len(self.ops) :]
            return
        self.check_imports(path)
        own = declared[len(self.variants) :]
        if not own and not any(defining_file(v) == path for v in declared):
            raise ValueError("it has no @kzoo.variant")
        for variant in own:
            if importlib.util.find_spec(variant.arrays) is None:
                raise ImportError(f"{variant.arrays} is not installed for {sys.executable}")
            source_hash = self.sources.hash(path, defining_file(variant))
            self.records.append(record_of(variant, path, source_hash))
        self.variants += own
        self.ops += [(op, path) for op in base.declared[len(self.ops) :]]

    def check_imports(self, path: str) -> None:
        modules = self.sources.modules_of(path).values()
        self.folders.check(path, (name for file in modules for name in imports_of(file)))
        for earlier, names in self.late_imports.items():
            self.folders.check(earlier, names)
        self.late_imports[path] = {name for file in modules for name in late_imports_of(file)}

    def load_problems(self, words: Sequence[str]) -> bool:
        """The words are those of harness/engine/load/problems.h."""
        problems = importlib.import_module("kzoo.problems")
        return bool(problems.load(words, self))

    def load_all(self, paths: Sequence[str]) -> int:
        """Gives the number of files before the first that failed."""
        for count, path in enumerate(paths):
            try:
                self.load(path)
            except BaseException as error:
                print(format_error(error), file=sys.stderr)
                return count
        return len(paths)


def defining_file(variant: Variant) -> str:
    code = getattr(variant.run, "__code__", None)
    return os.path.realpath(code.co_filename) if code else ""


def surely_has_op(paths: Sequence[str]) -> bool:
    """kzoo then starts again as a Python process, so running the files now would be wasted."""
    try:
        trees = [ast.parse(read(path)) for path in paths]
    except (OSError, SyntaxError, ValueError):
        return False
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    if any(ast.unparse(node.func).endswith("optional") for node in nodes):
        return False  # a file may be left out, and this run gives the notice
    functions = [node for tree in trees for node in tree.body if isinstance(node, ast.FunctionDef)]
    return any(ast.unparse(d).startswith("kzoo.op(") for f in functions for d in f.decorator_list)


def describe(paths: Sequence[str], output: int) -> int:
    loader = Loader()
    has_op = surely_has_op(paths)
    loaded = len(paths) if has_op else loader.load_all(paths)
    for module, files in loader.left_out.items():
        print(
            f"kzoo: {TITLES.get(module, module)} is not installed for {sys.executable}; "
            f"left out: {', '.join(files)}",
            file=sys.stderr,
        )
    counts = len(loader.records), ctypes.sizeof(VariantRecord), has_op or len(loader.ops), loaded
    end = struct.pack("=IIII4s", *counts, b"kzoo")
    with open(output, "wb") as file:
        file.write(b"".join(map(bytes, loader.records)) + end)
    return 0


def serve(library: str, paths: Sequence[str], words: Sequence[str], output: int) -> int:
    if words[1] == "--worker":  # the parent learns of a crash when the last copy closes
        for descriptor in words[2:4]:
            os.set_inheritable(int(descriptor), False)
    rehearse = ctypes.py_object(make_rehearsal())
    loader = Loader()
    problem_words = [word for word in paths if word.startswith("--")]
    paths = [path for path in paths if path not in problem_words]
    if loader.load_all(paths) < len(paths) or (
        problem_words and not loader.load_problems(problem_words)
    ):
        return ENVIRONMENT if words[1] == "--worker" else BAD_INPUT
    host = Host(loader.variants, loader.records, loader.ops)
    try:
        harness = open_harness(library, os.RTLD_GLOBAL)  # for plug-ins
    except OSError as error:
        print(f"kzoo: {sys.executable} cannot load the harness: {error}", file=sys.stderr)
        return ENVIRONMENT
    record = ctypes.byref(host.attach(harness))
    argv = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
    # A collection that walked all of PyTorch would outlast the gate.
    gc.freeze()
    status: int = harness.kz_python_main(len(words), argv, output, record, rehearse)
    gc.unfreeze()
    if status < 0:
        print(f"kzoo: {sys.executable}: {os.fsdecode(harness.kz_message())}", file=sys.stderr)
        return ENVIRONMENT
    return status


def main(arguments: list[str]) -> int:
    # As in a C program: Python's own handler would wait for the harness to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # What users print is no part of kzoo's output.
    output = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    del sys.argv[1:]
    if arguments[0] == "describe":
        return describe(arguments[1:], output)
    end = arguments.index("--")
    return serve(arguments[1], arguments[2:end], arguments[end + 1 :], output)
