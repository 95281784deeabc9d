"""Keys, directions and positions.

In the engine a position is one integer, `y * 65536 + x`, so that it takes one read, one write and one addition.
"""

from enum import IntEnum

from jax import lax

from ..native.scalar import Scalar, i32

CELL = 100  # positions are integers, in hundredths of a cell
NOWHERE = (30_000 << 16) + 30_000  # farther from every cell than any two cells are from each other


class Action(IntEnum):
    NOOP = 0
    UP = 1
    DOWN = 2
    LEFT = 3
    RIGHT = 4
    SHOOT = 5


class Direction(IntEnum):
    """In the order of the arrow keys, so that `direction ^ 1` is the opposite one."""

    UP = 0
    DOWN = 1
    LEFT = 2
    RIGHT = 3


ARROWS = (Action.UP, Action.DOWN, Action.LEFT, Action.RIGHT)
VECTORS = ((0, -1), (0, 1), (-1, 0), (1, 0))


def pack(x: Scalar, y: Scalar) -> Scalar:
    return (y << 16) + x


def unpack(point: Scalar) -> tuple[Scalar, Scalar]:
    return (point << 16) >> 16, (point + 0x8000) >> 16


def unit(direction: Scalar) -> Scalar:
    return ((direction & 1) * 2 - 1) << ((~direction & 2) * 8)


def overlap(a: Scalar, b: Scalar) -> Scalar:
    shifted = a - b + pack(CELL - 1, CELL - 1)
    return lax.max(shifted & 0xFFFF, lax.shift_right_logical(shifted, i32(16))) < 2 * CELL - 1


def to_cell(hundredths: Scalar) -> Scalar:
    """Floor division by 100, exact from 0 to 43,000."""
    return (hundredths * 5243) >> 19
