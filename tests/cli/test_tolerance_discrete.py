"""Indices, orders and quantised results may be any that rounding could have caused."""

# ruff: noqa: E402

import pytest

torch = pytest.importorskip("torch")

from tolerating import (
    BF16,
    DEVICES,
    F32,
    expect,
    normal,
    outputs,
    ratio,
)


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
    assert "widened" not in expectation.remark and expectation.sharpness < 0.02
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


def top_by(order):
    """A topk that takes equal values in this order of their places."""

    def topk(x, k):
        places = order(x)
        values, ranks = x.gather(1, places).sort(dim=1, descending=True, stable=True)
        return values[:, :k], places.gather(1, ranks)[:, :k]

    return topk


TOPKS = [
    top_by(lambda x: torch.arange(x.shape[1]).expand(x.shape)),
    top_by(lambda x: torch.arange(x.shape[1]).flip(0).expand(x.shape)),
    top_by(lambda x: normal(*x.shape, seed=9).argsort(1)),
]


def by_masks(x, chosen, experts):
    y = x.new_zeros(*chosen.shape, experts.shape[2])
    for k, expert in enumerate(experts):
        y[chosen == k] = x[torch.where(chosen == k)[0]] @ expert
    return y.sum(1)


def by_counts(x, chosen, experts):
    order = chosen.flatten().argsort()
    counts = [int(n) for n in (chosen[..., None] == torch.arange(len(experts))).sum((0, 1))]
    parts = x[order // chosen.shape[1]].split(counts)
    y = torch.cat([part @ expert for part, expert in zip(parts, experts)])
    return y[order.argsort()].view(*chosen.shape, -1).sum(1)


@pytest.mark.parametrize("dispatch", [by_masks, by_counts])
def test_a_tied_token_may_go_to_either_expert(dispatch):
    def mixture(x, scores, experts, topk=torch.topk):
        return dispatch(x, topk(scores, 2)[1], experts)

    inputs = normal(24, 8), normal(24, 4, seed=1), normal(4, 8, 8, seed=2)
    inputs[1][:4, 1:] = 5
    expectation = expect(mixture, *inputs)
    assert "ties in the reference's" in expectation.remark and expectation.sharpness < 1e-5
    for topk in TOPKS:
        y = mixture(*inputs, topk)
        assert ratio(expectation, y) <= 1
        y[4] *= 1.0001
        assert ratio(expectation, y) > 1


def test_a_near_tie_may_change_an_index_that_goes_through_python():
    x, bias = torch.tensor([1, 1, 0], dtype=BF16), torch.tensor([0, 1e-3, 0], dtype=BF16)
    expectation = expect(lambda x, bias: torch.tensor((x + bias).argmax().tolist()), x, bias)
    assert [ratio(expectation, torch.tensor(k)) <= 1 for k in range(3)] == [True, True, False]


def test_what_follows_from_tied_indices_may_follow_from_any():
    def carried(keys, values, topk=torch.topk):
        picked = values.gather(1, topk(keys, 30)[1])
        return picked, picked.sum(0)

    inputs = (normal(40, 40) * 4).round(), normal(40, 40, seed=1)
    expectation = expect(carried, *inputs)
    assert all(ratio(expectation, carried(*inputs, topk)) <= 1 for topk in TOPKS)
    assert ratio(expectation, carried(inputs[0], inputs[1].roll(1, 1))) > 1
    assert expect(lambda x: x.topk(30), inputs[0]).remark == ""


@pytest.mark.parametrize("dtype", [F32, torch.float64])
def test_an_output_that_ties_leave_wholly_open_is_blind(dtype):
    def permute(x, experts, **options):
        order = experts.argsort(**options)
        return x[order], order

    inputs = normal(60, 8, dtype=dtype), torch.arange(60) % 3
    expectation = expect(permute, *inputs)
    assert expectation.blind and "a stable sort would settle them" in expectation.remark
    assert not expect(lambda *inputs: permute(*inputs, stable=True), *inputs).blind


@pytest.mark.parametrize(
    "function",
    [lambda x: x.kthvalue(3, 1), lambda x: x.median(1), lambda x: x.nanmedian(1, keepdim=True)],
)
def test_a_median_may_point_to_any_equal_value(function):
    x = torch.tensor([[4.0, 9, 4, 1, 4]])
    values, indices = function(x)
    expectation = expect(function, x)
    passes = [ratio(expectation, (values, torch.full_like(indices, k))) <= 1 for k in range(5)]
    assert passes == [True, False, True, False, True]


@pytest.mark.parametrize("write", [torch.masked_scatter, lambda y, m, v: y.index_put([m], v)])
def test_a_computed_mask_may_select_and_write_back(write):
    def piecewise(x):
        return write(x, x * 3 > 0.5, x[x * 3 > 0.5] * 2)

    x = normal(64, 100, dtype=BF16)
    expectation = expect(piecewise, x)
    assert ratio(expectation, torch.where(x * 3 > 0.5, x * 2, x)) <= 1
    assert ratio(expectation, torch.where(x * 3 > 0.6, x * 2, x)) > 1


@pytest.mark.parametrize(
    "form",
    [
        lambda i: i[:, :2].int(),
        lambda i: i[:, :2].T.contiguous().T.int(),
        lambda i: i[0, :2].clone(),
    ],
)
def test_a_copy_of_some_indices_is_still_judged_by_their_values(form):
    x = torch.tensor([[2.0, 7, 7, 1, 7, 3], [6, 5, 4, 3, 2, 1]])
    expectation = expect(lambda x: form(x.argsort(descending=True)), x)
    for first, is_right in ([4, 1], True), ([2, 2], False), ([1, 3], False):
        assert (ratio(expectation, form(torch.tensor([first, [0, 1]]))) <= 1) == is_right


def test_indices_may_be_returned_expanded():
    def spread(x):
        return x.topk(2)[1][..., None].expand(-1, -1, 3)

    x = normal(4, 9)
    expectation = expect(spread, x)
    assert ratio(expectation, spread(x)) == 0 and ratio(expectation, spread(-x)) > 1
