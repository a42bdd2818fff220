"""What a reference's operators say about the inputs that are fair to try on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..ops._traffic import place_of

# PyTorch does not say which of several equal values these point to.
FREE_AT_TIES = {"topk", "sort", "kthvalue", "median", "nanmedian", "mode"}
# At a tie, any share of the gradient is right for each of the equal values.
EXTREMES = {"max", "min", "amax", "amin", "aminmax", "maximum", "minimum", "fmax", "fmin"}
EXTREMES |= {"cummax", "cummin", "scatter_reduce", "index_reduce", *FREE_AT_TIES}
# On a GPU these assert on their inputs' values, which ends the process's use of it.
ASSERTING = {"binary_cross_entropy", "_assert_async"}
PRODUCTS = {"mm", "bmm", "addmm", "baddbmm"}
ATTENTION = PRODUCTS, {"_softmax", "_safe_softmax", "exp", "exp2"}, PRODUCTS
TO_INTEGERS = {"_to_copy", "copy", "searchsorted", "bucketize"}
COPIES = {"_to_copy", "clone", "copy"}


def is_plain_copy(source: Any, target: Any) -> bool:
    """The tolerance then still knows which values the indices point to."""
    is_whole = target.nbytes == target.untyped_storage().nbytes()
    are_indices = not target.is_floating_point() and target.dtype != torch.bool
    return is_whole and are_indices and source.shape == target.shape and all(source.stride())


class Traits:
    def __init__(self) -> None:
        self.free_choices: set[object] = set()  # the storages of such indices
        self.breaks_ties = False  # it computes with them, and does not only hand them on
        self.differentiates = self.differentiates_extremes = False
        self.steps_to_attention = list(ATTENTION)  # that it has yet to differentiate
        self.may_assert = False  # also through an index that it computes from floats

    def note_use(self, name: str, operands: Sequence[Any], made: Sequence[Any]) -> None:
        """For an operator that is no view."""
        if self.free_choices.isdisjoint(place_of(tensor).storage for tensor in operands):
            return
        if name in COPIES and is_plain_copy(operands[-1], made[0]):
            self.free_choices.add(place_of(made[0]).storage)
        else:
            self.breaks_ties = True

    def note(
        self, name: str, operands: Sequence[Any], settings: Mapping[str, Any], made: Sequence[Any]
    ) -> None:
        integers = [tensor for tensor in made if not tensor.is_floating_point()]
        if name in FREE_AT_TIES and not settings.get("stable"):
            self.free_choices.update(place_of(tensor).storage for tensor in integers)
        if any(tensor.requires_grad for tensor in operands):
            self.differentiates = True
            self.differentiates_extremes |= name in EXTREMES or "max_pool" in name
            if self.steps_to_attention and name in self.steps_to_attention[0]:
                del self.steps_to_attention[0]
        from_floats = any(tensor.is_floating_point() for tensor in operands)
        self.may_assert |= name in ASSERTING or (
            name in TO_INTEGERS and from_floats and any(t.itemsize > 1 for t in integers)
        )
