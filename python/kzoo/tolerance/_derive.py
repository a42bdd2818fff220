"""Finds how far rounding can move each element of a reference's outputs, by disturbed runs."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from . import _rules
from ._bias import ScaleLimits, excess_scale
from ._errors import CannotJudge, NotFinite
from ._expectation import (
    LAST_ROUNDINGS,
    Expectation,
    Floats,
    Indices,
    Integers,
    Output,
    comparable,
    last_rounding,
)
from ._noise import FarNoise, Noise
from ._numbers import are_same, finite_part, half_ulp, is_quantised, pieces
from ._operators import name_of
from ._order import FreeOrder, free_orders
from ._record import record
from ._replay import Replay
from ._tape import Reference, Step, Tape, View

PRECISIONS = ("f32", "tf32", "storage")
_WHY = "for the reference's own errors"
_TIES = "may go either way, which can loosen the bounds; a stable sort would settle them"
_RUNS = 12
_FAR_PAIRS = 4
_UNSTEADY_LIMIT = 4.0  # the most σ of the RMS of errors that all have one cause
_SAMPLE = 2048  # elements from which the correlation of an output's errors is estimated


def _limit(count: int) -> float:
    """The most σ by which one of `count` elements may be off. σ comes from few runs, so an error
    over σ has the tail of Student's t, which falls with that power. The factor keeps the chance
    that a right kernel fails near one in a million, whatever the count."""
    return float(5 * max(count, 1) ** (1 / _RUNS))


def _steady_limit(dtype: torch.dtype) -> float:
    """The most σ of the RMS of many independent errors. That of a right kernel is about 0.43.
    Errors in 16 bits come from roundings alone, and finer ones also from libraries that differ."""
    return 1.25 if dtype.itemsize <= 2 else 2.0


class _Spread:
    """Gathers the σ of a floating-point tensor."""

    def __init__(self, view: View, clean: Tensor, dtype: torch.dtype) -> None:
        self.view = view
        self.want = clean.to(dtype, memory_format=torch.contiguous_format).contiguous()
        error_type = torch.float64 if view.dtype == torch.float64 else torch.float32
        self.sigma = torch.zeros_like(self.want, dtype=error_type)
        self.limit = _limit(view.count)
        self.rounded = view.buffer.varies and not is_quantised(view.dtype)
        self.stride = view.count // _SAMPLE + 1 | 1
        self.samples: list[Tensor] = []
        self.widening = 1.0
        self.outliers = 0
        self.finite = _is_finite(self.want)
        self.infinities_move = False

    def add(self, values: Tensor, far: bool) -> None:
        """A run in which an element left some function's domain says nothing about it."""
        values = values.contiguous()
        if not far:
            self.samples.append(self._sample(values) - self._sample(self.want))
        for piece, want, sigma in pieces(values, self.want, self.sigma):
            if not self.finite:
                self.infinities_move |= not torch.equal(piece.isinf(), want.isinf())
            deviation = (piece - want).nan_to_num_(0, 0, 0)
            if far or not self.rounded:  # what is quantised moves by whole steps, or not at all
                torch.maximum(sigma, deviation.abs_().div_(self.limit).to(sigma.dtype), out=sigma)
            else:
                sigma.hypot_(deviation.div_(math.sqrt(_RUNS)).to(sigma.dtype))

    def _sample(self, values: Tensor) -> Tensor:
        return values.view(-1)[:: self.stride]

    def _rms_limit(self) -> float:
        """The RMS of many independent errors is steady, but that of errors with one cause, such
        as the rounding of a norm, is as unsteady as one error. The runs tell which it is: their
        errors are orthogonal in the first case, and parallel in the second. Equal results share
        their last rounding too."""
        if not self.rounded or not self.view.count:
            return _UNSTEADY_LIMIT
        want = finite_part(self._sample(self.want))
        sigma = self._sample(self.sigma).double()
        live = ((want != 0) | (sigma != 0)).sum().clamp_(min=1)
        z = torch.stack(self.samples) / sigma.hypot(last_rounding(want, self.view.dtype))
        z.nan_to_num_(0, 0, 0)
        overlap = (z @ z.T / live).fill_diagonal_(0).square_().sum() / (_RUNS * (_RUNS - 1))
        counts = want[want != 0].to(self.view.dtype).double().unique(return_counts=True)[1]
        ties = counts.square().sum() / live.square()
        steady = _steady_limit(self.view.dtype)
        # The last roundings are known and bounded, so they need less room than what is estimated.
        estimated = overlap.clamp(max=1) * (_UNSTEADY_LIMIT - steady) ** 2
        known = ties.maximum(1 / live) * (0.8 * steady) ** 2
        return min(_UNSTEADY_LIMIT, steady + math.sqrt(estimated + known))

    def admit(self, written: Tensor) -> None:
        """The reference as written is a right kernel. If it is further off than the runs were on
        the whole, they have missed some error, and every σ grows. In any case, no element's σ
        stays below what the reference shows there."""
        totals = torch.zeros(3, dtype=torch.float64, device=self.want.device)
        for piece, want, sigma in pieces(written, self.want, self.sigma):
            excess, want = self._excess(piece, want), self._finite(want).double()
            z = excess.div_(last_rounding(want, self.view.dtype).hypot_(sigma.double()))
            outliers = (z > self.limit).sum()
            totals += torch.stack(
                [
                    z.clamp_(max=self.limit).square_().sum(),
                    ((want != 0) | (sigma != 0)).sum(),
                    outliers,
                ]
            )
        squares, count, outliers = totals.tolist()
        rms = math.sqrt(squares / max(count, 1))
        if self.rounded:
            self.outliers = int(outliers)
            room = rms / (_steady_limit(self.view.dtype) / 2)
            if room > 1 + 2 / math.sqrt(max(count, 1)):
                self.widening = 1.25 * room
                self.sigma *= self.widening
        for piece, want, sigma in pieces(written, self.want, self.sigma):
            excess = self._excess(piece, want) / (1 if self.rounded else self.limit / 1.001)
            torch.maximum(sigma, excess.to(sigma.dtype), out=sigma)

    def _finite(self, values: Tensor) -> Tensor:
        return values if self.finite else finite_part(values)

    def _excess(self, written: Tensor, want: Tensor) -> Tensor:
        written, want = self._finite(written), self._finite(want).double()
        return (written.double() - want).abs_().sub_(half_ulp(want, self.view.dtype)).clamp_(min=0)

    def finish(self, error_type: torch.dtype, float64_noise: float = 0.0) -> Floats:
        rms_limit = self._rms_limit()
        error = self.sigma.mul_(self.limit * (1 if self.rounded else 1.001))
        if self.rounded:
            for want, piece in pieces(self.want, error):
                piece.add_(last_rounding(self._finite(want), self.view.dtype), alpha=LAST_ROUNDINGS)
        error = error.to(error_type)
        return Floats(
            self.view.dtype,
            self.want,
            error,
            self.rounded,
            self.limit,
            rms_limit,
            self.finite,
            float64_noise,
        )


class _Range:
    """Gathers the least and the greatest value of each element of an integer tensor."""

    def __init__(self, clean: Tensor, has_scale: bool) -> None:
        self.want = self.least = self.most = comparable(clean).contiguous()
        self.has_scale = has_scale
        self.scales: list[Tensor] = []

    def add(self, values: Tensor, far: bool) -> None:
        values = comparable(values)
        self.least, self.most = self.least.minimum(values), self.most.maximum(values)
        if self.has_scale and not far:
            self.scales.append(excess_scale(values, self.want))

    def finish(self, written: Tensor) -> Integers:
        self.add(written, far=True)
        scale = ScaleLimits.of(self.scales, written, self.want) if self.scales else None
        return Integers(self.want, self.least, self.most, scale)


def _wanted(tape: Tape) -> list[View]:
    """The outputs, and then the values among which those that are indices were chosen."""
    outputs = list(tape.outputs.values())
    return outputs + [view.choice.among for view in outputs if view.choice]


def _routes(tape: Tape) -> Replay:
    """Of the choices that lead to a shape or a branch, as when tokens are sent to their experts.
    A run that chooses otherwise needs a tape of its own."""
    free = {step.outputs[1] for step in tape.unsorted}
    made: set[View | None] = set()
    with contextlib.suppress(CannotJudge):  # then they are taken as written
        made = {view for planned in Replay(tape, tape.deciders).plan for view in planned.outputs}
    tape.chosen = {view: x for view, x in tape.chosen.items() if view in made - free}
    return Replay(tape, list(tape.chosen), rounded=True)


def _tie_breakers(tape: Tape, routes: Replay) -> list[Step]:
    """The steps whose choice among equal values matters, because their indices are computed with.
    The others are spared the work of choosing otherwise."""
    computed = Replay(tape, [view for view in _wanted(tape) if not view.choice])
    plan = computed.plan + routes.plan
    steps = [p.step for p in plan if p.rule is _rules.UNORDERED and p.outputs[1]]
    for step in tape.steps:
        if step.rule is _rules.UNORDERED and step not in steps:
            step.rule = _rules.KINK
    return steps


class _Runs:
    def __init__(self, reference: Reference, inputs: Mapping[str, Tensor], precision: str) -> None:
        if precision not in PRECISIONS:
            raise ValueError(f"the precision {precision!r} is not one of {', '.join(PRECISIONS)}")
        self.call = reference, inputs, precision
        self.tape, self.written = record(*self.call)
        self.routes = _routes(self.tape)
        self.tie_breakers = _tie_breakers(self.tape, self.routes)
        self.replay = Replay(self.tape, _wanted(self.tape))

    def run(self, noise: Noise | None) -> list[Tensor]:
        routed = self.routes.run(noise)
        if not all(map(torch.equal, routed, self.tape.chosen.values())):
            try:
                return self._run_again(noise, chooses=True)
            except (MemoryError, torch.cuda.OutOfMemoryError):
                raise
            except Exception:
                pass  # the reference refuses those choices, or its outputs get other shapes
        return self._run_again(noise, chooses=False) if self.tape.leaks else self.replay.run(noise)

    def _run_again(self, noise: Noise | None, chooses: bool) -> list[Tensor]:
        def read(tape: Tape, view: View) -> Tensor:
            return Replay(tape, [view], rounded=True).run(noise)[0]

        tape, _ = record(*self.call, read, chooses)
        wanted = _wanted(tape)
        if [view.shape for view in wanted] != [view.shape for view in self.replay.wanted]:
            raise CannotJudge("the shapes of the reference's outputs depend on rounding")
        return Replay(tape, wanted).run(noise)

    def noises(self, seed: int) -> Iterator[Noise]:
        if not (self.replay.varies or self.routes.varies or self.tape.leaks):
            return
        yield from (Noise(seed, run) for run in range(_RUNS))
        if not self.replay.smooth or self.routes.varies:
            amplitude = max(3.0, _limit(max(view.count for view in self.replay.wanted)) / 2)
            for pair in range(_RUNS, _RUNS + _FAR_PAIRS):
                yield from (FarNoise(seed, pair, amplitude), FarNoise(seed, pair, -amplitude))


def _is_finite(tensor: Tensor) -> bool:
    if not tensor.is_floating_point():
        return True
    flags = [(x.float() if x.itemsize == 1 else x).isfinite().all() for (x,) in pieces(tensor)]
    return not flags or bool(torch.stack(flags).all())


def _agree_where_not_finite(a: Tensor, b: Tensor) -> bool:
    pairs = ((x.double(), y.double()) for x, y in pieces(a, b))
    return all(((x.isfinite() & y.isfinite()) | are_same(x, y)).all() for x, y in pairs)


def _refuse_faults_of_arithmetic(runs: _Runs) -> None:
    """A mask's infinity, or a NaN that is only copied, is a value like any other."""
    if all(map(_is_finite, runs.written.values())):
        return
    for (name, output), meant in zip(runs.written.items(), runs.replay.run_strictly()):
        if not _agree_where_not_finite(output, meant):
            raise NotFinite(f"the reference's output {name} is not finite on these inputs")


@contextlib.contextmanager
def _ordinary_tensors() -> Iterator[None]:
    """Tensors that were made in inference mode could not be written outside it."""
    enabled = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(enabled):
        yield


def _want_type(views: list[View]) -> torch.dtype:
    narrow = all(view.dtype.itemsize <= 2 for view in views if view.dtype.is_floating_point)
    return torch.float32 if narrow else torch.float64


@_ordinary_tensors()
def derive(
    reference: Reference, inputs: Mapping[str, Tensor], precision: str = "f32", seed: int = 0
) -> Expectation:
    """What a right kernel may give for `reference(inputs)`, if it declares this precision."""
    runs = _Runs(reference, inputs, precision)
    views, written = list(runs.replay.wanted), runs.written
    _refuse_faults_of_arithmetic(runs)
    want_type = _want_type(views)
    gathered = [
        _Spread(view, clean, want_type)
        if view.dtype.is_floating_point
        else _Range(clean, runs.replay.quantises_halves(view))
        for view, clean in zip(views, runs.run(None))
    ]
    orders = _free_orders(runs.tape, gathered)
    for order in orders:
        written = order.restore(written)
        if not all(_is_finite(written[name]) for name in order.names):
            raise NotFinite("the results of the reference's unsorted topk are not finite")
    for name, one in zip(written, gathered):
        if isinstance(one, _Spread):
            one.rounded |= runs.tape.leaks and not is_quantised(one.view.dtype)
        if (
            isinstance(one, _Spread)
            and not one.finite
            and not _agree_where_not_finite(one.want, written[name])
        ):
            if runs.replay.reads_unwritten():
                raise CannotJudge(f"no PyTorch operator computes the reference's output {name}")
            raise NotFinite(f"the reference's output {name} is not finite in float64")
    for noise in runs.noises(seed):
        results = runs.run(noise)
        for one in gathered:
            one.add(results.pop(0), isinstance(noise, FarNoise))
    tied = {name_of(step.operator) for step in runs.tie_breakers if step.memo.get("tied")}
    if tied:
        runs.tape.remarks.add(f"ties in the reference's {' and '.join(sorted(tied))} {_TIES}")
    for step in runs.tape.steps:
        step.memo.clear()
    for name, one in zip(written, gathered):
        if isinstance(one, _Spread) and one.infinities_move:
            raise NotFinite(f"rounding decides where the reference's output {name} is not finite")
    # Float64's errors are 2⁻²⁹ of float32's, and this leaves room. What ties move is no such error.
    float64_noise = 1.0 if runs.replay.in_float64 and not tied else 2.0**-27
    return _conclude(runs.tape, written, gathered, float64_noise)


def _free_orders(tape: Tape, gathered: list[_Spread | _Range]) -> list[FreeOrder]:
    wants = [one.want for one in gathered]
    indices = [name for name, view in tape.outputs.items() if view.choice]
    among = dict(zip(indices, wants[len(tape.outputs) :]))
    return free_orders(tape, dict(zip(tape.outputs, wants)), among)


def _is_hidden(tape: Tape, view: View, one: _Spread | _Range, written: Tensor) -> bool:
    """Whether a kernel that PyTorch cannot see, such as one of Triton's, has written an output."""
    computed = any(v and v.buffer is view.buffer for step in tape.steps for v in step.outputs)
    if computed and not view.buffer.constant:
        return False
    if isinstance(one, _Range):
        is_settled = not view.buffer.varies and torch.equal(one.least, one.most)
        return is_settled and not torch.equal(one.want, comparable(written))
    if one.sigma.any() or (view.buffer.varies and one.want.any()):
        return False
    return not are_same(one.want, written.to(one.want.dtype)).all()


def _conclude(
    tape: Tape,
    written: Mapping[str, Tensor],
    gathered: list[_Spread | _Range],
    float64_noise: float,
) -> Expectation:
    doubles = any(view.dtype == torch.float64 for view in tape.outputs.values())
    error_type = torch.float64 if doubles else torch.float32
    among = iter(gathered[len(written) :])
    outputs: dict[str, Output] = {}
    remarks = sorted(tape.remarks)
    for (name, view), one in zip(tape.outputs.items(), gathered):
        if _is_hidden(tape, view, one, written[name]):
            raise CannotJudge(f"no PyTorch operator computes the reference's output {name}")
        if isinstance(one, _Spread):
            one.admit(written[name])
            outputs[name] = floats = one.finish(error_type, float64_noise)
            floats.demand_nearest(written[name])
            if one.widening > 1:
                remarks.append(f"σ of {name} was widened {one.widening:.1f} times, {_WHY}")
            elif one.outliers:
                remarks.append(f"σ of {one.outliers} elements of {name} was widened, {_WHY}")
        elif view.choice:
            values = next(among)
            error = values.finish(error_type).error if isinstance(values, _Spread) else None
            outputs[name] = Indices(one.want, written[name], view, view.choice, values.want, error)
        else:
            outputs[name] = one.finish(written[name])
    return Expectation(outputs, "; ".join(remarks), _free_orders(tape, gathered))


@_ordinary_tensors()
def peak_bytes(reference: Reference, inputs: Mapping[str, Tensor], precision: str = "f32") -> int:
    """An estimate of the memory that `derive` needs beside the inputs. It runs the reference once.
    The inputs may be on the device `meta`, if the reference can run there."""
    runs = _Runs(reference, inputs, precision)
    views = list(runs.replay.wanted)
    kept = sum(
        view.count * (view.dtype.itemsize + _want_type(views).itemsize + 4) for view in views
    )
    return int(1.125 * 8 * runs.replay.peak_elements() + kept)
