"""Trains a small classifier of handwritten digits, and exports it with sample inputs and PyTorch's answers.

Needs torch, iree-turbine, safetensors and scikit-learn. It rewrites the files beside it.
"""

from pathlib import Path

import torch
from iree.turbine import aot
from safetensors.torch import save_file
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
HELD_OUT = 300
SAMPLES = 16
EPOCHS = 60
BATCH = 64


class Classifier(nn.Module):
    """Takes 8 x 8 images with values from 0 to 16. Gives the probability of each digit."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(),
            nn.Linear(64, 96),
            nn.LayerNorm(96),
            nn.GELU(),
            nn.Dropout(0.2),
            nn.Linear(96, 10),
        )

    def logits(self, images: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.layers(images / 16)
        return scores

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.logits(images).softmax(dim=1)


def train(images: torch.Tensor, labels: torch.Tensor) -> Classifier:
    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.logits(images[batch]), labels[batch]).backward()
            optimizer.step()
    model.eval().requires_grad_(False)
    return model


def export(model: Classifier, images: torch.Tensor) -> None:
    save_file({"arg0": images}, FOLDER / "images.safetensors")
    save_file({"result0": model(images)}, FOLDER / "expected.safetensors")
    save_file(model.state_dict(), FOLDER / "weights.safetensors")
    aot.externalize_module_parameters(model)
    program = aot.export(
        model, args=(images,), dynamic_shapes={"images": {0: torch.export.Dim("batch", min=1)}}
    )
    program.save_mlir(FOLDER / "model.mlir")


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    order = torch.randperm(len(data.target))
    images, labels = torch.tensor(data.images, dtype=torch.float32)[order], torch.tensor(data.target)[order]
    model = train(images[HELD_OUT:], labels[HELD_OUT:])
    correct = int((model(images[:HELD_OUT]).argmax(dim=1) == labels[:HELD_OUT]).sum())
    print(f"{correct} of {HELD_OUT} held-out images are read correctly")
    print("the samples show", *labels[:SAMPLES].tolist())
    export(model, images[:SAMPLES].clone())


if __name__ == "__main__":
    main()
