"""Trains a classifier of handwritten digits on analog crossbars, and plots accuracy against decay.

python analog_classifier.py
"""

from __future__ import annotations

import argparse

import torch
from kzoo.torch import AnalogLinear, AnalogSGD
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import Tensor, nn

HELD_OUT, BATCH = 360, 16


def train(x: Tensor, y: Tensor, decay: float, epochs: int) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(
        AnalogLinear(64, 32, decay=decay), nn.Tanh(), AnalogLinear(32, 10, decay=decay)
    ).to(x.device)
    optimizer = AnalogSGD(model.parameters(), lr=0.2)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
    return model


def plot(accuracies: dict[float, float], path: str) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([f"{decay:g}" for decay in accuracies], list(accuracies.values()), "o-")
    axes.set(xlabel="decay", ylabel="accuracy on held-out digits", ylim=(0, 1))
    figure.savefig(path)


def main(words: list[str] | None = None) -> dict[float, float]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--decays", type=float, nargs="+", default=[1, 0.9999, 0.999, 0.99, 0.9])
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--plot", default="accuracy-against-decay.png")
    options = parser.parse_args(words)
    images, digits = load_digits(return_X_y=True)
    order = torch.randperm(len(digits), generator=torch.Generator().manual_seed(0))
    x = torch.tensor(images / 16, dtype=torch.float32)[order].to(options.device)
    y = torch.tensor(digits)[order].to(options.device)

    accuracies = {}
    for decay in options.decays:
        model = train(x[HELD_OUT:], y[HELD_OUT:], decay, options.epochs)
        right = model(x[:HELD_OUT]).argmax(1) == y[:HELD_OUT]
        accuracies[decay] = float(right.float().mean())
        counted = int(model[0].counts.sum() + model[2].counts.sum())
        print(f"decay {decay:g}: {accuracies[decay]:.1%} right, after {counted:,} half-selects")
    plot(accuracies, options.plot)
    return accuracies


if __name__ == "__main__":
    main()
