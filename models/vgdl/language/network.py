"""The listener's network: two layers of two-way GRUs over a passage, read out at each colour, pair of colours and stop.

It is written for any array module, so that JAX trains it and NumPy alone runs it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .claims import BINARY, GENERAL, UNARY
from .words import MENTION, Words

PADDING, UNKNOWN_ID = 0, 1
EMBEDDING, STATE, HIDDEN, REACH = 48, 64, 64, 4
LAYERS = EMBEDDING, 2 * STATE  # the width of the input to each
_GATES = "reset", "update", "fresh"
LINKS = WRAPS, LEANS = range(2)  # what a stop may do besides ending a passage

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
        "general": (2 * STATE, len(GENERAL)),
        "mention": (2 * STATE, 4 * HIDDEN),
        "unary": (2 * HIDDEN, len(UNARY)),
        "binary": (HIDDEN, len(BINARY)),
        "stop": (2 * STATE, HIDDEN),
        "link": (HIDDEN, len(LINKS) + 1),
    }
    # One matrix for each gate: on a CPU, XLA runs these twice as fast as slices of a larger one.
    gates = [(f"{gate}{n}{way}", width) for n, width in enumerate(LAYERS) for way in "fb" for gate in _GATES]
    matrices |= {f"{gate}_input": (width, STATE) for gate, width in gates}
    matrices |= {f"{gate}_state": (STATE, STATE) for gate, _ in gates}
    weights = {name: rng.normal(size=shape) / shape[-2] ** 0.5 for name, shape in matrices.items()}
    weights |= {f"{name}_bias": np.full(matrices[name][-1], -3.0) for name in Logits._fields}
    weights["embedding"] = 0.3 * rng.normal(size=(vocabulary_size, EMBEDDING))
    weights |= {f"{gate}_bias": np.full(STATE, -1.0 * gate.startswith("update")) for gate, _ in gates}
    weights["mention_bias"], weights["stop_bias"] = np.zeros(4 * HIDDEN), np.zeros(HIDDEN)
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


def states_of(weights: Weights, batch: Batch, xp: Any = np, scan: Callable[..., Any] = _loop) -> Any:
    """[sentence, word, feature]: each word in the light of those before and after it."""
    states, real = weights["embedding"][batch.words.T], (batch.words.T != PADDING)[..., None]
    for n in range(len(LAYERS)):
        forwards = _gru(weights, f"{n}f", states, real, xp, scan)
        backwards = _gru(weights, f"{n}b", states[::-1], real[::-1], xp, scan)[::-1]
        states = xp.concatenate([forwards, backwards], -1) + (states if n else 0)
    return states.swapaxes(0, 1)


def _gru(weights: Weights, name: str, inputs: Any, real: Any, xp: Any, scan: Callable[..., Any]) -> Any:
    given = [inputs @ weights[f"{gate}{name}_input"] + weights[f"{gate}{name}_bias"] for gate in _GATES]
    to_reset, to_update, to_fresh = (weights[f"{gate}{name}_state"] for gate in _GATES)

    def step(state: Any, row: Any) -> tuple[Any, Any]:
        reset, update, fresh, real = row
        reset = 0.5 + 0.5 * xp.tanh(0.5 * (reset + state @ to_reset))
        update = 0.5 + 0.5 * xp.tanh(0.5 * (update + state @ to_update))
        state = state + real * update * (xp.tanh(fresh + reset * (state @ to_fresh)) - state)
        return state, state

    return scan(step, xp.zeros((inputs.shape[1], STATE), xp.float32), (*given, real))[1]


def link_logits(weights: Weights, states: Any, xp: Any = np) -> Any:
    """For the states at stops: whether a line only wraps there, what follows leans on what went before, or neither."""
    return xp.maximum(states @ weights["stop"] + weights["stop_bias"], 0) @ weights["link"]


def claim_logits(weights: Weights, batch: Batch, states: Any, xp: Any = np) -> Logits:
    general = xp.where((batch.words != PADDING)[..., None], states @ weights["general"], -30).max(1)
    named = (
        states[xp.arange(len(states))[:, None], batch.places] @ weights["mention"] + weights["mention_bias"]
    )
    order = np.arange(batch.places.shape[1])
    offset = weights["offset"][np.clip(order - order[:, None], -REACH, REACH) + REACH]
    pairs = named[:, :, None, :HIDDEN] + named[:, None, :, HIDDEN : 2 * HIDDEN] + offset
    return Logits(
        general + weights["general_bias"],
        xp.maximum(named[..., 2 * HIDDEN :], 0) @ weights["unary"] + weights["unary_bias"],
        xp.maximum(pairs, 0) @ weights["binary"] + weights["binary_bias"],
    )
