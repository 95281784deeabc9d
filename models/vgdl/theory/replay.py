"""How probable one scene is under some rules, found by running the engine's own step on it.

The step is told each random move that was seen, and reports its odds. A move that was not seen, because it was undone
or fatal, is summed over by one run for each direction. An event that no run produces is an *exception*.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..engine import dice
from ..engine.chance import Chance
from ..engine.frame import step
from ..engine.size import FIRST_ROW
from ..engine.traits import effect_traits
from ..engine.world import Placed, World
from ..native.scalar import Column, Scalar, at, f32, has_bit, i32, look_up
from ..perception.events import Fate
from ..perception.journal import LONGEST_REST, Scenes
from ..perception.records import GONE, UNKNOWN, Record, Role
from ..perception.scenes import MAX_CAST, UNSEEN_REWARD, Header
from ..rules.grid import CELL, pack
from .decoding import trait_of
from .digests import PAIRS, WORDS, pair_number
from .hidden_state import follows_its_spawner, recall
from .space import holds_on

# The log probability that a distinct event is an exception. One wrong rule often spoils several parts of it, so those
# after the first cost less. Otherwise any rule that half explains a scene would be worth having.
EXCEPTION, FURTHER_EXCEPTION = float(np.log(1e-8)), float(np.log(1e-3))
STRAY_MOVE, STRAY_BIRTH = float(np.log(1 / 8)), float(np.log(1e-4))  # each time that an exception recurs
LEAST_BONUS = (
    5  # an ending that pays this much more than its rules do has a bonus, of which a theory says nothing
)
# A chaser's bearing is unknown at some rests, and it lasts. So no more than this many count in one scene, by whether
# the kind has ever moved.
BLIND_RESTS = 64, 12


class Replay(Chance):
    """`levels` has the LEVELS of each rule. `chaser` has, for each kind, one more than its class of chaser, or 0."""

    def __init__(
        self, world: World, scenes: Scenes, levels: Column, chaser: Column, simulations: Scalar
    ) -> None:
        super().__init__(world)
        self.memory = memory = world.memory
        self.scenes, self.levels, self.chaser, self.simulations = scenes, levels, chaser, simulations
        self.topics = memory.exact_column(WORDS)  # those that the last scene depended on
        self.scene, self.start, self.level, self.idle, self.trial, self.drew, self.others_drew = memory.table(
            1, 7
        )
        self.gated = memory.column()  # whether it met a rule that holds on some levels only
        self.halted = memory.column()  # whether a rule about the subject undid every move on the board
        self.odds, self.exit_odds = memory.column(4, real=True), memory.column(real=True)
        self.claimed = memory.column(2 * MAX_CAST)

    def header(self, field: Scalar) -> Scalar:
        return at(self.scenes.headers, self.scene.value, field)

    def record(self, index: Scalar, field: Record) -> Scalar:
        return at(self.scenes.records, self.start.value + index, field)

    def direction(self, row: Scalar, weights: Sequence[Scalar]) -> Scalar:
        index, trial = row - FIRST_ROW, self.trial.value
        is_subject = index == self.header(Header.SUBJECT)
        # One that is born moving has no record.
        seen = jnp.where(index < self.header(Header.COUNT), self.record(index, Record.MOVE), UNKNOWN)
        is_subject &= index < self.header(Header.COUNT)
        self.drew.value |= i32(is_subject)
        self.others_drew.value |= i32(~is_subject & (seen == UNKNOWN))

        @self.memory.when(is_subject)
        def _() -> None:
            for direction, weight in enumerate(weights):
                self.odds[direction] = f32(weight) / f32(sum(weights))

        return jnp.where(is_subject, trial & 3, jnp.where(seen == UNKNOWN, trial >> 2, seen))

    def spawns(self, row: Scalar, threshold: Scalar) -> Scalar:
        """Spawn rates are scored from counts, so here a birth that was seen is free."""
        stype = self.world.program.kinds.stype[self.world.kind[row]]
        return (self.record(row - FIRST_ROW, Record.CHILD) == stype) | (threshold >= 1 << dice.BITS)

    def exit(self, row: Scalar, kinds: Scalar) -> Scalar:
        world, landing = self.world, self.record(row - FIRST_ROW, Record.NEXT)
        there, exits = world.fold_kinds(
            kinds, lambda other, n: (n[0] + i32(world.pos[other] == landing), n[1] + 1), (0, 0)
        )
        is_subject = row - FIRST_ROW == self.header(Header.SUBJECT)
        self.exit_odds.value *= jnp.where(is_subject & (there > 0), f32(there) / f32(exits), 1)
        elsewhere = jnp.where(kinds & self.header(Header.PRESENT) != 0, self._far_from(row), world.pos[row])
        return jnp.where(there > 0, landing, elsewhere)

    def _far_from(self, row: Scalar) -> Scalar:
        """An exit that is not in the scene."""
        middle = pack(self.world.width.value, self.world.height.value) * (CELL // 2) + pack(-40, -40)
        return jnp.where(middle == self.world.pos[row], middle + 10, middle)

    def is_in_force(self, rule: Scalar) -> Scalar:
        self.gated.value |= self.levels[rule]
        return holds_on(self.levels[rule], self.level.value)

    def applying(self, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
        vocabulary = self.world.size.vocabulary
        halts = [effect_traits(vocabulary, name, 0).halts_all for name in vocabulary.effects]
        subject = FIRST_ROW + self.header(Header.SUBJECT)
        own = i32((actor == subject) | (partner == subject))
        self.halted.value |= own * look_up(halts, self.world.program.interactions.effect[rule])

    def touching(self, row: Scalar, other: Scalar) -> None:
        self.note_pair(self.world.kind[row], self.world.kind[other])

    def note_pair(self, kind: Scalar, other: Scalar) -> None:
        self.note(pair_number(kind, other))

    def note(self, topic: Scalar) -> None:
        self.topics[topic >> 5] |= 1 << (topic & 31)

    def score(self, scene: Scalar) -> tuple[Scalar, Scalar]:
        """The log probability of all the times that it happened, and the number of its exceptions."""
        memory, program = self.memory, self.world.program
        self.scene.value, self.gated.value = scene, 0
        self.start.value = self.header(Header.START)
        memory.write_block(self.topics.start, jnp.zeros(WORDS, np.int32))
        subject, ledger = self.header(Header.SUBJECT), self.header(Header.LEDGER)
        kind, period = (
            self.record(subject, Record.KIND),
            jnp.maximum(program.kinds.cooldown[self.record(subject, Record.KIND)], 1),
        )
        # One scene stands for rests of any length. It is replayed at the first move that was due, and for one that may
        # have been turned by that, at the second.
        is_fresh = self.record(subject, Record.IDLE) == self.record(subject, Record.AGE)
        first = period - 1
        if self.world.dialect.counts_updates:
            bred = is_fresh & (self.record(subject, Record.BRED) != 0)
            early = program.head_start[kind] + memory.choose(
                bred, lambda: follows_its_spawner(self.world, kind), 0
            )
            first = jnp.fmod(first + 2 * period - i32(is_fresh) * early, period)
        moves = (ledger != UNKNOWN) & (trait_of(program, kind, lambda traits: traits.moves) != 0)
        turns = memory.choose(moves, lambda: (LONGEST_REST - first + period - 1) // period, 0)
        due = memory.fold(
            turns, lambda n, total: total + at(self.scenes.idle, ledger, first + n * period), 0.0
        )
        flies = (turns > 1) & (trait_of(program, kind, lambda traits: traits.flies) != 0)
        second = jnp.where(flies, at(self.scenes.idle, ledger, first + period), 0.0)

        def play_case(so_far: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            case, total, exceptions = so_far
            again, earlier = case & 1 == 1, case >= 2
            self.level.value = self.header(jnp.where(earlier, Header.FIRST_LEVEL, Header.LAST_LEVEL))
            self.idle.value = jnp.where(due > 0, first + period * i32(again | (second == due)), UNKNOWN)
            wrong, fitting, odds = self._try_directions()
            rests = jnp.where(again | (second == due), second, due - second)
            total += jnp.where(earlier, 0.0, self._log_odds(kind, rests, fitting, odds))
            case += jnp.where(~again & (second > 0) & (second < due), 1, 2 - i32(again))
            return case, total, exceptions + wrong

        def goes_on(so_far: tuple[Scalar, ...]) -> Scalar:
            differs = (self.gated.value != 0) & (
                self.header(Header.FIRST_LEVEL) != self.header(Header.LAST_LEVEL)
            )
            return so_far[0] < jnp.where(differs, 4, 2)

        _, total, exceptions = memory.loop(goes_on, play_case, (0, 0.0, 0))
        return total + jnp.where(
            exceptions > 0, EXCEPTION + FURTHER_EXCEPTION * f32(exceptions - 1), 0
        ), exceptions

    def _log_odds(self, kind: Scalar, rests: Scalar, fitting: Scalar, odds: Scalar) -> Scalar:
        """`fitting` has a bit for each direction that gives the subject its fate, and `odds` is their probability."""
        fate, times, kinds = (
            self.header(Header.FATE),
            f32(self.header(Header.TIMES)),
            self.world.program.kinds,
        )
        log_odds = jnp.where(fitting == 0, STRAY_MOVE, jnp.log(self._estimated(odds)))
        chaser = jnp.where(fitting == 0, 0, self.chaser[kind])
        pursued = jnp.minimum(f32(self.header(Header.PURSUED)), rests)
        place = self.header(Header.LEDGER), chaser - 1, kinds.stype[kind], kinds.fleeing[kind], fitting
        most = jnp.where(has_bit(self.scenes.movers, kind), *BLIND_RESTS[::-1])
        resting = jnp.where((chaser != 0) & (pursued > 0), at(self.scenes.rests, *place), pursued * log_odds)
        by_fate = {
            Fate.RESTED: resting + jnp.minimum(rests - pursued, most) * log_odds,
            Fate.JOSTLED: 0.0,
            Fate.STEPPED: times * log_odds,
            Fate.BORN: times * STRAY_BIRTH * f32(fitting == 0),
        }
        once = log_odds + times * jnp.log(self.exit_odds.value)
        for case, value in by_fate.items():
            once = jnp.where(fate == case, value, once)
        return once

    def _estimated(self, odds: Scalar) -> Scalar:
        """As it is; or, with `simulations`, its frequency in that many."""

        def simulate(run: Scalar, hits: Scalar) -> Scalar:
            inputs = (jnp.uint32(x) for x in (self.scene.value, self.header(Header.TIMES), run, 0))
            return hits + f32(f32(i32(dice.roll(*inputs))) < odds * 2**dice.BITS)

        hits = self.memory.fold(self.simulations * i32(odds < 1), simulate, 0.0)
        return jnp.where(
            (self.simulations > 0) & (odds < 1), jnp.maximum(hits, 0.5) / f32(self.simulations), odds
        )

    def _try_directions(self) -> tuple[Scalar, Scalar, Scalar]:
        """The fewest exceptions in any run, the subject's directions that fit in such runs, and their probability."""
        seen = self.record(self.header(Header.SUBJECT), Record.MOVE)
        fate = self.header(Header.FATE)
        one_will_do = (fate == Fate.STEPPED) | (fate == Fate.JOSTLED)
        opening = jnp.where(fate == Fate.STEPPED, seen, 0)
        self.drew.value, self.others_drew.value, self.exit_odds.value = 0, 0, 1.0

        def run_trial(so_far: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            trial, fewest, fitting, exit_odds = so_far
            own = (trial + opening) & 3
            self.trial.value, self.exit_odds.value = (trial & ~3) + own, 1.0
            self._play()
            wrong, fits = self._compare()
            drew = self.drew.value != 0
            fits &= ~drew | (self.odds[own] > 0)
            wrong += i32(~fits)
            bits = i32(fits) * jnp.where(drew, 1 << own, 15)
            fitting = jnp.where(wrong < fewest, bits, fitting | bits * i32(wrong == fewest))
            trial += jnp.where(drew, 1, 4)
            fewest = jnp.minimum(wrong, fewest)
            done = (fewest == 0) & (one_will_do | (fitting == 15)) | (
                (trial >= 4) & (self.others_drew.value == 0)
            )
            return jnp.where(done, 16, trial), fewest, fitting, jnp.minimum(exit_odds, self.exit_odds.value)

        _, wrong, fitting, self.exit_odds.value = self.memory.loop(
            lambda s: s[0] < 16, run_trial, (0, 1000, 0, 1.0)
        )
        odds = sum(f32(has_bit(fitting, direction)) * self.odds[direction] for direction in range(4))
        return wrong, fitting, jnp.where(self.drew.value != 0, jnp.minimum(odds, 1), 1.0)

    def _play(self) -> None:
        world, time, count = self.world, self.header(Header.TIME), self.header(Header.COUNT)
        world.reset(self.header(Header.WIDTH), self.header(Header.HEIGHT), time, 0)
        self.halted.value = 0

        def placed(index: Scalar) -> Placed:
            role = self.record(index, Record.ROLE)
            timed = (role == Role.SUBJECT) & (self.idle.value != UNKNOWN)

            def read(field: Record) -> Scalar:
                value = self.record(index, field)
                if field in (Record.IDLE, Record.AGE):
                    return value + i32(timed) * (self.idle.value - self.record(index, Record.IDLE))
                return value

            sprite, acts = recall(world, time, read, self.note_pair), role >= Role.EXTRA
            self.topics[PAIRS >> 5] |= i32(acts) << sprite.kind
            return sprite._replace(born_at=jnp.where(acts, sprite.born_at, time + 1))

        world.load(count, placed, anchors=False)
        world.endow(FIRST_ROW + self.header(Header.AVATAR), lambda slot: self.header(Header.HELD + slot))
        step(world, self, self.header(Header.ACTION))
        if world.dialect.rounds:  # any rule may hide a new sprite from later ones, just by naming its type
            for word in range(WORDS):
                self.topics[word] |= -i32(world.next_serial.value > count)

    def _is_shown(self, row: Scalar) -> Scalar:
        hidden = self.world.dialect.keeps_outside and self.world.outside(self.world.pos[row], CELL - 1)
        return (self.world.doomed[row] == 0) & ~jnp.bool_(hidden)

    def _compare(self) -> tuple[Scalar, Scalar]:
        """How much else this run got wrong, and whether it got the subject right."""
        world, memory, count = self.world, self.memory, self.header(Header.COUNT)
        subject, births = self.header(Header.SUBJECT), self.header(Header.NUM_BIRTHS)

        @memory.each(births)
        def _(index: Scalar) -> None:
            self.claimed[count + index] = 0

        def is_unseen(row: Scalar) -> Scalar:
            def find(index: Scalar, found: Scalar) -> Scalar:
                same = self.record(count + index, Record.KIND) == world.kind[row]
                same &= (self.record(count + index, Record.POS) == world.pos[row]) & ~found
                same &= self.claimed[count + index] == 0
                self.claimed[count + index] |= i32(same)
                return found | same

            return ~memory.fold(births, find, False)

        def is_right(index: Scalar) -> Scalar:
            row = FIRST_ROW + index
            there = jnp.where(world.survives(index) & self._is_shown(row), world.pos[row], GONE)
            return there == self.record(index, Record.NEXT)

        def check(index: Scalar, so_far: tuple[Any, Any]) -> tuple[Scalar, Scalar]:
            row, role = FIRST_ROW + index, self.record(index, Record.ROLE)
            scored = (index < count) & ((role == Role.BYSTANDER) | (role == Role.PARTNER))
            newborn = (world.serial[row] >= count) & self._is_shown(row)
            return so_far[0] | (scored & ~is_right(index)), so_far[1] | memory.choose(
                newborn, lambda: is_unseen(row), False
            )

        wrong = list(memory.fold(world.rows_used.value - FIRST_ROW, check, (False, False)))
        surplus = self.header(Header.REWARD) - world.score.value
        excused = (self.header(Header.REWARD) == UNSEEN_REWARD) | (
            (self.header(Header.ENDED) != 0) & (surplus >= LEAST_BONUS)
        )
        wrong += [(surplus != 0) & ~excused, self.halted.value & self.header(Header.BUSTLE) != 0]
        holds = (self.header(Header.FATE) == Fate.STEERED) & (self.record(subject, Record.NEXT) != GONE)
        for slot, column in enumerate(world.holdings):
            wrong.append(holds & (column[FIRST_ROW + subject] != self.header(Header.NEXT_HELD + slot)))
        return sum(map(i32, wrong)), jnp.where(subject < count, is_right(subject), self.claimed[subject] != 0)
