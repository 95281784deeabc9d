"""What a dialect needs whose rules repeat, in rounds, until no new pair of sprites meets.

A rule sees each type's sprites as they were when a rule first named that type in the frame, or first since the
type was last listed afresh. So a sprite that a rule has made may be hidden from it.
"""

import jax.numpy as jnp

from ..native.scalar import Scalar, has_bit
from ..rules.grid import overlap
from .encoding import EDGE_KIND
from .program import ROUND
from .world import OUT, World

_UNASKED, _NO, _YES = range(3)  # whether an idle pair has met in this round


def begin(world: World) -> None:
    world.round.value = ROUND


def finish(world: World) -> None:
    for queue in (world.met, world.moves, world.push_groups, world.relisted):
        queue.length.value = 0
    world.met_before.value, world.idle_met.value = 0, _UNASKED


def goes_on(world: World) -> Scalar:
    return (world.met.length.value > world.met_before.value) | (world.idle_met.value == _YES)


def start_next(world: World) -> None:
    """Every contact has a sprite that lingers, so waking those finds them all again."""
    world.round.value += ROUND
    world.met_before.value, world.idle_met.value = world.met.length.value, _UNASKED
    world.memory.each(world.num_lingering.value)(lambda i: world.wake(world.lingering_rows[i]))


def met_earlier(world: World, actor: Scalar, partner: Scalar) -> Scalar:
    def check(index: Scalar, found: Scalar) -> Scalar:
        one, other = world.met[index]
        return found | ((one == actor) & (other == partner))

    return world.memory.fold(world.met_before.value, check, False)


def is_listed(world: World, row: Scalar, name: Scalar, moment: Scalar) -> Scalar:
    """Whether the sprite is in the list of this name that a rule sees at this moment."""
    program, born = world.program, world.born_in[row]

    def latest(kind: Scalar, when: Scalar, so_far: Scalar) -> Scalar:
        return jnp.where(has_bit(program.members[name], kind) & (when < moment), when, so_far)

    def is_newer_than_birth() -> Scalar:
        since, table = world.relisted.fold(latest, ROUND - 1), program.interactions

        def names_it_in_between(rule: Scalar, found: Scalar) -> Scalar:
            when = (since & -ROUND) + program.turn[rule]
            when += jnp.where(when <= since, ROUND, 0)
            return found | (
                ((table.actor_list[rule] == name) | (table.partner_list[rule] == name)) & (when <= born)
            )

        return (born < moment) & ~world.memory.fold(program.num_rules.value, names_it_in_between, False)

    return world.memory.choose(
        (born != 0) & (world.born_at[row] == world.time.value), is_newer_than_birth, True
    )


def meets(world: World, rule: Scalar, actor: Scalar, partner: Scalar, at_edge: Scalar) -> Scalar:
    """Whether a rule that has come to a contact applies to it. If so, the pair has met."""
    applies = at_edge | ((world.doomed[actor] != OUT) & (world.doomed[partner] != OUT))
    applies &= _both_listed(world, rule, actor, partner, world.moment.value)
    world.memory.when(applies & ~at_edge)(lambda: world.met.push(actor, partner))

    # If no pair has met in this round, and this is its first rule about the edge, nothing has moved in it yet.
    @world.memory.when(applies & at_edge & ~goes_on(world) & (world.idle_met.value == _UNASKED))
    def _() -> None:
        world.idle_met.value = jnp.where(_idle_pair_meets(world), _YES, _NO)

    return applies


def _both_listed(world: World, rule: Scalar, actor: Scalar, partner: Scalar, moment: Scalar) -> Scalar:
    table = world.program.interactions

    def check(side: Scalar, listed: Scalar) -> Scalar:
        name = jnp.where(side == 0, table.actor_list[rule], table.partner_list[rule])
        return listed & is_listed(world, jnp.where(side == 0, actor, partner), name, moment)

    newborn = world.born_in[actor] | world.born_in[partner] != 0
    return world.memory.choose(newborn, lambda: world.memory.fold(2, check, True), True)


def _position_at(world: World, row: Scalar, moment: Scalar) -> Scalar:
    def earliest(
        mover: Scalar, old: Scalar, when: Scalar, found: tuple[Scalar, Scalar]
    ) -> tuple[Scalar, Scalar]:
        first = (mover == row) & (when >= moment) & ~found[0]
        return found[0] | first, jnp.where(first, old, found[1])

    return world.moves.fold(earliest, (False, world.pos[row]))[1]


def _idle_pair_meets(world: World) -> Scalar:
    """Whether a pair with only idle rules met for the first time as this round began.

    Such pairs are many, and nobody looks for them. They matter only when a rule about the edge applies in a round
    in which no other pair meets, because they then bring on another round.
    """
    program, memory, table = world.program, world.memory, world.program.interactions

    def is_new(rule: Scalar, actor: Scalar, partner: Scalar) -> Scalar:
        def did_not_meet(start: Scalar) -> Scalar:
            touch = overlap(_position_at(world, actor, start), _position_at(world, partner, start))
            return (start <= world.round.value) & ~(
                touch & _both_listed(world, rule, actor, partner, start + program.turn[rule])
            )

        active = (world.doomed[actor] != OUT) & (world.doomed[partner] != OUT)
        active &= (actor != partner) & (world.laps[actor] == world.laps[partner])
        return active & (memory.loop(did_not_meet, lambda start: start + ROUND, ROUND) == world.round.value)

    def try_rule(progress: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        rule = progress[0]

        def try_actor(actor: Scalar, found: Scalar) -> Scalar:
            def try_partner(partner: Scalar, found: Scalar) -> Scalar:
                touch = overlap(world.pos[actor], world.pos[partner])
                return memory.choose(touch & ~found, lambda: is_new(rule, actor, partner), found)

            return memory.choose(
                ~found, lambda: world.fold_kinds(1 << table.partner[rule], try_partner, False), True
            )

        idle = (program.is_idle[rule] != 0) & (table.partner[rule] != EDGE_KIND)
        return rule + 1, memory.choose(
            idle, lambda: world.fold_kinds(1 << table.actor[rule], try_actor, False), False
        )

    return memory.loop(lambda p: (p[0] < program.num_rules.value) & ~p[1], try_rule, (0, False))[1]
