"""From a sampled theory to the best one near it.

A particle holds whatever the prior drew wherever experience is silent. A plan should not count on that.
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from ..syntax.game import Effect
from .likelihood import Fit
from .meaning import Cast, in_file_order
from .space import Field, Part, Prior, Theory


def log_prior(theory: Theory, prior: Prior) -> float:
    """Relative to the plainest theory. Each entry that is not the plainest value costs a little extra."""
    total = 0.0
    for values, table in zip(theory, prior, strict=True):
        chosen = table[(*np.indices(table.shape[:-1]), values)]
        total += np.log(np.maximum(chosen, 1e-30) / np.maximum(table[..., 0], 1e-30)).sum()
        total -= 0.1 * np.count_nonzero(values)
    return float(total)


def prune(theory: Theory, cast: Cast, prior: Prior, fit: Callable[[Theory], Fit]) -> Theory:
    """Reset each part to its plainest value, unless that makes the theory less probable."""

    def score(candidate: Theory) -> float:
        return float(fit(candidate).log_likelihood) + log_prior(candidate, prior)

    theory = jax.tree.map(np.array, theory)
    rule_numbers = np.arange(theory.rules[..., 0].size).reshape(theory.rules.shape[:3])
    unused = in_file_order(rule_numbers)[~np.asarray(fit(theory).fired)]
    theory.rules.reshape(-1, len(Part))[unused] = 0
    best = score(theory)

    def attempt(array: np.ndarray, index: Any, value: Any = 0) -> bool:
        nonlocal best
        old = array[index].copy()
        if np.array_equal(old, np.broadcast_to(value, old.shape)):
            return True
        array[index] = value
        if (new := score(theory)) >= best:
            best = new
            return True
        array[index] = old
        return False

    for array, index, value in _simplifications(theory, cast, attempt):
        attempt(array, index, value)
    return theory


def _simplifications(
    theory: Theory, cast: Cast, attempt: Callable[..., bool]
) -> Iterator[tuple[Any, Any, Any]]:
    """Lazily, since each depends on what is left by those before."""
    colors, rules = theory.colors, theory.rules
    for index in map(tuple, np.argwhere(rules[..., Part.EFFECT])[::-1]):
        if not attempt(rules, index):
            yield rules, (*index, Part.REWARD), 0
            if rules[index][Part.EFFECT] > Effect.killSprite:
                yield rules, (*index, slice(Part.REWARD)), (Effect.killSprite, 0)
            if rules[index][Part.EFFECT] <= Effect.killSprite:
                rules[index][Part.TARGET] = 0
            if rules[index][Part.EFFECT] in (Effect.reverseDirection, Effect.turnAround):
                yield rules, index, (Effect.stepBack, 0, 0)
    for kind in np.flatnonzero(cast.seen):
        if not attempt(colors, (kind, slice(Field.WIN))):
            yield from ((colors, (kind, field), 0) for field in Field if field < Field.WIN)
        yield from ((colors, (kind, field), 0) for field in (Field.WIN, Field.LOSS))
    yield theory.clock, slice(None), 0
