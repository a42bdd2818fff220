"""Arguments, outputs, weights and gradients."""

import copy
import dataclasses

import kzoo
import pytest
import torch
from common import DEVICE, fused, ints, randn, refused, remembering, rmsnorm, wrong
from torch import nn


def test_a_right_kernel_passes_and_a_slightly_wrong_one_does_not():
    x, w = randn(8, 64), randn(64)
    result = kzoo.check(fused, rmsnorm, x, w, eps=1e-5)
    assert result and result.median_us is None and 1e-8 < result.sharpness < 1e-5
    assert repr(result).startswith("pass: rmsnorm/fused eps=1e-05 w=f32:64 x=f32:8x64 on ")
    assert f"a relative error of {result.sharpness:.1e} is caught" in repr(result)
    factor = 1 + 3 * result.sharpness
    wrong("return", lambda x, w: fused(x, w) * factor, rmsnorm, x, w)
    assert issubclass(kzoo.Wrong, AssertionError)


def test_a_lower_precision_is_declared():
    a, b = randn(16, 64), randn(64, 16)

    def narrow(a, b):
        return a.half().float() @ b.half().float()

    wrong("return", narrow, torch.mm, a, b)
    assert "at the precision tf32" in repr(kzoo.check(narrow, torch.mm, a, b, precision="tf32"))


def test_what_cannot_be_verified_is_no_pass():
    x = randn(4, 250)
    for status, function in [
        ("skip", lambda x: x.log()),
        ("unverified", lambda x: (x - x.mean(-1, keepdim=True)).mean(-1)),
    ]:
        with pytest.raises(kzoo.Unverified) as caught:
            kzoo.check(function, function, x)
        assert caught.value.result.status == status and "caught" not in str(caught.value)
        assert isinstance(caught.value, AssertionError) and not isinstance(caught.value, kzoo.Wrong)
    refused(ValueError, "random", torch.rand_like, torch.rand_like, x)


@dataclasses.dataclass
class Scaled:
    values: torch.Tensor
    by: float


def test_arguments_and_outputs_may_be_nested():
    def reference(xs, named, *, mode, timeout):
        total = xs[0] + xs[1][0] * named["s"].values * named["s"].by * timeout
        return {"sum": total, "more": (total > 0, None, total.argmax(), total.max().item())}

    def swapped(xs, named, **keywords):
        return reference([xs[1][0], [xs[0]]], named, **keywords)

    arguments = [randn(9), (randn(9),)], {"s": Scaled(randn(), 3.0)}
    keywords = {"mode": "plain", "keywords": {"timeout": 2}}
    assert kzoo.check(reference, reference, *arguments, **keywords)
    wrong(r"return\.", swapped, reference, *arguments, **keywords)
    x = randn(5)
    wrong("returns 1 values, and the reference 2", torch.sin, lambda x: (x.sin(), x.cos()), x)
    result = wrong(r"must be \(5,\) of torch.float32", lambda x: x.sin().double(), torch.sin, x)
    assert result.detail.startswith("`return` is (5,) of torch.float64")
    wrong(r"(?s)user_tensors.py.*lambda x: 1 / 0.*ZeroDivisionError", lambda x: 1 / 0, torch.sin, x)


def test_a_none_must_stand_where_the_references_does():
    x = randn(5)
    wrong(r"`return\[0\]` is None", lambda x: (None, x.sin()), lambda x: (x.sin(), None), x)


def test_a_number_may_be_numpys():
    np = pytest.importorskip("numpy")
    assert kzoo.check(lambda x: np.int64(int(x.argmax())), lambda x: int(x.argmax()), randn(5))


def test_kernels_may_write_into_their_arguments():
    x, y = randn(4, 9), randn(4, 9)
    out = torch.full_like(x, torch.nan)
    before = x.clone()

    def into(x, y, out):
        out[:] = y + x

    def all_but_a_row(x, y, out):
        out[1:] = (y + x)[1:]

    def in_place(x, y):
        x += y

    assert kzoo.check(in_place, torch.Tensor.add_, x, y)
    assert kzoo.check(into, torch.add, x, y, out=out)
    assert kzoo.check(into, lambda x, y: x + y, x, y, out)
    assert kzoo.check(into, lambda x, y: x + y, x, y, randn(4, 20)[:, 3:12])
    wrong("poison", all_but_a_row, torch.add, x, y, out=x + y)
    wrong(
        "out", lambda x, y, out: out.add_(x + y), lambda x, y: x + y, x, y, out=torch.zeros_like(x)
    )
    wrong("returns another tensor", torch.add, torch.Tensor.add_, x, y)
    wrong(r"input.*\bx\b|\bx\b.*input", lambda x, y: x.add_(y).clone(), lambda x, y: x + y, x, y)
    assert torch.equal(x, before) and out.isnan().all()


def test_a_kernel_that_writes_its_result_returns_that_or_no_tensor():
    x, y, out = randn(4, 4), randn(4, 4), randn(4, 4)

    def returning(what):
        return lambda x, y, out: what(torch.add(x, y, out=out), x)

    def writes(x, y, out):
        out[:] = x + y

    for reference in (lambda x, y: x + y), writes:
        for what in (lambda o, x: o.view(-1)), (lambda o, x: o.clone()), (lambda o, x: 0):
            assert kzoo.check(returning(what), reference, x, y, out)
        for what in (lambda o, x: o * 2), (lambda o, x: (o, x)), remembering(lambda o, x: o + 0):
            wrong("is not the result, which is in `out`", returning(what), reference, x, y, out)

    def swapping(x, a, b):
        return torch.cos(x, out=b), torch.sin(x, out=a)

    wrong(r"`return\[0\]` is not the result", swapping, lambda x: (x.sin(), x.cos()), x, y, out)


def past_the_end(x, out):
    memory = torch.empty(0, device=out.device).set_(
        torch._C._construct_storage_from_data_pointer(out.data_ptr(), out.device, out.nbytes + 4)
    )
    memory[:] = torch.cat([x.sin(), x[:1]])


def test_the_guards_are_there():
    wrong("past the end|after", past_the_end, torch.sin, randn(33), out=randn(33))
    wrong("return", torch.empty_like, torch.sin, randn(33))


def describe(*tensors):
    """As numbers that a kernel and a reference can disagree on."""
    first = tensors[0].data_ptr()
    return [(t.shape, t.stride(), t.data_ptr() % 16) for t in tensors], tensors[
        1
    ].data_ptr() - first


def test_tensors_keep_their_strides_and_overlaps():
    base = randn(6, 16)
    tensors = (
        *base.chunk(2, -1),
        base,
        randn(5, 7).T,
        randn(1, 8).expand(6, 8),
        randn(9)[1:],
        randn(2, 3, 2, 2, 3).permute(0, 2, 3, 4, 1),
        randn(),
        randn(0, 3),
    )
    described = describe(*tensors)

    def kernel(*tensors):
        assert describe(*tensors) == described
        return [t * 2 for t in tensors]

    assert kzoo.check(kernel, lambda *tensors: [t + t for t in tensors], *tensors)
    x = randn(12)

    def shift(to, source):
        to.copy_(source.clone())

    def smear(to, source):
        for i in range(len(to)):
            to[i] = source[i]

    assert kzoo.check(shift, shift, x[1:], x[:-1])
    wrong(r"to\+source", smear, shift, x[1:], x[:-1])
    assert kzoo.check(lambda x: x.T, torch.t, base)
    assert kzoo.check(lambda x: x.T.clone(), lambda x: x.T.contiguous(), base)
    wrong("`return` shares memory with `x`", lambda x: x.T, lambda x: x.T.contiguous(), base)
    wrong("`return` shares memory with `x`", lambda x: x, lambda x: x.clone(), base)
    assert kzoo.check(torch.neg, torch.neg, randn(0, 4))


def test_what_is_no_call_is_refused():
    x = randn(4)
    refused(TypeError, "the kernel is a Tensor", x, torch.sin, x)
    refused(TypeError, "`x` is complex", torch.abs, lambda x: x.abs(), x.cfloat())
    refused(TypeError, "`x` is sparse", torch.abs, lambda x: x.abs(), x.to_sparse())
    refused(TypeError, "as different types", torch.add, torch.add, x, x.view(torch.int32))
    refused(ValueError, "`precision` is 'f16'", torch.sin, torch.sin, x, precision="f16")
    refused(ValueError, "`name` is 'a b'", torch.sin, torch.sin, x, name="a b")
    refused(ValueError, "`fixed` names 'y'", torch.sin, torch.sin, x, fixed="y")
    refused(TypeError, "derives the tolerance", torch.sin, torch.sin, x, atol=1e-3)
    refused(TypeError, "derives the tolerance", torch.sin, lambda x: x.sin(), x, rtol=1e-3)
    refused(ValueError, "`timeout`", torch.sin, torch.sin, x, timeout=0)
    refused(ValueError, "returns no tensor", torch.sin, lambda x: None, x)
    refused(ValueError, r"(?s)reference does not run.*IndexError", torch.sin, lambda x: x[9], x)
    refused(ValueError, "takes up to 32", torch.stack, torch.stack, [randn(2) for _ in range(40)])
    refused(TypeError, "cannot be sent.*generator", torch.add, torch.add, x, (n for n in [1]))
    refused(ValueError, "differentiable", torch.neg, torch.neg, ints(1, 2), backward=True)


# ---- Modules and gradients ----


class Affine(nn.Module):
    def __init__(self, linear):
        super().__init__()
        self.matrix = nn.Parameter(linear.weight.detach().clone())
        self.bias = nn.Parameter(linear.bias.detach().clone())

    def forward(self, x):
        return (x[..., None, :] * self.matrix).sum(-1) + self.bias


def test_a_modules_weights_count():
    linear, x = nn.Linear(16, 8, device=DEVICE), randn(4, 16)
    result = kzoo.check(Affine(linear), linear, x)
    assert (result.op, result.variant) == ("Linear", "Affine")
    assert result.row["bytes"] == 4 * (4 * 16 + 16 * 8 + 8 + 4 * 8)
    wrong("differ in the values of `weight`", nn.Linear(16, 8, device=DEVICE), linear, x)

    def damaging(x):
        y = linear(x)
        linear.bias.data[0] = 0
        return y

    wrong("bias", damaging, linear, x)
    assert linear.bias[0] != 0

    norm = nn.BatchNorm1d(16, device=DEVICE)
    other = copy.deepcopy(norm)
    assert not kzoo.check(other, norm, x).notes
    other.momentum = 0.2
    wrong("running_", other, norm, x)
    assert norm.num_batches_tracked == 0


class Square(torch.autograd.Function):
    factor = 2

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context, gradient):
        return Square.factor * context.saved_tensors[0] * gradient


def test_gradients_are_checked(monkeypatch):
    x = randn(4, 16)
    assert kzoo.check(Square.apply, torch.square, x, backward=True)
    monkeypatch.setattr(Square, "factor", 2.001)
    assert kzoo.check(Square.apply, torch.square, x)
    wrong(r"arg0\.grad", Square.apply, torch.square, x, backward=True)

    def first_only(x, y):
        return x * y.detach()

    wrong(r"y\.grad", first_only, torch.mul, x, x + 1, backward=True)
    wanted = x.clone().requires_grad_()
    assert kzoo.check(first_only, torch.mul, wanted, x + 1, backward=True)
    assert wanted.grad is None

    linear = nn.Linear(16, 8, device=DEVICE)
    assert kzoo.check(Affine(linear), linear, x, backward=True)
    weight, bias = linear.weight, linear.bias
    wrong(r"bias\.grad", lambda x: x @ weight.T + bias.detach(), linear, x, backward=True)
    copied = weight.detach().clone()
    refused(ValueError, "`weight`", lambda x: x @ copied.T + bias, linear, x, backward=True)


def test_the_incoming_gradient_is_not_the_callers_input():
    x = torch.randn(4, 16, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    assert (
        kzoo.check(fused, rmsnorm, x, torch.ones(16, device=DEVICE), backward=True).sharpness < 1e-4
    )


def test_a_module_may_have_more_weights_than_the_harness_has_buffers():
    deep = nn.Sequential(*(nn.Conv1d(1, 1, 1, device=DEVICE) for _ in range(17)))
    for layer in deep:
        nn.init.constant_(layer.weight, 0.9)
    result = kzoo.check(copy.deepcopy(deep), deep, randn(2, 1, 3), backward=True)
    assert "small weights are not watched" in repr(result)
