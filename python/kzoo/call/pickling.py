"""Sends functions to the worker as the caller has them.

Installed code goes by name. The user's own goes by value, with the globals that it uses, so that
what is checked is neither an older nor a newer state of its file.
"""

from __future__ import annotations

import ctypes
import functools
import hashlib
import importlib
import importlib.util
import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import torch

from .._sources import is_users_file
from . import operators, wrappers
from .payload import Code

PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
PLAIN_VALUES = (bool, int, float, str, bytes, type(None), torch.dtype)
CACHED = type(functools.cache(len))


def file_of(module: object) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def is_users(module: object) -> bool:
    """Whether it is written in Python and not installed. A notebook's __main__ has no file."""
    name, file = getattr(module, "__name__", ""), file_of(module)
    if not isinstance(module, ModuleType) or name.partition(".")[0] in ("torch", "triton"):
        return False
    if not file:
        folders = list(vars(module).get("__path__", ()))
        return name == "__main__" or any(is_users_file(f"{f}/__init__.py") for f in folders)
    return name == "__main__" or (file.endswith(".py") and is_users_file(file))


def is_users_extension(module: object) -> bool:
    """Such as load_inline makes, which no import would find."""
    file = file_of(module)
    return file.endswith(tuple(EXTENSION_SUFFIXES)) and is_users_file(file)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def is_plain(value: object) -> bool:
    if isinstance(value, (tuple, list)):
        return all(map(is_plain, value))
    return isinstance(value, PLAIN_VALUES)


# ---- What the worker calls to put things together again ----


def make_module(name: str) -> ModuleType:
    """It gets the attributes that some function names. Any other comes from its file."""

    def from_file(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return getattr(importlib.import_module(name), attribute)

    module = ModuleType(name)
    vars(module)["__getattr__"] = from_file
    return module


def fill_module(module: ModuleType, attributes: Mapping[str, Any]) -> ModuleType:
    vars(module).update(attributes)
    return module


@functools.cache
def load_extension(name: str, file: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_library(kind: Any, path: str, functions: Mapping[str, tuple[Any, Any]]) -> Any:
    library = kind(path)
    for name, (argtypes, restype) in functions.items():
        getattr(library, name).restype = restype
        if argtypes is not None:
            getattr(library, name).argtypes = argtypes
    return library


def make_cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class Made:
    """Is unpickled as `function(*arguments)`."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reduced


# ---- Sending ----


class Sender(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles one thing after another, and notes what they are made of.

    `number` gives the number that stands for a tensor. Without `by_value`, whatever can be imported
    goes by name.
    """

    def __init__(self, number: Callable[[Any], int], by_value: bool) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.number, self.by_value = number, by_value
        self.modules: list[Any] = []  # PyTorch's, each before its children
        self.files: list[str] = []  # the user's
        self.digest = hashlib.sha256()
        self.sources: dict[str, list[str]] = {}
        self.operators: dict[str, Sequence[str]] = {}
        self.extensions: dict[str, ModuleType] = {}
        self.holds_arrays = False  # NumPy's or CuPy's
        self.last: object = None

    def code(self) -> Code:
        return Code(self.file.getvalue(), self.sources, self.operators)

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) in PLAIN_TENSORS and is_strided(thing):
            attributes = {k: v for k, v in vars(thing).items() if is_plain(v)}
            return self.number(thing), attributes
        return None

    def reducer_override(self, thing: Any) -> Any:
        self.last = thing
        if isinstance(thing, torch.nn.Module):
            self.modules.append(thing)
        self.holds_arrays |= type(thing).__name__ == "ndarray"
        reduced = wrappers.reduce(thing, self.sources) or operators.reduce(thing, self.operators)
        if reduced:
            if wrappers.is_compiled(thing):
                self.note(wrappers.settings_of(thing))
            return reduced
        if isinstance(thing, CodeType):  # cloudpickle would drop the name of its file
            return marshal.loads, (marshal.dumps(thing),)
        if isinstance(thing, (FunctionType, type)):
            return self.reduce_definition(thing)
        if isinstance(thing, MethodType) and self.is_inherited(thing):
            return getattr, (thing.__self__, thing.__name__)
        if isinstance(thing, CACHED) and self.is_sent(inspect.getmodule(thing)):
            return make_cached, (thing.__wrapped__, thing.cache_parameters())
        if isinstance(thing, ModuleType):
            return self.reduce_module(thing)
        if isinstance(thing, BuiltinFunctionType):
            self.note(getattr(thing, "__qualname__", ""))
            owner = self.extension_of(thing)
            return (getattr, (owner, thing.__name__)) if owner else NotImplemented
        if isinstance(thing, ctypes.CDLL):
            functions = {k: v for k, v in vars(thing).items() if isinstance(v, thing._FuncPtr)}
            types = {name: (f.argtypes, f.restype) for name, f in functions.items()}
            self.note_file(thing._name)
            return load_library, (type(thing), thing._name, types)
        if wrappers.is_setting(thing):
            self.note(str(thing))
        return NotImplemented

    def is_sent(self, module: object) -> bool:
        return is_users(module) and (self.by_value or getattr(module, "__name__", "") == "__main__")

    def is_inherited(self, method: Any) -> bool:
        """From installed code, as `apply` is. cloudpickle would send a class method by value."""
        is_named = getattr(method.__self__, getattr(method, "__name__", ""), None) == method
        return (
            isinstance(method.__self__, type)
            and is_named
            and not is_users(inspect.getmodule(method))
        )

    def note(self, *facts: object) -> None:
        self.digest.update(repr(facts).encode(errors="replace"))

    def note_file(self, file: str) -> None:
        if file and Path(file).is_file() and is_users_file(file):
            self.files.append(file)
            self.digest.update(Path(file).read_bytes())

    def extension_of(self, function: Any) -> ModuleType | None:
        name = getattr(function, "__module__", None) or ""
        module = self.extensions.get(name) or sys.modules.get(name)
        return module if is_users_extension(module) else None

    def reduce_module(self, module: ModuleType) -> Any:
        if is_users_extension(module):
            self.extensions[module.__name__] = module
            self.note_file(file_of(module))
            return load_extension, (module.__name__, file_of(module))
        if self.is_sent(module):
            return make_module, (module.__name__,)
        self.note_file(file_of(module))
        if sys.modules.get(module.__name__) is module:  # cloudpickle knows no subclass
            return importlib.import_module, (module.__name__,)
        return NotImplemented

    def reduce_definition(self, thing: Any) -> Any:
        module = sys.modules.get(thing.__module__)
        lent = self.is_sent(module) and (
            thing.__module__ not in cloudpickle.list_registry_pickle_by_value()
        )
        if lent:
            cloudpickle.register_pickle_by_value(module)
        try:
            reduced = super().reducer_override(thing)
        finally:
            if lent:
                cloudpickle.unregister_pickle_by_value(module)
        if reduced is NotImplemented:
            package = sys.modules.get(str(thing.__module__).partition(".")[0])
            if getattr(package, "__name__", "") not in ("kzoo", "cloudpickle", "builtins"):
                version = getattr(package, "__dict__", {}).get("__version__")
                self.note(thing.__module__, thing.__qualname__, str(version))
                self.note_file(file_of(module))
        elif isinstance(thing, FunctionType):
            self.complete_function(thing, reduced[2][1])
        elif len(reduced) > 2:
            self.note(
                sorted(
                    (k, repr(v)) for k, v in vars(thing).items() if is_plain(v) and k[:2] != "__"
                )
            )
            reduced[2][0].pop("_backward_cls", None)  # an autograd.Function makes its own
            # With its tracking number, the worker would reuse the class of an earlier call.
            reduced = (reduced[0], (*reduced[1][:-2], None, reduced[1][-1]), *reduced[2:])
        return reduced

    def complete_function(self, function: FunctionType, slots: dict[str, Any]) -> None:
        """`slots` is the part of cloudpickle's state that holds the globals."""
        codes = list(codes_in(function.__code__))
        names = sorted({name for code in codes for name in code.co_names})
        used, cells = slots["__globals__"], wrappers.cells_of(function)
        for code in codes:
            constants = [c for c in code.co_consts if is_plain(c)]
            sets = [sorted(map(repr, c)) for c in code.co_consts if isinstance(c, frozenset)]
            self.note(code.co_code, code.co_names, constants, sets)
        values = {**used, **cells, **(function.__kwdefaults__ or {}), "": function.__defaults__}
        self.note(sorted((k, repr(v)) for k, v in values.items() if is_plain(v)))
        file = function.__code__.co_filename
        if is_users_file(file):
            self.files.append(file)
            linecache.checkcache(file)
            self.sources.setdefault(file, list(linecache.getlines(file, function.__globals__)))
        home = sys.modules.get(function.__globals__.get("__name__", ""))
        if home and vars(home) is function.__globals__ and file_of(home) and not is_users(home):
            # It is a library's own, as a decorator's wrapper is, and so are its globals.
            used.update({name: Made(getattr, home, name) for name in used})
        # Triton looks for its own modules among a kernel's globals, whether they are used or not.
        used.update(wrappers.triton_modules(function))
        modules = [value for value in values.values() if isinstance(value, ModuleType)]
        needed = [self.with_attributes(m, names, ()) for m in modules if self.is_sent(m)]
        needed += operators.named_by(function, names, self.operators)
        # The state holds this list only to have its members unpickled.
        slots["_cloudpickle_submodules"] = [*slots["_cloudpickle_submodules"], *needed]

    def with_attributes(self, module: Any, names: Sequence[str], outer: tuple[Any, ...]) -> Made:
        attributes = {name: vars(module)[name] for name in names if name in vars(module)}
        self.note([(name, value) for name, value in attributes.items() if is_plain(value)])
        for name, value in attributes.items():
            if self.is_sent(value) and value not in (*outer, module):
                attributes[name] = self.with_attributes(value, names, (*outer, module))
        return Made(fill_module, module, attributes)


def is_strided(tensor: Any) -> bool:
    """Whether its values are the elements of its memory, where its strides say."""
    special = tensor.is_nested or tensor.is_quantized or tensor.is_meta
    return tensor.layout == torch.strided and not (special or tensor.is_conj() or tensor.is_neg())


# ---- Receiving ----


def prepare(code: Code) -> None:
    """Entries with no time of modification stay, whatever happens to their files."""
    for file, lines in code.sources.items():
        if lines:
            linecache.cache[file] = (sum(map(len, lines)), None, list(lines), file)


class Receiver(pickle.Unpickler):
    """Each makes new functions, classes and modules, which share nothing with another's."""

    def __init__(self, code: Code, tensor: Callable[[int], Any]) -> None:
        super().__init__(io.BytesIO(code.pickled))
        self.tensor = tensor

    def persistent_load(self, identity: Any) -> Any:
        number, attributes = identity
        tensor = self.tensor(number)
        vars(tensor).update(attributes)
        return tensor
