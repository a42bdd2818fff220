"""Running a reference for its shapes, off the GPU, and noting each operator that it calls."""

from __future__ import annotations

from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.flop_counter import FlopCounterMode

from ._traffic import Step, step_of
from .base import Function, Tensors

# A loop over an axis would otherwise never end at the sizes that planning asks about.
MOST_STEPS = 200_000


class NeedsValues(Exception):
    """Meta tensors will not do."""


def is_gpu(device: object) -> bool:
    return isinstance(device, (str, torch.device)) and str(device).startswith("cuda")


class OffGpu(TorchFunctionMode):  # type: ignore[misc]
    """PyTorch starts CUDA as soon as it reads such an argument, before any operator runs."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name == "cuda" or (name == "cpu" and args[0].is_meta):
            return args[0]
        if is_gpu(kwargs.get("device")):
            kwargs = {**kwargs, "device": self.device}
        if name == "to":
            args = [args[0].device if is_gpu(arg) else arg for arg in args]
        if name in ("tolist", "numpy", "__array__", "data_ptr") and args[0].is_meta:
            raise NeedsValues
        return func(*args, **kwargs)


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class Tracer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.flops = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if len(self.steps) == MOST_STEPS:
            raise ValueError(f"the reference calls more than {MOST_STEPS} operators")
        kwargs = kwargs or {}
        given = tensors_in((args, kwargs))
        if any(tensor.is_meta for tensor in given):
            result = self.run_on_meta(func, args, kwargs)
        else:
            result = func(*args, **kwargs)
        step = step_of(func, args, kwargs, tensors_in(result))
        self.steps.append(step)
        if step.writes and any(tensor.is_floating_point() for tensor in given):
            self.flops += step.arithmetic()
        return result

    def run_on_meta(self, func: Any, args: Any, kwargs: Any) -> Any:
        """Weights that the reference holds itself join the meta tensors."""
        args, kwargs = tree_map_only(torch.Tensor, lambda t: t.to("meta"), (args, kwargs))
        try:
            return func(*args, **kwargs)
        except Exception as error:
            tags = torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape
            if isinstance(error, NotImplementedError) or any(tag in func.tags for tag in tags):
                raise NeedsValues from error
            raise


def trace(reference: Function, inputs: Tensors, device: str) -> tuple[Tensors, list[Step], int]:
    """The outputs, the steps and the FLOPs. `device` is where new tensors go."""
    tracer, products = Tracer(), FlopCounterMode(display=False)
    with torch.random.fork_rng(devices=[]), torch.device(device), OffGpu(device), products, tracer:
        outputs = reference(dict(inputs))
    return outputs, tracer.steps, tracer.flops + products.get_total_flops()
