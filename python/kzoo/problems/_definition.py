"""The format of FlashInfer-Bench and SOL-ExecBench: a definition in JSON, with its workloads.

A case is told by the values of the variable axes, so that it keeps its history when the file of
workloads changes. Sizes that no workload has take the inputs and the tolerance of the first.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import math
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import torch

from .._folders import Folders
from .._launch import format_error
from ..ops._trace import OffGpu
from ..ops.base import IN, OUT, Axes, Axis, Buffer, Function, Signature, Tensors
from ..ops.signature import attempt
from ._draws import NORMAL, HardDraws, seeded
from ._files import BadFile, Fields, digest, plain_name, read_object
from ._own_check import OwnCheck
from ._problem import Launch, Problem, Solution, kept, notice, row_of
from ._solutions import Package
from ._traces import add_trace
from ._workloads import (
    PLAIN,
    Meaning,
    Workload,
    draw,
    meaning_of,
    read_workloads,
    require_like,
    softmax,
)

DTYPES = ("float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
DTYPES += ("int64", "int32", "int16", "int8", "uint8", "bool")  # type: ignore[assignment]
RESERVED = ("workload", "values", "offset")


def run_reference(source: str, place: str) -> ModuleType:
    """Tracebacks and Triton read the source through linecache."""
    module = ModuleType(f"kzoo_reference_{digest(source.encode(errors='replace'))}")
    sys.modules[module.__name__] = module
    file = module.__file__ = f"{place}:reference"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise BadFile(place, f"cannot load the reference:\n{format_error(error)}") from None
    return module


class Sizes(dict[str, Any]):
    """The axes' values. A derived one is worked out when it is first used."""

    def __init__(self, given: Mapping[str, int], derived: Mapping[str, str], place: str) -> None:
        super().__init__(given)
        self.waiting, self.place = dict(derived), place
        for name in derived:
            self[name]

    def __missing__(self, name: str) -> int:
        self[name] = value = self.evaluate(self.waiting.pop(name))
        return value

    def evaluate(self, expression: object) -> int:
        try:
            text = str(expression)
            value = self[text] if text in self else eval(text, {"__builtins__": {}}, self)
            if value == int(value):
                return int(value)
        except BadFile:
            raise
        except Exception as error:
            raise BadFile(self.place, f"cannot work out `{expression}`: {error}") from None
        raise BadFile(self.place, f"`{expression}` is {value}, and must be an integer")


def names_of(expression: str) -> set[str]:
    with contextlib.suppress(SyntaxError):
        return {n.id for n in ast.walk(ast.parse(expression)) if isinstance(n, ast.Name)}
    return set()


class DefinedProblem(Problem):
    def __init__(self, path: str, workload_files: Sequence[str], folders: Folders) -> None:
        self.path, self.folders = path, folders
        self.fields = fields = read_object(path)
        title = fields.get("name", str)
        self.read_axes()
        self.read_tensors()
        self.constraints = fields.texts("constraints", [])
        self.module = run_reference(fields.get("reference", str), path)
        self.run = self.function_named("run")
        self.custom_scalars: dict[str, Any] = {}  # of the inputs that were generated last
        if not workload_files:
            raise BadFile(path, "a problem in JSON needs --workload FILE.jsonl")
        self.workloads: dict[tuple[int, ...], list[Workload]] = {}  # by their sizes
        for file in workload_files:
            self.add_workloads(file, title)
        first = next(iter(self.workloads))
        axes = [
            Axis(
                name, size, self.described[variable].get("description", str, ""), min=min(least, 1)
            )
            for (name, variable), size, least in zip(
                self.variables.items(), first, (min(sizes) for sizes in zip(*self.workloads))
            )
        ]
        most = max(map(len, self.workloads.values()))
        axes.append(Axis("workload", 1, "which of the workloads that have these sizes", 1, most))
        rows = [
            row_of([*zip(self.variables, sizes), *[("workload", f"1..{len(alike)}")] * (most > 1)])
            for sizes, alike in self.workloads.items()
        ]
        super().__init__(title, axes, rows, fields.get("description", str, ""))

    # ---- Reading ----

    def read_axes(self) -> None:
        self.described = self.fields.parts("axes")
        self.variables: dict[str, str] = {}  # by the name that each has in kzoo
        self.constants: dict[str, int] = {}
        self.derived: dict[str, str] = {}
        for name, axis in self.described.items():
            kind = axis.choice("type", ("const", "var", "expr"))
            if kind == "const":
                self.constants[name] = axis.get("value", int)
            elif kind == "expr":
                self.derived[name] = axis.get("expression", str)
            else:
                self.variables[plain_name(name, [*RESERVED, *self.variables])] = name

    def read_tensors(self) -> None:
        self.inputs, self.outputs = self.fields.parts("inputs"), self.fields.parts("outputs")
        for name in self.inputs.keys() & self.outputs.keys():
            raise self.fields.refuse(f"outputs.{name}", "has the name of an input")
        if not self.outputs:
            raise self.fields.refuse("outputs", "is empty")
        for tensor in (*self.inputs.values(), *self.outputs.values()):
            tensor.choice("dtype", DTYPES)
        self.is_scalar = {n: t.get("shape", list, None) is None for n, t in self.inputs.items()}

    def function_named(self, name: str) -> Any:
        if not callable(getattr(self.module, name, None)):
            raise self.fields.refuse("reference", f"defines no function `{name}`")
        return getattr(self.module, name)

    def add_workloads(self, file: str, title: str) -> None:
        workloads = list(read_workloads(file, title, self.variables.values(), self.is_scalar))
        if not workloads:
            raise BadFile(file, "it holds no workload")
        for workload in workloads:
            if "custom" in workload.sources.values():
                self.function_named(self.fields.get("custom_inputs_entrypoint", str))
            self.workloads.setdefault(tuple(workload.sizes.values()), []).append(workload)

    # ---- A case ----

    def given(self, axes: Axes) -> dict[str, int]:
        return {variable: axes[name] for name, variable in self.variables.items()}

    def workload(self, axes: Axes) -> Workload:
        first = next(iter(self.workloads.values()))[:1]
        alike = self.workloads.get(tuple(self.given(axes).values()), first)
        return alike[min(int(axes["workload"]), len(alike)) - 1]

    def sizes(self, axes: Axes) -> Sizes:
        return Sizes({**self.constants, **self.given(axes)}, self.derived, self.path)

    def buffers(self, axes: Axes) -> list[Buffer]:
        sizes = self.sizes(axes)

        def buffer(name: str, tensor: Fields, access: int) -> Buffer:
            shape = tuple(map(sizes.evaluate, tensor.get("shape", list, [])))
            if min(shape, default=0) < 0:
                raise tensor.refuse("shape", f"comes to {list(shape)}")
            return Buffer(name, tensor.get("dtype", str), shape, access)

        inputs = [buffer(n, t, IN) for n, t in self.inputs.items() if not self.is_scalar[n]]
        return inputs + [buffer(name, tensor, OUT) for name, tensor in self.outputs.items()]

    def scalars(self, axes: Axes) -> dict[str, Any]:
        """A random one is the same in every set of inputs, since no buffer holds it."""
        scalars = dict(self.workload(axes).scalars)
        with seeded(0):
            for name in (n for n, is_one in self.is_scalar.items() if is_one and n not in scalars):
                dtype = getattr(torch, self.inputs[name].get("dtype", str))
                scalars[name] = draw(PLAIN, (), dtype).to(dtype).item()
        return scalars

    def check_constraints(self, axes: Axes, inputs: Tensors) -> None:
        """Without inputs, those on the axes alone. Neither benchmark evaluates them, so some are
        not Python."""
        known = {**self.sizes(axes), **self.scalars(axes), **self.custom_scalars, **inputs}
        for constraint in self.constraints.copy():
            if bool(names_of(constraint) & self.inputs.keys()) != bool(inputs):
                continue
            try:
                holds = bool(eval(constraint, {"torch": torch, "math": math, **known}))
            except (SyntaxError, NameError) as error:
                self.constraints.remove(constraint)
                notice(f"{self.title}: the constraint `{constraint}` is not checked: {error}")
                continue
            if not holds:
                raise ValueError(
                    f"`{constraint}` does not hold at {row_of(self.given(axes).items())}"
                )

    def bind(self, function: Any, axes: Axes, passes_outputs: bool = False) -> Launch:
        scalars, outputs = self.scalars(axes), list(self.outputs)
        names = [*self.inputs, *outputs * passes_outputs]

        def call(buffers: Tensors) -> object:
            known = {**scalars, **self.custom_scalars, **buffers}
            result = function(*[known[name] for name in names])
            if passes_outputs:
                return None
            if isinstance(result, Mapping):
                return {name: result[name] for name in outputs}
            results = result if isinstance(result, (tuple, list)) else [result]
            if result is None or len(results) != len(outputs):
                got = "None" if result is None else f"{len(results)} values"
                raise ValueError(f"it returned {got}, and the outputs are {', '.join(outputs)}")
            return dict(zip(outputs, results))

        return call

    def bind_reference(self, axes: Axes, device: str) -> Function:
        """Its outputs get the types that the definition declares."""
        call: Any = self.bind(self.run, axes)
        forms = {b.name: (getattr(torch, b.dtype), b.shape) for b in self.buffers(axes)}

        def typed(inputs: Tensors) -> Tensors:
            outputs = {}
            for name, value in call(inputs).items():
                dtype, shape = forms[name]
                tensor = value if torch.is_tensor(value) else torch.tensor(value, dtype=dtype)
                if tensor.shape != shape:
                    raise ValueError(f"`{name}` is {list(tensor.shape)}, and must be {list(shape)}")
                outputs[name] = tensor.to(device, dtype)
            return outputs

        return typed

    # ---- The op ----

    def signature(self, axes: Axes) -> Signature:
        """The definition gives the buffers. A run on meta tensors adds the cost, and the inputs
        that are written, where the reference allows one."""
        self.check_constraints(axes, {})
        buffers, workload = self.buffers(axes), self.workload(axes)
        inputs = [buffer for buffer in buffers if buffer.access == IN]
        stored = {}
        for b in (b for b in inputs if workload.sources[b.name] == "safetensors"):
            like = torch.empty(b.shape, dtype=getattr(torch, b.dtype), device="meta")
            stored[b.name] = workload.read_tensor(b.name, like)
        indices = [b for b in inputs if b.name in stored and not stored[b.name].is_floating_point()]

        def load(tensors: Tensors) -> None:
            for name, tensor in tensors.items():
                tensor.copy_(stored[name])

        with contextlib.suppress(Exception):  # a true fault shows when the reference is run
            return attempt(torch, self.bind_reference(axes, "meta"), inputs, indices, load)
        sizes = (math.prod(b.shape) * getattr(torch, b.dtype).itemsize for b in buffers)
        return Signature(buffers, sum(sizes))

    def meaning(self, name: str, shape: Any, workload: Workload) -> Meaning:
        kind = self.fields.get("op_type", str, "")
        if (kind, name) == ("sampling", "probs"):
            return Meaning(name, softmax, True)
        if workload.check.rule != "sol":
            return PLAIN
        meaning = meaning_of(name, shape, self.inputs[name].get("description", str, ""))
        # Beside a B, and nothing else, an A is a matrix and no rate of decay.
        is_product = name == "A" and (kind == "gemm" or self.inputs.keys() == {"A", "B"})
        return meaning._replace(is_domain=False) if is_product else meaning

    def make_custom(self, axes: Axes, inputs: Tensors, hard: HardDraws) -> None:
        """A generator is there to keep to a domain, so only its unbounded draws become hard."""
        workload = self.workload(axes)
        entry = self.fields.get("custom_inputs_entrypoint", str)
        with hard, OffGpu("cpu"):
            settings = {**self.sizes(axes), **workload.scalars}
            made = self.function_named(entry)(settings, torch.device("cpu"))
        for name in (name for name, source in workload.sources.items() if source == "custom"):
            if not isinstance(made, Mapping) or name not in made:
                raise ValueError(f"{entry} must return a dict with `{name}`")
            if self.is_scalar[name]:
                self.custom_scalars[name] = made[name]
            else:
                inputs[name].copy_(require_like(made[name], inputs[name], f"{entry}'s `{name}`"))

    def make_inputs(self, axes: Axes, seed: int, inputs: Tensors, kind: str | None) -> None:
        workload, hard = self.workload(axes), HardDraws(kind or "", seed, NORMAL if kind else ())
        self.custom_scalars = {}
        with seeded(seed), torch.no_grad():
            if "custom" in workload.sources.values():
                self.make_custom(axes, inputs, hard)
            for name, tensor in inputs.items():
                meaning = self.meaning(name, tensor.shape, workload)
                is_free = kind and tensor.is_floating_point() and not meaning.is_domain
                if workload.sources[name] == "safetensors":
                    tensor.copy_(workload.read_tensor(name, tensor))
                elif workload.sources[name] == "random" and is_free:
                    hard.fill(tensor)
                elif workload.sources[name] == "random":
                    tensor.copy_(draw(meaning, tensor.shape, tensor.dtype))
        if kind:
            hard.require_some()
        self.check_constraints(axes, inputs)

    def reference(self, axes: Axes, device: str) -> Function:
        kept.enter(self, axes, device)
        return self.with_written(axes, self.bind_reference(axes, device))

    def own_check(self, axes: Axes) -> OwnCheck:
        return self.workload(axes).check

    def report(self, axes: Axes, result: Mapping[str, Any]) -> None:
        traced = list(self.solutions)[1:] or ["reference"]
        if result["variant"] not in traced:
            return
        workload, sizes = self.workload(axes), self.given(axes)
        described = {"uuid": digest(repr(sizes).encode()), **workload.fields.members}
        if sizes != workload.sizes:
            described |= {"axes": sizes, "uuid": digest(repr((described, sizes)).encode())}
        add_trace(self.title, self.solutions[result["variant"]].title, described, result)

    # ---- Solutions ----

    def own_solution(self) -> Solution:
        source_hash = digest(self.fields.get("reference", str).encode(errors="replace"))
        return Solution(
            "reference", self.path, source_hash, self.bind_reference, "the problem's own"
        )

    def launch_solution(self, package: Package, axes: Axes, device: str) -> Launch:
        solved = package.fields.members.get("definition", self.title)
        if package.built is None and solved != self.title:  # which SOL-ExecBench allows
            notice(f"{package.fields.place} says that it solves {solved!r}, not {self.title!r}")
        return self.bind(package.function(), axes, package.passes_outputs)

    def read_solution(self, path: str) -> Solution:
        package = Package(path, self.folders)
        fields = package.fields
        return Solution(
            fields.get("name", str),
            path,
            package.hash,
            functools.partial(self.launch_solution, package),
            fields.get("description", str, ""),
            package.needs_gpu(),
            package.uses_default_stream(),
        )
