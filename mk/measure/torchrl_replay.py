"""Times TorchRL's buffer with its own samplers, as a CSV file for `kzoo import`.

Those samplers cannot meet the contract: they draw other slots, and sum priorities in floats on the
host. So nothing here is verified, and kzoo stores each time as `unverified`. A time is the median
wall clock of a call and the wait for the device, with no flush of the cache.

python mk/measure/torchrl_replay.py cuda | kzoo import - --label torchrl
"""

from __future__ import annotations

import argparse
import csv
import json
import logging
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from functools import partial

import torch
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, PrioritizedSampler, RandomSampler, ReplayBuffer

WARM_UP, SAMPLES, BETA = 5, 30, 0.4


def median_us(call: Callable[[], object], device: torch.device) -> float:
    times = []
    for _ in range(WARM_UP + SAMPLES):
        start = time.perf_counter()
        call()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[WARM_UP:])


def full_buffer(sampler: object, ring: dict[str, int], device: torch.device) -> ReplayBuffer:
    count = ring["capacity"]
    widths = {"obs": "obs_size", "next_obs": "obs_size", "action": "action_size"}
    rows = {name: torch.randn(count, ring[axis], device=device) for name, axis in widths.items()}
    rows["reward"] = torch.randn(count, device=device)
    for flag in "terminated", "truncated":
        rows[flag] = torch.rand(count, device=device) < 0.01
    buffer = ReplayBuffer(storage=LazyTensorStorage(count, device=device), sampler=sampler)
    buffer.extend(TensorDict(rows, [count], device=device))
    return buffer


def measure(capacity: int, device: torch.device) -> Iterator[tuple[str, dict[str, float], float]]:
    """Each op, its case and its time."""
    narrow = dict(capacity=capacity, obs_size=17, action_size=6)
    wide = dict(capacity=capacity, obs_size=235, action_size=12)
    for ring, batch in (narrow, 256), (wide, 32768):
        sample = partial(full_buffer(RandomSampler(), ring, device).sample, batch)
        yield "replay_sample", {**ring, "batch": batch}, median_us(sample, device)

    buffer = full_buffer(PrioritizedSampler(capacity, alpha=1, beta=BETA), narrow, device)
    buffer.update_priority(torch.arange(capacity), torch.rand(capacity))
    for batch in 256, 32768:
        sample = partial(buffer.sample, batch, return_info=True)
        case: dict[str, float] = {**narrow, "batch": batch, "beta": BETA}
        yield "replay_sample_prioritized", case, median_us(sample, device)
        slots = torch.randint(capacity, (batch,), device=device)
        update = partial(buffer.update_priority, slots, torch.rand(batch, device=device))
        case = dict(capacity=capacity, batch=batch, track=1)
        yield "replay_prioritize", case, median_us(update, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("device", type=torch.device, help="cpu or cuda")
    parser.add_argument("--capacity", type=int, default=1_000_000)
    options = parser.parse_args()
    logging.getLogger("torchrl").disabled = True  # it writes to standard output
    on_gpu = options.device.type == "cuda"
    name = torch.cuda.get_device_name(options.device) if on_gpu else platform.machine()
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    out = csv.writer(sys.stdout)
    out.writerow(["started_at", "device", "op", "variant", "mode", "params", "median_us"])
    for op, case, median in measure(options.capacity, options.device):
        out.writerow([now, name, op, "torchrl_stock", "hot", json.dumps(case), f"{median:.1f}"])


if __name__ == "__main__":
    main()
