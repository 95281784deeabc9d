"""The order in which to draw a frame so that no sprite is hidden, from nothing but what a player has seen."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..engine.observation import Observation
from ..rules.grid import CELL


class Layer(NamedTuple):
    sprite: int  # a place in the observation's arrays
    chip: int  # 0, or which corner (from 1) shows its colour, since another covers it


class Sightings:
    """The colours seen so far, in order of appearance, and those that have been seen to move."""

    def __init__(self) -> None:
        self.colors: dict[str, None] = {}
        self.movers: set[str] = set()
        self._last: Observation | None = None

    def add(self, frame: Observation) -> None:
        last, self._last = self._last, frame
        self.colors |= dict.fromkeys(sorted({*frame.colors, *frame.held}))
        if last and not last.over and last.time < frame.time:
            _, before, after = np.intersect1d(last.ids, frame.ids, assume_unique=True, return_indices=True)
            moved = (last.x[before] != frame.x[after]) | (last.y[before] != frame.y[after])
            self.movers.update(frame.colors[sprite] for sprite in after[moved])


def layers_of(frame: Observation, movers: Collection[str]) -> list[Layer]:
    """From the bottom up: still colours, moving ones, and the avatar."""
    ids = frame.ids.tolist()
    order = sorted(range(len(ids)), key=lambda n: (ids[n] == frame.avatar, frame.colors[n] in movers))
    cells = list(zip(*(((axis + CELL // 2) // CELL).tolist() for axis in (frame.x, frame.y)), strict=True))
    above: defaultdict[tuple[int, ...], set[str]] = defaultdict(set)
    layers = []
    for sprite in reversed(order):
        colors = above[cells[sprite]]
        layers.append(Layer(sprite, 0 if frame.colors[sprite] in colors else len(colors)))
        colors.add(frame.colors[sprite])
    return layers[::-1]
