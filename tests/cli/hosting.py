"""What the tests of variants in Python share."""

import functools
import subprocess
import textwrap

from loading import PYTHON, SPIN_FOR, write

from harness import BUILDS

PRELUDE = """\
import os, sys, time
import numpy as np
import kzoo
np.seterr(all="ignore")
def right(t):
    return t.a / (1 + np.exp(-t.a)) * t.b
forward = kzoo.variant("swiglu_fwd")
"""

SPINNER = (
    SPIN_FOR
    + """
#include "swiglu.h"
void spin(void) {
    spin_for(MICROSECONDS);
}
static kz_status run(const kz_swiglu_fwd_args *args, const kz_context *context) {
    spin();
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, in_c, .role = KZ_TUNED, .run = run);
"""
)


@functools.cache
def sanitizer_library():
    asked = subprocess.run(["cc", "-print-file-name=libasan.so"], capture_output=True, check=True)
    return asked.stdout.decode().strip()


def python_with_sanitizer(kzoo):
    """A sanitized library needs its runtime to come first in the process."""
    variables = f"LD_PRELOAD={sanitizer_library()} ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0"
    wrapper = write(kzoo.folder, "python", f'#!/bin/sh\n{variables} exec {PYTHON} "$@"\n')
    wrapper.chmod(0o755)
    kzoo.env["KZOO_PYTHON"] = str(wrapper)
    return kzoo


def host_sanitized(kzoo):
    return python_with_sanitizer(kzoo) if kzoo.program.parent == BUILDS["sanitized"] else kzoo


def script(kzoo, text, name="mine.py"):
    return write(kzoo.folder, name, PRELUDE + textwrap.dedent(text))


def results(kzoo, line, status=0):
    return kzoo.by_variant(f"{line} --load mine.py", status=status)


def assert_failed(result, reason):
    assert result["status"] == "fail" and reason in result["detail"], result
