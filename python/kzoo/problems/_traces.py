"""A result as a trace, in the form that both FlashInfer-Bench and SOL-ExecBench read."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Mapping
from typing import Any

import torch

MISMATCH = re.compile(r"` is (\(.*?\)) of \S+ on \S+, and must be (\(.*?\)) of")


def status_of(result: Mapping[str, Any]) -> str:
    """A solution has passed only if kzoo's check and the problem's own both say so."""
    metrics, detail = result["metrics"], result["detail"] or ""
    if result["verdict"] == "pass" and metrics.get("own_check"):
        return "PASSED"
    if result["verdict"] == "timeout":
        return "TIMEOUT"
    if "BuildError" in detail:
        return "COMPILE_ERROR"
    if shapes := MISMATCH.search(detail):
        return "INCORRECT_DTYPE" if shapes[1] == shapes[2] else "INCORRECT_SHAPE"
    is_inexact = result["verdict"] == "pass" or (result["error_ratio"] or 0) > 1
    return "INCORRECT_NUMERICAL" if is_inexact and "own_check" in metrics else "RUNTIME_ERROR"


def evaluation_of(result: Mapping[str, Any]) -> dict[str, Any]:
    status, metrics = status_of(result), result["metrics"]
    libraries = {"torch": torch.__version__, "cuda": torch.version.cuda}
    evaluation = {
        "status": status,
        "environment": {
            "hardware": result["hardware"].replace(" ", "_"),
            "libs": {name: str(version) for name, version in libraries.items() if version},
        },
        "timestamp": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        "log": result["detail"] or "",
        "correctness": None,
        "performance": None,
    }
    if status in ("PASSED", "INCORRECT_NUMERICAL"):
        evaluation["correctness"] = {
            "max_absolute_error": metrics.get("own_max_abs_error") or 0.0,
            "max_relative_error": metrics.get("own_max_rel_error") or 0.0,
            "extra": {
                "kzoo_verdict": result["verdict"],
                "kzoo_error_ratio": result["error_ratio"],
                "own_check": "pass" if metrics["own_check"] else "fail",
                "is_finite": metrics.get("own_max_abs_error") is not None,
            },
        }
    if status == "PASSED":
        time, peer = result["median_us"], result["reference_us"]
        evaluation["performance"] = {
            "latency_ms": time / 1e3,
            "reference_latency_ms": peer / 1e3,
            "speedup_factor": peer / time if time else 0.0,
        }
    return evaluation


def add_trace(definition: str, solution: str, workload: object, result: Mapping[str, Any]) -> None:
    """The result comes from harness/cli/problems.c. The format cannot say skip or unverified."""
    if result["verdict"] in ("skip", "unverified"):
        return
    trace = {"definition": definition, "workload": workload, "solution": solution}
    with open(result["file"], "a", encoding="utf-8") as file:
        print(json.dumps({**trace, "evaluation": evaluation_of(result)}), file=file)
