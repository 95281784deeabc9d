"""Every event so far: a scene for each distinct one, and how often it happened. Its size is bounded."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..rules.catalogue import Vocabulary
from ..rules.parameters import PERIODS
from ..syntax.game import MAX_TYPES
from .events import TURNED, Event, Fate, Frame
from .pursuit import chasers_of, pursuits
from .records import UNKNOWN, Record, Role
from .scenes import HEADER_LENGTH, Header, scene_of

MAX_SCENES, MAX_RECORDS, MAX_LEDGERS = 1024, 16_384, 256
_FOR_A_COLOR = 160  # scenes without the avatar, so that a crowd leaves room for everything else
SPARE_LEDGERS = 8  # left for whoever needs a scene as it was, beside the same as it is
LONGEST_REST = int(PERIODS[-1]) + 4  # by then every cooldown has come round
STRAY = 1e-3  # the least probability of a chaser's move
# How many variants of one sort of event get scenes, unless one comes in telling company.
_VARIANTS = dict.fromkeys(Fate, 2) | {Fate.RESTED: 12, Fate.VANISHED: 3}
_FOR_A_MOVER = 4  # times as many of its rests, which tell what blocks it
_TELLING = dict.fromkeys(Fate, 10) | {Fate.STEPPED: 3, Fate.JOSTLED: 6}  # further variants, in such company
_REMEMBERED = 50_000
_SUBSETS = np.arange(16) >> np.arange(4)[:, None] & 1  # [direction, set of directions]


class Scenes(NamedTuple):
    """The journal as the likelihood reads it."""

    count: Any
    headers: Any
    records: Any
    idle: Any  # [ledger, frames idle]: how many of its rests
    rests: Any  # [ledger, class of chaser, colour, fleeing, set of directions]: log P(it set off in one of those)
    steps: Any  # [kind, class of chaser, colour, fleeing]: log P(all its steps), less a wanderer's
    movers: Any  # a bit for each kind that has moved by itself
    powers: Any = np.ones(MAX_SCENES, np.float32)  # on the likelihood of each scene


@dataclass
class _Sort:
    scenes: dict[Hashable, int] = field(default_factory=dict)  # by details
    companies: dict[int, int] = field(default_factory=dict)  # the first scene in each
    poorest: int = 0
    richest: int = 0

    def is_telling(self, company: int) -> bool:
        """Whether it has a new suspect, or clears one."""
        everyone = int(np.bitwise_or.reduce(list(self.companies)))
        return bool(company & ~everyone) or all(old & ~company for old in self.companies)


class Journal:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.count = vocabulary, 0
        self.revision = 0  # grows with each new scene, and with each level on which an old one recurs
        self.headers = np.zeros((MAX_SCENES, HEADER_LENGTH), np.int32)
        self.records = np.zeros((MAX_RECORDS, len(Record)), np.int32)
        self._idle = np.zeros((MAX_LEDGERS, LONGEST_REST), np.float32)
        chases = len(chasers_of(vocabulary)), MAX_TYPES, 2
        self._rests = np.zeros((MAX_LEDGERS, *chases, _SUBSETS.shape[1]), np.float32)
        self._steps = np.zeros((MAX_TYPES, *chases), np.float32)
        self.met = np.zeros(
            (MAX_TYPES, MAX_TYPES + 1), bool
        )  # pairs that share a scene; the edge is the last partner
        self._sorts: dict[Hashable, _Sort] = {}
        self._taken = np.zeros(MAX_TYPES, int)  # of the room for each colour
        self._routine: dict[int, int] = {}  # the scene for each key of a frame, which saves looking again
        self._num_records = self._num_ledgers = self._movers = 0

    def scenes(self) -> Scenes:
        """The arrays are the journal's own, and change as it grows."""
        tables = self.headers, self.records, self._idle, self._rests, self._steps
        return Scenes(np.int32(self.count), *tables, np.int32(self._movers))

    def add(self, frame: Frame, level: int) -> None:
        numbers = np.full(frame.count + len(frame.change.births), UNKNOWN)
        routine = np.flatnonzero(frame.routine)
        keys, firsts, which = np.unique(frame.keys[routine], return_index=True, return_inverse=True)
        if len(self._routine) > _REMEMBERED:
            self._routine.clear()
        for key, first in zip(keys := keys.tolist(), routine[firsts].tolist(), strict=True):
            if key not in self._routine:
                self._routine[key] = self._scene_for(frame, frame.event(first), level)
        numbers[routine] = np.array([self._routine[key] for key in keys], int)[which]
        for index in [*np.flatnonzero(~frame.routine).tolist(), *range(frame.count, len(numbers))]:
            numbers[index] = self._scene_for(frame, frame.event(index), level)
        self._movers = np.bitwise_or.reduce(
            np.int32(1) << np.flatnonzero(frame.moves_itself).astype(np.int32)
        )
        counted = numbers[numbers != UNKNOWN]
        np.add.at(self.headers[:, Header.TIMES], counted, 1)
        self.revision += bool((self.headers[counted, Header.LAST_LEVEL] != level).any())
        self.headers[counted, Header.LAST_LEVEL] = level
        self.headers[counted, Header.BUSTLE] |= frame.change.moved.any()
        self._count_moves(frame, numbers[: frame.count])

    def _scene_for(self, frame: Frame, event: Event, level: int) -> int:
        sort = self._sorts.get(event.sort)
        if sort is None:
            number = self._store(frame, event, level)
            if number != UNKNOWN:
                self._sorts[event.sort] = _Sort(
                    {event.details: number}, {event.company: number}, *[event.wealth] * 2
                )
            return number
        # A rule may ask for so much of a resource, which the two extremes suffice to tell.
        if not sort.poorest <= event.wealth <= sort.richest:
            extreme = "richest" if event.wealth > sort.richest else "poorest"
            setattr(sort, extreme, event.wealth)
            number = self._store(frame, event, level, sort.scenes.get(extreme))
            return UNKNOWN if number == UNKNOWN else sort.scenes.setdefault(extreme, number)
        if event.details in sort.scenes:
            return sort.scenes[event.details]
        room = _VARIANTS[event.fate]
        if event.fate == Fate.RESTED and frame.moves_itself[frame.kinds[event.subject]]:
            room *= _FOR_A_MOVER
        known = event.company in sort.companies
        if len(sort.scenes) < room or (
            len(sort.scenes) < room + _TELLING[event.fate] and not known and sort.is_telling(event.company)
        ):
            number = self._store(frame, event, level, optional=True)
            if number != UNKNOWN:
                sort.scenes[event.details] = number
                sort.companies.setdefault(event.company, number)
                return number
        if event.fate == Fate.BORN:
            return self._like_birth(frame, event, level, sort)
        # The odds of a step do not depend on its details, so it counts with the first of its sort.
        return next(iter(sort.scenes.values())) if event.fate == Fate.STEPPED else UNKNOWN

    def _like_birth(self, frame: Frame, event: Event, level: int, sort: _Sort) -> int:
        """A spawner pays for every birth in the tallies, so each must also count against a theory without it.

        It counts with a birth that had no suspect but its own, or else gets a scene.
        """
        alike = [company for company in sort.companies if not company & ~event.company]
        if alike:
            return sort.companies[max(alike, key=int.bit_count)]
        if (number := self._store(frame, event, level)) != UNKNOWN:
            sort.scenes[event.details] = sort.companies[event.company] = number
        return number

    def _store(
        self, frame: Frame, event: Event, level: int, number: int | None = None, optional: bool = False
    ) -> int:
        """As the room runs out, routine variants are turned away first, and new removals and births last."""
        new_birth = event.fate == Fate.BORN and not optional
        share = 0.9 - 0.15 * optional - 0.3 * (event.fate <= Fate.STEPPED)
        share += 0.1 * (new_birth or frame.change.gone.any())
        if self.count >= share * MAX_SCENES or self._num_records >= share * MAX_RECORDS:
            return UNKNOWN
        with_avatar = event.fate == Fate.STEERED or (event.fate > Fate.STEPPED and event.company & 1)
        if not (with_avatar or new_birth):
            color = np.append(frame.kinds, frame.change.births[:, 0])[event.subject]
            if self._taken[color] >= share * _FOR_A_COLOR:
                return UNKNOWN
            self._taken[color] += 1
        header, records = scene_of(frame, event, level)
        start = header[Header.START] = self._num_records
        if (
            number is not None
            and len(records) <= self.headers[number, [Header.COUNT, Header.NUM_BIRTHS]].sum()
        ):
            start = header[Header.START] = self.headers[number, Header.START]
        if start + len(records) > MAX_RECORDS:
            return UNKNOWN
        if event.fate == Fate.RESTED and self._num_ledgers < MAX_LEDGERS - SPARE_LEDGERS:
            header[Header.LEDGER], self._num_ledgers = self._num_ledgers, self._num_ledgers + 1
        number = self.count if number is None else number
        self.headers[number], self.records[start : start + len(records)] = header, records
        self.count, self._num_records = (
            max(self.count, number + 1),
            max(self._num_records, start + len(records)),
        )
        self.revision += 1
        kind, acting = records[header[Header.SUBJECT], Record.KIND], records[:, Record.ROLE] != Role.BACKDROP
        self.met[kind, records[acting & (records[:, Record.ROLE] != Role.SUBJECT), Record.KIND]] = True
        self.met[kind, MAX_TYPES] |= event.subject < frame.count and frame.edges[event.subject].any()
        self.met[:, :MAX_TYPES] |= self.met[:, :MAX_TYPES].T
        return number

    def _count_moves(self, frame: Frame, numbers: np.ndarray) -> None:
        records, recorded = frame.records, numbers != UNKNOWN
        idle, ledgers, beat = (
            records[:, Record.IDLE],
            self.headers[numbers, Header.LEDGER],
            frame.tallies.beat[frame.kinds],
        )
        rested = recorded & (ledgers != UNKNOWN) & (idle < LONGEST_REST)
        np.add.at(self._idle, (ledgers[rested], idle[rested]), 1)
        # Only the rests at which any cooldown that fits its moves would have let it go.
        rested &= frame.moves_itself[frame.kinds] & (beat > 0) & (idle < records[:, Record.AGE])
        rested &= (idle + 1) % np.maximum(beat, 1) == 0
        stepped = recorded & (self.headers[numbers, Header.FATE] == Fate.STEPPED)
        sprites = np.flatnonzero(rested | stepped)
        if not len(sprites) or not self._steps.shape[1]:
            return
        colors = int(frame.kinds.max()) + 1
        odds = np.full((len(sprites), *self._steps.shape[1:], 4), 0.25, np.float32)
        odds[:, :, :colors] = pursuits(frame.change, sprites, self.vocabulary, colors)
        steps, rests = stepped[sprites], sprites[rested[sprites]]
        taken = odds[np.flatnonzero(steps), ..., records[sprites[steps], Record.MOVE]]
        np.add.at(self._steps, frame.kinds[sprites[steps]], np.log(4 * np.maximum(taken, STRAY)))
        np.add.at(self.headers[:, Header.PURSUED], numbers[rests], 1)
        for sprite, own in zip(rests.tolist(), odds[~steps], strict=True):
            header = self.headers[numbers[sprite]]
            shown = self.records[header[Header.START] + header[Header.SUBJECT], Record.HEADING]
            as_shown = TURNED[records[sprite, Record.HEADING]][TURNED[shown].argsort()]
            self._rests[header[Header.LEDGER]] += np.log(np.maximum(own[..., as_shown] @ _SUBSETS, STRAY))
