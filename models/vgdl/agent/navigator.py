"""Following a long line of keys from the beam search, for as long as it stays safe."""

import numpy as np

from ..rules.grid import Action
from .beam import MAX_DEPTH, Reach, look_ahead
from .means import Goal
from .objectives import WEIGHTS, Outlook
from .tactics import CLOSE_FUTURES, Simulator

DEPTH = 64  # key presses; it doubles after a failure
LEAST_GAIN = 2 * WEIGHTS.distance
CHECKED_KEYS, FUTURES = 8, 4
UNPLAYED = 10  # the last keys of a line that ends short of the goal, which may lead into a trap
RETRY = 20  # frames to wait after a failure, and more after each one


class Navigator:
    def __init__(self, rng: np.random.Generator, frames_per_key: int) -> None:
        self._rng, self._frames_per_key = rng, frames_per_key
        self.keys = np.zeros(0, int)
        self._failures: dict[Goal, tuple[int, int]] = {}  # how many, and when to try again
        self._spare = 0

    @property
    def is_busy(self) -> bool:
        return len(self.keys) > 0

    def plan(self, outlook: Outlook, goal: Goal) -> bool:
        """Returns whether it found a line that gets anywhere."""
        failures, due = self._failures.get(goal, (0, 0))
        if outlook.board.time < due or not len(targets := outlook.distant_targets(goal)):
            return False
        simulate = Simulator(
            outlook.board, *outlook.objective(goal, targets, hopeful=True), self._frames_per_key
        )
        reach = Reach(
            min(DEPTH << min(failures, 1), MAX_DEPTH), self._frames_per_key, self._rng.integers(2**31)
        )
        length, gain, keys = look_ahead(*simulate.arguments, reach)
        if not length or gain < LEAST_GAIN:
            self._failures[goal] = failures + 1, outlook.board.time + (RETRY << min(failures, 4))
            return False
        self.keys, self._spare = keys[:length], UNPLAYED * (length == reach.depth)
        self._failures[goal] = 0, outlook.board.time + 2
        return True

    def next_key(self, outlook: Outlook, goal: Goal) -> Action | None:
        if not len(self.keys):
            return None
        targets = outlook.distant_targets(goal)
        if len(targets):
            simulate = Simulator(
                outlook.board, *outlook.objective(goal, targets, hopeful=True), self._frames_per_key
            )
            futures = CLOSE_FUTURES if outlook.threatened else FUTURES
            values = simulate.exactly(
                np.tile(self.keys[: CHECKED_KEYS // (1 + outlook.threatened)], (futures, 1)),
                self._rng.integers(2**31, size=futures),
            )
            if values.min() > WEIGHTS.loss / 4 and len(self.keys) > self._spare:
                key, self.keys = self.keys[0], self.keys[1:]
                return Action(key)
        self.keys = self.keys[:0]
        return self.next_key(outlook, goal) if not outlook.threatened and self.plan(outlook, goal) else None
