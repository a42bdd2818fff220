"""kzoo-nightly, installed, in a repository of the user's."""

import re

import pytest
from installing import needs_programs
from loading import needs, write
from nights import Project, install

pytestmark = needs_programs("gnuplot", "git")

THEIRS = """
    import kzoo, helper
    @kzoo.variant("swiglu_fwd", arrays="numpy")
    def theirs(t):
        t.c[...] = t.a * t.b * helper.sigmoid(t.a.astype(float))
"""
HELPER = "import numpy as np\ndef sigmoid(x):\n    return np.exp(-np.logaddexp(0, -x))\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"))


def failed(summary):
    return re.findall(r"^  FAILED +(\S+)", summary, re.MULTILINE)


def slower_layouts(summary):
    return set(re.findall(r"^ +\+\d+\.\d%  .* layout=(\w+)", summary, re.MULTILINE))


def test_a_slowdown_fails_the_night_whether_it_is_committed_or_not(prefix, tmp_path):
    project = Project(prefix, tmp_path)
    assert "first night" in project.night()
    assert project.git("status --porcelain") == ""
    project.edit(5000)
    summary = project.night(status=1)
    assert failed(summary) == ["unjudged"]
    assert "changed tree" in summary and re.search(r"\+\d+\.\d%  swiglu_fwd/mine", summary)
    assert slower_layouts(summary) == {"split", "packed"}
    project.commit()
    summary = project.night(status=1)
    # Each layout's slowdown is confirmed if its runs agree, and is otherwise left unjudged.
    assert failed(summary) in (["regressions"], ["unjudged"], ["regressions", "unjudged"])
    assert slower_layouts(summary) == {"split", "packed"}
    assert "changed tree" not in summary and "swiglu_fwd/mine" in summary
    again = "SELECT * FROM results WHERE command = 'bench' AND commit_id = ?"
    assert len(project.sql(again, project.git("rev-parse HEAD"))) >= 3
    assert project.sql("SELECT DISTINCT variant FROM results") == [{"variant": "mine"}]


@needs("numpy")
def test_a_night_hides_what_it_writes_and_nothing_of_the_users(prefix, tmp_path):
    project = Project(prefix, tmp_path)
    write(project.folder, "theirs.py", THEIRS)
    write(project.folder, "helper.py", HELPER)
    project.commit()
    places = "--db 'a [b]*.db' --logs . --out 'my kernels/site'"
    project.night(f"--load theirs.py {places}")
    mine = ["a b.db", "my kernels/new.c", "new.c"]
    for name in mine:
        write(project.folder, name, "")
    assert project.git("ls-files --others --exclude-standard").splitlines() == mine
    variants = "SELECT DISTINCT variant FROM results WHERE median_us > 0 ORDER BY 1"
    timed = project.sql(variants, db=project.folder / "a [b]*.db")
    assert [row["variant"] for row in timed] == ["mine", "theirs"]
