"""Loads one of KernelBench's problems with smaller sizes."""

from __future__ import annotations

import ast
import re
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_NOT_SIZES = re.compile("kernel|stride|padding|dilation|pool|factor|value|divisor|_min|_max")


def _smaller(name: str, size: int, halvings: int, batch: int) -> int:
    """Halving keeps most relations between sizes, and channels stay multiples of their groups."""
    if name == "batch_size":
        return min(size, max(size >> halvings, 2) * batch)
    if "channels" in name or "features" in name:
        return min(size, max(size >> halvings >> 3 << 3, 8))
    return min(size, max(size >> halvings, 4))


def _load(path: Path, halvings: int, batch: int) -> dict[str, Any]:
    tree = ast.parse(path.read_text())
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == "get_inputs":
            for part in ast.walk(node):
                if isinstance(part, ast.Constant) and type(part.value) is int and part.value > 64:
                    part.value = max(part.value >> halvings, 32)
        if not isinstance(node, ast.Assign):
            continue
        name = ast.unparse(node.targets[0])
        if _NOT_SIZES.search(name) or any(isinstance(n, ast.Name) for n in ast.walk(node.value)):
            continue
        value = eval(ast.unparse(node.value))
        if type(value) is int:
            value = _smaller(name, value, halvings, batch)
        elif type(value) is tuple:
            value = tuple(_smaller(name, size, halvings, batch) for size in value)
        node.value = ast.parse(repr(value), mode="eval").body
    problem: dict[str, Any] = {"__name__": "problem"}
    exec(compile(tree, str(path), "exec"), problem)
    return problem


class _Largest(TorchDispatchMode):  # type: ignore[misc]
    """Notes the largest tensor, and stops a run that is far too large."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self.count, self.most = 0, most

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        first = result[0] if isinstance(result, tuple) else result
        self.count = max(self.count, first.numel() if isinstance(first, torch.Tensor) else 0)
        if self.count > self.most:
            raise OverflowError
        return result


def _largest(problem: dict[str, Any], most: int) -> int | None:
    """None if these sizes do not fit together."""
    try:
        with torch.no_grad(), _Largest(most) as largest:
            problem["Model"](*problem["get_init_inputs"]())(*problem["get_inputs"]())
    except (RuntimeError, ValueError):
        return None
    except OverflowError:
        return most + 1
    return int(largest.count)


def shrink(path: Path, size: int) -> tuple[dict[str, Any], int]:
    """The problem's globals, and the elements of its largest tensor. That is at most `size`,
    unless the problem cannot be so small."""
    best = None
    for halvings in range(12, -1, -1):
        count = _largest(_load(path, halvings, 1), size if best else 64 * size)
        if count is not None and count > (size if best else 64 * size):
            break
        if count is not None:
            best = halvings, count
    if best is None:
        raise ValueError(f"{path.name} cannot be shrunk to {size} elements")
    problem = _load(path, best[0], max(size // best[1], 1))  # a larger batch fills what is left
    count = _largest(problem, size)
    return (problem, count) if count and count <= size else (_load(path, best[0], 1), best[1])
