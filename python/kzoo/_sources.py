"""The files that a Python variant is made of, and their hash.

They are the loaded file and every module that it imports, however indirectly, from its own
repository or folder. Imports are read from the source, so it does not matter whether one has run
yet, or whether another file ran it first. Only names that are computed are seen as they run.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

# Installed code may lie inside a checkout, as a virtual environment does.
PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
INSTALLED = (Path(__file__).resolve().parent, Path(os.__file__).resolve().parent)


@functools.cache
def read(path: str) -> bytes:
    """Once, so that what is hashed is what runs."""
    return Path(path).read_bytes()


def root_of(path: str) -> Path:
    """The top of the file's checkout, or else of its package, or else its folder."""
    folders = Path(path).parents
    checkouts = (folder for folder in folders if os.path.exists(folder / ".git"))
    root = next(checkouts, folders[0])
    if not os.path.exists(root / ".git"):
        while root != root.parent and os.path.exists(root.parent / "__init__.py"):
            root = root.parent
    return root if is_own(path, root) else folders[0]


def is_own(file: str, root: Path) -> bool:
    """A link in the root counts, wherever it leads."""
    for path in Path(os.path.realpath(file)), Path(os.path.abspath(file)):
        if root in path.parents:
            between = path.parents
            return not any(is_installed(between[i]) for i in range(between.index(root)))
    return False


@functools.cache
def is_installed(folder: Path) -> bool:
    marked = any(os.path.exists(folder / mark) for mark in ENVIRONMENT_MARKS)
    return marked or folder.name in PACKAGE_FOLDERS or folder in INSTALLED


@functools.cache
def is_users_file(file: str) -> bool:
    """Whether it is not installed. The names of a notebook's cells count too."""
    if file.startswith("<"):
        return not file.startswith("<frozen")
    folders = Path(os.path.realpath(file)).parents
    return not any(folder.name in PACKAGE_FOLDERS or folder in INSTALLED for folder in folders)


def locate(name: str, folders: Sequence[str] | None) -> tuple[str | None, list[str]]:
    """A module's file and its package's folders, without running it. None means sys.path."""
    if folders is not None:
        spec = PathFinder.find_spec(name, folders)
    elif name in sys.modules:
        known = getattr(sys.modules[name], "__dict__", {})
        return known.get("__file__"), list(known.get("__path__", ()))
    else:
        spec = importlib.util.find_spec(name)
    if not spec:
        return None, []
    return spec.origin if spec.has_location else None, list(spec.submodule_search_locations or ())


def files_of(name: str, importer: str) -> Iterator[str]:
    """Those that importing the name runs: its packages' and its own. It may start with dots."""
    level = len(name) - len(name.lstrip("."))
    folders = None
    if level:
        folders = [os.path.normpath(importer + "/.." * level)]
        yield os.path.join(folders[0], "__init__.py")
    for part in filter(None, name.split(".")):
        file, folders = locate(part, folders)
        if file:
            yield file
        if not folders:
            return


@functools.cache
def nodes_of(path: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(read(path)))) if path.endswith(".py") else []
    except (SyntaxError, ValueError):  # importing it will say so
        return []


def names_in(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """All that they may import. A name after `from X import` may be no module."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (package + alias.name for alias in node.names)
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", getattr(node.func, "id", None))
            if called in ("import_module", "__import__"):
                yield from texts_among(node.args[:1])


def texts_among(nodes: Iterable[ast.AST]) -> Iterator[str]:
    return (str(node.value) for node in nodes if isinstance(node, ast.Constant))


@functools.cache
def imports_of(path: str) -> frozenset[str]:
    names = set(names_in(nodes_of(path)))
    for node in nodes_of(path) if path.endswith("/__init__.py") else ():
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == "__all__":
            names.update(f".{name}" for name in texts_among(ast.walk(node.value)))
    return frozenset(names)


def late_imports_of(path: str) -> set[str]:
    """Those inside functions, which may run when other files have been loaded."""
    functions = (node for node in nodes_of(path) if isinstance(node, ast.FunctionDef))
    return {name for function in functions for name in names_in(ast.walk(function))}


class FreshLoader(SourceFileLoader):
    """Uses no bytecode, which Python keeps for an edit of the same size in the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(read(self.path), self.path, "exec", dont_inherit=True)


class Sources:
    """Also a finder for sys.meta_path, through which the user's modules get a FreshLoader."""

    def __init__(self) -> None:
        self.roots: dict[str, Path] = {}  # of each loaded file
        self.computed: dict[str, set[str]] = {}  # the files that a module was seen to import
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        self.adopt(spec)
        return spec

    def is_users(self, file: str) -> bool:
        return any(is_own(file, root) for root in set(self.roots.values()))

    def adopt(self, spec: ModuleSpec | None) -> None:
        if spec and spec.origin and self.is_users(spec.origin):
            self.note(spec.origin)
            if type(spec.loader) is SourceFileLoader:
                spec.loader = FreshLoader(spec.name, spec.origin)

    def note(self, file: str) -> None:
        """Charges it to the module that is being run, and not to a helper that several share."""
        frame: FrameType | None = sys._getframe()
        while frame:
            code = frame.f_code
            if code.co_name == "<module>" and self.is_users(code.co_filename):
                self.computed.setdefault(os.path.realpath(code.co_filename), set()).add(file)
                return
            frame = frame.f_back

    @contextlib.contextmanager
    def watching(self, path: str) -> Iterator[None]:
        """While a file is run, sees the imports that never reach a finder."""
        self.roots[path] = root_of(path)
        import_module = importlib.import_module
        from_location: Callable[..., ModuleSpec | None] = importlib.util.spec_from_file_location

        def watched_import(name: str, package: str | None = None) -> ModuleType:
            module = import_module(name, package)
            for file in files_of(importlib.util.resolve_name(name, package), path):
                self.note(file)
            return module

        def watched_location(*arguments: Any, **options: Any) -> ModuleSpec | None:
            spec = from_location(*arguments, **options)
            self.adopt(spec)
            return spec

        importlib.import_module = watched_import
        importlib.util.spec_from_file_location = watched_location
        try:
            yield
        finally:
            importlib.import_module = import_module
            importlib.util.spec_from_file_location = from_location

    def modules_of(self, path: str, *others: str) -> dict[str, str]:
        """Maps each module's real path to the path that it is imported through."""
        found: dict[str, str] = {}
        waiting, root = [*others, path], self.roots[path]
        while waiting:
            file = waiting.pop()
            real = os.path.realpath(file)
            if real in found or not (os.path.isfile(file) and is_own(file, root)):
                continue
            found[real] = file
            waiting += self.computed.get(real, ())
            for name in imports_of(file):
                waiting += files_of(name, file)
        return found

    def hash(self, path: str, defining: str) -> str:
        """`defining` holds the variant's function, and counts wherever it lies."""
        digest = hashlib.sha256(read(path))
        if defining != path and os.path.isfile(defining):
            digest.update(read(defining))
        named = {}
        for real, file in self.modules_of(path, defining).items():
            if real not in (path, defining):
                place = real if self.roots[path] in Path(real).parents else file
                named[os.path.relpath(place, os.path.dirname(path))] = file
        for name, file in sorted(named.items()):
            digest.update(b"\0" + os.fsencode(name) + b"\0" + hashlib.sha256(read(file)).digest())
        return digest.hexdigest()[:16]
