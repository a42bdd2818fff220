"""Verifies and times an SVD variant on every linear layer of a checkpoint, and prints a table.

Each row has the layers of one shape, beside the generated `slow` matrix of that shape and type.

python mk/measure/svd_checkpoint.py model.safetensors tf32
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

Result = dict[str, Any]


def layers(checkpoint: Path) -> list[str]:
    """The file starts with the length of its JSON header."""
    with checkpoint.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    matrices = (name for name, tensor in header.items() if len(tensor.get("shape", ())) == 2)
    return [name for name in matrices if "embed" not in name]


def rounds(result: Result) -> int:
    return int(re.findall(r"(\d+) round", result["detail"])[0])


def row(real: list[Result], generated: Result) -> str:
    params = generated["params"]
    counts = sorted(map(rounds, real))
    cells = (
        f"{params['m']} × {params['n']}",
        params["k"],
        len(real),
        f"{counts[0]} to {counts[-1]}",
        f"{statistics.median(result['median_us'] for result in real) / 1000:.3g}",
        f"{max(result['metrics']['value_error'] for result in real):.1e}",
        rounds(generated),
        f"{generated['median_us'] / 1000:.3g}",
    )
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("variant")
    parser.add_argument("--kzoo", default="kzoo")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def bench(*words: str) -> list[Result]:
            """Stops at the first result that is not verified."""
            command = [options.kzoo, "bench", f"svd/{options.variant}", *words, "--json"]
            printed = subprocess.check_output([*command, "--db", f"{folder}/times.db"], text=True)
            return [json.loads(line) for line in printed.splitlines()]

        groups: dict[tuple[str, ...], list[Result]] = defaultdict(list)
        for name in layers(options.checkpoint):
            for result in bench("k=16,64,128", f"--input=a={options.checkpoint}:{name}"):
                axes = (f"{axis}={result['params'][axis]}" for axis in ("m", "n", "k", "dtype"))
                groups[tuple(axes)].append(result)
        print("| shape | k | layers | rounds | median ms | worst `value_error` |", end="")
        print(" `slow`: rounds | ms |\n|---|--:|--:|--:|--:|--:|--:|--:|")
        for case, real in groups.items():
            print(row(real, bench(*case)[0]))


if __name__ == "__main__":
    main()
