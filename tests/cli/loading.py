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
MINE = """\
#include "swiglu.h"
#include <math.h>
#ifndef FACTOR
#define FACTOR 1
#endif
static kz_status run(const kz_swiglu_fwd_args *s, const kz_context *context) {
    const float *a = s->a, *b = s->b;
    for (int64_t r = 0; r < s->rows; r++)
        for (int64_t i = 0; i < s->cols; i++) {
            float gate = a[r * s->a_stride + i];
            ((float *)s->c)[r * s->c_stride + i] =
                FACTOR * gate / (1 + expf(-gate)) * b[r * s->b_stride + i];
        }
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, mine, .role = KZ_TUNED, .run = run);
"""

# Takes a set time without giving up the core. On a busy machine, a short sleep lasts milliseconds.
SPIN_FOR = """\
#include <time.h>
static double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}
static void spin_for(double us) {
    for (double start = now_us(); now_us() - start < us;) {}
}
"""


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


def build_fake(source, library):
    """A stand-in from tests/fakes/, as a shared library."""
    command = ["cc", "-shared", "-fPIC", ROOT / "tests/fakes" / source, "-o", library]
    subprocess.run(command, check=True)
    return library
