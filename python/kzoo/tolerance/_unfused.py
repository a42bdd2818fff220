"""Records attention as one fused step where PyTorch has no fused kernel for its arguments.

PyTorch then computes it with plain operators in float32. Their errors would leave no room for
FlashAttention's, and their scores would need far more memory than the inputs.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from . import _attention
from ._operators import convert
from ._tape import Step
from ._writer import Writer

_NAME = "_scaled_dot_product_flash_attention_for_cpu"
_TENSORS = ("query", "key", "value", "attn_mask")


def _add_step(writer: Writer, name: str, arguments: dict[str, Any], results: list[Any]) -> None:
    outputs = [None if y is None else writer.view(y, fresh=True) for y in results]
    views = convert(arguments, Tensor, writer.view)
    writer.add(Step(getattr(torch.ops.aten, name).default, _attention.RULES[name], views, outputs))


class _Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, writer: Writer, options: dict[str, Any], *tensors: Any) -> Tensor:
        with _disable_current_modes(), torch.enable_grad():
            leaves = [
                x if x is None else x.detach().requires_grad_(x.requires_grad) for x in tensors
            ]
            result = torch.nn.functional.scaled_dot_product_attention(*leaves, **options)
            out = result.detach().clone()
            ctx.writer, ctx.leaves, ctx.result, ctx.out = writer, leaves, result, out.detach()
            ctx.arguments = {**dict(zip(_TENSORS, leaves)), **options}
            _add_step(writer, _NAME, ctx.arguments, [out, None])
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        with _disable_current_modes():
            needed = ctx.needs_input_grad[2:]
            leaves = [x for x, need in zip(ctx.leaves, needed) if need]
            found = iter(torch.autograd.grad(ctx.result, leaves, grad, retain_graph=True))
            grads = [next(found).clone() if need else None for need in needed]
            arguments = {**ctx.arguments, "grad_out": grad, "out": ctx.out}
            _add_step(ctx.writer, f"{_NAME}_backward", arguments, grads)
        return None, None, *grads


def as_fused(
    writer: Writer,
    result: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Tensor:
    """Takes what scaled_dot_product_attention gave, and its arguments."""
    if dropout_p or not result.numel() or not key.numel():
        return result

    def in_four_dimensions(x: Tensor, last: Any) -> Tensor:
        heads = x.shape[-3:-2] if options.get("enable_gqa") and x is not attn_mask else None
        shape = (*result.shape[:-3], *(heads or result.shape[-3:-2] or (1,)), *last)
        return x.expand(shape).reshape(-1, *shape[-3:])

    tensors: list[Any] = [
        in_four_dimensions(x.to(result.dtype), x.shape[-2:]) for x in (query, key, value)
    ]
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = result.new_zeros(attn_mask.shape).masked_fill(~attn_mask, -math.inf)
    scores = query.shape[-2], key.shape[-2]
    tensors.append(None if attn_mask is None else in_four_dimensions(attn_mask, scores))
    return _Fused.apply(writer, {"is_causal": is_causal, **options}, *tensors).view(result.shape)
