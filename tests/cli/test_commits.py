"""Whose commit a result gets."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest
from hosting import PRELUDE
from loading import MINE, build_plugin, needs, write
from stores import view

from harness import BUILD, ROOT, SMALL, Kzoo

FACTS = ("commit_id", "repository", "committed_at", "commit_subject", "commit_depth")
UNKNOWN = ("unknown", None, None, None, None)
DATE = "2024-05-06T09:08:07+02:00"
SCRIPT = PRELUDE + "@forward\ndef mine(t): return {'c': right(t)}"
URLS = [
    ("https://me:secret@example.com/a/b.git", "https://example.com/a/b.git"),
    ("https://secret@example.com:8443/a/b?token=secret", "https://example.com:8443/a/b"),
    ("https://me:se/c@ret@example.com/a/b", "https://example.com/a/b"),
    ("https://example.com/@a/b", "https://example.com/@a/b"),
    ("me:secret@example.com:a/b.git", "example.com:a/b.git"),
    ("git@example.com:a/b.git", "git@example.com:a/b.git"),
    ("/srv/a:b@c/d", "/srv/a:b@c/d"),
]


def git(folder: Path, *words: str | Path) -> str:
    settings = ["user.name=a", "user.email=a@example.com", "protocol.file.allow=always"]
    command = ["git", "-C", folder, *(word for one in settings for word in ("-c", one)), *words]
    variables = os.environ | {"GIT_COMMITTER_DATE": DATE, "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def commit(folder: Path, subject: str = "Tune") -> str:
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


def repository(folder: Path, variant: str = "mine") -> Path:
    write(folder, "mine.c", MINE.replace(", mine,", f", {variant},"))
    git(folder, "init")
    return folder


def row_of(kzoo: Kzoo, file: Path, *words: str) -> Any:
    return kzoo.one(f"check swiglu_fwd/mine {SMALL} --load", file, *words)


def facts(kzoo: Kzoo, file: Path, *words: str) -> tuple[Any, ...]:
    row = row_of(kzoo, file, *words)
    return tuple(row[name] for name in FACTS)


def notices(kzoo: Kzoo, file: Path, *words: str) -> str:
    return str(kzoo.run(f"check swiglu_fwd/mine {SMALL} --json --load", file, *words).stderr)


def own_commit(kzoo: Kzoo) -> str:
    return str(kzoo.run("--version").stdout.split()[1])


@pytest.fixture
def kernels(tmp_path: Path) -> Path:
    return repository(tmp_path / "my kernels")


def test_twelve_commits_are_stored_as_twelve(shipped: Kzoo, kernels: Path) -> None:
    expected = []
    for number in range(12):
        subject = f"Step {number}: 'é' \"$(x)\" <b> %s"
        head = commit(kernels, subject)
        expected.append((head, "my kernels", "2024-05-06T07:08:07.000Z", subject, number))
        row_of(shipped, kernels / "mine.c", "--db", str(shipped.db))
    assert view(shipped, ", ".join(FACTS)) == expected
    runs = shipped.sql("SELECT commit_id, kzoo_commit_id FROM runs ORDER BY started_at")
    assert [tuple(run.values()) for run in runs] == [(e[0], own_commit(shipped)) for e in expected]


def test_one_run_holds_several_repositories(kzoo: Kzoo, kernels: Path) -> None:
    other = repository(kzoo.folder / "other", "theirs")
    heads = {"mine": commit(kernels), "theirs": commit(other), "stray_file": "unknown"}
    (kzoo.folder / "link.c").symlink_to(other / "mine.c")
    write(kzoo.folder, "stray_file.c", MINE.replace(", mine,", ", stray_file,"))
    heads["cpu"] = own_commit(kzoo)
    line = f"check {' '.join(f'swiglu_fwd/{name}' for name in heads)} {SMALL}"
    rows = kzoo.json(f"{line} --load link.c --load stray_file.c --load", kernels / "mine.c")
    assert {row["variant"]: row["commit_id"] for row in rows} == heads
    assert {row["kzoo_commit_id"] for row in rows} == {heads["cpu"]}


@needs("numpy")
@pytest.mark.parametrize("way", ["--seed=1", "--in-process"])
def test_a_script_has_its_repositorys_commit(shipped: Kzoo, kernels: Path, way: str) -> None:
    file = write(kernels, "é/mine.py", SCRIPT)
    head = commit(kernels)
    assert row_of(shipped, file, way)["commit_id"] == head


def test_worktrees_submodules_and_clones(shipped: Kzoo, kernels: Path) -> None:
    first, second, folder = commit(kernels, "One"), commit(kernels, "Two"), shipped.folder
    git(kernels, "worktree", "add", "--detach", folder / "linked", first)
    assert facts(shipped, folder / "linked/mine.c")[:2] == (first, "my kernels")
    outer = repository(folder / "outer")
    git(outer, "submodule", "add", kernels, "inner")
    commit(outer)
    assert facts(shipped, outer / "inner/mine.c")[:2] == (second, str(kernels))
    git(folder, "clone", "--depth=1", "--origin=upstream", f"file://{kernels}", "shallow")
    found = facts(shipped, folder / "shallow/mine.c")
    assert (*found[:2], *found[3:]) == (second, f"file://{kernels}", "Two", None)


def test_no_commit_is_unknown(kzoo: Kzoo, kernels: Path) -> None:
    assert facts(kzoo, kernels / "mine.c") == ("unknown", "my kernels", None, None, None)
    shutil.rmtree(kernels / ".git")
    assert facts(kzoo, kernels / "mine.c") == UNKNOWN
    assert "git" not in notices(kzoo, kernels / "mine.c").replace(str(kernels), "")


@pytest.mark.parametrize("name", ["mine.c", "table.csv", "new/tile.h", "notes.txt"])
def test_a_change_makes_a_tree_dirty(shipped: Kzoo, kernels: Path, name: str) -> None:
    write(kernels, "table.csv", "1")
    head = commit(kernels)
    write(kernels, name, MINE + "\n")
    assert row_of(shipped, kernels / "mine.c")["commit_id"] == f"{head}-dirty"


def test_an_ignored_source_is_dirty_and_an_ignored_build_is_not(kzoo: Kzoo, kernels: Path) -> None:
    write(kernels, ".gitignore", "build/")
    head = commit(kernels)
    source = write(kernels, "build/mine.c", MINE.replace("swiglu.h", "kzoo/swiglu.h"))
    assert row_of(kzoo, source)["commit_id"] == f"{head}-dirty"
    assert row_of(kzoo, source, "--commit", head[:7])["commit_id"] == head
    assert row_of(kzoo, build_plugin(source))["commit_id"] == head


def test_what_kzoo_writes_is_no_change(kzoo: Kzoo, kernels: Path) -> None:
    head = commit(kernels)
    kzoo.folder, kzoo.env["KZOO_CACHE"] = kernels, str(kernels / "cache")
    line = f"check swiglu_fwd/mine {SMALL} --load mine.c --db results/results.db"
    (kernels / "results").mkdir()
    kzoo.run(line)
    row_of(kzoo, kernels / "mine.c", "--db", "times.sqlite", "--dump", "out")
    write(kernels, "public/kzoo-files.txt", "# The report's\nindex.html\n")
    for name in "public/index.html", "results/nights/1/x", "a/__pycache__/b.pyc", "slurm-1.out":
        write(kernels, name, "")
    assert row_of(kzoo, kernels / "mine.c")["commit_id"] == head
    head = commit(kernels, "Add everything")
    kzoo.run(line)
    assert row_of(kzoo, kernels / "mine.c")["commit_id"] == head
    write(kernels, "public/mine.html", "")
    assert row_of(kzoo, kernels / "mine.c")["commit_id"] == f"{head}-dirty"


def test_a_hooks_variables_are_ignored_and_the_index_is_left(shipped: Kzoo, kernels: Path) -> None:
    head, other = commit(kernels), repository(shipped.folder / "other", "theirs")
    commit(other)
    shipped.env |= {"GIT_DIR": str(other / ".git"), "GIT_INDEX_FILE": str(other / ".git/index")}
    os.utime(kernels / "mine.c", (0, 0))
    index = (kernels / ".git/index").read_bytes()
    assert row_of(shipped, kernels / "mine.c")["commit_id"] == head
    assert (kernels / ".git/index").read_bytes() == index


def built_facts(folder: Path) -> list[str]:
    """What mk/commit.sh would build into kzoo there."""
    source = subprocess.run([ROOT / "mk/commit.sh"], cwd=folder, capture_output=True, check=True)
    texts = source.stdout.split(b'"')[1::2]
    return [text.decode("unicode_escape").encode("latin-1").decode() for text in texts]


def test_credentials_are_never_kept(shipped: Kzoo, kernels: Path) -> None:
    head = commit(kernels, 'Say "é" \\ ??/')
    assert built_facts(kernels) == [head, "my kernels", '1714979287\nSay "é" \\ ??/']
    for url, kept in URLS:
        git(kernels, "config", "remote.origin.url", url)
        assert row_of(shipped, kernels / "mine.c")["repository"] == kept == built_facts(kernels)[1]


def test_a_subject_is_stored_as_plain_text(kzoo: Kzoo, kernels: Path) -> None:
    commit(kernels, "Red\x1b[31m\t" + "é" * 600)
    assert row_of(kzoo, kernels / "mine.c")["commit_subject"] == "Red?[31m " + "é" * 495


def test_a_git_that_cannot_say_is_named(kzoo: Kzoo, kernels: Path) -> None:
    plugin = build_plugin(write(kernels, "mine.c", MINE.replace("swiglu.h", "kzoo/swiglu.h")))
    commit(kernels)
    write(kernels, ".git/index", "damaged")
    assert "index file" in notices(kzoo, plugin) and facts(kzoo, plugin) == UNKNOWN
    kzoo.env["PATH"] = str(kzoo.folder)
    assert "cannot run git" in notices(kzoo, plugin) and facts(kzoo, plugin) == UNKNOWN
    assert "cannot run git" not in notices(kzoo, plugin, "--commit", "v1")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_repository_is_named(shipped: Kzoo, kernels: Path) -> None:
    commit(kernels)
    os.chown(kernels, 12345, 12345)
    shipped.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    assert "safe.directory" in notices(shipped, kernels / "mine.c")


@pytest.mark.parametrize("line", ["check --db results.db", "sweep --cases 1"])
def test_commit_supplies_one_where_there_is_no_checkout(shipped: Kzoo, line: str) -> None:
    write(shipped.folder, "mine.c", MINE)
    shipped.run(f"{line} swiglu_fwd/mine swiglu_fwd/cpu {SMALL} --load mine.c --commit v1.2")
    found = set(view(shipped, "variant, commit_id"))
    assert found == {("mine", "v1.2"), ("cpu", own_commit(shipped))}


def test_a_checkout_knows_better_than_commit(kzoo: Kzoo, kernels: Path) -> None:
    head, file = commit(kernels), kernels / "mine.c"
    assert row_of(kzoo, file, "--commit", "v1")["commit_id"] == head
    assert f"is at {head}" in notices(kzoo, file, "--commit", "v1")
    assert "--commit" not in notices(kzoo, file, "--commit", head)


def test_commit_goes_to_built_in_variants_when_nothing_is_loaded(shipped: Kzoo) -> None:
    row = shipped.one(f"check swiglu_fwd/cpu {SMALL} --commit v1")
    assert [row[name] for name in FACTS] == ["v1", None, None, None, None]
    assert row["kzoo_commit_id"] == own_commit(shipped)


@needs("numpy")
@pytest.mark.parametrize("name", ["peers", "my kernels/share/kzoo/peers/mine.py"])
def test_peers_installed_in_a_checkout_have_kzoos_commit(
    shipped: Kzoo, kernels: Path, name: str
) -> None:
    shipped.program = Path(shutil.copy(shipped.program, kernels))
    (kernels / "lib").symlink_to(BUILD / "lib")
    write(kernels, "share/kzoo/peers/mine.py", SCRIPT)
    (kernels / "share/kzoo/python").symlink_to(BUILD / "share/kzoo/python")
    commit(kernels)
    assert row_of(shipped, Path(name))["commit_id"] == own_commit(shipped)
