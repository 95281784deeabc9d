"""A backend on a server. It asks for the least that gives an exact answer, and refuses what the server cannot give."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp

from ppl.errors import InputError
from ppl.lm.backend import Brancher, Request, check_length, luck
from ppl.lm.client import CONCURRENCY, Client, Refused
from ppl.lm.tokens import Ids, Tokens

FEW = (
    20  # tokens that any server will list, and that are quicker to ask for one by one than with all the rest
)
_PROBE = "The harbour was quiet that morning, and", " seven violet giraffes spoke."


class Served:
    """A kind of server supplies `tokenize`, `given` and `likeliest`."""

    kind, seq2seq, at_once = "the server", False, 64
    window: int
    name: str  # the server's for the model
    version: str  # what the server says that it runs

    def __init__(self, client: Client, tokens: Tokens, vocabulary_size: int) -> None:
        self.client, self.tokens, self.vocabulary_size = client, tokens, vocabulary_size

    def tokenize(self, text: str) -> Ids:
        raise NotImplementedError

    def given(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[float]:
        """The log probability of each continuation, at temperature 1."""
        raise NotImplementedError

    def likeliest(self, prompt: Ids, count: int) -> dict[int, float]:
        """The log probabilities of so many next tokens, at temperature 1."""
        raise NotImplementedError

    def draw_there(self, seed: int, prompt: Ids, temperature: float, count: int, stops: Ids) -> Ids:
        raise self._no_table("sampling")

    def prove(self) -> None:
        """Some servers ignore in silence the options that make them score a given text."""
        prompt, tokens = self.tokens.pair(*_PROBE)
        with self.expecting():
            if self.tokenize("".join(_PROBE)) != self.tokens.encode("".join(_PROBE)):
                raise InputError(
                    f"{self} splits text unlike the tokenizer of this name, so it runs another model"
                )
            best, score = max(self.likeliest(prompt, 2).items(), key=lambda entry: entry[1])
            usual, odd, last = self.given(
                [(prompt, (best,)), (prompt, tokens), (prompt + tokens[:1], tokens[1:])]
            )
            first = self.given([(prompt, tokens[:1])])[0]
        if not (abs(usual - score) < 0.3 and abs(first + last - odd) < 1 and -500 < odd < score - 3):
            raise InputError(
                f"{self} does not really score a given text: its answers disagree with each other"
            )

    def __str__(self) -> str:
        return f"{self.kind} at {self.client.address}"

    @contextlib.contextmanager
    def expecting(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"{self} does not score a given text: its answer lacks the tokens that were asked for"
            ) from None

    def each(self, function: Callable[..., Any], items: Sequence[Any]) -> list[Any]:
        """Concurrently. The first failure drops whatever has not begun."""
        pool = ThreadPoolExecutor(CONCURRENCY)
        try:
            with self.expecting():
                return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)

    @cached_property
    def has_tables(self) -> bool:
        """Whether it will list every token."""
        try:
            with self.expecting():
                return (
                    len(self.likeliest(self.tokens.context(_PROBE[0]), self.vocabulary_size))
                    >= self.vocabulary_size
                )
        except Refused:
            return False

    def _no_table(self, wish: str) -> InputError:
        return InputError(
            f"{wish} needs the probability of every next token, and {self} lists only the likeliest"
            + "; start it with --max-logprobs -1" * (self.kind == "vLLM")
        )

    def _tables(self, prompts: Sequence[Ids], wish: str) -> list[np.ndarray]:
        def table(prompt: Ids) -> np.ndarray:
            listed, scores = (
                self.likeliest(prompt, self.vocabulary_size),
                np.full(self.vocabulary_size, np.nan),
            )
            scores[list(listed)] = list(listed.values())
            if not abs(np.exp(scores).sum() - 1) < 0.01:
                raise self._no_table(wish)
            return scores

        if prompts and not self.has_tables:
            raise self._no_table(wish)
        distinct = list(dict.fromkeys(prompts))
        return list(map(dict(zip(distinct, self.each(table, distinct), strict=True)).__getitem__, prompts))

    def next_tokens(self, rows: Sequence[tuple[Ids, Ids, float]]) -> np.ndarray:
        for prompt, after, _ in rows:
            check_length(self, prompt, len(after) + 1)
        tables = self._tables([prompt + after for prompt, after, _ in rows], "next_token, or a token site,")
        return np.array([log_softmax(table / row[2]) for table, row in zip(tables, rows, strict=True)])

    def _at(self, places: Sequence[tuple[Ids, Sequence[int]]], wish: str) -> list[np.ndarray]:
        """The log probabilities of some tokens after each prompt."""
        few = [(prompt, (int(token),)) for prompt, wanted in places if len(wanted) <= FEW for token in wanted]
        with self.expecting():
            single = iter(self.given(few))
        tables = iter(self._tables([prompt for prompt, wanted in places if len(wanted) > FEW], wish))
        return [
            next(tables)[np.asarray(wanted)]
            if len(wanted) > FEW
            else np.array([next(single) for _ in wanted])
            for _, wanted in places
        ]

    def brancher(self, prompt: Ids) -> Brancher:
        def branch(rows: Sequence[Ids], wanted: Sequence[Any]) -> list[np.ndarray]:
            check_length(self, prompt, max(map(len, rows)) + 1)
            places = [(prompt + row, ids) for row, ids in zip(rows, wanted, strict=True)]
            return self._at(places, f"steering among over {FEW} tokens")

        return branch

    def scores(self, requests: Sequence[Request]) -> list[float]:
        plain = [request for request in requests if request.temperature == 1]
        with self.expecting():
            bodies = iter(self.given([(r.prompt, r.tokens) for r in plain if r.tokens]))
        endings = iter(
            self._at([(r.prompt + r.tokens, r.stops) for r in plain if r.stops], "a stop in so many tokens")
        )
        return [
            (next(bodies) if r.tokens else 0.0) + (float(logsumexp(next(endings))) if r.stops else 0.0)
            if r.temperature == 1
            else self._tempered(r)
            for r in requests
        ]

    def _tempered(self, request: Request) -> float:
        prompt, tokens, temperature, stops = request
        wanted = [*([token] for token in tokens), *[list(stops)] * bool(stops)]
        tables = self._tables(
            [prompt + tokens[:n] for n in range(len(wanted))], "a score at a temperature other than 1"
        )
        return float(
            sum(logsumexp(log_softmax(t / temperature)[ids]) for t, ids in zip(tables, wanted, strict=True))
        )

    def draw(self, rng: np.random.Generator, prompt: Ids, temperature: float, count: int, stops: Ids) -> Ids:
        has_tables, tokens = self.has_tables, tuple[int, ...]()
        with self.expecting():
            if not has_tables:
                return self.draw_there(int(rng.integers(2**31)), prompt, temperature, count, stops)
            while len(tokens) < count and not set(tokens[-1:]) & set(stops):
                tokens += (self._pick(luck(rng, self), prompt + tokens, temperature),)
        return tokens

    def _pick(self, noise: np.ndarray, prompt: Ids, temperature: float) -> int:
        """Beyond a list of the likeliest, only the few luckiest tokens could still win."""
        listed = self.likeliest(prompt, min(2048, self.vocabulary_size))

        def total(token: int) -> float:
            return listed[token] / temperature + noise[token]

        hopeful = np.flatnonzero(
            min(listed.values()) / temperature + noise > max(map(total, listed))
        ).tolist()
        hopeful = [token for token in hopeful if token not in listed]
        listed.update(zip(hopeful, self._at([(prompt, hopeful)], "sampling")[0].tolist(), strict=True))
        return max(listed, key=total)
