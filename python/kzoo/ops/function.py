"""@kzoo.op: a PyTorch function as an op."""

from __future__ import annotations

import importlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._trial import Trial
from .base import IN, OUT, Axes, Axis, Buffer, Function, Op, Signature, Tensors, declared

DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}


class FunctionOp(Op):
    def __init__(
        self,
        function: Callable[..., Any],
        axes: Mapping[str, Sequence[int]],
        inputs: Mapping[str, str],
    ) -> None:
        row = " ".join(f"{name}={','.join(map(str, values))}" for name, values in axes.items())
        edge = " ".join(f"{name}=1,7,33" for name in axes)
        super().__init__(
            function.__name__,
            [Axis(name, values[-1], min=1) for name, values in axes.items()],
            {"edge": [edge], "quick": [row]},
            (function.__doc__ or "").strip().partition("\n")[0],
        )
        self.function, self.inputs = function, inputs
        self.torch: Any = importlib.import_module("torch")
        self.variant(function, name="reference", role="peer")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def signature(self, axes: Axes) -> Signature:
        tensors = {}
        for name, text in self.inputs.items():
            dtype, *sizes = re.findall(r"\w+", text)
            shape = [int(axes.get(size, size)) for size in sizes]
            kind = getattr(self.torch, DTYPES[dtype])
            tensors[name] = self.torch.empty(shape, dtype=kind, device="meta")
        both = [(IN, tensors), (OUT, self.reference(axes, "meta")(tensors))]
        buffers = [
            Buffer(name, str(t.dtype).removeprefix("torch."), tuple(t.shape), access)
            for access, named in both
            for name, t in named.items()
        ]
        traffic = sum(math.prod(t.shape) * t.itemsize for _, named in both for t in named.values())
        return Signature(buffers, traffic)

    def generate(self, axes: Axes, seed: int, inputs: Tensors) -> None:
        generator = self.torch.Generator().manual_seed(seed)
        for tensor in inputs.values():
            tensor.normal_(generator=generator)

    def reference(self, axes: Axes, device: str) -> Function:
        return lambda inputs: {"out": self.function(*inputs.values())}

    def variant(self, function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
        def run(t: Trial) -> object:
            return {"out": function(*[t.buffers[name] for name in self.inputs])}

        self.add_variant(settings.pop("name", function.__name__), run, **settings)
        return function


def op(
    *, axes: Mapping[str, Sequence[int]], inputs: Mapping[str, str]
) -> Callable[[Callable[..., Any]], FunctionOp]:
    def declare(function: Callable[..., Any]) -> FunctionOp:
        declared.append(made := FunctionOp(function, axes, inputs))
        return made

    return declare
