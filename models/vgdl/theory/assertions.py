"""P(what teachers claimed | theory), with each teacher's reliability summed out.

A teacher of reliability r draws each claim from the true ones with probability r, and else at random. So a
claim that the prior gives probability p is `r / p + 1 - r` times as likely as at random if it is true, and
`1 - r` times if not. That averages to 1 over the prior, so a claim that play has not touched can be left out.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ..native import kernel
from ..native.scalar import Memory, Scalar, at, has_bit, i32
from .space import Prior, Theory, entry_at, shapes_of, starts_of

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


class Assertions(NamedTuple):
    """As arrays, padded to a size class."""

    count: Any
    address: Any  # [assertion, alternative, entry]
    allowed: Any  # the same, a bit for each value
    teacher: Any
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


def packed(assertions: Sequence[Assertion], prior: Prior, capacity: int) -> Assertions:
    size = 32
    while size < len(assertions):
        size *= 4
    shapes, starts = shapes_of(capacity), starts_of(capacity)
    address, allowed = np.zeros((2, size, _ALTERNATIVES, _ENTRIES), np.int64)
    teachers, ratios = np.zeros(size, np.int32), np.ones((2, size, len(RELIABILITIES)), np.float32)
    for row, (teacher, pattern, confidence) in enumerate(assertions):
        teachers[row] = teacher
        ratios[:, row] = likelihood_ratios(confidence * RELIABILITIES, prior_probability(prior, pattern))
        allowed[row, : len(pattern)] = -1
        for option, entries in enumerate(pattern):
            for column, (table, place, values) in enumerate(entries):
                address[row, option, column] = starts[table] + np.ravel_multi_index(place, shapes[table])
                allowed[row, option, column] = sum(1 << value for value in values)
    if_true, if_false = np.log(ratios)
    return Assertions(
        np.int32(len(assertions)),
        address.astype(np.int32),
        allowed.astype(np.int32),
        teachers,
        if_true,
        if_false,
    )


class Verdict(NamedTuple):
    log_likelihood: Any
    truths: Any  # by assertion
    reliability: Any  # by teacher, the posterior mean; 0 if there are no assertions at all


@kernel(returns=Verdict)
def judge(theory: Theory, told: Assertions) -> tuple[Any, ...]:
    memory, grades = Memory(), range(len(RELIABILITIES))
    truths, reliability = memory.exact_column(len(told.teacher)), memory.column(MAX_TEACHERS, real=True)
    log_ratios = memory.table(MAX_TEACHERS, len(grades), real=True)

    def weigh(row: Scalar) -> None:
        def holds(option: Scalar, entry: int) -> Scalar:
            return has_bit(
                at(told.allowed, row, option, entry), entry_at(theory, at(told.address, row, option, entry))
            )

        def any_holds(option: Scalar, found: Scalar) -> Scalar:
            return found | functools.reduce(
                operator.and_, (holds(option, entry) for entry in range(_ENTRIES))
            )

        truths[row] = true = memory.fold(_ALTERNATIVES, any_holds, False)
        for grade in grades:
            ratio = jnp.where(true, at(told.if_true, row, grade), at(told.if_false, row, grade))
            log_ratios[grade][at(told.teacher, row)] += ratio

    def add_teacher(teacher: Scalar, total: Scalar) -> Scalar:
        most = functools.reduce(jnp.maximum, (column[teacher] for column in log_ratios))
        odds = [
            float(p) * jnp.exp(column[teacher] - most)
            for p, column in zip(RELIABILITY_PRIOR, log_ratios, strict=True)
        ]
        reliability[teacher] = sum(
            float(r) * share for r, share in zip(RELIABILITIES, odds, strict=True)
        ) / sum(odds)
        return total + most + jnp.log(sum(odds))

    def run() -> Scalar:
        memory.each(told.count)(weigh)
        return memory.fold(MAX_TEACHERS * i32(told.count > 0), add_teacher, 0.0)

    result, total = memory.run_for(run)
    return total, truths.of(result), reliability.of(result)


class Told(dist.Distribution):
    """The distribution of assertions under a theory, relative to claims at random. It can only be observed."""

    def __init__(self, theory: Theory) -> None:
        super().__init__()
        self.theory = theory

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        return judge(self.theory, value).log_likelihood
