"""One player on one game, under a protocol of lives and reaction time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ppl.errors import InputError

from ..engine.observation import Episode, Observation
from ..engine.session import Session
from ..perception.episodes import MAX_FRAMES, MAX_FRAMES_PER_KEY
from ..rules.grid import Action
from ..syntax.game import NOOP_FRAMES, Game, points


@dataclass(frozen=True)
class Limits:
    """A life ends with a loss or after `max_frames`. A key press takes `frames_per_key` frames."""

    lives: int = 15
    max_frames: int = 3000
    frames_per_key: int = 4

    def __post_init__(self) -> None:
        for name, most in (
            ("lives", 1000),
            ("max_frames", MAX_FRAMES),
            ("frames_per_key", MAX_FRAMES_PER_KEY),
        ):
            if not 1 <= (value := getattr(self, name)) <= most:
                raise InputError(f"{name} must be from 1 to {most:,}, not {value}")


class Player(Protocol):
    """Anything that plays. It is shown observations, and nothing else."""

    @property
    def goal(self) -> str:
        """What it is trying to do, for display."""

    def begin(self, observation: Observation) -> None:
        """See the first frame of an episode."""

    def act(self) -> Action:
        """Choose a key."""

    def observe(self, action: Action, observation: Observation) -> None:
        """See the next frame. While a key press lasts, the action is NOOP."""


class Attempt(NamedTuple):
    level: int
    outcome: str  # "won", "lost", "cut off" or "interrupted"
    frames: int
    score: float


class Progress(NamedTuple):
    """The state of a match after one key press."""

    level: int
    lives_lost: int
    goal: str
    observation: Observation


@dataclass(frozen=True)
class Record:
    """How a match went."""

    game: str
    levels: int
    lives: int
    attempts: tuple[Attempt, ...]
    seconds: float
    cpu_seconds: float

    @property
    def levels_won(self) -> int:
        return sum(attempt.outcome == "won" for attempt in self.attempts)

    @property
    def lives_lost(self) -> int:
        return sum(attempt.outcome in ("lost", "cut off") for attempt in self.attempts)

    @property
    def finished(self) -> bool:
        return self.levels_won == self.levels or self.lives_lost == self.lives

    @property
    def frames(self) -> int:
        return sum(attempt.frames for attempt in self.attempts)

    @property
    def curve(self) -> list[int]:
        """The levels won by the end of each life allowed."""
        ends = [attempt.level for attempt in self.attempts if attempt.outcome in ("lost", "cut off")]
        return ends + [self.levels_won] * (self.lives - len(ends))

    @property
    def efficiency(self) -> float:
        """Of Tsividis et al.: the share of levels won, times the levels won for each frame up to the last win."""
        wins = [number for number, attempt in enumerate(self.attempts, 1) if attempt.outcome == "won"]
        frames = sum(attempt.frames for attempt in self.attempts[: max(wins, default=0)])
        return len(wins) ** 2 / (self.levels * frames) if frames else 0.0

    @property
    def nauc(self) -> float:
        """The mean of the curve, as a share of the levels. The paper gives no formula; this one is ours."""
        return sum(self.curve) / (self.lives * self.levels)


def attempt_of(episode: Episode) -> Attempt:
    last = episode.frames[-1]
    outcome = "won" if last.won else "lost" if last.lost else "cut off" if last.cut_off else "interrupted"
    return Attempt(episode.level, outcome, last.time, points(sum(frame.reward for frame in episode.frames)))


def frames_of_key(key: Action, frames_per_key: int) -> list[Action]:
    """The action in each frame that a key press takes. Waiting takes fewer."""
    duration = min(frames_per_key, NOOP_FRAMES) if key == Action.NOOP else frames_per_key
    return [key] + [Action.NOOP] * (duration - 1)


def play_episode(
    player: Player,
    session: Session,
    episode: Episode,
    frames_per_key: int,
    on_key: Callable[[], None] | None = None,
) -> None:
    """Play until the episode is over, adding to `episode` frame by frame."""
    player.begin(episode.frames[0])
    while not episode.frames[-1].over:
        for action in frames_of_key(player.act(), frames_per_key):
            observation = session.step(action).sharing(episode.frames[-1])
            episode.actions.append(action)
            episode.frames.append(observation)
            player.observe(action, observation)
            if observation.over:
                break
        if on_key:
            on_key()


def check_playable(game: Game) -> None:
    if not all(any(ending.win for ending in rules.endings) for rules in game.by_level or [game]):
        raise InputError(f"{game.name}: there is no way to win; no line of the TerminationSet has win=True")
    if not game.levels:
        raise InputError(f"{game.name}: the game has no levels")


def attempt_seeds(seed: int) -> Iterator[int]:
    """The engine's seed for each attempt in turn, whoever plays."""
    rng = np.random.default_rng([seed % 2**32, 0])
    while True:
        yield int(rng.integers(2**31))


class Match:
    """A win moves on to the next level, within the same life. `record` may be read at any time."""

    def __init__(self, game: Game, player: Player, limits: Limits, seed: int = 0) -> None:
        check_playable(game)
        self.game, self.player, self.limits = game, player, limits
        self._attempts: list[Attempt] = []
        self._seeds = attempt_seeds(seed)
        self._start = time.perf_counter(), time.process_time()

    def play(
        self,
        on_progress: Callable[[Progress], None] | None = None,
        on_episode: Callable[[Episode], None] | None = None,
    ) -> Record:
        """`on_progress` follows each key, and `on_episode` each episode, even one that an exception cut short."""
        level = lives_lost = 0
        while level < len(self.game.levels) and lives_lost < self.limits.lives:
            seed = next(self._seeds)
            session = Session(self.game, level, seed, self.limits.max_frames)
            episode = Episode(
                self.game.name,
                level,
                seed,
                [session.observe()],
                [],
                self.limits.frames_per_key,
                dialect=self.game.dialect,
            )

            def report(episode: Episode = episode, lives_lost: int = lives_lost) -> None:
                if on_progress:
                    on_progress(Progress(episode.level, lives_lost, self.player.goal, episode.frames[-1]))

            try:
                play_episode(self.player, session, episode, self.limits.frames_per_key, report)
            finally:
                del episode.actions[len(episode.frames) - 1 :]
                self._attempts.append(attempt_of(episode))
                if on_episode:
                    on_episode(episode)
            level, lives_lost = (level + 1, lives_lost) if episode.frames[-1].won else (level, lives_lost + 1)
        return self.record

    @property
    def record(self) -> Record:
        seconds = time.perf_counter() - self._start[0], time.process_time() - self._start[1]
        game = self.game
        return Record(game.name, len(game.levels), self.limits.lives, tuple(self._attempts), *seconds)
