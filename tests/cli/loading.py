"""What the tests of --load share."""

import functools
import os
import re
import subprocess
import sys
import textwrap

import pytest

from harness import BUILD, ROOT, has_cuda

PYTHON = os.environ.get("KZOO_PYTHON") or sys.executable


@functools.cache
def has_module(name):
    asked = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{name}'))"
    return subprocess.run([PYTHON, "-c", asked], check=False).returncode == 0


def needs(*modules):
    missing = [module for module in modules if not has_module(module)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def needs_nvcc():
    return pytest.mark.skipif(not has_cuda(), reason="needs the CUDA toolkit")


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def example(page, name):
    """The block of a page of the docs whose first line names this file."""
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"```\w+\n((?:/\*|#) {re.escape(name)}\b.*?)```", text, re.S)[1]


def build_plugin(source, *flags, compiler="cc"):
    """With the very command that the docs give."""
    page = (ROOT / "docs/extending.md").read_text().replace("\\\n", "")
    plugin = source.with_suffix(".so")
    ours = {f"mine{source.suffix}": str(source), "mine.so": str(plugin)}
    words = re.search(rf"^{compiler} (.*)", page, re.M)[1].split()
    arguments = [ours.get(word, word.replace("DIR", str(BUILD))) for word in words]
    subprocess.run([compiler, *flags, *arguments], check=True)
    return plugin
