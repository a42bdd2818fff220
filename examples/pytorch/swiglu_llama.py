"""Swaps kzoo's SwiGLU into a Llama-style model, and compares the loss, gradients and peak memory.

python swiglu_llama.py HuggingFaceTB/SmolLM2-135M-Instruct
"""

from __future__ import annotations

import argparse
import itertools
from typing import Any

import kzoo.torch
import torch
from transformers import AutoModelForCausalLM


class FusedMLP(torch.nn.Module):
    """It has the original's layers under their own names, so checkpoints load as before."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = mlp.gate_proj, mlp.up_proj, mlp.down_proj

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.down_proj(kzoo.torch.swiglu(self.gate_proj(x), self.up_proj(x)))


def swap(model: Any) -> None:
    if model.config.hidden_act not in ("silu", "swish"):
        raise SystemExit(f"this model's activation is {model.config.hidden_act}, and not SiLU")
    for layer in model.model.layers:
        layer.mlp = FusedMLP(layer.mlp)


def train_once(model: Any, tokens: torch.Tensor) -> tuple[float, torch.Tensor, int]:
    """The loss, all the gradients, and the most bytes that the step held at once."""
    model.zero_grad()
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    peak = max(itertools.accumulate(e.nbytes() for e in events if e.name() == "[memory]"))
    return loss.item(), torch.cat([each.grad.flatten() for each in model.parameters()]), peak


def main(words: list[str] | None = None) -> dict[str, float]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--length", type=int, default=512)
    options = parser.parse_args(words)
    model = AutoModelForCausalLM.from_pretrained(options.model)
    model.to(options.device, getattr(torch, options.dtype))
    torch.manual_seed(0)
    tokens = torch.randint(model.config.vocab_size, (options.batch, options.length))
    tokens = tokens.to(options.device)

    train_once(model, tokens[:1, :2])  # the libraries allocate for themselves on a first call
    loss, gradients, peak = train_once(model, tokens)
    swap(model)
    new_loss, new_gradients, new_peak = train_once(model, tokens)

    apart = float((new_gradients - gradients).float().norm() / gradients.float().norm())
    print(f"loss: {loss:.6f} before, and {new_loss:.6f} after")
    print(f"the gradients differ by {apart:.1e} of their norm")
    print(f"peak memory: {peak / 1e6:.1f} MB before, and {new_peak / 1e6:.1f} MB after")
    return {"loss": loss, "new_loss": new_loss, "apart": apart, "saved": peak - new_peak}


if __name__ == "__main__":
    main()
