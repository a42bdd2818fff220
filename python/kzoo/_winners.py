"""What `kzoo tune` found, as a dict."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any, Union

from .call.library import ADVICE, prefixes

File = Union[str, "os.PathLike[str]"]


def _program() -> str:
    for prefix in prefixes():
        for place in prefix / "bin/kzoo", prefix / "kzoo":
            if place.is_file():
                return str(place)
    raise RuntimeError(f"kzoo.winners needs the program `kzoo`, and cannot find it. {ADVICE}")


def winners(
    variant: str,
    *,
    load: File | Sequence[File] = (),
    by: Sequence[str] | None = None,
    db: File | None = None,
    device: str | int | None = None,
) -> dict[tuple[Any, ...], dict[str, int]]:
    """The best knobs of "OP/VARIANT" on each case that was tuned for this card's model.

    A key holds the case's values of the axes in `by`, such as ("m", "n", "k"). Without `by`, it
    holds a pair of name and value for every axis, sorted by name. `load`, `db` and `device` are the
    command's options. A winner whose source has changed is left out.
    """
    if "/" not in variant or set(variant) & set("*?["):
        raise ValueError(f"give one variant, as 'OP/VARIANT', and not {variant!r}")
    # The command imports the loaded files, and one that asked again would never end.
    if os.environ.get("KZOO_LISTING_WINNERS"):
        return {}
    files = [load] if isinstance(load, (str, os.PathLike)) else load
    command = [_program(), "winners", "--json", *(f"--load={os.fspath(file)}" for file in files)]
    command += [] if db is None else [f"--db={os.fspath(db)}"]
    command += [] if device is None else [f"--device={device}"]
    python = os.environ.get("KZOO_PYTHON") or sys.executable
    env = {**os.environ, "KZOO_PYTHON": python, "KZOO_LISTING_WINNERS": "1"}
    done = subprocess.run([*command, "--", variant], env=env, capture_output=True, text=True)
    if done.returncode != 0:
        raise (ValueError if done.returncode == 2 else RuntimeError)(done.stderr.strip())

    found: dict[tuple[Any, ...], dict[str, int]] = {}
    for row in map(json.loads, done.stdout.splitlines()):
        key = _key(row["params"], [by] if isinstance(by, str) else by)
        if found.setdefault(key, row["knobs"]) != row["knobs"]:
            raise ValueError(f"cases with different winners share the key {key}; add to `by`")
    return found


def _key(axes: dict[str, Any], by: Sequence[str] | None) -> tuple[Any, ...]:
    if by is None:
        return tuple(sorted(axes.items()))
    for name in by:
        if name not in axes:
            raise ValueError(f"{name!r} is no axis; the op has {', '.join(axes)}")
    return tuple(axes[name] for name in by)
