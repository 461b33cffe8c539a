"""Tokens a second, and the share of time spent outside the model, for an export made for generation."""

import argparse
import time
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as examples/generation/export.py writes it")
    folder = parser.parse_args().folder
    texts = tidemill.TextGenerator(tidemill.load(folder / "model.mlir", folder))
    print("| Prompts | Sampling | Tokens a second | Added to the model's time |\n|---|---|---|---|")
    for prompts in PROMPTS[:1], PROMPTS:
        texts.generate(prompts, max_new_tokens=2)
        for name, settings in WAYS.items():
            before, start = texts.generator.statistics, time.perf_counter()
            texts.generate(prompts, **(settings | Settings(max_new_tokens=NEW_TOKENS, stop_tokens=())))
            seconds, after = time.perf_counter() - start, texts.generator.statistics
            added = seconds / (after.model_seconds - before.model_seconds) - 1
            print(f"| {len(prompts)} | {name} | {len(prompts) * NEW_TOKENS / seconds:.0f} | {added:.1%} |")


if __name__ == "__main__":
    main()
