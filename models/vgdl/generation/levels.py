"""Random levels: a walled board with a few of each type, split into rooms where a theme needs them."""

import numpy as np

from ..engine.traits import shot_of
from ..syntax.game import Game
from .themes import FIRST, FOURTH, GOAL, SECOND, THIRD, WALL, YOU

FLOOR = -1
_CHARS = "Awgbcdef"


def mapping_of(names: list[str]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    return tuple((char, (name,)) for char, name in zip(_CHARS, names, strict=False))


def draw_level(rng: np.random.Generator, game: Game, names: list[str], theme: str) -> tuple[str, ...]:
    width, height = int(rng.integers(13, 21)), int(rng.integers(8, 13))
    board = np.pad(np.full((height - 2, width - 2), FLOOR), 1, constant_values=WALL)
    for _ in range(rng.integers(2, 6)):
        y, x, length = rng.integers(2, height - 2), rng.integers(2, width - 2), rng.integers(1, 4)
        board[(y, slice(x, x + length)) if rng.random() < 0.5 else (slice(y, y + length), x)] = WALL
    left, right = width // 3, 2 * width // 3
    columns = {YOU: range(left), GOAL: range(width // 2, width)}
    counts = {color: int(rng.integers(1, 4)) for color in range(GOAL, len(names))} | {YOU: 1}
    if theme == "portal":  # a portal leads to the second room, and a door that takes a resource to the third
        board[:, [left, right]] = WALL
        board[rng.integers(1, height - 1), right] = SECOND
        middle = range(left + 1, right)
        columns |= {FIRST: range(right), THIRD: range(left), FOURTH: middle, GOAL: range(right + 1, width)}
        counts |= {SECOND: 0, THIRD: 1, FOURTH: 1}
    for color, count in counts.items():
        if names[color] != shot_of(game, names[YOU]):
            allowed = np.isin(np.arange(width), columns.get(color, range(width)))
            board.flat[rng.permutation(np.flatnonzero((board == FLOOR) & allowed))[:count]] = color
    return tuple("".join((_CHARS + ".")[color] for color in row) for row in board)
