"""A language model: its scores and samples, and the distributions that models use as sites."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ppl.errors import InputError
from ppl.lm.cache import ScoreCache
from ppl.lm.tokens import Ids, Prompt, Tokens

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

    from ppl.lm.sites import Sites

_MAX_REDRAWS = 100


class _Request(NamedTuple):
    prompt: Ids
    tokens: Ids
    temperature: float
    stops: Ids  # if there are any, one of them follows


class LanguageModel:
    """A causal or seq2seq model of transformers, by hub name or folder.

    `device_map` and `dtype` go to `from_pretrained`; both default to "auto" where there is an accelerator,
    and `dtype` to float32 elsewhere. The latest `cache_size` scores stay in memory. All are kept on disk if
    `cache_dir`, or else the variable HEARSAY_LM_CACHE, names a folder. A temperature divides every token's
    logits.
    """

    def __init__(
        self,
        name: str | Path,
        *,
        revision: str | None = None,
        device_map: Any = None,
        dtype: str | None = None,
        cache_size: int = 100_000,
        cache_dir: str | Path | None = None,
    ) -> None:
        try:
            from ppl.lm import loading, network
        except ImportError as error:
            raise InputError(
                f"language models need the `lm` extra ({error.name} is missing): pip install "
                "'hearsay-ppl[lm]'"
            ) from None
        self.name = str(name)
        model, tokenizer, identity = loading.load(self.name, revision, device_map, dtype)
        self._network, self._normalise = network.Network(model, tokenizer), network.log_probabilities
        self._tokens = Tokens(tokenizer, self._network.seq2seq, self._network.end_ids)
        self._cache = ScoreCache(identity, cache_size, cache_dir or os.environ.get("HEARSAY_LM_CACHE"))
        self._lock = threading.RLock()  # JAX may call back from several threads

    def __repr__(self) -> str:
        return f"LanguageModel({self.name!r})"

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token id."""
        return self._tokens.vocabulary

    def score(
        self,
        prompts: Prompt | Sequence[Prompt],
        continuations: str | Sequence[str],
        temperature: float = 1.0,
        *,
        complete: bool = False,
    ) -> np.ndarray:
        """log P(continuation | prompt), broadcast as in NumPy. If `complete`, the text ends there."""
        pairs = np.broadcast(np.array(prompts, object), np.array(continuations, object))
        rows = [(prompt, text, temperature, complete, None, None) for prompt, text in pairs]
        return self._score_texts(rows).reshape(pairs.shape)

    def score_answers(
        self, prompts: Prompt | Sequence[Prompt], answers: Sequence[str], temperature: float = 1.0
    ) -> np.ndarray:
        """Log probabilities over a closed set of answers, normalised along a new last axis."""
        if isinstance(answers, str) or not answers or len(set(answers)) < len(answers) or not all(answers):
            raise InputError("answers must be a list of different texts, none of them empty")
        scores = self.score(np.array(prompts, object)[..., None], answers, temperature)  # type: ignore[arg-type]
        return scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True)

    def next_token(self, prompt: Prompt, temperature: float = 1.0) -> np.ndarray:
        """The log probability of each token id."""
        return self._next_tokens([(prompt, (), temperature)])[0]

    def sample(
        self,
        prompt: Prompt,
        seed: int,
        temperature: float = 1.0,
        *,
        max_tokens: int = 64,
        stop: str | None = None,
    ) -> str:
        """A continuation. It ends at the model's end token, at `stop`, or after `max_tokens`."""
        with self._lock:
            tokens, ending = self._draw(np.random.default_rng(seed), prompt, temperature, max_tokens, stop)
            tokens += () if ending is None or ending in self._tokens.end_ids else (ending,)
            text = self._tokens.decode(tokens, self._tokens.context(prompt))
        return text.partition(stop)[0] if stop else text

    def neighbours(self, word: str, count: int) -> list[str]:
        """The tokens nearest to a one-token `word` in the input embedding, itself first."""
        _, tokens = self._tokens.pair("a", word)
        if len(tokens) != 1:
            raise InputError(f"{word!r} is not one token of {self.name}")
        table = self._network.model.get_input_embeddings().weight.detach()[: len(self.vocabulary)].float()
        return [self.vocabulary[i] for i in (table - table[tokens[0]]).norm(dim=1).argsort()[:count].tolist()]

    def text(
        self,
        prompt: Prompt | Callable[..., Prompt],
        *values: Any,
        temperature: float = 1.0,
        max_tokens: int | None = None,
        stop: str | None = None,
        complete: bool = True,
        indexing: Sequence[str] | None = None,
    ) -> "Distribution":
        """A site whose value is a text, which ends as in `sample`; at `max_tokens` it ends with certainty.

        `prompt` may be a function, which gets the `values` as NumPy arrays, also in compiled code. With
        `complete=False` the site only observes how the text begins. Compiled code can observe text, not draw
        it. With `indexing`, what is observed is an index into those texts: it can be an array in a `Scan`,
        and another text needs no new compilation.
        """
        texts = None if indexing is None else tuple(indexing)
        return self._sites.text(prompt, values, (temperature, texts, complete, max_tokens, stop))

    def choice(
        self,
        prompt: Prompt | Callable[..., Prompt],
        *values: Any,
        answers: Sequence[str],
        temperature: float = 1.0,
    ) -> "Distribution":
        """A site whose value is the index of one of the `answers`."""
        return self._sites.choice(prompt, values, answers, temperature)

    def token(
        self, prompt: Prompt | Callable[..., Prompt], *values: Any, after: Any = (), temperature: float = 1.0
    ) -> "Distribution":
        """A site whose value is the id that follows the prompt and the ids `after`, where -1 is padding."""
        return self._sites.token(prompt, values, after, temperature)

    @cached_property
    def _sites(self) -> "Sites":
        from ppl.lm.sites import Sites  # JAX is slow to import, and plain scoring does without it

        return Sites(self)

    def _score_texts(self, rows: Sequence[tuple[Any, ...]]) -> np.ndarray:
        with self._lock:
            distinct = {row: self._request(*row) for row in dict.fromkeys(rows)}
            possible = [request for request in distinct.values() if request]
            scores = dict(zip(possible, self._cache.scores(possible, self._compute), strict=True))
        return np.array([scores[request] if (request := distinct[row]) else -np.inf for row in rows], float)

    def _request(
        self,
        prompt: Prompt,
        text: str,
        temperature: float,
        complete: bool,
        max_tokens: int | None,
        stop: str | None,
    ) -> _Request | None:
        """What to ask the network, or None for a text that cannot be produced."""
        if not isinstance(prompt, Prompt) or not isinstance(text, str):
            raise InputError(f"a language model needs texts, not {prompt!r} and {text!r}")
        context, tokens = self._tokens.pair(prompt, text)
        self._network.check_length(context, len(tokens))
        stops = self._tokens.stops(stop)
        if (max_tokens is not None and len(tokens) > max_tokens) or not set(stops).isdisjoint(tokens):
            return None
        ends = complete and len(tokens) != max_tokens
        return _Request(context, tokens, _checked(temperature), stops if ends else ())

    def _compute(self, requests: list[_Request]) -> list[float]:
        scores = [0.0] * len(requests)
        asked = [i for i, request in enumerate(requests) if request.tokens or request.stops]
        queries = [
            (r.prompt, r.tokens if r.stops else r.tokens[:-1], len(r.tokens) + bool(r.stops))
            for r in map(requests.__getitem__, asked)
        ]
        for index, logits in self._network.logits(queries) if queries else ():
            _, tokens, temperature, stops = requests[asked[index]]
            table = self._normalise(logits, temperature)
            ending = np.logaddexp.reduce(table[-1, list(stops)]) if stops else 0.0
            scores[asked[index]] = float(table[range(len(tokens)), list(tokens)].sum() + ending)
        return scores

    def _next_tokens(self, rows: Sequence[tuple[Prompt, Ids, float]]) -> np.ndarray:
        table = np.empty((len(rows), self._network.vocabulary_size))
        with self._lock:
            queries = [(self._tokens.context(prompt), after, 1) for prompt, after, _ in rows]
            for index, logits in self._network.logits(queries):
                table[index] = self._normalise(logits, _checked(rows[index][2]))[0]
        return table

    def _draw(
        self, rng: np.random.Generator, prompt: Prompt, temperature: float, max_tokens: int, stop: str | None
    ) -> tuple[Ids, int | None]:
        """The tokens of a continuation, and the one that stopped it."""
        context, stops = self._tokens.context(prompt), self._tokens.stops(stop)
        self._network.check_length(context, max_tokens)
        continuation, tokens = self._network.continuation(context), tuple[int, ...]()
        while len(tokens) < max_tokens:
            chances = np.exp(self._normalise(continuation(tokens), _checked(temperature))[0])
            token = int(rng.choice(len(chances), p=chances))
            if token in stops:
                return tokens, token
            tokens += (token,)
        return tokens, None

    def _draw_scorable(
        self, rng: np.random.Generator, prompt: Prompt, temperature: float, max_tokens: int, stop: str | None
    ) -> str:
        """A text in proportion to its score, which counts the tokenizer's own spelling and no other."""
        with self._lock:
            for _ in range(_MAX_REDRAWS):
                tokens, _ = self._draw(rng, prompt, temperature, max_tokens, stop)
                text = self._tokens.decode(tokens, self._tokens.context(prompt))
                if self._tokens.pair(prompt, text)[1] == tokens:
                    return text
        raise InputError(f"{self.name} keeps drawing tokens that spell no text; lower the temperature")


def _checked(temperature: float) -> float:
    if not 0 < temperature < np.inf:
        raise InputError(f"the temperature must be a positive number, not {temperature}")
    return float(temperature)
