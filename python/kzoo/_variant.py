"""Declaring variants."""

from __future__ import annotations

import importlib.util
import inspect
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeVar

from ._trial import Trial

Function = TypeVar("Function", bound=Callable[[Trial], object])

# In the order of their enums in variant.h.
ROLES = ("cpu", "naive", "tuned", "peer", "mutant")
PRECISIONS = ("f32", "tf32", "storage")
# The bits of python.h.
DEVICES = {"cpu": 1, "gpu": 2, "any": 3}
MAX_KNOBS = 8
# The libraries of arrays, and the only device of each that has just one.
HOMES = {"numpy": "cpu", "torch": None, "cupy": "gpu"}


class Unsupported(Exception):
    """Raised in `supports`, makes the case a skip, with this as the reason."""


class Absent(ImportError):
    """A module that `optional` asked for is not installed."""


class Knob(NamedTuple):
    """A variant's own integer setting, swept as `VARIANT.KNOB=1,2,4`."""

    default: int
    min: int
    max: int
    step: int = 1
    help: str = ""


class Bound:
    """A variant's function that is made for each case and setting of its knobs, outside the clock.

    What it returns may be a view of an input, as PyTorch's own results are at some shapes.
    Such a one is copied, and that is timed, unless the input is named in the function's attribute
    `overwritten`: the variant has then computed its result there.
    """

    def __init__(
        self, bind: Callable[[Trial], Callable[[Trial], object]], source: Callable[..., object]
    ) -> None:
        """`source` gives the variant its idea and its source hash."""
        self.bind, self.__doc__ = bind, source.__doc__
        self.__code__ = getattr(inspect.unwrap(source), "__code__", None)

    def __call__(self, trial: Trial) -> object:
        return self.bind(trial)(trial)


class Variant(NamedTuple):
    run: Callable[[Trial], object]
    op: str
    name: str
    arrays: str
    supports: Callable[[Trial], object] | None
    device: str
    role: str
    idea: str
    knobs: Mapping[str, Knob]
    precision: str
    deterministic: bool
    blocks: bool
    min_capability: int
    excused: bool
    all_forms: bool


declared: list[Variant] = []


def optional(*modules: str) -> None:
    """Leaves the calling file out, with a notice, unless all of these modules are installed."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise Absent(f"{module} is not installed", name=module)


def _require_choice(setting: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"`{setting}` is {value!r}, and must be one of {', '.join(choices)}")


def _require_knobs(knobs: Mapping[str, Knob]) -> None:
    if len(knobs) > MAX_KNOBS:
        raise ValueError(f"a variant has up to {MAX_KNOBS} knobs")
    for name, knob in knobs.items():
        is_knob = name and isinstance(knob, Knob)
        if not is_knob or not all(isinstance(n, int) and abs(n) <= 2**52 for n in knob[:4]):
            raise ValueError(f"the knob {name!r} must be a kzoo.Knob of integers up to 2^52")


def variant(
    op: str,
    *,
    arrays: Literal["numpy", "torch", "cupy"] = "numpy",
    supports: Callable[[Trial], object] | None = None,
    name: str | None = None,
    device: Literal["cpu", "gpu", "any"] = "any",
    role: Literal["cpu", "naive", "tuned", "peer", "mutant"] = "tuned",
    idea: str | None = None,
    knobs: Mapping[str, Knob] | None = None,
    precision: Literal["f32", "tf32", "storage"] = "f32",
    deterministic: bool = False,
    blocks: bool = False,
    min_capability: int = 0,
    excused: bool = False,
    all_forms: bool = False,
) -> Callable[[Function], Function]:
    """Makes a function a variant of `op`, and leaves the function as it is.

    The function writes into its trial's outputs, or returns a dict of them, which are copied after
    the clock stops. `supports` sees the axes and the knobs; a false answer skips the case. The name
    and the idea default to the function's name and the first line of its docstring. The rest mean
    what they do in KZ_VARIANT.
    """
    if not isinstance(op, str):
        raise TypeError('give the op first: @kzoo.variant("OP", ...)')
    _require_choice("arrays", arrays, tuple(HOMES))
    home = HOMES[arrays]
    _require_choice("device", device, (home, "any") if home else tuple(DEVICES))
    _require_choice("role", role, ROLES)
    _require_choice("precision", precision, PRECISIONS)
    _require_knobs(knobs or {})
    if supports is not None and not callable(supports):
        raise TypeError("`supports` must be a function of the trial")

    def declare(run: Function) -> Function:
        declared.append(
            Variant(
                run=run,
                op=op,
                name=getattr(run, "__name__", "") if name is None else name,
                arrays=arrays,
                supports=supports,
                device=home or device,
                role=role,
                idea=((run.__doc__ or "") if idea is None else idea).strip().partition("\n")[0],
                knobs=dict(knobs or {}),
                precision=precision,
                deterministic=bool(deterministic),
                blocks=bool(blocks),
                min_capability=int(min_capability),
                excused=bool(excused),
                all_forms=bool(all_forms),
            )
        )
        return run

    return declare
