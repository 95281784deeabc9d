"""P(what teachers claimed | theory), with each teacher's reliability summed out.

A teacher of reliability r draws each claim from the true ones with probability r, and else at random. So a
claim that the prior gives probability p is `r / p + 1 - r` times as likely as at random if it is true, and
`1 - r` times if not. That averages to 1 over the prior, so a claim that play has not touched can be left out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from .space import Prior, Theory

MAX_TEACHERS = 16
RELIABILITIES = np.array([0.02, 0.3, 0.6, 0.85, 0.97])
RELIABILITY_PRIOR = np.array([0.06, 0.06, 0.08, 0.3, 0.5])  # most messages hold no false claim


class Entry(NamedTuple):
    """That one entry of a theory has one of these values, which are below 32."""

    table: int  # a field of `Theory`
    place: tuple[int, ...]
    values: tuple[int, ...]


Pattern = Sequence[Sequence[Entry]]  # holds if all the entries of any one alternative do
_ALTERNATIVES, _ENTRIES = 4, 3


class Assertion(NamedTuple):
    teacher: int
    pattern: Pattern
    confidence: float  # that the teacher did claim it


class Testimony(NamedTuple):
    """Assertions as arrays, padded to a size class."""

    index: Any  # [assertion, alternative, entry], into the flattened theory
    allowed: Any  # the same, a bit for each value
    teacher: Any  # [teacher, assertion]
    if_true: Any  # [assertion, reliability]: log likelihood ratios
    if_false: Any


def prior_row(prior: Prior, entry: Entry) -> np.ndarray:
    """The prior over an entry's values, which is the same for every colour."""
    table = prior[entry.table]
    return table[entry.place[len(entry.place) + 1 - table.ndim :]]


def prior_probability(prior: Prior, pattern: Pattern) -> float:
    chances = [np.prod([prior_row(prior, e)[list(e.values)].sum() for e in entries]) for entries in pattern]
    return float(1 - np.prod(1 - np.array(chances)))


def likelihood_ratios(informed: Any, base_rate: float) -> tuple[Any, Any]:
    """If a claim is true and if it is false, given the probability that it was drawn from the true ones."""
    return informed / base_rate + 1 - informed, 1 - informed


def testimony_of(assertions: Sequence[Assertion], prior: Prior) -> Testimony:
    size, capacity = 32, prior.pair.shape[-1]
    while size < len(assertions):
        size *= 4
    shapes = (
        (capacity, len(prior.color)),
        (capacity, capacity + 1, *prior.pair.shape[:2]),
        (len(prior.clock),),
    )
    starts = np.cumsum([0, *map(np.prod, shapes)])
    index, allowed = np.zeros((2, size, _ALTERNATIVES, _ENTRIES), np.int64)
    teachers = np.zeros((MAX_TEACHERS, size), np.float32)
    ratios = np.ones((2, size, len(RELIABILITIES)), np.float32)
    for row, (teacher, pattern, confidence) in enumerate(assertions):
        teachers[teacher, row] = 1
        ratios[:, row] = likelihood_ratios(confidence * RELIABILITIES, prior_probability(prior, pattern))
        allowed[row, : len(pattern)] = -1
        for option, entries in enumerate(pattern):
            for column, (table, place, values) in enumerate(entries):
                index[row, option, column] = starts[table] + np.ravel_multi_index(place, shapes[table])
                allowed[row, option, column] = sum(1 << value for value in values)
    return Testimony(index.astype(np.int32), allowed.astype(np.int32), teachers, *np.log(ratios))


def truths(theory: Theory, testimony: Testimony) -> jax.Array:
    values = jnp.concatenate([part.ravel() for part in theory])[testimony.index]
    return ((testimony.allowed >> values) & 1 == 1).all(-1).any(-1)


def log_joint(theory: Theory, testimony: Testimony) -> jax.Array:
    """Of each teacher's claims and each reliability."""
    ratios = jnp.where(truths(theory, testimony)[:, None], testimony.if_true, testimony.if_false)
    return (testimony.teacher[..., None] * ratios).sum(1) + np.log(RELIABILITY_PRIOR)


class Told(dist.Distribution):
    """The distribution of testimony under a theory, relative to claims at random. It can only be observed."""

    def __init__(self, theory: Theory) -> None:
        super().__init__()
        self.theory = theory

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        by_teacher = jax.nn.logsumexp(log_joint(self.theory, value), axis=1)
        return jnp.where(value.teacher.any(1), by_teacher, 0).sum()
