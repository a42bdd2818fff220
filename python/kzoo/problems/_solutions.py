"""A solution of FlashInfer-Bench or SOL-ExecBench: sources in JSON, and how to build them."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import importlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import torch

from .._folders import Folders
from ._files import Fields, digest, read_object
from ._problem import BuildError, may_use_default_stream

PATH_MAX = 4096
COMPILED = ("cuda", "cuda_cpp", "cutlass", "cudnn", "cublas", "cpp")
IN_PYTHON = ("python", "pytorch", "triton", "cute_dsl", "cutile", "cudnn_frontend", "tilelang")
ON_THE_CPU = {"python", "pytorch", "cpp"}
LIBRARIES = {"cublas": ["-lcublas", "-lcublasLt"], "cudnn": ["-lcudnn"]}


def inner_path(fields: Fields, key: str, text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.parts or not text.isprintable():
        raise fields.refuse(key, f"is {text!r}, and must be a path inside the solution's folder")
    return str(path)


def read_sources(fields: Fields) -> dict[str, bytes]:
    """One with no content is the file of that name beside the solution."""
    sources: dict[str, bytes] = {}
    for i, item in enumerate(fields.get("sources", list)):
        source = Fields(item, fields.place, f"sources[{i}].")
        path = inner_path(source, "path", source.get("path", str))
        beside = Path(fields.place).parent / path
        if path in sources:
            raise source.refuse("path", f"is {path!r} for the second time")
        if not source.members.get("content") and os.path.isfile(beside):
            sources[path] = beside.read_bytes()
        else:
            sources[path] = source.get("content", str).encode(errors="replace")
    return sources


@contextlib.contextmanager
def own_folder(name: str) -> Iterator[Path]:
    """In kzoo's cache, and locked against other processes."""
    harness, cache = ctypes.CDLL(None), ctypes.create_string_buffer(PATH_MAX)
    if harness.kz_find_cache(cache):
        raise OSError("no folder can hold the solution's files; set KZOO_CACHE")
    folder = Path(os.fsdecode(cache.value), name).absolute()
    (folder / "build").mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


class Package:
    def __init__(self, path: str, folders: Folders) -> None:
        self.fields = fields = read_object(path)
        self.folders, self.sources, spec = folders, read_sources(fields), fields.part("spec")
        is_sol = "languages" in spec.members
        self.languages = set(spec.texts("languages") if is_sol else [spec.get("language", str)])
        if unknown := self.languages - {*COMPILED, *IN_PYTHON}:
            raise spec.refuse("language" + "s" * is_sol, f"has {min(unknown)!r}, which kzoo lacks")
        file, _, self.symbol = spec.get("entry_point", str).partition("::")
        self.entry = inner_path(spec, "entry_point", file)
        if self.entry not in self.sources or not self.symbol:
            raise spec.refuse("entry_point", "must be FILE::FUNCTION, with one of the sources")
        self.is_compiled = not self.languages.isdisjoint(COMPILED)
        self.binding = spec.choice(
            "binding", ("torch", "tvm-ffi"), "torch" if is_sol else "tvm-ffi"
        )
        self.passes_outputs = spec.get("destination_passing_style", bool, True)
        options = spec.part("compile_options", {})
        has_options = spec.members.get("compile_options") is not None
        self.cflags = options.texts("cflags", [])
        self.cuda_cflags = options.texts("cuda_cflags", ["-O3", "--use_fast_math"] * has_options)
        self.ld_flags = options.texts("ld_flags", ["-lcuda"] * (has_options and self.has_cuda()))
        for library in spec.texts("dependencies", []):
            self.ld_flags += LIBRARIES.get(library.lower(), [])
        named = [
            part for name, text in sorted(self.sources.items()) for part in (name.encode(), text)
        ]
        self.hash = digest(json.dumps(spec.members, sort_keys=True).encode(), *named)
        self.built: Callable[..., Any] | BuildError | None = None

    def has_cuda(self) -> bool:
        return self.is_compiled and (
            self.languages != {"cpp"} or any(name.endswith(".cu") for name in self.sources)
        )

    def needs_gpu(self) -> bool:
        interpreted = {"triton"} if os.environ.get("TRITON_INTERPRET") == "1" else set()
        return self.has_cuda() or bool(self.languages - ON_THE_CPU - interpreted)

    def uses_default_stream(self) -> bool:
        return self.is_compiled or any(map(may_use_default_stream, self.sources.values()))

    def unpack(self, folder: Path) -> None:
        """A file that is there already keeps its time, so that it is not compiled again."""
        for name, text in self.sources.items():
            file = folder / name
            if not file.is_file() or file.read_bytes() != text:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text)

    def import_entry(self, name: str, folder: Path) -> Any:
        """Its modules may import each other as those of a package, or by their plain names."""
        self.folders.enter(str(folder))
        package = sys.modules[name] = ModuleType(name)
        package.__path__ = [str(folder)]
        importlib.invalidate_caches()
        return importlib.import_module(f"{name}.{self.entry.removesuffix('.py').replace('/', '.')}")

    def compile(self, name: str, folder: Path, build: Path) -> Any:
        suffixes = (".cu", ".cpp", ".cc", ".cxx", ".c")
        files = [str(folder / file) for file in self.sources if file.endswith(suffixes)]
        cutlass = os.environ.get("CUTLASS_DIR", "/usr/local/cutlass")
        settings = {
            "extra_cflags": self.cflags,
            "extra_cuda_cflags": self.cuda_cflags,
            "extra_ldflags": self.ld_flags.copy(),
            "extra_include_paths": [
                str(folder),
                f"{cutlass}/include",
                f"{cutlass}/tools/util/include",
            ],
            "build_directory": str(build),
        }
        if self.binding == "torch":
            (build / "lock").unlink(missing_ok=True)  # a build that timed out leaves PyTorch's
            extension = importlib.import_module("torch.utils.cpp_extension")
            return extension.load(name, files, with_cuda=self.has_cuda(), **settings)
        library = importlib.import_module("tvm_ffi.cpp").build(
            name,
            cpp_files=[file for file in files if not file.endswith(".cu")],
            cuda_files=[file for file in files if file.endswith(".cu")],
            **settings,
        )
        return importlib.import_module("tvm_ffi").load_module(library)

    def build(self) -> Any:
        name = (
            f"solution_{digest(self.hash.encode(), f'{torch.__version__} {sys.version}'.encode())}"
        )
        with own_folder(name) as folder:
            self.unpack(folder / "source")
            if self.is_compiled:
                return self.compile(name, folder / "source", folder / "build")
            return self.import_entry(name, folder / "source")

    def function(self) -> Callable[..., Any]:
        """It is built once, even if that fails."""
        if self.built is None:
            try:
                missing = BuildError(f"{self.entry} gives no function `{self.symbol}`")
                self.built = getattr(self.build(), self.symbol, None) or missing
            except (Exception, SystemExit) as error:
                self.built = BuildError.of(error)
        if isinstance(self.built, BuildError):
            raise self.built.with_traceback(None)
        return self.built
