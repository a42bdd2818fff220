"""A replay buffer as PyTorch users write one: slices to append, and an index to sample.

They would draw the index with torch.randint, which is one kernel of Philox. The contract fixes the
counters, so here that one kernel comes from torch.compile.
"""

import functools

import kzoo

kzoo.optional("torch")

import torch

ARRAYS = ("obs", "next_obs", "action", "reward", "terminated", "truncated")
WORD = 0xFFFFFFFF


@functools.lru_cache(maxsize=1)
def arrays(t: kzoo.Trial) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Each of the ring's arrays with the batch's. PyTorch can do little with uint32."""

    def signed(array: torch.Tensor) -> torch.Tensor:
        return array.view(torch.int32) if array.dtype == torch.uint32 else array

    return [(signed(t.buffers[f"ring_{name}"]), signed(t.buffers[name])) for name in ARRAYS]


def has_host_head(t: kzoo.Trial) -> bool:
    if t.head != "host":
        raise kzoo.Unsupported("keeps its cursor on the host")
    if t.capacity >= 1 << 31:
        raise kzoo.Unsupported("takes a capacity below 2^31")
    return True


@kzoo.variant("replay_append", name="indexing", arrays="torch", role="peer", supports=has_host_head)
def append(t: kzoo.Trial) -> None:
    """PyTorch: a slice of each array, or two where it wraps"""
    # As append_op.c resolves it.
    cursor = max(t.capacity - (t.batch // 2 | 1), 0) if t.cursor == "auto" else t.cursor
    first = max(t.batch - t.capacity, 0)  # earlier rows would be overwritten
    start = (cursor + first) % t.capacity
    wrap = min(first + t.capacity - start, t.batch)
    for ring, batch in arrays(t):
        ring[start : start + wrap - first] = batch[first:wrap]
        if wrap < t.batch:
            ring[: t.batch - wrap] = batch[wrap:]


def multiply(word: torch.Tensor, factor: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The product's high and low words. With 2^32 off the factor, it fits an int64."""
    product = word * (factor - (1 << 32))
    return (product >> 32) + word, product & WORD


@torch.compile(dynamic=True, fullgraph=True)
def draw(counters: torch.Tensor, scalars: torch.Tensor) -> torch.Tensor:
    key0, key1, x2, x3, filled = scalars.unbind()
    x0, x1 = counters, torch.zeros_like(counters)
    for _ in range(10):
        high0, low0 = multiply(x0, 0xD2511F53)
        high1, low1 = multiply(x2, 0xCD9E8D57)
        x0, x1, x2, x3 = high1 ^ x1 ^ key0, low1, high0 ^ x3 ^ key1, low0
        key0, key1 = (key0 + 0x9E3779B9) & WORD, (key1 + 0xBB67AE85) & WORD
    return (x1 * filled + (x0 * filled >> 32)) >> 32


@functools.lru_cache(maxsize=1)
def generator(t: kzoo.Trial) -> tuple[torch.Tensor, torch.Tensor]:
    """What torch.randint would pass to its kernel. A copy from the host would wait for the GPU."""
    filled = t.capacity if t.size == "auto" else t.size
    scalars = torch.empty(5, dtype=torch.int64, device=t.device)
    for i, value in enumerate((t.seed & WORD, t.seed >> 32, t.step & WORD, t.step >> 32, filled)):
        scalars[i].fill_(value)
    return torch.arange(t.batch, device=t.device), scalars


@kzoo.variant("replay_sample", name="indexing", arrays="torch", role="peer", supports=has_host_head)
def sample(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """PyTorch: one kernel draws the slots, and index_select gathers each array"""
    slots = draw(*generator(t))
    for ring, batch in arrays(t):
        torch.index_select(ring, 0, slots, out=batch)
    return {"slots": slots}
