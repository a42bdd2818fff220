"""Runs a tape again in float64, clean or disturbed. A buffer lives only until its last use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import _rules
from ._errors import CannotJudge
from ._noise import Noise
from ._numbers import (
    HALVES,
    is_inexact,
    real_type,
    roundoff,
    underflow,
    wide_type,
    working_roundoff,
)
from ._operators import as_list, convert, takes, tensors_in
from ._tape import Buffer, Call, Rule, Step, Tape, View


@dataclass
class _Planned:
    index: int
    step: Step
    rule: Rule
    outputs: list[View | None]  # those that are used
    last: list[Buffer]  # those that no later step uses
    final: bool  # its rounding is that of an output, which needs no runs to be known


class Replay:
    """The steps of a tape that some of its views depend on."""

    def __init__(self, tape: Tape, wanted: Sequence[View], rounded: bool = False) -> None:
        """The last rounding of the wanted views is left out, unless they are to be `rounded`."""
        self.tape, self.wanted = tape, wanted
        self.plan: list[_Planned] = []
        needed = {view.buffer for view in wanted}
        computed_with = set(needed) if rounded else set()
        for index in reversed(range(len(tape.steps))):
            step = tape.steps[index]
            outputs = [view if view and view.buffer in needed else None for view in step.outputs]
            used = [view for view in outputs if view]
            if not used:
                continue
            if isinstance(step.rule, str):
                raise CannotJudge(step.rule)
            reads = list(step.reads())
            final = not any(view.buffer in computed_with for view in used)
            passes_on = (
                final
                and step.rule.selects
                and all(is_inexact(view.dtype) or view.buffer.choice for view in used)
            )
            types = {view.dtype for view in used if is_inexact(view.dtype)}
            computed_with.update(v.buffer for v in reads if not passes_on or types - {v.dtype})
            last = list({view.buffer for view in reads} - needed)
            needed.update(last)
            self.plan.append(_Planned(index, step, step.rule, outputs, last, final))
        self.plan.reverse()

    @property
    def varies(self) -> bool:
        return any(view.buffer.varies for view in self.wanted)

    @property
    def smooth(self) -> bool:
        return not self.tape.leaks and all(p.rule.smooth or not p.step.disturbed for p in self.plan)

    @property
    def in_float64(self) -> bool:
        steps = [p.step for p in self.plan if p.rule.rounds and not p.step.exact]
        return all(step.dtype == torch.float64 for step in steps)

    def quantises_halves(self, view: View) -> bool:
        """Whether these integers are cast from floats, which were rounded to 16 bits on the way."""
        plan = Replay(self.tape, [view]).plan
        if view.dtype == torch.bool or not plan or not _rules.quantises(plan[-1].rule):
            return False
        steps = [p.step for p in plan if p.rule.rounds and not p.step.exact]
        return any(step.dtype in HALVES or step.stored for step in steps)

    def reads_unwritten(self) -> bool:
        """Whether it needs a buffer that was allocated, and then filled by no operator."""
        written = {view.buffer for planned in self.plan for view in planned.outputs if view}
        reads = [*self.wanted, *(view for planned in self.plan for view in planned.step.reads())]
        return any(v.count and v.buffer.initial is None and v.buffer not in written for v in reads)

    def peak_elements(self) -> int:
        """The most that are alive at once, with the temporaries of the step in progress."""
        alive: set[Buffer] = set()
        peak = kept = 0
        for planned in self.plan:
            reads = {view.buffer for view in planned.step.reads()}
            made = {view.buffer for view in planned.outputs if view}
            alive |= reads | made
            temporary = 0
            if planned.rule.sums:
                temporary = sum(buffer.size for buffer in reads | made)
                kept += sum(buffer.size for buffer in made) // 2
            elif planned.rule.excess or planned.step.overwrites:
                temporary = sum(view.count for view in planned.outputs if view)
            peak = max(peak, sum(buffer.size for buffer in alive) + temporary)
            alive.difference_update(planned.last)
        return max(peak + kept, sum(view.buffer.size for view in self.wanted))

    def run_strictly(self) -> list[Tensor]:
        """A clean run in which arithmetic gives zero for a NaN, and for an infinity unless it was
        given one. So what is not finite in the results was put there on purpose."""
        memory = _Memory(unwritten=0.0)
        for planned in self.plan:
            given = list(convert(planned.step.arguments, View, memory.read).values())
            infinite = any(isinstance(x, float) and math.isinf(x) for x in given) or any(
                x.isinf().any() for x in tensors_in(given)
            )
            del given
            _run_step(planned, memory, None, set())
            planned.step.memo.clear()
            for view in () if _rules.copies(planned.rule) else filter(None, planned.outputs):
                if view.dtype.is_floating_point:
                    memory.read(view).nan_to_num_(0, *(math.inf, -math.inf) if infinite else (0, 0))
        return [memory.read(view) for view in self.wanted]

    def run(self, noise: Noise | None) -> list[Tensor]:
        memory = _Memory(unwritten=math.nan)
        for planned in self.plan:
            _run_step(planned, memory, noise, self.tape.remarks)
        return [memory.read(view) for view in self.wanted]


class _Memory:
    def __init__(self, unwritten: float) -> None:
        self.unwritten = unwritten
        self.flats: dict[Buffer, Tensor] = {}

    def flat(self, buffer: Buffer) -> Tensor:
        if buffer not in self.flats:
            dtype = wide_type(buffer.dtype)
            if buffer.initial is not None and len(buffer.initial) == buffer.size:
                self.flats[buffer] = buffer.initial.to(dtype, copy=True)
            else:  # whatever depends on memory that no operator wrote is to show
                value = self.unwritten if dtype.is_floating_point else 0
                self.flats[buffer] = torch.full(
                    (buffer.size,), value, dtype=dtype, device=buffer.device
                )
        return self.flats[buffer]

    def read(self, view: View) -> Tensor:
        flat, dtype = self.flat(view.buffer), real_type(view.dtype)
        if dtype != view.buffer.dtype:  # the same bits, as another type
            bits = flat.to(view.buffer.dtype).view(torch.uint8)
            flat = (
                bits[: len(bits) - len(bits) % dtype.itemsize]
                .view(dtype)
                .to(wide_type(dtype), copy=True)
            )
        if view.dtype.is_complex:
            flat = torch.view_as_complex(flat[: len(flat) // 2 * 2].view(-1, 2))
        return view.of(flat)

    def is_held(self, tensor: Tensor) -> bool:
        address = tensor.untyped_storage().data_ptr()
        return any(flat.data_ptr() == address for flat in self.flats.values())

    def adopt(self, view: View, result: Tensor) -> Tensor | None:
        """Makes a result a new buffer without a copy, if it is laid out as it was recorded."""
        buffer = view.buffer
        if (
            result.shape != view.shape
            or result.dtype != wide_type(buffer.dtype)
            or result.device != buffer.device
            or buffer.size != view.count
            or result.storage_offset()
            or result.is_neg()
            or any(n > 1 and a != b for n, a, b in zip(view.shape, view.stride, result.stride()))
            or self.is_held(result)
        ):
            return None
        self.flats[buffer] = result.as_strided((buffer.size,), (1,))
        return self.flats[buffer]


def _arguments(step: Step, memory: _Memory) -> dict[str, Any]:
    if "results" in step.memo:  # its rule has kept them
        return dict(step.arguments)
    arguments = convert(step.arguments, View, memory.read)
    if step.operator and is_inexact(step.dtype) and takes(step.operator, "dtype"):
        arguments["dtype"] = wide_type(step.dtype)
    return arguments


def _run_step(planned: _Planned, memory: _Memory, noise: Noise | None, remarks: set[str]) -> None:
    step = planned.step
    if noise:
        noise.begin(planned.index)
    results = as_list(planned.rule.evaluate(Call(step, _arguments(step, memory), noise, remarks)))
    for buffer in planned.last:
        memory.flats.pop(buffer, None)
    for view, result in zip(planned.outputs, results):
        if view is None or result is None:
            continue
        if step.operator and result.numel() != view.count:
            raise CannotJudge(f"the size of the result of {step.operator} depends on rounding")
        flat = None if step.overwrites else memory.adopt(view, result)
        if flat is not None:
            _round(planned, flat, view.dtype, noise)
            continue
        dtype = wide_type(view.dtype)
        copy = (
            memory.is_held(result)
            or not result.is_contiguous()
            or result.is_conj()
            or result.is_neg()
        )
        result = result.to(
            view.buffer.device, dtype, copy=copy, memory_format=torch.contiguous_format
        )
        _round(
            planned, torch.view_as_real(result) if dtype.is_complex else result, view.dtype, noise
        )
        memory.read(view).copy_(result)


def _round(planned: _Planned, values: Tensor, dtype: torch.dtype, noise: Noise | None) -> None:
    if not noise or not planned.rule.rounds or planned.step.exact or not is_inexact(dtype):
        return
    stored, dtype = planned.step.stored, torch.float32 if planned.step.as_float32 else dtype
    coarser = stored is not None and dtype == torch.float32
    to = stored if coarser else dtype
    rounding = roundoff(to) if coarser or not planned.final else 0.0
    relative = math.hypot(rounding, planned.rule.excess * working_roundoff(dtype))
    if relative:
        noise.scale(values, relative)
    if rounding and to == torch.float16:
        noise.underflow(values, underflow(to))
