"""Applying the rules to the sprites that touch, in exactly the specified order.

The specification loops over all rules and all pairs. Here, only sprites that are awake look for contacts,
and each contact puts its rule applications on an agenda, which is worked off in the order of those loops.
A sprite that an effect moves wakes up again: its later applications are dropped and found afresh.
"""

import jax.numpy as jnp

from ..native.scalar import Scalar, i32
from ..rules.handles import Contact, Sprite
from ..syntax.game import MAX_TYPES
from . import rounds
from .chance import Chance
from .size import EDGE_ROW
from .touching import list_touched
from .world import World

# Where the specification's loops stand: the moment, and the place of the outer sprite in its list.
Cursor = tuple[Scalar, Scalar]
_SERIAL_BITS = 26


def resolve_contacts(world: World, chance: Chance) -> None:
    memory, in_rounds = world.memory, world.dialect.rounds

    def advance(cursor: Cursor) -> Cursor:
        _scan_awake(world, chance, cursor)
        pending = world.agenda.length.value != 0
        if in_rounds:
            memory.when(~pending & rounds.goes_on(world))(lambda: rounds.start_next(world))
        return memory.choose(pending, lambda: _apply_next(world, chance), cursor)

    def unfinished(_: Cursor) -> Scalar:
        busy = world.num_awake.value | world.agenda.length.value != 0
        return (busy | rounds.goes_on(world) if in_rounds else busy) & (world.overflowed.value == 0)

    if in_rounds:
        rounds.begin(world)
    memory.loop(unfinished, advance, (-1, 0))
    if in_rounds:
        rounds.finish(world)
    world.moment.value = 0


def _scan_awake(world: World, chance: Chance, cursor: Cursor) -> None:
    @world.memory.each(world.num_awake.value)
    def _(i: Scalar) -> None:
        row = world.awake_rows[i]
        world.awake[row] = 0
        world.memory.when((world.anchored[row] != 0) & (world.stamp[row] != 0))(lambda: world.unanchor(row))
        num_hits = list_touched(world, row)

        @world.memory.when(num_hits != 0)
        def _() -> None:
            _linger(world, row)

            @world.memory.each(num_hits)
            def _(hit: Scalar) -> None:
                chance.touching(row, world.hits[hit])
                _schedule(world, row, world.hits[hit], cursor)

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
        rule, moment, swapped = program.describe(visit)
        actor, partner = jnp.where(swapped, other, row), jnp.where(swapped, row, other)
        outer, inner = _places_in_loops(world, actor, partner)
        moment += world.round.value
        ahead = (moment > cursor[0]) | ((moment == cursor[0]) & (outer > cursor[1]))
        if world.dialect.rounds:
            ahead &= ~rounds.met_earlier(world, actor, partner)
        world.memory.when(ahead)(lambda: world.agenda.push(moment, outer, inner, rule, actor, partner))
        return program.next_visit[visit]

    world.memory.loop(lambda visit: visit != 0, add, program.first_visit(world.kind[row], world.kind[other]))


def _places_in_loops(world: World, actor: Scalar, partner: Scalar) -> tuple[Scalar, Scalar]:
    first, second = world.serial[actor], world.serial[partner]
    if world.dialect.rounds:  # the actors make the outer loop, and a parent's list goes kind by kind
        return (world.kind[actor] << _SERIAL_BITS) + first, (world.kind[partner] << _SERIAL_BITS) + second
    # The rarer kind makes the outer loop. Rules about the edge go from the newest sprite back.
    actors_outside = world.population[world.kind[actor]] <= world.population[world.kind[partner]]
    outer = jnp.where(partner == EDGE_ROW, -first, jnp.where(actors_outside, first, second))
    return outer, jnp.where(actors_outside, second, first)


def _apply_next(world: World, chance: Chance) -> Cursor:
    moment, outer, _, rule, actor, partner = _take_earliest(world)
    world.moment.value, at_edge = moment, partner == EDGE_ROW
    if world.dialect.rounds:
        applies = rounds.meets(world, rule, actor, partner, at_edge)
    else:
        applies = (world.doomed[actor] == 0) | at_edge
    world.memory.when(applies & chance.is_in_force(rule))(lambda: _apply(world, chance, rule, actor, partner))
    world.memory.when(world.num_awake.value != 0)(lambda: _drop_outdated(world, (moment, outer)))
    return moment, outer


def _apply(world: World, chance: Chance, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
    memory, table = world.memory, world.program.interactions
    chance.applying(rule, actor, partner)
    world.add_score(table.score[rule], table.fraction[rule])
    contact = Contact(Sprite(world, chance, actor), Sprite(world, chance, partner), rule)
    steps = (record.step for record in world.size.vocabulary.effects.values())
    memory.dispatch(table.effect[rule], steps, lambda step: step(contact))
    world.admit_arrivals(MAX_TYPES)
    if not world.dialect.keeps_outside:
        memory.when((partner == EDGE_ROW) & world.outside(world.pos[actor]))(lambda: world.doom(actor))


def _take_earliest(world: World) -> tuple[Scalar, ...]:
    agenda = world.agenda
    moments, outers, inners, *_ = agenda.fields

    def earlier(i: Scalar, best: Scalar) -> Scalar:
        order = moments[i] - moments[best]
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
        moment, outer, _, _, actor, partner = agenda[kept] = agenda[i]
        moved = world.awake[actor] | world.awake[partner] != 0
        return kept + i32(~moved | ((moment == cursor[0]) & (outer == cursor[1])))

    agenda.length.value = world.memory.fold(agenda.length.value, keep, 0)
