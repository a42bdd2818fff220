"""What the caller and the worker leave for each other, in a file that has no name.

It holds the length of a pickled Call, that Call, the regions' bytes, and the worker's Remarks and
its Answer.
"""

from __future__ import annotations

import ctypes
import math
import os
import pickle
import struct
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple, Union

from .._records import VariantRecord, record_of
from .._variant import Variant
from ..ops.base import Axes, Axis, Function, Op, Signature, Tensors
from ..ops.inputs import VALUES

LENGTH = struct.Struct("=Q")
REMARKS_SIZE = 1 << 16

# What a tensor is to the call. A held one is part of a function, and none of the op's buffers.
ARGUMENT, WEIGHT, HELD = "argument", "weight", "held"

# The probes of a call are the stock kinds of values, several of them in bands of rows, and new
# weights. Those come last, since the functions are made anew for them.
BANDED, WEIGHTS = "banded", "weights"
PROBES = (VALUES[0], BANDED, *VALUES[1:], WEIGHTS)


class Region(NamedTuple):
    """Memory that some tensors are views of. Those that overlap share one."""

    name: str
    role: str
    dtype: Any
    shape: tuple[int, ...]
    device: str
    start: int  # among the regions' bytes

    def size(self) -> int:
        return math.prod(self.shape) * int(self.dtype.itemsize)


class Place(NamedTuple):
    """One tensor, as a view of a region."""

    name: str
    region: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_whole: bool  # it is the region itself
    is_parameter: bool
    varies: bool  # among the new inputs
    gradient: str  # the output that holds it, or ""

    def view(self, region: Any) -> Any:
        if self.is_whole:
            return region
        return region.as_strided(self.shape, self.strides, region.storage_offset() + self.offset)


class Copy(NamedTuple):
    """A tensor with a weight's values, in another type, shape or place."""

    place: Place
    is_transposed: bool


class Shared(NamedTuple):
    """A weight of the reference that may take new values."""

    place: Place
    copies: Sequence[Copy]
    is_sure: bool  # if not, the kernel's counterpart may be that of another with the same values


class Code(NamedTuple):
    """What `pickling.Sender` made. A tensor in it is the number of its place."""

    pickled: bytes
    sources: Mapping[str, Sequence[str]]  # the lines of its files and notebook cells
    operators: Mapping[str, Sequence[str]]  # with the modules that may register each


class Names(NamedTuple):
    op: str
    variant: str
    axes: Sequence[Axis]
    kernel_hash: str
    reference_hash: str
    file: str


class Call(NamedTuple):
    names: Names
    kernel: Code
    reference: Code
    rules: Code
    regions: Sequence[Region]
    places: Sequence[Place]
    spare: Sequence[Place]  # the kernel's arguments for what the reference returns
    overwritten: Sequence[Place]  # the arguments that the kernel may destroy
    domains: Mapping[Place, tuple[float, float]]
    shared: Sequence[Shared]
    device: str
    timed: bool
    backward: bool
    precision: str
    settings: Mapping[str, Any]
    hints: Sequence[str]  # what may explain a failure


class Description(NamedTuple):
    signature: Signature
    variants: Sequence[Variant]  # without their functions
    hints: Sequence[str]  # what may explain a failure on new inputs


class Remarks(NamedTuple):
    """As they stand at the kernel's latest launch."""

    notes: Sequence[str] = ()  # what weakens a pass
    hints: Sequence[str] = ()  # what may explain a failure on the probe that it was given


Answer = Union[Description, Exception]


class Described(Op):
    """As much of a call's op as planning takes. It has one case."""

    probes = PROBES

    def __init__(self, names: Names, signature: Signature) -> None:
        super().__init__(names.op, names.axes, {"quick": [""]})
        self.known = signature

    def signature(self, axes: Axes) -> Signature:
        return self.known

    def generate(self, axes: Axes, seed: int, inputs: Tensors) -> None:
        raise NotImplementedError("only the worker has the inputs")

    def reference(self, axes: Axes, device: str) -> Function:
        raise NotImplementedError("only the worker has the reference")


def records_of(names: Names, variants: Sequence[Variant]) -> list[VariantRecord]:
    """The kernel comes first, and then the reference if it is timed."""
    hashes = names.kernel_hash, names.reference_hash
    return [record_of(variant, names.file, digest) for variant, digest in zip(variants, hashes)]


def bytes_of(tensor: Any) -> Any:
    """Of a dense tensor on the CPU, which must outlive them."""
    return (ctypes.c_char * (tensor.numel() * tensor.itemsize)).from_address(tensor.data_ptr())


class Payload:
    """The two processes take turns, and share the file's position."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.regions_start = self.remarks_start = self.answer_start = 0

    def open_at(self, position: int) -> BinaryIO:
        file = os.fdopen(self.descriptor, "r+b", closefd=False)
        file.seek(position)
        return file

    def clear(self) -> None:
        os.ftruncate(self.descriptor, 0)

    def locate(self, call: Call, length: int) -> None:
        self.regions_start = LENGTH.size + length
        self.remarks_start = self.regions_start + sum(region.size() for region in call.regions)
        self.answer_start = self.remarks_start + REMARKS_SIZE

    def write_call(self, call: Call) -> None:
        pickled = pickle.dumps(call)
        self.locate(call, len(pickled))
        self.clear()
        os.ftruncate(self.descriptor, self.answer_start)
        with self.open_at(0) as file:
            file.write(LENGTH.pack(len(pickled)) + pickled)

    def read_call(self) -> Call | None:
        with self.open_at(0) as file:
            head = file.read(LENGTH.size)
            if not head:
                return None
            (length,) = LENGTH.unpack(head)
            call: Call = pickle.loads(file.read(length))
        self.locate(call, length)
        return call

    def write_values(self, start: int, tensor: Any) -> None:
        with self.open_at(self.regions_start + start) as file:
            file.write(bytes_of(tensor))

    def read_values(self, start: int, tensor: Any) -> None:
        with self.open_at(self.regions_start + start) as file:
            file.readinto(bytes_of(tensor))  # type: ignore[attr-defined]

    def write_remarks(self, remarks: Remarks) -> None:
        """They outlast the worker, and the one that replaces it after a crash."""
        longest = REMARKS_SIZE // 64
        pickled = pickle.dumps(Remarks(*([line[:longest] for line in part] for part in remarks)))
        os.pwrite(self.descriptor, pickled, self.remarks_start)

    def read_remarks(self) -> Remarks:
        pickled = os.pread(self.descriptor, REMARKS_SIZE, self.remarks_start)
        remarks: Remarks = pickle.loads(pickled) if any(pickled[:1]) else Remarks()
        return remarks

    def write_answer(self, answer: Answer) -> None:
        with self.open_at(self.answer_start) as file:
            pickle.dump(answer, file)

    def read_answer(self) -> Answer | None:
        with self.open_at(self.answer_start) as file:
            pickled = file.read()
        return pickle.loads(pickled) if pickled else None
