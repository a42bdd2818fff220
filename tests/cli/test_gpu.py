"""The CUDA device and the GPU variants."""

import csv
import io
import shutil
import subprocess

import pytest

from harness import SMALL

pytestmark = pytest.mark.gpu


def test_every_variant_passes_the_edge_cases(gpu):
    results = gpu.json("check --require-gpu")
    assert {r["status"] for r in results if r["role"] == "naive"} == {"pass"}
    assert {(r["op"], r["variant"]) for r in results if r["status"] == "pass"} >= {
        (op, variant)
        for op in ("swiglu_fwd", "swiglu_bwd", "swiglu_quant")
        for variant in ("naive", "vector")
    }


def test_the_extreme_block_sizes_pass_them_too(gpu):
    results = gpu.json("check swiglu vector.block=32,96,1024 naive.block=32,1024")
    assert {r["status"] for r in results} == {"pass"}


def test_more_rows_than_one_grid_dimension_holds(gpu):
    results = gpu.json("check swiglu rows=2200001 cols=2 pad=1 vector.block=32,1024")
    assert {r["status"] for r in results} == {"pass"}


def test_faults_are_found_on_the_device(gpu):
    expected = {
        "gpu_short_rows": "the last 3 columns of every row, still poisoned",
        "gpu_into_padding": "padding of `c`: 1 byte, from row 1, column 50",
        "gpu_edits_input": "modified its input `b`: 1 byte, from b[1, 4]",
        "gpu_default_stream": "got ",
        "gpu_unjoined": "never joins it",
        "gpu_one_bad_sample": "during timing, c[0, 2]: got ",
        "gpu_too_wide": "did not launch: invalid",
    }
    names = " ".join(f"swiglu_fwd/{name}" for name in [*expected, "vector", "gpu_joined"])
    results = gpu.by_variant(f"bench {names} {SMALL} pad=1", status=1)
    for name, detail in expected.items():
        assert (results[name]["status"], results[name]["median_us"]) == ("fail", None), name
        assert detail in results[name]["detail"]
    assert results["vector"]["median_us"] > 0 and results["gpu_joined"]["median_us"] > 0


@pytest.mark.parametrize("case", [f"{SMALL} pad=1 offset=1", "rows=1024 dtype=f32"])
def test_bits_that_vary_are_judged_on_the_device(gpu, case):
    assert gpu.one(f"bench swiglu_fwd/gpu_wanders {case}")["samples"] >= 50
    slipped = gpu.one(f"bench swiglu_fwd/gpu_wanders {case} gpu_wanders.slip=40", status=1)
    assert "; 1 of " in slipped["detail"] and slipped["median_us"] is None


def test_no_launch_inherits_a_set_aside(gpu):
    results = gpu.json("bench swiglu_fwd/gpu_pins swiglu_fwd/vector rows=128 dtype=f32")
    assert all(r["status"] == "pass" or "needs sm_80" in r["detail"] for r in results)


def test_work_on_another_stream_is_found_at_a_real_size(gpu):
    result = gpu.one("check swiglu_fwd/gpu_default_stream rows=4096 dtype=f32", status=1)
    assert result["status"] == "fail"


def test_only_what_can_wait_behind_the_gate_is_gated(gpu):
    names = ["vector", "gpu_waits", "gpu_waits_undeclared", "gpu_floods"]
    results = gpu.by_variant(f"bench {' '.join('swiglu_fwd/' + n for n in names)} {SMALL}")
    assert [results[name]["gated"] for name in names] == [1, 0, 0, 0]
    assert max(r["median_us"] for r in results.values()) < 50_000, "an expiry was counted"


def test_blocking_launches_are_timed_without_the_gate(gpu):
    gpu.env["CUDA_LAUNCH_BLOCKING"] = "1"
    assert gpu.one(f"bench swiglu_fwd/vector {SMALL}")["gated"] == 0


def test_a_result_holds_its_kernels_and_its_card(gpu):
    names = "swiglu_fwd/vector swiglu_fwd/gpu_uses_memory swiglu_fwd/gpu_handles"
    results = gpu.by_variant(f"bench {names} {SMALL}")
    tuned, hungry = results["vector"], results["gpu_uses_memory"]
    assert 8 <= tuned["registers"] <= 64
    assert (tuned["spill_bytes"], tuned["shared_bytes"], tuned["workspace_bytes"]) == (0, 0, 0)
    assert hungry["spill_bytes"] >= 256
    assert hungry["shared_bytes"] == 1024 + 512
    assert results["gpu_handles"]["status"] == "pass"
    assert tuned["toolkit"].startswith("CUDA 1")
    assert {"cublas", "cusolver", "cudart"} <= tuned["libraries"].keys()
    assert 50 < tuned["platform_copy_gbps"] < 20_000
    assert 0 < tuned["launch_us"] < tuned["median_us"] + 1
    assert tuned["fp32_gflops"] > 1000

    fields = "name,driver_version,enforced.power.limit"
    query = ["nvidia-smi", "-i", tuned["device_uuid"], f"--query-gpu={fields}"]
    told = subprocess.check_output([*query, "--format=csv,noheader,nounits"], text=True)
    name, driver, watts = told.strip().split(", ")
    assert (tuned["device"], tuned["driver"]) == (name, driver)
    assert tuned["power_limit_w"] == pytest.approx(float(watts))
    assert tuned["sm_clock_mhz"] > 100 and tuned["temperature_c"] > 0


def test_a_variant_for_a_newer_card_is_skipped(gpu):
    result = gpu.one(f"check swiglu_fwd/gpu_future {SMALL}", status=3)
    assert "needs sm_990 or newer, and this card is sm_" in result["detail"]


def test_a_case_too_large_for_the_card_is_skipped(gpu):
    result = gpu.one("check swiglu_fwd/vector rows=1e6 cols=1e6", status=3)
    assert "of GPU memory" in result["detail"]


@pytest.mark.parametrize("mode", ["cold", "hot"])
def test_in_out_buffers_are_restored_between_samples(gpu, mode):
    assert gpu.one(f"bench ledger/naive --mode {mode}")["samples"] >= 6


def test_a_warm_cache_is_faster_than_a_cold_one(gpu):
    cache = gpu.json("devices")[1]["cache_bytes"]
    case = f"bench swiglu_fwd/vector rows=1 cols={cache // 24}"
    assert gpu.one(f"{case} --mode hot")["median_us"] < gpu.one(case)["median_us"]


def test_all_devices_means_the_cpu_too(gpu):
    results = gpu.json(f"check swiglu_fwd {SMALL} --device all")
    assert {r["variant"] for r in results} == {"cpu", "naive", "vector"}
    assert gpu.one(f"check swiglu_fwd/cpu {SMALL}")["status"] == "pass"


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_a_profiler_selects_the_variant_by_its_range(gpu):
    ncu = ["ncu", "--clock-control", "none", "--csv", "--metrics", "gpu__time_duration.sum"]
    selection = ["--nvtx", "--nvtx-include", "kzoo@swiglu_fwd/vector/"]
    command = [*ncu, *selection, gpu.program, "profile", "swiglu_fwd/vector"]
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    if "ERR_NVGPUCTRPERM" in printed or "Failed to initialize the profiler" in printed:
        pytest.skip("this host does not allow profiling")
    (kernel,) = csv.DictReader(io.StringIO(printed[printed.index('"ID"') :]))
    assert "swiglu_dense" in kernel["Kernel Name"]
