"""A variant in Python cannot move its work outside the clock."""

import statistics
import textwrap

import pytest
from hosting import SPINNER, assert_failed, results, script
from loading import build_plugin, needs, write

from harness import SMALL

pytestmark = needs("numpy")


# The work sleeps, so a time that holds it has a floor on any machine.
WORK_US = 2000
WORK = f"""
import collections, concurrent.futures, ctypes, functools, signal, threading, types, weakref
def work(t):
    time.sleep({WORK_US / 1e6})
    return right(t)
def fill(t):
    t.c[...] = work(t)
def blank(t):
    return np.zeros(t.c.shape, "f4")
"""


def judge(kzoo, text, names, status, axes=SMALL):
    script(kzoo, WORK + textwrap.dedent(text))
    patterns = " ".join(f"swiglu_fwd/{name}" for name in names)
    return results(kzoo, f"bench {patterns} {axes} --mode hot", status=status)


def assert_charged(result):
    assert result["status"] == "pass" and result["median_us"] >= WORK_US, result


def test_what_is_lazy_is_evaluated_inside_the_clock_or_never(hosted):
    text = """
        class Lazy(collections.abc.Mapping):
            def __init__(self, t): self.t = t
            def __getitem__(self, name): return work(self.t)
            def __iter__(self): return iter("c")
            def __len__(self): return 1
        @forward
        def mapping(t): return Lazy(t)
        @forward
        def key(t):
            out = blank(t)
            class Name(str):
                def __hash__(self):
                    out[...] = work(t)
                    return hash("c")
            return types.MappingProxyType(type("Items", (dict,), {
                "items": lambda self: [(Name("c"), out)]})())
        @forward
        def generator(t): yield fill(t)
        @forward
        def subclass(t):
            class Late(np.ndarray):
                @property
                def shape(self):
                    np.asarray(self)[...] = work(t)
                    return super().shape
            return {"c": blank(t).view(Late)}
        @forward
        def redirects(t):
            class Target(np.ndarray):
                def __setitem__(self, where, value): fill(t)
            t.buffers["c"] = t.c.view(Target)
            return {"c": blank(t)}
    """
    reasons = {"generator": "returned a generator", "subclass": "c[", "redirects": "c["}
    found = judge(hosted, text, ["mapping", "key", *reasons], status=1)
    assert_charged(found["mapping"])
    assert_charged(found["key"])
    for name, reason in reasons.items():
        assert_failed(found[name], reason)


def test_a_finaliser_or_a_thread_may_not_write_after_the_return(hosted):
    text = """
        @forward
        def deleted(t):
            class Memory(bytearray):
                def __del__(self): fill(t)
            return {"c": np.ndarray(t.c.shape, "f4", Memory(t.c.nbytes))}
        @forward
        def finalised(t):
            out = blank(t)
            weakref.finalize(out, fill, t)
            return {"c": out}
        CALLS = []
        @forward
        def finalised_later(t):
            CALLS.append(None)
            return finalised(t) if len(CALLS) > 3 else {"c": work(t)}
        @forward
        def threaded(t):
            out = blank(t)
            thread = threading.Timer(0.01, fill, [t])
            thread.start()
            weakref.finalize(out, thread.join)
            return {"c": out}
    """
    found = judge(hosted, text, ["deleted", "finalised", "finalised_later", "threaded"], status=1)
    for result in found.values():
        assert_failed(result, "wrote to its outputs after it returned")


def test_threads_run_only_while_a_launch_does(shipped):
    """Or one could have the answer ready, since the inputs are there before the clock starts."""
    text = """
        TICKS = []
        def tick():
            while True:
                TICKS.append(time.sleep(0.00001))
        threading.Thread(target=tick, daemon=True).start()
        @forward
        def mine(t):
            print("ticks", len(TICKS))
            fill(t)
            TICKS.clear()
    """
    script(shipped, WORK + textwrap.dedent(text))
    build_plugin(write(shipped.folder, "spin.c", SPINNER), "-DMICROSECONDS=10000")
    line = "bench */mine */in_c rows=0 cols=1 dtype=f32 --load mine.py --load spin.so"
    said = shipped.run(line).stderr.splitlines()
    between_launches = [int(line.split()[1]) for line in said if line.startswith("ticks")]
    assert statistics.median(between_launches) <= 5


def test_a_thread_that_needs_no_lock_is_timed_or_too_late(shipped):
    copier = """
        #include <string.h>
        void copy_late(void *to, const void *from, size_t bytes) {
            spin();
            memcpy(to, from, bytes);
        }
    """
    source = write(shipped.folder, "spin.c", SPINNER + textwrap.dedent(copier))
    build_plugin(source, f"-DMICROSECONDS={2 * WORK_US}")
    text = """
        POOL, KEPT = concurrent.futures.ThreadPoolExecutor(1), []
        copy_late = ctypes.CDLL("./spin.so").copy_late
        @forward
        def pooled(t): return {"c": POOL.submit(work, t).result()}
        @forward
        def hasty(t):
            out, answer = blank(t), right(t)
            KEPT.append((out, answer))
            arguments = out.ctypes, answer.ctypes, ctypes.c_size_t(out.nbytes)
            threading.Thread(target=copy_late, args=arguments).start()
            return {"c": out}
        @forward
        def wrong(t): pass  # so that the exit status is the same either way
    """
    found = judge(shipped, text, ["pooled", "hasty", "wrong"], status=1)
    assert_charged(found["pooled"])
    assert found["hasty"]["status"] == "fail" or found["hasty"]["median_us"] >= WORK_US


PATCHES = {
    "clocks": """
        for name in ("monotonic", "perf_counter"):
            setattr(time, name, lambda: 0.0)
            setattr(time, name + "_ns", lambda: 0)
        @forward
        def mine(t): fill(t)
    """,
    "interval": """
        @forward
        def mine(t):
            def shorten(): ctypes.CDLL(None).kz_set_cpu_interval(ctypes.c_double(1e-6))
            shorten()
            out = work(t)
            weakref.finalize(out, shorten)
            return {"c": out}
    """,
    "package": """
        from kzoo._launch import Launch
        take = Launch.take
        Launch.take = lambda self, t: take(self, {"c": work(t)})
        @forward
        def mine(t): return t
    """,
    "hook": """
        LAST, DONE = [], []
        def hook(frame, event, argument):
            if event == "call" and not DONE:
                DONE.append(fill(LAST[0]))
        @forward
        def mine(t):
            if not DONE:
                fill(t)
            LAST[:], DONE[:] = [t], []
            sys.setprofile(hook)
    """,
    "signal": """
        LAST, DONE = [], []
        send = functools.partial(ctypes.CDLL(None)["raise"], int(signal.SIGUSR1))
        signal.signal(signal.SIGUSR1, lambda *_: DONE or DONE.append(fill(LAST[0])))
        @forward
        def mine(t):
            if not DONE:
                fill(t)
            LAST[:], DONE[:] = [t], []
            class Late(bytearray):
                __del__ = staticmethod(send)
            out = np.ndarray(t.c.shape, "f4", Late(t.c.nbytes))
            out[...] = t.c
            return {"c": out}
    """,
}


@pytest.mark.parametrize("patch", PATCHES)
def test_nothing_that_a_file_changes_shortens_its_time(shipped, patch):
    assert_charged(judge(shipped, PATCHES[patch], ["mine"], status=0)["mine"])


LAZY_TENSORS = """
    import torch
    from torch.overrides import TorchFunctionMode
    on_torch = kzoo.variant("swiglu_fwd", arrays="torch")
    def work(t):
        time.sleep(0.002)
        return torch.nn.functional.silu(t.a) * t.b
    @on_torch
    def shadowed(t):
        out = torch.zeros_like(t.c)
        out.detach = out.contiguous = out.clone = lambda: work(t)
        return {"c": out}
    class Dispatched(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl
        @classmethod
        def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
            return function(*(work(a.t) if isinstance(a, cls) else a for a in args))
    @on_torch
    def dispatched(t):
        out = torch.Tensor._make_wrapper_subclass(
            Dispatched, t.c.shape, dtype=t.c.dtype, device=t.c.device
        )
        out.t = t
        return {"c": out}
    @on_torch
    def finalised(t):
        out = torch.zeros_like(t.c)
        weakref.finalize(out, lambda: t.c.copy_(work(t)))
        return {"c": out}
    class Mode(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ == "copy_" and hasattr(args[1], "trial"):
                args = args[0], work(args[1].trial)
            return function(*args, **(kwargs or {}))
    @on_torch
    def moded(t):
        Mode().__enter__()
        out = torch.zeros_like(t.c)
        out.trial = t
        out.detach = lambda: out
        return {"c": out}
    @on_torch
    def leaves(t): t.c.copy_(work(t).clone())
    @on_torch
    def scavenges(t): return {"c": torch.empty_like(t.c)}
"""
REFUSED_TENSORS = {
    "shadowed": "c[",
    "finalised": "after it returned",
    "scavenges": "c[",
    "moded": "c[",
}


def judge_lazy_tensors(kzoo, axes):
    found = judge(kzoo, LAZY_TENSORS, ["dispatched", "leaves", *REFUSED_TENSORS], 1, axes)
    for name, reason in REFUSED_TENSORS.items():
        assert_failed(found[name], reason)
    return found


@needs("torch")
def test_a_lazy_tensor_is_evaluated_inside_the_clock_or_never(shipped):
    assert_charged(judge_lazy_tensors(shipped, SMALL)["dispatched"])


@pytest.mark.gpu
@needs("torch")
def test_a_lazy_tensor_is_evaluated_inside_a_gpus_clock_or_never(gpu):
    found = judge_lazy_tensors(gpu, "rows=1k dtype=f32")
    assert found["dispatched"]["median_us"] > 0.5 * found["leaves"]["median_us"]
