"""Beam search over key presses on the whole engine, for what takes timing and more foresight than a rollout has.

It keeps one state for each place of the avatar and of what it must protect, so that waiting and going round stay in
the running.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..engine.compiled import new_world
from ..engine.size import Size
from ..engine.world import PLAYING, WON, World
from ..native import kernel
from ..native.scalar import Scalar, has_bit, i32
from ..rules.grid import CELL, Action, unpack
from .board import Situation, imagine
from .rollouts import Objective, Rollout
from .search import mix

WIDTH, MAX_DEPTH = 32, 128
_CANDIDATES, _SLOTS = WIDTH * len(Action), 1024


class Reach(NamedTuple):
    depth: Any  # in key presses
    frames_per_key: Any
    future: Any  # the seed of the game's dice


class Line(NamedTuple):
    length: Any
    gain: Any  # in the objective's potential
    keys: Any


@kernel(static=1, returns=Line)
def look_ahead(
    size: Size, program: jax.Array, situation: Situation, objective: Objective, reach: Reach
) -> tuple[Any, ...]:
    beam = _Beam(
        new_world(size, program), imagine(size, program, situation), situation.avatar, objective, reach
    )
    result, (length, gain) = beam.memory.run_for(beam.run)
    return length, gain, beam.line.of(result)


class _Beam(Rollout):
    def __init__(
        self, world: World, state: jax.Array, avatar: Scalar, objective: Objective, reach: Reach
    ) -> None:
        super().__init__(world, state, avatar, objective, None)
        self.reach, memory = reach, world.memory
        self.line, self.slots = memory.column(MAX_DEPTH), memory.column(_SLOTS)
        self.origin = memory.column(MAX_DEPTH * WIDTH)  # for each state kept, its parent and key
        self.code, self.source = memory.table(_CANDIDATES, 2)
        self.value = memory.column(_CANDIDATES, real=True)
        self.num_candidates, self.success = memory.table(1, 2)
        self.best = memory.column(real=True)
        self.bank = memory.exact_column(2 * WIDTH * world.state_size)

    def shelf(self, depth: Scalar, number: Scalar) -> Scalar:
        return self.bank.start + ((depth & 1) * WIDTH + number) * self.world.state_size

    def run(self) -> tuple[Scalar, Scalar]:
        memory = self.memory
        memory.write_block(0, self.state)
        self.world.seed.value = self.reach.future
        memory.copy_block(self.shelf(0, 0), 0, self.world.state_size)
        start = self.potential()

        def goes_on(so_far: tuple[Scalar, Scalar]) -> Scalar:
            return (so_far[0] < self.reach.depth) & (so_far[1] > 0) & (self.success.value == 0)

        depth, width = memory.loop(goes_on, lambda so_far: (so_far[0] + 1, self.deepen(*so_far)), (0, 1))

        def trace_back(step: Scalar, number: Scalar) -> Scalar:
            source = self.origin[(depth - 1 - step) * WIDTH + number]
            self.line[depth - 1 - step] = source & 7
            return source >> 3

        memory.fold(depth, trace_back, 0)
        return depth * i32(width > 0), self.best.value - start

    def deepen(self, depth: Scalar, width: Scalar) -> Scalar:
        """Try each key on each state, and then play the best again to keep them. Both share one copy of the step."""
        world, memory, tries = self.world, self.memory, width * len(Action)
        memory.write_block(self.slots.start, jnp.zeros(_SLOTS, jnp.int32))
        self.num_candidates.value = 0

        def advance(turn: Scalar) -> Scalar:
            keeping = turn >= tries
            trial = (jax.lax.div(turn, len(Action)) << 3) + jnp.fmod(turn, len(Action))
            source = memory.choose(keeping, lambda: self.take_best(depth, turn - tries), trial)
            key = source & 7

            @memory.when(keeping | (key == Action.NOOP) | has_bit(world.program.keys[self.kind], key))
            def _() -> None:
                memory.copy_block(0, self.shelf(depth, source >> 3), world.state_size)
                self.reached.value = 0
                self.press(key, self.reach.frames_per_key)
                memory.either(
                    keeping,
                    lambda: memory.copy_block(self.shelf(depth + 1, turn - tries), 0, world.state_size),
                    lambda: self.consider(source),
                )

            return turn + 1

        return (
            memory.loop(lambda turn: turn < tries + jnp.minimum(self.num_candidates.value, WIDTH), advance, 0)
            - tries
        )

    @property
    def kind(self) -> Scalar:
        kinds = self.world.kind
        return jax.lax.dynamic_slice(
            self.state, [i32(kinds.start + self.avatar * kinds.stride)], (1,)
        ).reshape(())

    def consider(self, source: Scalar) -> None:
        world, memory, weights = self.world, self.memory, self.objective.weights
        won = world.status.value == WON

        @memory.when(won | ((world.status.value == PLAYING) & world.survives(self.index)))
        def _() -> None:
            self.success.value |= i32(won) | self.reached.value
            value = (
                self.potential() + jnp.where(won, 10 * weights.win, 0) - 1e-4 * (source & 7 != Action.NOOP)
            )
            x, y = (jax.lax.div(along + CELL // 4, CELL // 2) for along in unpack(world.pos[self.avatar]))
            shots = world.population[world.program.kinds.stype[self.kind]] * i32(self.objective.range > 0)
            code = memory.fold_bits(
                self.objective.protected, self.add_places, mix(mix(x, y), jnp.minimum(shots, 1))
            )
            slot = memory.loop(
                lambda s: (self.slots[s] != 0) & (self.code[self.slots[s] - 1] != code), lambda s: s + 1, code
            )
            is_new = self.slots[slot] == 0
            number = jnp.where(is_new, self.num_candidates.value, self.slots[slot] - 1)
            self.num_candidates.value += i32(is_new)

            @memory.when(is_new | (value > self.value[number]))
            def _() -> None:
                self.slots[slot], self.code[number], self.source[number], self.value[number] = (
                    number + 1,
                    code,
                    source,
                    value,
                )

    def add_places(self, kind: Scalar, code: Scalar) -> Scalar:
        return self.world.fold_roaming(kind, lambda row, code: code + mix(self.world.pos[row], kind), code)

    def take_best(self, depth: Scalar, rank: Scalar) -> Scalar:
        def better(number: Scalar, best: Scalar) -> Scalar:
            return jnp.where(self.value[number] > self.value[best], number, best)

        best = self.memory.fold(self.num_candidates.value, better, 0)
        self.best.value = jnp.where(rank == 0, self.value[best], self.best.value)
        self.value[best], self.origin[depth * WIDTH + rank] = -jnp.inf, self.source[best]
        return self.source[best]
