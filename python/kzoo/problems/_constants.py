"""Checks that a solution uses the parameters that start as constants, such as a norm's scale.

While a scale is all ones, a solution that ignores it gives the right output. So second copies of
both models get other values for those parameters. That would be unfair to a constructor which has
folded one into something else, so a parameter that it has read is left alone.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ..ops.base import Function, Tensors
from ..tolerance import CannotJudge, NotFinite, derive
from ._problem import Launch, notice
from ._weights import fitted, is_constant, is_same, listed, spelling, weights_of


def storage_of(tensor: Any) -> Hashable:
    return StorageWeakRef(tensor.untyped_storage()) if tensor.layout == torch.strided else None


class Reads(TorchDispatchMode):  # type: ignore[misc]
    """Notes the tensors whose values a constructor uses."""

    def __init__(self) -> None:
        super().__init__()
        self.storages: set[Hashable] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), func.overloadpacket.__name__
        if name == "_to_copy" and storage_of(args[0]) in self.storages:  # it may be moving a model
            self.storages.add(storage_of(result))
        ignores_first = name in ("fill_", "zero_", "copy_") or "_like" in name or "new_" in name
        for leaf in () if func.is_view else tree_leaves((args[ignores_first:], kwargs)):
            if torch.is_tensor(leaf):
                self.storages.add(storage_of(leaf))
        return result


class Exports(TorchFunctionMode):  # type: ignore[misc]
    """Adds the reads that are no operators."""

    def __init__(self, reads: Reads) -> None:
        super().__init__()
        self.reads = reads

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", "") in ("tolist", "numpy", "__array__", "__dlpack__"):
            self.reads.storages.add(storage_of(args[0]))
        return function(*args, **(kwargs or {}))


def kept_constants(
    original: Any, model: Any, pairs: Mapping[str, str], reads: Reads
) -> dict[str, str]:
    """The problem's constant parameters that the solution keeps and has not read, each with the
    key of its change. Equal ones whose names do not pair them may have been taken for each other,
    so they all get one change, or none."""
    theirs, parameters = weights_of(model), dict(model.named_parameters())
    groups: dict[str, list[str]] = {}
    unfit = set()
    for name, ours in original.named_parameters():
        if not ours.is_floating_point() or not ours.numel() or not is_constant(ours):
            continue
        twin = pairs.get(name, "")
        is_named = spelling(twin) == spelling(name)
        key = name if is_named else f"{ours.numel()} of {ours.detach().reshape(-1)[0].item()}"
        groups.setdefault(key, []).append(name)
        is_kept = (is_named or twin in parameters) and is_same(theirs[twin], ours.detach())
        if not is_kept or storage_of(theirs[twin]) in reads.storages:
            unfit.add(key)
    return {name: key for key, names in groups.items() if key not in unfit for name in names}


def vary(weight: Any, like: Any, key: str) -> None:
    generator = torch.Generator().manual_seed(zlib.crc32(key.encode()))
    change = fitted(torch.rand(like.shape, generator=generator) - 0.5, weight)
    weight.detach().add_(change.to(weight.device))


def with_check(
    launch: Callable[[Any], Tensors],
    own: Callable[[], Function],
    varied: Callable[[], tuple[Function, Function]],
    inputs: list[str],
    constants: list[str],
    precision: str,
) -> Launch:
    """The check is part of the first launch, which is not timed. `own` makes the reference, and
    `varied` makes the reference and the solution with other constants."""
    is_checked = False

    def first(buffers: Tensors) -> Tensors:
        given = {name: buffers[name].clone() for name in inputs}
        outputs = launch(buffers)
        reference, solution = varied()
        found = solution({name: tensor.clone() for name, tensor in given.items()})
        try:
            ratio, detail = derive(reference, given, precision).judge(found)
            # One that is wrong anyway is left to the verdict, which says more about it.
            if ratio <= 1 or derive(own(), given, precision).judge(outputs).ratio > 1:
                return outputs
        except (NotFinite, CannotJudge, MemoryError, torch.cuda.OutOfMemoryError) as error:
            notice(f"the use of {listed(constants)} is not checked: {error}")
            return outputs
        raise ValueError(
            f"it ignores or misuses one of {listed(constants)}: it is right only while they have "
            f"their first values. With others, {detail}"
        )

    def checked(buffers: Tensors) -> Tensors:
        nonlocal is_checked
        outputs = launch(buffers) if is_checked else first(buffers)
        is_checked = True
        return outputs

    return checked
