"""Runs a reference as it is written, and records its operators on a tape."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from typing import Any, Callable

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from . import _formulas, _rules, _sums
from ._errors import CannotJudge
from ._numbers import HALVES, is_inexact, pieces, real_type, roundoff, wide_type
from ._tape import Buffer, Choice, Reference, Rule, Step, Tape, View, as_list, convert, invoke

Reader = Callable[[Tape, View], float]

_UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted"}
_UNINITIALISED |= {"new_empty", "new_empty_strided"}
_ALIASES = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set_", "resize_"}
_CASTS = {"_to_copy": "self", "clone": "self", "lift_fresh_copy": "self", "copy_": "src"}
_CHOOSERS = {"argmax", "argmin", "max", "min", "topk", "sort", "kthvalue", "median"}
_ON_COMPLEX = {"add", "sub", "full", "fill", "scalar_tensor"}
_STATISTICS = ("running_mean", "running_var")  # batch norm's schemas do not say that it writes them
_BASIC = {"add", "sub", "rsub", "mul", "div", "full", "full_like", "new_full", "fill"}
_BASIC |= {"scalar_tensor", "arange"}


def _name(operator: Any) -> str:
    """The name under which ATen's operators are listed. Those of other libraries have none."""
    return str(operator.overloadpacket.__name__) if operator.namespace == "aten" else ""


def _written(operator: Any) -> list[str]:
    return [a.name for a in operator._schema.arguments if a.alias_info and a.alias_info.is_write]


@functools.cache
def _is_composite(operator: Any) -> bool:
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    return (
        operator.namespace != "prim"
        and bool(operator.has_kernel_for_dispatch_key(key))
        and (torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key))
    )


@functools.cache
def _functional(operator: Any) -> Any:
    """The operator that returns what this one writes in place or to `out`, if there is one."""
    if not _written(operator):
        return operator
    packet = getattr(torch.ops.aten, _name(operator).removesuffix("_") or "?", None)
    wanted = [(a.name, str(a.type)) for a in operator._schema.arguments if not a.is_out]
    for overload in packet.overloads() if packet else ():
        other = getattr(packet, overload)
        given = other._schema.arguments
        same = [(a.name, str(a.type)) for a in given[: len(wanted)]] == wanted
        if same and not _written(other) and all(a.kwarg_only for a in given[len(wanted) :]):
            return other
    return None


def _bind(operator: Any, args: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    schema = operator._schema.arguments
    named = {a.name: a.default_value for a in schema if a.has_default_value()}
    # The defaults of enumerations are plain numbers here, which the operators do not take back.
    named = {k: v for k, v in named.items() if k not in ("dtype", "layout", "memory_format")}
    return {**named, **{a.name: value for a, value in zip(schema, args)}, **kwargs}


def _tensors(values: Any) -> list[Tensor]:
    return [x for value in values for x in as_list(value) if isinstance(x, Tensor)]


def _is_random(operator: Any, arguments: Mapping[str, Any]) -> bool:
    if torch.Tag.nondeterministic_seeded not in operator.tags and "dropout_p" not in arguments:
        return False
    off = arguments.get("train") is False or arguments.get("training") is False
    return not off and arguments.get("dropout_p") != 0


def _allows_tf32(name: str) -> str:
    """The setting under which PyTorch computes this operator in TF32 on a GPU, if it is on."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    if name.startswith("convolution"):
        on = cudnn.conv.fp32_precision == "tf32" if hasattr(cudnn, "conv") else cudnn.allow_tf32
        return "torch.backends.cudnn.allow_tf32" if on and cudnn.enabled else ""
    on = matmul.fp32_precision == "tf32" if hasattr(cudnn, "conv") else matmul.allow_tf32
    return "torch.backends.cuda.matmul.allow_tf32" if on else ""


def _flat(tensor: Tensor) -> Tensor:
    """All of a tensor's storage."""
    flat = torch.empty(0, dtype=real_type(tensor.dtype), device=tensor.device)
    return flat.set_(tensor.untyped_storage())


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, tf32: bool, stored: torch.dtype | None, reader: Reader | None) -> None:
        super().__init__()
        self.tape = Tape()
        self.tf32, self.stored, self.reader = tf32, stored, reader
        self.buffers: dict[StorageWeakRef, Buffer] = {}
        self.overwritten: dict[Buffer, Tensor] = {}
        self.opened: list[Any] = []
        self.read_floats = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch's own guard would import its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.handle(operator, args, kwargs or {})

    # ---- Buffers ----

    def view(self, tensor: Tensor, fresh: bool = False) -> View:
        """A storage that no operator has made holds data from outside, unless it is `fresh`."""
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise CannotJudge("the reference uses a sparse, nested or quantized tensor")
        storage, dtype = tensor.untyped_storage(), real_type(tensor.dtype)
        buffer = self.buffers.get(key := StorageWeakRef(storage))
        if buffer is None:
            buffer = self.buffers[key] = Buffer(dtype, tensor.device, 0, dtype)
            if not fresh and storage.nbytes():
                buffer.initial, buffer.constant = _flat(tensor), not is_inexact(dtype)
        buffer.size = max(buffer.size, storage.nbytes() // buffer.dtype.itemsize)
        layout = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
        return View(buffer, tensor.dtype, *layout, tensor.is_conj())

    def protect(self, tensor: Tensor) -> None:
        """Keeps the values of a tensor from outside, before an operator writes into it."""
        buffer = self.view(tensor).buffer
        if buffer.initial is not None and buffer not in self.overwritten:
            self.overwritten[buffer], buffer.initial = buffer.initial, buffer.initial.clone()

    def restore(self) -> None:
        for buffer, flat in self.overwritten.items():
            flat.copy_(buffer.initial)

    # ---- Operators ----

    def handle(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = _name(operator)
        users = _formulas.USERS.get(operator) or _formulas.USERS.get(operator.overloadpacket)
        if operator in self.opened:
            users = None
        if not users and _is_composite(operator):
            with self:
                return operator.decompose(*args, **kwargs)
        if operator.namespace == "prims" and not operator.is_view:
            with self:
                return operator.prim_impl(*args, **kwargs)
        if name == "_local_scalar_dense":
            return self.read(args[0], operator(*args))
        if operator.is_view or name in _ALIASES or torch.Tag.inplace_view in operator.tags:
            for tensor in _tensors(args):
                self.view(tensor)  # a buffer has the type under which it is first seen
            return operator(*args, **kwargs)
        if name in _UNINITIALISED:
            self.view(result := operator(*args, **kwargs), fresh=True)
            return result
        arguments = _bind(operator, args, kwargs)
        targets = _tensors(arguments.get(key) for key in _written(operator))
        for tensor in targets + _tensors(arguments.get(key) for key in _STATISTICS):
            self.protect(tensor)
        run = functools.partial(operator, *args, **kwargs)
        if name in _CASTS:
            source, result = self.view(arguments[_CASTS[name]]), run()
            self.cast(source, result, bool(targets), arguments[_CASTS[name]])
            return result
        return self.compute(operator, arguments, targets, run, users)

    def compute(
        self, operator: Any, arguments: dict[str, Any], targets: list[Tensor], run: Any, users: Any
    ) -> Any:
        pure = _functional(operator)
        if pure is not None and pure is not operator:
            arguments = {
                k: arguments[k] for k in (a.name for a in pure._schema.arguments) if k in arguments
            }
            if pure not in self.opened:
                users = (
                    users or _formulas.USERS.get(pure) or _formulas.USERS.get(pure.overloadpacket)
                )
        name, tensors = _name(pure or operator), _tensors(arguments.values())
        floats = any(is_inexact(x.dtype) for x in tensors)
        is_complex = any(x.is_complex() for x in tensors)
        is_random = _is_random(operator, arguments)
        formula = users
        if not formula and floats and not is_random and (pure or operator) not in self.opened:
            formula = _formulas.own_formula(name, arguments, is_complex)
            if not formula and not _rules.rule_of(name, arguments, integers=False):
                formula = _formulas.decomposition(pure or operator)
        if formula and (users or any(x.numel() for x in tensors[:1])):
            return self.open(operator, pure, formula, arguments, targets, run, widen=not users)

        if torch.Tag.dynamic_output_shape in operator.tags:
            views = convert(arguments, Tensor, functools.partial(self.fixed, name))
        else:
            views = convert(arguments, Tensor, self.view)
        before = (
            convert(arguments, Tensor, torch.clone)
            if targets and name in _BASIC and all(self.view(x).buffer.constant for x in tensors)
            else arguments
        )
        result = run()
        made = targets or as_list(result)
        outputs = [self.view(x, fresh=True) if isinstance(x, Tensor) else None for x in made]
        if not any(view and view.count for view in outputs):
            return result
        integers = not floats and not any(is_inexact(view.dtype) for view in outputs if view)
        rule: Rule | str | None = _rules.rule_of(name, arguments, integers) if pure else None
        if (
            is_complex
            and name not in _ON_COMPLEX
            and (name == "abs" or not (isinstance(rule, Rule) and rule.selects))
        ):
            rule = None
        if is_random:
            rule = f"the reference is random: it calls {operator}"
        elif rule is None:
            rule = f"the reference calls {operator}, which has no rule; kzoo.rule registers one"
            rule += f" (it is part of {self.opened[0]})" if self.opened else ""
        step = Step(pure, rule, views, outputs, overwrites=bool(targets))
        if name in _BASIC and not integers and self.is_constant(step):
            wide = convert(before, Tensor, lambda x: x.to(wide_type(step.dtype)))
            if any(a.name == "dtype" for a in pure._schema.arguments):
                wide["dtype"] = wide_type(step.dtype)
            step.exact = torch.equal(invoke(pure, wide), made[0].to(wide_type(step.dtype)))
        if name in _sums.PRODUCTS or "attention" in name:
            self.choose_tf32(step, name)
        self.append(step)
        if name in _CHOOSERS:
            self.note_choice(step)
        return result

    def fixed(self, name: str, tensor: Tensor) -> View:
        """What decides a shape keeps the values that it has now, as the tape's shapes are fixed."""
        view = self.view(tensor)
        if name in ("index", "masked_select"):
            decides = tensor.dtype in (torch.bool, torch.uint8)
        else:
            decides = name == "nonzero" or not is_inexact(tensor.dtype)
        return self.view(tensor.clone()) if decides and view.buffer.varies else view

    @staticmethod
    def is_constant(step: Step) -> bool:
        return all(
            view.buffer.constant and not (view.buffer.varies and is_inexact(view.dtype))
            for view in step.reads()
        )

    def cast(self, source: View, result: Tensor, overwrites: bool, values: Tensor) -> None:
        target = self.view(result, fresh=True)
        if not target.count:
            return
        step = Step(
            None, _rules.cast_rule(source, target.dtype), {"self": source}, [target], overwrites
        )
        assert isinstance(step.rule, Rule)
        if step.rule.rounds and self.is_constant(step) and not result.is_complex():
            step.exact = bool((result.double() == values.to(result.device).double()).all())
        self.append(step)
        choice = source.buffer.choice
        same = (source.shape, source.stride, source.offset) == (
            target.shape,
            target.stride,
            target.offset,
        )
        if (
            choice
            and same
            and source.buffer.size == target.buffer.size == target.count
            and not is_inexact(target.dtype)
        ):
            target.buffer.choice = choice

    def append(self, step: Step) -> None:
        reads = [view.buffer for view in step.reads()]
        grains = [buffer.grain for buffer in reads if is_inexact(buffer.grain)]
        rounds = isinstance(step.rule, str) or (step.rule.rounds and not step.exact)
        step.disturbed = any(buffer.varies for buffer in reads)
        step.narrow = bool(grains) and all(grain.itemsize <= 2 for grain in grains)
        step.stored = self.stored
        for view in filter(None, step.outputs):
            buffer, grain = view.buffer, view.buffer.dtype
            if step.rule is _rules.COPY and grains and not step.overwrites and is_inexact(grain):
                grain = max(grain, grains[0], key=roundoff)
            elif (
                step.rule is _rules.COPY
                and reads[0].dtype.itemsize == 1
                and grain == torch.float32
                and not step.overwrites
            ):
                grain = torch.bfloat16
            buffer.grain, buffer.choice = grain, None
            buffer.constant &= all(other.constant for other in reads)
            buffer.varies |= step.disturbed or rounds
            if real_type(view.dtype) != buffer.dtype:
                step.rule = "the reference writes into a tensor through a view of another type"
        if step.rule is _rules.UNORDERED and step.outputs[1]:
            step.outputs[1].buffer.varies = True
        self.tape.steps.append(step)

    def choose_tf32(self, step: Step, name: str) -> None:
        if step.dtype != torch.float32:
            return
        on_gpu = any(view.buffer.device.type == "cuda" for view in step.reads())
        setting = _allows_tf32(name) if on_gpu and name in _sums.PRODUCTS else ""
        step.tf32 = self.tf32 or bool(setting)
        if setting and not self.tf32:
            self.tape.remarks.add(f"TF32 is allowed, because {setting} is on")

    def note_choice(self, step: Step) -> None:
        """Keeps a copy of the values among which indices were chosen. It is computed only if the
        indices turn out to be an output."""
        indices, among = step.outputs[-1], step.arguments["self"]
        if not indices or not indices.buffer.varies or "other" in step.arguments:
            return
        if (
            indices.dtype != torch.int64
            or not among.shape
            or (len(step.outputs) == 1 and "keepdim" not in step.arguments)
        ):
            return
        stride = torch.empty(among.shape, device="meta").stride()
        buffer = Buffer(among.dtype, among.buffer.device, among.count, among.dtype)
        copy = View(buffer, among.dtype, among.shape, stride, 0)
        self.append(Step(None, _rules.COPY, {"self": among}, [copy]))
        if step.overwrites and indices.buffer.size != indices.count:
            return
        indices.buffer.choice = Choice(copy, step.arguments.get("dim"), indices)

    def read(self, tensor: Tensor, value: Any) -> Any:
        """Integers and conditions are taken as written. A float is that of the present run."""
        view = self.view(tensor)
        if not tensor.is_floating_point() or self.opened:
            return value
        self.read_floats = True
        if not view.buffer.varies:
            return value
        self.tape.leaks = True
        return self.reader(self.tape, view) if self.reader else value

    # ---- Formulas ----

    def open(
        self,
        operator: Any,
        pure: Any,
        formula: Any,
        arguments: dict[str, Any],
        targets: list[Tensor],
        run: Any,
        widen: bool,
    ) -> Any:
        """Records a formula in place of an operator, but returns what the operator gives."""
        changed = [
            k for k in (*_STATISTICS, *([] if pure else _written(operator))) if k in arguments
        ]
        if changed:  # the formula writes into these, so the operator gets copies
            copies = convert({k: arguments[k] for k in changed}, Tensor, torch.clone)
            run = functools.partial(invoke, pure or operator, {**arguments, **copies})
        first = len(self.tape.steps)
        self.opened.append(pure or operator)
        try:
            with self:
                wide = convert(
                    {k: v for k, v in arguments.items() if k not in changed},
                    Tensor,
                    lambda x: x.float() if widen and x.dtype in HALVES else x,
                )
                opened = as_list(invoke(pure or operator, {**arguments, **wide}, formula))
                del wide
        finally:
            self.opened.pop()
        inner = self.tape.steps[first:]
        result = run()
        if changed and targets and pure:
            for target, value in zip(targets, as_list(result)):
                target.resize_(value.shape).copy_(value)
            result = tuple(targets)
        made = targets if targets and pure else as_list(result)
        for real, ours in zip(made, opened):
            if not isinstance(real, Tensor) or not real.numel() or ours is None:
                continue
            if ours.numel() != real.numel():
                raise CannotJudge(
                    f"the rule of {operator} gives the shape {list(ours.shape)}, where the operator gives {list(real.shape)}"
                )
            with self:
                ours = ours.reshape(real.shape)
            if widen and real.dtype in HALVES and _rounds_inside(real, ours):
                # Of a norm, which also returns its statistics, only those go through memory.
                most = (
                    made[0].numel()
                    if "norm" in _name(operator)
                    and len(made) > 1
                    and "backward" not in _name(operator)
                    else sys.maxsize
                )
                for step in inner:
                    if all(view.count < most for view in step.outputs if view):
                        step.stored = real.dtype
            self.cast(self.view(ours), real, bool(targets and pure), ours)
        return result


def _rounds_inside(real: Tensor, opened: Tensor) -> bool:
    """Whether PyTorch's kernel did more than compute in float32 and round once."""
    if real.numel() < 64:  # too few to tell by counting
        return bool((real != opened.to(real.dtype)).any())
    differing = sum((a != b.to(a.dtype)).sum() for a, b in pieces(real, opened))
    return bool(differing > real.numel() / 16)


class _Escapes(TorchFunctionMode):  # type: ignore[misc]
    """Refuses the ways out of PyTorch that call no operator, since no noise could follow them."""

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in ("numpy", "__array__", "__dlpack__", "tolist") and is_inexact(args[0].dtype):
            buffer = self.recorder.buffers.get(StorageWeakRef(args[0].untyped_storage()))
            if name != "tolist" or (buffer and buffer.varies):
                raise CannotJudge(
                    f"the reference takes values out of PyTorch with {name}(), so their rounding errors are unknown"
                )
            self.recorder.read_floats = True
        return function(*args, **(kwargs or {}))


def copies_of(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """With the same strides. An input that is given twice is copied once."""
    made: dict[Any, Tensor] = {}
    copies = {}
    for name, x in inputs.items():
        key = (x.data_ptr(), x.dtype, x.shape, x.stride()) if x.numel() else name
        if key not in made:
            span = 1 + sum((n - 1) * s for n, s in zip(x.shape, x.stride())) if x.numel() else 0
            flat = x.detach().as_strided((span,), (1,)).clone()
            made[key] = (
                flat.as_strided(x.shape, x.stride()).detach().requires_grad_(x.requires_grad)
            )
        copies[name] = made[key]
    return copies


def record(
    reference: Reference, inputs: Mapping[str, Tensor], precision: str, reader: Reader | None = None
) -> tuple[Tape, dict[str, Tensor]]:
    """Gives the tape, and the outputs as the reference computed them. Neither the inputs nor any
    tensor that the reference closes over is left changed."""
    halves = [x.dtype for x in inputs.values() if x.dtype in HALVES]
    stored = max(halves, key=roundoff) if halves and precision == "storage" else None
    recorder = _Recorder(precision == "tf32", stored, reader)
    if (
        "torch._dynamo" in sys.modules
    ):  # the reference may be compiled, and the recorder must not be
        reference = torch.compiler.disable(reference)
        recorder.handle = torch.compiler.disable(recorder.handle)  # type: ignore[method-assign]
    copies = copies_of(inputs)
    given = {recorder.view(x).buffer: x for x in copies.values()}
    try:
        with _Escapes(recorder), recorder:
            outputs = dict(reference(dict(copies)))
        for name, output in outputs.items():
            if not isinstance(output, Tensor):
                raise TypeError(
                    f"the reference's output {name} is a {type(output).__name__}, not a tensor"
                )
            if output.is_complex():
                raise CannotJudge(f"the output {name} is complex; return torch.view_as_real of it")
            view = recorder.tape.outputs[name] = recorder.view(output)
            made_in_python = (
                view.buffer.initial is not None
                and view.buffer not in given
                and view.buffer not in recorder.overwritten
            )
            if (
                recorder.read_floats
                and made_in_python
                and is_inexact(view.dtype)
                and not recorder.tape.leaks
            ):
                raise CannotJudge(
                    f"the reference computes {name} in Python, so its rounding errors are unknown"
                )
            outputs[name] = (
                output.detach().clone() if view.buffer in recorder.overwritten else output.detach()
            )
    finally:
        recorder.restore()
        recorder.__dict__.pop("handle", None)
    return recorder.tape, outputs
