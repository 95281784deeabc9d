"""From a program to ratings: sample scenes that fit it, bump them, and rate the outcomes."""

import warnings
from typing import Any, NamedTuple

import jax
import numpy as np

from ppl import Trace
from ppl.errors import InputError
from ppl.inference import (
    DeadPopulationWarning,
    Population,
    importance,
    kernel,
    mh,
    rejection,
    repeat,
    smc_step,
)
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.physics import Bump
from ppl.models.blockworld.rating import rating_distribution
from ppl.models.blockworld.scene import Scene, columns_of
from ppl.models.blockworld.story import MAX_COLUMNS, bump, described_scene, encode

_PARTICLES = 4096  # also the batch of rejection, so that the two share compiled code
_MOST_TRIES = 400_000  # past this, SMC is cheaper than rejection
_MOVES = 32
_STRICTNESS = (0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25)
_BUMPS_AT_ONCE = 64
_MOST_BUMPS = 8  # for each run that is asked for


class Prediction(NamedTuple):
    ratings: np.ndarray  # P(1), ..., P(7), from "more red falls" to "more yellow falls"
    outcomes: np.ndarray  # the shares of runs with more red, more yellow and a tie on the floor
    prior_probability: float  # of a scene that fits the description
    bumps: list[Bump]  # every run that was simulated
    fallen: np.ndarray  # their numbers of red and of yellow blocks on the floor

    @property
    def mean(self) -> float:
        return float(self.ratings @ np.arange(1, 8))


def predict(program: Program, runs: int = 400, seed: int = 0) -> Prediction:
    """Simulate bumps of scenes that fit the program until blocks have fallen in at least `runs` of them."""
    if runs < 1:
        raise InputError("runs must be at least 1")
    scene_key, bump_key = jax.random.split(jax.random.key(seed))
    scenes, probability = sample_scenes(scene_key, program, runs)
    bumps: list[Bump] = []
    fallen = np.zeros((0, 2), int)
    while fallen.any(-1).sum() < runs and len(bumps) < _MOST_BUMPS * runs:
        rows = np.arange(len(bumps), len(bumps) + _BUMPS_AT_ONCE) % runs  # a scene can be bumped again
        batch = Scene(*(field[rows] for field in scenes))
        counts, *knocks = map(np.asarray, _bump_all(bump_key, len(bumps), batch))
        bumps += [
            Bump(columns_of(batch, i), bool(left), int(size))
            for i, (left, size) in enumerate(zip(*knocks, strict=True))
        ]
        fallen = np.r_[fallen, counts]
    red, yellow = fallen[fallen.any(-1)].T
    if not len(red):
        raise InputError(f"no block fell in any of {len(bumps):,} bumps, so there is nothing to rate")
    outcomes = np.mean([red > yellow, red < yellow, red == yellow], axis=1)
    return Prediction(rating_distribution(outcomes), outcomes, probability, bumps, fallen)


@jax.jit
def _bump_all(key: Any, done: Any, scenes: Scene) -> tuple[Any, Any, Any]:
    keys = jax.random.split(jax.random.fold_in(key, done), len(scenes.height))
    traces = jax.vmap(lambda key, scene: bump.simulate(key, (scene,)))(keys, scenes)
    return traces.retval, traces["from_left"], traces["strength"]


def sample_scenes(key: Any, program: Program, count: int) -> tuple[Scene, float]:
    """Scenes from the prior given the program, and the program's prior probability."""
    pilot_key, key, order_key = jax.random.split(key, 3)
    code = encode(program)
    with warnings.catch_warnings(action="ignore", category=DeadPopulationWarning):
        pilot = importance(pilot_key, described_scene, (code, np.inf), None, _PARTICLES)
        if np.exp(pilot.log_evidence) * _MOST_TRIES > count:
            population = rejection(
                key,
                described_scene,
                (code, np.inf),
                None,
                count,
                batch_size=_PARTICLES,
                max_tries=100 * _MOST_TRIES,
            )
        else:
            population = _tighten(key, code)
    if not population.log_evidence > -np.inf:
        raise InputError(
            f"no scene was found that fits `{program}`: it contradicts itself, is too rare, or needs more than "
            f"{MAX_COLUMNS} columns of up to 8 blocks, each column of one colour"
        )
    rows = np.asarray(jax.random.permutation(order_key, len(population)))[np.arange(count) % len(population)]
    return Scene(*(np.asarray(field)[rows] for field in population.retvals[0])), float(
        np.exp(population.log_evidence)
    )


def _tighten(key: Any, code: np.ndarray) -> Population:
    """SMC through ever stricter versions of the conditions, which ends at the conditions themselves."""
    moves = repeat(kernel(_redraw_some, described_scene), _MOVES)
    first, last, *keys = jax.random.split(key, len(_STRICTNESS) + 2)
    population = importance(first, described_scene, (code, 0.0), None, _PARTICLES)

    def step(key: Any, strictness: float) -> Population:
        return smc_step(key, described_scene, population, (code, strictness), kernel=moves, ess_threshold=1.0)

    for step_key, strictness in zip(keys, _STRICTNESS, strict=True):
        population = step(step_key, float(strictness))
        if np.mean(population.retvals[1] == 0) > 0.5:
            break
    return step(last, np.inf)


def _redraw_some(key: Any, model: Any, trace: Trace) -> tuple[Trace, Any]:
    """MH on a random handful of choices. The pick ignores the trace, so the move is reversible."""
    pick_key, move_key = jax.random.split(key)
    picks = jax.random.uniform(pick_key, (4, MAX_COLUMNS))
    selection = {
        f"scene/columns/{name}": picks[i] < 0.1 for i, name in enumerate(("height", "yellow", "free_slot"))
    }
    return mh(move_key, model, trace, selection | {"scene/extra_columns": picks[3, 0] < 0.25})
