"""The listener's network: two-way LSTMs over a passage, read out at each colour, pair of colours and stop.

PyTorch trains it, and NumPy alone runs it. The read-outs are written for both.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..claims import BINARY, GENERAL, UNARY
from .words import MENTION, Words

UNKNOWN_ID = 0
EMBEDDING, STATE, LAYERS, HIDDEN, REACH = 64, 96, 2, 64, 4
LINKS = WRAPS, LEANS = range(2)  # what a stop may do besides ending a passage
READ_OUTS = {
    "general": (2 * STATE, len(GENERAL)),
    "mention": (2 * STATE, 4 * HIDDEN),
    "unary": (2 * HIDDEN, len(UNARY)),
    "binary": (HIDDEN, len(BINARY)),
    "stop": (2 * STATE, HIDDEN),
    "link": (HIDDEN, len(LINKS) + 1),
}

Weights = dict[str, Any]


class Batch(NamedTuple):
    """Passages of one length."""

    words: Any  # [passage, word]
    places: Any  # [passage, mention]: where each colour is named


class Logits(NamedTuple):
    general: Any  # [passage, predicate]
    unary: Any  # [passage, mention, predicate]
    binary: Any  # [passage, mention, mention, predicate]


def encode(passages: Sequence[Words], ids: dict[str, int]) -> Batch:
    words = np.array([[ids.get(stem, UNKNOWN_ID) for stem in passage.stems] for passage in passages])
    places = np.zeros((len(passages), max(1, *(len(passage.names) for passage in passages))), int)
    for row, (_, stems, names) in enumerate(passages):
        places[row, : len(names)] = [place for place, stem in enumerate(stems) if stem == MENTION]
    return Batch(words, places)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def states_of(weights: Weights, batch: Batch) -> np.ndarray:
    """[passage, word, feature]: each word in the light of those before and after it."""
    states = weights["embedding"][batch.words.T]
    for n in range(LAYERS):
        forwards = _lstm(weights, f"l{n}", states)
        backwards = _lstm(weights, f"l{n}_reverse", states[::-1])[::-1]
        states = np.concatenate([forwards, backwards], -1)
    return states.swapaxes(0, 1)


def _lstm(weights: Weights, name: str, inputs: np.ndarray) -> np.ndarray:
    """One direction of one layer, with the names and the order of gates of `torch.nn.LSTM`."""
    given = inputs @ weights[f"weight_ih_{name}"].T + weights[f"bias_ih_{name}"] + weights[f"bias_hh_{name}"]
    recurrent, states = weights[f"weight_hh_{name}"].T, []
    state = cell = np.zeros((inputs.shape[1], STATE), np.float32)
    for row in given:
        gates = (row + state @ recurrent).reshape(-1, 4, STATE).swapaxes(0, 1)
        admit, keep, _, show = sigmoid(gates)
        cell = keep * cell + admit * np.tanh(gates[2])
        states.append(state := show * np.tanh(cell))
    return np.stack(states)


def _layer(weights: Weights, name: str, inputs: Any) -> Any:
    return inputs @ weights[name] + weights[f"{name}_bias"]


def link_logits(weights: Weights, states: Any) -> Any:
    """For the states at stops: whether a line only wraps there, what follows leans on what went before, or neither."""
    return _layer(weights, "link", _layer(weights, "stop", states).clip(min=0))


def claim_logits(weights: Weights, batch: Batch, states: Any, xp: Any = np) -> Logits:
    named = _layer(weights, "mention", states[np.arange(len(states))[:, None], batch.places])
    order = np.arange(batch.places.shape[1])
    offset = weights["offset"][np.clip(order - order[:, None], -REACH, REACH) + REACH]
    pairs = named[:, :, None, :HIDDEN] + named[:, None, :, HIDDEN : 2 * HIDDEN] + offset
    return Logits(
        xp.amax(_layer(weights, "general", states), 1),
        _layer(weights, "unary", named[..., 2 * HIDDEN :].clip(min=0)),
        _layer(weights, "binary", pairs.clip(min=0)),
    )
