"""Takes a FLUX.1 sampling step through its whole schedule, from noise and text embeddings to a latent."""

import argparse
import itertools
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tidemill

Array = npt.NDArray[Any]

#: A token is a square of this many latent pixels each way.
PATCH = 2
#: The autoencoder's latents were normalised with these for training.
LATENT_SCALE, LATENT_SHIFT = 0.3611, 0.1159


def schedule(steps: int, tokens: int) -> list[float]:
    """Noise levels from 1 to 0. The larger the image, the more of them are high."""
    boost = math.exp(0.5 + 0.65 * (tokens - 256) / 3840)
    return [boost * left / (boost * left + steps - left) for left in range(steps, -1, -1)]


def to_tokens(latent: Array) -> Array:
    """From [batch, channel, y, x] to [batch, patch, channel and pixel]."""
    batch, channels, height, width = latent.shape
    patches = latent.reshape(batch, channels, height // PATCH, PATCH, width // PATCH, PATCH)
    return patches.transpose(0, 2, 4, 1, 3, 5).reshape(batch, -1, channels * PATCH**2)


def from_tokens(tokens: Array, shape: tuple[int, ...]) -> Array:
    batch, channels, height, width = shape
    patches = tokens.reshape(batch, height // PATCH, width // PATCH, channels, PATCH, PATCH)
    return patches.transpose(0, 3, 1, 4, 2, 5).reshape(shape)


def sample(
    step: tidemill.Function,
    noise: Array,
    text: Array,
    pooled: Array,
    steps: int,
    guidance: float,
    progress: Callable[[float], object],
) -> Array:
    """Returns the input for the autoencoder's decoder. `progress` is told how many steps are done."""
    dtype = step.signature.inputs[0].dtype
    image, text, pooled = to_tokens(noise).astype(dtype), text.astype(dtype), pooled.astype(dtype)
    batch, _, height, width = noise.shape
    # A position is (0, row, column) for a patch, and all zeros for text.
    patch_ids = np.indices((1, height // PATCH, width // PATCH)).reshape(3, -1).T
    image_ids = np.tile(patch_ids, (batch, 1, 1)).astype(dtype)
    text_ids = np.zeros((*text.shape[:2], 3), dtype)
    done = 0

    def report(share: float) -> None:
        progress(done + share)

    for level, next_level in itertools.pairwise(schedule(steps, image.shape[1])):
        scalars = [[value] * batch for value in (level, next_level, guidance)]
        (image,) = step.run([image, image_ids, text, text_ids, pooled, *scalars], report).values()
        done += 1
        if not np.isfinite(image).all():
            raise tidemill.Error(f"step {done} gave values that are not finite; try --precision wide")
    return from_tokens(image.astype(np.float32), noise.shape) / LATENT_SCALE + LATENT_SHIFT


def latent_shape(step: tidemill.Function, rows: int | None) -> tuple[int, ...]:
    if len(step.signature.inputs) != 8 or len(step.signature.inputs[0].shape) != 3:
        raise tidemill.Error(f"{step.name}{step.signature} is not a FLUX sampling step")
    batch, tokens, features = step.signature.inputs[0].typical_shape
    rows = rows or math.isqrt(tokens)
    if rows < 1 or tokens % rows:
        raise tidemill.Error(f"{tokens} patches do not make {rows} whole rows; choose --rows")
    return batch, features // PATCH**2, rows * PATCH, tokens // rows * PATCH


def read_embeddings(step: tidemill.Function, path: Path | None) -> tuple[Array, Array]:
    if path is None:
        made_up = step.random_inputs()
        return made_up[2], made_up[4]
    arrays = tidemill.read_tensors(path)
    if not {"txt", "vec"} <= arrays.keys():
        raise tidemill.Error(f"{path}: it must hold `txt` and `vec`, but has {', '.join(arrays)}")
    return arrays["txt"], arrays["vec"]


def progress_display(steps: int) -> Callable[[float], None]:
    """Rewrites one line on a terminal, and gives a line for each step elsewhere."""
    shown = ""

    def show(done: float) -> None:
        nonlocal shown
        line = f"step {math.ceil(done)} of {steps}"
        line = f"\r{line}, {done / steps:.1%} in all" if sys.stderr.isatty() else line + "\n"
        if line != shown:
            print(shown := line, end="", file=sys.stderr, flush=True)

    return show


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--weights", type=Path)
    parser.add_argument(
        "--embeddings", type=Path, help="a safetensors file of `txt` from T5 and `vec` from CLIP"
    )
    parser.add_argument("--random", action="store_true", help="make up the weights and embeddings not given")
    parser.add_argument("--output", type=Path, default=Path("latent.safetensors"))
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--guidance", type=float, default=3.5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--rows", type=int, help="the image's height in patches of 16 pixels, if it is not square"
    )
    parser.add_argument("--precision", choices=["wide", "exact", "default", "fast"], default="default")
    options = parser.parse_args()
    if options.steps < 1 or options.seed < 0:
        parser.error("--steps must be positive, and --seed not negative")
    if not options.embeddings and not options.random:
        parser.error("give --embeddings, or --random")
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    return options


def main() -> None:
    options = parse_options()
    step = tidemill.load(options.model, options.weights, precision=options.precision, random=options.random)[
        ""
    ]
    noise = np.random.default_rng(options.seed).standard_normal(latent_shape(step, options.rows), np.float32)
    text, pooled = read_embeddings(step, options.embeddings)
    latent = sample(
        step, noise, text, pooled, options.steps, options.guidance, progress_display(options.steps)
    )
    tidemill.write_tensors(options.output, {"latent": latent})
    print(f"\nwrote a latent of shape {latent.shape} to {options.output}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except tidemill.Error as error:
        raise SystemExit(error) from None
