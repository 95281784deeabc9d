"""A game's rules as arrays, so that new rules never need a new compilation."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..rules.catalogue import Vocabulary
from ..rules.parameters import UNLIMITED
from ..syntax.game import (
    EDGE,
    MAX_DECLARATIONS,
    MAX_ENDINGS,
    MAX_RULES,
    MAX_TYPES,
    SCORE_PLACES,
    Ending,
    Game,
    Rule,
    SpriteType,
)
from . import dice

EDGE_KIND = MAX_TYPES
NO_SLOT = NO_LIST = -1
MAX_LISTS = MAX_TYPES + MAX_DECLARATIONS  # a kind's list has its number, and the parents' follow
ONE_POINT = 10**SCORE_PLACES  # a score is a whole number and a fraction of this


class Kinds(NamedTuple):
    """The columns for each type. A type's number is its *kind*."""

    cls: Any
    step: Any
    cooldown: Any
    spawn_cooldown: Any
    orientation: Any
    stype: Any
    targets: Any  # a bit for each kind that `stype` stands for
    spare_targets: Any
    prob: Any  # as a bound on a roll of the dice
    total: Any
    limit: Any
    singleton: Any
    fleeing: Any
    slot: Any  # which of a sprite's holdings counts this kind
    place: Any  # in the order of updates


class Interactions(NamedTuple):
    """The columns for each rule, in file order."""

    actor: Any
    partner: Any
    effect: Any
    product: Any
    resource: Any
    amount: Any
    score: Any
    fraction: Any
    line: Any  # the first rule that was written on the same line
    actor_list: Any  # the lists of sprites that the line names
    partner_list: Any


class Endings(NamedTuple):
    """The columns for each ending, in the order of testing."""

    termination: Any
    kinds: Any  # a bit for each kind counted
    limit: Any
    win: Any
    score: Any
    fraction: Any


class Encoded(NamedTuple):
    kinds: Any  # these three are tables
    interactions: Any
    endings: Any
    members: Any  # for each list, a bit for each kind in it
    counts: Any  # of the rows in use in each table


def _table(rows: Sequence[tuple[int, ...]], length: int, columns: Any) -> np.ndarray:
    table = np.zeros((length, len(columns._fields)), np.int32)
    table[: len(rows)] = np.reshape(rows, (-1, table.shape[1]))
    return table


def _split(score: float) -> tuple[int, int]:
    return math.floor(score), round((score - math.floor(score)) * ONE_POINT)


def _mask(game: Game, names: Iterable[str]) -> int:
    mask = sum(1 << game.index[name] for name in names)
    return mask - (mask >> 31 << 32)


def kind_row(sprite: SpriteType, game: Game, vocabulary: Vocabulary) -> Kinds:
    kind, last = game.index[sprite.name], game.avatars * vocabulary.dialect.avatar_last
    return Kinds(
        vocabulary.number[sprite.cls],
        sprite.step,
        sprite.cooldown,
        sprite.spawn_cooldown,
        sprite.orientation,
        game.index.get(sprite.stype or "", 0),
        _mask(game, game.family(sprite.stype) if sprite.stype else ()),
        _mask(game, game.family(sprite.spare_stype) if sprite.spare_stype else ()),
        dice.threshold(sprite.prob),
        sprite.total or UNLIMITED,
        UNLIMITED if sprite.limit is None else sprite.limit,
        sprite.singleton,
        sprite.fleeing,
        game.resources.index(sprite.name) if sprite.name in game.resources else NO_SLOT,
        sorted(game.index, key=last.__contains__).index(sprite.name) if last else kind,
    )


def _in_testing_order(game: Game, vocabulary: Vocabulary) -> Sequence[Ending]:
    def rank(ending: Ending) -> tuple[int, bool]:
        own = vocabulary.terminations[ending.termination].rank
        return own, bool(own or ending.win or not set(ending.types) <= set(game.avatars))

    return sorted(game.endings, key=rank) if vocabulary.dialect.sorts_endings else game.endings


def encode(game: Game, vocabulary: Vocabulary) -> Encoded:
    parents = dict.fromkeys(parent for sprite in game.types for parent in sprite.parents)
    lists = {name: MAX_TYPES + n for n, name in enumerate(parents)} | game.index | {EDGE: NO_LIST}
    kinds: dict[str | None, int] = {None: 0, EDGE: EDGE_KIND, **game.index}  # type: ignore[dict-item]
    members = np.zeros(MAX_LISTS, np.int32)
    members[:MAX_TYPES] = np.int32(1) << np.arange(MAX_TYPES, dtype=np.int32)
    members[[lists[name] for name in parents]] = [_mask(game, game.family(name)) for name in parents]

    def rule_row(rule: Rule, line: int) -> tuple[int, ...]:
        return (
            *(kinds[rule.actor], kinds[rule.partner], vocabulary.number[rule.effect]),
            *(kinds[rule.product], kinds[rule.resource], rule.amount, *_split(rule.score), line),
            *(lists[name] for name in rule.written or (rule.actor, rule.partner)),
        )

    endings = [
        (
            vocabulary.number[ending.termination],
            _mask(game, ending.types),
            ending.limit,
            ending.win,
            *_split(ending.score),
        )
        for ending in _in_testing_order(game, vocabulary)
    ]
    return Encoded(
        _table([kind_row(sprite, game, vocabulary) for sprite in game.types], MAX_TYPES, Kinds),
        _table(list(map(rule_row, game.rules, game.lines())), MAX_RULES, Interactions),
        _table(endings, MAX_ENDINGS, Endings),
        members,
        np.array([len(game.types), len(game.rules), len(game.endings)], np.int32),
    )
