"""Running kzoo as a user does, in a scratch folder."""

import contextlib
import copy
import functools
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("KZOO_BUILD", "build")
BUILDS = {"plain": BUILD, "sanitized": BUILD / "sanitize"}
SMALL = "rows=4 cols=50 dtype=f32"
SANITIZER_EXIT = 99


@functools.cache
def gpu_count():
    listed = subprocess.run(
        [BUILD / "kzoo", "devices", "--json"], capture_output=True, text=True, check=True
    )
    return len(listed.stdout.splitlines()) - 1


@functools.cache
def has_cuda():
    command = [BUILD / "kzoo", "list", "--json"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True)
    return any(json.loads(row)["variant"] == "naive" for row in listed.stdout.splitlines())


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Kzoo:
    def __init__(self, program, folder, hide_gpus):
        self.program = program
        self.folder = folder
        self.db = folder / "results.db"
        self.env = {
            **os.environ,
            "KZOO_DB": str(self.db),
            "KZOO_CACHE": str(folder / "cache"),
            "KZOO_PYTHON": os.environ.get("KZOO_PYTHON") or sys.executable,
            "OMP_WAIT_POLICY": "passive",  # spinning threads crawl on a busy machine
            "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}",
        }
        if hide_gpus:
            self.env["CUDA_VISIBLE_DEVICES"] = ""
            # torch.compile would start a pool of Pythons, and build a probe for each kind of SIMD.
            self.env.update(TORCHINDUCTOR_COMPILE_THREADS="1", TORCHINDUCTOR_VEC_ISA_OK="0")

    def start(self, line, *words, **options):
        """The line is split as a shell would; further words are passed as they are."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [self.program, *shlex.split(line), *words]
        return subprocess.Popen(
            command, cwd=self.folder, env=self.env, text=True, errors="replace", **options
        )

    def run(self, line, *words, status=0, **options):
        process = self.start(line, *words, **options)
        try:
            out, err = process.communicate(timeout=900)  # against a hang; some take minutes
        finally:
            process.kill()
        assert "Sanitizer" not in err and "runtime error" not in err, err
        assert process.returncode == status, f"{out[-4000:]}\n{err[-4000:]}"
        return subprocess.CompletedProcess(line, status, out, err)

    def run_unprivileged(self, line, *words, status=0):
        """Files' modes hold, even for root."""
        if os.geteuid() != 0:
            return self.run(line, *words, status=status)
        if not shutil.which("setpriv"):
            raise unittest.SkipTest("root writes anywhere")
        held = copy.copy(self)
        held.program = "setpriv"
        words = [self.program, *shlex.split(line), *words]
        return held.run("--bounding-set=-dac_override", *words, status=status)

    def json(self, line, *words, status=0):
        printed = self.run(line, *words, "--json", status=status).stdout
        return [json.loads(row) for row in printed.splitlines()]

    def one(self, line, *words, status=0):
        (result,) = self.json(line, *words, status=status)
        return result

    def by_variant(self, line, status=0):
        return {result["variant"]: result for result in self.json(line, status=status)}

    def sql(self, statement, *values, db=None):
        with contextlib.closing(sqlite3.connect(db or self.db)) as connection, connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(statement, values)]
