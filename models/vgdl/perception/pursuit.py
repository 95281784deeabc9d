"""How likely each move was, had the mover been chasing each colour in turn.

A chaser's move depends on the whole board, so no local event can stand for it. These odds are added up instead.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..engine.chance import Chance
from ..engine.compiled import workshop
from ..engine.size import FIRST_ROW, Size
from ..engine.traits import class_traits
from ..engine.world import Placed, World
from ..native import kernel
from ..native.scalar import Scalar, at, f32, i32
from ..rules.catalogue import Vocabulary
from ..rules.grid import CELL, pack, unit
from ..rules.handles import Sprite
from ..rules.records import SpriteClass
from .geometry import Given
from .tracker import Transition

BATCH = 32


def chasers_of(vocabulary: Vocabulary) -> list[SpriteClass]:
    classes = vocabulary.classes.values()
    return [cls for cls in classes if cls.weight and cls.move and class_traits(vocabulary, cls.name).chases]


def pursuits(change: Transition, sprites: np.ndarray, vocabulary: Vocabulary, colors: int) -> np.ndarray:
    """[sprite, class of chaser, colour, fleeing, direction]: the probability of setting off that way."""
    size = Size.fitting(vocabulary, 0, 0, 0)._replace(rows=2 * change.table.shape[1], cells=32)
    parts = []
    for start in range(0, len(sprites), BATCH):
        batch = sprites[start : start + BATCH]
        movers = np.resize(batch, BATCH).astype(np.int32)
        asked = _Asked(len(change.records), change.avatar, colors, len(batch), movers)
        parts.append(_pursuits(size, change.table, asked)[: len(batch), :, :colors])
    return np.concatenate(parts)


class _Asked(NamedTuple):
    count: Any
    avatar: Any
    colors: Any
    num_movers: Any
    movers: Any


class _Onlooker(Chance):
    """Notes the odds of a random move."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.odds, self.drew = world.memory.column(4, real=True), world.memory.column()

    def direction(self, row: Scalar, weights: Sequence[Scalar]) -> Scalar:
        self.drew.value = 1
        for direction, weight in enumerate(weights):
            self.odds[direction] = f32(weight) / f32(sum(weights))
        return jnp.int32(0)


@kernel(static=1)
def _pursuits(size: Size, table: jax.Array, asked: _Asked) -> jax.Array:
    """A target may have moved before the chaser or after it, and the two count equally."""
    world, chasers = workshop(size, 1), chasers_of(size.vocabulary)
    memory, kinds, chance = world.memory, world.program.kinds, _Onlooker(world)
    shape = BATCH, len(chasers), kinds.cls.rows, 2, 4
    odds = memory.exact_column(int(np.prod(shape)), real=True)

    def place_of(index: Scalar, moved: Scalar) -> Scalar:
        x, y, dx, dy = (at(table, column, index) for column in (Given.X, Given.Y, Given.DX, Given.DY))
        return pack(x, y) + moved * pack(dx, dy)

    def try_mover(number: Scalar, target: Scalar, fleeing: Scalar) -> None:
        index = at(asked.movers, number)
        row, kind, start = FIRST_ROW + index, at(table, Given.KIND, index), place_of(index, 0)
        kinds.targets[kind], kinds.fleeing[kind], kinds.step[kind] = 1 << target, fleeing, CELL
        for which, cls in enumerate(chasers):
            was, world.pos[row], world.timer[row], chance.drew.value = world.pos[row], start, 0, 0
            assert cls.move
            cls.move(Sprite(world, chance, row, kind))
            first = (((number * len(chasers) + which) * shape[2] + target) * 2 + fleeing) * 4
            for direction in range(4):
                walked = f32(world.pos[row] == start + unit(direction) * CELL)
                odds[first + direction] += (
                    jnp.where(chance.drew.value != 0, chance.odds[direction], walked) / 2
                )
            world.pos[row] = was

    def try_board(moved: Scalar) -> None:
        @memory.each(asked.count)
        def _(index: Scalar) -> None:
            waits = size.vocabulary.dialect.avatar_last & (index == asked.avatar)
            world.pos[FIRST_ROW + index] = place_of(index, moved * i32(~waits))

        memory.each(asked.num_movers)(
            lambda number: memory.each(2 * asked.colors)(lambda case: try_mover(number, case >> 1, case & 1))
        )

    def run() -> None:
        world.reset(1, 1, 1, 0)
        world.load(asked.count, lambda i: Placed(at(table, Given.KIND, i), *[0] * 6), anchors=False)
        memory.each(2)(try_board)

    return odds.of(memory.run(run)).reshape(shape)
