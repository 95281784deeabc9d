"""The map: walls, a start, goals and a prior over them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ppl.errors import InputError
from ppl.files import read_text
from ppl.models.gstp.layout import rows_of

Cell = tuple[int, int]  # x and y from 1, with y pointing up

NORTH, EAST, SOUTH, WEST = range(4)
MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))
MAX_SIDE = 30


@dataclass(frozen=True)
class Grid:
    width: int
    height: int
    start: Cell
    goals: tuple[Cell, ...]
    prior: tuple[float, ...]
    walls: frozenset[Cell] = frozenset()

    @property
    def longest_run(self) -> int:
        return max(self.width, self.height) - 1

    def is_open(self, cell: Cell) -> bool:
        return 1 <= cell[0] <= self.width and 1 <= cell[1] <= self.height and cell not in self.walls

    def with_prior(self, weights: Sequence[float]) -> "Grid":
        """The same map with another goal prior. The weights need not sum to 1."""
        if len(weights) != len(self.goals):
            raise InputError(f"the prior has {len(weights)} numbers, but the map has {len(self.goals)} goals")
        if not (all(weight >= 0 for weight in weights) and 0 < sum(weights) < math.inf):
            raise InputError("the prior needs finite numbers, none negative and not all 0")
        return replace(self, prior=tuple(weight / sum(weights) for weight in weights))


PAPER_GRID = Grid(10, 10, start=(7, 6), goals=((4, 3), (4, 6), (4, 9), (8, 2)), prior=(0.25,) * 4)


def load_grid(path: str | Path) -> Grid:
    """Read a map: `.` or a blank is floor, `#` a wall, `A` or `S` the start, and 1 to 9 the goals. North is up."""
    return parse_grid(read_text(path, max_bytes=16_000), str(path))


def parse_grid(text: str, source: str = "map") -> Grid:
    rows = rows_of(text, source)
    if not rows:
        raise InputError(f"{source}: the map is empty")
    width, walls, marks = len(rows[0][1]), set(), dict[str, Cell]()
    for y, (number, row) in zip(range(len(rows), 0, -1), rows, strict=True):
        if unknown := re.search(r"[^.#AaSs1-9]", row):
            raise InputError(
                f"{source}:{number}: unknown symbol {unknown[0]!r}; use . for floor, # for a wall, A for the "
                "start and 1 to 9 for goals"
            )
        if len(row) != width:
            raise InputError(
                f"{source}:{number}: this row has {len(row)} cells, but the first has {width}; write "
                "floor as ."
            )
        for x, symbol in enumerate(row.upper().replace("S", "A"), 1):
            if symbol in marks:
                raise InputError(
                    f"{source}:{number}: {'the start' if symbol == 'A' else f'goal {symbol}'} appears twice"
                )
            if symbol == "#":
                walls.add((x, y))
            elif symbol != ".":
                marks[symbol] = (x, y)
    if max(width, len(rows)) > MAX_SIDE:
        raise InputError(f"{source}: a map may be at most {MAX_SIDE} cells wide and high")
    if "A" not in marks:
        raise InputError(f"{source}: the map has no start; mark it with A")
    start = marks.pop("A")
    if not marks or sorted(marks) != list("123456789"[: len(marks)]):
        raise InputError(f"{source}: the goals must be numbered from 1, with no gaps")
    goals = tuple(marks[name] for name in sorted(marks))
    grid = Grid(width, len(rows), start, goals, (1 / len(goals),) * len(goals), frozenset(walls))
    reached = distances(grid, start)
    for name, goal in enumerate(goals, 1):
        if goal not in reached:
            line = rows[len(rows) - goal[1]][0]
            raise InputError(
                f"{source}:{line}: goal {name} cannot be reached without crossing a wall or another goal"
            )
    return grid


def distances(grid: Grid, origin: Cell) -> dict[Cell, int]:
    """The fewest moves to each cell that can be reached. A walk ends at the first goal that it enters."""
    found, queue = {origin: 0}, [origin]
    for x, y in queue:
        for cell in ((x + dx, y + dy) for dx, dy in MOVES):
            if grid.is_open(cell) and cell not in found:
                found[cell] = found[x, y] + 1
                queue += [] if cell in grid.goals else [cell]
    return found
