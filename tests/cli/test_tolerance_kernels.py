"""Right kernels that compute in another way than the reference pass the derived tolerance."""

# ruff: noqa: E402

import math

import pytest

torch = pytest.importorskip("torch")
np = pytest.importorskip("numpy")

from tolerating import (
    BF16,
    DEVICES,
    F16,
    F32,
    HARD,
    expect,
    hard,
    in_order,
    labels,
    normal,
    ratio,
    rmsnorm,
    with_gradients,
)
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("count", [50, 4096, 65536])
def test_sums_in_order_pass(kind, count):
    x, w = hard(kind, 3, count), hard(kind, 2, count, seed=1)
    weights = (x - x.amax(1, keepdim=True)).exp()
    pairs = [
        (lambda x, w: x.sum(1), in_order(x)[:, -1]),
        (lambda x, w: x.square().mean(1), in_order(x * x)[:, -1] / count),
        (lambda x, w: x @ w.T, in_order(x[:, None] * w)[..., -1]),
    ]
    if count <= 4096:
        pairs.append((lambda x, w: x.cumsum(1), in_order(x)))
        pairs.append((lambda x, w: x.softmax(1), weights / in_order(weights)[:, -1:]))
    for function, got in pairs:
        assert ratio(expect(function, x, w), got) <= 1


def test_a_sum_may_start_from_a_large_bias():
    x, w, b = normal(8, 2048) * 0.01, normal(8, 2048, seed=1), normal(8, seed=2) * 1000
    terms = torch.cat([b.expand(8, 8)[..., None], x[:, None] * w], -1)
    assert ratio(expect(F.linear, x, w, b), in_order(terms)[..., -1]) <= 1


@pytest.mark.parametrize("kind", ["signed", "offset", "tied"])
def test_welfords_variance_passes(kind):
    x = hard(kind, 64, 300)
    mean, squares = torch.zeros(64), torch.zeros(64)
    for k, column in enumerate(x.T):
        step = column - mean
        mean += step / (k + 1)
        squares += step * (column - mean)
    assert ratio(expect(lambda x: x.var(1), x), squares / 299) <= 1


def test_a_variance_from_raw_moments_fails_away_from_zero():
    x = hard("offset", 64, 300)
    raw = x.square().mean(1) - x.mean(1).square()
    assert ratio(expect(lambda x: x.var(1, correction=0), x), raw) > 10


def on_tensor_cores(a, b, block=8):
    """As an A100 multiplies: each product is truncated to 24 bits below the largest exponent of
    its block and the accumulator, and their sum is truncated to float32."""
    products = (a.double()[:, None] * b.double().T).numpy()
    total = np.zeros(products.shape[:2])
    for start in range(0, products.shape[2], block):
        terms = np.concatenate([total[..., None], products[..., start : start + block]], -1)
        place = np.ldexp(1.0, np.frexp(np.abs(terms).max(-1, keepdims=True))[1] - 25)
        fraction, exponent = np.frexp((np.trunc(terms / place) * place).sum(-1))
        total = np.ldexp(np.trunc(fraction * 2**24), exponent - 24)
    return torch.from_numpy(total).float()


@pytest.mark.parametrize("kind", ["signed", "positive"])
def test_a_truncating_gemm_passes_at_k_65536(kind):
    a, b = hard(kind, 8, 65536, dtype=F16) / 4, hard(kind, 65536, 8, dtype=F16, seed=1)
    got = on_tensor_cores(a, b)
    assert ratio(expect(torch.mm, a, b), got.half()) <= 1
    wide = expect(lambda a, b: a.float() @ b.float(), a, b)
    assert ratio(wide, got) <= 1
    assert ratio(wide, a[:, :-512].float() @ b[:-512].float()) > 1


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_a_gemm_that_drops_one_of_16384_terms_fails(dtype):
    a, b = normal(16, 16384, dtype=dtype), normal(16384, 16, dtype=dtype, seed=1)
    assert ratio(expect(torch.mm, a, b), a[:, :-1] @ b[:-1]) > 1


def flash(q, k, v, grad, block=16):
    """The online softmax, and the backward pass that recomputes it."""
    dtype, scale = q.dtype, q.shape[-1] ** -0.5
    q, k, v, grad = (x.float() for x in (q, k, v, grad))
    top = torch.full((*q.shape[:-1], 1), -math.inf)
    total, out, to_base_2 = torch.zeros_like(top), torch.zeros_like(q), scale * math.log2(math.e)
    for keys, values in zip(k.split(block, -2), v.split(block, -2)):
        scores = q @ keys.mT
        before, top = top, top.maximum(scores.amax(-1, keepdim=True))
        weights = (scores * to_base_2 - top * to_base_2).exp2()
        decay = ((before - top) * to_base_2).exp2()
        total = total * decay + weights.sum(-1, keepdim=True)
        out = out * decay + weights.to(dtype).float() @ values
    out = (out / total).to(dtype)
    weights = (q @ k.mT * scale - (top * scale + total.log())).exp()
    of_scores = weights * (grad @ v.mT - (grad * out).sum(-1, keepdim=True))
    of_scores, weights = of_scores.to(dtype).float(), weights.to(dtype).float()
    found = out, of_scores @ k * scale, of_scores.mT @ q * scale, weights.mT @ grad
    return [x.to(dtype) for x in found]


def attention(q, k, v, grad, **options):
    q, k, v = (x.detach().requires_grad_() for x in (q, k, v))
    out = F.scaled_dot_product_attention(q, k, v, **options)
    return out, *torch.autograd.grad(out, (q, k, v), grad)


@pytest.mark.parametrize("dtype", [F32, F16, BF16])
@pytest.mark.parametrize("kind", ["signed", "positive", "large", "tied"])
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "MATH"])
def test_flash_attention_passes(backend, kind, dtype):
    inputs = [hard(kind, 1, 2, 48, 16, dtype=dtype, seed=k) for k in range(4)]
    with sdpa_kernel(getattr(SDPBackend, backend)):
        expectation = expect(attention, *inputs)
    assert ratio(expectation, flash(*inputs)) <= 1
    if kind == "signed":
        assert ratio(expectation, attention(*inputs, scale=0.25 * 1.04)) > 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize("peak", [1, 4])
def test_a_fused_backward_pass_passes_against_plain_operators(device, dtype, peak):
    """One key has all the weight in the first row, and nearly all in any row with high peaks."""

    def plain(q, k, v):
        hidden = torch.ones(48, 48, dtype=torch.bool, device=device).triu(1)
        return (q @ k.mT / 8).masked_fill(hidden, -torch.inf).softmax(-1) @ v

    def fused(scale):
        sdpa = torch.nn.functional.scaled_dot_product_attention
        return with_gradients(lambda *x: sdpa(*x, is_causal=True, scale=scale))(q, k, v)

    q, k, v = (normal(2, 8, 48, 64, dtype=dtype, device=device, seed=i) for i in range(3))
    q, k = q * peak, k * peak
    expectation = expect(with_gradients(plain), q, k, v)
    assert ratio(expectation, fused(1 / 8)) <= 1 < ratio(expectation, fused(1.1 / 8))


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_each_attention_kernel_of_a_gpu_is_a_reference_for_the_others(backend):
    inputs = [normal(2, 4, 1000, 64, dtype=BF16, device="cuda", seed=k) for k in range(4)]
    with sdpa_kernel(getattr(SDPBackend, backend)):
        expectation = expect(lambda *x: attention(*x, is_causal=True), *inputs)
    assert expectation.sharpness < 0.04
    for other in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH):
        with sdpa_kernel(other):
            assert ratio(expectation, attention(*inputs, is_causal=True)) <= 1


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [F16, BF16])
@pytest.mark.parametrize("kind", ["signed", "positive"])
def test_real_tensor_cores_pass_at_k_65536(kind, dtype):
    a, b = (hard(kind, 256, 65536, dtype=dtype, seed=k).cuda() / 2 for k in (0, 1))
    expectation = expect(lambda a, b: a @ b.T, a, b)
    assert ratio(expectation, (a[None] @ b.T[None])[0]) <= 1
    assert ratio(expectation, (a.float() @ b.float().T).to(dtype)) <= 1
    assert expectation.sharpness < 0.02


@pytest.mark.gpu
def test_a_billion_elements_pass():
    if torch.cuda.mem_get_info()[0] < 60e9:
        pytest.skip("needs 60 GB")
    x = torch.randn(1 << 15, 1 << 15, device="cuda", dtype=BF16)
    expectation = expect(lambda x: (x * 1.7 + 0.3).relu() * x, x)
    assert ratio(expectation, ((x.float() * 1.7 + 0.3).relu_() * x).to(BF16)) <= 1


@pytest.mark.parametrize("device", DEVICES)
def test_attention_in_blocks_with_a_mask_and_shared_heads(device):
    q = normal(1, 2, 400, 8, dtype=BF16, device=device)
    k, v = (normal(1, 1, 700, 8, dtype=BF16, device=device, seed=k) for k in (2, 3))
    for options in ({"is_causal": True}, {"attn_mask": normal(400, 700, device=device) > 0}):

        def shared(q, k, v, options=options):
            if torch.__version__ < "2.5":
                return F.scaled_dot_product_attention(q, *(x.expand(1, 2, -1, -1) for x in (k, v)))
            return F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)

        expectation = expect(shared, q, k, v)
        assert expectation.sharpness < 0.02
        assert expectation.remark == "" or torch.__version__ < "2.5"  # whose kernel rounds more
        assert ratio(expectation, shared(q.double(), k.double(), v.double()).to(BF16)) <= 1


@pytest.mark.parametrize("batch", [(), (2,), (2, 1, 2)])
def test_attention_that_pytorch_does_not_fuse(batch):
    shapes = (*batch, 5, 8), (6, 8), (*batch, 6, 4), (5, 6)
    inputs = [normal(*shape, dtype=BF16, seed=k) for k, shape in enumerate(shapes)]
    for function in (
        with_gradients(F.scaled_dot_product_attention),
        lambda q, k, v, mask: [F.scaled_dot_product_attention(q, k, v, mask > -1, scale=0.3)],
    ):
        expectation = expect(function, *inputs)
        assert (
            ratio(expectation, [y.to(BF16) for y in function(*(x.double() for x in inputs))]) <= 1
        )
        assert expectation.remark == "" and expectation.sharpness < 0.05


@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize("kind", HARD)
def test_kernels_in_ligers_style_pass(kind, dtype):
    x, w = hard(kind, 16, 256, dtype=dtype), normal(256, dtype=dtype, seed=1)
    h = x.float()
    normalised = (h * (in_order(h * h)[:, -1:] / 256 + 1e-6).rsqrt()).to(dtype)
    assert ratio(expect(rmsnorm, x, w), normalised * w) <= 1

    def loss(x):
        x = x.detach().requires_grad_()
        y = F.cross_entropy(x, labels(x))
        return y, *torch.autograd.grad(y, x)

    top = h.amax(1, keepdim=True)
    total = (h - top).exp().sum(1, keepdim=True)
    losses = (top + total.log() - h.gather(1, labels(x)[:, None])) / 16
    gradient = ((h - top).exp() / total / 16).to(dtype) - F.one_hot(labels(x), 256).to(dtype) / 16
    assert ratio(expect(loss, x), (losses.to(dtype).sum(), gradient)) <= 1

    def rope(x, cos, sin):
        return x * cos + torch.cat([-x[:, 128:], x[:, :128]], 1) * sin

    cos, sin = (f(normal(16, 256, seed=2) * 9).to(dtype) for f in (torch.cos, torch.sin))
    assert ratio(expect(rope, x, cos, sin), rope(h, cos.float(), sin.float()).to(dtype)) <= 1


def test_an_element_just_below_a_kink_may_come_out_above_it():
    x, w, b = normal(512, 64, dtype=BF16), normal(256, 64, dtype=BF16, seed=1), normal(256, seed=2)
    b = (b * 8).to(BF16)
    assert ratio(expect(lambda *a: F.linear(*a).relu(), x, w, b), (x @ w.T + b).relu()) <= 1


def test_an_exponential_may_flush_to_zero():
    x = torch.linspace(-110, 0, 500)
    expectation = expect(lambda x: x.sigmoid() * 1e6, x)
    flushed = torch.where(x < -87.4, 0, x.sigmoid() * 1e6)
    assert ratio(expectation, flushed) <= 1 and expectation.remark == ""


def test_tied_values_share_their_rounding_errors():
    x = torch.full((4, 4096), 1.09, dtype=BF16)
    stored = expect(lambda x: x.float().square().mean(1), x, precision="storage")
    assert ratio(stored, x.square().float().mean(1)) <= 1
