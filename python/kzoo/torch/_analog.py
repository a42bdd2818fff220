"""A linear layer on an analog crossbar, and the optimiser that trains it with pulses.

The update needs each sample's input x and error d, and not their summed product. So the backward
pass leaves them with the layer, and the optimiser's step takes them.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ._analog_operators import CELLS, MAX_BL, TRANSITIONS, UPDATE_OP, choice
from ._library import CONSTANTS
from ._operators import (
    autocast_dtype,
    check_integer,
    check_is_tensor,
    check_real,
    check_tensor,
    define,
    new_seed,
)

FLOATS = (torch.float32, torch.bfloat16, torch.float16)
NO_PASS = -1


class Tape:
    """One layer's samples since its last step. An operator finds it by its key."""

    keys = itertools.count()

    def __init__(self) -> None:
        self.key = next(self.keys)
        # For each backward pass that is running. One that a checkpoint starts runs within another.
        self.arriving: dict[int, list[tuple[Tensor, Tensor]]] = {}
        self.unclaimed: list[tuple[Tensor, Tensor]] = []  # the last pass's, if none kept them
        self.kept: list[tuple[Tensor, Tensor]] = []
        self.norm: Tensor | None = None

    def record(self, x: Tensor, d: Tensor) -> None:
        """Copies them, since their memory may be used again before the step."""
        if (current := torch._C._current_graph_task_id()) == NO_PASS:
            return
        if current not in self.arriving:
            self.arriving[current], self.unclaimed = [], []
            torch.autograd.Variable._execution_engine.queue_callback(lambda: self.finish(current))
        copies = x.to(torch.float32, copy=True), d.to(torch.float32, copy=True)
        self.arriving[current].append(copies)

    def finish(self, backward_pass: int) -> None:
        self.unclaimed = self.arriving.pop(backward_pass, [])

    def keep(self, gradient: Tensor) -> None:
        """A pass has added to the weight's gradient, as torch.autograd.grad would not."""
        current = torch._C._current_graph_task_id()
        self.kept += self.unclaimed if current == NO_PASS else self.arriving.pop(current, [])
        self.unclaimed, self.norm = [], size_of(gradient)

    def follow(self, gradient: Tensor | None) -> None:
        """The errors shrink as the gradient has since, through clipping or a GradScaler.

        If it was zeroed in place, the samples become zeros, which give no pulses. To drop them, the
        host would have to wait for the device.
        """
        if gradient is None:
            self.kept = []
        elif self.kept:
            x, d = (torch.cat(side) for side in zip(*self.kept))
            now = size_of(gradient)
            has_changed = (now != self.norm) & (self.norm != 0)
            is_zeroed = has_changed & (now == 0)
            d = d * torch.where(has_changed, now / self.norm, 1)
            self.kept, self.norm = [(x.masked_fill(is_zeroed, 0), d.masked_fill(is_zeroed, 0))], now

    def take(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        self.follow(gradient)
        self.arriving.clear()  # a pass that raised an error never finished
        return self.kept.pop()


def size_of(gradient: Tensor) -> Tensor:
    return torch.linalg.vector_norm(gradient.detach(), torch.inf)


LAYERS: weakref.WeakValueDictionary[int, AnalogLinear] = weakref.WeakValueDictionary()


def new_gradient(x: Tensor, d: Tensor, key: int) -> Tensor:
    check_tensor("x", x, FLOATS, 2)
    check_tensor("d", d, FLOATS, (x.shape[0], *d.shape[-1:]), x.device)
    return x.new_empty((d.shape[1], x.shape[1]), dtype=torch.float32)


def record_gradient(x: Tensor, d: Tensor, key: int) -> Tensor:
    """The weight's gradient comes out of the same operator, so that no compiler drops it."""
    gradient, x, d = new_gradient(x, d, key), x.detach(), d.detach()
    if (layer := LAYERS.get(key)) is not None:
        # Before this pass adds to the gradient.
        for sharer in layers_of(layer.weight):
            sharer.tape.follow(sharer.weight.grad)
        layer.tape.record(x, d)
    return torch.mm(d.float().T, x.float(), out=gradient)


GRADIENT_OP = define(
    "analog_gradient(Tensor x, Tensor d, int key) -> Tensor",
    record_gradient,
    new_gradient,
    # torch.compile's own graphs would skip the recording. Older PyTorch lacks the tag.
    tags=(torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else (),
)


def weight_gradient(x: Tensor, d: Tensor, key: int) -> Tensor:
    x, d = x.reshape(-1, x.shape[-1]), d.reshape(-1, d.shape[-1])
    gradient = GRADIENT_OP(x, d, key)
    if torch.is_grad_enabled():  # for create_graph=True
        product = d.float().T @ x.float()
        return gradient + (product - product.detach())
    return gradient


class Crossbar(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, read: Tensor, bias: Tensor | None, key: int
    ) -> Tensor:
        ctx.save_for_backward(x, weight, read)
        ctx.key = key
        return torch.nn.functional.linear(x, read, bias)

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, read = ctx.saved_tensors
        for_x, for_weight, _, for_bias, _ = ctx.needs_input_grad
        dx = None
        if for_x and torch.is_grad_enabled():
            dx = Transposed.apply(d, weight, read, ctx.key).to(x.dtype)
        elif for_x:
            dx = (d @ read.to(d.dtype)).to(x.dtype)
        return (
            dx,
            weight_gradient(x, d, ctx.key) if for_weight else None,
            None,
            d.reshape(-1, d.shape[-1]).float().sum(0) if for_bias else None,
            None,
        )


class Transposed(torch.autograd.Function):
    """The gradient of x, for create_graph=True. A loss on it gives the weight samples too."""

    @staticmethod
    def forward(ctx: Any, d: Tensor, weight: Tensor, read: Tensor, key: int) -> Tensor:
        ctx.save_for_backward(d, weight, read)
        ctx.key = key
        return d @ read.to(d.dtype)

    @staticmethod
    def backward(ctx: Any, x: Tensor) -> tuple[Tensor | None, ...]:
        d, weight, read = ctx.saved_tensors
        for_d, for_weight, _, _ = ctx.needs_input_grad
        return (
            Crossbar.apply(x, weight, read.to(x.dtype), None, ctx.key) if for_d else None,
            weight_gradient(x, d, ctx.key) if for_weight else None,
            None,
            None,
        )


class AnalogLinear(torch.nn.Module):
    """Like torch.nn.Linear, with each weight in a cell of a crossbar. The bias is digital.

    The settings are those of docs/hs.md. Cells step by about `dw_min`, within about ±`bound`, and
    both vary by `spread` from cell to cell. `counts[row, 4 * (old - 1) + new - 1]` counts the
    half-selects from one state to another.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        decay: float = 1.0,
        half_select: bool = True,
        track: bool = True,
        bl: int = 31,
        dw_min: float = 0.001,
        bound: float = 0.6,
        spread: float = 0.3,
        noise: float = 0.3,
        write_noise: float = 0.0,
        model: str = "constant",
        pulse: str = "stochastic",
        bl_management: bool = True,
        update_management: bool = True,
        seed: int | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        check_integer("in_features", in_features, 1)
        check_integer("out_features", out_features, 1)
        check_integer("bl", bl, 1, MAX_BL)
        choice("model", model)
        choice("pulse", pulse)
        rules: tuple[tuple[str, float, Callable[[float], bool], str], ...] = (
            ("decay", decay, lambda x: 0 <= x <= 1, "from 0 to 1"),
            ("dw_min", dw_min, lambda x: 0 < x < math.inf, "finite and positive"),
            ("bound", bound, lambda x: 0 < x < math.inf, "finite and positive"),
            ("spread", spread, lambda x: 0 <= x < 1, "at least 0, and below 1"),
            ("noise", noise, lambda x: 0 <= x < math.inf, "finite and not negative"),
            ("write_noise", write_noise, lambda x: 0 <= x < math.inf, "finite and not negative"),
        )
        for name, value, is_good, rule in rules:
            check_real(name, value)
            if not is_good(value):
                raise ValueError(f"{name} is {value}, and must be {rule}")
        self.in_features, self.out_features, self.seed = in_features, out_features, new_seed(seed)
        self.bl, self.dw_min, self.pulse, self.model = bl, dw_min, pulse, model
        self.bl_management, self.update_management = bl_management, update_management
        self.decay, self.noise, self.write_noise = decay, noise, write_noise
        shape, generator = (out_features, in_features), torch.Generator().manual_seed(self.seed)

        def draw(middle: float, radius: float, size: Any = shape) -> Tensor:
            values = torch.empty(size, dtype=torch.float32, device="cpu")
            return values.uniform_(-1, 1, generator=generator) * radius + middle

        up, down, low, high = (draw(x, x * spread) for x in (dw_min, dw_min, -bound, bound))
        # In the linear models, a step shrinks to nothing at the limit that it moves toward.
        slopes = (None, None) if model == "constant" else (-up / high, -down / low)
        for name, cell in zip(CELLS, (up, down, low, high, *slopes)):
            self._keep(name, cell)
        reach = in_features**-0.5
        self.weight = torch.nn.Parameter(draw(0, reach).clamp(low, high))
        self.bias = torch.nn.Parameter(draw(0, reach, out_features)) if bias else None
        state = torch.full(shape, CONSTANTS["KZ_HS_FRESH_STATE"], dtype=torch.uint8)
        counts = torch.zeros(out_features, TRANSITIONS, dtype=torch.int64)
        # What a read adds to a weight is kept, and not the sum, so that one may set the weight.
        self._keep("misread", torch.zeros_like(up) if write_noise else None)
        self._keep("state", state if half_select else None)
        self._keep("counts", counts if half_select and track else None)
        self._keep("samples", torch.zeros((), dtype=torch.int64))
        self.to(torch.get_default_device() if device is None else device)
        self._start_tape()

    def _keep(self, name: str, tensor: Tensor | None) -> None:
        """torch.export fails on a buffer that is None."""
        if tensor is None:
            setattr(self, name, None)
        else:
            self.register_buffer(name, tensor)

    def _start_tape(self) -> None:
        self.tape = Tape()
        self.key = self.tape.key
        LAYERS[self.key] = self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy records its own samples."""
        super().__setstate__(state)
        self._start_tape()

    def forward(self, x: Tensor) -> Tensor:
        check_is_tensor("x", x)
        dtypes = (self.weight.dtype,) if autocast_dtype(x) is None else FLOATS
        check_tensor("x", x, dtypes, (*x.shape[:-1], self.in_features), self.weight.device)
        read = self.weight.detach()
        read = read if self.misread is None else read + self.misread
        return Crossbar.apply(x, self.weight, read, self.bias, self.key)

    def update(self, x: Tensor, d: Tensor, lr: float) -> None:
        """weight -= lr * d.T @ x, by pulses, one row after another."""
        check_is_tensor("x", x)
        check_is_tensor("d", d)
        check_real("lr", lr)
        weight = self.weight.detach()
        read = None if self.misread is None else weight + self.misread
        cells = [getattr(self, name) for name in CELLS[: 4 if self.slope_up is None else 6]]
        trains = self.bl, self.dw_min, self.pulse, self.bl_management, self.update_management
        physics = self.model, self.decay, self.noise, self.write_noise
        tile = weight, read, self.state, self.counts, self.samples, cells
        UPDATE_OP(*tile, x, d, lr, self.seed, *trains, *physics)
        if read is not None:
            self.misread.copy_(read - weight)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.seed, device="cpu")

    def set_extra_state(self, state: Any) -> None:
        self.seed = int(state)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, decay={self.decay}"


def live_layers() -> list[AnalogLinear]:
    """From a copy of the references, since another thread may be making a layer."""
    return [layer for reference in LAYERS.valuerefs() if (layer := reference()) is not None]


def layers_of(weight: Tensor) -> list[AnalogLinear]:
    """Not by `layer.weight`, which would run another layer's parametrisation."""
    return [layer for layer in live_layers() if layer._parameters.get("weight") is weight]


def is_real_matrix(weight: Tensor) -> bool:
    is_made = not isinstance(weight, torch.nn.UninitializedParameter)
    return is_made and weight.dim() == 2 and weight.is_floating_point()


def keep_samples(weight: Tensor) -> None:
    for layer in layers_of(weight):
        layer.tape.keep(weight.grad)


class AnalogSGD(torch.optim.Optimizer):
    """Gives each AnalogLinear's weight its pulses, and any other parameter plain SGD."""

    def __init__(self, params: Iterable[Any], lr: float = 0.1) -> None:
        check_real("lr", lr)
        if not 0 <= lr < math.inf:
            raise ValueError(f"lr is {lr}, and must be finite and not negative")
        super().__init__(params, {"lr": lr})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        self._watch(self.param_groups[-1]["params"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            self._watch(group["params"])

    def _watch(self, parameters: list[Tensor]) -> None:
        """A layer keeps samples only while an optimiser lives to take them.

        Any matrix may be a layer's weight: a pickle can restore the optimiser before the layer.
        """
        watched: set[int] = self.__dict__.setdefault("_watched", set())
        for weight in parameters:
            if id(weight) in watched or not is_real_matrix(weight):
                continue
            watched.add(id(weight))
            was_trained = weight.requires_grad  # a frozen weight takes no hook, but may thaw
            hook = weight.requires_grad_().register_post_accumulate_grad_hook(keep_samples)
            weight.requires_grad_(was_trained)
            weakref.finalize(self, hook.remove)
            if weight.grad is not None:
                keep_samples(weight)

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for group in self.param_groups:
            for layer in itertools.chain(*map(layers_of, group["params"])):
                layer.tape.kept = []

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        self._refuse_derived_weights()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._descend(weight, float(group["lr"]))
        return loss

    def _refuse_derived_weights(self) -> None:
        """What such a weight is made from would get plain SGD, and no cell a pulse."""
        for layer in live_layers():
            if "weight" not in layer._parameters:
                trained = {id(each) for group in self.param_groups for each in group["params"]}
                sources = [each for each in layer.parameters() if each is not layer.bias]
                if any(id(each) in trained and each.grad is not None for each in sources):
                    raise ValueError(
                        "an AnalogLinear's weight is pruned or parametrised, so pulses cannot "
                        "train it"
                    )

    @torch.no_grad()
    def _descend(self, weight: Tensor, lr: float) -> None:
        layers = layers_of(weight)
        if not layers:
            weight.add_(weight.grad, alpha=-lr)
        for layer in layers:
            if layer.tape.kept:
                layer.update(*layer.tape.take(weight.grad), lr)
