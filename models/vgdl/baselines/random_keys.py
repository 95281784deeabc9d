"""The floor that any learner should clear."""

import numpy as np

from ..engine.observation import Observation
from ..rules.grid import Action


class RandomKeys:
    goal = "press keys at random"

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng([seed % 2**32, 3])

    def begin(self, observation: Observation) -> None:
        pass

    def act(self) -> Action:
        return Action(int(self._rng.integers(len(Action))))

    def observe(self, action: Action, observation: Observation) -> None:
        pass
