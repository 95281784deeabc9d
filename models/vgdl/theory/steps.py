"""The library's SMC steps, with this model's moves."""

from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial as Bound

from ppl import Trace
from ppl.inference import Kernel, Population, rejuvenate, resample, smc_step, surrogate_mh

from .edits import Aim
from .model import as_choices, game_model
from .sweep import Manner, Target, sweep


def _move(aim: Aim, moves: Any, manner: Any, key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
    def propose(key: jax.Array, trace: Trace) -> tuple[dict[str, Any], Any]:
        target = Target(*trace.args)
        swept = sweep(jax.random.bits(key).view(np.int32), trace.retval, target, aim, moves, manner)
        return as_choices(swept.theory, target.known), swept.gain

    return surrogate_mh(key, game_model, trace, propose)


def sweeping(aim: Aim, moves: int, manner: Manner = Manner.METROPOLIS) -> Kernel:
    """A native chain of edits proposes, and the model itself has the last word."""
    return Bound(_move, aim, np.int32(moves), np.int32(manner))


def weighted_step(key: jax.Array, population: Population, target: Target, aim: Aim, moves: int) -> Population:
    return smc_step(key, game_model, population, tuple(target), kernel=sweeping(aim, moves))


def paper_step(key: jax.Array, population: Population, target: Target, aim: Aim, moves: int) -> Population:
    """Algorithm 1: uncorrected moves, then resampling on the whole joint probability."""
    update_key, move_key, resample_key = jax.random.split(key, 3)
    population = smc_step(update_key, game_model, population, tuple(target), ess_threshold=0.0)
    population = rejuvenate(move_key, population, sweeping(aim, moves, Manner.UNCORRECTED))
    return resample(resample_key, population.replace(log_weights=jax.nn.log_softmax(population.scores)))
