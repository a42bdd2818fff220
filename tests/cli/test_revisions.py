"""`compare --base` and `bisect`, on a user's own repository."""

import copy
import json
import os
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest
from histories import History
from loading import MINE, needs, write

from harness import BUILD, ROOT, SMALL, wait_until

# The kernel's behaviour is in a header, so each test shows that a revision gets its own.
KERNEL = MINE.replace(
    "#include <math.h>", '#include <math.h>\n#include <unistd.h>\n#include "how.h"'
).replace("    const float *a", "    HOW;\n    const float *a")
FAST, SLOW = "#define HOW\n", "#define HOW usleep(2000)\n"
WRONG, BROKEN = "#define HOW\n#define FACTOR 2\n", "#error unfinished\n"
CRASHES, HANGS = "#define HOW __builtin_trap()\n", "#define HOW pause()\n"
# No noise makes a kernel twenty times as slow, and the sleep makes it hundreds of times.
QUICKLY = f"{SMALL} --device cpu --mode hot --rounds 1 --threshold 2000"
MINE_C = f"--load 'my kernels/mine.c' {QUICKLY}"


class Repository:
    def __init__(self, kzoo, name="a user's repository"):
        self.folder = kzoo.folder / name
        self.temporary = kzoo.folder / "tmp"
        self.temporary.mkdir(exist_ok=True)
        self.folder.mkdir()
        self.kzoo = copy.copy(kzoo)
        self.kzoo.folder = self.folder
        self.kzoo.env = {**kzoo.env, "TMPDIR": str(self.temporary)}
        self.git("init", "-q")
        self.git("checkout", "-qb", "main")

    def git(self, *words):
        settings = ["user.name=t", "user.email=t@example.com", "protocol.file.allow=always"]
        command = ["git", *(word for setting in settings for word in ["-c", setting]), *words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def edit(self, how):
        write(self.folder, "my kernels/how.h", how)

    def commit(self, how=None, subject="a change"):
        if how:
            write(self.folder, "my kernels/mine.c", KERNEL)
            self.edit(how)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", f"{subject} {os.urandom(2).hex()}")
        return self.git("rev-parse", "HEAD")

    def history(self, *hows):
        return [self.commit(how) for how in hows]

    def everything(self):
        """Git's own files too, and whatever kzoo has left among the temporary ones."""
        paths = [*self.folder.rglob("*"), *self.temporary.rglob("*")]
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def bisect(self, good, bad="HEAD", more="", status=0):
        return self.kzoo.one(f"bisect {good} {bad} {MINE_C} {more}", status=status)


@pytest.fixture
def repository(shipped):
    return Repository(shipped)


# ---- compare --base ----


def test_a_revision_and_the_tree_are_timed_in_turns_and_stored_under_their_commits(kzoo):
    repository = Repository(kzoo)
    base, head = repository.commit(FAST, "a <b>fast</b> one"), repository.commit(WRONG)
    repository.edit(SLOW)
    before = repository.everything()
    repository.kzoo.folder /= "my kernels"
    line = f"compare --base HEAD~1 --load mine.c {QUICKLY} --rounds 2 --markdown"
    page = repository.kzoo.run(line, status=1).stdout
    assert page.startswith("**Slower:** 1 slower;") and r"a \<b\>fast" in page
    assert repository.everything() == before
    stored = kzoo.sql("SELECT label, commit_id, repository FROM results ORDER BY started_at")
    a = ("compare:base", base, repository.folder.name)
    b = ("compare:new", f"{head}-dirty", repository.folder.name)
    assert [tuple(row.values()) for row in stored] == [a, b, b, a]
    assert "in 0 series" in kzoo.run("regressions").stdout
    assert kzoo.one(f"compare {base[:7]} {head[:7]}-dirty", status=1)["verdict"] == "slower"


def test_include_paths_and_submodules_follow_the_revision(repository, shipped):
    library = Repository(shipped, "library")
    write(library.folder, "how.h", FAST)
    library.commit()
    repository.git("submodule", "add", str(library.folder), "a library")
    write(repository.folder, "my kernels/mine.c", KERNEL)
    repository.commit()
    write(repository.folder, "a library/how.h", WRONG)
    for name, value in [
        ("KZOO_CFLAGS", "'-Ia library'"),
        ("CPATH", repository.folder / "a library"),
    ]:
        kzoo = copy.copy(repository.kzoo)
        kzoo.env = {**kzoo.env, name: str(value)}
        assert kzoo.one(f"compare --base HEAD {MINE_C}", status=1)["verdict"] == "broken"


def test_a_header_that_is_named_from_above_the_repository_follows_the_revision(repository):
    write(repository.folder, "real.h", FAST)
    repository.commit(f"#include <{repository.folder.name}/real.h>\n")
    write(repository.folder, "real.h", WRONG)
    repository.kzoo.env["KZOO_CFLAGS"] = "-I .."
    assert repository.kzoo.one(f"compare --base HEAD {MINE_C}", status=1)["verdict"] == "broken"


@needs("numpy")
@pytest.mark.parametrize("found_by", ["PYTHONPATH", "an editable install"])
def test_python_modules_follow_the_revision(repository, shipped, found_by):
    script = """
        import kzoo, numpy
        from ours import FACTOR

        @kzoo.variant("swiglu_fwd", arrays="numpy")
        def mine(t):
            return {"c": FACTOR * t.a / (1 + numpy.exp(-t.a)) * t.b}
    """
    write(repository.folder, "kernels/mine.py", script)
    write(repository.folder, "ours.py", "FACTOR = 1")
    repository.commit()
    write(repository.folder, "ours.py", "FACTOR = 2")
    repository.kzoo.env["PYTHONPATH"] = "."
    if found_by != "PYTHONPATH":
        site = shipped.folder / "site"
        origin = {"url": repository.folder.as_uri(), "dir_info": {"editable": True}}
        write(site, "ours-1.dist-info/direct_url.json", json.dumps(origin))
        write(site, "sitecustomize.py", f"import sys; sys.path.append({str(repository.folder)!r})")
        repository.kzoo.env["PYTHONPATH"] = str(site)
    before = repository.everything()
    row = repository.kzoo.one(f"compare --base HEAD --load kernels/mine.py {QUICKLY}", status=1)
    assert row["verdict"] == "broken" and repository.everything() == before


def test_a_new_file_is_listed_and_a_build_step_runs_in_each_tree(repository):
    write(repository.folder, ".gitignore", "how.h")
    write(repository.folder, "recipe", FAST)
    repository.commit(FAST)
    write(repository.folder, "my kernels/new.c", KERNEL.replace(", mine,", ", new,"))
    write(repository.folder, "recipe", SLOW)
    line = f"compare --base main {MINE_C} 'my kernels/new.c' --build"
    rows = repository.kzoo.json(line, "cp recipe 'my kernels/how.h'", status=1)
    assert {row["variant"]: row["verdict"] for row in rows} == {"mine": "slower", "new": "only_b"}


def test_what_cannot_be_compared_is_named(repository, shipped):
    empty = repository.commit()
    broken, _ = repository.history(BROKEN, FAST)
    before = repository.everything()
    for line, message in [
        (f"compare --base nonesuch {MINE_C}", "'nonesuch' is no commit"),
        (f"compare --base HEAD^{{tree}} {MINE_C}", "is no commit"),
        (f"compare --base {empty} {MINE_C}", "lacks my kernels/mine.c"),
        (f"compare --base {broken} {MINE_C}", "does not build"),
        (f"compare --base HEAD {MINE_C} --build false", "does not build"),
        (f"compare --base HEAD {MINE_C} nonesuch", "'nonesuch'"),
        ("compare --base HEAD --load typo.c", "the working tree lacks typo.c"),
        ("compare --base HEAD --load /nowhere/mine.c", "no git repository"),
        ("compare --base HEAD", "--load FILE"),
        ("compare a b --rounds 2", "--rounds without --base"),
        (f"bisect HEAD {MINE_C.replace(SMALL, '')}", "a good commit and a bad one"),
        (f"bisect HEAD main {MINE_C}", "the same commit"),
        (f"bisect HEAD {empty} {MINE_C}", "give the good commit first"),
        (f"bisect {empty} HEAD {MINE_C}", "lacks my kernels/mine.c"),
    ]:
        assert message in repository.kzoo.run(line, status=2).stderr, line
    assert repository.everything() == before


def test_stored_commits_go_by_the_names_that_git_has_for_them(kzoo):
    repository = Repository(kzoo)
    commits = repository.history(None, None, None)
    repository.git("tag", "-am", "a release", "v1", commits[0])
    repository.git("tag", "tuned", commits[0])
    with History(kzoo.db) as history:
        history.add(0, 100, commit_id=commits[0][:12])
        history.add(1, 200, commit_id=commits[2])
        history.add(2, 900, commit_id=f"{commits[2]}-dirty")
        history.add(3, 50, label="tuned")
    for a, ratio in [("HEAD~2", 2), ("v1", 2), ("tuned", 4), ("commit:tuned", 2)]:
        assert repository.kzoo.one("compare", a, "main", status=1)["ratio"] == ratio
    for a, message in [
        ("HEAD~", f"the commit {commits[1][:10]}, which has no results"),
        ("HEAD~9", "is no file, and no run"),
        ("^v1", "is no file, and no run"),
        ("label:v1", "is no label"),
    ]:
        assert message in repository.kzoo.run("compare", a, "HEAD", status=2).stderr


def test_the_workflow_for_pull_requests_checks_the_edge_cases(repository):
    workflow = (ROOT / "examples/pull-request.yml").read_text()
    step = workflow.split("name: Check the edge cases")[1].split("run: |")[1].split("- uses:")[0]
    script = textwrap.dedent(step).replace("*.cu", "*.c")
    page = write(repository.temporary, "comparison.md", "**No worse**")
    env = repository.kzoo.env | {
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(repository.temporary),
        "GITHUB_STEP_SUMMARY": str(repository.temporary / "summary"),
    }
    write(repository.folder, "kernels/a.c", MINE)
    write(repository.folder, "kernels/b c.c", MINE.replace(", mine,", ", other,"))
    # These kernels are right on an ordinary case, and know nothing of other dtypes or layouts.
    for cases, status in [(SMALL, 0), ("", 1)]:
        command = ["bash", "-ec", script.replace("--require-gpu", f"--device cpu {cases}")]
        done = subprocess.run(command, cwd=repository.folder, env=env, capture_output=True)
        assert done.returncode == status and b"mine" in done.stdout and b"other" in done.stdout
        first, *rest = page.read_text().split("\n\n")
        assert ("failed" in first, "".join(rest).strip()) == (status, "**No worse**" * status)


# ---- bisect ----


def test_a_new_variant_that_is_wrong_is_broken_and_its_commit_is_found(repository):
    commits = repository.history(FAST, FAST)
    renamed = KERNEL.replace(", mine,", ", new,")
    write(repository.folder, "my kernels/mine.c", renamed)
    repository.edit(WRONG)
    page = repository.kzoo.run(f"compare --base HEAD {MINE_C} --markdown", status=1).stdout
    assert page.startswith("**Broken:** 1 broken, 0 slower, 1 only in A;")
    wrong = repository.commit()
    repository.commit()
    found = repository.bisect(commits[0])
    assert (found["commit_id"], found["verdict"]) == (wrong, "wrong")


def test_bisect_names_the_slow_commit_and_touches_nothing(kzoo):
    repository = Repository(kzoo)
    commits = repository.history(FAST, SLOW, SLOW)
    repository.edit(WRONG)
    repository.git("stash")
    repository.git("bisect", "start", commits[-1], commits[0])
    repository.edit(CRASHES)
    repository.git("add", "-A")
    repository.edit(BROKEN)
    write(repository.folder, ".git/hooks/post-index-change", '#!/bin/sh\n> "$0.ran"').chmod(0o755)
    repository.kzoo.env["GIT_INDEX_FILE"] = str(repository.folder / ".git/index")
    before = repository.everything()
    printed = repository.kzoo.run(f"bisect {commits[0]} main {MINE_C}").stdout
    assert f"{commits[1]} is the first bad commit" in printed
    assert repository.everything() == before
    assert {row["commit_id"] for row in kzoo.sql("SELECT commit_id FROM results")} == set(commits)


def test_a_hang_or_a_crash_is_wrong_and_a_slow_commit_before_it_is_not(repository):
    commits = repository.history(FAST, SLOW, HANGS, CRASHES)
    found = repository.bisect(commits[0], more="--timeout 0.5")
    assert (found["commit_id"], found["verdict"]) == (commits[2], "wrong")


@pytest.mark.parametrize(
    ("hows", "first"), [([FAST, WRONG, FAST, SLOW], 3), ([FAST, WRONG, SLOW], 1)]
)
def test_a_wrong_commit_is_blamed_only_if_no_good_one_follows(repository, hows, first):
    commits = repository.history(*hows)
    assert repository.bisect(commits[0])["commit_id"] == commits[first]


def test_skipped_commits_leave_a_range_only_beside_the_first_bad_one(repository):
    commits = repository.history(FAST, BROKEN, FAST, BROKEN)
    repository.git("rm", "-r", "my kernels")
    commits += [repository.commit(), repository.commit(SLOW)]
    printed = repository.kzoo.run(f"bisect {commits[0]} HEAD {MINE_C}", status=1).stdout
    assert [commit for commit in commits if commit in printed] == commits[3:]
    assert "does not build" in printed and "lacks my kernels/mine.c" in printed


def test_bisect_enters_a_merged_branch(repository):
    good = repository.commit(FAST)
    repository.git("checkout", "-qb", "topic")
    slow = repository.commit(SLOW)
    repository.git("checkout", "-q", "main")
    repository.git("merge", "--no-ff", "topic", "-m", "merge")
    assert repository.bisect(good)["commit_id"] == slow


def test_a_branch_from_before_a_speed_up_is_not_blamed(repository):
    repository.commit(SLOW)
    repository.git("checkout", "-qb", "old")
    repository.commit(SLOW)
    repository.git("checkout", "-q", "main")
    good = repository.commit(FAST)
    repository.git("merge", "old", "-m", "merge")
    slow = repository.commit(SLOW)
    assert repository.bisect(good)["commit_id"] == slow
    assert "has improved" in repository.kzoo.run(f"bisect {good} old {MINE_C}", status=2).stderr


def test_bad_must_be_worse_and_no_database_appears(repository):
    repository.history(SLOW, FAST)
    del repository.kzoo.env["KZOO_DB"]
    before = repository.everything()
    assert "not slower" in repository.kzoo.run(f"bisect HEAD~ HEAD {MINE_C}", status=2).stderr
    assert repository.everything() == before


def processes_that_mention(folder):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [command] * (bytes(folder) in command.read_bytes())
        except OSError:
            continue
    return found


def test_an_interrupted_bisection_leaves_nothing(repository, shipped):
    mark = shipped.folder / "hanging"
    repository.history(FAST, f'#include <fcntl.h>\n#define HOW creat("{mark}", 0600); pause()\n')
    before = repository.everything()
    process = repository.kzoo.start(f"bisect HEAD~ HEAD {MINE_C}")
    wait_until(mark.exists)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    assert process.returncode == -signal.SIGINT and repository.everything() == before
    assert not processes_that_mention(repository.temporary)
