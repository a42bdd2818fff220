"""Running the nightly job and its Slurm version, from the checkout or installed."""

import re
import shlex
import shutil
import sys

from installing import shell, stage
from loading import MINE, SPIN_FOR, write

from harness import BUILD, ROOT, Kzoo

# The sweeps end after a number of cases, which does not depend on the host's load as a budget does.
QUICK = "--cpu --budget 4m --sanitizer-budget 0 --huge-budget 0"
FEW_CASES = '[ "$1" != sweep ] || { shift && set -- sweep --cases "${SWEEP_CASES:-30}" "$@"; }'

# No night of a changed tree is green, and these tests must pass while kzoo is being worked on.
AS_IF_COMMITTED = f"""[ "$1" != unjudged ] || {shlex.quote(sys.executable)} -c '
import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    for table in "run", "revision":
        db.execute("UPDATE " + table + " SET commit_id = replace(commit_id, ?, ?)", ("-dirty", ""))
' "$3"
"""

WAITING = SPIN_FOR + MINE.replace("    return KZ_OK;", "    spin_for(%d);\n    return KZ_OK;")


def wrap(program, script, *lines):
    """Writes a script that runs these lines, and then the program."""
    start = f'exec {shlex.quote(str(program))} "$@"'
    script.write_text("\n".join(["#!/bin/sh", *lines, start, ""]))
    script.chmod(0o755)
    return script


class Night(Kzoo):
    def __init__(self, folder, script="ci/nightly.sh", own="--lock lock"):
        folder = folder / "it's a % night"
        folder.mkdir()
        super().__init__(ROOT / script, folder, hide_gpus=True)
        self.kzoo = Kzoo(BUILD / "kzoo-test", folder, hide_gpus=True)
        lines = [FEW_CASES]
        if "-dirty" in self.kzoo.run("--version").stdout:
            lines.append(AS_IF_COMMITTED)
        self.quick_kzoo = wrap(self.kzoo.program, folder / "quick-kzoo", *lines)
        self.options = f"--kzoo {shlex.quote(str(self.quick_kzoo))} --out site --logs logs {own}"

    def stages(self, line, status=0):
        """Each stage's name, and whether it went well."""
        self.printed = self.run(f"{self.options} {line}", status=status).stdout
        found = re.findall(r"^  (ok|FAILED) +(\S+)", self.printed, re.MULTILINE)
        return {name: verdict == "ok" for verdict, name in found}

    def failed(self, line):
        return {name for name, ok in self.stages(line, status=1).items() if not ok}


def install(folder):
    """Gives the prefix."""
    stage(folder / "staged")
    shell('staged/install.sh "my prefix"', folder)
    shutil.rmtree(folder / "staged")
    program = folder / "my prefix/bin/kzoo"
    wrap(program.rename(program.with_name("installed-kzoo")), program, FEW_CASES)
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
        line = f"{self.own} {QUICK} {more}"
        case = "--load 'my kernels/mine.c' -- rows=4 cols=50 dtype=f32"
        return self.run(f"{line} {case}", status=status).stdout
