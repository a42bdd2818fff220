"""kzoo.torch.svd, against torch.linalg in float64."""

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


def matrices(*shape, device="cpu"):
    return (randn(*shape) * 0.8 ** torch.arange(shape[-1])).to(device)


def assert_decomposes(factors, a, k):
    u, s, v = (each.double().cpu() for each in factors)
    a = a.double().cpu()
    sigma = torch.linalg.svdvals(a)
    assert (u.shape, v.shape) == ((*a.shape[:-1], k), (*a.shape[:-2], a.shape[-1], k))
    assert ((s - sigma[..., :k]).abs() <= 0.1 * sigma[..., k : k + 1] + 1e-5 * sigma[..., :1]).all()
    missed = torch.linalg.matrix_norm(a - u * s[..., None, :] @ v.mT)
    assert (missed <= 1.051 * sigma[..., k:].norm(dim=-1)).all()


@on_each_device
@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
)
def test_each_type_and_layout(device, dtype):
    a = matrices(2, 3, 40, 24, device=device).to(getattr(torch, dtype))
    views = a, a[0, 0], a.mT, a[..., 1:20], a[:, 1, ::2], a[0, 0].expand(2, 40, 24), scattered(a)
    for view in views:
        assert_decomposes(kt.svd(view, 4), view, 4)


@on_each_device
def test_scales_for_each_matrix_and_for_each_block(device):
    a = matrices(2, 200, 130, device=device).to(torch.float8_e4m3fn)
    blocks = scattered(2 ** randn(2, 2, 2, seed=1, device=device))
    spread = blocks.repeat_interleave(128, 1).repeat_interleave(128, 2)[:, :200, :130]
    assert_decomposes(kt.svd(a, 5, scales=blocks), a.float() * spread, 5)
    assert_decomposes(kt.svd(a, 5, scales=blocks[:, 0, 0]), a.float() * blocks[:, :1, :1], 5)


@on_each_device
def test_the_settings_reach_the_kernel(device):
    a = randn(2, 120, 100, device=device)
    sigma = torch.linalg.svdvals(a.double())[:, :3]
    _, s, _, rounds, error = kt.svd(a, 3, tolerance=1e-3, details=True)
    assert (
        (s - sigma).abs().max() < 1.1e-3 * sigma.max() and (rounds > 0).all() and error.max() < 2e-3
    )
    assert (kt.svd(a, 3, iters=0, extra=0)[1] < 0.9 * sigma).all()
    assert ((kt.svd(a, 3, tf32=True)[1] - sigma).abs() < 0.11 * sigma).all()


@on_each_device
def test_edges(device):
    a = matrices(2, 9, 7, device=device)
    assert [each.shape for each in kt.svd(a[:0], 2)] == [(0, 9, 2), (0, 2), (0, 7, 2)]
    for line in a[0, :1], a[0, :, :1], a[0, :, :1].T:
        torch.testing.assert_close(kt.svd(line, 1)[1][0], line.norm())
    a[0, 0, 0] = torch.nan
    s = kt.svd(a.requires_grad_(), 2)[1]
    assert s.isnan().tolist() == [[True, True], [False, False]] and not s.requires_grad


@on_each_device
def test_opcheck_compile_and_autocast(device):
    a = matrices(2, 30, 20, device=device)
    opcheck("svd", a.bfloat16(), 3, torch.ones(2, device=device), 0.0, None, None, False)
    with torch.autocast(device, torch.bfloat16):
        assert_same(
            compiled(lambda a: kt.svd(a, 3, tolerance=0.01))(a), kt.svd(a, 3, tolerance=0.01)
        )
        assert_decomposes(kt.svd(a, 3), a, 3)


@pytest.mark.gpu
def test_a_graph():
    a = torch.ones(2, 300, 200, device="cuda")
    graph, factors = capture(lambda: kt.svd(a, 8))
    a.copy_(randn(2, 300, 200))
    graph.replay()
    assert_decomposes(factors, a, 8)


A = torch.ones(2, 5, 4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kt.svd(None, 1), TypeError, "a must be a tensor"),
        (lambda: kt.svd(A.double(), 1), TypeError, "a is torch.float64"),
        (lambda: kt.svd(A[0, 0], 1), ValueError, "a has 1 dimensions"),
        (lambda: kt.svd(A, 1.0), TypeError, "k must be an integer"),
        (lambda: kt.svd(A, 0), ValueError, "k is 0"),
        (lambda: kt.svd(A, 5), ValueError, "k is 5"),
        (lambda: kt.svd(A, 1, scales=torch.ones(3)), ValueError, "scales has the shape"),
        (lambda: kt.svd(A, 1, scales=torch.ones(2).half()), TypeError, "scales is torch.float16"),
        (lambda: kt.svd(A, 1, tolerance=0.5), ValueError, "tolerance is 0.5"),
        (lambda: kt.svd(A, 1, tolerance="0.1"), TypeError, "tolerance must be a real number"),
        (lambda: kt.svd(A, 1, tolerance=0.01, iters=1), ValueError, "tolerance and iters"),
        (lambda: kt.svd(A, 1, iters=-1), ValueError, "iters is -1"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
