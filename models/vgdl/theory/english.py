"""Each line of a game as a plain English sentence, in the words of its record."""

from ..rules.grid import CELL
from ..syntax.game import EDGE, Ending, Game, Rule, SpriteType


def describe(line: SpriteType | Rule | Ending, game: Game) -> str:
    """Types are called by their colours, since those are all that a player sees."""
    if isinstance(line, SpriteType):
        text = _describe_type(line, game)
    else:
        text = _describe_rule(line, game) if isinstance(line, Rule) else _describe_ending(line, game)
    return f"{text[0].upper()}{text[1:]}."


def _color(name: str | None, game: Game) -> str:
    return "the edge" if name == EDGE else " or ".join(game[kin].color.lower() for kin in game.family(name))


def _called(name: str | None, game: Game) -> str:
    return "you" if name in game.avatars else _color(name, game)


def _every(period: int, once: str) -> str:
    return f"every {period} frames" if period > 1 else once


def _describe_type(sprite: SpriteType, game: Game) -> str:
    births = f"{_color(sprite.stype, game)} {_every(sprite.spawn_cooldown, 'every frame')}"
    births += f" with probability {sprite.prob:g}" * (sprite.prob < 1) + f", {sprite.total} in all" * bool(
        sprite.total
    )
    cells = "cell" if sprite.step == CELL else "cells"
    parts = vars(sprite) | {
        "name": sprite.color.lower(),
        "stype": _called(sprite.stype, game),
        "cap": f" (you can hold {sprite.limit})" if sprite.limit else "",
        "births": births,
        "pace": f", {sprite.step / CELL:g} {cells} {_every(sprite.cooldown, 'a frame')}",
        "chases": "flees from" if sprite.fleeing else "chases",
    }
    return game.class_of(sprite.name).says.format_map(parts)


def _describe_rule(rule: Rule, game: Game) -> str:
    effect, pair = game.vocabulary.effects[rule.effect], (rule.actor, rule.partner)
    parts = {part: _color(getattr(rule, part), game) for part in ("actor", "partner", "product", "resource")}
    side = next((side for side, name in enumerate(pair) if name in game.avatars), None)
    if side is not None and not effect.says_to_player:
        parts[("actor", "partner")[side]] = "you"
    wording = effect.says_to_player[side] if side is not None and effect.says_to_player else effect.says
    points = f" ({rule.score:+} {'point' if abs(rule.score) == 1 else 'points'})" if rule.score else ""
    return wording.format(**parts, amount=rule.amount) + points


def _describe_ending(ending: Ending, game: Game) -> str:
    result = "win" if ending.win else "lose"
    if ending.types and set(ending.types) <= set(game.avatars):
        return f"you {result} if you die"
    return game.vocabulary.terminations[ending.termination].says.format(
        result=result,
        after="by lasting" if ending.win else "after",
        limit=ending.limit,
        count=f"only {ending.limit}" if ending.limit else "no",
        types=" or ".join(_color(name, game) for name in ending.types),
    )
