"""A language model: its scores and samples, and the distributions that models use as sites."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl.errors import InputError
from ppl.lm.backend import Backend, Brancher, Request, check_length
from ppl.lm.cache import ScoreCache
from ppl.lm.tokens import Ids, Prompt, Tokens

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

    from ppl.lm.sites import Sites
    from ppl.lm.spelling import Speller

_MAX_REDRAWS = 100


class LanguageModel:
    """A causal or seq2seq model of transformers, by hub name or folder.

    With `server`, the address of a llama.cpp or vLLM that runs it, the name only gives the tokenizer.
    Otherwise `device_map` and `dtype` go to `from_pretrained`; both default to "auto" where there is an accelerator,
    and `dtype` to float32 elsewhere. The latest `cache_size` scores stay in memory. All are kept on disk if
    `cache_dir`, or else the variable HEARSAY_LM_CACHE, names a folder. A temperature divides every token's
    logits.
    """

    def __init__(
        self,
        name: str | Path,
        *,
        server: str | None = None,
        revision: str | None = None,
        device_map: Any = None,
        dtype: str | None = None,
        cache_size: int = 100_000,
        cache_dir: str | Path | None = None,
    ) -> None:
        self.name, self.server = str(name), server
        with _needing_extra():
            self._tokens, self._backend, version = (
                _serve(self.name, revision, server, device_map or dtype)
                if server
                else _load(self.name, revision, device_map, dtype)
            )
        self.version = version  # changes whenever its scores could
        self._cache = ScoreCache(version, cache_size, cache_dir or os.environ.get("HEARSAY_LM_CACHE"))
        self._lock = threading.RLock()  # JAX may call back from several threads

    def __repr__(self) -> str:
        return f"LanguageModel({self.name!r})"

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token id."""
        return self._tokens.vocabulary

    @property
    def token_bytes(self) -> list[bytes]:
        """The bytes of each token id, which may be part of a character. A control token has none."""
        return self._tokens.spellings

    @property
    def end_tokens(self) -> Ids:
        """The ids that end a text."""
        return self._tokens.end_ids

    def encode(self, text: str, after: Prompt = "") -> Ids:
        """The ids that a score counts for this text, after that prompt."""
        with self._lock:
            return self._tokens.pair(after, text)[1]

    def decode(self, ids: Sequence[int], after: Prompt = "") -> str:
        """The text of some ids, after that prompt."""
        if not all(0 <= token < self._backend.vocabulary_size for token in ids):
            raise InputError(f"a token id must be from 0 to {self._backend.vocabulary_size - 1:,}")
        with self._lock:
            return self._tokens.read(after, tuple(map(int, ids)))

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
            if text_after := getattr(self._backend, "text_after", None):  # a server that deals only in texts
                text = text_after(seed, self._tokens.context(prompt), _checked(temperature), max_tokens, stop)
            else:
                tokens, ending = self._draw(
                    np.random.default_rng(seed), prompt, temperature, max_tokens, stop
                )
                text = self.decode(tokens + tuple(t for t in ending if t not in self.end_tokens), prompt)
        return text.partition(stop)[0] if stop else text

    def neighbours(self, word: str, count: int) -> list[str]:
        """The tokens nearest to a one-token `word` in the input embedding, itself first."""
        _, tokens = self._tokens.pair("a", word)
        if len(tokens) != 1:
            raise InputError(f"{word!r} is not one token of {self.name}")
        if not hasattr(self._backend, "model"):
            raise InputError("neighbours needs the model's embeddings, which a server does not give")
        table = self._backend.model.get_input_embeddings().weight.detach()[: len(self.vocabulary)].float()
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
            scores: dict[Any, float] = {}
            size = self._backend.at_once
            for start in range(0, len(possible), size):  # so that a server that dies loses only the last few
                part = possible[start : start + size]
                scores.update(zip(part, self._cache.scores(part, self._backend.scores), strict=True))
        return np.array([scores[request] if (request := distinct[row]) else -np.inf for row in rows], float)

    def _request(
        self,
        prompt: Prompt,
        text: str,
        temperature: float,
        complete: bool,
        max_tokens: int | None,
        stop: str | None,
    ) -> Request | None:
        """What to ask the network, or None for a text that cannot be produced."""
        if not isinstance(prompt, Prompt) or not isinstance(text, str):
            raise InputError(f"a language model needs texts, not {prompt!r} and {text!r}")
        context, tokens = self._tokens.pair(prompt, text)
        check_length(self._backend, context, len(tokens))
        stops = self._tokens.stops(stop)
        if (max_tokens is not None and len(tokens) > max_tokens) or not set(stops).isdisjoint(tokens):
            return None
        ends = complete and len(tokens) != max_tokens
        return Request(context, tokens, _checked(temperature), stops if ends else ())

    def _guided(self, prompt: Prompt, constraint: Any, stop: str | None = None) -> tuple["Speller", Brancher]:
        """What steering needs: the tokens that may follow, and their odds."""
        with _needing_extra():
            from ppl.lm.spelling import Speller

        branch = self._backend.brancher(self._tokens.pair(prompt, "")[0])

        def locked(rows: Sequence[Ids], wanted: Sequence[np.ndarray]) -> list[np.ndarray]:
            with self._lock:
                return branch(rows, wanted)

        return Speller(self._tokens, prompt, constraint, stop), locked

    def _next_tokens(self, rows: Sequence[tuple[Prompt, Ids, float]]) -> np.ndarray:
        with self._lock:
            return self._backend.next_tokens(
                [(self._tokens.context(p), after, _checked(t)) for p, after, t in rows]
            )

    def _draw(
        self, rng: np.random.Generator, prompt: Prompt, temperature: float, max_tokens: int, stop: str | None
    ) -> tuple[Ids, Ids]:
        """The tokens of a continuation, and the one that stopped it, if any."""
        context, stops = self._tokens.context(prompt), self._tokens.stops(stop)
        check_length(self._backend, context, max_tokens)
        tokens = self._backend.draw(rng, context, _checked(temperature), max_tokens, stops)
        return (tokens[:-1], tokens[-1:]) if tokens and tokens[-1] in stops else (tokens, ())

    def _draw_scorable(
        self, rng: np.random.Generator, prompt: Prompt, temperature: float, max_tokens: int, stop: str | None
    ) -> str:
        """A text in proportion to its score, which counts the tokenizer's own spelling and no other."""
        with self._lock:
            for _ in range(_MAX_REDRAWS):
                tokens, _ = self._draw(rng, prompt, temperature, max_tokens, stop)
                text = self.decode(tokens, prompt)
                if self._tokens.pair(prompt, text)[1] == tokens:
                    return text
        raise InputError(f"{self.name} keeps drawing tokens that spell no text; lower the temperature")


@contextlib.contextmanager
def _needing_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"language models need the `lm` extra ({error.name} is missing): pip install 'hearsay-ppl[lm]'"
        ) from None


def _load(name: str, revision: str | None, device_map: Any, dtype: str | None) -> tuple[Tokens, Backend, str]:
    from ppl.lm import loading, network

    config, tokenizer, end_ids, window = loading.load_outline(name, revision)
    dtype = loading.real_dtype(name, revision, dtype)
    model = loading.load_weights(name, revision, config.is_encoder_decoder, device_map, dtype)
    tokens = Tokens(tokenizer, config.is_encoder_decoder, end_ids)
    return tokens, network.Network(model, window), version_of(name, dtype, revision=revision)


def _serve(name: str, revision: str | None, server: str, placed: Any) -> tuple[Tokens, Backend, str]:
    from ppl.lm import loading, servers

    if placed:
        raise InputError("a served model has the server's dtype and devices, so it takes neither here")
    config, tokenizer, end_ids, window = loading.load_outline(name, revision, cached_first=True)
    if config.is_encoder_decoder:
        raise InputError(f"{name} is a seq2seq model, and only causal ones can be served")
    tokens = Tokens(tokenizer, False, end_ids)
    served = servers.connect(server, name, tokens, config.get_text_config().vocab_size, window)
    return tokens, served, served.version


def version_of(
    name: str, dtype: str | None = None, server: str | None = None, revision: str | None = None
) -> str:
    """The `version` that such a model would have, without loading its weights."""
    with _needing_extra():
        from ppl.lm import loading

        if server:
            return _serve(name, revision, server, dtype)[2]
        return f"{loading.version_of(name, revision)} {loading.real_dtype(name, revision, dtype)}"


def _checked(temperature: float) -> float:
    if not 0 < temperature < np.inf:
        raise InputError(f"the temperature must be a positive number, not {temperature}")
    return float(temperature)
