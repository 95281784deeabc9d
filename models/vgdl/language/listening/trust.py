"""How far each teacher is believed, what play made of each claim, and how likely the untested ones are."""

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ppl.inference import Population

from ...theory import assertions
from ...theory.beliefs import Beliefs
from ...theory.space import Theory
from ...theory.theorist import Theorist, particles_of
from ..claims import Claim, claims_of, in_order
from .advice import HeardAdvice
from .reading import Reading
from .truth import contact_of

SETTLED = (
    0.85  # the posterior probability at which a tested claim counts as confirmed, or its denial as refuted
)


class Teacher(NamedTuple):
    """Each of `claims` is in one of `confirmed`, `refuted` and `untested`."""

    message: str
    # The posterior mean of the share of its claims that come from knowing, if play has tested any.
    reliability: float | None
    claims: tuple[str, ...]
    confirmed: tuple[str, ...]
    refuted: tuple[str, ...]
    untested: tuple[str, ...]
    not_understood: tuple[str, ...]


class Trust(NamedTuple):
    reliability: np.ndarray  # by teacher
    hearsay: dict[Claim, float]  # for each untested claim, the share of the prior's doubt that advice removes


def _judge(
    told: list[assertions.Assertion], theorist: Theorist, weights: np.ndarray, theories: list[Theory]
) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each assertion, and the reliability of each teacher in their light."""
    arrays = assertions.packed(told, theorist.tables, theorist.capacity)
    _, truths, reliability = zip(*(assertions.judge(theory, arrays) for theory in theories), strict=True)
    return weights @ truths, weights @ reliability


def trust_in(heard: HeardAdvice, theorist: Theorist) -> Trust:
    heard.refresh(theorist)
    return _trust(heard, theorist, theorist.population, len(heard.tested), id(heard.claims))


@functools.lru_cache(maxsize=1)
def _trust(heard: HeardAdvice, theorist: Theorist, population: Population, *_: int) -> Trust:
    by_claim = heard.by_claim(theorist)
    # An untested claim factorises, so it is summed out exactly, which twenty particles could not match.
    tested = [assertion for (_, claim), assertion in by_claim.items() if claim in heard.tested]
    reliability = _judge(
        [told for told in tested if told in theorist.evidence], theorist, *particles_of(population)
    )[1]
    odds: defaultdict[Claim, float] = defaultdict(lambda: 1.0)
    base_rates = {}
    for teacher, claims in enumerate(heard.claims * heard.advice.likelihood):
        for claim in claims.keys() - heard.tested:
            assertion = by_claim.get((teacher, claim))
            base_rates[claim] = (
                assertions.prior_probability(theorist.tables, assertion.pattern) if assertion else 0.1
            )
            if_true, if_false = assertions.likelihood_ratios(
                claims[claim] * reliability[teacher], base_rates[claim]
            )
            odds[claim] *= if_true / if_false
    hearsay = {}
    for claim, rate in base_rates.items():
        opposite = Claim({"kills": "safe", "safe": "kills"}.get(claim.predicate, ""), claim.colors)
        doubt = 1 / (1 + rate / (1 - rate) * odds[claim] / odds[opposite])
        hearsay[claim] = max(1 - doubt / (1 - rate), 0.0)
    return Trust(reliability, hearsay)


def teachers_of(heard: HeardAdvice, theorist: Theorist, beliefs: Beliefs) -> tuple[Teacher, ...]:
    heard.refresh(theorist)
    by_claim = heard.by_claim(theorist)
    judged = {
        key: by_claim[key] for key in by_claim if key[1] in heard.tested and _had_occasion(key[1], theorist)
    }
    truths, reliability = _judge(list(judged.values()), theorist, *theorist.draw(2))
    verdicts = _seen_to_hold({claim for claims in heard.claims for claim in claims}, theorist, beliefs)
    weighed = set()
    for (teacher, claim), truth in zip(judged, truths, strict=False):
        if max(truth, 1 - truth) >= SETTLED:
            verdicts[claim] = bool(truth > 0.5)
            weighed.add(teacher)

    def having(claims: dict[Claim, float], *wanted: bool | None) -> tuple[str, ...]:
        return tuple(str(claim) for claim in in_order(claims) if verdicts.get(claim) in wanted)

    return tuple(
        Teacher(
            message,
            float(reliability[teacher]) if teacher in weighed else None,
            (*having(claims, True, False, None), *_pending(reading)),
            having(claims, True),
            having(claims, False),
            (*having(claims, None), *_pending(reading)),
            tuple(reading.not_understood),
        )
        for teacher, (message, claims, reading) in enumerate(
            zip(heard.advice.messages, heard.claims, heard.readings, strict=True)
        )
    )


def _pending(reading: Reading) -> list[str]:
    """What was said of movers or colours that never appeared."""
    unseen = in_order(claim for claims in reading.unseen.values() for claim in claims)
    return [*reading.waiting, *map(str, unseen)]


def _had_occasion(claim: Claim, theorist: Theorist) -> bool:
    """Of two colours that never came close, a theory can only repeat what it was told."""
    pair = contact_of(claim, theorist.tracker)
    return pair is None or bool(theorist.tallies.met[pair] or theorist.tallies.tested[pair])


def _seen_to_hold(claims: set[Claim], theorist: Theorist, beliefs: Beliefs) -> dict[Claim, bool]:
    """Verdicts on the claims that inference leaves out, since no few entries of a theory decide them."""
    tracker, verdicts = theorist.tracker, {}
    for claim in claims:
        if claim.predicate == "player":
            verdicts[claim] = bool(tracker.controlled[tracker.colors.index(claim.colors[0])])
        elif claim.predicate == "bullet" and tracker.is_shot.any():
            verdicts[claim] = bool(tracker.is_shot[tracker.colors.index(claim.colors[0])])
        elif (
            claim.predicate == "becomes"
            and sum(w for w, g in beliefs.samples if claim in claims_of(g)) >= SETTLED
        ):
            verdicts[claim] = True
    return verdicts
