"""What each output of a reference should be, and the verdict on a kernel's outputs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Union

import torch
from torch import Tensor

from ._bias import ScaleLimits, directed_rounding, excess_scale
from ._numbers import HALVES, are_same, finite_part, half_ulp, pieces, roundoff, underflow
from ._order import FreeOrder, loosened
from ._tape import Choice, View

WRONG = 1e30  # the ratio of a difference where none is allowed, as in the harness
LAST_ROUNDINGS = 3  # a kernel may round its result this often more, as when it scales afterwards
_SAMPLE = 16384  # elements from which the direction of an output's rounding is found
_NOT_BLIND = 0.99  # the bluntest that a discrete output can be, if zeros fail


class Judgement(NamedTuple):
    ratio: float  # the worst error over its bound: above 1 fails
    detail: str


def _element(name: str, flat: int, shape: tuple[int, ...]) -> str:
    index = []
    for size in reversed(shape):
        flat, place = divmod(flat, size)
        index.append(place)
    return f"{name}{index[::-1]}" if shape else name


def last_rounding(want: Tensor, dtype: torch.dtype) -> Tensor:
    return want.abs().mul_(roundoff(dtype)).add_(underflow(dtype))


@dataclass
class Floats:
    """error = limit · σ + LAST_ROUNDINGS roundings. σ itself is not kept, to save memory."""

    dtype: torch.dtype
    want: Tensor
    error: Tensor
    rounded: bool  # it was computed, and not only copied or quantised
    limit: float  # of an element's error over σ
    rms_limit: float
    finite: bool  # if not, a kernel must give the same infinities and NaNs
    float64_noise: float  # the share of `error` by which `want` itself may be off
    to_nearest: bool = False  # its last rounding must have no direction

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.want.shape)

    def _sigma(self, want: Tensor, error: Tensor) -> Tensor:
        """With the last rounding. It is infinite for a zero that nothing could have moved, since
        such elements would only dilute the RMS."""
        rounding = last_rounding(want, self.dtype)
        sigma = torch.sub(error, rounding, alpha=LAST_ROUNDINGS).div_(self.limit).clamp_(min=0)
        idle = (want == 0) & (sigma <= rounding)
        return sigma.hypot_(rounding).masked_fill_(idle, math.inf)

    def _measure(self, got: Tensor | None) -> tuple[float, int, int, float]:
        """The worst ratio, its place, how many are above 1, and the RMS of the errors over σ.
        Without `got`, the errors are as large as the wanted values."""
        rows, start = [], 0
        for piece, want, error in pieces(self.want if got is None else got, self.want, self.error):
            if not self.finite:
                same = are_same(piece.double(), want) & ~want.isfinite()
                piece = torch.where(want.isfinite(), piece.double(), torch.where(same, 0, math.inf))
                want = finite_part(want)
            want, error = want.double(), error.double()
            deviation = want.abs() if got is None else (piece.double() - want).abs_()
            ratios = deviation / half_ulp(want, self.dtype).add_(error).clamp_(min=5e-324)
            worst, place = ratios.nan_to_num_(WRONG, WRONG).max(0)
            sigma = self._sigma(want, error)
            squares = deviation.div_(sigma).square_().sum()
            figures = (worst, place + start, (ratios > 1).sum(), squares, sigma.isfinite().sum())
            rows.append(torch.stack([figure.double() for figure in figures]))
            start += len(want)
        if not rows:
            return 0.0, 0, 0, 0.0
        table = torch.stack(rows).tolist()
        worst, place = max(table, key=lambda row: row[0])[:2]
        wrong, squares, count = (sum(row[k] for row in table) for k in (2, 3, 4))
        rms = math.sqrt(squares / count) if count and self.rounded else 0.0
        return min(worst, WRONG), int(place), int(wrong), rms

    def direction(self, got: Tensor) -> tuple[float, float]:
        stride = self.want.numel() // _SAMPLE + 1 | 1
        got, want, error = (
            finite_part(x.reshape(-1)[::stride]) for x in (got, self.want, self.error)
        )
        sigma = error.sub_(last_rounding(want, self.dtype), alpha=LAST_ROUNDINGS).div_(self.limit)
        return directed_rounding(got, want, sigma, self.dtype)

    def demand_nearest(self, written: Tensor) -> None:
        """Unless the reference itself comes near to failing that. In float32, tensor cores and
        libraries do round in one direction."""
        self.to_nearest = (
            self.rounded and self.dtype in HALVES and self.direction(written)[0] < 0.75
        )

    def judge(self, name: str, got: Tensor) -> Judgement:
        worst, place, wrong, rms = self._measure(got)
        if not got.numel():
            return Judgement(0.0, "")
        value, want, error = (x.reshape(-1)[place].double() for x in (got, self.want, self.error))
        value, want, bound = torch.stack([value, want, error + half_ulp(want, self.dtype)]).tolist()
        element = f"{_element(name, place, self.shape)}: got {value:.9g}, want {want:.9g}"
        element += f", bound {bound:.2g}" if math.isfinite(want) else ""
        if worst > 1:
            return Judgement(worst, f"{element}; {wrong} of {got.numel()} wrong")
        directed, mean = self.direction(got) if self.to_nearest else (0.0, 0.0)
        if directed > 1 >= rms / self.rms_limit:
            way = "away from zero" if mean > 0 else "towards zero, as if truncated"
            return Judgement(directed, f"{name}: the mean error is {abs(mean):.2f} ulp {way}")
        if rms / self.rms_limit <= worst:
            return Judgement(worst, element)
        overall = f"{name}: the RMS error is {rms:.3f} σ, and {self.rms_limit:.3f} σ is allowed"
        return Judgement(rms / self.rms_limit, f"{overall}; the worst is {element}")

    def sharpness(self) -> float | None:
        """None if the output is truly all zeros."""
        worst, _, _, rms = self._measure(None)
        if not worst:
            return None
        caught = max(worst, rms / self.rms_limit)
        return None if caught <= 1 and self._underflows() else 1 / caught

    def cancels(self) -> bool:
        """Its true value is zero, like the gradient of a bias that a norm takes out again."""
        return all(
            (finite_part(want).abs_() <= self.float64_noise * error.double()).all()
            for want, error in pieces(self.want, self.error)
        )

    def _underflows(self) -> bool:
        """Nothing but zeros, or the least numbers of the type, could be right."""
        most = (LAST_ROUNDINGS + 2) * underflow(self.dtype)
        return all(
            (finite_part(want).abs_() + error).max() <= most
            for want, error in pieces(self.want, self.error)
        )


@dataclass
class Integers:
    """Each element must lie within the values that some run gave it."""

    want: Tensor
    least: Tensor
    most: Tensor
    scale: ScaleLimits | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.want.shape)

    def judge(self, name: str, got: Tensor) -> Judgement:
        got = comparable(got)
        wrong = ((got < self.least) | (got > self.most)).reshape(-1)
        count = int(wrong.sum())
        if not count:
            return self._judge_scale(name, got)
        place = int(wrong.byte().argmax())
        value, least, most = (int(x.reshape(-1)[place]) for x in (got, self.least, self.most))
        want = f"{least}" if least == most else f"{least} to {most}"
        element = f"{_element(name, place, self.shape)}: got {value}, want {want}"
        return Judgement(WRONG, f"{element}; {count} of {got.numel()} wrong")

    def _judge_scale(self, name: str, got: Tensor) -> Judgement:
        excess = float(excess_scale(got, self.want)[0]) if self.scale else 0.0
        if not self.scale or not excess:
            return Judgement(0.0, "")
        limit, way = (self.scale.most, "large") if excess > 0 else (self.scale.least, "small")
        overall = f"{name}: on the whole it is {abs(excess):.2%} too {way}"
        return Judgement(excess / limit, f"{overall}, and {abs(limit):.2%} is allowed")

    def sharpness(self) -> float:
        """Zero only if no element has a choice."""
        if torch.equal(self.least, self.most):
            return 0.0
        rows = []
        for parts in pieces(self.want, self.least, self.most):
            want, least, most = (x.double() for x in parts)
            ends = torch.stack([(most + 0.5) / want - 1, (least - 0.5) / want - 1]).sort(0).values
            rows.append(ends.abs_().masked_fill_(want == 0, math.inf).amin(1))
        down, up = torch.stack(rows).amin(0).tolist()
        if self.scale:
            down, up = min(down, -self.scale.least), min(up, self.scale.most)
        return float(min(max(down, up), _NOT_BLIND))


@dataclass
class Indices:
    """An index is right if the value that it points to cannot be told from the wanted one's."""

    want: Tensor
    written: Tensor  # what the reference chose in its own types
    view: View
    choice: Choice
    values: Tensor
    error: Tensor | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.want.shape)

    def _as_chosen(self, output: Tensor, fill: int) -> Tensor:
        """An output may be any view of the indices, or a copy of one. This undoes that, and puts
        their axis last."""

        def buffer_of(view: View, values: Tensor) -> Tensor:
            flat = torch.full((view.buffer.size,), fill, device=output.device)
            view.of(flat).copy_(values)
            return flat

        flat = buffer_of(self.view, output)
        for source, target in reversed(self.choice.copies):
            flat = buffer_of(source, target.of(flat))
        indices, dim = self.choice.indices.of(flat), self.choice.dim
        if dim is None:
            return indices.reshape(1)
        return (indices if indices.dim() == self.values.dim() else indices.unsqueeze(dim)).movedim(
            dim, -1
        )

    def _at(self, values: Tensor, indices: Tensor) -> Tensor:
        dim = self.choice.dim
        return (values.reshape(-1) if dim is None else values.movedim(dim, -1)).gather(-1, indices)

    def judge(self, name: str, got: Tensor) -> Judgement:
        places = self._as_chosen(torch.arange(got.numel(), device=got.device).view(got.shape), -1)
        chosen, want, written = (self._as_chosen(x, 0) for x in (got, self.want, self.written))
        size = (
            self.values.numel() if self.choice.dim is None else self.values.shape[self.choice.dim]
        )
        inside = chosen.clamp(0, size - 1)
        ours, theirs = self._at(self.values, want), self._at(self.values, inside)
        ratios = torch.where(ours == theirs, 0.0, WRONG).double()
        if self.error is not None:
            room = self._at(self.error, want).hypot(self._at(self.error, inside))
            ratios = ratios.minimum(((ours - theirs).abs() / room).nan_to_num_(WRONG, WRONG))
        ratios = torch.where(chosen == written, ratios.clamp(max=1), ratios)
        ranked, order = torch.where(places < 0, -1, chosen).sort(dim=-1, stable=True)
        again = torch.zeros_like(ranked, dtype=torch.bool)
        again[..., 1:] = ranked[..., 1:] == ranked[..., :-1]
        repeated = torch.zeros_like(again).scatter_(-1, order, again)
        ratios.masked_fill_(repeated | (chosen != inside), WRONG).masked_fill_(places < 0, 0)
        worst, at = ratios.reshape(-1).max(0)
        if not worst:
            return Judgement(0.0, "")
        place, index, wanted, twice, value, best = (
            x.reshape(-1)[at].item() for x in (places, chosen, want, repeated, theirs, ours)
        )
        why = "out of range" if not 0 <= index < size else "twice" if twice else f"of {value:.9g}"
        element = f"{_element(name, place, self.shape)}: got {index} ({why})"
        wrong = f"; {int((ratios > 1).sum())} of {got.numel()} wrong" if worst > 1 else ""
        instead = f", want {wanted} (of {best:.9g})" if index != wanted else ""
        return Judgement(float(worst), f"{element}{instead}{wrong}")

    def sharpness(self) -> float:
        """Of the values that the indices point to."""
        if self.error is None or not self.want.numel():
            return 0.0
        want = self._as_chosen(self.want, 0)
        shares = self._at(self.error, want) / self._at(self.values, want).abs()
        return min(math.sqrt(2) * float(shares.nan_to_num_(math.inf).min()), _NOT_BLIND)


def comparable(integers: Tensor) -> Tensor:
    """PyTorch cannot order its wider unsigned types."""
    unordered = integers.dtype in (torch.uint16, torch.uint32, torch.uint64)
    return integers.long() if unordered else integers


Output = Union[Floats, Integers, Indices]


class Expectation:
    """What `derive` found.

    bounds     for each floating output, `want` and `error`. An element passes within the error
               plus half a unit in the last place of its own type
    sharpness  the smallest relative error that would have been caught, in the bluntest output
    blind      zeros would pass for an output that is not truly zeros, or for all, which cancel
    remark     what a reader of the verdict should know about the bounds, or ""
    """

    def __init__(
        self, outputs: Mapping[str, Output], remark: str, orders: Sequence[FreeOrder]
    ) -> None:
        self._outputs, self._orders = outputs, orders
        self.bounds: dict[str, tuple[Tensor, Tensor]] = {}
        found: dict[str, float] = {}
        cancelled: dict[str, float] = {}
        for name, output in outputs.items():
            if isinstance(output, Floats):
                self.bounds[name] = output.want, output.error
                sharpness = output.sharpness()
                if sharpness is not None:
                    (cancelled if sharpness >= 1 and output.cancels() else found)[name] = sharpness
            elif output.want.any():
                passes = output.judge(name, torch.zeros_like(output.want)).ratio <= 1
                found[name] = 1.0 if passes else output.sharpness()
        for order in orders:
            for name in self.bounds.keys() & set(order.names):
                want, error = self.bounds[name]
                self.bounds[name] = want, loosened(want, error, order.dim)
        found = found or cancelled  # with nothing else to show, a kernel need compute nothing
        self.sharpness = max(found.values(), default=0.0)
        self.blind = self.sharpness >= 1
        blind = ", ".join(name for name, sharpness in found.items() if sharpness >= 1)
        self.remark = "; ".join(filter(None, [blind and f"it is blind in {blind}", remark]))

    def judge(self, outputs: Mapping[str, Tensor]) -> Judgement:
        """The worst finding on any output. Outputs that the reference lacks are ignored."""
        given = {}
        for name, output in self._outputs.items():
            got = outputs.get(name)
            if got is None:
                return Judgement(WRONG, f"{name}: missing")
            if tuple(got.shape) != output.shape:
                shapes = f"got the shape {list(got.shape)}, want {list(output.shape)}"
                return Judgement(WRONG, f"{name}: {shapes}")
            if got.is_complex() or got.is_floating_point() != isinstance(output, Floats):
                kind = "floats" if isinstance(output, Floats) else "integers"
                return Judgement(WRONG, f"{name}: got {got.dtype}, want {kind}")
            given[name] = got.detach().to(output.want.device)
        for order in self._orders:
            given = order.restore(given)
        worst = Judgement(0.0, "")
        for name, output in self._outputs.items():
            if given[name].numel():
                found = output.judge(name, given[name])
                worst = max(worst, found, key=lambda judgement: judgement.ratio)
        return worst
