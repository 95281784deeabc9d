"""Taking claims on trust: a game with the plainest lines that would make them true."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..episodes import MAX_FRAMES
from ..syntax.game import AVATARS, SHOOTERS, Class, Effect, Ending, Game, Rule
from ..theory.beliefs import Beliefs, summarise
from ..theory.learner import Learner
from .claims import Claim, in_order


def presume(game: Game, claims: Iterable[Claim]) -> Game:
    """A claim that no particular lines stand for, such as that a touch changes a colour, is passed over."""
    claims = in_order(claims)
    if not claims:
        return game
    types = {sprite.color: sprite for sprite in game.types}
    player = next(sprite for sprite in game.types if sprite.cls in AVATARS)
    you, shot = player.name, player.stype if player.cls in SHOOTERS else None
    rules: dict[tuple[str, str], Rule] = {}
    goals, endings = [], []
    heirs = {types[c.colors[0]].name: types[c.colors[1]].name for c in claims if c.predicate == "becomes"}

    def add(actor: str, partner: str, effect: Effect, target: str | None = None) -> None:
        if effect == Effect.killSprite and actor in heirs:
            effect, target = Effect.transformTo, heirs[actor]
        rules[actor, partner] = Rule(actor, partner, effect, target, int(effect == Effect.addResource))

    for predicate, colors in claims:
        names = [types[color].name for color in colors]
        if predicate == "kills":
            add(you, names[0], Effect.killSprite)
        elif predicate == "shields" and types[colors[0]].cls == Class.ResourcePack:
            add(you, names[1], Effect.killIfHasLess, names[0])
        elif predicate == "shields":
            add(you, names[1], Effect.killSprite)
        elif predicate == "collect":
            add(names[0], you, Effect.killSprite)
        elif predicate == "shot" and shot:
            add(names[0], shot, Effect.killSprite)
        elif predicate == "destroys":
            add(names[1], names[0], Effect.killSprite)
        elif predicate == "push":
            add(names[0], you, Effect.bounceForward)
        elif predicate == "win":
            goals.append(names[0])
        elif predicate == "protect":
            endings.append(Ending((names[0],), 0, win=False))
        elif predicate == "survive":
            endings.append(Ending((), MAX_FRAMES, win=True))
    endings += [Ending(tuple(goals), 0, win=True)] * bool(goals)
    kept = [rule for rule in game.rules if (rule.actor, rule.partner) not in rules]
    return replace(
        game,
        rules=(*kept, *rules.values()),
        endings=(*game.endings, *(ending for ending in endings if ending not in game.endings)),
    )


def with_hearsay(beliefs: Beliefs, hearsay: dict[Claim, float], learner: Learner, seed: int) -> Beliefs:
    """Complete each particle with the untested claims, which inference left out, as often as they are believed."""
    claims = [claim for claim in in_order(hearsay) if claim.predicate != "survive"]  # it names no time limit
    count, rng = len(beliefs.samples), np.random.default_rng([seed, 3])
    draws = {claim: (rng.permutation(count) + rng.random()) / count for claim in claims}
    samples = tuple(
        (weight, presume(game, (claim for claim in claims if draws[claim][n] < hearsay[claim])))
        for n, (weight, game) in enumerate(beliefs.samples)
    )
    told = summarise(learner, presume(beliefs.game, (c for c in claims if hearsay[c] > 0.5)), samples)
    learned = {belief.line for belief in beliefs.statements}
    statements = tuple(belief._replace(hearsay=belief.line not in learned) for belief in told.statements)
    return replace(told, statements=statements, untested=beliefs.untested)
