"""Hard inputs for a call: the stock kinds of values, made from the caller's on their device.

Only data gets them, and not a tensor whose values show a domain that a kernel may count on. Each
element is a rising function of the caller's, apart from a few at the edges, so repeats, padding and
order survive.
"""

from __future__ import annotations

import itertools
import math
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..ops.base import Tensors
from ..ops.inputs import VALUES, distribution
from .changes import (
    Draws,
    change_constant,
    change_matrix,
    change_measurements,
    change_sorted,
    has_order,
    inside,
    is_marker,
    is_near,
    repeats_along,
    widened,
)
from .effects import Effects
from .payload import BANDED, Place
from .varying import MOST_RELATED, Varied, Varier

Domain = tuple[float, float]
ANY: Domain = -math.inf, math.inf
# `negative` is not among them: a sum across the bands would cancel after far larger partial sums
# than its bound allows for.
BANDS = ("small", "tied", "large", "offset")
TYING = ("tied", "offset", "negative")
HIGH_AT_THE_END = ("signed", "small", "offset", BANDED)
# Words for things that are positive or at most 1 by their nature.
BOUNDED = re.compile(
    r"(?<![a-z])(alpha|angle|beta|cos|count|decay|delta|dt|eps|freq|gamma|mask|norm|p|prob|"
    r"probabilit(y|ies)|rate|r?std|scale|sigma|sin|temperature|var|variance|weight)s?(?![a-z])"
)
MASKED = -1e4  # a least value from here down is a mask's
SPARSE = 1 / 32  # a greater share of zeros is no chance
MINOR = 16  # a tensor that is this much smaller than another is likely to be its scale


class Probe(NamedTuple):
    kind: str
    values: Mapping[str, Any]  # of the regions that differ from the caller's
    ranges: Mapping[str, Domain]  # of the arguments among them, by their names
    own_ranges: Mapping[str, Domain]
    skips_backward: bool = False


class Fair(NamedTuple):
    """The kinds that ask for no choice among equally right results."""

    forward: Sequence[str]
    backward: Sequence[str]  # those on which gradients are compared too


def fair_kinds(effects: Effects, backward: bool) -> Fair:
    """Large and small values come to tie too, when a function saturates or a sum absorbs them."""
    traits = effects.traits
    forward = ["signed"] if traits.breaks_ties else list(VALUES)
    whole = list(forward)
    if traits.differentiates:  # the tied values are round numbers, at which functions have kinks
        whole = [kind for kind in whole if kind != "tied"]
    if traits.differentiates_extremes:
        whole = [kind for kind in whole if kind in ("signed", "large")]
    if not traits.steps_to_attention:
        # Where one key has nearly all the weight, the errors of a plain backward pass cancel, and
        # those of FlashAttention's do not.
        whole = [kind for kind in whole if kind == "small"]
    return Fair(forward if backward else whole, whole)


# ---- One tensor ----


def range_of(x: Any, stays: Any) -> Domain:
    return float(x.masked_fill(stays, math.inf).min()), float(x.masked_fill(stays, -math.inf).max())


def meant(x: Any, dtype: Any) -> Any:
    """The elements that stand for something: markers, masks, padding and sparsity."""
    stays, zeros = is_marker(x, dtype), x == 0
    least = x.masked_fill(stays, 0).min()
    if least <= MASKED and (x == least).sum() > 1:
        stays |= x == least
    if zeros.sum() > SPARSE * x.numel():
        return stays | zeros
    for dim in range(x.dim()) if zeros.any() else ():
        if x.shape[dim] > 1:
            stays |= zeros.all(dim, keepdim=True)
    return stays


def has_pattern(x: Any) -> bool:
    """Such as a change of single elements would break."""
    return any(
        has_order(x, dim)
        or repeats_along(x, dim) != (1, size)
        or torch.equal(x.select(dim, 0), x.select(dim, 1))
        for dim, size in enumerate(x.shape)
        if size > 1
    )


def standardised(x: Any, stays: Any, dtype: Any) -> Any:
    """Around zero, and out to between 1.5 and 3. Data that is signed is only scaled by a power of
    two, which makes no new ties."""
    live = x[~stays] if stays.any() else x
    deviation, mean = torch.std_mean(live, correction=0)
    z = x - mean.to(dtype).to(x.dtype) if mean.abs() > deviation / 2 else x.clone()
    reach = float(z.masked_fill_(stays, 0).abs().max())
    return z.mul_(2.0 ** min(math.floor(math.log2(3 / reach)), 120) if 0 < reach < math.inf else 1)


def with_edges(z: Any, sign: int, on_faces: bool) -> Any:
    """The last element becomes the greatest and the first the least, or the other way round. On
    each face, every eighth element becomes a greatest of its line, and as many a least."""
    z = z.clone(memory_format=torch.contiguous_format)
    for dim, end in itertools.product(range(z.dim()) if on_faces else (), (0, -1)):
        if 1 < z.shape[dim] < z.numel():
            face = z.select(dim, end)
            turn = (torch.arange(face.numel(), device=z.device).view(face.shape) + 2 * end) % 8
            side = (turn == 1).to(z.dtype) - (turn == 5).to(z.dtype)
            face.copy_(torch.where(side != 0, 3.25 * side + face / 32, face))
    z.view(-1)[0], z.view(-1)[-1] = -3.625 * sign, 3.75 * sign
    return z


def with_outlier(rows: Any) -> Any:
    """The last element stands so far above its row that a maximum without it lets exp overflow."""
    rows = rows.clone()
    rows[-1] /= 8
    rows[-1, -1] = 3.75
    return rows


def of_kind(z: Any, kind: str, dtype: Any) -> Any:
    mean, scale, levels = distribution(kind, dtype)
    if levels:
        steps = z * (levels / 3.5 / z.square().mean().sqrt().clamp(min=1e-30))
        z = steps.add_((levels - 1) / 2).round_().clamp_(0, levels - 1)
    return z * scale + mean


def moved_into(values: Any, domain: Domain) -> Any:
    """Shifted, and narrowed if need be, to lie just inside."""
    if domain == ANY:
        return values
    least, most = domain
    low, high = map(float, values.aminmax())
    if least <= low and high <= most:
        return values
    width = min(high - low, (most - least) * 31 / 32)
    start = min(max(low, least + width / 64), most - width * 65 / 64)
    return (values - low) * (width / (high - low) if high > low else 0) + start


def is_data(one: Varied, own: Tensors) -> bool:
    """It has no structure, unless that is the triangle of a causal mask."""
    if one.change is change_matrix:
        x = widened(one.view(own))
        return bool(x.isinf().any() and x.all() and not torch.equal(x, x.mT))
    return one.change is change_measurements


class Subject:
    """A tensor that gets hard values. One that has no values to start from gets drawn ones."""

    def __init__(self, one: Varied, own: Tensors, stated: Domain | None) -> None:
        self.one, self.dtype = one, one.view(own).dtype
        self.is_drawn = not (is_data(one, own) or one.change is change_sorted)
        self.grain = self.dtype if self.is_drawn else one.grain
        x = widened(one.view(own))
        self.range = low, high = range_of(x, self.stays(x))
        self.is_one_signed = low >= 0 or high <= 0
        self.ends = stated or ANY
        self.has_pattern = not self.is_drawn and has_pattern(x)
        # Each is tried if the reference refuses the one before.
        self.domains = [stated or ANY]
        if self.is_one_signed:
            least, most = stated or ANY
            own_sign = (max(least, 0), most) if low >= 0 else (least, min(most, 0))
            self.domains += [own_sign] * (own_sign != self.domains[0])
        self.rows = x.numel() // x.shape[-1] if x.dim() else 1

    def stays(self, x: Any) -> Any:
        return is_marker(x, self.dtype) if self.is_drawn else meant(x, self.dtype)

    def values(
        self, own: Tensors, kinds: Sequence[str], domain: Domain, edges: tuple[int, bool]
    ) -> Any:
        """With several kinds, each gets a band of rows."""
        view = self.one.view(own)
        x = widened(view)
        stays = self.stays(x)
        if self.is_drawn:
            draws = Draws(zlib.crc32(self.one.place.name.encode()), str(x.device))
            z = (6 * draws.uniform(x.shape) - 3).to(x.dtype)
        else:
            z = standardised(x, stays, self.grain)
        edged = z if self.has_pattern else with_edges(z, *edges)
        plain, edged = (t.reshape(self.rows, -1).tensor_split(len(kinds)) for t in (z, edged))
        bands = []
        for i, kind in enumerate(kinds):
            band = (plain if kind == "tied" else edged)[i]
            if kind == "large" and edges[1] and not self.has_pattern and len(band) > 1:
                band = with_outlier(band)
            bands.append(moved_into(of_kind(band, kind, self.grain), domain))
        new = torch.cat(bands).view(x.shape).to(self.grain).to(self.dtype)
        return torch.where(stays | ~inside(new, domain), x, widened(new))

    def with_ends(self, own: Tensors, new: Any, end: int) -> Any:
        """The least values go to the start of the stated domain, or the greatest to its end."""
        stays = self.stays(widened(self.one.view(own)))
        value = widened(torch.tensor(self.ends[end], dtype=torch.float64).to(self.grain))
        if is_marker(value, self.dtype) or not inside(value.to(self.dtype), self.ends):
            return new
        return new.masked_fill((new == range_of(new, stays)[end]) & ~stays, float(value))


# ---- Which tensors ----


def rank_of(place: Place) -> int:
    return sum(size > 1 for size in place.shape)


def is_setting(subject: Subject, arguments: Sequence[Place]) -> bool:
    """Its values have one sign or are at most 1, and its name or its size says that they must."""
    place, (low, high) = subject.one.place, subject.range
    if not subject.is_one_signed and max(-low, high) > 1:
        return False
    if BOUNDED.search(place.name.lower()):
        return True
    largest = max(arguments, key=lambda other: math.prod(other.shape))
    size, most = math.prod(place.shape), math.prod(largest.shape)
    if size == most or (place == arguments[0] and rank_of(place) > 1):
        return False
    return rank_of(place) < rank_of(largest) or MINOR * size <= most


def rotations(subjects: Sequence[Subject], own: Tensors) -> set[Subject]:
    """The pairs that are a cosine and its sine."""
    found: set[Subject] = set()
    bounded = [s for s in subjects if s.range[0] >= -1 and s.range[1] <= 1]
    for a, b in itertools.combinations(bounded[:MOST_RELATED], 2):
        x, y = (widened(subject.one.view(own)) for subject in (a, b))
        if x.shape == y.shape and is_near(x.hypot(y.to(x.dtype)), 1, a.grain):
            found |= {a, b}
    return found


def subjects_of(varier: Varier, arguments: Sequence[Place]) -> list[Subject]:
    own = varier.on_device()
    floats = [one for one in varier.varied if one.is_read and own[one.region].is_floating_point()]
    stated = [
        Subject(one, own, varier.domains[one.place])
        for one in floats
        if one.place in varier.domains
    ]
    if varier.guides:
        return stated
    others = [one for one in floats if one.place not in varier.domains]
    found = [Subject(one, own, None) for one in others if is_data(one, own)]
    if len(floats) == 1:  # then it is the data, even if it is a ramp or all ones
        plain = (change_sorted, change_constant)
        found += [
            Subject(one, own, None) for one in others if one.change in plain and rank_of(one.place)
        ]
    tables = rotations(found, own)
    return stated + [s for s in found if s not in tables and not is_setting(s, arguments)]


# ---- A set of inputs ----


class HardInputs:
    """`arguments` are in the call's order. If `is_slow`, several kinds share one set."""

    def __init__(
        self, varier: Varier, arguments: Sequence[Place], fair: Fair, is_slow: bool
    ) -> None:
        self.varier, self.fair = varier, fair
        self.subjects = subjects_of(varier, arguments)
        self.bands = [kind for kind in BANDS if kind in fair.backward]
        if len(self.bands) < 2:
            self.bands = [kind for kind in BANDS if kind in fair.forward and kind not in self.bands]
        by_size = sorted(self.subjects, key=lambda subject: math.prod(subject.one.place.shape))
        can_be_banded = bool(by_size) and by_size[-1].rows >= len(BANDS)
        self.is_banded = is_slow and len(self.bands) > 1 and can_be_banded

    def make(self, kind: str, judged: Collection[str]) -> Probe | None:
        """None if it is not fair or not needed, or if the reference refuses it for every tensor."""
        if kind == BANDED:
            subjects = [s for s in self.subjects if s.rows >= len(BANDS)] if self.is_banded else []
            if any(subject.has_pattern for subject in subjects):
                return None
        elif kind not in self.fair.forward or (kind in self.bands and BANDED in judged):
            return None
        else:
            is_tying = kind in TYING
            subjects = [
                s for s in self.subjects if not (is_tying and s.one.change is change_sorted)
            ]
        if not subjects:
            return None
        own = self.varier.on_device()
        kinds = self.bands if kind == BANDED else [kind]
        skips_backward = kinds[0] not in self.fair.backward
        may_tie = "offset" in (self.fair.forward if skips_backward else self.fair.backward)
        edges = 1 if kind in HIGH_AT_THE_END else -1, may_tie
        kept = {s: s.values(own, kinds, s.domains[0], edges) for s in subjects}
        if not self.is_admitted(own, kept):
            if kind == BANDED:  # each kind then gets a set of its own
                return None
            kept = {}
            for subject in subjects:
                for domain in subject.domains[len(subjects) == 1 :]:
                    tried = {**kept, subject: subject.values(own, kinds, domain, edges)}
                    if self.is_admitted(own, tried):
                        kept = tried
                        break
        if not kept:
            return None
        if "tied" in kinds:  # an end may be a kink, and gradients are not compared on these
            for subject, end in itertools.product(list(kept), (0, 1)):
                if math.isfinite(subject.ends[end]):
                    tried = {**kept, subject: subject.with_ends(own, kept[subject], end)}
                    kept = tried if self.is_admitted(own, tried) else kept
        ranges = {
            s.one.place.name: range_of(new, s.stays(widened(s.one.view(own))))
            for s, new in kept.items()
        }
        own_ranges = {subject.one.place.name: subject.range for subject in kept}
        return Probe(kind, regions_with(own, kept), ranges, own_ranges, skips_backward)

    def is_admitted(self, own: Tensors, values: Mapping[Subject, Any]) -> bool:
        return bool(self.varier.admitted({**own, **regions_with(own, values)}))


def regions_with(own: Tensors, values: Mapping[Subject, Any]) -> Tensors:
    regions = {name: own[name].clone() for name in {subject.one.region for subject in values}}
    for subject, new in values.items():
        subject.one.view(regions).copy_(new)
    return regions
