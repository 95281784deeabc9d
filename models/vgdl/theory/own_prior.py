"""What the search for the best theory, which knows only tables, needs of a prior that is a user's model."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ppl import GenerativeFunction, Trace
from ppl.errors import InputError
from ppl.inference import Population, importance

from .model import Rules, address_of_theory, as_choices
from .space import KnownColors, Tables, Theory

DRAWS = 64


def mean_tables(prior: GenerativeFunction, known: KnownColors) -> Tables:
    """Averaged over the model's other choices. They guide proposals, and say how likely a claim is beforehand."""
    drawn = importance(jax.random.key(0), prior, (known,), None, DRAWS).particles.retval
    if not isinstance(drawn, Rules):
        raise InputError("a prior must return the rules that it gets from theory_prior")
    return Tables(*(np.asarray(table).mean(0).astype(table.dtype) for table in drawn.tables))


def given_best_particle(
    prior: GenerativeFunction, population: Population, known: KnownColors
) -> tuple[Tables, Callable[[Theory], float]]:
    """With the model's other choices as that has them: the tables, and the log density that the model adds to those."""
    trace = population.trace(int(np.argmax(population.particles.score)))
    prefix = address_of_theory(trace)
    others = {a.removeprefix("theory/"): trace[a] for a in trace.addresses if not a.startswith(prefix)}
    added = functools.partial(_added(prior, prefix.removeprefix("theory/")), known, others)
    return jax.tree.map(np.asarray, trace.retval.tables), lambda theory: float(added(theory))


@functools.lru_cache(maxsize=8)
def _added(prior: GenerativeFunction, prefix: str) -> Callable[..., Any]:
    def added(known: KnownColors, others: dict[str, Any], theory: Theory) -> Any:
        trace: Trace = prior.generate(
            jax.random.key(0), (known,), others | as_choices(theory, known, prefix)
        )[0]
        return sum(trace.logp(a).sum() for a in trace.sites if not a.startswith(prefix))

    return jax.jit(added)
