"""What advice can say about a game, and which of it is true of one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..engine.traits import EffectTraits, comes_before, shot_of, traits_of_rule, traits_of_type
from ..rules.grid import CELL
from ..rules.terminations import MULTI_SPRITE_COUNTER
from ..syntax.game import EDGE, Game, Rule

MAX_LENGTH = 2000  # characters in one message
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
MECHANICS = {
    "opens": "holding enough {0} lets you remove {1}",
    "carries": "{0} carries you",
    "crushes": "{0} kills you by falling on you",
    "breeds": "{0} multiplies at {1}",
    "wraps": "{0} comes back from the far edge",
}
PREDICATES = GENERAL | UNARY | BINARY | MECHANICS
OPPOSITES = {"kills": "safe", "safe": "kills"}
FACTS = ("kills", "win", "push", "shot", "collect", "teleport")


class Claim(NamedTuple):
    predicate: str
    colors: tuple[str, ...] = ()

    def __str__(self) -> str:
        return PREDICATES[self.predicate].format(*(color.lower() for color in self.colors))


def colors_of(game: Game) -> list[str]:
    """The player's colour first. That and the names are all that a listener is told."""
    return list(dict.fromkeys([*(game[name].color for name in game.avatars), *game.colors]))


def in_order(claims: Iterable[Claim]) -> list[Claim]:
    order = list(PREDICATES)
    return sorted(set(claims), key=lambda claim: (order.index(claim.predicate), claim.colors))


def claims_of(game: Game) -> list[Claim]:
    """Every claim that is true of a game; where levels have their own rules, of all that have its colours."""
    if game.by_level:
        levels = [(set(rules.colors), set(claims_of(rules))) for rules in game.by_level]
        said = (claim for _, claims in levels for claim in claims)
        return in_order(
            c for c in said if all(c in claims for colors, claims in levels if colors.issuperset(c.colors))
        )
    if not game.avatars:
        return []
    you = game.avatars[0]
    shot = shot_of(game, you)
    special = {*game.avatars, shot}
    found = [
        *_of_types(game, you),
        *_of_rules(game, you, shot),
        *_of_endings(game),
        *_of_mechanics(game, you),
    ]
    found = [(predicate, *names) for predicate, *names in found if not special & set(names)]
    found += [("player", you), *([("shoots",), ("bullet", shot)] if shot and shot != you else [])]
    return in_order(
        Claim(predicate, tuple(game[name].color for name in names)) for predicate, *names in found
    )


def _of_types(game: Game, you: str) -> Iterator[tuple[str, ...]]:
    for sprite in game.types:
        traits = traits_of_type(game, sprite.name)
        if traits.moves:
            yield "moves", sprite.name
        for other in (name for name in game.family(sprite.stype) if name != sprite.name):
            if traits.chases and not sprite.fleeing:
                yield ("hunts", sprite.name) if other == you else ("chases", sprite.name, other)
            if traits.spawns:
                yield "spawns", sprite.name, other


def _of_mechanics(game: Game, you: str) -> Iterator[tuple[str, ...]]:
    for rule in game.rules:
        traits = traits_of_rule(game, rule)
        if rule.partner == EDGE:
            if traits.wraps and traits_of_type(game, rule.actor).flies:
                yield "wraps", rule.actor
        elif rule.actor == you:
            yield from [("carries", rule.partner)] * traits.carries + [
                ("crushes", rule.partner)
            ] * traits.crushes
        elif rule.partner == you and traits.needs_holder and rule.amount > 0 and rule.resource != rule.actor:
            yield "opens", rule.resource or "", rule.actor
        elif traits.breeds and rule.actor != rule.partner:
            yield "breeds", rule.actor, rule.partner


def _of_endings(game: Game) -> Iterator[tuple[str, ...]]:
    endings = [
        ending
        for ending in game.endings
        if not (ending.termination == MULTI_SPRITE_COUNTER.name and ending.limit)
    ]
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
    movers = {name for name in game.index if game.class_of(name).move}
    movable = movers.union(*(pair for pair in pairs if movers.intersection(pair)))
    mobility = Counter([*movers, *movable])
    return {(b, a) if mobility[a] > mobility[b] else (a, b) for a, b in pairs}


def _of_rules(game: Game, you: str, shot: str | None) -> Iterator[tuple[str, ...]]:
    rules = {r: traits_of_rule(game, r) for r in game.rules if r.partner != EDGE and r.actor != r.partner}

    def pairs(test: Callable[[EffectTraits], Any], reverse: bool = False) -> set[tuple[str, str]]:
        return {
            (r.partner, r.actor) if reverse else (r.actor, r.partner)
            for r, traits in rules.items()
            if test(traits)
        }

    def comes_after(rule: Rule, test: Callable[[EffectTraits], Any]) -> bool:
        rivals = (
            other for other, traits in rules.items() if test(traits) and comes_before(game, other, rule)
        )
        return any({other.actor, other.partner} == {rule.actor, rule.partner} for other in rivals)

    def may_part(traits: EffectTraits) -> bool:
        return traits.pushes or (traits.turns and not traits.goes_back and not traits.turns_in_place)

    removals = [((r.actor, r.partner), r) for r, traits in rules.items() if traits.removes]
    removals += [((r.partner, r.actor), r) for r, traits in rules.items() if traits.removes_partner]
    blocked = pairs(lambda t: t.blocks) | pairs(lambda t: t.blocks_partner, reverse=True)
    # A push or a turn may part two sprites before a removal, so no removal is claimed of a pair with both.
    unsure = {side for pair, rule in removals if comes_after(rule, may_part) for side in (pair, pair[::-1])}
    # The first rule that removes a sprite is the one that counts.
    fates = {
        pair: r for pair, r in removals[::-1] if pair not in unsure and not comes_after(r, lambda t: t.blocks)
    }
    # What is pushed clear at once is pushed, whatever would have happened had it stayed.
    clear = {(a, b) for a, b in unsure if game[a].step >= max(CELL, game[b].step) and game[a].cooldown <= 1}
    pushes = _pushed_first(game, pairs(lambda t: t.pushes_partner)) | pairs(
        lambda t: t.pushes and not t.pushes_partner
    )
    pushes -= {side for pair in blocked for side in (pair, pair[::-1])} | (unsure - clear) | fates.keys()
    boxes = {box for box, pusher in pushes if pusher == you}
    for (actor, partner), rule in fates.items():
        traits = rules[rule]
        heir = rule.product if traits.replaces and actor == rule.actor else None
        if actor == you:
            if heir not in game.avatars:
                yield "kills", partner
            others = [
                t
                for r, t in rules.items()
                if (r.actor, r.partner) == (you, partner) and r is not rule and any(t)
            ]
            cost = sum(t.gains for t in others)
            if (
                traits.spares_holder
                and rule.amount == cost
                and rule.resource != partner
                and all(t.gains for t in others)
            ):
                yield "shields", rule.resource or "", partner
            continue
        if traits.spares_holder or traits.needs_holder or heir == actor:
            continue
        if heir:
            yield "becomes", actor, heir
        if partner == you:
            if (traits.gives > 0 or (you, actor) in pairs(lambda t: t.gains > 0)) and (
                you,
                actor,
            ) not in fates:
                yield "resource", actor
            yield "changes" if heir else "collect", actor
        elif partner == shot:
            yield "shot", actor
        else:
            yield "destroys", partner, actor
            yield from (("push_into", a, b) for a, b in ((actor, partner), (partner, actor)) if a in boxes)
    for box, pusher in pushes:
        yield ("push", box) if pusher == you else ("shoves", pusher, box)
    removed = {pair for pair, _ in removals} | pairs(lambda t: t.may_remove)
    for sprite in game.types:
        contact = you, sprite.name
        if contact in blocked and contact not in fates:
            yield "blocks", sprite.name
        elif contact not in removed:
            yield "safe", sprite.name
            if contact in pairs(lambda t: t.teleports):
                yield from [
                    ("teleport", sprite.name),
                    *(("leads", sprite.name, to) for to in game.family(sprite.stype)),
                ]
