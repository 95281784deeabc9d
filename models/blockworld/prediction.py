"""From a program to ratings: sample scenes that fit it, bump them, and rate the outcomes."""

import warnings
from collections.abc import Mapping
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
    kernel,
    mh,
    proposal_mh,
    rejection,
    repeat,
    reweight,
    tempered_smc,
)
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.consistency import contradicts_itself
from ppl.models.blockworld.physics import Bump
from ppl.models.blockworld.rating import rating_distribution
from ppl.models.blockworld.scene import MAX_COLUMNS, MAX_HEIGHT, columns_of
from ppl.models.blockworld.story import encode, world

_PARTICLES = 4096  # also the batch of rejection, so that the two share compiled code
_MOST_TRIES = 20_000_000  # about what it costs to compile and run SMC
_PILOT = 10
_SWEEPS, _REDRAWS = 16, 4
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


def predict(program: Program | Mapping[Program, float], runs: int = 400, seed: int = 0) -> Prediction:
    """Simulate bumps of scenes that fit the program until blocks have fallen in at least `runs` of them.

    Given programs with probabilities, each rater holds one of them. Those that no scene fits are left out.
    """
    if runs < 1:
        raise InputError("runs must be at least 1")
    if isinstance(program, Program):
        return _predict(program, runs, seed)
    shares, parts, refusal = [], [], InputError("there is no program to rate")
    for one, share in program.items():
        try:
            parts.append(
                _predict(one, runs if len(program) == 1 else max(round(share * runs), min(runs, 30)), seed)
            )
            shares.append(share)
        except InputError as error:
            refusal = error
    if 2 * sum(shares) <= sum(program.values()):
        raise refusal
    ratings, outcomes, probability, bumps, fallen = zip(*parts, strict=True)
    means: Any = (np.average(column, 0, shares) for column in (ratings, outcomes, probability))
    return Prediction(*means, [bump for own in bumps for bump in own], np.concatenate(fallen))  # type: ignore[call-arg]


def _predict(program: Program, runs: int, seed: int) -> Prediction:
    scene_key, bump_key = jax.random.split(jax.random.key(seed))
    scenes, args = fitting_scenes(scene_key, program, runs), (encode(program), True)
    bumps: list[Bump] = []
    fallen = np.zeros((0, 2), int)
    while fallen.any(-1).sum() < runs and len(bumps) < _MOST_BUMPS * runs:
        batch = _some(
            scenes, np.arange(len(bumps), len(bumps) + _BUMPS_AT_ONCE) % runs
        )  # a scene can be bumped again
        with warnings.catch_warnings(action="ignore", category=DeadPopulationWarning):
            worlds = reweight(jax.random.fold_in(bump_key, len(bumps)), world, batch, args).particles
        (shown, counts), *knocks = jax.device_get(
            (worlds.retval, worlds["bump/from_left"], worlds["bump/strength"])
        )
        bumps += [
            Bump(columns_of(shown, i), bool(left), int(size))
            for i, (left, size) in enumerate(zip(*knocks, strict=True))
        ]
        fallen = np.r_[fallen, counts]
    red, yellow = fallen[fallen.any(-1)].T
    if not len(red):
        raise InputError(f"no block fell in any of {len(bumps):,} bumps, so there is nothing to rate")
    outcomes = np.mean([red > yellow, red < yellow, red == yellow], axis=1)
    return Prediction(
        rating_distribution(outcomes), outcomes, float(np.exp(scenes.log_evidence)), bumps, fallen
    )


def _some(population: Population, rows: np.ndarray) -> Population:
    particles = jax.tree.map(lambda leaf: np.asarray(leaf)[rows], population.particles)
    return population.replace(
        particles=particles, log_weights=np.full(len(rows), -np.log(len(rows)), np.float32)
    )


def fitting_scenes(key: Any, program: Program, count: int) -> Population:
    """So many traces of `world` up to the bump. The evidence is the program's prior probability."""
    key, order_key = jax.random.split(key)
    args = encode(program), False
    population = (
        None if contradicts_itself(program) else _by_rejection(key, args, count) or _by_tempering(key, args)
    )
    if population is None or not program.evaluate(jax.device_get(population.particles.retval[0])).all():
        raise InputError(
            f"no scene was found that fits `{program}`: it contradicts itself, is too rare, or needs more than "
            f"{MAX_COLUMNS} columns of up to {MAX_HEIGHT} blocks, each column of one colour"
        )
    return _some(population, np.resize(jax.random.permutation(order_key, len(population)), count))


def _by_rejection(key: Any, args: Any, count: int) -> Population | None:
    """Independent scenes, unless a pilot run shows that they would take too many tries."""
    pilot_key, key = jax.random.split(key)
    try:
        tries = _MOST_TRIES * _PILOT // max(count, 400)
        rejection(pilot_key, world, args, None, _PILOT, batch_size=_PARTICLES, max_tries=tries)
        return rejection(key, world, args, None, count, batch_size=_PARTICLES, max_tries=3 * _MOST_TRIES)
    except InputError:
        return None


def _by_tempering(key: Any, args: Any) -> Population:
    redraws = repeat(kernel(_redraw_some, world), _REDRAWS)
    moves = cycle(kernel(_shuffle, world), kernel(proposal_mh, world, _one_more_or_fewer), redraws)
    return tempered_smc(key, world, args, None, _PARTICLES, repeat(moves, _SWEEPS))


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
