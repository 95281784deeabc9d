"""What the particles make of each contact and each way to win, as the probabilities that goals are scored by."""

import functools
from collections import Counter
from typing import NamedTuple

import jax
import numpy as np

from ppl.inference import Population

from ..theory.learner import Learner
from ..theory.space import ALONE, JOINTLY, TIME_WINS, Clock, Field, Part, holds_on

PRIOR_WEIGHT = 0.3  # beside the particles' 1, since so few of them miss what is merely unlikely


class Odds(NamedTuple):
    """Arrays by kind."""

    disagreement: np.ndarray  # [kind, kind]: one minus the share of particles with the commonest rule
    kills: np.ndarray  # that touching it removes the avatar
    must_go: np.ndarray  # that it must be gone to win
    must_stay: np.ndarray  # that its running out loses
    wins: tuple[
        tuple[tuple[int, ...], int, float], ...
    ]  # kinds, how many may be left, and the probability that that wins
    waiting_wins: float


def odds_of(learner: Learner, kinds: tuple[int, ...]) -> Odds:
    """`kinds` has the learner's number for each type; one past the last stands for a colour never seen."""
    assert learner.population is not None
    return _odds(learner, learner.population, kinds, learner.witness.level)


@functools.lru_cache(maxsize=1)
def _odds(learner: Learner, population: Population, kinds: tuple[int, ...], level: int) -> Odds:
    weights, prior, known = (
        np.exp(np.asarray(population.log_weights, float)),
        learner.prior,
        population.shared.args[1],
    )
    colors, rules, clock = jax.tree.map(np.asarray, population.particles.retval)
    seen = np.array(kinds) < len(learner.tracker.colors)
    index = np.where(seen, kinds, 0)
    met = np.asarray(known.met)[index[:, None], index]
    effects = (rules[..., Part.EFFECT] * holds_on(rules[..., Part.LEVELS], level))[:, index[:, None], index]
    # The rules of a pair that never came close are not drawn. They are as the prior has them, exactly.
    first = prior.pair[0, Part.EFFECT]
    shares = np.where(
        met[..., None], np.tensordot(weights, effects[..., :1] == np.arange(len(first)), 1), first
    )
    disagreement = np.maximum(1 - shares.max(-1), 0)
    traits, you = [option.traits for option in learner.space.options], kinds.index(0)
    fatal, blocks = (np.array([getattr(t, name) for t in traits]) for name in ("only_removes", "goes_back"))
    parted = (blocks[effects[:, you]] | blocks[effects[:, :, you]]).any(-1)
    kills = np.where(
        met[you], weights @ (fatal[effects[:, you]].any(-1) & ~parted), first[: len(fatal)] @ fatal
    )

    counted = holds_on(colors[:, index, Field.LEVELS], level) & seen & ~learner.tracker.controlled[index]
    wins, losses = (colors[:, index, field] * counted for field in (Field.WIN, Field.LOSS))
    groups: Counter[tuple[tuple[int, ...], int]] = Counter()
    for weight, roles, left in zip(weights, wins, clock[:, Clock.WIN_COUNT].tolist(), strict=True):
        groups[tuple(np.flatnonzero(roles == JOINTLY).tolist()), left] += weight
        groups.update({((kind,), 0): weight for kind in np.flatnonzero(roles == ALONE).tolist()})
    must_go, must_stay = (
        (weights @ (roles > 0) + PRIOR_WEIGHT * (1 - prior.color[field, 0])) / (1 + PRIOR_WEIGHT)
        for roles, field in ((wins, Field.WIN), (losses, Field.LOSS))
    )
    ways = tuple((group, left, float(share)) for (group, left), share in groups.most_common() if group)
    waiting = float(weights @ (clock[:, Clock.OUTCOME] == TIME_WINS))
    return Odds((disagreement + disagreement.T) / 2, kills, must_go, must_stay, ways, waiting)
