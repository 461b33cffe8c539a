"""Exports a small classifier's forward and backward graphs, and records how PyTorch itself trains it.

Needs torch, iree-turbine, safetensors and scikit-learn. Its argument is the folder to write to.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from functorch.compile import aot_function, make_boxed_func
from iree.turbine import aot
from recipe import BATCH, LEARNING_RATE, MOMENTUM, batches
from safetensors.torch import save_file
from sklearn.datasets import load_digits
from torch import nn

SAMPLES = 512
Graph = tuple[torch.fx.GraphModule, tuple[torch.Tensor, ...]]


def classifier() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 48), nn.LayerNorm(48), nn.GELU(), nn.Linear(48, 10))


def loss_of(
    model: Callable[[torch.Tensor], torch.Tensor], images: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    return nn.functional.cross_entropy(model(images / 16), labels)


def capture(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> list[Graph]:
    """The forward graph gives the loss and the activations to keep. The backward one takes those, and a 1."""
    parameters = dict(sorted(model.named_parameters()))
    graphs: list[Graph] = []

    def keep(graph: torch.fx.GraphModule, examples: list[torch.Tensor]) -> object:
        graphs.append((graph, tuple(torch.zeros(x.shape, dtype=x.dtype) for x in examples)))
        return make_boxed_func(graph)

    def step(images: torch.Tensor, labels: torch.Tensor, *values: torch.Tensor) -> torch.Tensor:
        given = dict(zip(parameters, values, strict=True))
        return loss_of(lambda x: torch.func.functional_call(model, given, x), images, labels)

    traced = aot_function(step, keep, keep)
    traced(images, labels, *parameters.values()).backward()
    return graphs


def export(graphs: list[Graph], path: Path) -> None:
    """Makes one program of both."""
    builder = aot.FxProgramsBuilder(nn.Module())

    def add(name: str, graph: torch.fx.GraphModule, examples: tuple[torch.Tensor, ...]) -> None:
        def function(_: nn.Module, *inputs: torch.Tensor) -> list[torch.Tensor]:
            # The images and labels have None for their gradients.
            return [result for result in graph(*inputs) if result is not None]

        builder.export_program(function, name=name, args=examples)

    for name, graph in zip(["forward", "backward"], graphs, strict=True):
        add(name, *graph)
    aot.export(builder).save_mlir(path)


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    optimizer = torch.optim.SGD(model.parameters(), LEARNING_RATE, MOMENTUM)
    losses = []
    for batch in batches(len(images)):
        optimizer.zero_grad()
        loss = loss_of(model, images[batch], labels[batch])
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.data[:SAMPLES], dtype=torch.uint8)
    labels = torch.tensor(digits.target[:SAMPLES])
    model = classifier()
    save_file({"images": images, "labels": labels}, folder / "data.safetensors")
    save_file(model.state_dict(), folder / "initial.safetensors")
    export(capture(model, images[:BATCH], labels[:BATCH]), folder / "model.mlir")
    save_file({"losses": train(model, images, labels)}, folder / "expected.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
