"""From a program to ratings: sample scenes that fit it, bump them, and rate the outcomes."""

import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import Partial, Trace, gen, sample
from ppl.errors import InputError
from ppl.inference import (
    DeadPopulationWarning,
    Population,
    cycle,
    importance,
    kernel,
    mh,
    proposal_mh,
    rejection,
    repeat,
    smc_step,
)
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.physics import Bump
from ppl.models.blockworld.rating import rating_distribution
from ppl.models.blockworld.scene import MAX_COLUMNS, MAX_HEIGHT, Scene, columns_of
from ppl.models.blockworld.search import has_a_scene
from ppl.models.blockworld.story import bump, described_scene, encode

_PARTICLES = 4096  # also the batch of rejection, so that the two share compiled code
_MOST_TRIES = 20_000_000  # about what it costs to compile and run SMC
_PILOT = 10
_SWEEPS, _REDRAWS = 16, 4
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
    key, order_key = jax.random.split(key)
    code = encode(program)
    population = (_by_rejection(key, code, count) or _by_smc(key, code)) if has_a_scene(program) else None
    if population is None or not population.log_evidence > -np.inf:
        raise InputError(
            f"no scene was found that fits `{program}`: it contradicts itself, is too rare, or needs "
            "more than "
            f"{MAX_COLUMNS} columns of up to {MAX_HEIGHT} blocks, each column of one colour"
        )
    rows = np.asarray(jax.random.permutation(order_key, len(population)))[np.arange(count) % len(population)]
    return Scene(*(np.asarray(field)[rows] for field in population.retvals[0])), float(
        np.exp(population.log_evidence)
    )


def _by_rejection(key: Any, code: np.ndarray, count: int) -> Population | None:
    """Independent scenes, unless a pilot run shows that they would take too many tries."""
    pilot_key, key = jax.random.split(key)
    target = described_scene, (code, np.inf), None
    try:
        rejection(
            pilot_key,
            *target,
            _PILOT,
            batch_size=_PARTICLES,
            max_tries=_MOST_TRIES * _PILOT // max(count, 400),
        )
        return rejection(key, *target, count, batch_size=_PARTICLES, max_tries=3 * _MOST_TRIES)
    except InputError:
        return None


def _by_smc(key: Any, code: np.ndarray) -> Population:
    """SMC through ever stricter versions of the conditions, which ends at the conditions themselves."""
    redraws = repeat(kernel(_redraw_some, described_scene), _REDRAWS)
    resize = kernel(proposal_mh, described_scene, _one_more_or_fewer)
    moves = repeat(cycle(kernel(_shuffle, described_scene), resize, redraws), _SWEEPS)
    first, last, *keys = jax.random.split(key, len(_STRICTNESS) + 2)
    population = importance(first, described_scene, (code, 0.0), None, _PARTICLES)

    def step(key: Any, strictness: float) -> Population:
        return smc_step(key, described_scene, population, (code, strictness), kernel=moves, ess_threshold=1.0)

    for step_key, strictness in zip(keys, _STRICTNESS, strict=True):
        population = step(step_key, float(strictness))
        if np.mean(population.retvals[1] == 0) > 0.5:
            break
    with warnings.catch_warnings(action="ignore", category=DeadPopulationWarning):
        return step(last, np.inf)


@gen
def _one_more_or_fewer(trace: Trace) -> None:
    beside = abs(jnp.arange(MAX_COLUMNS) - trace["scene/extra_columns"]) == 1
    sample("scene/extra_columns", dist.Categorical(beside / beside.sum()))


def _shuffle(key: Any, model: Any, trace: Trace) -> tuple[Trace, Any]:
    """Renumber the columns, so that any of them can be the next to go. No order is likelier than another."""
    scene, _ = trace.retval
    present = scene.height > 0
    order = jnp.argsort(jnp.where(present, jax.random.uniform(key, present.shape), 2))
    height, yellow, slot = (field[order] for field in scene)
    free_slot = slot - jnp.tril(slot[None, :] < slot[:, None], -1).sum(-1)
    values = {"height": height - 1, "yellow": yellow, "free_slot": free_slot}
    choices = {f"scene/columns/{name}": Partial(value, present) for name, value in values.items()}
    return model.update(key, trace, choices)[0], True


def _redraw_some(key: Any, model: Any, trace: Trace) -> tuple[Trace, Any]:
    """MH on a random handful of choices. The pick ignores the trace, so the move is reversible."""
    pick_key, move_key = jax.random.split(key)
    picks = jax.random.uniform(pick_key, (3, MAX_COLUMNS))
    selection = {
        f"scene/columns/{name}": picks[i] < 0.1 for i, name in enumerate(("height", "yellow", "free_slot"))
    }
    return mh(move_key, model, trace, selection)
