"""Installing kzoo, and using it from a shell that knows nothing of the tests' own make."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, ROOT


def needs_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def shell(command, folder, status=0, user=None, **variables):
    """Paths reach the command as variables, so that it can quote them."""
    settings = ("AREA", "ARGS", "BUILD", "DESTDIR", "PREFIX", "WERROR")
    inherited = ("MAKE", "MFLAGS", "KZOO_", "SUDO_", *settings)
    env = {key: value for key, value in os.environ.items() if not key.startswith(inherited)}
    env.update(OMP_WAIT_POLICY="passive", KZOO_PYTHON=sys.executable, KZOO_CACHE="cache")
    env.update({name: str(value) for name, value in variables.items()})
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=env,
        user=user,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def copy_tree(folder, *more):
    """What it takes to build the SwiGLU family alone, and these files and folders."""
    parts = ["Makefile", "harness", "python", "peers", "mk", "results/schema", "plots/*.*"]
    parts += ["zoo/common", "zoo/swiglu", "reference/[ps][hw]*", *more]
    for path in (path for part in parts for path in ROOT.glob(part)):
        target = folder / path.relative_to(ROOT)
        target.parent.mkdir(exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy)(path, target)
    (folder / "tests/zoo").mkdir(parents=True)


def stage(folder):
    """The build under test, as a folder that installs itself. Nothing is rebuilt."""
    shell('mk/install/stage.sh "$FROM" "$TO"', ROOT, FROM=BUILD, TO=folder)
    return folder


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
