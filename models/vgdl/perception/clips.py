"""A bounded store of transitions, chosen to cover every kind of event, and its form as arrays."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..engine.world import Size
from ..rules.catalogue import Vocabulary
from ..rules.grid import CELL, Action
from ..syntax.game import MAX_TYPES
from .records import UNKNOWN, Record
from .tallies import Tallies
from .tracker import Transition, gap, mask_of

MAX_CLIPS = 256
MAX_RECORDS = 16_384  # over all clips; this and MAX_CLIPS bound the cost of scoring a theory
# Clips kept for each kind of misprediction: those still unexplained, and in all. One is enough for a kind of event.
OPEN_SURPRISES, SURPRISES = 3, 12
FEW = 4  # a colour with no more sprites than this is stored whole


class Header(IntEnum):
    START = 0
    COUNT = 1
    NUM_BIRTHS = 2  # their records follow those of the sprites
    WIDTH = 3
    HEIGHT = 4
    TIME = 5
    ACTION = 6
    REWARD = 7
    WON = 8
    AVATAR = 9
    HELD = 10
    NEXT_HELD = HELD + MAX_TYPES


class Clips(NamedTuple):
    count: Any
    headers: Any
    records: Any


@dataclass(eq=False)
class Clip:
    """A transition, without the still sprites that are far from everything."""

    header: list[int]
    records: np.ndarray
    features: set[Hashable]


def clip_of(event: Transition, tallies: Tallies) -> Clip:
    keep = _relevant(event)
    births = np.zeros((len(event.births), len(Record)), np.int32)
    births[:, [Record.KIND, Record.POS]] = event.births
    avatar = UNKNOWN if event.avatar == UNKNOWN else int(keep[: event.avatar].sum())
    header = [0, int(keep.sum()), len(births), *event.before.shape, event.before.time, event.action]
    header += [
        round(event.after.reward),
        event.after.won,
        avatar,
        *event.held[0].tolist(),
        *event.held[1].tolist(),
    ]
    return Clip(header, np.concatenate([event.records[keep], births]), _features(event, tallies))


def _relevant(event: Transition) -> np.ndarray:
    """Everything that did or could act, its neighbours, and for a Chaser's sake its nearest of each colour."""
    kinds, x, y = event.kinds, event.before.x, event.before.y
    counts = np.bincount(kinds)
    samples = counts[kinds] <= FEW
    samples[np.unique(kinds, return_index=True)[1]] = True
    # One that looks still may be a mover that is hemmed in, so what is next to it is kept too.
    keep = (gap(x[samples, None] - x, y[samples, None] - y) <= 1).any(0) | event.close.any(0)
    keep |= event.records[:, Record.CHILD] != UNKNOWN
    keep[event.active] = True
    for kind in np.flatnonzero(counts > FEW):
        crowd = np.flatnonzero(kinds == kind)
        distance = np.abs(x[event.active, None] - x[crowd]) + np.abs(y[event.active, None] - y[crowd])
        keep[crowd] |= (distance == distance.min(1, keepdims=True)).any(0)
    for sprite in np.flatnonzero(event.jumped):
        landing = np.abs(x - x[sprite] - event.dx[sprite]) + np.abs(y - y[sprite] - event.dy[sprite])
        keep |= np.isin(kinds, kinds[landing < CELL])
    return keep


def _features(event: Transition, tallies: Tallies) -> set[Hashable]:
    """The kinds of event in a transition."""
    kinds, holds = event.kinds, np.minimum(event.held[0], 1).tobytes()
    present, steered = np.unique(kinds).tolist(), kinds[event.avatar : event.avatar + 1].tolist()
    features: set[Any] = {("present", kind) for kind in present}
    rows, columns = np.nonzero(event.overlapping)
    pairs = zip(kinds[event.active[rows]].tolist(), kinds[columns].tolist(), strict=True)
    features.update(("overlap", *sorted(pair), holds if 0 in pair else ()) for pair in pairs)
    features.update(("birth", kind) for kind in event.births[:, 0].tolist())
    for sprite, record in zip(event.active.tolist(), event.records[event.active].tolist(), strict=True):
        kind, near = record[Record.KIND], record[Record.NEAR]
        if event.gone[sprite]:
            features.add(("gone", kind, near, record[Record.CHILD], event.after.reward, holds))
        elif event.moved[sprite]:
            features.add(
                ("jump", kind, near) if event.jumped[sprite] else ("move", kind, record[Record.MOVE])
            )
        elif sprite != event.avatar and tallies.own_moves[kind]:
            due = (record[Record.IDLE] + 1) % tallies.shortest_wait[kind] == 0
            features.add(("stall", kind, near, event.by_edge[sprite]) if due else ("wait", kind))
    # A Chaser wanders while its target is absent, so each direction is wanted in the company of each colour.
    moves = [feature for feature in features if feature[0] == "move" and feature[1] not in steered]
    features.update((*move, other) for move in moves for other in present)
    if event.action == Action.SHOOT:
        features.add(("shoot", event.shots.any(), mask_of(kinds[event.active])))
    elif event.avatar != UNKNOWN and event.action != Action.NOOP:
        in_line = tuple(mask_of(kinds[sprites]) for sprites in event.ahead[:2])
        features.add(("key", in_line or event.action, event.moved[event.avatar]))
    if (event.held[0] != event.held[1]).any():
        features.add(("held", np.minimum(event.held[1], 16).tobytes()))
    return features


def as_arrays(clips: Sequence[Clip]) -> Clips:
    headers = np.zeros((MAX_CLIPS, Header.NEXT_HELD + MAX_TYPES), np.int32)
    records = np.zeros((MAX_RECORDS, len(Record)), np.int32)
    start = 0
    for header, clip in zip(headers, clips, strict=False):
        header[:] = [start, *clip.header[1:]]
        records[start : start + len(clip.records)] = clip.records
        start += len(clip.records)
    return Clips(np.int32(len(clips)), headers, records)


def fits(clips: Sequence[Clip]) -> bool:
    return len(clips) <= MAX_CLIPS and sum(len(clip.records) for clip in clips) <= MAX_RECORDS


def size_for(clips: Sequence[Clip], vocabulary: Vocabulary, num_resources: int) -> Size:
    """Leaves room for one birth from every other sprite."""
    return Size.fitting(
        vocabulary,
        max((3 * len(clip.records) // 2 for clip in clips), default=0),
        max((clip.header[Header.WIDTH] * clip.header[Header.HEIGHT] for clip in clips), default=0),
        num_resources,
    )


class ClipStore:
    def __init__(self) -> None:
        self.clips: list[Clip] = []
        self._examples: Counter[Hashable] = Counter()
        self._unexplained: Counter[int] = Counter()

    def review(self, mistakes: Iterable[int]) -> None:
        """Note what a new best theory gets wrong in each clip. One that fits them all must face new ones."""
        self._unexplained = Counter(mistakes)

    def offer(self, clip: Clip, mistake: int = 0) -> bool:
        """Keep a clip if it shows something rare, or something that the best theory got wrong in a rare way.

        `mistake` has a bit for each kind that was mispredicted.
        """
        wanted = any(not self._examples[feature] for feature in clip.features)
        if mistake:
            clip.features.add(feature := ("mistake", mistake))
            wanted |= self._unexplained[mistake] < OPEN_SURPRISES and self._examples[feature] < SURPRISES
        if wanted:
            self._unexplained[mistake] += 1
            self.clips.append(clip)
            self._examples.update(clip.features)
        while not fits(self.clips):
            commonest = max(self.clips[:-1], key=lambda old: min(self._examples[f] for f in old.features))
            self.clips.remove(commonest)
            self._examples.subtract(commonest.features)
        return wanted
