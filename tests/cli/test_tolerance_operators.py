"""PyTorch's own operators and their gradients pass the derived tolerance, and only just."""

# ruff: noqa: E402

import pytest

torch = pytest.importorskip("torch")

from tolerating import (
    BF16,
    DEVICES,
    F32,
    expect,
    labels,
    normal,
    ratio,
    rmsnorm,
    with_gradients,
)
from torch.nn import functional as F


def rotate(x, angles):
    pairs = torch.view_as_complex(x.float().reshape(len(x), -1, 2))
    turn = torch.polar(torch.ones_like(angles.float()), angles.float())
    return torch.view_as_real(pairs * turn).to(x.dtype)


def spectrum(x):
    return torch.fft.rfft(x.float())


def normalise_batch(x, w, b):
    return F.batch_norm(x, torch.zeros_like(b.detach()), torch.ones_like(b.detach()), w, b, True)


IMAGE, HEADS = (3, 4, 6, 6), (2, 2, 17, 16)
OPERATORS = {
    "rmsnorm": (rmsnorm, (9, 65), (65,)),
    "rms_norm": (lambda x, w: F.rms_norm(x, (65,), w), (9, 65), (65,)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (65,), w, b), (9, 65), (65,), (65,)),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), IMAGE, (4,), (4,)),
    "batch_norm": (normalise_batch, IMAGE, (4,), (4,)),
    "softmax": (lambda x: x.softmax(-1), (9, 65)),
    "cross_entropy": (lambda x: F.cross_entropy(x, labels(x)), (9, 65)),
    "mlp": (lambda x, w, b: F.gelu(F.linear(x, w, b)).relu(), (9, 33), (7, 33), (7,)),
    "swiglu": (lambda a, b: F.silu(a) * b, (9, 33), (9, 33)),
    "convolution": (lambda x, w, b: F.max_pool2d(F.conv2d(x, w, b), 2), IMAGE, (5, 4, 3, 3), (5,)),
    "transposed": (lambda x, w: F.avg_pool2d(F.conv_transpose2d(x, w), 2), IMAGE, (4, 2, 3, 3)),
    "attention": (lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True), *[HEADS] * 3),
    "scan": (lambda x: x.cumsum(1) + x.std(1, keepdim=True), (9, 65)),
    "embedding": (lambda w: F.embedding(labels(w), w), (9, 4)),
    "resize": (lambda x: F.interpolate(x, size=(9, 7), mode="bilinear"), IMAGE),
    "fourier": (
        lambda x, w: torch.fft.irfft(spectrum(x) * spectrum(w)).to(x.dtype),
        (9, 60),
        (60,),
    ),
    "rotate": (rotate, (9, 16), (9, 8)),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_and_its_gradients(name, dtype, device):
    function, *shapes = OPERATORS[name]
    function = with_gradients(function)
    inputs = [normal(*shape, dtype=dtype, device=device, seed=k) for k, shape in enumerate(shapes)]
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        expectation = expect(function, *inputs)
        written = function(*inputs)
    assert ratio(expectation, written) <= 1
    assert ratio(expectation, [y.to(dtype) for y in function(*(x.double() for x in inputs))]) <= 1
    assert expectation.sharpness < (1e-4 if dtype == F32 else 0.15)
    for k, y in enumerate(written):
        wrong = y * (1 + 2 * expectation.sharpness)
        assert ratio(expectation, (*written[:k], wrong, *written[k + 1 :])) > 1
