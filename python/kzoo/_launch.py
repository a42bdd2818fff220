"""Answering the harness: whether a variant applies, and each of its launches."""

from __future__ import annotations

import ctypes
import json
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from time import monotonic_ns
from typing import Any

from ._arrays import OUTPUT, Binding, Library, View
from ._records import FAILED, OK, UNSUPPORTED, fit
from ._trial import Trial
from ._variant import Unsupported, Variant

# What a result's detail holds, less the harness's own words before it.
DETAIL_SIZE = 700


def format_error(error: BaseException) -> str:
    """The traceback, from the user's first frame."""
    frames = error.__traceback__
    here = os.path.dirname(__file__)
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == here:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def shorten(text: str, error: BaseException) -> str:
    """Keeps the first frames, which are the user's, and the error itself."""
    ending = fit("".join(traceback.format_exception_only(type(error), error)), DETAIL_SIZE // 2)
    start = fit(text, DETAIL_SIZE - len(ending) - 8).decode().rpartition("\n")[0]
    return f"{start}\n  ...\n{ending.decode().rstrip()}"


def timed(run: Callable[[Trial], object], trial: Trial) -> tuple[object, int]:
    start = monotonic_ns()
    result = run(trial)
    return result, monotonic_ns() - start


def idle(trial: Trial) -> object:
    return trial.seed


class Launcher:
    def __init__(
        self, harness: ctypes.CDLL, variants: Sequence[Variant], libraries: Mapping[str, Library]
    ) -> None:
        self.harness = harness
        self.variants = variants
        self.libraries = libraries
        self.binding = Binding({}, 0, -1, 0, [])
        # Each variant has views of its own, since it can change their shapes.
        self.buffers: dict[int, dict[str, Any]] = {}
        self.trials: dict[tuple[int, ...], Trial] = {}
        self.shown: set[int] = set()

    def __call__(self, index: int, launch: bool, binding: bytes | None, knobs: Any) -> int:
        """A kz_python_call. Nothing may escape: ctypes would pass on a status of its own."""
        try:
            if binding:
                self.bind(binding)
            values = knobs[: len(self.variants[index].knobs)]
            (self.launch if launch else self.ask)(index, values)
        except Unsupported as reason:
            return self.fail(UNSUPPORTED, str(reason) or "does not support this case")
        except BaseException as error:
            return self.fail(FAILED, self.explain(index, error))
        return OK

    def fail(self, status: int, message: str) -> int:
        self.harness.kz_set_message(b"%s", fit(message, DETAIL_SIZE))
        return status

    def explain(self, index: int, error: BaseException) -> str:
        text = format_error(error)
        if len(text.encode(errors="replace")) < DETAIL_SIZE:
            return text
        if index not in self.shown:
            self.shown.add(index)
            print(text, file=sys.stderr)
        return shorten(text, error)

    def bind(self, text: bytes) -> None:
        fields = json.loads(text)
        binding = Binding(**{**fields, "views": [View(**view) for view in fields["views"]]})
        if (binding.views, binding.gpu) != (self.binding.views, self.binding.gpu):
            self.buffers.clear()
        self.trials.clear()
        self.binding = binding

    def make_trial(self, index: int, values: list[int], buffers: Mapping[str, Any]) -> Trial:
        b = self.binding
        knobs = dict(zip(self.variants[index].knobs, values))
        return Trial(buffers, dict(b.axes), knobs, b.device(), b.seed, b.stream)

    def ask(self, index: int, values: list[int]) -> None:
        variant = self.variants[index]
        if variant.supports and not variant.supports(self.make_trial(index, values, {})):
            raise Unsupported
        self.libraries[variant.arrays].begin_case(self.binding)

    def trial_for(self, index: int, values: list[int], library: Library) -> Trial:
        key = (index, *values)
        if index not in self.buffers:
            views = self.binding.views
            self.buffers[index] = {view.name: library.wrap(view, self.binding) for view in views}
        if key not in self.trials:
            self.trials[key] = self.make_trial(index, values, self.buffers[index])
        return self.trials[key]

    def stamp(self, which: int) -> None:
        if self.harness.kz_python_stamp(which) != OK:
            raise RuntimeError(self.harness.kz_message().decode(errors="replace"))

    def launch(self, index: int, values: list[int]) -> None:
        """The clock holds the variant's function and nothing of ours."""
        variant = self.variants[index]
        library = self.libraries[variant.arrays]
        library.begin_launch(self.binding)
        trial = self.trial_for(index, values, library)
        if self.binding.gpu < 0:
            # Emptying the cache for a cold sample took the interpreter out of it as well.
            timed(idle, trial)
            result, nanoseconds = timed(variant.run, trial)
            self.harness.kz_python_took(nanoseconds)
        else:
            if variant.blocks:  # otherwise the gate keeps the host's time out
                self.stamp(0)
            result = variant.run(trial)
            self.stamp(1)
        if isinstance(result, Mapping):
            library.begin_launch(self.binding)
            for name, array in result.items():
                self.deliver(name, array, trial, library)
        elif result is not None and not any(result is own for own in trial.buffers.values()):
            raise TypeError(
                f"{variant.name} returned a {type(result).__name__}, not None or a dict of outputs"
            )

    def deliver(self, name: str, array: Any, trial: Trial, library: Library) -> None:
        """The copy is not timed, so it may not convert, move between devices or read an input."""
        views = self.binding.views
        outputs = [view.name for view in views if view.access & OUTPUT]
        if name not in outputs:
            raise KeyError(f"returned {name!r}, but the outputs are {', '.join(outputs)}")
        to = trial.buffers[name]
        if not issubclass(type(array), library.array_type):
            raise TypeError(f"`{name}` is a {type(array).__name__}, not a {type(to).__name__}")
        forms = [(tuple(a.shape), a.dtype, library.place(a)[0]) for a in (array, to)]
        if forms[0] != forms[1]:
            got, want = ("{} of {} on {}".format(*form) for form in forms)
            raise ValueError(f"`{name}` is {got}, and must be {want}")
        if 0 in to.shape or library.place(array) == library.place(to):
            return
        address = library.place(array)[1]
        for view in views:
            if view.address <= address < view.address + view.span():
                raise ValueError(f"`{name}` is a view of `{view.name}`, so no work was timed")
        library.copy(to, array)
