"""Small files in Google Benchmark's and nvbench's formats."""

import json


def google(names, day=1, **fields):
    """The first name takes 1 us, the second 2 us, and so on."""
    entries = [
        {"name": name, "run_name": name, "repetitions": 1, "real_time": time, "time_unit": "us"}
        | fields
        for time, name in enumerate(names, 1)
    ]
    context = {"date": f"2025-01-{day:02}T03:00:00Z", "host_name": "box"}
    return json.dumps({"context": context, "benchmarks": entries})


def registered_twice():
    document = json.loads(google(["k", "k", "k"], day=3))
    for entry, family in zip(document["benchmarks"], (3, 3, 7), strict=True):
        entry["family_index"] = family
    return json.dumps(document)


def benchmark(name, time_us, device=0, cpu_only=False):
    """One of nvbench's, with one state, which is skipped if it has no time."""
    tag = "nv/cpu_only/time/cpu/mean" if cpu_only else "nv/cold/time/gpu/mean"
    data = [{"name": "value", "type": "float64", "value": f"{time_us}e-6"}]
    state = {
        "device": device,
        "axis_values": [{"name": "n", "type": "int64", "value": "8"}],
        "summaries": [{"tag": tag, "data": data}] if time_us else None,
        "is_skipped": not time_us,
    }
    return {"name": name, "devices": None if cpu_only else [device], "states": [state]}


def nvbench(program, *benchmarks, has_gpu=True):
    devices = [{"id": 0, "name": "NVIDIA L4", "sm_version": 890}] if has_gpu else None
    meta = {"argv": [program, "--json", "out.json"], "version": {"json": {"major": 1}}}
    return json.dumps({"meta": meta, "devices": devices, "benchmarks": benchmarks})


# tests/formats/1/imported.jsonl is the export of a database into which format 1 imported these.
IMPORTED_BY_FORMAT_1 = [
    google(["k/8", "k/8/manual_time", "k/8/real_time", "loop/iterations:5", "t<1<<4>/8"]),
    google(["off/manual_time", "off"], day=2, skipped=True),
    nvbench("bin/cub.bench.scan.base", benchmark("base", 3), benchmark("small", 4)),
    nvbench("mixed", benchmark("copy", 5), benchmark("parse", 6, cpu_only=True)),
    nvbench("host", benchmark("hash", 7, cpu_only=True)),
    registered_twice(),
]
