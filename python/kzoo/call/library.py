"""Finds kzoo's libraries, and declares the functions of libkzoo-harness that a call uses."""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_double, c_int, c_void_p
from pathlib import Path

from .._hosting import HostRecord, open_harness
from .._records import VariantRecord
from ..ops._bridge import OpRecord, SignatureRecord

NAME = "libkzoo-harness.so"
PACKAGE = Path(__file__).resolve().parents[1]
ADVICE = (
    "In a checkout of kzoo, run `pip install .`; or run `make install PREFIX=~/.local`, and put "
    "that prefix's bin on the PATH; or run `make`, and put its folder `build` there."
)

TakeRow = ctypes.CFUNCTYPE(None, c_char_p)
ReadPayload = ctypes.CFUNCTYPE(c_int, ctypes.POINTER(c_void_p))

# Those of handle/payloads.h and cli/python_calls.c.
FUNCTIONS = {
    "kz_make_payload": (c_int, c_void_p),
    "kz_open_for_payloads": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "kz_load_payload": (c_int, c_void_p, c_int, c_double),
    "kz_adopt_payload": (c_int, c_void_p, c_void_p, c_bool),
    "kz_run_call": (c_int, c_void_p, c_bool, c_char_p, c_double, c_char_p, c_char_p, TakeRow),
    "kz_drop_payload": (None, c_void_p),
    "kz_disown_harness": (None, c_void_p),
    "kz_harness_close": (None, c_void_p),
    "kz_serve_payloads": (c_int, c_void_p, ReadPayload, ctypes.py_object),
    "kz_is_in_zoo": (c_bool, c_char_p),
}
MIRRORED = (HostRecord, VariantRecord, OpRecord, SignatureRecord)


def prefixes() -> Iterator[Path]:
    """The package's own prefix or checkout comes first, since that library is of its release."""
    if (PACKAGE / "_prefix").exists():  # pip put it there
        yield PACKAGE / "_prefix"
    elif PACKAGE.parts[-4:-1] == ("share", "kzoo", "python"):
        yield PACKAGE.parents[3]
    elif PACKAGE.parent.name == "python":
        yield PACKAGE.parents[1] / "build"
    if program := shutil.which("kzoo"):
        yield from list(Path(program).resolve().parents)[:2]
    yield Path(sys.prefix)


def locate(name: str) -> Path:
    """A wheel holds no links, so there a library has only the name that ends in its version."""
    folders = [prefix / "lib" for prefix in prefixes()]
    for folder in folders:
        if found := sorted(file for file in folder.glob(f"{name}*") if file.exists()):
            return found[0]
    listed = ", ".join(map(str, folders))
    raise RuntimeError(f"kzoo needs its library {name}, which is not in {listed}. {ADVICE}")


def find() -> str:
    return str(locate(NAME).resolve())


def load(path: str, scope: int) -> ctypes.CDLL:
    try:
        library = open_harness(path, scope)
    except OSError as error:
        raise RuntimeError(f"{sys.executable} cannot load kzoo's library: {error}") from None
    sizes = [ctypes.sizeof(record) for record in MIRRORED]
    if not all(hasattr(library, name) for name in FUNCTIONS) or sizes != list(
        (ctypes.c_int64 * len(sizes)).in_dll(library, "kz_mirrored_sizes")
    ):
        raise RuntimeError(f"{path} is from another release of kzoo than {PACKAGE}. {ADVICE}")
    if not hasattr(library, "sqlite3_open"):
        raise RuntimeError(
            f"{path} was built without a shared SQLite; install one, and build again"
        )
    for name, (returned, *arguments) in FUNCTIONS.items():
        getattr(library, name).restype, getattr(library, name).argtypes = returned, arguments
    return library


def message(library: ctypes.CDLL) -> str:
    """Of this thread's last failure."""
    return os.fsdecode(library.kz_message())


def words(*texts: str) -> ctypes.Array[c_char_p]:
    return (c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))
