"""Updating each sprite by its class, before any rule."""

from collections.abc import Callable

from ..native.scalar import Scalar
from ..rules.grid import Action
from ..rules.handles import Sprite
from .chance import Chance
from .world import World


def update_sprites(world: World, chance: Chance) -> None:
    memory, program = world.memory, world.program

    @memory.each(program.num_updaters.value)
    def _(place: Scalar) -> None:
        kind = program.updater[place]
        updates = world.population[kind] != 0
        if world.dialect.avatar_last:
            is_avatar = program.keys[kind] != 0
            memory.when(is_avatar)(lambda: _prepare_avatars(world, kind))
            updates &= ~is_avatar | (world.action.value != Action.NOOP)
        memory.when(updates)(lambda: _update_kind(world, chance, kind))


def _prepare_avatars(world: World, kind: Scalar) -> None:
    """Without a key an avatar is not updated, so its timer stands and its `prev` goes stale."""

    @world.each_roaming(kind)
    def _(row: Scalar) -> None:
        def rest() -> None:
            world.timer[row] += 1

        def note_position() -> None:
            world.prev[row] = world.pos[row]

        has_key = world.action.value != Action.NOOP
        world.memory.when(world.born_at[row] < world.time.value)(
            lambda: world.memory.either(has_key, note_position, rest)
        )


def _update_kind(world: World, chance: Chance, kind: Scalar) -> None:
    def for_each_sprite(behave: Callable[[Sprite], None]) -> None:
        @world.each_roaming(kind)
        def _(row: Scalar) -> None:
            existed = world.born_at[row] < world.time.value
            world.memory.when(existed)(lambda: behave(Sprite(world, chance, row, kind)))

    classes, cls = world.size.vocabulary.classes.values(), world.program.kinds.cls[kind]
    world.memory.dispatch(cls, (record.move for record in classes), for_each_sprite)
    world.memory.dispatch(cls, (record.act for record in classes), for_each_sprite)
    world.admit_arrivals(world.program.kinds.place[kind])
