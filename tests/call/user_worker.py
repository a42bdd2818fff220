"""The worker's life, and what the calling process keeps. Each new worker costs seconds."""

import contextlib
import importlib
import os
import signal
import threading
import time
from pathlib import Path

import kzoo
import pytest
import torch
from common import randn, wrong


def children():
    parent = str(os.getpid())
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = stat.read_text().rpartition(") ")
            if rest.split()[1] == parent and name.endswith("kzoo-worker"):
                found.append(stat.parent.name)
    return found


def passes():
    return kzoo.check(torch.sin, torch.sin, randn(5))


def test_one_worker_serves_every_thread_and_outlives_a_fork(tmp_path, monkeypatch):
    def state():
        files = sorted(os.listdir("/proc/self/fd"))
        streams = [os.fstat(stream).st_ino for stream in range(3)]
        return children(), torch.get_num_threads(), signal.getsignal(signal.SIGINT), streams, files

    threads = torch.get_num_threads()
    torch.set_num_threads(threads + 1)
    passes()
    before, random = state(), torch.get_rng_state()
    x = torch.ones(3)
    results = []
    thread = threading.Thread(target=lambda: results.append(kzoo.check(torch.neg, torch.neg, x)))
    thread.start()
    thread.join()
    assert results[0] and torch.equal(random, torch.get_rng_state())
    child = os.fork()
    if child == 0:
        from kzoo.call import session

        session.close()  # as its exit would
        os._exit(any("kzoo-payload" in str(fd.resolve()) for fd in Path("/proc/self/fd").iterdir()))
    assert os.waitpid(child, 0)[1] == 0
    monkeypatch.chdir(tmp_path)
    assert kzoo.check(lambda x: x * (Path.cwd() == tmp_path), torch.clone, x)
    assert passes() and state() == before and len(before[0]) == 1
    assert torch.get_num_threads() == threads + 1
    torch.set_num_threads(threads)


LIBRARY = """
import torch
library = torch.library.Library("old", "DEF")
library.define("twice(Tensor x) -> Tensor")
library.impl("twice", lambda x: x * 2, "CompositeExplicitAutograd")
def kernel(x):
    return torch.ops.old.twice(x)
"""


def test_a_worker_that_has_registered_an_operator_is_not_used_again(tmp_path, monkeypatch):
    (tmp_path / "registering.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    assert kzoo.check(importlib.import_module("registering").kernel, lambda x: x + x, randn(5))
    assert children() == []


def test_a_crash_is_wrong_and_a_new_worker_times_the_reference():
    with pytest.raises(kzoo.Wrong, match=r"crash: (?s:.*)signal 9") as caught:
        kzoo.bench(lambda x: os.kill(os.getpid(), signal.SIGKILL), torch.sin, randn(5))
    assert caught.value.result.reference.median_us > 0


def test_a_new_variable_reaches_the_worker_and_ctrl_c_ends_a_call(monkeypatch):
    monkeypatch.setenv("CALLER", str(os.getpid()))

    def kernel(x):
        os.kill(int(os.environ["CALLER"]), signal.SIGINT)
        time.sleep(600)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        kzoo.check(kernel, torch.sin, randn(5), timeout=600)
    signal.signal(signal.SIGINT, handler)
    assert children() == []


def test_a_hang_is_wrong():
    result = wrong("within 0.5 s", lambda x: time.sleep(600), torch.sin, randn(5), timeout=0.5)
    assert result.status == "timeout" and children() == []
