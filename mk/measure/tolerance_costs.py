"""Measures the time and the memory that deriving a tolerance and judging one output take.

PYTHONPATH=python python mk/measure/tolerance_costs.py cuda 4096
"""

from __future__ import annotations

import argparse
import time
from typing import Any, Callable

import torch
from kzoo.tolerance import derive, peak_bytes
from torch import Tensor
from torch.profiler import ProfilerActivity, profile


def rmsnorm(x: Tensor, w: Tensor) -> Tensor:
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * w).to(x.dtype)


def _cases(n: int) -> dict[str, tuple[Callable[..., Tensor], list[tuple[int, ...]]]]:
    functional = torch.nn.functional
    return {
        "RMSNorm, 8 × 256": (rmsnorm, [(8, 256), (256,)]),
        f"RMSNorm, {2 * n} × {n}": (rmsnorm, [(2 * n, n), (n,)]),
        f"softmax, {2 * n} × {n}": (lambda x: x.softmax(-1), [(2 * n, n)]),
        f"GELU, {2 * n} × {n}": (functional.gelu, [(2 * n, n)]),
        f"GEMM, {n}³": (torch.mm, [(n, n)] * 2),
        f"GEMM, {2 * n} × 32 × {n}": (torch.mm, [(2 * n, 32), (32, n)]),
        f"attention, 8 × {n // 2} × 128": (
            functional.scaled_dot_product_attention,
            [(1, 8, n // 2, 128)] * 3,
        ),
    }


def _seconds(work: Callable[[], Any], device: str) -> float:
    """Judging waits for a GPU, so the wall clock holds its work."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    start = clock()
    work()
    return clock() - start


def peak_of(work: Callable[[], Any], device: str) -> int:
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return int(torch.cuda.max_memory_allocated() - before)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        work()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    held = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        held += event.nbytes()
        peak = max(peak, held)
    return peak


def _row(function: Callable[..., Tensor], shapes: list[tuple[int, ...]], device: str) -> str:
    inputs = {f"x{k}": torch.randn(s, device=device).bfloat16() for k, s in enumerate(shapes)}

    def reference(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"y": function(*tensors.values())}

    def check() -> float:
        return derive(reference, inputs).judge(got).ratio

    got = reference(inputs)
    buffers = sum(x.nbytes for x in (*inputs.values(), got["y"]))
    peak, estimate = peak_of(check, device), peak_bytes(reference, inputs)
    return f"{_seconds(check, device):.3f} s | {peak / buffers:.1f}× | {estimate / buffers:.1f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="cpu or cuda")
    parser.add_argument("size", type=int, help="the length of a row")
    options = parser.parse_args()
    print("| in bf16 | time | memory, over the buffers | `peak_bytes` |\n|---|--:|--:|--:|")
    for name, (function, shapes) in _cases(options.size).items():
        print(f"| {name} | {_row(function, shapes, options.device)} |", flush=True)


if __name__ == "__main__":
    main()
