"""TorchRL's ReplayBuffer, over the harness's own ring.

Its round-robin writer is the contract's append. Its own samplers draw other slots than the
contract's, so here it is given a sampler that draws those. mk/measure/torchrl_replay.py times the
stock ones, which kzoo cannot verify.
"""

import functools
from typing import Any

import kzoo

kzoo.optional("torch", "torchrl")

import replay_indexing as indexing
import torch
from tensordict import TensorDict
from torchrl.data import RandomSampler, ReplayBuffer, TensorStorage


class ContractSampler(RandomSampler):  # type: ignore[misc]
    def __init__(self, t: kzoo.Trial) -> None:
        super().__init__()
        self.generator = indexing.generator(t)

    def sample(self, storage: TensorStorage, batch_size: int) -> tuple[torch.Tensor, Any]:
        return indexing.draw(*self.generator), {}


def transitions(t: kzoo.Trial) -> tuple[TensorStorage, TensorDict]:
    """The ring, and the batch."""
    ring, batch = (
        TensorDict(dict(zip(indexing.ARRAYS, side)), [len(side[0])], device=t.device)
        for side in zip(*indexing.arrays(t))
    )
    return TensorStorage(ring, device=t.device), batch


def can_extend(t: kzoo.Trial) -> bool:
    if not 0 < t.batch <= t.capacity:
        raise kzoo.Unsupported("takes from one row to a ring of them")
    return indexing.only_moves_rows(t)


@functools.lru_cache(maxsize=1)
def for_appending(t: kzoo.Trial) -> tuple[ReplayBuffer, TensorDict]:
    storage, batch = transitions(t)
    return ReplayBuffer(storage=storage), batch


@kzoo.variant(
    "replay_append",
    name="torchrl",
    arrays="torch",
    role="peer",
    all_forms=True,
    supports=can_extend,
)
def append(t: kzoo.Trial) -> None:
    """TorchRL: ReplayBuffer.extend"""
    buffer, batch = for_appending(t)
    buffer.writer.load_state_dict({"_cursor": indexing.append_cursor(t)})
    buffer.extend(batch)


def can_sample(t: kzoo.Trial) -> bool:
    if t.steps > 1:
        raise kzoo.Unsupported("sums a return as it stores a row, and not as it draws one")
    if t.batch == 0:
        raise kzoo.Unsupported("draws at least one row")
    return indexing.has_host_head(t)


@functools.lru_cache(maxsize=1)
def for_sampling(t: kzoo.Trial) -> ReplayBuffer:
    return ReplayBuffer(storage=transitions(t)[0], sampler=ContractSampler(t), batch_size=t.batch)


@kzoo.variant(
    "replay_sample",
    name="torchrl",
    arrays="torch",
    role="peer",
    all_forms=True,
    supports=can_sample,
)
def sample(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """TorchRL: ReplayBuffer.sample, with a sampler that draws the contract's slots"""
    batch, info = for_sampling(t).sample(return_info=True)
    rows = {name: batch[name].view(t.buffers[name].dtype) for name in indexing.ARRAYS}
    return {"slots": info["index"], **rows}
