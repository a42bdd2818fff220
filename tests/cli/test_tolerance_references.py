"""What a reference may do, what is refused, and what deriving its tolerance costs."""

# ruff: noqa: E402

import ctypes
import re
import runpy

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("numpy")

from kzoo.tolerance import CannotJudge, NotFinite, peak_bytes, rule
from tolerating import (
    BF16,
    DEVICES,
    as_reference,
    expect,
    hard,
    in_order,
    named,
    normal,
    ratio,
    rmsnorm,
)
from torch.nn import functional as F

from harness import ROOT


def test_inputs_and_closures_are_left_as_they_were():
    norm, count = torch.nn.BatchNorm1d(8), torch.zeros(())

    def step(x, out):
        count.add_(1)
        x[1:].mul_(2).add_(x[0], alpha=3)
        torch.add(norm(x).detach(), count, out=out)
        return x, out, count

    x, out = normal(8, 6).T, torch.zeros(6, 8)
    expectation = expect(step, x, out)
    assert torch.equal(x, normal(8, 6).T) and not out.any() and not count
    assert not norm.running_mean.any() and not norm.num_batches_tracked
    assert all(b.is_contiguous() for pair in expectation.bounds.values() for b in pair)
    assert ratio(expectation, step(x, out)) <= 1 and expectation.remark == ""
    assert ratio(expectation, step(x, out)) > 1


def test_noise_follows_a_number_through_python():
    def centre(x):
        mean = x.mean().item()
        return x - mean if mean > 0 and (x > 0).any() else x

    x = hard("offset", 4096)
    expectation = expect(centre, x)
    assert ratio(expectation, x - in_order(x)[-1] / 4096) <= 1
    assert ratio(expectation, x - x.mean() * 1.0001) > 1


def test_a_compiled_reference_is_seen_through():
    x, w = normal(4, 8), normal(8)
    compiled = expect(torch.compile(rmsnorm, backend="eager", fullgraph=True), x, w)
    assert torch.equal(compiled.bounds["y"][1], expect(rmsnorm, x, w).bounds["y"][1])


def test_empty_and_single_elements_and_inference_mode():
    with torch.inference_mode():
        assert ratio(expect(rmsnorm, normal(0, 4), normal(4)), torch.zeros(0, 4)) == 0
        one = expect(lambda x: F.linear(x, x).sum(), torch.full((1, 1), 3.0))
        assert ratio(one, torch.tensor(9.0)) == 0 and ratio(one, torch.tensor(9.001)) > 1


def test_a_seed_repeats_the_bounds_and_pytorchs_generator_is_untouched():
    x, state = normal(8, 8), torch.get_rng_state()
    first, again, other = (expect(F.gelu, x, seed=seed).bounds["y"][1] for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (torch.log, NotFinite, "output y is not finite"),
        (F.dropout, CannotJudge, "is random: it calls aten.bernoulli"),
        (lambda x: x + torch.randn_like(x), CannotJudge, "is random"),
        (torch.linalg.svdvals, CannotJudge, "aten._linalg_svd.default, which has no rule"),
        (lambda x: torch.from_numpy(x.numpy() * 2), CannotJudge, r"with numpy\(\)"),
        (lambda x: torch.tensor([sum(x[0].tolist())]), CannotJudge, "computes y in Python"),
        (lambda x: torch.tensor([sum(x[0].tolist())]) * 2, CannotJudge, "in Python"),
        (lambda x: torch.complex(x, x), CannotJudge, "is complex"),
        (lambda x: 3, TypeError, "y is not a tensor"),
    ],
)
def test_what_cannot_be_judged_is_named(function, error, message):
    with pytest.raises(error, match=message):
        expect(function, normal(4, 4))


def test_an_operator_that_no_output_depends_on_needs_no_rule():
    x = normal(4, 4)
    assert ratio(expect(lambda x: (torch.rand(3), x * 2)[1], x), x * 2) == 0


def test_a_rule_makes_an_operator_known():
    library = torch.library.Library("kzoo_test", "DEF")
    library.define("soft(Tensor x) -> Tensor")
    library.define("soft_into(Tensor x, Tensor(a!) out) -> ()")
    library.define("soft_with(Tensor x, Tensor(a!) scratch) -> Tensor")
    library.impl("soft_with", lambda x, scratch: F.softplus(scratch.copy_(x)), "CPU")
    library.impl("soft", F.softplus, "CPU")
    library.impl("soft_into", lambda x, out: out.copy_(F.softplus(x)) is None or None, "CPU")
    ours, x = torch.ops.kzoo_test, normal(100)

    def into(x):
        out = torch.empty_like(x)
        ours.soft_into(x, out)
        return out

    for function in (ours.soft, into, lambda x: ours.soft_with(x, torch.empty_like(x))):
        with pytest.raises(CannotJudge, match=r"kzoo_test\.soft.*has no rule"):
            expect(function, x)
    rule(ours.soft)(lambda x: x.exp().log1p())
    rule(ours.soft_into.default)(lambda x, out: out.copy_(x.exp().log1p()))
    for function in (ours.soft, into):
        expectation = expect(function, x)
        assert ratio(expectation, F.softplus(x)) <= 1 < ratio(expectation, F.softplus(x) * 1.00001)

    rule(ours.soft)(lambda x: x.exp().log1p() * 1.001)
    assert "widened" in expect(ours.soft, x).remark
    rule(ours.soft)(lambda x: x.exp().log1p() * 2)
    with pytest.raises(CannotJudge, match="does not compute"):
        expect(ours.soft, x)
    with pytest.raises(TypeError, match="a rule is for an operator"):
        rule(F.softplus)


def test_the_pages_examples_run():
    page = (ROOT / "docs/tolerances.md").read_text()
    first, registration = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(first, {})

    def decay(x):
        return x * torch.logspace(0, -3, len(x))

    x = normal(50)
    with pytest.raises(CannotJudge, match=r"aten\.logspace"):
        expect(decay, x)
    exec(registration, {})
    expectation = expect(decay, x)
    assert ratio(expectation, decay(x)) <= 1 < ratio(expectation, decay(x) * 1.00001)


def test_a_kernel_that_pytorch_cannot_see_is_no_reference():
    def hidden(x, make):
        out = make(x)
        ctypes.memmove(out.data_ptr(), x.data_ptr(), x.nbytes)
        return out

    with pytest.raises(CannotJudge, match="no PyTorch operator computes"):
        expect(lambda x: hidden(x, torch.empty_like), normal(4))
    with pytest.raises(CannotJudge, match="no PyTorch operator computes"):
        expect(lambda x: hidden(x, torch.zeros_like), normal(4))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("function", [rmsnorm, torch.mm])
def test_memory_stays_within_twelve_times_the_buffers(function, device):
    n = 768 if device == "cpu" else 4096
    shapes = [(2 * n, n), (n,)] if function is rmsnorm else [(n, n)] * 2
    inputs = [normal(*shape, dtype=BF16, device=device) for shape in shapes]
    got = function(*inputs)
    peak = runpy.run_path(ROOT / "mk/measure/tolerance_costs.py")["peak_of"]
    ratios = []
    used = peak(lambda: ratios.append(ratio(expect(function, *inputs), got)), device)
    assert ratios[0] <= 1 and used <= 12 * sum(x.nbytes for x in (*inputs, got))
    on_meta = named(x.to("meta") for x in inputs)
    assert used <= peak_bytes(as_reference(function), on_meta) <= 2 * used
