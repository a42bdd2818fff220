"""Gives the worker the operators that were added to torch.ops, and the user's rules for them."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

import torch

from .._sources import is_users_file
from ..tolerance import registered_rules
from .wrappers import cells_of

Wanted = dict[str, Sequence[str]]

# In the worker, for this call. A second definition would be another operator, with no rule.
redefined: set[str] = set()


def definitions() -> Mapping[str, Any]:
    """Those of torch.library.custom_op, by names such as "mine::add"."""
    known: Mapping[str, Any] = torch._library.custom_ops.OPDEFS
    return known


def find(*path: str) -> Any:
    return functools.reduce(getattr, path, torch.ops)


def exists(name: str) -> bool:
    return bool(torch._C._jit_get_schemas_for_operator(name))


def is_users(definition: Any) -> bool:
    code = getattr(inspect.unwrap(definition._init_fn), "__code__", None)
    return code is None or is_users_file(code.co_filename)


def redefine(name: str, schema: str, kernels: Mapping[str | None, Any]) -> Any:
    if name in redefined:
        return definitions()[name]
    redefined.add(name)
    written = [
        argument.name
        for argument in torch._C.parse_schema(name + schema).arguments
        if argument.alias_info and argument.alias_info.is_write
    ]
    (device, first), *others = kernels.items()
    definition = torch.library.custom_op(
        name, first, mutates_args=written, device_types=device, schema=schema
    )
    for device, kernel in others:
        definition.register_kernel(device, kernel)
    return definition


def complete(definition: Any, parts: tuple[Any, Any, Any]) -> None:
    """These may refer to the operator, so they come after it."""
    fake, backward, setup = parts
    if fake:
        definition.register_fake(fake)
    if backward:
        definition.register_autograd(backward, setup_context=setup)


def kernel_in(wrapper: Any) -> Any:
    wrapper = getattr(wrapper, "__wrapped__", wrapper)
    return cells_of(wrapper).get("fn", wrapper)


def find_after(definition: object, *path: str) -> Any:
    return find(*path)


def find_definition(name: str) -> Any:
    return definitions()[name]


def reduce(thing: Any, wanted: Wanted) -> tuple[Any, ...] | None:
    if isinstance(thing, torch._library.custom_ops.CustomOpDef):
        if not is_users(thing):
            wanted[thing._qualname] = [thing._init_fn.__module__]
            return find_definition, (thing._qualname,)
        kernels = {device: kernel_in(kernel) for device, kernel in thing._backend_fns.items()}
        parts = thing._abstract_fn, thing._backward_fn, thing._setup_context_fn
        return redefine, (thing._qualname, thing._schema, kernels), parts, None, None, complete
    if isinstance(thing, torch._ops.OpOverload):
        return getattr, (thing.overloadpacket, thing._overloadname)
    if isinstance(thing, torch._ops.OpOverloadPacket):
        name = thing._qualified_op_name
        return find_after, (require(name, [], wanted), *name.split("::"))
    if isinstance(thing, torch._ops._OpNamespace):
        return find, (thing.name,)
    return None


def require(name: str, modules: Sequence[str], wanted: Wanted) -> Any:
    """Gives the operator's definition, to be pickled, or notes the modules that may register it."""
    if name in definitions():
        return definitions()[name]
    if not name.startswith(("aten::", "prims::")):
        namespace = name.partition("::")[0]
        wanted[name] = [*wanted.get(name, ()), *modules, *({namespace} & set(sys.modules))]
    return None


def named_by(function: FunctionType, names: Sequence[str], wanted: Wanted) -> list[Any]:
    """The definitions behind each `torch.ops.NAMESPACE.NAME` that a function may hold."""
    spaces = [name for name in names if name in vars(torch.ops)] if "ops" in names else []
    spaces += [
        value.name
        for name in names
        if isinstance(value := function.__globals__.get(name), torch._ops._OpNamespace)
    ]
    found = [f"{space}::{name}" for space in spaces for name in names if exists(f"{space}::{name}")]
    if not found:
        return []
    imported = {v.__name__ for v in function.__globals__.values() if isinstance(v, ModuleType)}
    inner = [name for name in sys.modules if name.partition(".")[0] in imported - {"torch"}]
    return [
        require(name, [*sorted(imported), *inner, function.__module__], wanted) for name in found
    ]


def register(wanted: Mapping[str, Sequence[str]], libraries: Sequence[str]) -> bool:
    """In the worker. Says whether it had to load anything, which it can never unload."""
    missing = [name for name in wanted if not exists(name)]
    for library in libraries if missing else ():
        torch.ops.load_library(library)
    for name in missing:
        for module in wanted[name]:
            if not exists(name) and module != "__main__":
                importlib.import_module(module)
        if not exists(name):
            raise TypeError(
                f"the worker cannot find the operator {name}; define it with "
                "torch.library.custom_op, or in a module that the calling function's file imports"
            )
    return bool(missing)


def forget() -> None:
    redefined.clear()
    registered_rules.clear()


def add_rules(rules: Mapping[Any, Any]) -> None:
    registered_rules.update(rules)
