"""Generates text with a program that has paged prefill_bsN and decode_bsN functions."""

import argparse
import json
import re
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from ._core import Error
from .generator import DEFAULTS, Generator, Settings
from .model import Model, Precision, load
from .text import NewText, Prompt, TextGenerator, read_text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tidemill.generate", description=__doc__)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="the program, or a folder with model.mlir")
    add("prompts", nargs="*", metavar="PROMPT")
    add("--prompts", dest="file", type=Path, metavar="FILE", help="more prompts, one to a line")
    add(
        "--weights", action="append", default=[], metavar="[SCOPE=]FILE", help="default: the program's folder"
    )
    add("--tokenizer", metavar="FILE", help="a tokenizer.json or its folder; default: the program's folder")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--chat", action="store_true", help="answer each prompt, through the chat template")
    form.add_argument("--ids", action="store_true", help="take and print token ids, with no tokenizer")
    add("--max-new-tokens", type=int, default=DEFAULTS["max_new_tokens"], metavar="N", help="default: 128")
    add("--stop-token", type=int, action="append", metavar="ID", help="default: the model's own")
    add("--temperature", type=float, metavar="T", help="default: 0, or 1 with --top-k or --top-p")
    add("--top-k", type=int, default=0, metavar="K")
    add("--top-p", type=float, default=1.0, metavar="P")
    add("--seed", type=int, default=0, metavar="N")
    add("--json", action="store_true", help="print a line of JSON for each prompt")
    add("--stats", action="store_true", help="report speed and overhead")
    add("--random", action="store_true", help="make up the weights that are not given")
    add("--precision", choices=get_args(Precision), default="default")
    add("--threads", type=int, default=0, metavar="N")
    add("--device", default="cpu", metavar="D", help="cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args()
    if not options.prompts and not options.file:
        parser.error("give a prompt, or --prompts")
    if options.temperature is None:
        options.temperature = 1.0 if options.top_k or options.top_p != 1 else 0.0
    return options


def load_model(options: argparse.Namespace) -> Model:
    program = options.model / "model.mlir" if options.model.is_dir() else options.model
    weights: dict[str, list[str]] = {}
    for text in options.weights or ([] if options.random else [str(program.parent)]):
        scope, file = text.split("=", 1) if "=" in text and not Path(text).exists() else ("", text)
        weights.setdefault(scope, []).append(file)
    return load(
        program,
        weights,
        precision=options.precision,
        threads=options.threads,
        random=options.random,
        device=options.device,
    )


def parse_ids(prompt: str) -> list[int]:
    if not re.fullmatch(r"[\s,]*([0-9]{1,18}([\s,]+|$))*", prompt):
        raise Error(f"{prompt!r} is not a list of token ids")
    return [int(word) for word in re.findall("[0-9]+", prompt)]


def start(options: argparse.Namespace, prompts: list[str]) -> tuple[Generator, Iterator[NewText]]:
    settings = Settings(
        max_new_tokens=options.max_new_tokens,
        temperature=options.temperature,
        top_k=options.top_k,
        top_p=options.top_p,
        seed=options.seed,
    )
    if options.stop_token:
        settings["stop_tokens"] = options.stop_token
    if options.ids:
        ids = [parse_ids(prompt) for prompt in prompts]
        generator = Generator(load_model(options))
        tokens = generator.stream(ids, **settings)
        return generator, (NewText(i, f"{token}{'' if end else ' '}", end) for i, token, end in tokens)
    texts = TextGenerator(load_model(options), options.tokenizer)
    asked: list[Prompt] = [[{"role": "user", "content": text}] if options.chat else text for text in prompts]
    return texts.generator, texts.stream(asked, **settings)


def in_order(pieces: Iterator[NewText]) -> Iterator[NewText]:
    """Holds back each prompt's pieces until the prompts before it have finished."""
    held: dict[int, list[NewText]] = {}
    current = 0
    for piece in pieces:
        held.setdefault(piece.prompt, []).append(piece)
        while ready := held.pop(current, None):
            yield from ready
            current += ready[-1].finish is not None


def printable(text: str) -> str:
    """A model's text must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def run(options: argparse.Namespace) -> None:
    prompts = options.prompts + (read_text(options.file).split("\n") if options.file else [])
    prompts = [prompt for i, prompt in enumerate(prompts) if i < len(options.prompts) or prompt.strip()]
    generator, pieces = start(options, prompts)
    began, whole = time.perf_counter(), ""
    for position, text, finish in in_order(pieces):
        whole += text
        if not options.json:
            print(printable(text), end="\n" if finish else "", flush=True)
        elif finish:
            print(json.dumps({"prompt": prompts[position], "text": whole, "finish": finish}), flush=True)
        if finish:
            whole = ""
        if finish == "context":
            print(
                f"note: prompt {position} filled the context of {generator.context} tokens", file=sys.stderr
            )
    seconds, totals = time.perf_counter() - began, generator.statistics
    if options.stats and totals.new_tokens:
        print(
            f"{totals.new_tokens} tokens in {seconds:.2f} s, {totals.new_tokens / seconds:.1f} a second; "
            f"generation added {seconds / totals.model_seconds - 1:.2%} to the model's time",
            file=sys.stderr,
        )


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    warnings.formatwarning = lambda message, *_, **__: printable(f"{message}\n")
    try:
        run(parse_arguments())
    except Error as error:
        sys.exit(printable(str(error)))
    except ModuleNotFoundError as error:
        sys.exit(f"text needs the package {error.name}: pip install {error.name}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
