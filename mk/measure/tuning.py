"""Sets `kzoo tune` against a search of every setting, and on a GPU against triton.autotune too.

python mk/measure/tuning.py model 1 2 3    # on the CPU: 900 settings of tuning_model.c
python mk/measure/tuning.py triton 4096    # on a GPU: 768 settings of tuning_gemm.py

Each way starts with an empty database. Triton compiles every setting once beforehand, on several
cores, and a way is then charged for compiling the settings that it tried. The winners are timed by
`kzoo bench`, in turns. It exits 1 unless the search is within 2% in a fifth of the time.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
Knobs = dict[str, int]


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


class Way(NamedTuple):
    winner: Knobs
    tried: list[Knobs]
    seconds: float


def run(command: list[str], db: Path, cache: Path) -> tuple[list[Any], float]:
    """The lines of JSON that it prints, and its seconds."""
    env = {
        "KZOO_PYTHON": sys.executable,
        **os.environ,
        "KZOO_DB": str(db),
        "KZOO_TUNED": "none",
        "TRITON_CACHE_DIR": str(cache),
        "PYTHONPATH": os.pathsep.join([str(ROOT / "python"), *sys.path[1:]]),
    }
    start = time.perf_counter()
    printed = subprocess.check_output(command, env=env)
    return [json.loads(line) for line in printed.splitlines()], time.perf_counter() - start


def kzoo(command: str, subject: Subject, size: int, values: dict[str, list[int]]) -> list[str]:
    program = ROOT / os.environ.get("KZOO_BUILD", "build") / "kzoo"
    knobs = [f"{subject.variant}.{k}={','.join(map(str, each))}" for k, each in values.items()]
    words = [f"{subject.op}/{subject.variant}", f"{subject.axis}={size}", *knobs, *subject.options]
    return [str(program), command, *words, "--load", str(subject.file), "--json"]


def triton(job: str, subject: Subject, size: int, cache: Path) -> tuple[Any, float]:
    command = [sys.executable, str(subject.file), job, str(size), json.dumps(subject.values)]
    (printed,), seconds = run(command, Path(os.devnull), cache)
    return printed, seconds


def compile_times(subject: Subject, size: int, cache: Path) -> list[tuple[Knobs, float]]:
    """They stay beside what was compiled, since they cannot be taken again on a full cache."""
    if subject.file.suffix != ".py":
        return []
    kept = cache / f"{size}.json"
    if not kept.exists():
        kept.write_text(json.dumps(triton("compile", subject, size, cache)[0]))
    return [(knobs, seconds) for knobs, seconds in json.loads(kept.read_text())]


def tune(command: list[str], db: Path, cache: Path) -> Way:
    (winner,), seconds = run(command, db, cache)
    print(f"{db.stem} took {seconds:.1f} s: {json.dumps(winner)}", file=sys.stderr)
    with contextlib.closing(sqlite3.connect(db)) as connection:
        rows = connection.execute("SELECT DISTINCT knobs FROM attempts WHERE status != 'skip'")
        return Way(winner["knobs"], [json.loads(knobs) for (knobs,) in rows], seconds)


def measure(subject: Subject, size: int, scratch: Path, cache: Path) -> bool:
    compiled = compile_times(subject, size, cache)
    search = [*kzoo("tune", subject, size, subject.values), "--budget", "1d"]
    ways = {}
    for name, options in ("search", []), ("exhaustive", ["--exhaustive"]):
        ways[name] = tune([*search, *options], scratch / f"{name}.db", cache)
    if compiled:
        winner, seconds = triton("autotune", subject, size, cache)
        ways["triton.autotune"] = Way(winner, [knobs for knobs, _ in compiled], seconds)

    values = {knob: sorted({way.winner[knob] for way in ways.values()}) for knob in subject.values}
    results, _ = run(kzoo("bench", subject, size, values), scratch / "bench.db", cache)
    print(f"{subject.axis}={size} on {results[0]['device']}")
    times, totals = {}, {}
    for name, way in ways.items():
        # A result states only the knobs that are not at their defaults.
        matching = [r for r in results if r.get("knobs", {}).items() <= way.winner.items()]
        times[name] = max(matching, key=lambda r: len(r.get("knobs", {})))["median_us"]
        compiling = sum(seconds for knobs, seconds in compiled if knobs in way.tried)
        totals[name] = way.seconds + compiling
        print(
            f"  {name:16} {len(way.tried):4} tried in {way.seconds:6.1f} s"
            f" + {compiling:6.1f} s to compile: {times[name]:8.1f} us {way.winner}"
        )
    slower, share = (each["search"] / each["exhaustive"] for each in (times, totals))
    print(f"  the search is at {slower:.3f} of the best, in {share:.0%} of the time", flush=True)
    return slower <= 1.02 and share <= 0.2


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("subject", choices=SUBJECTS)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--cache", type=Path, help="keep what Triton compiles in this folder")
    options = parser.parse_args()
    met = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            cache = options.cache or Path(scratch)
            met.append(measure(SUBJECTS[options.subject], size, Path(scratch), cache))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
