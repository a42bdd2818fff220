"""NVIDIA's libraries in states that a healthy host never shows, through stand-ins."""

import subprocess

import pytest

from harness import BUILD, ROOT, Kzoo, has_cuda


def install(kzoo, source, library):
    command = ["cc", "-shared", "-fPIC", ROOT / "tests/fakes" / source, "-o", kzoo.folder / library]
    subprocess.run(command, check=True)
    kzoo.env["LD_LIBRARY_PATH"] = str(kzoo.folder)


def test_nvml_is_read_for_the_card_with_our_uuid(tmp_path):
    reader = Kzoo(BUILD / "programs/read_nvml", tmp_path, hide_gpus=True)
    install(reader, "nvml.c", "libnvidia-ml.so.1")
    assert reader.run("GPU-1").stdout == (
        "555.42; 350.5 W; ECC untouched; "
        "1000 and 2000 MHz; 88 C; 2 others; 0x24: power cap, thermal\n"
    )
    assert reader.run("GPU-2").stdout == "555.42; 0 W; ECC untouched; no readings\n"


def test_a_gpu_that_will_not_start_is_not_passed_over(shipped):
    if not has_cuda():
        pytest.skip("needs a build with CUDA")
    install(shipped, "cuda.c", "libcuda.so.1")
    del shipped.env["CUDA_VISIBLE_DEVICES"]
    assert "CUDA will not start" in shipped.run("check swiglu rows=1", status=3).stderr
    shipped.run("check swiglu rows=1 --device cpu")
