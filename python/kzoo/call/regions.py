"""Lays tensors out in regions, so that the worker's copies keep strides and overlaps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .naming import unique
from .payload import ARGUMENT, HELD, WEIGHT, Payload, Place, Region

ALIGNMENT = 16  # a tensor stays as far off this as the caller's is, since vector loads need it


class Member(NamedTuple):
    tensor: Any
    name: str
    role: str
    is_parameter: bool = False
    is_fixed: bool = True
    gradient: str = ""

    def span(self) -> int:
        """The elements from its first to its last."""
        tensor = self.tensor
        reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        return 1 + reach if tensor.numel() else 0

    def start(self) -> int:
        return int(self.tensor.data_ptr())

    def end(self) -> int:
        return self.start() + self.span() * int(self.tensor.itemsize)

    def pool(self) -> tuple[bool, str, str]:
        """Only members of one pool may share a region."""
        held = self.role == HELD
        return held, str(self.tensor.device), str(self.tensor.dtype) if held else ""


def overlapping(members: Sequence[Member]) -> list[list[int]]:
    groups: list[list[int]] = []
    pool, end = None, 0
    for i in sorted(range(len(members)), key=lambda i: (members[i].pool(), members[i].start())):
        member = members[i]
        if member.span() and member.pool() == pool and member.start() < end:
            groups[-1].append(i)
            end = max(end, member.end())
        else:
            groups.append([i])
            pool, end = member.pool(), member.end()
    return sorted(map(sorted, groups))


def shape_in_memory(tensor: Any) -> tuple[int, ...] | None:
    """If it has neither gaps nor repeats, whatever the order of its dimensions."""
    order = sorted(range(tensor.dim()), key=lambda d: -tensor.stride(d))
    ordered = tensor if tensor.is_contiguous() else tensor.permute(order)
    return tuple(ordered.shape) if ordered.is_contiguous() else None


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides = [1]
    for size in reversed(shape):
        strides.insert(0, strides[0] * size)
    return tuple(strides[1:])


class Layout:
    """`places` has one for each member."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.regions: list[Region] = []
        placed: dict[int, Place] = {}
        for group in overlapping(members):
            placed.update(zip(group, self.add([members[i] for i in group])))
        self.places = [placed[i] for i in range(len(members))]

    def add(self, group: Sequence[Member]) -> list[Place]:
        first = group[0].tensor
        for other in group:
            if other.tensor.dtype != first.dtype or (other.start() - group[0].start()) % (
                first.itemsize
            ):
                raise TypeError(
                    f"`{group[0].name}` and `{other.name}` share memory as different types; "
                    "pass one of them, and make the other from it inside the functions"
                )
        start = min(member.start() for member in group)
        start -= start % ALIGNMENT // first.itemsize * first.itemsize if group[0].span() else 0
        forms = {(m.start(), m.tensor.shape, m.tensor.stride()) for m in group}
        shape = shape_in_memory(first) if len(forms) == 1 and group[0].start() == start else None
        if shape is None:
            shape = ((max(member.end() for member in group) - start) // first.itemsize,)
        names = "+".join(dict.fromkeys(member.name for member in group))[:60]
        if shape != tuple(first.shape) or not first.is_contiguous():
            names += " (in memory)"
        roles = {member.role for member in group}
        last = self.regions[-1] if self.regions else None
        self.regions.append(
            Region(
                unique(names, [region.name for region in self.regions]),
                next(role for role in (ARGUMENT, WEIGHT, HELD) if role in roles),
                first.dtype,
                shape,
                str(first.device),
                last.start + last.size() if last else 0,
            )
        )
        return [
            Place(
                member.name,
                len(self.regions) - 1,
                (member.start() - start) // first.itemsize,
                tuple(member.tensor.shape),
                member.tensor.stride(),
                (member.tensor.shape, member.tensor.stride()) == (shape, dense_strides(shape)),
                member.is_parameter,
                not any(other.is_fixed for other in group),
                member.gradient,
            )
            for member in group
        ]

    def write(self, payload: Payload) -> None:
        for member, place in zip(self.members, self.places):
            if member.span():
                values = member.tensor.detach().as_strided((member.span(),), (1,)).cpu()
                start = self.regions[place.region].start + place.offset * values.itemsize
                payload.write_values(start, values)
