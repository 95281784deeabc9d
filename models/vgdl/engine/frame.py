"""One frame of a game, a function for each phase."""

import jax.numpy as jnp

from ..syntax.game import CELL
from .chance import Chance
from .contacts import resolve_contacts
from .motion import update_sprites
from .rules import AT_MOST, TIMEOUT
from .scalar import Scalar
from .world import FULL, LOST, PLAYING, WON, World


def step(world: World, chance: Chance, action: Scalar) -> None:
    """Play one frame. The game's status must be PLAYING."""
    world.time.value += 1
    update_sprites(world, chance, action)
    resolve_contacts(world, chance)
    review_lingering(world)

    # A gift always comes with a death.
    @world.memory.when(world.dying.length.value | world.births.length.value != 0)
    def _() -> None:
        change_resources(world)
        remove_doomed(world)
        create_queued(world)

    check_endings(world)


def review_lingering(world: World) -> None:
    """Sprites that touched something look again next frame, unless they have left the board altogether."""
    memory = world.memory

    @memory.each(world.num_lingering.value)
    def _(i: Scalar) -> None:
        row = world.lingering_rows[i]
        gone = world.outside(world.pos[row], CELL - 1) | (world.doomed[row] != 0)
        memory.switch(gone, [lambda: world.wake(row), lambda: world.doom(row)])

    world.num_lingering.value = 0


def change_resources(world: World) -> None:
    @world.gifts.drain
    def _(row: Scalar, resource: Scalar, amount: Scalar) -> None:
        column, index = world.holding(row, resource)
        column[index] = jnp.clip(column[index] + amount, 0, world.program.cap[resource])


def remove_doomed(world: World) -> None:
    world.dying.drain(world.remove)


def create_queued(world: World) -> None:
    world.births.drain(lambda kind, pos: world.create(kind, pos, world.program.kinds.orientation[kind]))


def check_endings(world: World) -> None:
    memory, program, endings = world.memory, world.program, world.program.endings
    may_end = world.counts_changed.value | world.overflowed.value != 0

    @memory.when(may_end | (world.time.value >= program.first_timeout.value))
    def _() -> None:
        world.counts_changed.value = 0
        world.status.value = jnp.where(world.overflowed.value != 0, FULL, PLAYING)

        @memory.each(program.num_endings.value)
        def _(i: Scalar) -> None:
            test, limit = endings.test[i], endings.limit[i]
            count = memory.fold_bits(endings.kinds[i], lambda kind, sum_: sum_ + world.population[kind], 0)
            counted = jnp.where(test == AT_MOST, count <= limit, count == limit) & (test != 0)
            holds = jnp.where(test == TIMEOUT, world.time.value >= limit, counted)

            @memory.when(holds & (world.status.value == PLAYING))
            def _() -> None:
                world.status.value = jnp.where(endings.win[i] != 0, WON, LOST)
                world.score.value += endings.score[i]
