"""SwiGLU's bounds admit every order of rounded steps, and still bite at the benchmark sizes. Its
clamped form is gpt-oss's."""

import re

import pytest
from arrays import dumped, inputs, np
from loading import MINE, needs, write

from harness import ROOT

STEPS = """
#include "%s/zoo/swiglu/mutants/elements.h"

#define R(x) rounded(type, x)
#define MUL(x, y) R((x) * (y))
#define FUSED R(sigmoid(a))
#define STEPWISE R(1 / R(1 + R(expf(-a))))
#define STORAGE .role = KZ_TUNED, .precision = KZ_PRECISION_STORAGE

FORWARD(rounded_silu, R(silu(a)) * b)
FORWARD(left_to_right, MUL(a, FUSED) * b)
FORWARD(sigmoid_last, MUL(a, b) * STEPWISE)
FORWARD(gate_last, MUL(STEPWISE, b) * a)
BACKWARD(autograd_of_silu, MUL(dc, b) * silu_slope(a), dc * R(silu(a)))
BACKWARD(autograd_of_sigmoid,
         MUL(MUL(dc, b), FUSED) + R(MUL(MUL(dc, b), a) * (1 - FUSED) * FUSED), dc * MUL(a, FUSED))
BACKWARD(as_written, MUL(MUL(dc, b), STEPWISE) * R(1 + MUL(a, R(1 - STEPWISE))),
         MUL(dc, a) * STEPWISE)
BACKWARD(from_silu, MUL(dc, R(MUL(MUL(a, STEPWISE), R(1 - STEPWISE)) + STEPWISE)) * b,
         MUL(dc, STEPWISE) * a)
"""
ORDERS = [
    ("swiglu_fwd" if kind == "FORWARD" else "swiglu_bwd", name)
    for kind, name in re.findall(r"^(FORWARD|BACKWARD)\((\w+)", STEPS, re.M)
]


def check_steps(kzoo, fields, axes, status):
    variants = [f"KZ_VARIANT({op}, {name}, {fields}, .run = run_{name});" for op, name in ORDERS]
    write(kzoo.folder, "steps.c", STEPS % ROOT + "\n".join(variants) + "\n")
    names = " ".join(f"{op}/{name}" for op, name in ORDERS)
    return kzoo.json(f"check {names} {axes} --load steps.c", status=status)


def test_storage_admits_rounded_steps_in_any_order(shipped):
    axes = "rows=20 cols=4000 dtype=f32,f16,bf16 values=typical,hard,extreme"
    rows = check_steps(shipped, "STORAGE", axes, status=0)
    assert [row["status"] for row in rows] == ["pass"] * 9 * len(ORDERS)


def test_rounded_steps_must_be_declared(shipped):
    rows = check_steps(shipped, ".role = KZ_TUNED", "rows=1 cols=999 dtype=f16,bf16", status=1)
    assert [row["status"] for row in rows] == ["fail"] * 2 * len(ORDERS)


@pytest.mark.parametrize(
    ("dtype", "mutants"),
    [
        ("bf16", "swiglu_fwd/rounds_twice swiglu_fwd/truncates swiglu_bwd/saved_sigmoid"),
        ("bf16", "swiglu_fwd/stepwise_one_percent swiglu_bwd/stepwise_two_percent"),
        ("f16", "swiglu_fwd/half_sigmoid swiglu_fwd/stepwise_truncates"),
        ("f32", "swiglu_fwd/up_of_19_bits swiglu_bwd/dc_of_19_bits"),
    ],
)
def test_the_bounds_bite_at_a_benchmark_size(shipped, dtype, mutants):
    rows = shipped.json(f"bench {mutants} rows=128 cols=14336 dtype={dtype}", status=1)
    assert len(rows) == len(mutants.split())
    assert {(row["status"], row["median_us"]) for row in rows} == {("fail", None)}


def test_typical_floats_show_a_lost_bit_without_any_hard_value(shipped):
    names = ["nearest_sigmoid_entry", "gate_of_16_bits", "up_of_19_bits", "sigmoid_of_18_bits"]
    line = f"check {' '.join(f'swiglu_fwd/{name}' for name in names)} rows=1 cols=1000 dtype=f32"
    for row in shipped.json(line, status=1):
        assert int(re.search(r"(\d+) of 1000 wrong", row["detail"])[1]) > 100


def test_any_order_of_the_factors_passes_on_extreme_values(shipped):
    source = MINE.replace("FACTOR * gate /", "gate * b[r * s->b_stride + i] /")
    write(shipped.folder, "mine.c", source.replace(" * b[r * s->b_stride + i];", ";"))
    line = "check swiglu_fwd/mine --load mine.c rows=1 cols=1..60 dtype=f32 values=extreme"
    assert {r["status"] for r in shipped.json(line)} == {"pass"}


GPT_OSS = "alpha=1.702 limit=7 plus_one=1"
AUTOGRAD = """
import kzoo, torch

def model(ab):
    gate, linear = ab[:, 0::2].clamp(max=7), ab[:, 1::2].clamp(-7, 7)
    return gate * torch.sigmoid(1.702 * gate) * (linear + 1)

@kzoo.variant("swiglu_fwd", name="model", arrays="torch", precision="storage", all_forms=True)
def forward(t):
    return {"c": model(t.ab)}

@kzoo.variant("swiglu_bwd", name="model", arrays="torch", precision="storage", all_forms=True)
def backward(t):
    with torch.enable_grad():
        ab = t.ab.clone().requires_grad_()
        return {"dab": torch.autograd.grad(model(ab), ab, t.dc)[0]}
"""


@needs("torch")
def test_the_clamped_form_is_what_pytorch_and_its_autograd_make_of_gpt_oss(shipped):
    write(shipped.folder, "model.py", AUTOGRAD)
    # None equals a limit, where releases of PyTorch differ on the gradient.
    steps = np.arange(-81, 82, 2, dtype="f4") / 8
    pairs = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(len(steps), -1)
    axes = f"{GPT_OSS} dtype=f32,f16,bf16 {inputs(shipped, ab=pairs)}"
    rows = shipped.json(f"check */model swiglu_fwd/cpu swiglu_bwd/cpu {axes} --load model.py")
    assert [(r["status"], r["params"]["layout"]) for r in rows] == [("pass", "interleaved")] * 12


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_interleaving_changes_no_bit(shipped, dtype):
    line = f"check swiglu_bwd/cpu rows=3 cols=1100 dtype={dtype} values=hard {GPT_OSS} --dump out"
    shipped.run(line)
    halves = [dumped(shipped, "swiglu_bwd/cpu", name) for name in ("da", "db")]
    shipped.run(f"{line} layout=interleaved")
    assert dumped(shipped, "swiglu_bwd/cpu", "dab").tobytes() == np.stack(halves, -1).tobytes()
