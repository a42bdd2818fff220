"""The two functions that users call. PyTorch is imported only once they do."""

from __future__ import annotations

import importlib.util
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Optional

from .._variant import PRECISIONS
from .result import Result, Unverified, Wrong

Precision = Literal["f32", "tf32", "storage"]
Domain = tuple[Optional[float], Optional[float]]


@dataclass(frozen=True)
class Options:
    timed: bool
    backward: bool
    precision: str
    fixed: Collection[str]
    domains: Mapping[str, Domain]
    overwrites: Collection[str]
    name: str | None
    db: str | os.PathLike[str] | None
    label: str
    timeout: float


def run(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
    options: Options,
) -> Result:
    __tracebackhide__ = True
    for role, function in ("kernel", kernel), ("reference", reference):
        if not callable(function):
            raise TypeError(f"the {role} is a {type(function).__name__}, which cannot be called")
    if options.precision not in PRECISIONS:
        choices = ", ".join(PRECISIONS)
        raise ValueError(f"`precision` is {options.precision!r}, and must be one of {choices}")
    if not (isinstance(options.timeout, (int, float)) and options.timeout > 0):
        raise ValueError(f"`timeout` is {options.timeout!r}, and must be a number of seconds")
    if options.db is not None and not os.fspath(options.db):
        raise ValueError("`db` is empty, and must name a file")
    if isinstance(options.fixed, str):
        options = replace(options, fixed=[options.fixed])
    if isinstance(options.overwrites, str):
        options = replace(options, overwrites=[options.overwrites])
    for module in "torch", "cloudpickle":
        if importlib.util.find_spec(module) is None:
            raise ImportError(f"kzoo.check and kzoo.bench need {module}: pip install {module}")
    from . import packing, session

    try:
        result = session.run(packing.pack(kernel, reference, arguments, keywords, options), options)
    except ValueError as error:
        complaint = str(error).rpartition("\nTypeError: ")[2]
        for name in "atol", "rtol":
            if name in keywords and re.search(rf"keyword argument.*{name}|\b{name}=", complaint):
                raise TypeError(
                    f"the reference takes no `{name}`, and kzoo needs none, since it derives the "
                    "tolerance from the reference; to declare a lower precision, give `precision`"
                ) from None
        raise
    if result.status == "pass":
        return result
    raise (Unverified if result.status in ("skip", "unverified") else Wrong)(result)


def check(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    /,
    *arguments: Any,
    backward: bool = False,
    precision: Precision = "f32",
    fixed: Collection[str] = (),
    domains: Mapping[str, Domain] | None = None,
    overwrites: Collection[str] = (),
    name: str | None = None,
    db: str | os.PathLike[str] | None = None,
    label: str = "default",
    timeout: float = 60,
    keywords: Mapping[str, Any] | None = None,
    **others: Any,
) -> Result:
    """Verifies `kernel(*arguments, **others)` against the reference, which is written in PyTorch.

    It returns only a pass. Otherwise it raises kzoo.Wrong, or kzoo.Unverified if the case could not
    have shown a fault. Both functions run in a worker process, on copies of the tensors.

    backward   checks the gradients too
    precision  declares a lower one: "tf32", or "storage" for intermediates in the tensors' type
    fixed      names the arguments that keep their values when kzoo tries new inputs, or "weights"
    domains    gives the range that the kernel may assume of an argument, as in {"x": (0, None)}
    overwrites names the arguments that the kernel may destroy, though the reference does not
    name       "OP" or "OP/VARIANT", in place of the functions' names
    db, label  store the result in that database, under that label
    timeout    is the seconds that one launch may take
    keywords   passes on those whose names are among the above
    """
    __tracebackhide__ = True
    options = Options(
        False, backward, precision, fixed, domains or {}, overwrites, name, db, label, timeout
    )
    return run(kernel, reference, arguments, {**others, **(keywords or {})}, options)


def bench(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    /,
    *arguments: Any,
    backward: bool = False,
    precision: Precision = "f32",
    fixed: Collection[str] = (),
    domains: Mapping[str, Domain] | None = None,
    overwrites: Collection[str] = (),
    name: str | None = None,
    db: str | os.PathLike[str] | None = None,
    label: str = "default",
    timeout: float = 60,
    keywords: Mapping[str, Any] | None = None,
    **others: Any,
) -> Result:
    """As `check`, and then times the kernel and the reference with a cold cache.

    The result has `median_us`, `reference.median_us` and `speedup`.
    """
    __tracebackhide__ = True
    options = Options(
        True, backward, precision, fixed, domains or {}, overwrites, name, db, label, timeout
    )
    return run(kernel, reference, arguments, {**others, **(keywords or {})}, options)
