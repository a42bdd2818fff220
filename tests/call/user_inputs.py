"""New inputs refuse a remembered answer, and stay where the caller's values say that they must."""

import kzoo
import pytest
import torch
from common import DEVICE, ints, randn, remembering, wrong


def rotate(x):
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def causal(size):
    return torch.ones(size, size, dtype=torch.bool, device=DEVICE).tril()


def definite(size):
    a = randn(size, size)
    return a @ a.T + torch.eye(size, device=DEVICE)


# Each has a reference, a kernel that is right only within the domain, and the arguments.
DOMAINS = {
    "sum": (torch.sum, torch.sum, lambda: [randn(50) + 1]),
    "argmax": (lambda x: x.argmax(-1), lambda x: x.max(-1).indices, lambda: [randn(6, 9)]),
    "signs": (lambda x: x > 0, lambda x: -x < 0, lambda: [randn(30)]),
    "ones": (torch.exp, torch.exp, lambda: [torch.ones(5, device=DEVICE)]),
    "range": (torch.acosh, lambda x: x.clamp(min=1).acosh(), lambda: [randn(20).abs() + 1.5]),
    "probabilities": (
        lambda p: p.log() / p.sum(-1, keepdim=True),
        torch.log,
        lambda: [randn(4, 9).softmax(-1)],
    ),
    "logarithms": (lambda x: x.softmax(0), torch.exp, lambda: [randn(9, 4).log_softmax(0)]),
    "unit vectors": (
        lambda x: x / x.norm(dim=-1, keepdim=True),
        torch.clone,
        lambda: [torch.nn.functional.normalize(randn(4, 9))],
    ),
    "bounds": (
        lambda low, high: (high - low).abs(),
        lambda low, high: high - low,
        lambda: [(x := randn(20)), x + 0.01 + randn(20).abs()],
    ),
    "repeated halves": (
        lambda x, cos: x * cos + rotate(x),
        lambda x, cos: x * cos[:, :4].repeat(1, 2) + rotate(x),
        lambda: [randn(5, 8), randn(5, 4).cos().repeat(1, 2)],
    ),
    "causal": (
        lambda x, mask: x.masked_fill(~mask, -torch.inf).softmax(-1),
        lambda x, mask: x.masked_fill(~causal(6), -torch.inf).softmax(-1),
        lambda: [randn(6, 6), causal(6)],
    ),
    "added mask": (
        lambda x: x.softmax(-1),
        lambda x: x.softmax(-1).tril(),
        lambda: [randn(6, 6).masked_fill(~causal(6), -torch.inf)],
    ),
    "symmetric": (lambda a: a @ a.T, lambda a: a @ a, lambda: [definite(5)]),
    "sorted": (lambda x: x.sort().values * 2, lambda x: x * 2, lambda: [randn(12).sort().values]),
    "offsets": (
        lambda ends: ends.sort().values.diff(),
        torch.diff,
        lambda: [ints(0, 3, 3, 10, 12, 21)],
    ),
    "permutation": (
        torch.argsort,
        lambda p: torch.empty_like(p).scatter_(0, p, torch.arange(len(p), device=p.device)),
        lambda: [torch.randperm(11, device=DEVICE)],
    ),
    "histogram": (
        lambda i: (i[:, None] == torch.arange(5, device=i.device)).sum(0),
        lambda i: torch.bincount(i, minlength=5),
        lambda: [ints(4, 0, 1, 1, 4, 4, 2, 4, 0, 1, 4)],
    ),
    "indices": (
        lambda table, i: table[i],
        lambda table, i: table.index_select(0, i),
        lambda: [randn(7, 3), ints(6, 0, 2, 2)],
    ),
    "count": (torch.sum, torch.count_nonzero, lambda: [randn(40) > 0]),
    "mask of ones": (
        lambda x, mask: x * mask,
        lambda x, mask: torch.where(mask > 0, x, 0),
        lambda: [randn(4, 8), torch.ones(8, device=DEVICE)],
    ),
    "infinite outputs": (
        lambda x, mask: x.masked_fill(mask, -torch.inf),
        lambda x, mask: torch.where(mask, -torch.inf, x),
        lambda: [randn(4, 9), randn(4, 9) > 0],
    ),
    "boxes": (
        lambda b: (b[:, 2:] - b[:, :2]).abs(),
        lambda b: b[:, 2:] - b[:, :2],
        lambda: [torch.cat([(x := randn(20, 2)), x + 1 + randn(20, 2).abs()], 1)],
    ),
    "repeated heads": (
        lambda k: k * 2,
        lambda k: k[::2].repeat_interleave(2, 0) * 2,
        lambda: [randn(3, 5).repeat_interleave(2, 0)],
    ),
    "given order": (
        lambda x, order: x.sort().values,
        lambda x, order: x[order],
        lambda: [(x := randn(12)), x.argsort()],
    ),
}
NOTES = {
    "causal": ["`mask` never changed"],
    "mask of ones": ["`mask` never changed"],
    "given order": ["`order` never changed", "the reference ignores `order`"],
}
STRUCTURED = ("probabilities", "logarithms", "unit vectors", "symmetric", "given order")


@pytest.mark.parametrize("name", DOMAINS)
def test_new_inputs_differ_and_stay_in_the_domain(name):
    reference, kernel, make = DOMAINS[name]
    arguments = make()
    result = kzoo.check(kernel, reference, *arguments)
    notes = [note.split(",")[0] for note in result.notes]
    assert notes == NOTES.get(name, []) + ["no hard values were tried"] * (name in STRUCTURED)
    assert "any error" not in repr(result)
    wrong("on new inputs", remembering(reference), reference, *arguments)


def segments(x, ends):
    return x.cumsum(0)[ends[1:] - 1]


def masked(x, mask):
    return x.masked_fill(mask, 0)


def second(x, y):
    return y.clone()


# Each has what a kernel keeps from its first launch, how it uses that, and the arguments.
CACHES = {
    "order": (torch.argsort, lambda x, i: x.gather(-1, i), lambda: [randn(3, 9).abs()]),
    "signs": (lambda x: x < 0, masked, lambda: [randn(30)]),
    "routing": (
        lambda p: p.topk(2).indices,
        lambda p, i: p.gather(-1, i),
        lambda: [(8 * randn(6, 9)).softmax(-1)],
    ),
    "indices": (second, lambda x, i: x[i], lambda: [randn(8, 3), ints(1, 5, 2, 7)]),
    "offsets": (second, segments, lambda: [randn(7), ints(0, 2, 4, 7)]),
    "mask": (second, masked, lambda: [randn(4, 9), randn(4, 9) > 0]),
    "padding": (
        second,
        masked,
        lambda: [randn(3, 9), torch.arange(9, device=DEVICE) < ints(5, 9, 3)[:, None]],
    ),
    "added mask": (
        second,
        lambda x, bias: (x + bias).softmax(-1),
        lambda: [randn(4), ints(1, 0, 1, 1).log()],
    ),
    "scale": (second, torch.mul, lambda: [randn(9), randn()]),
}


@pytest.mark.parametrize("name", CACHES)
def test_a_stale_cache_fails(name):
    derive, use, make = CACHES[name]
    kept = remembering(derive)
    kernel, reference = (lambda *a, f=f: use(a[0], f(*a)) for f in (kept, derive))
    wrong("on new inputs", kernel, reference, *make())


def test_ones_and_zeros_hide_no_term():
    x = randn(4, 4)
    ones, zeros = torch.ones_like(x), torch.zeros_like(x)
    wrong("in place of the constant `b`", lambda x, b: x.clone(), lambda x, b: x + b, x, zeros)
    wrong("on new inputs", lambda x, w: x.clone(), torch.mul, x, ones[0])
    wrong("on new inputs", torch.Tensor.copy_, torch.Tensor.add_, zeros, x)
    wrong("on new inputs", lambda a, b: b @ a, torch.mm, ones, ones.clone())
    assert not kzoo.check(
        lambda x, w, b: x * w + b, lambda x, w, b: b + w * x, x, ones, zeros
    ).notes


def test_an_output_that_never_changes_is_named():
    functions = 2 * [lambda x: (x * 2, x.isnan())]
    assert "no new inputs change `return[1]`" in repr(kzoo.check(*functions, randn(9)))


def test_the_callers_own_inputs_come_first():
    x = randn(9)
    result = wrong("return", lambda y: y.sin() + torch.equal(x, y), torch.sin, x)
    assert "new inputs" not in result.detail


def test_an_argument_can_be_fixed():
    x, w = randn(4, 8), randn(8)
    doubled = w * 2
    functions = lambda x, w: x * doubled, lambda x, w: x * w * 2
    wrong("name those in `fixed`", *functions, x, w)
    assert not kzoo.check(*functions, x, w, fixed="w").notes
    assert "a remembered one would pass" in repr(kzoo.check(*functions, x, w, fixed=["x", "w"]))
