"""The kernel or the reference, with its arguments as views of given buffers."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..ops.base import Tensors
from . import settings
from .effects import has_same_bits
from .naming import leaves
from .payload import Call, Code, Place
from .pickling import PLAIN_TENSORS, Receiver, is_strided

RESULT = "return"  # no argument can have this name
NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64}


class Returned(NamedTuple):
    """One of the values that the reference returns."""

    name: str
    argument: Place | None  # the one that it wrote into, if it returns that very tensor
    cotangent: str  # the input that is its gradient, or ""


class Plan(NamedTuple):
    """What the reference was seen to give, and so what the kernel must."""

    returned: Sequence[Returned] = ()
    gradients: Mapping[str, Sequence[Place]] = {}  # an output may hold several, end to end
    written: Sequence[Place] = ()  # the tensors that the reference writes into
    skips_backward: bool = False  # on the present inputs, and gives zeros for the gradients


def values_of(result: object) -> dict[str, Any]:
    return {name: value for name, value in leaves(RESULT, result) if value is not None}


def is_same(a: Any, b: Any) -> bool:
    return isinstance(a, torch.Tensor) and (
        (a.data_ptr(), a.dtype, a.shape) == (b.data_ptr(), b.dtype, b.shape)
        and all(s == t for s, t, size in zip(a.stride(), b.stride(), a.shape) if size > 1)
    )


def is_flat_view(a: Any, b: Any) -> bool:
    """Or the very same."""
    are_dense = a.numel() == b.numel() and a.is_contiguous() and b.is_contiguous()
    return is_same(a.view(b.shape) if are_dense else a, b)


def equals(a: Any, b: Any) -> bool:
    same_form = (a.dtype, a.shape, a.device) == (b.dtype, b.shape, b.device)
    return same_form and has_same_bits(a.contiguous(), b.contiguous())


def lies_in(value: Any, region: Any) -> bool:
    start = value.data_ptr() if type(value) in PLAIN_TENSORS and is_strided(value) else 0
    return bool(start and 0 <= start - region.data_ptr() < region.nbytes)


class Side:
    """`region` gives the memory of a region by its number."""

    def __init__(self, call: Call, code: Code, region: Callable[[int], Any]) -> None:
        self.call, self.region, self.device = call, region, torch.device(call.device)
        self.tensors: dict[Place, Any] = {}
        receiver = Receiver(code, lambda number: self.tensor(call.places[number]))
        self.arguments, self.keywords = receiver.load()
        self.function = settings.around(receiver.load(), call.settings)
        self.differentiated = {p.gradient: t for p, t in self.tensors.items() if p.gradient}

    def tensor(self, place: Place) -> Any:
        if place not in self.tensors:
            tensor = place.view(self.region(place.region)).detach()
            if place.is_parameter:
                tensor = torch.nn.Parameter(tensor, requires_grad=False)
            self.tensors[place] = tensor.requires_grad_() if place.gradient else tensor
        return self.tensors[place]

    def forward(self) -> Any:
        return self.function(*self.arguments, **self.keywords)

    def as_tensor(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            is_scalar = value.dim() == 0 and value.device != self.device
            return value.to(self.device) if is_scalar else value
        if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
            value = value.item()
        if type(value) in NUMBERS:
            return torch.tensor(value, dtype=NUMBERS[type(value)], device=self.device)
        raise TypeError(f"`{name}` is a {type(value).__name__}, not a tensor or a number")

    def outputs(self, result: object, plan: Plan, inputs: Tensors) -> dict[str, Any]:
        """Of a function that has run."""
        if not plan.returned:
            if result is not None:
                self.require_written(result, plan)
            return {}
        values = list(values_of(result).values())
        if not values and all(one.argument for one in plan.returned):
            return {}
        if len(values) != len(plan.returned):
            names = ", ".join(one.name for one in plan.returned)
            raise ValueError(
                f"it returns {len(values)} values, and the reference {len(plan.returned)}: {names}"
            )
        nones = {name for name, value in leaves(RESULT, result) if value is None}
        outputs = {}
        for (name, argument, _), value in zip(plan.returned, values):
            if name in nones:
                raise ValueError(f"`{name}` is None, and the reference's is not")
            if argument is None:
                outputs[name] = self.as_tensor(name, value)
            elif not is_same(value, self.tensor(argument)):
                raise ValueError(
                    f"the reference writes into `{argument.name}` and returns it, "
                    "but this returns another tensor"
                )
        return {**outputs, **self.gradients(outputs, plan, inputs)} if plan.gradients else outputs

    def require_written(self, result: object, plan: Plan) -> None:
        """The results are in arguments. A kernel may return them too, or anything that is no
        tensor, such as a status."""
        values = {k: v for k, v in values_of(result).items() if isinstance(v, torch.Tensor)}
        spare = self.call.spare
        for i, (name, value) in enumerate(values.items()):
            places = [spare[i]] if len(spare) == len(values) else spare or plan.written
            tensors = [self.tensor(place) for place in places]
            if not spare and any(lies_in(value, self.region(place.region)) for place in places):
                continue
            if any(is_flat_view(value, t) for t in tensors) or any(
                equals(value, t) for t in tensors
            ):
                continue
            names = " or ".join(f"`{place.name}`" for place in places)
            raise ValueError(
                f"`{name}` is not the result, which is in {names}; return that, or nothing"
            )

    def differentiate(self, outputs: Tensors, plan: Plan, inputs: Tensors) -> dict[str, Any]:
        """A gradient is None if no output depends on its tensor."""
        pairs = [
            (outputs[one.name], inputs[one.cotangent]) for one in plan.returned if one.cotangent
        ]
        pairs = [pair for pair in pairs if pair[0].requires_grad]
        if not pairs:
            raise ValueError("no output requires a gradient, so there is no backward pass")
        found = torch.autograd.grad(
            [output for output, _ in pairs],
            list(self.differentiated.values()),
            [cotangent for _, cotangent in pairs],
            allow_unused=True,
        )
        return dict(zip(self.differentiated, found))

    def gradients(self, outputs: Tensors, plan: Plan, inputs: Tensors) -> dict[str, Any]:
        found = {} if plan.skips_backward else self.differentiate(outputs, plan, inputs)
        gradients = {}
        for name, places in plan.gradients.items():
            parts: list[Any] = [found.get(place.gradient) for place in places]
            for i, place in enumerate(places):
                if parts[i] is None:
                    parts[i] = torch.zeros_like(self.differentiated[place.gradient])
            is_joined = name != places[0].gradient
            gradients[name] = torch.cat([p.reshape(-1) for p in parts]) if is_joined else parts[0]
        return gradients

    def spare_values(self, result: object) -> list[tuple[Place, Any]]:
        """What the reference returned, for the arguments that only the kernel takes."""
        values, spare = list(values_of(result).values()), self.call.spare
        forms = [(getattr(v, "dtype", None), tuple(getattr(v, "shape", ()))) for v in values]
        if forms != [(self.call.regions[place.region].dtype, place.shape) for place in spare]:
            names = ", ".join(f"`{place.name}`" for place in spare)
            raise ValueError(
                f"the reference does not take {names}, and so must return tensors of the same "
                f"types and shapes, for the kernel to write there; it returns {forms}"
            )
        return list(zip(spare, values))


def grouped(places: Sequence[Place], call: Call, room: int) -> dict[str, Sequence[Place]]:
    """Gradients by their outputs. If there is no room for all, the weights' are joined."""
    groups: dict[str, list[Place]] = collections.defaultdict(list)
    for place in places:
        dtype = str(call.regions[place.region].dtype).removeprefix("torch.")
        is_joined = len(places) > room and place.is_parameter
        groups[f"{dtype} weights.grad" if is_joined else place.gradient].append(place)
    return dict(groups)
