"""NVIDIA's libraries in states that a healthy host never shows, through stand-ins."""

import os
import subprocess

import pytest
from loading import build_fake

from harness import BUILD, Kzoo, has_cuda


def install(kzoo, source, library):
    build_fake(source, kzoo.folder / library)
    kzoo.env["LD_LIBRARY_PATH"] = str(kzoo.folder)


@pytest.fixture
def reader(tmp_path):
    program = Kzoo(BUILD / "programs/read_nvml", tmp_path, hide_gpus=True)
    install(program, "nvml.c", "libnvidia-ml.so.1")
    return program


def test_nvml_is_read_for_the_card_with_our_uuid(reader):
    assert reader.run("GPU-1").stdout == (
        "555.42; 350.5 W; ECC untouched; "
        "1000 and 2000 MHz; 88 C; 2 others; 0x24: power cap, thermal\n"
    )
    assert reader.run("GPU-2").stdout == "555.42; 0 W; ECC untouched; no readings\n"


def test_a_mig_instance_has_its_own_processes_and_its_cards_clocks(reader):
    assert "1000 and 2000 MHz; 88 C; 1 others; " in reader.run("GPU-3").stdout


@pytest.mark.parametrize("answer", ["4 0", "3 0", "0 0"], ids=["denied", "unsupported", "empty"])
def test_a_list_that_lacks_this_process_is_no_count(reader, answer):
    reader.env["PROCESSES"] = answer
    assert "; -1 others; " in reader.run("GPU-1").stdout


def test_being_alone_in_the_list_counts_only_outside_a_container(reader):
    reader.env["PROCESSES"] = "7 1"
    on_the_host = os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"
    assert f"; {0 if on_the_host else -1} others; " in reader.run("GPU-1").stdout
    contained = ["unshare", "--user", "--pid", "--fork"]
    if subprocess.run([*contained, "true"], check=False).returncode != 0:
        pytest.skip("cannot make a namespace")
    told = subprocess.check_output([*contained, reader.program, "GPU-1"], env=reader.env, text=True)
    assert "; -1 others; " in told


def test_a_gpu_that_will_not_start_is_not_passed_over(shipped):
    if not has_cuda():
        pytest.skip("needs a build with CUDA")
    install(shipped, "cuda.c", "libcuda.so.1")
    del shipped.env["CUDA_VISIBLE_DEVICES"]
    assert "CUDA will not start" in shipped.run("check swiglu rows=1", status=3).stderr
    shipped.run("check swiglu rows=1 --device cpu")
