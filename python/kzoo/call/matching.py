"""Finds the kernel's counterparts of the reference's weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from . import naming
from .pickling import PLAIN_TENSORS, is_strided


class Weight(NamedTuple):
    name: str
    tensor: Any
    is_parameter: bool
    is_renamed: bool  # another module has a weight of its name


def weights_of(modules: Sequence[Any]) -> list[Weight]:
    weights: dict[int, Weight] = {}
    for module in modules:
        for is_parameter, named in (True, module.named_parameters), (False, module.named_buffers):
            for name, tensor in named():
                if id(tensor) not in weights and type(tensor) in PLAIN_TENSORS:
                    taken = {weight.name for weight in weights.values()}
                    name = name.replace("_orig_mod.", "")
                    own = naming.unique(name, taken)
                    weights[id(tensor)] = Weight(own, tensor, is_parameter, own != name)
    return [weight for weight in weights.values() if is_strided(weight.tensor)]


def are_equal(a: Any, b: Any) -> bool:
    same_form = (a.dtype, a.shape, a.stride(), a.device) == (b.dtype, b.shape, b.stride(), b.device)
    return bool(same_form and torch.equal(a, b))


def pair(ours: Sequence[Weight], theirs: Sequence[Weight]) -> dict[int, Weight]:
    """The reference's counterpart of each of the kernel's weights that has one."""
    tests: tuple[Callable[[Weight, Weight], bool], ...] = (
        lambda a, b: a.tensor is b.tensor,
        lambda a, b: a.name == b.name and are_equal(a.tensor, b.tensor),
        lambda a, b: a.is_parameter and b.is_parameter and are_equal(a.tensor, b.tensor),
        lambda a, b: a.name == b.name and a.tensor.shape == b.tensor.shape,
    )
    pairs: dict[int, Weight] = {}
    free = {id(weight.tensor): weight for weight in theirs}
    for test in tests:
        for weight in ours:
            if id(weight.tensor) not in pairs:
                other = next((other for other in free.values() if test(weight, other)), None)
                if other:
                    pairs[id(weight.tensor)] = free.pop(id(other.tensor))
    return pairs


def are_named_alike(ours: Sequence[Weight], theirs: Sequence[Weight]) -> bool:
    """Then a name tells which weight is which, even among those with equal values."""
    names = [{weight.name for weight in side} for side in (ours, theirs)]
    return names[0] == names[1] and not any(weight.is_renamed for weight in (*ours, *theirs))


def copy_form(tensor: Any, weight: Any, is_paired: bool) -> bool | None:
    """Whether the tensor holds the weight's values transposed, or None if it is no copy of it.
    Ones and zeros are too common to show that, without a name or the same memory."""
    if tensor.numel() != weight.numel() or not (is_strided(tensor) and tensor.is_floating_point()):
        return None
    values = weight.detach().to(tensor.device, tensor.dtype)
    is_known = is_paired or (tensor.data_ptr(), tensor.dtype) == (weight.data_ptr(), weight.dtype)
    if not is_known and (values == values.reshape(-1)[:1]).all():
        return None
    forms = [values, values.T] if values.dim() == 2 else [values]
    fits = [i for i, form in enumerate(forms) if torch.equal(form.reshape(-1), tensor.reshape(-1))]
    return bool(fits[0]) if fits else None
