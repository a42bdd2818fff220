"""`kzoo unjudged`: each way in which a night's times can escape the detector."""

import csv
import datetime
import json

import pytest

TONIGHT = "2025-03-01"
STEADY = [100.0, 100.1, 100.2] * 7


def rows(start, hours, times, **columns):
    first = datetime.datetime.fromisoformat(start)
    usual = {"device": "H100", "device_uuid": "GPU-1", "label": "nightly", "variant": "v"}
    return [
        {
            "started_at": (first + datetime.timedelta(hours=hours * i)).isoformat(),
            "commit_id": f"{start[6]}abc{i if hours == 24 else 0:03}",
            "op": "op",
            "median_us": time,
            **usual,
            **columns,
        }
        for i, time in enumerate(times)
    ]


def before(times=STEADY, **columns):
    return rows("2025-01-01", 24, times, **columns)


def tonight(*times, **columns):
    return rows(TONIGHT, 1, times, **columns)


def load(kzoo, history):
    with open(kzoo.folder / "history.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list({key: 0 for row in history for key in row}))
        writer.writeheader()
        writer.writerows(history)
    kzoo.run("import history.csv")


DIRTY = {"commit_id": "f00d123-dirty"}
OLD = {"commit_id": "01d0123"}
CPU = {"device_uuid": "CPU-host"}
SLOW_AND_DIRTY = before() + rows("2025-02-01", 24, [300, 300.2, 300.1, 300], **DIRTY)
CASES = {
    "steady": (before() + tonight(100.1), 0, "judged", "1 series set against"),
    "confirmed": (before() + tonight(190, 190, 190), 0, "judged", ""),
    "an outlier": (before() + tonight(190, 100), 0, "judged", ""),
    "first": (tonight(100), 0, "new", "first night"),
    "first after runs by hand": (before(label="default") + tonight(100), 0, "new", "first night"),
    "one more variant": (before() + tonight(100) + tonight(5, variant="w"), 0, "judged new", ""),
    "renamed": (before() + tonight(190, variant="w"), 1, "new", "share none"),
    "no time": (before(), 1, "", "No time was stored"),
    "dirty": (before() + tonight(300, **DIRTY), 1, "changed_tree", "+199.7%  op/v"),
    "dirty and no slower": (before() + tonight(100, **DIRTY), 1, "changed_tree", "changed tree"),
    "dirty from the first": (tonight(100, **DIRTY), 1, "changed_tree", "changed tree"),
    "dirty elsewhere": (
        SLOW_AND_DIRTY + before(variant="w") + tonight(100, variant="w"),
        1,
        "slower_in_changed_tree judged",
        "regressions --dirty",
    ),
    "clean again": (SLOW_AND_DIRTY + tonight(100), 0, "judged", ""),
    "not measured again": (before() + tonight(104), 1, "not_remeasured", "not measured again"),
    "slow twice": (before() + tonight(150, 250), 1, "unconfirmed", "+49."),
    "slight": (before() + tonight(103, 104), 0, "slight_jump", "too little"),
    "second night": (before([100]) + tonight(190, 190), 1, "unconfirmed", "+90.0%"),
    "second night, confirmed": (before([100]) + tonight(190, 190, 190), 0, "judged", ""),
    "third night": (before([100, 140, 140]) + tonight(140, 140), 1, "unconfirmed", "+40.0%"),
    "noisy": (before([124, 89, 111, 117, 77, 103, 103, 106]) + tonight(185), 1, None, "op/v"),
    "young and scattered": (before([100]) + tonight(112, 120, 116), 0, None, ""),
    "a noisy CPU": (before([100], **CPU) + tonight(130, 135, 140, **CPU), 0, None, ""),
    "new timer": (
        before(timer_version=1) + tonight(190, timer_version=2),
        1,
        "new_method",
        "version",
    ),
    "new card": (before() + tonight(190, device_uuid="GPU-2"), 1, "new_card", "other cards"),
    "new label": (before(label="night") + tonight(190), 1, "new_label", "other labels"),
    "oldest commit": (
        rows("2024-01-01", 1, [5], variant="w", **OLD) + before() + tonight(190, **OLD),
        1,
        "oldest_commit",
        "later commits",
    ),
}


@pytest.mark.parametrize(("history", "status", "found", "said"), CASES.values(), ids=CASES)
def test_a_night_passes_only_if_its_times_were_judged(kzoo, history, status, found, said):
    load(kzoo, history)
    done = kzoo.run(f"unjudged --label nightly --since {TONIGHT} --json", status=status)
    assert said in done.stderr
    findings = [json.loads(line)["finding"] for line in done.stdout.splitlines()]
    assert found is None or findings == found.split()


def test_the_night_is_the_latest_one_unless_a_time_is_given(shipped):
    load(shipped, SLOW_AND_DIRTY)
    assert "changed tree" in shipped.run("unjudged", status=1).stdout
    assert "--since" in shipped.run("unjudged --since yesterday", status=2).stderr


def test_the_night_is_that_of_the_commit_timed_last(kzoo):
    load(kzoo, rows(TONIGHT, 1, [100] * 5, **OLD) + rows(f"{TONIGHT}T06:00", 1, [190, 190]))
    assert "+90.0%" in kzoo.run("unjudged --label nightly", status=1).stdout


@pytest.mark.parametrize(
    ("main", "status"),
    [
        ([(4, 200)] * 3, 1),
        ([(4, 130)] * 2, 1),
        ([(4, 200)] * 3 + [(5, 200)] * 3 + [(6, 200)], 1),
        ([(4, 100)] * 3, 0),
        ([(4, 200)] * 3 + [(5, 100)], 0),
    ],
)
def test_a_deeper_branch_hides_no_slowdown(kzoo, main, status):
    def at(branch, depth):
        return {
            "commit_id": f"{branch}00{depth}",
            "repository": "mine",
            "commit_depth": depth,
        }

    runs = [(at("aaaa" if depth < 4 else "bbbb", depth), 100) for depth in range(8)]
    runs += [(at("aaaa", depth), time) for depth, time in main]
    days = before([time for _, time in runs])
    load(kzoo, [day | commit for day, (commit, _) in zip(days, runs, strict=True)])
    said = kzoo.run("unjudged --label nightly", status=status).stdout
    assert ("later commit is bbbb007" in said and "a label of its own" in said) == bool(status)


def test_only_loaded_needs_a_file(shipped):
    assert "--load" in shipped.run("check --only-loaded", status=2).stderr
