"""The tolerances that are derived from a reference: right kernels pass, and wrong ones fail."""

# ruff: noqa: E402

import ctypes
import math
import re
import runpy

import pytest

torch = pytest.importorskip("torch")
np = pytest.importorskip("numpy")

from kzoo.tolerance import CannotJudge, NotFinite, derive, peak_bytes, rule
from kzoo.tolerance.faults import FAULTS
from tolerating import BF16, DEVICES, F16, F32, as_reference, expect, named, normal, outputs, ratio
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from harness import ROOT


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


# ---- Right kernels that compute in another way ----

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
    return torch.from_numpy(np.add.accumulate(terms.float().numpy(), -1, np.float32))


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


# ---- Types and precisions ----


def test_each_operator_has_the_type_in_which_it_is_written():
    x = normal(64, 64, dtype=BF16) + 3
    narrow, wide = lambda x: x - x.mean(1, keepdim=True), lambda x: narrow(x.float()).to(BF16)
    assert ratio(expect(narrow, x), wide(x)) <= 1
    assert ratio(expect(wide, x), narrow(x)) > 1
    assert ratio(expect(wide, x, precision="storage"), narrow(x)) <= 1


@pytest.mark.parametrize("kind", ["signed", "positive"])
def test_tf32_must_be_declared(kind):
    a, b = hard(kind, 32, 512), hard(kind, 512, 32, seed=1)
    truncated = torch.mm(*((x.view(torch.int32) & -0x2000).view(F32) for x in (a, b)))
    assert ratio(expect(torch.mm, a, b), truncated) > 1
    declared = expect(torch.mm, a, b, precision="tf32")
    assert ratio(declared, truncated) <= 1
    assert ratio(declared, a[:, 8:] @ b[8:]) > 1


@pytest.mark.gpu
def test_cudnns_tf32_is_allowed_only_while_it_is_on():
    x, w = normal(8, 64, 32, 32, device="cuda"), normal(64, 64, 3, 3, device="cuda", seed=1)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        loose, got = expect(F.conv2d, x, w), F.conv2d(x, w)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        sharp = expect(F.conv2d, x, w)
    assert ratio(loose, got) <= 1 and "cudnn.allow_tf32" in loose.remark
    assert sharp.sharpness < 5e-5 < loose.sharpness
    assert torch.allclose(loose.bounds["y"][0], sharp.bounds["y"][0], rtol=0, atol=1e-10)


def test_float64_is_judged_as_float64():
    x = normal(8, 100, dtype=torch.float64)
    expectation = expect(lambda x: x.softmax(1), x)
    assert ratio(expectation, x.exp() / x.exp().sum(1, keepdim=True)) <= 1
    assert ratio(expectation, x.float().softmax(1).double()) > 1000


def test_a_copy_must_be_exact():
    x = normal(8, 8, dtype=BF16)
    expectation = expect(lambda x: torch.cat([x.T.float().relu().to(BF16), x]), x)
    assert not expectation.bounds["y"][1].any()
    got = torch.cat([x.T.relu(), x])
    got.view(torch.int16)[9, 2] += 1
    assert expectation.judge({"y": got}).detail.startswith("y[9, 2]: got")
    assert ratio(expectation, got) > 1


# ---- Discrete results ----


def test_argmax_of_exact_values_is_the_first():
    x = torch.tensor([[1.0, 3, 3], [5, 4, 0]])
    expectation = expect(lambda x: x.argmax(1), x)
    assert ratio(expectation, torch.tensor([1, 0])) == 0
    judgement = expectation.judge({"y": torch.tensor([2, 0])})
    assert judgement.ratio > 1 and judgement.detail == "y[0]: got 2, want 1; 1 of 2 wrong"


@pytest.mark.parametrize("device", DEVICES)
def test_argmax_may_choose_what_rounding_could_have_made_the_greatest(device):
    a, b = normal(512, 32, dtype=BF16, device=device), normal(32, 200, dtype=BF16, device=device)
    expectation = expect(lambda a, b: (a @ b).argmax(1).int(), a, b)
    scores = a.float() @ b.float()
    last = 199 - scores.to(BF16).flip(1).argmax(1)
    assert (last != scores.argmax(1)).any()
    assert ratio(expectation, last) <= 1 and ratio(expectation, scores.argmax(1)) <= 1
    assert ratio(expectation, scores[:, :-20].argmax(1)) > 1
    assert "out of range" in expectation.judge({"y": last + 200}).detail


def test_topk_and_sort_may_order_ties_freely_but_not_repeat_them():
    x = torch.tensor([[2.0, 7, 7, 1, 7, 3]])
    for function in (lambda x: x.topk(2)[1], lambda x: x.argsort(descending=True)[:, :2]):
        expectation = expect(function, x)
        assert ratio(expectation, torch.tensor([[4, 1]])) == 0
        assert ratio(expectation, torch.tensor([[4, 5]])) > 1
        assert "twice" in expectation.judge({"y": torch.tensor([[4, 4]])}).detail
    stable = expect(lambda x: x.argsort(descending=True, stable=True)[:, :2], x)
    assert ratio(stable, torch.tensor([[4, 1]])) > 1


@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize("kept", [slice(0, 1), slice(1, 2), slice(2, 3), slice(0, 4)])
def test_an_unsorted_topk_may_have_any_one_order(kept, dtype):
    def route(x, table, **options):
        values, indices = x.topk(8, **options)
        return (values, indices.int(), values.softmax(1), table[indices])[kept]

    x, table = normal(16, 200, dtype=dtype), normal(200, 3, dtype=dtype, seed=1)
    expectation = expect(lambda *inputs: route(*inputs, sorted=False), x, table)
    right = route(x, table)
    for got in route(x, table, sorted=False), right, [y.roll(3, 1) for y in right]:
        assert ratio(expectation, got) <= 1
        for y, name in zip(got, outputs(got)):
            want, error = expectation.bounds.get(name, (y, 0))
            assert ((y - want).abs() <= error).all()
    assert expectation.remark == "" and expectation.sharpness < 0.02
    assert ratio(expectation, route(x[:, :-20], table)) > 1
    if len(right) > 1:
        assert ratio(expectation, (right[0].flip(1), *right[1:])) > 1
    assert ratio(expect(route, x, table), [y.flip(1) for y in right]) > 1


def test_an_output_that_cannot_be_reordered_stays_sharp():
    x = normal(16, 200)
    flat = expect(lambda x: x.topk(8, sorted=False)[0].flatten(), x)
    assert not flat.bounds["y"][1].any()
    assert ratio(flat, x.topk(8, sorted=False)[0].flatten()) == 0


@pytest.mark.parametrize("to", [torch.int8, torch.float8_e4m3fn])
def test_quantisation_may_differ_only_at_a_boundary(to):
    def quantise(scaled):
        return (scaled if to.is_floating_point else scaled.round()).to(to)

    x = normal(64, 1024, dtype=BF16).float()
    x[:, 0] = 7
    top = 448 if to.is_floating_point else 126
    expectation = expect(lambda x: quantise(x / x.abs().amax(1, keepdim=True) * top), x)
    x, written = x.double(), quantise(x / 7 * top)
    others = quantise(x * (top / 7 * (1 - 1e-7))), quantise(x * (top / 7 * (1 + 1e-7)))
    for other in others:
        assert (other.float() != written.float()).any() or to.is_floating_point
        assert ratio(expectation, other) <= 1
    assert ratio(expectation, quantise(x * (top / 7 * 0.99))) > 1


def test_a_computed_index_stays_in_range():
    def look_up(x, table):
        return table[(x * 7.97).long()]

    x, table = torch.linspace(0, 0.996, 500).to(BF16), normal(8)
    expectation = expect(look_up, x, table)
    assert ratio(expectation, look_up(x.float(), table)) <= 1
    assert ratio(expectation, look_up(x, table.roll(1))) > 1


def test_experts_may_be_chosen_by_value():
    def mixture(x, router, experts):
        weights, chosen = (x @ router).softmax(1).topk(2)
        y = torch.zeros_like(x)
        for k, expert in enumerate(experts):
            rows, place = torch.where(chosen == k)
            y.index_add_(0, rows, x[rows] @ expert * weights[rows, place, None])
        return y

    inputs = normal(32, 16), normal(16, 4, seed=1), normal(4, 16, 16, seed=2)
    expectation = expect(mixture, *inputs)
    assert ratio(expectation, mixture(*(x.double() for x in inputs)).float()) <= 1
    assert expectation.sharpness < 1e-5


# ---- Sharpness, and the faults ----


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


def truncated(y, away=0):
    return ((y.view(torch.int32) + away) & -65536).view(F32).to(BF16)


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


# ---- What a reference may do ----


def test_inputs_and_closures_are_left_as_they_were():
    norm, count = torch.nn.BatchNorm1d(8), torch.zeros(())

    def step(x, out):
        count.add_(1)
        x[1:].mul_(2).add_(x[0], alpha=3)
        torch.add(norm(x).detach(), count, out=out)
        return x, out, count

    x, out = normal(8, 6).T, torch.zeros(6, 8)
    expectation = expect(step, x, out)
    assert torch.equal(x, normal(8, 6).T) and not out.any() and not count
    assert not norm.running_mean.any() and not norm.num_batches_tracked
    assert all(b.is_contiguous() for pair in expectation.bounds.values() for b in pair)
    assert ratio(expectation, step(x, out)) <= 1 and expectation.remark == ""
    assert ratio(expectation, step(x, out)) > 1


def test_noise_follows_a_number_through_python():
    def centre(x):
        mean = x.mean().item()
        return x - mean if mean > 0 and (x > 0).any() else x

    x = hard("offset", 4096)
    expectation = expect(centre, x)
    assert ratio(expectation, x - in_order(x)[-1] / 4096) <= 1
    assert ratio(expectation, x - x.mean() * 1.0001) > 1


def test_a_compiled_reference_is_seen_through():
    x, w = normal(4, 8), normal(8)
    compiled = expect(torch.compile(rmsnorm, backend="eager", fullgraph=True), x, w)
    assert torch.equal(compiled.bounds["y"][1], expect(rmsnorm, x, w).bounds["y"][1])


def test_empty_and_single_elements_and_inference_mode():
    with torch.inference_mode():
        assert ratio(expect(rmsnorm, normal(0, 4), normal(4)), torch.zeros(0, 4)) == 0
        one = expect(lambda x: F.linear(x, x).sum(), torch.full((1, 1), 3.0))
        assert ratio(one, torch.tensor(9.0)) == 0 and ratio(one, torch.tensor(9.001)) > 1


def test_a_seed_repeats_the_bounds_and_pytorchs_generator_is_untouched():
    x, state = normal(8, 8), torch.get_rng_state()
    first, again, other = (expect(F.gelu, x, seed=seed).bounds["y"][1] for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (torch.log, NotFinite, "output y is not finite"),
        (F.dropout, CannotJudge, "is random: it calls aten.bernoulli"),
        (lambda x: x + torch.randn_like(x), CannotJudge, "is random"),
        (torch.linalg.svdvals, CannotJudge, "aten._linalg_svd.default, which has no rule"),
        (lambda x: torch.from_numpy(x.numpy() * 2), CannotJudge, r"with numpy\(\)"),
        (lambda x: torch.tensor([sum(x[0].tolist())]), CannotJudge, "computes y in Python"),
        (lambda x: torch.tensor([sum(x[0].tolist())]) * 2, CannotJudge, "in Python"),
        (lambda x: torch.complex(x, x), CannotJudge, "is complex"),
        (lambda x: 3, TypeError, "y is not a tensor"),
    ],
)
def test_what_cannot_be_judged_is_named(function, error, message):
    with pytest.raises(error, match=message):
        expect(function, normal(4, 4))


def test_an_operator_that_no_output_depends_on_needs_no_rule():
    x = normal(4, 4)
    assert ratio(expect(lambda x: (torch.rand(3), x * 2)[1], x), x * 2) == 0


def test_a_rule_makes_an_operator_known():
    library = torch.library.Library("kzoo_test", "DEF")
    library.define("soft(Tensor x) -> Tensor")
    library.define("soft_into(Tensor x, Tensor(a!) out) -> ()")
    library.define("soft_with(Tensor x, Tensor(a!) scratch) -> Tensor")
    library.impl("soft_with", lambda x, scratch: F.softplus(scratch.copy_(x)), "CPU")
    library.impl("soft", F.softplus, "CPU")
    library.impl("soft_into", lambda x, out: out.copy_(F.softplus(x)) is None or None, "CPU")
    ours, x = torch.ops.kzoo_test, normal(100)

    def into(x):
        out = torch.empty_like(x)
        ours.soft_into(x, out)
        return out

    for function in (ours.soft, into, lambda x: ours.soft_with(x, torch.empty_like(x))):
        with pytest.raises(CannotJudge, match=r"kzoo_test\.soft.*has no rule"):
            expect(function, x)
    rule(ours.soft)(lambda x: x.exp().log1p())
    rule(ours.soft_into.default)(lambda x, out: out.copy_(x.exp().log1p()))
    for function in (ours.soft, into):
        expectation = expect(function, x)
        assert ratio(expectation, F.softplus(x)) <= 1 < ratio(expectation, F.softplus(x) * 1.00001)

    rule(ours.soft)(lambda x: x.exp().log1p() * 1.001)
    assert "widened" in expect(ours.soft, x).remark
    rule(ours.soft)(lambda x: x.exp().log1p() * 2)
    with pytest.raises(CannotJudge, match="does not compute"):
        expect(ours.soft, x)
    with pytest.raises(TypeError, match="a rule is for an operator"):
        rule(F.softplus)


def test_the_pages_examples_run():
    page = (ROOT / "docs/tolerances.md").read_text()
    first, registration = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(first, {})

    def decay(x):
        return x * torch.logspace(0, -3, len(x))

    x = normal(50)
    with pytest.raises(CannotJudge, match=r"aten\.logspace"):
        expect(decay, x)
    exec(registration, {})
    expectation = expect(decay, x)
    assert ratio(expectation, decay(x)) <= 1 < ratio(expectation, decay(x) * 1.00001)


def test_a_kernel_that_pytorch_cannot_see_is_no_reference():
    def hidden(x, make):
        out = make(x)
        ctypes.memmove(out.data_ptr(), x.data_ptr(), x.nbytes)
        return out

    with pytest.raises(CannotJudge, match="no PyTorch operator computes"):
        expect(lambda x: hidden(x, torch.empty_like), normal(4))
    with pytest.raises(CannotJudge, match="no PyTorch operator computes"):
        expect(lambda x: hidden(x, torch.zeros_like), normal(4))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("function", [rmsnorm, torch.mm])
def test_memory_stays_within_twelve_times_the_buffers(function, device):
    n = 768 if device == "cpu" else 4096
    shapes = [(2 * n, n), (n,)] if function is rmsnorm else [(n, n)] * 2
    inputs = [normal(*shape, dtype=BF16, device=device) for shape in shapes]
    got = function(*inputs)
    peak = runpy.run_path(ROOT / "mk/measure/tolerance_costs.py")["peak_of"]
    ratios = []
    used = peak(lambda: ratios.append(ratio(expect(function, *inputs), got)), device)
    assert ratios[0] <= 1 and used <= 12 * sum(x.nbytes for x in (*inputs, got))
    on_meta = named(x.to("meta") for x in inputs)
    assert used <= peak_bytes(as_reference(function), on_meta) <= 2 * used
