"""Running counts over every frame played. They take constant space, however long the play."""

from collections import Counter
from enum import IntEnum

import numpy as np

from ..engine.world import LOST, PLAYING, WON
from ..rules.grid import CELL, VECTORS, Action
from ..rules.parameters import PERIODS, REWARDS, STEPS, WIDTH
from ..syntax.game import MAX_TYPES
from .records import UNKNOWN, Record
from .tracker import Tracker, Transition, mask_of

K = MAX_TYPES
MAX_OUTCOMES = 256
_KINDS = np.arange(K, dtype=np.int32)
_NEAREST_STEP = np.abs(np.arange(STEPS.max() + 1)[:, None] - STEPS).argmin(1)


class Event(IntEnum):
    """What befell a sprite beside another."""

    PUSHED = 0
    TELEPORTED = 1
    VANISHED = 2
    REPLACED = 3
    GAVE = 4  # it vanished, and the avatar then held more
    TOOK = 5


def kinds_in(mask: int | np.ndarray) -> np.ndarray:
    """Flags for each kind, from masks."""
    return (np.asarray(mask, np.int32)[..., None] >> _KINDS) & 1 == 1


class Tallies:
    def __init__(self) -> None:
        # Sufficient statistics, which the likelihood reads.
        self.met = np.zeros((K, K + 1), bool)
        self.chances = np.zeros((K, WIDTH), np.float32)  # [kind, cooldown]: sprites alive on the beat
        self.births_on_beat = np.zeros((K, K, WIDTH), np.float32)  # [parent, child, cooldown]
        self.unprompted_births = np.zeros(K, np.float32)  # neither a shot nor in place of another sprite
        self.oldest = np.zeros(K, np.int32)
        self.rested = np.zeros(K, np.int32)  # the longest that one stood clear of everything, without moving
        self.most_spawned = np.zeros(K, np.int32)
        self.outcomes: dict[tuple[int, int, int], int] = {}  # (kinds present, status, time of an end): time
        # Hints, which only guide proposals and exploration.
        self.tested = np.zeros((K, K), np.int32)
        self.touched_holding: set[tuple[int, tuple[int, ...]]] = set()  # a kind, and the resources then held
        self.shoved = np.zeros(K, bool)  # walked into, with room behind it to be pushed
        self.overlapped = np.zeros((K, K), bool)
        self.speeds, self.lifetimes, self.last_children = np.zeros((3, K, WIDTH), np.float32)
        self.first_moves = np.zeros((K, len(VECTORS)), np.float32)
        self.leads_to = np.zeros((K, K), np.float32)  # what it shot, or where what touched it landed
        self.events = np.zeros((K, K + 1, len(Event)), np.float32)
        self.heirs = np.zeros((K, K + 1, K), np.float32)  # what appeared, or was gained, at such an event
        self.rewards = np.zeros((K, K + 1, len(REWARDS)), np.float32)
        self.gone_at_end = {status: np.zeros(K) for status in (WON, LOST)}
        self.timeouts: Counter[tuple[int, int]] = (
            Counter()
        )  # the status and time of each end with no other cause
        self.own_moves, self.straight_moves, self.deaths = np.zeros((3, K), np.int32)
        self.most_at_once, self.most_held = np.zeros((2, K), np.int32)
        self.approaches, self.pursuits = np.zeros((2, K, K), np.int32)
        self.shortest_wait = np.full(K, np.iinfo(np.int32).max)
        self.is_portal = np.zeros(K, bool)

    def add(self, event: Transition, tracker: Tracker) -> None:
        self._count_survivors(event)
        self._count_contacts(event)
        if event.moved.any():
            self._count_moves(event)
        if event.after.time % 20 == 0 or event.after.over:
            self._count_rests(event, tracker)
        self._count_births(event, tracker)
        for sprite in np.flatnonzero(event.gone).tolist():
            self._count_death(event, sprite, tracker)
        for kind, count in zip(tracker.resources, event.held[1], strict=False):
            self.most_held[kind] = max(self.most_held[kind], min(count, WIDTH - 1))
        self._count_outcome(event)

    def _count_survivors(self, event: Transition) -> None:
        alive = event.records[~event.gone]
        kinds = alive[:, Record.KIND]
        np.maximum.at(self.oldest, kinds, alive[:, Record.AGE] + 1)
        np.maximum.at(
            self.most_spawned, kinds, alive[:, Record.SPAWNED] + (alive[:, Record.CHILD] != UNKNOWN)
        )
        np.maximum(
            self.most_at_once, np.bincount(kinds, minlength=K), out=self.most_at_once, casting="unsafe"
        )

    def _count_rests(self, event: Transition, tracker: Tracker) -> None:
        """For kinds never seen to move. A stored transition shows only one moment of a long wait."""
        x, y, (width, height) = event.before.x, event.before.y, event.before.shape
        crowding = np.zeros((height + 4, width + 4), int)
        for dx, dy in ((0, 0), *VECTORS):
            np.add.at(crowding, ((y + CELL // 2) // CELL + 2 + dy, (x + CELL // 2) // CELL + 2 + dx), 1)
        inside = (x >= CELL) & (y >= CELL) & (x <= (width - 2) * CELL) & (y <= (height - 2) * CELL)
        clear = inside & (crowding[y // CELL + 2, x // CELL + 2] == 1) & (event.records[:, Record.NEAR] == 0)
        np.maximum.at(self.rested, event.kinds[clear], event.records[clear, Record.IDLE])
        self.rested[tracker.stride > 0] = 0

    def _count_contacts(self, event: Transition) -> None:
        kinds = event.kinds
        near = np.zeros(K, np.int32)
        np.bitwise_or.at(near, kinds, event.records[:, Record.NEAR])
        flags = kinds_in(near)
        self.met[:, :K] |= flags | flags.T
        self.met[kinds[event.by_edge], K] = True
        touching = np.zeros((K, K), bool)
        for one, other in event.overlaps:
            touching[one, other] = self.overlapped[one, other] = self.overlapped[other, one] = True
        # A key press tests what is in the way, and what is behind that if it is known to move.
        for behind, front in zip([np.array([event.avatar]), *event.ahead], event.ahead, strict=False):
            if event.moved[event.avatar]:  # a mover may have left the cell in time
                front = front[self.own_moves[kinds[front]] == 0]
            touching[kinds[behind, None], kinds[front]] = True
            if not self.events[kinds[front], :, Event.PUSHED].any():
                break
        if len(event.ahead) == 1 and not event.by_edge[event.ahead[0]].any():
            self.shoved[kinds[event.ahead[0]]] = True
        touching |= touching.T
        self.tested += touching
        if event.avatar != UNKNOWN:
            holding = tuple(np.flatnonzero(event.held[0]).tolist())
            touched = np.flatnonzero(touching[kinds[event.avatar]]).tolist()
            self.touched_holding.update((kind, holding) for kind in touched)

    def _count_moves(self, event: Transition) -> None:
        records, kinds, (movers,) = event.records, event.kinds, (event.moved & ~event.jumped).nonzero()
        length = np.minimum(np.abs(event.dx[movers]) + np.abs(event.dy[movers]), STEPS.max())
        np.add.at(self.speeds, (kinds[movers], _NEAREST_STEP[length]), 1)
        pushers = event.survey.pushers[movers]
        if pushers.any():
            np.add.at(self.events[:, :K, Event.PUSHED], kinds[movers], kinds_in(pushers))
        self._count_own_moves(event, movers[pushers == 0])
        for sprite in np.flatnonzero(event.jumped):
            portals = np.flatnonzero(kinds_in(records[sprite, Record.NEAR]))
            exits = kinds[(records[:, Record.POS] == records[sprite, Record.NEXT])]
            self.events[kinds[sprite], portals, Event.TELEPORTED] += 1
            self.leads_to[portals[:, None], exits] += 1
            self.is_portal[portals] = True

    def _count_own_moves(self, event: Transition, movers: np.ndarray) -> None:
        records, kinds = event.records[movers], event.kinds[movers]
        direction, heading, wait = (
            records[:, Record.MOVE],
            records[:, Record.HEADING],
            records[:, Record.IDLE] + 1,
        )
        first, by_kind = heading == UNKNOWN, (kinds == _KINDS[:, None]).astype(np.int32)
        self.own_moves += by_kind.sum(1, dtype=np.int32)
        self.straight_moves += by_kind @ ((direction == heading) | first)
        np.minimum.at(self.shortest_wait, kinds, wait)
        if first.any():
            np.add.at(self.first_moves, (kinds[first], direction[first]), 1)
        self.approaches += by_kind @ kinds_in(event.survey.approached[movers])
        self.pursuits += by_kind.sum(1, dtype=np.int32)[:, None] * (event.counts > 0)

    def _count_births(self, event: Transition, tracker: Tracker) -> None:
        on_beat = tracker.dialect.on_beat(event.after.time, PERIODS)
        self.chances += event.counts.astype(np.float32)[:, None] * on_beat
        for kind, _ in event.births[event.shots]:
            self.leads_to[event.kinds[event.avatar], kind] += 1
        parents = event.records[:, Record.CHILD] != UNKNOWN
        if parents.any():
            pairs = event.kinds[parents], event.records[parents, Record.CHILD]
            np.add.at(self.births_on_beat, pairs, on_beat)
        if len(event.births):
            born = np.bincount(event.births[~event.shots, 0], minlength=K)
            heirs = np.bincount(event.records[parents & event.gone, Record.CHILD], minlength=K)
            self.unprompted_births += np.maximum(born - heirs, 0) * (event.action != Action.SHOOT)

    def _count_death(self, event: Transition, sprite: int, tracker: Tracker) -> None:
        record = event.records[sprite]
        kind, child = record[Record.KIND], record[Record.CHILD]
        suspects = np.flatnonzero(np.append(kinds_in(record[Record.NEAR]), event.by_edge[sprite]))
        self.deaths[kind] += 1
        self.lifetimes[kind, min(record[Record.AGE] + 1, WIDTH - 1)] += 1
        self.events[kind, suspects, Event.VANISHED if child == UNKNOWN else Event.REPLACED] += 1
        if child != UNKNOWN:
            self.heirs[kind, suspects, child] += 1
            self.last_children[kind, min(record[Record.SPAWNED] + 1, WIDTH - 1)] += 1
        self.rewards[kind, suspects] += (round(event.after.reward) == REWARDS) | (REWARDS == 0)
        for resource, change in zip(tracker.resources, event.held[1] - event.held[0], strict=False):
            if change and event.avatar != UNKNOWN:
                self.events[kind, event.kinds[event.avatar], Event.GAVE if change > 0 else Event.TOOK] += 3
                self.heirs[kind, event.kinds[event.avatar], resource] += 3

    def _count_outcome(self, event: Transition) -> None:
        time = event.after.time
        status = WON if event.after.won else LOST if event.after.lost else PLAYING
        key = (event.present, status, time if status != PLAYING else 0)
        self.outcomes[key] = max(time, self.outcomes.pop(key, 0))
        if (
            len(self.outcomes) > MAX_OUTCOMES
        ):  # forget the stalest frame at which nothing ended, if there is one
            del self.outcomes[min(self.outcomes, key=lambda old: old[1] != PLAYING)]
        if status != PLAYING:
            just_gone = kinds_in(mask_of(event.kinds) & ~event.present)
            self.gone_at_end[status] += just_gone
            if not just_gone.any() and time < 100 * WIDTH:
                self.timeouts[status, time] += 1
