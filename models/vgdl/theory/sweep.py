"""Many edits of one theory, each kept or undone at once, in one native call.

The chain scores the same density as `game_model`, but replays only what an edit can change, and stops as soon as an
edit is sure to be refused.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..engine import dice
from ..native import kernel
from ..native.scalar import Scalar, at, f32, i32, look_up
from .assertions import Assertions, Judge
from .decoding import count_seen
from .edits import EDITS, ENDING, Aim, each_entry, most_entries
from .likelihood import Experience, Scorer
from .model import PERVERSE
from .space import (
    EDGE_SORT,
    PLAYER_SORT,
    SHOT_SORT,
    Field,
    KnownColors,
    Part,
    Tables,
    Theory,
    odds_at,
    space_of,
)

BLIND = 0.25  # the share of edits that draw from the prior, and not from the guide
TIE = 1e-4
HEAT = 12.0  # the temperature at which annealing starts


class Manner(IntEnum):
    METROPOLIS = 0
    UNCORRECTED = 1  # with no Hastings ratio, as in the paper, so that it leans towards what the guide likes
    CLIMB = 2  # keep only what is no worse
    ANNEAL = 3  # keep what is worse ever more seldom
    TIDY = 4  # try each edit at each place with the plainest values, and keep what is no worse


class Swept(NamedTuple):
    colors: Any
    rules: Any
    clock: Any
    before: Any  # the log density of the theory that it began with, less its prior
    gain: Any  # in log density

    @property
    def theory(self) -> Theory:
        return Theory(*self[:3])


class Target(NamedTuple):
    """A posterior: the prior, and the parts of `Evidence`."""

    prior: Tables
    known: KnownColors
    experience: Experience
    told: Assertions


@kernel(returns=Swept, lanes_for_a_thread=1)
def sweep(
    seed: Scalar, theory: Theory, target: Target, aim: Aim, moves: Scalar, manner: Scalar
) -> tuple[Any, ...]:
    chain = _Chain(seed, target, aim, manner)

    def run() -> None:
        chain.theory.load(theory)
        every_edit = len(EDITS.place) * aim.places.shape[1]
        count = 1 + jnp.where(manner == Manner.TIDY, every_edit, moves)
        chain.memory.each(count)(lambda number: chain.attempt(number, HEAT * (1 - f32(number) / f32(count))))

    result = chain.memory.run(run)
    return *chain.theory.of(result), chain.before.of(result)[0], chain.gain.of(result)[0]


class _Chain:
    def __init__(self, seed: Scalar, target: Target, aim: Aim, manner: Scalar) -> None:
        self.seed, self.target, self.aim, self.manner = seed, target, aim, manner
        self.scorer = Scorer(target.known, target.experience)
        self.memory, self.theory = memory, theory = self.scorer.memory, self.scorer.theory
        self.judge = Judge(memory, theory, target.told)
        self.address, self.old = memory.table(
            most_entries(theory.capacity), 2
        )  # what the edit on trial changed
        self.sorts = memory.column(theory.capacity + 1)
        self.num_changed, self.draws = memory.table(1, 2)
        self.before, self.gain, self.soft, self.prior_gain, self.hastings = memory.table(1, 5, real=True)

    def uniform(self) -> Scalar:
        self.draws.value += 1
        seed, draws = (lax.bitcast_convert_type(x, np.uint32) for x in (self.seed, self.draws.value))
        return (f32(i32(dice.roll(seed, draws, np.uint32(0), np.uint32(0)))) + 0.5) * 2.0**-dice.BITS

    def pick(self, running_sum: Any, length: int) -> Scalar:
        """By bisection. One that has no weight is never picked."""
        mark = jnp.minimum(self.uniform(), 1 - 2.0**-20) * running_sum(length - 1)

        def halve(span: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            middle = (span[0] + span[1]) >> 1
            beyond = running_sum(middle) <= mark
            return jnp.where(beyond, middle + 1, span[0]), jnp.where(beyond, span[1], middle)

        return self.memory.loop(lambda span: span[0] < span[1], halve, (0, length - 1))[0]

    def attempt(self, number: Scalar, heat: Scalar) -> None:
        """The first only scores the theory."""
        self.num_changed.value, self.prior_gain.value, self.hastings.value = 0, 0.0, 0.0
        edit = self.memory.choose(number > 0, lambda: self.propose(number - 1), 0)
        endings = look_up(EDITS.place, edit) >= ENDING
        self.memory.when((number == 0) | (self.num_changed.value > 0))(
            lambda: self.settle(number == 0, endings, heat)
        )

    def propose(self, number: Scalar) -> Scalar:
        aim, memory, tidies = self.aim, self.memory, self.manner == Manner.TIDY
        places, width = aim.places.shape[1], self.theory.capacity + 1

        def choose() -> tuple[Scalar, Scalar]:
            edit = self.pick(lambda index: at(aim.edits, index), len(EDITS.place))
            return edit, self.pick(lambda index: at(aim.places, look_up(EDITS.place, edit), index), places)

        edit, place = memory.choose(~tidies, choose, (lax.div(number, places), lax.rem(number, places)))
        sort = look_up(EDITS.place, edit)
        exists = at(aim.places, sort, place) > jnp.where(place > 0, at(aim.places, sort, place - 1), 0)

        @memory.when(exists)
        def _() -> None:
            blind, a, b = self.uniform() < BLIND, lax.div(place, width), lax.rem(place, width)
            each_entry(
                memory,
                self.theory,
                self.target.known,
                edit,
                a,
                b,
                lambda address: self.redraw(address, blind),
            )

        return edit

    def redraw(self, address: Scalar, blind: Scalar) -> None:
        memory, aim, old = self.memory, self.aim, self.theory.values[address]

        def odds(value: Scalar) -> Scalar:
            return jnp.where(blind, self.prior_odds(address, value), odds_at(aim.guide, address, value))

        def consider(so_far: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            """Rounding can only favour the last value that is possible."""
            value, left, chosen = so_far
            return value + 1, left - odds(value), jnp.where(odds(value) > 0, value, chosen)

        in_rules = (address >= self.theory.starts[1]) & (address < self.theory.starts[2])
        width = jnp.where(in_rules, aim.guide.rules.shape[-1], aim.guide.colors.shape[-1]) * i32(
            self.manner != Manner.TIDY
        )
        new = memory.loop(lambda s: (s[0] < width) & (s[1] >= 0), consider, (0, self.uniform(), 0))[2]

        @memory.when(new != old)
        def _() -> None:
            self.address[self.num_changed.value], self.old[self.num_changed.value] = address, old
            self.num_changed.value += 1
            self.theory.values[address] = new
            self.prior_gain.value += jnp.log(self.prior_odds(address, new) / self.prior_odds(address, old))
            self.hastings.value += jnp.log(odds(old) / odds(new))

    def prior_odds(self, address: Scalar, value: Scalar) -> Scalar:
        odds = jnp.float32(0)
        for table, start in zip(self.target.prior.plain, self.theory.starts, strict=False):
            rows = table.reshape(-1, table.shape[-1])
            odds = jnp.where(address >= start, at(rows, lax.rem(address - start, len(rows)), value), odds)
        return odds

    def ties(self) -> Scalar:
        """The log prior, less that of independent entries."""
        memory, theory, (prior, known, _, _) = self.memory, self.theory, self.target
        space, count = space_of(known.vocabulary), count_seen(memory, known)
        shoots = look_up(
            [space.traits(cls).shoots for cls in space.avatars], theory.color(0, Field.AVATAR_CLASS)
        )
        self.sorts[theory.capacity] = EDGE_SORT

        def add_color(kind: Scalar, total: Scalar) -> Scalar:
            is_shot = (shoots != 0) & (theory.color(0, Field.STYPE) == kind)
            sort = jnp.where(is_shot, SHOT_SORT, look_up(space.sorts, theory.color(kind, Field.CLASS)))
            self.sorts[kind] = sort = jnp.where(at(known.controlled, kind), PLAYER_SORT, sort)
            win, loss = theory.color(kind, Field.WIN), theory.color(kind, Field.LOSS)
            own = at(prior.stakes, sort, 0, win) * at(prior.stakes, sort, 1, loss)
            usual = at(prior.color, Field.WIN, win) * at(prior.color, Field.LOSS, loss)
            total += memory.choose(prior.tied, lambda: jnp.log(own / usual), 0.0)
            return total + PERVERSE * f32((win != 0) & ((loss != 0) | (sort == SHOT_SORT)))

        def add_actor(actor: Scalar, total: Scalar) -> Scalar:
            def add(partner: Scalar, total: Scalar) -> Scalar:
                effect = theory.rule(actor, partner, 0, Part.EFFECT)
                own = at(prior.contacts, self.sorts[actor], self.sorts[partner], effect)
                ratio = own / at(prior.pair, 0, Part.EFFECT, effect)
                return total + memory.choose(at(known.met, actor, partner), lambda: jnp.log(ratio), 0.0)

            return memory.fold(theory.capacity + 1, add, total)

        return memory.fold(count * i32(prior.tied), add_actor, memory.fold(count, add_color, 0.0))

    def settle(self, anew: Scalar, endings: Scalar, heat: Scalar) -> None:
        memory, manner = self.memory, self.manner
        soft = self.ties() + memory.choose(self.target.told.count > 0, self.judge.log_likelihood, 0.0)
        known_gain = soft - self.soft.value + self.prior_gain.value
        bar = jnp.log(self.uniform()) * jnp.where(manner == Manner.ANNEAL, heat, 1)
        bar -= jnp.where(manner == Manner.METROPOLIS, self.hastings.value, 0)
        bar = jnp.where((manner == Manner.CLIMB) | (manner == Manner.TIDY), -TIE, bar)
        needed = jnp.where(anew, -jnp.inf, bar - known_gain)
        gain = self.scorer.gain(needed, anew, endings)

        def keep() -> None:
            self.scorer.keep()
            self.soft.value = soft
            self.before.value += jnp.where(anew, gain + known_gain, 0)
            self.gain.value += jnp.where(anew, 0, gain + known_gain)

        def undo() -> None:
            @memory.each(self.num_changed.value)
            def _(index: Scalar) -> None:
                self.theory.values[self.address[index]] = self.old[index]

        memory.either(gain > needed, keep, undo)
