"""One frame of a game, a function for each phase."""

import jax.numpy as jnp
from jax import lax

from ..native.scalar import Scalar, look_up
from ..rules.grid import CELL, pack, unpack
from ..syntax.game import MAX_SPEED
from .chance import Chance
from .contacts import resolve_contacts
from .motion import update_sprites
from .world import FULL, LAP, LOST, PLAYING, WON, World

_FAR = 80 * CELL  # past this distance from the board, a position is stored less a lap or more


def step(world: World, chance: Chance, action: Scalar) -> None:
    """Play one frame. The game's status must be PLAYING."""
    world.time.value += 1
    world.action.value = action
    update_sprites(world, chance)
    resolve_contacts(world, chance)
    review_lingering(world)
    if world.dialect.at_once:
        world.dying.drain(world.remove)
    else:
        settle_queues(world)
    check_endings(world)


def review_lingering(world: World) -> None:
    """Sprites that touched something look again next frame, unless they have gone."""
    memory = world.memory

    @memory.each(world.num_lingering.value)
    def _(i: Scalar) -> None:
        row = world.lingering_rows[i]
        gone = world.doomed[row] != 0
        if world.dialect.keeps_outside:
            memory.when(world.outside(world.pos[row], _FAR - LAP - MAX_SPEED * CELL))(
                lambda: count_laps(world, row)
            )
        else:
            gone |= world.outside(world.pos[row], CELL - 1)
        memory.either(gone, lambda: world.doom(row), lambda: world.wake(row))

    world.num_lingering.value = 0


def count_laps(world: World, row: Scalar) -> None:
    def laps_along(stored: Scalar, laps: Scalar, cells: Scalar) -> Scalar:
        along = stored + laps * LAP
        beyond, before = (
            lax.div(jnp.maximum(d - _FAR + LAP - 1, 0), LAP) for d in (along - cells * CELL, -along)
        )
        return jnp.clip(beyond - before, -16_000, 16_000)

    old = world.laps[row]
    new = pack(*map(laps_along, unpack(world.pos[row]), unpack(old), (world.width.value, world.height.value)))
    world.laps[row] = new
    world.pos[row] -= (new - old) * LAP
    world.prev[row] -= (new - old) * LAP


def settle_queues(world: World) -> None:
    def create(kind: Scalar, pos: Scalar) -> None:
        world.create(kind, pos, world.program.kinds.orientation[kind], world.time.value)

    @world.memory.when(world.dying.length.value | world.births.length.value | world.gifts.length.value != 0)
    def _() -> None:
        world.gifts.drain(world.change_held)
        world.dying.drain(world.remove)
        world.births.drain(create)


def check_endings(world: World) -> None:
    may_end = world.counts_changed.value | world.overflowed.value != 0

    @world.memory.when(may_end | (world.time.value >= world.program.first_timeout.value))
    def _() -> None:
        world.counts_changed.value = 0
        world.status.value = jnp.where(world.overflowed.value != 0, FULL, PLAYING)
        world.memory.loop(
            lambda ending: (ending < world.program.num_endings.value) & (world.status.value == PLAYING),
            lambda ending: test_ending(world, ending),
            0,
        )


def test_ending(world: World, ending: Scalar) -> Scalar:
    table, records = world.program.endings, world.size.vocabulary.terminations.values()
    count = world.memory.fold_bits(table.kinds[ending], lambda kind, sum_: sum_ + world.population[kind], 0)
    holds, number = jnp.bool_(False), table.termination[ending]
    for case, record in enumerate(records):
        holds |= (number == case) & record.holds(
            count if record.counts else world.time.value, table.limit[ending]
        )
    world.status.value = jnp.where(holds, jnp.where(table.win[ending] != 0, WON, LOST), PLAYING)
    pays = holds != (look_up([record.pays_while_waiting for record in records], number) != 0)
    world.memory.when(pays)(lambda: world.add_score(table.score[ending], table.fraction[ending]))
    return ending + 1
