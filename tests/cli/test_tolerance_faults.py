"""The sharpness of a derived tolerance, its blind cases, and the faults that it catches."""

# ruff: noqa: E402

import math

import pytest

torch = pytest.importorskip("torch")

from kzoo.tolerance import NotFinite, derive
from kzoo.tolerance.faults import FAULTS
from tolerating import (
    BF16,
    F32,
    as_reference,
    expect,
    hard,
    named,
    normal,
    ratio,
    rmsnorm,
    truncated,
    with_gradients,
)
from torch.nn import functional as F


def test_a_result_that_is_all_rounding_is_blind_but_true_zeros_are_not():
    x = normal(8, 100)
    assert expect(lambda x: F.layer_norm(x, (100,)).mean(1), x).blind
    lost = expect(lambda x: (x + 1, (x + 1e9) - 1e9), x)
    assert lost.blind and lost.remark == "it is blind in y1"
    assert not expect(lambda x: x * x, (x * 1e-5).half()).blind
    zeros = expect(lambda x: (-1 - x * x).relu(), x)
    assert not zeros.blind and ratio(zeros, torch.full_like(x, 1e-20)) > 1


@pytest.mark.parametrize("dtype", [F32, BF16, torch.float64])
def test_a_gradient_that_cancels_is_zeros_and_blinds_nothing(dtype):
    def normalised(x, bias):
        return F.batch_norm(x + bias, None, None, training=True)

    def attended(x, bias):
        return F.scaled_dot_product_attention(*(h[None, None] for h in (x, x + bias, x)))

    inputs = normal(16, 8, dtype=dtype), normal(8, dtype=dtype, seed=1)
    for function in map(with_gradients, (normalised, attended)):
        expectation, (y, of_x, of_bias) = expect(function, *inputs), function(*inputs)
        assert expectation.sharpness < 0.1 and "blind" not in expectation.remark
        assert ratio(expectation, (y, of_x, of_bias)) <= 1
        assert ratio(expectation, (y, of_x, of_bias * 0)) <= 1
        assert ratio(expectation, (y, of_x, of_bias + 30)) > 1


@pytest.mark.parametrize(
    "function", [F.silu, torch.clone, lambda x: x @ x.T, lambda x: x.softmax(1)]
)
def test_truncation_to_bf16_fails(function):
    x = normal(128, 256, dtype=F32 if function is torch.clone else BF16)
    expectation, y = expect(lambda x: function(x).to(BF16), x), function(x.float())
    assert ratio(expectation, y.to(BF16)) <= 1 and ratio(expectation, truncated(y, 0x8000)) <= 1
    for away, way in (0, "ulp towards zero"), (0xFFFF, "ulp away from zero"):
        judgement = expectation.judge({"y": truncated(y, away)})
        assert judgement.ratio > 1 and way in judgement.detail


@pytest.mark.parametrize("rows", [1, 16])
@pytest.mark.parametrize("kind", ["signed", "positive", "offset", "tied"])
def test_a_shared_rounded_scale_is_no_truncation(kind, rows):
    x = hard(kind, rows, 8192 // rows, dtype=BF16)
    expectation = expect(lambda x: rmsnorm(x, 1.3), x)
    for error in torch.linspace(-(2**-8), 2**-8, 17):
        assert ratio(expectation, (rmsnorm(x.float(), 1.3) * (1 + error)).to(BF16)) <= 1


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_a_masks_infinities_and_copied_nans_must_be_the_same(dtype):
    x, mask = normal(8, 50, dtype=dtype), normal(8, 50, seed=1) > 1
    for function, given in [
        (lambda x: x.masked_fill(mask, -math.inf), x),
        (lambda x: torch.where(mask, math.nan, x * 3), x),
        (lambda x: (x * 0.3).masked_fill(mask, -math.inf).log_softmax(1), x),
        (lambda x: x * 3 + 1, x.masked_fill(mask, math.inf)),
        (lambda x: x.half().flip(0).flip(0), x.masked_fill(mask, math.nan)),
        (torch.clone, x.masked_fill(mask, math.nan)),
    ]:
        expectation, y = expect(function, given), function(given)
        assert ratio(expectation, y) <= 1 and 0 < expectation.sharpness < 0.02
        assert expectation.remark == ""
        other = math.inf if y.isnan().any() else math.nan
        for wrong in y.nan_to_num(), y.masked_fill(mask, other), y * 1.05, y.roll(1):
            assert ratio(expectation, wrong) > 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 1e30 * 1e30).masked_fill(x > 1, -math.inf),
        lambda x: (1 / x.relu()).masked_fill(x > 1, -math.inf),
        lambda x: x.masked_fill(x > 1, -math.inf) * 0,
        lambda x: x.masked_fill(x > 1, math.nan).relu(),
        lambda x: x.masked_fill(x * 3 >= (x * 3).amax() + 1e-9, -math.inf),
    ],
)
def test_overflow_and_invalid_arithmetic_are_still_left_out(function):
    with pytest.raises(NotFinite):
        expect(function, normal(8, 50))


@pytest.mark.parametrize("seed", range(3))
def test_a_quantisers_scale_is_checked_and_its_sharpness_is_true(seed):
    def quantise(x, top=127):
        return (x / (x.abs().amax(-1, True) / top)).round().clamp(-127, 127).to(torch.int8)

    x = normal(64, 200, dtype=BF16, seed=seed)
    expectation = expect(quantise, x)
    by_reciprocal = (x * (127 / x.abs().amax(-1, True))).round().clamp(-127, 127)
    for right in quantise(x), quantise(x.float()), by_reciprocal.to(torch.int8):
        assert ratio(expectation, right) <= 1
    assert 2**-8 < expectation.sharpness < 1 / 127
    for top in 126, 128:
        assert ratio(expectation, quantise(x.float(), top)) > 1
    assert expect(lambda x: (x > 0).sum(1), x).sharpness == 0
    assert 2**-8 < expect(lambda x: (x * 1.7 + 1).argmax(1), x).sharpness < 0.1


def test_a_reference_that_passes_through_float64_allows_float32():
    x = normal(32, 200)
    for function in (lambda x: x.softmax(1), lambda x: x @ x.T, lambda x: F.layer_norm(x, (200,))):
        expectation = expect(lambda x, function=function: function(x.double()).float(), x)
        assert ratio(expectation, function(x)) <= 1 < ratio(expectation, function(x) * 1.00005)
    kept = expect(lambda x: x.double().softmax(1), x)
    assert ratio(kept, x.softmax(1).double()) > 1000


def test_a_softmax_may_subtract_its_logsumexp():
    x = normal(128, 128) * 100
    assert ratio(expect(lambda x: x.softmax(1), x), (x - x.logsumexp(1, True)).exp()) <= 1


def test_an_lstm_is_judged():
    torch.manual_seed(0)
    lstm, x = torch.nn.LSTM(8, 8), normal(3, 2, 8)
    function = with_gradients(lambda x: lstm(x)[0])
    expectation = expect(function, x)
    assert ratio(expectation, function(x)) <= 1 and expectation.sharpness < 1e-5
    assert torch.backends.mkldnn.enabled


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_the_sharpness_is_where_the_verdict_turns(dtype):
    expectation = expect(rmsnorm, normal(32, 256, dtype=dtype), normal(256, dtype=dtype))
    want = expectation.bounds["y"][0].double()
    assert ratio(expectation, want * (1 + 0.99 * expectation.sharpness)) < 1
    judgement = expectation.judge({"y": want * (1 + 1.01 * expectation.sharpness)})
    assert judgement.ratio > 1 and "RMS" in judgement.detail


@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught(name, dtype):
    reference = as_reference(lambda x, w: F.silu(x @ w))
    inputs = named([normal(32, 64, dtype=dtype), normal(64, 32, dtype=dtype, seed=1)])
    wrong = FAULTS[name].plant(reference, inputs)
    if dtype == BF16 and name in ("float16", "tf32"):
        assert wrong is None
    else:
        assert derive(reference, inputs).judge(wrong(inputs)).ratio > 1


@pytest.mark.parametrize("got", [math.nan, math.inf])
def test_a_value_that_is_not_finite_fails(got):
    y = torch.ones(3).exp()
    y[1] = got
    judgement = expect(torch.exp, torch.ones(3)).judge({"y": y})
    assert judgement.ratio == 1e30 and judgement.detail.startswith(f"y[1]: got {got}, want 2.718")


def test_an_output_of_the_wrong_form_fails():
    expectation = expect(torch.exp, torch.ones(3))
    for got, detail in [
        ({}, "y: missing"),
        ({"y": torch.ones(3, 1)}, "y: got the shape [3, 1], want [3]"),
        ({"y": torch.ones(3).long()}, "y: got torch.int64, want floats"),
    ]:
        assert expectation.judge(got) == (1e30, detail)
