"""swiglu_quant gives what its contract states, and its outputs feed PyTorch's FP8 product."""

import subprocess

import pytest
from arrays import dumped, inputs, np, refusal
from loading import PYTHON, needs, write

from harness import ROOT

LEAST = np.float32(1 / (448 * 512))
NAN, INF = float("nan"), float("inf")


def quantise(kzoo, c, axes=""):
    """The codes and scales of `c`. At a = 64 the sigmoid is 1, so b = c / 64 gives it exactly."""
    b = np.array(c, "f4") / 64
    given = inputs(kzoo, a=np.full_like(b, 64), b=b)
    assert kzoo.one(f"check swiglu_quant/cpu {axes} {given} --dump out")["status"] == "pass"
    return [dumped(kzoo, "swiglu_quant/cpu", name).tolist() for name in ("codes", "scales")]


@pytest.mark.parametrize(
    ("c", "axes", "codes", "scale"),
    [
        ([896, -2, 0, 35], "", [448, -1, 0, 18], 2),
        ([0, 0], "", [0, 0], LEAST),
        ([0, 0], "pow2=1", [0, 0], 2**-17),
        ([NAN, 896, 2], "", [NAN, 448, 1], 2),
        ([NAN], "", [NAN], LEAST),
        ([INF, 896], "", [NAN, 0], INF),
        ([-INF, 9000, 3], "scale_limit=3", [-448, 448, 1], 3),
        ([896, 2], "pow2=1", [448, 1], 2),
        ([897, 4], "pow2=1", [224, 1], 4),
        ([9000, 2], "pow2=1 scale_limit=3", [448, 1], 2),
        ([1], "scale_limit=1e-9", [448], LEAST),
    ],
)
def test_the_stated_edges(shipped, c, axes, codes, scale):
    np.testing.assert_equal(quantise(shipped, [c], axes), [[codes], [[float(scale)]]])


def test_a_short_last_group_has_a_scale_of_its_own(shipped):
    c = [[448] * 64 + [896] * 64 + [1792], [448] * 129]
    assert quantise(shipped, c, "group=64")[1] == [[1, 2, 4], [1, 1, 1]]
    assert quantise(shipped, c, "transposed=1")[1] == [[2, 1], [4, 1]]
    assert quantise(shipped, c, "group=0")[1] == [[4], [1]]


def test_another_group_is_refused(shipped):
    assert "group is 32, and must be 128, 64, or 0" in refusal(shipped, "check swiglu group=32")


FAULTLESS = """
#include "%s/zoo/swiglu/quant/mutants/faults.h"
FAULTY(fwd, forward, forward_with(RIGHT_FORM, args))
FAULTY(bwd, backward, backward_with(RIGHT_FORM, args))
FAULTY(quant, quantiser, quantise_with(RIGHT_QUANTISER, RIGHT_FORM, args))
FAULTY(quant, rounder, quantise_with(ROUNDS_VALUES, RIGHT_FORM, args))
FAULTY(quant, truncater, quantise_with(TRUNCATES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_fwd, right, .role = KZ_TUNED, .run = run_forward, .all_forms = true);
KZ_VARIANT(swiglu_bwd, right, .role = KZ_TUNED, .run = run_backward, .all_forms = true);
KZ_VARIANT(swiglu_quant, right, .role = KZ_TUNED, .run = run_quantiser, .all_forms = true);
#define STORAGE .role = KZ_TUNED, .precision = KZ_PRECISION_STORAGE
KZ_VARIANT(swiglu_quant, right_in_storage, STORAGE, .run = run_rounder, .all_forms = true);
KZ_VARIANT(swiglu_quant, wrong_in_storage, STORAGE, .run = run_truncater);
"""


def test_the_mutants_pass_without_their_faults_and_storage_admits_a_rounded_c(shipped):
    write(shipped.folder, "faultless.c", FAULTLESS % ROOT)
    rows = shipped.json("check swiglu*/right* --suite edge rows=20 cols=200 --load faultless.c")
    assert {row["status"] for row in rows} == {"pass"}
    assert len({(row["op"], row["variant"]) for row in rows}) == 4
    line = "check swiglu_quant/wrong_in_storage rows=2 --load faultless.c"
    assert "codes are wrong" in shipped.one(line, status=1)["detail"]


@pytest.mark.parametrize("group", [128, 0])
def test_typical_values_use_the_codes_at_a_benchmark_width(shipped, group):
    """Codes that were mostly zeros would hide a wrong kernel."""
    shipped.run(f"check swiglu_quant/cpu rows=16 group={group} --dump out")
    magnitudes = abs(dumped(shipped, "swiglu_quant/cpu", "codes"))
    assert len(np.unique(magnitudes)) == 127 and (magnitudes == 0).mean() < 0.02


@pytest.mark.gpu
def test_every_way_to_share_a_row_passes(gpu):
    knobs = "vector.cluster=1,3,8 vector.held=1,2,4"
    rows = gpu.json(
        f"check swiglu_quant/vector {knobs} rows=33 cols=8,520,20000 group=0 values=hard"
    )
    assert [row["status"] for row in rows] == ["pass"] * 27


# Multiplies the dumped outputs by FP8 weights, as they are. The product must be that of the values
# that they stand for, to the GEMM's accuracy, and that of SwiGLU's own values, to FP8's.
DOWN_PROJECTION = """
import sys, numpy, torch
device, *folders = sys.argv[1:]
if device == "cuda" and torch.cuda.get_device_capability() != (9, 0):
    sys.exit(77)
torch.manual_seed(0)

def error(got, want):
    return ((got.double().cpu() - want).norm() / want.norm()).item()

for folder in folders:
    names = ("a", "b", "codes", "scales")
    a, b, codes, scales = (torch.from_numpy(numpy.load(f"{folder}/{x}.npy")) for x in names)
    a, b, codes = a.double(), b.double(), codes.to(torch.float8_e4m3fn)
    cols, outputs = codes.shape[1], 256
    weights = torch.randn(outputs, cols).to(torch.float8_e4m3fn)
    if scales.shape[1] == 1:
        ones = torch.ones(1, outputs)
    else:
        scales, ones = scales.t(), torch.ones(outputs // 128, cols // 128).t()
    operands = (x.to(device) for x in (codes, weights.t(), scales, ones))
    got = torch._scaled_mm(*operands, out_dtype=torch.bfloat16)
    meant = codes.double() * scales.double().repeat_interleave(cols // scales.shape[1], dim=1)
    exact = torch.nn.functional.silu(a) * b
    print(*(error(got, c @ weights.double().t()) for c in (meant, exact)))
"""


def check_down_projection(kzoo, variant, device, cases):
    folders = [f"out{i}/swiglu_quant/{variant}" for i in range(len(cases))]
    for i, axes in enumerate(cases):
        kzoo.run(f"check swiglu_quant/{variant} rows=64 cols=1024 {axes} --dump out{i}")
    command = [PYTHON, "-c", DOWN_PROJECTION, device, *folders]
    done = subprocess.run(command, cwd=kzoo.folder, capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.skip("PyTorch takes float32 scales for blocks on sm_90 only")
    assert done.returncode == 0, done.stderr
    errors = [[float(word) for word in line.split()] for line in done.stdout.splitlines()]
    assert len(errors) == len(cases)
    # bf16 rounds by up to 2^-8, and e4m3 by up to 2^-4; their typical errors are half of that.
    assert all(meant < 2**-8 and 2**-8 < exact < 2**-5 for meant, exact in errors), errors


@needs("torch")
def test_a_scale_a_row_feeds_scaled_mm_on_the_cpu(shipped):
    check_down_projection(shipped, "cpu", "cpu", ["group=0", "group=0 pow2=1"])


@pytest.mark.gpu
@needs("torch")
def test_both_kinds_of_scale_feed_scaled_mm_on_a_gpu(gpu):
    cases = ["group=0", "group=128 transposed=1", "group=128 transposed=1 pow2=1"]
    check_down_projection(gpu, "vector", "cuda", cases)


@pytest.mark.parametrize("words", ["swiglu_fwd limit", "swiglu_quant scale_limit"])
def test_a_limit_that_float32_would_make_none_is_refused(shipped, words):
    assert "too small for float32" in shipped.run(f"check {words}=1e-50", status=2).stderr
