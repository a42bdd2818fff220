"""`kzoo import` of other tools' JSON, and every reader on damaged files."""

import json
import os
import random
import re
import resource

import pytest
from stores import SAMPLES, contents, put, view

GOOGLE = (SAMPLES / "google_benchmark.json").read_text()
LINES = (SAMPLES / "bench.jsonl").read_text()
NVBENCH = (SAMPLES / "nvbench.json").read_text()


def test_google_benchmark(kzoo):
    kzoo.run("import", put(kzoo, GOOGLE))
    assert view(kzoo, "op, variant, params, status, median_us, samples, detail") == [
        ("BM_sort", "default", '{"arg0":1024,"arg1":4}', "unverified", 2.5, 1, None),
        ("BM_scan", "simd", '{"n":8,"threads":2}', "unverified", 1200, 3, None),
        ("BM_map<int, std::string>", "default", "{}", "unverified", 20, 5, None),
        ("BM_disk", "default", "{}", "skip", None, None, 'no "disk"'),
        ("BM_void", "default", "{}", "skip", None, None, "Google Benchmark gave no time"),
    ]
    run = ("2025-03-04T09:20:30.000Z", "bench-1", "bench-1", "c3")
    assert set(view(kzoo, "started_at, host, device, commit_id")) == {run}
    samples = kzoo.sql("SELECT time_us FROM result_samples WHERE result_id = 2")
    assert [row["time_us"] for row in samples] == [1100, 1900, 1200]
    again = put(kzoo, json.dumps(json.loads(GOOGLE), sort_keys=True).encode("utf-16"))
    assert kzoo.one("import", again)["results_added"] == 0


def test_interleaved_repetitions_in_google_benchmarks_old_format(kzoo):
    entries = [
        {"name": name, "real_time": time * scale, "time_unit": "us"}
        for time in (9, 1, 8, 2, 7, 3, 6, 4, 5, 10)
        for name, scale in (("a/1", 1), ("b", 0.1))
    ] + [{"name": f"a/1_{name}", "real_time": 99} for name in ("mean", "stddev")]
    document = {"context": {"date": "2018-05-06 07:08:09"}, "benchmarks": entries}
    kzoo.run("import --device Xeon", put(kzoo, json.dumps(document)))
    assert view(kzoo, "device, op, median_us, ci_low_us, ci_high_us, samples") == [
        ("Xeon", "a", 5.5, 2, 9, 10),
        ("Xeon", "b", 0.55, 0.2, 0.9, 10),
    ]


def test_nvbench(kzoo):
    path = put(kzoo, NVBENCH)
    os.utime(path, (0, 1741964940))
    assert "--started-at" in kzoo.run("import", path).stderr
    case, mean = '{"Elements":1048576,"Fill":0.5,"T{ct}":"F32"}', "the time is a mean"
    assert view(kzoo, "device_uuid, op, params, status, mode, median_us, samples, detail") == [
        (None, "reduce", case, "unverified", "cold", 21.504, 640, None),
        (None, "reduce", case, "unverified", "hot", 9.5, 9000, mean),
        (None, "launch", "{}", "unverified", "cold", 3, None, mean),
        ("card 2", "reduce", '{"T{ct}":"F64"}', "skip", None, None, None, "too large"),
    ]
    run = ("2025-03-14T15:09:00.000Z", "NVIDIA L4", 89, None)
    assert set(view(kzoo, "started_at, device, capability, commit_id")) == {run}


def test_an_undated_file_is_known_by_its_content(kzoo):
    kzoo.run("import", put(kzoo, NVBENCH))
    before = contents(kzoo.db)
    copy = put(kzoo, json.dumps(json.loads(NVBENCH), sort_keys=True))
    os.utime(copy, (0, 1741964940))
    kzoo.run("import", copy)
    assert contents(kzoo.db) == before
    next_night = put(kzoo, NVBENCH.replace("9.5e-06", "9.6e-06"))
    os.utime(next_night, (0, 1741964940))
    assert kzoo.one("import", next_night)["results_added"] == 4
    for day in (1, 2):
        assert kzoo.one(f"import --started-at 2025-01-0{day}", copy)["results_added"] == 4


def test_rows_may_be_lines_or_an_array(kzoo):
    array = json.dumps([json.loads(line) for line in LINES.splitlines()], indent=2)
    done = kzoo.json("import", put(kzoo, array), SAMPLES / "bench.jsonl")
    assert [row["results_added"] for row in done] == [2, 0]
    assert view(kzoo, "status, mode, median_us") == [
        ("unverified", "hot", 1.5),
        ("fail", None, None),
    ]


BAD = {
    "line 2: the JSON array is truncated": "[" + LINES.splitlines()[0] + ",\n",
    'line 15: malformed JSON near \'"real_time": 1.1 ': GOOGLE.replace("1.1,", "1.1"),
    "line 7: malformed JSON": GOOGLE.replace('"level": 1,', '"level": 1,,'),
    "line 23: the JSON stops in the middle": GOOGLE[:-30],
    "line 24: the JSON stops in the middle": GOOGLE[:-2],
    "line 26: expected a JSON object, not 'done'": GOOGLE + "done",
    "line 20: time_unit 'h' is not": GOOGLE.replace('"s"', '"h"'),
    "line 16: real_time '-1.9' is not a time": GOOGLE.replace("1.9", "-1.9"),
    "line 2: '01/02/19 10:00:00' is ambiguous": re.sub(r"2025.*:00", "01/02/19 10:00:00", GOOGLE),
    "line 4: a string holds a NUL": GOOGLE.replace("bench-1", r"a\u0000b"),
    "line 4: a string holds half of a UTF-16": GOOGLE.replace("bench-1", r"a\ud83db"),
    "line 2: malformed JSON near '}'": LINES.replace('"result_id":2', '"result_id":2,'),
    "line 22: device 7 is not among": NVBENCH.replace('"device": 1', '"device": 7'),
    "line 9: nv/batch/time/gpu: 'x' is not": NVBENCH.replace("9.5e-06", "x"),
    "version 2 of nvbench's JSON": NVBENCH.replace('"major": 1', '"major": 2'),
    "from before it had a version": '{"devices": [], "benchmarks": [{"name": "a", "states": {}}]}',
    "line 2: median_us 'x' is not": LINES.replace('"median_us":null', '"median_us":"x"'),
    "line 1: the JSON is nested more than": '{"a":' + "[" * 100_000,
    "line 1: this JSON is not nvbench's": '{"a": 1}',
}


@pytest.mark.parametrize("message", BAD)
def test_bad_json_is_refused_whole(kzoo, message):
    assert message in kzoo.run("import", put(kzoo, BAD[message]), status=2).stderr
    assert not kzoo.db.exists()


GOOGLE_START = '{"context":{"date":"2025-01-01"},"benchmarks":['
STATES_START = '{"meta":{},"devices":[],"benchmarks":[{"name":"a","states":['
LARGE = {
    "it is an array of other values": ("[", "0,", "0]"),
    "it is a single value": ('"', "x", '"'),
    "this JSON is not nvbench's": ('{"a":[', "{},", "{}]}"),
    "a JSON object is too large": ("{", '"a":0,', '"a":0}'),
    "a JSON value is too large": ('{"op":"', "x", '"}'),
    "member 'params' is too large": ('{"op":"a","params":{"n":[', "0,", "0]}}"),
    "nested more than": ("", "[", ""),
    "the file is truncated": (GOOGLE_START, '{"name":"a","real_time":1},', ""),
    "an element of 'benchmarks' is not": (GOOGLE_START, "0,", "0]}"),
    "an entry lacks its name": (GOOGLE_START, "{},", "{}]}"),
    "a state lacks its summaries": (STATES_START, "{},", "{}]}]}"),
    "a summary lacks its tag": (STATES_START + '{"summaries":[', "{},", "{}]}]}]}"),
    "too many axes": (
        STATES_START + '{"summaries":null,"axis_values":[',
        '{"name":"a","value":"1"},',
        "{}]}]}]}",
    ),
}


@pytest.mark.parametrize("message", LARGE)
def test_a_large_file_of_the_wrong_shape_is_refused_in_three_times_its_size(shipped, message):
    size = 20_000_000
    start, item, end = LARGE[message]
    path = put(shipped, start + item * (size // len(item)) + end)

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * size, 3 * size))

    assert message in shipped.run("import", path, status=2, preexec_fn=limit).stderr
    path.unlink()


def test_a_document_may_be_larger_than_any_of_its_objects_may(shipped):
    document = json.loads(GOOGLE)
    document["context"]["notes"] = list(range(300_000))
    document["benchmarks"] = [
        {"name": f"a/{n}", "real_time": 1, "b": "c" * 999} for n in range(2000)
    ]
    assert shipped.one("import", put(shipped, json.dumps(document)))["results_added"] == 2000


def test_a_row_keeps_its_escapes_and_nested_values(kzoo):
    row = json.loads(LINES.splitlines()[0])
    row |= {"op": 'é\\"', "params": {"s": "NaN }", "v": [1, True]}, "metrics": {"x": float("nan")}}
    kzoo.run("import", put(kzoo, json.dumps(row, indent=1)))
    assert view(kzoo, "op, params, metrics") == [
        ('é\\"', '{"s":"NaN }","v":[1,true]}', '{"x":null}')
    ]


def test_what_is_not_finite_is_null_outside_strings_alone(kzoo):
    metrics = r'{"a":nan,"b":[-nan,inf,-Infinity,-1e999],"c\"":"\\","nan":"-inf \ud83d\ude00"}'
    kzoo.run("import", put(kzoo, LINES.splitlines()[0][:-1] + f',"metrics":{metrics}}}'))
    assert view(kzoo, "metrics") == [
        (r'{"a":null,"b":[null,null,null,-1e999],"c\"":"\\","nan":"-inf 😀"}',)
    ]


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        pieces = [
            b"",
            data[other : other + 20],
            rng.randbytes(1),
            rng.choice(b'"{}[],;\\\n-9').to_bytes(1, "big"),
        ]
        data[at : at + rng.choice([0, 1, 1, 8])] = rng.choice(pieces)
    return bytes(data)


@pytest.mark.parametrize("sample", sorted(path.name for path in SAMPLES.glob("[a-z]*")))
def test_a_damaged_file_goes_in_or_is_refused_with_its_line(kzoo, sample):
    rng, data = random.Random(sample), (SAMPLES / sample).read_bytes()
    paths = [put(kzoo, mutated(rng, data), f"m{n}") for n in range(150)]
    cut = [put(kzoo, data[: rng.randrange(len(data) - 1)], f"cut{n}") for n in range(30)]
    done = kzoo.run("import --json", *paths, *cut, status=2)
    accepted = {json.loads(line)["file"] for line in done.stdout.splitlines()}
    refused = set(re.findall(r"^kzoo: (\S+), line \d+: .", done.stderr, re.MULTILINE))
    assert accepted and accepted | refused == set(map(str, paths + cut))
    if sample.endswith(".json") or sample.startswith("export"):
        assert refused >= set(map(str, cut))
    if not sample.startswith("export"):
        assert ("pass",) not in view(kzoo, "status")
    before = contents(kzoo.db)
    kzoo.run("import", *sorted(accepted))
    assert contents(kzoo.db) == before
