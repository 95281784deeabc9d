"""The agent as an object that a researcher can feed, question, copy and save."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl import GenerativeFunction, Trace
from ppl.errors import InputError
from ppl.inference import Kernel

from ..engine.observation import Episode, Observation
from ..engine.session import parse_action
from ..language.listening.advice import Advice, HeardAdvice
from ..perception.records import UNKNOWN
from ..rules.dialects import COLAS, dialect_named
from ..rules.grid import Action
from ..theory.as_game import with_levels
from ..theory.beliefs import Beliefs, beliefs_of
from ..theory.model import Evidence, Rules
from ..theory.prior import Prior
from ..theory.steps import SHORT_CHAIN, sweeping_within
from ..theory.theorist import DRAWS, Inference, Theorist
from .exploration import Exploration
from .match import Limits
from .memoir import Chapter, Memoir, read_memoir, write_memoir
from .player import Agent
from .policy import Appraiser, Policy, key_odds
from .prediction import next_frames
from .variant import Variant

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

OWN_PLAN = "follow a planner of the user's"


class Learner:
    """Call `begin` for each episode and `observe` for each frame, whoever chose the keys.

    Asking it for beliefs or predictions changes nothing. Without `memory` it keeps no episodes, and cannot be saved.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        dialect: str = COLAS.name,
        frames_per_key: int = 4,
        advice: Sequence[str] | Advice = (),
        lm: "LanguageModel | None" = None,
        preset: str = "default",
        prior: Prior | GenerativeFunction | None = None,
        inference: Inference | None = None,
        exploration: str | Exploration | None = None,
        planner: "str | Callable[[Learner], Any] | None" = None,
        memory: bool = True,
    ) -> None:
        self.seed, self.dialect = seed % 2**32, dialect_named(dialect).name
        self.frames_per_key = Limits(frames_per_key=frames_per_key).frames_per_key
        self.variant = variant = Variant(preset, prior, inference, exploration, planner)
        self.advice = advice if isinstance(advice, Advice) else Advice(advice, lm)
        self.heard = HeardAdvice(self.advice) if self.advice.messages else None
        self.mind = Theorist(seed, variant.settings, self.heard, self.dialect, prior)
        self.rng = np.random.default_rng([self.seed, 2])  # for planners
        self._agent = Agent(self.mind, variant.planning(self.rng, frames_per_key), self.heard)
        self._deaf: Theorist | None = None
        self._appraisers = [Appraiser(frames_per_key, variant.rule) for _ in range(2)]
        self._worths: np.ndarray | None = None
        self._first_frames: dict[int, Observation] = {}
        self._chapters: list[Chapter] | None = [] if memory else None
        self._unthought = 0  # frames

    @property
    def goal(self) -> str:
        return OWN_PLAN if callable(self.variant.planner) else self._agent.goal

    @property
    def frame(self) -> Observation:
        """The latest."""
        if not self._first_frames:
            raise InputError("the learner has seen no frame yet; call begin first")
        return self.mind.tracker.observation

    @property
    def colors(self) -> list[str]:
        """Those seen so far, in order of appearance. The first is the avatar's."""
        return list(self.mind.tracker.colors)

    def begin(self, observation: Observation, level: int | None = None) -> None:
        """See an episode's first frame. Unless it is given, the level is the next after a win, or else the same."""
        if observation.time or observation.avatar is None:
            raise InputError("an episode must begin at frame 0, with an avatar")
        self._agent.begin(observation, level)
        self._first_frames.setdefault(level := self.mind.witness.level, observation)
        self._worths, self._unthought = None, 0
        for appraiser in self._appraisers:
            appraiser.begin()
        if self._chapters is not None:
            episode = Episode("", level, 0, [observation], [], self.frames_per_key, dialect=self.dialect)
            self._chapters.append(Chapter(episode, []))

    def observe(self, action: Action | str, observation: Observation) -> None:
        """See the next frame. While a key press lasts, the action is "noop"."""
        action, before = parse_action(action), self.frame
        if before.over or observation.time != before.time + 1:
            raise InputError(
                f"frame {observation.time} cannot follow frame {before.time}; a new episode needs begin"
            )
        self._agent.observe(action, observation)
        self._worths, self._unthought = None, self._unthought + 1
        if self._unthought >= self.frames_per_key:  # as it would before a key of its own
            self.mind.think()
            self._unthought = 0
        for appraiser in self._appraisers:
            appraiser.note(action)
        if self._chapters:
            self._chapters[-1].episode.actions.append(action)
            self._chapters[-1].episode.frames.append(observation.sharing(before))

    def watch(self, episode: Episode) -> None:
        """`begin` and `observe` a whole episode."""
        if episode.dialect != self.dialect:
            raise InputError(
                f"the episode is in the dialect {episode.dialect}, and the learner in {self.dialect}"
            )
        self.begin(episode.frames[0], episode.level)
        for action, frame in zip(episode.actions, episode.frames[1:], strict=True):
            self.observe(action, frame)

    def act(self) -> Action:
        """The planner's key for the latest frame."""
        self._note("act")
        planner, self._unthought = self.variant.planner, 0
        return parse_action(planner(self)) if callable(planner) else self._agent.act()

    def key_worths(self) -> np.ndarray:
        """[unadvised or advised, winning or exploring, key]: what `Policy` weighs."""
        if self._worths is None:
            self._note("appraise")
            self._worths = np.zeros((2, 2, len(Action)))
            if self.mind.tracker.avatar != UNKNOWN:
                self._worths[:] = self._appraise(self.mind, self._appraisers[0])
            if self.mind.tracker.avatar != UNKNOWN and self.heard:
                settings = self.seed, self.mind.inference, None, self.dialect, self.mind.prior
                self._deaf = self._deaf or Theorist(*settings, self.mind.witness)
                self._worths[0] = self._appraise(self._deaf, self._appraisers[1])
        return self._worths

    def _appraise(self, mind: Theorist, appraiser: Appraiser) -> np.ndarray:
        mind.think()
        return appraiser.worths(self._agent.knowledge(mind), mind.tracker, self._agent.is_restless)

    def key_probabilities(self, policy: Policy | None = None) -> np.ndarray:
        """Of noop, up, down, left, right and shoot."""
        return key_odds(self.key_worths(), **vars(policy or Policy()))

    def _note(self, call: str) -> None:
        if self.frame.over:
            raise InputError("the episode is over, so there is no key to press")
        if self._chapters:
            self._chapters[-1].calls.append((self.frame.time, call))

    def _caught_up(self) -> Theorist:
        _ = self.frame
        return self.mind.caught_up()

    def beliefs(self, draws: int = DRAWS) -> Beliefs:
        """From so many draws of each particle."""
        beliefs = beliefs_of(self._caught_up(), draws)
        levels = [self._first_frames[level] for level in sorted(self._first_frames)]
        return replace(beliefs, game=with_levels(beliefs.game, levels))

    def predict(self, action: Action | str, draws: int = DRAWS) -> list[tuple[float, Observation]]:
        """The frames that may follow a key, each with its probability, the likeliest first."""
        if self.frame.over:
            raise InputError("the episode is over, so no frame follows")
        mind, frames, odds = self._caught_up(), {}, Counter[Any]()
        for weight, frame in next_frames(mind, parse_action(action), draws):
            look = *(array.tobytes() for array in (frame.ids, frame.x, frame.y)), frame.colors, frame.reward
            frames[key := (*look, *sorted(frame.held.items()), frame.won, frame.lost)] = frame
            odds[key] += weight  # type: ignore[assignment]
        return [(share, frames[key]) for key, share in odds.most_common()]

    def evidence(self) -> Evidence:
        """All that it has seen and been told, for `play_and_advice` in a model of your own."""
        mind = self._caught_up()
        return mind.arguments(mind.target)[1]

    def moves(
        self,
        model: GenerativeFunction,
        edits: int = SHORT_CHAIN,
        *,
        address: str | None = None,
        rules: Callable[[Trace], Rules] | None = None,
    ) -> Kernel:
        """A Metropolis kernel for the theory in your model, which must be given this learner's present `evidence`.

        If the model has several theories, give the `address` of this one. Unless it returns the `Rules`, give a
        function that finds them in its trace.
        """
        mind = self._caught_up()
        return sweeping_within(
            model, mind.arguments(mind.target)[1], mind.aim(mind.target), edits, address, rules
        )

    def copy(self) -> "Learner":
        """One that goes on by itself, exactly as this one would."""
        space, chapters = self.mind.space, self._chapters or []
        shared: Iterable[Any] = [
            *(space, space.vocabulary, space.vocabulary.dialect, self.variant, self.mind.prior, self.advice),
            *(
                *((self.heard.listener, self.heard.speaker) if self.heard else ()),
                self.mind.population,
                self._deaf and self._deaf.population,
            ),
            *(frame for chapter in chapters for frame in chapter.episode.frames),
        ]
        return copy.deepcopy(self, {id(part): part for part in shared})

    def save(self, path: str | Path) -> None:
        """Write its settings and all that it has seen."""
        if self._chapters is None:
            raise InputError("a learner with memory=False cannot be saved")
        settings = self.seed, self.dialect, self.frames_per_key
        write_memoir(path, Memoir(*settings, self.advice, self.variant, self._chapters))

    @classmethod
    def load(cls, path: str | Path, *, lm: "LanguageModel | None" = None, **parts: Any) -> "Learner":
        """It lives through its past again. Pass any `prior`, `exploration` or `planner` that was your own code."""
        seed, dialect, frames_per_key, advice, variant, chapters = read_memoir(path, lm, parts)
        learner = cls(seed, dialect=dialect, frames_per_key=frames_per_key, advice=advice, **vars(variant))
        for episode, calls in chapters:
            learner.begin(episode.frames[0], episode.level)
            for time, call in [*calls, (len(episode.actions), "")]:
                while (now := learner.frame.time) < time:
                    learner.observe(episode.actions[now], episode.frames[now + 1])
                if call:
                    (learner.act if call == "act" else learner.key_worths)()
        return learner
