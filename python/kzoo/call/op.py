"""A call as an op, in the worker."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from .._launch import format_error
from .._variant import Bound, Unsupported
from ..ops._bridge import MAX_VIEWS
from ..ops.base import IN, IN_OUT, OUT, SCRATCH, Axes, Buffer, Function, Signature, Tensors
from .effects import Effects, has_same_bits
from .hard import HardInputs, Probe, fair_kinds
from .launching import Launch
from .naming import PEER
from .payload import ARGUMENT, HELD, WEIGHTS, Call, Code, Described, Payload, Place
from .restraint import restrained
from .sides import Plan, Returned, Side, grouped, is_same, lies_in, values_of
from .varying import Varier
from .weights import NewWeights

# Past either of these, a round of verification is slow enough to be shared by several kinds.
MOST_ELEMENTS, MOST_STEPS = 1 << 17, 24
# No caller would choose this one. A gradient that equals the input cancels in a norm.
COTANGENT_SEED = 0x6B7A6F6F


class Refused(ValueError):
    """The call cannot be an op, and the message says all."""


def buffer_of(name: str, tensor: Any, access: int) -> Buffer:
    return Buffer(name, str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), access)


class CallOp(Described):
    """Making one runs the reference, to learn what it reads, writes and returns."""

    def __init__(self, call: Call, payload: Payload) -> None:
        self.call, self.payload, self.plan = call, payload, Plan()
        self.values = [torch.empty(region.shape, dtype=region.dtype) for region in call.regions]
        for region, values in zip(call.regions, self.values):
            payload.read_values(region.start, values)
        # The caller's inputs, on the CPU. Those that turn out to be no inputs are taken out.
        self.own = {r.name: v for r, v in zip(call.regions, self.values) if r.role != HELD}
        self.access: dict[str, int] = {}
        self.cotangents: list[str] = []
        self.own_seed: int | None = None
        self.generated: Tensors = {}
        self.probe: Probe | None = None  # whose inputs were made last
        self.is_left_out = False  # the harness has asked for a probe that this call lacks
        self.judged: list[Probe] = []  # without their values
        Side(call, call.rules, self.copier()).forward()
        try:
            self.kernels_places = list(Side(call, call.kernel, self.copier()).tensors)
        except Exception as error:
            raise Refused(f"the worker cannot load the kernel:\n{format_error(error)}") from None
        super().__init__(call.names, self.learn())
        varied = [
            (call.regions[place.region].name, place)
            for place in dict.fromkeys(call.places)
            if place.varies and call.regions[place.region].name in self.own
        ]
        self.varier = Varier(
            self.own, varied, self.unread, self.cotangents, call.device, self.evaluate, call.domains
        )
        widest = max([self.known.widest, *(values.numel() for values in self.own.values())])
        is_slow = call.backward or widest > MOST_ELEMENTS or self.known.steps > MOST_STEPS
        arguments = [p for p in call.places if call.regions[p.region].role == ARGUMENT]
        given = [p for p in arguments if call.regions[p.region].name in self.own]
        self.hard = HardInputs(self.varier, given, self.fair, is_slow)
        self.weights = NewWeights(call, self.values, self.kernels_places, self.read_by_reference)
        self.add_variant(call.names.variant, self.launcher(call.kernel), precision=call.precision)
        if call.timed:
            peer = self.launcher(call.reference)
            self.add_variant(PEER, peer, role="peer", precision=call.precision)

    # ---- Running either function ----

    def copier(self) -> Callable[[int], Any]:
        """Gives one function its own copies of the regions that are not buffers."""
        new = self.probe.values if self.probe else {}

        def copy(i: int) -> Any:
            region = self.call.regions[i]
            return new.get(region.name, self.values[i]).to(region.device, copy=True)

        return functools.cache(copy)

    def bind(self, code: Code, buffers: Tensors, copy: Callable[[int], Any]) -> Side:
        regions = self.call.regions
        return Side(
            self.call,
            code,
            lambda i: buffers[regions[i].name] if regions[i].name in buffers else copy(i),
        )

    def run_reference(self, inputs: Tensors, copy: Callable[[int], Any]) -> tuple[Side, Any]:
        side = self.bind(self.call.reference, inputs, copy)
        result = side.forward()
        if not self.call.spare:
            return side, result
        for place, value in side.spare_values(result):
            side.tensor(place).copy_(value)
        return side, None

    def reference(self, axes: Axes, device: str) -> Function:
        copy = self.copier()
        for i, region in enumerate(self.call.regions):
            if region.name not in self.access and i in self.used_by_reference:
                copy(i)  # now, so that whoever watches the reference does not see it made

        def reference(inputs: dict[str, Any]) -> Tensors:
            buffers = dict(inputs)
            for buffer in self.known.buffers:
                if self.access.get(buffer.name) == OUT:
                    dtype = getattr(torch, buffer.dtype)
                    buffers[buffer.name] = torch.zeros(buffer.shape, dtype=dtype, device=device)
            side, result = self.run_reference(buffers, copy)
            written = {name: buffers[name] for name, access in self.access.items() if access & OUT}
            return {**written, **side.outputs(result, self.plan, buffers)}

        return reference

    def evaluate(self, inputs: Tensors) -> Tensors:
        copies = {k: t if self.access.get(k) == IN else t.clone() for k, t in inputs.items()}
        outputs = self.restrain(self.reference({}, self.call.device), copies)
        return {name: output.detach() for name, output in outputs.items()}

    def launcher(self, code: Code) -> Bound:
        return Bound(lambda trial: Launch(self, code, trial.buffers), print)

    # ---- Learning the signature ----

    def observe(self) -> tuple[Effects, Side, Any]:
        effects = Effects({name: values.to(self.call.device) for name, values in self.own.items()})
        side, result = effects.run(lambda t: self.run_reference(t, self.copier()), effects.inputs)
        return effects, side, result

    def learn(self) -> Signature:
        effects, side, result = self.observe()
        self.used_by_reference = {place.region for place in side.tensors}
        self.access = {name: effects.access(name) for name in self.own}
        self.unread = [k for k in self.own if self.access[k] == IN and not effects.reads(k)]
        returned = [self.classify(side, *named) for named in values_of(result).items()]
        self.plan = Plan(returned, {}, [p for p in side.tensors if self.access_of(p) & OUT])
        self.fresh = {
            name
            for name, value in values_of(result).items()
            if not any(lies_in(value, region) for region in effects.inputs.values())
        }
        outputs = side.outputs(result, self.plan, {})
        if self.call.backward:
            outputs.update(self.learn_gradients(effects, side, outputs))
        if not outputs and not any(access & OUT for access in self.access.values()):
            raise Refused("the reference returns no tensor, and writes into none")
        self.make_room(len(outputs))
        self.read_by_reference = {p.region for p, t in side.tensors.items() if effects.uses(t)}
        self.fair, self.restrain = fair_kinds(effects, self.call.backward), restrained(effects)
        declared = (self.call.regions[place.region].name for place in self.call.overwritten)
        self.scratch = {k for k in (*declared, *self.cotangents) if self.access.get(k) == IN}
        buffers = [
            buffer_of(name, self.own[name], IN_OUT | SCRATCH if name in self.scratch else access)
            for name, access in self.access.items()
        ]
        buffers += [buffer_of(name, tensor, OUT) for name, tensor in outputs.items()]
        for name, access in self.access.items():
            if access == OUT:
                del self.own[name]
        moved = effects.bytes_moved({name: tensor.detach() for name, tensor in outputs.items()})
        return Signature(buffers, moved, effects.flops, effects.widest, effects.computing)

    def access_of(self, place: Place) -> int:
        return self.access.get(self.call.regions[place.region].name, IN)

    def classify(self, side: Side, name: str, value: Any) -> Returned:
        for place, tensor in side.tensors.items():
            if self.access_of(place) & OUT and is_same(value, tensor):
                return Returned(name, place, "")
        tensor = side.as_tensor(name, value)
        if tensor.is_complex() or tensor.layout != torch.strided or tensor.device != side.device:
            raise Refused(
                f"the reference's `{name}` must be a dense tensor of real numbers on {side.device}"
            )
        return Returned(name, None, f"{name}.grad" * (self.call.backward and tensor.requires_grad))

    def learn_gradients(self, effects: Effects, side: Side, outputs: Tensors) -> Tensors:
        generator = torch.Generator().manual_seed(COTANGENT_SEED)
        cotangents = {}
        for name, _, cotangent in self.plan.returned:
            if cotangent:
                values = torch.randn(outputs[name].shape, generator=generator, dtype=torch.float32)
                self.own[cotangent], self.access[cotangent] = values.to(outputs[name].dtype), IN
                cotangents[cotangent] = self.own[cotangent].to(self.call.device)
        if not cotangents:
            raise Refused("with backward=True, the reference must return a differentiable tensor")
        self.cotangents = list(cotangents)
        found = effects.run(lambda _: side.differentiate(outputs, self.plan, cotangents), {})
        places = [p for p in side.tensors if p.gradient and found[p.gradient] is not None]
        for place in places:
            if place.gradient not in {theirs.gradient for theirs in self.kernels_places}:
                raise Refused(
                    f"the kernel has no counterpart of the reference's `{place.name}`, so that "
                    "gradient cannot be compared; give the two the same name or values, or freeze "
                    "it with requires_grad_(False)"
                )
        arguments = sum(region.role == ARGUMENT for region in self.call.regions)
        room = MAX_VIEWS // 2 - arguments - len(outputs) - len(cotangents)
        self.plan = self.plan._replace(gradients=grouped(places, self.call, room))
        return {
            name: torch.cat([found[place.gradient].reshape(-1) for place in group])
            if name != group[0].gradient
            else found[name]
            for name, group in self.plan.gradients.items()
        }

    def make_room(self, outputs: int) -> None:
        """The smallest weights stay out of the harness's buffers if there are too many."""
        weights = [r for r in self.call.regions if r.role not in (ARGUMENT, HELD)]
        weights.sort(key=lambda region: (self.access[region.name] != IN, region.size()))
        excess = len(self.access) + outputs - MAX_VIEWS
        if excess > len(weights):
            raise Refused(
                f"the call has {MAX_VIEWS + excess - len(weights)} tensors among its arguments and "
                f"outputs, and kzoo takes up to {MAX_VIEWS}; pass views of one larger tensor"
            )
        self.unguarded = [region.name for region in weights[: max(excess, 0)]]
        for name in self.unguarded:
            del self.access[name], self.own[name]

    # ---- Inputs ----

    def generate(self, axes: Axes, seed: int, inputs: Tensors) -> None:
        """A job starts with its case's own inputs, which are the caller's."""
        if self.own_seed is None:
            self.own_seed = seed
        self.present(None)
        self.is_left_out = False
        values = self.own if seed == self.own_seed else self.varier.draw(seed)
        self.generated = {name: values[name].cpu() for name in inputs}
        for name, tensor in inputs.items():
            tensor.copy_(self.generated[name])

    def present(self, probe: Probe | None) -> None:
        self.probe = probe
        self.plan = self.plan._replace(skips_backward=bool(probe and probe.skips_backward))

    def admit(self, axes: Axes, inputs: Tensors) -> None:
        """The harness also nudges sets and mixes them, which only some tensors can bear."""
        if self.probe or self.is_left_out:
            return
        altered = [k for k, t in inputs.items() if not has_same_bits(t, self.generated[k])]
        if altered and not self.varier.bears(altered, inputs):
            raise ValueError("these inputs may be outside the kernel's domain")

    def generate_probe(self, axes: Axes, seed: int, inputs: Tensors, kind: str) -> None:
        self.present(None)
        if kind == WEIGHTS:
            self.present(self.weights.make(self.own, self.evaluate, seed))
        else:
            self.present(self.hard.make(kind, {probe.kind for probe in self.judged}))
        self.is_left_out = not self.probe
        if self.probe:
            for name, tensor in inputs.items():
                tensor.copy_(self.probe.values.get(name, self.own[name]))

    def expect(self, reference: Function, inputs: Tensors, precision: str, seed: int) -> Any:
        """A probe counts only if its bound says something of every output. If it does not, the
        forward pass alone may still."""
        if self.is_left_out:
            raise Unsupported
        if not self.probe:
            return super().expect(reference, inputs, precision, seed)
        try:
            expectation = super().expect(reference, inputs, precision, seed)
        except (MemoryError, torch.cuda.OutOfMemoryError):
            raise
        except Exception:
            expectation = None
        if expectation and not expectation.blind:
            self.judged.append(self.probe._replace(values=dict.fromkeys(self.probe.values)))
            return expectation
        if not self.plan.gradients or self.probe.skips_backward:
            raise Unsupported
        del expectation
        self.present(self.probe._replace(skips_backward=True))
        return self.expect(reference, inputs, precision, seed)
