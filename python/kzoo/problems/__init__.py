"""Problems in the formats of other benchmarks, as ops. docs/problems.md describes them."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._records import record_of
from .._variant import declared
from ._files import BadFile

if TYPE_CHECKING:
    from .._host import Loader
    from ._problem import Problem


class Files(NamedTuple):
    problem: str
    workloads: list[str]
    solutions: list[str]


def group(words: Sequence[str]) -> list[Files]:
    """A file belongs to the problem before it, or to the first if it comes before them all."""
    pairs = [word.removeprefix("--").split("=", 1) for word in words]
    groups = [Files(path, [], []) for option, path in pairs if option == "problem"]
    seen = 0
    for option, path in pairs:
        seen += option == "problem"
        files = groups[max(seen - 1, 0)]
        own = {"workload": files.workloads, "solution": files.solutions}.get(option)
        if own is not None and path not in own:
            own.append(path)
    return groups


def open_problem(files: Files, precision: str, loader: Loader) -> Problem:
    from ._definition import DefinedProblem
    from ._kernelbench import ModelProblem

    suffix = files.problem.rpartition(".")[2].lower()
    if suffix not in ("py", "json"):
        raise BadFile(files.problem, "--problem takes a .py or a .json file")
    for path in files.solutions:
        if not path.lower().endswith(f".{suffix}"):
            raise BadFile(path, f"the solution of a .{suffix} problem must be a .{suffix} file")
    if suffix == "json":
        return DefinedProblem(files.problem, files.workloads, loader.folders)
    if files.workloads:
        raise BadFile(files.workloads[0], "--workload is for a problem in JSON")
    return ModelProblem(files.problem, loader.sources, loader.folders, precision)


def add_problem(files: Files, precision: str, loader: Loader) -> None:
    problem = open_problem(files, precision, loader)
    loader.ops.append((problem, files.problem))
    problem.declare(problem.own_solution(), role="peer")
    for path in files.solutions:
        problem.declare(problem.read_solution(path), precision=precision)
    problem.add_mutants()
    for variant in declared[len(loader.variants) :]:
        solution = problem.solutions.get(variant.name, problem.solutions["reference"])
        loader.variants.append(variant)
        loader.records.append(record_of(variant, solution.path, solution.source_hash))


def load(words: Sequence[str], loader: Loader) -> bool:
    """Runs no solution's code, since a fault in that is a result. Prints why, if it fails."""
    precisions = [word.partition("=")[2] for word in words if word.startswith("--precision=")]
    if importlib.util.find_spec("torch") is None:
        print(f"kzoo: a problem needs PyTorch, which {sys.executable} lacks", file=sys.stderr)
        return False
    try:
        for files in group(words):
            add_problem(files, precisions[-1] if precisions else "f32", loader)
    except BadFile as error:
        print(f"kzoo: {error}", file=sys.stderr)
        return False
    return True
