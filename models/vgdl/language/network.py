"""The listener's network: a two-way GRU over a sentence, read out at each colour and each pair of colours.

It is written for any array module, so that JAX trains it and NumPy alone runs it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .claims import BINARY, GENERAL, UNARY
from .words import MENTION, Words

PADDING, UNKNOWN_ID = 0, 1
EMBEDDING, STATE, HIDDEN, REACH = 48, 64, 48, 4

Weights = dict[str, Any]


class Batch(NamedTuple):
    words: Any  # [sentence, word]
    places: Any  # [sentence, mention]: where each colour is named


class Logits(NamedTuple):
    general: Any  # [sentence, predicate]
    unary: Any  # [sentence, mention, predicate]
    binary: Any  # [sentence, mention, mention, predicate]


def initial_weights(vocabulary_size: int, rng: np.random.Generator) -> Weights:
    matrices = {
        "input": (2, EMBEDDING, 3 * STATE),
        "recurrent": (2, STATE, 3 * STATE),
        "general": (2 * STATE, len(GENERAL)),
        "mention": (2 * STATE, 4 * HIDDEN),
        "unary": (2 * HIDDEN, len(UNARY)),
        "binary": (HIDDEN, len(BINARY)),
    }
    weights = {name: rng.normal(size=shape) / shape[-2] ** 0.5 for name, shape in matrices.items()}
    weights |= {f"{name}_bias": np.full(matrices[name][-1], -3.0) for name in Logits._fields}
    weights["embedding"] = 0.3 * rng.normal(size=(vocabulary_size, EMBEDDING))
    weights["input_bias"] = np.tile(np.repeat([0.0, 1.0, 0.0], STATE), (2, 1, 1))
    weights["offset"] = np.zeros((2 * REACH + 1, HIDDEN))
    return {name: array.astype(np.float32) for name, array in weights.items()}


def encode(sentences: Sequence[Words], ids: dict[str, int], length: int = 0, mentions: int = 0) -> Batch:
    length = length or max(len(sentence.stems) for sentence in sentences)
    mentions = mentions or max(1, *(len(sentence.names) for sentence in sentences))
    batch = Batch(*(np.zeros((len(sentences), width), np.int32) for width in (length, mentions)))
    for row, (_, stems, names) in enumerate(sentences):
        batch.words[row, : len(stems)] = [ids.get(stem, UNKNOWN_ID) for stem in stems]
        batch.places[row, : len(names)] = [place for place, stem in enumerate(stems) if stem == MENTION]
    return batch


def _loop(step: Callable[..., Any], state: Any, inputs: Any) -> tuple[Any, Any]:
    states = []
    for row in zip(*inputs, strict=True):
        state, _ = step(state, row)
        states.append(state)
    return state, np.stack(states)


def forward(weights: Weights, batch: Batch, xp: Any = np, scan: Callable[..., Any] = _loop) -> Logits:
    words = xp.stack([batch.words.T, batch.words.T[::-1]])  # [direction, word, sentence]
    inputs = weights["embedding"][words].reshape(2, -1, EMBEDDING) @ weights["input"] + weights["input_bias"]
    inputs = inputs.reshape(*words.shape, -1).swapaxes(0, 1)

    def step(state: Any, row: Any) -> tuple[Any, Any]:
        given, real = row
        recalled = state @ weights["recurrent"]
        gates = 0.5 + 0.5 * xp.tanh(0.5 * (given[..., : 2 * STATE] + recalled[..., : 2 * STATE]))
        fresh = xp.tanh(given[..., 2 * STATE :] + gates[..., :STATE] * recalled[..., 2 * STATE :])
        state = state + real * (1 - gates[..., STATE:]) * (fresh - state)
        return state, state

    start = xp.zeros((2, len(batch.words), STATE), xp.float32)
    _, states = scan(step, start, (inputs, (words != PADDING).swapaxes(0, 1)[..., None]))
    states = xp.concatenate([states[:, 0], states[::-1, 1]], -1).swapaxes(0, 1)
    general = xp.where((batch.words != PADDING)[..., None], states @ weights["general"], -30).max(1)
    named = states[xp.arange(len(states))[:, None], batch.places] @ weights["mention"]
    order = np.arange(batch.places.shape[1])
    offset = weights["offset"][np.clip(order - order[:, None], -REACH, REACH) + REACH]
    pairs = named[:, :, None, :HIDDEN] + named[:, None, :, HIDDEN : 2 * HIDDEN] + offset
    return Logits(
        general + weights["general_bias"],
        xp.maximum(named[..., 2 * HIDDEN :], 0) @ weights["unary"] + weights["unary_bias"],
        xp.maximum(pairs, 0) @ weights["binary"] + weights["binary_bias"],
    )
