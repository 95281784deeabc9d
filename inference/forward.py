"""Exact filtering for chains with finitely many states, each of which has few successors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.choices import Choices
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction
from ppl.inference.enumeration import enumerate_posterior
from ppl.inference.execution import compiled

_STATES_AT_ONCE = 512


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


def exact_filter(
    step: GenerativeFunction,
    initial: np.ndarray,
    xs: Any,
    shared: Args = (),
    observations: Choices | None = None,
) -> ForwardPass:
    """`forward_filter` for `Scan(step)`, whose carry is an index into the probabilities `initial`.

    The transitions come from enumerating the step's choices, in each state that can be reached. `xs` and the
    observations have a leading axis of steps.
    """
    series, shared = (xs, dict(observations or {})), jax.tree.map(_on_device, shared)
    reached, transitions = np.flatnonzero(initial), []
    for number in range(len(jax.tree.leaves(series)[0])):
        x, given = jax.tree.map(lambda leaf, number=number: np.asarray(leaf)[number], series)
        chunks = np.resize(reached, (-(-len(reached) // _STATES_AT_ONCE), _STATES_AT_ONCE)).astype(np.int32)
        parts = [compiled(_successors)(step, states, x, shared, given) for states in chunks]
        found, logs = (np.concatenate(columns)[: len(reached)] for columns in zip(*parts, strict=True))
        if np.isnan(logs).any() or ((logs > -np.inf) & ((found < 0) | (found >= len(initial)))).any():
            raise InputError(f"step {number} has a NaN weight, or a carry that is no index into `initial`")
        targets, weights = (
            np.zeros((len(initial), logs.shape[1]), np.int32),
            np.zeros((len(initial), logs.shape[1])),
        )
        targets[reached], weights[reached] = found * (logs > -np.inf), np.exp(logs.astype(float))
        transitions.append(Transition(targets, weights))
        if not len(reached := np.unique(found[logs > -np.inf])):
            break
    return forward_filter(initial, transitions)


def _on_device(leaf: Any) -> Any:
    return jnp.asarray(leaf) if isinstance(leaf, np.ndarray) else leaf


def _successors(
    step: GenerativeFunction, states: Any, x: Any, shared: Args, given: Choices
) -> tuple[Any, Any]:
    def of(state: Any) -> tuple[Any, Any]:
        traces = enumerate_posterior(step, (state, x, *shared), given)
        return traces.retvals[0], traces.log_weights + traces.log_evidence

    return jax.vmap(of)(states)
