"""P(what teachers claimed | theory), with each teacher's reliability summed out.

A teacher of reliability r draws each claim from the true ones with probability r, and else at random. So a
claim that the prior gives probability p is `r / p + 1 - r` times as likely as at random if it is true, and
`1 - r` times if not. That averages to 1 over the prior.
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
from ..native.scalar import Memory, Scalar, at, has_bit
from .space import Entries, Tables, Theory, shapes_of, starts_of

MAX_TEACHERS = 16
RELIABILITIES = np.array([0.02, 0.3, 0.6, 0.85, 0.97])
RELIABILITY_PRIOR = np.array([0.06, 0.06, 0.08, 0.3, 0.5])  # most messages hold no false claim
USUAL_RELIABILITY = float(RELIABILITY_PRIOR @ RELIABILITIES)
TALKATIVENESS = 0.3  # the most that a simulated teacher's probability of raising a topic can be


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


def prior_row(prior: Tables, entry: Entry) -> np.ndarray:
    """The prior over an entry's values, which is the same for every colour."""
    table = prior[entry.table]
    return table[entry.place[len(entry.place) + 1 - table.ndim :]]


def prior_probability(prior: Tables, pattern: Pattern) -> float:
    chances = [np.prod([prior_row(prior, e)[list(e.values)].sum() for e in entries]) for entries in pattern]
    return float(1 - np.prod(1 - np.array(chances)))


def likelihood_ratios(informed: Any, base_rate: float) -> tuple[Any, Any]:
    """If a claim is true and if it is false, given the probability that it was drawn from the true ones."""
    return informed / base_rate + 1 - informed, 1 - informed


def packed(assertions: Sequence[Assertion], prior: Tables, capacity: int) -> Assertions:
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


def mentioned_pairs(assertions: Sequence[Assertion], shape: tuple[int, ...]) -> np.ndarray:
    """Flags for each actor and partner whose rules some assertion speaks of."""
    flags, rules = np.zeros(shape, bool), Theory._fields.index("rules")
    for entry in (entry for assertion in assertions for entries in assertion.pattern for entry in entries):
        if entry.table == rules:
            flags[entry.place[:2]] = True
    return flags


class Verdict(NamedTuple):
    log_likelihood: Any
    truths: Any  # by assertion
    reliability: Any  # by teacher, the posterior mean


class Judge:
    """The likelihood of assertions, in scalar code."""

    def __init__(self, memory: Memory, theory: Entries, told: Assertions) -> None:
        self.memory, self.theory, self.told = memory, theory, told
        self.truths = memory.exact_column(len(told.teacher))
        self.reliability = memory.column(MAX_TEACHERS, real=True)
        self._log_ratios = memory.table(MAX_TEACHERS, len(RELIABILITIES), real=True)

    def log_likelihood(self) -> Scalar:
        first = self._log_ratios[0]
        self.memory.write_block(first.start, jnp.zeros(first.rows * first.stride, np.int32))
        return self.memory.fold(self.memory.fold(self.told.count, self._weigh, 0), self._add_teacher, 0.0)

    def _weigh(self, row: Scalar, teachers: Scalar) -> Scalar:
        told, teacher = self.told, at(self.told.teacher, row)

        def holds(option: Scalar, entry: int) -> Scalar:
            value = self.theory.values[at(told.address, row, option, entry)]
            return has_bit(at(told.allowed, row, option, entry), value)

        def any_holds(option: Scalar, found: Scalar) -> Scalar:
            return found | functools.reduce(
                operator.and_, (holds(option, entry) for entry in range(_ENTRIES))
            )

        self.truths[row] = true = self.memory.fold(_ALTERNATIVES, any_holds, False)
        for grade, column in enumerate(self._log_ratios):
            column[teacher] += jnp.where(true, at(told.if_true, row, grade), at(told.if_false, row, grade))
        return jnp.maximum(teachers, teacher + 1)

    def _add_teacher(self, teacher: Scalar, total: Scalar) -> Scalar:
        logs = [column[teacher] for column in self._log_ratios]
        most = functools.reduce(jnp.maximum, logs)
        odds = [float(p) * jnp.exp(log - most) for p, log in zip(RELIABILITY_PRIOR, logs, strict=True)]
        mean = sum(float(r) * share for r, share in zip(RELIABILITIES, odds, strict=True)) / sum(odds)
        self.reliability[teacher] = mean
        return total + most + jnp.log(sum(odds))


@kernel(returns=Verdict)
def judge(theory: Theory, told: Assertions) -> tuple[Any, ...]:
    memory = Memory()
    entries = Entries(memory, len(theory.colors))
    court = Judge(memory, entries, told)

    def run() -> Scalar:
        entries.load(theory)
        memory.write_block(
            court.reliability.start, np.full(MAX_TEACHERS, USUAL_RELIABILITY, np.float32).view(np.int32)
        )
        return court.log_likelihood()

    result, total = memory.run_for(run)
    return total, court.truths.of(result), court.reliability.of(result)


class Told(dist.Distribution):
    """The distribution of assertions under a theory, relative to claims at random.

    To sample from it, give the `topics` that a teacher might raise.
    """

    def __init__(self, theory: Theory, topics: Assertions | None = None) -> None:
        super().__init__()
        self.theory, self.topics = theory, topics

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        return judge(self.theory, value).log_likelihood

    def sample(self, key: Any, sample_shape: Any = ()) -> Any:
        """Each topic comes up seldom, and in proportion to its likelihood ratio."""
        if (topics := self.topics) is None:
            raise NotImplementedError
        grade_key, mention_key = jax.random.split(key)
        grades = jax.random.categorical(grade_key, np.log(RELIABILITY_PRIOR), shape=(MAX_TEACHERS,))
        rows = np.arange(len(topics.teacher))
        if_true, if_false = (jnp.asarray(logs)[rows, grades[topics.teacher]] for logs in topics[-2:])
        odds = jnp.where(judge(self.theory, topics).truths, if_true, if_false) - jnp.max(topics.if_true, 1)
        raised = jax.random.bernoulli(mention_key, TALKATIVENESS * jnp.exp(odds)) & (rows < topics.count)
        order = jnp.argsort(~raised, stable=True)
        return Assertions(raised.sum(), *(jnp.asarray(column)[order] for column in topics[1:]))
