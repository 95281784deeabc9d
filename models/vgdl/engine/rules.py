"""A game's rules as arrays, so that new rules never need a new compilation."""

from typing import Any, NamedTuple

import numpy as np

from ..syntax.game import (
    EDGE,
    MAX_ENDINGS,
    MAX_RULES,
    MAX_TYPES,
    RESOURCE_EFFECTS,
    Class,
    Effect,
    Game,
    Rule,
    SpriteType,
)
from . import dice

EDGE_KIND = MAX_TYPES
UNLIMITED = 1_000_000_000
AT_MOST, EXACTLY, TIMEOUT = 1, 2, 3  # an ending's test; 0 is an unused row


class Kinds(NamedTuple):
    """One entry for each type. A type's number is its *kind*."""

    cls: Any
    step: Any
    cooldown: Any
    spawn_cooldown: Any
    orientation: Any
    stype: Any
    threshold: Any  # the spawn probability, as a bound on a roll of the dice
    total: Any
    limit: Any
    singleton: Any
    fleeing: Any
    resource: Any  # which of a sprite's holdings counts this ResourcePack
    update_order: Any  # the kinds, in the order that they update


class Interactions(NamedTuple):
    """One entry for each rule, in file order. An entry with no effect and no score is unused."""

    actor: Any
    partner: Any
    effect: Any
    target: Any
    amount: Any
    score: Any


class Endings(NamedTuple):
    test: Any
    kinds: Any  # a bit for each kind counted
    limit: Any
    win: Any
    score: Any


class Rules(NamedTuple):
    kinds: Kinds
    interactions: Interactions
    endings: Endings


def _columns(rows: list[tuple[int, ...]], length: int, width: int) -> np.ndarray:
    table = np.zeros((length, width), np.int64)
    table[: len(rows)] = np.reshape(rows, (-1, width))
    return table.T.astype(np.int32)


def rules_of(game: Game) -> Rules:
    def kind(name: str | None) -> int:
        return EDGE_KIND if name == EDGE else game.index.get(name or "", 0)

    def kind_row(sprite: SpriteType) -> tuple[int, ...]:
        is_resource = sprite.cls == Class.ResourcePack
        return (
            *(sprite.cls, sprite.step, sprite.cooldown, sprite.spawn_cooldown, sprite.orientation),
            *(kind(sprite.stype), dice.threshold(sprite.prob), sprite.total or UNLIMITED),
            UNLIMITED if sprite.limit is None else sprite.limit,
            *(sprite.singleton, sprite.fleeing, game.resources.index(sprite.name) if is_resource else 0),
        )

    def rule_row(rule: Rule) -> tuple[int, ...]:
        targeted = rule.effect in (Effect.transformTo, *RESOURCE_EFFECTS)
        target = kind(rule.target) if targeted else 0
        return kind(rule.actor), kind(rule.partner), rule.effect, target, rule.amount, rule.score

    ending_rows: list[tuple[int, ...]] = [
        (
            (EXACTLY if ending.exactly else AT_MOST) if ending.types else TIMEOUT,
            sum(1 << kind(name) for name in ending.types),
            *(ending.limit, ending.win, ending.score),
        )
        for ending in game.endings
    ]
    kinds = _columns([kind_row(sprite) for sprite in game.types], MAX_TYPES, len(Kinds._fields) - 1)
    return Rules(
        Kinds._make([*kinds, np.arange(MAX_TYPES, dtype=np.int32)]),
        Interactions(*_columns([rule_row(rule) for rule in game.rules], MAX_RULES, 6)),
        Endings(*_columns(ending_rows, MAX_ENDINGS, 5)),
    )
