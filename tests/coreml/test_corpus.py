"""Public Core ML programs, which lie outside the repository."""

import json
import wave

import numpy as np
import pytest
from harness import SHARED, f32, needs_shared
from packages import run
from safetensors.numpy import load_file

pytestmark = needs_shared

CORPUS = SHARED / "corpus/coreml"
#: The others compile and run in under a second.
LARGE = (
    "sam2-image",
    "sam2-mask",
    "parakeet-encoder",
    "katago",
    "bisenet",
    "distilbert",
    "kokoro",
    "deepfilter",
    "basic",
)


def marked(paths):
    return [
        pytest.param(path, id=path.name, marks=[pytest.mark.heavy] * path.name.startswith(LARGE))
        for path in sorted(paths)
    ]


def forms(name):
    return sorted((CORPUS / name).glob("*.ml*"))


@pytest.mark.parametrize("folder", marked(CORPUS.glob("*")))
def test_every_form_checks_runs_and_agrees(tidemill, folder):
    results = []
    for model in forms(folder):
        tidemill("check", model)
        results.append({})
        for name in [
            each["name"] for each in json.loads(tidemill("inspect", model, "--json").stdout)["functions"]
        ]:
            done = tidemill("run", model, "--function", name, "--random", "--outputs", "out.safetensors")
            # Made-up weights may be negative where a logarithm needs the real ones.
            assert "NaN" not in done.stderr or "weights" in done.stderr
            results[-1][name] = {key: x.tobytes() for key, x in load_file("out.safetensors").items()}
    assert results[0] == results[-1]


def test_small_programs_give_what_they_gave_on_a_mac(tidemill):
    results = run(tidemill, *forms("multi-io"), {"float_input": f32([1, 2, 3, 4]), "int_input": f32([5, 10])})
    assert (results["sum_output"].tolist(), results["count_output"].tolist()) == ([[3, 5, 7, 9]], [[10, 20]])

    (tiny,) = run(tidemill, *forms("fp16-subnormal"), {"input": np.zeros(5, np.float32)}).values()
    assert (tiny * 2**24).tolist() == [1, 168, 1023, 1024, -168]

    x, state = np.float16([[1, 2, 3, 4]]), {}
    for k in (1, 2, 3):
        state = run(tidemill, *forms("stateful-fp16"), {"x": x} | state)
        assert np.array_equal(state.pop("y"), (k + 1) * x)
        assert np.array_equal(state["state_0"], k * x)


@pytest.mark.heavy
def test_basic_pitch(tidemill):
    import soxr

    with wave.open(str(CORPUS / "basic-pitch/vocadito_10.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    window, hop, margin = 43844, 36164, 15
    audio = np.pad(soxr.resample(samples, 44100, 22050), (3840, window))
    starts = range(0, len(audio) - window, hop)
    outputs = [
        run(tidemill, *forms("basic-pitch"), {"input_2": audio[None, i : i + window, None]}) for i in starts
    ]
    for name, part in {"Identity": "contour", "Identity_1": "note", "Identity_2": "onset"}.items():
        expected = np.load(CORPUS / f"basic-pitch/expected_{part}.npy")
        joined = np.concatenate([output[name][0, margin:-margin] for output in outputs])
        np.testing.assert_allclose(joined[: len(expected)], expected, rtol=0, atol=1e-4)
