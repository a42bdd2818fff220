"""What a reference makes of given inputs: its outputs, and what computing them must cost."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from .base import IN, IN_OUT, OUT, Buffer, Function, Signature, Tensors

# The inputs that may be allocated for a reference that reads their values.
MOST_REAL_BYTES = 4 << 30


def infer(
    reference: Function,
    inputs: Sequence[Buffer],
    generate: Callable[[Tensors], None] | None = None,
) -> Signature:
    """The inputs, then the other outputs. An input that is written, or returned by name, is IN_OUT.

    The reference runs on meta tensors. If it needs values, as `.item()` does, it gets real integers
    or else all its inputs, on the CPU. `generate` fills those it is given, or they are zeros.
    """
    from ._trace import NeedsValues

    torch: Any = importlib.import_module("torch")
    integers = [b for b in inputs if not getattr(torch, b.dtype).is_floating_point]
    for real in ([], integers) if 0 < len(integers) < len(inputs) else ([],):
        try:
            return attempt(torch, reference, inputs, real, generate)
        except NeedsValues:
            continue
    try:
        return attempt(torch, reference, inputs, inputs, generate)
    except NeedsValues as need:
        raise need.__cause__ or need from None


def size_of(torch: Any, buffer: Buffer) -> int:
    return math.prod(buffer.shape) * int(getattr(torch, buffer.dtype).itemsize)


def attempt(
    torch: Any,
    reference: Function,
    inputs: Sequence[Buffer],
    real: Sequence[Buffer],
    generate: Callable[[Tensors], None] | None,
) -> Signature:
    from ._trace import trace
    from ._traffic import place_of, traffic

    if (needed := sum(size_of(torch, b) for b in real)) > MOST_REAL_BYTES:
        raise ValueError(f"the reference reads its inputs' values, and they take {needed} bytes")
    tensors = {
        b.name: torch.zeros(
            b.shape, dtype=getattr(torch, b.dtype), device="cpu" if b in real else "meta"
        )
        for b in inputs
    }
    if generate and real:
        generate({b.name: tensors[b.name] for b in real})
    places = {name: place_of(tensor) for name, tensor in tensors.items()}
    outputs, steps, flops = trace(reference, tensors, "cpu" if real else "meta")
    written = {place.storage for step in steps for place in step.writes}
    buffers = [
        b._replace(access=IN_OUT if b.name in outputs or places[b.name].storage in written else IN)
        for b in inputs
    ]
    for name, tensor in outputs.items():
        if not isinstance(tensor, torch.Tensor):
            raise ValueError(f"the reference's `{name}` is a {type(tensor).__name__}, not a tensor")
        dtype, shape = str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape)
        if name not in tensors:
            buffers.append(Buffer(name, dtype, shape, OUT))
        elif (name, dtype, shape) not in [b[:3] for b in inputs]:
            raise ValueError(f"the output `{name}` has the name of an input, but not its form")
    if not any(b.access & OUT for b in buffers):
        raise ValueError("the reference returns no tensor, and writes into none")
    results = [
        place_of(tensor)
        for name, tensor in outputs.items()
        if name not in places or place_of(tensor).storage != places[name].storage
    ]
    selectors = [places[b.name] for b in inputs if not tensors[b.name].is_floating_point()]
    moved = traffic(steps, list(places.values()), selectors, results, follows_values=bool(real))
    moved += sum(size_of(torch, b) for b in buffers[len(inputs) :])
    widest = max((p.size() // p.item_size for step in steps for p in step.writes), default=0)
    return Signature(buffers, moved, flops, widest, len(steps))
