"""Liger's own kernels against the PyTorch that they replace. They need a GPU."""

import kzoo
import pytest
import torch
from common import DEVICE, randn, wrong
from liger_kernel.transformers import LigerCrossEntropyLoss, LigerRMSNorm, liger_rotary_pos_emb
from torch import nn
from torch.nn import functional as F

pytestmark = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


class RMSNorm(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(size))

    def forward(self, x):
        h = x.float()
        return self.weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def test_rms_norm(dtype):
    kernel, reference = (norm(1000).to(DEVICE, dtype) for norm in (LigerRMSNorm, RMSNorm))
    x = randn(2, 33, 1000, dtype=dtype)
    assert not kzoo.check(kernel, reference, x).notes
    assert "overwrites the incoming" in repr(kzoo.check(kernel, reference, x, backward=True))


def cross_entropy(logits, labels):
    return F.cross_entropy(logits, labels)


def test_cross_entropy(dtype):
    labels = torch.randint(5000, (37,), device=DEVICE)
    labels[::5] = -100
    call = LigerCrossEntropyLoss(), cross_entropy, randn(37, 5000, dtype=dtype), labels
    assert kzoo.check(*call)
    wrong(r'overwrites=\["logits"\]', *call, backward=True)
    assert kzoo.check(*call, backward=True, overwrites="logits")


def rope(q, k, cos, sin):
    def turned(x):
        first, second = x.chunk(2, -1)
        return x * cos.unsqueeze(1) + torch.cat([-second, first], -1) * sin.unsqueeze(1)

    return turned(q), turned(k)


def test_rope(dtype):
    angles = torch.arange(33.0)[:, None] * 1e4 ** -(torch.arange(32) / 32)
    cos, sin = (f(angles).repeat(1, 1, 2).to(DEVICE, dtype) for f in (torch.cos, torch.sin))
    q, k = (randn(2, 33, n, 64, dtype=dtype).transpose(1, 2).requires_grad_() for n in (8, 2))
    call = liger_rotary_pos_emb, rope, q, k, cos, sin
    wrong(r'overwrites=\["q"', *call)
    assert kzoo.check(*call, backward=True, overwrites=["q", "k"])
    assert kzoo.check(liger_rotary_pos_emb, rope, q.contiguous(), k.contiguous(), cos, sin)
