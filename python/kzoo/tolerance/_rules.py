"""The rule of each operator that is not opened into simpler ones."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from . import _attention, _sums, _ties
from ._numbers import is_inexact, is_quantised, roundoff, underflow, wide_type, working_roundoff
from ._operators import convert, invoke
from ._tape import Call, Rule, View


def _plain(call: Call) -> Any:
    return call.run()


def _arithmetic(call: Call) -> Any:
    """Integers alone would be promoted to float32."""
    wide = convert(call.arguments, Tensor, lambda x: x if is_inexact(x.dtype) else x.double())
    return invoke(call.step.operator, wide)


def _library(call: Call) -> Any:
    """A library reduces or scales its argument first, which moves it by a rounding."""
    x = call["self"]
    if call.noise and isinstance(x, Tensor):
        x = x.to(torch.float64, copy=True, memory_format=torch.contiguous_format)
        call.arguments["self"] = call.noise.scale(x, working_roundoff(call.step.dtype))
    return _arithmetic(call)


def _decaying(call: Call) -> Any:
    """An exponential reaches the subnormal numbers on ordinary inputs, and may then give zero."""
    y = _library(call).contiguous()
    if call.noise and call.step.dtype != torch.float64:
        call.noise.underflow(y, underflow(torch.float32))
    return y


def _same(call: Call) -> Any:
    return call["self"]


def _fill(call: Call) -> Any:
    """On the device, so that nothing waits for a copy."""
    (view,) = filter(None, call.step.outputs)
    dtype = view.dtype if call.step.exact else torch.float64
    return torch.full((), call["value"], dtype=wide_type(dtype), device=view.buffer.device)


def _quantise(call: Call) -> Any:
    x, dtype = call["self"], call.step.dtype
    if call.noise and dtype != torch.bool:  # a disturbance must not wrap around
        info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        if dtype.is_floating_point or call.step.memo.get("fits", False):
            x = x.clamp(float(info.min), float(info.max))
    elif not dtype.is_floating_point and dtype != torch.bool and call.step.disturbed:
        info = torch.iinfo(dtype)
        call.step.memo["fits"] = bool(((x > info.min - 1.0) & (x < info.max + 1.0)).all())
    return x.to(dtype)


def _indexed(call: Call) -> Any:
    return _within_range(call).run()


def _within_range(call: Call) -> Call:
    """An index that was computed from a disturbed number may have left its range, which on a GPU
    would end the process."""
    if not call.noise or not call.step.disturbed:
        return call
    a = call.arguments
    if "weight" in a:
        a["indices"] = a["indices"].clamp(0, len(a["weight"]) - 1)
    elif "indices" in a:
        dim, a["indices"] = 0, list(a["indices"])
        for place, index in enumerate(a["indices"]):
            if index is not None and index.dtype in (torch.bool, torch.uint8):
                dim += index.dim() - 1
            elif index is not None:
                a["indices"][place] = index.clamp(-a["self"].shape[dim], a["self"].shape[dim] - 1)
            dim += 1
    elif a["self"].dim():
        size = a["self"].shape[a["dim"]] if "dim" in a else a["self"].numel()
        a["index"] = a["index"].clamp(0, size - 1)
    return call


def _scattered(call: Call) -> Any:
    return _sums.SCATTERED_SUM.evaluate(_within_range(call))


def _transform(call: Call) -> Any:
    """Each stage of a Fourier transform spreads its errors evenly over the whole result."""
    y, dims = call.run().contiguous(), call["dim"]
    if call.noise and dims:
        stages = math.log2(math.prod(max(y.shape[d], call["self"].shape[d]) for d in dims)) + 1
        sigma = y.abs().square_().mean(dims, keepdim=True).sqrt_()
        sigma *= roundoff(call.step.dtype) * math.sqrt(stages)
        parts, sigma = (torch.view_as_real(y), sigma[..., None]) if y.is_complex() else (y, sigma)
        parts.addcmul_(call.noise.draw(parts), sigma)
    return y


EXACT = Rule(_plain, rounds=False, selects=True)
JUMP = Rule(_plain, rounds=False, smooth=False)
COPY = Rule(_same, rounds=False, selects=True)
UNORDERED = Rule(_ties.unordered, rounds=False, smooth=False, selects=True)
FILL = Rule(_fill)
KINK = Rule(_plain, rounds=False, smooth=False, selects=True)
_INDEXED = Rule(_indexed, rounds=False, selects=True)
_SCATTERED = Rule(_scattered, sums=True)
_NARROW = Rule(_same)
_QUANTISE = Rule(_quantise, rounds=False, smooth=False)

_GROUPS = {
    EXACT: """cat stack flip roll repeat tril triu where masked_fill masked_scatter masked_select
        neg abs complex conj_physical _conj_physical constant_pad_nd reflection_pad1d
        reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
        slice_scatter select_scatter diagonal_scatter as_strided_scatter slice_backward
        select_backward diagonal_backward diag_embed block_diag pixel_shuffle pixel_unshuffle
        channel_shuffle im2col upsample_nearest1d upsample_nearest2d upsample_nearest3d
        _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d nan_to_num
        eye
        max_unpool2d max_unpool3d index_fill""",
    KINK: """relu clamp clamp_min clamp_max hardtanh maximum minimum fmax fmin max min amax amin
        aminmax cummax cummin median nanmedian sort argmax argmin max_pool2d_with_indices
        max_pool3d_with_indices adaptive_max_pool2d adaptive_max_pool3d""",
    JUMP: """eq ne lt le gt ge isnan isinf isposinf isneginf signbit sign sgn copysign round floor
        ceil trunc frac threshold threshold_backward hardtanh_backward hardshrink
        hardshrink_backward heaviside any all
        logical_and logical_or logical_xor logical_not nonzero count_nonzero bucketize searchsorted
        isin histc frexp""",
    _INDEXED: """index _unsafe_index index_select gather embedding take scatter index_copy
        index_put _unsafe_index_put _index_put_impl""",
    _SCATTERED: "index_add scatter_add",
    UNORDERED: "topk",
    Rule(_transform, sums=True): "_fft_r2c _fft_c2r _fft_c2c",
    Rule(_arithmetic): "add sub rsub mul",
    Rule(_plain): "arange",
    Rule(_plain, excess=1): "linspace",
    # A GPU's fast forms of these are within two units in the last place.
    Rule(_arithmetic, excess=1): "div reciprocal sqrt rsqrt hypot",
    Rule(_arithmetic, smooth=False): "remainder fmod",
    Rule(_library, excess=2): "log log2 log10 log1p sin cos atan asinh pow",
    Rule(_decaying, excess=2, smooth=False): "exp exp2 sigmoid erfc",
    Rule(_library, excess=2, smooth=False): """expm1 tanh erf erfinv tan sinh cosh asin
        acos acosh atanh atan2""",
    Rule(_library, excess=8, smooth=False): """lgamma digamma i0 special_i0e special_i1 special_i1e
        special_erfcx special_ndtri special_log_ndtr""",
}
_RULES = {
    **_sums.RULES,
    **_attention.RULES,
    **{name: rule for rule, names in _GROUPS.items() for name in names.split()},
}


def copies(rule: Rule) -> bool:
    """It passes a NaN on in any right kernel, which a maximum does not."""
    return (rule.selects and rule.smooth) or rule in (FILL, _NARROW)


def quantises(rule: Rule) -> bool:
    return rule is _QUANTISE


def cast_rule(source: View, to: torch.dtype) -> Rule:
    if to == source.dtype:
        return COPY
    if is_quantised(to):
        return _QUANTISE if is_inexact(source.dtype) else COPY
    fits = is_inexact(source.dtype) and roundoff(to) <= roundoff(source.buffer.grain)
    return COPY if fits else _NARROW


def rule_of(name: str, arguments: Mapping[str, Any], types: set[torch.dtype]) -> Rule | None:
    """For an operator that takes and gives tensors of these types. One on integers alone is exact,
    whichever it is."""
    if name == "sort" and not arguments.get("stable"):
        return UNORDERED
    if name in ("kthvalue", "median", "nanmedian") and "dim" in arguments:
        return UNORDERED
    rule = _RULES.get(name)
    if any(dtype.is_complex for dtype in types) and not name.startswith("_fft"):
        part_by_part = name in ("add", "sub") or (rule and rule.selects and name != "abs")
        return rule if part_by_part and not arguments.get("accumulate") else None
    if not any(map(is_inexact, types)):
        if rule in (_INDEXED, _SCATTERED):
            return _INDEXED
        return rule if rule and not rule.rounds else JUMP
    reduce = arguments.get("reduce")
    if name in ("scatter", "scatter_reduce") and reduce:
        if "src" not in arguments:
            return None
        return {"add": _SCATTERED, "sum": _SCATTERED, "amax": _INDEXED, "amin": _INDEXED}.get(
            reduce
        )
    if name == "round" and arguments.get("decimals"):
        return None
    return _SCATTERED if arguments.get("accumulate") else rule
