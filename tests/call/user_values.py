"""Hard values find what the caller's data hides, and leave a kernel what it may assume."""

import os
import re
import signal

import kzoo
import pytest
import torch
from common import DEVICE, fused, randn, refused, rmsnorm, wrong
from torch.nn import functional as F


def rand(*shape):
    return torch.rand(shape).to(DEVICE)


def softmax(x):
    return x.softmax(-1)


def without_maximum(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)


def one_pass(x):
    return x.square().mean(-1) - x.mean(-1).square()


def greatest(x):
    return x.amax(-1)


def sum_of_greatest(x):
    return (x * (x == x.amax(-1, keepdim=True))).sum(-1)


def normalised(x, eps=1e-6):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt()


# Each has a wrong kernel, its reference, an input that hides the fault, and the kind that shows it.
FAULTS = {
    "relu": (torch.clone, torch.relu, rand, "signed"),
    "softmax": (without_maximum, softmax, randn, "large"),
    "epsilon": (lambda x: normalised(x, 0), normalised, lambda *s: 100 * randn(*s), "signed|small"),
    "variance": (one_pass, lambda x: x.var(-1, correction=0), randn, "offset"),
    "ties": (sum_of_greatest, greatest, randn, "offset|tied"),
    "maximum from 0": (lambda x: greatest(x).relu(), greatest, randn, "negative"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_that_the_callers_values_hide_is_found(name):
    kernel, reference, make, kind = FAULTS[name]
    wrong(f"of the kind `({kind})`", kernel, reference, make(4, 40))


@pytest.mark.parametrize("name", ["softmax", "epsilon", "variance", "ties", "maximum from 0"])
def test_a_large_case_gets_several_kinds_in_one_set(name):
    kernel, reference, make, _ = FAULTS[name]
    wrong("of the kind `(signed|banded|negative)`", kernel, reference, make(8, 16400))


@pytest.mark.parametrize("choose", [torch.argmax, torch.argmin])
@pytest.mark.parametrize(("shape", "dim"), [((3000,), 0), ((2, 3000), 1), ((3000, 2), 0)])
def test_extremes_lie_at_the_edges(choose, shape, dim):
    x = randn(*shape)
    for start in 0, 1:

        def skipping(x, start=start):
            return choose(x.narrow(dim, start, 2999), dim) + start

        wrong("return", skipping, lambda x: choose(x, dim), x)


def test_a_mask_and_data_without_values_of_its_own_hide_nothing():
    causal = torch.ones(8, 8, dtype=torch.bool, device=DEVICE).tril()
    wrong("large", without_maximum, softmax, randn(8, 8).masked_fill(~causal, -torch.inf))
    wrong("large", without_maximum, softmax, torch.linspace(0, 1, 9, device=DEVICE))
    wrong("signed", torch.clone, torch.relu, torch.ones(9, device=DEVICE))
    wrong("large|offset", without_maximum, softmax, randn(4, 9), backward=True)


def test_a_failure_says_which_values_and_how_to_state_a_domain():
    x = rand(4, 9)
    result = wrong(r"signed values.*`x` from -3.\d+ to 3.75", lambda x: x + 0, lambda x: x.abs(), x)
    (stated,) = re.findall(r"domains=(\{.*\})", repr(result))
    assert stated == '{"x": (0, 1)}'
    assert kzoo.check(lambda x: x.clamp(0, 1), lambda x: x.abs(), x, domains=eval(stated))
    wrong("large", lambda x: x.clamp(0, 9), lambda x: x.abs(), x, domains={"x": (0, None)})
    assert kzoo.check(without_maximum, softmax, x, domains={"x": (-20, 20)})
    wrong("(?s)Assertion.*signed values", positive, lambda x: x.abs(), x)


def positive(x):
    assert x.min() >= 0
    return x + 0


def test_a_crash_on_hard_values_names_them():
    def kernel(x):
        return x.abs() if x.max() < 50 else os.kill(os.getpid(), signal.SIGKILL)

    wrong("(?s)crash.*failed on large values", kernel, lambda x: x.abs(), randn(9))


def test_a_stated_domain_holds_for_every_set_and_may_widen_the_default():
    x, w = randn(4, 9), torch.ones(9, device=DEVICE)
    functions = (lambda x, w: x * w.clamp(1, 2)), (lambda x, w: x * w)
    assert kzoo.check(*functions, x, w, domains={"w": (1, 2)})
    wrong("`w` from", *functions, x, w, domains={"w": (1, None)})
    refused(ValueError, "`w` holds 1, outside", *functions, x, w, domains={"w": (2, 3)})
    refused(ValueError, "`domains` names 'v'", *functions, x, w, domains={"v": (0, 1)})
    for domain in (2, 1), 3, ("0", 1), (0, torch.nan):
        refused(ValueError, "the domain of `w` is", *functions, x, w, domains={"w": domain})


def test_the_ends_of_a_domain_are_tried_where_the_reference_takes_them():
    x, entropy = rand(4, 9) * 0.8 + 0.1, (lambda x: x * x.log(), lambda x: x.xlogy(x))
    wrong("(?s)`x` from 0 to.*cannot be 0", *entropy, x, domains={"x": (0, None)})
    assert kzoo.check(*entropy, x, domains={"x": (1e-30, None)})
    wrong("tied", lambda x: x.clamp(max=5e4), torch.clone, x, domains={"x": (0, 1e5)})
    wrong("tied", lambda x: x.clamp(max=5e4).log(), torch.log, x, domains={"x": (0, 1e5)})
    assert kzoo.check(lambda x: x.abs(), lambda x: x + 0, x, domains={"x": (0, 1)}, backward=True)


def turned(x, c, s):
    return x * c + x.flip(-1) * s


def routed(x, pick):
    return torch.zeros_like(x).scatter(-1, pick(x), 1.0) * x


def newton(x):
    root = x.clone()
    while ((root * root - x).abs() > 1e-3).any():
        root = (root + x / root) / 2
    return x.sqrt()


# Each has a kernel that is right for what its arguments show, its reference, and those arguments.
FAIR = {
    "a scale": (lambda x, s: x * s.abs(), torch.mul, lambda: [randn(4, 9), rand(9)]),
    "a named scale": (
        lambda x, scale: x * scale.abs(),
        lambda x, scale: x * scale,
        lambda: [randn(4, 9), rand(4, 9)],
    ),
    "a rotation": (
        lambda x, c, s: turned(x, c.clamp(-1, 1), s.clamp(-1, 1)),
        turned,
        lambda: [randn(4, 8), (angles := 3 * randn(4, 8)).cos(), angles.sin()],
    ),
    "a logarithm": (lambda x: x.abs().log(), torch.log, lambda: [rand(4, 9) + 0.1]),
    "an overflow": (lambda x: x.clamp(max=89).exp(), torch.exp, lambda: [randn(4, 9)]),
    "an assertion": (
        lambda x, y: -(y * x.log() + (1 - y) * (1 - x).log()).mean(),
        F.binary_cross_entropy,
        lambda: [rand(4, 9) * 0.8 + 0.1, rand(4, 9)],
    ),
    "a computed index": (
        lambda x, t: t[x.long().clamp(0, 4)],
        lambda x, t: t.gather(0, x.long()),
        lambda: [5 * rand(20), randn(5)],
    ),
    "a loop": (torch.sqrt, newton, lambda: [rand(9) + 1]),
    "padding": (
        lambda x: x[:, :6].sum(-1),
        lambda x: x.sum(-1),
        lambda: [F.pad(randn(4, 6), (0, 3))],
    ),
    "another choice at ties": (
        lambda x: routed(x, lambda x: 8 - x.flip(-1).topk(2).indices),
        lambda x: routed(x, lambda x: x.topk(2).indices),
        lambda: [randn(16, 9)],
    ),
    "a norm in bf16": (
        lambda x, w: fused(x.float(), w).to(x.dtype),
        rmsnorm,
        lambda: [randn(8, 64, dtype=torch.bfloat16), randn(64, dtype=torch.bfloat16)],
    ),
}


@pytest.mark.parametrize("name", FAIR)
def test_a_kernel_may_assume_what_its_arguments_show(name):
    kernel, reference, make = FAIR[name]
    assert kzoo.check(kernel, reference, *make())


def test_any_gradient_will_do_at_a_tie_or_a_kink():
    x = randn(16, 40)
    assert kzoo.check(greatest, lambda x: x.max(-1).values, x, backward=True)
    assert kzoo.check(lambda x: x.clamp(min=0), torch.relu, x, backward=True)


def test_a_maximum_must_cover_the_whole_row():
    def first_block(x):
        weights = (x - x[:, :64].amax(-1, keepdim=True)).exp()
        return weights / weights.sum(-1, keepdim=True)

    wrong("large", first_block, softmax, randn(4, 96))


def test_flash_attention_passes_against_plain_operators():
    def plain(q, k, v):
        return softmax(q @ k.mT * 32**-0.5) @ v

    qkv = [randn(1, 2, 24, 32) for _ in range(3)]
    assert kzoo.check(F.scaled_dot_product_attention, plain, *qkv, backward=True)
    naive = lambda q, k, v: without_maximum(q @ k.mT * 32**-0.5) @ v  # noqa: E731
    wrong("large", naive, plain, *qkv, backward=True)


def test_the_positive_values_that_a_reference_needs_are_hard_too():
    wrong("large", lambda x: x.exp().log().log(), torch.log, rand(9) + 1)


def test_indices_that_are_only_copied_leave_all_kinds_fair():
    def router(x):
        weights, experts = x.softmax(-1).topk(2)
        return weights / weights.sum(-1, keepdim=True), experts.int()

    def kernel(x, softmax=torch.softmax):
        scores, experts = x.flip(-1).topk(2)
        return softmax(scores, -1), (7 - experts).int()

    def without_maximum(x):
        return kernel(x, lambda s, dim: s.exp() / s.exp().sum(dim, keepdim=True))

    def first_of_equals(x, out):
        out.copy_((x[:, None] == x.topk(2).values[..., None]).int().argmax(-1))

    x = randn(16, 8)
    assert kzoo.check(kernel, router, x)
    wrong("`large`", without_maximum, router, x)
    wrong("`tied`.*twice", first_of_equals, lambda x: x.topk(2).indices, x, x[:, :2].long())
