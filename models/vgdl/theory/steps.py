"""The library's SMC steps, with this model's moves. All the Hastings moves share one compiled kernel."""

from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial as Bound

from ppl.inference import Kernel, Population, rejuvenate, repeat, resample, smc_step

from .edits import Aim
from .model import game_model
from .proposals import hastings_move, uncorrected_move


def _hastings_moves(aim: Aim, moves: int) -> Kernel:
    return repeat(Bound(hastings_move, aim), np.int32(moves))


def moved(key: jax.Array, population: Population, aim: Aim, moves: int) -> Population:
    """While the evidence is as it was, the particles need no new scores."""
    return rejuvenate(key, population, _hastings_moves(aim, moves))


def weighted_step(key: jax.Array, population: Population, args: Any, aim: Aim, moves: int) -> Population:
    return smc_step(key, game_model, population, args, kernel=_hastings_moves(aim, moves))


@jax.jit
def paper_step(key: jax.Array, population: Population, args: Any, aim: Aim, moves: int) -> Population:
    """Algorithm 1: uncorrected moves, then resampling on the whole joint probability."""
    update_key, move_key, resample_key = jax.random.split(key, 3)
    population = smc_step(update_key, game_model, population, args, ess_threshold=0.0)
    population = rejuvenate(move_key, population, repeat(Bound(uncorrected_move, aim), moves))
    return resample(resample_key, population.replace(log_weights=jax.nn.log_softmax(population.scores)))
