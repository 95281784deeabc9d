"""What each class of sprite does by itself, before any rule."""

import functools
import operator
from collections.abc import Callable

import jax.numpy as jnp

from ..syntax.game import AVATARS, CELL, FLIERS, SPAWNERS, Action, Class, Direction
from .chance import Chance
from .points import unit, unpack
from .scalar import Scalar, i32
from .world import World

_FAR = 30_000  # more than any distance on a board, and less than that to NOWHERE


def update_sprites(world: World, chance: Chance, action: Scalar) -> None:
    @world.memory.each(world.program.num_updaters.value)
    def _(place: Scalar) -> None:
        kind = world.program.updater[place]
        world.memory.when(world.population[kind] != 0)(lambda: _update_kind(world, chance, kind, action))


def _update_kind(world: World, chance: Chance, kind: Scalar, action: Scalar) -> None:
    def when_it_is(*classes: Class) -> Callable[[Callable[[], None]], None]:
        return world.memory.when(_is_among(world.program.kinds.cls[kind], *classes))

    def move(direction_of: Callable[[Scalar], Scalar]) -> Callable[[], None]:
        return lambda: _move_when_due(world, kind, direction_of)

    when_it_is(Class.Flicker)(lambda: _fade(world, kind))
    when_it_is(*FLIERS)(move(lambda row: world.direction[row]))
    when_it_is(Class.RandomNPC)(move(lambda row: chance.direction(row, (1, 1, 1, 1))))
    when_it_is(Class.Chaser)(move(lambda row: _chase(world, chance, kind, row)))
    when_it_is(*AVATARS)(lambda: _obey(world, kind, action))
    when_it_is(*SPAWNERS)(lambda: _spawn(world, chance, kind))


def _is_among(cls: Scalar, *classes: Class) -> Scalar:
    return functools.reduce(operator.or_, (cls == other for other in classes))


def _fade(world: World, kind: Scalar) -> None:
    born_by = world.time.value - world.program.kinds.limit[kind]

    @world.each_roaming(kind)
    def _(row: Scalar) -> None:
        world.memory.when(world.born_at[row] <= born_by)(lambda: world.doom(row))


def _moved_by(world: World, kind: Scalar) -> Scalar:
    """The latest last move that lets a sprite move now. A shot fired in this frame is never due."""
    return world.time.value - jnp.maximum(world.program.kinds.cooldown[kind], 1)


def _move_when_due(world: World, kind: Scalar, direction_of: Callable[[Scalar], Scalar]) -> None:
    moved_by = _moved_by(world, kind)

    @world.each_roaming(kind)
    def _(row: Scalar) -> None:
        @world.memory.when(world.moved_at[row] <= moved_by)
        def _() -> None:
            world.advance(row, unit(direction_of(row)) * world.program.kinds.step[kind])


def _chase(world: World, chance: Chance, kind: Scalar, row: Scalar) -> Scalar:
    """Each of the nearest targets votes for the directions that lead towards it, or for the others if it flees."""
    kinds = world.program.kinds
    nearest, *towards = _nearest_targets(world, world.pos[row], kinds.stype[kind])
    votes = [jnp.where(kinds.fleeing[kind] != 0, nearest - count, count) for count in towards]
    aimless = i32(sum(votes) == 0)
    return chance.direction(row, [count + aimless for count in votes])


def _nearest_targets(world: World, pos: Scalar, target_kind: Scalar) -> tuple[Scalar, ...]:
    """How many targets tie for nearest, and how many of those lie up, down, left and right."""

    def tally(target: Scalar, so_far: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        least, *counts = so_far
        dx, dy = unpack(world.pos[target] - pos)
        distance = jnp.abs(dx) + jnp.abs(dy)

        def count_it() -> tuple[Scalar, ...]:
            sides = zip(counts, (True, dy < 0, dy > 0, dx < 0, dx > 0), strict=True)
            return distance, *(jnp.where(distance < least, 0, count) + i32(flag) for count, flag in sides)

        return world.memory.choose(distance <= least, count_it, so_far)

    return world.fold_all(target_kind, tally, (_FAR, 0, 0, 0, 0, 0))[1:]


def _obey(world: World, kind: Scalar, action: Scalar) -> None:
    cls = world.program.kinds.cls[kind]
    first_arrow = jnp.where(cls == Class.FlakAvatar, Action.LEFT, Action.UP)
    steers = (action >= first_arrow) & (action <= Action.UP + Direction.RIGHT)
    shoots = (action == Action.SHOOT) & (cls != Class.MovingAvatar)

    @world.each_roaming(kind)
    def _(row: Scalar) -> None:
        existed = world.born_at[row] < world.time.value
        world.memory.when(existed & steers)(lambda: _steer(world, kind, row, action - Action.UP))
        world.memory.when(existed & shoots)(lambda: _shoot(world, kind, row))


def _steer(world: World, kind: Scalar, row: Scalar, direction: Scalar) -> None:
    world.direction[row] = direction

    @world.memory.when(world.moved_at[row] <= _moved_by(world, kind))
    def _() -> None:
        world.advance(row, unit(direction) * world.program.kinds.step[kind])


def _shoot(world: World, kind: Scalar, row: Scalar) -> None:
    kinds = world.program.kinds
    shot, facing, aims = kinds.stype[kind], world.direction[row], kinds.cls[kind] == Class.ShootAvatar
    pos = world.pos[row] + jnp.where(aims, unit(facing) * CELL, 0)
    flies = _is_among(kinds.cls[shot], *FLIERS)
    world.create(shot, pos, jnp.where(aims & flies, facing, kinds.orientation[shot]))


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
