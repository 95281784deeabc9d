"""The part of the likelihood that needs no replay: spawn rates, lifetimes, and how episodes ended."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..engine import dice
from ..engine.encoding import NO_SLOT
from ..engine.world import LOST, PLAYING, WON, World
from ..native.scalar import Column, Scalar, at, f32, has_bit, i32, look_up
from ..perception.tallies import MAX_OUTCOMES, Tallies
from ..rules.parameters import PERIODS
from .as_game import time_limit
from .decoding import count_seen, trait_of
from .replay import ALLOWANCE
from .space import ALONE, JOINTLY, TIME_LOSES, TIME_WINS, Clock, Field, KnownColors, Theory

UNEXPLAINED = float(np.log(ALLOWANCE))
PERVERSE = float(np.log(0.01))


class Counts(NamedTuple):
    """Copies of the tallies that have these names."""

    chances: Any
    births_on_beat: Any
    unprompted_births: Any
    oldest: Any
    rested: Any
    most_spawned: Any
    num_outcomes: Any
    outcomes: Any  # rows of: the kinds present, the time and the status


def counts_of(tallies: Tallies, capacity: int) -> Counts:
    outcomes = np.zeros((MAX_OUTCOMES, 3), np.int32)
    for row, ((present, status, _), time) in zip(outcomes, tallies.outcomes.items(), strict=False):
        row[:] = present, time, status
    by_kind = tallies.unprompted_births, tallies.oldest, tallies.rested, tallies.most_spawned
    return Counts._make(
        [
            tallies.chances[:capacity].copy(),
            tallies.births_on_beat[:capacity, :capacity].copy(),
            *(tally[:capacity].copy() for tally in by_kind),
            np.int32(len(tallies.outcomes)),
            outcomes,
        ]
    )


def score_counts(
    world: World, theory: Theory, known: KnownColors, counts: Counts, births: Column, with_rates: bool
) -> tuple[Scalar, Scalar, Scalar]:
    """The log likelihood, a bit for each colour that the counts contradict, and the number of wrong endings.

    `births` is room for the number of each kind that spawners account for.
    """
    memory, count = world.memory, count_seen(world.memory, known)
    total = (
        memory.fold(count, lambda kind, sum_: sum_ + _spawning(world, counts, births, kind), 0.0)
        if with_rates
        else 0.0
    )

    def judge(kind: Scalar, so_far: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        faults = f32(_is_contradicted(world, known, counts, kind))
        if with_rates:
            faults += jnp.maximum(at(counts.unprompted_births, kind) - births[kind], 0)
        return so_far[0] + faults, so_far[1] | i32(faults > 0) << kind

    faults, contradicted = memory.fold(count, judge, (0.0, 0))
    wrong_endings, perverse = _judge_endings(world, theory, known, counts, count)
    return (
        total + with_rates * PERVERSE * f32(perverse) + UNEXPLAINED * (faults + f32(wrong_endings)),
        contradicted,
        wrong_endings,
    )


def _is_contradicted(world: World, known: KnownColors, counts: Counts, kind: Scalar) -> Scalar:
    """Sprites that outlived their lifetime or last child, movers that never set off, and held non-resources."""
    program, kinds = world.program, world.program.kinds
    expires, moves, spawns, grace = (
        trait_of(program, kind, lambda traits, name=name: getattr(traits, name))  # type: ignore[misc]
        for name in ("expires", "moves", "spawns", "grace")
    )
    return (
        ((expires != 0) & (at(counts.oldest, kind) >= kinds.limit[kind] + grace))
        | ((moves != 0) & (at(counts.rested, kind) > kinds.cooldown[kind]))
        | ((spawns != 0) & (at(counts.most_spawned, kind) >= kinds.total[kind] + grace))
        | ((at(known.slot, kind) != NO_SLOT) & (kinds.slot[kind] == NO_SLOT))
    )


def _spawning(world: World, counts: Counts, accounted: Column, kind: Scalar) -> Scalar:
    """A spawner's binomial term."""
    kinds = world.program.kinds

    def binomial() -> Scalar:
        child, rate = kinds.stype[kind], f32(kinds.prob[kind]) * 2.0**-dice.BITS
        beat = look_up(np.searchsorted(PERIODS, np.arange(PERIODS[-1] + 1)), kinds.spawn_cooldown[kind])
        births = at(counts.births_on_beat, kind, child, beat)
        # A singleton's births are dropped while one lives, which the tallies cannot tell from a miss.
        misses = jnp.where(
            (rate == 1) & (kinds.singleton[child] == 1), 0, at(counts.chances, kind, beat) - births
        )
        accounted[child] += births
        return births * jnp.log(rate) + misses * jnp.log(jnp.maximum(1 - rate, ALLOWANCE))

    return world.memory.choose(
        trait_of(world.program, kind, lambda traits: traits.spawns) != 0, binomial, 0.0
    )


def _judge_endings(
    world: World, theory: Theory, known: KnownColors, counts: Counts, num_colors: Scalar
) -> tuple[Scalar, Scalar]:
    """The outcomes that the theory gets wrong, and its *perverse* goals.

    Those are colours that must run out to win, though that helps to lose, or they are the player's own shots.
    People are seldom set such games. The prior, which draws each entry by itself, cannot say so.
    """
    program = world.program

    def add_color(kind: Scalar, masks: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        roles = [
            at(theory.colors, kind, field) == role
            for field in (Field.WIN, Field.LOSS)
            for role in (JOINTLY, ALONE)
        ]
        shots = trait_of(program, kind, lambda traits: traits.shoots) << program.kinds.stype[kind]
        bits = *(i32(flag) << kind for flag in (*roles, at(known.controlled, kind))), shots
        return tuple(mask | bit for mask, bit in zip(masks, bits, strict=True))

    *roles, avatars, shots = world.memory.fold(num_colors, add_color, (0,) * 6)
    limit = time_limit(at(theory.clock, Clock.HUNDREDS), at(theory.clock, Clock.UNITS))

    def is_wrong(row: Scalar) -> Scalar:
        present, time, status = (at(counts.outcomes, row, column) for column in range(3))

        def all_gone(mask: Scalar) -> Scalar:
            return (mask != 0) & (present & mask == 0)

        def ends(jointly: Scalar, alone: Scalar, timed: int) -> Scalar:
            by_time = (at(theory.clock, Clock.OUTCOME) == timed) & (time >= limit)
            return all_gone(jointly & ~avatars) | (~present & alone & ~avatars != 0) | by_time

        won, lost = (
            ends(roles[0], roles[1], TIME_WINS),
            ends(roles[2], roles[3], TIME_LOSES) | all_gone(avatars),
        )
        won &= ~lost | has_bit(at(theory.clock, Clock.WIN_FIRST), 0)
        return jnp.where(won, WON, jnp.where(lost, LOST, PLAYING)) != status

    wrong = world.memory.fold(counts.num_outcomes, lambda row, count: count + i32(is_wrong(row)), 0)
    return wrong, lax.population_count((roles[0] | roles[1]) & (roles[2] | roles[3] | shots))
