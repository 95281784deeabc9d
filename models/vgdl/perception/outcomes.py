"""Which boards ended an episode and which did not, in bounded space."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..engine.world import LOST, PLAYING, WON
from ..syntax.game import MAX_TYPES
from .tracker import Transition, mask_of

MAX_OUTCOMES = 256
MANY = 16  # larger counts are not told apart
_ALIKE = 6  # boards kept for each level and set of colours


class Outcome(NamedTuple):
    level: int
    status: int
    time: int  # for a board that ended nothing, the latest with these colours
    present: int  # a bit for each kind
    counts: tuple[int, ...]
    fell: int  # a bit for each kind that lost a sprite in this frame


class Outcomes:
    def __init__(self) -> None:
        self._groups: dict[tuple[int, ...], list[Outcome]] = {}

    def __iter__(self) -> Iterator[Outcome]:
        return (outcome for group in self._groups.values() for outcome in group)

    def add(self, change: Transition, level: int) -> bool:
        """Returns whether it says anything new, apart from the time."""
        after, kinds = change.after, np.append(change.kinds[~change.gone], change.births[:, 0])
        status = WON if after.won else LOST if after.lost else PLAYING
        counts = tuple(np.minimum(np.bincount(kinds, minlength=MAX_TYPES), MANY).tolist())
        new = Outcome(level, status, after.time, change.present, counts, mask_of(change.kinds[change.gone]))
        key = level, status, change.present, after.time * (status != PLAYING)
        group = self._groups.pop(key, [])

        def has_less(one: Outcome, other: Outcome) -> bool:
            return all(map(operator.le, one.counts, other.counts))

        # If a board ended nothing, then neither would one with more of everything.
        novel = not any(has_less(old, new) for old in group)
        latest = max(outcome.time for outcome in (new, *group))
        if novel:
            group = [*(old for old in group if not has_less(new, old)), new][-_ALIKE:]
        self._groups[key] = [*group[:-1], group[-1]._replace(time=latest)]
        while novel and sum(map(len, self._groups.values())) > MAX_OUTCOMES:
            del self._groups[min(self._groups, key=lambda old: old[1] != PLAYING)]
        return novel
