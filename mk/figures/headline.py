"""The README's jobs, what each gains on each card, and their table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from . import cases, markdown
from .markdown import code, gain, noted, number, text
from .runs import Case, Run
from .tables import command, of_copy


@dataclass(frozen=True)
class Job:
    name: str
    size: str
    page: str
    case: Case
    bound_by_memory: bool = False
    before: Case | None = None  # an op whose time counts too


JOBS = [
    Job("SwiGLU forward", "8192 × 14336 bf16", "swiglu", cases.SWIGLU, True),
    Job("SwiGLU backward", "8192 × 14336 bf16", "swiglu", cases.SWIGLU.but("swiglu_bwd"), True),
    Job("SwiGLU with FP8 output", "8192 × 14336 bf16", "swiglu", cases.QUANT, True),
    Job("truncated SVD", "4096², k = 64", "svd", cases.SVD),
    Job("a boosting round", "11,000,000 × 28, depth 6", "tree-training", cases.ROUND),
    Job("exact histogram", "11,000,000 × 28", "tree", cases.HISTOGRAM),
    Job("half-select pulses + update", "512², batch 64", "hs", cases.UPDATE, before=cases.PULSES),
    Job("replay append", "65,536 rows", "replay", cases.APPEND, True),
]


def jobs(runs: list[Run]) -> list[Job]:
    """Those that can be compared across all the cards."""
    return [job for job in JOBS if all(run.has(job.case) for run in runs)]


@dataclass(frozen=True)
class Standing:
    time: float
    over_naive: float
    over_peer: float | None
    peer: str
    is_separate: bool
    of_copy: str
    precision: str  # this and the peer's are empty unless they are to be shown
    peer_precision: str


def standing(job: Job, run: Run) -> Standing:
    race = run.race(job.case)
    races = [race, run.race(job.before)] if job.before else [race]
    time, naive = (sum(each.best(role) for each in races) for role in ("tuned", "naive"))
    in_run = {} if job.before else race.times("peer")
    peers = in_run or cases.separate_times(job.case, run.facts["device"])
    peer = min(peers, key=peers.__getitem__, default="")
    return Standing(
        time,
        naive / time,
        peers[peer] / time if peer else None,
        peer,
        bool(peer) and not in_run,
        of_copy(race) if job.bound_by_memory else "",
        max(each.precision(each.fastest("tuned")) for each in races),
        race.precision(peer),
    )


def by_card(cells: list[str]) -> str:
    return " / ".join(cell or "–" for cell in cells) if any(cells) else ""


def peer_cell(standings: list[Standing]) -> str:
    gains = [gain(s.over_peer) if s.over_peer else "" for s in standings]
    names = [
        s.peer and (f"{s.peer} †" if s.is_separate else noted(code(s.peer), s.peer_precision))
        for s in standings
    ]
    if len(distinct := set(names) - {""}) == 1:
        return f"{by_card(gains)} {distinct.pop()}"
    return by_card([f"{figure} {name}".strip() for figure, name in zip(gains, names)])


def region(runs: list[Run], picture: Path) -> str:
    cards = [text(run.card) for run in runs]
    rows = []
    for job in jobs(runs):
        standings = [standing(job, run) for run in runs]
        rows.append(
            [
                f"[{job.name}](docs/{job.page}.md#figures), {job.size}",
                *(noted(f"{number(s.time)} µs", s.precision) for s in standings),
                by_card([gain(s.over_naive) for s in standings]),
                peer_cell(standings),
                by_card([s.of_copy for s in standings]),
            ]
        )
    headings = ["job", *cards, "against `naive`", "against the best peer", "of a copy's speed"]
    order = f" Gains and percentages are {by_card(cards)}." if len(runs) > 1 else ""
    return "\n\n".join(
        [
            f"![Each job's tuned kernel against naive and against the best peer]({picture})",
            markdown.table(headings, rows, labels=1),
            f"The best tuned variant with a cold cache, from {command(runs)}.{order}\n"
            f"The copy is the limit of a job that is bound by memory.\n{cases.SEPARATE_NOTE}",
        ]
    )
