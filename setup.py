"""Has setuptools run the Makefile, and put the program and its libraries inside the package.

Nothing is compiled against Python or PyTorch, so one wheel serves all their versions.
With KZOO_PYTHON_ONLY=1 nothing is compiled at all, and the package uses a kzoo that make installed.
"""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py
from setuptools.command.egg_info import egg_info
from setuptools.errors import ExecError

COMPILES = os.environ.get("KZOO_PYTHON_ONLY", "") in ("", "0")
COMMANDS = [
    "kzoo = kzoo._commands:kzoo",
    "kzoo-nightly = kzoo._commands:nightly",
    "kzoo-slurm = kzoo._commands:slurm",
]


def make(*words: str, capture: bool = False, **variables: str) -> str:
    try:
        return subprocess.run(
            ["make", *words],
            env={**os.environ, **variables},
            stdout=subprocess.PIPE if capture else None,
            text=True,
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise ExecError(
            f"kzoo could not be built: {error} docs/building.md lists what it needs. For the "
            "Python files alone, as an editor needs them, set KZOO_PYTHON_ONLY=1."
        ) from None


class Label(egg_info):
    """pip hides what a build prints, so the version says whether it has CUDA."""

    def finalize_options(self) -> None:
        if COMPILES and "sdist" not in self.distribution.commands:
            self.tag_build = "+" + make("-s", "wheel-label", capture=True).split()[-1]
        super().finalize_options()


class Build(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, "kzoo")
        shutil.rmtree(package, ignore_errors=True)  # an earlier build's files would stay
        super().run()
        if COMPILES and self.editable_mode:
            make("BUILD=build", "all")
        elif COMPILES:
            make("wheel-prefix", WHEEL_PREFIX=str(package.resolve() / "_prefix"))


class Wheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class Compiled(Distribution):
    def has_ext_modules(self) -> bool:
        return COMPILES


setup(
    distclass=Compiled,
    cmdclass={"egg_info": Label, "build_py": Build, "bdist_wheel": Wheel},
    entry_points={
        "console_scripts": COMMANDS if COMPILES else [],
        "pytest11": ["kzoo = kzoo.pytest_plugin"],
    },
)
