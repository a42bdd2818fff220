"""A table with a row for each case and card, and the columns that the families share."""

from __future__ import annotations

from collections.abc import Callable

from . import cases, markdown
from .markdown import code, gain, noted, number, text
from .runs import ROLES, Case, Race, Run

Rows = dict[str, Case]
Columns = dict[str, Callable[[Race], str]]


def table(runs: list[Run], heading: str, rows: Rows, columns: Columns) -> str:
    lines = [
        [label if run is runs[0] else "", text(run.card)]
        + [cell(run.race(case)) for cell in columns.values()]
        for label, case in rows.items()
        for run in runs
    ]
    return markdown.table([heading, "card", *columns], lines, labels=2)


def having(runs: list[Run], rows: Rows) -> list[Run]:
    """Cards are published one at a time, so a run may be older than all of a table's cases."""
    return [run for run in runs if any(map(run.has, rows.values()))]


def variants(runs: list[Run], rows: Rows, roles: tuple[str, ...] = ROLES) -> list[str]:
    """All that met these cases: naive, then the tuned ones, then the peers."""
    found = {
        (roles.index(result["role"]), name)
        for run in runs
        for case in rows.values()
        for name, result in run.race(case).results.items()
        if result["role"] in roles
    }
    return list(dict.fromkeys(name for _, name in sorted(found)))


def by_variant(runs: list[Run], rows: Rows, unit_us: float = 1) -> Columns:
    def column(name: str) -> Callable[[Race], str]:
        def cell(race: Race) -> str:
            time = race.time(name)
            return noted(number(time / unit_us), race.precision(name)) if time else ""

        return cell

    return {code(name): column(name) for name in variants(runs, rows)}


def named_times(race: Race, role: str) -> str:
    times = race.times(role).items()
    return ", ".join(
        noted(f"{code(name)} {number(time)}", race.precision(name)) for name, time in times
    )


# For a table of several ops, whose variants have different names.
BY_ROLE: Columns = {
    "`naive`": lambda race: number(race.best("naive")),
    "tuned": lambda race: named_times(race, "tuned"),
    "peers": lambda race: named_times(race, "peer"),
}


def of_copy(race: Race) -> str:
    copy = race.winner.get("copy_us")
    return f"{copy / race.best('tuned'):.0%}" if copy else ""


def over_peer(race: Race) -> str:
    if not race.times("peer"):
        return ""
    return noted(gain(race.best("peer") / race.best("tuned")), race.precision(race.fastest("peer")))


def separate(name: str) -> Columns:
    def cell(race: Race) -> str:
        time = cases.separate_times(race.case, race.run.facts["device"]).get(name)
        return f"{time:,}" if time else ""

    return {f"{name} †": cell}


def command(runs: list[Run]) -> str:
    """What made the runs."""
    without = [text(run.card) for run in runs if not run.has_python_peers]
    if len(without) == len(runs):
        return "`make bench`, without the Python peers"
    but = f" (without the Python peers on the {' and the '.join(without)})" if without else ""
    return f"`make bench PEERS=1`{but}"


def kernel_times(runs: list[Run], rows: Rows, variant: str) -> str | None:
    """A row for each kernel, whatever its template's arguments, on the first card that has them."""
    for run in runs:
        times: dict[str, dict[str, float]] = {}
        for label, case in rows.items():
            for name, kernel in run.race(case).passed(variant).get("kernels", {}).items():
                row = times.setdefault(name.partition("<")[0].rpartition("::")[2], {})
                row[label] = row.get(label, 0) + kernel["time_us"]
        if times:
            lines = [
                [code(name), *(number(row.get(label)) for label in rows)]
                for name, row in times.items()
            ]
            return markdown.table([f"kernel, on the {text(run.card)}", *rows], lines, labels=1)
    return None
