"""Applying the rules to the sprites that touch, in exactly the specified order.

The specification loops over all rules and all pairs. Here, only sprites that are awake look for contacts,
and each contact puts its rule applications on an agenda, which is worked off in the order of those loops.
A sprite that an effect moves wakes up again: its later applications are dropped and found afresh.
"""

import jax.numpy as jnp

from .chance import Chance
from .effects import apply_rule
from .program import rule_of
from .scalar import Scalar, i32
from .touching import list_touched
from .world import EDGE_ROW, World

# Where the specification's loops stand: the rule's turn, and the serial number of the outer sprite.
Cursor = tuple[Scalar, Scalar]


def resolve_contacts(world: World, chance: Chance) -> None:
    memory = world.memory

    def advance(cursor: Cursor) -> Cursor:
        _scan_awake(world, cursor)
        return memory.choose(world.agenda.length.value != 0, lambda: _apply_next(world, chance), cursor)

    def unfinished(_: Cursor) -> Scalar:
        return (world.num_awake.value | world.agenda.length.value != 0) & (world.overflowed.value == 0)

    memory.loop(unfinished, advance, (-1, 0))


def _scan_awake(world: World, cursor: Cursor) -> None:
    @world.memory.each(world.num_awake.value)
    def _(i: Scalar) -> None:
        row = world.awake_rows[i]
        world.awake[row] = 0
        num_hits = list_touched(world, row)

        @world.memory.when(num_hits != 0)
        def _() -> None:
            _linger(world, row)
            world.memory.each(num_hits)(lambda hit: _schedule(world, row, world.hits[hit], cursor))

    world.num_awake.value = 0


def _linger(world: World, row: Scalar) -> None:
    """The contact may outlast the frame, so the sprite must look again in the next one."""
    count, now = world.num_lingering.value, world.time.value
    world.lingering_rows[count] = row
    world.num_lingering.value = count + i32(world.lingered_at[row] != now)
    world.lingered_at[row] = now


def _schedule(world: World, row: Scalar, other: Scalar, cursor: Cursor) -> None:
    """Put a contact's rules on the agenda, except those whose turn has passed."""
    program = world.program

    def add(visit: Scalar) -> Scalar:
        turn, swapped = program.describe(visit)
        actor, partner = jnp.where(swapped, other, row), jnp.where(swapped, row, other)
        # The rarer kind makes the outer loop. Rules about the edge go from the newest sprite back.
        actors_outside = world.population[world.kind[actor]] <= world.population[world.kind[partner]]
        first, second = world.serial[actor], world.serial[partner]
        outer = jnp.where(other == EDGE_ROW, -first, jnp.where(actors_outside, first, second))
        inner = jnp.where(actors_outside, second, first)

        @world.memory.when((turn > cursor[0]) | ((turn == cursor[0]) & (outer > cursor[1])))
        def _() -> None:
            world.agenda.push(turn, outer, inner, actor, partner)

        return program.next_visit[visit]

    world.memory.loop(lambda visit: visit != 0, add, program.first_visit(world.kind[row], world.kind[other]))


def _apply_next(world: World, chance: Chance) -> Cursor:
    turn, outer, _, actor, partner = _take_earliest(world)
    apply_rule(world, chance, rule_of(turn), actor, partner)
    world.memory.when(world.num_awake.value != 0)(lambda: _drop_outdated(world, (turn, outer)))
    return turn, outer


def _take_earliest(world: World) -> tuple[Scalar, ...]:
    agenda = world.agenda
    turns, outers, inners, *_ = agenda.fields

    def earlier(i: Scalar, best: Scalar) -> Scalar:
        order = turns[i] - turns[best]
        order = jnp.where(order == 0, outers[i] - outers[best], order)
        order = jnp.where(order == 0, inners[i] - inners[best], order)
        return jnp.where(order < 0, i, best)

    last = agenda.length.value - 1
    first = world.memory.fold(last, earlier, last)
    entry = agenda[first]
    agenda[first], agenda.length.value = agenda[last], last
    return entry


def _drop_outdated(world: World, cursor: Cursor) -> None:
    """Those of sprites that have just moved. The outer sprite's hits were fixed before its loop began, and stay."""
    agenda = world.agenda

    def keep(i: Scalar, kept: Scalar) -> Scalar:
        turn, outer, _, actor, partner = agenda[kept] = agenda[i]
        moved = world.awake[actor] | world.awake[partner] != 0
        return kept + i32(~moved | ((turn == cursor[0]) & (outer == cursor[1])))

    agenda.length.value = world.memory.fold(agenda.length.value, keep, 0)
