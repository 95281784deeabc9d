"""What advice can say about a game, and which of it is true of one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..syntax.game import (
    AVATARS,
    CELL,
    EDGE,
    MOVERS,
    REMOVING_EFFECTS,
    SHOOTERS,
    SPAWNERS,
    Class,
    Effect,
    Game,
)

GENERAL = {"survive": "you win by lasting", "shoots": "you can shoot"}
UNARY = {
    "player": "you are {0}",
    "bullet": "you shoot {0} shots",
    "kills": "touching {0} can kill you",
    "safe": "{0} is safe to touch",
    "win": "{0} must be gone to win",
    "protect": "you lose if {0} runs out",
    "push": "you can push {0}",
    "shot": "your shot removes or changes {0}",
    "collect": "{0} vanishes at your touch",
    "changes": "your touch changes {0}",
    "resource": "you pick up {0} and hold it",
    "teleport": "{0} teleports you",
    "blocks": "{0} blocks you",
    "moves": "{0} moves",
    "hunts": "{0} chases you",
}
BINARY = {
    "destroys": "{0} removes or changes {1}",
    "push_into": "pushing {0} into {1} has an effect",
    "shoves": "{0} pushes {1}",
    "becomes": "{0} can turn into {1}",
    "shields": "holding {0} protects you from {1}",
    "spawns": "{0} makes {1}",
    "chases": "{0} chases {1}",
    "leads": "{0} leads to {1}",
}
PREDICATES = GENERAL | UNARY | BINARY
OPPOSITES = {"kills": "safe", "safe": "kills"}
FACTS = ("kills", "win", "push", "shot", "collect", "teleport")


class Claim(NamedTuple):
    predicate: str
    colors: tuple[str, ...] = ()

    def __str__(self) -> str:
        return PREDICATES[self.predicate].format(*(color.lower() for color in self.colors))


def colors_of(game: Game) -> list[str]:
    """The player's colour first. That and the names are all that a listener is told."""
    return [sprite.color for sprite in sorted(game.types, key=lambda sprite: sprite.cls not in AVATARS)]


def in_order(claims: Iterable[Claim]) -> list[Claim]:
    order = list(PREDICATES)
    return sorted(set(claims), key=lambda claim: (order.index(claim.predicate), claim.colors))


def claims_of(game: Game) -> list[Claim]:
    """Every claim that is true of a game."""
    players = [sprite for sprite in game.types if sprite.cls in AVATARS]
    if not players:
        return []
    you = players[0].name
    shot = players[0].stype if players[0].cls in SHOOTERS else None
    special = {sprite.name for sprite in players} | {shot}
    found = [*_of_types(game, you), *_of_rules(game, you, shot), *_of_endings(game)]
    found = [(predicate, *names) for predicate, *names in found if not special & set(names)]
    found += [("player", you), *([("shoots",), ("bullet", shot)] if shot and shot != you else [])]
    return in_order(
        Claim(predicate, tuple(game[name].color for name in names)) for predicate, *names in found
    )


def _of_types(game: Game, you: str) -> Iterator[tuple[str, ...]]:
    for sprite in game.types:
        if sprite.cls in MOVERS:
            yield "moves", sprite.name
        if sprite.stype and sprite.stype != sprite.name:
            if sprite.cls == Class.Chaser and not sprite.fleeing:
                yield ("hunts", sprite.name) if sprite.stype == you else ("chases", sprite.name, sprite.stype)
            if sprite.cls in SPAWNERS:
                yield "spawns", sprite.name, sprite.stype


def _of_endings(game: Game) -> Iterator[tuple[str, ...]]:
    endings = [ending for ending in game.endings if not (ending.types and ending.exactly and ending.limit)]
    counted = {name for ending in endings if ending.win for name in ending.types}
    yield from (("win", name) for name in counted)
    for ending in endings:
        if not ending.win:
            yield from (("protect", name) for name in ending.types if name not in counted)
    timers = [ending for ending in game.endings if not ending.types]
    if timers and min(timers, key=lambda ending: ending.limit).win:
        yield ("survive",)


def _pushed_first(game: Game, pairs: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Whichever way a push is written, the one that moved does the pushing. Between equals, it stands as written."""
    movers = {sprite.name for sprite in game.types if sprite.cls in (*AVATARS, *MOVERS)}
    movable = movers.union(*(pair for pair in pairs if movers.intersection(pair)))
    mobility = Counter([*movers, *movable])
    return {(b, a) if mobility[a] > mobility[b] else (a, b) for a, b in pairs}


def _of_rules(game: Game, you: str, shot: str | None) -> Iterator[tuple[str, ...]]:
    rules = [rule for rule in game.rules if rule.partner != EDGE and rule.actor != rule.partner]

    def pairs(*effects: Effect) -> set[tuple[str, str]]:
        return {(rule.actor, rule.partner) for rule in rules if rule.effect in effects}

    blocked = pairs(Effect.stepBack) | {(b, a) for a, b in pairs(Effect.stepBack)}
    # A push or a turn may part two sprites before a removal, so no removal is claimed of a pair with both.
    parted = pairs(Effect.bounceForward, Effect.turnAround)
    removed = pairs(*REMOVING_EFFECTS)
    unsure = {pair for a, b in parted if {(a, b), (b, a)} & removed for pair in ((a, b), (b, a))}
    # The first rule that removes a sprite is the one that counts.
    fates = {
        (rule.actor, rule.partner): rule
        for rule in reversed(rules)
        if rule.effect in REMOVING_EFFECTS and (rule.actor, rule.partner) not in blocked | unsure
    }
    # What is pushed clear at once is pushed, whatever would have happened had it stayed.
    clear = {(a, b) for a, b in unsure if game[a].step >= max(CELL, game[b].step) and game[a].cooldown <= 1}
    pushes = _pushed_first(game, pairs(Effect.bounceForward)) - blocked - (unsure - clear)
    boxes = {box for box, pusher in pushes if pusher == you}
    for (actor, partner), rule in fates.items():
        target = rule.target or ""
        changed = rule.effect == Effect.transformTo
        if actor == you:
            if not (changed and game[target].cls in AVATARS):
                yield "kills", partner
            if rule.effect == Effect.killIfHasLess and rule.amount == 0 and target != partner:
                others = [r for r in rules if (r.actor, r.partner) == (you, partner) and r is not rule]
                yield from [("shields", target, partner)] * (not others)
            continue
        if rule.effect == Effect.killIfHasLess or (changed and target == actor):
            continue
        if changed:
            yield "becomes", actor, target
        if partner == you:
            if rule.effect == Effect.addResource and (you, actor) not in fates:
                yield "resource", actor
            yield "changes" if changed else "collect", actor
        elif partner == shot:
            yield "shot", actor
        else:
            yield "destroys", partner, actor
            yield from (("push_into", a, b) for a, b in ((actor, partner), (partner, actor)) if a in boxes)
    for box, pusher in pushes:
        yield ("push", box) if pusher == you else ("shoves", pusher, box)
    for sprite in game.types:
        contact = you, sprite.name
        if contact in blocked:
            yield "blocks", sprite.name
        elif contact not in removed:
            yield "safe", sprite.name
            if contact in pairs(Effect.teleportToExit) and sprite.cls == Class.Portal and sprite.stype:
                yield from (("teleport", sprite.name), ("leads", sprite.name, sprite.stype))
