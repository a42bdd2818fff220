"""What one run of the reference does to its inputs, and what it costs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from ..ops._trace import tensors_in
from ..ops._traffic import OVERWRITES, Step, place_of, step_of, traffic
from ..ops.base import IN, IN_OUT, OUT, Tensors
from .traits import Traits

FOLLOWS_VALUES = torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape


def has_same_bits(a: Any, b: Any) -> bool:
    return not a.numel() or torch.equal(*(t.reshape(-1).view(torch.uint8) for t in (a, b)))


class Watched:
    """One input, with the elements that have been overwritten so far."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.overwritten: Any = None
        self.is_read = self.is_written = False

    def marks(self, view: Any) -> Any:
        if self.overwritten is None:
            self.overwritten = self.tensor.new_zeros(self.tensor.numel(), dtype=torch.bool)
        return self.overwritten.as_strided(view.shape, view.stride(), view.storage_offset())

    def read(self, view: Any) -> None:
        if not self.is_read:
            is_comparable = self.overwritten is not None and view.itemsize == self.tensor.itemsize
            self.is_read = not (is_comparable and self.marks(view).all())

    def overwrite(self, view: Any) -> None:
        fits = view.itemsize == self.tensor.itemsize and view.numel() <= self.tensor.numel()
        if fits and not self.is_read:
            self.marks(view).fill_(True)

    def access(self, before: Any) -> int:
        """Batch norm's schemas do not say that it writes its statistics, but the values do."""
        if not self.is_read and self.overwritten is not None and self.overwritten.all():
            return OUT
        if self.is_written:
            return IN_OUT
        return IN if has_same_bits(self.tensor, before) else IN_OUT


class Mode(TorchDispatchMode):  # type: ignore[misc]
    """Sees each operator of a function, even of a compiled one."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """That would import the compiler, which takes seconds. `run` does it if need be."""
        return False

    def run(self, function: Callable[[Any], Any], inputs: Tensors) -> Any:
        self.handler = self.handle
        if "torch._dynamo" in sys.modules:
            function, self.handler = map(torch.compiler.disable, (function, self.handler))
        with self:
            return function(inputs)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.handler(func, args, kwargs or {})

    def handle(self, func: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        raise NotImplementedError


class Effects(Mode):
    """Runs the reference on copies of the inputs."""

    def __init__(self, inputs: Tensors) -> None:
        super().__init__()
        self.before = inputs
        self.inputs = {name: tensor.clone() for name, tensor in inputs.items()}
        self.places = {name: place_of(tensor) for name, tensor in self.inputs.items()}
        self.watched = {self.places[name].storage: Watched(t) for name, t in self.inputs.items()}
        self.steps: list[Step] = []
        self.flops = self.widest = 0
        self.computing = 0  # the steps that are no views
        self.follows_values = False
        self.used: set[object] = set()  # storages
        self.traits = Traits()

    def handle(self, func: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        result = func(*args, **kwargs)
        made = tensors_in(result)
        step = step_of(func, args, kwargs, made)
        self.steps.append(step)
        if step.writes:
            self.computing += 1
            self.widest = max([self.widest, *(tensor.numel() for tensor in made)])
        if step.writes and any(t.is_floating_point() for t in tensors_in((args, kwargs))):
            self.flops += step.arithmetic()
        self.follows_values |= any(tag in func.tags for tag in FOLLOWS_VALUES)
        if func.overloadpacket in flop_registry:
            self.flops += flop_registry[func.overloadpacket](*args, **kwargs, out_val=result)
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            self.watch(func, args, kwargs, made)
        self.traits.note(step.name, tensors_in((args, kwargs)), kwargs, made)
        return result

    def watch(self, func: Any, args: Any, kwargs: Mapping[str, Any], made: list[Any]) -> None:
        name = func.overloadpacket.__name__.removesuffix("_")
        if name.endswith("_like") or name.startswith("new_"):
            return
        self.traits.note_use(name, tensors_in((args, kwargs)), made)
        schema = func._schema.arguments
        given = {**{argument.name: value for argument, value in zip(schema, args)}, **kwargs}
        replaced = []
        for argument in schema:
            writes = bool(argument.alias_info and argument.alias_info.is_write)
            for view in tensors_in(given.get(argument.name)):
                self.used.add(place_of(view).storage)
                watched = self.watched.get(place_of(view).storage) if view.numel() else None
                if watched is None:
                    continue
                watched.is_written |= writes
                if writes and func.namespace == "aten" and (argument.is_out or name in OVERWRITES):
                    replaced.append((watched, view))
                else:
                    watched.read(view)
        for watched, view in replaced:
            watched.overwrite(view)

    def reads(self, name: str) -> bool:
        return self.watched[self.places[name].storage].is_read

    def uses(self, tensor: Any) -> bool:
        """Any tensor, and not only an input."""
        return place_of(tensor).storage in self.used

    def access(self, name: str) -> int:
        return self.watched[self.places[name].storage].access(self.before[name])

    def bytes_moved(self, results: Tensors) -> int:
        """`results` are the outputs that are not among the inputs."""
        selectors = [self.places[k] for k, t in self.inputs.items() if not t.is_floating_point()]
        places = [place_of(tensor) for tensor in results.values()]
        moved = traffic(
            self.steps, list(self.places.values()), selectors, places, self.follows_values
        )
        return moved + sum(tensor.numel() * tensor.itemsize for tensor in results.values())
