"""A particle filter for discrete steps that tries every branch, and thins them without making copies.

It is that of Fearnhead and Clifford (2003). While there are no more branches than particles, it is exact.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import numpy as np
from scipy.special import logsumexp

from ppl.inference.execution import check_count
from ppl.keys import Key

S = TypeVar("S")


class Fork(NamedTuple):
    """Where one state can go. Every weight is a factor on the state's own."""

    log_weights: np.ndarray  # of each branch
    endings: Sequence[tuple[Any, float]] = ()  # results, with their log weights


class Branched(NamedTuple, Generic[S]):
    results: list[Any]
    log_weights: np.ndarray  # they add up to the evidence
    exact: bool  # whether there was room for every branch that mattered
    unfinished: list[tuple[S, float]]  # after `max_steps`

    @property
    def log_evidence(self) -> float:
        return float(logsumexp(self.log_weights)) if self.results else -np.inf


def branching_filter(
    key: Key,
    start: S,
    fork: Callable[[list[S]], Sequence[Fork]],
    follow: Callable[[S, int], tuple[S, float] | None],
    num_particles: int,
    max_steps: int = 1000,
    negligible: float = 1e-7,
) -> Branched[S]:
    """`fork` gets all the states of a step. `follow(state, branch)` makes a kept branch's state, with a further log
    weight, or gives None for a dead end. A branch with a `negligible` share of the weight that has ended is thinned
    though there is room. The evidence is unbiased.
    """
    check_count("num_particles", num_particles)
    rng, live, exact = np.random.default_rng(np.asarray(jax.random.key_data(key))), [(start, 0.0)], True
    results, weights = [], []
    for _ in range(max_steps):
        forks = fork([state for state, _ in live])
        for (_, weight), own in zip(live, forks, strict=True):
            results += [result for result, _ in own.endings]
            weights += [weight + more for _, more in own.endings]
        branches = np.concatenate(
            [weight + own.log_weights for (_, weight), own in zip(live, forks, strict=True)]
        )
        least = logsumexp(weights) + np.log(negligible) if weights else -np.inf
        kept, kept_weights, roomy = thin(rng, branches, num_particles, least)
        starts = np.cumsum([0, *(len(own.log_weights) for own in forks)])
        parents = starts.searchsorted(kept, "right") - 1
        followed = (
            follow(live[p][0], int(branch - starts[p])) for p, branch in zip(parents, kept, strict=True)
        )
        grown = [(new[0], weight + new[1]) for new, weight in zip(followed, kept_weights, strict=True) if new]
        live, exact = [entry for entry in grown if entry[1] > -np.inf], exact and roomy
        if not live:
            break
    possible = np.flatnonzero(np.array(weights) > -np.inf)
    return Branched([results[n] for n in possible], np.array(weights, float)[possible], exact, live)


def thin(
    rng: np.random.Generator, log_weights: np.ndarray, count: int, least: float = -np.inf
) -> tuple[np.ndarray, np.ndarray, bool]:
    """At most `count` distinct indices, their log weights, and whether it was only `least` that cut any.

    Weights over a threshold stay. The others are raised to it, with a chance in proportion.
    """
    if not (top := log_weights.max(initial=-np.inf)) > -np.inf:
        return np.zeros(0, int), np.zeros(0), True
    weights, threshold = np.exp(log_weights - top), 0.0
    if np.count_nonzero(weights) > count:
        ranked = np.partition(weights, -count)
        largest = np.sort(ranked[-count:])
        # With the k heaviest kept whole, the rest share the other places.
        threshold = ((ranked[:-count].sum() + largest.cumsum()) / np.arange(1, count + 1)).min()
    floor = np.exp(min(least - top, 700))
    roomy, threshold = threshold <= floor, max(threshold, floor, 1e-300)
    marks = np.floor(np.minimum(weights / threshold, 1).cumsum() + rng.random())
    kept = np.flatnonzero(np.diff(marks, prepend=0))
    return kept, top + np.log(np.maximum(weights[kept], threshold)), bool(roomy)
