"""Calling a function of tensors and plain arguments, and naming what it returns."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter
from typing import Any

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """A built-in function, or one that cannot be read, takes anything by position."""
    try:
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        return [Parameter("arguments", Parameter.VAR_POSITIONAL)]


class Call:
    """Which values a function is given. They go by name. If the function needs one whose name is
    not known, its first parameters are taken to be those of `order` instead."""

    def __init__(
        self, function: Callable[..., Any], known: Collection[str], order: Sequence[str]
    ) -> None:
        parameters = parameters_of(function)
        plain = [p for p in parameters if p.kind in POSITIONAL]
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        if any(p.kind is p.VAR_POSITIONAL for p in parameters):
            self.positional = list(order)
        elif any(p.name not in known and p.name not in self.defaults for p in plain):
            self.positional = list(order[: len(plain)])
        else:
            unknown = [i for i, p in enumerate(plain) if p.name not in known]
            self.positional = [p.name for p in plain[: min(unknown, default=len(plain))]]
        rest = plain[len(self.positional) :] + [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        self.keywords = [p.name for p in rest if p.name in known]
        for p in rest:
            if p.name not in known and p.name not in self.defaults:
                raise ValueError(f"it takes `{p.name}`, which is none of {', '.join(known)}")

    def arguments(self, values: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        return [values[n] for n in self.positional], {n: values[n] for n in self.keywords}


def items_of(result: Any) -> list[tuple[str | None, Any]]:
    """What a reference has returned, with the names that it gave."""
    if result is None:
        return []
    if isinstance(result, Mapping):
        return list(result.items())
    if isinstance(result, (tuple, list)):
        return list(zip(getattr(result, "_fields", [None] * len(result)), result))
    return [(None, result)]


def launcher(
    function: Callable[..., Any], call: Call, values: Mapping[str, Any], returned: Sequence[str]
) -> Callable[[object], object]:
    """What runs inside the clock. `returned` names the outputs in the reference's order."""
    arguments, keywords = call.arguments(values)
    only = returned[0] if len(returned) == 1 else None

    def run(_: object) -> object:
        result = function(*arguments, **keywords)
        if result is None or isinstance(result, dict):
            return result
        is_several = isinstance(result, (tuple, list))
        if only and not is_several:
            return {only: result}
        count = len(result) if is_several else 1
        if count != len(returned):
            raise TypeError(f"it returned {count} values, for the outputs {', '.join(returned)}")
        return dict(zip(returned, result))

    return run
