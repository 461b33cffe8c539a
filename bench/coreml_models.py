"""Converts pretrained models with coremltools, and saves each with inputs and PyTorch's outputs for them.

    python -m bench.coreml_models FOLDER [NAME...]

FOLDER/NAME then holds model.mlpackage, inputs.safetensors and expected.safetensors.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import coremltools as ct
import coremltools.optimize.coreml as compress
import numpy as np
import torch
import transformers
from safetensors.numpy import save_file

CACHE_LENGTH = 256


@dataclass
class Source:
    """A PyTorch module, example inputs in the order that it takes them, and how to convert it."""

    module: Any
    inputs: dict[str, Any]
    output: str
    options: dict[str, Any] = field(default_factory=dict)
    dynamic: Any = None


class Calling(torch.nn.Module):
    def __init__(self, model: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Any) -> Any:
        return self.call(self.model, *inputs)


def picture() -> Any:
    """Smooth seeded colours from 0 to 255, as [1, 3, 224, 224]."""
    coarse = torch.rand(1, 3, 14, 14, generator=torch.Generator().manual_seed(0))
    return (255 * torch.nn.functional.interpolate(coarse, size=224, mode="bilinear")).round()


def resnet() -> Source:
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    mean, deviation = (
        255 * torch.tensor(x).view(3, 1, 1) for x in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    )
    module = Calling(model, lambda model, image: model((image - mean) / deviation).logits.softmax(-1))
    labels = [model.config.id2label[i] for i in range(model.config.num_labels)]
    options = {
        "inputs": [ct.ImageType("image", (1, 3, 224, 224))],
        "outputs": None,
        "classifier_config": ct.ClassifierConfig(labels),
    }
    return Source(module, {"image": picture()}, "classLabel_probs", options)


def vit() -> Source:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Source(
        Calling(model, lambda model, x: model(x).logits), {"pixels": picture() / 127.5 - 1}, "logits"
    )


def tokens(count: int) -> Any:
    return torch.randint(
        1000, 20000, (1, count), generator=torch.Generator().manual_seed(0), dtype=torch.int32
    )


def minilm() -> Source:
    def encode(model: Any, ids: Any, mask: Any) -> Any:
        bias = (1 - mask[:, None, None, :].float()) * -1e4
        return model.encoder(model.embeddings(ids, torch.zeros_like(ids)), bias)[0]

    model = transformers.BertModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    inputs = {"input_ids": tokens(128), "attention_mask": (torch.arange(128) < 120).int()[None]}
    length = ct.RangeDim(1, 512, 128)
    options = {"inputs": [ct.TensorType(name, (1, length), np.int32) for name in inputs]}
    return Source(
        Calling(model, encode), inputs, "hidden", options, [({1: torch.export.Dim("length", max=512)},) * 2]
    )


def whisper_encoder() -> Source:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    time = np.arange(30 * 16000) / 16000
    chirp = np.sin(2 * np.pi * (200 + 50 * time) * time) * np.sin(3 * time) ** 2
    mel = transformers.WhisperFeatureExtractor()(
        chirp, sampling_rate=16000, return_tensors="pt"
    ).input_features
    return Source(Calling(model, lambda model, x: model(x)[0]), {"mel": mel}, "hidden")


class CachingGpt2(torch.nn.Module):
    """The mask is [1, 1, new tokens, all tokens so far], so its shape says where the new ones go."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.heads, self.head_size = model.config.n_head, model.config.n_embd // model.config.n_head
        for name in ("keys", "values"):
            self.register_buffer(
                name, torch.zeros(model.config.n_layer, 1, self.heads, CACHE_LENGTH, self.head_size)
            )

    def remember(self, layer: int, k: Any, v: Any, start: int, end: int) -> tuple[Any, Any]:
        """Returns all the layer's keys and values so far."""
        self.keys[layer, :, :, start:end] = k
        self.values[layer, :, :, start:end] = v
        return self.keys[layer, :, :, :end], self.values[layer, :, :, :end]

    def forward(self, ids: Any, mask: Any) -> Any:
        stack = self.model.transformer
        end = mask.shape[-1]
        start = end - ids.shape[-1]
        x = stack.wte(ids) + stack.wpe.weight[start:end]
        for layer, block in enumerate(stack.h):
            parts = block.attn.c_attn(block.ln_1(x)).chunk(3, -1)
            q, k, v = (part.view(1, -1, self.heads, self.head_size).transpose(1, 2) for part in parts)
            seen = self.remember(layer, k, v, start, end)
            mixed = torch.nn.functional.scaled_dot_product_attention(q, *seen, mask)
            x = x + block.attn.c_proj(mixed.transpose(1, 2).flatten(2))
            x = x + block.mlp(block.ln_2(x))
        return self.model.lm_head(stack.ln_f(x))


class ResumingGpt2(CachingGpt2):
    """For runtimes that have no state: it reads its cache, and leaves it as it is."""

    def remember(self, layer: int, k: Any, v: Any, start: int, end: int) -> tuple[Any, Any]:
        past = self.keys[layer, :, :, :start], self.values[layer, :, :, :start]
        return torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)


def causal_mask(new: int, total: int) -> Any:
    return torch.full((1, 1, new, total), -torch.inf).triu(total - new + 1)


def gpt2() -> Source:
    module = CachingGpt2(transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2"))
    new, total = ct.RangeDim(1, CACHE_LENGTH, 1), ct.RangeDim(1, CACHE_LENGTH, 1)
    options = {
        "inputs": [
            ct.TensorType("input_ids", (1, new), np.int32),
            ct.TensorType("mask", (1, 1, new, total), np.float32),
        ],
        "states": [ct.StateType(ct.TensorType(shape=module.keys.shape), name) for name in ("keys", "values")],
    }
    free = torch.export.Dim.DYNAMIC
    return Source(
        module,
        {"input_ids": tokens(64), "mask": causal_mask(64, 64)},
        "logits",
        options,
        [{1: free}, {2: free, 3: free}],
    )


def palettize(package: Any) -> Any:
    config = compress.OpPalettizerConfig("uniform", 4, granularity="per_grouped_channel", group_size=16)
    return compress.palettize_weights(package, compress.OptimizationConfig(config))


def quantize(package: Any) -> Any:
    return compress.linear_quantize_weights(
        package, compress.OptimizationConfig(compress.OpLinearQuantizerConfig())
    )


SOURCES = {
    "resnet-50": resnet,
    "vit-base": vit,
    "minilm": minilm,
    "whisper-encoder": whisper_encoder,
    "gpt2": gpt2,
}
COMPRESSIONS = {"-4bit": palettize, "-8bit": quantize}
NAMES = [*SOURCES, *(f"minilm{suffix}" for suffix in COMPRESSIONS)]


def convert(source: Source) -> Any:
    options = {
        "inputs": [ct.TensorType(name, x.shape, x.numpy().dtype.type) for name, x in source.inputs.items()],
        "outputs": [ct.TensorType(source.output, dtype=np.float32)],
    }
    program = torch.export.export(
        source.module.eval(), tuple(source.inputs.values()), dynamic_shapes=source.dynamic
    )
    return ct.convert(
        program.run_decompositions({}),
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
        **options | source.options,
    )


def adopt_weights(module: Any, original: Any, compressed: Any) -> None:
    """Gives the module the weights that the compressed package stands for, as coremltools expands them."""
    expanded = compress.get_weights_metadata(compress.decompress_weights(compressed), 0)
    by_value = {}
    for name, weight in compress.get_weights_metadata(original, 0).items():
        for changed in (
            key for key in expanded if key.startswith(name + "_") and key[len(name) + 1].isalpha()
        ):
            by_value[weight.val.tobytes()] = expanded[changed].val
    for parameter in module.parameters():
        if (weight := by_value.get(parameter.half().numpy().tobytes())) is not None:
            parameter.copy_(torch.from_numpy(weight.astype(np.float32)))


def save(name: str, folder: Path) -> Source:
    """Returns the source, with the weights that the package has."""
    suffix = next((suffix for suffix in COMPRESSIONS if name.endswith(suffix)), "")
    source = SOURCES[name.removesuffix(suffix)]()
    source.module.requires_grad_(False)
    package = convert(source)
    if suffix:
        package, original = COMPRESSIONS[suffix](package), package
        adopt_weights(source.module, original, package)
    folder.mkdir(parents=True, exist_ok=True)
    package.save(str(folder / "model.mlpackage"))
    expected = source.module(*source.inputs.values()).contiguous().numpy()
    if "classifier_config" in source.options:
        expected = expected[0]
    save_file(
        {key: x.contiguous().numpy() for key, x in source.inputs.items()}, folder / "inputs.safetensors"
    )
    save_file({source.output: expected}, folder / "expected.safetensors")
    return source


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES, help=", ".join(NAMES))
    arguments = parser.parse_args()
    for name in arguments.names:
        save(name, arguments.folder / name)


if __name__ == "__main__":
    main()
