"""Breaking a frame into local events, one for each sprite and each birth, and saying which are alike.

Events of one `sort` had the same outcome, in the same contact. Those that also share their `details` are the same
event to any theory, so one of them can be replayed for all. Nothing here depends on a theory.
"""

from collections.abc import Hashable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..rules.grid import CELL, Action, Direction, unpack
from .contexts import Context, contexts
from .geometry import Given, gap
from .records import UNKNOWN, Record
from .tallies import Tallies
from .tracker import Transition, mask_of

# For each heading, and lastly for none: the directions ahead, behind, to the left and to the right.
TURNED = np.array([[0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 1, 0], [3, 2, 0, 1], [0, 1, 2, 3]])
_FEW, _FIRST_WAITS = 4, 8  # sprites of a colour, and frames
_SPREAD = np.random.default_rng(0).integers(2**62, size=32)


class Fate(IntEnum):
    RESTED = 0  # it stayed put, beside nothing that moves
    JOSTLED = 1  # it stayed put, beside something that does
    STEPPED = 2  # by itself
    SHIFTED = 3  # it was pushed, or it jumped
    VANISHED = 4
    STEERED = 5  # whatever the avatar did
    BORN = 6


class Event(NamedTuple):
    fate: Fate
    subject: int
    sort: Hashable
    details: Hashable
    company: int  # a bit for each kind that may have had a part in it
    reward: int | None  # if the frame's reward can only have come from here
    wealth: int  # how much the avatar held, if it was there


def _hashes(sort: list[np.ndarray], details: list[np.ndarray]) -> np.ndarray:
    """For each sprite, one of the first columns, and one of them all."""
    first, second = np.column_stack(sort), np.column_stack(details)
    code = first @ _SPREAD[: first.shape[1]]
    return np.stack([code, code + second @ _SPREAD[-second.shape[1] :]])


class Frame:
    """A transition with the surroundings of each sprite. `tallies` must already include it."""

    def __init__(self, change: Transition, tallies: Tallies, strides: np.ndarray) -> None:
        self.change, self.tallies, self.count = change, tallies, len(change.records)
        self.records, self.kinds = change.records, change.kinds
        self.moves_itself = (tallies.own_moves > 0) & ~tallies.steered
        self.mobile = mask_of(np.flatnonzero((strides > 0) | tallies.steered))
        movers = mask_of(np.flatnonzero(self.moves_itself))
        self.context = Context(*(c[: self.count] for c in contexts(change.table, self.count, movers)))
        self.x, self.y, self.reach = change.table[[Given.X, Given.Y, Given.REACH], : self.count]
        self.sides = np.stack(self.context[:4], 1)
        self.beside = np.bitwise_or.reduce(self.sides, 1)
        self.company = self.beside | self.context.under | self.context.lurking
        (width, height), stride = change.before.shape, np.where(self.reach > 0, self.reach, CELL)
        room = self.y, (height - 1) * CELL - self.y, self.x, (width - 1) * CELL - self.x
        self.edges = np.stack(room, 1) < stride[:, None]
        fellows = self.moves_itself[self.kinds].astype(np.int32) << self.kinds  # movers may just go in file
        self.pushed = change.survey.pushers & ~fellows != 0
        self.in_line = np.zeros(self.count, bool)
        for sprites in change.ahead:
            self.in_line[sprites] = True
        self.reward, self.wealth = round(change.after.reward), int(change.held[0].sum())
        self._payer = self._find_payer()
        self._sort_routine()

    def gaps(self, x: int, y: int) -> np.ndarray:
        """From a place to where each sprite ended the frame."""
        return gap(self.x + self.change.dx - x, self.y + self.change.dy - y)

    def _find_payer(self) -> int | None:
        """The sprite whose event takes in every contact that can have paid. UNKNOWN if none does; None if all do."""
        change, avatar = self.change, self.change.avatar
        gone = np.flatnonzero(change.gone)
        busy = avatar != UNKNOWN and bool(self.context.under[avatar] or (change.ahead and not len(gone)))
        if not len(gone) and not self.reward:
            return None
        if len(gone):
            suspects = np.append(gone, np.array([avatar] * busy, int))
        else:
            suspects = np.array([avatar]) if busy else change.active[self.context.under[change.active] != 0]
        if not len(suspects):
            return UNKNOWN
        first = suspects[0]
        near = self.gaps(self.x[first], self.y[first]) <= self.reach[first] + self.reach * ~change.moved
        return int(first) if near[suspects].all() else UNKNOWN

    def _reward_at(self, sprite: int) -> int | None:
        return self.reward if self._payer in (None, sprite) else None

    def _sort_routine(self) -> None:
        """Most sprites just stay or step, so those are keyed all at once, by hashes of their sorts and details."""
        change, records, kinds, context = self.change, self.records, self.kinds, self.context
        self.routine = ~change.gone & ~change.jumped & ~self.pushed
        self.routine[[index for index in (change.avatar, self._payer) if index not in (None, UNKNOWN)]] = (
            False
        )
        move, heading, wait = records[:, Record.MOVE], records[:, Record.HEADING], records[:, Record.IDLE] + 1
        beat, fresh, lively = (
            self.tallies.former_beat[kinds],
            wait > records[:, Record.AGE],
            self.moves_itself[kinds],
        )
        offbeat, index = np.where(beat > 0, wait % np.maximum(beat, 1), wait), np.arange(self.count)
        alone, bred = context.under == 0, fresh * records[:, Record.BRED]
        unpaid = ~alone * (self._payer is None)

        # A mover's fate may turn on what lies behind a box. Anything else is disturbed only by what stirs.
        stirring = mask_of(kinds[change.moved | lively]) | np.int32(self.mobile) * lively
        jostled = ((self.company & stirring) | context.lurking != 0) | self.in_line
        # Such a scene is replayed as it was, so it takes one for each moment at which a move may have been due.
        few = change.counts[kinds] <= _FEW
        phase = np.where(
            (beat > 0) & ~fresh, offbeat == 0, np.where(few & (wait <= _FIRST_WAITS), wait + 1, wait % 2)
        )
        phase *= jostled & (lively | few)
        # Sides are taken from where it faces, so that one event stands for all four headings.
        places = index[:, None], TURNED[heading]
        stays = _hashes(
            [kinds, jostled, lively, context.under, self.in_line, phase],
            [self.sides[places], self.edges[places], fresh, bred, context.lurking, unpaid],
        )

        back, drop = move == heading ^ 1, (move == Direction.DOWN) & (heading >= Direction.LEFT)
        # What turned it, or failed to, is what it touched or had just been stopped by.
        cause = records[:, Record.TOUCHING] | records[:, Record.WAS_NEAR] * (back | (wait > beat))
        cause |= drop * (self.sides[index, heading] | self.edges[index, heading].astype(np.int32) << kinds)
        length = np.abs(change.dx) + np.abs(change.dy)
        # Of a step that ends in a contact, the direction is only a detail.
        steps = _hashes(
            [kinds, length + 2, move * alone, context.under, offbeat, fresh, move == heading, back * alone],
            [move, heading, records[:, Record.LAST_MOVE], cause, wait > beat, bred, unpaid],
        )
        self._sorts, self.keys = np.where(change.moved, steps, stays)
        self._fates = np.where(change.moved, Fate.STEPPED, jostled)
        self._causes = cause | context.under

    def event(self, index: int) -> Event:
        """Of a sprite; or of a birth, whose index follows those of the sprites."""
        if index >= self.count:
            return self._birth(index - self.count)
        if not self.routine[index]:
            return self._steering(index) if index == self.change.avatar else self._incident(index)
        fate = Fate(self._fates[index])
        company = (self._causes if fate == Fate.STEPPED else self.company)[index]
        return Event(
            fate,
            index,
            int(self._sorts[index]),
            int(self.keys[index]),
            int(company),
            self._reward_at(index),
            0,
        )

    def _outcome(self, sprite: int) -> tuple[Hashable, ...]:
        change, context = self.change, self.context
        shift = int(change.dx[sprite]), int(change.dy[sprite])
        far = abs(shift[0]) + abs(shift[1]) > 2 * CELL
        fate = "gone" if change.gone[sprite] else "far" if far and change.jumped[sprite] else shift
        masks = context.under[sprite], context.vanished[sprite], change.survey.pushers[sprite]
        return int(self.kinds[sprite]), fate, int(self.records[sprite, Record.CHILD]), *map(int, masks)

    def _incident(self, sprite: int) -> Event:
        change, record = self.change, self.records[sprite]
        company, reward = int(self.company[sprite]), self._reward_at(sprite)
        by_avatar = change.avatar != UNKNOWN and company >> int(self.kinds[change.avatar]) & 1
        oldest = change.gone[sprite] and record[Record.AGE] >= self.tallies.oldest[record[Record.KIND]]
        sort = *self._outcome(sprite), reward, oldest, self.edges[sprite].any(), self.in_line[sprite]
        sort += (change.action == Action.SHOOT, np.sign(change.held[0]).tobytes()) if by_avatar else ()
        details = (
            self.sides[sprite].tobytes(),
            company,
            int(record[Record.HEADING]),
            min(record[Record.IDLE], 2),
        )
        fate = Fate.VANISHED if change.gone[sprite] else Fate.SHIFTED
        return Event(fate, sprite, sort, details, company, reward, self.wealth * by_avatar)

    def _steering(self, sprite: int) -> Event:
        change, (before, after) = self.change, self.change.held
        line = [mask_of(self.kinds[sprites]) for sprites in change.ahead] + [0] * 3
        pushing = bool(line[0] & self.mobile)
        at_edge = Action.UP <= change.action <= Action.RIGHT and self.edges[sprite, change.action - Action.UP]
        sort = (
            *self._outcome(sprite),
            change.action,
            self._reward_at(sprite),
            at_edge,
            line[0],
            line[1] * pushing,
        )
        company = int(self.context.under[sprite] | self.context.lurking[sprite]) | line[0] | line[1] * pushing
        if change.action == Action.SHOOT:
            sort += bool(change.shots.any()), bool(self.tallies.shots[self.kinds].any())
            company |= int(self.beside[sprite])
        touches = bool(self.context.under[sprite] or line[0] or change.gone[sprite])
        sort += (after - before).tobytes(), np.sign(before).tobytes() * touches
        company |= int(self.beside[sprite]) * bool(change.gone[sprite] or change.jumped[sprite])
        details = company, line[2] * pushing, min(self.records[sprite, Record.IDLE], 1)
        return Event(
            Fate.STEERED,
            sprite,
            sort,
            details,
            company,
            self._reward_at(sprite),
            self.wealth * touches,
        )

    def _birth(self, number: int) -> Event:
        change, (kind, pos) = self.change, self.change.births[number]
        gaps = self.gaps(*unpack(pos))
        company = mask_of(self.kinds[gaps <= self.reach * change.gone])
        lost = mask_of(self.kinds[change.gone & (gaps <= self.reach)])
        facing = change.shots[number] and int(self.records[change.avatar, Record.HEADING])
        sort = Fate.BORN, int(kind), lost, bool(change.shots[number]), facing
        details = company, mask_of(self.kinds[gaps <= 1])
        return Event(Fate.BORN, self.count + number, sort, details, company, None, 0)
