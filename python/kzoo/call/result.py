"""What a call gives, and what it raises."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

# The harness's words before any error of a launch. These are about what a kernel returned.
AFTER_LAUNCH = re.compile(
    r"did not launch: (Type|Value)Error: (?=`|it returns |the reference |no output )"
)


def duration(microseconds: float) -> str:
    if microseconds < 1000:
        return f"{microseconds:.1f} µs"
    return f"{microseconds / 1e3:.2f} ms" if microseconds < 1e6 else f"{microseconds / 1e6:.2f} s"


class Result:
    """One variant's result. `row` has every column of the database's view `results`."""

    def __init__(
        self, row: Mapping[str, Any], reference: Result | None = None, notes: tuple[str, ...] = ()
    ) -> None:
        self.row = row
        self.op: str = row["op"]
        self.variant: str = row["variant"]
        self.device: str = row["device"]
        self.status: str = row["status"]
        self.detail: str = AFTER_LAUNCH.sub("", row["detail"] or "")
        self.precision: str = row["precision"]
        self.error_ratio: float | None = row["error_ratio"]
        """The worst error over its bound."""
        self.sharpness: float | None = (row["metrics"] or {}).get("sharpness")
        """The smallest relative error that would have been caught."""
        self.median_us: float | None = row["median_us"]
        self.reference = reference
        """Of a benchmark, the reference's own result."""
        self.notes = notes

    @property
    def speedup(self) -> float | None:
        """The reference's time over this one."""
        if not (self.median_us and self.reference and self.reference.median_us):
            return None
        return self.reference.median_us / self.median_us

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __repr__(self) -> str:
        axes = dict(self.row["params"])
        del axes["offset"]
        case = "".join(f" {name}={value}" for name, value in axes.items())
        lines = [self.detail, self._time(), self._sharpness(), *self.notes]
        head = f"{self.status}: {self.op}/{self.variant}{case} on {self.device}"
        return "\n  ".join([head, *(line.replace("\n", "\n  ") for line in lines if line)])

    def _time(self) -> str:
        if self.median_us is None:
            return ""
        low, high = (duration(self.row[end]) for end in ("ci_low_us", "ci_high_us"))
        text = f"{duration(self.median_us)} ({low} to {high}), {self.row['mode']}"
        if self.row["capability"] and not self.row["gated"]:
            text += ", with Python's own time, since the kernel waits for the GPU"
        if self.row["disturbed"]:
            text += ", on a disturbed device"
        if self.reference and self.reference.median_us and self.speedup:
            text += f"; the reference takes {duration(self.reference.median_us)}"
            text += f", {self.speedup:.2f} times as long"
        elif self.reference is not None:
            text += f"; the reference has no time: {self.reference.detail}"
        return text

    def _sharpness(self) -> str:
        """It is 0 if the outputs are whole numbers or zeros, which have no relative error."""
        if self.sharpness is None or self.status == "unverified":
            return ""
        parts = [f"a relative error of {self.sharpness:.1e} is caught"] * (0 < self.sharpness < 1)
        if self.status == "pass" and self.error_ratio is not None:
            parts.append(f"the worst error is {self.error_ratio:.2f} of its bound")
        is_lower = bool(parts) and self.precision != "f32"
        return "; ".join(parts) + f", at the precision {self.precision}" * is_lower


class NoPass(AssertionError):
    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


class Wrong(NoPass):
    """The kernel failed a check, crashed or hung."""

    __module__ = "kzoo"


class Unverified(NoPass):
    """Nothing was found wrong, but the case was skipped, or could not have shown a fault."""

    __module__ = "kzoo"
