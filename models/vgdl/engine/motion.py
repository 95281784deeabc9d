"""What each class of sprite does by itself, before any rule."""

import jax.numpy as jnp

from ..syntax.game import CELL, Action, Class, Direction
from .chance import Chance
from .points import unit, unpack
from .scalar import Scalar, i32
from .world import World

_IDLE, _FADE, _FLY, _WANDER, _CHASE, _OBEY = range(6)
_BEHAVIOURS = {
    Class.Flicker: _FADE,
    Class.Missile: _FLY,
    Class.Bomber: _FLY,
    Class.RandomNPC: _WANDER,
    Class.Chaser: _CHASE,
    Class.MovingAvatar: _OBEY,
    Class.ShootAvatar: _OBEY,
    Class.FlakAvatar: _OBEY,
}
_BEHAVIOUR_TABLE = sum(behaviour << 3 * (cls - Class.Flicker) for cls, behaviour in _BEHAVIOURS.items())


def update_sprites(world: World, chance: Chance, action: Scalar) -> None:
    memory, program = world.memory, world.program

    @memory.each(program.num_updaters.value)
    def _(place: Scalar) -> None:
        kind = program.updater[place]

        @memory.when(world.population[kind] != 0)
        def _() -> None:
            cls = program.kinds.cls[kind]
            memory.switch(
                (_BEHAVIOUR_TABLE >> 3 * (cls - Class.Flicker)) & 7,
                [
                    None,
                    lambda: _fade(world, kind),
                    lambda: _move_when_due(world, kind, lambda row: world.direction[row]),
                    lambda: _move_when_due(world, kind, lambda row: chance.direction(row, (1, 1, 1, 1))),
                    lambda: _move_when_due(world, kind, lambda row: _chase(world, chance, kind, row)),
                    lambda: _obey(world, kind, action),
                ],
            )
            memory.when((cls == Class.SpawnPoint) | (cls == Class.Bomber))(
                lambda: _spawn(world, chance, kind)
            )


def _fade(world: World, kind: Scalar) -> None:
    born_by = world.time.value - world.program.kinds.limit[kind]

    @world.each_roaming(kind)
    def _(row: Scalar) -> None:
        world.memory.when(world.born_at[row] <= born_by)(lambda: world.doom(row))


def _moved_by(world: World, kind: Scalar) -> Scalar:
    """The latest last move that lets a sprite move now. A shot fired in this frame is never due."""
    return world.time.value - jnp.maximum(world.program.kinds.cooldown[kind], 1)


def _move_when_due(world: World, kind: Scalar, direction_of: Scalar) -> None:
    moved_by = _moved_by(world, kind)

    @world.each_roaming(kind)
    def _(row: Scalar) -> None:
        @world.memory.when(world.moved_at[row] <= moved_by)
        def _() -> None:
            world.advance(row, unit(direction_of(row)) * world.program.kinds.step[kind])


def _chase(world: World, chance: Chance, kind: Scalar, row: Scalar) -> Scalar:
    kinds, pos = world.program.kinds, world.pos[row]

    # Counts of the nearest targets on either side, two to a word: above and below, left and right.
    def tally(target: Scalar, nearest: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        least, ties, vertical, horizontal = nearest
        dx, dy = unpack(world.pos[target] - pos)
        distance = jnp.abs(dx) + jnp.abs(dy)
        keep, add = -i32(distance >= least), -i32(distance <= least)
        return (
            jnp.minimum(distance, least),
            (ties & keep) - add,
            (vertical & keep) + (add & (i32(dy < 0) + (i32(dy > 0) << 16))),
            (horizontal & keep) + (add & (i32(dx < 0) + (i32(dx > 0) << 16))),
        )

    _, ties, vertical, horizontal = world.fold_all(kinds.stype[kind], tally, (30_000, 0, 0, 0))
    closer = [vertical & 0xFFFF, vertical >> 16, horizontal & 0xFFFF, horizontal >> 16]
    weights = [jnp.where(kinds.fleeing[kind] != 0, ties - count, count) for count in closer]
    aimless = i32(sum(weights) == 0)
    return chance.direction(row, [weight + aimless for weight in weights])


def _obey(world: World, kind: Scalar, action: Scalar) -> None:
    memory, kinds = world.memory, world.program.kinds
    cls = kinds.cls[kind]
    first_arrow = jnp.where(cls == Class.FlakAvatar, Action.LEFT, Action.UP)

    def steer(row: Scalar) -> None:
        world.direction[row] = action - Action.UP

        @memory.when(world.moved_at[row] <= _moved_by(world, kind))
        def _() -> None:
            world.advance(row, unit(action - Action.UP) * kinds.step[kind])

    def shoot(row: Scalar) -> None:
        shot, facing, aims = kinds.stype[kind], world.direction[row], cls == Class.ShootAvatar
        flies = (kinds.cls[shot] == Class.Missile) | (kinds.cls[shot] == Class.Bomber)
        pos = world.pos[row] + jnp.where(aims, unit(facing) * CELL, 0)
        world.create(shot, pos, jnp.where(aims & flies, facing, kinds.orientation[shot]))

    steers = (action >= first_arrow) & (action <= Action.UP + Direction.RIGHT)
    shoots = (action == Action.SHOOT) & (cls != Class.MovingAvatar)

    @memory.when(steers | shoots)
    def _() -> None:
        @world.each_roaming(kind)
        def _(row: Scalar) -> None:
            existed = i32(world.born_at[row] < world.time.value)
            memory.switch(existed << i32(shoots), [None, lambda: steer(row), lambda: shoot(row)])


def _spawn(world: World, chance: Chance, kind: Scalar) -> None:
    memory, kinds, now = world.memory, world.program.kinds, world.time.value

    @memory.when(jnp.fmod(now, kinds.spawn_cooldown[kind]) == 0)
    def _() -> None:
        @world.each_roaming(kind)
        def _(row: Scalar) -> None:
            @memory.when(chance.spawns(row, kinds.threshold[kind]) & (world.born_at[row] < now))
            def _() -> None:
                world.births.push(kinds.stype[kind], world.pos[row])
                world.spawned[row] += 1
                memory.when(world.spawned[row] >= kinds.total[kind])(lambda: world.doom(row))
