"""Answering the questions of harness/engine/load/python_ops.h."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import importlib
import json
import math
import os
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_void_p
from typing import Any

from .._arrays import Binding, Library, View, spoil_cached
from .._launch import DETAIL_SIZE, describe_error, read_binding
from .._records import BAD_INPUT, NO_MEMORY, OK, UNSUPPORTED, fit
from .._variant import PRECISIONS
from .base import IN, OUT, SCRATCH, SUITES, Axes, Axis, Buffer, Op, Signature

MAX_RANK, MAX_VIEWS = 4, 32
INTEGER, REAL, CHOICE = range(3)
# What deriving a tolerance takes on the device, for each byte of the buffers.
DERIVING_BYTES = 9
# And at least, for each element of the largest intermediate: a few float64 copies of it.
INTERMEDIATE_BYTES = 32

Ask = ctypes.CFUNCTYPE(c_int, c_int, c_int, c_char_p, c_int, c_void_p)


class AxisRecord(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "initial", "help")),
        ("min", c_double),
        ("max", c_double),
        ("choices", POINTER(c_char_p)),
        ("kind", c_int),
        ("may_be_auto", c_bool),
        ("steers", c_char_p),
    )


class OpRecord(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "family", "summary", "file")),
        ("axes", POINTER(AxisRecord)),
        *((suite, POINTER(c_char_p)) for suite in SUITES),
        ("probes", c_int),
        ("admits", c_bool),
    )


class BufferRecord(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_char_p),
        ("access", c_int64),
        ("rank", c_int64),
        ("extent", c_int64 * MAX_RANK),
    )


class SignatureRecord(ctypes.Structure):
    _fields_ = (
        ("buffers", BufferRecord * MAX_VIEWS),
        *((name, c_int64) for name in ("count", "bytes", "flops", "device_bytes")),
    )


@functools.cache
def lasting(text: str) -> bytes:
    """A layout keeps the addresses of its names."""
    return fit(text, 1024)


def texts(words: Sequence[str]) -> Any:
    return (c_char_p * (len(words) + 1))(*(word.encode() for word in words)) if words else None


def axis_record(axis: Axis) -> AxisRecord:
    kind = CHOICE if axis.choices else REAL if isinstance(axis.default, float) else INTEGER
    words = map(lasting, (axis.name, str(axis.default), axis.help))
    steers = lasting(" ".join(axis.steers)) or None
    return AxisRecord(*words, axis.min, axis.max, texts(axis.choices), kind, False, steers)


def op_record(op: Op, file: str) -> OpRecord:
    axes = (AxisRecord * (len(op.axes) + 1))(*map(axis_record, op.axes))
    suites = (texts(op.suites.get(suite, ())) for suite in SUITES)
    words = map(lasting, (op.name, op.family, op.summary))
    admits = type(op).admit is not Op.admit
    return OpRecord(*words, os.fsencode(file), axes, *suites, len(op.probes), admits)


def buffer_record(buffer: Buffer) -> BufferRecord:
    """The harness knows ranks 1 to 4, so further leading dimensions become one."""
    joined = max(len(buffer.shape) - MAX_RANK + 1, 1)
    shape = (math.prod(buffer.shape[:joined]), *buffer.shape[joined:])
    return BufferRecord(
        lasting(buffer.name), lasting(buffer.dtype), buffer.access, len(shape), shape
    )


class Hosted:
    """One op, and what has been derived for the inputs that the harness has loaded."""

    def __init__(self, op: Op, harness: ctypes.CDLL, library: Library) -> None:
        self.op, self.harness, self.library = op, harness, library
        self.torch: Any = importlib.import_module("torch")
        self.expected: dict[str, tuple[Any, str]] = {}  # by precision, with its device
        self.signature_at = functools.lru_cache(1024)(self.find_signature)

    def axes_of(self, binding: Binding) -> Axes:
        return self.op.typed_axes(binding.axes)

    def find_signature(self, values: tuple[Any, ...]) -> Signature:
        return self.op.signature({a.name: value for a, value in zip(self.op.axes, values)})

    def signature(self, binding: Binding) -> Signature:
        return self.signature_at(tuple(self.axes_of(binding).values()))

    def reshape(self, binding: Binding) -> Binding:
        """With the shapes that the op gave."""
        buffers = self.signature(binding).buffers
        views = [v._replace(shape=list(b.shape)) for v, b in zip(binding.views, buffers)]
        return binding._replace(views=views)

    def tensors(self, binding: Binding, access: int) -> dict[str, Any]:
        views: list[View] = self.reshape(binding).views
        return {v.name: self.library.wrap(v, binding) for v in views if v.access & access}

    def give_signature(self, binding: Binding, precision: str, answer: int) -> None:
        self.write_signature(self.signature(binding), answer)

    def give_inputs(self, binding: Binding, precision: str, answer: int) -> None:
        inputs = self.op.input_buffers(self.axes_of(binding))
        whole = self.signature(binding) if inputs is None else Signature(inputs, 0)
        self.write_signature(whole, answer)

    def write_signature(self, signature: Signature, answer: int) -> None:
        buffers, traffic, flops, widest = signature[:4]
        if len(buffers) > MAX_VIEWS:
            raise ValueError(f"it has {len(buffers)} tensors, and kzoo takes up to {MAX_VIEWS}")
        if max(traffic, flops, *(math.prod(buffer.shape) for buffer in buffers)) >= 2**56:
            raise ValueError("its sizes overflow")
        record = SignatureRecord.from_address(answer)
        for i, buffer in enumerate(buffers):
            record.buffers[i] = buffer_record(buffer)
        held = sum(math.prod(b.shape) * getattr(self.torch, b.dtype).itemsize for b in buffers)
        record.count, record.bytes, record.flops = len(buffers), traffic, flops
        record.device_bytes = min(max(DERIVING_BYTES * held, INTERMEDIATE_BYTES * widest), 2**60)

    def generate(self, binding: Binding, precision: str, answer: int) -> None:
        # The sets of a case differ in their seeds' high bits, which PyTorch's generator ignores.
        digest = hashlib.blake2b(str(binding.seed).encode(), digest_size=6).digest()
        seed = int.from_bytes(digest, "little")
        axes, inputs = self.axes_of(binding), self.tensors(binding, IN)
        if binding.probe:
            self.op.generate_probe(axes, seed, inputs, self.op.probes[binding.probe - 1])
        else:
            self.op.generate(axes, seed, inputs)

    def admit(self, binding: Binding, precision: str, answer: int) -> None:
        self.op.admit(self.axes_of(binding), self.tensors(binding, IN))

    def expect(self, binding: Binding, precision: str, answer: int) -> None:
        self.library.begin_case(binding)
        self.library.use_stream()
        reference = self.op.reference(self.axes_of(binding), binding.device())
        self.op.study(self.axes_of(binding), reference, self.tensors(binding, IN), binding.probe)
        inputs = self.tensors(binding, IN)
        expectation = self.op.expect(reference, inputs, precision, binding.seed % 2**32)
        self.expected[precision] = expectation, binding.device()
        spoil_cached(self.torch, binding)
        wanted = {view.name: view for view in self.reshape(binding).views}
        for name, (want, error) in expectation.bounds.items():
            if list(want.shape) != wanted[name].shape:
                raise ValueError(f"the shape of `{name}` depends on the inputs' values")
            pointers = c_void_p(want.data_ptr()), c_void_p(error.data_ptr())
            self.harness.kz_expect(c_void_p(answer), name.encode(), *pointers)
            wide = (c_bool(array.dtype == self.torch.float64) for array in (want, error))
            self.harness.kz_python_expect_types(c_void_p(answer), *wide)

    def release(self, binding: Binding, precision: str, answer: int) -> None:
        self.expected.pop(precision, None)

    def judge(self, binding: Binding, precision: str, answer: int) -> None:
        expectation, device = self.expected[precision]
        scratch = {b.name for b in self.signature(binding).buffers if b.access & SCRATCH}
        outputs = {
            k: t.to(device) for k, t in self.tensors(binding, OUT).items() if k not in scratch
        }
        ratio, detail = expectation.judge(outputs)
        harness, findings = self.harness, c_void_p(answer)
        harness.kz_require(findings, c_double(ratio), c_double(1), b"%s", fit(detail, DETAIL_SIZE))
        harness.kz_record(findings, b"sharpness", c_double(expectation.sharpness))
        harness.kz_remark(findings, fit(expectation.remark, DETAIL_SIZE))
        for name, value in self.op.figures(self.axes_of(binding), outputs).items():
            harness.kz_record(findings, name.encode(), c_double(value))
        if binding.probe:
            harness.kz_python_name_probe(findings, lasting(self.op.probes[binding.probe - 1]))
        if expectation.blind:
            harness.kz_call_blind(findings)

    def report(self, binding: Binding, precision: str, answer: int) -> None:
        result = json.loads(os.fsdecode(ctypes.string_at(answer)))
        self.op.report(self.axes_of(binding), result)

    def answer(self, question: int, text: bytes, precision: int, answer: int) -> int:
        """Nothing may escape: ctypes would pass on a status of its own."""
        steps = (
            *(self.give_signature, self.generate, self.expect, self.release, self.judge),
            *(self.give_inputs, self.admit),
        )
        try:
            (*steps, self.report)[question](read_binding(text), PRECISIONS[precision], answer)
        except BaseException as error:
            status, message = self.explain(error)
            self.harness.kz_set_message(b"%s", fit(message, DETAIL_SIZE))
            return status
        return OK

    def explain(self, error: BaseException) -> tuple[int, str]:
        from .._variant import Unsupported
        from ..tolerance import CannotJudge, NotFinite

        if isinstance(error, NotFinite):
            return UNSUPPORTED, f"left out: {error}"
        if isinstance(error, Unsupported):
            return UNSUPPORTED, str(error)
        if isinstance(error, (MemoryError, self.torch.cuda.OutOfMemoryError)):
            return NO_MEMORY, f"the reference ran out of memory: {error}"
        is_ours = type(error).__module__.startswith("kzoo.problems")
        plain = isinstance(error, CannotJudge) or type(error) is ValueError or is_ours
        reason = (
            error if plain else f"its own code failed, not a variant's\n{describe_error(error)}"
        )
        return BAD_INPUT, f"{self.op.name}: {reason}"
