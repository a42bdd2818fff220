"""What the caller has declared of single tensors, in `fixed`, `domains` and `overwrites`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import torch

from . import naming
from .api import Options
from .changes import inside
from .matching import Weight
from .payload import WEIGHTS


def ends_of(name: str, domain: object) -> tuple[float, float]:
    if isinstance(domain, (tuple, list)) and len(domain) == 2:
        low, high = (
            open_end if end is None else end for end, open_end in zip(domain, (-math.inf, math.inf))
        )
        if isinstance(low, Real) and isinstance(high, Real) and float(low) <= float(high):
            return float(low), float(high)
    raise ValueError(
        f"the domain of `{name}` is {domain!r}, and must be its least and its greatest value, "
        "with None for an open end, as in (0, None)"
    )


class Declared:
    """Tensors go by their ids. An argument's name stands for all the tensors in it."""

    def __init__(
        self, options: Options, named: Mapping[str, Any], weights: Sequence[Weight]
    ) -> None:
        self.names: dict[int, str] = {}
        arguments: dict[str, list[Any]] = {}
        for argument, value in named.items():
            for name, leaf in naming.leaves(argument, value):
                if isinstance(leaf, torch.Tensor):
                    self.names.setdefault(id(leaf), name)
                    for known in {argument, name}:
                        arguments.setdefault(known, []).append(leaf)
        of_modules = {weight.name: [weight.tensor] for weight in weights}
        if weights:
            of_modules[WEIGHTS] = [weight.tensor for weight in weights]
        self.fixed = {
            id(tensor)
            for name in options.fixed
            for tensor in look_up("fixed", name, {**of_modules, **arguments})
        }
        self.overwritten = {
            id(tensor)
            for name in options.overwrites
            for tensor in look_up("overwrites", name, arguments)
        }
        if not isinstance(options.domains, Mapping):
            raise ValueError('`domains` must be a dict, such as {"x": (0, None)}')
        self.domains: dict[int, tuple[float, float]] = {}
        for name, domain in options.domains.items():
            for tensor in look_up("domains", name, arguments):
                self.domains[id(tensor)] = ends = ends_of(name, domain)
                if not (within := inside(tensor.detach(), ends)).all():
                    value = tensor.detach().double()[~within][0].item()
                    raise ValueError(f"`{name}` holds {value:g}, outside its domain {domain!r}")


def look_up(option: str, name: str, known: Mapping[str, Sequence[Any]]) -> Sequence[Any]:
    if name not in known:
        listed = ", ".join(sorted(known))
        raise ValueError(f"`{option}` names {name!r}, and the tensors are called {listed}")
    return known[name]
