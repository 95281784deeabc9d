"""What surrounded each sprite in a frame, as masks of kinds."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..native import kernel
from ..native.scalar import Memory, Scalar, at, has_bit, i32
from ..rules.grid import CELL, VECTORS, to_cell
from .geometry import Given, gap

_SIDE = 64  # sprites are filed by cell, in a grid that wraps round


class Context(NamedTuple):
    """Other sprites count where they ended the frame, or last stood."""

    up: Any  # what it would have touched, had it stepped that way
    down: Any
    left: Any
    right: Any
    under: Any  # what it ended up overlapping
    lurking: Any  # what may have met it in a move that was undone or fatal
    vanished: Any  # those of all these that are gone


@kernel(returns=Context)
def contexts(table: jax.Array, count: Scalar, movers: Scalar) -> tuple[jax.Array, ...]:
    """`movers` has a bit for each kind that has been seen to move by itself."""
    memory = Memory()
    found = Context(*(memory.column(table.shape[1]) for _ in Context._fields))
    first, following = memory.column(_SIDE * _SIDE), memory.column(table.shape[1])

    def end_of(index: Scalar) -> tuple[Scalar, Scalar]:
        x, y, dx, dy = (at(table, column, index) for column in (Given.X, Given.Y, Given.DX, Given.DY))
        return x + dx, y + dy

    def bucket(x: Scalar, y: Scalar, across: Scalar = 0, down: Scalar = 0) -> Scalar:
        column, row = to_cell(x + CELL) + across, to_cell(y + CELL) + down
        return (row & (_SIDE - 1)) * _SIDE + (column & (_SIDE - 1))

    def file(index: Scalar, longest: Scalar) -> Scalar:
        place = bucket(*end_of(index))
        following[index], first[place] = first[place], index + 1
        return jnp.maximum(longest, at(table, Given.REACH, index))

    def look_round(index: Scalar, longest: Scalar) -> None:
        x, y, reach = (at(table, column, index) for column in (Given.X, Given.Y, Given.REACH))
        stride, (end_x, end_y) = jnp.where(reach > 0, reach, CELL), end_of(index)

        def meet(link: Scalar) -> Scalar:
            other = link - 1
            kind, (ox, oy) = at(table, Given.KIND, other), end_of(other)
            gone = at(table, Given.GONE, other) != 0
            hidden = (at(table, Given.DX, other) | at(table, Given.DY, other) == 0) & has_bit(movers, kind)
            flags = [gap(x + ux * stride - ox, y + uy * stride - oy) == 0 for ux, uy in VECTORS]
            flags.append(gap(end_x - ox, end_y - oy) == 0)
            flags.append((hidden | gone) & (gap(x - ox, y - oy) <= reach + at(table, Given.REACH, other)))
            flags.append(gone & (sum(map(i32, flags)) > 0))
            for column, flag in zip(found, flags, strict=True):
                column[index] |= i32(flag & (other != index)) << kind
            return following[other]

        def scan(place: Scalar) -> None:
            memory.loop(lambda link: link != 0, meet, first[place])

        radius = jnp.minimum(to_cell(jnp.maximum(stride, reach + longest) + 2 * CELL - 2), _SIDE // 2 - 1)
        memory.each(2 * radius + 1)(
            lambda down: memory.each(2 * radius + 1)(
                lambda across: scan(bucket(x, y, across - radius, down - radius))
            )
        )

    def run() -> None:
        longest = memory.fold(count, file, 0)
        memory.each(count)(lambda index: look_round(index, longest))

    result = memory.run(run)
    return tuple(column.of(result) for column in found)
