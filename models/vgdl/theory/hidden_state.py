"""Timers and directions are hidden from a player, but given the rules they follow from a sprite's history."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from ..engine.encoding import EDGE_KIND
from ..engine.traits import EffectTraits, effect_traits
from ..engine.world import Placed, World
from ..native.scalar import Scalar, has_bit, i32, look_up
from ..perception.records import UNKNOWN, Record
from .decoding import trait_of

Note = Callable[[Scalar, Scalar], None]


def recall(
    world: World, time: Scalar, read: Callable[[Record], Scalar], note: Note = lambda *_: None
) -> Placed:
    """`note` is told each pair of kinds whose rules were consulted."""
    program, kind = world.program, read(Record.KIND)
    keeps_course = trait_of(program, kind, lambda traits: traits.keeps_course) != 0
    heading = jnp.where(keeps_course, read(Record.HEADING), read(Record.LAST_MOVE))
    idle, age, period = read(Record.IDLE), read(Record.AGE), jnp.maximum(program.kinds.cooldown[kind], 1)
    moves_itself = trait_of(program, kind, lambda traits: traits.moves) != 0

    vocabulary = world.size.vocabulary
    may_turn_in_place = any(effect_traits(vocabulary, name, 0).turns_in_place for name in vocabulary.effects)

    def of_mover() -> tuple[Scalar, Scalar]:
        # Its timer restarts whenever it is due, even if the move is undone. Exactly one missed move is a bump.
        waited = jnp.fmod(idle, period)
        bumped = i32(idle - waited == period) * read(Record.WAS_NEAR)
        touching = i32((idle == 0) & may_turn_in_place) * read(Record.TOUCHING)
        return waited, world.memory.choose(
            bumped | touching != 0, lambda: _turned(world, kind, bumped, touching, note), False
        )

    waited, turned = world.memory.choose(moves_itself, of_mover, (idle, False))
    if world.dialect.counts_updates:
        # It has made a move on its beat; or a drop, which leaves it one update short of a full cooldown.
        dropped = (heading != read(Record.LAST_MOVE)) & (
            trait_of(program, kind, lambda traits: traits.flies) != 0
        )
        lag = jnp.where(dropped, 1, program.head_start[kind])
        bred = moves_itself & (idle == age) & (read(Record.BRED) != 0)
        updates = age + world.memory.choose(bred, lambda: follows_its_spawner(world, kind), 0)
        waited = jnp.where(moves_itself & (idle < age), waited + period - lag, updates)
    direction = jnp.where(heading == UNKNOWN, program.kinds.orientation[kind], heading) ^ i32(turned)
    place = read(Record.POS), read(Record.PREV)
    return Placed(kind, *place, direction, time - waited, time - age, read(Record.SPAWNED))


def follows_its_spawner(world: World, kind: Scalar) -> Scalar:
    """1 if so, since it then had an update in the frame of its birth."""
    program, kinds = world.program, world.program.kinds

    def check(place: Scalar, found: Scalar) -> Scalar:
        other = program.by_place[place]
        return found | (
            trait_of(program, other, lambda traits: traits.spawns) & i32(kinds.stype[other] == kind)
        )

    return world.memory.fold(kinds.place[kind], check, 0)


def _turned(world: World, kind: Scalar, bumped: Scalar, touching: Scalar, note: Note) -> Scalar:
    """Whether a rule has turned it since its last move: at something that sent it back, or that it still touches.

    In the masks, its own bit also stands for the edge.
    """
    program, memory, vocabulary = world.program, world.memory, world.size.vocabulary

    def has(rule: Scalar, read: Callable[[EffectTraits], Any]) -> Scalar:
        table = [read(effect_traits(vocabulary, name, 0)) for name in vocabulary.effects]
        return look_up(table, program.interactions.effect[rule]) != 0

    def by(other: Scalar, bit: Scalar) -> Scalar:
        def visit(state: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            link, turns, blocks = state
            rule, _, swapped = program.describe(link)
            shown = jnp.where(has(rule, lambda t: t.turns_in_place), touching, bumped)
            turns |= has(rule, lambda t: t.turns) & ~swapped & has_bit(shown, bit)
            blocks |= jnp.where(swapped, has(rule, lambda t: t.blocks_partner), has(rule, lambda t: t.blocks))
            return program.next_visit[link], turns, blocks

        _, turns, blocks = memory.loop(
            lambda s: s[0] != 0, visit, (program.first_visit(kind, other), False, False)
        )
        return turns & ~blocks

    def consider(bit: Scalar, turned: Scalar) -> Scalar:
        note(kind, bit)
        return memory.fold(
            1 + i32(bit == kind), lambda edge, t: t | by(jnp.where(edge == 1, EDGE_KIND, bit), bit), turned
        )

    return memory.fold_bits(bumped | touching, consider, False)
