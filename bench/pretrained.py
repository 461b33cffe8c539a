"""Pretrained models from the Hugging Face hub, exported by iree-turbine.

    python -m bench.pretrained FOLDER [NAME ...] [--half]

writes FOLDER/NAME/, or FOLDER/NAME-f16/, with model.mlir, weights.safetensors, and inputs and PyTorch's
outputs at two sizes.
"""

import argparse
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from iree.turbine import aot
from safetensors.torch import save_file

# An axis is a fixed size, or one of these two, which are dynamic in the export.
BATCH, LENGTH = "batch", "length"
TOKENS = (BATCH, LENGTH)
IMAGES = (BATCH, 3, 224, 224)


@dataclass(frozen=True)
class Recipe:
    repository: str
    kind: str
    inputs: dict[str, tuple[int | str, ...]]
    outputs: tuple[str, ...] = ("logits",)
    length: int = 128
    options: dict[str, Any] = field(default_factory=dict)


MASKED_TOKENS: dict[str, tuple[int | str, ...]] = {"input_ids": TOKENS, "attention_mask": TOKENS}
NO_CACHE = {"use_cache": False}
RECIPES = {
    "bert-base-uncased": Recipe(
        "google-bert/bert-base-uncased", "BertModel", MASKED_TOKENS, ("last_hidden_state", "pooler_output")
    ),
    "all-MiniLM-L6-v2": Recipe(
        "sentence-transformers/all-MiniLM-L6-v2", "BertModel", MASKED_TOKENS, ("last_hidden_state",)
    ),
    "gpt2": Recipe("openai-community/gpt2", "GPT2LMHeadModel", {"input_ids": TOKENS}, options=NO_CACHE),
    "t5-small": Recipe(
        "google-t5/t5-small",
        "T5ForConditionalGeneration",
        MASKED_TOKENS | {"decoder_input_ids": TOKENS},
        options=NO_CACHE,
    ),
    "resnet-50": Recipe("microsoft/resnet-50", "ResNetForImageClassification", {"pixel_values": IMAGES}),
    "vit-base-patch16-224": Recipe(
        "google/vit-base-patch16-224", "ViTForImageClassification", {"pixel_values": IMAGES}
    ),
    "detr-resnet-50": Recipe(
        "facebook/detr-resnet-50",
        "DetrForObjectDetection",
        {"pixel_values": (BATCH, 3, 480, 640)},
        ("logits", "pred_boxes"),
    ),
    "whisper-tiny": Recipe(
        "openai/whisper-tiny",
        "WhisperForConditionalGeneration",
        {"input_features": (BATCH, 80, 3000), "decoder_input_ids": TOKENS},
        length=32,
        options=NO_CACHE,
    ),
    "wav2vec2-base-960h": Recipe(
        "facebook/wav2vec2-base-960h",
        "Wav2Vec2ForCTC",
        {"input_values": (BATCH, LENGTH)},
        length=48_000,
    ),
}


class Pretrained(torch.nn.Module):  # type: ignore[misc]
    """A model that takes tensors by position and returns a tuple of them."""

    def __init__(self, name: str, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.recipe = RECIPES[name]
        self.dtype = dtype
        kind = getattr(transformers, self.recipe.kind)
        self.model = kind.from_pretrained(self.recipe.repository, dtype=dtype)
        self.eval().requires_grad_(False)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(**dict(zip(self.recipe.inputs, inputs, strict=True)), **self.recipe.options)
        return tuple(outputs[name] for name in self.recipe.outputs)

    def example_inputs(self, batch: int = 1, length: int | None = None) -> tuple[torch.Tensor, ...]:
        """Seeded. In a mask, each sequence is one token shorter than the one before."""
        sizes: dict[int | str, int] = {BATCH: batch, LENGTH: length or self.recipe.length}
        generator = torch.Generator().manual_seed(0)
        inputs = []
        for name, axes in self.recipe.inputs.items():
            shape = [sizes.get(axis, axis) for axis in axes]
            if name.endswith("_mask"):
                inputs.append((torch.arange(sizes[LENGTH]) + torch.arange(batch)[:, None] < shape[1]).long())
            elif name.endswith("_ids"):
                inputs.append(torch.randint(1000, 20_000, shape, generator=generator))
            else:
                inputs.append(torch.randn(shape, generator=generator).to(self.dtype))
        return tuple(inputs)


def save_numbered(file: Path, prefix: str, tensors: tuple[torch.Tensor, ...]) -> None:
    save_file({f"{prefix}{i}": tensor.contiguous() for i, tensor in enumerate(tensors)}, file)


def export(model: Pretrained, folder: Path) -> None:
    """Writes model.mlir, with dynamic batch and length, and weights.safetensors."""
    dynamic = [
        {i: torch.export.Dim.DYNAMIC for i, axis in enumerate(axes) if isinstance(axis, str)}
        for axes in model.recipe.inputs.values()
    ]
    aot.externalize_module_parameters(model)
    # PyTorch would take a size of 1 for a constant.
    program = aot.export(
        model,
        args=model.example_inputs(batch=2),
        dynamic_shapes=(tuple(dynamic),),
        strict_export=False,
        # These relate the inputs' sizes. The exporter cannot write those of a strided convolution.
        import_symbolic_shape_expressions=len(dynamic) > 1,
    )
    folder.mkdir(parents=True, exist_ok=True)
    program.save_mlir(folder / "model.mlir")
    keys = set(re.findall(r'parameter\.named<(?:"[^"]*"::)?"([^"]*)"', (folder / "model.mlir").read_text()))
    state = model.state_dict()
    save_file({key: state[key].contiguous().clone() for key in keys}, folder / "weights.safetensors")


def record(model: Pretrained, folder: Path) -> None:
    """Writes inputs and PyTorch's outputs at two sizes, neither of which the export has seen.

    It widens the model to f32 first, so that the outputs carry none of PyTorch's own 16-bit rounding.
    """
    model.float()
    for case, batch, length in (("single", 1, model.recipe.length), ("batch", 3, model.recipe.length // 3)):
        inputs = model.example_inputs(batch, length)
        save_numbered(folder / f"{case}.inputs.safetensors", "arg", inputs)
        outputs = model(*(x.float() if x.is_floating_point() else x for x in inputs))
        save_numbered(folder / f"{case}.expected.safetensors", "result", outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=f"of {', '.join(RECIPES)}; by default all")
    parser.add_argument("--half", action="store_true", help="export in f16")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(RECIPES):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    for name in arguments.names or RECIPES:
        model = Pretrained(name, torch.float16 if arguments.half else torch.float32)
        folder = arguments.folder / (f"{name}-f16" if arguments.half else name)
        export(model, folder)
        record(model, folder)


if __name__ == "__main__":
    main()
