"""Posterior probabilities of rules, from the particles."""

import functools
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import softmax

from ppl.inference import Population

from ..engine.traits import traits_of_rule, traits_of_type
from ..rules.classes import IMMOVABLE
from ..rules.effects import STEP_BACK
from ..syntax.game import EDGE, Ending, Game, Rule, SpriteType
from .as_game import game_of_theory
from .english import describe
from .learner import Learner
from .space import Field, Part, Theory

Line = SpriteType | Rule | Ending


class Belief(NamedTuple):
    """A line of the best theory. The probability is of its gist: of a Missile, say, whatever its speed."""

    text: str
    probability: float
    line: Line
    hearsay: bool = False  # it rests on advice alone


@dataclass(frozen=True)
class Beliefs:
    """What a learner has concluded. Types are named after their colours, in lower case."""

    game: Game  # the best theory
    statements: tuple[Belief, ...]
    untested: tuple[str, ...]  # colours that the player has never touched, and has learned no rule for
    samples: tuple[
        tuple[float, Game], ...
    ]  # weighted particles, with no rules for pairs that never came close


def gist(line: Line, game: Game) -> Line:
    if isinstance(line, Ending):
        return replace(line, types=tuple(sorted(line.types)))
    if isinstance(line, Rule):
        traits = traits_of_rule(game, line)
        if traits.goes_back and traits.turns and not traits_of_type(game, line.actor).flies:
            return gist(replace(line, effect=STEP_BACK.name), game)  # it has no course to reverse
        mutual = (traits.blocks_partner or traits.pushes_partner) and line.partner != EDGE
        actor, partner = sorted((line.actor, line.partner)) if mutual else (line.actor, line.partner)
        return Rule(actor, partner, line.effect, line.product, line.resource)
    cls = game.class_of(line.name)
    if cls.move or cls.act:
        return SpriteType(line.name, line.cls, line.color, stype=line.stype, fleeing=line.fleeing)
    return SpriteType(line.name, IMMOVABLE.name, line.color)


def _lines(game: Game) -> list[Line]:
    return [*game.types, *game.rules, *game.endings]


def _implied(game: Game) -> set[Line]:
    """The gists that a game bears out. Whatever else it does, a thing that never moves itself stays still."""
    stills = [
        SpriteType(t.name, IMMOVABLE.name, t.color) for t in game.types if not game.class_of(t.name).move
    ]
    return {*(gist(line, game) for line in _lines(game)), *stills}


def particles_of(population: Population) -> tuple[np.ndarray, Theory]:
    return np.exp(np.asarray(population.log_weights)), jax.tree.map(
        np.asarray, population.particles.retval.theory
    )


def beliefs_of(learner: Learner) -> Beliefs:
    assert learner.population is not None
    weights, stacked = particles_of(learner.population)
    theories = [Theory(*(part[n] for part in stacked)) for n in range(len(weights))]
    weights = softmax(
        np.asarray(learner.population.log_weights, float) + learner.speaker_correction(theories)
    )
    games = [game_of_theory(theory, learner.known, learner.tracker.colors) for theory in theories]
    return summarise(learner, learner.game, tuple(zip(weights.tolist(), games, strict=True)))


def summarise(learner: Learner, best: Game, samples: tuple[tuple[float, Game], ...]) -> Beliefs:
    tracker = learner.tracker
    support: Counter[Line] = Counter()
    for weight, game in samples:
        support.update(dict.fromkeys(_implied(game), weight))  # type: ignore[arg-type]
    lines = [
        line for line in _lines(best) if not isinstance(line, SpriteType) or line.color in tracker.colors
    ]
    names = {sprite.color: sprite.name for sprite in best.types}
    player = names[tracker.colors[0]]
    ruled = {
        name
        for rule in best.rules
        if player in (rule.actor, rule.partner)
        for name in (rule.actor, rule.partner)
    }
    untested = [
        names[color]
        for kind, color in enumerate(tracker.colors)
        if not (learner.tallies.tested[0, kind] or tracker.controlled[kind] or tracker.is_shot[kind])
    ]
    return Beliefs(
        best,
        tuple(Belief(describe(line, best), min(support[gist(line, best)], 1.0), line) for line in lines),
        tuple(name for name in untested if name not in ruled),
        samples,
    )


class Doubts(NamedTuple):
    disagreement: np.ndarray  # [colour, colour]: one minus the share of particles with the commonest rule
    win_odds: np.ndarray  # by colour: that it must be gone to win


def doubts_of(learner: Learner) -> Doubts:
    """The paper's exploration value. For a pair that no particle has a rule for yet, it is the prior's."""
    assert learner.population is not None
    return _doubts(learner, learner.population, len(learner.tracker.colors))


@functools.lru_cache(maxsize=1)
def _doubts(learner: Learner, population: Population, known: int) -> Doubts:
    weights, theories = particles_of(population)
    prior = learner.prior.pair[0, Part.EFFECT]
    shares = np.tensordot(
        weights, theories.rules[:, :known, :known, 0, Part.EFFECT, None] == np.arange(len(prior)), 1
    )
    shares[~np.asarray(population.shared.args[1].met)[:known, :known]] = prior
    disagreement = np.maximum(1 - shares.max(-1), 0)
    return Doubts((disagreement + disagreement.T) / 2, weights @ (theories.colors[:, :known, Field.WIN] > 0))
