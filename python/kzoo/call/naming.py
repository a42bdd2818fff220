"""The names of a call's op, variant, case and tensors, which its history is kept under."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import inspect
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch

from ..ops.base import Axis
from .pickling import is_plain
from .wrappers import cells_of

LONGEST_NAME, LONGEST_VALUE = 31, 40
MOST_AXES = 12  # their text then fits a result's
PEER = "reference"
SHORT_TYPES = ("bfloat", "bf"), ("float", "f"), ("uint", "u"), ("int", "i"), ("e4m3fn", "e4m3")


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def shortened(text: str, size: int) -> str:
    """Two texts that differ stay different."""
    return text if len(text) <= size else f"{text[: size - 9]}_{digest_of(text)}"


def word(text: str) -> str:
    return shortened(re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_") or "_", LONGEST_NAME)


def unique(name: str, taken: Collection[str]) -> str:
    others = (f"{name[: LONGEST_NAME - 3]}_{n}" for n in range(2, len(taken) + 3))
    return next(one for one in (name, *others) if one not in taken)


def name_of(function: Any) -> str:
    """A lambda is called after the function or the file that holds it."""
    while isinstance(function, functools.partial):
        function = function.func
    function = getattr(function, "_orig_mod", getattr(function, "_init_fn", function))
    name = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    if name in ("apply", "forward", "__call__") and owner is not None:
        return word(owner.__name__ if isinstance(owner, type) else type(owner).__name__)
    if name != "<lambda>":
        return word(name)
    outer = [part for part in function.__qualname__.split(".") if not part.startswith("<")]
    file = os.path.splitext(os.path.basename(function.__code__.co_filename))[0]
    return word(outer[-1] if outer else file if file.isidentifier() else "lambda")


def op_and_variant(kernel: Any, reference: Any, name: str | None) -> tuple[str, str]:
    op, variant = name_of(reference), name_of(kernel)
    if getattr(kernel, "__name__", "") == "<lambda>" or variant in (op, PEER):
        variant = "kernel"
    if name is None:
        return op, variant
    given = re.fullmatch(r"(\w{1,31})(?:/(\w{1,31}))?", str(name), re.ASCII)
    if not given or given[2] == PEER:
        raise ValueError(
            f"`name` is {name!r}, and must be OP or OP/VARIANT, each of 1 to {LONGEST_NAME} "
            f"letters, digits and underscores; the variant `{PEER}` is the peer"
        )
    return given[1], given[2] or variant


def signature_of(function: Any) -> inspect.Signature | None:
    function = getattr(function, "_orig_mod", function)
    try:
        return inspect.signature(
            function.forward if isinstance(function, torch.nn.Module) else function
        )
    except (TypeError, ValueError):
        return None


def argument_names(functions: Sequence[Callable[..., Any]], count: int) -> list[str]:
    """Of the positional arguments. The first function that names one decides."""
    lists = [
        [
            parameter.name
            for parameter in (signature.parameters.values() if signature else ())
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        ]
        for signature in map(signature_of, functions)
    ]
    names: list[str] = []
    for i in range(count):
        names.append(unique(next((own[i] for own in lists if i < len(own)), f"arg{i}"), names))
    return names


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """What lists, tuples, mappings and dataclasses hold, under names such as `xs[0]`."""
    if isinstance(value, (list, tuple)):
        for i, item in enumerate(value):
            yield from leaves(f"{name}[{i}]", item)
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(f"{name}.{key}", value[key])
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from leaves(f"{name}.{field.name}", getattr(value, field.name))
    else:
        yield name, value


def text_of(value: Any) -> str:
    """The same in every process, so it holds no address."""
    if isinstance(value, torch.Tensor):
        dtype = str(value.dtype).removeprefix("torch.")
        for long, short in SHORT_TYPES:
            dtype = dtype.replace(long, short)
        strides = "" if value.is_contiguous() else "/" + "x".join(map(str, value.stride()))
        return f"{dtype}:{'x'.join(map(str, value.shape)) or 'scalar'}{strides}"
    if isinstance(value, torch.nn.Module):
        form = re.sub(r"0x\w+", "", repr(value)), value.training, *map(text_of, value.parameters())
        return f"{name_of(value)}:{digest_of(str(form))}"
    if isinstance(value, (list, tuple, Mapping)) or dataclasses.is_dataclass(value):
        return "+".join(text_of(v) for _, v in leaves("", value) if v is not value) or "empty"
    if is_plain(value) or isinstance(value, torch.device):
        return str(value).removeprefix("torch.") or "empty"
    return str(getattr(value, "name", None) or name_of(value))


def axis_of(name: str, value: Any) -> Axis:
    if type(value) is int and abs(value) <= 2**52:
        return Axis(name, value, min=-(2**52))
    text = shortened(text_of(value), LONGEST_VALUE)
    text = re.sub(r"[^\w.:/+-]", "_", text, flags=re.ASCII)
    return Axis(name, text, choices=[text])


def settings_of(function: Any) -> dict[str, Any]:
    """What a reference takes from elsewhere than the arguments, and yet tells cases apart."""
    function = getattr(function, "__self__", function)
    if isinstance(function, functools.partial):
        bound = {f"bound{i}": value for i, value in enumerate(function.args)}
        return {**settings_of(function.func), **bound, **function.keywords}
    if isinstance(function, torch.nn.Module):
        return {"module": function}
    kept = (torch.Tensor, torch.nn.Module)
    return {k: v for k, v in cells_of(function).items() if is_plain(v) or isinstance(v, kept)}


def axes_of(named: Mapping[str, Any], reference: Any, backward: bool) -> list[Axis]:
    values = [
        *named.items(),
        *((k, v) for k, v in settings_of(reference).items() if k not in named),
    ]
    if len(values) > MOST_AXES:
        values[MOST_AXES - 1 :] = [("others", dict(values[MOST_AXES - 1 :]))]
    axes: list[Axis] = []
    for name, value in values:
        taken = ["offset", "backward", "input_hash", *(axis.name for axis in axes)]
        axes.append(axis_of(unique(word(name), taken), value))
    return axes + [axis_of("backward", True)] * backward
