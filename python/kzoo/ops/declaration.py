"""The axes and the tensors that @kzoo.op is given, read and checked."""

from __future__ import annotations

import ast
import inspect
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from . import base
from .base import Axes, Buffer

DTYPES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bf16": "bfloat16",
    "f8_e4m3": "float8_e4m3fn",
    "f8_e5m2": "float8_e5m2",
    "bool": "bool",
}
SHORT_NAMES = {f"torch.{dtype}": name for name, dtype in DTYPES.items()}
# The harness adds `offset` to every op, and a trial has the others as attributes.
RESERVED = ("offset", "values", "axes", "buffers", "knobs")
LARGEST_SIZE = 2**52


class Axis(NamedTuple):
    """An axis with limits. `values` are the benchmark's."""

    values: Sequence[Any]
    min: float | None = None
    max: float | None = None
    multiple_of: int = 1
    help: str = ""


class Input(NamedTuple):
    """An input with a domain, which includes both its ends, or with a generator of its own.

    An end may be an expression of the axes. `generate` returns the tensor, on the CPU, and its
    parameters may be any of the axes, `shape` and `dtype`. It finds PyTorch's generator seeded.
    """

    form: str
    min: float | str | None = None
    max: float | str | None = None
    generate: Callable[..., Any] | None = None


def check_name(name: object, kind: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,30}", name):
        raise ValueError(f"the {kind} {name!r} needs a name of 1 to 31 letters, digits and _")
    if name in (RESERVED if kind == "axis" else RESERVED[2:]):
        raise ValueError(f"the {kind} `{name}` has a name that kzoo uses; choose another")


class Expression:
    """Arithmetic and comparisons on the axes, with `min` and `max`."""

    FUNCTIONS: Mapping[str, Any] = {"min": min, "max": max}
    NODES = (
        *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Call, ast.IfExp, ast.Compare),
        *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.UnaryOp, ast.USub),
        *(ast.BoolOp, ast.boolop, ast.Not, ast.cmpop, ast.Tuple),
    )

    def __init__(self, text: str, axes: Collection[str], where: str) -> None:
        self.text = text.strip()
        try:
            tree = ast.parse(self.text, mode="eval")
        except SyntaxError:
            raise ValueError(f"{where}: cannot read {text!r}") from None
        if not all(isinstance(node, self.NODES) for node in ast.walk(tree)):
            raise ValueError(f"{where}: {text!r} may use only + - * // %, min, max and comparisons")
        self.names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        self.names -= self.FUNCTIONS.keys() - set(axes)
        for name in sorted(self.names - set(axes)):
            raise ValueError(f"{where}: `{name}` is no axis; the axes are {', '.join(axes)}")
        self.code = compile(tree, where, "eval")

    def __call__(self, axes: Axes) -> Any:
        try:
            return eval(self.code, {"__builtins__": self.FUNCTIONS}, axes)
        except (ArithmeticError, TypeError) as error:
            raise ValueError(f"cannot work out `{self.text}`: {error}") from None


def by_names(function: Any, known: Collection[str], where: str) -> Callable[[Axes], Any]:
    """Calls the function with those of the values that it has parameters for."""
    if not callable(function):
        raise ValueError(f"{where} must be a function")
    names: list[str] = []
    for p in inspect.signature(function).parameters.values():
        if p.kind is p.VAR_KEYWORD or p.name in known:
            names += known if p.kind is p.VAR_KEYWORD else [p.name]
        elif p.default is p.empty:
            raise ValueError(f"{where} takes `{p.name}`, and may take only {', '.join(known)}")
    return lambda values: function(**{name: values[name] for name in names})


class Form:
    """A tensor's type and shape: "bf16[rows, 2 * cols]". The type may be an axis."""

    def __init__(self, name: str, text: object, axes: Collection[str]) -> None:
        self.name = name
        found = re.fullmatch(r"\s*(\w+)\s*\[(.*)\]\s*", text) if isinstance(text, str) else None
        if not found:
            raise ValueError(f'`{name}` is {text!r}, and must be like "bf16[rows, cols]"')
        self.type = SHORT_NAMES.get(f"torch.{found[1]}", found[1])
        if self.type not in DTYPES and self.type not in axes:
            types = ", ".join(DTYPES)
            raise ValueError(f"the type of `{name}` is {self.type}, not an axis or one of {types}")
        sizes = found[2].strip().rstrip(",")
        self.shape = Expression(f"({sizes},)" if sizes else "()", axes, f"the shape of `{name}`")

    def buffer(self, axes: Axes, access: int) -> Buffer:
        shape = self.shape(axes)
        if not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError(f"the shape of `{self.name}` would be {list(shape)}")
        if math.prod(max(size, 1) for size in shape) > LARGEST_SIZE:
            raise ValueError(f"the size of `{self.name}` overflows")
        dtype = DTYPES[self.type if self.type in DTYPES else axes[self.type]]
        return Buffer(self.name, dtype, tuple(map(int, shape)), access)


class DeclaredAxis:
    """A size may be anything from 1 up. Any other number keeps within the values that are listed,
    unless it has limits of its own. A bool is 0 or 1 to the harness, and a dtype is its name."""

    def __init__(self, name: str, given: object, shapes_tensors: bool) -> None:
        check_name(name, "axis")
        self.is_fixed = not isinstance(given, (list, tuple, range))  # an Axis is a tuple
        axis = given if isinstance(given, Axis) else Axis([given] if self.is_fixed else given)  # type: ignore[arg-type]
        if not isinstance(axis.values, (list, tuple, range)) or not axis.values:
            raise ValueError(f"the axis `{name}` needs a list of one or more values")
        values = list(dict.fromkeys(SHORT_NAMES.get(str(value), value) for value in axis.values))
        kinds = set(map(type, values))
        self.kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else None
        if self.kind not in (int, float, bool, str):
            raise ValueError(f"the axis `{name}` must be all numbers, bools, words or dtypes")
        self.name, self.step = name, axis.multiple_of
        self.is_dtype = all(value in DTYPES for value in values)
        self.values: list[Any] = [
            (int if self.kind is bool else self.kind)(value) for value in values
        ]
        is_open = shapes_tensors and self.kind is int and not self.is_fixed
        if self.kind is str:
            self.record = self.as_choice(axis)
        else:
            self.record = self.as_number(axis, is_open)
        self.is_size = is_open and self.record.min < self.record.max

    def as_choice(self, axis: Axis) -> base.Axis:
        if (axis.min, axis.max, axis.multiple_of) != (None, None, 1):
            raise ValueError(f"the axis `{self.name}` is a choice, and can have no limits")
        for value in self.values:
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,30}", value):
                raise ValueError(f"the axis `{self.name}` has {value!r}, which is not one word")
        about = axis.help or ("a type" if self.is_dtype else "an argument")
        return base.Axis(self.name, self.values[0], about, choices=self.values)

    def as_number(self, axis: Axis, is_open: bool) -> base.Axis:
        least, most = min(self.values), max(self.values)
        if is_open:
            least, most = max(min(least, 1), 0), LARGEST_SIZE
        least = least if axis.min is None else axis.min
        most = most if axis.max is None else axis.max
        if type(self.step) is not int or self.step < 1 or (self.step > 1 and self.kind is not int):
            raise ValueError(f"`multiple_of` of `{self.name}` takes an integer, for integers")
        for value in self.values:
            is_exact = abs(value) <= LARGEST_SIZE or (self.kind is float and math.isfinite(value))
            if not (is_exact and least <= value <= most) or (self.step > 1 and value % self.step):
                raise ValueError(f"the axis `{self.name}` lists {value}, which is past its limits")
        about = "a size" if is_open else "fixed" if least == most else "an argument"
        about += f", and a multiple of {self.step}" if self.step > 1 else ""
        return base.Axis(self.name, self.values[-1], axis.help or about, least, most)

    def nearest(self, size: int) -> int:
        """The first size from this one up that the axis allows, or else its largest."""
        size = -(-max(size, math.ceil(self.record.min)) // self.step) * self.step
        return min(size, int(self.record.max) // self.step * self.step)

    def argument(self, value: Any, torch: Any) -> Any:
        """As a function is given it."""
        if self.is_dtype:
            return getattr(torch, DTYPES[value])
        return self.kind(value)  # type: ignore[misc]
