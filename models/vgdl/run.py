"""Playing a whole game under a protocol of lives and reaction time, and inferring rules from recorded play."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ppl.errors import InputError

from .agent.genetic import GeneticPlanner
from .agent.planner import Planner
from .agent.player import Agent, Oracle
from .agent.rollouts import NOOP_FRAMES
from .engine.session import Session
from .episodes import MAX_FRAMES
from .observation import Episode, Observation
from .syntax.game import CELL, Action, Game
from .theory.beliefs import Beliefs, beliefs_of
from .theory.learner import PAPER_INFERENCE, Inference, Learner

PRESETS = {"default": (Inference(), Planner), "paper": (PAPER_INFERENCE, GeneticPlanner)}


class Attempt(NamedTuple):
    level: int
    outcome: str  # "won", "lost", "cut off" or "interrupted"
    frames: int
    score: int


class Progress(NamedTuple):
    """The state of a run after one key press."""

    level: int
    lives_lost: int
    goal: str
    observation: Observation


@dataclass(frozen=True)
class Result:
    game: str
    levels: int
    lives: int
    attempts: tuple[Attempt, ...]
    seconds: float
    cpu_seconds: float
    theory: Game  # the inferred game, with the levels that were seen; an oracle's is the true one
    beliefs: Beliefs | None  # an oracle has none

    @property
    def levels_won(self) -> int:
        return sum(attempt.outcome == "won" for attempt in self.attempts)

    @property
    def lives_lost(self) -> int:
        return sum(attempt.outcome in ("lost", "cut off") for attempt in self.attempts)

    @property
    def frames(self) -> int:
        return sum(attempt.frames for attempt in self.attempts)

    @property
    def curve(self) -> list[int]:
        """The levels won by the end of each life allowed."""
        ends = [attempt.level for attempt in self.attempts if attempt.outcome in ("lost", "cut off")]
        return ends + [self.levels_won] * (self.lives - len(ends))

    @property
    def nauc(self) -> float:
        """The mean of the curve, as a share of the levels. The paper gives no formula; this one is ours."""
        return sum(self.curve) / (self.lives * self.levels)


def _preset(name: str) -> tuple[Inference, Callable[..., Planner | GeneticPlanner]]:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}; expected one of {', '.join(PRESETS)}")
    return PRESETS[name]


def play_episode(
    agent: Agent,
    session: Session,
    episode: Episode,
    frames_per_key: int,
    on_key: Callable[[], None] | None = None,
) -> None:
    """Play until the episode is over, adding to `episode` frame by frame."""
    agent.begin(episode.frames[0])
    while not episode.frames[-1].over:
        key = agent.act()
        duration = min(frames_per_key, NOOP_FRAMES) if key == Action.NOOP else frames_per_key
        for action in [key] + [Action.NOOP] * (duration - 1):
            observation = session.step(action).sharing(episode.frames[-1])
            episode.actions.append(action)
            episode.frames.append(observation)
            agent.observe(action, observation)
            if observation.over:
                break
        if on_key:
            on_key()


class Run:
    """One agent on one game. `result` can be called at any time, as after Ctrl-C."""

    def __init__(
        self,
        game: Game,
        seed: int,
        lives: int,
        max_frames: int,
        frames_per_key: int,
        preset: str,
        oracle: bool,
    ) -> None:
        limits = {
            "lives": (lives, 1000),
            "max_frames": (max_frames, MAX_FRAMES),
            "frames_per_key": (frames_per_key, 100),
        }
        for name, (value, most) in limits.items():
            if not 1 <= value <= most:
                raise InputError(f"{name} must be from 1 to {most:,}, not {value}")
        if not any(ending.win for ending in game.endings):
            raise InputError(
                f"{game.name}: there is no way to win; no line of the TerminationSet has win=True"
            )
        if not game.levels:
            raise InputError(f"{game.name}: the game has no levels")
        inference, planner = _preset(preset)
        self.game, self.lives, self.max_frames, self.frames_per_key = game, lives, max_frames, frames_per_key
        self._episode_seeds, planner_rng = np.random.default_rng(seed % 2**64).spawn(2)
        self.agent = Agent(
            Oracle(game) if oracle else Learner(seed, inference), planner(planner_rng, frames_per_key)
        )
        self.attempts: list[Attempt] = []
        self._first_frames: dict[int, Observation] = {}
        self._start = time.perf_counter(), time.process_time()

    def play(
        self,
        on_progress: Callable[[Progress], None] | None = None,
        on_episode: Callable[[Episode], None] | None = None,
    ) -> None:
        level = lives_lost = 0
        while level < len(self.game.levels) and lives_lost < self.lives:
            seed = int(self._episode_seeds.integers(2**31))
            session = Session(self.game, level, seed, self.max_frames)
            episode = Episode(self.game.name, level, seed, [session.observe()])
            self._first_frames.setdefault(level, episode.frames[0])

            def report(episode: Episode = episode, lives_lost: int = lives_lost) -> None:
                if on_progress:
                    on_progress(
                        Progress(episode.level, lives_lost, self.agent.planner.goal.text, episode.frames[-1])
                    )

            try:
                play_episode(self.agent, session, episode, self.frames_per_key, report)
            finally:
                del episode.actions[len(episode.frames) - 1 :]
                self.attempts.append(attempt_of(episode))
                if on_episode:
                    on_episode(episode)
            level, lives_lost = (level + 1, lives_lost) if episode.frames[-1].won else (level, lives_lost + 1)

    def result(self) -> Result:
        mind, theory, beliefs = self.agent.mind, self.game, None
        if isinstance(mind, Learner):
            theory = Game("inferred", (), (), ())
            if mind.best is not None:
                beliefs = _conclude(mind, self._first_frames.values())
                theory = beliefs.game
        seconds = time.perf_counter() - self._start[0], time.process_time() - self._start[1]
        return Result(
            self.game.name, len(self.game.levels), self.lives, tuple(self.attempts), *seconds, theory, beliefs
        )


def attempt_of(episode: Episode) -> Attempt:
    last = episode.frames[-1]
    outcome = "won" if last.won else "lost" if last.lost else "cut off" if last.cut_off else "interrupted"
    return Attempt(episode.level, outcome, last.time, sum(frame.reward for frame in episode.frames))


def learn(
    game: Game,
    *,
    seed: int = 0,
    lives: int = 15,
    max_frames: int = 3000,
    frames_per_key: int = 4,
    preset: str = "default",
    oracle: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    on_episode: Callable[[Episode], None] | None = None,
) -> Result:
    """Play a game's levels in order, starting with no idea of its rules (or, as `oracle`, with the true ones).

    A life ends with a loss or after `max_frames`. A key press takes `frames_per_key` frames. `on_progress` is
    called after each key, and `on_episode` after each episode, even one that an exception cut short.
    """
    run = Run(game, seed, lives, max_frames, frames_per_key, preset, oracle)
    run.play(on_progress, on_episode)
    return run.result()


def infer(episodes: Iterable[Episode], *, seed: int = 0, preset: str = "default") -> Beliefs:
    """Infer the rules from someone else's play of one game."""
    learner, first_frames, name = Learner(seed, _preset(preset)[0]), {}, None
    for episode in episodes:
        if name not in (None, episode.game):
            raise InputError(f"the episodes are of different games: {name!r} and {episode.game!r}")
        name = episode.game
        first_frames.setdefault(episode.level, episode.frames[0])
        learner.begin(episode.frames[0])
        for action, frame in zip(episode.actions, episode.frames[1:], strict=True):
            learner.observe(action, frame)
            if frame.over or frame.time % 4 == 0:
                learner.think()
    if name is None:
        raise InputError("there are no episodes to learn from")
    return _conclude(learner, (first_frames[level] for level in sorted(first_frames)))


def _conclude(learner: Learner, first_frames: Iterable[Observation]) -> Beliefs:
    learner.think(learner.inference.burst)
    beliefs = beliefs_of(learner)
    return replace(beliefs, game=with_levels(beliefs.game, first_frames))


def with_levels(game: Game, first_frames: Iterable[Observation]) -> Game:
    """A game with a level for each frame, drawn as it was seen."""
    names = {sprite.color: sprite.name for sprite in game.types}
    chars: dict[tuple[str, ...], str] = {(): "."}
    levels = []
    for frame in first_frames:
        width, height = frame.shape
        cells: list[list[tuple[str, ...]]] = [[()] * width for _ in range(height)]
        for color, x, y in zip(frame.colors, frame.x // CELL, frame.y // CELL, strict=True):
            if color in names and 0 <= x < width and 0 <= y < height:
                cells[y][x] += (names[color],)
        for cell in (cell for row in cells for cell in row if cell not in chars):
            spare = (cell[0][0], cell[0][0].upper(), *map(chr, range(ord("0"), 0x3000)))
            chars[cell] = next(char for char in spare if char.isalnum() and char not in chars.values())
        levels.append(tuple("".join(chars[cell] for cell in row) for row in cells))
    return replace(
        game, mapping=tuple((char, cell) for cell, char in chars.items() if cell), levels=tuple(levels)
    )
