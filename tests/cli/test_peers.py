"""The peers written in Python. Without PyTorch, only their absence is tested."""

import subprocess

import pytest
from loading import PYTHON, has_module, needs, write

from harness import ROOT

DRAWS = "capacity=99 size=60,99 batch=99 step=1,5e9 steps=1,3 envs=7 episode=5"
GPT_OSS = "layout=interleaved alpha=1.702 limit=7 plus_one=1"
EVERY_OPTION = f"{GPT_OSS} group=64 transposed=1 pow2=1 scale_limit=0.1"


def passed(kzoo, line, file):
    rows = kzoo.json(f"check {line} --timeout 600 --load", ROOT / "peers" / file)
    return {(row["op"], row["variant"]) for row in rows if row["status"] == "pass"}


def test_without_pytorch_one_line_says_so(shipped):
    bare = write(shipped.folder, "python", f'#!/bin/sh\nPYTHONPATH= exec {PYTHON} -S "$@"\n')
    bare.chmod(0o755)
    for python in (bare, "./absent"):
        shipped.env["KZOO_PYTHON"] = str(python)
        done = shipped.run("check swiglu_fwd rows=1 cols=1 --device cpu --load peers")
        assert "PyTorch" in done.stderr and len(done.stderr.splitlines()) == 1
        assert "1 passed" in done.stdout


@needs("torch")
def test_the_peers_are_listed(shipped):
    rows = shipped.json("list --load peers")
    names = {row["variant"] for row in rows if row["role"] == "peer"}
    assert {"eager", "compile", "svd_lowrank", "indexing"} <= names
    assert ("triton" in names) == has_module("triton")
    assert ("liger" in names) == has_module("liger_kernel")
    assert ("torchrl" in names) == has_module("torchrl")
    assert ("helion" in names) == has_module("helion")


@needs("torch")
@pytest.mark.parametrize(
    ("file", "line", "ops"),
    [
        ("swiglu_eager.py", "*/eager", 2),
        ("swiglu_compile.py", "*wd/compile rows=9 cols=515 layout=packed values=hard", 2),
        ("swiglu_compile.py", f"*/compile rows=40 cols=200 values=hard {EVERY_OPTION}", 3),
        ("svd_lowrank.py", "*/svd_lowrank", 1),
        ("replay_indexing.py", "replay_append/indexing", 1),
        ("replay_indexing.py", f"replay_sample/indexing {DRAWS}", 1),
    ],
)
def test_a_peer_passes_on_the_cpu(shipped, file, line, ops):
    assert len(passed(shipped, line, file)) == ops


@needs("torch", "torchrl")
def test_torchrl_is_verified_where_it_meets_the_contract(shipped):
    line = "replay/torchrl capacity=999 size=500,999 batch=99"
    assert len(passed(shipped, line, "replay_torchrl.py")) == 2


@needs("torch", "torchrl")
def test_torchrls_own_samplers_are_timed_as_unverified(shipped):
    if subprocess.run([PYTHON, "-c", "import torchrl._torchrl"], check=False).returncode:
        pytest.skip("TorchRL's sum tree was built for another PyTorch")
    script = [PYTHON, ROOT / "mk/measure/torchrl_replay.py", "cpu", "--capacity", "999"]
    times = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    shipped.run("import", write(shipped.folder, "times.csv", times))
    rows = shipped.sql("SELECT status, median_us > 0 FROM results")
    assert rows == [("unverified", 1)] * 6


DECLINES = """
import torch._dynamo.exc, torch._inductor.compile_fx

def decline(*arguments, **settings):
    raise torch._dynamo.exc.SkipFrame("BF16 is not supported")

torch._inductor.compile_fx.compile_fx = decline
exec(open("%s/peers/swiglu_compile.py").read())
"""


@needs("torch")
def test_the_compile_peer_never_times_eager_code(shipped):
    write(shipped.folder, "declines.py", DECLINES % ROOT)
    rows = shipped.json("bench */compile swiglu_fwd/cpu rows=1 cols=128 --load declines.py")
    found = [(row["status"], row["median_us"]) for row in rows if row["variant"] == "compile"]
    assert found == [("skip", None)] * 3


@needs("torch")
def test_eager_pytorch_has_a_time_in_16_bits(shipped):
    line = "bench */eager rows=4 cols=1000 dtype=f16,bf16 values=typical,hard --load"
    rows = shipped.json(line, ROOT / "peers/swiglu_eager.py")
    assert len(rows) == 8
    assert all(row["status"] == "pass" and row["median_us"] > 0 for row in rows)


@needs("torch", "triton", "numpy")
def test_the_triton_peer_passes_in_the_interpreter(shipped):
    shipped.env["TRITON_INTERPRET"] = "1"
    axes = "rows=0,3 cols=1030 layout=split,packed,interleaved values=hard dtype=f32,f16"
    forms = "alpha=1,1.702 limit=0,7 plus_one=0,1"
    assert len(passed(shipped, f"*/triton {axes} {forms}", "swiglu_triton.py")) == 2


@pytest.mark.gpu
@needs("torch", "triton")
@pytest.mark.parametrize(
    "line",
    [
        "swiglu rows=1k dtype=f32,bf16",
        f"swiglu rows=1k cols=2880 {EVERY_OPTION}",
        "svd m=1k n=1k",
        "replay_append replay_sample capacity=64k batch=4k",
    ],
)
def test_the_peers_are_timed_on_a_gpu(gpu, line):
    rows = gpu.json(f"bench {line} --timeout 600 --load peers")
    ours = {(row["op"], row["variant"]) for row in gpu.json("list")}
    timed = [r for r in rows if r["median_us"] and (r["op"], r["variant"]) not in ours]
    assert timed and all(row["gated"] == (row["op"] != "svd") for row in timed)
