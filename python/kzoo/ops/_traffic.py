"""The bytes of its inputs that any right kernel must read or write, from a reference's steps.

A time that is faster than memory fails, so this must err low. Going back from the outputs, each
step needs the same share of its operands as is needed of its result. What values select, as the
rows of a gathered table, counts for nothing: the indices may all be the same.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Operators go by their names, without the underscore of an in-place form.
GATHERS = _words(
    "index _unsafe_index index_select gather take embedding _embedding_bag masked_select tril triu "
    "_embedding_bag_forward_only nll_loss_forward nll_loss2d_forward grid_sampler_2d "
    "grid_sampler_3d searchsorted"
)
SCATTERS = _words(
    "index_put _index_put_impl index_copy index_add index_fill index_reduce scatter scatter_add "
    "scatter_reduce masked_scatter put"
)
OVERWRITES = _words("copy fill zero")
SELECTS = {"where": "condition", "masked_fill": "mask"}
COPIES = _words("clone _to_copy copy fill")
VECTOR_PRODUCTS = _words("mv addmv dot vdot")
REDUCTIONS = _words(
    "sum mean prod amax amin max min argmax argmin var std var_mean std_mean linalg_vector_norm "
    "logsumexp cumsum cumprod _softmax _safe_softmax _log_softmax native_layer_norm "
    "native_group_norm native_batch_norm"
)


class Place(NamedTuple):
    """Where a tensor's elements lie. It keeps no memory alive."""

    storage: StorageWeakRef
    capacity: int  # the storage's bytes
    item_size: int
    offset: int
    dimensions: tuple[tuple[int, int], ...]  # (stride, size), the widest first; none that repeat

    def size(self) -> int:
        spanned = 1 + sum(stride * (size - 1) for stride, size in self.dimensions)
        count = math.prod(size for _, size in self.dimensions)
        return max(min(count, spanned), 0) * self.item_size


def place_of(tensor: torch.Tensor) -> Place:
    storage = tensor.untyped_storage()
    pairs = [(s, n) for s, n in zip(tensor.stride(), tensor.shape) if n == 0 or (s and n > 1)]
    dimensions = tuple(sorted(pairs, reverse=True))
    offset = int(tensor.storage_offset())
    return Place(StorageWeakRef(storage), storage.nbytes(), tensor.itemsize, offset, dimensions)


class Read(NamedTuple):
    argument: str
    place: Place
    share: float  # that the whole of the result needs


class Step(NamedTuple):
    name: str
    reads: Sequence[Read]
    writes: Sequence[Place]  # none for a view
    in_place: bool
    pointwise: bool

    def arithmetic(self) -> int:
        """One FLOP for each element. PyTorch's own counter has the products of matrices."""
        if self.name in VECTOR_PRODUCTS:
            return 2 * max(read.place.size() // read.place.item_size for read in self.reads)
        if self.name in REDUCTIONS:
            counted = self.reads[0].place
        elif self.pointwise and self.name not in COPIES:
            counted = self.writes[0]
        else:
            return 0
        return counted.size() // counted.item_size


def share_of_first(name: str, given: Mapping[str, Any], first: Any, result: Any) -> float:
    if name in GATHERS or name.endswith("_like") or name.startswith("new_"):
        return 0
    if name in OVERWRITES:
        return 0
    if name.startswith("upsample") or "pad" in name:
        return min(1.0, float(result.numel() / max(first.numel(), 1)))
    window = given["weight"].shape[2:] if name == "convolution" else given.get("kernel_size")
    if window and given.get("stride") and not given.get("transposed"):
        dimensions = max(first.dim() - 2, len(window))
        return min(1.0, float(min(window) / max(given["stride"]))) ** dimensions
    return 1


def step_of(func: Any, args: Any, kwargs: Any, results: Sequence[torch.Tensor]) -> Step:
    name = func.overloadpacket.__name__.removesuffix("_")
    arguments = func._schema.arguments
    given = {**{a.name: value for a, value in zip(arguments, args)}, **kwargs}
    reads, changed = [], []
    for position, argument in enumerate(arguments):
        value = given.get(argument.name)
        is_written = bool(argument.alias_info and argument.alias_info.is_write)
        for tensor in value if isinstance(value, (list, tuple)) else [value]:
            if not isinstance(tensor, torch.Tensor):
                continue
            share = 1.0
            if is_written and (argument.kwarg_only or name in SCATTERS):
                share = 0
            elif position == 0 and results:
                share = share_of_first(name, given, tensor, results[0])
            reads.append(Read(argument.name, place_of(tensor), share))
            if is_written and torch.Tag.inplace_view not in func.tags:
                changed.append(reads[-1].place)
    operands = {read.place.storage for read in reads}
    made = [place for place in map(place_of, results) if place.storage not in operands]
    return Step(name, reads, changed + made, bool(changed), torch.Tag.pointwise in func.tags)


def reaches(distance: int, dimensions: Sequence[tuple[int, int]]) -> bool:
    """Whether two elements of a view lie that far apart."""
    if not dimensions:
        return distance == 0
    (stride, size), rest = dimensions[0], dimensions[1:]
    near = distance // max(stride, 1)
    return any(reaches(distance - k * stride, rest) for k in (near, near + 1) if abs(k) < size)


class Coverage:
    """A lower bound on the bytes that views of one storage cover together."""

    MOST_COMPARED = 16

    def __init__(self) -> None:
        self.by_form: dict[object, dict[int, float]] = collections.defaultdict(dict)
        self.sums: dict[object, float] = collections.defaultdict(float)

    def add(self, place: Place, share: float) -> None:
        """Views add up only if they have one form and lie apart, as the halves of a row do."""
        form = place.item_size, place.dimensions
        known = self.by_form[form]
        if place.offset not in known:
            nearest = [offset for offset, _ in zip(reversed(known), range(self.MOST_COMPARED))]
            if any(reaches(place.offset - other, place.dimensions) for other in nearest):
                return
        more = max(share * place.size() - known.get(place.offset, 0), 0)
        known[place.offset] = known.get(place.offset, 0) + more
        self.sums[form] += more

    def within(self, capacity: int) -> float:
        return min(max(self.sums.values(), default=0), capacity)


def selected_by(steps: Sequence[Step], selectors: Sequence[Place]) -> set[StorageWeakRef]:
    """The storages whose values follow from the selectors'."""
    following = {place.storage for place in selectors}
    for step in steps:
        if any(read.place.storage in following for read in step.reads):
            following.update(place.storage for place in step.writes)
    return following


def traffic(
    steps: Sequence[Step],
    inputs: Sequence[Place],
    selectors: Sequence[Place],
    results: Sequence[Place],
    follows_values: bool,
) -> int:
    """`selectors` are the integer inputs. With `follows_values`, other values take other steps."""
    needed: dict[StorageWeakRef, Coverage] = collections.defaultdict(Coverage)
    written: dict[StorageWeakRef, Coverage] = collections.defaultdict(Coverage)
    replaced: dict[StorageWeakRef, int] = collections.defaultdict(int)  # by later steps
    given = {place.storage for place in inputs}
    selected = selected_by(steps, selectors)
    for place in results:
        needed[place.storage].add(place, 1)
    for step in reversed(steps):
        share = 0.0
        for place in step.writes:
            spare = place.capacity - needed[place.storage].within(place.capacity)
            spare += 0 if step.in_place else replaced[place.storage]
            share = max(share, 1 if place.storage in given else 1 - spare / max(place.size(), 1))
            if place.storage in given and step.name not in (*SCATTERS, *SELECTS):
                written[place.storage].add(place, 1)
            if place.storage in given:
                del needed[place.storage]  # later steps read what this one wrote
            elif step.in_place and step.name in OVERWRITES:
                replaced[place.storage] += place.size()
        masks = [r for r in step.reads if r.argument == SELECTS.get(step.name)]
        is_masked = any(mask.place.storage in selected for mask in masks)
        for read in masks if is_masked else step.reads:
            needed[read.place.storage].add(read.place, share * read.share)
    total = 0.0
    for place in inputs:
        for coverage in (needed[place.storage], written[place.storage]):
            covered = coverage.within(place.capacity)
            total += 0 if follows_values and covered < place.capacity else covered
    return round(total)
