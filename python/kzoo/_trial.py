"""What a variant is given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class Trial:
    """One case of an op. Its buffers, its axes and the variant's knobs are attributes too.

    Where two have one name, a buffer comes before an axis, an axis before a knob, and all before
    `device`, `seed` and `stream`.
    """

    buffers: Mapping[str, Any]
    """Views of the harness's memory. In `supports` there are none yet."""
    axes: Mapping[str, Any]
    """Numbers, or strings for a choice and for `auto`."""
    knobs: Mapping[str, int]
    device: str
    """`cpu`, or one such as `cuda:0`."""
    seed: int
    """The case's seed, for ops whose contract draws random numbers from it."""
    stream: int
    """The timed `cudaStream_t`, which is PyTorch's current stream already; 0 on the CPU."""

    def __init__(
        self,
        buffers: Mapping[str, Any],
        axes: Mapping[str, Any],
        knobs: Mapping[str, int],
        device: str,
        seed: int,
        stream: int,
    ) -> None:
        # Plain attributes, since they are read while the clock runs.
        vars(self).update({"device": device, "seed": seed, "stream": stream})
        vars(self).update({**knobs, **axes, **buffers}, buffers=buffers, axes=axes, knobs=knobs)

    def __getattr__(self, name: str) -> Any:
        known = vars(self)
        raise AttributeError(
            f"no buffer, axis or knob is called '{name}'; "
            f"buffers: {', '.join(known.get('buffers', ())) or 'none yet'}; "
            f"axes: {', '.join(known.get('axes', ()))}"
        )

    def __setattr__(self, name: str, value: object) -> None:
        # `t.c += x` stores the same array again.
        if name not in vars(self) or vars(self)[name] is not value:
            raise AttributeError(
                f"cannot set '{name}'; write into an output with `t.{name}[...] = x`, "
                f"or return {{'{name}': x}}"
            )
