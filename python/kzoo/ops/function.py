"""@kzoo.op: a PyTorch function as an op."""

from __future__ import annotations

import functools
import importlib
import inspect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, overload

from .._trial import Trial
from .._variant import Bound, variant
from . import base
from ._calls import Call, items_of, launcher, parameters_of
from ._domains import DeclaredInput
from ._edges import Edges, row_of
from .base import IN, OUT, Axes, Buffer, Function, Op, Signature, Tensors, declared
from .declaration import DTYPES, DeclaredAxis, Expression, Form, Input, by_names, check_name
from .inputs import VALUES
from .signature import infer, size_of

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


class Inferred(NamedTuple):
    signature: Signature
    returned: Sequence[str]  # the buffer of each value that the reference returns


class FunctionOp(Op):
    """It can still be called, as the function that it was made from."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        axes: Mapping[str, Any],
        inputs: Mapping[str, Any],
        outputs: Mapping[str, str] | Sequence[str],
        where: str | Callable[..., object] | None,
        family: str | None,
    ) -> None:
        self.function = function
        self.torch: Any = importlib.import_module("torch")
        self.inferred_at = functools.lru_cache(1024)(self.infer_at)
        self.read_tensors(axes, inputs, outputs)
        self.read_parameters()
        names = [axis.name for axis in self.declared_axes]
        self.condition: Callable[[Axes], object] | None = None
        if isinstance(where, str):
            self.condition = Expression(where, names, "`where`")
        elif where is not None:
            self.condition = by_names(where, names, "`where`")
        cases = self.listed_cases()
        choices = {a.name: a.values[0] for a in self.declared_axes if a.record.choices}
        self.default = next((c for c in reversed(cases) if choices.items() <= c.items()), cases[-1])
        self.signature(self.default)  # so that its mistakes show
        derived = Edges(self.declared_axes, self.default, self.weigh)
        edges = derived.rows()
        limits = derived.loop_limits(lambda axes: self.signature(axes).steps)
        records = [
            a.record._replace(default=self.default[a.name], max=limits.get(a.name, a.record.max))
            for a in self.declared_axes
        ]
        if stock := [each.name for each in self.declared_inputs if not each.generator]:
            records.append(base.Axis("values", VALUES[0], "the kind of input", 0, 0, VALUES, stock))
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        shown = [a.name for a in self.declared_axes if not a.is_fixed]
        quick = [row_of({name: case[name] for name in shown}) for case in cases]
        suites = {"edge": edges if stock else without_values(edges), "quick": quick}
        super().__init__(name, records, suites, summary or "an op in Python", family)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    # ---- The declaration ----

    def read_tensors(
        self,
        axes: Mapping[str, Any],
        inputs: Mapping[str, Any],
        outputs: Mapping[str, str] | Sequence[str],
    ) -> None:
        if not isinstance(axes, Mapping) or not isinstance(inputs, Mapping):
            raise ValueError("`axes` and `inputs` must be dicts")
        self.output_names = [outputs] if isinstance(outputs, str) else list(outputs)
        names = [*axes, *inputs, *self.output_names]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"`{name}` is declared twice")
        for name in self.output_names:
            check_name(name, "output")
        axes = {**axes, **{n: v for n, v in inputs.items() if isinstance(v, (int, float))}}
        self.declared_inputs = [
            DeclaredInput(name, given, axes) for name, given in inputs.items() if name not in axes
        ]
        stated = outputs.items() if isinstance(outputs, Mapping) else ()
        self.output_forms = [Form(name, text, axes) for name, text in stated]
        forms = [each.form for each in self.declared_inputs] + self.output_forms
        sizes = {name for form in forms for name in form.shape.names}
        self.declared_axes = [DeclaredAxis(n, given, n in sizes) for n, given in axes.items()]
        types = [*DTYPES, *(axis.name for axis in self.declared_axes if axis.is_dtype)]
        for form in forms:
            if form.type not in types:
                raise ValueError(
                    f"the type of `{form.name}` is `{form.type}`, which lists no types"
                )

    def read_parameters(self) -> None:
        tensors = [each.name for each in self.declared_inputs]
        known = [*tensors, *(f.name for f in self.output_forms)]
        known += [axis.name for axis in self.declared_axes]
        for p in parameters_of(self.function):
            is_named = p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
            if is_named and p.default is p.empty and p.name not in known:
                raise ValueError(f"its parameter `{p.name}` is not among the inputs or the axes")
        self.call = Call(self.function, known, tensors)
        self.given = [*self.call.positional, *self.call.keywords]
        for name in tensors:
            if name not in self.given:
                raise ValueError(f"the input `{name}` is not among its parameters")

    def listed_cases(self) -> list[dict[str, Any]]:
        names = [axis.name for axis in self.declared_axes]
        product = itertools.product(*(axis.values for axis in self.declared_axes))
        cases = [dict(zip(names, values)) for values in product]
        if not (met := [case for case in cases if not self.condition or self.condition(case)]):
            raise ValueError("none of the listed cases meets `where`")
        return met

    # ---- Cases ----

    def arguments(self, axes: Axes) -> dict[str, Any]:
        return {a.name: a.argument(axes[a.name], self.torch) for a in self.declared_axes}

    def input_buffers(self, axes: Axes) -> Sequence[Buffer]:
        return [each.form.buffer(axes, IN) for each in self.declared_inputs]

    def weigh(self, axes: Axes) -> float:
        """About the bytes of the inputs, or of the largest intermediate; infinite if refused."""
        try:
            signature = self.signature(axes)
        except Exception:
            return math.inf
        inputs = sum(size_of(self.torch, buffer) for buffer in self.input_buffers(axes))
        return max(inputs, 4 * signature.widest)

    def check_constraints(self, axes: Axes) -> None:
        for axis in self.declared_axes:
            if axis.step > 1 and axes[axis.name] % axis.step:
                raise ValueError(f"{axis.name} must be a multiple of {axis.step}")
        if self.condition and not self.condition(axes):
            raise ValueError(f"the axes must meet `{getattr(self.condition, 'text', 'where')}`")
        for each in self.declared_inputs:
            each.domain(axes)

    def infer_at(self, values: tuple[Any, ...]) -> Inferred:
        axes = {axis.name: value for axis, value in zip(self.declared_axes, values)}
        self.check_constraints(axes)
        returned: list[str] = []

        def reference(inputs: dict[str, Any]) -> Tensors:
            outputs, returned[:] = self.evaluate(axes, inputs, torch_device(inputs), ())
            return outputs

        def generate(inputs: Tensors) -> None:
            self.generate({**axes, "values": None}, 0, inputs)

        signature = infer(reference, self.input_buffers(axes), generate)
        for form in self.output_forms:
            stated = form.buffer(axes, OUT)
            for b in signature.buffers:
                if b.name == form.name and b != stated:
                    found, said = (f"{each.dtype}{list(each.shape)}" for each in (b, stated))
                    raise ValueError(f"the reference's `{b.name}` is {found}, and not {said}")
        written = [b.name for b in signature.buffers if b.access & OUT]
        return Inferred(signature, returned or written)

    def inferred(self, axes: Axes) -> Inferred:
        return self.inferred_at(tuple(axes[axis.name] for axis in self.declared_axes))

    def signature(self, axes: Axes) -> Signature:
        return self.inferred(axes).signature

    # ---- Inputs and outputs ----

    def generate(self, axes: Axes, seed: int, inputs: Tensors) -> None:
        for each in self.declared_inputs:
            if each.name in inputs:
                each.fill(self.torch, inputs[each.name], axes, self.arguments(axes), seed)

    def admit(self, axes: Axes, inputs: Tensors) -> None:
        for each in self.declared_inputs:
            each.admit(inputs[each.name], axes)

    def evaluate(
        self, axes: Axes, inputs: Tensors, device: Any, in_place: Sequence[str]
    ) -> tuple[Tensors, list[str]]:
        """The outputs, and the name of each value that was returned."""
        outputs = {
            b.name: self.torch.zeros(b.shape, dtype=getattr(self.torch, b.dtype), device=device)
            for b in (form.buffer(axes, OUT) for form in self.output_forms)
            if b.name in self.given
        }
        versions = {name: tensor._version for name, tensor in inputs.items()}
        arguments, keywords = self.call.arguments({**self.arguments(axes), **inputs, **outputs})
        items = items_of(self.function(*arguments, **keywords))
        outputs |= {n: x for n, x in inputs.items() if n in in_place or x._version != versions[n]}
        names_by_id = {id(tensor): name for name, tensor in outputs.items()}
        count = sum(id(value) not in names_by_id for _, value in items)
        stated = [name for name in self.output_names if name not in outputs]
        if stated and len(stated) != count:
            raise ValueError(f"it returns {count} new tensors, for the outputs {', '.join(stated)}")
        unused = iter(stated or (["out"] if count == 1 else [f"out{i}" for i in range(count)]))
        returned = []
        for own_name, value in items:
            name = names_by_id.get(id(value))
            if name is None:
                name = next(unused)
                name = own_name if own_name and (own_name in stated or not stated) else name
                check_name(name, "output")
                if name in inputs or name in axes:
                    raise ValueError(f"the output `{name}` needs another name, from `outputs`")
            outputs[name] = value
            returned.append(name)
        return outputs, returned

    def reference(self, axes: Axes, device: str) -> Function:
        in_place = [b.name for b in self.signature(axes).buffers if b.access == base.IN_OUT]
        return lambda inputs: self.evaluate(axes, inputs, device, in_place)[0]

    # ---- Variants ----

    @overload
    def variant(self, function: Kernel, **settings: Any) -> Kernel: ...
    @overload
    def variant(self, **settings: Any) -> Callable[[Kernel], Kernel]: ...
    def variant(self, function: Any = None, **settings: Any) -> Any:
        """Makes a function a variant, with the settings of kzoo.variant, and leaves it as it is.

        Its parameters may be any of the tensors, the axes, its knobs and the reference's own.
        """
        if function is None:
            return lambda function: self.variant(function, **settings)
        if not callable(function):
            raise TypeError(f"give settings by name: @{self.name}.variant(name={function!r})")
        name = settings.pop("name", getattr(function, "__name__", type(function).__name__))
        buffers = [buffer.name for buffer in self.signature(self.default).buffers]
        knobs = list(settings.get("knobs") or ())
        known = [*buffers, *(a.name for a in self.declared_axes), *knobs, *self.call.defaults]
        try:
            call = Call(function, dict.fromkeys(known), self.call.positional)
        except ValueError as error:
            raise ValueError(f"the variant {self.name}/{name}: {error}") from None
        if call.takes_any:
            taken = [*call.positional, *call.keywords]
            call.keywords += [n for n in (*self.call.keywords, *knobs) if n not in taken]

        def bind(t: Trial) -> Callable[[object], object]:
            values = {**self.call.defaults, **t.knobs, **self.arguments(t.axes), **t.buffers}
            return launcher(function, call, values, self.inferred(t.axes).returned)

        variant(self.name, name=name, **{"arrays": "torch", **settings})(Bound(bind, function))
        return function


def torch_device(inputs: Tensors) -> Any:
    """Where the floats are, which on a first try is `meta`."""
    return next((tensor.device for tensor in inputs.values() if tensor.is_meta), None)


def without_values(rows: Sequence[str]) -> list[str]:
    return [row.partition("values=")[0].strip() for row in rows]


def op(
    *,
    axes: Mapping[str, Any],
    inputs: Mapping[str, str | Input | float],
    outputs: Mapping[str, str] | Sequence[str] = (),
    where: str | Callable[..., object] | None = None,
    name: str | None = None,
    family: str | None = None,
) -> Callable[[Callable[..., Any]], FunctionOp]:
    """Makes a PyTorch function the reference of an op. docs/python-ops.md has the details.

    axes     for each, a list of the benchmark's values, one fixed value, or a kzoo.Axis
    inputs   for each, a form such as "bf16[rows, cols]", or a kzoo.Input
    outputs  names for the returned tensors; or forms, for parameters that the function writes
    where    a condition that every case meets, such as "heads % groups == 0"
    """

    def declare(function: Callable[..., Any]) -> FunctionOp:
        called = name or getattr(function, "__name__", type(function).__name__)
        try:
            made = FunctionOp(function, called, axes, inputs, outputs, where, family)
        except ValueError as error:
            if not error.args or type(error) is not ValueError:
                raise
            error.args = (f"the op {called}: {error}",)
            raise
        declared.append(made)
        made.variant(function, name="reference", role="peer", idea="the reference, as written")
        made.add_mutants()
        return made

    return declare
