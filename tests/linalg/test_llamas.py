"""The corpus's Llamas, which embed linalg kernels, against published scores and a plain model."""

import json
import math
from functools import partial

import gguf
import iree.runtime
import numpy as np
import plain_llama
import pytest
import tidemill
from harness import SHARED, Tidemill, needs_shared
from plain_llama import distance, to_half

pytestmark = [needs_shared, pytest.mark.heavy, pytest.mark.usefixtures("empty_folder")]

TOKENS = np.array([0, 208, 214, 29, 19, 86, 176, 120, 120, 80, 120, 208, 37, 157, 191, 137])
CORPUS = SHARED / "corpus/torch"
Q8 = gguf.GGMLQuantizationType.Q8_0
#: A program's folder, its weights' folder, its batch and its number of shards.
SINGLE = ("toy-llama", "toy-llama", 1, 1)
BATCHED = ("toy-llama-bs4", "toy-llama", 4, 1)
SHARDED = ("toy-llama-tp2", "toy-llama-tp2", 1, 2)


def toy_logits(toy, precision, prefilled):
    """Prefills so many tokens and decodes the rest. Gives [batch, 15, vocabulary]."""
    program, weights, batch, shards = toy
    files = sorted(CORPUS.glob(f"{weights}/*.irpa"))
    model = tidemill.load(next(CORPUS.glob(f"{program}/*.mlir")), files, precision=precision)
    caches = [np.zeros((128, 24576 // shards), np.float16) for _ in range(shards)]

    def call(function, *inputs):
        return model[f"{function}_bs{batch}"](*(np.array([x] * batch) for x in inputs), *caches)

    padded = np.pad(TOKENS[:prefilled], (0, 32 - prefilled))
    pieces = [call("prefill", padded, prefilled, [0])[:, :prefilled]] if prefilled else []
    pieces += [call("decode", [TOKENS[i]], i + 1, i, [0]) for i in range(prefilled, 15)]
    return np.concatenate(pieces, 1)[:, :15].astype(np.float64)


def score(logits):
    return np.mean(np.log(np.exp(logits).sum(-1)) - logits[np.arange(15), TOKENS[1:]])


@pytest.mark.parametrize("prefilled", [16, 8])
@pytest.mark.parametrize("toy", [SINGLE, BATCHED, SHARDED])
def test_toy_scores_after_a_prefill(toy, prefilled):
    for row in toy_logits(toy, "default", prefilled):
        assert score(row) == pytest.approx(0.589, rel=0.1)


# The published margin is narrower than the noise of f16. The plain model scores 0.585 in f64 and 0.575 with
# every op rounded, and errors the size of f32's own spread that from 0.573 to 0.585. By default the sharded
# program draws 0.5756. The next test judges what does not depend on luck.
@pytest.mark.parametrize(
    ("toy", "precision"), [(SINGLE, "default"), (BATCHED, "default"), (SHARDED, "exact")]
)
def test_toy_scores_when_decoding(toy, precision):
    assert score(toy_logits(toy, precision, 0)[-1]) == pytest.approx(0.582, rel=0.01)


@pytest.mark.parametrize("toy", [SINGLE, BATCHED, SHARDED])
def test_toy_logits_are_as_near_the_truth_as_f16_allows(toy):
    index = iree.runtime.ParameterIndex()
    index.load(str(CORPUS / "toy-llama/toy_llama.irpa"))
    entries = dict(index.items())

    def weight(name):
        stored = np.frombuffer(entries[name].file_view, np.float32).astype(np.float64)
        return stored if "norm" in name else to_half(stored)

    plain = partial(plain_llama.logits, weight, TOKENS[:15], layers=3, head_size=32, theta=5e5, epsilon=1e-2)
    truth = plain()
    assert distance(toy_logits(toy, "default", 0)[-1], truth) < 1.5 * distance(plain(rounded=to_half), truth)


def write_q8_weights(program, file):
    """Seeded values for every weight. Each matrix is a window on one pool of Q8_0 blocks."""
    block_size, _ = gguf.GGML_QUANT_SIZES[Q8]
    random = np.random.default_rng(0)
    values = random.normal(0, 0.02, (100_003, block_size)) * random.uniform(0.5, 1.5, (100_003, 1))
    pool = gguf.quantize(values.astype(np.float32), Q8)
    writer = gguf.GGUFWriter(file, "llama", use_temp_file=True)
    for weight in json.loads(Tidemill()("inspect", program, "--json").stdout)["functions"][0]["weights"]:
        shape = weight["shape"]
        if weight["dtype"] == "f32":
            writer.add_tensor(weight["key"], random.normal(1, 0.1, shape).astype(np.float32))
        else:
            blocks = np.resize(np.roll(pool, random.integers(len(pool)), 0), math.prod(shape))
            writer.add_tensor(weight["key"], blocks.reshape(shape), raw_dtype=Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_tinyllama_reads_q8_blocks_as_gguf_defines_them():
    program = CORPUS / "tinyllama-q8/TinyLlama-1.1B-q8_0.mlir"
    write_q8_weights(program, "weights.gguf")
    model = tidemill.load(program, "weights.gguf")
    # The rows are prefixes of one sequence, so one run of the plain model serves them all.
    tokens = np.random.default_rng(1).integers(0, 32000, 41)
    lengths, pages = np.array([40, 32, 31, 5]), np.array([[7, 2], [1, 8], [5, 4], [3, 6]])
    pool = np.zeros((9, 360448), np.float16)
    prompts = np.pad(tokens, (0, 23)) * (np.arange(64) < lengths[:, None])
    prefilled = model["prefill_bs4"](prompts, lengths, pages, pool)
    decoded = model["decode_bs4"](tokens[lengths, None], lengths + 1, lengths, pages, pool)

    stored = {tensor.name: tensor for tensor in gguf.GGUFReader("weights.gguf").tensors}
    wanted = plain_llama.logits(
        lambda name: gguf.dequantize(stored[name].data, stored[name].tensor_type),
        tokens,
        layers=22,
        head_size=64,
        theta=1e4,
        epsilon=1e-5,
    )
    # As --expect demands of an f16 program.
    for row, length in enumerate(lengths):
        errors = distance(prefilled[row, :length], wanted[:length]), distance(decoded[row, 0], wanted[length])
        print(f"{length} tokens: relative errors {errors[0]:.1e} and {errors[1]:.1e}")
        assert max(errors) < 1e-2
