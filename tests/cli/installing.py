"""Installing kzoo, and using it from a shell that knows nothing of the tests' own make."""

import fcntl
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
    env.pop("CUDA", None)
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


def built_tree(tmp_path_factory, name):
    """A copy of such a tree, built without CUDA. One build serves all of pytest's processes."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with open(shared / "tree.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "built").exists():
            first = tmp_path_factory.mktemp("the first tree")
            copy_tree(first, "ci", "docs", "examples", "pyproject.toml", "README.md")
            shell("make DEPS=0 CUDA=0 CFLAGS=-O0", first)
            first.rename(shared / "built")
    folder = tmp_path_factory.mktemp(name)
    shell('cp -a "$FROM/." .', folder, FROM=shared / "built")
    return folder


def lend_objects_to_dist(tree):
    """`make dist` would compile the same objects again. Only its links differ."""
    shell("mkdir build/dist && cp -a build/obj build/c.flags build/dist", tree)


def stage(folder):
    """The build under test, as a folder that installs itself. Nothing is rebuilt."""
    shell('mk/install/stage.sh "$FROM" "$TO"', ROOT, FROM=BUILD, TO=folder)
    return folder


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
