"""Reads a Booster's features, labels and weights from tensors, arrays, lists and data frames."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from ._operators import check_tensor


def as_array(name: str, values: Any) -> Any:
    """What is masked, or missing in a data frame, becomes NaN."""
    import numpy

    if values is None:
        raise TypeError(f"{name} must be a tensor or an array, not None")
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse, and must be dense: call its toarray()")
    try:
        array = numpy.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} does not make an array: {error}") from None
    if array.dtype.kind in "SU" and isinstance(values, (list, tuple)):
        boxed = numpy.asarray(values, dtype=object)  # NumPy would spell a NaN out, as a label
        if not all(isinstance(each, (str, bytes)) for each in boxed.flat):
            return boxed
    if numpy.ma.is_masked(values):
        return numpy.where(values.mask, numpy.nan, array.astype(object))
    if array.dtype == "O" and hasattr(values, "isna"):
        return numpy.where(values.isna(), numpy.nan, array)
    return array


def as_floats(name: str, values: Any, device: Any, shape: Any) -> Tensor:
    """A tensor stays where it is. Anything else goes through NumPy, to the device."""
    if not isinstance(values, Tensor):
        array = as_array(name, values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
        try:
            array = array.astype("float32")
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} must hold real numbers: {error}") from None
        values = torch.from_numpy(array).to(device)
    if values.is_complex():
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    check_tensor(name, values, (values.dtype,), shape)
    return values.detach().float()


def as_rows(name: str, values: Any, features: Tensor, least: float = -math.inf) -> Tensor:
    """One finite number for each row of X."""
    floats = as_floats(name, values, features.device, features.shape[1:])
    check_tensor(name, floats, (torch.float32,), None, features.device)
    good = floats.isfinite() & (floats >= least)
    if not good.all():
        at, rule = int(good.byte().argmin()), "finite" + (" and not negative" if least == 0 else "")
        raise ValueError(f"{name}[{at}] is {floats[at].item()}, and must be {rule}")
    return floats


def as_labels(y: Any) -> Any:
    """A tensor or an array. A table of one column stands for that column."""
    labels = y.detach() if isinstance(y, Tensor) else as_array("y", y)
    return labels[:, 0] if labels.shape[1:] == (1,) else labels


def is_floating(labels: Any) -> bool:
    if isinstance(labels, Tensor):
        return bool(labels.is_floating_point())
    if labels.dtype == "O":  # as a column of a table of mixed types is
        kinds = set(map(type, labels.flat))
        are_real = all(issubclass(kind, Real) for kind in kinds)
        return are_real and not all(issubclass(kind, Integral) for kind in kinds)
    return bool(labels.dtype.kind == "f")


def number_classes(labels: Any) -> tuple[Any, Any]:
    """The classes in order, and the number of each row's class."""
    if isinstance(labels, Tensor):
        classes, numbers = labels.unique(return_inverse=True)
        return classes, numbers
    import numpy

    try:
        classes, numbers = numpy.unique(labels, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"y must hold labels of one type, with none missing: {error}") from None
    native = classes.dtype.newbyteorder("=") if classes.dtype.kind in "iuf" else classes.dtype
    return classes.astype(native), numbers.reshape(labels.shape)


def column_names(X: Any) -> list[Any]:
    """Those of a data frame."""
    return [] if isinstance(X, Tensor) else list(getattr(X, "columns", ()))


def check_names(names: list[Any], fitted: list[Any]) -> None:
    """A frame that was made from an array has numbers for names, which match any strings."""
    for got, wanted in zip(names, fitted):
        if got != wanted and (got in fitted or (isinstance(got, str) and isinstance(wanted, str))):
            raise ValueError(f"X has the column {got!r} where it had {wanted!r} in fit")


def for_numpy(values: Any) -> Any:
    """A tensor becomes an array, in float32 if NumPy lacks its type. Anything else stays."""
    if not isinstance(values, Tensor):
        return values
    is_known = values.dtype in (torch.float16, torch.float64) or not values.is_floating_point()
    return (values if is_known else values.float()).numpy(force=True)
