"""The space of theories, and the prior over it.

A theory is three integer arrays. Each entry is the index of a categorical choice, and index 0 is always the
plainest value: an Immovable, speed 1, no rule, no reward. Colours are numbered as they first appear.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..syntax.game import Class, Effect

WIDTH = 128  # the most values that a field of a colour or of the clock can take
RULES_PER_PAIR = 2


class Field(IntEnum):
    """What a theory says about one colour. Fields that its class does not use have no effect."""

    CLASS = 0
    AVATAR_CLASS = 1  # used instead of CLASS if the keys control this colour
    SPEED = 2
    COOLDOWN = 3
    ORIENTATION = 4
    STYPE = 5
    RATE = 6
    TOTAL = 7
    LIMIT = 8
    SINGLETON = 9
    FLEEING = 10
    WIN = 11
    LOSS = 12


class Part(IntEnum):
    """What a theory says in one rule."""

    EFFECT = 0
    TARGET = 1
    REWARD = 2


class Clock(IntEnum):
    """The time limit is `100 * HUNDREDS + UNITS` frames."""

    OUTCOME = 0
    HUNDREDS = 1
    UNITS = 2
    WIN_FIRST = 3  # whether a win beats a loss in the same frame


NEVER, JOINTLY, ALONE = range(3)  # WIN and LOSS: whether a colour running out ends the game, and with others
UNTIMED, TIME_WINS, TIME_LOSES = range(3)


def _padded(values: list[Any]) -> np.ndarray:
    return np.array(values + values[-1:] * (WIDTH - len(values)))


STEPS = _padded([100, *range(1, 100), *range(110, 301, 10), *range(350, 701, 50)])
COOLDOWNS = _padded([*range(1, 101), *range(110, 381, 10)])
_RATES = [1, 0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.18, 0.2]
_RATES += [0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
RATES = _padded(_RATES)
ORIENTATIONS = np.array([3, 0, 1, 2])  # RIGHT is the default
REWARDS = np.array([0, 1, -1, 2, -2, 3, -3, 4, 5, -5, 10, -10, 20, 50, 100, -100])
# TOTAL and LIMIT are their own index, with 0 for none.


class Theory(NamedTuple):
    colors: Any  # [colour, Field]
    rules: Any  # [actor, partner, RULES_PER_PAIR, Part]; the last partner is the edge of the board
    clock: Any  # [Clock]


class Prior(NamedTuple):
    """The probabilities of each entry's values. They are the same for every colour, and for every pair."""

    color: Any  # [Field, WIDTH]
    pair: Any  # [RULES_PER_PAIR, Part, capacity]
    clock: Any  # [Clock, WIDTH]


def _row(width: int, *groups: tuple[Any, float]) -> np.ndarray:
    """Share each group's probability among its values, in proportion to their weights."""
    row = np.zeros(width)
    for weights, probability in groups:
        weights = np.pad(np.asarray(weights, float), (0, width - len(weights)))
        row += probability * weights / weights.sum()
    return row


def paper_prior(capacity: int) -> Prior:
    """Classes are uniform, a pair interacts with probability 0.25, and a colour ends the game with 0.1.

    Those are the paper's. It gives no priors on numbers; here round and small ones are the likelier.
    """
    index = np.arange(WIDTH)
    first, small = index == 0, (index > 0) / np.maximum(index, 4)

    def listed(*weights: float, width: int = WIDTH) -> np.ndarray:
        return _row(width, (weights, 1))

    color = {
        Field.CLASS: listed(*[1] * Class.MovingAvatar),
        Field.AVATAR_CLASS: listed(1, 1, 1),
        Field.SPEED: _row(WIDTH, (first, 0.5), ((STEPS % 5 == 0) & (STEPS < 100), 0.4), (~first, 0.1)),
        Field.COOLDOWN: _row(WIDTH, (first, 0.5), (small, 0.5)),
        Field.ORIENTATION: listed(1, 1, 1, 1),
        Field.STYPE: listed(*[1] * capacity),
        Field.RATE: _row(WIDTH, (first, 0.3), (~first[: len(_RATES)], 0.7)),
        Field.TOTAL: _row(WIDTH, (first, 0.5), (small, 0.5)),
        Field.LIMIT: _row(WIDTH, (first, 0.1), (small, 0.9)),
        Field.SINGLETON: listed(0.8, 0.2),
        Field.FLEEING: listed(0.8, 0.2),
        Field.WIN: listed(0.9, 0.095, 0.005),
        Field.LOSS: listed(0.9, 0.03, 0.07),
    }
    effects = np.arange(len(Effect)) > 0
    pair = [
        [
            _row(capacity, ([1], 1 - interacts), (effects, interacts)),
            listed(*[1] * capacity, width=capacity),
            _row(capacity, ([1], 0.8), (abs(REWARDS) == 1, 0.18), (abs(REWARDS) > 1, 0.02)),
        ]
        for interacts in (0.25, 0.02)
    ]
    clock = [
        listed(0.6, 0.2, 0.2),
        _row(WIDTH, (1 / (index + 4), 1)),
        _row(WIDTH, (first, 0.7), (index[:100] % 10 == 0, 0.25), (np.ones(100), 0.05)),
        listed(1, 1),
    ]
    return Prior(*(np.array(table, np.float32) for table in ([color[f] for f in Field], pair, clock)))
