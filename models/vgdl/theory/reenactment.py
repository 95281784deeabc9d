"""How probable the stored transitions are under some rules, found by running the engine's own step on them.

Events (a sprite's move or death, a birth, the reward, what the avatar holds) count as independent. There are
two estimates of an event's probability:

- With `simulations`, the paper's: its frequency in that many runs of the step.
- Without, in closed form. The step is told each random move that was seen, and reports its odds. A move that
  was not seen, because it was undone or fatal, is summed over by one run for each direction.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..engine.chance import Chance
from ..engine.frame import step
from ..engine.points import NOWHERE
from ..engine.program import Program, link
from ..engine.rules import Rules
from ..engine.scalar import Memory, Scalar, at, f32, i32
from ..engine.world import FIRST_ROW, Size, World
from ..native import kernel
from ..syntax.game import MAX_TYPES, Action
from .memory import MAX_CLIPS, Clips, Header
from .records import GONE, UNKNOWN, Record, recall

# The probability of an event that the rules cannot produce. One wrong rule often spoils several events in a
# frame, so those after the first cost less. Otherwise any rule that half explains a frame would be worth having.
ALLOWANCE, FURTHER_ALLOWANCE = 1e-8, 1e-3


class Reenactment(NamedTuple):
    scores: Any  # for each clip, its log likelihood
    mistaken: Any  # for each clip, a bit for each kind that took part in an unexplained event
    suspects: Any  # for each kind, a bit for each kind that was near it then
    fired: Any  # for each rule, whether it ever applied


def reenact(
    rules: Rules,
    clips: Clips,
    size: Size,
    simulations: int | None,
    seed: Scalar,
    par: jax.Array,
    lead: Scalar,
) -> Reenactment:
    """Gives up, with a score of -inf, once the scores have fallen short of `par` by more than `lead` in all."""
    *scored, fired = _reenact(size, simulations, rules, clips, seed, par, lead)
    return Reenactment._make([*scored, fired != 0])


@kernel(static=2)
def _reenact(
    size: Size,
    simulations: int | None,
    rules: Rules,
    clips: Clips,
    seed: Scalar,
    par: jax.Array,
    lead: Scalar,
) -> tuple[jax.Array, ...]:
    num_rules = len(rules.interactions.actor)
    program = Program(Memory(read_only=link(rules)), num_rules, len(rules.endings.test))
    stage = _Stage(World(Memory(), size, program), clips, num_rules, simulations, seed)

    def score_next(progress: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        clip, lead = progress
        stage.score_clip(clip)
        return clip + 1, lead + stage.scores[clip] - at(par, clip)

    def score_all() -> None:
        _, left = stage.memory.loop(lambda p: (p[0] < clips.count) & (p[1] >= 0), score_next, (0, lead))
        stage.scores[0] = jnp.where(left < 0, -jnp.inf, stage.scores[0])

    result = stage.memory.run(score_all)
    return (
        stage.scores.of(result),
        stage.mistaken.of(result),
        stage.suspects.of(result),
        stage.fired.of(result)[:num_rules],
    )


class _Stage(Chance):
    def __init__(
        self, world: World, clips: Clips, num_rules: int, simulations: int | None, seed: Scalar
    ) -> None:
        super().__init__(world)
        self.memory = memory = world.memory
        self.clips, self.simulations, self.seed = clips, simulations, seed
        self.scores = memory.column(MAX_CLIPS, real=True)
        self.mistaken, self.suspects = memory.column(MAX_CLIPS), memory.column(MAX_TYPES)
        self.fired = memory.column(num_rules)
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
        return (self.record(row - FIRST_ROW, Record.CHILD) == stype) | (threshold >= 1 << 24)

    def exit(self, row: Scalar, kind: Scalar) -> Scalar:
        world, index = self.world, row - FIRST_ROW
        drawn = super().exit(row, kind)
        if self.simulations:
            return drawn
        landing = self.record(index, Record.NEXT)
        count = world.fold_all(kind, lambda other, count: count + i32(world.pos[other] == landing), 0)
        self.odds[index] *= jnp.where(count > 0, f32(count) / f32(jnp.maximum(world.population[kind], 1)), 1)
        return jnp.where((count > 0) & (landing != NOWHERE), landing, drawn)

    def applying(self, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
        self.fired[rule] = 1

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
            return recall(world.program, time, lambda field: self.record(index, field))

        world.load(count, placed)
        world.give(
            FIRST_ROW + self.header(Header.AVATAR), lambda resource: self.header(Header.HELD + resource)
        )
        step(world, self, self.header(Header.ACTION))

    def predicted(self, index: Scalar) -> Scalar:
        return jnp.where(self.world.survives(index), self.world.pos[FIRST_ROW + index], GONE)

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
            newborn = (world.serial[row] >= count) & (world.doomed[row] == 0)
            return extra_births + memory.choose(newborn, lambda: claim(row), 0)

        rest = memory.fold(world.rows_used.value - FIRST_ROW, check_row, 0) == 0
        rest &= world.score.value == self.header(Header.REWARD)
        avatar = self.header(Header.AVATAR)
        died = (avatar == UNKNOWN) | (self.record(avatar, Record.NEXT) == GONE)
        for resource, column in enumerate(world.holdings):
            rest &= died | (column[FIRST_ROW + avatar] == self.header(Header.NEXT_HELD + resource))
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
