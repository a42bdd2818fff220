"""KernelBench's format: a file with Model, get_inputs and get_init_inputs, solved by a ModelNew.

The weights are part of the problem, and no input: a solution may prepare them in its constructor.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from .._folders import Folders
from .._launch import format_error
from .._sources import Sources, read
from ..ops._trace import OffGpu
from ..ops.base import IN, Axes, Axis, Buffer, Function, Signature, Tensors
from ..ops.signature import infer
from ._constants import Exports, Reads, kept_constants, vary, with_check
from ._draws import NORMAL, UNIFORM, HardDraws, seeded
from ._files import BadFile, digest, plain_name
from ._integers import Program
from ._own_check import OwnCheck
from ._problem import BuildError, Launch, Problem, Solution, kept, may_use_default_stream, notice
from ._weights import Draws, share_weights, weights_of

SEED = 42  # of the weights, as in KernelBench
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
SETTINGS = [Axis("dtype", "f32", "of the inputs and the weights", choices=tuple(DTYPES))]
RESERVED = ("dtype", "values", "offset")
MOST_INTEGERS = 32 - len(RESERVED)  # KZ_MAX_AXES


class Arguments(NamedTuple):
    """What get_inputs returns, flattened, with the name of a buffer in place of each tensor."""

    leaves: list[Any]
    names: dict[int, str]  # by the place among the leaves
    nesting: Any  # None if there is none

    def bind(self, model: Any) -> Function:
        def call(buffers: Tensors) -> Tensors:
            given = self.leaves.copy()
            for place, name in self.names.items():
                given[place] = buffers[name]
            result = model(*(tree_unflatten(given, self.nesting) if self.nesting else given))
            if isinstance(result, torch.Tensor):
                return {"output": result}
            tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
            if not tensors:
                raise TypeError(f"forward returned a {type(result).__name__}, and no tensor")
            return {f"output{i or ''}": tensor for i, tensor in enumerate(tensors)}

        return call


@contextlib.contextmanager
def making_on(device: str, seed: int = SEED) -> Iterator[None]:
    with seeded(seed), torch.device(device), OffGpu(device):
        yield


def axis_of(name: str, integer: str, value: int) -> Axis:
    least = -(2**52) if value < 0 else int(value > 1 and "pad" not in integer)
    return Axis(name, value, f"the problem's `{integer}`", min=least)


def has_dropout(model: Any) -> bool:
    dropout = torch.nn.modules.dropout._DropoutNd
    return any(
        m.p > 0 if isinstance(m, dropout) else getattr(m, "dropout", 0) not in (0, None)
        for m in model.modules()
    )


def settle(model: Any, device: str, dtype: Any, turns_dropout_off: bool) -> Any:
    """KernelBench leaves a model in training mode, where a batch norm uses the batch's statistics.
    That stays. Dropout must go, since no two kernels would drop the same elements."""
    for module in model.modules() if turns_dropout_off else ():
        if not hasattr(module, "running_mean"):
            module.training = False
    return model.requires_grad_(False).to(device=device, dtype=dtype)


class ModelProblem(Problem):
    def __init__(self, path: str, sources: Sources, folders: Folders, precision: str) -> None:
        self.precision = precision  # of the solutions
        self.path, self.sources, self.folders = path, sources, folders
        self.module_at = functools.lru_cache(2)(self.run_file)
        folders.enter(os.path.dirname(path))
        try:
            self.program = Program(path)
            with sources.watching(path):
                module = self.run_file((), "meta")
        except (Exception, SystemExit) as error:
            raise BadFile(path, f"cannot load the problem:\n{format_error(error)}") from None
        for name in ("Model", "get_inputs"):
            if not callable(getattr(module, name, None)):
                raise BadFile(path, f"it defines no `{name}`, as a KernelBench problem must")
        published = self.program.integers
        largest = sorted(published, key=lambda name: -published[name])[:MOST_INTEGERS]
        self.integers = {plain_name(n, RESERVED): n for n in published if n in largest}
        axes = [axis_of(name, n, published[n]) for name, n in self.integers.items()]
        summary = inspect.cleandoc(vars(module.Model).get("__doc__") or "")
        super().__init__(Path(path).stem, axes + SETTINGS, [""], summary)

    # ---- The problem's own code ----

    def run_file(self, integers: tuple[tuple[str, int], ...], device: str) -> ModuleType:
        with making_on(device):
            return self.program.run(dict(integers), {})

    def given(self, axes: Axes) -> tuple[tuple[str, int], ...]:
        return tuple((integer, axes[name]) for name, integer in self.integers.items())

    def construct(self, kind: Any, module: ModuleType) -> tuple[Any, Any]:
        """A model, and the random tensors that its constructor drew."""
        with seeded(SEED):
            settings: Any = getattr(module, "get_init_inputs", list)()
        with seeded(SEED), Draws() as draws:
            return kind(*settings), draws.made

    def make_model(self, axes: Axes, device: str) -> tuple[Any, Any]:
        module = self.module_at(self.given(axes), device)
        with torch.device(device), OffGpu(device):
            return self.construct(module.Model, module)

    def draw(self, axes: Axes, device: str, seed: int) -> list[Any]:
        module = self.module_at(self.given(axes), device)
        with making_on(device, seed):
            drawn = module.get_inputs()
        return list(drawn) if isinstance(drawn, (list, tuple)) else [drawn]

    def arguments(self, axes: Axes) -> tuple[Arguments, list[Buffer]]:
        drawn = self.draw(axes, "meta", SEED)
        leaves, nesting = tree_flatten(drawn)
        is_flat = len(leaves) == len(drawn) and all(a is b for a, b in zip(leaves, drawn))
        forward = inspect.signature(self.module_at(self.given(axes), "meta").Model.forward)
        own = [p.name for p in forward.parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
        names, buffers = {}, []
        for i, leaf in enumerate(leaves):
            if isinstance(leaf, torch.Tensor):
                is_named = is_flat and i + 1 < len(own) and not own[i + 1].startswith("output")
                names[i] = own[i + 1] if is_named else f"input{i}"
                dtype = DTYPES[axes["dtype"]] if leaf.is_floating_point() else leaf.dtype
                buffers.append(Buffer(names[i], str(dtype)[6:], tuple(leaf.shape), IN))
        return Arguments(leaves, names, None if is_flat else nesting), buffers

    # ---- The op ----

    def signature(self, axes: Axes) -> Signature:
        arguments, buffers = self.arguments(axes)
        model = settle(self.make_model(axes, "meta")[0], "meta", DTYPES[axes["dtype"]], True)
        found = infer(arguments.bind(model), buffers)
        weight_bytes = sum(weight.numel() * weight.itemsize for weight in model.parameters())
        weight_count = sum(weight.numel() for weight in model.parameters())
        return found._replace(bytes=found.bytes + weight_bytes, widest=found.widest + weight_count)

    def make_inputs(self, axes: Axes, seed: int, inputs: Tensors, kind: str | None) -> None:
        self.module_at(self.given(axes), "cpu")  # whose own draws are constants of the problem
        hard = HardDraws(kind or "", seed, NORMAL + UNIFORM if kind else (), DTYPES[axes["dtype"]])
        with hard:
            drawn = [x for x in tree_leaves(self.draw(axes, "cpu", seed)) if torch.is_tensor(x)]
        if kind:
            hard.require_some()
        if [x.shape for x in drawn] != [buffer.shape for buffer in inputs.values()]:
            raise ValueError("get_inputs gives other shapes each time that it is called")
        for buffer, tensor in zip(inputs.values(), drawn):
            buffer.copy_(tensor.detach())

    def original(self, axes: Axes) -> tuple[Any, Any]:
        return kept.get("original", lambda: self.make_model(axes, "cpu"))

    def launch_of(self, model: Any, axes: Axes, device: str) -> Function:
        model = settle(model, device, DTYPES[axes["dtype"]], has_dropout(self.original(axes)[0]))
        return self.arguments(axes)[0].bind(model)

    def launch_own(self, axes: Axes, device: str) -> Function:
        return self.launch_of(copy.deepcopy(self.original(axes)[0]), axes, device)

    def reference(self, axes: Axes, device: str) -> Function:
        kept.enter(self, axes, device)
        return self.with_written(axes, kept.get("reference", lambda: self.launch_own(axes, device)))

    def own_check(self, axes: Axes) -> OwnCheck:
        tolerance = 1e-4 if axes["dtype"] == "f32" else 1e-2
        return OwnCheck("kernelbench", tolerance, tolerance)

    # ---- Solutions ----

    def own_solution(self) -> Solution:
        source_hash = self.sources.hash(self.path, self.path)
        return Solution("reference", self.path, source_hash, self.launch_own, "the problem's Model")

    def import_solution(self, path: str, axes: Axes) -> Any:
        """As in KernelBench, it sees the problem's globals. Its copies of the integers follow."""
        self.folders.enter(os.path.dirname(path))
        inherited = vars(self.module_at(self.given(axes), "cpu"))
        try:
            program, published = Program(path), self.program.integers
            copies = {n: v for n, v in self.given(axes) if program.integers.get(n) == published[n]}
            with seeded(SEED):
                module = program.run(copies, inherited)
        except (Exception, SystemExit) as error:
            raise BuildError.of(error) from None
        if not callable(getattr(module, "ModelNew", None)):
            raise BuildError(f"{os.path.basename(path)} defines no `ModelNew`")
        return module.ModelNew

    def make_solution(self, kind: Any, axes: Axes) -> tuple[Any, dict[str, str], str]:
        """A model with the problem's weights, and what `share_weights` says."""
        original, original_draws = self.original(axes)
        model, draws = self.construct(kind, self.module_at(self.given(axes), "cpu"))
        drew_alike = draws[: len(original_draws)] == original_draws
        return model, *share_weights(weights_of(original), weights_of(model), drew_alike)

    def launch_solution(self, path: str, axes: Axes, device: str) -> Launch:
        kind, reads = self.import_solution(path, axes), Reads()

        def watched(*settings: Any) -> Any:
            with reads, Exports(reads):
                return kind(*settings)

        model, pairs, note = self.make_solution(watched, axes)
        if note:
            notice(f"{os.path.basename(path)}: {note}")
        constants = kept_constants(self.original(axes)[0], model, pairs, reads)

        def varied() -> tuple[Function, Function]:
            ours, theirs = copy.deepcopy(self.original(axes)[0]), self.make_solution(kind, axes)[0]
            weights = weights_of(theirs)
            for name, key in constants.items():
                like = ours.get_parameter(name)
                vary(like, like, key)
                vary(weights[pairs[name]], like, key)
            return self.launch_of(ours, axes, device), self.launch_of(theirs, axes, device)

        launch = self.launch_of(model, axes, device)
        if not constants:
            return launch
        own = functools.partial(self.launch_own, axes, device)
        inputs = list(self.arguments(axes)[0].names.values())
        return with_check(launch, own, varied, inputs, list(constants), self.precision)

    def read_solution(self, path: str) -> Solution:
        file = Path(path)
        title = f"{file.parent.name}_{file.stem}" if file.stem in self.solutions else file.stem
        self.folders.enter(str(file.parent))
        with self.sources.watching(path):
            source_hash = digest(self.sources.hash(path, path).encode(), read(self.path))
        build = functools.partial(self.launch_solution, path)
        return Solution(
            title, path, source_hash, build, uses_default_stream=may_use_default_stream(read(path))
        )
