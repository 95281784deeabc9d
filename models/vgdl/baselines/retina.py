"""An observation as a vector of fixed length, whatever the board's size and colours."""

import numpy as np

from ..engine.observation import Observation
from ..rules.grid import CELL
from ..syntax.game import MAX_TYPES

RADIUS, COARSE = 4, 3
_SIDE = 2 * RADIUS + 1
NUM_FEATURES = (2 * _SIDE**2 + 1) * MAX_TYPES


class Retina:
    """Two grids centred on the avatar, and what it holds. A colour takes a channel when it is first seen.

    One grid has the cells nearby. The other has blocks of cells, and its rim has everything farther away.
    """

    def __init__(self) -> None:
        self._channels: dict[str, int] = {}

    def __call__(self, observation: Observation) -> np.ndarray:
        features = np.zeros((2 * _SIDE**2 + 1, MAX_TYPES), bool)
        grids = features[:-1].reshape(2, _SIDE, _SIDE, MAX_TYPES)
        if observation.avatar is not None:
            you = observation.ids == observation.avatar
            channels = np.array([self._channel(color) for color in observation.colors])
            offsets = np.array([axis - axis[you] for axis in (observation.y, observation.x)]) / CELL
            fine, coarse = np.rint(offsets).astype(int), np.rint(offsets / COARSE).astype(int)
            near = (np.abs(fine) <= RADIUS).all(axis=0)
            grids[0, *(fine[:, near] + RADIUS), channels[near]] = True
            grids[1, *(coarse.clip(-RADIUS, RADIUS) + RADIUS), channels] = True
            features[-1, [self._channel(color) for color in observation.held]] = True
        return features.ravel()

    def _channel(self, color: str) -> int:
        return self._channels.setdefault(color, len(self._channels))
