"""Learning a game by playing it, or from recorded play."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ppl.errors import InputError

from .agent.genetic import GeneticPlanner
from .agent.planner import Planner
from .agent.player import Agent, Oracle
from .match import Limits, Match, Progress, Record
from .observation import Episode, Observation
from .syntax.game import CELL, Game
from .theory.beliefs import Beliefs, beliefs_of
from .theory.learner import PAPER_INFERENCE, Inference, Learner

PRESETS: dict[str, tuple[Inference, Callable[..., Planner | GeneticPlanner]]] = {
    "default": (Inference(), Planner),
    "paper": (PAPER_INFERENCE, GeneticPlanner),
}


@dataclass(frozen=True)
class Result(Record):
    theory: Game  # the inferred game, with the levels that were seen; an oracle's is the true one
    beliefs: Beliefs | None  # an oracle has none


def _preset(name: str) -> tuple[Inference, Callable[..., Planner | GeneticPlanner]]:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}; expected one of {', '.join(PRESETS)}")
    return PRESETS[name]


class Run(Match):
    """Our agent on one game. `result` can be called at any time, as after Ctrl-C."""

    def __init__(
        self, game: Game, limits: Limits, seed: int = 0, preset: str = "default", oracle: bool = False
    ) -> None:
        inference, planner = _preset(preset)
        self.mind = Oracle(game) if oracle else Learner(seed, inference)
        rng = np.random.default_rng([seed % 2**32, 2])
        super().__init__(game, Agent(self.mind, planner(rng, limits.frames_per_key)), limits, seed)

    def result(self) -> Result:
        theory, beliefs = self.game, None
        if isinstance(self.mind, Learner):
            theory = Game("inferred", (), (), ())
            if self.mind.best is not None:
                beliefs = _conclude(self.mind, self.first_frames.values())
                theory = beliefs.game
        return Result(**vars(self.record), theory=theory, beliefs=beliefs)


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
    run = Run(game, Limits(lives, max_frames, frames_per_key), seed, preset, oracle)
    run.play(on_progress, on_episode)
    return run.result()


def infer(episodes: Iterable[Episode], *, seed: int = 0, preset: str = "default") -> Beliefs:
    """Infer the rules from someone else's play of one game."""
    learner, name = Learner(seed, _preset(preset)[0]), None
    first_frames: dict[int, Observation] = {}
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
