"""Learning a game by playing it, or from recorded play."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ppl.errors import InputError

from ..engine.observation import Episode, Observation
from ..language.claims import Claim
from ..language.listening.advice import Advice, HeardAdvice
from ..language.listening.trust import Teacher, teachers_of, trust_in
from ..language.speaking.writer import pass_on
from ..syntax.game import Game
from ..theory.as_game import with_levels
from ..theory.beliefs import Beliefs, beliefs_of
from ..theory.learner import DRAWS, PAPER_INFERENCE, Inference, Learner
from .genetic import GeneticPlanner
from .match import Limits, Match, Progress, Record
from .planner import Planner
from .player import Agent, Oracle

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

PRESETS: dict[str, tuple[Inference, Callable[..., Planner | GeneticPlanner]]] = {
    "default": (Inference(), Planner),
    "paper": (PAPER_INFERENCE, GeneticPlanner),
}


@dataclass(frozen=True)
class Result(Record):
    theory: Game  # the inferred game, with the levels that were seen; an oracle's is the true one
    beliefs: Beliefs | None  # an oracle has none
    advice: str  # for the next player
    teachers: tuple[Teacher, ...]  # one for each message given


def _preset(name: str) -> tuple[Inference, Callable[..., Planner | GeneticPlanner]]:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}; expected one of {', '.join(PRESETS)}")
    return PRESETS[name]


class Run(Match):
    """Our agent on one game. `beliefs` and `result` can be called at any time, as after Ctrl-C."""

    def __init__(
        self,
        game: Game,
        limits: Limits,
        seed: int = 0,
        preset: str = "default",
        oracle: bool = False,
        advice: Advice | None = None,
    ) -> None:
        inference, planner = _preset(preset)
        self._seed, self._advice = seed % 2**32, advice or Advice()
        if oracle and self._advice.messages:
            raise InputError("an oracle knows the rules already, so it takes no advice")
        self._heard = HeardAdvice(self._advice) if self._advice.messages else None
        self.mind = (
            Oracle(game, lambda: self.record.levels_won)
            if oracle
            else Learner(seed, inference, self._heard, game.dialect)
        )
        planning = planner(np.random.default_rng([self._seed, 2]), limits.frames_per_key)
        super().__init__(game, Agent(self.mind, planning, self._heard), limits, seed)

    def _hearsay(self) -> dict[Claim, float]:
        assert isinstance(self.mind, Learner)
        return trust_in(self._heard, self.mind).hearsay if self._heard else {}

    def beliefs(self, rounds: int = DRAWS) -> Beliefs | None:
        """From so many draws of each particle. Asking does not change how the run goes on."""
        learner = self.mind
        if not isinstance(learner, Learner) or not learner.is_current:
            return None
        beliefs = beliefs_of(learner, rounds)
        return replace(beliefs, game=with_levels(beliefs.game, self.first_frames.values()))

    def result(self) -> Result:
        learner, theory, message = self.mind, Game("inferred", (), (), (), dialect=self.game.dialect), ""
        teachers: tuple[Teacher, ...] = ()
        if isinstance(learner, Learner) and learner.tracker.colors:
            learner.think(1)
        beliefs = self.beliefs()
        if beliefs and self._heard and isinstance(learner, Learner):
            teachers = teachers_of(self._heard, learner, beliefs)
        if source := self.game if isinstance(learner, Oracle) else beliefs:
            theory = beliefs.game if beliefs else self.game
            message = pass_on(source, self._hearsay() if beliefs else {}, self._seed, self._advice.lm)
        return Result(**vars(self.record), theory=theory, beliefs=beliefs, advice=message, teachers=teachers)


def learn(
    game: Game,
    *,
    seed: int = 0,
    lives: int = 15,
    max_frames: int = 3000,
    frames_per_key: int = 4,
    preset: str = "default",
    oracle: bool = False,
    advice: Sequence[str] = (),
    lm: "LanguageModel | None" = None,
    language_likelihood: bool = True,
    language_proposals: bool = True,
    on_progress: Callable[[Progress], None] | None = None,
    on_episode: Callable[[Episode], None] | None = None,
) -> Result:
    """Play a game's levels in order, starting with no idea of its rules (or, as `oracle`, with the true ones).

    A life ends with a loss or after `max_frames`. A key press takes `frames_per_key` frames. `on_progress` is
    called after each key, and `on_episode` after each episode, even one that an exception cut short.

    `advice` has one message from each teacher. It is read and written by `lm`, if one is given. Its use as
    evidence, and as a source of proposals, can each be switched off.
    """
    told = Advice(advice, lm, language_likelihood, language_proposals)
    run = Run(game, Limits(lives, max_frames, frames_per_key), seed, preset, oracle, told)
    run.play(on_progress, on_episode)
    return run.result()


def infer(episodes: Iterable[Episode], *, seed: int = 0, preset: str = "default") -> Beliefs:
    """Infer the rules from someone else's play of one game."""
    inference, learner, name = _preset(preset)[0], None, None
    first_frames: dict[int, Observation] = {}
    for episode in episodes:
        if name not in (None, episode.game):
            raise InputError(f"the episodes are of different games: {name!r} and {episode.game!r}")
        name, learner = episode.game, learner or Learner(seed, inference, dialect=episode.dialect)
        if episode.dialect != learner.tracker.dialect.name:
            raise InputError(f"the episodes of {name!r} were played in different dialects")
        first_frames.setdefault(episode.level, episode.frames[0])
        learner.begin(episode.frames[0], episode.level)
        for action, frame in zip(episode.actions, episode.frames[1:], strict=True):
            learner.observe(action, frame)
            if frame.over or frame.time % 4 == 0:
                learner.think()
    if learner is None:
        raise InputError("there are no episodes to learn from")
    learner.think(1)
    beliefs = beliefs_of(learner)
    return replace(
        beliefs, game=with_levels(beliefs.game, map(first_frames.__getitem__, sorted(first_frames)))
    )
