"""Restoring doubt about rules that nothing has tested.

After resampling, most particles share whatever one ancestor drew for such a rule, and moves that rewrite one
rule at a time are slow to undo that. These Metropolis moves redraw many from the prior at once.
"""

from collections.abc import Callable

import numpy as np

from .space import Prior, Theory

SWEEPS, BLOCKS = 2, 10


def refreshed(
    theory: Theory,
    pairs: np.ndarray,
    prior: Prior,
    log_likelihood: Callable[[Theory], float],
    rng: np.random.Generator,
) -> Theory:
    """`pairs` has rows of actor and partner. The posterior stays invariant if they do not depend on `theory`."""
    bounds, score = prior.pair.cumsum(-1), log_likelihood(theory)
    for _ in range(SWEEPS):
        for block in filter(len, np.array_split(rng.permutation(pairs), BLOCKS)):
            points = rng.random((len(block), *bounds.shape[:-1], 1)) * bounds[..., -1:]
            proposal = theory._replace(rules=theory.rules.copy())
            proposal.rules[tuple(block.T)] = (bounds[..., :-1] <= points).sum(-1)
            if (proposed := log_likelihood(proposal)) > score - rng.exponential():
                theory, score = proposal, proposed
    return theory
