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
