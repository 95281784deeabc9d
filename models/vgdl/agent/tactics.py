"""Choosing the next key by rollouts: many plans on one future, then the best first keys on many futures."""

from typing import Any

import numpy as np

from ..native.threads import in_shares
from ..rules.grid import Action
from .board import Board
from .rollouts import MAX_KEYS, MAX_ROLLOUTS, MAX_TARGETS, OPEN, Objective, Plans, roll_out

CANDIDATES, HORIZON = 48, 36
FUTURES, SHORT_HORIZON = 12, 16
CLOSE_FUTURES = 40  # with a killer close by that moves at random, a dozen would often miss its fatal move
MOVES_FOR_A_THREAD = 5000  # fewer would not repay waking it


class Simulator:
    """Plays plans out from one board."""

    def __init__(
        self, board: Board, program: Any, objective: Objective, frames_per_key: int, sight: float = np.inf
    ) -> None:
        self.frames_per_key, self.objective = frames_per_key, objective
        self._movers = board.num_movers
        self.arguments = board.size, program, board.situation(sight=sight), objective

    def __call__(
        self,
        keys: np.ndarray,
        frames: int,
        future: Any,
        whim: Any = 0,
        pursuit: Any = MAX_TARGETS,
        noise: Any = 0,
        num_keys: int = MAX_KEYS,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The value of each plan, and its keys with the open ones filled in. Other arguments broadcast."""
        count = len(keys)
        table = np.full((MAX_ROLLOUTS, MAX_KEYS), OPEN, np.int32)
        table[:count, : keys.shape[1]] = keys
        settings = [np.zeros(MAX_ROLLOUTS, dtype) for dtype in (np.int32, np.int32, np.int32, np.float32)]
        for column, values in zip(settings, (future, whim, pursuit, noise), strict=True):
            column[:count] = values

        def play(start: int, stop: int) -> list[np.ndarray]:
            plans = Plans(start, stop, frames, num_keys, self.frames_per_key, table, *settings)
            return [result[start:stop] for result in roll_out(*self.arguments, plans)]

        values, played = zip(
            *in_shares(play, count, MOVES_FOR_A_THREAD // (frames * self._movers)), strict=True
        )
        return np.concatenate(values), np.concatenate(played)

    def exactly(self, keys: np.ndarray, future: Any) -> np.ndarray:
        """The value of playing just these keys."""
        return self(keys, keys.shape[1] * self.frames_per_key, future, num_keys=keys.shape[1])[0]


class Tactician:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._plan = np.full(MAX_KEYS, OPEN)

    def choose(self, simulate: Simulator, available: list[Action], threatened: bool) -> Action:
        rng, number = self._rng, np.arange(CANDIDATES)
        plans = np.full((CANDIDATES, MAX_KEYS), OPEN)
        held = np.where(rng.random(CANDIDATES) < 0.25, rng.integers(2, 5, CANDIDATES), 1)
        plans = np.where(
            np.arange(MAX_KEYS) < held[:, None], np.resize(available, CANDIDATES)[:, None], plans
        )
        for row, kept in enumerate([MAX_KEYS, *rng.integers(1, 6, CANDIDATES // 8)]):
            plans[-1 - row] = np.where(np.arange(MAX_KEYS) < kept, self._plan, OPEN)
        targets = int(simulate.objective.num_targets)
        pursuit = np.where(
            rng.random(CANDIDATES) < 0.5, MAX_TARGETS, rng.integers(0, max(targets, 1), CANDIDATES)
        )
        noise = np.where(number < len(available), 0, 0.15)
        values, played = simulate(plans, HORIZON, self._seeds(1), self._seeds(CANDIDATES), pursuit, noise)

        ranked = np.argsort(-values, kind="stable")
        finalists = ranked[np.unique(played[ranked, 0], return_index=True)[1]]
        count = CLOSE_FUTURES if threatened else FUTURES
        retrials = np.repeat(finalists, count)
        futures = np.tile(self._seeds(count), len(finalists))
        checked, _ = simulate(played[retrials, :1], SHORT_HORIZON, futures, futures, pursuit[retrials])
        best = finalists[np.argmax(0.5 * values[finalists] + checked.reshape(-1, count).mean(1))]
        self._plan = np.where(
            np.arange(MAX_KEYS) < min(HORIZON // simulate.frames_per_key, MAX_KEYS) - 1,
            np.roll(played[best], -1),
            OPEN,
        )
        return Action(played[best, 0])

    def go_on(self) -> Action | None:
        """The plan's next key, with no fresh look."""
        key, self._plan = self._plan[0], np.append(self._plan[1:], OPEN)
        return None if key == OPEN else Action(key)

    def _seeds(self, count: int) -> np.ndarray:
        return self._rng.integers(2**31, size=count)
