"""Walking distances over the board's cells, round obstacles and through portals."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..native import kernel
from ..native.scalar import Memory, Scalar, at, i32
from .board import Board, padded
from .roles import Roles
from .rollouts import MAX_TARGETS

GAMBLE = 4.0  # the extra cost of a portal, for each other exit that it may lead to


class _Terrain(NamedTuple):
    width: Any
    cells: Any
    start: Any
    climbs: Any
    # By cell. A toll is paid on leaving, so that an obstacle can be a destination but never a way through.
    toll: Any
    leads_to: Any  # a bit for each kind that a portal here leads to
    fare: Any
    exits: Any  # a bit for each such kind that is here


class Walk:
    """`toll` is the extra cost of crossing each cell, and is infinite for an obstacle."""

    def __init__(self, board: Board, roles: Roles, toll: np.ndarray) -> None:
        self.start, room = int(board.cell[board.avatar]), board.size.cells
        self.toll = toll = toll.copy()
        toll[self.start] = min(toll[self.start], 1)
        leads_to, exits, fare = np.zeros(room, np.int32), np.zeros(room, np.int32), np.zeros(room, np.float32)
        for kind in np.flatnonzero(roles.portal & (board.counts > 0)).tolist():
            mouths, ends = board.cell[board.kind == kind], board.cell[board.among(roles.sought_by(kind))]
            exits[ends] |= np.int32(1) << np.int32(kind)
            leads_to[mouths] |= np.int32(len(ends) > 0) << np.int32(kind)
            fare[mouths] = 1 + GAMBLE * (len(ends) - 1)
        self._terrain = _Terrain(
            board.width,
            len(toll),
            self.start,
            roles.climbs,
            padded(toll, room, dtype=np.float32),
            leads_to,
            fare,
            exits,
        )
        self.from_start = self._distances([np.array([self.start])], backwards=False)[0]

    def _distances(self, origins: list[np.ndarray], backwards: bool) -> np.ndarray:
        sources = np.zeros(len(self._terrain.toll), np.int32)
        for number, cells in enumerate(origins):
            sources[cells] |= 1 << number
        return _distances(self._terrain, sources, len(origins), backwards)[: len(origins), : len(self.toll)]

    def to_each(self, cells: np.ndarray) -> np.ndarray:
        """For each of up to MAX_TARGETS cells, the distance to it from every cell."""
        return self._distances(list(cells), backwards=True)

    def to_nearest(self, cells: np.ndarray) -> np.ndarray:
        return self._distances([cells], backwards=True)[0]


@kernel()
def _distances(terrain: _Terrain, sources: jax.Array, count: Scalar, backwards: Scalar) -> jax.Array:
    """For each bit of `sources`, the least costs from the cells that have it. Cells wait in a ring to be relaxed."""
    memory, room = Memory(), len(sources)
    costs = memory.column(MAX_TARGETS * room, real=True)
    ring, waiting, tail = memory.column(room), memory.column(room), memory.column()

    def flood(number: Scalar) -> None:
        def offer(cell: Scalar, cost: Scalar) -> None:
            @memory.when(cost < costs[number * room + cell])
            def _() -> None:
                costs[number * room + cell] = cost
                ring[tail.value] = jnp.where(waiting[cell] == 0, cell, ring[tail.value])
                tail.value += 1 - waiting[cell]
                waiting[cell] = 1

        def relax(head: Scalar) -> Scalar:
            cell = ring[head]
            cost, column, waiting[cell] = costs[number * room + cell], jnp.fmod(cell, terrain.width), 0

            @memory.each(2 + 2 * i32(terrain.climbs))
            def _(side: Scalar) -> None:
                sign = (side & 1) * 2 - 1
                other = cell + sign * jnp.where(side < 2, 1, terrain.width)
                inside = (side >= 2) | ((column + sign >= 0) & (column + sign < terrain.width))
                left = jnp.where(backwards, other, cell)
                walkable = (at(terrain.leads_to, left) == 0) | (left == terrain.start)
                memory.when(inside & (other >= 0) & (other < terrain.cells) & walkable)(
                    lambda: offer(other, cost + 1 + at(terrain.toll, left))
                )

            @memory.each(
                terrain.cells
                * i32(jnp.where(backwards, at(terrain.exits, cell), at(terrain.leads_to, cell)) != 0)
            )
            def _(other: Scalar) -> None:
                mouth, end = jnp.where(backwards, other, cell), jnp.where(backwards, cell, other)
                memory.when(at(terrain.leads_to, mouth) & at(terrain.exits, end) != 0)(
                    lambda: offer(other, cost + at(terrain.fare, mouth) + at(terrain.toll, mouth))
                )

            return head + 1

        tail.value = 0

        @memory.each(terrain.cells)
        def _(cell: Scalar) -> None:
            costs[number * room + cell] = jnp.inf
            offer(cell, jnp.where((at(sources, cell) >> number) & 1 != 0, 0.0, jnp.inf))

        memory.loop(lambda head: head < tail.value, relax, 0)

    return costs.of(memory.run(lambda: memory.each(count)(flood))).reshape(MAX_TARGETS, room)
