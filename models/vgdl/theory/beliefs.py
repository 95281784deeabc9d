"""Posterior probabilities of rules, from the particles."""

import functools
from dataclasses import dataclass

import jax
import numpy as np

from ppl.inference import Population

from .learner import Learner
from .space import Field, Part


@dataclass(frozen=True)
class Summary:
    disagreement: np.ndarray
    ending_odds: dict[Field, np.ndarray]


def summarise(learner: Learner) -> Summary:
    return _summarise(learner, learner.population)


@functools.lru_cache(maxsize=1)
def _summarise(learner: Learner, population: Population) -> Summary:
    known, weights = len(learner.tracker.colors), np.exp(np.asarray(population.log_weights))
    theory = jax.tree.map(np.asarray, population.particles.retval.theory)
    effects = theory.rules[:, :known, :known, 0, Part.EFFECT]
    shares = np.tensordot(weights, effects[..., None] == np.arange(learner.prior.pair.shape[-1]), 1)
    shares[~learner.cast.met[:known, :known]] = learner.prior.pair[0, Part.EFFECT]
    disagreement = 1 - shares.max(-1)
    return Summary(
        (disagreement + disagreement.T) / 2,
        {field: weights @ (theory.colors[:, :known, field] > 0) for field in (Field.WIN, Field.LOSS)},
    )
