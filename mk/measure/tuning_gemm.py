"""For tuning.py: a product of matrices in Triton, as an op and a variant.

As a program it takes `autotune` or `compile`, a size and the knobs' values. The first prints what
triton.autotune picks. The second fills Triton's cache on half the cores, and prints what each took.
"""

from __future__ import annotations

import itertools
import json
import multiprocessing
import os
import sys
import time
from typing import Any

import kzoo
import torch
import triton
import triton.language as tl

KNOBS = {
    "block_m": kzoo.Knob(64, min=32, max=256, step=32, help="a tile's rows"),
    "block_n": kzoo.Knob(64, min=32, max=256, step=32, help="its columns"),
    "block_k": kzoo.Knob(32, min=32, max=128, step=32, help="its depth"),
    "group": kzoo.Knob(8, min=1, max=8, help="rows of tiles that run together"),
    "num_warps": kzoo.Knob(4, min=4, max=8, step=4, help="warps a block"),
    "num_stages": kzoo.Knob(3, min=2, max=5, help="tiles in flight"),
}
OPTIONS = ("num_warps", "num_stages")
MOST_SHARED_BYTES = 227 * 1024  # on sm_90


@triton.jit
def multiply(  # type: ignore[no-untyped-def]
    a,
    b,
    c,
    size,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
    group: tl.constexpr,
):
    band_tiles = group * (size // block_n)
    first = tl.program_id(0) // band_tiles * group
    height = tl.minimum(size // block_m - first, group)
    within = tl.program_id(0) % band_tiles
    rows = (first + within % height) * block_m + tl.arange(0, block_m)[:, None]
    columns = within // height * block_n + tl.arange(0, block_n)[None, :]
    left = a + rows * size + tl.arange(0, block_k)[None, :]
    right = b + tl.arange(0, block_k)[:, None] * size + columns
    sums = tl.zeros((block_m, block_n), tl.float32)
    for _ in range(size // block_k):
        sums = tl.dot(tl.load(left), tl.load(right), sums)
        left += block_k
        right += block_k * size
    tl.store(c + rows * size + columns, sums.to(tl.float16))


def fits(knobs: Any) -> bool:
    elements = (knobs["block_m"] + knobs["block_n"]) * knobs["block_k"]
    return bool(2 * elements * knobs["num_stages"] <= MOST_SHARED_BYTES)


def launch(kernel: Any, a: Any, b: Any, c: Any, **knobs: int) -> None:
    size = len(a)
    kernel[lambda k: (size // k["block_m"] * (size // k["block_n"]),)](a, b, c, size, **knobs)


@kzoo.op(
    axes={"size": kzoo.Axis([4096], min=256, max=16384, multiple_of=256)},
    inputs={"a": "f16[size, size]", "b": "f16[size, size]"},
)
def gemm(a: Any, b: Any) -> Any:
    return a @ b


@kzoo.variant("gemm", arrays="torch", knobs=KNOBS, supports=lambda t: fits(t.knobs))
def tiled(t: kzoo.Trial) -> None:
    launch(multiply, t.a, t.b, t.out, **t.knobs)


def settings(values: dict[str, list[int]]) -> list[dict[str, int]]:
    every = (dict(zip(values, each)) for each in itertools.product(*values.values()))
    return list(filter(fits, every))


def compile_one(size: int, knobs: dict[str, int]) -> tuple[dict[str, int], float]:
    start = time.perf_counter()
    multiply.warmup(*[torch.float16] * 3, size, grid=(1,), **knobs)
    return knobs, time.perf_counter() - start


def compile_all(size: int, values: dict[str, list[int]]) -> list[tuple[dict[str, int], float]]:
    with multiprocessing.Pool(max(len(os.sched_getaffinity(0)) // 2, 1)) as pool:
        return pool.starmap(compile_one, [(size, knobs) for knobs in settings(values)], 1)


def autotune(size: int, values: dict[str, list[int]]) -> dict[str, int]:
    configs = [
        triton.Config(
            {name: value for name, value in knobs.items() if name not in OPTIONS},
            **{name: knobs[name] for name in OPTIONS},
        )
        for knobs in settings(values)
    ]
    kernel = triton.autotune(configs, key=["size"])(multiply)
    launch(kernel, *(torch.randn(size, size, device="cuda", dtype=torch.float16) for _ in range(3)))
    best = kernel.best_config
    return {**best.kwargs, **{name: getattr(best, name) for name in OPTIONS}}


if __name__ == "__main__":
    job = {"autotune": autotune, "compile": compile_all}[sys.argv[1]]
    print(json.dumps(job(int(sys.argv[2]), json.loads(sys.argv[3]))))
