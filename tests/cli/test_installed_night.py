"""kzoo-nightly, installed, in a repository of the user's."""

import re
import shutil

import pytest
from installing import needs_programs, shell, stage
from loading import MINE, needs, write

from harness import Kzoo

pytestmark = needs_programs("gnuplot", "git")

# It waits by the clock, so that its time is the same on a busy machine.
WAITING = "#include <unistd.h>\n" + MINE.replace(
    "    return KZ_OK;", "    usleep(%d);\n    return KZ_OK;"
)
THEIRS = """
    import kzoo, helper
    @kzoo.variant("swiglu_fwd", arrays="numpy")
    def theirs(t):
        t.c[...] = t.a * t.b * helper.sigmoid(t.a.astype(float))
"""
HELPER = "import numpy as np\ndef sigmoid(x):\n    return np.exp(-np.logaddexp(0, -x))\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    stage(folder / "staged")
    shell('staged/install.sh "my prefix"', folder)
    shutil.rmtree(folder / "staged")
    return folder / "my prefix"


class Project(Kzoo):
    def __init__(self, prefix, folder, command="kzoo-nightly", own="--lock lock"):
        super().__init__(prefix / "bin" / command, folder / "it's [my] repo", hide_gpus=True)
        self.own = own
        self.db = self.folder / "results/results.db"
        del self.env["KZOO_DB"]
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.edit(100)
        self.git("init -q")
        self.commit()

    def git(self, line):
        return shell(f"git -c user.name=A -c user.email=a@example.com {line}", self.folder).strip()

    def commit(self):
        self.git("add -A")
        self.git("commit -q -m Change")

    def edit(self, us):
        write(self.folder, "my kernels/mine.c", WAITING % us)

    def night(self, more="", status=0):
        line = f"{self.own} --cpu --budget 1s --sanitizer-budget 0 --huge-budget 0 {more}"
        case = "--load 'my kernels/mine.c' -- rows=4 cols=50 dtype=f32"
        return self.run(f"{line} {case}", status=status).stdout


def failed(summary):
    return re.findall(r"^  FAILED +(\S+)", summary, re.MULTILINE)


def test_a_slowdown_fails_the_night_whether_it_is_committed_or_not(prefix, tmp_path):
    project = Project(prefix, tmp_path)
    assert "first night" in project.night()
    assert project.git("status --porcelain") == ""
    project.edit(5000)
    summary = project.night(status=1)
    assert failed(summary) == ["unjudged"]
    assert "changed tree" in summary and re.search(r"\+\d+\.\d%  swiglu_fwd/mine", summary)
    project.commit()
    summary = project.night(status=1)
    assert failed(summary) in (["regressions"], ["unjudged"])  # after one run, it may be either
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
    project.night(f"--load theirs.py --budget 6s {places}")  # Python's start counts
    mine = ["a b.db", "my kernels/new.c", "new.c"]
    for name in mine:
        write(project.folder, name, "")
    assert project.git("ls-files --others --exclude-standard").splitlines() == mine
    variants = "SELECT DISTINCT variant FROM results WHERE median_us > 0 ORDER BY 1"
    timed = project.sql(variants, db=project.folder / "a [b]*.db")
    assert [row["variant"] for row in timed] == ["mine", "theirs"]
