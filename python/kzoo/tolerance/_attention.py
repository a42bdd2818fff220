"""The rules of PyTorch's fused attention kernels, forward and backward.

They allow what FlashAttention does: scores in float32, and probabilities that are rounded to the
inputs' type before they are multiplied. The scores are made a block at a time, as all of them
together would need far more memory than the inputs.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ._numbers import roundoff, underflow, working_roundoff
from ._operators import name_of
from ._sums import spread
from ._tape import Call, Rule

_Block = tuple[slice, slice, slice]  # of batches, heads and queries


class _Attention:
    def __init__(self, call: Call) -> None:
        self.call, self.noise = call, call.noise
        self.query, self.key, self.value = call["query"], call["key"], call["value"]
        self.group = self.query.shape[1] // max(self.key.shape[1], 1)
        scale = call.arguments.get("scale")
        self.scale = self.query.shape[-1] ** -0.5 if scale is None else scale
        self.shape = (*self.query.shape[:3], self.key.shape[2])
        mask = call.arguments.get("attn_mask", call.arguments.get("attn_bias"))
        self.mask = None if mask is None else mask.expand(self.shape)
        self.u = working_roundoff(call.step.dtype)

    def blocks(self) -> Iterator[_Block]:
        room = max(1 << 18, (self.query.numel() + self.key.numel()) // 8) // max(self.shape[3], 1)
        lengths = []
        for size in reversed(self.shape[:3]):
            lengths.append(max(1, min(size, room)))
            room //= max(size, 1)
        batches, heads, queries = (
            [slice(start, min(start + length, size)) for start in range(0, size, length)]
            for size, length in zip(self.shape, reversed(lengths))
        )
        return itertools.product(batches, heads, queries)

    def heads(self, block: _Block) -> Tensor:
        """The head of the keys and values that serves each head of a block."""
        return torch.arange(block[1].start, block[1].stop, device=self.key.device) // self.group

    def shared(self, tensor: Tensor, block: _Block) -> Tensor:
        return tensor[block[:2]] if self.group == 1 else tensor[block[0]][:, self.heads(block)]

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        result = left @ right
        if self.noise:
            of_sum, of_terms, bias = spread(self.call.step, left.shape[-1], multiplies=True)
            sigma = (left.square() @ right.square()).sqrt_().mul_(of_terms)
            self.noise.shift(result, sigma.add_(result.abs(), alpha=of_sum + bias + self.u))
        return result

    def disturbed(self, values: Tensor, relative: float) -> Tensor:
        return self.noise.scale(values.contiguous(), relative) if self.noise else values

    def factor(self, values: Tensor) -> Tensor:
        """As a product takes them: computed with an exponential, and rounded to their type."""
        dtype = self.call.step.stored or self.call.step.dtype
        values = self.disturbed(values, roundoff(dtype) + 2 * self.u)
        if self.noise and dtype == torch.float16:
            self.noise.underflow(values, underflow(dtype))
        return values

    def scores(self, block: _Block) -> Tensor:
        scores = self.product(self.query[block], self.shared(self.key, block).mT).mul_(self.scale)
        if self.mask is not None:
            scores = self.disturbed(scores.add_(self.mask[block]), self.u)
        if self.call.arguments.get("is_causal"):
            # The GPU's flash kernel aligns the last query with the last key, and not the first.
            name = name_of(self.call.step.operator)
            last = "flash" in name and "cpu" not in name
            diagonal = block[2].start + (self.shape[3] - self.shape[2] if last else 0)
            hidden = scores.new_ones(scores.shape[2:], dtype=torch.bool).triu_(diagonal + 1)
            scores.masked_fill_(hidden, -math.inf)
        return scores


def _forward(call: Call) -> list[Any]:
    a = _Attention(call)
    out = a.query.new_empty((*a.shape[:3], a.value.shape[3]))
    logsumexp = a.query.new_empty(a.shape[:3])
    for block in a.blocks():
        scores = a.scores(block)
        top = scores.amax(-1, keepdim=True).nan_to_num_(neginf=0)
        weights = scores.sub_(top).exp_()
        total = weights.sum(-1, keepdim=True)
        total = a.disturbed(total, a.u * (1 + math.sqrt(a.shape[3]) / 2))
        weighted = a.product(a.factor(weights), a.shared(a.value, block))
        out[block] = weighted.div_(total.clamp(min=1e-300))  # a row may be masked whole
        logsumexp[block] = (top + total.log()).squeeze(-1)
    view = call.step.outputs[1]
    if not view or view.count < logsumexp.numel():
        return [out]
    padding = view.shape[2] - a.shape[2]
    return [out, torch.nn.functional.pad(logsumexp, (0, padding)).view(view.shape)]


def _backward(call: Call) -> list[Any]:
    a = _Attention(call)
    grad = call["grad_out" if "grad_out" in call.arguments else "grad_out_"]
    of_query, of_key, of_value = (x.new_zeros(x.shape) for x in (a.query, a.key, a.value))
    of_mask = a.query.new_empty(a.shape) if any(call.step.outputs[3:]) else None
    for block in a.blocks():
        scores = a.scores(block)
        logsumexp = scores.logsumexp(-1, keepdim=True).nan_to_num_(neginf=0)
        weights = scores.sub_(a.disturbed(logsumexp, 2 * a.u)).exp_()
        weights = a.disturbed(weights, a.u * (2 + math.sqrt(a.shape[3]) / 2))
        mean = a.product(grad[block].unsqueeze(-2), call["out"][block].unsqueeze(-1)).squeeze(-1)
        of_scores = a.product(grad[block], a.shared(a.value, block).mT).sub_(mean).mul_(weights)
        of_scores = a.factor(of_scores)
        if of_mask is not None:
            of_mask[block] = of_scores
        of_query[block] = a.product(of_scores, a.shared(a.key, block)).mul_(a.scale)
        heads = a.heads(block)
        of_key[block[0]].index_add_(1, heads, a.product(of_scores.mT, a.query[block]) * a.scale)
        of_value[block[0]].index_add_(1, heads, a.product(a.factor(weights).mT, grad[block]))
    return [of_query, of_key, of_value, of_mask]


RULES = {
    f"_scaled_dot_product_{kernel}{direction}": Rule(evaluate, smooth=False, sums=True)
    for kernel in (
        "flash_attention",
        "flash_attention_for_cpu",
        "efficient_attention",
        "cudnn_attention",
    )
    for direction, evaluate in (("", _forward), ("_backward", _backward))
}
