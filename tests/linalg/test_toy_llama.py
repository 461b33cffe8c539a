"""The corpus's toy Llama, whose rotary embedding is a linalg.generic, against its published scores."""

from functools import partial

import numpy as np
import pytest
from harness import SHARED, needs_shared

TOKENS = np.array([0, 208, 214, 29, 19, 86, 176, 120, 120, 80, 120, 208, 37, 157, 191, 137])
CORPUS = SHARED / "corpus/torch"


def call(run, program, weights, function, inputs, caches):
    """Returns the logits, and the caches after the call."""
    for i, x in enumerate([*inputs, *caches]):
        np.save(f"in{i}.npy", x)
    run(
        *(CORPUS / program, "--function", function),
        *(f"--weights=model={file}" for file in sorted(CORPUS.glob(f"{weights}/*.irpa"))),
        *(f"--input=@in{i}.npy" for i in range(len(inputs) + len(caches))),
        *(f"--output=out{i}.npy" for i in range(1 + len(caches))),
    )
    return np.load("out0.npy"), [np.load(f"out{i + 1}.npy") for i in range(len(caches))]


def score(logits):
    logits = np.asarray(logits, np.float64)[:15]
    return np.mean(np.log(np.exp(logits).sum(-1)) - logits[np.arange(15), TOKENS[1:]])


@needs_shared
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("program", "weights", "batch", "shards", "precision"),
    [
        ("toy-llama/toy_llama.mlir", "toy-llama", 1, 1, "default"),
        ("toy-llama-bs4/toy_llama_bs4.mlir", "toy-llama", 4, 1, "default"),
        # Where 16-bit values round moves this model's score by 1%: by default, decoding it gives 0.576.
        ("toy-llama-tp2/toy_llama_tp2.mlir", "toy-llama-tp2", 1, 2, "exact"),
    ],
)
def test_scores(tidemill, program, weights, batch, shards, precision):
    def run(function, inputs, caches):
        rows = [np.array([x] * batch) for x in inputs]
        return call(
            partial(tidemill, "run", "--precision", precision),
            program,
            weights,
            f"{function}_bs{batch}",
            rows,
            caches,
        )

    caches = [np.zeros((128, 24576 // shards), np.float16)] * shards
    logits, _ = run("prefill", [np.pad(TOKENS, (0, 16)), 16, [0]], caches)
    assert [score(row) for row in logits] == [pytest.approx(0.589, rel=0.1)] * batch
    decoded = []
    for i, token in enumerate(TOKENS[:15]):
        logits, caches = run("decode", [[token], i + 1, i, [0]], caches)
        decoded.append(logits[-1, 0])

    assert score(decoded) == pytest.approx(0.582, rel=0.01)
