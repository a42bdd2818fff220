"""Writes steps onto a tape, and keeps track of what is known about each buffer."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from . import _rules, _sums
from ._errors import CannotJudge
from ._numbers import HALVES, is_inexact, real_type, roundoff
from ._operators import name_of, tf32_setting
from ._tape import Buffer, Choice, Rule, Step, Tape, View

_CHOOSERS = {"argmax", "argmin", "max", "min", "topk", "sort", "kthvalue", "median", "nanmedian"}


def span(x: Tensor) -> Tensor:
    """The memory from a tensor's first element to its last."""
    length = 1 + sum((n - 1) * s for n, s in zip(x.shape, x.stride())) if x.numel() else 0
    return x.detach().as_strided((length,), (1,))


class Writer:
    def __init__(self, tf32: bool, stored: torch.dtype | None) -> None:
        self.tape = Tape()
        self._tf32, self._stored = tf32, stored
        self._buffers: dict[StorageWeakRef, Buffer] = {}
        self._inputs: set[Buffer] = set()
        self._overwritten: dict[Buffer, Tensor] = {}

    def view(self, tensor: Tensor, fresh: bool = False) -> View:
        """A storage that no operator has made holds data from outside, unless it is `fresh`."""
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise CannotJudge("the reference uses a sparse, nested or quantized tensor")
        storage, dtype = tensor.untyped_storage(), real_type(tensor.dtype)
        key = StorageWeakRef(storage)
        buffer = self._buffers.get(key)
        if buffer is None:
            buffer = self._buffers[key] = Buffer(dtype, tensor.device, size=0, grain=dtype)
            if not fresh and storage.nbytes():
                buffer.initial = torch.empty(0, dtype=dtype, device=tensor.device).set_(storage)
                buffer.constant = not is_inexact(dtype)
        buffer.size = max(buffer.size, storage.nbytes() // buffer.dtype.itemsize)
        layout = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
        return View(buffer, tensor.dtype, *layout, tensor.is_conj(), tensor.is_neg())

    def fixed_view(self, tensor: Tensor) -> View:
        """Of the values that a tensor has now, which are then the same in every run."""
        view = self.view(tensor)
        self.decides(view)
        return self.view(tensor.clone()) if view.buffer.varies else view

    def decides(self, view: View) -> None:
        """The rest of the tape holds only for the values that this has now."""
        if view.buffer.varies:
            self.tape.deciders.append(view)

    # ---- Tensors from outside ----

    def add_input(self, copy: Tensor, original: Tensor) -> None:
        """The reference gets the copy, and later runs start from the original."""
        buffer, flat = self.view(copy).buffer, span(original)
        buffer.initial = torch.view_as_real(flat).view(-1) if flat.is_complex() else flat
        self._inputs.add(buffer)

    def protect(self, tensor: Tensor) -> None:
        """Keeps the values of a tensor that the reference closes over, before it is written."""
        buffer = self.view(tensor).buffer
        if buffer.initial is None or buffer in self._inputs or buffer in self._overwritten:
            return
        self._overwritten[buffer], buffer.initial = buffer.initial, buffer.initial.clone()

    def lasting(self, tensor: Tensor) -> Tensor:
        """With values that `restore` leaves alone."""
        restored = self.view(tensor).buffer in self._overwritten
        return tensor.detach().clone() if restored else tensor.detach()

    def restore(self) -> None:
        for buffer, flat in self._overwritten.items():
            flat.copy_(buffer.initial)

    # ---- Steps ----

    def add(self, step: Step) -> None:
        reads = [view.buffer for view in step.reads()]
        grains = [buffer.grain for buffer in reads if is_inexact(buffer.grain)]
        rounds = not isinstance(step.rule, Rule) or (step.rule.rounds and not step.exact)
        selects = isinstance(step.rule, Rule) and step.rule.selects and not step.overwrites
        step.disturbed = any(buffer.varies for buffer in reads)
        step.narrow = bool(grains) and all(grain.itemsize <= 2 for grain in grains)
        step.stored = self._stored
        for view in filter(None, step.outputs):
            buffer = view.buffer
            buffer.grain, buffer.choice = buffer.dtype, None
            if selects and is_inexact(buffer.dtype) and len(set(grains)) == 1:
                buffer.grain = max(buffer.dtype, grains[0], key=roundoff)
            elif step.exact and buffer.dtype == torch.float32 and _are_bytes(reads):
                buffer.grain = torch.bfloat16
            buffer.constant &= all(other.constant for other in reads)
            buffer.varies |= step.disturbed or rounds
            if real_type(view.dtype) != buffer.dtype:
                step.rule = "the reference writes into a tensor through a view of another type"
        if step.rule is _rules.UNORDERED and step.outputs[1]:
            step.outputs[1].buffer.varies = True
        self.tape.steps.append(step)
        name = name_of(step.operator) if step.operator else ""
        if name in _sums.PRODUCTS or "attention" in name:
            self._note_product(step, fused="attention" in name)
        elif name in _CHOOSERS:
            self._note_choice(step)

    def add_cast(self, source: View, result: Tensor, overwrites: bool, values: Tensor) -> None:
        target = self.view(result, fresh=True)
        if not target.count:
            return
        rule = _rules.cast_rule(source, target.dtype)
        step = Step(None, rule, {"self": source}, [target], overwrites)
        if rule.rounds and is_known(step) and not result.is_complex():
            step.exact = bool((result.double() == values.to(result.device).double()).all())
        keeps_indices = source.shape == target.shape and target.dtype != torch.bool
        choice = source.choice if keeps_indices else None
        self.add(step)
        if choice and target.count == target.buffer.size and not is_inexact(target.dtype):
            target.buffer.choice = replace(choice, copies=(*choice.copies, (source, target)))

    def add_fill(self, value: Any, result: Tensor, overwrites: bool) -> None:
        target = self.view(result, fresh=True)
        if target.count:
            exact = (
                not target.dtype.is_floating_point
                or math.isnan(value)
                or torch.tensor(value, dtype=torch.float64).to(target.dtype).item() == value
            )
            self.add(Step(None, _rules.FILL, {"value": value}, [target], overwrites, exact))

    def allow_float32(self) -> None:
        """A reference that takes narrower data through float64 and back does so to be exact, and
        does not ask that of a kernel. Tables that it makes from constants stay as they are."""
        steps = self.tape.steps
        kept = {view.buffer for view in self.tape.outputs.values() if view.dtype == torch.float64}
        for step in reversed(steps):
            if any(view and view.buffer in kept for view in step.outputs):
                kept.update(view.buffer for view in step.reads())
        widened: set[Buffer] = set()
        for step in steps:
            made = [view.buffer for view in step.outputs if view]
            if step.dtype != torch.float64 or kept.intersection(made):
                continue
            reads = [view.buffer for view in step.reads()]
            if any(
                b in widened
                or (b.dtype != torch.float64 and not b.constant and is_inexact(b.dtype))
                for b in reads
            ):
                widened.update(made)
                step.as_float32, step.tf32 = True, self._tf32

    def _note_product(self, step: Step, fused: bool) -> None:
        on_gpu = any(view.buffer.device.type == "cuda" for view in step.reads())
        if fused:  # on a GPU even its float32 goes through the tensor cores, in three parts
            step.narrow = step.dtype in HALVES or (on_gpu and not self._tf32)
        if step.dtype == torch.float32:
            setting = tf32_setting(step.operator) if on_gpu and not fused else ""
            step.tf32 = self._tf32 or bool(setting)
            if setting and not self._tf32:
                self.tape.remarks.add(f"TF32 is allowed, because {setting} is on")

    def _note_choice(self, step: Step) -> None:
        """Keeps a copy of the values among which indices were chosen. Like any step, it is run
        only if it is needed, which is when the indices are an output."""
        indices, among = step.outputs[-1], step.arguments["self"]
        has_indices = len(step.outputs) == 2 or "keepdim" in step.arguments
        if not has_indices or not indices or not indices.buffer.varies or not among.shape:
            return
        stride = torch.empty(among.shape, device="meta").stride()
        buffer = Buffer(among.dtype, among.buffer.device, among.count, among.dtype)
        copy = View(buffer, among.dtype, among.shape, stride, 0)
        self.add(Step(None, _rules.COPY, {"self": among}, [copy]))
        if indices.buffer.size == indices.count:
            indices.buffer.choice = Choice(copy, step.arguments.get("dim"), indices)


def _are_bytes(buffers: list[Buffer]) -> bool:
    return bool(buffers) and all(buffer.dtype.itemsize == 1 for buffer in buffers)


def is_known(step: Step) -> bool:
    """Its arguments are integers, or exact constants, so one look shows whether it rounds. Without
    that look, a position that is counted in floats would be disturbed into another position."""
    views = [*step.reads(), *filter(None, step.outputs)]
    if any(view.buffer.device.type == "meta" for view in views):
        return False
    return all(
        not is_inexact(view.dtype) or (view.buffer.constant and not view.buffer.varies)
        for view in step.reads()
    )


def copies_of(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """With the same strides. An input that is given twice is copied once."""
    made: dict[Any, Tensor] = {}
    copies = {}
    for name, x in inputs.items():
        key = (x.data_ptr() or name, x.dtype, x.shape, x.stride())
        if key not in made:
            copy = span(x).clone().as_strided(x.shape, x.stride())
            made[key] = copy.detach().requires_grad_(x.requires_grad)
        copies[name] = made[key]
    return copies
