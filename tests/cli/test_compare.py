"""`kzoo compare`, and the script behind `make compare`."""

import itertools
import random
import shutil
import subprocess
import sys

import pytest
from histories import History, commit, noisy, simulate

from harness import BUILD, ROOT, SMALL

PAIR = f"compare {commit(0)[:7]} {commit(1)[:7]}"


def write(kzoo, a, b, **columns):
    """The runs of two commits."""
    with History(kzoo.db) as history:
        for night, times in enumerate([a, b]):
            for repeat, time in enumerate(times):
                outcome = {"status": time, "detail": "why"} if isinstance(time, str) else {}
                history.add(night + repeat / 1000, None if outcome else time, **outcome, **columns)


@pytest.mark.parametrize(
    ("a", "b", "verdict", "status"),
    [
        ([100], [103], "slower", 1),
        ([100], [90], "faster", 0),
        ([100] * 8, [101.9] * 8, "same", 0),
        ([4] * 8, [4.4] * 8, "same", 0),
        ([4] * 8, [4.5] * 8, "slower", 1),
        ([90, 100, 110], [95, 105, 115], "same", 0),
        ([100] * 8, [100] * 7 + [150], "same", 0),
        ([100] * 7 + [150], [103] * 8, "slower", 1),
        ([100], ["fail"], "broken", 1),
        ([100], ["crash"], "broken", 1),
        ([100], ["timeout"], "broken", 1),
        ([100], ["skip"], "broken", 1),
        ([100], ["fail", 100], "broken", 1),
        (["skip"], ["fail"], "broken", 1),
        (["fail"], [100], "fixed", 0),
        (["pass"], ["pass"], "same", 0),
        (["fail"], ["fail"], "incomparable", 2),
        (["skip"], ["skip"], "incomparable", 2),
    ],
)
def test_verdicts(kzoo, a, b, verdict, status):
    write(kzoo, a, b)
    assert kzoo.one(PAIR, status=status)["verdict"] == verdict


@pytest.mark.parametrize(
    ("b", "verdict", "status"),
    [
        ("fail", "broken", 1),
        ("crash", "broken", 1),
        ("timeout", "broken", 1),
        ("skip", "only_b", 0),
    ],
)
def test_a_new_case_must_not_fail(kzoo, b, verdict, status):
    write(kzoo, [100], [100])
    write(kzoo, [], [b], op="new")
    verdicts = {row["op"]: row["verdict"] for row in kzoo.json(PAIR, status=status)}
    assert verdicts == {"scale": "same", "new": verdict}


def test_the_ratio_has_an_interval_and_a_threshold(kzoo):
    write(kzoo, [100], [110])
    row = kzoo.one(PAIR, status=1)
    assert 1.08 < row["ratio_low"] < row["ratio"] == 1.1 < row["ratio_high"] < 1.12
    assert (row["a_median_us"], row["b_median_us"], row["params"]) == (100, 110, {"n": 1024})
    kzoo.run(f"{PAIR} --threshold 9%", status=1)
    kzoo.run(f"{PAIR} --threshold 10")


def test_a_runs_own_wide_interval_counts(kzoo):
    write(kzoo, [100], [105], ci_low_us=90, ci_high_us=115)
    assert kzoo.one(PAIR)["verdict"] == "same"


def test_runs_that_agree_outweigh_their_own_intervals(kzoo):
    write(kzoo, [100] * 8, [200] * 8, ci_low_us=90, ci_high_us=9000)
    assert kzoo.one(PAIR, status=1)["verdict"] == "slower"


def test_the_history_says_how_noisy_a_case_is(kzoo):
    write(kzoo, [100], [105])
    kzoo.run(PAIR, status=1)
    rng = random.Random(1)
    with History(kzoo.db) as history:
        history.series([noisy(rng, 100, 0.04) for _ in range(30)], first_night=2)
    assert kzoo.one(PAIR)["verdict"] == "same"


def test_comparisons_of_many_cases_are_seldom_wrong():
    assert simulate("compare_quiet", 200 * 150)["red"] == 0
    assert simulate("compare_noisy", 200 * 150)["red"] <= 0.05 * 200
    assert simulate("compare_3", 20 * 150)["slower"] >= 0.99 * 20 * 150


def test_cases_of_one_side_are_listed_and_are_no_success_alone(kzoo):
    write(kzoo, [100], [], op="old")
    write(kzoo, [], [100], op="new")
    assert "no case in common" in kzoo.run(PAIR, status=2).stderr
    write(kzoo, [100], [100])
    verdicts = {row["op"]: row["verdict"] for row in kzoo.json(PAIR)}
    assert verdicts == {"old": "only_a", "new": "only_b", "scale": "same"}
    assert "only in A" in kzoo.run(PAIR).stdout
    assert kzoo.one(f"{PAIR} 'sc*' n=1k")["op"] == "scale"


@pytest.mark.parametrize(
    "change", [{"mode": "hot"}, {"timer_version": 2}, {"generator_version": 2}]
)
def test_another_mode_or_method_is_not_compared(kzoo, change):
    write(kzoo, [100], [])
    write(kzoo, [], [150], **change)
    assert {row["ratio"] for row in kzoo.json(PAIR, status=2)} == {None}


@pytest.mark.parametrize(
    ("a", "b", "note"),
    [
        ("f32", "f32", ""),
        (None, "f32", ""),
        (None, "storage", " (precision storage)"),
        ("tf32", "tf32", " (precision tf32)"),
        ("f32", "storage", " (precision f32 → storage)"),
        ("storage", "f32", " (precision storage → f32)"),
    ],
)
def test_a_lower_or_changed_precision_is_named(kzoo, a, b, note):
    write(kzoo, [100], [], precision=a)
    write(kzoo, [], [90], precision=b)
    row = kzoo.one(PAIR)
    assert (row["verdict"], row["a_precision"], row["b_precision"]) == ("faster", a, b)
    assert f"scale/vector n=1024{note}\n" in kzoo.run(PAIR).stdout


def test_each_kind_of_side(kzoo):
    with History(kzoo.db) as history, History(kzoo.folder / "other") as other:
        history.add(0, 500, label="old", device="NVIDIA L4", device_uuid="GPU-dddd")
        history.add(1, 100, label="old", device="NVIDIA L4", device_uuid="GPU-dddd", uuid="abcd-1")
        history.add(2, 200, label="new", device="NVIDIA L40S", device_uuid="GPU-eeee")
        history.add(-1, 900, commit_id=commit(1) + "-dirty", device="X")
        other.add(0, 200)
    for a in ["abcd", commit(1), "old", "l4", "device:NVIDIA L4", "gpu-dd"]:
        assert kzoo.one("compare", a, "new", status=1)["ratio"] == 2
    assert kzoo.one("compare old other", status=1)["ratio"] == 2
    assert kzoo.one(f"compare old {commit(1)[:6]}-dirty", status=1)["ratio"] == 9
    assert kzoo.one("compare other file:other")["ratio"] == 1


def test_cards_are_compared_with_themselves(kzoo):
    write(kzoo, [100], [100])
    write(kzoo, [200], [220], device_uuid="GPU-bbbb1111")
    ratios = {row["device_uuid"]: row["ratio"] for row in kzoo.json(PAIR, status=1)}
    assert ratios == {"GPU-aaaa0000": 1, "GPU-bbbb1111": 1.1}
    assert "GPU-bbbb1111" in kzoo.run(PAIR, status=1).stdout


@pytest.mark.parametrize("model", ["NVIDIA H100", "NVIDIA H200"])
def test_a_shared_card_does_not_keep_the_others_from_pairing(kzoo, model):
    write(kzoo, [100], [100])
    write(kzoo, [100], [], device=model, device_uuid="GPU-bbbb1111")
    write(kzoo, [], [300], device=model, device_uuid="GPU-cccc2222")
    ratios = {row["device_uuid"]: round(row["ratio"], 6) for row in kzoo.json(PAIR, status=1)}
    assert ratios == {"GPU-aaaa0000": 1, "GPU-cccc2222": 3}


def test_a_card_is_shared_only_for_the_cases_that_both_sides_ran_on_it(kzoo):
    write(kzoo, [100], [100], op="other")
    write(kzoo, [100], [])
    write(kzoo, [], [300], device_uuid="GPU-bbbb1111")
    verdicts = {row["op"]: row["verdict"] for row in kzoo.json(PAIR, status=1)}
    assert verdicts == {"other": "same", "scale": "slower"}


def test_markdown_keeps_names_as_text(kzoo):
    write(kzoo, [100], [110], op="a|b`<i>_c_", variant="two_words")
    table = [
        line for line in kzoo.run(f"{PAIR} --markdown", status=1).stdout.split("\n") if "|" in line
    ]
    assert {line.replace("\\|", "").count("|") for line in table} == {8}
    assert "**slower**" in table[2] and r"a\|b\`\<i\>\_c\_/two_words" in table[2]


def test_markdown_has_the_verdict_and_then_the_largest_changes_that_fit(kzoo):
    with History(kzoo.db) as history:
        for n in range(3000):
            history.add(0, 100, params={"n": n})
            history.add(1, 100 if n % 3 == 0 else 200 + n, params={"n": n})
    page = kzoo.run(f"{PAIR} --markdown", status=1).stdout
    rows = [line for line in page.splitlines() if "scale/vector" in line]
    assert page.startswith("**Slower:** 2000 slower, 1000 same;")
    assert 55_000 < len(page.encode()) <= 60_000
    assert "n=2999 " in rows[0] and all(row.startswith("| **slower**") for row in rows)
    assert f"\n{2000 - len(rows)} more changed cases are left out" in page


def test_markdown_of_no_change_has_no_table(kzoo):
    write(kzoo, [100], [100])
    page = kzoo.run(f"{PAIR} --markdown").stdout
    assert page.startswith("**No worse:** 0 slower, 1 same;") and "|" not in page


def test_markdown_shows_a_case_that_fails_on_both_sides(kzoo):
    write(kzoo, [100], [100])
    write(kzoo, ["fail"], ["crash"], op="wrong")
    write(kzoo, ["skip"], ["skip"], op="skipped")
    page = kzoo.run(f"{PAIR} --markdown").stdout
    assert "**1 case fails on both sides.**" in page and "skipped" not in page
    assert "| incomparable | fail | crash | - | - | 0+0 | wrong/vector" in page


def test_markdown_makes_no_link_or_mention_and_cuts_long_text(kzoo):
    write(kzoo, [100], [])
    with History(kzoo.db) as history:
        history.add(1, None, status="fail", detail="@all\nhttps://a.b www.c.d " + "é" * 70_000)
    page = kzoo.run(f"{PAIR} --markdown", status=1).stdout
    assert page.startswith("**Broken:**") and page.endswith("é… |\n")
    assert "\\@\u2060all https\\://a.b www\\.c.d" in page


def test_another_generator_is_named_as_the_reason(kzoo):
    write(kzoo, [100], [])
    write(kzoo, [], [100], generator_version=2)
    done = kzoo.run(f"{PAIR} --markdown", status=2)
    assert done.stdout.startswith("**Nothing was compared:**")
    assert "generator_version" in done.stdout and "generator_version" in done.stderr


def test_a_commit_selects_its_own_results_of_a_run(kzoo):
    """Two nights of one kzoo, with two repositories, of which only one has a new commit."""
    with History(kzoo.db) as history:
        ids = [history.insert("revision", {"commit_id": commit(n)}) for n in range(3)]
        for night, time in enumerate([100, 150]):
            run = history.run(night, commit_id=commit(9))
            history.result(run, time, revision=ids[night])
            history.result(run, time, variant="other", revision=ids[2])
            history.result(run, time, variant="built_in")
    row = kzoo.one(PAIR, status=1)
    assert (row["variant"], row["ratio"]) == ("vector", 1.5)
    assert kzoo.one("compare", commit(9), commit(9))["variant"] == "built_in"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nightly", "takes two"),
        ("nightly nihgtly", "'nihgtly' is no file, and no run"),
        ("nightly missing.db", "missing.db"),
        ("nightly commit:nightly", "is no commit"),
        ("nightly H200", "'label:H200', 'device:NVIDIA H200'"),
        ("nightly nightly scael", "'scael' matches no"),
        ("nightly nightly --threshold=-1", "out of range"),
        ("nightly nightly --threshold %", "not a number"),
        ("nightly nightly --json --markdown", "contradicts"),
    ],
)
def test_bad_command_lines(kzoo, line, message):
    write(kzoo, [100], [100])
    write(kzoo, [100], [100], label="H200")
    assert message in kzoo.run(f"compare {line}", status=2).stderr


# ---- make compare ----

# A project whose "build" is a script: the real kzoo, but for the times that it stores.
MAKEFILE = """include mk/targets/compare.mk
BUILD ?= build
.PHONY: $(BUILD)/kzoo
$(BUILD)/kzoo:
\t@test "$$(cat time)" != broken && mkdir -p $(@D)
\t@sed "s/TIME/$$(cat time)/g" kzoo.in > $@ && chmod +x $@
"""
PROGRAM = f"""#!/bin/sh
[ "$1" = bench ] || exec '{BUILD / "kzoo"}' "$@"
echo TIME >> "$ORDER"
'{BUILD / "kzoo"}' "$@" || exit
for db; do :; done
"$PYTHON" -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute(
    "UPDATE result SET median_us = TIME, ci_low_us = TIME, ci_high_us = TIME")' "$db"
"""
CASE = f"swiglu_fwd/cpu {SMALL} --mode hot"


class Project:
    def __init__(self, kzoo):
        self.folder = kzoo.folder / "project"
        self.order = kzoo.folder / "order"
        self.env = {name: value for name, value in kzoo.env.items() if not name.startswith("MAKE")}
        self.env |= {"ORDER": str(self.order), "PYTHON": sys.executable, "BUILD": "build"}
        (self.folder / "mk" / "targets").mkdir(parents=True)
        for name in ["mk/compare.sh", "mk/targets/compare.mk"]:
            shutil.copy(ROOT / name, self.folder / name)
        for name, text in {"Makefile": MAKEFILE, "kzoo.in": PROGRAM, ".gitignore": "build"}.items():
            (self.folder / name).write_text(text)
        self.run("git init -q")

    def run(self, line, status=0):
        done = subprocess.run(
            line, shell=True, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def commit(self, time):
        self.run(f"echo {time} > time && git add -A")
        self.run(f"git -c user.name=t -c user.email=t@example.com commit -qm 'takes {time}'")


@pytest.fixture
def project(shipped):
    if not shutil.which("git") or not shutil.which("make"):
        pytest.skip("needs git and make")
    made = Project(shipped)
    made.commit(100)
    return made


def test_make_compare_alternates_and_leaves_the_tree_alone(project, shipped):
    project.run("echo 200 > time")
    done = project.run(f"make compare BASE=HEAD ROUNDS=2 MARKDOWN=1 ARGS='{CASE}'", status=2)
    assert "| **slower** | 100.0 | 200.0 | 2.000 |" in done.stdout
    assert project.order.read_text().split() == ["100", "200", "200", "100"]
    assert project.run("git status --porcelain").stdout == " M time\n"
    assert len(shipped.sql("SELECT 1 FROM results")) == 4
    assert "in 0 series" in shipped.run("regressions").stdout


def test_the_script_serves_git_bisect(project):
    for time in [101, "broken", 102, 200, 201]:
        project.commit(time)
    good = project.run("git rev-parse HEAD~5").stdout.strip()
    project.run(f"git bisect start HEAD {good}")
    done = project.run(f"git bisect run mk/compare.sh --rounds 1 {good} {CASE}")
    assert "takes 200" in done.stdout.split("is the first bad commit")[1]


def test_what_cannot_be_tested_is_not_called_bad(project):
    project.commit("broken")
    project.run(f"mk/compare.sh HEAD~1 {CASE}", status=125)
    project.commit(100)
    project.run(f"mk/compare.sh HEAD~1 {CASE}", status=125)
    assert "nonesuch" in project.run("mk/compare.sh HEAD nonesuch", status=125).stderr
    for line in ["", "nonesuch", "--rounds 0 HEAD", "--threshold x HEAD", "--fast HEAD"]:
        assert "usage" in project.run(f"mk/compare.sh {line}", status=129).stderr


def alternate(gpu, sides):
    """Eight rounds, as `make compare` takes, into a database for each side."""
    for side in [*sides, *reversed(sides)] * 4:
        gpu.run(f"bench {sides[side]} --require-gpu --db {side}.db")


@pytest.mark.gpu
def test_six_comparisons_of_a_build_with_itself_raise_none(gpu):
    alternate(gpu, dict.fromkeys("abcd", "swiglu_fwd/vector rows=1,256,2048 cols=4096"))
    for old, new in itertools.combinations("abcd", 2):
        assert [row["verdict"] for row in gpu.json(f"compare {old}.db {new}.db")] == ["same"] * 3


@pytest.mark.gpu
def test_a_kernel_made_three_percent_slower_is_caught(gpu):
    """The kernel is bound by memory, so 3% more rows under the same name take 3% longer."""
    case = "swiglu_fwd/vector cols=8192 dtype=f32 rows="
    alternate(gpu, {"a": f"{case}10000", "b": f"{case}10300"})
    (point,) = gpu.sql("SELECT params FROM point", db=gpu.folder / "a.db")
    gpu.sql("UPDATE point SET params = ?", point["params"], db=gpu.folder / "b.db")
    row = gpu.one("compare a.db b.db", status=1)
    assert row["verdict"] == "slower" and 1.02 < row["ratio"] < 1.04
