"""What the harness needs of an op in Python. Each way of defining one makes a subclass."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._trial import Trial
from .._variant import Unsupported, variant

Axes = Mapping[str, Any]
Tensors = Mapping[str, Any]
Function = Callable[[dict[str, Any]], Tensors]

IN, OUT, IN_OUT = 1, 2, 3  # kz_access
SCRATCH = 4  # beside IN_OUT: an input that a variant may leave in any state
SUITES = ("edge", "quick", "full", "huge", "cpu")  # the fields of kz_suites


class Axis(NamedTuple):
    """As kz_axis. It is a choice if it has choices, and real if its default is a float."""

    name: str
    default: int | float | str
    help: str = ""
    min: float = 0
    max: float = 2**52
    choices: Sequence[str] = ()
    steers: Sequence[str] = ()  # if only the generator reads it, the inputs that it acts on


class Buffer(NamedTuple):
    """A dense tensor of any rank."""

    name: str
    dtype: str  # "bfloat16"
    shape: tuple[int, ...]
    access: int


class Signature(NamedTuple):
    buffers: Sequence[Buffer]
    bytes: int  # the least that a right kernel moves
    flops: int = 0
    widest: int = 0  # the elements of the reference's largest intermediate
    steps: int = 0  # the operators that the reference calls


class Op(abc.ABC):
    """It is made twice, in the parent and in the worker, and must be the same in both."""

    probes: Sequence[str] = ()  # the kinds of further inputs that each case is verified on

    def __init__(
        self,
        name: str,
        axes: Sequence[Axis],
        suites: Mapping[str, Sequence[str]],
        summary: str = "",
        family: str | None = None,
    ) -> None:
        """A suite is a list of rows as on the command line: {"quick": ["rows=1,8192"]}."""
        self.name, self.axes, self.suites = name, axes, suites
        self.summary, self.family = summary, family or name

    @abc.abstractmethod
    def signature(self, axes: Axes) -> Signature:
        """Any exception refuses the case. The answer is kept, so this may be slow."""

    @abc.abstractmethod
    def generate(self, axes: Axes, seed: int, inputs: Tensors) -> None:
        """Fills the inputs, which are on the CPU. Each seed must give other values."""

    @abc.abstractmethod
    def reference(self, axes: Axes, device: str) -> Function:
        """From the inputs to the outputs, by name. An IN_OUT buffer is among both."""

    def typed_axes(self, given: Axes) -> Axes:
        """From the harness's. It has no value for an axis that only steers a user's own data."""
        return {
            a.name: a.default if given[a.name] is None else type(a.default)(given[a.name])
            for a in self.axes
        }

    def input_buffers(self, axes: Axes) -> Sequence[Buffer] | None:
        """The signature's inputs, if they can be had at once, and for cases that it refuses."""
        return None

    def admit(self, axes: Axes, inputs: Tensors) -> None:
        """A ValueError refuses inputs. An op that overrides this also gets mixed sets of them."""
        return

    def add_mutants(self) -> None:
        """Plants the faults of kzoo.tolerance, for `kzoo selftest`."""
        from ._mutants import add_mutants

        add_mutants(self)

    def generate_probe(self, axes: Axes, seed: int, inputs: Tensors, kind: str) -> None:
        """As `generate`, for one of `probes`. Unsupported leaves out this one and the rest."""
        raise Unsupported

    def study(self, axes: Axes, reference: Function, inputs: Tensors, probe: int) -> None:
        """Sees each set of inputs before it is judged. Unsupported leaves a probe out."""
        return

    def expect(self, reference: Function, inputs: Tensors, precision: str, seed: int) -> Any:
        """The kzoo.tolerance.Expectation of the inputs that were studied last."""
        from ..tolerance import derive

        return derive(reference, inputs, precision, seed)

    def figures(self, axes: Axes, outputs: Tensors) -> Mapping[str, float]:
        """What to store with a result, about outputs for the inputs that were studied last."""
        return {}

    def report(self, axes: Axes, result: Mapping[str, Any]) -> None:
        """Exports a result for `bench --trace`, if the op has a format for that."""
        return

    def add_variant(self, name: str, run: Callable[[Trial], object], **settings: Any) -> None:
        """`run` and the settings are those of kzoo.variant, with tensors of the buffers' shapes."""
        variant(self.name, name=name, arrays="torch", **settings)(run)


declared: list[Op] = []
