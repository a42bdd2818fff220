"""A time is that of the whole job, on inputs that the variant has not seen, in launches that were
all judged."""

import shlex
import struct

import pytest

from harness import BUILD, Kzoo

WORK_US = 30000
REMEMBERS = "remembers its results: it takes "


@pytest.fixture
def plain(tmp_path):
    """The test zoo, once: these tests spend their time asleep, which a sanitizer cannot improve."""
    return Kzoo(BUILD / "kzoo-test", tmp_path, hide_gpus=True)


def assert_no_free_time(result):
    if result["status"] == "pass":
        assert result["median_us"] >= WORK_US
    else:
        assert result["detail"].startswith(REMEMBERS) and result["median_us"] is None


def repeat(kzoo, result):
    _, *words = shlex.split(result["detail"].split("; repeat: ")[1])
    return kzoo.one("", *words, status=1)


def write_npy(path, values, code, shape):
    kind = {"f": "<f4", "I": "<u4"}[code]
    header = f"{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    data = struct.pack(f"<{len(values)}{code}", *values)
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data)


@pytest.mark.parametrize("mode", ["cold", "hot"])
def test_a_cache_that_waits_for_a_repeat_is_found(plain, mode):
    result = plain.one(f"bench total/in_memory in_memory.sight=3 count=9 --mode {mode}", status=1)
    assert result["detail"].startswith(REMEMBERS)


def test_a_cache_that_an_earlier_case_filled_is_found(plain):
    results = plain.json("bench total/in_memory offset=0,1", status=1)
    assert [r["status"] for r in results] == ["fail", "fail"]
    assert results[0]["entropy"] != results[1]["entropy"]


def test_a_cache_that_trials_share_gives_none_a_time(plain):
    results = plain.json("bench total/in_memory in_memory.twin=0,1,2 count=9", status=1)
    assert len(results) == 3
    for result in results:
        assert_no_free_time(result)


def test_a_cache_on_disk_is_found_again_and_by_its_repeat(plain):
    first, second = (plain.one("bench total/on_disk count=9", status=1) for _ in range(2))
    for result in (first, second, repeat(plain, second)):
        assert result["detail"].startswith(REMEMBERS)


@pytest.mark.parametrize(("name", "least"), [("first_only", WORK_US), ("half_kept", 1.9 * WORK_US)])
def test_a_gain_on_seen_inputs_is_taken_back(kzoo, name, least):
    result = kzoo.one(f"bench total/{name} count=9")
    samples = [row["time_us"] for row in kzoo.sql("SELECT time_us FROM result_samples")]
    assert result["median_us"] >= min(samples) >= least
    assert result["detail"].startswith("timed on new inputs, as it takes only ")


def test_a_users_data_may_be_easier_but_not_remembered(plain):
    write_npy(plain.folder / "x.npy", [0, *(1 / i for i in range(2, 10))], "f", "(9,)")
    names = "total/skips_zeros total/in_memory total/first_only"
    results = plain.by_variant(f"bench {names} --input x=x.npy", status=1)
    assert results["in_memory"]["detail"].startswith(REMEMBERS)
    assert results["first_only"]["median_us"] >= WORK_US
    assert results["skips_zeros"]["median_us"] < WORK_US / 3


def test_a_generator_that_ignores_the_seed_hides_no_cache(plain):
    result = plain.one("bench total/in_memory count=9 fixed=1", status=1)
    assert result["detail"].startswith(REMEMBERS)


def test_a_case_that_happens_to_be_easy_keeps_its_time(plain):
    assert plain.one("bench total/lucky count=9")["median_us"] < WORK_US / 3


def test_new_inputs_are_fresh_and_their_entropy_repeats_a_failure(kzoo):
    first, second = (kzoo.one("bench total/wrong_on_some count=9", status=1) for _ in range(2))
    assert first["detail"].split(";")[0] != second["detail"].split(";")[0]
    assert f" --entropy {first['entropy']}" in first["detail"]
    assert repeat(kzoo, first)["detail"] == first["detail"]
    assert kzoo.one("check total/cpu count=9")["entropy"] is None
    assert "--entropy" in kzoo.run("bench total --entropy 0", status=2).stderr


def test_a_cold_time_that_memory_could_not_deliver_fails(plain):
    results = plain.by_variant("bench total/cpu total/reads_one count=8m lead=1", status=1)
    assert results["cpu"]["median_us"] > 0
    assert results["reads_one"]["detail"].startswith("is faster than memory: it takes ")
    assert plain.one("bench total/reads_one count=8m lead=1 --mode hot")["status"] == "pass"


def test_a_users_empty_segment_leaves_nothing_to_move(shipped):
    write_npy(shipped.folder / "segments.npy", [0, 0], "I", "(1, 2)")
    line = "bench tree_leaf_sums rows=4m --input segments=segments.npy"
    assert shipped.one(line)["status"] == "pass"


def test_bits_may_vary_within_the_bound(kzoo):
    result = kzoo.one("bench total/wanders count=9")
    assert result["samples"] >= 6 and 0.5 < result["error_ratio"] <= 1


@pytest.mark.parametrize("launch", range(1, 12))
def test_no_launch_of_a_variant_whose_bits_vary_goes_unjudged(plain, launch):
    result = plain.one(f"bench total/wanders count=9 wanders.slip={launch}", status=1)
    assert result["median_us"] is None and "y[0]: got " in result["detail"]


def test_a_timed_launch_that_strays_is_held_to_the_properties(kzoo):
    result = kzoo.one("bench ledger/turns_then_slips sum=1", status=1)
    assert result["detail"].startswith("during timing, `direction` has 1.00001 of its length")


def test_a_timed_launch_may_not_touch_the_rest_of_a_ring(kzoo):
    result = kzoo.one("bench ledger/clobbers_once capacity=100000", status=1)
    assert result["detail"].startswith("during timing, changed ring[50000], which it must leave")


def test_the_cpu_has_no_list_of_processes_but_has_the_copy(kzoo):
    result = kzoo.one("bench total/cpu count=9")
    assert result["other_processes"] is None and result["disturbed"] in (0, 1)
