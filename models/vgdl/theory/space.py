"""The space of theories, and the prior over it. Both are read from the catalogue.

A theory is three integer arrays. Each entry is the index of a categorical choice, and index 0 is always the
plainest value: an Immovable, speed 1, no rule, no reward. Colours are numbered as they first appear.
"""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.errors import InputError

from ..engine.traits import ClassTraits, EffectTraits, class_traits, effect_traits
from ..native.scalar import Scalar, at
from ..rules import parameters
from ..rules.catalogue import Vocabulary
from ..rules.effects import NOTHING
from ..rules.parameters import REWARDS, STEPS, WIDTH, Form, mixture
from ..rules.records import Effect, SpriteClass

RULES_PER_PAIR = 2
MOST_CHOICES = 32  # of a class or an effect, so that a claim can name any set of them in one word


class Field(IntEnum):
    """What a theory says about one colour. Fields that its class does not use have no effect."""

    CLASS = 0
    AVATAR_CLASS = 1  # used instead of CLASS if the keys control this colour
    SPEED = 2
    COOLDOWN = 3
    ORIENTATION = 4
    STYPE = 5
    PROB = 6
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


class Theory(NamedTuple):
    colors: Any  # [colour, Field]
    rules: Any  # [actor, partner, RULES_PER_PAIR, Part]; the last partner is the edge of the board
    clock: Any  # [Clock]


class Prior(NamedTuple):
    """The probabilities of each entry's values. They are the same for every colour, and for every pair."""

    color: Any  # [Field, value]
    pair: Any  # [RULES_PER_PAIR, Part, value]
    clock: Any  # [Clock, value]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class KnownColors:
    """What has been seen of each colour, whatever the theory."""

    seen: Any  # the first so many
    controlled: Any
    slot: Any  # the order in which the avatar first held this colour, or -1
    met: Any  # [actor, partner]: whether the two have been close enough to touch; the edge comes last
    vocabulary: Vocabulary = dataclasses.field(metadata={"static": True})

    @property
    def capacity(self) -> int:
        return len(self.seen)


def shapes_of(capacity: int) -> Theory:
    return Theory((capacity, len(Field)), (capacity, capacity + 1, RULES_PER_PAIR, len(Part)), (len(Clock),))


def starts_of(capacity: int) -> list[int]:
    """An entry's *address* is its place in the three arrays laid end to end. These are where each begins."""
    return np.cumsum([0, *map(math.prod, shapes_of(capacity))]).tolist()


def entry_at(tables: Theory, address: Scalar, *column: Scalar) -> Scalar:
    """From a theory, or from arrays with a further axis."""
    starts, value = starts_of(len(tables.colors)), jnp.zeros((), tables.colors.dtype)
    for table, start, stop in zip(tables, starts, starts[1:], strict=False):
        rows = table.reshape(stop - start, *table.shape[table.ndim - len(column) :])
        value = jnp.where(address >= start, at(rows, address - start, *column), value)
    return value


class Option(NamedTuple):
    """What a rule's EFFECT can be."""

    effect: Effect
    amount: int
    traits: EffectTraits


class Space:
    """What the indices in a theory stand for."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        def options(effect: Effect) -> list[Option]:
            amounts = parameter.values if (parameter := effect.parameter(Form.INTEGER)) else (0,)
            return [
                Option(effect, amount, effect_traits(vocabulary, effect.name, amount)) for amount in amounts
            ]

        self.vocabulary = vocabulary
        self.classes = [cls for cls in vocabulary.classes.values() if cls.weight and not cls.keys]
        self.avatars = [cls for cls in vocabulary.classes.values() if cls.weight and cls.keys]
        effects = [
            effect for effect in vocabulary.effects.values() if effect.weight or effect.name == NOTHING.name
        ]
        self.options = [option for effect in effects for option in options(effect)]
        if max(len(self.classes), len(self.avatars), len(self.options)) > MOST_CHOICES:
            raise InputError(f"a learner can choose among {MOST_CHOICES} classes and as many effects at most")

    def traits(self, cls: SpriteClass) -> ClassTraits:
        return class_traits(self.vocabulary, cls.name)

    def classes_that(self, test: Callable[[ClassTraits], Any]) -> tuple[int, ...]:
        return tuple(index for index, cls in enumerate(self.classes) if test(self.traits(cls)))

    def options_that(self, test: Callable[[EffectTraits], Any]) -> tuple[int, ...]:
        return tuple(index for index, option in enumerate(self.options) if test(option.traits))

    @functools.cached_property
    def portals(self) -> tuple[int, ...]:
        names = {option.effect.partner_class for option in self.options if option.traits.teleports}
        return tuple(index for index, cls in enumerate(self.classes) if cls.name in names)

    def index(self, name: str) -> int:
        """Of a class among those of its sort, or of an effect's first option."""
        tables = self.classes, self.avatars, [option.effect for option in self.options]
        return next(index for table in tables for index, record in enumerate(table) if record.name == name)


space_of = functools.cache(Space)


def paper_prior(space: Space, capacity: int) -> Prior:
    """As in the paper, a pair interacts with probability 0.25, and a colour ends the game with 0.1."""
    index, width = np.arange(WIDTH), max(capacity, len(space.options), len(REWARDS))

    def listed(*weights: float, width: int = WIDTH) -> np.ndarray:
        return mixture((weights, 1), width=width)

    dialect = space.vocabulary.dialect
    color = {
        Field.CLASS: listed(*(cls.weight for cls in space.classes)),
        Field.AVATAR_CLASS: listed(*(cls.weight for cls in space.avatars)),
        Field.SPEED: listed(*parameters.SPEED.weights * (STEPS * dialect.pixels % 100 == 0)),
        Field.STYPE: listed(*[1] * capacity),
        Field.WIN: listed(0.9, 0.095, 0.005),
        Field.LOSS: listed(0.9, 0.03, 0.07),
    }
    amounts = Counter(option.effect for option in space.options)
    effects = [option.effect.weight / amounts[option.effect] for option in space.options]
    pair = [
        [
            mixture(([1], 1 - interacts), (effects, interacts), width=width),
            listed(*[1] * capacity, width=width),
            parameters.SCORE.weights[:width],
        ]
        for interacts in (0.25, 0.02)
    ]
    clock = [
        listed(0.6, 0.2, 0.2),
        listed(*1 / (index + 4)),
        mixture(([1], 0.7), (index[:100] % 10 == 0, 0.25), (np.ones(100), 0.05)),
        listed(1, 1),
    ]
    colors = [color[field] if field in color else getattr(parameters, field.name).weights for field in Field]
    return Prior(*(np.array(table, np.float32) for table in (colors, pair, clock)))
