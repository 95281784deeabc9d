"""A position as one integer, `y * 65536 + x`, so that it takes one read, one write and one addition."""

from jax import lax

from ..syntax.game import CELL
from .scalar import Scalar, i32

DOWN_ONE_CELL = CELL << 16
NOWHERE = (30_000 << 16) + 30_000  # farther from every cell than any two cells are from each other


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
