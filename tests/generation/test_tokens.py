"""Paging, batching and sampling, on token ids."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tidemill
from checksum_model import MOST_PAGES, PAGE, TABLE, VOCABULARY, continuation, write_program
from harness import PAIR, SHARED, needs_shared

pytestmark = [pytest.mark.usefixtures("empty_folder"), pytest.mark.filterwarnings("ignore::tidemill.Remark")]

CONTEXT = PAGE * MOST_PAGES
PROMPTS = [np.random.default_rng(n).integers(VOCABULARY, size=n) for n in (1, 4, 9, 3, 16, 5, 8, 2, 13, 7)]


def make(table=TABLE, program=None, **options):
    return tidemill.Generator(tidemill.load(program or write_program(), {"table": table}), **options)


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"prefill_rows": [2], "decode_rows": [1, 4], "gives_last": True, "takes_starts": True},
        {"gives_best": True},
        {"shows_page": False},
        {"dtype": "f16"},
        {"dtype": "bf16"},
    ],
    ids=str,
)
def test_more_prompts_than_rows(variant):
    table = TABLE.astype(
        {"f16": np.float16, "bf16": ml_dtypes.bfloat16}.get(variant.get("dtype"), np.float32)
    )
    generator = make(table, write_program(**variant), page_size=PAGE)
    expected = [(continuation(prompt, 8, table), "length") for prompt in PROMPTS]
    assert generator.generate(PROMPTS, max_new_tokens=8) == expected
    assert generator.generate(PROMPTS[2:3], max_new_tokens=8) == expected[2:3]


def test_a_row_is_refilled_as_soon_as_it_stops():
    generator = make()
    whole = [continuation(prompt, 8) for prompt in PROMPTS[:4]]
    stop = whole[1][1]
    assert [tokens.count(stop) for tokens in whole] == [0, 1, 0, 0]
    events = list(generator.stream(PROMPTS[:4], max_new_tokens=8, stop_tokens=[stop]))
    assert [event.prompt for event in events[:10]] == [0, 1, 2, 0, 1, 2, 3, 0, 2, 3]
    assert events[4] == (1, stop, "stop")
    assert [event.token for event in events if event.prompt == 3] == whole[3]
    assert (generator.statistics.prefill_calls, generator.statistics.decode_calls) == (2, 8)


def test_prompts_wait_for_pages():
    generator = make(max_pages=6)
    assert [tokens for tokens, _ in generator.generate(PROMPTS, max_new_tokens=8)] == [
        continuation(prompt, 8) for prompt in PROMPTS
    ]
    assert generator.statistics.peak_pages == 6


@pytest.mark.parametrize(
    ("options", "context"), [({}, CONTEXT), ({"context": 17}, 17), ({"max_pages": 4}, 16)]
)
def test_stops_when_the_context_is_full(options, context):
    generator = make(**options)
    assert generator.context == context
    prompts = [PROMPTS[2], [7] * context]
    expected = [(continuation(prompt, context + 1 - len(prompt)), "context") for prompt in prompts]
    assert generator.generate(prompts, max_new_tokens=2**63 - 1) == expected


def test_streams_share_the_batch_and_may_be_dropped():
    generator = make()
    first, dropped = generator.stream(PROMPTS[:1], max_new_tokens=9), generator.stream(PROMPTS)
    tokens = [next(first).token]
    next(dropped)
    dropped.close()
    assert tokens + [event.token for event in first] == continuation(PROMPTS[0], 9)
    assert generator.statistics.new_tokens == 9 + 2
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda prompt: generator.generate([prompt], max_new_tokens=8)[0].tokens, PROMPTS)
        assert list(answers) == [continuation(prompt, 8) for prompt in PROMPTS]


def test_a_seed_fixes_the_tokens_whatever_runs_beside_them():
    generator = make()
    settings = {"max_new_tokens": 8, "temperature": 1.0, "top_p": 0.9}
    together = generator.generate(PROMPTS, seed=5, **settings)
    assert together == [generator.generate([p], seed=5 + i, **settings)[0] for i, p in enumerate(PROMPTS)]
    assert together != generator.generate(PROMPTS, seed=6, **settings)


@pytest.mark.parametrize("as_probabilities", [False, True])
def test_samples_from_the_stated_distribution(as_probabilities):
    logits = 2 * TABLE[0]
    logits[::7] = -np.inf
    row = np.exp(logits) / np.exp(logits).sum() if as_probabilities else logits
    generator = make(np.tile(row, (VOCABULARY, 1)), gives_probabilities=as_probabilities)
    for temperature, top_k, top_p in [
        (1, 0, 1),
        (0.5, 0, 1),
        (2, 5, 1),
        (1, 0, 0.7),
        (3, 0, 0.99),
        (1.5, 20, 0.6),
        (1, 500, 0),
    ]:
        order = np.argsort(-logits)[: top_k or None]
        chances = np.exp(logits[order] / temperature)
        chances /= chances.sum()
        kept = np.searchsorted(np.cumsum(chances), top_p) + 1
        expected = np.zeros(VOCABULARY)
        expected[order[:kept]] = 6000 * chances[:kept] / chances[:kept].sum()
        completions = generator.generate(
            [[0]] * 300, max_new_tokens=20, temperature=temperature, top_k=top_k, top_p=top_p
        )
        counts = np.bincount(np.ravel([tokens for tokens, _ in completions]), minlength=VOCABULARY)
        assert not counts[expected == 0].any()
        assert (abs(counts - expected) <= 4.5 * np.sqrt(expected) + 1).all()


@pytest.mark.parametrize(
    ("prompt", "settings", "phrase"),
    [
        ([], {}, "prompt 1: the prompt has no tokens"),
        ([1] * 25, {}, "25 tokens, but the context holds 24"),
        ([VOCABULARY], {}, "token 131 is not in the vocabulary of 131"),
        ([-1], {}, "token -1"),
        ([1], {"max_new_tokens": 0}, "max_new_tokens is 0"),
        ([1], {"temperature": -1}, "temperature"),
        ([1], {"top_p": float("nan")}, "top_p"),
        ([1], {"top_k": -1}, "top_k"),
    ],
)
def test_refuses_bad_requests_and_goes_on(prompt, settings, phrase):
    generator = make()
    with pytest.raises(tidemill.Error, match=phrase):
        generator.generate([[5], prompt], **settings)
    assert generator.generate([[6]], max_new_tokens=3) == [(continuation([6], 3), "length")]
    assert generator.statistics.new_tokens == 3


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_logits_that_are_not_numbers_are_an_error(value):
    table = TABLE.copy()
    table[5, 100] = value
    generator = make(table)
    with pytest.raises(tidemill.Error, match="prefill_bs3: the logits after 1 tokens hold NaN or infinity"):
        generator.generate([[6], [5]])
    assert generator.generate([[6]], max_new_tokens=1) == [(continuation([6], 1), "length")]


def test_refuses_programs_that_follow_no_convention(empty_folder):
    (empty_folder / "other.mlir").write_text(
        PAIR.read_text().replace("@take", "@prefill_bs4").replace("@linear", "@decode_bs4")
    )
    for program, options, phrase in [
        (PAIR, {}, "needs a function prefill_bsN, but the program has only linear, take"),
        ("other.mlir", {}, r"prefill_bs4 is \(f32\[4\], i64\[2\]\) -> \(f32\[2\]\), but generation needs"),
        (write_program(), {"page_size": 8}, "pages hold 4 tokens, and not 8"),
    ]:
        with pytest.raises(tidemill.Error, match=phrase):
            make(program=program, **options)
    with pytest.raises(tidemill.Error, match="block_seq_stride"):
        make(program=write_program(shows_page=False))


def greedy_by_hand(model, prompt, count):
    """One prompt in every row, with caches of its own."""
    prefill, decode = (model[name] for name in model.functions)
    rows = prefill.signature.inputs[0].shape[0]
    caches = [np.zeros((3, cache.shape[1]), cache.dtype) for cache in prefill.signature.inputs[3:]]
    pages, tokens = [[1, 2]] * rows, list(prompt)
    padded = tokens + [0] * (64 - len(tokens))
    logits = prefill([padded] * rows, [len(tokens)] * rows, pages, *caches)[0, len(tokens) - 1]
    for length in range(len(tokens) + 1, len(tokens) + count + 1):
        tokens.append(int(logits.argmax()))
        logits = decode([tokens[-1:]] * rows, [length] * rows, [length - 1] * rows, pages, *caches)[0, 0]
    return tokens[len(prompt) :]


@needs_shared
@pytest.mark.parametrize(
    ("program", "weights"),
    [
        ("toy-llama/toy_llama.mlir", "toy-llama/*.irpa"),
        pytest.param("toy-llama-bs4/toy_llama_bs4.mlir", "toy-llama/*.irpa", marks=pytest.mark.heavy),
        pytest.param("toy-llama-tp2/toy_llama_tp2.mlir", "toy-llama-tp2/*.irpa", marks=pytest.mark.heavy),
    ],
)
def test_the_toy_llama(program, weights):
    # The tokens that come with the model. Each is its likeliest after those before.
    known = [0, 208, 214, 29, 19, 86, 176, 120, 120, 80, 120, 208, 37, 157, 191, 137]
    corpus = SHARED / "corpus/torch"
    model = tidemill.load(corpus / program, {"model": sorted(corpus.glob(weights))})
    prompts = [known[:1], known[:8], known + known[:13], known[:3], known[::-1]]
    completions = tidemill.Generator(model).generate(prompts, max_new_tokens=8)
    assert (completions[0].tokens, completions[1].tokens) == (known[1:9], known[8:])
    assert [tokens for tokens, _ in completions] == [greedy_by_hand(model, prompt, 8) for prompt in prompts]


@needs_shared
@pytest.mark.heavy
def test_the_reference_llama():
    generator = tidemill.Generator(tidemill.load(SHARED / "programs/llama-8b-fp8.mlir", random=True))
    prompts = [range(1000, 1031), [7, 8], [128000], range(5), range(1000, 1031)]
    completions = generator.generate(prompts, max_new_tokens=3)
    assert [len(tokens) for tokens, _ in completions] == [3] * 5
    assert completions[4] == completions[0] != completions[1]
