"""Runs a reference as it is written, and records its operators on a tape."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Callable

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from . import _attention, _formulas, _rules
from ._errors import CannotJudge
from ._numbers import HALVES, is_inexact, pieces, roundoff, wide_type
from ._operators import (
    Mode,
    as_list,
    bind,
    convert,
    functional,
    invoke,
    is_only_composite,
    is_random,
    name_of,
    takes,
    tensors_in,
    uncompiled,
    written_by,
)
from ._order import free_unsorted
from ._tape import Reference, Rule, Step, Tape, View
from ._unfused import as_fused
from ._writer import Writer, copies_of, is_known

Reader = Callable[[Tape, View], Tensor]  # gives the values of a view in the present run

_UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted"}
_UNINITIALISED |= {"new_empty", "new_empty_strided"}
_ALIASES = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set_", "resize_"}
_CASTS = {"_to_copy": "self", "clone": "self", "lift_fresh_copy": "self", "copy_": "src"}
_FILLS: dict[str, int | str] = {
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros", "zero_"), 0),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), 1),
    **dict.fromkeys(("full", "full_like", "new_full"), "fill_value"),
    "fill_": "value",
    "fill": "value",
    "scalar_tensor": "s",
}
_CORRECTLY_ROUNDED = {"add", "sub", "rsub", "mul", "div", "arange"}
_STATISTICS = ("running_mean", "running_var")  # batch norm's schemas do not say that it writes them


@dataclass
class _Invocation:
    operator: Any
    pure: Any  # the one that computes the same and writes into nothing, if there is one
    arguments: dict[str, Any]
    targets: list[Tensor]  # what it writes into

    @property
    def computes(self) -> Any:
        return self.pure or self.operator

    @property
    def operands(self) -> dict[str, Any]:
        return {k: value for k, value in self.arguments.items() if takes(self.computes, k)}

    def run(self) -> Any:
        return invoke(self.operator, self.arguments)


class _Recorder(Mode):
    def __init__(self, writer: Writer, reader: Reader | None, chooses: bool) -> None:
        super().__init__()
        self.writer, self.reader, self.chooses = writer, reader, chooses
        self.opened: list[Any] = []  # the operators whose formulas are running, outermost first
        self.read_floats = False

    def handle(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, writer = name_of(operator), self.writer
        if is_only_composite(operator) and not self.users_formula(operator):
            with self:
                return operator.decompose(*args, **kwargs)
        if operator.namespace == "prims" and not operator.is_view:
            with self:
                return operator.prim_impl(*args, **kwargs)
        if name == "_local_scalar_dense":
            return self.read(args[0], operator(*args))
        if operator.is_view or name in _ALIASES or torch.Tag.inplace_view in operator.tags:
            for tensor in tensors_in(args):
                buffer = writer.view(tensor).buffer  # it has the type under which it is first seen
                buffer.constant |= name == "lift_fresh"  # torch.tensor() of Python's numbers
            return operator(*args, **kwargs)
        if name in _UNINITIALISED:
            result = operator(*args, **kwargs)
            writer.view(result, fresh=True)
            return result
        arguments = bind(operator, args, kwargs)
        targets = tensors_in(arguments.get(key) for key in written_by(operator))
        for tensor in targets + tensors_in(arguments.get(key) for key in _STATISTICS):
            writer.protect(tensor)
        return self.compute(_Invocation(operator, functional(operator), arguments, targets))

    def compute(self, call: _Invocation) -> Any:
        name, writer = name_of(call.operator), self.writer
        value = call.arguments.get(_CASTS.get(name) or str(_FILLS.get(name)), _FILLS.get(name))
        if name in _CASTS or name in _FILLS:
            source = writer.view(value) if isinstance(value, Tensor) else None
            result = call.run()
            if source:
                writer.add_cast(source, result, bool(call.targets), value)
            else:
                writer.add_fill(value, result, bool(call.targets))
            return result
        formula = self.users_formula(call.operator) or self.users_formula(call.computes)
        if formula:
            return self.open(call, formula, is_users=True)
        if call.computes not in self.opened and not is_random(call.operator, call.arguments):
            formula = _formulas.built_in(call.computes, call.operands)
        return self.open(call, formula, is_users=False) if formula else self.step(call)

    def users_formula(self, operator: Any) -> Any:
        return None if operator in self.opened else _formulas.registered(operator)

    def step(self, call: _Invocation) -> Any:
        writer, operands, name = self.writer, call.operands, name_of(call.computes)
        views = convert(
            operands,
            Tensor,
            lambda x: writer.fixed_view(x) if _decides_shape(call, x) else writer.view(x),
        )
        step = Step(call.pure, "", views, [], overwrites=bool(call.targets))
        may_be_exact = name in _CORRECTLY_ROUNDED and is_known(step)
        if may_be_exact and call.targets:
            operands = convert(operands, Tensor, torch.clone)
        result = call.run()
        made = call.targets if call.targets and call.pure else call.targets + as_list(result)
        step.outputs = [writer.view(x, fresh=True) if isinstance(x, Tensor) else None for x in made]
        if any(view and view.count for view in step.outputs):
            step.rule = self.rule(call, step)
            if may_be_exact and is_inexact(step.dtype) and not made[0].is_meta:
                step.exact = _is_exact(call.pure, operands, made[0])
            writer.add(step)
            self.follow_choice(step.outputs[-1], made[-1])
        return result

    def follow_choice(self, view: View | None, indices: Tensor) -> None:
        if view and view.buffer.choice:
            self.writer.tape.chosen[view] = indices
            if self.reader and self.chooses:
                indices.copy_(self.reader(self.writer.tape, view))

    def rule(self, call: _Invocation, step: Step) -> Rule | str:
        if is_random(call.operator, call.arguments):
            return f"the reference is random: it calls {call.operator}"
        types = {view.dtype for view in (*step.reads(), *step.outputs) if view}
        rule = call.pure and _rules.rule_of(name_of(call.pure), step.arguments, types)
        if isinstance(rule, Rule):
            return rule
        reads = list(step.reads())
        if call.pure and name_of(call.pure) and reads and not any(view.count for view in reads):
            return _rules.JUMP  # such as the norm of nothing
        within = f" within {self.opened[0]}" if self.opened else ""
        return f"the reference calls {call.operator}{within}, which has no rule; see kzoo.rule"

    def read(self, tensor: Tensor, value: Any) -> Any:
        """Integers and conditions are taken as written. A float is that of the present run."""
        view = self.writer.view(tensor)
        if not tensor.is_floating_point():
            self.writer.decides(view)
            return value
        self.read_floats |= not view.buffer.constant
        if not view.buffer.varies:
            return value
        self.writer.tape.leaks = True
        return float(self.reader(self.writer.tape, view)) if self.reader else value

    def open(self, call: _Invocation, formula: Any, is_users: bool) -> Any:
        """Records a formula in place of an operator, but returns what the operator gives. A
        user's formula runs in the types as it is written, and the others in float32 at least."""
        operands, steps = call.operands, self.writer.tape.steps
        names = _STATISTICS if call.pure else (*_STATISTICS, *written_by(call.operator))
        changed = {name: operands.pop(name) for name in names if name in operands}
        # The formula makes those changes, so the operator must not make them again.
        call.arguments.update(convert(changed, Tensor, torch.clone))
        first = len(steps)
        self.opened.append(call.computes)
        try:
            with self:
                if not is_users:
                    operands = convert(operands, Tensor, _at_least_float32)
                opened = as_list(invoke(call.computes, {**operands, **changed}, formula))
        finally:
            self.opened.pop()
        del operands
        inner, result = steps[first:], call.run()
        overwrites = bool(call.targets and call.pure)
        made = call.targets if overwrites else as_list(result)
        if is_users:
            ours = tensors_in(
                [opened if call.pure or result is not None else [], *changed.values()]
            )
            _check_formula(
                call.operator, ours, tensors_in([made, *map(call.arguments.get, changed)])
            )
        elif _count(made[:1]) != _count(opened[:1]):
            raise CannotJudge(f"the reference calls {call.operator} in a way that has no rule")
        for real, value in zip(made, opened):
            # Some kernels also return scratch space, which no formula has.
            if not isinstance(real, Tensor) or value is None or value.numel() != real.numel():
                continue
            with self:
                value = value.reshape(real.shape)
            if not is_users and _rounds_inside(real, value):
                _store_intermediates(call, inner, made, real.dtype)
            self.writer.add_cast(self.writer.view(value), real, overwrites, value)
        return result


def _count(values: list[Any]) -> int:
    return sum(x.numel() for x in tensors_in(values))


def _at_least_float32(x: Tensor) -> Tensor:
    return x.float() if x.dtype in HALVES else x


def _decides_shape(call: _Invocation, x: Tensor) -> bool:
    """Such an argument keeps the values that it had as written, since a tape's shapes are fixed."""
    name, is_mask = name_of(call.computes), x.dtype in (torch.bool, torch.uint8)
    if "index_put" in name:  # unless the values are broadcast, there is one for each true element
        is_index = is_mask and not x.is_meta and any(x is i for i in call.arguments["indices"])
        return is_index and int(x.count_nonzero()) in call.arguments["values"].shape
    if name == "masked_scatter":
        return x is call.arguments["mask"]
    if torch.Tag.dynamic_output_shape not in call.operator.tags:
        return False
    if name in ("index", "masked_select"):
        return is_mask
    return name == "nonzero" or not is_inexact(x.dtype)


def _is_exact(operator: Any, operands: Mapping[str, Any], result: Tensor) -> bool:
    dtype = wide_type(result.dtype)
    wide = convert(operands, Tensor, lambda x: x.to(dtype))
    wide.update({"dtype": dtype} if takes(operator, "dtype") else {})
    # In float64 nothing is wider, so the last bits must be to spare.
    narrow = result.float() if result.dtype == torch.float64 else result
    return bool(torch.equal(invoke(operator, wide), narrow.to(dtype)))


def _rounds_inside(real: Tensor, opened: Tensor) -> bool:
    """Whether PyTorch's kernel did more than compute in float32 and round once to 16 bits."""
    if real.dtype not in HALVES or real.is_meta:
        return False
    differing = sum((a != b.to(a.dtype)).sum() for a, b in pieces(real, opened))
    return bool(differing > real.numel() // 16)


def _store_intermediates(
    call: _Invocation, steps: list[Step], results: list[Any], dtype: torch.dtype
) -> None:
    """Of a norm, only the statistics go through memory. It returns them after its result."""
    name = name_of(call.operator)
    is_norm = "norm" in name and "backward" not in name and len(results) > 1
    for step in steps:
        if not is_norm or all(view.count < results[0].numel() for view in step.outputs if view):
            step.stored = dtype


def _check_formula(operator: Any, ours: list[Tensor], real: list[Tensor]) -> None:
    """σ is widened to what the operator shows, so a wrong rule would loosen every bound."""
    shapes = [[list(x.shape) for x in side] for side in (ours, real)]
    if shapes[0] != shapes[1]:
        raise CannotJudge(f"the rule of {operator} gives the shapes {shapes[0]}, not {shapes[1]}")
    for a, b in zip(ours, real):
        if not b.is_floating_point() or b.is_meta:
            continue
        a, b = (x.double().nan_to_num(0, 0, 0) for x in (a, b))
        share = float((a - b).norm() / b.norm().clamp(min=1e-300))
        if share > 0.25:
            raise CannotJudge(
                f"the rule of {operator} does not compute it: it is off by {share:.0%}"
            )


@contextlib.contextmanager
def _without_onednn() -> Iterator[None]:
    """Its LSTM is one operator with no formula, and PyTorch's own is made of plain ones."""
    enabled, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = enabled


class _Functions(TorchFunctionMode):  # type: ignore[misc]
    """Sees what the operators do not show: attention that is not fused, and the ways out of
    PyTorch, which no noise could follow."""

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in ("numpy", "__array__", "__dlpack__", "tolist"):
            with torch.utils._python_dispatch._disable_current_modes():
                view = self.recorder.writer.view(args[0])
            if not is_inexact(view.dtype):
                self.recorder.writer.decides(view)
            elif name != "tolist" or view.buffer.varies:
                raise CannotJudge(
                    f"the reference takes values out of PyTorch with {name}(), where their "
                    "rounding errors cannot be followed"
                )
            else:
                self.recorder.read_floats |= not view.buffer.constant
        writer, kwargs = self.recorder.writer, kwargs or {}
        first = len(writer.tape.steps)
        with _without_onednn() if name == "lstm" else contextlib.nullcontext():
            result = function(*args, **kwargs)
        if name == "scaled_dot_product_attention":
            rules = [step.rule for step in writer.tape.steps[first:]]
            if not any(rule in _attention.RULES.values() for rule in rules):
                return as_fused(writer, result, *args, **kwargs)
        return result


def _output_view(recorder: _Recorder, name: str, output: Any) -> View:
    if not isinstance(output, Tensor):
        raise TypeError(f"the reference's output {name} is not a tensor, but {type(output)}")
    if output.is_complex():
        raise CannotJudge(f"the output {name} is complex; return torch.view_as_real of it")
    view = recorder.writer.view(output)
    from_numbers = recorder.read_floats and view.buffer.constant and output.is_floating_point()
    if from_numbers and not recorder.writer.tape.leaks:
        raise CannotJudge(
            f"the reference computes {name} in Python, where rounding errors cannot be followed"
        )
    return view


def record(
    reference: Reference,
    inputs: Mapping[str, Tensor],
    precision: str,
    reader: Reader | None = None,
    chooses: bool = False,
) -> tuple[Tape, dict[str, Tensor]]:
    """Gives the tape, and the outputs as the reference computed them. Neither the inputs nor any
    tensor that the reference closes over is left changed. The reference gets the reader's floats
    from `.item()` and, if the reader `chooses`, its indices from topk and the like."""
    halves = [x.dtype for x in inputs.values() if x.dtype in HALVES]
    stored = max(halves, key=roundoff) if halves and precision == "storage" else None
    writer = Writer(precision == "tf32", stored)
    recorder, copies = _Recorder(writer, reader, chooses), copies_of(inputs)
    for name, copy in copies.items():
        writer.add_input(copy, inputs[name])
    try:
        with uncompiled(), _Functions(recorder), recorder:
            outputs = reference(copies)
        writer.tape.outputs = {k: _output_view(recorder, k, y) for k, y in outputs.items()}
        writer.allow_float32()
        free_unsorted(writer.tape)
        return writer.tape, {name: writer.lasting(output) for name, output in outputs.items()}
    finally:
        writer.restore()
