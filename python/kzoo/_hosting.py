"""This process's variants and ops, in the form that the harness takes them."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from typing import Any

from ._arrays import LIBRARIES
from ._launch import Launcher
from ._records import Call, VariantRecord
from ._variant import Variant
from .ops._bridge import Ask, Hosted, OpRecord, op_record
from .ops.base import Op


class HostRecord(ctypes.Structure):
    """A kz_python_host."""

    _fields_ = (
        ("variants", ctypes.POINTER(VariantRecord)),
        ("count", ctypes.c_int),
        ("call", Call),
        ("ops", ctypes.POINTER(OpRecord)),
        ("op_count", ctypes.c_int),
        ("ask", Ask),
    )


def open_harness(path: str, scope: int) -> ctypes.CDLL:
    """Lazy, which ctypes never is, since it may have no SQLite to bind."""
    libc = ctypes.CDLL(None)
    libc.dlopen.restype = ctypes.c_void_p
    libc.dlerror.restype = ctypes.c_char_p
    last_error = libc.dlerror
    handle = libc.dlopen(os.fsencode(path), os.RTLD_LAZY | scope)
    if not handle:
        raise OSError(os.fsdecode(last_error()))
    harness = ctypes.CDLL(path, handle=handle)
    harness.kz_message.restype = ctypes.c_char_p
    return harness


class Host:
    """Make it before the harness is opened, and keep it for as long as that uses the record.

    The harness then shares PyTorch's OpenMP and its cuBLAS. The other way round there would be two
    pools of threads, or PyTorch would get another's libraries.
    """

    def __init__(
        self,
        variants: Sequence[Variant],
        records: Sequence[VariantRecord],
        ops: Sequence[tuple[Op, str]],
        launches: bool = True,
    ) -> None:
        """A process that only plans leaves the libraries, and their numbers of threads, alone."""
        self.variants, self.records, self.ops = variants, records, ops
        names = {variant.arrays for variant in variants} | {"torch" for _ in ops}
        self.libraries = {name: LIBRARIES[name]() for name in names if launches}

    def attach(self, harness: ctypes.CDLL) -> HostRecord:
        torch: Any = self.libraries.get("torch")
        hosted = [Hosted(op, harness, torch) for op, _ in self.ops]
        reshapers = {each.op.name: each.reshape for each in hosted}
        self.record = HostRecord(
            (VariantRecord * len(self.records))(*self.records),
            len(self.records),
            Call(Launcher(harness, self.variants, self.libraries, reshapers)),
            (OpRecord * len(hosted))(*(op_record(op, file) for op, file in self.ops)),
            len(hosted),
            Ask(lambda index, *question: hosted[index].answer(*question)),
        )
        return self.record
