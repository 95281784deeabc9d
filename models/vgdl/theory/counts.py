"""The part of the likelihood that needs no replay: spawn rates, lifetimes, and where chasers went."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ..engine import dice
from ..engine.program import Program
from ..native.scalar import Column, Scalar, at, f32, i32, look_up
from ..perception.tallies import Tallies
from ..rules.parameters import PERIODS
from .decoding import trait_of
from .replay import EXCEPTION, STRAY_BIRTH

CONTRADICTION = 10 * EXCEPTION  # of a count, which no slip of perception can cause


class Counts(NamedTuple):
    """From the tallies."""

    chances: Any
    births_on_beat: Any
    extremes: Any  # [now or earlier, oldest or most spawned or most at once, kind]
    power: Any  # the weight of those now, against the earlier


def counts_of(tallies: Tallies) -> Counts:
    extremes = np.array([[tallies.oldest, tallies.most_spawned, tallies.most_at_once]] * 2)
    return Counts(tallies.chances, tallies.births_on_beat, extremes, np.float32(1))


def score_counts(
    program: Program, count: Scalar, counts: Counts, chaser: Column, steps: Any
) -> tuple[Scalar, Scalar]:
    """The log likelihood, and a bit for each colour that the counts contradict. `steps` is the journal's."""
    kinds = program.kinds

    def add(kind: Scalar, so_far: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        expires, spawns, grace = (
            trait_of(program, kind, lambda traits, name=name: getattr(traits, name))  # type: ignore[misc]
            for name in ("expires", "spawns", "grace")
        )

        def is_contradicted(when: int) -> Scalar:
            oldest, most_spawned, most_at_once = (at(counts.extremes, when, row, kind) for row in range(3))
            wrong = (expires != 0) & (oldest >= kinds.limit[kind] + grace)
            wrong |= (spawns != 0) & (most_spawned >= kinds.total[kind] + grace)
            return wrong | ((kinds.singleton[kind] != 0) & (most_at_once > 1))

        wrong = is_contradicted(0)
        cost = CONTRADICTION * (counts.power * f32(wrong) + (1 - counts.power) * f32(is_contradicted(1)))
        total = program.memory.choose(spawns != 0, lambda: _spawning(program, counts, kind), 0.0)
        pursuit = at(steps, kind, chaser[kind] - 1, kinds.stype[kind], kinds.fleeing[kind])
        total += jnp.where(chaser[kind] != 0, pursuit, 0.0) + cost
        return so_far[0] + total, so_far[1] | i32(wrong) << kind

    return program.memory.fold(count, add, (0.0, 0))


def _spawning(program: Program, counts: Counts, kind: Scalar) -> Scalar:
    """A spawner's binomial term, and its births off the beat."""
    kinds = program.kinds
    child, rate = kinds.stype[kind], f32(kinds.prob[kind]) * 2.0**-dice.BITS
    beat = look_up(np.searchsorted(PERIODS, np.arange(PERIODS[-1] + 1)), kinds.spawn_cooldown[kind])
    births = at(counts.births_on_beat, kind, child, beat)
    # A singleton's births are dropped while one lives, which the tallies cannot tell from a miss.
    misses = jnp.where(
        (rate == 1) & (kinds.singleton[child] == 1), 0, at(counts.chances, kind, beat) - births
    )
    strays = at(counts.births_on_beat, kind, child, 0) - births
    return (
        births * jnp.log(rate) + misses * jnp.maximum(jnp.log(1 - rate), STRAY_BIRTH) + strays * STRAY_BIRTH
    )
