"""Says how the time of `svd/tf32` divides among the steps of its one kernel.

python mk/measure/svd_steps.py "m=4096 n=4096 k=64" "m=4096 n=4096 k=256 --mode hot"

Each argument is a case for `kzoo bench`, which verifies the kernel and launches it. A figure is the
median over those launches, in microseconds. The table is in Markdown.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / os.environ.get("KZOO_BUILD", "build")


def step_names() -> list[str]:
    header = (ROOT / "zoo/svd/svd/gpu/team.cuh").read_text()
    (listed,) = re.findall(r"enum class Step \{(.*?)\}", header, re.DOTALL)
    return [name.strip().lower() for name in listed.split(",")]


def compile_variant(out: Path, capability: str) -> None:
    """`--load` would leave out sm_90a's instructions."""
    target = "90a" if capability == "90" else capability
    command = shlex.split("nvcc -O3 -std=c++20 -shared -Xcompiler=-fPIC -Xlinker -Bsymbolic")
    command += [f"-gencode=arch=compute_{target},code=sm_{target}", "-include", "kzoo/plugin.h"]
    command += [f"-I{ROOT / folder}" for folder in ("harness/include", "reference", "zoo")]
    subprocess.run([*command, HERE / "svd_steps.cu", "-o", out], check=True)


def measure(variant: Path, case: str, steps: int) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        notes = Path(scratch, "notes")
        words = ["bench", "svd/stepped", *shlex.split(case), "--db", f"{scratch}/results.db"]
        subprocess.run(
            [BUILD / "kzoo", *words, "--require-gpu", "--load", variant],
            env={**os.environ, "SVD_STEPS": str(notes)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        lines = notes.read_text().splitlines()
    launches = [[note.split(":") for note in line.split()] for line in lines]
    return [
        statistics.median(
            sum(int(time) for which, time in launch if int(which) == step) / 1000
            for launch in launches
        )
        for step in range(steps)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--capability", default="90", help="the card's (default: 90)")
    parser.add_argument("--variant", type=Path, default=BUILD / "svd_steps.so")
    parser.add_argument("--compiled", action="store_true", help="the variant is up to date")
    options = parser.parse_args()
    if not options.compiled:
        compile_variant(options.variant, options.capability)
    names = step_names()
    columns = [measure(options.variant, case, len(names)) for case in options.cases]
    print("| step |", " | ".join(options.cases), "|\n|---|" + "--:|" * len(columns))
    for name, *times in [*list(zip(names, *columns))[1:], ("all", *map(sum, columns))]:
        print(f"| {name} |", " | ".join(f"{time:,.0f}" for time in times), "|")


if __name__ == "__main__":
    main()
