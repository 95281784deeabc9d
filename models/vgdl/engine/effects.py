"""What each effect does to an actor and its partner."""

import jax.numpy as jnp

from ..syntax.game import Effect
from .chance import Chance
from .interpreter import ROUNDING
from .points import DOWN_ONE_CELL, pack, unpack
from .scalar import Scalar, f32, i32
from .world import EDGE_ROW, World

_UNDO_LINKS, _ORIGIN_LINKS = 6, 3


def apply_rule(world: World, chance: Chance, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
    memory, table = world.memory, world.program.interactions
    at_edge = partner == EDGE_ROW

    @memory.when((world.doomed[actor] == 0) | at_edge)
    def _() -> None:
        chance.applying(rule, actor, partner)
        world.score.value += table.score[rule]
        effect = table.effect[rule]
        memory.when(effect == Effect.stepBack)(lambda: _step_back(world, actor, partner))

        @memory.when(effect > Effect.stepBack)
        def _() -> None:
            turns = (effect == Effect.reverseDirection) | (effect == Effect.turnAround)
            memory.when(effect == Effect.bounceForward)(lambda: _bounce_forward(world, actor, partner))
            memory.when(turns)(lambda: _turn(world, actor, effect == Effect.turnAround))
            memory.when(effect == Effect.teleportToExit)(lambda: _teleport(world, chance, actor, partner))
            memory.when(effect >= Effect.killSprite)(lambda: _remove(world, rule, actor, partner))

        memory.when(at_edge & world.outside(world.pos[actor]))(lambda: world.doom(actor))


def _remove(world: World, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
    memory, table = world.memory, world.program.interactions
    effect, target, amount = table.effect[rule], table.target[rule], table.amount[rule]
    resource = world.program.kinds.resource[target]
    column, index = world.holding(actor, resource)
    gives = (effect == Effect.addResource) | (effect == Effect.removeResource)
    memory.when((effect != Effect.killIfHasLess) | (column[index] <= amount))(lambda: world.doom(actor))
    memory.when(effect == Effect.transformTo)(lambda: world.births.push(target, world.pos[actor]))
    memory.when(gives)(lambda: world.gifts.push(partner, resource, amount))


def _step_back(world: World, actor: Scalar, partner: Scalar) -> None:
    def undo(link: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        row, depth = link
        prev = world.previous(row)

        @world.memory.when(world.pos[row] != prev)
        def _() -> None:
            world.pos[row] = prev
            world.wake(row)

        return world.pusher_of(row), depth + 1

    mover = jnp.where(world.pos[actor] != world.previous(actor), actor, partner)
    first = jnp.where(world.doomed[actor] | world.doomed[partner] == 0, mover, 0)
    world.memory.loop(lambda link: (link[0] != 0) & (link[1] <= _UNDO_LINKS), undo, (first, 0))


def _origin(world: World, row: Scalar) -> Scalar:
    """How the sprite at the start of a chain of pushes has moved in this frame."""

    def follow(_: Scalar, row: Scalar) -> Scalar:
        pusher = world.pusher_of(row)
        return jnp.where(pusher != 0, pusher, row)

    first = world.memory.fold(_ORIGIN_LINKS, follow, row)
    return world.pos[first] - world.previous(first)


def _bounce_forward(world: World, actor: Scalar, partner: Scalar) -> None:
    kinds, now = world.program.kinds, world.time.value
    by_partner = _origin(world, partner) != 0
    pushed, pusher = jnp.where(by_partner, actor, partner), jnp.where(by_partner, partner, actor)
    origin, kind = _origin(world, pusher), world.kind[pushed]
    dx, dy = map(f32, unpack(jnp.where(origin == 0, 1, origin)))
    scale = f32(kinds.step[kind]) / jnp.sqrt(dx * dx + dy * dy)
    offset = pack(*(i32(d * scale + jnp.sign(d) * ROUNDING) for d in (dx, dy)))
    due = now - world.moved_at[pushed] >= kinds.cooldown[kind]
    world.place(pushed, world.pos[pushed] + jnp.where(due, offset, 0))
    world.moved_at[pushed] = jnp.where(due, now, world.moved_at[pushed])
    world.pusher[pushed] = pusher


def _restart_timer(world: World, row: Scalar) -> None:
    world.moved_at[row] = jnp.maximum(world.moved_at[row], world.time.value)


def _turn(world: World, actor: Scalar, drops: Scalar) -> None:
    world.place(actor, world.previous(actor) + jnp.where(drops, DOWN_ONE_CELL, 0))
    world.direction[actor] ^= 1
    world.memory.when(drops)(lambda: _restart_timer(world, actor))


def _teleport(world: World, chance: Chance, actor: Scalar, portal: Scalar) -> None:
    world.place(actor, chance.exit(actor, world.program.kinds.stype[world.kind[portal]]))
    _restart_timer(world, actor)
