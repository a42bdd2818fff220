"""The replay buffer's operators. zoo/replay/replay.h has the contract.

A ring is the six tensors of NAMES. Its `sums` are the priorities, their tree, and the largest so
far; PyTorch has few operators for unsigned types, so these hold the same bits in signed ones.
"""

from __future__ import annotations

import ctypes
import operator
from typing import Any

import torch
from torch import Tensor

from ._library import CONSTANTS, DECLARATIONS, LIBRARY, Function
from ._operators import check_state, check_tensor, define

APPEND, PRIORITIZE, SAMPLE, SAMPLE_PRIORITIZED = (
    Function(f"replay_{op}", takes_turns=True)
    for op in ("append", "prioritize", "sample", "sample_prioritized")
)
NAMES = ("obs", "action", "reward", "next_obs", "terminated", "truncated")
SUMS = ("priorities", "tree", "largest")
OUTPUTS = [*(f"rows_{name}" for name in NAMES), "discounts", "slots", "weights", "probabilities"]
TRAITS = operator.attrgetter("shape", "dtype", "device", "layout")
HEAD = [field for field, _ in DECLARATIONS.fields("kz_replay_head") if field]
FLAGS = (torch.bool, torch.uint8)
FLOATS = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
ONE = 2**16  # a priority of 1, in the tree's integers

tree_nodes = LIBRARY.kz_replay_tree_nodes
tree_nodes.restype, tree_nodes.argtypes = ctypes.c_int64, [ctypes.c_int64]

# ---- Checks ----


def check_ring(ring: list[Tensor], head: Tensor, sums: list[Tensor]) -> None:
    obs, action, reward, next_obs, terminated, truncated = ring
    device, rows = obs.device, reward.shape
    check_state("the ring's reward", reward, (torch.float32,), 1, device)
    check_state("the ring's obs", obs, (next_obs.dtype,), rows + obs.shape[1:], device)
    check_state("the ring's next_obs", next_obs, (obs.dtype,), obs.shape, device)
    check_state("the ring's action", action, (action.dtype,), rows + action.shape[1:], device)
    check_state("the ring's terminated", terminated, FLAGS, rows, device)
    check_state("the ring's truncated", truncated, FLAGS, rows, device)
    check_state("head", head, (torch.int64,), (len(HEAD),), device)
    if sums:
        check_sums(sums, rows, device)


def check_sums(sums: list[Tensor], shape: Any, device: torch.device) -> None:
    priorities, tree, largest = sums
    check_state("the ring's priorities", priorities, (torch.int32,), shape, device)
    check_state("the ring's tree", tree, (torch.int64,), 1, device)
    check_state("the ring's largest", largest, (torch.int32,), (1,), device)


def tree_fields(sums: list[Tensor]) -> dict[str, float]:
    priorities, tree, _ = sums
    if tree.numel() != (nodes := tree_nodes(priorities.numel())):
        raise ValueError(f"the ring's tree has {tree.numel()} nodes, and must have {nodes}")
    return {"priorities": priorities.data_ptr(), "tree": tree.data_ptr()}


def check_rows(ring: list[Tensor], rows: list[Tensor]) -> None:
    if len(rows) != len(NAMES):
        raise ValueError(f"a batch is {', '.join(NAMES)}")
    if rows[0].dim() != ring[0].dim():
        wanted = ", ".join(map(str, ["rows", *ring[0].shape[1:]]))
        raise ValueError(f"obs has the shape {list(rows[0].shape)}, and must have [{wanted}]")
    for name, new, old in zip(NAMES, rows, ring):
        dtypes = FLAGS if name in NAMES[4:] else (old.dtype,)
        check_tensor(name, new, dtypes, (rows[0].shape[0], *old.shape[1:]), old.device)


# ---- Appending and sampling ----


def batch_parts(ring: list[Tensor], head: Tensor, sums: list[Tensor]) -> list[tuple[Tensor, Any]]:
    """For each of OUTPUTS that such a ring gives, a tensor of its type, and the shape of a row."""
    likes = *ring, ring[2], head, *([ring[2]] * (2 if sums else 0))
    return [(like, tuple(like.shape[1:])) for like in likes]


class Ring:
    """A ring that has been checked, with as much of each call worked out as can be.

    A kernel takes a few microseconds, so a buffer keeps this from call to call. It holds the
    tensors, so that the addresses in it stay valid.
    """

    def __init__(self, ring: list[Tensor], head: Tensor, sums: list[Tensor]) -> None:
        check_ring(ring, head, sums)
        (obs, action), capacity = ring[:2], ring[0].shape[0]
        if capacity == 0 or action.nbytes % (4 * capacity):
            raise ValueError("the ring must have a row, and each action whole 4-byte words")
        self.tensors = [each.detach() for each in (*ring, head, *sums)]
        self.addresses = list(map(Tensor.data_ptr, self.tensors))
        self.stores = {each.untyped_storage().data_ptr() for each in ring}
        self.device, self.parts = head.device, batch_parts(self.tensors[:6], self.tensors[6], sums)
        self.accepted: list[Any] = []
        # Rows are only copied, so any type passes for bytes or for 4-byte words.
        word = 1 if obs.element_size() % 4 else 4
        fields = {
            **{f"ring_rows_{name}": each.data_ptr() for name, each in zip(NAMES, ring)},
            **(tree_fields(sums) if sums else {}),
            "ring_capacity": capacity,
            "ring_obs_type": CONSTANTS["KZ_U8" if word == 1 else "KZ_F32"],
            "ring_obs_size": obs.nbytes // (word * capacity),
            "ring_action_size": action.nbytes // (4 * capacity),
            "head": head.data_ptr(),
        }
        largest = {"largest": sums[2].data_ptr()} if sums else {}
        self.pack_append = APPEND.layout.partial({**fields, **largest}, ["batch", *OUTPUTS[:6]])
        self.sampler = SAMPLE_PRIORITIZED if sums else SAMPLE
        settings = ["batch", "seed", "steps", "envs", "discount", *(["beta"] if sums else [])]
        self.pack_sample = self.sampler.layout.partial(
            fields, [*settings, *OUTPUTS[: len(self.parts)]]
        )

    def append(self, rows: list[Tensor]) -> None:
        if (traits := list(map(TRAITS, rows))) != self.accepted:
            check_rows(self.tensors[:6], rows)
            self.accepted = traits
        # A kernel must not read rows that it may be writing, as it would from a view of the ring.
        rows = [
            each
            if each.is_contiguous()
            and not each.is_neg()
            and each.untyped_storage().data_ptr() not in self.stores
            else each.clone(memory_format=torch.contiguous_format)
            for each in rows
        ]
        APPEND.launch(self.device, self.pack_append(traits[0][0][0], *map(Tensor.data_ptr, rows)))

    def sample(self, count: int, *settings: float) -> tuple[Tensor, ...]:
        batch = [like.new_empty(count, *shape) for like, shape in self.parts]
        args = self.pack_sample(count, *settings, *map(Tensor.data_ptr, batch))
        self.sampler.launch(self.device, args)
        return tuple(batch)


def check_append(ring: list[Tensor], head: Tensor, sums: list[Tensor], rows: list[Tensor]) -> None:
    check_ring(ring, head, sums)
    check_rows(ring, rows)


def new_batch(ring: list[Tensor], head: Tensor, sums: list[Tensor], count: int) -> Any:
    check_ring(ring, head, sums)
    return tuple(like.new_empty(count, *shape) for like, shape in batch_parts(ring, head, sums))


# ---- Priorities ----


def check_prioritize(
    sums: list[Tensor], head: Tensor, slots: Tensor, priorities: Tensor, alpha: float
) -> None:
    check_sums(sums, 1, head.device)
    check_state("head", head, (torch.int64,), (len(HEAD),), head.device)
    check_tensor("slots", slots, (torch.int64,), 1, head.device)
    check_tensor("priorities", priorities, FLOATS, slots.shape, head.device)


def prioritize(
    sums: list[Tensor], head: Tensor, slots: Tensor, priorities: Tensor, alpha: float
) -> None:
    check_prioritize(sums, head, slots, priorities, alpha)
    priorities = priorities.detach().double()
    has_row, is_valid = slots < head[HEAD.index("filled")], priorities >= 0
    if head.is_cpu:  # on a GPU, the host would have to wait to learn of these
        for name, values, good, rule in (
            ("slots", slots, has_row & (slots >= 0), "that of a stored row"),
            ("priorities", priorities, is_valid, "0 or more"),
        ):
            if not good.all():
                at = int(good.byte().argmin())
                raise ValueError(f"{name}[{at}] is {values[at].item()}, and must be {rule}")
    slots = torch.where(has_row & is_valid, slots, CONSTANTS["KZ_REPLAY_NO_SLOT"]).contiguous()
    whole = (priorities**alpha * ONE).ceil().clamp(1, 2**32 - 1)
    updates = torch.where(priorities > 0, whole, 0).long().int().contiguous()
    PRIORITIZE(
        head.device,
        **tree_fields(sums),
        largest=sums[2].data_ptr(),
        capacity=sums[0].numel(),
        batch=slots.numel(),
        slots=slots.data_ptr(),
        updates=updates.data_ptr(),
    )


# ---- Schemas ----


def written(*names: str, optional: tuple[str, ...] = ()) -> str:
    """One by one, since PyTorch 2.4 cannot compile an operator that writes to a list."""
    return ", ".join(
        f"Tensor({alias}!){'?' if name in optional else ''} {name}"
        for alias, name in zip("abcdefghij", names)
    )


def gathered(*tensors: Any) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    return list(tensors[:6]), tensors[6], [each for each in tensors[7:] if each is not None]


RETURNS = "int seed, int steps, int envs, float discount"
APPEND_OP = define(
    f"replay_append({written(*NAMES, 'head', *SUMS, optional=SUMS)}, Tensor[] rows) -> ()",
    lambda *args: Ring(*gathered(*args[:-1])).append(args[-1]),
    lambda *args: check_append(*gathered(*args[:-1]), args[-1]),
)
SAMPLE_OP = define(
    f"replay_sample(Tensor[] ring, Tensor(a!) head, SymInt count, {RETURNS}) "
    f"-> ({', '.join(['Tensor'] * 8)})",
    lambda ring, head, *settings: Ring(ring, head, []).sample(*settings),
    lambda ring, head, count, *_: new_batch(ring, head, [], count),
)
SAMPLE_PRIORITIZED_OP = define(
    "replay_sample_prioritized(Tensor[] ring, Tensor(a!) head, Tensor[] sums, SymInt count, "
    f"{RETURNS}, float beta) -> ({', '.join(['Tensor'] * 10)})",
    lambda ring, head, sums, *settings: Ring(ring, head, sums).sample(*settings),
    lambda ring, head, sums, count, *_: new_batch(ring, head, sums, count),
)
PRIORITIZE_OP = define(
    f"replay_prioritize({written(*SUMS)}, Tensor head, Tensor slots, Tensor updates, float alpha) "
    "-> ()",
    lambda *args: prioritize(list(args[:3]), *args[3:]),
    lambda *args: check_prioritize(list(args[:3]), *args[3:]),
)
