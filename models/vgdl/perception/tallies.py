"""Running counts over every frame played. They take constant space, however long the play."""

from enum import IntEnum

import numpy as np

from ..rules.grid import VECTORS
from ..rules.parameters import PERIODS, REWARDS, STEPS, WIDTH
from ..syntax.game import MAX_TYPES
from .records import UNKNOWN, Record
from .tracker import Tracker, Transition, mask_of

K = MAX_TYPES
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
        self.oldest = np.zeros(K, np.int32)
        self.most_spawned = np.zeros(K, np.int32)
        self.most_at_once = np.zeros(K, np.int32)
        # What tells events apart.
        self.steered, self.shots = np.zeros((2, K), bool)
        # The greatest common divisor of the waits between a kind's moves: with this frame's, and without.
        self.beat, self.former_beat = np.zeros((2, K), np.int32)
        # Hints, which only guide proposals and exploration.
        self.tested = np.zeros((K, K), np.int32)
        self.touched_holding: set[tuple[int, tuple[int, ...]]] = set()  # a kind, and the resources then held
        self.richest_touch = np.zeros((K, K), np.int32)  # [kind, slot]: the most that was held at a touch
        self.shoved = np.zeros(K, bool)  # walked into, with room behind it to be pushed
        self.overlapped = np.zeros((K, K), bool)
        self.speeds, self.lifetimes, self.last_children = np.zeros((3, K, WIDTH), np.float32)
        self.first_moves = np.zeros((K, len(VECTORS)), np.float32)
        self.leads_to = np.zeros((K, K), np.float32)  # what it shot, or where what touched it landed
        self.events = np.zeros((K, K + 1, len(Event)), np.float32)
        self.heirs = np.zeros((K, K + 1, K), np.float32)  # what appeared, or was gained, at such an event
        self.rewards = np.zeros((K, K + 1, len(REWARDS)), np.float32)
        self.own_moves, self.straight_moves, self.deaths = np.zeros((3, K), np.int32)
        self.most_held = np.zeros(K, np.int32)
        self.amounts = np.zeros(WIDTH, bool)  # by which a holding has changed
        self.shortest_wait = np.full(K, np.iinfo(np.int32).max)
        self.is_portal = np.zeros(K, bool)

    def add(self, event: Transition, tracker: Tracker) -> None:
        self.steered, self.shots, self.former_beat = tracker.controlled, tracker.is_shot, self.beat.copy()
        self._count_survivors(event)
        self._count_contacts(event)
        if event.moved.any():
            self._count_moves(event)
        self._count_births(event, tracker)
        for sprite in np.flatnonzero(event.gone).tolist():
            self._count_death(event, sprite)
        if event.avatar != UNKNOWN:
            self._count_takings(event, tracker)

    def _count_survivors(self, event: Transition) -> None:
        alive = event.records[~event.gone]
        kinds = alive[:, Record.KIND]
        np.maximum.at(self.oldest, kinds, alive[:, Record.AGE] + 1)
        np.maximum.at(
            self.most_spawned, kinds, alive[:, Record.SPAWNED] + (alive[:, Record.CHILD] != UNKNOWN)
        )
        present = np.bincount(np.append(kinds, event.births[:, 0]), minlength=K)
        np.maximum(self.most_at_once, present, out=self.most_at_once, casting="unsafe")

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
            self.richest_touch[touched] = np.maximum(self.richest_touch[touched], event.held[0])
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
        np.gcd.at(self.beat, kinds, wait * (wait <= records[:, Record.AGE]))
        if first.any():
            np.add.at(self.first_moves, (kinds[first], direction[first]), 1)

    def _count_births(self, event: Transition, tracker: Tracker) -> None:
        on_beat = tracker.dialect.on_beat(event.after.time, PERIODS)
        self.chances += event.counts.astype(np.float32)[:, None] * on_beat
        for kind, _ in event.births[event.shots]:
            self.leads_to[event.kinds[event.avatar], kind] += 1
        parents = event.records[:, Record.CHILD] != UNKNOWN
        if parents.any():
            pairs = event.kinds[parents], event.records[parents, Record.CHILD]
            np.add.at(self.births_on_beat, pairs, on_beat)

    def _count_death(self, event: Transition, sprite: int) -> None:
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

    def _count_takings(self, event: Transition, tracker: Tracker) -> None:
        you, (before, after) = event.kinds[event.avatar], event.held
        touched = (
            event.survey.touching[event.avatar]
            | mask_of(event.kinds[event.gone]) & event.survey.near[event.avatar]
        )
        if round(event.after.reward) and not event.gone.any():
            self.rewards[you, :K] += kinds_in(event.survey.near[event.avatar])[:, None] * (
                round(event.after.reward) == REWARDS
            )
        for slot, resource in enumerate(tracker.resources):
            self.most_held[resource] = max(self.most_held[resource], min(after[slot], WIDTH - 1))
            if change := after[slot] - before[slot]:
                self.events[:, you, Event.GAVE if change > 0 else Event.TOOK] += 3 * kinds_in(touched)
                self.amounts[min(abs(change), WIDTH - 1)] = True
