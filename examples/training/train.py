"""Trains a classifier with its exported forward and backward graphs, and shows PyTorch's losses too."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tidemill
from recipe import EPOCHS, LEARNING_RATE, MOMENTUM, batches

Array = npt.NDArray[Any]


def train(model: tidemill.Model, parameters: list[Array], images: Array, labels: Array) -> Array:
    """Gradient descent with momentum. It updates the parameters in place, and returns each step's loss."""
    velocities = [np.zeros_like(parameter) for parameter in parameters]
    losses = []
    for batch in batches(len(images)):
        loss, *activations = model["forward"](images[batch], labels[batch], *parameters)
        gradients = model["backward"](*activations, 1.0)
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity[...] = MOMENTUM * velocity + gradient
            parameter -= LEARNING_RATE * velocity
        losses.append(loss)
    return np.array(losses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path(__file__).parent, help="what export.py wrote"
    )
    parser.add_argument(
        "--output", type=Path, help="a safetensors file for the trained parameters and the losses"
    )
    options = parser.parse_args()

    data = tidemill.read_tensors(options.folder / "data.safetensors")
    parameters = dict(sorted(tidemill.read_tensors(options.folder / "initial.safetensors").items()))
    model = tidemill.load(options.folder / "model.mlir")
    losses = train(model, list(parameters.values()), data["images"], data["labels"])
    if options.output:
        tidemill.write_tensors(options.output, parameters | {"losses": losses})

    expected = tidemill.read_tensors(options.folder / "expected.safetensors")["losses"]
    print("epoch  tidemill   PyTorch")
    for epoch, (ours, theirs) in enumerate(
        zip(np.split(losses, EPOCHS), np.split(expected, EPOCHS), strict=True), 1
    ):
        print(f"{epoch:5}  {ours.mean():.6f}  {theirs.mean():.6f}")
    print(
        f"the largest relative difference in {len(losses)} steps is {np.abs(losses / expected - 1).max():.1e}"
    )


if __name__ == "__main__":
    main()
