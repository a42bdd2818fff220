"""What PyTorch says about its operators, and the way to see them as they are called."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Callable

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode


class Mode(TorchDispatchMode):  # type: ignore[misc]
    """Inside `with mode:`, every operator goes to `handle`."""

    def __init__(self) -> None:
        super().__init__()
        if "torch._dynamo" in sys.modules:  # a compiled function would compile the mode too
            Mode.__torch_dispatch__ = _uncompiled_dispatch()  # type: ignore[method-assign]

    def handle(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch's own guard against that imports the compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.handle(operator, args, kwargs or {})


@functools.cache
def _uncompiled_dispatch() -> Any:
    return torch.compiler.disable(Mode.__torch_dispatch__)


def uncompiled() -> Any:
    """Inside it, compiled functions run as written. Under a mode they do so anyway, but one that
    asks for a full graph would then raise an error."""
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        return torch.compiler.set_stance("force_eager")
    return contextlib.nullcontext()


def name_of(operator: Any) -> str:
    """The name under which an operator of ATen is listed. Those of other libraries have none."""
    return str(operator.overloadpacket.__name__) if operator.namespace == "aten" else ""


def written_by(operator: Any) -> list[str]:
    return [a.name for a in operator._schema.arguments if a.alias_info and a.alias_info.is_write]


def takes(operator: Any, argument: str) -> bool:
    return any(a.name == argument for a in operator._schema.arguments)


def _has_kernel(operator: Any, key: str) -> bool:
    name = operator.name()
    known = torch._C._dispatch_has_kernel(name)
    return bool(known and torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


@functools.cache
def is_composite(operator: Any) -> bool:
    """PyTorch can compute it with other operators."""
    return _has_kernel(operator, "CompositeImplicitAutograd")


@functools.cache
def is_only_composite(operator: Any) -> bool:
    return is_composite(operator) and not any(_has_kernel(operator, k) for k in ("CPU", "CUDA"))


@functools.cache
def functional(operator: Any) -> Any:
    """The operator that returns what this one writes in place or to `out`, or None."""
    if not written_by(operator):
        return operator
    packet = getattr(torch.ops.aten, name_of(operator).removesuffix("_") or "?", None)
    wanted = [(a.name, str(a.type)) for a in operator._schema.arguments if not a.is_out]
    for overload in packet.overloads() if packet else ():
        other = getattr(packet, overload)
        given = other._schema.arguments
        same = [(a.name, str(a.type)) for a in given[: len(wanted)]] == wanted
        if same and not written_by(other) and all(a.kwarg_only for a in given[len(wanted) :]):
            return other
    return None


def is_random(operator: Any, arguments: Mapping[str, Any]) -> bool:
    if torch.Tag.nondeterministic_seeded not in operator.tags and "dropout_p" not in arguments:
        return False
    off = arguments.get("train") is False or arguments.get("training") is False
    return not off and arguments.get("dropout_p") != 0


def tf32_setting(operator: Any) -> str:
    """The setting under which a GPU now computes this product in TF32, or ""."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    by_name = hasattr(cudnn, "conv")  # from PyTorch 2.9, where the flags may refuse to be read
    if name_of(operator).startswith("convolution"):
        on = cudnn.conv.fp32_precision == "tf32" if by_name else cudnn.allow_tf32
        return "torch.backends.cudnn.allow_tf32" if on else ""
    on = matmul.fp32_precision == "tf32" if by_name else matmul.allow_tf32
    return "torch.backends.cuda.matmul.allow_tf32" if on else ""


# ---- Arguments by name ----


def bind(operator: Any, args: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    schema = operator._schema.arguments
    enumerations = ("dtype", "layout", "memory_format")  # their defaults are given as numbers
    named = {a.name: a.default_value for a in schema if a.has_default_value()}
    named = {name: value for name, value in named.items() if name not in enumerations}
    return {**named, **{a.name: value for a, value in zip(schema, args)}, **kwargs}


def invoke(operator: Any, arguments: Mapping[str, Any], function: Any = None) -> Any:
    """Calls an operator, or a function with its signature."""
    given = [a for a in operator._schema.arguments if a.name in arguments]
    return (function or operator)(
        *(arguments[a.name] for a in given if not a.kwarg_only),
        **{a.name: arguments[a.name] for a in given if a.kwarg_only},
    )


def convert(arguments: Mapping[str, Any], kind: type, to: Callable[[Any], Any]) -> dict[str, Any]:
    """Applies `to` to the arguments of one kind, within lists too."""
    return {name: _converted(value, kind, to) for name, value in arguments.items()}


def _converted(value: Any, kind: type, to: Callable[[Any], Any]) -> Any:
    if isinstance(value, (list, tuple)):
        return [_converted(item, kind, to) for item in value]
    return to(value) if isinstance(value, kind) else value


def as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    return [x for value in values for x in as_list(value) if isinstance(x, Tensor)]
