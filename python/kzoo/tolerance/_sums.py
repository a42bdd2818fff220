"""The rules of operators that add many terms: reductions, scans, products and convolutions.

The order of the additions is the kernel's own, so the error allowed is that of the worst usual
order, which is one term after another.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable

import torch
from torch import Tensor

from ._numbers import HALVES, U32, binade, half_ulp, pieces, roundoff, working_roundoff
from ._operators import as_list, convert, invoke, name_of, tf32_setting
from ._tape import Call, Rule, Step, View

# A kernel must split a sum that is longer than these, since one chain would lose too much: the
# first limits the chain whose random errors are allowed, and the second that whose bias is.
_LONGEST_CHAIN = 1 << 20
_LONGEST_BIASED_CHAIN = 1 << 16
_SHORTEST_BIASED_CHAIN = 16
_TF32 = 2.0**-10  # the largest relative error of a factor that is truncated to TF32
_SMALL = 1 << 18  # elements that are not worth saving memory on


def spread(step: Step, count: float, multiplies: bool) -> tuple[float, float, float]:
    """The σ of a sum as multiples of |sum| and of ‖terms‖₂, and a relative bias."""
    of_sum = of_terms = working_roundoff(step.dtype) * math.sqrt(min(count, _LONGEST_CHAIN)) / 2
    bias = 0.0
    if multiplies and (step.narrow or step.tf32):
        # Tensor cores truncate each product to the accumulator's last places, and then the sum.
        chain = min(count, _LONGEST_CHAIN)
        bias = U32 * chain / 4
        of_terms += U32 * chain / 16
    if multiplies and step.tf32 and not step.narrow:
        bias += _TF32
        of_terms += _TF32
    if multiplies and step.stored:
        of_terms += roundoff(step.stored)  # partial sums, and factors that were scaled first
    return of_sum, of_terms, bias


def _chain_bias(terms: Tensor, dims: list[int], u: float) -> Tensor:
    """What one chain of additions loses when its roundings do not cancel, as with tied terms, or
    with many that are too small to count. The accumulator rounds each term to its own last place,
    and it spends nearly all of its time in the last three binades."""
    total = terms.sum(dims, keepdim=True)
    share = min(1.0, _LONGEST_BIASED_CHAIN * total.numel() / terms.numel())
    place = binade(total * share).mul_(2 * u).clamp_(min=1e-300)
    bias = torch.zeros_like(total)
    rounded = torch.empty_like(terms)
    for weight in (0.75, 0.5, 0.25):
        torch.div(terms, place, out=rounded).round_().mul_(place).sub_(terms)
        bias.add_(rounded.sum(dims, keepdim=True).abs_(), alpha=weight)
        place /= 2
    return bias


def _reduction_bias(call: Call, u: float) -> Tensor:
    terms = call["self"]
    return _chain_bias(terms, call.arguments.get("dim") or list(range(terms.dim())), u)


def _scan_bias(call: Call, u: float) -> Tensor:
    terms, dim = call["self"], call["dim"]
    place = binade(terms.cumsum(dim)).mul_(2 * u).clamp_(min=1e-300)
    bias = (terms / place).round_().mul_(place).sub_(terms).cumsum_(dim).abs_()
    return bias.mul_(1.5 * min(1.0, _LONGEST_BIASED_CHAIN / terms.shape[dim]))


def _product_bias(left: Tensor, right: Tensor, u: float) -> Tensor:
    """The relative bias, from a few of the product's elements."""
    left = left[(0,) * (left.dim() - 2)] if left.dim() > 1 else left[None]
    right = right[(0,) * (right.dim() - 2)].T if right.dim() > 1 else right[None]
    rows, columns = (x[:: -(-len(x) // min(4, len(x)))] for x in (left, right))
    terms = rows[:, None] * columns[None]
    size = terms.sum(2, keepdim=True).abs_() + torch.linalg.vector_norm(terms, dim=2, keepdim=True)
    return (_chain_bias(terms, [2], u) / size).nan_to_num_(0, 0, 0).square_().mean().sqrt_()


@dataclass(frozen=True)
class _Sum:
    """An operator whose results are sums of its arguments' elements, or of products of them. On
    squared arguments it therefore gives the sums of the squared terms."""

    count: Callable[[Call, int], Any]  # the number of terms in an element of the nth output
    averages: bool = False
    factors: tuple[str, ...] = ()  # the arguments that tensor cores could multiply
    start: str = ""  # the argument that is added to the products
    bias: Callable[[Call, float], Tensor] | None = None
    scans: bool = False
    relative: bool = False  # a running product, whose roundings are all relative to the result

    def __call__(self, call: Call) -> list[Tensor | None]:
        step, memo = call.step, call.step.memo
        if "dtype" in call.arguments and isinstance(call["self"], Tensor):
            call.arguments["self"] = call["self"].double()  # integers may be summed as floats
        if "results" in memo:
            results = [y if y is None else y.clone() for y in memo["results"]]
        else:
            results = [y if y is None else y.contiguous() for y in as_list(call.run())]
        if "sigmas" not in memo:
            memo["sigmas"] = self._sigmas(call, results)
            size = sum(y.numel() for y in results if y is not None)
            if not step.disturbed and size <= max(_SMALL, sum(v.count for v in step.reads()) // 2):
                memo["results"] = [y if y is None else y.clone() for y in results]
        if call.noise:
            for y, (sigma, bias) in zip(results, memo["sigmas"]):
                if sigma is None or y is None:
                    continue
                if self.scans and y.dim():  # each element inherits the errors of those before it
                    y.addcmul_(sigma, call.noise.draw(y.nansum(call["dim"], keepdim=True)))
                else:
                    call.noise.shift(y, sigma)
                if bias:
                    y.mul_(1 + bias * call.noise.sign())
        return results

    def _sigmas(self, call: Call, results: list[Any]) -> list[tuple[Tensor | None, float]]:
        step = call.step
        small = torch.float64 if step.dtype == torch.float64 else torch.float32
        norms = self._norms(call, results, small)
        found: list[tuple[Tensor | None, float]] = []
        for index, (y, norm) in enumerate(zip(results, norms)):
            if y is None or not y.numel() or not step.outputs[index]:
                found.append((None, 0.0))
            else:
                found.append(self._sigma(call, index, y, norm))
        in_float32 = step.dtype == torch.float32 and not step.tf32
        on_gpu = any(view.buffer.device.type == "cuda" for view in step.reads())
        # A reference may have turned TF32 off for itself alone, and then it would be on again now.
        if not (self.factors and in_float32 and on_gpu and tf32_setting(step.operator)):
            _add_hidden_errors(call, results, norms, found)
        return found

    def _norms(self, call: Call, results: list[Any], dtype: torch.dtype) -> list[Any]:
        if self.relative:
            return [results[0].abs().to(dtype)]
        squared = convert(call.arguments, Tensor, lambda x: x * x if x.is_floating_point() else x)
        squared.update({k: abs(squared[k]) ** 2 for k in ("alpha", "beta") if k in squared})
        sums = as_list(invoke(call.step.operator, squared))
        del squared
        if self.averages:
            sums[0] /= call.arguments.get("divisor_override") or max(self.count(call, 0), 1)
        return [x if x is None else x.abs_().sqrt_().to(dtype).contiguous() for x in sums]

    def _sigma(self, call: Call, index: int, y: Tensor, norm: Tensor) -> tuple[Tensor, float]:
        step, count = call.step, self.count(call, index)
        u = working_roundoff(step.dtype)
        sigma = y.to(norm.dtype, copy=True).abs_()
        if isinstance(count, Tensor):
            sigma.add_(norm).mul_(count.clamp(1, _LONGEST_CHAIN).sqrt_().mul_(u / 2))
            return sigma.nan_to_num_(0, 0, 0), 0.0
        of_sum, of_terms, bias = spread(step, count, bool(self.factors))
        sigma.mul_(of_sum).add_(norm, alpha=of_terms)
        if count >= _SHORTEST_BIASED_CHAIN and self.bias:
            lost = self.bias(call, u).reshape(y.shape) / (count if self.averages else 1)
            torch.maximum(sigma, lost.to(sigma.dtype), out=sigma)
        elif count >= _SHORTEST_BIASED_CHAIN and len(self.factors) == 2 and not bias:
            share = _product_bias(call[self.factors[0]], call[self.factors[1]], u)
            sigma.mul_((share / of_sum).clamp_(min=1))
        start = call.arguments.get(self.start)
        if start is not None and step.dtype in HALVES and call.arguments.get("beta", 1):
            # Libraries round the product to its type, and add the bias in another kernel.
            start = start.view(-1, *[1] * (y.dim() - 2)) if self.start == "bias" else start
            product = y.to(norm.dtype).sub_(start.to(norm.dtype) * call.arguments.get("beta", 1))
            sigma.hypot_(product.mul_(roundoff(step.dtype)))
        return sigma.nan_to_num_(0, 0, 0), bias


def _add_hidden_errors(
    call: Call, results: list[Any], norms: list[Any], sigmas: list[tuple[Tensor | None, float]]
) -> None:
    """Runs PyTorch's own kernel, and raises σ if that is less accurate than a plain sum. It may
    keep partial sums in 16 bits, or convolve by a transform."""
    step = call.step
    narrow = dict(call.arguments)
    for name, view in step.arguments.items():
        if isinstance(view, View):
            narrow[name] = narrow[name].to(view.dtype)
        elif name in ("dtype", "out_dtype"):
            narrow[name] = view
    written = as_list(invoke(step.operator, narrow))
    if step.disturbed:
        tensors = {k: x for k, x in narrow.items() if isinstance(x, Tensor)}
        results = as_list(call.run(**{k: x.to(call[k].dtype) for k, x in tensors.items()}))
    for got, y, norm, (sigma, bias) in zip(written, results, norms, sigmas):
        if sigma is None:
            continue
        sums = y.new_zeros(2)
        for got_, y_, norm_, sigma_ in pieces(got, y, norm, sigma):
            excess = (got_ - y_).abs_().sub_(half_ulp(y_, got.dtype)).clamp_(min=0)
            excess.sub_(torch.finfo(torch.float32).tiny).clamp_(min=0)
            size = y_.abs()
            ratios = torch.stack([excess / (sigma_ + bias * size), excess / (size + norm_)])
            sums += ratios.nan_to_num_(0, 0, 0).square_().sum(1)
        over_sigma, relative = (sums / y.numel()).sqrt_().tolist()
        if over_sigma > 1 + 2 / math.sqrt(y.numel()):
            for y_, norm_, sigma_ in pieces(y, norm, sigma):
                hidden = (y_.abs() + norm_).mul_(3.5 * relative).nan_to_num_(0, 0, 0)
                sigma_.hypot_(hidden.to(sigma.dtype))
            name = name_of(step.operator)
            call.remarks.add(f"σ was widened to the errors of PyTorch's own {name}")


def _output(call: Call, index: int = 0) -> View:
    view = call.step.outputs[index]
    assert view
    return view


def _reduced(call: Call, _: int) -> float:
    return float(call["self"].numel() / max(_output(call).count, 1))


def _scanned(call: Call, _: int) -> Any:
    return call["self"].shape[call["dim"]] if call["self"].dim() else 1


def _window(dimensions: int) -> Callable[[Call, int], float]:
    def count(call: Call, _: int) -> float:
        size = call["kernel_size"]
        return float(math.prod(size) if len(size) == dimensions else size[0] ** dimensions)

    return count


def _convolved(call: Call, index: int) -> float:
    """For the result, or for the gradients of the input, the weight and the bias."""
    weight, backward = call["weight"], "grad_output" in call.arguments
    if index == 0:
        count = weight.numel() / max(_output(call).shape[1], 1)
        return float(count / math.prod(call["stride"]) if call["transposed"] != backward else count)
    summed = call["input"] if call["transposed"] and index == 1 else call["grad_output"]
    return float(summed.numel() / max(summed.shape[1], 1))


def _counted(call: Call, _: int) -> Tensor:
    """Where indices decide how many terms meet, the operator counts them on ones."""
    ones = convert(
        call.arguments, Tensor, lambda x: torch.ones_like(x) if x.is_floating_point() else x
    )
    ones.update({"alpha": 1} if "alpha" in ones else {})
    return invoke(call.step.operator, ones)


def _resampled(call: Call, _: int) -> float:
    """A weight comes from a coordinate, and so is as wrong as a sum of its square of terms."""
    return float(max(call["grad_output"].shape[2:] + _output(call).shape[2:]) ** 2)


def _product(left: str, right: str, start: str = "") -> _Sum:
    return _Sum(lambda call, _: call[left].shape[-1], factors=(left, right), start=start)


_SCATTERS = """index_add scatter_add embedding_dense_backward col2im unfold_backward
    max_pool2d_with_indices_backward max_pool3d_with_indices_backward adaptive_max_pool2d_backward
    adaptive_max_pool3d_backward reflection_pad1d_backward reflection_pad2d_backward
    reflection_pad3d_backward replication_pad1d_backward replication_pad2d_backward
    replication_pad3d_backward upsample_nearest1d_backward upsample_nearest2d_backward
    upsample_nearest3d_backward _upsample_nearest_exact1d_backward
    _upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward
    avg_pool2d_backward avg_pool3d_backward
    _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward trace"""
_RESAMPLERS = """upsample_linear1d_backward upsample_bilinear2d_backward
    upsample_trilinear3d_backward upsample_bicubic2d_backward"""
_CONVOLUTION = ("input", "weight", "grad_output")

_SUMS = {
    "sum": _Sum(_reduced, bias=_reduction_bias),
    "nansum": _Sum(_reduced),
    "mean": _Sum(_reduced, averages=True, bias=_reduction_bias),
    "prod": _Sum(_reduced, relative=True),
    "cumsum": _Sum(_scanned, bias=_scan_bias, scans=True),
    "cumprod": _Sum(_scanned, scans=True, relative=True),
    "avg_pool2d": _Sum(_window(2), averages=True),
    "avg_pool3d": _Sum(_window(3), averages=True),
    "_adaptive_avg_pool2d": _Sum(_reduced, averages=True),
    "_adaptive_avg_pool3d": _Sum(_reduced, averages=True),
    "dot": _product("self", "tensor"),
    "mv": _product("self", "vec"),
    "mm": _product("self", "mat2"),
    "bmm": _product("self", "mat2"),
    "addmv": _product("mat", "vec", "self"),
    "addmm": _product("mat1", "mat2", "self"),
    "baddbmm": _product("batch1", "batch2", "self"),
    "convolution": _Sum(_convolved, factors=_CONVOLUTION, start="bias"),
    "convolution_backward": _Sum(_convolved, factors=_CONVOLUTION),
    **dict.fromkeys(_SCATTERS.split(), _Sum(_counted)),
    **dict.fromkeys(_RESAMPLERS.split(), _Sum(_resampled)),
}

RULES = {name: Rule(evaluate, sums=True) for name, evaluate in _SUMS.items()}
SCATTERED_SUM = Rule(_Sum(_counted), sums=True)
PRODUCTS = frozenset(name for name, kind in _SUMS.items() if kind.factors)
