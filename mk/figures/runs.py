"""Reading a published run, refusing one that is not fit to quote, and finding its cases."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Record = dict[str, Any]
ROLES = ("naive", "tuned", "peer")

# What a result did that was made before its op had one of these axes.
UNSTATED = dict(batch=1, dtype="f32", steps=1)


class Refusal(Exception):
    """Why the figures cannot be written."""


@dataclass(frozen=True)
class Case:
    """Names just the axes that tell it from the op's other cases in the quick suite."""

    op: str
    params: Record
    has_naive: bool = True

    def but(self, op: str = "", **params: object) -> Case:
        return replace(self, op=op or self.op, params={**self.params, **params})

    def matches(self, result: Record) -> bool:
        stated = {**UNSTATED, **result["params"]}
        return bool(result["op"] == self.op and self.params.items() <= stated.items())

    def __str__(self) -> str:
        return " ".join([self.op, *(f"{axis}={value}" for axis, value in self.params.items())])


@dataclass(frozen=True)
class Race:
    """One case in one run: each variant's result, passed or skipped."""

    run: Run
    case: Case
    results: dict[str, Record]

    def passed(self, variant: str) -> Record:
        result = self.results.get(variant, {})
        return result if result.get("status") == "pass" else {}

    def time(self, variant: str) -> float | None:
        return self.passed(variant).get("median_us")

    def precision(self, variant: str) -> str:
        """Empty unless it is below float32's, and the variant's name does not say it already."""
        precision = self.passed(variant).get("precision", "f32")
        return "" if precision in ("f32", variant) else str(precision)

    def times(self, role: str) -> dict[str, float]:
        names = sorted(name for name, result in self.results.items() if result["role"] == role)
        return {name: time for name in names if (time := self.time(name))}

    def best(self, role: str) -> float:
        return min(self.times(role).values())

    def fastest(self, role: str) -> str:
        times = self.times(role)
        return min(times, key=times.__getitem__)

    @property
    def winner(self) -> Record:
        """The result of the fastest tuned variant."""
        return self.results[self.fastest("tuned")]


@dataclass(frozen=True)
class Run:
    path: Path
    facts: Record
    results: list[Record]

    @property
    def card(self) -> str:
        return self.path.stem.upper()

    @property
    def has_python_peers(self) -> bool:
        return any(result["variant"] == "compile" for result in self.results)

    def has(self, case: Case) -> bool:
        return any(map(case.matches, self.results))

    def race(self, case: Case) -> Race:
        found = [
            result
            for result in self.results
            if case.matches(result)
            and result.get("role") in ROLES
            and not result.get("knobs")
            and result.get("mode", "cold") == "cold"
        ]
        race = Race(self, case, {result["variant"]: result for result in found})
        if len(race.results) < len(found):
            raise Refusal(f"{self.path} has more than one case that matches `{case}`")
        for role in ("tuned", "naive") if case.has_naive else ("tuned",):
            if not race.times(role):
                raise Refusal(f"{self.path} lacks a verified, cold, {role} time for `{case}`")
        return race


def check(run: Run) -> None:
    commit, device = run.facts.get("commit_id", "unknown"), run.facts["device"]
    if commit.endswith("-dirty"):
        raise Refusal(f"{run.path} is from a dirty tree ({commit}); commit, and run again")
    if not re.fullmatch(r"[0-9a-f]{7,}", commit):
        raise Refusal(f"{run.path} is of an unknown commit ({commit}); run it in a checkout")
    if "finished_at" not in run.facts:
        raise Refusal(f"{run.path} is unfinished: the run was cut short")
    if not all(word in device.upper() for word in re.findall(r"[A-Z0-9]+", run.card)):
        raise Refusal(f"{run.path} is a run on {device}; name the file for its card")
    for result in run.results:
        if result["status"] in ("fail", "crash", "timeout"):
            case = Case(f"{result['op']}/{result['variant']}", result["params"])
            raise Refusal(f"{run.path} has a failed result ({result['status']}): `{case}`")


def read_run(path: Path) -> Run:
    try:
        records = [json.loads(line) for line in path.read_bytes().splitlines()]
        facts = [record for record in records if record["record"] == "run"]
        results = [record for record in records if record["record"] == "result"]
        if len(facts) != 1:
            raise Refusal(f"{path} holds {len(facts)} runs, not one; export with --run ID")
        if records[-1] != {"record": "end", "runs": 1, "results": len(results)}:
            raise Refusal(f"{path} has lost lines; export it again")
        run = Run(path, facts[0], results)
        check(run)
    except (ValueError, KeyError, TypeError) as error:
        raise Refusal(f"{path} is not what `kzoo export` writes: {error}") from error
    return run
