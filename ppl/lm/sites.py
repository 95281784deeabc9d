"""Language-model sites. `Host` gathers the particles' requests into batches, eagerly and in compiled code."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Categorical, Distribution

from ppl.errors import InputError
from ppl.host import Host
from ppl.jax_internals import staging, traced
from ppl.lm.chat import Chat
from ppl.lm.tokens import Prompt


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Constant:
    value: Any


def _pack(prompt: Prompt | Callable[..., Prompt], values: tuple[Any, ...]) -> tuple[Any, ...]:
    """A prompt as a host's argument: text if it is known now, or else a function and its inputs."""
    if callable(prompt) and traced(*jax.tree.leaves(values)):
        return _Constant(prompt), values
    if not callable(prompt) and values:
        raise InputError("values are given for the prompt, so it must be a function of them")
    known = prompt(*jax.tree.map(_concrete, values)) if callable(prompt) else prompt
    if not isinstance(known, Prompt):
        raise InputError(f"a prompt must be a text or a Chat, not {known!r}")
    return (json.dumps(dataclasses.astuple(known) if isinstance(known, Chat) else str(known)),)


def _concrete(leaf: Any) -> Any:
    return leaf if isinstance(leaf, str) else np.asarray(leaf)[()]


def _unpack(packed: tuple[Any, ...], count: int) -> list[Prompt]:
    if isinstance(packed[0], _Constant):

        def row(index: int) -> Any:
            return jax.tree.map(lambda column: column[index], packed[1], is_leaf=_is_texts)

        return [packed[0].value(*row(index)) for index in range(count)]
    return [Chat(*p) if isinstance(p, list) else p for p in map(json.loads, packed[0])]


def _is_texts(node: Any) -> bool:
    return isinstance(node, list) and bool(node) and isinstance(node[0], str)


class Sites:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.texts = Host(self._score_texts)
        self.tokens = Host(self._next_tokens, (model._backend.vocabulary_size,), cache_size=128)
        self.choices: dict[int, Host] = {}

    def text(self, prompt: Any, values: tuple[Any, ...], settings: tuple[Any, ...]) -> Distribution:
        temperature, *ending = settings
        return _Text(self, _pack(prompt, values), jnp.asarray(temperature, float), tuple(ending))

    def choice(
        self, prompt: Any, values: tuple[Any, ...], answers: Sequence[str], temperature: Any
    ) -> Distribution:
        host = self.choices.setdefault(len(answers), Host(self._score_answers, (len(answers),)))
        fixed = _Constant(answers if isinstance(answers, str) else tuple(answers))
        return Categorical(logits=host(_pack(prompt, values), jnp.asarray(temperature, float), fixed))

    def token(self, prompt: Any, values: tuple[Any, ...], after: Any, temperature: Any) -> Distribution:
        after, temperature = jnp.asarray(after, int), jnp.asarray(temperature, float)
        return Categorical(logits=self.tokens(_pack(prompt, values), after, temperature))

    def _score_texts(
        self, texts: Any, packed: Any, temperatures: np.ndarray, ending: _Constant
    ) -> np.ndarray:
        known, *settings = ending.value
        if known is not None:
            if not all(index in range(len(known)) for index in texts):
                raise InputError(f"the site observes an index into {len(known)} texts, not {texts[0]!r}")
            texts = [known[int(index)] for index in texts]
        rows = zip(_unpack(packed, len(texts)), texts, temperatures.tolist(), strict=True)
        return self.model._score_texts([(*row, *settings) for row in rows])

    def _score_answers(self, packed: Any, temperatures: np.ndarray, answers: _Constant) -> np.ndarray:
        prompts = np.array(_unpack(packed, len(temperatures)), object)
        scores = np.empty((len(prompts), len(answers.value)))
        for temperature in np.unique(temperatures):
            rows = np.flatnonzero(temperatures == temperature) if temperature > 0 else slice(None)
            scores[rows] = self.model.score_answers(list(prompts[rows]), answers.value, temperature)
        return scores

    def _next_tokens(self, packed: Any, after: np.ndarray, temperatures: np.ndarray) -> np.ndarray:
        earlier = [tuple(row[row >= 0].tolist()) for row in after]
        return self.model._next_tokens(
            list(zip(_unpack(packed, len(after)), earlier, temperatures, strict=True))
        )


class _Text(Distribution):
    pytree_data_fields = ("packed", "temperature")
    pytree_aux_fields = ("sites", "ending")

    def __init__(
        self, sites: Sites, packed: tuple[Any, ...], temperature: Any, ending: tuple[Any, ...]
    ) -> None:
        self.sites, self.packed, self.temperature, self.ending = sites, packed, temperature, ending
        super().__init__(validate_args=False)

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        return self.sites.texts.given(self.packed, self.temperature, _Constant(self.ending)).log_prob(value)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        known, complete, max_tokens, stop = self.ending
        if staging() or traced(key):
            raise InputError(
                'compiled code cannot draw a text: observe it, use `token`, or pass mode="eager"'
            )
        if sample_shape or known or not complete or max_tokens is None:
            raise InputError(
                "a text is drawn one at a time, and needs max_tokens, complete=True and no indexing"
            )

        def draw(rng: np.random.Generator) -> str:
            (prompt,) = _unpack(([self.packed[0]],), 1)
            return self.sites.model._draw_scorable(rng, prompt, float(self.temperature), max_tokens, stop)

        return Host(self.sites._score_texts, sampler=draw).given().sample(key)
