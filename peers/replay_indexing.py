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


def only_moves_rows(t: kzoo.Trial) -> bool:
    if t.priority != "none":
        raise kzoo.Unsupported("sets no priorities")
    return has_host_head(t)


def append_cursor(t: kzoo.Trial) -> int:
    return int(max(t.capacity - (t.batch // 2 | 1), 0) if t.cursor == "auto" else t.cursor)


def filled_size(t: kzoo.Trial) -> int:
    return int(t.capacity if t.size == "auto" else t.size)


@kzoo.variant(
    "replay_append",
    name="indexing",
    arrays="torch",
    role="peer",
    all_forms=True,
    supports=only_moves_rows,
)
def append(t: kzoo.Trial) -> None:
    """PyTorch: a slice of each array, or two where it wraps"""
    first = max(t.batch - t.capacity, 0)  # earlier rows would be overwritten
    start = (append_cursor(t) + first) % t.capacity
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
    filled = filled_size(t)
    scalars = torch.empty(5, dtype=torch.int64, device=t.device)
    for i, value in enumerate((t.seed & WORD, t.seed >> 32, t.step & WORD, t.step >> 32, filled)):
        scalars[i].fill_(value)
    return torch.arange(t.batch, device=t.device), scalars


@functools.lru_cache(maxsize=1)
def horizon(t: kzoo.Trial) -> tuple[torch.Tensor, ...]:
    """What a buffer would work out once. For each step: its number, its distance from the first
    row, the newer rows that it needs in order to go on, and the discount before and after it."""
    number = torch.arange(t.steps, device=t.device)
    envs = min(t.envs, t.capacity)
    needs = torch.where(number < t.steps - 1, (number + 1) * envs, t.capacity)
    before = t.discount ** number.double()
    return number, number * envs, needs, before.float(), (before * t.discount).float()


def gather_returns(t: kzoo.Trial, slots: torch.Tensor) -> dict[str, torch.Tensor]:
    """Looks at every step of every draw at once, and finds the first after which each must stop."""
    number, distance, needs, before, after = horizon(t)
    filled = filled_size(t)
    usual_cursor = filled if filled < t.capacity else filled // 2
    newer = ((usual_cursor if t.cursor == "auto" else t.cursor) - 1 - slots) % t.capacity
    if filled < t.capacity:
        newer = torch.minimum(newer, filled - 1 - slots)
    rows = (slots[:, None] + distance) % t.capacity
    stops = torch.logical_or(t.ring_terminated[rows], t.ring_truncated[rows])
    stops |= needs > newer[:, None]
    final = stops.view(torch.uint8).argmax(1, keepdim=True)
    last = rows.gather(1, final)[:, 0]
    for name, (ring, batch) in zip(ARRAYS, arrays(t)):
        if name != "reward":
            torch.index_select(ring, 0, slots if name in ("obs", "action") else last, out=batch)
    return {
        "reward": (t.ring_reward[rows] * before).masked_fill_(number > final, 0).sum(1),
        "discounts": after[final[:, 0]].masked_fill_(t.terminated != 0, 0),
    }


@kzoo.variant(
    "replay_sample",
    name="indexing",
    arrays="torch",
    role="peer",
    all_forms=True,
    supports=has_host_head,
)
def sample(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """PyTorch: one kernel draws the slots, and index_select gathers each array"""
    slots = draw(*generator(t))
    if t.steps > 1:
        return {"slots": slots, **gather_returns(t, slots)}
    for ring, batch in arrays(t):
        torch.index_select(ring, 0, slots, out=batch)
    return {"slots": slots}
