"""Formulas open an operator into simpler ones, whose errors are known.

A user's rule is such a formula. Most of the others are PyTorch's own decompositions. Those that
are written here allow for another right way to compute the operator, or have no decomposition.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Callable, TypeVar

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from . import _bags
from ._numbers import is_inexact
from ._operators import is_composite, name_of, tensors_in
from ._rules import rule_of

Formula = Callable[..., Any]
_F = TypeVar("_F", bound=Formula)

registered_rules: dict[Any, Formula] = {}


def rule(operator: Any) -> Callable[[_F], _F]:
    """Registers a function that computes `operator` with plain PyTorch operators, from the same
    arguments. The operator is then allowed the rounding errors of that function.

    @rule(torch.ops.mine.softplus)
    def softplus(x):
        return x.float().exp().log1p().to(x.dtype)
    """
    operator = getattr(operator, "_opoverload", operator)  # from torch.library.custom_op
    if not isinstance(operator, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        raise TypeError(f"a rule is for an operator, such as torch.ops.aten.erf, not {operator!r}")

    def register(formula: _F) -> _F:
        registered_rules[operator] = formula
        return formula

    return register


def _softmax(x: Tensor, dim: int, _: bool) -> Tensor:
    x = x * 1.0  # kernels scale by log₂e before they subtract the maximum, which rounds
    top = x.amax(dim, keepdim=True)
    weights = (x - top).exp()
    # exp(x - logsumexp(x)) rounds a number as large as the maximum, which scales the whole row.
    # That way is of no use for a row that a mask has made huge, so such a row stays sharp.
    top = top.clamp(-4096, 4096)
    return weights / (weights.sum(dim, keepdim=True) * (1 + (top * 1.0 - top)))


def _softmax_backward(grad: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    """FlashAttention gets the mean by another route, from its own rounded output. So its error
    does not cancel that of the gradient where one key has all the weight."""
    size = grad.abs().mean(dim, keepdim=True) * (y * y).sum(dim, keepdim=True).sqrt()
    size = size.clamp(max=torch.finfo(dtype).max).to(dtype) if dtype.itemsize == 2 else 3 * size
    weighted = grad * y
    return weighted - y * (weighted.sum(dim, keepdim=True) + (size * 1.0 - size))


def _log_softmax(x: Tensor, dim: int, _: bool) -> Tensor:
    return x - _logsumexp(x, [dim], True)


def _logsumexp(x: Tensor, dim: list[int], keepdim: bool = False) -> Tensor:
    top = x.amax(dim, keepdim=True).nan_to_num(0, 0, 0)
    result = top + (x - top).exp().sum(dim, keepdim=True).log()
    return result if keepdim else result.squeeze(tuple(dim))


def _var_mean(
    x: Tensor, dim: list[int] | None = None, *, correction: Any = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    dims = tuple(dim or range(x.dim()))
    mean = x.mean(dims, keepdim=True)
    centred = x - mean
    count = x.numel() // max(mean.numel(), 1) - (1 if correction is None else correction)
    variance = (centred * centred).sum(dims, keepdim=True) / max(count, 0)
    # Welford's running mean is rounded at each step, which costs one rounding of this size.
    drift = mean.abs() * variance.sqrt()
    variance = (variance + drift - drift).clamp(min=0)
    return (variance, mean) if keepdim else (variance.squeeze(dims), mean.squeeze(dims))


def _std_mean(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    variance, mean = _var_mean(*args, **kwargs)
    return variance.sqrt(), mean


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    """With exp(x) - 1, as most kernels have it, and not expm1."""
    return torch.where(x > 0, x * scale, ((x * input_scale).exp() - 1) * (alpha * scale))


def _gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x * 0.5 * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh())
    return x * 0.5 * (1 + (x * math.sqrt(0.5)).erf())


def _addbmm(c: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(c, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


def _logcumsumexp(x: Tensor, dim: int) -> Tensor:
    """By doubling, so that each prefix is scaled by its own maximum."""
    x, reach = torch.atleast_1d(x).movedim(dim, 0), 1
    while reach < len(x):
        x = torch.cat([x[:reach], torch.logaddexp(x[reach:], x[:-reach])])
        reach *= 2
    # A kernel that takes one term after another rounds its running result at each of them.
    terms = torch.arange(len(x), device=x.device).view(-1, *[1] * (x.dim() - 1))
    size = (x.abs() + 1).nan_to_num(0, 0, 0) * (terms.sqrt() / 2)
    size = size.nan_to_num()  # a mask's least float would overflow
    return (x + (size * 1.0 - size)).movedim(0, dim)


def _scaled_mm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Any = None, *_: Any
) -> Tensor:
    product = a.float() @ b.float() * scale_a * scale_b
    return product if bias is None else product + bias


def _complex_product(a: Any, b: Any) -> Tensor:
    def parts(z: Any) -> tuple[Any, Any]:
        if not isinstance(z, Tensor):
            return z.real, z.imag
        if not z.is_complex():
            return z, 0.0
        real, imaginary = torch.view_as_real(z.conj() if z.is_conj() else z).unbind(-1)
        return real, -imaginary if z.is_conj() else imaginary

    (p, q), (r, s) = parts(a), parts(b)
    return torch.complex(p * r - q * s, p * s + q * r)


def _complex_sum(z: Tensor, *args: Any, dtype: Any = None) -> Tensor:
    z = z.to(dtype or z.dtype).clone()  # which resolves a lazy conjugate
    return torch.complex(*(part.sum(*args) for part in torch.view_as_real(z).unbind(-1)))


def _divide_and_round(a: Tensor, b: Any, *, rounding_mode: str = "floor") -> Tensor:
    return (a / b).floor() if rounding_mode == "floor" else (a / b).trunc()


_FORMULAS: dict[str, Formula] = {
    "_softmax": _softmax,
    "_softmax_backward_data": _softmax_backward,
    "_log_softmax": _log_softmax,
    "logsumexp": _logsumexp,
    "var_mean": _var_mean,
    "std_mean": _std_mean,
    "var": lambda *args, **kwargs: _var_mean(*args, **kwargs)[0],
    "std": lambda *args, **kwargs: _std_mean(*args, **kwargs)[0],
    "elu": _elu,
    "gelu": _gelu,
    "silu": lambda x: x * x.sigmoid(),
    "polar": lambda size, angle: torch.complex(size * angle.cos(), size * angle.sin()),
    "floor_divide": _divide_and_round,
    "argsort": lambda x, **options: x.sort(**options).indices,
    "addbmm": _addbmm,
    "logcumsumexp": _logcumsumexp,
    "_cdist_forward": lambda a, b, p, _: (a[..., None, :] - b[..., None, :, :]).norm(p, -1),
    "_scaled_mm": _scaled_mm,
    **_bags.FORMULAS,
}
_SCALED: dict[str, Formula] = {
    "add": lambda a, b, alpha: a + b * alpha,
    "sub": lambda a, b, alpha: a - b * alpha,
    "rsub": lambda a, b, alpha: b - a * alpha,
}


def registered(operator: Any) -> Formula | None:
    return registered_rules.get(operator) or registered_rules.get(operator.overloadpacket)


def built_in(operator: Any, arguments: Mapping[str, Any]) -> Formula | None:
    """None if the operator has a rule of its own, or needs none, or nothing is known about it."""
    name, tensors = name_of(operator), tensors_in(arguments.values())
    types = {x.dtype for x in tensors}
    if not any(map(is_inexact, types)) or not tensors[0].numel():
        return None
    if name in _SCALED and arguments["alpha"] != 1:
        return _SCALED[name]
    if name == "div" and arguments.get("rounding_mode"):
        return _divide_and_round
    if name == "scatter_reduce" and arguments["reduce"] == "mean":
        return _bags.scattered_mean
    if name in ("mul", "sum") and any(dtype.is_complex for dtype in types):
        return _complex_product if name == "mul" else _complex_sum
    if name in ("mm", "bmm") and "out_dtype" in arguments:
        return lambda a, b, _: a.float() @ b.float()
    if name in _FORMULAS or rule_of(name, arguments, {torch.float32}):
        return _FORMULAS.get(name)
    composite = operator.decompose if is_composite(operator) else None
    formula: Formula | None = decomposition_table.get(operator, composite)
    return formula
