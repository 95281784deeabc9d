"""From a `Game` back to text, which parses to the same game."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ..rules.dialects import COLAS, Dialect
from ..rules.parameters import COMMON, SCORE, Form
from .game import SCORE_PLACES, Ending, Game, Rule, SpriteType

_INDENT = "    "
_DEFAULTS = {field.name: field.default for field in fields(SpriteType)}
_ORDER = "stype spare_stype step cooldown spawn_cooldown orientation prob total limit singleton fleeing"


def format_game(game: Game) -> str:
    """The text of the rule file. If each level has its own, that of level 0: see `Game.at`."""
    sections = {
        "SpriteSet": list(_format_types(game)),
        "LevelMapping": [f"{char} > {' '.join(names)}" for char, names in game.mapping],
        "InteractionSet": [_format_rule(game.rules[line], game) for line in dict.fromkeys(game.lines())],
        "TerminationSet": [_format_ending(ending) for ending in game.endings],
    }
    lines = [f"BasicGame dialect={game.dialect}"]
    for title, body in sections.items():
        lines += [_INDENT + title, *(2 * _INDENT + line for line in body)]
    return "\n".join(lines) + "\n"


def format_level(game: Game, level: int) -> str:
    return "\n".join(game.levels[level]) + "\n"


def game_digest(game: Game) -> str:
    """Of the rules and levels. It is stored with results, and those from before there were dialects name none."""
    texts = [
        format_game(rules).replace(f" dialect={COLAS.name}\n", "\n", 1) for rules in game.by_level or [game]
    ]
    return hashlib.sha256(json.dumps([*texts, game.levels]).encode()).hexdigest()[:16]


def _call(head: str, **values: object) -> str:
    return " ".join([head, *(f"{key}={value}" for key, value in values.items() if value is not None)])


def _speed(step: int, dialect: Dialect) -> str:
    # A step is the speed truncated in floating point: 0.29 gives 28 hundredths, and a speed of 0 means 1.
    pixels = dialect.to_pixels(step)
    plain = f"{pixels / dialect.pixels:g}"
    return (
        plain
        if pixels and int(float(plain) * dialect.pixels) == pixels
        else f"{(pixels + 0.5) / dialect.pixels:g}"
    )


def _points(score: float) -> str:
    return f"{score:.{SCORE_PLACES}f}".rstrip("0").rstrip(".")


def _format_types(game: Game) -> Iterator[str]:
    opened: set[str] = set()
    for sprite in game.types:
        yield from (
            f"{_INDENT * depth}{name} >" for depth, name in enumerate(sprite.parents) if name not in opened
        )
        opened.update(sprite.parents)
        yield _INDENT * len(sprite.parents) + _format_type(sprite, game)


def _format_type(sprite: SpriteType, game: Game) -> str:
    """With those parameters that the ones before them do not imply."""
    cls, given, written = game.class_of(sprite.name), dict[str, Any](), dict[str, Any]()
    parameters = {parameter.field: parameter for parameter in (*COMMON, *cls.parameters)}
    for parameter in (parameters[name] for name in _ORDER.split() if name in parameters):
        value, default = getattr(sprite, parameter.field), _DEFAULTS[parameter.field]
        if value != (None if default is None else cls.complete(given).get(parameter.field, default)):
            given[parameter.field] = written[parameter.key] = value
            if parameter.form is Form.SPEED:
                written[parameter.key] = _speed(value, game.vocabulary.dialect)
            elif parameter.form is Form.DIRECTION:
                written[parameter.key] = value.name
    return _call(f"{sprite.name} > {cls.name}", **written, img=f"colors/{sprite.color}")


def _format_rule(rule: Rule, game: Game) -> str:
    effect, written = game.vocabulary.effects[rule.effect], {}
    for parameter in (*effect.parameters, *[SCORE] * (not effect.uses(SCORE.field))):
        if (value := getattr(rule, parameter.field)) != parameter.default:
            written[parameter.key] = _points(value) if parameter.form is Form.POINTS else value
    return _call(f"{' '.join(rule.written or (rule.actor, rule.partner))} > {rule.effect}", **written)


def _format_ending(ending: Ending) -> str:
    numbered = len(ending.types) > 1 or ending.termination.startswith("Multi")
    types = {f"stype{n}" if numbered else "stype": name for n, name in enumerate(ending.types, start=1)}
    score = _points(ending.score) if ending.score else None
    return _call(ending.termination, **types, limit=ending.limit, win=ending.win, scoreChange=score)
