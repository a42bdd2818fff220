"""Simulated histories, written straight into a kzoo database.

Run as a program, it writes a year of nights: histories.py FILE.db [NIGHTS]
"""

import datetime
import hashlib
import json
import random
import sqlite3
import subprocess
import sys
import uuid

from harness import BUILD, ROOT

SCHEMA = ROOT / "results" / "schema"
FIRST_NIGHT = datetime.datetime(2025, 1, 1, 2, 0)
H200 = {"device": "NVIDIA H200", "device_uuid": "GPU-aaaa0000"}
OF_REVISION = ("repository", "committed_at", "commit_subject", "commit_depth")


def commit(night):
    return hashlib.sha1(str(night).encode()).hexdigest()


def started_at(night):
    """A fraction of a night is a later run of that night."""
    when = FIRST_NIGHT + datetime.timedelta(days=night)
    return when.isoformat(timespec="milliseconds") + "Z"


def noisy(rng, level, noise=0.01, outliers=0.02):
    """Gaussian noise, and now and then an outlier of +5 to +50%."""
    time = level * (1 + rng.gauss(0, noise))
    return time * rng.uniform(1.05, 1.5) if rng.random() < outliers else time


def stretches(rng, *levels, **noise):
    """The times of (runs, level) stretches, end to end."""
    return [noisy(rng, level, **noise) for runs, level in levels for _ in range(runs)]


def simulate(scenario, series):
    """How often the C code is right, by tests/programs/simulate_histories.c."""
    command = [BUILD / "programs" / "simulate_histories", scenario, str(series)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


class History:
    """A context manager. Keyword arguments are columns of the tables `run` and `result`.

    A result has its run's commit, unless it is given a `revision` or a column of OF_REVISION.
    """

    def __init__(self, path):
        self.sql = sqlite3.connect(path)
        self.sql.execute("PRAGMA synchronous = OFF")
        if not self.sql.execute("PRAGMA user_version").fetchone()[0]:
            scripts = sorted(SCHEMA.glob("*.sql"))
            for script in scripts:
                self.sql.executescript(script.read_text())
            self.sql.execute(f"PRAGMA application_id = {int.from_bytes(b'kzoo', 'big')}")
            self.sql.execute(f"PRAGMA user_version = {len(scripts)}")
        self.run_columns = {row[1] for row in self.sql.execute("PRAGMA table_info(run)")}
        self.runs = {}
        self.points = {}
        self.revisions = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sql.commit()
        self.sql.close()

    def insert(self, table, row):
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.sql.execute(statement, list(row.values())).lastrowid

    def run(self, night, **columns):
        """The run with these columns, which is added if it is new."""
        key = (night, *sorted(columns.items()))
        if key not in self.runs:
            row = {
                "uuid": str(uuid.uuid4()),
                "started_at": started_at(night),
                "finished_at": started_at(night + 0.001),
                "command": "bench",
                "commit_id": commit(int(night)),
                "host": "node1",
                "label": "nightly",
                "driver": "570.86",
                "toolkit": "CUDA 12.8",
                "timer_version": 1,
                "generator_version": 1,
                **H200,
                **columns,
            }
            self.runs[key] = self.insert("run", row)
        return self.runs[key]

    def point(self, op, params):
        key = (op, *params.items())
        if key not in self.points:
            text = json.dumps(params, sort_keys=True, separators=(",", ":"))
            self.points[key] = self.insert("point", {"op": op, "params": text})
        return self.points[key]

    def revision(self, commit_id, **columns):
        key = (commit_id, *sorted(columns.items()))
        if key not in self.revisions:
            self.revisions[key] = self.insert("revision", {"commit_id": commit_id, **columns})
        return self.revisions[key]

    def result(self, run, time, op="scale", params=None, **columns):
        """With a time of None, give a status."""
        row = {"run": run, "point": self.point(op, {"n": 1024} if params is None else params)}
        row |= {"variant": "vector", "role": "tuned", "knobs": "{}", "seed": 1, "status": "pass"}
        if time is not None:
            row |= {"mode": "cold", "median_us": time, "samples": 50}
            row |= {"ci_low_us": time * 0.997, "ci_high_us": time * 1.003}
        return self.insert("result", row | columns)

    def add(self, night, time, **columns):
        of_run = {name: columns.pop(name) for name in list(columns) if name in self.run_columns}
        of_revision = {name: columns.pop(name) for name in OF_REVISION if name in columns}
        if of_revision:
            commit_id = of_run.get("commit_id", commit(int(night)))
            columns["revision"] = self.revision(commit_id, **of_revision)
        return self.result(self.run(night, **of_run), time, **columns)

    def series(self, times, first_night=0, **columns):
        """One time a night."""
        for night, time in enumerate(times):
            self.add(first_night + night, time, **columns)


# device, card, copy GB/s, FP32 GFLOP/s
CARDS = [
    ("NVIDIA H200", "GPU-aaaa0000", 4290, 60000),
    ("NVIDIA H200", "GPU-bbbb1111", 4270, 59500),
    ("NVIDIA A100-SXM4-80GB", "GPU-cccc2222", 1780, 19000),
    ("NVIDIA L4", "GPU-dddd3333", 250, 28000),
]
# variant, role, time over the copy's
VARIANTS = [("naive", "naive", 6), ("vector", "tuned", 1.1), ("shared", "tuned", 1.6)]
VARIANTS += [("cub", "peer", 1.3)]
OPS = [f"op{number:02}" for number in range(11)]
SIZES = [2**power for power in range(20, 28)]
# op, variant, where in the history it starts, where it is undone, ratio
SLOWDOWNS = [
    ("op01", "vector", 0.5, None, 1.12),
    ("op04", "shared", 0.9, None, 1.06),
    ("op07", "vector", 0.3, 0.4, 1.2),
]


def year(path, nights=365, seed=1):
    """Four cards with 352 series each: 513,920 results in 365 nights. Two slowdowns stand."""
    rng = random.Random(seed)
    with History(path) as history:
        for night in range(nights):
            slowed = {
                (op, variant): ratio
                for op, variant, start, end, ratio in SLOWDOWNS
                if int(start * nights) <= night < int((end or 1) * nights)
            }
            for number, (device, card, gbps, gflops) in enumerate(CARDS):
                ceilings = {"copy_gbps": gbps, "fp32_gflops": gflops, "tf32_gflops": 6 * gflops}
                run = history.run(
                    night + number / 100, device=device, device_uuid=card, launch_us=2.7, **ceilings
                )
                write_run(history, rng, run, gbps, slowed)


def write_run(history, rng, run, gbps, slowed):
    rows = []
    for number, op in enumerate(OPS):
        for n in SIZES:
            point, traffic = history.point(op, {"n": n}), 32 * n
            copy_us = 2.7 + traffic / gbps / 1000
            for variant, role, factor in VARIANTS:
                ratio = slowed.get((op, variant), 1)
                time = round(noisy(rng, copy_us * factor * ratio), 3)
                source, registers = ("1" * 16, 32) if ratio == 1 else ("2" * 16, 48)
                times = (time, time * 0.997, time * 1.003, copy_us)
                cost = (traffic, n << number, source, registers)
                rows.append((run, point, variant, role, *times, *cost))
    history.sql.executemany(
        "INSERT INTO result (run, point, variant, role, median_us, ci_low_us, ci_high_us, copy_us,"
        " bytes, flops, source_hash, registers, knobs, seed, status, mode, samples, error_ratio,"
        " metrics, gated, spill_bytes, sm_clock_mhz, other_processes, disturbed)"
        f" VALUES ({'?, ' * 12} '{{}}', 1, 'pass', 'cold', 50, 0.4, '{{}}', 1, 0, 1980, 0, 0)",
        rows,
    )


if __name__ == "__main__":
    year(sys.argv[1], *map(int, sys.argv[2:]))
