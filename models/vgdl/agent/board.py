"""The present frame as a planner needs it: sprites numbered by the types of the game that it believes in."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from ..engine.compiled import new_world
from ..engine.size import FIRST_ROW, Size
from ..engine.traits import traits_of_type
from ..native.scalar import at
from ..perception.episodes import MAX_FRAMES
from ..perception.records import Record
from ..perception.tallies import kinds_in
from ..perception.tracker import Tracker, mask_of
from ..rules.grid import CELL
from ..syntax.game import MAX_TYPES, Game
from ..theory.hidden_state import recall


class Situation(NamedTuple):
    """A board as arrays, padded to a size class."""

    records: Any
    count: Any
    width: Any
    height: Any
    time: Any
    avatar: Any
    held: Any


def padded(values: Any, *shape: int, dtype: type = np.int32) -> np.ndarray:
    """In the corner of an array of zeros, since a kernel takes arrays of one shape only."""
    array: np.ndarray = np.zeros(shape, dtype)
    array[tuple(map(slice, np.shape(values)))] = values
    return array


def bits(flags: np.ndarray) -> np.int32:
    return np.int32(mask_of(np.flatnonzero(flags)))


@lru_cache(maxsize=8)
def _kinds_by_color(game: Game) -> dict[str, int]:
    """Of types that look the same, the last; but one that is only held is never on the board."""
    ranked = sorted(game.index, key=lambda name: name not in game.resources)
    return {game[name].color: game.index[name] for name in ranked}


class Board:
    def __init__(self, game: Game, tracker: Tracker) -> None:
        observation = tracker.observation
        by_color = _kinds_by_color(game)
        self._records, self._vocabulary = tracker.records, game.vocabulary
        self._kinds = np.array(
            [by_color.get(color, -1) for color in tracker.colors]
        )  # some are of other levels
        self.kind = self._kinds[self._records[:, Record.KIND]]
        self.x, self.y, self.time, self.avatar = (
            observation.x,
            observation.y,
            observation.time,
            tracker.avatar,
        )
        self.width, self.height = observation.shape
        self.facing = int(self._records[self.avatar, Record.HEADING])
        self.held = {name: observation.held.get(game[name].color, 0) for name in game.resources}
        self.num_movers = max(int((tracker.stride[self._records[:, Record.KIND]] > 0).sum()), 1)
        self.idle, self._game = self._records[:, Record.IDLE], game
        self.counts = np.bincount(self.kind, minlength=len(game.types))

    @property
    def position(self) -> tuple[int, int]:
        return int(self.x[self.avatar]), int(self.y[self.avatar])

    def cell_at(self, x: Any, y: Any) -> Any:
        column, row = (x + CELL // 2) // CELL, (y + CELL // 2) // CELL
        return np.minimum(np.maximum(row, 0), self.height - 1) * self.width + np.minimum(
            np.maximum(column, 0), self.width - 1
        )

    @cached_property
    def cell(self) -> np.ndarray:
        """The cell that each sprite is most in."""
        return self.cell_at(self.x, self.y)

    @cached_property
    def settled(self) -> np.ndarray:
        """Flags for the sprites that have missed several moves, if they ever make any."""
        return self.idle > np.array([3 * max(sprite.cooldown, 1) for sprite in self._game.types])[self.kind]

    @property
    def _flies(self) -> np.ndarray:
        traits = [traits_of_type(self._game, name) for name in self._game.index]
        return np.array([own.flies and not own.spawns for own in traits])[self.kind]

    @cached_property
    def _corners(self) -> np.ndarray:
        near, far = -CELL // 2, CELL // 2 - 1
        return self.cell_at(
            self.x[:, None] + [near, near, far, far], self.y[:, None] + [near, far, near, far]
        )

    def covered(self, sprites: np.ndarray) -> np.ndarray:
        """Flags for the cells that the flagged sprites overlap."""
        flags = np.zeros(self.width * self.height, bool)
        flags[self._corners[sprites]] = True
        return flags

    def among(self, kinds: Sequence[int]) -> np.ndarray:
        """Flags for the sprites of some kinds."""
        return np.bincount(np.array(kinds, int), minlength=len(self.counts))[self.kind] > 0

    @cached_property
    def size(self) -> Size:
        """Leaves room for births."""
        return Size.fitting(self._vocabulary, len(self.kind) + 100, self.width * self.height, len(self.held))

    def situation(self, sprites: np.ndarray | None = None, sight: float = np.inf) -> Situation:
        """With only the flagged sprites, or with all. Settled ones past `sight`, in cells, are not updated."""
        keep = np.ones(len(self.kind), bool) if sprites is None else sprites
        records, held = np.zeros((self.size.rows, Record.NEXT), np.int32), np.zeros(MAX_TYPES, np.int32)
        records[: keep.sum()] = self._records[keep, : Record.NEXT]
        records[: keep.sum(), Record.KIND] = self.kind[keep]
        far = np.abs(self.x - self.position[0]) + np.abs(self.y - self.position[1]) > sight * CELL
        records[: keep.sum(), Record.AGE][(far & self.settled & self._flies)[keep]] = -MAX_FRAMES
        masks = records[: keep.sum(), Record.WAS_NEAR : Record.TOUCHING + 1]
        own_bits = (self._kinds >= 0) << np.maximum(self._kinds, 0)
        masks[masks != 0] = kinds_in(masks[masks != 0])[:, : len(own_bits)] @ own_bits
        held[: len(self.held)] = list(self.held.values())
        numbers = keep.sum(), self.width, self.height, self.time, keep[: self.avatar].sum()
        return Situation._make([records, *map(np.int32, numbers), held])


def imagine(size: Size, program: jax.Array, situation: Situation) -> jax.Array:
    """The engine's state for a situation, with what is hidden filled in as the rules imply."""
    world = new_world(size, program)

    def load() -> None:
        world.reset(situation.width, situation.height, situation.time, 0)
        world.load(
            situation.count,
            lambda i: recall(world, situation.time, lambda field: at(situation.records, i, field)),
        )
        world.endow(FIRST_ROW + situation.avatar, lambda slot: at(situation.held, slot))

    return world.memory.run(load)[: world.state_size]
