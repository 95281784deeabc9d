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
    """The tallies that have these names."""

    chances: Any
    births_on_beat: Any
    oldest: Any
    most_spawned: Any
    most_at_once: Any


def counts_of(tallies: Tallies) -> Counts:
    return Counts._make(getattr(tallies, name) for name in Counts._fields)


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
        wrong = (expires != 0) & (at(counts.oldest, kind) >= kinds.limit[kind] + grace)
        wrong |= (spawns != 0) & (at(counts.most_spawned, kind) >= kinds.total[kind] + grace)
        wrong |= (kinds.singleton[kind] != 0) & (at(counts.most_at_once, kind) > 1)
        total = program.memory.choose(spawns != 0, lambda: _spawning(program, counts, kind), 0.0)
        pursuit = at(steps, kind, chaser[kind] - 1, kinds.stype[kind], kinds.fleeing[kind])
        total += jnp.where(chaser[kind] != 0, pursuit, 0.0) + CONTRADICTION * f32(wrong)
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
