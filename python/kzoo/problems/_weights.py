"""Giving a solution's model the weights of the problem's.

Both are constructed from one seed, which is all that KernelBench does. A solution that drew the
same numbers may have folded or rearranged them since, so its weights are left as it made them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

Named = dict[str, Any]


class Draws(TorchDispatchMode):  # type: ignore[misc]
    """Notes the random tensors that a constructor makes: the size and first values of each."""

    def __init__(self) -> None:
        super().__init__()
        self.made: list[object] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        is_draw = torch.Tag.nondeterministic_seeded in func.tags and torch.is_tensor(result)
        if is_draw and not result.is_meta:
            self.made.append((result.numel(), result.detach().reshape(-1)[:4].tolist()))
        return result


def weights_of(model: Any) -> Named:
    """Its parameters, its buffers, and the tensors that are plain attributes."""
    found = {**dict(model.named_parameters()), **dict(model.named_buffers())}
    for prefix, module in model.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, torch.Tensor) and not any(value is w for w in found.values()):
                found[f"{prefix}.{name}".lstrip(".")] = value
    return {name: weight.detach() for name, weight in found.items()}


def is_constant(weight: Any) -> bool:
    return bool(weight.numel() != 1 and (weight == weight.reshape(-1)[:1]).all())


def fitted(weight: Any, like: Any) -> Any:
    """In the shape of the other, or None."""
    own, other = weight.squeeze(), like.squeeze()
    if own.shape == other.shape:
        return weight.reshape(like.shape)
    return own.T.reshape(like.shape) if own.dim() == 2 and own.T.shape == other.shape else None


def is_same(theirs: Any, ours: Any) -> bool:
    """In the solution's type, and perhaps transposed."""
    if theirs.numel() != ours.numel() or theirs.is_floating_point() != ours.is_floating_point():
        return False
    forms = [ours, ours.T] if ours.dim() == 2 else [ours]
    return any(theirs.cpu().reshape(-1).equal(form.reshape(-1).to(theirs.dtype)) for form in forms)


def spelling(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def digits(name: str) -> str:
    return " ".join(re.findall(r"\d+", name))


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


class Pairing:
    """Which of the solution's tensors stands for each of the problem's."""

    def __init__(self, ours: Named, theirs: Named) -> None:
        self.ours, self.theirs = ours, theirs
        self.pairs: dict[str, str] = {}
        self.random = {name for name, weight in ours.items() if not is_constant(weight)}
        self.pair_each(lambda a, b: a == b and self.fits(a, b))
        self.pair_each(lambda a, b: spelling(a) == spelling(b) and self.fits(a, b))
        self.pair_by_number(self.lone(), self.free())
        self.pair_by_number(self.lone_random(), self.free())
        lone = self.lone_random()
        # Only the order of their creation can tell these apart.
        self.guessed = [a for a in lone if sum(ours[a].shape == ours[b].shape for b in lone) > 1]
        self.pair_each(lambda a, b: a in self.random and is_same(theirs[b], ours[a]))
        self.pair_each(self.is_only_fit)
        self.pair_each(lambda a, b: is_same(theirs[b], ours[a]))
        self.pair_each(self.is_only_fit)

    def lone(self) -> list[str]:
        return [name for name in self.ours if name not in self.pairs]

    def lone_random(self) -> list[str]:
        return [name for name in self.lone() if name in self.random]

    def free(self) -> list[str]:
        taken = set(self.pairs.values())
        return [name for name in self.theirs if name not in taken]

    def fits(self, ours: str, theirs: str) -> bool:
        a, b = self.ours[ours], self.theirs[theirs]
        return a.is_floating_point() == b.is_floating_point() and (
            fitted(a.to("meta"), b) is not None
        )

    def is_only_fit(self, ours: str, theirs: str) -> bool:
        """Neither could be paired with another: of the very shape, or else of one that fits."""

        def is_exact(a: str, b: str) -> bool:
            return self.fits(a, b) and self.ours[a].shape == self.theirs[b].shape

        return any(
            [b for b in self.free() if suits(ours, b)] == [theirs]
            and [a for a in self.lone_random() if suits(a, theirs)] == [ours]
            for suits in (is_exact, self.fits)
            if suits(ours, theirs)
        )

    def pair_each(self, belong: Callable[[str, str], bool]) -> None:
        for name in self.lone():
            twin = next((other for other in self.free() if belong(name, other)), None)
            if twin is not None:
                self.pairs[name] = twin

    def pair_by_number(self, lone: list[str], free: list[str]) -> None:
        """`w2` is `fc2.weight`, if the tensors of that shape bear the same numbers in both."""
        for shape in dict.fromkeys(self.ours[name].shape for name in lone):
            ours = sorted((digits(n), n) for n in lone if self.ours[n].shape == shape)
            theirs = sorted((digits(n), n) for n in free if self.theirs[n].shape == shape)
            numbers = [number for number, _ in ours]
            if numbers == [n for n, _ in theirs] and len(set(numbers)) == len(numbers) > 1:
                self.pairs.update({a: b for (_, a), (_, b) in zip(ours, theirs)})

    def needs_copy(self, name: str, drew_alike: bool) -> bool:
        ours, theirs = self.ours[name], self.theirs[self.pairs[name]]
        if is_same(theirs, ours):
            return False
        if name not in self.random:  # another constant has had a factor folded into it
            return not (drew_alike and is_constant(theirs) and theirs.any())
        return not drew_alike or any(is_same(theirs, self.ours[other]) for other in self.random)


def share_weights(ours: Named, theirs: Named, drew_alike: bool) -> tuple[dict[str, str], str]:
    """Gives the pairs, and what the user should know. If the solution made all of the problem's
    draws, then a weight with no counterpart is taken to be there in another form."""
    pairing = Pairing(ours, theirs)
    missing = [name for name in pairing.lone_random() if ours[name].is_floating_point()]
    if missing and not drew_alike:
        shapes = ", ".join(f"`{name}` {list(ours[name].shape)}" for name in missing)
        raise ValueError(
            f"kzoo cannot tell which tensors of ModelNew stand for the problem's {shapes}; "
            f"give them those names and shapes. It has {listed(pairing.free()) or 'no others'}"
        )
    pairs, notes = pairing.pairs, []
    copied = [name for name in pairs if pairing.needs_copy(name, drew_alike)]
    for name in copied:
        theirs[pairs[name]].copy_(fitted(ours[name], theirs[pairs[name]]))
    if copied:
        notes.append(f"{listed(pairs[a] for a in copied)} got the problem's values after __init__")
    if guessed := [f"`{pairs[a]}` is taken for `{a}`" for a in pairing.guessed if a in pairs]:
        notes.append(f"by the order of their creation, {', '.join(guessed)}")
    if missing:
        notes.append(f"no tensor stands for {listed(missing)}, so only the seed is shared")
    return pairs, "; ".join(notes)
