"""Sets `kzoo tune` against a search of every setting, and on a GPU against triton.autotune too.

python mk/measure/tuning.py model 1 2 3    # on the CPU: 900 settings of tuning_model.c
python mk/measure/tuning.py triton 4096    # on a GPU: 768 settings of tuning_gemm.py

Each way starts with an empty database and an empty Triton cache. Their winners are then timed by
`kzoo bench`, in turns. It exits 1 unless the search is within 2% in a fifth of the time.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TURNS = 3


class Subject(NamedTuple):
    file: Path
    op: str
    variant: str
    axis: str
    options: list[str]
    values: dict[str, list[int]]


TILES = [16, 32, 64, 128, 256]
SUBJECTS = {
    "model": Subject(
        HERE / "tuning_model.c",
        "tree_copy",
        "model",
        "rows",
        ["--device", "cpu", "--mode", "hot"],
        {"m": TILES, "n": TILES, "k": TILES[:3], "warps": [2, 4, 8], "stages": [2, 3, 4, 5]},
    ),
    "triton": Subject(
        HERE / "tuning_gemm.py",
        "gemm",
        "tiled",
        "size",
        ["--require-gpu"],
        {
            "block_m": TILES[1:],
            "block_n": TILES[1:],
            "block_k": TILES[1:4],
            "group": [1, 8],
            "num_warps": [4, 8],
            "num_stages": [2, 3, 4, 5],
        },
    ),
}


def run(command: list[str], scratch: Path) -> tuple[Any, float]:
    """The line of JSON that it prints, and its seconds."""
    env = {
        "KZOO_PYTHON": sys.executable,
        **os.environ,
        "KZOO_DB": f"{scratch}.db",
        "KZOO_TUNED": "none",
        "TRITON_CACHE_DIR": str(scratch),
        "PYTHONPATH": os.pathsep.join([str(ROOT / "python"), *sys.path[1:]]),
    }
    start = time.perf_counter()
    printed = subprocess.check_output(command, env=env)
    return json.loads(printed.splitlines()[-1]), time.perf_counter() - start


def kzoo(command: str, subject: Subject, size: int, values: dict[str, list[int]]) -> list[str]:
    program = ROOT / os.environ.get("KZOO_BUILD", "build") / "kzoo"
    knobs = [f"{subject.variant}.{k}={','.join(map(str, each))}" for k, each in values.items()]
    words = [f"{subject.op}/{subject.variant}", f"{subject.axis}={size}", *knobs, *subject.options]
    return [str(program), command, *words, "--load", str(subject.file), "--json"]


def measure(subject: Subject, size: int, scratch: Path) -> bool:
    tune = [*kzoo("tune", subject, size, subject.values), "--budget", "1d"]
    ways = {"exhaustive": [*tune, "--exhaustive"], "search": tune}
    found = {way: run(command, scratch / way) for way, command in ways.items()}
    if subject.file.suffix == ".py":
        command = [sys.executable, str(subject.file), str(size), json.dumps(subject.values)]
        knobs, seconds = run(command, scratch / "autotune")
        found["triton.autotune"] = {"knobs": knobs, "tried": "all"}, seconds

    times: dict[str, list[float]] = {way: [] for way in found}
    for _ in range(TURNS):
        for way, (winner, _seconds) in found.items():
            bench = kzoo("bench", subject, size, {k: [v] for k, v in winner["knobs"].items()})
            times[way].append(run(bench, scratch / "bench")[0]["median_us"])
    median = {way: statistics.median(each) for way, each in times.items()}
    print(f"{subject.axis}={size} on {found['search'][0]['device']}")
    for way, (winner, seconds) in found.items():
        print(
            f"  {way:16} {winner['tried']:>4} tried in {seconds:7.1f} s"
            f" ({seconds / found['exhaustive'][1]:4.0%}): {median[way]:8.1f} us"
            f" ({median[way] / median['exhaustive']:.3f}) {winner['knobs']}",
            flush=True,
        )
    is_near = median["search"] <= 1.02 * median["exhaustive"]
    return is_near and 5 * found["search"][1] <= found["exhaustive"][1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("subject", choices=SUBJECTS)
    parser.add_argument("sizes", type=int, nargs="+")
    options = parser.parse_args()
    met = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            met.append(measure(SUBJECTS[options.subject], size, Path(scratch)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
