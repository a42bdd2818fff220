"""Answering the harness: whether a variant applies, and with the functions that launch it.

A variant can replace anything here, so nothing here reads a clock or copies an output. The harness
does both, and its clock holds all that a launch runs of this file.
"""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from ._arrays import OUTPUT, Binding, Library, Output, View
from ._records import FAILED, OK, PREPARED, RETURNED, STATUS, UNSUPPORTED, fit, outcome_words
from ._trial import Trial
from ._variant import Bound, Unsupported, Variant

# What a result's detail holds, less the harness's own words before it.
DETAIL_SIZE = 700


def format_error(error: BaseException) -> str:
    """The traceback, from the user's first frame."""
    frames = error.__traceback__
    here = os.path.dirname(__file__) + os.sep
    while frames and frames.tb_frame.f_code.co_filename.startswith(here):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def shorten(text: str, error: BaseException) -> str:
    """Keeps the first frames, which are the user's, and the error itself."""
    ending = fit("".join(traceback.format_exception_only(type(error), error)), DETAIL_SIZE // 2)
    start = fit(text, DETAIL_SIZE - len(ending) - 8).decode().rpartition("\n")[0]
    return f"{start}\n  ...\n{ending.decode().rstrip()}"


def describe_error(error: BaseException) -> str:
    text = format_error(error)
    return text if len(text.encode(errors="replace")) < DETAIL_SIZE else shorten(text, error)


def make_rehearsal() -> Callable[[object], None]:
    """What kz_rehearse runs outside the clock: the kinds of step that a launch takes.

    It is made before any file is loaded, and looks up no name that one could replace.
    """
    foreign = ctypes.PYFUNCTYPE(ctypes.c_int)(("Py_IsInitialized", ctypes.pythonapi))
    word, identify = ctypes.c_int64.from_address, id
    words = memoryview(bytearray(8)).cast("q")

    class Stage:
        def __init__(self) -> None:
            self.shape = (1, 1)

        def __getattr__(self, name: str) -> None:
            return None

        def step(self) -> dict[str, object]:
            return {"shape": self.shape}

    stage = Stage()

    def rehearse(_: object) -> None:
        held = []
        for name, shape in stage.step().items():
            if name and shape == stage.shape:
                held.append(shape)
        words[0] = word(identify(stage)).value
        foreign()

    return rehearse


def read_binding(text: bytes) -> Binding:
    fields = json.loads(text)
    return Binding(**{**fields, "views": [View(**view) for view in fields["views"]]})


def make_trial(b: Binding, knobs: Mapping[str, int], buffers: Mapping[str, Any]) -> Trial:
    return Trial(buffers, b.axes, knobs, b.device(), b.seed, b.stream)


class Launch:
    """One variant with one setting of its knobs, on one case's buffers."""

    def __init__(
        self,
        variant: Variant,
        library: Library,
        binding: Binding,
        knobs: Mapping[str, int],
        outcome: memoryview,
        report: Callable[[BaseException], int],
    ) -> None:
        self.name, self.function = variant.name, variant.run
        self.library, self.outcome, self.report = library, outcome, report
        library.use_stream()
        # Each has views of its own, since it can change their shapes.
        buffers = {view.name: library.wrap(view, binding) for view in binding.views}
        trial = make_trial(binding, knobs, buffers)
        self.fields = dict(vars(trial))
        self.borrowed: list[tuple[str, range]] = []  # the memory whose views are copied
        if isinstance(variant.run, Bound):
            self.function = variant.run.bind(trial)
            self.borrowed = [
                (v.name, range(v.address, v.address + v.span())) for v in binding.views
            ]
        self.overwritten: Collection[str] = getattr(self.function, "overwritten", ())
        if "seed" not in (*buffers, *binding.axes, *knobs):
            del self.fields["seed"]  # the harness adds that of each set of inputs
        self.outputs = {
            view.name: (RETURNED + 2 * v, Output(view, buffers[view.name], binding))
            for v, view in enumerate(binding.views)
            if view.access & OUTPUT
        }
        for size in {output.size for _, output in self.outputs.values()} - {0}:
            library.spoil(size, binding)

    def run_on_stream(self, trial: Trial) -> object:
        self.library.use_stream()
        return self.function(trial)

    def settle(self, result: object) -> object:
        try:
            if isinstance(result, BaseException):
                raise result
            return self.take(result)
        except BaseException as error:
            self.outcome[STATUS] = self.report(error)
            return None

    def take(self, result: object) -> list[Any] | None:
        """Tells the harness where the returned arrays lie, and gives it them to keep."""
        if type(result) is not dict and not isinstance(result, Mapping):
            for own in self.fields["buffers"].values():
                if result is own:
                    return None
            raise TypeError(
                f"{self.name} returned a {type(result).__name__}, not None or a dict of outputs"
            )
        held = []
        for name, array in result.items():
            if name not in self.outputs:
                raise KeyError(f"returned {name!r}, but the outputs are {', '.join(self.outputs)}")
            word, output = self.outputs[name]
            plain, start, pitch = self.library.hold(array, output)
            for owner, memory in self.borrowed:
                if owner != name and start in memory and owner not in self.overwritten:
                    plain, start, pitch = self.library.hold(self.library.copy(plain), output)
            self.outcome[word], self.outcome[word + 1] = start, pitch
            held.append(plain)
        return held


class Launcher:
    def __init__(
        self,
        harness: ctypes.CDLL,
        variants: Sequence[Variant],
        libraries: Mapping[str, Library],
        reshapers: Mapping[str, Callable[[Binding], Binding]],
    ) -> None:
        self.reshapers = reshapers  # of the ops in Python, whose tensors may have any rank
        self.harness = harness
        self.variants = variants
        self.libraries = libraries
        self.prepared: tuple[object, ...] = ()  # kept until the harness has taken them
        self.shown: set[int] = set()

    def __call__(self, index: int, text: bytes, values: Any, outcome: int | None) -> int:
        """A kz_python_call. Nothing may escape: ctypes would pass on a status of its own."""
        try:
            self.prepared = ()
            variant, binding = self.variants[index], read_binding(text)
            if variant.op in self.reshapers:
                binding = self.reshapers[variant.op](binding)
            library = self.libraries[variant.arrays]
            knobs = {name: values[k] for k, name in enumerate(variant.knobs)}
            if outcome:
                words = outcome_words(outcome, len(binding.views))
                report = functools.partial(self.report, index)
                launch = Launch(variant, library, binding, knobs, words, report)
                run = launch.function if binding.gpu < 0 else launch.run_on_stream
                self.prepared = run, launch.settle, Trial, launch.fields
                for word, part in enumerate(self.prepared, PREPARED):
                    words[word] = id(part)
            elif variant.supports and not variant.supports(make_trial(binding, knobs, {})):
                raise Unsupported
            else:
                library.begin_case(binding)
        except BaseException as error:
            return self.report(index, error)
        return OK

    def report(self, index: int, error: BaseException) -> int:
        """Leaves the message, and gives the status."""
        if isinstance(error, Unsupported):
            status, message = UNSUPPORTED, str(error) or "does not support this case"
        else:
            status, message = FAILED, self.explain(index, error)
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
