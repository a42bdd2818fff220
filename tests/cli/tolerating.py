"""What the tests of derived tolerances share. They call functions with plain arguments."""

import pytest
import torch
from kzoo.tolerance import derive

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]

# The tensors are small, and the tests run side by side.
torch.set_num_threads(1)


def normal(*shape, dtype=F32, device="cpu", seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device, dtype)


def outputs(result):
    values = result if isinstance(result, (tuple, list)) else [result]
    return {"y" if len(values) == 1 else f"y{k}": y for k, y in enumerate(values)}


def as_reference(function):
    return lambda inputs: outputs(function(*inputs.values()))


def named(inputs):
    return {f"x{k}": x for k, x in enumerate(inputs)}


def expect(function, *inputs, **options):
    return derive(as_reference(function), named(inputs), **options)


def ratio(expectation, result):
    return expectation.judge(outputs(result)).ratio


def rmsnorm(x, w):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * w).to(x.dtype)


def with_gradients(function):
    def both(*inputs):
        leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
        y = function(*leaves)
        weights = torch.arange(y.numel(), device=y.device).view(y.shape) * 7 % 11 - 4.5
        return y, *torch.autograd.grad(y, [x for x in leaves if x.requires_grad], weights.to(y))

    return both


def labels(x):
    return torch.arange(len(x), device=x.device) % x.shape[1]


HARD = {
    "signed": lambda x: x,
    "positive": torch.abs,
    "large": lambda x: x * 30,
    "small": lambda x: x * 1e-3,
    "offset": lambda x: x + 100,
    "tied": lambda x: (x.round() + 2) * 0.1,
    "equal": lambda x: torch.full_like(x, 0.1),
}


def hard(kind, *shape, dtype=F32, seed=0):
    return HARD[kind](normal(*shape, seed=seed)).to(dtype)


def in_order(terms):
    """One float32 addition after another, along the last dimension."""
    np = pytest.importorskip("numpy")
    return torch.from_numpy(np.add.accumulate(terms.float().numpy(), -1, np.float32))


def truncated(y, away=0):
    return ((y.view(torch.int32) + away) & -65536).view(F32).to(BF16)
