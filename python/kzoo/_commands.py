"""The commands that pip installs. Each becomes the program of that name in the package's build."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from .call.library import ADVICE, PACKAGE


def become(*places: Path) -> NoReturn:
    program = next((place for place in places if place.exists()), None)
    if not program:
        sys.exit(f"kzoo: {places[0]} is missing. {ADVICE}")
    # Variants get this environment's packages, even if it has not been activated.
    os.environ["KZOO_PYTHON"] = os.environ.get("KZOO_PYTHON") or sys.executable
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and exec would keep that
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])


# The second place is that of `pip install -e`.
PROGRAMS, CHECKOUT = PACKAGE / "_prefix/bin", PACKAGE.parents[1]


def kzoo() -> NoReturn:
    become(PROGRAMS / "kzoo", CHECKOUT / "build/kzoo")


def nightly() -> NoReturn:
    become(PROGRAMS / "kzoo-nightly", CHECKOUT / "ci/nightly.sh")


def slurm() -> NoReturn:
    become(PROGRAMS / "kzoo-slurm", CHECKOUT / "ci/slurm/submit.sh")
