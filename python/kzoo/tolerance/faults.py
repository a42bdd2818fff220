"""Mistakes that can be planted in any reference, to see whether its checks catch them.

wrong = FAULTS["zeros"].plant(reference, inputs)  # a Reference, or None
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Callable

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ._operators import Mode, name_of, uncompiled, written_by
from ._sums import PRODUCTS
from ._tape import Reference
from ._writer import copies_of

_Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Fault:
    idea: str
    wrap: Callable[[Reference], Reference]

    def plant(self, reference: Reference, inputs: Mapping[str, Tensor]) -> Reference | None:
        """The wrong reference, or None if the fault changes no output on these inputs."""
        wrong = self.wrap(reference)
        with _repeatable():
            right, got = reference(copies_of(inputs)), wrong(copies_of(inputs))
        same = all(torch.equal(_bits(right[name]), _bits(got[name])) for name in right)
        return None if same else wrong


@contextlib.contextmanager
def _repeatable() -> Iterator[None]:
    """Some of cuDNN's kernels add in no fixed order, which would look like the fault's effect."""
    cudnn = torch.backends.cudnn
    before, cudnn.deterministic = cudnn.deterministic, True
    try:
        yield
    finally:
        cudnn.deterministic = before


def _bits(x: Tensor) -> Tensor:
    return x.view(torch.uint8) if x.is_floating_point() and x.itemsize == 1 else x


def _on_outputs(change: Callable[[Tensor], Tensor]) -> Callable[[Reference], Reference]:
    def wrap(reference: Reference) -> Reference:
        return lambda inputs: {name: change(y.detach()) for name, y in reference(inputs).items()}

    return wrap


def _on_first_input(change: Callable[[Tensor], Tensor]) -> Callable[[Reference], Reference]:
    def wrap(reference: Reference) -> Reference:
        def wrong(inputs: _Tensors) -> Mapping[str, Tensor]:
            for name, x in inputs.items():
                if x.is_floating_point() and x.dim() and x.numel():
                    changed = change(x.detach()).requires_grad_(x.requires_grad)
                    return reference({**inputs, name: changed})
            return reference(inputs)

        return wrong

    return wrap


def _without_last_element(y: Tensor) -> Tensor:
    y = y.clone(memory_format=torch.contiguous_format)
    y.view(-1)[-1:] = 0
    return y


def _without_last_column(x: Tensor) -> Tensor:
    x = x.clone()
    x[..., -1] = 0
    return x


def _scaled(y: Tensor) -> Tensor:
    if not y.is_floating_point():
        return y
    return (y.double() * (1.04 if y.itemsize <= 2 else 1.00005)).to(y.dtype)


def _as_float16(x: Tensor) -> Tensor:
    return x.half().float() if x.dtype == torch.float32 else x


def _as_tf32(x: Tensor) -> Tensor:
    if x.dtype != torch.float32:
        return x
    return ((x.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


class _Float16(Mode):
    def handle(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operator.is_view or written_by(operator):
            return operator(*args, **kwargs)
        result = operator(*tree_map_only(Tensor, _as_float16, args), **kwargs)
        return tree_map_only(Tensor, _as_float16, result)


class _TF32(Mode):
    def handle(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name_of(operator) in PRODUCTS or "attention" in name_of(operator):
            args = tree_map_only(Tensor, _as_tf32, args)
        return operator(*args, **kwargs)


def _under(mode: type) -> Callable[[Reference], Reference]:
    def wrap(reference: Reference) -> Reference:
        def wrong(inputs: _Tensors) -> Mapping[str, Tensor]:
            with uncompiled(), mode():
                return reference(inputs)

        return wrong

    return wrap


FAULTS: dict[str, Fault] = {
    "zeros": Fault("every output is zero", _on_outputs(torch.zeros_like)),
    "last_element": Fault("the last element is zero", _on_outputs(_without_last_element)),
    "last_column": Fault(
        "the first input's last column is ignored", _on_first_input(_without_last_column)
    ),
    "float16": Fault("float32 is computed in float16", _under(_Float16)),
    "tf32": Fault("float32 is multiplied in TF32", _under(_TF32)),
    "scaled": Fault("scaled by 1.00005, or by 1.04 in 16 bits", _on_outputs(_scaled)),
    "signs": Fault(
        "the first input's signs are ignored",
        _on_first_input(lambda x: x.double().abs().to(x.dtype)),
    ),
}
