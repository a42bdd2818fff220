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
