"""Generation on token ids, for programs with paged prefill_bsN and decode_bsN functions."""

import operator
import threading
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, SupportsIndex, TypeAlias, TypedDict, Unpack, cast

from . import _core
from .model import Model, Remark

Finish: TypeAlias = Literal["stop", "length", "context"]


class Settings(TypedDict, total=False):
    """How to continue prompts. Prompt i draws with the seed `seed + i`, whatever runs beside it."""

    max_new_tokens: int
    stop_tokens: Iterable[int]
    temperature: float
    top_k: int
    top_p: float
    seed: int


DEFAULTS = Settings(max_new_tokens=128, stop_tokens=(), temperature=0.0, top_k=0, top_p=1.0, seed=0)


class NewToken(NamedTuple):
    prompt: int
    token: int
    finish: Finish | None


class Completion(NamedTuple):
    """The tokens leave out the prompt, and include a stop token."""

    tokens: list[int]
    finish: Finish


class Generator:
    """Continues prompts in batches. Streams that are open at once, in any threads, share the batch.

    page_size: tokens in a page, if the program's shapes do not show it.
    context: the most tokens in one sequence, if that is fewer than the program allows.
    max_pages: the most pages that all sequences hold. 0 means what fits a quarter of the free memory.
    gives_probabilities: whether the program ends in a softmax.
    """

    def __init__(
        self,
        model: Model,
        *,
        page_size: int = 0,
        context: int = 0,
        max_pages: int = 0,
        gives_probabilities: bool = False,
    ) -> None:
        parts = (model._native, model._weights, model._options, model._recipe.random)
        self._native = _core.Generator.make(*parts, page_size, context, max_pages, gives_probabilities)
        for line in self._native.remarks:
            warnings.warn(line, Remark, stacklevel=2)
        self._lock = threading.Lock()
        self._routes: dict[int, tuple[int, deque[NewToken]]] = {}
        # A stream may be closed by the garbage collector, at a moment when it could not take the lock.
        self._abandoned: deque[int] = deque()

    @property
    def context(self) -> int:
        """The most tokens that a sequence can hold."""
        return self._native.context

    @property
    def statistics(self) -> _core.GeneratorStatistics:
        return self._native.statistics

    def generate(
        self, prompts: Iterable[Iterable[SupportsIndex]], **settings: Unpack[Settings]
    ) -> list[Completion]:
        tokens: dict[int, list[int]] = {}
        completions: dict[int, Completion] = {}
        for prompt, token, finish in self.stream(prompts, **settings):
            tokens.setdefault(prompt, []).append(token)
            if finish:
                completions[prompt] = Completion(tokens[prompt], finish)
        return [completions[prompt] for prompt in range(len(completions))]

    def stream(
        self, prompts: Iterable[Iterable[SupportsIndex]], **settings: Unpack[Settings]
    ) -> Iterator[NewToken]:
        """Yields each token as it is made, with its prompt's position. Closing it drops the prompts."""
        if unknown := settings.keys() - DEFAULTS.keys():
            raise TypeError(f"there is no setting {min(unknown)}, only {', '.join(DEFAULTS)}")
        chosen = DEFAULTS | settings
        chosen["stop_tokens"] = list(chosen["stop_tokens"])
        listed = [list(map(operator.index, prompt)) for prompt in prompts]
        arrived: deque[NewToken] = deque()
        requests: list[int] = []
        try:
            with self._lock:
                for position, prompt in enumerate(listed):
                    requests.append(self._submit(position, prompt, chosen))
                    self._routes[requests[-1]] = (position, arrived)
            unfinished = len(requests)
            while unfinished:
                while not arrived:
                    with self._lock:
                        if not arrived:
                            self._step()
                token = arrived.popleft()
                unfinished -= token.finish is not None
                yield token
        finally:
            self._abandoned.extend(requests)

    def _submit(self, position: int, prompt: list[int], chosen: Settings) -> int:
        limits = (chosen["max_new_tokens"], list(chosen["stop_tokens"]))
        seed = (chosen["seed"] + position) % 2**64
        try:
            return self._native.submit(
                prompt, *limits, chosen["temperature"], chosen["top_k"], chosen["top_p"], seed
            )
        except _core.Error as error:
            raise _core.Error(f"prompt {position}: {error}") from None

    def _step(self) -> None:
        while self._abandoned:
            request = self._abandoned.popleft()
            self._native.cancel(request)
            self._routes.pop(request, None)
        tokens = self._native.step()
        if not tokens:
            raise RuntimeError("this stream's tokens were lost when another stream was interrupted")
        for request, token, finish in tokens:
            position, arrived = self._routes[request]
            arrived.append(NewToken(position, token, cast("Finish | None", finish)))
