"""What the formats share: an op with an own check, whose solutions are built at their first launch.

That launch is in the worker, is not timed, and has a timeout. So a solution that does not compile,
or that crashes or hangs as it is imported, is a result like any other.
"""

from __future__ import annotations

import abc
import ast
import re
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import torch

from .._launch import describe_error, format_error
from .._sources import names_in
from .._trial import Trial
from .._variant import Unsupported
from ..ops.base import IN_OUT, Axes, Axis, Function, Op, Tensors
from ..ops.inputs import VALUES
from ..tolerance.faults import FAULTS
from ._files import plain_name
from ._own_check import OwnCheck

Thing = TypeVar("Thing")
Launch = Callable[[Any], object]  # it takes the buffers, by name

VALUES_AXIS = Axis(
    "values", "all", "the problem's own inputs and hard ones, or its own", choices=("all", "own")
)
LONGEST_CAUSE = 500  # of a traceback, whose end must fit in a result's detail
# Modules through which every kernel goes to PyTorch's current stream.
KEEP_TO_STREAM = {"torch", "triton", "numpy", "einops", "math", "typing", "functools", "os"}
KEEP_TO_STREAM |= {"collections", "itertools", "dataclasses", "__future__"}


class BuildError(Exception):
    """A solution could not be imported or compiled."""

    __module__ = "builtins"  # a traceback then gives its plain name

    @staticmethod
    def of(error: BaseException) -> BuildError:
        """A compiler's output opens with long commands, so the detail starts at its first error."""
        whole = format_error(error)
        first = re.search(r"^.*?[^/\s]+[:(]\d+\S*: (fatal )?error\b.*", whole, re.MULTILINE)
        if not first:
            return BuildError(f"the solution does not load:\n{whole[-LONGEST_CAUSE:]}")
        print(whole, file=sys.stderr)
        return BuildError(f"the solution does not compile: {re.sub('^[^ :]*/', '', first[0])}")


class Solution(NamedTuple):
    title: str  # as its author named it
    path: str
    source_hash: str
    build: Callable[[Axes, str], Launch]  # for a case and a device
    idea: str = ""
    needs_gpu: bool = False
    uses_default_stream: bool = False


def may_use_default_stream(source: bytes) -> bool:
    try:
        names = list(names_in(ast.walk(ast.parse(source))))
    except (SyntaxError, ValueError):  # its first launch will say so
        return False
    return b"cpp_extension" in source or any(n.split(".")[0] not in KEEP_TO_STREAM for n in names)


def on_default_stream(launch: Launch) -> Launch:
    """These formats let a kernel name no stream, which the timed one must then wait for."""
    default, start, end = torch.cuda.default_stream(), torch.cuda.Event(), torch.cuda.Event()

    def joined(buffers: Tensors) -> object:
        timed = torch.cuda.current_stream()
        start.record(timed)
        default.wait_event(start)
        torch.cuda.set_stream(default)
        try:
            return launch(buffers)
        finally:
            torch.cuda.set_stream(timed)
            end.record(default)
            timed.wait_event(end)

    return joined


class Kept:
    """Models and outputs are large, so those of one case are kept, among all problems."""

    def __init__(self) -> None:
        self.case: Hashable = None
        self.things: dict[Hashable, Any] = {}
        self.launches: dict[int, tuple[Axes, Launch]] = {}

    def enter(self, op: Op, axes: Axes, device: str) -> None:
        case = op, device, tuple(axes[axis.name] for axis in op.axes)
        if case != self.case:
            self.case, self.things, self.launches = case, {}, {}

    def get(self, key: Hashable, make: Callable[[], Thing]) -> Thing:
        if key not in self.things:
            self.things[key] = make()
        thing: Thing = self.things[key]
        return thing


kept = Kept()


def notice(text: str) -> None:
    print(f"kzoo: {text}", file=sys.stderr)


def row_of(values: Iterable[tuple[str, object]]) -> str:
    return " ".join(f"{name}={value}" for name, value in values)


class Problem(Op):
    probes = VALUES

    def __init__(self, title: str, axes: list[Axis], rows: list[str], summary: str) -> None:
        """The rows are the published cases, which are all that a solution must be right on."""
        suites = {"edge": rows, "quick": rows}
        summary = summary.strip().partition("\n")[0] or title
        super().__init__(plain_name(title), [*axes, VALUES_AXIS], suites, summary)
        self.title = title
        self.solutions: dict[str, Solution] = {}

    @abc.abstractmethod
    def own_solution(self) -> Solution:
        """The reference, as it is written."""

    @abc.abstractmethod
    def read_solution(self, path: str) -> Solution: ...

    @abc.abstractmethod
    def own_check(self, axes: Axes) -> OwnCheck: ...

    @abc.abstractmethod
    def make_inputs(self, axes: Axes, seed: int, inputs: Tensors, kind: str | None) -> None:
        """The problem's own, or hard ones of one of the stock kinds."""

    def with_written(self, axes: Axes, call: Function) -> Function:
        """Adds to its outputs the inputs that it changes in place."""
        buffers = kept.get("signature", lambda: self.signature(axes)).buffers
        written = [buffer.name for buffer in buffers if buffer.access == IN_OUT]
        return lambda inputs: {**call(inputs), **{name: inputs[name] for name in written}}

    def generate(self, axes: Axes, seed: int, inputs: Tensors) -> None:
        self.make_inputs(axes, seed, inputs, None)

    def generate_probe(self, axes: Axes, seed: int, inputs: Tensors, kind: str) -> None:
        if axes["values"] == "own":
            raise Unsupported
        self.make_inputs(axes, seed, inputs, kind)

    def study(self, axes: Axes, reference: Function, inputs: Tensors, probe: int) -> None:
        kept.things.pop("written", None)
        try:
            written = reference({name: tensor.clone() for name, tensor in inputs.items()})
        except (MemoryError, torch.cuda.OutOfMemoryError):
            raise
        except Exception as error:
            if probe:
                raise Unsupported("these inputs are outside the reference's domain") from error
            raise ValueError(f"the reference fails: {describe_error(error)}") from error
        if not probe:
            kept.things["written"] = written

    def figures(self, axes: Axes, outputs: Tensors) -> Mapping[str, float]:
        written = kept.things.get("written")
        return self.own_check(axes).figures(outputs, written) if written else {}

    def declare(self, solution: Solution, **settings: Any) -> None:
        name = plain_name(solution.title, [*self.solutions, *(f"fault_{f}" for f in FAULTS)])
        self.solutions[name] = solution
        key = id(solution)

        def prepare(t: Trial) -> Launch:
            kept.enter(self, t.axes, t.device)
            launch = kept.get(key, lambda: solution.build(t.axes, t.device))
            if solution.uses_default_stream and t.device != "cpu":
                launch = on_default_stream(launch)
            kept.launches[key] = t.axes, launch
            return launch

        def run(t: Trial) -> object:
            axes, launch = kept.launches.get(key, (None, None))
            return (launch if launch and axes is t.axes else prepare(t))(t.buffers)

        def supports(t: Trial) -> bool:
            if solution.needs_gpu and t.device == "cpu":
                raise Unsupported("this solution needs a GPU")
            return True

        self.add_variant(name, run, supports=supports, idea=solution.idea, **settings)
