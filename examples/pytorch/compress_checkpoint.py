"""Replaces each linear layer of a safetensors checkpoint by two thin ones, and plots their errors.

python compress_checkpoint.py model.safetensors --rank 64

NAME.weight becomes NAME.left and NAME.right, whose product is close to it.
"""

from __future__ import annotations

import argparse
import collections
import re
from collections.abc import Iterator

import kzoo.torch
import torch
from matplotlib.figure import Figure
from safetensors.torch import load_file, save_file
from tqdm import tqdm

Tensors = dict[str, torch.Tensor]
EMBEDDING = re.compile(r"embed|\bw[tp]e\b")
AT_ONCE = 2**28  # elements in a batch


def batches(tensors: Tensors) -> Iterator[list[str]]:
    """The names of the linear layers. Those of one shape go together, and so fill the GPU."""
    alike = collections.defaultdict(list)
    for name, tensor in tensors.items():
        is_matrix = name.endswith("weight") and tensor.dim() == 2 and tensor.is_floating_point()
        if is_matrix and not EMBEDDING.search(name):
            alike[tensor.shape, tensor.dtype, f"{name}_scale" in tensors].append(name)
    for (shape, *_), names in alike.items():
        count = max(AT_ONCE // shape.numel(), 1)
        yield from (names[first : first + count] for first in range(0, len(names), count))


def take_scales(tensors: Tensors, names: list[str], device: str) -> torch.Tensor | None:
    """An FP8 checkpoint has one for each matrix, or for each block of 128 × 128."""
    if f"{names[0]}_scale" in tensors:
        return (
            torch.cat([tensors.pop(f"{name}_scale").view(1) for name in names]).float().to(device)
        )
    if f"{names[0]}_scale_inv" in tensors:
        return torch.stack([tensors.pop(f"{name}_scale_inv") for name in names]).float().to(device)
    return None


def energy(weight: torch.Tensor, scale: torch.Tensor | None) -> torch.Tensor:
    if scale is not None and scale.dim():
        scale = scale.repeat_interleave(128, 0).repeat_interleave(128, 1)
        scale = scale[: weight.shape[0], : weight.shape[1]]
    return (weight.float() * (1 if scale is None else scale)).square().sum()


def compress(tensors: Tensors, rank: int, device: str) -> Tensors:
    """Changes `tensors`, and gives each layer's relative error at every rank up to that one."""
    errors, groups = {}, list(batches(tensors))
    with tqdm(total=sum(map(len, groups)), unit="layer") as bar:
        for names in groups:
            weights = torch.stack([tensors.pop(name).to(device) for name in names])
            scales = take_scales(tensors, names, device)
            u, s, v = kzoo.torch.svd(
                weights, min(rank, *weights.shape[1:]), scales=scales, tf32=True
            )
            root = s.sqrt()[:, None, :]
            dtype = weights.dtype if weights.element_size() > 1 else torch.bfloat16
            for i, name in enumerate(names):
                stem = name.removesuffix("weight")
                tensors[f"{stem}left"] = (u[i] * root[i]).to("cpu", dtype)
                tensors[f"{stem}right"] = (v[i] * root[i]).T.contiguous().to("cpu", dtype)
                # The factors are a projection, so what they miss is the energy that s lacks.
                whole = energy(weights[i], None if scales is None else scales[i])
                missed = 1 - s[i].square().cumsum(0) / whole
                errors[name] = missed.nan_to_num(0).clamp(min=0).sqrt().cpu()
            bar.update(len(names))
    return errors


def plot(errors: Tensors, path: str) -> None:
    """A colour for each kind of layer, such as mlp.up_proj."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    colours: dict[str, str] = {}
    for name, error in errors.items():
        kind = re.sub(r".*\d\.|\.?weight$", "", name) or "linear"
        label = None if kind in colours else kind
        colour = colours.setdefault(kind, f"C{len(colours)}")
        axes.plot(range(1, len(error) + 1), error, colour, alpha=0.5, linewidth=0.8, label=label)
    axes.set(xlabel="rank", ylabel="error, relative to the layer's norm", ylim=(0, 1))
    axes.legend()
    figure.savefig(path)


def main(words: list[str] | None = None) -> Tensors:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkpoint")
    parser.add_argument("--rank", type=int, default=64)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--out", default="compressed.safetensors")
    parser.add_argument("--plot", default="error-against-rank.png")
    options = parser.parse_args(words)
    tensors = load_file(options.checkpoint)
    before = sum(tensor.nbytes for tensor in tensors.values())
    errors = compress(tensors, options.rank, options.device)
    if not errors:
        raise SystemExit(f"{options.checkpoint} has no linear layer")
    save_file(tensors, options.out)
    plot(errors, options.plot)
    after = sum(tensor.nbytes for tensor in tensors.values())
    mean = sum(float(error[-1]) for error in errors.values()) / len(errors)
    print(f"{len(errors)} layers, with a mean error of {mean:.3f} at rank {options.rank}")
    print(
        f"{before / 1e6:.1f} MB became {after / 1e6:.1f} MB; see {options.out} and {options.plot}"
    )
    return errors


if __name__ == "__main__":
    main()
