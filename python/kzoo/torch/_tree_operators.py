"""The operators of gradient boosting. zoo/tree/tree.h has the contract.

There are always 256 bins, so that no byte can index past a histogram. The last holds the NaNs.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._library import CONSTANTS, Function, address
from ._operators import check_integer, check_state, check_tensor, define

BIN, PACK, ROUND, ADD = (
    Function(f"tree_{op}", needs_workspace=True) for op in ("bin", "pack", "round", "add")
)
BINS, MASK_WORDS = CONSTANTS["KZ_TREE_MAX_BINS"], CONSTANTS["KZ_TREE_MASK_WORDS"]
MAX_DEPTH, MAX_COLUMNS = CONSTANTS["KZ_TREE_MAX_DEPTH"], CONSTANTS["KZ_TREE_MAX_COLUMNS"]
CUTS = BINS - 2
FLOAT, BYTE = (torch.float32,), (torch.uint8,)
# The type of each of a tree's buffers, and the shape of one node's part of it.
TREE = {
    "split_columns": (torch.int32, ()),
    "masks": (torch.int32, (MASK_WORDS,)),
    "children": (torch.int32, (2,)),
    "node_values": (torch.float32, ()),
    "gains": (torch.float64, ()),
    "sums": (torch.int64, (2,)),
}


def check_columns(name: str, tensor: Tensor, dtypes: Any) -> tuple[int, int]:
    """Gives the columns and the rows."""
    check_tensor(name, tensor, dtypes, 2)
    check_integer(f"the columns of {name}", tensor.shape[0], 1, MAX_COLUMNS)
    check_integer(f"the rows of {name}", tensor.shape[1], 0, 2**32 - 1)
    return tensor.shape[0], tensor.shape[1]


def new_bins(features: Tensor, cuts: Tensor) -> Tensor:
    columns, _ = check_columns("features", features, FLOAT)
    check_tensor("cuts", cuts, FLOAT, (columns, CUTS), features.device)
    return features.new_empty(features.shape, dtype=torch.uint8)


def find_bins(features: Tensor, cuts: Tensor) -> Tensor:
    bins, features, cuts = new_bins(features, cuts), features.contiguous(), cuts.contiguous()
    BIN(
        bins.device,
        columns=bins.shape[0],
        rows=bins.shape[1],
        bin_count=BINS,
        features=features.data_ptr(),
        cuts=cuts.data_ptr(),
        bins=bins.data_ptr(),
    )
    return bins


def packed_shape(bins: Tensor) -> tuple[int, int]:
    """With the stride of kz_tree_row_stride."""
    columns, rows = check_columns("bins", bins, BYTE)
    return rows, 16 if columns <= 16 else (columns + 31) // 32 * 32


def new_packed(bins: Tensor) -> Tensor:
    return bins.new_empty(packed_shape(bins))


def pack(bins: Tensor) -> Tensor:
    packed, bins = new_packed(bins), bins.contiguous()
    columns, rows = bins.shape
    PACK(bins.device, rows=rows, columns=columns, bins=bins.data_ptr(), packed=packed.data_ptr())
    return packed


def new_tree(
    scores: Tensor,
    bins: Tensor,
    packed: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    depth: int,
    *_: Any,
) -> tuple[Tensor, ...]:
    """The buffers of TREE, then the exponents of its sums, and the first bad row or -1."""
    shape, device = packed_shape(bins), bins.device
    check_tensor("packed", packed, BYTE, shape, device)
    check_state("scores", scores, FLOAT, shape[:1], device)
    check_tensor("labels", labels, FLOAT, shape[:1], device)
    if weights is not None:
        check_tensor("weights", weights, FLOAT, shape[:1], device)
    check_integer("depth", depth, 0, MAX_DEPTH)
    nodes = (2 << depth) - 1
    tree = [bins.new_empty((nodes, *part), dtype=dtype) for dtype, part in TREE.values()]
    return *tree, bins.new_empty(2, dtype=torch.int32), bins.new_empty((), dtype=torch.int64)


def boost(
    scores: Tensor,
    bins: Tensor,
    packed: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    depth: int,
    logistic: bool,
    learning_rate: float,
    reg_lambda: float,
    gamma: float,
    min_child_weight: float,
) -> tuple[Tensor, ...]:
    outputs = new_tree(scores, bins, packed, labels, weights, depth)
    bins, packed, labels = bins.contiguous(), packed.contiguous(), labels.contiguous()
    weights = None if weights is None else weights.contiguous()
    ROUND(
        bins.device,
        type=CONSTANTS["KZ_I32"],
        loss=CONSTANTS["KZ_TREE_LOGISTIC" if logistic else "KZ_TREE_SQUARED"],
        data_columns=bins.shape[0],
        data_rows=bins.shape[1],
        data_bin_count=BINS,
        data_bins=bins.data_ptr(),
        data_packed=packed.data_ptr(),
        depth=depth,
        settings_lambda=reg_lambda,
        settings_gamma=gamma,
        settings_min_child_weight=min_child_weight,
        learning_rate=learning_rate,
        labels=labels.data_ptr(),
        weights=address(weights),
        scores=scores.data_ptr(),
        **{f"tree_{name}": part.data_ptr() for name, part in zip(TREE, outputs)},
        exponents=outputs[-2].data_ptr(),
        bad_row=outputs[-1].data_ptr(),
    )
    return outputs


def new_scores(bins: Tensor, trees: list[Tensor], depth: int, start: float) -> Tensor:
    """`trees` is the first four buffers of TREE, each stacked as [trees, nodes, ...]."""
    _, rows = check_columns("bins", bins, BYTE)
    check_integer("depth", depth, 0, MAX_DEPTH)
    if len(trees) != 4 or trees[0].dim() != 2 or trees[0].shape[1] == 0:
        raise ValueError("trees must be four tensors, each [trees, nodes, ...], with a node")
    for (name, (dtype, part)), tensor in zip(TREE.items(), trees):
        check_tensor(name, tensor, (dtype,), (*trees[0].shape, *part), bins.device)
    return bins.new_full((rows,), start, dtype=torch.float32)


def predict(bins: Tensor, trees: list[Tensor], depth: int, start: float) -> Tensor:
    scores, bins = new_scores(bins, trees, depth, start), bins.contiguous()
    (columns, rows), (count, nodes) = bins.shape, trees[0].shape
    # The kernels trust these indices.
    held = trees[0].clamp(0, columns - 1), trees[1], trees[2].clamp(0, nodes - 1), trees[3]
    parts = {name: part.contiguous() for name, part in zip(TREE, held)}
    for index in range(count):
        ADD(
            bins.device,
            rows=rows,
            columns=columns,
            nodes=nodes,
            depth=depth,
            bins=bins.data_ptr(),
            scores=scores.data_ptr(),
            **{name: t.data_ptr() + index * (t.nbytes // count) for name, t in parts.items()},
        )
    return scores


BIN_OP = define("tree_bin(Tensor features, Tensor cuts) -> Tensor", find_bins, new_bins)
PACK_OP = define("tree_pack(Tensor bins) -> Tensor", pack, new_packed)
ROUND_OP = define(
    "tree_round(Tensor(a!) scores, Tensor bins, Tensor packed, Tensor labels, Tensor? weights, "
    "int depth, bool logistic, float learning_rate, float reg_lambda, float gamma, "
    f"float min_child_weight) -> ({', '.join(['Tensor'] * 8)})",
    boost,
    new_tree,
)
PREDICT_OP = define(
    "tree_predict(Tensor bins, Tensor[] trees, int depth, float start) -> Tensor",
    predict,
    new_scores,
)
