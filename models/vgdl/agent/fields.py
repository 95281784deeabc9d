"""Walking distances over the board's cells, round obstacles and through portals."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from .board import Board
from .roles import Roles

GAMBLE = 4.0  # the extra cost of a portal, for each other exit that it may lead to


class Walk:
    """`toll` is the extra cost of crossing each cell, and is infinite for an obstacle."""

    def __init__(self, board: Board, roles: Roles, toll: np.ndarray) -> None:
        self.start = int(board.cell[board.avatar])
        self.toll = toll = toll.copy()
        toll[self.start] = min(toll[self.start], 1)
        grid = np.arange(len(toll)).reshape(board.height, board.width)
        sides = [(grid[:, :-1], grid[:, 1:])]
        if roles.climbs:
            sides.append((grid[:-1], grid[1:]))
        one, other = (np.concatenate([side[end].ravel() for side in sides]) for end in (0, 1))
        origins, ends = np.concatenate([one, other]), np.concatenate([other, one])
        jumps = [
            (board.cell[portal], cell, 1 + GAMBLE * (len(exits) - 1))
            for portal in np.flatnonzero(roles.portal[board.kind])
            for exits in [board.cell[np.isin(board.kind, roles.sought_by(board.kind[portal]))]]
            for cell in exits
        ]
        mouths, exits, fares = np.array(jumps).reshape(-1, 3).T
        walkable = ~np.isin(origins, mouths) | (origins == self.start)
        origins = np.concatenate([origins[walkable], mouths]).astype(np.int32)
        ends = np.concatenate([ends[walkable], exits]).astype(np.int32)
        # A toll is paid on leaving a cell, so that an obstacle can be a destination but never a way through.
        costs = np.concatenate([np.ones(walkable.sum()), fares]) + toll[origins]
        usable = np.isfinite(costs)
        self._graph = csr_array((costs[usable], (origins[usable], ends[usable])), shape=(len(toll),) * 2)
        self.from_start: np.ndarray = dijkstra(self._graph, indices=self.start)

    def to_each(self, cells: np.ndarray) -> np.ndarray:
        """For each given cell, the distance to it from every cell."""
        return dijkstra(self._graph.T, indices=cells)

    def to_nearest(self, cells: np.ndarray) -> np.ndarray:
        return dijkstra(self._graph.T, indices=cells, min_only=True)
