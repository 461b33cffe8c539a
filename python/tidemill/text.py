"""Generation on text, through the `tokenizers` package."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias, Unpack

from ._core import Error
from .generator import Finish, Generator, NewToken, Settings
from .model import Model

# Text to continue, or a conversation of {"role": ..., "content": ...} to answer.
Prompt: TypeAlias = str | Sequence[Mapping[str, str]]


class NewText(NamedTuple):
    """The text is empty for a special token, and for one that leaves a character unfinished."""

    prompt: int
    text: str
    finish: Finish | None


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Error(f"{path}: cannot read: {getattr(error, 'strerror', error)}") from None
    if text.startswith("version https://git-lfs"):
        raise Error(f"{path}: this file is a Git LFS pointer; `git lfs pull` fetches the real file")
    return text


def read_settings(path: Path) -> dict[str, Any]:
    """Nothing if there is no such file."""
    try:
        settings = json.loads(read_text(path)) if path.exists() else {}
    except json.JSONDecodeError as error:
        raise Error(f"{path}:{error.lineno}: {error.msg}") from None
    if not isinstance(settings, dict):
        raise Error(f"{path}: expected a JSON object")
    return settings


class Vocabulary:
    """A tokenizer.json, and what the files beside it say of chats and of the end of a text."""

    def __init__(self, path: Path) -> None:
        from tokenizers import Tokenizer

        file = path / "tokenizer.json" if path.is_dir() else path
        text = read_text(file)
        try:
            self.tokenizer = Tokenizer.from_str(text)
        except Exception as error:  # The package raises no narrower type.
            raise Error(f"{file}: not a tokenizer: {error}") from None
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self._folder = file.parent
        self._settings = read_settings(self._folder / "tokenizer_config.json")
        self._special = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in self._settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        ends = read_settings(self._folder / "generation_config.json").get("eos_token_id")
        if ends is None and "eos_token" in self._special:
            ends = self.tokenizer.token_to_id(self._special["eos_token"])
        self.stop_tokens: list[int] = [] if ends is None else ends if isinstance(ends, list) else [ends]

    def encode(self, prompt: Prompt) -> list[int]:
        is_chat = not isinstance(prompt, str)
        text = prompt if isinstance(prompt, str) else self._render(prompt)
        return list(self.tokenizer.encode(text, add_special_tokens=not is_chat).ids)

    def _render(self, messages: Sequence[Mapping[str, str]]) -> str:
        from jinja2 import TemplateError
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        def refuse(message: str) -> NoReturn:
            raise TemplateError(message)

        file = self._folder / "chat_template.jinja"
        template = read_text(file) if file.exists() else self._settings.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        if not isinstance(template, str):
            raise Error(f"{self._folder}: there is no chat template, so prompts must be plain text")
        # A template comes with a download, and must not reach the interpreter.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.globals.update(self._special, raise_exception=refuse, strftime_now=datetime.now().strftime)
        try:
            return str(sandbox.from_string(template).render(messages=messages, add_generation_prompt=True))
        except TemplateError as error:
            raise Error(f"{self._folder}: chat template: {error}") from None


class TextGenerator:
    """Continues text and answers conversations. It reads a config.json that lies beside the program.

    tokenizer: a tokenizer.json or its folder. The default is the program's folder.
    context, max_pages: as for `Generator`.
    """

    def __init__(
        self,
        model: Model,
        tokenizer: str | os.PathLike[str] | None = None,
        *,
        context: int = 0,
        max_pages: int = 0,
    ) -> None:
        self.vocabulary = Vocabulary(Path(tokenizer or model.path.parent))
        config = read_settings(model.path.parent / "config.json")
        self.generator = Generator(
            model,
            page_size=config.get("paged_kv_cache", {}).get("block_seq_stride", 0),
            context=context or config.get("max_seq_len", 0),
            max_pages=max_pages,
            gives_probabilities=config.get("logits_normalization") == "softmax",
        )

    def generate(self, prompts: Iterable[Prompt], **settings: Unpack[Settings]) -> list[str]:
        """What follows each prompt. The stop tokens default to the model's own."""
        encoded, tokens = self._start(prompts, settings)
        texts = [""] * len(encoded)
        # Decoding is several times faster in one go than between calls of the model.
        for prompt, text, _ in self._decode(encoded, list(tokens)):
            texts[prompt] += text
        return texts

    def stream(self, prompts: Iterable[Prompt], **settings: Unpack[Settings]) -> Iterator[NewText]:
        """Yields the text of each token as it is made, with its prompt's position."""
        return self._decode(*self._start(prompts, settings))

    def _start(
        self, prompts: Iterable[Prompt], settings: Settings
    ) -> tuple[list[list[int]], Iterator[NewToken]]:
        if isinstance(prompts, str):
            raise TypeError("expected a list of prompts, and not one string")
        settings.setdefault("stop_tokens", self.vocabulary.stop_tokens)
        encoded = [self.vocabulary.encode(prompt) for prompt in prompts]
        return encoded, self.generator.stream(encoded, **settings)

    def _decode(self, prompts: list[list[int]], tokens: Iterable[NewToken]) -> Iterator[NewText]:
        from tokenizers.decoders import DecodeStream

        # Whether a token starts with a space can depend on those before it.
        decoders = [DecodeStream(ids=prompt, skip_special_tokens=True) for prompt in prompts]
        for prompt, token, finish in tokens:
            text = None if finish == "stop" else decoders[prompt].step(self.vocabulary.tokenizer, token)
            yield NewText(prompt, text or "", finish)
