"""How far each teacher is believed, which claims play has refuted, and how likely the untested ones are."""

import functools
from collections import defaultdict
from typing import NamedTuple

import jax
import numpy as np

from ppl.inference import Population

from ..engine.scalar import on_cpu
from ..theory import testimony
from ..theory.learner import Learner
from ..theory.space import Theory
from .claims import Claim, in_order
from .testimony import Counsel

REFUTED = 0.15  # the posterior probability below which a tested claim counts as refuted


class Teacher(NamedTuple):
    message: str
    reliability: float  # the posterior mean of the share of its claims that come from knowing
    claims: tuple[str, ...]
    refuted: tuple[str, ...]
    not_understood: tuple[str, ...]


class Trust(NamedTuple):
    reliability: np.ndarray  # by teacher
    verdicts: dict[Claim, float]  # the probability of each claim that play has tested
    hearsay: dict[
        Claim, float
    ]  # for each of the rest, the share of the prior's doubt that the advice removes


@on_cpu
@jax.jit
def _weigh(weights: jax.Array, theories: Theory, told: testimony.Testimony) -> tuple[jax.Array, jax.Array]:
    truths = jax.vmap(testimony.truths, (0, None))(theories, told)
    joint = jax.vmap(testimony.log_joint, (0, None))(theories, told)
    return weights @ truths, weights @ (jax.nn.softmax(joint) @ testimony.RELIABILITIES)


def trust_in(counsel: Counsel, learner: Learner) -> Trust:
    counsel.refresh(learner)
    return _trust(counsel, learner, learner.population, len(counsel.tested), id(counsel.claims))


@functools.lru_cache(maxsize=1)
def _trust(counsel: Counsel, learner: Learner, population: Population, *_: int) -> Trust:
    heard, weights = counsel.heard(learner), np.exp(np.asarray(population.log_weights))
    # A claim that was tested since the last step of inference has no verdict yet.
    judged = {key: assertion for key, assertion in heard.items() if assertion in learner.evidence}
    told = testimony.testimony_of(list(judged.values()), learner.prior)
    truths, reliability = map(np.asarray, _weigh(weights, population.particles.retval.theory, told))
    odds: defaultdict[Claim, float] = defaultdict(lambda: 1.0)
    base_rates = {}
    for teacher, claims in enumerate(counsel.claims * counsel.advice.likelihood):
        for claim in claims.keys() - counsel.tested:
            assertion = heard.get((teacher, claim))
            base_rates[claim] = (
                testimony.prior_probability(learner.prior, assertion.pattern) if assertion else 0.1
            )
            if_true, if_false = testimony.likelihood_ratios(
                claims[claim] * reliability[teacher], base_rates[claim]
            )
            odds[claim] *= if_true / if_false
    hearsay = {}
    for claim, rate in base_rates.items():
        opposite = Claim({"kills": "safe", "safe": "kills"}.get(claim.predicate, ""), claim.colors)
        doubt = 1 / (1 + rate / (1 - rate) * odds[claim] / odds[opposite])
        hearsay[claim] = max(1 - doubt / (1 - rate), 0.0)
    verdicts = {claim: float(truth) for (_, claim), truth in zip(judged, truths, strict=False)}
    return Trust(reliability, verdicts, hearsay)


def teachers_of(counsel: Counsel, learner: Learner) -> tuple[Teacher, ...]:
    trust = trust_in(counsel, learner)
    return tuple(
        Teacher(
            message,
            float(reliability),
            tuple(map(str, in_order(claims))),
            tuple(str(claim) for claim in in_order(claims) if trust.verdicts.get(claim, 1) < REFUTED),
            tuple(reading.not_understood),
        )
        for message, reliability, claims, reading in zip(
            counsel.advice.messages, trust.reliability, counsel.claims, counsel.readings, strict=False
        )
    )
