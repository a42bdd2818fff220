"""Kernels that save memory as Liger's do, by working in their inputs and in incoming gradients."""

import kzoo
import torch
from common import DEVICE, ints, randn, refused, wrong
from torch.nn import functional as F


class Scale(torch.autograd.Function):
    """Its input's gradient takes the place of the incoming one."""

    @staticmethod
    def forward(context, x, w):
        context.save_for_backward(x, w)
        return x * w

    @staticmethod
    def backward(context, incoming):
        x, w = context.saved_tensors
        of_w = (incoming * x).sum(0)
        return incoming.mul_(w), of_w


def test_an_incoming_gradient_may_be_overwritten():
    x, w = randn(4, 16), randn(16)
    result = kzoo.bench(Scale.apply, torch.mul, x, w, backward=True)
    assert "it overwrites the incoming `return.grad`" in repr(result) and result.median_us
    assert not kzoo.check(torch.mul, torch.mul, x, w, backward=True).notes

    def residual(scale):
        return lambda x, w: x.sin() + scale(x, w)

    wrong(r"x\.grad", residual(Scale.apply), residual(torch.mul), x, w, backward=True)


class CrossEntropy(torch.autograd.Function):
    """The forward pass leaves the gradient in the logits."""

    @staticmethod
    def forward(context, logits, labels):
        loss = F.cross_entropy(logits, labels)
        gradient = logits.softmax(-1) - F.one_hot(labels, logits.shape[1])
        context.save_for_backward(logits.data.copy_(gradient / len(labels)))
        return loss

    @staticmethod
    def backward(context, incoming):
        return context.saved_tensors[0].mul_(incoming), None


def cross_entropy(logits, labels):
    return F.cross_entropy(logits, labels)


def test_an_overwritten_input_must_be_declared():
    call = CrossEntropy.apply, cross_entropy, randn(4, 16), ints(3, 0, 15, 7)
    wrong(r'(?s)modified its input `logits`.*overwrites=\["logits"\]', *call, backward=True)
    assert kzoo.bench(*call, backward=True, overwrites="logits").median_us
    refused(ValueError, "`overwrites` names 'x'", *call, overwrites="x")


def test_a_result_may_lie_in_an_overwritten_input():
    def in_place(q, k):
        return q.mul_(2), k.mul_(3)

    call = in_place, lambda q, k: (q * 2, k * 3), randn(3, 4, 8).transpose(0, 1), randn(4, 8)
    wrong(r'overwrites=\["q"\]', *call)
    wrong(r'overwrites=\["q", "k"\]', *call, overwrites="q")
    assert kzoo.check(*call, overwrites=["q", "k"])
    wrong("return", in_place, lambda q, k: (q * 2, k * 2), *call[2:], overwrites=["q", "k"])


def test_only_what_is_declared_may_be_overwritten():
    q, v = randn(4, 16).chunk(2, -1)
    assert kzoo.check(lambda q, v: q.add_(v), lambda q, v: q + v, q, v, overwrites="q")
    call = lambda q, v: v.add_(q), lambda q, v: q + v, q, v
    wrong(r'(?s)modified outside.*overwrites=\["q", "v"\]', *call, overwrites="q")


def test_a_workspace_is_an_overwritten_argument():
    def kernel(x, out, space):
        torch.mul(torch.sin(x, out=space), 2, out=out)

    x, space = randn(9), torch.zeros(9, device=DEVICE)
    assert kzoo.check(kernel, lambda x: 2 * x.sin(), x, randn(9), space, overwrites="space")
