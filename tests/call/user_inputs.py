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
}


@pytest.mark.parametrize("name", DOMAINS)
def test_new_inputs_differ_and_stay_in_the_domain(name):
    reference, kernel, make = DOMAINS[name]
    arguments = make()
    assert not kzoo.check(kernel, reference, *arguments).notes
    wrong("on new inputs", remembering(reference), reference, *arguments)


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
