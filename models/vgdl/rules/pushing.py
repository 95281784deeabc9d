"""The steps of `bounceForward` and `stepBack`. A push is remembered for the frame, so that a block can undo it.

Under Colas each pushed sprite links to its pusher. Under EMPA pushes join sprites into groups.
"""

import jax.numpy as jnp

from ..native.scalar import Scalar, i32
from .grid import unpack
from .handles import Contact, Sprite
from .parameters import SPEED

_UNDO_LINKS, _ORIGIN_LINKS = 6, 3


def _origin(sprite: Sprite) -> Scalar:
    """How the sprite at the start of a chain of pushes has moved in this frame."""
    world = sprite.world

    def follow(_: Scalar, row: Scalar) -> Scalar:
        pusher = world.pusher_of(row)
        return jnp.where(pusher != 0, pusher, row)

    first = world.memory.fold(_ORIGIN_LINKS, follow, sprite.row)
    return world.pos[first] - world.previous(first)


def push_along_chain(contact: Contact) -> None:
    """Whichever of the two has moved does the pushing."""
    world, actor, partner = contact.world, contact.actor, contact.partner
    by_partner = _origin(partner) != 0
    pushed, pusher = (
        Sprite(world, actor.chance, jnp.where(by_partner, one.row, other.row))
        for one, other in ((actor, partner), (partner, actor))
    )
    due = world.is_due(pushed.row, pushed.kind)
    pushed.shift(*unpack(_origin(pusher)), jnp.where(due, pushed[SPEED], 0))
    world.timer[pushed.row] = jnp.where(due, world.time.value, world.timer[pushed.row])
    world.pusher[pushed.row] = pusher.row


def undo_chain(contact: Contact) -> None:
    """Whichever of the two has moved goes back, with all that pushed it."""
    world, actor, partner = contact.world, contact.actor, contact.partner

    def undo(link: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        world.send_back(link[0])
        return world.pusher_of(link[0]), link[1] + 1

    mover = jnp.where(actor.pos != actor.previous, actor.row, partner.row)
    first = jnp.where(world.doomed[actor.row] | world.doomed[partner.row] == 0, mover, 0)
    world.memory.loop(lambda link: (link[0] != 0) & (link[1] <= _UNDO_LINKS), undo, (first, 0))


def _is_in(sprite: Sprite, group: Scalar) -> Scalar:
    members = sprite.world.push_groups

    def check(index: Scalar, found: Scalar) -> Scalar:
        number, row = members[index]
        return found | i32((number == group) & (row == sprite.row))

    return sprite.world.memory.fold(members.length.value, check, 0) != 0


def push_into_group(contact: Contact) -> None:
    world, actor, partner = contact.world, contact.actor, contact.partner
    members, due = world.push_groups, world.is_due(actor.row, actor.kind, head_start=1)
    actor.shift(*partner.movement, jnp.where(due, actor[SPEED], 0))
    world.list_afresh(actor.kind)

    @world.memory.each(members.length.value)
    def _(index: Scalar) -> None:
        group, row = members[index]
        joins = world.memory.choose(row == partner.row, lambda: ~_is_in(actor, group), False)
        contact.when(joins)(lambda: members.push(group, actor.row))

    group = members.length.value
    for sprite in (actor, partner):
        members.push(group, sprite.row)


def undo_groups(contact: Contact) -> None:
    """The actor goes back, with all that share a group with it."""
    world, actor = contact.world, contact.actor
    world.send_back(actor.row)

    @world.memory.each(world.push_groups.length.value)
    def _(index: Scalar) -> None:
        group, row = world.push_groups[index]
        contact.when(_is_in(actor, group))(lambda: world.send_back(row))
