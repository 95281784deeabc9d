"""A theory as a `Game` without levels, in which each type is named after its colour."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..engine import dice
from ..engine.encoding import EDGE_KIND, NO_SLOT, Interactions, Kinds
from ..engine.observation import Observation
from ..engine.traits import class_traits, effect_traits
from ..rules.catalogue import Vocabulary
from ..rules.classes import FLICKER, IMMOVABLE, PACE, PASSIVE
from ..rules.grid import CELL, Direction
from ..rules.parameters import LIMIT, SINGLETON, TYPE_FORMS, UNLIMITED, Form, Parameter
from ..syntax.game import EDGE, Ending, Game, Rule, SpriteType, counter, timeout
from .decoding import decoded
from .space import (
    ALONE,
    JOINTLY,
    TIME_LOSES,
    TIME_WINS,
    Clock,
    Field,
    KnownColors,
    Theory,
    holds_on,
    space_of,
)

_UNSEEN = SpriteType("unseen_shot", FLICKER.name, "UNSEEN_SHOT", limit=1)


def game_of_theory(theory: Theory, known: KnownColors, colors: Sequence[str], level: int = 0) -> Game:
    vocabulary, (kinds, table) = known.vocabulary, decoded(theory, known, level)
    # "floor" and "EOS" mean something in a game file.
    names = [re.sub(r"^(floor|eos)$", r"\1_", color.lower()) for color in colors]
    # What is held may share its colour with something that acts, and is then a type of its own.
    records, held = (
        list(vocabulary.classes.values()),
        [k for k in range(len(colors)) if kinds[k].slot != NO_SLOT],
    )
    stores = {
        k: names[k] + "_held" * bool(records[kinds[k].cls].move or records[kinds[k].cls].act) for k in held
    }
    rules = [_rule(row, names, stores, vocabulary) for row in table]
    pushed = {
        name
        for rule in rules
        if effect_traits(vocabulary, rule.effect, rule.amount).pushes
        for name in (rule.actor, rule.partner)
    }
    types = [
        _sprite_type(kinds[kind], names, names[kind], colors[kind], names[kind] in pushed, vocabulary)
        for kind in sorted(range(len(colors)), key=lambda kind: kinds[kind].place)
    ]
    for kind, name in stores.items():
        limit, own = _value(kinds[kind], LIMIT, names), [sprite for sprite in types if sprite.name == name]
        plain = own[0] if own else SpriteType(name, "", colors[kind])
        store = replace(plain, cls=space_of(vocabulary).resource_class.name, limit=limit)
        types = [store if sprite is plain else sprite for sprite in types] + [store] * (not own)
    classes = {sprite.name: sprite.cls for sprite in types}
    rules = [r for r in rules if vocabulary.effects[r.effect].partner_class in (None, classes.get(r.partner))]
    types += [_UNSEEN] * any(sprite.stype == _UNSEEN.name for sprite in types)
    return Game(
        "inferred",
        tuple(types),
        tuple(rules),
        _endings(theory, known, names, level),
        dialect=vocabulary.dialect.name,
    )


def _rule(row: Interactions, names: list[str], stores: dict[int, str], vocabulary: Vocabulary) -> Rule:
    effect = list(vocabulary.effects.values())[row.effect]
    named = {p.field: names[getattr(row, p.field)] for p in effect.parameters if p.form in TYPE_FORMS}
    if "resource" in named:
        named["resource"] = stores[row.resource]
    partner = EDGE if row.partner == EDGE_KIND else names[row.partner]
    return Rule(names[row.actor], partner, effect.name, **named, amount=row.amount, score=row.score)


def _value(row: Kinds, parameter: Parameter, names: list[str]) -> Any:
    number = getattr(row, parameter.field)
    if parameter.form in TYPE_FORMS:
        return names[number] if number < len(names) else _UNSEEN.name
    readings: dict[Form, Any] = {
        Form.FLAG: bool,
        Form.DIRECTION: Direction,
        Form.PROBABILITY: lambda bound: round(bound / 2**dice.BITS, 4),
    }
    return None if number == UNLIMITED else readings.get(parameter.form, int)(number)


def _sprite_type(
    row: Kinds, names: list[str], name: str, color: str, pushed: bool, vocabulary: Vocabulary
) -> SpriteType:
    cls = list(vocabulary.classes.values())[row.cls]
    endless = class_traits(vocabulary, cls.name).expires and row.limit == UNLIMITED
    if cls.otherwise and (endless or row.stype >= len(names)):
        cls = vocabulary.classes[cls.otherwise]
    if cls.name in (IMMOVABLE.name, PASSIVE.name):
        cls = PASSIVE if pushed else IMMOVABLE
    fields = {p.field: _value(row, p, names) for p in (SINGLETON, *PACE * pushed, *cls.parameters) if p.entry}
    return SpriteType(name, cls.name, color, **fields)


def time_limit(hundreds: Any, units: Any) -> Any:
    limit = 100 * hundreds + units
    return limit + (limit == 0)


def _endings(theory: Theory, known: KnownColors, names: list[str], level: int) -> tuple[Ending, ...]:
    counted = ~known.controlled & holds_on(theory.colors[:, Field.LEVELS], level)

    def endings(field: Field, timed: int, win: bool) -> list[Ending]:
        role = {name: theory.colors[k, field] for k, name in enumerate(names) if counted[k]}
        left = int(theory.clock[Clock.WIN_COUNT if win else Clock.LOSS_COUNT])
        groups = [(tuple(name for name in role if role[name] == JOINTLY), left)]
        groups += [((name,), 0) for name in role if role[name] == ALONE]
        clock = timeout(int(time_limit(theory.clock[Clock.HUNDREDS], theory.clock[Clock.UNITS])), win)
        return [counter(group, win, limit) for group, limit in groups if group] + [clock] * int(
            theory.clock[Clock.OUTCOME] == timed
        )

    avatars = tuple(name for k, name in enumerate(names) if known.controlled[k])
    wins, losses = (
        endings(Field.WIN, TIME_WINS, True),
        [counter(avatars, False), *endings(Field.LOSS, TIME_LOSES, False)],
    )
    return tuple(wins + losses if theory.clock[Clock.WIN_FIRST] else losses + wins)


def with_levels(game: Game, first_frames: Iterable[Observation]) -> Game:
    """A game with a level for each frame, drawn as it was seen."""
    names = {sprite.color: sprite.name for sprite in reversed(game.types)}
    chars: dict[tuple[str, ...], str] = {(): "."}
    levels = []
    for frame in first_frames:
        width, height = frame.shape
        cells: list[list[tuple[str, ...]]] = [[()] * width for _ in range(height)]
        for color, x, y in zip(frame.colors, frame.x // CELL, frame.y // CELL, strict=True):
            if color in names and 0 <= x < width and 0 <= y < height:
                cells[y][x] += (names[color],)
        for cell in (cell for row in cells for cell in row if cell not in chars):
            spare = (cell[0][0], cell[0][0].upper(), *map(chr, range(ord("0"), 0x3000)))
            chars[cell] = next(char for char in spare if char.isalnum() and char not in chars.values())
        levels.append(tuple("".join(chars[cell] for cell in row) for row in cells))
    return replace(
        game, mapping=tuple((char, cell) for cell, char in chars.items() if cell), levels=tuple(levels)
    )
