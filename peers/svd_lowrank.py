"""torch.svd_lowrank, with the rounds and the extra vectors of the zoo's own variants.

Its defaults, two rounds and no extra vectors, are less than the contract needs. It may use
TF32, as `tf32` does. In float32 on a GPU its vectors are up to 6e-5 from orthonormal, which is past
the bound for that precision.
"""

import kzoo

kzoo.optional("torch")

import torch

ROUNDS, EXTRA = 4, 16


def is_finite(t: kzoo.Trial) -> bool:
    if t.spectrum in ("nan", "inf"):
        raise kzoo.Unsupported("raises an error on NaN or an infinity")
    return True


# Its last step reads a status back from the device.
@kzoo.variant("svd", arrays="torch", role="peer", precision="tf32", supports=is_finite, blocks=True)
def svd_lowrank(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """torch.svd_lowrank, with TF32 allowed"""
    vectors = min(t.k + (EXTRA if t.extra == "auto" else t.extra), t.m, t.n)
    matmul = torch.backends.cuda.matmul
    before, matmul.allow_tf32 = matmul.allow_tf32, True
    try:
        u, s, v = torch.svd_lowrank(t.a, q=vectors, niter=ROUNDS if t.iters == "auto" else t.iters)
    finally:
        matmul.allow_tf32 = before
    return {"u": u[:, : t.k], "s": s[: t.k], "v": v[:, : t.k]}
