"""The examples, run as their pages say."""

import math
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tidemill
from harness import DIGITS, ROOT, SHARED, needs_shared, python

pytestmark = pytest.mark.usefixtures("empty_folder")

EXAMPLES = ROOT / "examples"


def check_training(folder):
    python(EXAMPLES / "training/train.py", folder, "--output", "trained.safetensors")
    losses = tidemill.read_tensors("trained.safetensors")["losses"]
    np.testing.assert_allclose(
        losses, tidemill.read_tensors(folder / "expected.safetensors")["losses"], rtol=1e-4
    )
    assert losses[-16:].mean() < losses[:16].mean() / 20


def test_training_follows_pytorchs_loss_curve():
    check_training(EXAMPLES / "training")


@pytest.mark.heavy
def test_training_follows_it_from_a_new_export(empty_folder):
    python(EXAMPLES / "training/export.py", empty_folder)
    check_training(empty_folder)


@pytest.mark.heavy
def test_ray_workers_give_pytorchs_answers():
    python(
        *(
            EXAMPLES / "ray_batches/infer.py",
            DIGITS / "model.mlir",
            "--weights",
            DIGITS / "weights.safetensors",
        ),
        *("--inputs", DIGITS / "images.safetensors", "--outputs", "out.safetensors", "--batch=3"),
    )
    got, expected = map(tidemill.read_tensors, ["out.safetensors", DIGITS / "expected.safetensors"])
    np.testing.assert_allclose(got["result0"], expected["result0"], atol=1e-6)


def plain_sampling_loop(step, noise, text, pooled, steps, guidance):
    """FLUX's sampler, element by element as it is defined."""
    _, channels, height, width = noise.shape
    rows, columns = height // 2, width // 2
    c, y, x = np.indices((channels, height, width))
    place = (0, y // 2 * columns + x // 2, c * 4 + y % 2 * 2 + x % 2)
    image = np.zeros((1, rows * columns, channels * 4), text.dtype)
    image[place] = noise[0]
    ids = np.array([[(0, row, column) for row in range(rows) for column in range(columns)]], text.dtype)
    mu = 0.5 + 0.65 * (rows * columns - 256) / 3840
    times = [math.exp(mu) / (math.exp(mu) + 1 / (1 - i / steps) - 1) for i in range(steps)] + [0]
    for i in range(steps):
        scalars = [np.array([value], text.dtype) for value in (times[i], times[i + 1], guidance)]
        image = step(image, ids, text, np.zeros((1, text.shape[1], 3), text.dtype), pooled, *scalars)
    return image[place][None].astype(np.float32) / 0.3611 + 0.1159


def sample(model, text, pooled, *options):
    tidemill.write_tensors("prompt.safetensors", {"txt": text, "vec": pooled})
    done = python(EXAMPLES / "flux/sample.py", model, "--embeddings=prompt.safetensors", "--seed=7", *options)
    latent = tidemill.read_tensors("latent.safetensors")["latent"]
    return latent, np.random.default_rng(7).standard_normal(latent.shape, np.float32), done.stderr


def test_flux_loop_on_a_step_in_which_every_input_shows():
    model = Path(__file__).with_name("euler_step.mlir")
    text, pooled = (
        np.linspace(0, 1, 6, dtype=np.float32).reshape(1, 2, 3),
        np.arange(8, dtype=np.float32)[None],
    )
    latent, noise, shown = sample(model, text, pooled, "--steps=5", "--guidance=2.5", "--rows=2")
    assert latent.shape == (1, 2, 4, 6)
    np.testing.assert_allclose(
        latent, plain_sampling_loop(tidemill.load(model), noise, text, pooled, 5, 2.5), rtol=1e-5
    )
    assert shown.splitlines()[:5] == [f"step {i} of 5" for i in range(1, 6)]


@needs_shared
@pytest.mark.heavy
def test_flux_loop_matches_pytorch_on_the_shortened_program(empty_folder, monkeypatch):
    monkeypatch.syspath_prepend(SHARED / "oracle")
    import reference

    model = Path(shlex.split(python(SHARED / "oracle/oracle", "prepare", "flux-short", "case").stdout)[0])
    inputs = tidemill.read_tensors(next(model.parent.glob("*inputs*")))
    text, pooled = inputs["arg2"], inputs["arg4"]
    latent, noise, _ = sample(
        model, text, pooled, "--steps=3", "--weights", model.with_name("weights.safetensors")
    )

    pytorch = reference.load(model, "run_forward")
    expected = plain_sampling_loop(
        lambda *arrays: pytorch(*map(reference.to_torch, arrays))["result0"].numpy(),
        noise,
        text,
        pooled,
        3,
        3.5,
    )
    shutil.rmtree("case")
    # Against what the steps changed, since the noise that both began with would hide errors.
    error = np.linalg.norm(latent - expected) / np.linalg.norm(expected - (noise / 0.3611 + 0.1159))
    print(f"relative error {error:.2e}")
    # The tolerance for one step that adds most of its prediction. Here the steps add shares that sum to 1.
    assert error < 1.6e-3
