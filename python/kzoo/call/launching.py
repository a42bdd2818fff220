"""Launching the kernel or the reference of a call on the harness's buffers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from ..ops.base import IN, OUT, Tensors
from .effects import has_same_bits
from .payload import WEIGHTS, Code
from .remarks import remarks_on
from .sides import lies_in, values_of
from .varying import without_repeats

if TYPE_CHECKING:
    from .op import CallOp


class Launch:
    """Calling it runs inside the clock. The first launch and those on probes are never timed."""

    def __init__(self, op: CallOp, code: Code, buffers: Tensors) -> None:
        self.op, self.code, self.buffers = op, code, buffers
        self.given = {name: buffers[name] for name in op.access}
        self.bind(self.given)
        plan = op.plan
        is_single = len(plan.returned) == 1 and not (plan.returned[0].argument or plan.gradients)
        self.only = plan.returned[0].name if is_single else None
        self.returns_spare = bool(op.call.spare) and code is op.call.reference
        self.is_first = True
        self.overwritten: set[str] = set()  # as Bound describes it

    def bind(self, given: Tensors) -> None:
        self.side = side = self.op.bind(self.code, given, self.op.copier())
        self.function, self.arguments, self.keywords = side.function, side.arguments, side.keywords

    def __call__(self, _: object) -> object:
        if self.is_first:
            return self.launch_first()
        if self.op.probe:
            self.meet_probe()
        result = self.function(*self.arguments, **self.keywords)
        if self.only and type(result) is torch.Tensor and result.dim():
            return {self.only: result}
        return self.outputs(result)

    def outputs(self, result: object) -> dict[str, Any]:
        if not self.returns_spare:
            return self.side.outputs(result, self.op.plan, self.buffers)
        outputs = {}
        for place, value in self.side.spare_values(result):
            if place.is_whole:
                outputs[self.op.call.regions[place.region].name] = value
            else:
                self.side.tensor(place).copy_(value)
        return outputs

    def launch_first(self) -> object:
        self.is_first = False
        result = self.side.forward()
        self.require_fresh(result)
        outputs = self.outputs(result)
        for name in self.op.scratch:
            after, before = self.given[name].cpu(), self.op.generated[name]
            if not has_same_bits(after, before):
                self.overwritten.add(name)
                self.require_declared(name, after, before)
        self.leave_remarks()
        return outputs

    def meet_probe(self) -> None:
        probe, access = self.op.probe, self.op.access
        self.leave_remarks()
        if probe and probe.kind == WEIGHTS:  # at new addresses, which no cache has seen
            self.bind(
                {k: t for k, t in self.given.items() if k not in probe.values or access[k] & OUT}
            )

    def leave_remarks(self) -> None:
        if self.code is self.op.call.kernel:
            self.op.payload.write_remarks(remarks_on(self.op, self.overwritten))

    def require_fresh(self, result: object) -> None:
        """Of the launches that follow, the harness charges for a copy."""
        op = self.op
        kept = [k for k, access in op.access.items() if access == IN and k not in op.scratch]
        for one, value in zip(op.plan.returned, values_of(result).values()):
            for name in kept if one.name in op.fresh else ():
                if lies_in(value, self.given[name]):
                    raise ValueError(
                        f"`{one.name}` shares memory with `{name}`, "
                        "and the reference's is a new tensor"
                    )

    def require_declared(self, name: str, after: Any, before: Any) -> None:
        """A region may hold other arguments, or gaps, beside those that may be overwritten."""
        call = self.op.call
        places = [place for place in call.overwritten if call.regions[place.region].name == name]
        if not places or any(place.is_whole for place in places):
            return
        rest = after.clone()
        for place in places:
            without_repeats(place.view(rest)).copy_(without_repeats(place.view(before)))
        if not has_same_bits(rest, before):
            raise ValueError(f"`{name}` was modified outside the tensors that `overwrites` names")
