"""Times kzoo.torch beside what a user would call instead, on a GPU, and checks every output.

python mk/measure/torch_targets.py --checkpoint model.safetensors    # all four
python mk/measure/torch_targets.py swiglu replay

It needs liger-kernel, torchrl, xgboost and safetensors, and exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import collections
import logging
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import kzoo.torch
import torch
from kzoo.torch import _library

Call = Callable[[], Any]


class Row(NamedTuple):
    """Times are in microseconds. `allowed` is the most that meets the target."""

    job: str
    ours: float
    peer: str
    theirs: float
    allowed: float


def require(is_right: Any, what: str) -> None:
    if not is_right:
        sys.exit(f"wrong: {what}")


# ---- Clocks. Each gives the medians of calls that take turns. ----


def in_turns(clock: Callable[[Call], float], calls: list[Call], turns: int) -> list[float]:
    times = [[clock(call) for call in calls] for _ in range(turns + 1)]
    return [statistics.median(column[1:]) for column in zip(*times)]


def wall_us(call: Call) -> float:
    """One call, and the wait for the device."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start)


def host_us(call: Call, count: int = 100) -> float:
    """The calls are too few to fill the device's queue."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return 1e6 * (time.perf_counter() - start) / count


def gpu_us(call: Call) -> float:
    """The device is kept busy until the whole call is in its queue."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(4_000_000)
    start.record()
    call()
    end.record()
    end.synchronize()
    return 1e3 * float(start.elapsed_time(end))


def beside_library(job: str, call: Call) -> Row:
    """Against the same calls of libkzoo alone, with the same arguments, on the same memory."""
    made, launch = [], _library.Function.launch

    def note(*args: Any) -> None:
        made.append(partial(launch, *args))
        made[-1]()

    call()
    with mock.patch.object(_library.Function, "launch", note):
        outputs = call()  # which keeps that memory
    ours, theirs = in_turns(gpu_us, [call, lambda: [each() for each in made]], 40)
    del outputs
    return Row(f"{job}, GPU time", ours, "libkzoo", theirs, 1.01 * theirs + 1)


# ---- The targets ----


def swiglu(options: argparse.Namespace) -> Iterator[Row]:
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    def inputs(*shape: int) -> list[Any]:
        return [torch.randn(shape, device="cuda", dtype=torch.bfloat16) for _ in range(3)]

    def both_ways(function: Any, *tensors: Any) -> Any:
        a, b, dc = tensors
        c = function(a, b)
        return c, *torch.autograd.grad(c, (a, b), dc)

    functions = [kzoo.torch.swiglu, LigerSiLUMulFunction.apply]
    a, b, dc = inputs(4, 16, 14336)
    wide = [each.double().requires_grad_() for each in (a, b)]
    wanted = both_ways(lambda x, y: torch.nn.functional.silu(x) * y, *wide, dc.double())
    for function in functions:  # Liger overwrites its inputs
        got = both_ways(function, a.clone().requires_grad_(), b.clone().requires_grad_(), dc)
        require(all(x.double().allclose(y, 2e-2, 1e-4) for x, y in zip(got, wanted)), "swiglu")
    leaves = [each.clone().requires_grad_() for each in (a, b)]
    for job, calls in (
        ("forward", [partial(function, a, b) for function in functions]),
        ("forward under autograd", [partial(function, *leaves) for function in functions]),
        ("both ways", [partial(both_ways, function, *leaves, dc) for function in functions]),
    ):
        ours, theirs = in_turns(host_us, [*calls], 15)
        yield Row(f"swiglu {job}, host time", ours, "Liger", theirs, theirs)
    for rows in 16, 8192:
        a, b, dc = inputs(rows, 14336)
        yield beside_library(f"swiglu, {rows} rows", partial(kzoo.torch.swiglu, a, b))
        yield beside_library(f"swiglu_quant, {rows} rows", partial(kzoo.torch.swiglu_quant, a, b))
        call = partial(both_ways, kzoo.torch.swiglu, a.requires_grad_(), b.requires_grad_(), dc)
        yield beside_library(f"swiglu both ways, {rows} rows", call)


def replay(options: argparse.Namespace) -> Iterator[Row]:
    from tensordict import TensorDict
    from torchrl.data import LazyTensorStorage, ReplayBuffer

    logging.getLogger("torchrl").disabled = True
    capacity, added, drawn = 1_000_000, 4096, 32768
    widths = {"obs": (235,), "action": (12,), "reward": (), "next_obs": (235,)}
    rows = {name: torch.randn(capacity, *width, device="cuda") for name, width in widths.items()}
    rows.update({flag: rows["reward"] > 2 for flag in ("terminated", "truncated")})
    ours = kzoo.torch.ReplayBuffer(capacity, 235, 12, device="cuda")
    theirs = ReplayBuffer(storage=LazyTensorStorage(capacity, device="cuda"))
    ours.add(**rows)
    theirs.extend(TensorDict(rows, [capacity], device="cuda"))
    batch = ours.sample(drawn)
    require(all(getattr(batch, n).equal(rows[n][batch.slots]) for n in rows), "the sampled rows")

    new = {name: each[-added:].clone() for name, each in rows.items()}
    together = TensorDict(new, [added], device="cuda")
    adds: list[Call] = [partial(ours.add, **new), partial(theirs.extend, together)]
    mine, peer = in_turns(wall_us, adds, 200)
    require(all(getattr(ours, n)[added : 2 * added].equal(new[n]) for n in new), "the added rows")
    yield Row(f"add {added} rows", mine, "TorchRL", peer, peer / 3)
    samples: list[Call] = [partial(each.sample, drawn) for each in (ours, theirs)]
    mine, peer = in_turns(wall_us, samples, 200)
    yield Row(f"sample {drawn} rows", mine, "TorchRL", peer, peer / 2)
    yield beside_library("add", adds[0])
    yield beside_library("sample", samples[0])


def booster(options: argparse.Namespace) -> Iterator[Row]:
    import xgboost

    rows, held_out, rounds, depth = options.rows, 100_000, 200, 6
    x = torch.rand(rows + held_out, 28, device="cuda")
    y = (x[:, 0] + x[:, 1] * x[:, 2] + 0.3 * torch.randn_like(x[:, 0]) > 0.75).float()
    settings = {"device": "cuda", "objective": "binary:logistic", "max_depth": depth}
    models: dict[str, Any] = {}

    def fit_ours(rounds: int) -> None:
        models["ours"] = kzoo.torch.Booster(rounds, depth).fit(x[:rows], y[:rows])

    def fit_theirs(rounds: int) -> None:
        models["theirs"] = xgboost.train(
            settings, xgboost.QuantileDMatrix(x[:rows], y[:rows]), rounds
        )

    fit_ours(2), fit_theirs(2)  # type: ignore[func-returns-value]
    ours, theirs = (
        min(wall_us(partial(f, rounds)) for _ in range(2)) for f in (fit_ours, fit_theirs)
    )
    chances = (
        models["ours"].predict_proba(x[rows:])[:, 1],
        models["theirs"].inplace_predict(x[rows:]),
    )
    entropy = torch.nn.functional.binary_cross_entropy
    mine, peer = (
        float(entropy(torch.as_tensor(each, device="cuda"), y[rows:])) for each in chances
    )
    require(mine <= 1.01 * peer, f"the held-out loss is {mine}, and XGBoost's {peer}")
    job = f"fit {rows} rows, to a held-out loss of {mine:.4f} against {peer:.4f}"
    yield Row(job, ours, f"XGBoost {xgboost.__version__}", theirs, theirs / 3)


def svd(options: argparse.Namespace) -> Iterator[Row]:
    """The peer gets the fewest rounds that bring its error within 0.1% of kzoo's, on a sample."""
    from safetensors.torch import load_file

    alike = collections.defaultdict(list)
    for name, tensor in load_file(options.checkpoint, "cuda").items():
        if tensor.dim() == 2 and "embed" not in name:
            alike[tensor.shape].append(tensor)
    stacks, k = [torch.stack(layers) for layers in alike.values()], options.rank

    def error(factors: list[Any]) -> float:
        """The root of the summed squares, over as many layers as have factors."""
        missed = [
            a[: len(s)].double() - (u[..., :k] * s[..., None, :k]).double() @ v[..., :k].double().mT
            for a, (u, s, v) in zip(stacks, factors)
        ]
        return float(sum(each.square().sum() for each in missed) ** 0.5)

    def compress(count: int | None = None) -> list[Any]:
        return [kzoo.torch.svd(a[:count], k, tf32=True) for a in stacks]

    def lowrank(rounds: int, count: int | None = None) -> list[Any]:
        """In batches too, and with TF32."""
        return [torch.svd_lowrank(a[:count].float(), k + 16, rounds) for a in stacks]

    torch.backends.cuda.matmul.allow_tf32 = True
    goal = 1.001 * error(compress(2))
    rounds = next((n for n in range(32) if error(lowrank(n, 2)) <= goal), 32)
    factors: list[Any] = []
    theirs = wall_us(lambda: factors.extend(lowrank(rounds)))
    ours, mine, peer = in_turns(wall_us, [compress], 5)[0], error(compress()), error(factors)
    require(mine <= 1.005 * peer, f"the error is {mine}, and svd_lowrank's {peer}")
    job = (
        f"{sum(map(len, stacks))} layers at rank {k}, to an error of {mine:.1f} against {peer:.1f}"
    )
    yield Row(job, ours, f"svd_lowrank, {rounds} rounds", theirs, theirs / 10)
    yield beside_library("svd", partial(kzoo.torch.svd, stacks[0], k, tf32=True))


TARGETS = {target.__name__: target for target in (swiglu, replay, booster, svd)}


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--checkpoint", help="a safetensors file, for svd")
    parser.add_argument("--rank", type=int, default=64)
    parser.add_argument("--rows", type=int, default=11_000_000, help="for booster")
    options = parser.parse_args(words)
    names = options.targets or list(TARGETS)
    if not set(names) <= set(TARGETS):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    if "svd" in names and not options.checkpoint:
        parser.error("svd needs --checkpoint")
    if not torch.cuda.is_available():
        parser.error("it needs a GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    torch.manual_seed(0)
    missed = False
    for name in names:
        for row in TARGETS[name](options):
            missed |= row.ours > row.allowed
            print(
                f"{'MISSED' if row.ours > row.allowed else 'met':6} {row.job}: {row.ours:,.1f} µs; "
                f"{row.peer}: {row.theirs:,.1f} µs, {row.theirs / row.ours:.2f} times as long",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
