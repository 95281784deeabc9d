"""What the particles make of each contact and each way to win, as the probabilities that goals are scored by."""

import functools
from collections import Counter
from typing import NamedTuple

import jax
import numpy as np

from ppl.inference import Population

from ..theory.model import sorts_of
from ..theory.space import ALONE, JOINTLY, TIME_WINS, Clock, Field, Part, holds_on
from ..theory.theorist import Theorist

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
    dread: np.ndarray | None = None  # that an untested touch kills, if the prior tells sorts apart

    def steadied(self) -> "Odds":
        """Without the small differences that are only the luck of the draw."""
        return self._replace(
            disagreement=np.full_like(self.disagreement, 0.3),
            kills=np.where(self.kills > 0.6, 1.0, 0.0),
            must_go=np.where(self.must_go > 0.6, 0.8, 0.1),
            must_stay=np.where(self.must_stay > 0.6, 0.8, 0.1),
            wins=(),
        )


def odds_of(theorist: Theorist, kinds: tuple[int, ...]) -> Odds:
    """`kinds` has the theorist's number for each type; one past the last stands for a colour never seen."""
    assert theorist.population is not None
    return _odds(theorist, theorist.population, kinds, theorist.witness.level)


@functools.lru_cache(maxsize=2)
def _odds(theorist: Theorist, population: Population, kinds: tuple[int, ...], level: int) -> Odds:
    weights, prior, known = (
        np.exp(np.asarray(population.log_weights, float)),
        theorist.tables,
        population.shared.args[1].known,
    )
    colors, rules, clock = jax.tree.map(np.asarray, population.particles.retval.theory)
    seen = np.array(kinds) < len(theorist.tracker.colors)
    index = np.where(seen, kinds, 0)
    met = np.asarray(known.met)[index[:, None], index]
    effects = (rules[..., Part.EFFECT] * holds_on(rules[..., Part.LEVELS], level))[:, index[:, None], index]
    # The rules of a pair that never came close are not drawn. They are as the prior has them, exactly.
    sorts = sorts_of(theorist.best.colors, theorist.known, np)[index]
    first = prior.contacts[sorts[:, None], sorts]
    shares = np.where(
        met[..., None], np.tensordot(weights, effects[..., :1] == np.arange(first.shape[-1]), 1), first
    )
    disagreement = np.maximum(1 - shares.max(-1), 0)
    traits, you = [option.traits for option in theorist.space.options], kinds.index(0)
    fatal, blocks = (np.array([getattr(t, name) for t in traits]) for name in ("only_removes", "goes_back"))
    parted = (blocks[effects[:, you]] | blocks[effects[:, :, you]]).any(-1)
    dread = first[you, :, : len(fatal)] @ fatal
    kills = np.where(met[you], weights @ (fatal[effects[:, you]].any(-1) & ~parted), dread)

    counted = holds_on(colors[:, index, Field.LEVELS], level) & seen & ~theorist.tracker.controlled[index]
    wins, losses = (colors[:, index, field] * counted for field in (Field.WIN, Field.LOSS))
    groups: Counter[tuple[tuple[int, ...], int]] = Counter()
    for weight, roles, left in zip(weights, wins, clock[:, Clock.WIN_COUNT].tolist(), strict=True):
        groups[tuple(np.flatnonzero(roles == JOINTLY).tolist()), left] += weight
        groups.update({((kind,), 0): weight for kind in np.flatnonzero(roles == ALONE).tolist()})
    must_go, must_stay = (
        (weights @ (roles > 0) + PRIOR_WEIGHT * (1 - prior.stakes[sorts, field - Field.WIN, 0]))
        / (1 + PRIOR_WEIGHT)
        for roles, field in ((wins, Field.WIN), (losses, Field.LOSS))
    )
    ways = tuple((group, left, float(share)) for (group, left), share in groups.most_common() if group)
    waiting = float(weights @ (clock[:, Clock.OUTCOME] == TIME_WINS))
    return Odds(
        (disagreement + disagreement.T) / 2,
        kills,
        must_go,
        must_stay,
        ways,
        waiting,
        dread if prior.tied else None,
    )
