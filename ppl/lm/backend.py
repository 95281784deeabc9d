"""What a language model needs of whatever runs it: transformers in this process, or a server."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ppl.errors import InputError
from ppl.lm.tokens import Ids


class Request(NamedTuple):
    prompt: Ids
    tokens: Ids
    temperature: float
    stops: Ids  # if there are any, one of them follows


# From continuations of one prompt, and the ids that are wanted after each, to their log probabilities.
Brancher = Callable[[Sequence[Ids], Sequence[np.ndarray]], list[np.ndarray]]


class Backend(Protocol):
    seq2seq: bool
    window: int
    vocabulary_size: int
    at_once: int  # requests between two writes to the cache

    def scores(self, requests: Sequence[Request]) -> list[float]: ...

    def next_tokens(self, rows: Sequence[tuple[Ids, Ids, float]]) -> np.ndarray:
        """A whole distribution for each prompt, the tokens after it, and a temperature."""

    def brancher(self, prompt: Ids) -> Brancher: ...

    def draw(self, rng: np.random.Generator, prompt: Ids, temperature: float, count: int, stops: Ids) -> Ids:
        """Up to `count` tokens. A stop is the last."""


def check_length(backend: Backend, prompt: Ids, following: int) -> None:
    length = max(len(prompt), following) if backend.seq2seq else len(prompt) + following
    if length > backend.window:
        raise InputError(
            f"the text needs {length:,} tokens, but the model's context window has {backend.window:,}"
        )


def luck(rng: np.random.Generator, backend: Backend) -> np.ndarray:
    """Gumbel noise: the drawn token has the highest sum of this and its logit.

    Drawn so, a seed gives the same text on any backend, unless rounding decides between two tokens.
    """
    return rng.gumbel(size=backend.vocabulary_size)
