"""The space of theories, which is read from the catalogue.

A theory is three integer arrays. Each entry is the index of a categorical choice, and index 0 is always the
plainest value: an Immovable, speed 1, no rule, no reward. Colours are numbered as they first appear.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.errors import InputError

from ..engine.traits import ClassTraits, EffectTraits, class_traits, effect_traits
from ..native.scalar import Memory, Scalar, at
from ..rules.catalogue import Vocabulary
from ..rules.effects import NOTHING
from ..rules.parameters import Form
from ..rules.records import Effect, SpriteClass

RULES_PER_PAIR = 2
LAST_CHANGE = 15  # the last level at which a rule can begin or cease to hold
MOST_CHOICES = 32  # of a class or an effect, so that a claim can name any set of them in one word


# What a prior can tell colours apart by.
SORTS = "player", "shot", "edge", "still", "resource", "portal", "spawner", "flier", "wanderer", "chaser"
PLAYER_SORT, SHOT_SORT, EDGE_SORT = range(3)


def sort_of(vocabulary: Vocabulary, cls: SpriteClass) -> int:
    """Of a colour that is no avatar's, and not its shot."""
    traits = class_traits(vocabulary, cls.name)
    tests = {
        "chaser": traits.chases,
        "wanderer": traits.wanders,
        "flier": traits.moves,
        "spawner": traits.spawns,
        "portal": any(effect.partner_class == cls.name for effect in vocabulary.effects.values()),
        "resource": cls.holdable,
    }
    return SORTS.index(next((sort for sort, holds in tests.items() if holds), "still"))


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
    BEAT = 11
    LATE = 12  # it is updated after the spawners, so it may move in the frame of its birth
    AVATAR_COOLDOWN = 13
    WIN = 14
    LOSS = 15
    LEVELS = 16  # those on which WIN and LOSS hold


class Part(IntEnum):
    """What a theory says in one rule."""

    EFFECT = 0
    TARGET = 1
    REWARD = 2
    EXTRA = 3  # how much further from 0 its amount is than its option's
    LEVELS = 4  # those on which it holds
    LATE = 5  # it has its turn after the other rules of its pass


class Clock(IntEnum):
    """The time limit is `100 * HUNDREDS + UNITS` frames."""

    OUTCOME = 0
    HUNDREDS = 1
    UNITS = 2
    WIN_FIRST = 3  # whether a win beats a loss in the same frame
    WIN_COUNT = 4  # how many may be left of the colours that end the game jointly
    LOSS_COUNT = 5


NEVER, JOINTLY, ALONE = range(3)  # WIN and LOSS: whether a colour running out ends the game, and with others
UNTIMED, TIME_WINS, TIME_LOSES = range(3)


def holds_on(levels: Any, level: Any) -> Any:
    """A LEVELS entry is 0 for all of them, `2n - 1` for level `n` and later ones, and `2n` for those before."""
    return (levels == 0) | ((level >= (levels + 1) >> 1) == (levels & 1 == 1))


class Theory(NamedTuple):
    colors: Any  # [colour, Field]
    rules: Any  # [actor, partner, RULES_PER_PAIR, Part]; the last partner is the edge of the board
    clock: Any  # [Clock]


class Tables(NamedTuple):
    """The probabilities of each entry's values. They are the same for every colour, and for every pair."""

    color: Any  # [Field, value]
    pair: Any  # [RULES_PER_PAIR, Part, value]
    clock: Any  # [Clock, value]
    # Some entries depend on the sorts of their colours. For those, the tables above have the average.
    contacts: Any  # [actor's sort, partner's sort, value]: the first EFFECT of a pair
    stakes: Any  # [sort, the fields from WIN on, value]
    tied: Any  # whether these differ by sort

    @property
    def plain(self) -> tuple[Any, Any, Any]:
        """One for each part of a theory."""
        return self.color, self.pair, self.clock

    @classmethod
    def independent(cls, color: np.ndarray, pair: np.ndarray, clock: np.ndarray) -> "Tables":
        contacts = np.tile(pair[0, Part.EFFECT], (len(SORTS), len(SORTS), 1))
        return cls(color, pair, clock, contacts, np.tile(color[Field.WIN :], (len(SORTS), 1, 1)), np.False_)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class KnownColors:
    """What has been seen of each colour, whatever the theory."""

    seen: Any  # the first so many
    controlled: Any
    slot: Any  # the order in which the avatar first held this colour, or -1
    met: Any  # [actor, partner]: whether the two have come close, or advice pairs them; the edge is last
    vocabulary: Vocabulary = dataclasses.field(metadata={"static": True})

    @property
    def capacity(self) -> int:
        return len(self.seen)


def shapes_of(capacity: int) -> Theory:
    return Theory((capacity, len(Field)), (capacity, capacity + 1, RULES_PER_PAIR, len(Part)), (len(Clock),))


def plainest(capacity: int) -> Theory:
    return Theory(*(np.zeros(shape, np.int32) for shape in shapes_of(capacity)))


def starts_of(capacity: int) -> list[int]:
    """An entry's *address* is its place in the three arrays laid end to end. These are where each begins."""
    return np.cumsum([0, *map(math.prod, shapes_of(capacity))]).tolist()


def odds_at(tables: Theory, address: Scalar, value: Scalar) -> Scalar:
    """From arrays that give the probabilities of each entry's values."""
    starts, odds = starts_of(len(tables.colors)), jnp.float32(0)
    for table, start, stop in zip(tables, starts, starts[1:], strict=False):
        odds = jnp.where(address >= start, at(table.reshape(stop - start, -1), address - start, value), odds)
    return odds


class Entries:
    """A theory in memory, where scalar code can rewrite it by address."""

    def __init__(self, memory: Memory, capacity: int) -> None:
        self.capacity, self.starts = capacity, starts_of(capacity)
        self.values = memory.exact_column(self.starts[-1])

    def load(self, theory: Theory) -> None:
        for start, array in zip(self.starts, theory, strict=False):
            self.values.memory.write_block(self.values.start + start, array.ravel())

    def of(self, memory: jax.Array) -> Theory:
        """From a finished memory."""
        starts = (self.values.start + start for start in self.starts)
        parts = zip(starts, shapes_of(self.capacity), strict=False)
        return Theory(*(memory[start : start + math.prod(shape)].reshape(shape) for start, shape in parts))

    def color(self, kind: Scalar, field: Scalar) -> Scalar:
        return self.values[kind * len(Field) + field]

    def pair_address(self, actor: Scalar, partner: Scalar) -> Scalar:
        return self.starts[1] + (actor * (self.capacity + 1) + partner) * RULES_PER_PAIR * len(Part)

    def rule(self, actor: Scalar, partner: Scalar, slot: Scalar, part: Part) -> Scalar:
        return self.values[self.pair_address(actor, partner) + slot * len(Part) + part]

    def clock(self, entry: Scalar) -> Scalar:
        return self.values[self.starts[2] + entry]


class Option(NamedTuple):
    """What a rule's EFFECT can be."""

    effect: Effect
    amount: int
    traits: EffectTraits

    @property
    def sense(self) -> int:
        """Which way a rule's EXTRA takes the amount. No holding is less than -1, so no limit is."""
        if not self.effect.parameter(Form.INTEGER) or (self.amount < 0 and self.traits.spares_holder):
            return 0
        return -1 if self.amount < 0 else 1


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
        self.sorts = [sort_of(vocabulary, cls) for cls in self.classes]
        effects = [
            effect for effect in vocabulary.effects.values() if effect.weight or effect.name == NOTHING.name
        ]
        if all(effect.step for effect in effects[1:]):  # a contact may do nothing but pay
            effects.append(dataclasses.replace(effects[0], weight=0.5))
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

    @property
    def resource_class(self) -> SpriteClass:
        return next(cls for cls in self.classes if cls.holdable)

    def index(self, name: str) -> int:
        """Of a class among those of its sort, or of an effect's first option."""
        tables = self.classes, self.avatars, [option.effect for option in self.options]
        return next(index for table in tables for index, record in enumerate(table) if record.name == name)


space_of = functools.cache(Space)
