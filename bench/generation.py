"""Tokens a second, and the share of time spent outside the model, for an export made for generation."""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import tidemill
from tidemill.generator import Settings

PROMPTS = [
    "Once",
    "The tide comes in twice a day, and",
    "def fibonacci(n):",
    "A mill that is driven by the rise and fall of the sea is called a tide mill. The oldest known",
]
WAYS = {
    "greedy": Settings(),
    "top-k 40": Settings(temperature=0.8, top_k=40),
    "top-p 0.95": Settings(temperature=1.0, top_p=0.95),
}
NEW_TOKENS = 64


def measure(
    texts: tidemill.TextGenerator,
    method: Callable[..., Iterable[object]],
    prompts: list[str],
    settings: Settings,
) -> tuple[float, float]:
    """The seconds from text to text, and by what share they exceed the model's own."""
    before, start = texts.generator.statistics.model_seconds, time.perf_counter()
    list(method(prompts, **settings))
    seconds = time.perf_counter() - start
    return seconds, seconds / (texts.generator.statistics.model_seconds - before) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as examples/generation/export.py writes it")
    folder = parser.parse_args().folder
    texts = tidemill.TextGenerator(tidemill.load(folder / "model.mlir", folder))
    print("| Prompts | Sampling | Tokens a second | Added by `generate` | Added by `stream` |")
    print("|---|---|---|---|---|")
    for prompts in PROMPTS[:1], PROMPTS:
        texts.generate(prompts, max_new_tokens=2)
        for name, way in WAYS.items():
            settings = way | Settings(max_new_tokens=NEW_TOKENS, stop_tokens=())
            seconds, added = measure(texts, texts.generate, prompts, settings)
            _, added_streaming = measure(texts, texts.stream, prompts, settings)
            speed = len(prompts) * NEW_TOKENS / seconds
            print(f"| {len(prompts)} | {name} | {speed:.0f} | {added:.1%} | {added_streaming:.1%} |")


if __name__ == "__main__":
    main()
