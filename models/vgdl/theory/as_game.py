"""A theory as a `Game` without levels, in which each type is named after its colour."""

import re
from collections.abc import Sequence
from typing import Any

from ..engine import dice
from ..engine.encoding import EDGE_KIND, Interactions, Kinds
from ..engine.traits import class_traits, effect_traits
from ..rules.catalogue import Vocabulary
from ..rules.classes import FLICKER, IMMOVABLE, PACE, PASSIVE
from ..rules.grid import Direction
from ..rules.parameters import SINGLETON, TYPE_FORMS, UNLIMITED, Form, Parameter
from ..syntax.game import EDGE, Ending, Game, Rule, SpriteType, counter, timeout
from .decoding import decoded
from .space import ALONE, JOINTLY, TIME_LOSES, TIME_WINS, Clock, Field, KnownColors, Theory

_UNSEEN = SpriteType("unseen_shot", FLICKER.name, "UNSEEN_SHOT", limit=1)


def game_of_theory(theory: Theory, known: KnownColors, colors: Sequence[str]) -> Game:
    vocabulary, (kinds, table) = known.vocabulary, decoded(theory, known)
    # "floor" and "EOS" mean something in a game file.
    names = [re.sub(r"^(floor|eos)$", r"\1_", color.lower()) for color in colors]
    rules = [_rule(row, names, vocabulary) for row in table]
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
    classes = {sprite.name: sprite.cls for sprite in types}
    rules = [r for r in rules if vocabulary.effects[r.effect].partner_class in (None, classes.get(r.partner))]
    types += [_UNSEEN] * any(sprite.stype == _UNSEEN.name for sprite in types)
    return Game(
        "inferred",
        tuple(types),
        tuple(rules),
        _endings(theory, known, names),
        dialect=vocabulary.dialect.name,
    )


def _rule(row: Interactions, names: list[str], vocabulary: Vocabulary) -> Rule:
    effect = list(vocabulary.effects.values())[row.effect]
    named = {p.field: names[getattr(row, p.field)] for p in effect.parameters if p.form in TYPE_FORMS}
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


def _endings(theory: Theory, known: KnownColors, names: list[str]) -> tuple[Ending, ...]:
    def endings(field: Field, timed: int, win: bool) -> list[Ending]:
        role = {name: theory.colors[k, field] for k, name in enumerate(names) if not known.controlled[k]}
        groups = [tuple(name for name in role if role[name] == JOINTLY)]
        groups += [(name,) for name in role if role[name] == ALONE]
        clock = timeout(int(time_limit(theory.clock[Clock.HUNDREDS], theory.clock[Clock.UNITS])), win)
        return [counter(group, win) for group in groups if group] + [clock] * int(
            theory.clock[Clock.OUTCOME] == timed
        )

    avatars = tuple(name for k, name in enumerate(names) if known.controlled[k])
    wins, losses = (
        endings(Field.WIN, TIME_WINS, True),
        [counter(avatars, False), *endings(Field.LOSS, TIME_LOSES, False)],
    )
    return tuple(wins + losses if theory.clock[Clock.WIN_FIRST] else losses + wins)
