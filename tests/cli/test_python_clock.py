"""The clock around a variant in Python reads as it does around one in C, on the same stream."""

import textwrap

import pytest
from hosting import SPINNER, assert_failed, results, script
from loading import build_plugin, example, needs, write

from harness import SMALL

pytestmark = needs("numpy")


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


# ---- On a GPU ----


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
