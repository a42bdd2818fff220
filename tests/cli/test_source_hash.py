"""What a loaded variant's source_hash covers, and that it does not tell where the files lie."""

import os
import shutil
from pathlib import Path

import pytest
from loading import MINE, needs, write

from harness import SMALL, Kzoo

pytestmark = needs("numpy")

PRELUDE = """
import os, sys, kzoo
forward = kzoo.variant("swiglu_fwd")
def right(t):
    import numpy
    return t.a / (1 + numpy.exp(-t.a)) * t.b
"""
SHARED = """
import importlib
import deep
def fetch(name):
    return importlib.import_module(name)
"""
IMPORTS = """
here = os.path.dirname(__file__)
sys.path += [f"{here}/..", f"{here}/../.venv/lib/site-packages", f"{here}/../../outside"]
import importlib.util
import shared, installed, foreign, spaced.inner.leaf
from package import part
from starred import *
shared.fetch("compu" + "ted")
importlib.util.spec_from_file_location("x", f"{here}/../by-path.py")
def later():
    import late, broken, missing
"""
COVERED = {
    "ops/shared.py": SHARED,
    "ops/deep.py": "import shared",
    "ops/late.py": "",
    "ops/broken.py": "def (",
    "ops/computed.py": "",
    "by-path.py": "",
    "package/__init__.py": "",
    "package/part.py": "from .sub import leaf",
    "package/sub/__init__.py": "",
    "package/sub/leaf.py": "from ..sibling import *",
    "package/sibling.py": "",
    "spaced/inner/leaf.py": "",
    "starred/__init__.py": "__all__ = ['listed']",
    "starred/listed.py": "",
}
LEFT_OUT = ("ops/unused.py", "package/unused.py", ".venv/lib/site-packages/installed.py")


def script(folder: Path, name: str, imports: str, value: str = "right(t)") -> Path:
    text = f"{PRELUDE}{imports}\n@forward\ndef {name}(t):\n    return {{'c': {value}}}\n"
    return write(folder, f"{name}.py", text)


def hash_of(kzoo: Kzoo, *files: Path) -> str:
    words = [word for file in files for word in ("--load", file)]
    return str(kzoo.one("list swiglu_fwd/mine", *words)["source_hash"])


def append(path: Path) -> None:
    path.write_text(path.read_text() + "\n#")


@pytest.fixture
def project(tmp_path: Path) -> Path:
    top = tmp_path / "project"
    for name, text in (COVERED | dict.fromkeys([*LEFT_OUT, "../outside/foreign.py"], "")).items():
        write(top, name, text)
    (top / ".git").mkdir()
    script(top / "ops", "mine", IMPORTS)
    script(top / "ops", "first", IMPORTS + "import unused, package.unused")
    return top


def test_every_own_module_counts_and_no_other(shipped: Kzoo, project: Path) -> None:
    files = project / "ops/first.py", project / "ops/mine.py"
    seen = [hash_of(shipped, files[1])]
    for name in (*LEFT_OUT, "../outside/foreign.py", "ops/first.py"):
        append(project / name)
    assert hash_of(shipped, *files) == seen[0]
    for name in COVERED:
        append(project / name)
        seen.append(hash_of(shipped, *files))
        assert seen[-1] != seen[-2], name


def test_a_scripts_hash_is_the_same_anywhere(shipped: Kzoo, project: Path) -> None:
    moved = shutil.copytree(project, shipped.folder / "moved here")
    row = shipped.one(f"check swiglu_fwd/mine {SMALL} --load", moved / "ops/mine.py")
    assert row["source_hash"] == hash_of(shipped, project / "ops/mine.py")


def test_an_edit_that_bytecode_would_miss_is_run(shipped: Kzoo) -> None:
    shipped.env.pop("PYTHONDONTWRITEBYTECODE", None)
    file = script(shipped.folder, "mine", "from factor import FACTOR", "FACTOR * right(t)")
    for factor, status in (1, 0), (2, 1):
        os.utime(write(shipped.folder, "factor.py", f"FACTOR = {factor}"), (1e9, 1e9))
        shipped.run(f"check swiglu_fwd/mine {SMALL} --load", file, status=status)
    assert not (shipped.folder / "__pycache__").exists()


def test_each_folder_has_its_own_module_of_a_name(shipped: Kzoo) -> None:
    for name, factor in ("theirs", 2), ("mine", 1):
        write(shipped.folder / name, "factor.py", f"FACTOR = {factor}")
        script(shipped.folder / name, name, "import factor", "factor.FACTOR * right(t)")
    line = f"check swiglu_fwd/mine swiglu_fwd/theirs {SMALL}"
    line += " --load theirs/theirs.py --load mine/mine.py"
    rows = shipped.by_variant(line, status=1)
    assert (rows["mine"]["status"], rows["theirs"]["status"]) == ("pass", "fail")
    assert rows["mine"]["source_hash"] == hash_of(shipped, shipped.folder / "mine/mine.py")
    script(shipped.folder / "theirs", "theirs", "def later():\n    import factor")
    assert "would get `factor` from" in shipped.run(line, status=2).stderr


def test_a_c_files_hash_is_the_same_anywhere(shipped: Kzoo) -> None:
    hashes = []
    for name, factor in ("a", 1), ("b/c", 1), ("b/c", 2):
        top = shipped.folder / name
        write(top, "include/factor.h", f"#define FACTOR {factor}\n")
        shipped.env["KZOO_CFLAGS"] = f"-I{top}/include -L {top}"
        hashes.append(hash_of(shipped, write(top, "mine.c", f"#include <factor.h>\n{MINE}")))
    assert hashes[0] == hashes[1] != hashes[2]
