"""The parameters that classes and effects share: how each is written, and the prior over its values.

Colas et al. give no priors on numbers. Here round and small ones are the likelier.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from .grid import CELL, Direction

WIDTH = 128  # the most values that a theory can give a parameter
UNLIMITED = 1_000_000_000


class Form(Enum):
    COUNT = auto()
    INTEGER = auto()
    POINTS = auto()
    SPEED = auto()
    PROBABILITY = auto()
    FLAG = auto()
    DIRECTION = auto()
    CHILD = auto()  # a type that is created
    TARGET = auto()  # a type that is sought
    RESOURCE = auto()


TYPE_FORMS = (Form.CHILD, Form.TARGET, Form.RESOURCE)


@dataclass(frozen=True, eq=False)
class Parameter:
    key: str  # in a file
    field: str  # of a `SpriteType` or a `Rule`
    form: Form
    entry: str | None = None  # the part of a theory that chooses it, if it is learned
    values: Any = ()  # those that a theory can choose, the plainest first; for a type, any colour
    weights: Any = ()  # the prior over them
    default: int | None = None  # for an amount; an effect's other parameters must be given

    def called(self, key: str) -> "Parameter":
        """The same under another name, for a class that has its own use for it."""
        return replace(self, key=key)


def mixture(*groups: tuple[Any, float], width: int = WIDTH) -> np.ndarray:
    """Share each group's probability among its values, in proportion to their weights."""
    row = np.zeros(width)
    for weights, probability in groups:
        weights = np.pad(np.asarray(weights, float), (0, width - len(weights)))
        row += probability * weights / weights.sum()
    return row


def _padded(values: list[Any]) -> np.ndarray:
    return np.array(values + values[-1:] * (WIDTH - len(values)))


_INDEX = np.arange(WIDTH)
_FIRST, _SMALL = _INDEX == 0, (_INDEX > 0) / np.maximum(_INDEX, 4)
_COUNTS = np.where(_FIRST, UNLIMITED, _INDEX)
_RATES = [1, 0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.18, 0.2]
_RATES += [0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
STEPS = _padded([CELL, *range(1, 100), *range(110, 301, 10), *range(350, 701, 50)])
PERIODS = _padded([*range(1, 101), *range(110, 381, 10)])
RATES = _padded(_RATES)
_ROUND_REWARDS = [15, 20, -20, 25, 30, 50, -50, 100, -100, 500, 1000]
REWARDS = np.array([0, *(sign * size for size in range(1, 11) for sign in (1, -1)), *_ROUND_REWARDS])


def _numeric(key: str, field: str, form: Form, values: Any, *groups: tuple[Any, float]) -> Parameter:
    return Parameter(key, field, form, key.upper(), np.asarray(values), mixture(*groups))


SPEED = _numeric(
    "speed",
    "step",
    Form.SPEED,
    STEPS,
    (_FIRST, 0.5),
    ((STEPS % 5 == 0) & (STEPS < CELL), 0.4),
    (~_FIRST, 0.1),
)
COOLDOWN = _numeric("cooldown", "cooldown", Form.COUNT, PERIODS * ~_FIRST, (_FIRST, 0.5), (_SMALL, 0.5))
AVATAR_COOLDOWN = replace(COOLDOWN, entry="AVATAR_COOLDOWN", weights=mixture((_FIRST, 0.97), (_SMALL, 0.03)))
SPAWN_COOLDOWN = replace(COOLDOWN, key="spawnCooldown", field="spawn_cooldown", values=PERIODS)
BEAT = replace(SPAWN_COOLDOWN, entry="BEAT")  # for a class whose moves have a cooldown of their own
ORIENTATION = _numeric(
    "orientation", "orientation", Form.DIRECTION, np.roll(list(Direction), 1), ([1] * 4, 1)
)
PROB = _numeric("prob", "prob", Form.PROBABILITY, RATES, (_FIRST, 0.3), (~_FIRST[: len(_RATES)], 0.7))
TOTAL = _numeric("total", "total", Form.COUNT, _COUNTS, (_FIRST, 0.5), (_SMALL, 0.5))
LIMIT = _numeric("limit", "limit", Form.COUNT, _COUNTS, (_FIRST, 0.1), (_SMALL, 0.9))
SINGLETON = _numeric("singleton", "singleton", Form.FLAG, (0, 1), ((0.8, 0.2), 1))
FLEEING = _numeric("fleeing", "fleeing", Form.FLAG, (0, 1), ((0.8, 0.2), 1))
CHILD = Parameter("stype", "stype", Form.CHILD, "STYPE")
TARGET = Parameter("stype", "stype", Form.TARGET, "STYPE")
COMMON = SPEED, COOLDOWN, SINGLETON  # a file may give these to any class

PRODUCT = Parameter("stype", "product", Form.CHILD, "TARGET")
RESOURCE = Parameter("resource", "resource", Form.RESOURCE, "TARGET")
SCORE = Parameter(
    "scoreChange",
    "score",
    Form.POINTS,
    "REWARD",
    REWARDS,
    mixture(([1], 0.8), (abs(REWARDS) == 1, 0.14), ((abs(REWARDS) > 1) / np.clip(abs(REWARDS), 1, 10), 0.06)),
    default=0,
)


def amount(key: str, default: int, *learned: int) -> Parameter:
    """An effect's whole number. A theory takes one of the `learned` values, or the default, or goes further from 0."""
    return Parameter(key, "amount", Form.INTEGER, values=learned or (default,), default=default)
