"""Exact filtering for chains with finitely many states, each of which has few successors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppl.errors import InputError


class Transition(NamedTuple):
    """State `s` goes to `targets[s, k]` with weight `weights[s, k]`: a probability times a likelihood."""

    targets: np.ndarray
    weights: np.ndarray


class ForwardPass(NamedTuple):
    beliefs: np.ndarray  # over states, before the first transition and after each
    log_evidence: float
    transitions: Sequence[Transition]

    def sample_paths(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Sequences of states from the posterior given every transition, one in each row."""
        paths = np.empty((count, len(self.beliefs)), int)
        paths[:, -1] = rng.choice(self.beliefs.shape[1], count, p=self.beliefs[-1])
        for step, (targets, weights) in reversed(list(enumerate(self.transitions))):
            for state in np.unique(paths[:, step + 1]):
                odds = self.beliefs[step] * (weights * (targets == state)).sum(-1)
                here = paths[:, step + 1] == state
                paths[here, step] = rng.choice(len(odds), here.sum(), p=odds / odds.sum())
        return paths


def forward_filter(initial: np.ndarray, transitions: Sequence[Transition]) -> ForwardPass:
    """The forward algorithm, in 64-bit floats. It is an error for the evidence to be 0."""
    beliefs, log_evidence = [np.asarray(initial, float) / np.sum(initial)], 0.0
    for step, (targets, weights) in enumerate(transitions):
        flow = beliefs[-1][:, None] * weights
        mass = np.bincount(np.ravel(targets), flow.ravel(), len(initial))
        if not 0 < mass.sum() < np.inf:
            raise InputError(f"no state is possible after step {step}")
        beliefs.append(mass / mass.sum())
        log_evidence += float(np.log(mass.sum()))
    return ForwardPass(np.stack(beliefs), log_evidence, transitions)
