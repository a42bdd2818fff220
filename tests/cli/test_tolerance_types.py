"""The derived tolerance follows the reference's types, and a declared precision."""

# ruff: noqa: E402

import pytest

torch = pytest.importorskip("torch")

from tolerating import (
    BF16,
    F32,
    expect,
    hard,
    normal,
    ratio,
)
from torch.nn import functional as F


def test_each_operator_has_the_type_in_which_it_is_written():
    x = normal(64, 64, dtype=BF16) + 3
    narrow, wide = lambda x: x - x.mean(1, keepdim=True), lambda x: narrow(x.float()).to(BF16)
    assert ratio(expect(narrow, x), wide(x)) <= 1
    assert ratio(expect(wide, x), narrow(x)) > 1
    assert ratio(expect(wide, x, precision="storage"), narrow(x)) <= 1


@pytest.mark.parametrize("kind", ["signed", "positive"])
def test_tf32_must_be_declared(kind):
    a, b = hard(kind, 32, 512), hard(kind, 512, 32, seed=1)
    truncated = torch.mm(*((x.view(torch.int32) & -0x2000).view(F32) for x in (a, b)))
    assert ratio(expect(torch.mm, a, b), truncated) > 1
    declared = expect(torch.mm, a, b, precision="tf32")
    assert ratio(declared, truncated) <= 1
    assert ratio(declared, a[:, 8:] @ b[8:]) > 1


@pytest.mark.gpu
def test_cudnns_tf32_is_allowed_only_while_it_is_on():
    x, w = normal(8, 64, 32, 32, device="cuda"), normal(64, 64, 3, 3, device="cuda", seed=1)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        loose, got = expect(F.conv2d, x, w), F.conv2d(x, w)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        sharp = expect(F.conv2d, x, w)
    assert ratio(loose, got) <= 1 and "cudnn.allow_tf32" in loose.remark
    assert sharp.sharpness < 5e-5 < loose.sharpness
    assert torch.allclose(loose.bounds["y"][0], sharp.bounds["y"][0], rtol=0, atol=1e-10)


def test_float64_is_judged_as_float64():
    x = normal(8, 100, dtype=torch.float64)
    expectation = expect(lambda x: x.softmax(1), x)
    assert ratio(expectation, x.exp() / x.exp().sum(1, keepdim=True)) <= 1
    assert ratio(expectation, x.float().softmax(1).double()) > 1000


def test_a_copy_must_be_exact():
    x = normal(8, 8, dtype=BF16)
    expectation = expect(lambda x: torch.cat([x.T.float().relu().to(BF16), x]), x)
    assert not expectation.bounds["y"][1].any()
    got = torch.cat([x.T.relu(), x])
    got.view(torch.int16)[9, 2] += 1
    assert expectation.judge({"y": got}).detail.startswith("y[9, 2]: got")
    assert ratio(expectation, got) > 1
