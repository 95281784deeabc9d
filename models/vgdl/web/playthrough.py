"""A person's way through a game, one frame at a time, under the protocol of `Match`."""

import time
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from ..agent.match import Attempt, Limits, Record, attempt_of, attempt_seeds, frames_of_key
from ..engine.observation import Episode, KeyEvent, Observation
from ..engine.session import Session
from ..rules.grid import Action
from ..syntax.game import Game
from ..views.layers import Sightings


class Playthrough:
    """Carries on from the `earlier` episodes, from the very frame at which the last one stopped."""

    def __init__(self, game: Game, limits: Limits, seed: int, earlier: Iterable[Episode] = ()) -> None:
        self._game, self._limits, self._seeds = game, limits, attempt_seeds(seed)
        self._past: list[Attempt] = []  # the attempts before `episode`
        self.sightings = Sightings()
        last = None
        for episode in earlier:
            self._past += [attempt_of(last)] if last else []
            last = episode
            next(self._seeds)
            for frame in episode.frames:
                self.sightings.add(frame)
        if last is None:
            self._begin(0)
        elif not self._resume(last):
            self._past.append(attempt_of(last))
            self._begin(last.level)

    @property
    def number(self) -> int:
        """Of the present attempt, from 0."""
        return len(self._past)

    @property
    def frame(self) -> Observation:
        return self.episode.frames[-1]

    @property
    def record(self) -> Record:
        attempts = *self._past, attempt_of(self.episode)
        return Record(self._game.name, len(self._game.levels), self._limits.lives, attempts, 0, 0)

    def advance(self, keys: Sequence[KeyEvent], held: Action) -> None:
        """Every tap counts once, in its turn, as soon as the reaction time allows. After an ending, begin anew."""
        if self.frame.over:
            if not (record := self.record).finished:
                self._begin(record.levels_won)
                self._past = list(record.attempts)
            return
        self._taps.extend(event.key for event in keys if event.down)
        if not self._due:
            key = self._taps.popleft() if self._taps else held
            self._due.extend(frames_of_key(key, self._limits.frames_per_key))
        frame = self._session.step(action := self._due.popleft()).sharing(self.frame)
        self.episode.actions.append(action)
        self._add(frame, keys)

    def _begin(self, level: int) -> None:
        episode = Episode(
            self._game.name,
            level,
            next(self._seeds),
            [],
            [],
            self._limits.frames_per_key,
            dialect=self._game.dialect,
        )
        Session(self._game, level).step(Action.NOOP)  # so that compiling never stalls the first key
        self._open(episode)
        self._add(self._session.observe(), ())

    def _open(self, episode: Episode) -> None:
        self._session = Session(self._game, episode.level, episode.seed, self._limits.max_frames)
        self.episode = episode
        self._taps: deque[Action] = deque()
        self._due: deque[Action] = deque()  # the frames left of the key press under way

    def _add(self, frame: Observation, keys: Sequence[KeyEvent]) -> None:
        self.episode.frames.append(frame)
        self.episode.times.append(round(time.time(), 3))
        self.episode.keys.append(tuple(keys))
        self.sightings.add(frame)

    def _resume(self, episode: Episode) -> bool:
        """False if the keys now lead to another frame, as they may under another release of the engine."""
        if episode.frames[-1].over:
            self.episode = episode
            return True
        self._open(episode)
        frame = self._session.observe()
        for action in episode.actions:
            self._due = self._due or deque(frames_of_key(action, self._limits.frames_per_key))
            self._due.popleft()
            frame = self._session.step(action)
        return all(np.array_equal(value, getattr(frame, name)) for name, value in vars(self.frame).items())
