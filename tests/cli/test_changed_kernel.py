"""`compare` and `regressions` name the kernel that changed."""

import json

import pytest
from histories import History, commit

PAIR = f"compare {commit(19)[:7]} {commit(20)[:7]}"


def stored(kernels):
    if not isinstance(kernels, dict):
        return kernels
    return json.dumps({name: {"time_us": time} for name, time in kernels.items()})


def write(kzoo, before, after, times=(100, 120)):
    with History(kzoo.db) as history:
        for night in range(30):
            late = night >= 20
            history.add(night, times[late], kernels=stored(after if late else before))


@pytest.mark.parametrize(
    ("after", "says"),
    [
        ({"scan": 81, "sum": 36}, "kernel sum went from 17.00 to 36.00 us"),
        ({"scan": 80, "sum": 17, "pack": 20}, "kernel pack is new (20.00 us)"),
        ({"scan<2>": 100, "sum": 17}, "kernel scan<2> replaced scan (80.00 → 100.0 us)"),
        ({"scan<2>": 80, "sum": 37}, "kernel sum went from 17.00 to 37.00 us"),
        ({"scan": 96, "sum": 20.4}, None),  # all of them slowed alike
        ({"scan": 81, "sum": 17}, None),  # the time went between them
        (None, None),
        ('{"scan": [1], "sum": {"time_us": "x"}}', None),
        ("not JSON", None),
    ],
)
def test_a_slowdown_names_its_kernel(kzoo, after, says):
    write(kzoo, {"scan": 80, "sum": 17}, after)
    assert kzoo.one("regressions", status=1)["cause"] == (says or "unknown")
    lines = kzoo.run(PAIR, status=1).stdout.splitlines()
    assert [line.strip() for line in lines if "kernel " in line] == ([says] if says else [])


def test_a_speed_up_names_its_kernel_in_every_form(kzoo):
    write(kzoo, {"scan": 80, "sum": 17}, {"scan": 81}, times=(100, 84))
    row = kzoo.one(PAIR)
    assert (row["kernel"], row["kernel_a_us"], row["kernel_b_us"]) == ("sum", 17, None)
    assert "kernel sum is gone" in kzoo.run(f"{PAIR} --markdown").stdout


def test_a_case_that_is_the_same_names_none(kzoo):
    write(kzoo, {"scan": 80}, {"scan": 81}, times=(100, 101))
    assert kzoo.one(PAIR)["kernel"] is None
