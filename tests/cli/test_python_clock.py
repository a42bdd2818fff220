"""The clock around a variant in Python: it holds all of the variant's work, and little else."""

import statistics
import subprocess
import textwrap

import pytest
from hosting import host_sanitized, results, script
from loading import PYTHON, build_plugin, example, needs, write

from harness import ROOT, SMALL

pytestmark = needs("numpy")


@pytest.fixture
def hosted(kzoo):
    return host_sanitized(kzoo)


# It takes its time by the clock, so that a busy machine moves few of its samples.
SPINNER = """
#include "swiglu.h"
#include <time.h>
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}
void spin(void) {
    for (double start = now(); now() - start < MICROSECONDS;) {}
}
static kz_status run(const kz_swiglu_fwd_args *args, const kz_context *context) {
    spin();
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, in_c, .role = KZ_TUNED, .run = run);
"""


def test_the_same_kernel_measures_the_same_from_c_and_from_python(shipped):
    build_plugin(write(shipped.folder, "spin.c", SPINNER), "-DMICROSECONDS=300")
    script(
        shipped,
        """
        import ctypes
        spin = ctypes.PyDLL("./spin.so").spin
        @forward
        def in_python(t): spin()
        """,
    )
    rows = shipped.json(
        "bench */in_* rows=0 cols=1..4 dtype=f32 --mode hot --load spin.so --load mine.py"
    )
    c, python = (
        min(r["median_us"] for r in rows if r["variant"] == v) for v in ("in_c", "in_python")
    )
    assert abs(python - c) <= 0.01 * c + 1


def test_returned_outputs_are_copied_after_the_clock_stops(shipped):
    script(
        shipped,
        """
        class Slow(np.ndarray):
            @property
            def dtype(self):
                time.sleep(0.05)
                return super().dtype
        @forward
        def mine(t): return {"c": right(t).view(Slow)}
        """,
    )
    assert results(shipped, f"bench */mine {SMALL}")["mine"]["median_us"] < 50_000


# ---- Work outside the clock ----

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


def assert_failed(result, reason):
    assert result["status"] == "fail" and reason in result["detail"], result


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


def test_new_inputs_come_in_a_new_trial_on_the_same_views(shipped):
    script(
        shipped,
        """
        TRIALS = {}
        @forward
        def mine(t):
            first = next(iter(TRIALS), t)
            assert t.a is first.a and TRIALS.setdefault(t, t.a.tobytes()) == t.a.tobytes()
            print("seed", t.seed)
            return {"c": right(t)}
        """,
    )
    said = shipped.run(f"bench */mine {SMALL} --seed 77 --load mine.py").stderr.splitlines()
    seeds = [line for line in said if line.startswith("seed")]
    assert seeds[0] == "seed 77" and len(set(seeds)) > 1


FORMS = {
    "numpy": {
        "ordered": "collections.OrderedDict(c=c)",
        "columns": "{'c': np.asfortranarray(c)}",
        "reversed": "{'c': c[::-1].copy()[::-1]}",
        "gaps": "{'c': np.concatenate([c, t.a], 1)[:, : t.cols]}",
        "spaced": "{'c': np.repeat(c, 2, 1)[:, ::2]}",
        "masked": "{'c': np.ma.array(c)}",
        "frozen": "{'c': np.frombuffer(c.tobytes(), 'f4').reshape(c.shape)}",
        "own": "{'c': np.positive(c, out=t.c)[...]}",
    },
    "torch": {
        "parameter": "{'c': torch.nn.Parameter(c)}",
        "tracked": "{'c': c.requires_grad_() * 1}",
        "negated": "{'c': torch.complex(c, -c).conj().imag}",
        "whole_negated": "{'c': torch._neg_view(-c)}",
        "columns": "{'c': c.T.contiguous().T}",
        "gaps": "{'c': torch.cat([t.a, c], 1)[:, t.cols :]}",
        "subclass": "{'c': c.as_subclass(type('Mine', (torch.Tensor,), {}))}",
        "own": "{'c': t.c.copy_(c)[...]}",
    },
}
SILU = {"numpy": "right(t)", "torch": "torch.nn.functional.silu(t.a) * t.b"}


def assert_forms_pass(kzoo, arrays):
    functions = (
        f"@kzoo.variant('swiglu_fwd', arrays='{arrays}')\n"
        f"def form_{name}(t):\n c = {SILU[arrays]}\n return {result}\n"
        for name, result in FORMS[arrays].items()
    )
    script(kzoo, f"import collections, {arrays}\n" + "".join(functions))
    rows = kzoo.json("check */form_* rows=1,5 cols=1,7 pad=0,3 dtype=f32 --load mine.py")
    assert [row["status"] for row in rows] == ["pass"] * 8 * len(FORMS[arrays])


def test_any_mapping_of_any_numpy_arrays_is_taken(hosted):
    assert_forms_pass(hosted, "numpy")


@needs("torch")
def test_any_tensors_are_taken(shipped):
    assert_forms_pass(shipped, "torch")


@pytest.mark.gpu
@needs("torch")
def test_any_tensors_are_taken_on_a_gpu(gpu):
    assert_forms_pass(gpu, "torch")


@pytest.mark.parametrize(
    ("shape", "strides", "pitch"),
    [
        ((5,), (4,), 20),
        ((5,), (0,), 0),
        ((3, 5), (32, 4), 32),
        ((3, 5), (0, 4), 0),
        ((3, 5), (16, 4), 0),
        ((3, 1), (8, 0), 8),
        ((2, 3, 5), (96, 32, 4), 32),
        ((2, 3, 5), (128, 32, 4), 0),
        ((2, 1, 5), (40, 0, 4), 40),
    ],
)
def test_only_rows_that_are_apart_and_evenly_spaced_are_copied_for_free(shape, strides, pitch):
    asked = f"""
        import types
        from kzoo._arrays import Binding, Output, View
        view, binding = View("c", "f32", 0, 0, 2, {list(shape)}), Binding({{}}, 0, -1, 0, [])
        print(Output(view, types.SimpleNamespace(dtype=None), binding).pitch({strides}))
    """
    command = [PYTHON, "-B", "-c", textwrap.dedent(asked)]
    assert int(subprocess.check_output(command, cwd=ROOT / "python")) == pitch


def test_an_empty_array_does_not_inherit_another_variants_answer(shipped):
    script(
        shipped,
        """
        @forward
        def first(t): return {"c": right(t).copy()}
        @forward
        def second(t): return {"c": np.empty(t.c.shape, "f4")}
        """,
    )
    found = results(shipped, f"check */first */second {SMALL}", status=1)
    assert found["first"]["status"] == "pass"
    assert_failed(found["second"], "still poisoned")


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


# ---- On a GPU ----


@pytest.mark.gpu
@needs("torch")
def test_a_lazy_tensor_is_evaluated_inside_a_gpus_clock_or_never(gpu):
    found = judge_lazy_tensors(gpu, "rows=1k dtype=f32")
    assert found["dispatched"]["median_us"] > 0.5 * found["leaves"]["median_us"]


@pytest.mark.gpu
@needs("torch")
def test_a_forked_stream_must_be_joined(gpu):
    script(
        gpu,
        """
        import functools, torch
        other = functools.cache(torch.cuda.Stream)
        def fork(t):
            other().wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(other()):
                for _ in range(4):
                    torch.mul(torch.nn.functional.silu(t.a), t.b, out=t.c)
        kzoo.variant("swiglu_fwd", arrays="torch", name="forks")(fork)
        kzoo.variant("swiglu_fwd", arrays="torch", name="forks_ungated", blocks=True)(fork)
        @kzoo.variant("swiglu_fwd", arrays="torch")
        def joins(t):
            fork(t)
            torch.cuda.current_stream().wait_stream(other())
        """,
    )
    found = results(gpu, "bench */forks* */joins rows=2k dtype=f32", status=1)
    assert found["joins"]["status"] == "pass" and found["joins"]["gated"]
    assert_failed(found["forks"], "never joins it")
    assert_failed(found["forks_ungated"], "never joins it")


@pytest.mark.gpu
@needs("torch")
def test_torch_runs_on_the_timed_stream_behind_the_gate(gpu):
    text = example("python.md", "mine.py") + textwrap.dedent(
        """
        @kzoo.variant("swiglu_fwd", arrays="torch")
        def returns(t):
            return {"c": torch.nn.functional.silu(t.a) * t.b}
        @kzoo.variant("swiglu_fwd", arrays="torch")
        def waits(t):
            mine(t)
            t.c[0, 0].item()
        OTHER = []
        @kzoo.variant("swiglu_fwd", arrays="torch")
        def strays(t):
            OTHER[:] = OTHER or [torch.cuda.Stream()]
            with torch.cuda.stream(OTHER[0]):
                mine(t)
        """
    )
    write(gpu.folder, "mine.py", text)
    names = "*/mine */returns */waits */strays swiglu_fwd/vector"
    found = results(gpu, f"bench {names} rows=1k dtype=f32 layout=packed", status=1)
    assert found.pop("strays")["status"] == "fail"
    assert {name for name, result in found.items() if not result["gated"]} == {"waits"}
    assert found["returns"]["median_us"] < 1.1 * found["mine"]["median_us"]


@pytest.mark.gpu
@needs("torch")
@pytest.mark.parametrize("rows", [1, 1024])
def test_the_same_gpu_kernel_measures_the_same_from_python(gpu, rows):
    source = """
        #include "swiglu.h"
        #include <kzoo/launch.cuh>
        __global__ void kernel(const float *a, const float *b, float *c) {
            size_t i = blockIdx.x * 256 + threadIdx.x;
            c[i] = a[i] / (1 + expf(-a[i])) * b[i];
        }
        extern "C" void launch(const void *a, const void *b, void *c, int n, void *stream) {
            kernel<<<n / 256, 256, 0, (cudaStream_t)stream>>>((float *)a, (float *)b, (float *)c);
        }
        static kz_status run(const kz_swiglu_fwd_args *s, const kz_context *context) {
            launch(s->a, s->b, s->c, int(s->rows * s->cols), context->stream);
            return KZ_OK;
        }
        KZ_VARIANT(swiglu_fwd, in_c, .role = KZ_TUNED, .run = run);
    """
    build_plugin(write(gpu.folder, "k.cu", source), compiler="nvcc")
    script(
        gpu,
        """
        import ctypes
        @kzoo.variant("swiglu_fwd", arrays="torch")
        def in_python(t):
            a, b, c = (ctypes.c_void_p(x.data_ptr()) for x in (t.a, t.b, t.c))
            ctypes.CDLL("./k.so").launch(a, b, c, t.rows * t.cols, ctypes.c_void_p(t.stream))
        """,
    )
    found = results(gpu, f"bench */in_* rows={rows} dtype=f32 --load k.so")
    c, python = (found[name]["median_us"] for name in ("in_c", "in_python"))
    assert abs(python - c) <= 0.01 * c + 1
