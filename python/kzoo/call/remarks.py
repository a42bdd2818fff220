"""The notes of a result: what weakens a pass, and what may explain a failure."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .changes import SHRINK, change_constant
from .hard import Probe
from .payload import ARGUMENT, BANDED, WEIGHT, WEIGHTS, Call, Description, Remarks
from .result import Result
from .weights import is_constant

if TYPE_CHECKING:
    from .op import CallOp

MOST_LISTED = 6  # names in a note
ON_NEW_INPUTS = (
    "it passed on your own inputs. If the arguments must agree with each other, or the kernel is "
    "made for the values of one, name those in `fixed`"
)
KINDS = {
    "signed": "signed values, with extremes at the edges",
    "large": "large values, with extremes at the edges",
    "small": "small values",
    "offset": "values far above zero",
    "negative": "values far below zero",
    "tied": "tied values",
    BANDED: "bands of rows that are small, tied, large, and far above zero",
}
OVERWROTE = re.compile(
    r"modified its input `(.*?)`|shares memory with `(.*?)`|`(.*?)` was modified"
)


def listed(names: Iterable[str]) -> str:
    quoted = [f"`{name}`" for name in dict.fromkeys(names)]
    more = f" and {len(quoted) - MOST_LISTED} more" * (len(quoted) > MOST_LISTED)
    return ", ".join(quoted[:MOST_LISTED]) + more


# ---- In the worker ----


def hints_on_new_inputs(op: CallOp) -> list[str]:
    changed = [one for one in op.varier.varied if one not in op.varier.same_inputs]
    names = listed(one.place.name for one in changed if one.change is change_constant)
    return [f"the new inputs have other values in place of the constant {names}"] * bool(names)


def hints_on(probe: Probe) -> list[str]:
    if probe.kind == WEIGHTS:
        return [
            f"it passed with your own weights, and failed with others in {listed(probe.values)}",
            'if the kernel is made for their values, name those in `fixed`; "weights" names all',
        ]
    names = list(probe.ranges)[:MOST_LISTED]
    tried = ", ".join("`{}` from {:.4g} to {:.4g}".format(k, *probe.ranges[k]) for k in names)
    example = ", ".join(f'"{name}": {domain_around(*probe.own_ranges[name])}' for name in names)
    at_zero = listed(k for k in names if probe.ranges[k][0] == 0 < probe.own_ranges[k][0])
    return [
        f"it passed on your own inputs, and failed on {KINDS[probe.kind]}: {tried}",
        *[f"if {at_zero} cannot be 0, start its domain just above, as at 1e-30"] * bool(at_zero),
        "if the kernel is right to assume narrower ranges, state them, as in "
        f"domains={{{example}}}, where None is an open end; "
        "if it is right to assume more than a range, name the argument in `fixed`",
    ]


def domain_around(low: float, high: float) -> str:
    """With ends that are 0 or a power of ten."""
    reach = next((10.0**n for n in range(308) if 10.0**n >= max(-low, high)), float("inf"))
    return f"({-reach if low < 0 else 0:g}, {reach if high > 0 else 0:g})"


def notes_on_inputs(op: CallOp) -> list[str]:
    notes, varier = [], op.varier
    weights = {region.name for region in op.call.regions if region.role == WEIGHT}
    if not varier.changes_outputs:
        notes.append("no new inputs change the result, so a remembered one would pass")
    elif names := listed(name for name in varier.same_outputs if name not in weights):
        notes.append(f"no new inputs change {names}, so a remembered one would pass")
    if names := listed(one.place.name for one in varier.same_inputs):
        notes.append(f"{names} never changed, so a kernel that assumes those values would pass")
    if varier.guides and varier.step == SHRINK:
        names = listed(one.place.name for one in varier.guides)
        notes.append(
            f"the reference ignores {names}, which may describe the other inputs, "
            "so floats kept their signs and order"
        )
    floats = [
        one for one in varier.varied if one.is_read and op.own[one.region].is_floating_point()
    ]
    if floats and all(probe.kind == WEIGHTS for probe in op.judged):
        names = listed(one.place.name for one in floats)
        reason = (
            "since the reference gives no bound on them"
            if op.hard.subjects
            else f"since a kernel may count on what {names} held; if any values will do, say so "
            f'with domains={{"{floats[0].place.name}": (None, None)}}'
        )
        notes.append(f"no hard values were tried, {reason}")
    return notes


def notes_on_weights(op: CallOp) -> list[str]:
    regions = op.call.regions
    changed = {name for probe in op.judged if probe.kind == WEIGHTS for name in probe.values}
    used = [i for i in sorted(op.read_by_reference) if regions[i].role == WEIGHT]
    same = [i for i in used if regions[i].name not in changed]
    names = listed(regions[i].name for i in same if is_constant(op.values[i]))
    untested = f"the constant {names} went untested: give them random values"
    notes = [untested] * bool(names)
    if used and not changed:
        reason = ", since the kernel holds other tensors that may be made from them"
        reason *= bool(op.weights.unexplained)
        notes = [f"the weights never changed{reason}" + f", and {untested}" * bool(names)]
    if op.unguarded:
        notes.append(f"{len(op.unguarded)} small weights are not watched for changes")
    return notes


def remarks_on(op: CallOp, overwritten: Collection[str]) -> Remarks:
    notes = notes_on_inputs(op) + notes_on_weights(op)
    if names := listed(name for name in op.cotangents if name in overwritten):
        notes.append(
            f"it overwrites the incoming {names}, which is wrong wherever another operator gets "
            "the same gradient, as the two terms of a residual sum do"
        )
    return Remarks(notes, hints_on(op.probe) if op.probe else [])


# ---- In the caller ----


def hints_on_overwriting(call: Call, detail: str) -> list[str]:
    found = OVERWROTE.search(detail)
    region = next(filter(None, found.groups())) if found else None
    arguments = [p for p in call.places if call.regions[p.region].role == ARGUMENT]
    names = [p.name for p in arguments if call.regions[p.region].name == region]
    declared = list(dict.fromkeys([*(place.name for place in call.overwritten), *names]))
    if len(declared) == len(set(call.overwritten)):
        return []
    return [
        f"if the kernel is meant to work in place, declare it: overwrites={json.dumps(declared)}"
    ]


def hints_on_gradients(call: Call, detail: str) -> list[str]:
    arguments = {p.gradient for p in call.places if call.regions[p.region].role == ARGUMENT} - {""}
    is_missing = any(re.match(rf"{re.escape(name)}\S*: got 0,", detail) for name in arguments)
    hint = "to compare the gradients of only some arguments, call requires_grad_() on just those"
    return [hint] * (is_missing and len(arguments) > 1)


def result_of(
    call: Call, description: Description, remarks: Remarks, rows: Sequence[dict[str, Any]]
) -> Result:
    (own,) = (row for row in rows if row["variant"] == call.names.variant)
    peer = next((Result(row) for row in rows if row is not own), None)
    if own["status"] == "pass":
        return Result(own, peer, tuple(remarks.notes))
    detail = own["detail"]
    hints = [*call.hints, *hints_on_overwriting(call, detail), *hints_on_gradients(call, detail)]
    if detail.removeprefix("in a timed sample ").startswith("on new inputs"):
        hints += [*description.hints, ON_NEW_INPUTS]
    return Result(own, peer, (*hints, *remarks.hints))
