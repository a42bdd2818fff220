"""Times XGBoost on kzoo's own inputs and on the same card, and stores the times as `unverified`.

    python peers/separate/tree_xgboost.py --kzoo build/kzoo

XGBoost rounds in its own way, so its trees cannot be verified bit for bit, and it cannot be a
variant. On a GPU this needs CuPy, and PyTorch for the profile that finds the root's histogram.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

Record = dict[str, Any]
QUICK_SHAPES = ["rows=11000000 columns=28", "rows=500000 columns=2000"]
WARM_ROUNDS, TIMED_ROUNDS = 2, 9
OBJECTIVES = {"logistic": "binary:logistic", "squared": "reg:squarederror"}
# With so small a step the scores stay as they are, so every round grows the tree that kzoo's does.
STANDSTILL = 1e-12


def run_kzoo(options: argparse.Namespace, words: list[str], given: str | None = None) -> str:
    done = subprocess.run(
        [options.kzoo, *words], input=given, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"kzoo {' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


class Dump:
    """The inputs of one of kzoo's cases, on the device."""

    def __init__(self, options: argparse.Namespace, op: str, axes: str, names: list[str]) -> None:
        self.on_gpu = options.device != "cpu"
        self.device = f"cuda:{options.device}" if self.on_gpu else "cpu"
        self.arrays: Any = np
        if self.on_gpu:
            import cupy

            cupy.cuda.Device(int(options.device)).use()
            self.arrays = cupy
        variant = f"{op}/{'naive' if self.on_gpu else 'cpu'}"
        with tempfile.TemporaryDirectory() as folder:
            words = ["check", variant, *axes.split(), "--device", options.device, "--json"]
            self.result: Record = json.loads(run_kzoo(options, [*words, "--dump", folder]))
            files = {name: Path(folder, variant, f"{name}.npy") for name in names}
            self.buffers = {
                name: self.arrays.asarray(np.load(file))
                for name, file in files.items()
                if file.exists()
            }

    def wait(self) -> None:
        if self.on_gpu:
            self.arrays.cuda.Device().synchronize()

    def matrix(self, **more: Any) -> Any:
        """A bin is a feature's value, so XGBoost's own cuts find the same bins."""
        bins = self.arrays.ascontiguousarray(self.buffers["bins"].T)
        return xgboost.QuantileDMatrix(bins, max_bin=256, **more)

    def record(self, times_us: list[float], **changed: object) -> Record:
        kept = ("started_at", "commit_id", "host", "device", "device_uuid", "driver", "op", "seed")
        return {
            **{key: self.result[key] for key in kept},
            "variant": "xgboost",
            "role": "peer",
            "params": {**self.result["params"], **changed},
            "median_us": round(statistics.median(times_us), 1),
            "samples": len(times_us),
            "detail": f"XGBoost {xgboost.__version__}",
        }


def time_rounds(options: argparse.Namespace, shape: str) -> Iterator[Record]:
    """By the host's clock, since a round of XGBoost's waits for the device at every level."""
    names = ["bins", "labels", "weights", "scores.before"]
    dump = Dump(options, "tree_round", f"{shape} depth=0", names)  # the inputs ignore the depth
    params = dump.result["params"]
    matrix = dump.matrix(
        label=dump.buffers["labels"],
        weight=dump.buffers.get("weights"),
        base_margin=dump.buffers["scores.before"],
        missing=params["bin_count"] - 1,
    )
    settings = {name: params[name] for name in ("lambda", "gamma", "min_child_weight")}
    settings.update(device=dump.device, objective=OBJECTIVES[params["loss"]], eta=STANDSTILL)
    for depth in options.depths:
        booster = xgboost.Booster({**settings, "max_depth": depth}, [matrix])
        times_us = []
        for index in range(WARM_ROUNDS + TIMED_ROUNDS):
            start = time.perf_counter()
            booster.update(matrix, index)
            dump.wait()
            times_us.append((time.perf_counter() - start) * 1e6)
        leaves = booster.get_dump()[-1].count("leaf=")
        yield {**dump.record(times_us[WARM_ROUNDS:], depth=depth), "metrics": {"leaves": leaves}}


def time_root_histogram(options: argparse.Namespace, shape: str) -> Record:
    """A tree of depth 1 builds no other histogram. Only the time of its kernel counts."""
    from torch.profiler import ProfilerActivity, profile

    sizes = " ".join(word for word in shape.split() if word.startswith(("rows=", "columns=")))
    dump = Dump(options, "tree_histogram", f"{sizes} layout=column", ["bins", "gradients"])
    gradients, hessians = (
        (dump.buffers["gradients"][:, which] * 2.0**-30).astype("float32") for which in (0, 1)
    )
    matrix = dump.matrix()
    booster = xgboost.Booster({"device": dump.device, "max_depth": 1, "base_score": 0}, [matrix])
    rounds = WARM_ROUNDS + TIMED_ROUNDS
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for index in range(rounds):
            booster.boost(matrix, index, grad=gradients, hess=hessians)
        dump.wait()
    kernels = [event for event in profiler.events() if "HistogramKernel" in event.name]
    if not kernels or len(kernels) % rounds:
        sys.exit(f"the profile shows {len(kernels)} histogram kernels in {rounds} rounds")
    spans = np.array([event.time_range.elapsed_us() for event in kernels])
    return dump.record(spans.reshape(rounds, -1).sum(axis=1).tolist()[WARM_ROUNDS:])


def measure(options: argparse.Namespace) -> Iterator[Record]:
    shapes = [" ".join(options.axes)] if options.axes else QUICK_SHAPES
    for shape in shapes:
        yield from time_rounds(options, shape)
    for shape in shapes if options.device != "cpu" else []:
        yield time_root_histogram(options, shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("axes", nargs="*", help="one case of tree_round; else the quick suite's")
    parser.add_argument("--depths", type=int, nargs="+", default=[6, 10])
    parser.add_argument("--device", default="0", help="a GPU's number, or cpu")
    parser.add_argument("--kzoo", default="kzoo", help="the program")
    parser.add_argument("--db", help="the database, if not kzoo's default")
    options = parser.parse_args()
    lines: list[str] = []
    started_at = None
    for record in measure(options):
        started_at = started_at or record["started_at"]  # which makes them one run
        lines.append(json.dumps({**record, "started_at": started_at}))
        print(lines[-1], flush=True)
    run_kzoo(
        options, ["import", "-", *(["--db", options.db] if options.db else [])], "\n".join(lines)
    )


if __name__ == "__main__":
    main()
