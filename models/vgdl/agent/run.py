"""Learning a game by playing it, or from recorded play."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl import GenerativeFunction
from ppl.errors import InputError

from ..engine.observation import Episode
from ..language.listening.advice import Advice
from ..language.listening.trust import Teacher, teachers_of, trust_in
from ..language.speaking.writer import pass_on
from ..syntax.game import Game
from ..theory.beliefs import Beliefs
from ..theory.prior import Prior
from ..theory.theorist import DRAWS, Inference
from .exploration import Exploration
from .learner import Learner
from .match import Limits, Match, Player, Progress, Record
from .player import Agent, Oracle
from .variant import Variant

if TYPE_CHECKING:
    from ppl.lm import LanguageModel


@dataclass(frozen=True)
class Result(Record):
    theory: Game  # the inferred game, with the levels that were seen; an oracle's is the true one
    beliefs: Beliefs | None  # an oracle has none
    advice: str  # for the next player
    teachers: tuple[Teacher, ...]  # one for each message given


class Run(Match):
    """Our agent on one game. `beliefs` and `result` can be called at any time, as after Ctrl-C."""

    def __init__(
        self,
        game: Game,
        limits: Limits,
        seed: int = 0,
        variant: Variant | None = None,
        oracle: bool = False,
        advice: Advice | None = None,
    ) -> None:
        self._seed, self._advice, variant = seed % 2**32, advice or Advice(), variant or Variant()
        self.learner: Learner | None = None
        player: Player
        if not oracle:
            settings: dict[str, Any] = vars(variant) | {
                "frames_per_key": limits.frames_per_key,
                "memory": False,
            }
            player = self.learner = Learner(seed, dialect=game.dialect, advice=self._advice, **settings)
        elif self._advice.messages or variant.prior or callable(variant.planner):
            raise InputError(
                "an oracle knows the rules already, so it takes no advice, prior or planner function"
            )
        else:
            planning = variant.planning(np.random.default_rng([self._seed, 2]), limits.frames_per_key)
            player = Agent(Oracle(game, lambda: self.record.levels_won), planning)
        super().__init__(game, player, limits, seed)

    def beliefs(self, draws: int = DRAWS) -> Beliefs | None:
        """From so many draws of each particle. Asking does not change how the run goes on."""
        return self.learner.beliefs(draws) if self.learner and self.learner.mind.is_current else None

    def result(self) -> Result:
        learner, message = self.learner, ""
        teachers: tuple[Teacher, ...] = ()
        if learner and learner.colors:
            learner.mind.think(1)
        beliefs, hearsay = self.beliefs(), {}
        if beliefs and learner and learner.heard:
            teachers = teachers_of(learner.heard, learner.mind, beliefs)
            hearsay = trust_in(learner.heard, learner.mind).hearsay
        if source := beliefs if learner else self.game:
            message = pass_on(source, hearsay, self._seed, self._advice.lm)
        unknown = Game("inferred", (), (), (), dialect=self.game.dialect)
        theory = beliefs.game if beliefs else unknown if learner else self.game
        return Result(**vars(self.record), theory=theory, beliefs=beliefs, advice=message, teachers=teachers)


def learn(
    game: Game,
    *,
    seed: int = 0,
    lives: int = 15,
    max_frames: int = 3000,
    frames_per_key: int = 4,
    preset: str = "default",
    prior: Prior | GenerativeFunction | None = None,
    inference: Inference | None = None,
    exploration: str | Exploration | None = None,
    planner: str | Callable[[Learner], Any] | None = None,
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
    variant = Variant(preset, prior, inference, exploration, planner)
    run = Run(game, Limits(lives, max_frames, frames_per_key), seed, variant, oracle, told)
    run.play(on_progress, on_episode)
    return run.result()


def infer(
    episodes: Iterable[Episode],
    *,
    seed: int = 0,
    preset: str = "default",
    prior: Prior | GenerativeFunction | None = None,
    inference: Inference | None = None,
    advice: Sequence[str] = (),
) -> Beliefs:
    """Infer the rules from someone else's play of one game, and any advice that they heard."""
    settings: dict[str, Any] = vars(Variant(preset, prior, inference)) | {"advice": advice, "memory": False}
    learner, name = None, None
    for episode in episodes:
        if name not in (None, episode.game):
            raise InputError(f"the episodes are of different games: {name!r} and {episode.game!r}")
        name, learner = episode.game, learner or Learner(seed, dialect=episode.dialect, **settings)
        if episode.dialect != learner.dialect:
            raise InputError(f"the episodes of {name!r} were played in different dialects")
        learner.watch(episode)
    if learner is None:
        raise InputError("there are no episodes to learn from")
    learner.mind.think(1)
    return learner.beliefs()
