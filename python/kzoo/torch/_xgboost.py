"""A fitted Booster in XGBoost's JSON format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from ._quantiles import LARGEST
from ._tree_operators import BINS, CUTS

if TYPE_CHECKING:
    from ._booster import Booster

NO_PARENT = 2**31 - 1
VERSION = [2, 0, 0]  # of the format, which later releases read too


def tree_json(tree: dict[str, Any], cuts: list[list[float]]) -> dict[str, Any]:
    """XGBoost numbers only the nodes that exist, and wants two children side by side."""
    places, parents, nodes = [0], [NO_PARENT], []
    for number, place in enumerate(places):
        column, children = tree["split_columns"][place], tree["children"][place]
        condition, left, missing_left = tree["node_values"][place], -1, 0
        if children[0] != place:
            mask = sum((word % 2**32) << 32 * i for i, word in enumerate(tree["masks"][place]))
            missing_left, threshold = mask >> BINS - 1, (mask % 2 ** (BINS - 1)).bit_length() - 1
            if threshold < CUTS:
                condition = cuts[column][threshold]
            else:  # It parts the missing values from all others, and no finite cut is above those.
                condition, missing_left, children = -LARGEST, 1, children[::-1]
            left = len(places)
            places += children
            parents += [number, number]
        nodes.append(
            {
                "left_children": left,
                "right_children": left + (left > 0),
                "split_indices": column,
                "split_conditions": condition,
                "split_type": 0,
                "default_left": missing_left,
                "base_weights": tree["node_values"][place],
                "loss_changes": min(tree["gains"][place], LARGEST),
                "sum_hessian": min(tree["hessians"][place], LARGEST),
            }
        )
    sizes = {"num_deleted": 0, "num_feature": len(cuts), "num_nodes": len(nodes)}
    return {
        **{key: [node[key] for node in nodes] for key in nodes[0]},
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
        "parents": parents,
        "tree_param": as_text(**sizes, size_leaf_vector=1),
    }


def as_text(**values: float) -> dict[str, str]:
    return {name: repr(value) for name, value in values.items()}


def feature_names(booster: Booster) -> list[str]:
    """So that XGBoost checks a frame's columns. None if it would refuse any frame that has them."""
    names = list(getattr(booster, "feature_names_in_", ()))
    is_refused = len(set(names)) < len(names) or any(mark in "[]<" for mark in "".join(names))
    return [] if is_refused else names


def model_json(booster: Booster) -> dict[str, Any]:
    rounds, outputs = booster.trees_["gains"].shape[:2]
    parts = {name: part.flatten(0, 1).cpu() for name, part in booster.trees_.items()}
    units = 2.0 ** -parts["exponents"][:, 1:].to(torch.float64)
    parts["hessians"] = parts["sums"][..., 1] * units
    cuts, count = booster.cuts_.tolist(), rounds * outputs
    trees = [
        {"id": i, **tree_json({name: part[i].tolist() for name, part in parts.items()}, cuts)}
        for i in range(count)
    ]
    classes = outputs if outputs > 1 else 0
    settings = (
        {"softmax_multiclass_param": as_text(num_class=classes)}
        if classes
        else {"reg_loss_param": as_text(scale_pos_weight=1)}
    )
    model = {
        "gbtree_model_param": as_text(num_parallel_tree=1, num_trees=count),
        "iteration_indptr": list(range(0, count + 1, outputs)),
        "tree_info": list(range(outputs)) * rounds,
        "trees": trees,
    }
    learner = {
        "attributes": {},
        "feature_names": feature_names(booster),
        "feature_types": [],
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": as_text(
            base_score=booster.base_score_,
            boost_from_average=0,
            num_class=classes,
            num_feature=len(cuts),
            num_target=1,
        ),
        "objective": {"name": booster.objective_, **settings},
    }
    return {"learner": learner, "version": VERSION}
