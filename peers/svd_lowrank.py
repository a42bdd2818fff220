"""torch.svd_lowrank, held to the same accuracy as the zoo's own variants.

It has no test of convergence, so it makes a fixed number of rounds, and gets no time where those
fall short. Its defaults, two rounds and no extra vectors, are less than the contract needs. It may
use TF32, as `tf32` does. In float32 on a GPU its vectors are up to 6e-5 from orthonormal, which is
past the bound for that precision. It takes no narrower type, so widening `a` is part of its time.
"""

import math

import kzoo

kzoo.optional("torch")

import torch

ROUNDS, EXTRA, TOLERANCE, BLOCK = 4, 16, 0.1, 128
KNOBS = {
    "niter": kzoo.Knob(
        0,
        min=0,
        max=1000,
        help="for `iters=auto`; 0 is 4, and 4 more for each digit of the tolerance",
    )
}


def is_finite(t: kzoo.Trial) -> bool:
    if t.spectrum in ("nan", "inf"):
        raise kzoo.Unsupported("raises an error on NaN or an infinity")
    return True


def widened(t: kzoo.Trial) -> torch.Tensor:
    a: torch.Tensor = t.a.float()
    if "scales" not in t.buffers:
        return a
    if t.scaling == "matrix":
        return a.mul_(t.scales.view(*a.shape[:-2], 1, 1))
    scales = t.scales.repeat_interleave(BLOCK, -2).repeat_interleave(BLOCK, -1)
    return a.mul_(scales[..., : t.m, : t.n])


# Its last step reads a status back from the device.
@kzoo.variant(
    "svd",
    arrays="torch",
    role="peer",
    precision="tf32",
    supports=is_finite,
    knobs=KNOBS,
    blocks=True,
    excused=True,
    all_forms=True,
)
def svd_lowrank(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """torch.svd_lowrank, with TF32 allowed"""
    vectors = min(t.k + (EXTRA if t.extra == "auto" else t.extra), t.m, t.n)
    usual = t.niter or round(ROUNDS * (1 + math.log10(TOLERANCE / t.tolerance)))
    matmul = torch.backends.cuda.matmul
    # Once the newer setting has been used, reading the older one raises an error.
    is_newer = hasattr(matmul, "fp32_precision")
    setting, allowed = ("fp32_precision", "tf32") if is_newer else ("allow_tf32", True)
    before = getattr(matmul, setting)
    setattr(matmul, setting, allowed)
    try:
        rounds = usual if t.iters == "auto" else t.iters
        u, s, v = torch.svd_lowrank(widened(t), q=vectors, niter=rounds)
    finally:
        setattr(matmul, setting, before)
    return {"u": u[..., : t.k], "s": s[..., : t.k], "v": v[..., : t.k]}
