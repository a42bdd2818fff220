"""This process's variants and ops, in the form that the harness takes them."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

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
    ) -> None:
        self.variants, self.records, self.ops = variants, records, ops
        names = {variant.arrays for variant in variants} | {"torch" for _ in ops}
        self.libraries = {name: LIBRARIES[name]() for name in names}

    def attach(self, harness: ctypes.CDLL) -> HostRecord:
        hosted = [Hosted(op, harness, self.libraries["torch"]) for op, _ in self.ops]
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
