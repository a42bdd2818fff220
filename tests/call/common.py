"""What the tests in this folder share. tests/cli/test_call.py runs them."""

import os

import kzoo
import pytest
import torch

DEVICE = os.environ.get("TEST_DEVICE", "cpu")
torch.manual_seed(0)


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(DEVICE, dtype)


def ints(*values):
    return torch.tensor(values, device=DEVICE)


def rmsnorm(x, w, eps=1e-6):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps) * w).to(x.dtype)


def fused(x, w, eps=1e-6):
    return (x / (x.square().sum(-1, keepdim=True) / x.shape[-1] + eps).sqrt()) * w


def wrong(reason, *arguments, **keywords):
    with pytest.raises(kzoo.Wrong, match=reason) as caught:
        kzoo.check(*arguments, **keywords)
    assert not caught.value.result
    return caught.value.result


def refused(kind, reason, *arguments, **keywords):
    with pytest.raises(kind, match=reason):
        kzoo.check(*arguments, **keywords)


def remembering(function):
    kept = []

    def kernel(*arguments):
        if not kept:
            kept.append(function(*arguments))
        return kept[0]

    return kernel
