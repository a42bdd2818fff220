"""The programs of examples/pytorch, and the code on their page."""

import os
import re
import runpy

import pytest
from torching import on_each_device, randn, torch

from harness import ROOT

MODEL = os.environ.get("KZOO_TEST_MODEL")
needs_model = pytest.mark.skipif(not MODEL, reason="KZOO_TEST_MODEL names no SmolLM2-135M")


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, needs, *words):
        for module in needs.split():
            pytest.importorskip(module)
        return runpy.run_path(ROOT / f"examples/pytorch/{name}.py")["main"](list(map(str, words)))

    monkeypatch.chdir(tmp_path)
    return run


def is_png(path):
    return path.read_bytes().startswith(b"\x89PNG")


def swap_swiglu(run, model, device, length, activations):
    """Autograd no longer keeps silu(a). At the peak, it would have kept that of every layer."""
    found = run("swiglu_llama", "transformers", model, "--device", device, "--length", length)
    assert found["new_loss"] == pytest.approx(found["loss"], rel=1e-5) and found["apart"] < 1e-4
    return found["saved"] / (4 * 2 * length * activations)


@on_each_device
def test_swiglu_in_a_small_llama(run, device):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 96, "vocab_size": 512}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=3, num_attention_heads=2)
    transformers.LlamaForCausalLM(config).save_pretrained("llama")
    assert swap_swiglu(run, "llama", device, 128, 3 * 96) > 0.9


@pytest.mark.slow
@needs_model
def test_swiglu_in_smollm2(run):
    assert swap_swiglu(run, MODEL, "cpu", 256, 30 * 1536) > 0.9


def compress(run, checkpoint, device, rank):
    words = checkpoint, "--rank", rank, "--device", device
    return run("compress_checkpoint", "safetensors matplotlib tqdm", *words)


@on_each_device
def test_compressing_a_checkpoint(run, device, tmp_path, capsys):
    files = pytest.importorskip("safetensors.torch")
    weights = {f"{i}.up.weight": randn(48, 32, seed=i).bfloat16() for i in range(3)}
    weights["0.tiny.weight"] = randn(3, 20)
    weights["0.fp8.weight"] = randn(130, 20).to(torch.float8_e4m3fn)
    kept = {"embed.weight": randn(9, 9), "0.norm.weight": randn(32), "0.up.bias": randn(48)}
    scales = torch.tensor([[1.0], [8.0]])
    files.save_file({**weights, **kept, "0.fp8.weight_scale_inv": scales}, "model.safetensors")
    weights["0.fp8.weight"] = (
        weights["0.fp8.weight"].float() * scales.repeat_interleave(128, 0)[:130]
    )

    errors = compress(run, "model.safetensors", device, 8)
    written = files.load_file("compressed.safetensors")
    for name, weight in weights.items():
        left, right = (
            written.pop(name.replace("weight", side)).float() for side in ("left", "right")
        )
        sigma = torch.linalg.svdvals(weight.float())
        error = (weight - left @ right).norm() / sigma.norm()
        assert error < 1.05 * sigma[8:].norm() / sigma.norm() + 0.01
        assert abs(errors[name][-1] ** 2 - error**2) < 0.01
    torch.testing.assert_close(written, kept)
    assert "5/5" in capsys.readouterr().err and is_png(tmp_path / "error-against-rank.png")


@pytest.mark.slow
@needs_model
def test_compressing_smollm2(run):
    errors = compress(run, f"{MODEL}/model.safetensors", "cpu", 16)
    assert len(errors) == 210 and all(0 < error[-1] < error[0] < 1 for error in errors.values())


@on_each_device
def test_the_agent_learns(run, device):
    before, after = run("replay_agent", "", "--device", device, "--steps", 600)
    assert before < 0.3 and after > 0.8


@on_each_device
def test_boosted_trees(run, device):
    accuracy, apart = run("boost_trees", "sklearn xgboost", "--device", device)
    assert accuracy > 0.95 and apart < 1e-6


@on_each_device
def test_decay_costs_the_analog_classifier_its_accuracy(run, device, tmp_path):
    words = "--device", device, "--epochs", 2, "--decays", 1, 0.9
    accuracies = run("analog_classifier", "sklearn matplotlib", *words)
    assert accuracies[1] > 0.8 and accuracies[0.9] < 0.5
    assert is_png(tmp_path / "accuracy-against-decay.png")


def test_the_pages_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/pytorch.md").read_text(), re.S)
    exec("\n".join(blocks), {})
    assert len(blocks) >= 5 and (tmp_path / "model.json").exists()
