"""Which series an imported benchmark lands in."""

import json
import random

import pytest
from foreign import IMPORTED_BY_FORMAT_1, benchmark, google, nvbench, registered_twice
from stores import contents, put, view

from harness import ROOT

SERIES = "op, variant, params, knobs"
NAMES = {
    "k/64": ("k", "default", {"arg0": 64}, {}),
    "k/64/real_time": ("k", "default", {"arg0": 64}, {"timer": "real_time"}),
    "k/64/manual_time": ("k", "default", {"arg0": 64}, {"timer": "manual_time"}),
    "k/64/process_time": ("k", "default", {"arg0": 64}, {"timer": "process_time"}),
    "k/process_time/real_time/threads:2": (
        ("k", "default", {"threads": 2}, {"timer": "process_time/real_time"})
    ),
    "k/real_time/64": ("k", "real_time", {"arg0": 64}, {}),
    "k/32/min_time:0.500/min_warmup_time:0.100": ("k", "default", {"arg0": 32}, {}),
    "k/min_time:5": ("k", "default", {"min_time": 5}, {}),
    "k/iterations:10": ("k", "default", {"iterations": 10}, {}),
    "k/repeats:1": ("k", "default", {"repeats": 1}, {}),
    "k/repeats:4/n:2": ("k", "default", {"n": 2, "repeats": 4}, {}),
    "k/arg1:5/6": ("k", "default", {"arg1": 5, "arg2": 6}, {}),
    "t<int, 1<<4>/8": ("t<int, 1<<4>", "default", {"arg0": 8}, {}),
    "t<8/2, 1<2>/8": ("t<8/2, 1<2>", "default", {"arg0": 8}, {}),
    "t<N<M>/8": ("t<N<M>", "default", {"arg0": 8}, {}),
    "t<(8>>1)/2>/8": ("t<(8>>1)/2>", "default", {"arg0": 8}, {}),
    "t<a::b<6/3>>/f<c::d>/n:8": ("t<a::b<6/3>>", "f<c::d>", {"n": 8}, {}),
    "operator</8": ("operator<", "default", {"arg0": 8}, {}),
}


def series(kzoo):
    return [(op, v, json.loads(p), json.loads(k)) for op, v, p, k in view(kzoo, SERIES)]


def test_a_name_has_one_series_alone_and_among_others(kzoo):
    alone = [put(kzoo, google([name], day=2), f"{n}.json") for n, name in enumerate(NAMES)]
    kzoo.run("import", put(kzoo, google(NAMES)), *alone)
    assert series(kzoo) == 2 * list(NAMES.values())


def test_a_plain_name_keeps_its_series_beside_one_with_settings(kzoo):
    kzoo.run("import", put(kzoo, google(["k/repeats:3", "k", "k/min_time:2.000"], repetitions=3)))
    assert [knobs for *_, knobs in series(kzoo)] == [
        {"name": "k/repeats:3"},
        {},
        {"name": "k/min_time:2.000"},
    ]


def test_a_name_that_was_registered_twice_is_two_series(kzoo):
    kzoo.run("import", put(kzoo, registered_twice()))
    assert view(kzoo, "knobs, median_us") == [("{}", 1.5), ('{"occurrence":2}', 3)]


@pytest.mark.parametrize("option", ["", "--op k"])
def test_different_names_never_share_a_series(kzoo, option):
    rng = random.Random(option)
    functions = ["k", "f", "k<1<<4>", "k<8/2>", "k<", "k(", "default"]
    parts = "8|08|-8|arg0:8|arg1:8|n:8|n:9|:8|f|default||>|)|a::b|threads:2|real_time|manual_time"
    parts += "|process_time|min_time:0.100|min_time:2.000|min_warmup_time:1.000|iterations:3"
    parts += "|repeats:2|repeats:3"
    names = {
        "/".join([rng.choice(functions), *rng.choices(parts.split("|"), k=rng.randrange(5))])
        for _ in range(2000)
    }
    kzoo.run(f"import {option}", put(kzoo, google(sorted(names), repetitions=3)))
    assert len(set(view(kzoo, SERIES))) == len(names)


def test_nvbench_programs_that_use_the_same_names_stay_apart(kzoo):
    for program in (
        "a/reduce",
        "b/scan",
        "c/reduce",
        "cub.bench.keys.base",
        "cub.bench.pairs.base",
    ):
        document = nvbench(program, benchmark("base", 1), benchmark("small", len(program)))
        kzoo.run("import --started-at 2025-01-01", put(kzoo, document))
    assert set(view(kzoo, "op, variant")) == {
        *[(op, "default") for op in ("reduce", "scan", "small")],
        *[(f"cub.bench.{op}.base", v) for op in ("keys", "pairs") for v in ("default", "small")],
    }


def test_op_keeps_a_files_benchmarks_apart(kzoo):
    names = ("base", "small", "sort", "small")
    document = nvbench("bench", *(benchmark(name, 1) for name in names))
    kzoo.run("import --op sort", put(kzoo, document))
    assert view(kzoo, "op, variant, knobs") == [
        ("sort", "default", "{}"),
        ("sort", "small", "{}"),
        ("sort", "default", '{"occurrence":2}'),
        ("sort", "small", '{"occurrence":2}'),
    ]


def test_op_supplies_or_replaces_the_one_op_of_a_table(kzoo):
    rest = "--op gemm --device L4 --started-at 2025-01-01"
    kzoo.run(f"import {rest}", put(kzoo, "variant,median_us\na,1\n"))
    kzoo.run(f"import {rest}", put(kzoo, "op,variant,median_us\nx,b,1\nx,c,1\n"))
    done = kzoo.run(f"import {rest}", put(kzoo, "op,variant,median_us\nx,d,1\ny,d,2\n"), status=2)
    assert "line 3: --op would merge 'y'" in done.stderr
    assert view(kzoo, "op, variant") == [("gemm", "a"), ("gemm", "b"), ("gemm", "c")]


@pytest.mark.parametrize("device", [0, -1, 32767])
def test_cpu_only_results_are_the_cpus(kzoo, device):
    host = [benchmark("parse", 2, device, True), benchmark("off", None, device, True)]
    mixed = put(kzoo, nvbench("p", benchmark("copy", 1), *host), "mixed")
    alone = put(kzoo, nvbench("p", *host, has_gpu=False), "alone")
    kzoo.run("import --started-at 2025-01-01", mixed)
    kzoo.run("import --started-at 2025-01-02", alone)
    kzoo.run("import --started-at 2025-01-03 --device X", mixed)
    kzoo.run("import --started-at 2025-01-04 --device X", alone)
    assert view(kzoo, "device, capability") == [
        *[("NVIDIA L4", 89), *4 * [("CPU", None)]],
        *[("X", 89), *2 * [("CPU", None)], *2 * [("X", None)]],
    ]


def test_importing_again_what_format_1_imported_adds_nothing(kzoo):
    files = [put(kzoo, text, f"{n}.json") for n, text in enumerate(IMPORTED_BY_FORMAT_1)]
    kzoo.run("import", ROOT / "tests/formats/1/imported.jsonl")
    before = contents(kzoo.db)
    assert [row["results_known"] for row in kzoo.json("import", *files)] == [5, 2, 2, 2, 1, 2]
    assert contents(kzoo.db) == before
    assert kzoo.one("import --op scan", files[2])["results_added"] == 2


def test_equal_times_in_one_run_are_not_taken_for_format_1s(kzoo):
    files = [put(kzoo, google([name]), f"{n}.json") for n, name in enumerate(["k", "k/real_time"])]
    kzoo.run("import", *files)
    assert view(kzoo, "knobs") == [("{}",), ('{"timer":"real_time"}',)]
