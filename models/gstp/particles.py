"""The paper's inference: SMC over walks, one phrase at a time."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl import Trace
from ppl.errors import InputError
from ppl.inference import DeadPopulationWarning, cycle, importance, kernel, mh, repeat, smc_step
from ppl.models.gstp.agent import Agent
from ppl.models.gstp.story import described_walk

_PADDING = 6  # sentences are padded to a multiple of this many phrases, so that they share compiled code


def _redraw_from(key: Any, model: Any, trace: Trace) -> tuple[Trace, Any]:
    """Propose a new walk from a random phrase on."""
    _, likelihoods, heard, _ = trace.args
    pick, move = jax.random.split(key)
    return mh(
        move,
        model,
        trace,
        {"legs": jnp.arange(2 * len(likelihoods)) >= 2 * jax.random.randint(pick, (), 0, heard)},
    )


def _redraw_goal(key: Any, model: Any, trace: Trace) -> tuple[Trace, Any]:
    """Propose another goal for the same heard runs."""
    _, likelihoods, heard, _ = trace.args
    return mh(key, model, trace, {"start/goal": True, "legs": jnp.arange(2 * len(likelihoods)) >= 2 * heard})


def filter_phrases(
    key: Any,
    agent: Agent,
    tables: np.ndarray,
    omission_rate: float,
    particles: int,
    sweeps: int,
    num_paths: int,
) -> tuple[np.ndarray, np.ndarray]:
    """P(goal) before any phrase and after each, and some walks from the last posterior."""
    likelihoods = np.pad(tables, [(0, -len(tables) % _PADDING), (0, 0), (0, 0)], constant_values=1)
    agent, likelihoods = jax.tree.map(jnp.asarray, (agent, likelihoods))
    sweep = cycle(kernel(_redraw_goal, described_walk), kernel(_redraw_from, described_walk))
    moves = repeat(sweep, np.int32(sweeps)) if sweeps else None
    first, last, *keys = jax.random.split(key, len(tables) + 2)
    population = importance(
        first, described_walk, (agent, likelihoods, np.int32(0), omission_rate), None, particles
    )
    history = [np.asarray(agent.prior, float)]
    for heard, step_key in enumerate(keys, 1):
        with warnings.catch_warnings(action="ignore", category=DeadPopulationWarning):
            args = agent, likelihoods, np.int32(heard), omission_rate
            population = smc_step(step_key, described_walk, population, args, kernel=moves)
        if not population.log_evidence > -np.inf:
            raise InputError(f"no particle fits phrase {heard}; use more particles, or exact inference")
        mass = np.bincount(population["start/goal"], population.weights, len(agent.prior))
        history.append(mass / mass.sum())
    drawn = jax.random.choice(last, particles, (num_paths,), p=population.weights)
    return np.stack(history), np.asarray(population.retvals)[np.asarray(drawn), : 2 * len(tables)]
