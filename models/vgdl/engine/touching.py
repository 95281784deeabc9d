"""Finding what a sprite touches, among the kinds that it has any rule with."""

from ..native.scalar import Scalar, has_bit, i32
from ..rules.grid import CELL, overlap, pack, to_cell, unpack
from ..syntax.game import MAX_TYPES
from .size import EDGE_ROW
from .world import KIND_BITS, World


def list_touched(world: World, row: Scalar) -> Scalar:
    """Put their rows in `world.hits`, and count them. One that is awake is left to find the contact itself."""
    pos, partners = world.pos[row], world.program.partners[world.kind[row]]
    may_hit = _partner_under_a_corner(world, pos, partners) | world.outside(pos)
    count = world.memory.choose(may_hit, lambda: _list_anchored(world, row, pos, partners), 0)
    return _list_roaming(world, row, pos, partners, count)


def _is_partner(occupant: Scalar, partners: Scalar) -> Scalar:
    return (occupant != 0) & has_bit(partners, occupant & (MAX_TYPES - 1))


def _partner_under_a_corner(world: World, pos: Scalar, partners: Scalar) -> Scalar:
    """A quick test, which most sprites fail in most frames."""
    x, y = unpack(pos)
    corners = [world.cell[world.cell_at(x + dx, y + dy)] for dx in (0, CELL - 1) for dy in (0, CELL - 1)]
    return sum(i32(_is_partner(occupant, partners)) for occupant in corners) != 0


def _list_anchored(world: World, row: Scalar, pos: Scalar, partners: Scalar) -> Scalar:
    """The edge of the board, and the anchored sprites in the four cells under this one."""
    # Shifted by a cell, so that a sprite partly outside still rounds down.
    left, top = (to_cell(along + CELL) - 1 for along in unpack(pos))

    def check(corner: Scalar, count: Scalar) -> Scalar:
        column, line = left + (corner & 1), top + (corner >> 1)
        occupant = world.cell[line * world.width.value + column]
        other = occupant >> KIND_BITS
        there = world.pos[other] == pack(column, line) * CELL  # off the board, a cell's number is another's
        hit = _is_partner(occupant, partners) & there & overlap(pos, world.pos[other])
        return world.memory.choose(hit, lambda: _note(world, row, other, count), count)

    world.hits[0] = EDGE_ROW
    return world.memory.fold(4, check, i32(world.outside(pos)))


def _list_roaming(world: World, row: Scalar, pos: Scalar, partners: Scalar, count: Scalar) -> Scalar:
    def check(other: Scalar, count: Scalar) -> Scalar:
        hit = overlap(pos, world.pos[other])
        return world.memory.choose(hit, lambda: _note(world, row, other, count), count)

    kinds = partners & world.roaming.value
    return world.memory.fold_bits(kinds, lambda kind, count: world.fold_roaming(kind, check, count), count)


def _note(world: World, row: Scalar, other: Scalar, count: Scalar) -> Scalar:
    world.hits[count] = other
    counts = (other != row) & (world.awake[other] == 0)
    return count + i32(
        counts & (world.laps[other] == world.laps[row]) if world.dialect.keeps_outside else counts
    )
