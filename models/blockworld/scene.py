"""Columns of blocks on a table, as arrays."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ppl.errors import InputError

LAST_SLOT = 10
MAX_COLUMNS = MAX_HEIGHT = 8


class Scene(NamedTuple):
    """The last axis runs over columns, and any others over scenes. A height of 0 marks no column."""

    height: Any
    yellow: Any
    slot: Any


def scene_from_columns(columns: Sequence[Mapping[str, Any]]) -> Scene:
    """From `{"color", "height", "x"}` records, where x is a fraction of the table's width."""
    for column in columns:
        height, x = column.get("height"), column.get("x")
        if column.get("color") not in ("red", "yellow"):
            raise InputError(f"{column}: the color must be 'red' or 'yellow'")
        if not (isinstance(height, Real) and float(height) >= 1 and float(height).is_integer()):
            raise InputError(f"{column}: the height must be a whole number of blocks, 1 or more")
        if not (isinstance(x, Real) and 0 <= float(x) <= 1):
            raise InputError(f"{column}: x must be a fraction of the table's width, from 0 to 1")
    # One absent column keeps an empty table from being a special case.
    return Scene(
        np.array([int(column["height"]) for column in columns] + [0]),
        np.array([column["color"] == "yellow" for column in columns] + [False]),
        np.round([column["x"] * LAST_SLOT for column in columns] + [0], 6),
    )


def varied_scenes(count: int) -> Scene:
    """Random scenes that are far more varied than the prior's, so that rare descriptions have matches."""
    rng = np.random.default_rng(0)
    height = rng.integers(1, rng.integers(3, MAX_HEIGHT + 2, (count, 1)), (count, MAX_COLUMNS))
    present = np.arange(MAX_COLUMNS) < rng.integers(1, MAX_COLUMNS + 1, (count, 1))
    yellow = rng.random((count, MAX_COLUMNS)) < rng.random((count, 1))
    slot = rng.random((count, LAST_SLOT + 1)).argsort()[:, :MAX_COLUMNS]
    return Scene(*map(np.asfortranarray, (height * present, yellow, slot)))


def columns_of(scenes: Scene, index: int) -> list[tuple[int, bool, int]]:
    """The height, whether yellow, and the slot of each column of one scene in a batch."""
    columns = zip(*(field[index].tolist() for field in scenes), strict=True)
    return [(height, bool(yellow), slot) for height, yellow, slot in columns if height]
