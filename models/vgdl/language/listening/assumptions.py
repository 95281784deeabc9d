"""Taking claims on trust: a game with the plainest lines that would make them true."""

from collections.abc import Iterable
from dataclasses import replace

from ...engine.traits import shot_of
from ...perception.episodes import MAX_FRAMES
from ...rules.effects import BOUNCE_FORWARD, KILL_IF_HAS_LESS, KILL_SPRITE, TRANSFORM_TO
from ...rules.records import Effect
from ...syntax.game import Game, Rule, counter, timeout
from ..claims import Claim, in_order


def assume(game: Game, claims: Iterable[Claim]) -> Game:
    """A claim that no particular lines stand for, such as that a touch changes a colour, is passed over."""
    claims = in_order(claims)
    if not claims:
        return game
    types = {sprite.color: sprite for sprite in game.types}
    you, shot = game.avatars[0], shot_of(game, game.avatars[0])
    rules: dict[tuple[str, str], Rule] = {}
    goals, endings = [], []
    heirs = {types[c.colors[0]].name: types[c.colors[1]].name for c in claims if c.predicate == "becomes"}

    def add(actor: str, partner: str, effect: Effect, resource: str | None = None) -> None:
        heir = heirs.get(actor) if effect is KILL_SPRITE else None
        rules[actor, partner] = Rule(actor, partner, (TRANSFORM_TO if heir else effect).name, heir, resource)

    for predicate, colors in claims:
        names = [types[color].name for color in colors]
        if predicate == "kills":
            add(you, names[0], KILL_SPRITE)
        elif predicate == "shields" and names[0] in game.resources:
            add(you, names[1], KILL_IF_HAS_LESS, names[0])
        elif predicate == "shields":
            add(you, names[1], KILL_SPRITE)
        elif predicate == "collect":
            add(names[0], you, KILL_SPRITE)
        elif predicate == "shot" and shot:
            add(names[0], shot, KILL_SPRITE)
        elif predicate == "destroys":
            add(names[1], names[0], KILL_SPRITE)
        elif predicate == "push":
            add(names[0], you, BOUNCE_FORWARD)
        elif predicate == "win":
            goals.append(names[0])
        elif predicate == "protect":
            endings.append(counter((names[0],), win=False))
        elif predicate == "survive":
            endings.append(timeout(MAX_FRAMES, win=True))
    endings += [counter(tuple(goals), win=True)] * bool(goals)
    kept = [rule for rule in game.rules if (rule.actor, rule.partner) not in rules]
    return replace(
        game,
        rules=(*kept, *rules.values()),
        endings=(*game.endings, *(ending for ending in endings if ending not in game.endings)),
    )
