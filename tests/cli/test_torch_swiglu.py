"""kzoo.torch's SwiGLU, against PyTorch's own operators in float64."""

import pytest
from torching import (
    assert_same,
    capture,
    compiled,
    kt,
    on_each_device,
    opcheck,
    randn,
    scattered,
    torch,
)

GPT_OSS = {"alpha": 1.702, "limit": 1.1, "plus_one": True}
LAYOUTS = {
    "split": lambda a, b: ((a, b), {}),
    "scattered": lambda a, b: ((scattered(a), scattered(b)), {}),
    "chunks": lambda a, b: (torch.cat([a, b], -1).chunk(2, -1), {}),
    "reversed": lambda a, b: (
        [x.transpose(0, -1).contiguous().transpose(0, -1) for x in (a, b)],
        {},
    ),
    "packed": lambda a, b: ([torch.cat([a, b], -1)], {}),
    "interleaved": lambda a, b: ([torch.stack([a, b], -1).flatten(-2)], {"interleaved": True}),
}


def reference(a, b, alpha=1.0, limit=torch.inf, plus_one=False):
    a, b = a.double().clamp(max=limit), b.double().clamp(-limit, limit)
    return a * torch.sigmoid(alpha * a) * (b + plus_one)


def leaves(*shape, **options):
    return [randn(*shape, seed=seed, **options).requires_grad_() for seed in (1, 2)]


def with_gradients(c, inputs, **options):
    dc = scattered(randn(*c.shape, seed=3, device=c.device, dtype=inputs[0].dtype)).to(c.dtype)
    return [c.to(inputs[0].dtype), *torch.autograd.grad(c, inputs, dc, **options)]


@on_each_device
@pytest.mark.parametrize("layout", LAYOUTS)
def test_values_and_gradients(device, layout):
    for shape in (5,), (3, 1), (2, 3, 136), (0, 4), (4, 0):
        for dtype, form in (torch.float32, {}), (torch.bfloat16, GPT_OSS), (torch.float16, {}):
            a, b = leaves(*shape, device=device, dtype=dtype)
            inputs, more = LAYOUTS[layout](a, b)
            got = with_gradients(kt.swiglu(*inputs, **form, **more), (a, b))
            torch.testing.assert_close(got, with_gradients(reference(a, b, **form), (a, b)))


@on_each_device
@pytest.mark.parametrize("layout", ["split", "packed", "interleaved"])
def test_a_second_derivative(device, layout):
    def second(c):
        first = with_gradients(c, (a, b), create_graph=True)
        return first, torch.autograd.grad((first[1] * first[2]).sum(), (a, b))

    a, b = leaves(3, 8, device=device)
    inputs, more = LAYOUTS[layout](a, b)
    got = second(kt.swiglu(*inputs, **GPT_OSS, **more))
    torch.testing.assert_close(got, second(reference(a, b, **GPT_OSS)))


@on_each_device
def test_backward_overwrites_nothing(device):
    a, b = leaves(4, 64, device=device)
    dc = randn(4, 64, device=device)
    c = kt.swiglu(a, b)
    before = [each.detach().clone() for each in (a, b, c, dc)]
    first, again = (torch.autograd.grad(c, (a, b), dc, retain_graph=True) for _ in range(2))
    assert_same([a, b, c, dc, *again], [*before, *first])


@on_each_device
def test_rows_that_repeat_and_a_gradient_that_is_broadcast(device):
    a, b = leaves(1, 16, device=device)
    got, wanted = (
        torch.autograd.grad(function(a.expand(5, 16), b.expand(5, 16)).sum(), (a, b))
        for function in (kt.swiglu, reference)
    )
    torch.testing.assert_close(got, wanted)


@on_each_device
@pytest.mark.parametrize("group", [128, 64, 0])
def test_codes_and_scales(device, group):
    a, b = (each.detach() for each in leaves(2, 3, 200, device=device, dtype=torch.bfloat16))
    parts = reference(a, b, **GPT_OSS).split(group or 200, -1)
    wanted = torch.stack([part.abs().amax(-1) / 448 for part in parts], -1).float()
    for layout, transposed in zip(LAYOUTS.values(), [False, True] * 3):
        inputs, more = layout(a, b)
        codes, scales = kt.swiglu_quant(
            *inputs, group=group, transposed=transposed, **GPT_OSS, **more
        )
        torch.testing.assert_close(scales, wanted)
        assert (scales.movedim(-1, 0) if transposed else scales).is_contiguous()
        for part, code, scale in zip(parts, codes.split(group or 200, -1), scales.unbind(-1)):
            torch.testing.assert_close(
                code.double(), part / scale[..., None], rtol=0.0626, atol=1e-3
            )
    scales = kt.swiglu_quant(a, b, group=group, pow2=True, scale_limit=2**-8)[1]
    assert scales.max() == 2**-8 and scales.log2().frac().eq(0).all()


@on_each_device
def test_fake_quantisation_has_the_codes_values_and_swiglus_gradient(device):
    a, b = leaves(3, 200, device=device, dtype=torch.bfloat16)
    codes, scales = kt.swiglu_quant(a, b)
    assert not codes.requires_grad and not scales.requires_grad
    values = (codes.float() * scales.repeat_interleave(128, 1)[:, :200]).bfloat16()
    gradients = with_gradients(kt.swiglu(a, b), (a, b))[1:]
    assert_same(with_gradients(kt.swiglu_fake_quant(a, b), (a, b)), [values, *gradients])
    fast = compiled(kt.swiglu_fake_quant)
    assert_same(with_gradients(fast(a, b), (a, b)), [values, *gradients])


def test_fake_quantisation_keeps_the_gradient_of_what_overflows():
    a = torch.tensor([300.0, 300], dtype=torch.float16, requires_grad=True)
    c = kt.swiglu_fake_quant(a, scale_limit=1)
    assert c == 448 and torch.autograd.grad(c, a)[0].tolist() == [300, 300]


@pytest.mark.gpu
def test_the_codes_feed_scaled_mm():
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("needs FP8 products with a scale for each row")
    a, b = (each.detach() for each in leaves(32, 256, device="cuda", dtype=torch.bfloat16))
    weight = randn(64, 256, device="cuda").to(torch.float8_e4m3fn)
    codes, scales = kt.swiglu_quant(a, b, group=0)
    ones = torch.ones(1, 64, device="cuda")
    got = torch._scaled_mm(codes, weight.T, scales, ones, out_dtype=torch.bfloat16)
    wanted = reference(a, b) @ weight.double().T
    assert (got - wanted).norm() < 0.04 * wanted.norm()


@on_each_device
def test_opcheck(device):
    a, b = leaves(2, 3, 128, device=device, dtype=torch.bfloat16)
    form = 1.0, 0.0, False, False
    opcheck("swiglu", a, b)
    opcheck("swiglu", a, None, 1.702, 7.0, True, True)
    opcheck("swiglu_backward", a.detach(), a.detach(), b.detach(), *form)
    opcheck("swiglu_quant", a, b, 64, 0.0, False, True, *form)


@on_each_device
def test_it_compiles_whole_with_any_number_of_rows(device):
    def block(a, b):
        return kt.swiglu(kt.swiglu(a, b), **GPT_OSS), kt.swiglu_quant(a.half(), transposed=True)[1]

    fast = compiled(block, dynamic=True)
    for rows in 3, 7:
        a, b = leaves(rows, 2, 128, device=device)
        (c, scales), (wanted, wanted_scales) = fast(a, b), block(a, b)
        assert_same(
            [scales, with_gradients(c, (a, b))], [wanted_scales, with_gradients(wanted, (a, b))]
        )


@on_each_device
def test_autocast(device):
    x, w = leaves(8, 8, device=device)
    with torch.autocast(device, torch.bfloat16):
        for a, b in (x @ w, w @ x), (x @ w, x), (x, w):
            got, wanted = kt.swiglu(a, b), torch.nn.functional.silu(a) * b
            torch.testing.assert_close(got, wanted, rtol=2e-2, atol=1e-3)
        assert torch.autograd.grad(kt.swiglu(x @ w, x).sum(), w)[0].dtype == torch.float32
        scales = kt.swiglu_quant(x, w)[1]
    assert_same(scales, kt.swiglu_quant(x.bfloat16(), w.bfloat16())[1])


def test_tracing_the_meta_device_and_inference_mode():
    from torch.fx.experimental.proxy_tensor import make_fx

    a, b = leaves(2, 4)
    assert "kzoo.swiglu" in make_fx(lambda a, b: kt.swiglu(a, b))(a, b).code
    assert kt.swiglu(a.to("meta")).shape == (2, 2)
    with torch.inference_mode():
        torch.testing.assert_close(kt.swiglu(a.clone(), b), reference(a, b).float())


@pytest.mark.gpu
def test_a_graph_of_both_ways():
    def both():
        c = kt.swiglu(a, b)
        return c, *torch.autograd.grad(c.sum(), (a, b)), kt.swiglu_quant(a, b)[1]

    a, b = leaves(8, 256, device="cuda", dtype=torch.bfloat16)
    graph, outputs = capture(both)
    a.detach().mul_(2)
    graph.replay()
    assert_same(outputs, both())


X = torch.ones(2, 4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kt.swiglu([1.0], X), TypeError, "a must be a tensor"),
        (lambda: kt.swiglu(X, 2.0), TypeError, "b must be a tensor"),
        (lambda: kt.swiglu(X.double(), X.double()), TypeError, "a is torch.float64"),
        (lambda: kt.swiglu(X, X.half()), TypeError, "b is torch.float16"),
        (lambda: kt.swiglu(X, X.to_sparse()), TypeError, "b is torch.sparse_coo"),
        (lambda: kt.swiglu(X, X[:1]), ValueError, "b has the shape"),
        (lambda: kt.swiglu(X, X.to("meta")), ValueError, "b is on meta"),
        (lambda: kt.swiglu(X[:, :3]), ValueError, "a is packed"),
        (lambda: kt.swiglu(X[0, 0]), ValueError, "a must have at least one"),
        (lambda: kt.swiglu(X, X, interleaved=True), ValueError, "b must be None"),
        (lambda: kt.swiglu(X, alpha=0), ValueError, "alpha is 0"),
        (lambda: kt.swiglu(X, alpha=-1), ValueError, "alpha is -1, .* to 64$"),
        (lambda: kt.swiglu(X, alpha="1"), TypeError, "alpha must be a real number"),
        (lambda: kt.swiglu_quant(X.half(), scale_limit="1"), TypeError, "scale_limit must be"),
        (lambda: kt.swiglu(X, alpha=X[0]), TypeError, "alpha is a tensor"),
        (lambda: kt.swiglu(X, alpha=torch.ones((), requires_grad=True)), TypeError, "no gradient"),
        (lambda: kt.swiglu(X, limit=1e-50), ValueError, "limit is 1e-50"),
        (lambda: kt.swiglu(X, limit=0), ValueError, "limit is 0"),
        (lambda: kt.swiglu(X, limit=-1), ValueError, "limit is -1, .* or None"),
        (lambda: torch.func.jvp(kt.swiglu, (X,), (X,)), NotImplementedError, "forward-mode"),
        (lambda: kt.swiglu_quant(X), TypeError, "a is torch.float32"),
        (lambda: kt.swiglu_quant(X.half(), group=32), ValueError, "group is 32"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
