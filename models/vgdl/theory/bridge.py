"""What one frame added to experience, and experiences that lie part of the way across it."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..perception.journal import MAX_LEDGERS, MAX_SCENES, SPARE_LEDGERS
from ..perception.records import UNKNOWN
from ..perception.scenes import Header
from .counts import CONTRADICTION
from .endings import Boards
from .likelihood import Experience, Fit, fit
from .replay import EXCEPTION
from .space import KnownColors, Theory

PARTS = "classes", "interactions", "endings"


class Gains(NamedTuple):
    """In log likelihood. The first axis is the theory."""

    scenes: np.ndarray  # [theory, scene that the frame touched]
    rates: np.ndarray  # of births and pursuits
    extremes: np.ndarray  # such as a sprite's outliving its limit
    endings: np.ndarray
    faults: np.ndarray  # how many more it has


class Bridge:
    def __init__(self, old: Experience, new: Experience, known: KnownColors) -> None:
        self.old, self.new, self._known = replace(old, slots=new.slots), new, known
        count = new.scenes.count
        self.touched = np.flatnonzero((old.scenes.headers[:count] != new.scenes.headers[:count]).any(1))
        self._recurred = self.touched[self.touched < old.scenes.count]
        self._ends = _only(self.old, self._recurred), _only(new, self.touched)
        self._is_contact = new.scenes.headers[self.touched, Header.CONTACT] != 0

    def gains(self, theories: list[Theory]) -> Gains:
        def gain(before: Fit, after: Fit) -> tuple[np.ndarray, float, float, float, int]:
            scenes = (after.scores - before.scores)[: len(self.touched)].astype(float)
            endings = EXCEPTION * float(after.wrong_endings - before.wrong_endings)
            extremes = CONTRADICTION * (
                int(after.contradicted).bit_count() - int(before.contradicted).bit_count()
            )
            rates = float(after.counted) - float(before.counted) - extremes
            return scenes, rates, extremes, endings, after.faults - before.faults

        rows = [gain(*(fit(theory, self._known, end) for end in self._ends)) for theory in theories]
        return Gains(*map(np.array, zip(*rows, strict=True)))

    def by_part(self, gains: Gains, scenes: np.ndarray, rates: bool, rest: bool) -> np.ndarray:
        """[part, theory], of the flagged scenes. An event without a contact speaks of classes."""
        alone, contacts = (gains.scenes @ (scenes & flags) for flags in (~self._is_contact, self._is_contact))
        return np.array([alone + rates * gains.rates + rest * gains.extremes, contacts, rest * gains.endings])

    def sharpest(self, gains: Gains) -> np.ndarray:
        """Flags for the scenes that cost some theory dearly, as far as there is room to keep their old selves."""
        costs, room = -gains.scenes.min(0), min(SPARE_LEDGERS, MAX_SCENES - self.new.scenes.count)
        flags = costs > 2
        flags[np.argsort(-costs[: len(self._recurred)], kind="stable")[room:]] = False
        return flags

    def partway(self, flags: np.ndarray, power: float) -> Experience:
        """The new experience, in which all but the other scenes and the rates has moved only so far from the old."""
        old, new = self.old.scenes, self.new.scenes
        headers, powers, idle, rests = map(np.copy, (new.headers, new.powers, new.idle, new.rests))
        powers[self.touched[flags]], count = power, int(new.count)
        for spare, scene in enumerate(
            self._recurred[flags[: len(self._recurred)]], MAX_LEDGERS - SPARE_LEDGERS
        ):
            if (
                old.headers[scene, Header.COUNT] == new.headers[scene, Header.COUNT]
            ):  # else it has been replaced
                headers[count], powers[count] = old.headers[scene], 1 - power
                if (ledger := headers[count, Header.LEDGER]) != UNKNOWN:
                    idle[spare], rests[spare], headers[count, Header.LEDGER] = (
                        old.idle[ledger],
                        old.rests[ledger],
                        spare,
                    )
                count += 1
        scenes = new._replace(count=np.int32(count), headers=headers, powers=powers, idle=idle, rests=rests)
        extremes = np.array([self.new.counts.extremes[0], self.old.counts.extremes[0]])
        counts = self.new.counts._replace(extremes=extremes, power=np.float32(power))
        return replace(self.new, scenes=scenes, counts=counts, boards=self._boards(power))

    def _boards(self, power: float) -> Boards:
        weights: Counter[tuple[int, ...]] = Counter()
        for boards, weight in ((self.new.boards, power), (self.old.boards, 1 - power)):
            weights.update(dict.fromkeys(map(tuple, boards.rows[: boards.count].tolist()), weight))
        rows, powers = np.zeros_like(self.new.boards.rows), np.zeros_like(self.new.boards.powers)
        rows[: len(weights)], powers[: len(weights)] = list(weights), list(weights.values())
        return Boards(np.int32(len(weights)), rows, powers)


def _only(experience: Experience, scenes: np.ndarray) -> Experience:
    headers = np.zeros_like(experience.scenes.headers)
    headers[: len(scenes)] = experience.scenes.headers[scenes]
    return replace(
        experience, scenes=experience.scenes._replace(count=np.int32(len(scenes)), headers=headers)
    )
