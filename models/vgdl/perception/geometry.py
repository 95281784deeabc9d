"""Who was near whom in a frame. That compares many pairs of sprites, so it is a native kernel."""

from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..native import kernel
from ..native.scalar import Memory, Scalar, at, i32
from ..rules.grid import CELL


class Given(IntEnum):
    """The columns of the table that the kernels read."""

    KIND = 0
    X = 1  # before the frame
    Y = 2
    DX = 3
    DY = 4
    JUMPED = 5
    GONE = 6
    ACTIVE = 7  # it did or could act
    REACH = 8  # how far it may have gone, in a move that was undone or hidden
    SLACK = 9


def table_of(*columns: Any) -> np.ndarray:
    """Padded to a size class."""
    rows = 512
    while rows < len(columns[0]):
        rows *= 4
    table = np.zeros((len(Given), rows), np.int32)
    table[:, : len(columns[0])] = columns
    return table


def gap(dx: Any, dy: Any) -> Any:
    """How far two sprites are from overlapping."""
    maximum = jnp.maximum if isinstance(dx, jax.Array) else np.maximum
    return maximum(abs(dx) - (CELL - 1), 0) + maximum(abs(dy) - (CELL - 1), 0)


class _Sprite:
    def __init__(self, table: jax.Array, index: Scalar) -> None:
        self.index = index
        self.kind, self.x, self.y, self.dx, self.dy, jumped, gone, active, self.reach, self.slack = (
            at(table, column, index) for column in Given
        )
        self.jumped, self.gone, self.active = jumped != 0, gone != 0, active != 0
        self.steps = ~self.jumped & (self.dx | self.dy != 0)
        self.after = self.x + self.dx * (1 - jumped), self.y + self.dy * (1 - jumped)

    def gap_to(self, other: "_Sprite") -> Scalar:
        return gap(self.after[0] - other.after[0], self.after[1] - other.after[1])

    def is_close_to(self, other: "_Sprite") -> Scalar:
        return (self.gap_to(other) <= self.reach + self.slack + other.reach) & (self.index != other.index)

    def is_pushed_by(self, other: "_Sprite") -> Scalar:
        """Whether the other, moving the same way, has come up right behind it."""
        dx, dy, ux, uy = self.x - other.x, self.y - other.y, jnp.sign(self.dx), jnp.sign(self.dy)
        along, same_way = (
            dx * ux + dy * uy,
            other.steps & (jnp.sign(other.dx) == ux) & (jnp.sign(other.dy) == uy),
        )
        in_reach = (along >= CELL) & (along < CELL + abs(other.dx) + abs(other.dy))
        return self.steps & same_way & in_reach & (abs(dx) + abs(dy) - abs(along) < CELL)


class Survey(NamedTuple):
    """For each sprite, masks of kinds. All but the first are 0 unless it is active."""

    near: Any
    touching: Any  # those that it ended up overlapping
    pushers: Any


@kernel(returns=Survey)
def survey(table: jax.Array, count: Scalar) -> tuple[jax.Array, ...]:
    memory = Memory()
    found = Survey(*(memory.column(table.shape[1]) for _ in Survey._fields))

    def look_round(one: _Sprite) -> None:
        @memory.each(count)
        def _(index: Scalar) -> None:
            other = _Sprite(table, index)
            bit = 1 << other.kind
            found.pushers[one.index] |= bit * memory.choose(
                other.steps, lambda: i32(one.is_pushed_by(other)), 0
            )

            @memory.when(one.is_close_to(other))
            def _() -> None:
                found.near[one.index] |= bit
                found.near[index] |= i32(~other.active) << one.kind
                found.touching[one.index] |= bit * i32((one.gap_to(other) == 0) & ~one.gone & ~other.gone)

    def consider(index: Scalar) -> None:
        memory.when(at(table, Given.ACTIVE, index) != 0)(lambda: look_round(_Sprite(table, index)))

    result = memory.run(lambda: memory.each(count)(consider))
    return tuple(column.of(result) for column in found)
