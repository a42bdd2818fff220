"""Each kernel's time, a launch's energy, and the limit that binds a case."""

import contextlib
import re
import sqlite3

import pytest
from loading import build_fake
from stores import put

from harness import ROOT, SMALL, Kzoo

BENCH = f"bench swiglu_fwd/cpu {SMALL}"
SHAPE = {"registers": 64, "shared_bytes": 3072, "threads": 256, "blocks": 6, "occupancy": 0.5}
KERNELS = {
    "memset": {"position": 0, "launches": 1, "time_us": 1},
    "scan<float, 4>": {"position": 1, "launches": 2, "time_us": 20, **SHAPE},
    "sum": {"position": 2, "launches": 1, "time_us": 4, **SHAPE},
}


@pytest.fixture(scope="module")
def fakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fakes")
    build_fake("cupti.c", folder / "libcupti.so.13")
    build_fake("nvml.c", folder / "libnvidia-ml.so.1")
    return folder


@pytest.fixture
def traced(kzoo, fakes):
    """tests/programs/traced_kzoo.c says what its launches hold."""
    program = Kzoo(kzoo.program.parent / "programs/traced_kzoo", kzoo.folder, hide_gpus=True)
    program.env["LD_LIBRARY_PATH"] = str(fakes)
    return program


def log(traced):
    file = traced.folder / "cupti.log"
    return file.read_text().split() if file.exists() else []


# ---- Kernels ----


def test_kernels_are_stored_and_the_timed_samples_never_meet_cupti(traced):
    results = traced.json(f"{BENCH} alpha=1,2")
    assert [(r["kernels"], r["kernel_us"]) for r in results] == [(KERNELS, 25)] * 2
    assert log(traced) == ["attach", "detach"] * 2
    assert traced.sql("SELECT max(time_us) < 1e6 AS ok FROM result_samples") == [{"ok": 1}]
    rows = traced.sql("SELECT * FROM result_kernels WHERE result_id = 2 ORDER BY position")
    empty = dict.fromkeys(SHAPE) | {"result_id": 2}
    assert rows == [empty | {"name": name} | figures for name, figures in KERNELS.items()]


def test_kernels_are_listed_on_request(traced):
    assert "scan" not in traced.run(BENCH).stdout
    table = traced.run(f"{BENCH} --kernels").stdout
    assert re.search(r"us +share +launches +registers +shared +threads +blocks +occupancy", table)
    assert re.search(r" 1.000 +4% +1( +-){5} +memset\n", table)
    assert re.search(r" 20.00 +80% +2 +64 +3072 +256 +6 +50% +scan<float, 4>\n", table)


def test_a_check_and_a_profile_leave_cupti_alone(traced):
    for command in ("check", "profile"):
        assert traced.one(f"{command} swiglu_fwd/cpu {SMALL}")["kernels"] is None
    assert log(traced) == []


@pytest.mark.parametrize(
    ("setting", "reason", "calls"),
    [
        ("KZOO_CUPTI=0", "KZOO_CUPTI is 0", []),
        ("KZOO_CUPTI=./absent.so", "absent.so", []),
        ("CUDA_INJECTION64_PATH=tool.so", "a profiler or a sanitizer is watching", []),
        ("CUPTI=old", "older than that of CUDA 12.6", []),
        ("CUPTI=taken", "PyTorch's profiler", []),
        ("CUPTI=forbidden", "cannot trace this GPU (error 35)", ["attach", "detach"] * 2),
        ("CUPTI=lossy", "lost some of its records", ["attach", "detach"] * 2),
        ("CUPTI=crashing", "crashed or hung while CUPTI traced it", ["attach"]),
    ],
)
def test_without_cupti_there_is_still_a_time(traced, setting, reason, calls):
    traced.env.update([setting.split("=")])
    assert traced.run(f"{BENCH} alpha=1,2 --kernels").stderr.count(reason) == 1
    rows = traced.sql("SELECT status, median_us < 1e6 AS timed, kernel_us, kernels FROM results")
    assert [tuple(row.values()) for row in rows] == [("pass", 1, None, None)] * 2
    assert log(traced) == calls


def test_the_cpu_says_what_it_lacks_only_when_asked(kzoo):
    assert "kernels" not in kzoo.run(BENCH).stderr
    notices = kzoo.run(f"{BENCH} --kernels --energy").stderr
    assert "only a GPU has kernels" in notices and "only a GPU has an energy counter" in notices


# ---- Energy ----


def test_energy_is_measured_on_request(traced):
    assert traced.one(BENCH)["energy_j"] is None
    table = traced.run(f"{BENCH} --energy").stdout
    assert re.search(r"The idle card draws [\d.]+ W", table)
    assert re.search(r" [\d.]+ [um]J at \d+ W", table)
    (row,) = traced.sql("SELECT * FROM results WHERE result_id = 2")
    assert [row["idle_power_w"], row["loop_power_w"]] == pytest.approx([200, 200], rel=0.4)
    assert 1e-8 < row["energy_j"] / 200 < 1e-3, "the seconds of a launch"


@pytest.mark.parametrize(
    ("state", "reason"), [("missing", "no energy counter"), ("stuck", "still")]
)
def test_a_card_with_no_counter_has_no_energy(traced, state, reason):
    traced.env["COUNTER"] = state
    assert reason in traced.run(f"{BENCH} --energy").stderr
    assert traced.sql("SELECT energy_j FROM results WHERE median_us > 0") == [{"energy_j": None}]


# ---- The limit ----


def test_a_case_that_is_bound_by_arithmetic_is_judged_by_it(shipped):
    table = shipped.run("bench svd/cpu m=256 n=256 k=32 iters=16").stdout
    (row,) = shipped.sql("SELECT * FROM results")
    assert row["arithmetic"] == "fp32" and row["arithmetic_us"] > row["copy_us"]
    assert row["arithmetic_us"] == pytest.approx(row["flops"] / row["fp32_gflops"] / 1e3, rel=1e-4)
    assert re.search(r"TFLOP/s +of limit", table) and ", fp32 arithmetic " in table
    rate, share = map(float, re.search(r"(\S+) +([\d.]+)% ", table.split("\nsvd")[1]).groups())
    assert rate == pytest.approx(row["flops"] / row["median_us"] / 1e6, rel=0.06)
    assert share == pytest.approx(100 * row["arithmetic_us"] / row["median_us"], abs=0.1)


# ---- Storage ----


@pytest.mark.parametrize("way", ["merge", "jsonl", "csv", "lines"])
def test_kernels_travel(traced, way):
    line = traced.run(f"{BENCH} --json").stdout
    if way == "merge":
        traced.run("merge --db copy.db", traced.db)
    else:
        text = line if way == "lines" else traced.run(f"export --format {way}").stdout
        traced.run("import --db copy.db", put(traced, text))
    for sql in (
        "SELECT * FROM result_kernels ORDER BY position",
        "SELECT kernel_us, arithmetic, arithmetic_us FROM results",
    ):
        assert traced.sql(sql, db=traced.folder / "copy.db") == traced.sql(sql) != []


def test_another_tools_count_of_kernels_is_left_out(kzoo):
    text = "started_at,device,op,variant,median_us,kernels\n2025-01-01,A100,gemm,a,1.5,3\n"
    assert "left out" in kzoo.run("import", put(kzoo, text)).stderr
    assert kzoo.sql("SELECT median_us, kernels FROM results") == [
        {"median_us": 1.5, "kernels": None}
    ]


def test_a_file_of_format_2_gains_empty_columns(kzoo):
    with contextlib.closing(sqlite3.connect(kzoo.db)) as connection:
        connection.executescript((ROOT / "tests/formats/1/database.sql").read_text())
        connection.executescript((ROOT / "results/schema/002_revisions.sql").read_text())
        connection.executescript("UPDATE result SET precision = 'tf32'; PRAGMA user_version = 2")
    before = kzoo.sql("SELECT * FROM results ORDER BY result_id")
    kzoo.run(f"check tree_copy/cpu --db {kzoo.db} rows=1")
    for was, now in zip(before, kzoo.sql("SELECT * FROM results ORDER BY result_id")):
        assert "kernels" in now and list(now)[: len(was)] == list(was)
        assert now == dict.fromkeys(now) | was | {"params": now["params"]}


# ---- On a GPU ----


@pytest.mark.gpu
def test_a_gpus_kernel_is_shorter_than_its_launch(gpu):
    result = gpu.one("bench swiglu_fwd/vector rows=16")
    if result["kernels"] is None:
        pytest.skip("needs CUPTI")
    ((name, kernel),) = result["kernels"].items()
    assert "kzoo" not in name and kernel["registers"] == result["registers"]
    assert 0.5 < kernel["time_us"] == result["kernel_us"] < result["median_us"]
    assert kernel["launches"] == 1 and 0 < kernel["occupancy"] <= 1
    assert result["fp16_gflops"] > result["fp32_gflops"]
    assert (result["fp8_gflops"] is not None) == (result["capability"] >= 89)
