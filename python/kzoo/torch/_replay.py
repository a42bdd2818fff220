"""A replay buffer whose whole state is on its device, so that its calls can be captured."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _replay_operators as operators
from ._operators import (
    autocast_dtype,
    check_integer,
    check_is_tensor,
    check_real,
    check_tensor,
    new_seed,
)
from ._replay_operators import HEAD, NAMES, ONE, SUMS, Ring

MAX_STEPS, MAX_DRAWS = 2**16, 2**31 - 1


class Batch(NamedTuple):
    """The target of learning is reward + discount * V(next_obs)."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor
    truncated: Tensor
    discount: Tensor
    slots: Tensor
    weights: Tensor | None = None  # from a prioritized buffer, as are the probabilities
    probabilities: Tensor | None = None


def as_shape(name: str, shape: int | Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    for size in sizes:
        check_integer(name, size, 1)
    return sizes


def is_eager() -> bool:
    """Whether nothing traces the operators, so that a call may leave PyTorch's dispatcher out."""
    return not (torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack())


class ReplayBuffer(torch.nn.Module):
    """A ring of the last `capacity` transitions.

    A sample sums the rewards of up to `steps` rows. For that, each `add` must hold a row from each
    of `envs` environments, or several such rounds. A `prioritized` buffer draws a row in proportion
    to its priority ** alpha, and gives importance weights for `beta`.
    """

    def __init__(
        self,
        capacity: int,
        obs_shape: int | Sequence[int],
        action_shape: int | Sequence[int] = (),
        *,
        obs_dtype: torch.dtype = torch.float32,
        action_dtype: torch.dtype = torch.float32,
        steps: int = 1,
        envs: int | None = None,
        discount: float = 0.99,
        prioritized: bool = False,
        alpha: float = 0.6,
        beta: float = 0.4,
        seed: int | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        check_integer("capacity", capacity, 1, 2**32 - 1 if prioritized else 2**63 - 1)
        check_integer("steps", steps, 1, MAX_STEPS)
        if envs is None and steps > 1:
            raise ValueError("envs must be given if steps is above 1, to find a row's successor")
        check_integer("envs", 1 if envs is None else envs, 1)
        for name, value in ("discount", discount), ("alpha", alpha), ("beta", beta):
            check_real(name, value)
            if not 0 <= value <= 1:
                raise ValueError(f"{name} is {value}, and must be from 0 to 1")
        obs = as_shape("obs_shape", obs_shape), obs_dtype
        action = as_shape("action_shape", action_shape), action_dtype
        for name, dtype in ("obs_dtype", obs_dtype), ("action_dtype", action_dtype):
            if not isinstance(dtype, torch.dtype) or dtype.is_complex:
                raise TypeError(f"{name} is {dtype!r}, and must be a real torch.dtype")
        if math.prod(action[0]) * action_dtype.itemsize % 4:
            raise TypeError(f"action_dtype is {action_dtype}, and an action must fill 4-byte words")
        self.capacity, self.steps, self.envs, self.discount = capacity, steps, envs or 1, discount
        self.prioritized, self.alpha, self.beta = prioritized, alpha, beta
        self.seed, self.has_rows = new_seed(seed), False
        self._checked: Ring | None = None

        def keep(name: str, shape: tuple[int, ...], dtype: torch.dtype, value: int = 0) -> None:
            self.register_buffer(name, torch.full(shape, value, dtype=dtype, device=device))

        flag = (), torch.bool
        for name, (shape, dtype) in zip(NAMES, (obs, action, ((), torch.float32), obs, flag, flag)):
            keep(name, (capacity, *shape), dtype)
        keep("head", (len(HEAD),), torch.int64)
        if prioritized:
            keep("priorities", (capacity,), torch.int32)
            keep("tree", (operators.tree_nodes(capacity),), torch.int64)
            keep("largest", (1,), torch.int32, ONE)

    def _state(self) -> tuple[list[Tensor], Tensor, list[Tensor]]:
        """The ring, its head and its sums."""
        sums = [getattr(self, name) for name in SUMS] if self.prioritized else []
        return [getattr(self, name) for name in NAMES], self.head, sums

    def _ring(self) -> Ring:
        """It is checked again if a tensor has moved."""
        addresses = list(map(Tensor.data_ptr, self._buffers.values()))
        if self._checked is None or self._checked.addresses != addresses:
            self._checked = Ring(*self._state())
        return self._checked

    def _apply(self, convert: Callable[[Tensor], Tensor], *args: Any, **options: Any) -> Any:
        """`to` moves the rows, but keeps their types and layout: an agent's `half` rounds none."""

        def move(tensor: Tensor) -> Tensor:
            like = convert(tensor[:0].clone())
            moved = convert(tensor) if like.dtype == tensor.dtype else tensor.to(like.device)
            return moved.contiguous()

        self._checked = None  # it would hold on to the old tensors
        return super()._apply(move, *args, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_checked": None}

    def __len__(self) -> int:
        """It waits for the device."""
        return int(self.head[HEAD.index("filled")])

    def add(
        self,
        obs: Tensor,
        action: Tensor,
        reward: Tensor,
        next_obs: Tensor,
        terminated: Tensor,
        truncated: Tensor | None = None,
    ) -> None:
        """Appends a batch of rows, each with the largest priority so far."""
        if truncated is None and isinstance(terminated, Tensor):
            truncated = torch.zeros_like(terminated)
        rows: list[Any] = [obs, action, reward, next_obs, terminated, truncated]
        direct = is_eager() and set(map(type, rows)) == {Tensor}
        if not direct:
            for name, each in zip(NAMES, rows):
                check_is_tensor(name, each)
        count = obs.shape[0] if obs.ndim else 0
        if self.steps > 1 and count % self.envs:
            raise ValueError(f"obs has {count} rows, and must have a multiple of envs, {self.envs}")
        if (narrow := autocast_dtype(obs)) is not None:  # a policy's outputs then have that type
            rows = [
                new.float() if new.dtype == narrow and old.dtype == torch.float32 else new
                for new, old in zip(rows, self._state()[0])
            ]
        if direct:
            self._ring().append(rows)
        else:
            ring, head, sums = self._state()
            operators.APPEND_OP(*ring, head, *(sums or [None] * len(SUMS)), rows)
        if count and not self.has_rows:
            self.has_rows = True

    def sample(self, count: int, beta: float | None = None) -> Batch:
        """Draws rows with replacement, into new tensors."""
        check_integer("count", count, 0, MAX_DRAWS)
        if not self.has_rows:
            raise ValueError("the buffer is empty: add rows before you sample")
        settings: tuple[Any, ...] = count, self.seed, self.steps, self.envs, self.discount
        if self.prioritized:
            beta = self.beta if beta is None else beta
            check_real("beta", beta)
            settings += (beta,)
        elif beta is not None:
            raise ValueError("beta needs a buffer made with prioritized=True")
        if is_eager():
            return Batch(*self._ring().sample(*settings))
        ring, head, sums = self._state()
        if self.prioritized:
            return Batch(*operators.SAMPLE_PRIORITIZED_OP(ring, head, sums, *settings))
        return Batch(*operators.SAMPLE_OP(ring, head, *settings))

    def update_priorities(self, slots: Tensor, priorities: Tensor) -> None:
        """A row whose priority is 0 is never drawn.

        A slot that holds no row, or a priority that is negative or NaN, raises ValueError on the
        CPU. A GPU passes over that entry.
        """
        if not self.prioritized:
            raise ValueError("update_priorities needs a buffer made with prioritized=True")
        check_is_tensor("slots", slots)
        check_is_tensor("priorities", priorities)
        _, head, sums = self._state()
        operators.PRIORITIZE_OP(*sums, head, slots, priorities, self.alpha)

    def get_extra_state(self) -> Tensor:
        """The seed, and `envs` or 0 if it is not known. A tensor, so that safetensors holds it."""
        is_known = self.steps > 1 or self.envs > 1
        return torch.tensor([self.seed, self.envs if is_known else 0], device="cpu")

    def set_extra_state(self, state: Any) -> None:
        """PyTorch calls this once the tensors have been loaded."""
        self.seed, self.has_rows = int(state[0]), len(self) > 0

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        """All of it or none. PyTorch would load the tensors that fit, and cast them."""
        if any(prefix + name in state for name in self._buffers):
            self._check_saved({name: state.get(prefix + name) for name in self.state_dict()})
        super()._load_from_state_dict(state, prefix, *args)

    def _check_saved(self, saved: dict[str, Any]) -> None:
        for name, own in self.state_dict().items():
            if saved[name] is None:
                raise ValueError(f"the state_dict has no {name}, which this buffer needs")
            check_is_tensor(f"the state_dict's {name}", saved[name])
            check_tensor(f"the state_dict's {name}", saved[name], (own.dtype,), own.shape)
        cursor, filled = (int(saved["head"][HEAD.index(name)]) for name in ("cursor", "filled"))
        if not (0 <= cursor < self.capacity and 0 <= filled <= self.capacity):
            raise ValueError(f"the state_dict's head is outside a ring of {self.capacity} rows")
        envs = int(saved["_extra_state"][1])
        if self.steps > 1 and envs not in (0, self.envs):
            raise ValueError(f"envs is {self.envs}, and the state_dict's rows are from {envs}")

    def extra_repr(self) -> str:
        return f"capacity={self.capacity}, steps={self.steps}, prioritized={self.prioritized}"
