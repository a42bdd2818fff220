"""Filling an input that has a domain or a generator, and holding a user's data to the domain."""

from __future__ import annotations

import math
import zlib
from collections.abc import Collection
from typing import Any

from .base import Axes
from .declaration import Expression, Form, Input, by_names, check_name
from .inputs import fill


class DeclaredInput:
    def __init__(self, name: str, given: object, axes: Collection[str]) -> None:
        check_name(name, "input")
        stated = given if isinstance(given, Input) else Input(given)  # type: ignore[arg-type]
        self.name, self.form = name, Form(name, stated.form, axes)
        self.ends = [
            None if end in (None, math.inf, -math.inf) else Expression(str(end), axes, f"`{name}`")
            for end in (stated.min, stated.max)
        ]
        self.generator = stated.generate and by_names(
            stated.generate, [*axes, "shape", "dtype"], f"the generator of `{name}`"
        )

    def domain(self, axes: Axes) -> tuple[float, float]:
        low, high = self.ends
        least, most = low(axes) if low else -math.inf, high(axes) if high else math.inf
        if least > most:
            raise ValueError(f"the domain of `{self.name}` is empty: {least} to {most}")
        return least, most

    def fill(self, torch: Any, tensor: Any, axes: Axes, arguments: Axes, seed: int) -> None:
        """`arguments` are the axes as a function is given them."""
        own_seed = (seed + zlib.crc32(self.name.encode())) % 2**32
        least, most = self.domain(axes)
        if self.generator:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(own_seed)
                made = self.generator({"dtype": tensor.dtype, "shape": tensor.shape, **arguments})
            if (shape := tuple(getattr(made, "shape", ()))) != tensor.shape or made is None:
                shapes = f"{list(shape)}, and not {list(tensor.shape)}"
                raise ValueError(f"the generator of `{self.name}` gave the shape {shapes}")
            tensor.copy_(torch.as_tensor(made))
        elif not tensor.is_floating_point() and all(self.ends):
            generator = torch.Generator().manual_seed(own_seed)
            least, most = math.ceil(least), math.floor(most)
            if axes["values"] == "tied":
                drawn = torch.randint(2, tensor.shape, generator=generator) * (most - least) + least
            else:
                drawn = torch.randint(least, most + 1, tensor.shape, generator=generator)
            tensor.copy_(drawn)
        else:
            if axes["values"] is None:  # for the shapes alone, before there is a harness
                tensor.fill_(1)
            else:
                fill(tensor, axes["values"], seed, self.name)
            if any(self.ends):
                fold(tensor, least, most)

    def admit(self, tensor: Any, axes: Axes) -> None:
        if not any(self.ends) or not tensor.numel():
            return
        least, most = self.domain(axes)
        for value in (end.item() for end in tensor.double().aminmax()):
            if not least <= value <= most:
                raise ValueError(f"`{self.name}` holds {value:g}, outside {least} to {most}")


def fold(tensor: Any, least: float, most: float) -> None:
    """Moves the values into a domain, where they stay large, small or tied as far as they can."""
    x = tensor.double()
    if most == math.inf:
        x, inside = x.where(x >= least, 2 * least - x), least + abs(least) + 1
    elif least == -math.inf:
        x, inside = x.where(x <= most, 2 * most - x), most - abs(most) - 1
    else:
        wrapped = (x - least).remainder(most - least) + least
        x, inside = x.where((x >= least) & (x <= most), wrapped), (least + most) / 2
    # Rounding may carry a value over an end.
    x = x.to(tensor.dtype).double()
    tensor.copy_(x.where((x >= least) & (x <= most), inside))
