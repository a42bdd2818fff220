"""PyTorch's own operators and their gradients pass the derived tolerance, and only just."""

# ruff: noqa: E402

import pytest

torch = pytest.importorskip("torch")

from kzoo.tolerance import CannotJudge
from tolerating import (
    BF16,
    DEVICES,
    F32,
    expect,
    in_order,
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


IDS, OFFSETS = torch.arange(40) * 7 % 11, torch.tensor([0, 3, 3, 10, 40])


def bag(mode, **options):
    def function(table, weights=None):
        return F.embedding_bag(
            IDS, table, OFFSETS, mode=mode, per_sample_weights=weights, **options
        )

    return function


def scattered_mean(x, source, **options):
    return x.scatter_reduce(0, IDS, source, "mean", **options)


GROUPED = {
    "weighted bags": (with_gradients(bag("sum", padding_idx=3)), (11, 8), (40,)),
    "means of bags": (with_gradients(bag("mean", padding_idx=0)), (11, 8)),
    "bags with an end": (with_gradients(bag("mean", include_last_offset=True)), (11, 8)),
    "maxima of bags": (bag("max", padding_idx=7), (11, 8)),
    "scattered mean": (with_gradients(scattered_mean), (14,), (40,)),
    "mean of the sources": (lambda *x: scattered_mean(*x, include_self=False), (14,), (40,)),
    "weighted counts": (lambda weights: IDS.bincount(weights, 14), (40,)),
}


@pytest.mark.parametrize("name", GROUPED)
def test_a_reduction_over_groups(name):
    function, *shapes = GROUPED[name]
    inputs = [normal(*shape, seed=k) for k, shape in enumerate(shapes)]
    expectation = expect(function, *inputs)
    assert expectation.remark == "" and expectation.sharpness < 2e-6
    assert ratio(expectation, function(*(x.double() for x in inputs))) <= 1
    assert ratio(expectation, function(*(x.half().float() for x in inputs))) > 1


def test_the_gradient_of_a_bags_maximum_is_refused_by_name():
    with pytest.raises(CannotJudge, match="gradient of embedding_bag has no rule"):
        expect(with_gradients(bag("max")), normal(11, 8))


def test_a_pool_with_a_divisor_has_the_bound_of_its_sum():
    x = normal(64, 1, 8, 8)
    pooled = expect(lambda x: F.avg_pool2d(x, 8, divisor_override=1), x)
    summed = expect(lambda x: x.sum((2, 3), keepdim=True), x)
    assert ratio(pooled, in_order(x.flatten(1).flip(1))[:, -1].view(-1, 1, 1, 1)) <= 1
    assert 0.9 < pooled.bounds["y"][1].mean() / summed.bounds["y"][1].mean() < 1.1


def test_logcumsumexp_may_take_one_term_after_another():
    x = normal(8, 1000)
    running = [x[:, 0]]
    for term in x.T[1:]:
        running.append(torch.logaddexp(running[-1], term))
    expectation, y = expect(lambda x: x.logcumsumexp(1), x), torch.stack(running, 1)
    assert ratio(expectation, y) <= 1 and ratio(expectation, y * 1.00001) > 1
