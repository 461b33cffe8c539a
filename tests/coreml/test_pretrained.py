"""Pretrained models, converted by coremltools, against PyTorch."""

import numpy as np
import pytest
from harness import ROOT
from packages import run
from safetensors.numpy import load_file

pytestmark = pytest.mark.heavy

#: fp16 rounds each value by up to 2^-11, which is 66 dB down. A hundred layers of that add 20 dB.
LEAST_DECIBELS = 40


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert 20 * np.log10(np.linalg.norm(expected) / np.linalg.norm(actual - expected)) > LEAST_DECIBELS


@pytest.fixture
def models(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    import torch

    from bench import coreml_models

    with torch.no_grad():
        yield coreml_models


@pytest.mark.parametrize(
    "name", ["resnet-50", "vit-base", "whisper-encoder", "minilm", "minilm-4bit", "minilm-8bit"]
)
def test_outputs_match(tidemill, tmp_path, models, name):
    source = models.save(name, tmp_path)
    inputs = load_file("inputs.safetensors")
    for precision in ("default", "exact"):
        results = run(tidemill, "model.mlpackage", inputs, "--precision", precision)
        pair = results[source.output], load_file("expected.safetensors")[source.output]
        # fp16's error is relative to the logits, and softmax takes their exponentials.
        assert_close(*np.log(pair) if "classLabel" in results else pair)
    if source.dynamic:
        shorter = {name: x[:, :7] for name, x in source.inputs.items()}
        assert_close(
            run(tidemill, "model.mlpackage", shorter)[source.output], source.module(*shorter.values()).numpy()
        )


def test_gpt2_continues_from_its_state(tidemill, tmp_path, models):
    source = models.save("gpt2", tmp_path)
    tokens, state = source.inputs["input_ids"], {}
    expected = source.module.model(tokens).logits.numpy()
    for start, end in [(0, 20), (20, 21), (21, 22), (22, 64)]:
        inputs = {"input_ids": tokens[:, start:end], "mask": models.causal_mask(end - start, end)}
        state = run(tidemill, "model.mlpackage", inputs | state)
        assert_close(state.pop("logits"), expected[:, start:end])
