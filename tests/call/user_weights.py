"""New weights find a term that ones and zeros hide, and spare a kernel that packs its weights."""

import copy

import kzoo
import torch
from common import DEVICE, randn, wrong
from torch import nn
from torch.nn import functional as F


class Norm(nn.Module):
    def __init__(self, uses=("gamma", "beta")):
        super().__init__()
        self.uses = uses
        self.gamma = nn.Parameter(torch.ones(16, device=DEVICE))
        self.beta = nn.Parameter(torch.zeros(16, device=DEVICE))

    def forward(self, x):
        gamma, beta = (getattr(self, k) if k in self.uses else None for k in ("gamma", "beta"))
        return F.layer_norm(x, (16,), gamma, beta)


def layer_norm():
    return nn.LayerNorm(16, device=DEVICE)


def test_a_fresh_scale_and_bias_must_be_used():
    x, norm = randn(4, 16), layer_norm()
    assert not kzoo.check(Norm(), norm, x).notes
    for uses in ["gamma"], ["beta"]:
        wrong("failed with others in `weight`, `bias`", Norm(uses), norm, x)
    wrong("`weights`", lambda x: F.layer_norm(x, (16,), norm.weight), norm, x)
    assert "`bias` went untested" in repr(kzoo.check(Norm(["gamma"]), norm, x, fixed="bias"))
    assert "the weights never changed" in repr(kzoo.check(Norm([]), norm, x, fixed="weights"))
    assert norm.weight.eq(1).all()


def test_a_fresh_bias_gets_both_signs():
    x, norm = randn(4, 16), layer_norm()
    wrong("`weights`", lambda x: F.layer_norm(x, (16,), norm.weight, norm.bias.relu()), norm, x)


def test_fresh_weights_show_no_narrower_type_unless_the_data_does():
    x, norm = randn(4, 16), layer_norm()

    def kernel(x):
        return F.layer_norm(x, (16,), norm.weight.bfloat16().float(), norm.bias)

    wrong("`weights`", kernel, norm, x)
    assert kzoo.check(kernel, norm, x.bfloat16().float())


def test_fresh_statistics_must_be_used():
    x, norm = randn(4, 16), nn.BatchNorm1d(16, device=DEVICE).eval()
    assert not kzoo.check(copy.deepcopy(norm), norm, x).notes
    wrong(
        "`weights`",
        lambda x: x * (norm.running_var + 1e-5).rsqrt() * norm.weight + norm.bias,
        norm,
        x,
    )


def test_the_weights_that_the_harness_has_no_buffers_for_change_too():
    deep = nn.Sequential(*(nn.PReLU(2, 1.0, device=DEVICE) for _ in range(34)))
    wrong("`weights`", lambda x: deep[1:](x), deep, randn(9, 2))


def test_a_copy_follows_its_weight():
    x, norm, linear = randn(4, 16), layer_norm(), nn.Linear(16, 16, device=DEVICE)
    model = nn.Sequential(norm, linear)
    scale, bias, matrix = norm.weight.detach(), norm.bias.data, linear.weight.T.double().detach()

    def kernel(x, bias=bias):
        return (F.layer_norm(x, (16,), scale, bias).double() @ matrix).float() + linear.bias

    assert not kzoo.check(kernel, model, x).notes
    wrong("`weights`", lambda x: kernel(x, None), model, x)


def test_weights_that_could_be_mixed_up_get_the_same_values():
    first, second = Norm(), Norm()
    reference = nn.Sequential(layer_norm(), nn.Tanh(), layer_norm())
    later_first = nn.ModuleList([second, first])
    assert not kzoo.check(
        lambda x: later_first[0](later_first[1](x).tanh()), reference, randn(4, 16)
    ).notes
    alike = copy.deepcopy(reference)
    wrong("`weights`", lambda x: alike[0](alike[2](x).tanh()), reference, randn(4, 16))


class Folded(nn.Module):
    """It folds a norm's scale into the next layer, at once or at its first launch."""

    def __init__(self, model, lazily):
        super().__init__()
        self.model = model
        self.folded = None if lazily else self.fold()

    def fold(self):
        norm, linear = self.model
        return (linear.weight * norm.weight).detach() * 2

    def forward(self, x):
        if self.folded is None:
            self.folded = self.fold()
        return F.layer_norm(x, (16,)) @ self.folded.T / 2


def test_a_kernel_may_fold_its_weights():
    x = randn(4, 16)
    model = nn.Sequential(nn.LayerNorm(16, bias=False), nn.Linear(16, 8, bias=False)).to(DEVICE)
    assert not kzoo.check(Folded(model, lazily=True), model, x).notes
    note = (
        "holds other tensors that may be made from them, and the constant `0.weight` went untested"
    )
    assert note in repr(kzoo.check(Folded(model, lazily=False), model, x))


def test_a_kernel_may_be_given_its_packed_weights():
    linear = nn.Linear(16, 8, device=DEVICE)
    functions = lambda x, packed: x @ packed / 2 + linear.bias, lambda x, packed: linear(x)
    assert kzoo.check(*functions, randn(4, 16), linear.weight.T.detach() * 2, fixed="packed")


def test_a_kernel_without_the_weights_passes_with_a_note():
    result = kzoo.check(lambda x: F.layer_norm(x, (16,)), layer_norm(), randn(4, 16))
    assert "the constant `weight`, `bias` went untested" in repr(result)
