"""The workloads of FlashInfer-Bench and SOL-ExecBench: sizes, and where each input comes from."""

from __future__ import annotations

import importlib
import math
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ._files import BadFile, Fields, read_objects
from ._own_check import OwnCheck

SOURCES = ("random", "scalar", "safetensors", "custom")


class Workload(NamedTuple):
    fields: Fields
    path: str
    sizes: dict[str, int]  # of the variable axes
    sources: dict[str, str]  # of every input
    scalars: dict[str, Any]
    check: OwnCheck

    def find_file(self, name: str) -> Path:
        """The path is relative to the root of a data set, which holds the workloads too."""
        source = self.fields.part("inputs").part(name)
        given, root = source.get("path", str), os.environ.get("FLASHINFER_TRACE_DIR")
        for folder in (*Path(self.path).parents, Path(root or "."), Path()):
            if os.path.isfile(folder / given):
                return Path(folder / given)
        fault = "which is not under the workload's folder, one above it, or $FLASHINFER_TRACE_DIR"
        raise source.refuse("path", f"is {given}, {fault}")

    def read_tensor(self, name: str, like: Any) -> Any:
        file = self.find_file(name)
        key = self.fields.part("inputs").part(name).get("tensor_key", str)
        try:
            with importlib.import_module("safetensors").safe_open(file, "pt") as tensors:
                tensor = tensors.get_tensor(key)
        except ImportError:
            raise BadFile(str(file), "reading it needs the Python package safetensors") from None
        except Exception as error:
            raise BadFile(str(file), f"cannot read the tensor `{key}`: {error}") from None
        return require_like(tensor, like, f"`{key}` in {file}")


def require_like(tensor: Any, like: Any, what: str) -> Any:
    if not isinstance(tensor, torch.Tensor):
        raise ValueError(f"{what} is a {type(tensor).__name__}, and must be a tensor")
    if (tensor.shape, tensor.dtype) != (like.shape, like.dtype):
        raise ValueError(
            f"{what} is {list(tensor.shape)} of {tensor.dtype}, "
            f"and must be {list(like.shape)} of {like.dtype}"
        )
    return tensor


def read_check(workload: Fields, is_in_trace: bool) -> OwnCheck:
    """FlashInfer-Bench keeps a workload inside a trace, and gives it no tolerance."""
    if is_in_trace and workload.members.get("tolerance") is None:
        return OwnCheck("flashinfer")
    tolerance = workload.part("tolerance", {})
    return OwnCheck(
        "sol",
        tolerance.get("max_atol", float, 1e-2),
        tolerance.get("max_rtol", float, 1e-2),
        tolerance.get("required_matched_ratio", float, 0.99),
        tolerance.get("max_error_cap", float, math.inf),
        tolerance.get("allow_negative_inf", bool, False),
    )


def read_workloads(
    path: str, definition: str, variables: Collection[str], is_scalar: Mapping[str, bool]
) -> Iterator[Workload]:
    for line in read_objects(path):
        is_in_trace = "workload" in line.members
        if line.get("definition", str, definition) != definition:
            raise line.refuse("definition", f"is not {definition!r}, which is the problem's name")
        fields = line.part("workload") if is_in_trace else line
        axes, inputs = fields.part("axes"), fields.parts("inputs")
        sizes = {name: axes.get(name, int) for name in variables}
        for name in (name for name, size in sizes.items() if not 0 <= size <= 2**52):
            raise axes.refuse(name, "must be from 0 to 2^52")
        sources, scalars = dict.fromkeys(is_scalar, "random"), {}
        for name, source in inputs.items():
            if name not in is_scalar:
                raise fields.refuse(f"inputs.{name}", "is no input of the problem")
            kind = sources[name] = source.choice("type", SOURCES) if source.members else "random"
            if kind == ("safetensors" if is_scalar[name] else "scalar"):
                raise source.refuse("type", f"is {kind}, which does not suit the input's shape")
            if kind == "scalar":
                is_flag = isinstance(source.members.get("value"), bool)
                scalars[name] = source.get("value", bool if is_flag else float)
        yield Workload(fields, path, sizes, sources, scalars, read_check(fields, is_in_trace))


# ---- Random inputs ----


def normal(shape: Any) -> Any:
    return torch.randn(shape)


def uniform(low: float, high: float) -> Callable[[Any], Any]:
    return lambda shape: torch.empty(shape).uniform_(low, high)


def softmax(shape: Any) -> Any:
    return normal(shape).softmax(-1)


class Meaning(NamedTuple):
    """What SOL-ExecBench takes a random input for, by its name or its description."""

    names: str
    draw: Callable[[Any], Any]
    is_domain: bool  # if not, it is merely a usual value, and hard inputs may have any other
    described: str = "(?!)"


CAUSAL = Meaning("attention_mask|causal_mask", normal, True, "(?=.*attention mask)(?=.*causal)")
MATRIX = Meaning(
    r"(weight|.*_(weights?|projs?|weight_matrix))\d*",
    lambda shape: normal(shape) / math.sqrt(max(shape[-1], 1)),
    False,
)
MEANINGS = (
    Meaning(r".*norm\d*_weight", torch.ones, False),
    Meaning(r".*norm\d*_bias", torch.zeros, False),
    CAUSAL,
    Meaning(
        "(x|text|aspect_ratio|drop|attention)_mask",
        lambda shape: torch.randint(0, 2, shape),
        True,
        r"\w*_mask: .*(binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked)",
    ),
    Meaning("cos|cos_cached|rope_cos", lambda shape: normal(shape).cos(), True),
    Meaning("sin|sin_cached|rope_sin", lambda shape: normal(shape).sin(), True),
    Meaning(r"(.*_)?(r?std|var|variance)\d*", lambda shape: normal(shape).abs() + 0.1, True),
    Meaning("A_cumsum", lambda shape: uniform(-0.1, 0)(shape).cumsum(-1), True),
    Meaning("A_log", uniform(-5, -1), True),
    Meaning("A", uniform(-1, -0.001), True),
    Meaning("g", uniform(-5, 0), True),
    Meaning("(attn|attention|routing)_weights", softmax, True, "(?=.*softmax)(?=.*output)"),
    MATRIX,
)
PLAIN = Meaning("", normal, False)


def meaning_of(name: str, shape: Any, description: str) -> Meaning:
    for meaning in MEANINGS:
        if len(shape) < 2 and meaning in (CAUSAL, MATRIX):
            continue
        is_described = re.match(meaning.described, f"{name}: {description}".lower(), re.DOTALL)
        is_meant = re.fullmatch(meaning.names, name) or is_described
        if is_meant and (meaning is not CAUSAL or shape[-1] == shape[-2]):
            return meaning
    return PLAIN


def draw(meaning: Meaning, shape: Any, dtype: Any) -> Any:
    if dtype == torch.bool:
        return torch.randint(0, 2, shape)
    if not dtype.is_floating_point:
        limit = min(1024, torch.iinfo(dtype).max + 1)
        return torch.randint(-limit * dtype.is_signed, limit, shape)
    if dtype.itemsize == 1:
        return normal(shape).clamp_(-2, 2)
    if meaning is CAUSAL:
        return torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu_(1)
    return meaning.draw(shape)
