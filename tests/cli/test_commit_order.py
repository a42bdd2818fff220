"""A series is in the order of its commits, whenever they were timed."""

import random
import subprocess

import pytest
from histories import History, commit, noisy, started_at

from harness import SMALL

FACTS = [(), ("committed_at",), ("commit_depth",), ("committed_at", "commit_depth")]


class Log:
    """Times commits by their number, one a night, and stores only the given facts about them."""

    def __init__(self, kzoo, facts=FACTS[-1], repository="https://example.org/kernels"):
        self.kzoo, self.facts, self.repository = kzoo, facts, repository
        self.night = 100
        self.rng = random.Random(1)

    def time(self, numbers, level, depth=lambda n: n, date=lambda n: n, **columns):
        with History(self.kzoo.db) as history:
            for number in numbers:
                known = {"committed_at": started_at(date(number)), "commit_depth": depth(number)}
                row = {fact: known[fact] for fact in self.facts}
                row |= {"commit_id": commit(number), "repository": self.repository}
                row |= {"commit_subject": f"Change {number}\x1b[2J"}
                revision = history.insert("revision", row) if self.facts else None
                time = noisy(self.rng, level, 0.003, 0)
                self.night += 1
                history.add(
                    self.night, time, commit_id=commit(number), revision=revision, **columns
                )


def assert_step(kzoo, number, ratio):
    found = kzoo.one("regressions", status=1)
    assert [(s["commit_id"], s["confirmed"]) for s in found["steps"]] == [(commit(number), True)]
    assert found["ratio"] == pytest.approx(ratio, rel=0.01)
    return found


@pytest.mark.parametrize("facts", FACTS)
def test_more_runs_of_a_good_commit_erase_nothing(kzoo, facts):
    log = Log(kzoo, facts)
    log.time(range(20), 100)
    log.time(range(20, 30), 120)
    for again in [[19], [19] * 5, [3]]:
        log.time(again, 100)
        assert assert_step(kzoo, 20, 1.2)["good_commit_id"] == commit(19)
    log.time([19] * 3, 100, timer_version=2)
    assert_step(kzoo, 20, 1.2)


@pytest.mark.parametrize("facts", FACTS[1:])
@pytest.mark.parametrize(("old", "driver"), [(150, "570.86"), (150, "580"), (80, "580")])
def test_timing_old_commits_later_raises_nothing(kzoo, facts, old, driver):
    log = Log(kzoo, facts)
    log.time(range(10, 30), 100)
    log.time(range(10), old, driver=driver)
    assert kzoo.json("regressions") == []


def test_timing_old_commits_later_can_find_a_regression(kzoo):
    log = Log(kzoo)
    log.time(range(10, 30), 120)
    log.time(reversed(range(10)), 100)
    found = assert_step(kzoo, 10, 1.2)
    assert (found["repository"], found["commit_subject"]) == (log.repository, "Change 10\x1b[2J")
    assert "Change 10 [2J" in kzoo.run("regressions", status=1).stdout


def test_ancestry_outranks_a_wrong_clock(kzoo):
    log = Log(kzoo)
    log.time(range(20, 30), 120, date=lambda n: -n)
    log.time(range(20), 100)
    assert_step(kzoo, 20, 1.2)


def test_commits_with_and_without_facts_are_in_one_order(kzoo):
    log = Log(kzoo, ())
    log.time(range(10, 20), 100)
    log.facts = FACTS[1]
    log.time(range(20, 25), 120, date=lambda n: 100 + n)
    log.facts = FACTS[-1]
    log.time(range(25, 30), 120, date=lambda n: 100 + n)
    log.time(range(10), 100)
    log.facts = ()
    log.time([5], 100)
    assert assert_step(kzoo, 20, 1.2)["good_commit_id"] == commit(19)


def test_depths_of_two_repositories_do_not_compare(kzoo):
    log = Log(kzoo)
    log.time(range(20), 100, depth=lambda n: 1000 + n)
    log.repository = "a-new-home"
    log.time(range(20, 30), 120)
    assert_step(kzoo, 20, 1.2)


@pytest.mark.parametrize("number", [19, 7])
@pytest.mark.parametrize("change", ["driver", "host"])
def test_a_new_environment_shows_under_one_commit(kzoo, number, change):
    log = Log(kzoo)
    log.time(range(20), 100)
    log.time([number] * 5, 120, **{change: "new"})
    assert change in assert_step(kzoo, number, 1.2)["cause"]
    log.time(range(20, 25), 100, **{change: "new"})
    assert kzoo.json("regressions") == []


@pytest.mark.parametrize("none", [None, "unknown"])
def test_runs_without_a_commit_keep_their_time(kzoo, none):
    with History(kzoo.db) as history:
        history.series([100, 100.2] * 3, commit_id=none)
        history.series([100, 100.2] * 7, first_night=6)
        history.series([120, 120.2] * 3, first_night=20, commit_id=none)
    assert kzoo.one("regressions", status=1)["started_at"] == started_at(20)


@pytest.mark.parametrize(("repository", "repeated"), [(None, True), ("kernels", False)])
def test_remeasuring_gives_a_commit_only_where_no_checkout_does(kzoo, repository, repeated):
    for name in ["good", "bad"]:
        kzoo.run(f"bench swiglu_fwd/cpu {SMALL} --commit {name}")
    kzoo.sql("UPDATE result SET median_us = 100 * id")
    kzoo.sql("UPDATE revision SET repository = ?", repository)
    line = kzoo.run("regressions --remeasure").stdout
    subprocess.run(["sh"], input=line, cwd=kzoo.folder, env=kzoo.env, text=True, check=True)
    (latest,) = kzoo.sql("SELECT commit_id FROM results WHERE result_id = 3")
    assert (latest["commit_id"] == "bad") == repeated
