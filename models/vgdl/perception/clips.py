"""A bounded store of transitions, chosen to cover every kind of event, and its form as arrays."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..engine.size import Size
from ..rules.catalogue import Vocabulary
from ..rules.grid import Action
from ..syntax.game import MAX_TYPES
from .geometry import surroundings
from .records import GONE, UNKNOWN, Record
from .tallies import Tallies
from .tracker import Transition, mask_of

MAX_CLIPS = 256
MAX_RECORDS = 16_384  # over all clips; this and MAX_CLIPS bound the cost of scoring a theory
# Clips kept for each kind of misprediction: those still unexplained, and in all. One is enough for a kind of event.
OPEN_SURPRISES, SURPRISES = 3, 12
REPEATS = 4  # more examples of each move, set aside for the final beliefs
CROWD = 64  # with more active sprites than this, a clip has only some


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
    holds = np.minimum(event.held[0], 1).tobytes()
    doings = _doings(event, tallies, holds)
    (touchers,) = event.survey.touching.nonzero()
    overlaps = dict(
        zip(zip(event.kinds[touchers], event.survey.touching[touchers], strict=True), touchers, strict=True)
    )
    keep = _relevant(
        event, [*doings.values(), *overlaps.values(), *[event.avatar] * (event.avatar != UNKNOWN)]
    )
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
    return Clip(header, np.concatenate([event.records[keep], births]), _features(event, doings, holds))


def _relevant(event: Transition, examples: Iterable[int]) -> np.ndarray:
    """Everything that did or could act, with its surroundings; but of a crowd, only examples of what it did."""
    wanted, count = np.zeros(event.table.shape[1], bool), len(event.records)
    wanted[:count] = (event.records[:, Record.CHILD] != UNKNOWN) | event.gone | event.jumped
    wanted[event.active if len(event.active) <= CROWD else list(examples)] = True
    return surroundings(event.table, count, wanted)[:count] != 0


def _doings(event: Transition, tallies: Tallies, holds: bytes) -> dict[Any, int]:
    """The kinds of thing that single sprites did, with an example of each."""
    doings: dict[Any, int] = {}
    columns = (
        column[event.active].tolist() for column in (event.records, event.moved, event.jumped, event.by_edge)
    )
    ever_moved, waits = tallies.own_moves.tolist(), tallies.shortest_wait.tolist()
    for sprite, record, moved, jumped, by_edge in zip(event.active.tolist(), *columns, strict=True):
        kind, near = record[Record.KIND], record[Record.NEAR]
        if record[Record.NEXT] == GONE:
            doings["gone", kind, near, record[Record.CHILD], event.after.reward, holds] = sprite
        elif moved:
            doings[("jump", kind, near) if jumped else ("move", kind, record[Record.MOVE])] = sprite
        elif sprite != event.avatar and ever_moved[kind]:
            due = (record[Record.IDLE] + 1) % waits[kind] == 0
            doings[("stall", kind, near, by_edge) if due else ("wait", kind)] = sprite
    return doings


def _features(event: Transition, doings: Iterable[Any], holds: bytes) -> set[Hashable]:
    """The kinds of event in a transition."""
    kinds = event.kinds
    present, steered = event.counts.nonzero()[0].tolist(), kinds[event.avatar : event.avatar + 1].tolist()
    features: set[Any] = {*doings, *(("present", kind) for kind in present)}
    features.update(("overlap", *sorted(pair), holds if 0 in pair else ()) for pair in event.overlaps)
    features.update(("birth", kind) for kind in event.births[:, 0].tolist())
    # A Chaser wanders while its target is absent, so each direction is wanted in the company of each colour.
    moves = [doing for doing in doings if doing[0] == "move" and doing[1] not in steered]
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
        self._spare: list[Clip] = []
        self._repeats: Counter[Hashable] = Counter()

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
        else:
            self._set_aside(clip)
        while wanted and not fits(self.clips):
            commonest = max(self.clips[:-1], key=lambda old: min(self._examples[f] for f in old.features))
            self.clips.remove(commonest)
            self._examples.subtract(commonest.features)
        return wanted

    def _set_aside(self, clip: Clip) -> None:
        moves = {f[:3] for f in clip.features if isinstance(f, tuple) and f[0] == "move" and len(f) > 3}
        if any(self._repeats[move] < REPEATS for move in moves):
            self._repeats.update(moves)
            if fits([*self._spare, clip]):
                self._spare.append(clip)

    def add_repeats(self) -> None:
        """One example of a move is enough to plan by, but it takes several to rule out that it was luck."""
        for clip in self._spare:
            if fits([*self.clips, clip]):
                self.clips.append(clip)
                self._examples.update(clip.features)
        self._spare = []
