"""The regions of each family's page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from statistics import geometric_mean

from . import cases, markdown
from .markdown import code, gain, noted, number, text
from .runs import Case, Race, Record, Run
from .tables import (
    BY_ROLE,
    Columns,
    Rows,
    by_variant,
    command,
    having,
    kernel_times,
    of_copy,
    over_peer,
    separate,
    table,
    variants,
)

Regions = dict[str, "str | None"]


def method(runs: list[Run]) -> str:
    lines = [f"With a cold cache, from {command(runs)}:", ""]
    for run in runs:
        device, driver, toolkit = (
            text(run.facts.get(fact, "unknown")) for fact in ("device", "driver", "toolkit")
        )
        lines.append(
            f"- {device}: driver {driver}, {toolkit}, commit `{run.facts['commit_id'][:10]}`"
        )
    return "\n".join(lines)


def mean_gain(run: Run, rows: Rows, peer: str) -> str:
    races = [run.race(case) for case in rows.values()]
    pairs = [(race.time(peer), race.time("vector")) for race in races]
    ratios = [theirs / ours for theirs, ours in pairs if theirs and ours]
    return f"{gain(geometric_mean(ratios))} ({len(ratios)})" if ratios else ""


def against(peer: str, runs: list[Run], rows: list[Case]) -> str:
    lowest = max(run.race(case).precision(peer) for run in runs for case in rows)
    return noted(f"against {code(peer)}", lowest)


def quantized(runs: list[Run]) -> str | None:
    quant = cases.QUANT
    rows = {
        "16 × 14336, 128": quant.but(rows=16),
        "8192 × 14336, 128": quant,
        "65536 × 768, 128": quant.but(rows=65536, cols=768),
        "16 × 14336, a row": quant.but(rows=16, group=0),
        "4096 × 14336, a row": quant.but(rows=4096, group=0),
        "4096 × 2880, 64, gpt-oss's form": quant.but(
            rows=4096, cols=2880, group=64, layout="interleaved"
        ),
    }
    if not (runs := having(runs, rows)):
        return None
    columns = {**by_variant(runs, rows), "of copy": of_copy}
    return table(runs, "rows × cols, group; in µs", rows, columns)


def swiglu(runs: list[Run]) -> Regions:
    def label(case: Case) -> str:
        packed = " `packed`" if case.params["layout"] == "packed" else ""
        return "{rows} × {cols} `{dtype}`".format(**case.params) + packed

    shapes = [cases.SWIGLU.but(rows=rows) for rows in (16, 128, 1024, 8192)] + [
        cases.SWIGLU.but(cols=11008),
        cases.SWIGLU.but(rows=4096, cols=28672),
        cases.SWIGLU.but(rows=65536, cols=768),
        cases.SWIGLU.but(rows=16384, cols=3420, layout="packed"),
        cases.SWIGLU.but(dtype="f32"),
        cases.SWIGLU.but(dtype="f16"),
    ]
    ways = {
        way: {label(case): case.but(op) for case in shapes}
        for way, op in (("forward", "swiglu_fwd"), ("backward", "swiglu_bwd"))
    }
    regions: Regions = {
        way: table(
            runs, f"{way}, rows × cols", rows, {**by_variant(runs, rows), "of copy": of_copy}
        )
        for way, rows in ways.items()
    }
    regions["quant"] = quantized(runs)
    peers = ("compile", "liger")
    means = [
        [way if run is runs[0] else "", text(run.card)]
        + [mean_gain(run, rows, peer) for peer in peers]
        for way, rows in ways.items()
        for run in runs
    ]
    every_case = [case for rows in ways.values() for case in rows.values()]
    headings = ["`vector`", "card", *(against(peer, runs, every_case) for peer in peers)]
    if not any(run.has_python_peers for run in runs):
        return {
            **regions,
            "means": "`make bench PEERS=1` adds [PyTorch and Liger](python.md#the-peers).",
        }
    caption = "The geometric mean of `vector`'s gain, over the cases that both passed (so many):"
    return {**regions, "means": f"{caption}\n\n{markdown.table(headings, means, labels=2)}"}


def metric(variant: str, name: str, style: str) -> Callable[[Race], str]:
    def cell(race: Race) -> str:
        value = race.passed(variant).get("metrics", {}).get(name)
        return "" if value is None else format(value, style)

    return cell


def batches(runs: list[Run]) -> str | None:
    svd = replace(cases.SVD, has_naive=False)
    rows = {
        "4096², 256": svd.but(k=256),
        "14336 × 4096, 128, `bf16`": svd.but(m=14336, k=128, dtype="bf16"),
        "64 of 2048 × 768, 32": svd.but(m=2048, n=768, k=32, batch=64),
        "128 of 512², 16": svd.but(m=512, n=512, k=16, batch=128),
    }
    if not (runs := having(runs, rows)):
        return None
    columns = {**by_variant(runs, rows, unit_us=1000), "against the best peer": over_peer}
    return table(runs, "shape, k; in ms", rows, columns)


def svd(runs: list[Run]) -> Regions:
    shapes = (1024, 1024, 32), (4096, 4096, 64), (14336, 4096, 128)
    rows = {f"{m} × {n}, {k}": cases.SVD.but(m=m, n=n, k=k) for m, n, k in shapes}
    times = {**by_variant(runs, rows, unit_us=1000), "against the best peer": over_peer}
    residuals = {code(name): metric(name, "residual_ratio", ".4f") for name in variants(runs, rows)}
    errors = {
        f"{heading}: {code(variant)}": metric(variant, name, ".1e")
        for heading, name in (("values", "value_error"), ("orthogonality", "orthogonality"))
        for variant in ("f32", "tf32")
    }
    regions = {"times": times, "residuals": residuals, "errors": errors}
    tables = {name: table(runs, "shape, k", rows, columns) for name, columns in regions.items()}
    return {**tables, "batches": batches(runs)}


def tree(runs: list[Run]) -> Regions:
    higgs, histogram = cases.HIGGS, cases.HISTOGRAM
    ops = {
        "`tree_quantize`, `q31`": higgs.but("tree_quantize", values="q31"),
        "`tree_quantize`, `q16`": higgs.but("tree_quantize", values="q16"),
        "`tree_pack`": higgs.but("tree_pack"),
        "`tree_leaf_sums`": higgs.but("tree_leaf_sums", nodes=1),
        "`tree_leaf_sums`, 32 `split` nodes": higgs.but("tree_leaf_sums", nodes=32, order="split"),
        "`tree_partition`": higgs.but("tree_partition", nodes=1),
        "`tree_partition`, 32 `split` nodes": higgs.but("tree_partition", nodes=32, order="split"),
        "`tree_copy`": higgs.but("tree_copy"),
        "`tree_add`, depth 6": higgs.but("tree_add", depth=6),
    }
    rows = {
        "`q31`": histogram,
        "`q31`, `heavy` skew": histogram.but(skew="heavy"),
        "`q31`, 32 `split` nodes": histogram.but(nodes=32, order="split"),
        "`q31`, `layout=column`": histogram.but(layout="column"),
        "`q16`": histogram.but(values="q16"),
        "`f32`": histogram.but(values="f32"),
        "Epsilon, `q31`": cases.EPSILON,
        "Epsilon, `q31`, `layout=column`": cases.EPSILON.but(layout="column"),
    }
    columns = {**by_variant(runs, rows), "of copy": of_copy, **separate("XGBoost")}
    return {
        "ops": table(runs, "op", ops, {**BY_ROLE, "of copy": of_copy}),
        "histogram": f"{table(runs, '`tree_histogram`', rows, columns)}\n\n{cases.SEPARATE_NOTE}",
    }


def tree_training(runs: list[Run]) -> Regions:
    def xgboost(race: Race) -> Record:
        return cases.xgboost_result(race.case, race.run.facts["device"])

    def over_xgboost(race: Race) -> str:
        return gain(xgboost(race)["median_us"] / race.best("tuned")) if xgboost(race) else ""

    def leaves(result: Record) -> str:
        return f"{result['metrics']['leaves']:,}" if result else ""

    rows = {
        f"{rows:,} × {columns:,}, {depth}": cases.ROUND.but(rows=rows, columns=columns, depth=depth)
        for rows, columns in ((11_000_000, 28), (500_000, 2000))
        for depth in (6, 10)
    }
    if not (runs := having(runs, rows)):
        return {"rounds": None, "kernels": None}
    columns: Columns = {
        **by_variant(runs, rows),
        **separate("XGBoost"),
        "against XGBoost": over_xgboost,
        "leaves": lambda race: leaves(race.winner),
        "XGBoost's leaves": lambda race: leaves(xgboost(race)),
    }
    times = table(runs, "rows × columns, depth; in µs", rows, columns)
    return {
        "rounds": f"{times}\n\n{cases.SEPARATE_NOTE}",
        "kernels": kernel_times(runs, rows, "fused"),
    }


def hs(runs: list[Run]) -> Regions:
    def plain(race: Race) -> float:
        return race.run.race(race.case.but(half_select=0)).best("tuned")

    def pulses(race: Race) -> float:
        return race.run.race(cases.pulses_for(race.case)).best("tuned")

    rows = {
        f"{size}², {batch}": cases.UPDATE.but(x_size=size, d_size=size, batch=batch)
        for size, batch in ((512, 1), (512, 64), (512, 1024), (4096, 1), (4096, 16))
    }
    trains = {label: cases.pulses_for(case) for label, case in rows.items()}
    update = {
        **by_variant(runs, rows),
        "of copy": of_copy,
        "best with `half_select=0`": lambda race: number(plain(race)),
    }
    both = {
        "pulses + update": lambda race: number(pulses(race) + race.best("tuned")),
        "with `half_select=0`": lambda race: number(pulses(race) + plain(race)),
        **separate("aihwkit"),
    }
    return {
        "update": table(runs, "`hs_update`: tile, batch", rows, update),
        "pulses": table(runs, "`hs_pulses`: tile, batch", trains, by_variant(runs, trains)),
        "both": f"{table(runs, 'tile, batch', rows, both)}\n\n{cases.SEPARATE_NOTE}",
    }


def replay(runs: list[Run]) -> Regions:
    def row(op: str, batch: int, *shape: int, capacity: int = 1_000_000) -> tuple[str, Case]:
        case = Case(f"replay_{op}", dict(batch=batch, capacity=capacity))
        label = f"{op} {batch:,}" + ("" if capacity == 1_000_000 else f" of {capacity:,}")
        if not shape:
            return label, case
        if op.startswith("sample"):
            case = case.but(steps=1)
        pixels = " `u8`" if shape == atari else ""
        case = case.but(obs_size=shape[0], action_size=shape[1])
        return f"{label}, {shape[0]}{pixels}/{shape[1]}", case

    atari = 28224, 1
    rows = [
        row("append", 256, 17, 6),
        row("append", 4096, 348, 17),
        row("append", 65536, 235, 12),
        row("append", 2048, *atari, capacity=65536),
        row("sample", 256, 17, 6),
        row("sample", 32768, 235, 12),
        row("sample", 1024, *atari, capacity=65536),
        row("prioritize", 256),
        row("prioritize", 32768),
        row("prioritize", 256, capacity=10_000_000),
        row("sample_prioritized", 256, 17, 6),
        row("sample_prioritized", 32768, 17, 6),
        row("sample_prioritized", 256, 17, 6, capacity=10_000_000),
    ]
    columns = {
        "MB": lambda race: number(race.winner["bytes"] / 1e6),
        **BY_ROLE,
        "copy": lambda race: number(race.winner.get("copy_us")),
        "of copy": of_copy,
    }
    launches = " and ".join(
        f"{number(run.facts['launch_us'])} µs on the {text(run.card)}" for run in runs
    )
    times = table(runs, "op, batch, row", dict(rows), columns)
    returns = {
        f"{label}, three steps": case.but(steps=3)
        for label, case in (row("sample", 32768, 235, 12), row("sample_prioritized", 256, 17, 6))
    }
    newer = having(runs, returns)
    return {
        "times": f"{times}\n\nAn empty launch takes {launches}.",
        "returns": table(newer, "op, batch, row", returns, columns) if newer else None,
    }


PAGES = {
    "swiglu": swiglu,
    "svd": svd,
    "tree": tree,
    "tree-training": tree_training,
    "hs": hs,
    "replay": replay,
}
