"""Triton's kernels and torch.compile's functions cannot be pickled, so the worker wraps anew."""

from __future__ import annotations

import contextlib
import inspect
import linecache
import sys
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any

import torch

from ..ops.function import FunctionOp


def is_instance(thing: object, module: str, name: str) -> bool:
    """Imports nothing: if the module is not loaded, there are no such objects."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def cells_of(function: Any) -> dict[str, Any]:
    """What it closes over. A variable that has no value yet is left out."""
    cells = {}
    if isinstance(function, FunctionType):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):
                cells[name] = cell.cell_contents
    return cells


def unwrapped(function: Any) -> Any:
    """An op is called as its function is."""
    return function.function if isinstance(function, FunctionOp) else function


def reduce(thing: Any, sources: dict[str, list[str]]) -> tuple[Any, ...] | None:
    if isinstance(thing, FunctionOp):
        return unwrapped, (thing.function,)
    if is_instance(thing, "triton.runtime.interpreter", "InterpretedFunction"):
        return make_triton, (type(thing), thing.fn, thing.kwargs, thing.pre_run_hooks)
    if is_instance(thing, "triton.runtime.jit", "JITCallable") or is_instance(
        thing, "triton.runtime.jit", "JITFunction"
    ):
        keep_source(thing, sources)
        names = list(inspect.signature(type(thing).__init__).parameters)[2:]
        known = vars(thing)
        options = {n: known[k] for n in names for k in (n, f"_{n}") if k in known}
        return make_triton, (type(thing), thing.fn, options, known.get("pre_run_hooks", []))
    if is_compiled(thing):
        context = context_of(thing)
        inner = thing._orig_mod if hasattr(thing, "_orig_mod") else thing._torchdynamo_orig_callable
        if not context.callback:
            return torch.compiler.disable, (inner,)
        return make_compiled, (inner, backend_of(context), options_of(context))
    return None


def is_setting(thing: object) -> bool:
    """Of a kernel, and so part of its source."""
    return is_instance(thing, "triton", "Config") or is_instance(
        thing, "triton.language", "constexpr"
    )


# ---- Triton ----


def make_triton(kind: Any, function: Any, options: Mapping[str, Any], hooks: list[Any]) -> Any:
    kernel = kind(function, **options)
    for hook in hooks:
        kernel.add_pre_run_hook(hook)
    return kernel


def keep_source(kernel: Any, sources: dict[str, list[str]]) -> None:
    """The file may have been edited since the kernel read its lines."""
    file = kernel.fn.__code__.co_filename
    lines = sources.setdefault(file, list(linecache.getlines(file, kernel.fn.__globals__)))
    if hasattr(kernel, "raw_src"):
        first = kernel.starting_line_number - 1
        end = first + len(kernel.raw_src)
        if lines[first:end] != kernel.raw_src:
            lines += ["\n"] * (end + 1 - len(lines))
            lines[first : end + 1] = [*kernel.raw_src, "pass\n"]


def triton_modules(function: FunctionType) -> dict[str, ModuleType]:
    return {
        name: value
        for name, value in function.__globals__.items()
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "triton"
    }


# ---- torch.compile ----


def context_of(thing: Any) -> Any:
    if is_instance(thing, "torch._dynamo.eval_frame", "OptimizedModule"):
        return thing.dynamo_ctx
    if isinstance(thing, FunctionType) and "_torchdynamo_orig_callable" in vars(thing):
        for value in cells_of(thing).values():
            if is_instance(value, "torch._dynamo.eval_frame", "_TorchDynamoContext"):
                return value
    return None


def is_compiled(thing: object) -> bool:
    return context_of(thing) is not None


def backend_of(context: Any) -> Any:
    """The attribute that leads to it has had two names."""
    backend = context.callback
    while not type(backend).__name__.startswith("_TorchCompile"):
        known = getattr(backend, "__dict__", {})
        inner = known.get("_torchdynamo_orig_backend") or known.get("_torchdynamo_orig_callable")
        if inner is None:
            break
        backend = inner
    return backend


def options_of(context: Any) -> dict[str, Any]:
    return {"nopython": getattr(context, "fullgraph", False), "dynamic": context._dynamic}


def settings_of(compiled: Any) -> object:
    context = context_of(compiled)
    backend = backend_of(context)
    names = "compiler_name", "config"
    return [getattr(backend, name, None) for name in names], options_of(context)


def make_compiled(inner: Callable[..., Any], backend: Any, options: Mapping[str, Any]) -> Any:
    return torch._dynamo.optimize(backend, **options)(inner)
