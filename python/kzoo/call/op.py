"""A call as an op, in the worker."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch

from .._launch import format_error
from .._trial import Trial
from .._variant import Bound
from ..ops._bridge import MAX_VIEWS
from ..ops.base import IN, OUT, Axes, Buffer, Function, Signature, Tensors
from .changes import SHRINK, change_constant, widened
from .effects import Effects, has_same_bits
from .naming import PEER
from .payload import ARGUMENT, HELD, WEIGHT, Call, Code, Described, Payload
from .pickling import PLAIN_TENSORS, is_strided
from .sides import Plan, Returned, Side, grouped, is_same, values_of
from .varying import Varier

MOST_LISTED = 6  # names in a note


class Refused(ValueError):
    """The call cannot be an op, and the message says all."""


def listed(names: Iterable[str]) -> str:
    quoted = [f"`{name}`" for name in dict.fromkeys(names)]
    more = f" and {len(quoted) - MOST_LISTED} more" * (len(quoted) > MOST_LISTED)
    return ", ".join(quoted[:MOST_LISTED]) + more


def shared(value: Any, inputs: Tensors) -> str:
    """The input that it is a view of, or ""."""
    start = value.data_ptr() if type(value) in PLAIN_TENSORS and is_strided(value) else 0
    return next(
        (k for k, t in inputs.items() if start and 0 <= start - t.data_ptr() < t.nbytes), ""
    )


def is_constant(tensor: Any) -> bool:
    """Of several floats; or of one, if it is 0 or 1."""
    if not tensor.is_floating_point() or not tensor.numel():
        return False
    low, high = map(float, widened(tensor).aminmax())
    return low == high and (tensor.numel() > 1 or low in (0, 1))


def buffer_of(name: str, tensor: Any, access: int) -> Buffer:
    return Buffer(name, str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), access)


class CallOp(Described):
    """Making one runs the reference, to learn what it reads, writes and returns."""

    def __init__(self, call: Call, payload: Payload) -> None:
        self.call, self.plan = call, Plan()
        self.values = [torch.empty(region.shape, dtype=region.dtype) for region in call.regions]
        for region, values in zip(call.regions, self.values):
            payload.read_values(region.start, values)
        # The caller's inputs, on the CPU. Those that turn out to be no inputs are taken out.
        self.own = {r.name: v for r, v in zip(call.regions, self.values) if r.role != HELD}
        self.access: dict[str, int] = {}
        self.cotangents: list[str] = []
        self.own_seed: int | None = None
        self.generated: Tensors = {}
        Side(call, call.rules, self.copier()).forward()
        try:
            self.kernels_gradients = set(Side(call, call.kernel, self.copier()).differentiated)
        except Exception as error:
            raise Refused(f"the worker cannot load the kernel:\n{format_error(error)}") from None
        super().__init__(call.names, self.learn())
        varied = [
            (call.regions[place.region].name, place)
            for place in dict.fromkeys(call.places)
            if place.varies and call.regions[place.region].name in self.own
        ]
        self.varier = Varier(
            self.own, varied, self.unread, self.cotangents, call.device, self.evaluate
        )
        self.add_variant(call.names.variant, self.launcher(call.kernel), precision=call.precision)
        if call.timed:
            peer = self.launcher(call.reference)
            self.add_variant(PEER, peer, role="peer", precision=call.precision)

    # ---- Running either function ----

    def copier(self) -> Callable[[int], Any]:
        """Gives one function its own copies of the regions that are not buffers."""
        return functools.cache(lambda i: self.values[i].to(self.call.regions[i].device, copy=True))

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
        copies = {k: t.clone() if self.access[k] & OUT else t for k, t in inputs.items()}
        return {k: t.detach() for k, t in self.reference({}, self.call.device)(copies).items()}

    def launcher(self, code: Code) -> Bound:
        return Bound(lambda trial: self.prepare(code, trial.buffers), print)

    def prepare(self, code: Code, buffers: Tensors) -> Callable[[Trial], object]:
        """What it gives runs inside the clock."""
        given = {name: buffers[name] for name in self.access}
        side, plan = self.bind(code, given, self.copier()), self.plan
        function, arguments, keywords = side.function, side.arguments, side.keywords
        is_single = len(plan.returned) == 1 and not (plan.returned[0].argument or plan.gradients)
        only = plan.returned[0].name if is_single else None
        plain = torch.Tensor
        unchanged = {name: given[name] for name, access in self.access.items() if access == IN}
        is_first = True

        def launch(_: Trial) -> object:
            nonlocal is_first
            result = function(*arguments, **keywords)
            if is_first:  # of the launches that follow, the harness charges for a copy
                is_first = False
                self.require_fresh(result, unchanged)
            if only and type(result) is plain and result.dim():
                return {only: result}
            return side.outputs(result, plan, buffers)

        def launch_returning(_: Trial) -> object:
            outputs = {}
            for place, value in side.spare_values(side.forward()):
                if place.is_whole:
                    outputs[self.call.regions[place.region].name] = value
                else:
                    side.tensor(place).copy_(value)
            return outputs

        return launch_returning if self.call.spare and code is self.call.reference else launch

    def require_fresh(self, result: object, inputs: Tensors) -> None:
        for one, value in zip(self.plan.returned, values_of(result).values()):
            if one.name in self.fresh and (name := shared(value, inputs)):
                raise ValueError(
                    f"`{one.name}` shares memory with `{name}`, and the reference's is a new tensor"
                )

    # ---- Learning the signature ----

    def observe(self) -> tuple[Effects, Side, Any]:
        effects = Effects({name: values.to(self.call.device) for name, values in self.own.items()})
        side, result = effects.run(lambda inputs: self.run_reference(inputs, self.copier()))
        return effects, side, result

    def learn(self) -> Signature:
        effects, side, result = self.observe()
        self.used_by_reference = {place.region for place in side.tensors}
        self.access = {name: effects.access(name) for name in self.own}
        self.unread = [k for k in self.own if self.access[k] == IN and not effects.reads(k)]
        returned = [self.classify(side, *named) for named in values_of(result).items()]
        self.plan = Plan(returned)
        self.fresh = {n for n, v in values_of(result).items() if not shared(v, effects.inputs)}
        outputs = side.outputs(result, self.plan, {})
        if self.call.backward:
            outputs.update(self.learn_gradients(effects, side, outputs))
        if not outputs and not any(access & OUT for access in self.access.values()):
            raise Refused("the reference returns no tensor, and writes into none")
        self.make_room(len(outputs))
        buffers = [buffer_of(name, self.own[name], access) for name, access in self.access.items()]
        buffers += [buffer_of(name, tensor, OUT) for name, tensor in outputs.items()]
        for name, access in self.access.items():
            if access == OUT:
                del self.own[name]
        moved = effects.bytes_moved({name: tensor.detach() for name, tensor in outputs.items()})
        return Signature(buffers, moved, effects.flops, effects.widest)

    def classify(self, side: Side, name: str, value: Any) -> Returned:
        for place, tensor in side.tensors.items():
            is_written = self.access.get(self.call.regions[place.region].name, IN) & OUT
            if is_written and is_same(value, tensor):
                return Returned(name, place, "")
        tensor = side.as_tensor(name, value)
        if tensor.is_complex() or tensor.layout != torch.strided or tensor.device != side.device:
            raise Refused(
                f"the reference's `{name}` must be a dense tensor of real numbers on {side.device}"
            )
        return Returned(name, None, f"{name}.grad" * (self.call.backward and tensor.requires_grad))

    def learn_gradients(self, effects: Effects, side: Side, outputs: Tensors) -> Tensors:
        generator = torch.Generator().manual_seed(0)
        cotangents = {}
        for name, _, cotangent in self.plan.returned:
            if cotangent:
                values = torch.randn(outputs[name].shape, generator=generator, dtype=torch.float32)
                self.own[cotangent], self.access[cotangent] = values.to(outputs[name].dtype), IN
                cotangents[cotangent] = self.own[cotangent].to(self.call.device)
        if not cotangents:
            raise Refused("with backward=True, the reference must return a differentiable tensor")
        self.cotangents = list(cotangents)
        found = effects.run(lambda _: side.differentiate(outputs, self.plan, cotangents))
        places = [p for p in side.tensors if p.gradient and found[p.gradient] is not None]
        for place in places:
            if place.gradient not in self.kernels_gradients:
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
        values = self.own if seed == self.own_seed else self.varier.draw(seed)
        self.generated = {name: values[name].cpu() for name in inputs}
        for name, tensor in inputs.items():
            tensor.copy_(self.generated[name])

    def admit(self, axes: Axes, inputs: Tensors) -> None:
        """The harness also nudges sets and mixes them, which only some tensors can bear."""
        altered = [k for k, t in inputs.items() if not has_same_bits(t, self.generated[k])]
        if altered and not self.varier.bears(altered, inputs):
            raise ValueError("these inputs may be outside the kernel's domain")

    def hints(self) -> list[str]:
        """What may explain a failure on new inputs."""
        varier = self.varier
        changed = [one for one in varier.varied if one not in varier.same_inputs]
        names = listed(one.place.name for one in changed if one.change is change_constant)
        return [f"the new inputs have other values in place of the constant {names}"] * bool(names)

    def notes(self) -> list[str]:
        notes, varier, regions = [], self.varier, self.call.regions
        weights = {region.name for region in regions if region.role == WEIGHT}
        if not varier.changes_outputs:
            notes.append("no new inputs change the result, so a remembered one would pass")
        elif names := listed(name for name in varier.same_outputs if name not in weights):
            notes.append(f"no new inputs change {names}, so a remembered one would pass")
        if names := listed(one.place.name for one in varier.same_inputs):
            notes.append(f"{names} never changed, so a kernel that assumes those values would pass")
        if varier.guides and varier.step == SHRINK:
            names = listed(one.place.name for one in varier.guides)
            notes.append(
                f"the reference ignores {names}, which may describe the other inputs, "
                "so floats kept their signs and order"
            )
        if weights:
            used = [i for i in sorted(self.used_by_reference) if regions[i].role == WEIGHT]
            names = listed(regions[i].name for i in used if is_constant(self.values[i]))
            untested = f", and the constant {names} went untested: give them random values"
            notes.append("the weights never changed" + untested * bool(names))
        if self.unguarded:
            notes.append(f"{len(self.unguarded)} small weights are not watched for changes")
        return notes
