"""Measures the derived tolerances on KernelBench's levels 1 and 2, beside its own allclose.

PYTHONPATH=python python mk/measure/tolerances.py ~/KernelBench cuda 1000000 --jobs 16 --compile
"""

from __future__ import annotations

import argparse
import contextlib
import copy
import ctypes
import functools
import multiprocessing
import re
import statistics
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from kzoo.call import library
from kzoo.ops.inputs import VALUES, fill
from kzoo.tolerance import CannotJudge, NotFinite, Reference, derive
from kzoo.tolerance.faults import FAULTS
from shrink import shrink
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

TYPES = {
    "float32": (torch.float32, torch.float64, 1e-4),
    "bf16": (torch.bfloat16, torch.float32, 1e-2),
}
HALVES = ("even", "odd")


@dataclass
class Findings:
    """Of one problem, in one type."""

    column: tuple[str, str]  # the type and the half
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by row, and by outcome
    notes: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)

    def count(self, row: str, happened: bool) -> None:
        self.counts[row, "yes"] += happened
        self.counts[row, "all"] += 1


class _Fused(TorchDispatchMode):  # type: ignore[misc]
    """What a compiler makes of a 16-bit model: the library's products, and float32 between them."""

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator.overloadpacket.__name__ not in ("mm", "bmm", "addmm", "convolution"):
            return operator(*args, **(kwargs or {}))
        return operator(*tree_map_only(Tensor, Tensor.bfloat16, args), **(kwargs or {})).float()


def _reference(model: Any, arguments: list[Any]) -> Reference:
    return lambda t: {"y": model(*(t.get(f"x{k}", x) for k, x in enumerate(arguments)))}


def _cast(tensors: Any, dtype: torch.dtype) -> dict[str, Tensor]:
    return {k: x.to(dtype) if x.is_floating_point() else x for k, x in tensors.items()}


def _stock(inputs: dict[str, Tensor], kind: str, seed: int) -> dict[str, Tensor]:
    filled = {k: x.clone() for k, x in inputs.items()}
    for name, x in filled.items():
        if x.is_floating_point():
            fill(x, kind, seed, name)
    return filled


def _right_kernels(
    model: Any, arguments: list[Any], name: str, compiles: bool
) -> Iterator[tuple[str, Reference]]:
    dtype, wider, _ = TYPES[name]
    wide = _reference(copy.deepcopy(model).to(wider), arguments)

    def fused(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        with _Fused():
            return _cast(wide(_cast(inputs, wider)), dtype)

    yield "eager", _reference(model, arguments)
    yield "a wider type inside", lambda inputs: _cast(wide(_cast(inputs, wider)), dtype)
    if dtype == torch.bfloat16:
        yield "float32 between the products", fused
    if compiles:
        torch.compiler.reset()
        yield "torch.compile", _reference(torch.compile(model), arguments)


def _measure_type(
    model: Any, arguments: list[Any], found: Findings, options: argparse.Namespace
) -> None:
    dtype, _, tolerance = TYPES[found.column[0]]
    model = copy.deepcopy(model).to(dtype)
    reference = _reference(model, arguments)
    own = _cast({f"x{k}": x for k, x in enumerate(arguments) if isinstance(x, Tensor)}, dtype)
    signed = _stock(own, "signed", options.seed)
    try:
        eager = reference(own)["y"]
    except NotImplementedError as reason:
        found.notes.append(str(reason))
        found.count("problems that PyTorch cannot run", True)
        return
    cases = []
    for label, inputs in (("own", own), ("signed", signed)):
        try:
            cases.append((label, inputs, derive(reference, inputs)))
        except (NotFinite, CannotJudge) as reason:
            found.notes.append(f"{label}: {reason}")
    found.count("problems judged", bool(cases))
    if not cases:
        return
    found.count("problems that are blind on both sets of inputs", all(e.blind for *_, e in cases))
    found.count("problems in which σ was widened", any("widened" in e.remark for *_, e in cases))
    found.notes += [f"{label}: {e.remark}" for label, _, e in cases if e.remark]
    found.notes += [f"{label}: blind" for label, _, e in cases if e.blind]
    found.figures["median sharpness"] = min(e.sharpness for *_, e in cases)

    def is_close(kernel: Reference) -> bool:
        return bool(torch.allclose(eager, kernel(own)["y"], atol=tolerance, rtol=tolerance))

    hard = []
    for label in VALUES[1:]:
        inputs = _stock(own, label, options.seed)
        with contextlib.suppress(NotFinite):
            hard.append((label, inputs, derive(reference, inputs)))
    for name, kernel in _right_kernels(model, arguments, found.column[0], options.compile):
        worst, label = max((e.judge(kernel(x)), label) for label, x, e in cases + hard)
        found.count(f"refused: {name}", worst.ratio > 1)
        found.count(f"refused: {name}, by allclose", not is_close(kernel))
        if worst.ratio > 0.75:
            found.notes.append(f"{label}: {name} is at {worst.ratio:.2f}: {worst.detail}")
    if eager.is_cuda and dtype == torch.float32:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
            ratio = derive(reference, own).judge(reference(own)).ratio
        found.count("refused: eager, with cuDNN's TF32", ratio > 1)

    for name, fault in FAULTS.items():
        if dtype != torch.float32 and name in ("float16", "tf32"):
            continue
        planted = [(fault.plant(reference, inputs), inputs, e) for _, inputs, e in cases]
        ratios = [e.judge(wrong(x)).ratio for wrong, x, e in planted if wrong and not e.blind]
        if any(wrong for wrong, *_ in planted):
            found.count("faults on blind cases, counted apart", not ratios)
        if ratios:
            found.count("caught: all, on own and signed inputs alone", max(ratios) > 1)
            for _, x, e in hard:
                if max(ratios) <= 1 and not e.blind:
                    ratios.append(e.judge(fault.wrap(reference)(x)).ratio)
            found.count(f"caught: {fault.idea}", max(ratios) > 1)
            found.count("caught: all", max(ratios) > 1)
            found.count("caught: all, by allclose", not is_close(fault.wrap(reference)))
            if max(ratios) <= 1:
                found.notes.append(f"missed {name}, at {max(ratios):.2f}")


def _measure(options: argparse.Namespace, path: Path) -> tuple[str, list[Findings]]:
    warnings.simplefilter("ignore")
    ctypes.CDLL(str(library.find()), ctypes.RTLD_GLOBAL)  # it makes the stock inputs
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False  # or else TF32 would be no fault in a convolution
    problem, elements = shrink(path, options.size)
    torch.manual_seed(options.seed)
    model = problem["Model"](*problem["get_init_inputs"]()).to(options.device)
    arguments = tree_map_only(Tensor, lambda x: x.to(options.device), problem["get_inputs"]())
    findings = [Findings((name, HALVES[_number(path) % 2])) for name in TYPES]
    with torch.no_grad():
        for found in findings:
            found.figures["median elements of the largest tensor"] = elements
            _measure_type(model, arguments, found, options)
    return _label(path), findings


def _number(path: Path) -> int:
    return int(path.name.split("_")[0])


def _label(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}"


def _print_table(findings: list[Findings]) -> None:
    columns = {
        f"{name}, {half}": [found for found in findings if found.column == (name, half)]
        for name in TYPES
        for half in reversed(HALVES)
    }
    columns = {title: column for title, column in columns.items() if column}
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in sorted({row for found in findings for row, _ in found.counts}, reverse=True):
        totals = [
            [sum(f.counts[row, k] for f in c) for k in ("yes", "all")] for c in columns.values()
        ]
        print(f"| {row} | {' | '.join(f'{yes} of {of}' if of else '' for yes, of in totals)} |")
    for row in sorted({row for found in findings for row in found.figures}):
        values = [[f.figures[row] for f in c if row in f.figures] for c in columns.values()]
        print(
            f"| {row} | {' | '.join(f'{statistics.median(v):.3g}' if v else '' for v in values)} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of KernelBench")
    parser.add_argument("device", help="cpu or cuda")
    parser.add_argument("size", type=int, help="the most elements in a tensor")
    parser.add_argument("--only", default="", help="a regular expression for level1/NAME")
    parser.add_argument("--compile", action="store_true", help="check torch.compile too")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    paths = sorted(
        options.checkout.glob("KernelBench/level[12]/*.py"), key=lambda p: (p.parent, _number(p))
    )
    paths = [path for path in paths if re.search(options.only, _label(path))]
    if not paths:
        parser.error(f"{options.checkout}/KernelBench/level1 and level2 hold no such problem")
    findings = []
    with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        for label, both in pool.imap(functools.partial(_measure, options), paths):
            findings += both
            for found in both:
                for note in found.notes:
                    print(f"{label}, {found.column[0]}: {note}", flush=True)
    _print_table(findings)


if __name__ == "__main__":
    main()
