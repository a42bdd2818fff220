"""How kzoo.torch reads the C headers, and finds the device and the stream."""

import subprocess

import pytest
from kzoo.torch._declarations import Declarations
from kzoo.torch._library import DECLARATIONS, Function
from torching import assert_same, kt, randn, torch

from harness import BUILD, has_cuda


def test_every_struct_and_constant_is_as_the_compiler_has_it(tmp_path):
    """Python packs a different number into each field, and C initialises the fields in order."""
    names = ["kz_context", *(name for name in DECLARATIONS.bodies if name.endswith("_args"))]
    lines = [f"#include <kzoo/{each.name}.h>" for each in (BUILD / "include/kzoo/zoo").iterdir()]
    lines = [line for line in lines if "common" not in line] + ["#include <stdio.h>"]
    lines += [f'_Static_assert({k} == {v}, "");' for k, v in DECLARATIONS.constants.items()]
    packed = b""
    for name in names:
        layout = DECLARATIONS.layout(name)
        values = {field: number for number, field in enumerate(layout.defaults, 1)}
        packed += layout.pack(values)
        lines.append(f"static {name} of_{name} = {{{', '.join(map(str, values.values()))}}};")
    writes = "".join(f"fwrite(&of_{name}, sizeof of_{name}, 1, stdout);" for name in names)
    (tmp_path / "all.c").write_text("\n".join([*lines, f"int main(void) {{ {writes} }}"]))
    command = ["cc", "-w", "-Wno-int-conversion", "-I", BUILD / "include", "all.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(names) > 20 and subprocess.check_output(tmp_path / "a.out") == packed


def test_a_struct_within_a_struct_is_padded_at_both_ends():
    text = """typedef struct { _Bool a; double b; _Bool c; } inner;
              typedef struct { size_t size; _Bool d; inner e; _Bool f; int g[2]; } odd;
              typedef struct { size_t size; _Bool d; inner e; _Bool f; } outer;"""
    packed = Declarations(text).layout("outer").pack({"d": 1, "e_a": 1, "e_c": 1, "f": 1})
    assert len(packed) == packed[0] == 48
    assert [at for at, byte in enumerate(packed) if byte == 1] == [8, 16, 32, 40]
    with pytest.raises(RuntimeError, match=r"cannot read `int g\[2\]`"):
        Declarations(text).layout("odd")


def test_a_field_that_is_unknown_or_too_large_is_refused():
    with pytest.raises(RuntimeError, match="has no colour"):
        Function("swiglu_fwd")(torch.device("cpu"), colour=1)
    with pytest.raises(ValueError, match="does not fit"):
        Function("swiglu_fwd")(torch.device("cpu"), rows=2**63)


def test_it_says_whether_it_has_cuda():
    assert kt.has_cuda() == has_cuda()
    if not has_cuda():
        with pytest.raises(RuntimeError, match="built without CUDA"):
            kt._library.gpu_context(0, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("last", [False, True], ids=["first gpu", "last gpu"])
def test_a_call_waits_its_turn_on_the_current_stream_of_its_gpu(last):
    device = torch.device("cuda", torch.cuda.device_count() - 1 if last else 0)
    values = randn(64, 64, device=device)
    wanted, a, stream = (
        kt.swiglu(values, values),
        torch.zeros_like(values),
        torch.cuda.Stream(device),
    )
    torch.cuda.synchronize(device)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        a.copy_(values)
        with torch.cuda.device(0):
            c = kt.swiglu(a, a)
        assert_same(c, wanted)
