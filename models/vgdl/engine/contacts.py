"""Finding who touches whom, and applying the rules in exactly the specified order.

The specification loops over all rules and all pairs. Here, only sprites that are awake look for contacts,
and each contact puts its rule applications on an agenda, which is worked off in the order of those loops.
A sprite that an effect moves wakes up again: its later applications are dropped and found afresh.
"""

import jax.numpy as jnp

from ..syntax.game import CELL, MAX_TYPES
from .chance import Chance
from .effects import apply_rule
from .points import overlap, to_cell, unpack
from .program import rule_of
from .scalar import Scalar, has_bit, i32
from .world import EDGE_ROW, KIND_BITS, World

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
        kind, pos = world.kind[row], world.pos[row]
        partners = world.program.partners[kind]
        num_hits = _find_anchored(world, row, pos, partners)
        num_hits = _find_roaming(world, row, pos, partners, num_hits)

        @world.memory.when(num_hits != 0)
        def _() -> None:
            _linger(world, row)
            world.memory.each(num_hits)(lambda hit: _schedule(world, row, world.hits[hit], cursor))

    world.num_awake.value = 0


def _find_anchored(world: World, row: Scalar, pos: Scalar, partners: Scalar) -> Scalar:
    """List the edge and the anchored partners under a sprite in `hits`, and count them."""
    x, y = unpack(pos)
    width = world.width.value
    top, bottom = to_cell(y) * width, to_cell(y + CELL - 1) * width
    corners = [world.cell[line + to_cell(edge)] for line in (top, bottom) for edge in (x, x + CELL - 1)]
    kinds_under = sum(i32(corner != 0) & (partners >> (corner & (MAX_TYPES - 1))) for corner in corners)

    def list_hits() -> Scalar:
        def check(corner: Scalar, count: Scalar) -> Scalar:
            # Shifted by a cell, so that a sprite partly outside still rounds down.
            left, up = to_cell(x + CELL) - 1, to_cell(y + CELL) - 1
            column, line = left + (corner & 1), up + (corner >> 1)
            occupant = world.cell[line * width + column]
            other = occupant >> KIND_BITS
            hit = (occupant != 0) & has_bit(partners, occupant & (MAX_TYPES - 1)) & (other != row)
            hit &= (world.pos[other] == ((line << 16) + column) * CELL) & overlap(pos, world.pos[other])
            world.hits[count] = other
            return count + i32(hit & (world.awake[other] == 0))

        world.hits[0] = EDGE_ROW
        return world.memory.fold(4, check, i32(world.outside(pos)))

    return world.memory.choose((kinds_under != 0) | world.outside(pos), list_hits, 0)


def _find_roaming(world: World, row: Scalar, pos: Scalar, partners: Scalar, num_hits: Scalar) -> Scalar:
    def check(other: Scalar, count: Scalar) -> Scalar:
        def note() -> Scalar:
            world.hits[count] = other
            # One that is still awake will find this contact itself.
            return count + i32((other != row) & (world.awake[other] == 0))

        return world.memory.choose(overlap(pos, world.pos[other]), note, count)

    return world.memory.fold_bits(
        partners & world.roaming.value, lambda kind, count: world.fold_roaming(kind, check, count), num_hits
    )


def _linger(world: World, row: Scalar) -> None:
    """The contact may outlast the frame, so the sprite must look again in the next one."""
    count, now = world.num_lingering.value, world.time.value
    world.lingering_rows[count] = row
    world.num_lingering.value = count + i32(world.lingered_at[row] != now)
    world.lingered_at[row] = now


def _schedule(world: World, row: Scalar, other: Scalar, cursor: Cursor) -> None:
    program = world.program

    def add(visit: Scalar) -> Scalar:
        turn, swapped = program.describe(visit)
        actor, partner = jnp.where(swapped, other, row), jnp.where(swapped, row, other)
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
    memory, agenda = world.memory, world.agenda
    turns, outers, inners, actors, partners = agenda.fields

    def earlier(i: Scalar, best: Scalar) -> Scalar:
        order = turns[i] - turns[best]
        order = jnp.where(order == 0, outers[i] - outers[best], order)
        order = jnp.where(order == 0, inners[i] - inners[best], order)
        return jnp.where(order < 0, i, best)

    last = agenda.length.value - 1
    first = memory.fold(last, earlier, last)
    turn, outer, actor, partner = turns[first], outers[first], actors[first], partners[first]
    agenda[first] = agenda[last]
    agenda.length.value = last
    apply_rule(world, chance, rule_of(turn), actor, partner)

    @memory.when(world.num_awake.value != 0)
    def _() -> None:
        # The outer sprite's own hits were fixed before its loop began, so they stay.
        def keep(i: Scalar, kept: Scalar) -> Scalar:
            entry = agenda[i]
            stale = world.awake[entry[3]] | world.awake[entry[4]] != 0
            agenda[kept] = entry
            return kept + i32(~stale | ((entry[0] == turn) & (entry[1] == outer)))

        agenda.length.value = memory.fold(last, keep, 0)

    return turn, outer
