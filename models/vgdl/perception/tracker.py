"""Following sprites from frame to frame, and breaking each transition into events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl.errors import InputError

from ..engine.observation import Observation
from ..rules.dialects import COLAS, Dialect
from ..rules.grid import CELL, VECTORS, Action, Direction, pack, unpack
from ..syntax.game import MAX_TYPES
from .geometry import Survey, gap, survey, table_of
from .records import GONE, UNKNOWN, Record

LONGEST_PUSH = 4  # cells ahead of the avatar that one key press may move


def direction_of(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """The direction of each displacement along one axis; UNKNOWN for none, or a slanted one."""
    return np.where((dx == 0) == (dy == 0), UNKNOWN, np.where(dx == 0, dy > 0, 2 + (dx > 0)))


def mask_of(kinds: np.ndarray) -> int:
    return int(np.bitwise_or.reduce(np.int32(1) << kinds.astype(np.int32), initial=np.int32(0)))


@dataclass(eq=False)
class Transition:
    """One frame. Per-sprite arrays follow `records`."""

    before: Observation
    action: Action
    after: Observation
    records: np.ndarray
    avatar: int  # its index, or UNKNOWN
    held: tuple[np.ndarray, np.ndarray]  # before and after, by slot
    births: np.ndarray  # kind and position
    shots: np.ndarray  # which births came from the avatar
    dx: np.ndarray
    dy: np.ndarray
    jumped: np.ndarray
    ahead: list[np.ndarray]  # the sprites in each of the cells that the key pointed at, up to an empty one
    active: np.ndarray  # the indices of those that did or could act
    table: np.ndarray  # as `geometry` reads it
    survey: Survey
    by_edge: np.ndarray

    @property
    def kinds(self) -> np.ndarray:
        return self.records[:, Record.KIND]

    @cached_property
    def gone(self) -> np.ndarray:
        return self.records[:, Record.NEXT] == GONE

    @cached_property
    def moved(self) -> np.ndarray:
        return (self.dx != 0) | (self.dy != 0)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.kinds, minlength=MAX_TYPES)

    @cached_property
    def overlaps(self) -> set[tuple[int, int]]:
        """Pairs of kinds, the first of which is active."""
        (sprites,) = self.survey.touching.nonzero()
        masks = set(zip(self.kinds[sprites].tolist(), self.survey.touching[sprites].tolist(), strict=True))
        return {(kind, other) for kind, mask in masks for other in range(MAX_TYPES) if mask >> other & 1}

    @cached_property
    def present(self) -> int:
        """A bit for each kind on the board afterwards."""
        return mask_of(self.kinds[~self.gone]) | mask_of(self.births[:, 0])


class Tracker:
    """Numbers colours as they appear, the avatar's first, and keeps each sprite's history."""

    def __init__(self, dialect: Dialect = COLAS) -> None:
        self.dialect = dialect
        self.colors: list[str] = []
        self.resources: list[int] = []
        self.controlled = np.zeros(MAX_TYPES, bool)
        self.is_shot = np.zeros(MAX_TYPES, bool)
        self.fair_shots = 0  # presses of the shoot key whose shot, if any, would have been seen
        self.fair_climbs = 0  # presses of up or down with nothing in the way
        self.stride = np.zeros(MAX_TYPES, np.int32)  # the longest ordinary move of each kind so far

    def kind_of(self, color: str) -> int:
        if color not in self.colors:
            if len(self.colors) == MAX_TYPES:
                raise InputError(f"more colours than the limit of {MAX_TYPES}")
            self.colors.append(color)
        return self.colors.index(color)

    def begin(self, observation: Observation) -> None:
        if observation.avatar is not None:
            self.kind_of(observation.colors[np.searchsorted(observation.ids, observation.avatar)])
        self._settle(observation, self._newborn(observation, np.arange(len(observation.ids))))

    def _newborn(self, observation: Observation, indices: np.ndarray) -> np.ndarray:
        records = np.zeros((len(indices), len(Record)), np.int32)
        if not len(indices):
            return records
        records[:, Record.KIND] = [self.kind_of(observation.colors[i]) for i in indices]
        records[:, Record.POS] = records[:, Record.PREV] = pack(
            observation.x[indices], observation.y[indices]
        )
        records[:, Record.HEADING] = records[:, Record.LAST_MOVE] = UNKNOWN
        return records

    def _settle(self, observation: Observation, records: np.ndarray) -> None:
        self.observation, self.records = observation, records
        self.avatar = UNKNOWN
        if observation.avatar is not None:
            self.avatar = int(np.searchsorted(observation.ids, observation.avatar))
            self.controlled[records[self.avatar, Record.KIND]] = True
        self.held = np.zeros(MAX_TYPES, np.int32)
        for color, count in observation.held.items():
            if self.kind_of(color) not in self.resources:
                self.resources.append(self.kind_of(color))
            self.held[self.resources.index(self.kind_of(color))] = count

    def advance(self, action: Action, after: Observation) -> Transition:
        before, records, avatar, held = self.observation, self.records, self.avatar, self.held
        kinds = records[:, Record.KIND]
        place = after.ids.searchsorted(before.ids)
        stays = np.append(after.ids, np.int32(-1))[place] == before.ids
        place, is_new = place[stays], np.ones(len(after.ids), bool)
        is_new[place] = False
        dx, dy = np.zeros((2, len(records)), np.int32)
        dx[stays], dy[stays] = after.x[place] - before.x[stays], after.y[place] - before.y[stays]
        (new,) = is_new.nonzero()
        newborn = self._newborn(after, new)

        records[:, Record.NEXT] = np.where(stays, pack(before.x + dx, before.y + dy), GONE)
        records[:, Record.MOVE] = direction_of(dx, dy)
        length, usual = np.abs(dx) + np.abs(dy), self.stride[kinds]
        jumped = (length > 0) & ((records[:, Record.MOVE] == UNKNOWN) | (length > np.maximum(usual, CELL)))
        # A sprite that has always leapt, and is not the avatar, is simply fast.
        fast = jumped & (usual == 0) & ~self.controlled[kinds] & (records[:, Record.MOVE] != UNKNOWN)
        jumped &= ~fast
        np.maximum.at(self.stride, kinds[~jumped], length[~jumped])
        self.fair_shots += action == Action.SHOOT and avatar != UNKNOWN and self.clear_ahead()
        shots = self._mark_births(action, records, newborn)
        ahead = self._cells_ahead(action)
        self.fair_climbs += action in (Action.UP, Action.DOWN) and not ahead
        contacts = self._contacts(action, dx, dy, jumped, ahead)

        following = np.zeros((len(after.ids), len(Record)), np.int32)
        aged = self._aged(action, dx, dy, jumped, by_edge=contacts[-1])
        aged[:, Record.TOUCHING] = contacts[-2].touching
        following[place] = aged[stays]
        following[new] = newborn
        self._settle(after, following)
        births = newborn[:, [Record.KIND, Record.POS]]
        return Transition(
            before,
            action,
            after,
            records,
            avatar,
            (held, self.held),
            births,
            shots,
            dx,
            dy,
            jumped,
            ahead,
            *contacts,
        )

    def _mark_births(self, action: Action, records: np.ndarray, newborn: np.ndarray) -> np.ndarray:
        """Fill in CHILD, and the MOVE of a sprite that vanished where another appeared."""
        gone = np.flatnonzero(records[:, Record.NEXT] == GONE)
        records[:, Record.CHILD] = UNKNOWN
        shots = np.zeros(len(newborn), bool)
        for index, child in enumerate(newborn):
            dx, dy = unpack(child[Record.POS] - records[:, Record.POS])
            direction, distance = direction_of(dx, dy), np.abs(dx) + np.abs(dy)
            heirs = gone[distance[gone] <= self.stride[records[gone, Record.KIND]]]
            if (
                action == Action.SHOOT
                and self.avatar != UNKNOWN
                and (self.is_shot[child[Record.KIND]] or not len(heirs))
            ):
                facing = records[self.avatar, Record.HEADING]
                in_front = distance[self.avatar] == CELL and facing in (UNKNOWN, direction[self.avatar])
                shots[index] = in_front or distance[self.avatar] == 0
            if shots[index]:
                child[Record.HEADING] = child[Record.LAST_MOVE] = direction[self.avatar]
                self.is_shot[child[Record.KIND]] = True
                continue
            records[heirs, Record.MOVE] = direction[heirs]
            on_top = records[:, Record.NEXT] == child[Record.POS]
            on_top[heirs] = True
            if not on_top.any():  # a Bomber that was turned back leaves its child where it had been going
                kinds, ahead = records[:, Record.KIND], direction == records[:, Record.HEADING]
                on_top = ahead & (distance > 0) & (distance <= self.stride[kinds]) & ~self.controlled[kinds]
            if not on_top.any() and self.dialect.at_once:  # a child may take its first step as it is born
                on_top = (direction != UNKNOWN) & (distance <= (self.stride[child[Record.KIND]] or CELL))
            records[on_top, Record.CHILD], child[Record.BRED] = child[Record.KIND], not len(heirs)
        return shots

    def clear_ahead(self) -> bool:
        """Whether a shot fired now would start on an empty cell, where it could be seen."""
        heading = self.records[self.avatar, Record.HEADING]
        return not self._cells_ahead(Action(Action.UP + (Direction.RIGHT if heading == UNKNOWN else heading)))

    def clear_climb(self) -> Action | None:
        """Up or down, if the cell there is empty."""
        return next((key for key in (Action.UP, Action.DOWN) if not self._cells_ahead(key)), None)

    def _cells_ahead(self, action: Action) -> list[np.ndarray]:
        ahead: list[np.ndarray] = []
        if self.avatar == UNKNOWN or not Action.UP <= action <= Action.RIGHT:
            return ahead
        (ux, uy), x, y = VECTORS[action - Action.UP], self.observation.x, self.observation.y
        reach = self.stride[self.records[self.avatar, Record.KIND]] or CELL
        while len(ahead) < LONGEST_PUSH:
            distance = reach + CELL * len(ahead)
            there = gap(x - x[self.avatar] - ux * distance, y - y[self.avatar] - uy * distance) == 0
            there[self.avatar] = False
            if not there.any():
                break
            ahead.append(np.flatnonzero(there))
        return ahead

    def _contacts(
        self, action: Action, dx: np.ndarray, dy: np.ndarray, jumped: np.ndarray, ahead: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, Survey, np.ndarray]:
        """Who may have touched whom, allowing each sprite one move that was undone or hidden. Fills in NEAR."""
        records, (width, height) = self.records, self.observation.shape
        kinds, gone = records[:, Record.KIND], records[:, Record.NEXT] == GONE
        x, y = self.observation.x + dx * ~jumped, self.observation.y + dy * ~jumped
        reach = self.stride[kinds]
        # A sprite that vanishes young may have made its first move.
        reach[self.controlled[kinds] | (gone & (reach == 0) & (records[:, Record.AGE] == 0))] = CELL
        for sprites in ahead:
            reach[sprites] = np.maximum(reach[sprites], CELL)
        active = (reach > 0) | gone | (records[:, Record.AGE] < self.observation.time)
        # One that has just set off again is a hundredth out of reach of whatever stopped it.
        turned = (records[:, Record.IDLE] > 0) & (dx | dy != 0) & ~jumped & ~self.controlled[kinds]
        table = table_of(
            kinds,
            self.observation.x,
            self.observation.y,
            dx,
            dy,
            jumped,
            gone,
            active | jumped,
            reach,
            turned,
        )
        found = Survey(*(column[: len(records)] for column in survey(table, len(records))))
        records[:, Record.NEAR] = found.near
        if action == Action.SHOOT and self.avatar != UNKNOWN:  # a shot may die before it is ever seen
            in_range = gap(x - x[self.avatar], y - y[self.avatar]) <= CELL + reach
            records[in_range, Record.NEAR] |= mask_of(np.flatnonzero(self.is_shot))
        margin = np.minimum(np.minimum(x, (width - 1) * CELL - x), np.minimum(y, (height - 1) * CELL - y))
        return active.nonzero()[0], table, found, margin < reach

    def _aged(
        self, action: Action, dx: np.ndarray, dy: np.ndarray, jumped: np.ndarray, by_edge: np.ndarray
    ) -> np.ndarray:
        aged = self.records.copy()
        heading, moved = aged[:, Record.HEADING], (dx != 0) | (dy != 0)
        # A drop out of a sideways flight, of one cell or one step, is a turn.
        drop = self.stride[aged[:, Record.KIND]] if self.dialect.counts_updates else CELL
        dropped = (dx == 0) & (dy == drop) & moved & (heading >= Direction.LEFT)
        stepped, direction = moved & ~jumped, direction_of(dx, dy)
        heading[:] = np.where(dropped, heading ^ 1, np.where(stepped, direction, heading))
        aged[stepped, Record.LAST_MOVE] = direction[stepped]
        if self.avatar != UNKNOWN:
            steered = Action.UP <= action <= Action.RIGHT
            heading[self.avatar] = (
                action - Action.UP if steered else self.records[self.avatar, Record.HEADING]
            )
        aged[:, Record.POS] = aged[:, Record.PREV] = aged[:, Record.NEXT]
        if self.avatar != UNKNOWN:
            aged[self.avatar, Record.PREV] = self.records[self.avatar, Record.POS if action else Record.PREV]
        aged[:, Record.IDLE] = np.where(moved, 0, aged[:, Record.IDLE] + 1)
        aged[:, Record.AGE] += 1
        aged[:, Record.WAS_NEAR] = aged[:, Record.NEAR] | (by_edge.astype(np.int32) << aged[:, Record.KIND])
        aged[:, Record.SPAWNED] += aged[:, Record.CHILD] != UNKNOWN
        return aged
