"""How probable the stored transitions are under some rules, found by running the engine's own step on them.

Events (a sprite's move or death, a birth, the reward, what the avatar holds) count as independent. There are
two estimates of an event's probability:

- With `simulations`, the paper's: its frequency in that many runs of the step.
- Without, in closed form. The step is told each random move that was seen, and reports its odds. A move that
  was not seen, because it was undone or fatal, is summed over by one run for each direction.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from ..engine import dice
from ..engine.chance import Chance
from ..engine.frame import step
from ..engine.size import FIRST_ROW
from ..engine.world import World
from ..native.scalar import Scalar, at, f32, i32
from ..perception.clips import MAX_CLIPS, Clips, Header
from ..perception.records import GONE, UNKNOWN, Record
from ..rules.grid import CELL, Action
from ..syntax.game import MAX_TYPES
from .digests import PAIR_WORDS, pair_number
from .hidden_state import recall

# The probability of an event that the rules cannot produce. One wrong rule often spoils several events in a
# frame, so those after the first cost less. Otherwise any rule that half explains a frame would be worth having.
ALLOWANCE, FURTHER_ALLOWANCE = 1e-8, 1e-3
LEAST_BONUS = (
    5  # a win that pays this much more than its rules do has a bonus, of which a theory says nothing
)


class Replay(Chance):
    """Its first four columns become those of a `Fit`."""

    def __init__(self, world: World, clips: Clips, simulations: int | None, seed: Scalar) -> None:
        super().__init__(world)
        self.memory = memory = world.memory
        self.clips, self.simulations, self.seed = clips, simulations, seed
        self.scores = memory.column(MAX_CLIPS, real=True)
        self.mistaken, self.suspects = memory.column(MAX_CLIPS), memory.column(MAX_TYPES)
        self.contacts = memory.column(MAX_CLIPS * PAIR_WORDS)
        self.clip, self.start, self.trial, self.num_trials, self.num_hidden, self.rest_matches = memory.table(
            1, 6
        )
        # For each record of the clip at hand:
        self.matches, self.claimed, self.drawn, self.fitting, self.chosen, self.hidden = memory.table(
            world.size.rows, 6
        )
        self.odds, self.fitting_odds = memory.table(world.size.rows, 2, real=True)

    def header(self, field: int) -> Scalar:
        return at(self.clips.headers, self.clip.value, field)

    def record(self, index: Scalar, field: Record) -> Scalar:
        return at(self.clips.records, self.start.value + index, field)

    def direction(self, row: Scalar, weights: Sequence[Scalar]) -> Scalar:
        drawn = super().direction(row, weights)
        if self.simulations:
            return drawn

        def weight(direction: Scalar) -> Scalar:
            return sum(jnp.where(direction == d, w, 0) for d, w in enumerate(weights))

        index, trial = row - FIRST_ROW, self.trial.value
        seen, digit = self.record(index, Record.MOVE), self.record(index, Record.DIGIT)
        if (
            self.world.dialect.at_once
        ):  # one that is born moving has no record, and its first move is not scored
            seen = jnp.where(index < self.header(Header.COUNT), seen, drawn)
        tried = jnp.where(trial == self.num_trials.value, self.chosen[index], (trial >> 2 * digit) & 3)
        wanted = jnp.where(seen == UNKNOWN, jnp.where(trial == 0, 0, tried), seen)
        direction = jnp.where(weight(wanted) > 0, wanted, drawn)
        self.odds[index] = f32(weight(direction)) / f32(sum(weights))

        @self.memory.when(seen == UNKNOWN)
        def _() -> None:
            self.drawn[index] = direction
            self.hidden[self.num_hidden.value] = index
            self.num_hidden.value += 1
            self.num_trials.value = jnp.maximum(self.num_trials.value, 4 << 2 * digit)

        return direction

    def spawns(self, row: Scalar, threshold: Scalar) -> Scalar:
        """Spawn rates are scored on all frames, not only the stored ones, so here a seen birth is free."""
        if self.simulations:
            return super().spawns(row, threshold)
        stype = self.world.program.kinds.stype[self.world.kind[row]]
        return (self.record(row - FIRST_ROW, Record.CHILD) == stype) | (threshold >= 1 << dice.BITS)

    def exit(self, row: Scalar, kinds: Scalar) -> Scalar:
        world, index = self.world, row - FIRST_ROW
        drawn = super().exit(row, kinds)
        if self.simulations:
            return drawn
        landing = self.record(index, Record.NEXT)
        there, exits = world.fold_kinds(
            kinds, lambda other, n: (n[0] + i32(world.pos[other] == landing), n[1] + 1), (0, 0)
        )
        self.odds[index] *= jnp.where(there > 0, f32(there) / f32(exits), 1)
        return jnp.where(there > 0, landing, drawn)

    def touching(self, row: Scalar, other: Scalar) -> None:
        self.note_pair(self.world.kind[row], self.world.kind[other])

    def note_pair(self, kind: Scalar, other: Scalar) -> None:
        pair = pair_number(kind, other)
        self.contacts[self.clip.value * PAIR_WORDS + (pair >> 5)] |= 1 << (pair & 31)

    def score_clip(self, clip: Scalar) -> None:
        memory = self.memory
        self.clip.value = clip
        self.start.value = self.header(Header.START)
        count, num_records = (
            self.header(Header.COUNT),
            self.header(Header.COUNT) + self.header(Header.NUM_BIRTHS),
        )
        self.num_trials.value, self.rest_matches.value = (self.simulations or 1) - 1, 0

        @memory.each(num_records)
        def _(index: Scalar) -> None:
            self.matches[index] = self.claimed[index] = self.fitting[index] = 0
            self.fitting_odds[index], self.chosen[index] = 0.0, 0

        def run_trial(trial: Scalar) -> Scalar:
            self.trial.value, self.num_hidden.value = trial, 0
            self.play(count)
            memory.each(self.num_hidden.value)(lambda i: self.note_hidden_move(self.hidden[i]))
            counts = (trial == self.num_trials.value) | bool(self.simulations)
            memory.when(counts)(lambda: self.compare(count, num_records))
            return trial + 1

        memory.loop(lambda trial: trial <= self.num_trials.value, run_trial, 0)
        memory.each(num_records)(lambda index: self.score_record(index, count))
        self.add_event(f32(self.rest_matches.value), lambda: self.blame_changes(count))

    def play(self, count: Scalar) -> None:
        world, time = self.world, self.header(Header.TIME)
        seed = self.seed + 1000 * self.clip.value + self.trial.value
        world.reset(self.header(Header.WIDTH), self.header(Header.HEIGHT), time, seed)

        def placed(index: Scalar) -> Any:
            self.odds[index] = 1.0
            return recall(world, time, lambda field: self.record(index, field), self.note_pair)

        world.load(count, placed)
        avatar = self.header(Header.AVATAR)
        world.endow(FIRST_ROW + avatar, lambda slot: self.header(Header.HELD + slot))
        step(world, self, self.header(Header.ACTION))
        if world.dialect.rounds:  # any rule may hide a new sprite from later ones, just by naming its type
            for word in range(PAIR_WORDS):
                self.contacts[self.clip.value * PAIR_WORDS + word] |= -i32(world.next_serial.value > count)

    def is_shown(self, row: Scalar) -> Scalar:
        hidden = self.world.dialect.keeps_outside and self.world.outside(self.world.pos[row], CELL - 1)
        return (self.world.doomed[row] == 0) & ~jnp.bool_(hidden)

    def predicted(self, index: Scalar) -> Scalar:
        row = FIRST_ROW + index
        return jnp.where(self.world.survives(index) & self.is_shown(row), self.world.pos[row], GONE)

    def note_hidden_move(self, index: Scalar) -> None:
        fitting, bit = self.fitting[index], 1 << self.drawn[index]

        @self.memory.when((self.predicted(index) == self.record(index, Record.NEXT)) & (fitting & bit == 0))
        def _() -> None:
            self.chosen[index] = jnp.where(fitting == 0, self.drawn[index], self.chosen[index])
            self.fitting[index] = fitting | bit
            self.fitting_odds[index] += self.odds[index]

    def compare(self, count: Scalar, num_records: Scalar) -> None:
        """Count the events of this run that were observed. The reward, holdings and no other birth are one."""
        world, memory, run = self.world, self.memory, self.trial.value + 1

        def claim(row: Scalar) -> Scalar:
            def find(i: Scalar, found: Scalar) -> Scalar:
                same = self.record(count + i, Record.KIND) == world.kind[row]
                same &= self.record(count + i, Record.POS) == world.pos[row]
                return jnp.where(same & (self.claimed[count + i] != run), count + i, found)

            found = memory.fold(num_records - count, find, UNKNOWN)

            @memory.when(found != UNKNOWN)
            def _() -> None:
                self.claimed[found] = run
                self.matches[found] += 1

            return i32(found == UNKNOWN)

        def check_row(index: Scalar, extra_births: Scalar) -> Scalar:
            row = FIRST_ROW + index
            self.matches[index] += i32(
                (index < count) & (self.predicted(index) == self.record(index, Record.NEXT))
            )
            newborn = (world.serial[row] >= count) & self.is_shown(row)
            return extra_births + memory.choose(newborn, lambda: claim(row), 0)

        rest = memory.fold(world.rows_used.value - FIRST_ROW, check_row, 0) == 0
        surplus = self.header(Header.REWARD) - world.score.value
        rest &= (surplus == 0) | ((self.header(Header.WON) != 0) & (surplus >= LEAST_BONUS))
        avatar = self.header(Header.AVATAR)
        died = (avatar == UNKNOWN) | (self.record(avatar, Record.NEXT) == GONE)
        for slot, column in enumerate(world.holdings):
            rest &= died | (column[FIRST_ROW + avatar] == self.header(Header.NEXT_HELD + slot))
        self.rest_matches.value += i32(rest)

    def score_record(self, index: Scalar, count: Scalar) -> None:
        summed = self.fitting_odds[index]
        odds = jnp.where(index >= count, 1.0, jnp.where(summed > 0, summed, self.odds[index]))

        def blame() -> None:
            self.blame(index)
            self.memory.when(index >= count)(lambda: self.blame_changes(count))

        self.add_event(f32(self.matches[index]) * odds, blame)

    def add_event(self, matches: Scalar, blame: Any) -> None:
        probability = matches / (self.simulations or 1)

        @self.memory.when(probability < 1)
        def _() -> None:
            allowance = jnp.where(self.mistaken[self.clip.value] == 0, ALLOWANCE, FURTHER_ALLOWANCE)
            self.scores[self.clip.value] += jnp.log(jnp.where(probability > 0, probability, allowance))
            self.memory.when(probability == 0)(blame)

    def blame(self, index: Scalar) -> None:
        kind = self.record(index, Record.KIND)
        self.mistaken[self.clip.value] |= 1 << kind
        self.suspects[kind] |= self.record(index, Record.NEAR)

    def blame_changes(self, count: Scalar) -> None:
        """For an event that belongs to no one sprite, blame the avatar's doing and all that died or bred."""

        def consider(index: Scalar, blamed: Scalar) -> Scalar:
            changed = (self.record(index, Record.NEXT) == GONE) | (
                self.record(index, Record.CHILD) != UNKNOWN
            )
            changed |= (index == self.header(Header.AVATAR)) & (self.header(Header.ACTION) == Action.SHOOT)
            self.memory.when(changed)(lambda: self.blame(index))
            return blamed | i32(changed)

        blamed = self.memory.fold(count, consider, 0)
        self.memory.when(blamed == 0)(lambda: self.memory.each(count)(self.blame))
