"""The formulas of operators that reduce the elements which indices or offsets put together."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from ._errors import CannotJudge

_MEAN, _MAX = 1, 2  # the modes of an embedding bag, beside its sum


def scattered_mean(
    x: Tensor, dim: int, index: Tensor, source: Tensor, _: str, *, include_self: bool = True
) -> Tensor:
    counts = torch.zeros_like(x, dtype=index.dtype).scatter_add(dim, index, torch.ones_like(index))
    total = x.scatter_reduce(dim, index, source, "sum", include_self=include_self)
    return total / (counts + include_self).clamp(min=1)


def _weighted_counts(index: Tensor, weights: Tensor, least: int) -> Tensor:
    return weights.new_zeros(max(int(index.max()) + 1, least)).index_add(0, index.long(), weights)


def _bags_of(indices: Tensor, offsets: Tensor, count: int, padding: int) -> tuple[Tensor, Tensor]:
    """The bag of each index, and the size of each bag. Padding goes into one more at the end."""
    places = torch.arange(len(indices), dtype=offsets.dtype, device=indices.device)
    bags = torch.searchsorted(offsets[:count], places, right=True) - 1
    bags = bags.masked_fill(indices == padding, count)
    sizes = bags.new_zeros(count + 1).index_add(0, bags, torch.ones_like(bags))
    return bags, sizes.clamp(min=1)[:, None]


def _bag(table: Tensor, indices: Tensor, offsets: Tensor, *settings: Any) -> Tensor:
    _, mode, _, weights, has_last_offset, padding = settings
    count = len(offsets) - has_last_offset
    bags, sizes = _bags_of(indices, offsets, count, padding)
    rows = table[indices] if weights is None else table[indices] * weights[:, None]
    y = table.new_zeros(count + 1, table.shape[1])
    if mode == _MAX:
        y = y.scatter_reduce(0, bags[:, None].expand_as(rows), rows, "amax", include_self=False)
    else:
        y = y.index_add(0, bags, rows)
    return (y / sizes if mode == _MEAN else y)[:count]


def _spread(grad: Tensor, indices: Tensor, offsets: Tensor, mode: int, padding: int) -> Tensor:
    """The gradient of each row that was looked up."""
    bags, sizes = _bags_of(indices, offsets, len(grad), padding)
    grad = torch.nn.functional.pad(grad, (0, 0, 0, 1))
    return (grad / sizes if mode == _MEAN else grad)[bags]


def _table_gradient(grad: Tensor, indices: Tensor, offsets: Tensor, *settings: Any) -> Tensor:
    *_, length, by_frequency, mode, is_sparse, weights, padding = settings
    if by_frequency or is_sparse or mode == _MAX:
        raise CannotJudge(
            "the gradient of embedding_bag has no rule if it is sparse, scaled by frequency or of "
            "a maximum; see kzoo.rule"
        )
    rows = _spread(grad, indices, offsets, mode, padding)
    rows = rows if weights is None else rows * weights[:, None]
    return grad.new_zeros(length, grad.shape[1]).index_add(0, indices, rows)


def _weights_gradient(
    grad: Tensor, table: Tensor, indices: Tensor, offsets: Tensor, _: Any, mode: int, padding: int
) -> Tensor:
    return (_spread(grad, indices, offsets, mode, padding) * table[indices]).sum(1)


FORMULAS: dict[str, Callable[..., Any]] = {
    "bincount": _weighted_counts,
    "_embedding_bag": _bag,
    "_embedding_bag_forward_only": _bag,
    "_embedding_bag_backward": _table_gradient,
    "_embedding_bag_per_sample_weights_backward": _weights_gradient,
}
