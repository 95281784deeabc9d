"""Beliefs about a game's rules, kept up to date by SMC as observations arrive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np

from ppl.inference import Population, importance

from ..engine.observation import Observation
from ..native.scalar import on_cpu
from ..perception.clips import Clip, ClipStore, clip_of, fits, size_for
from ..perception.tallies import Event, Tallies
from ..perception.tracker import Tracker
from ..rules.catalogue import vocabulary_of
from ..rules.dialects import COLAS
from ..rules.grid import Action
from ..syntax.game import MAX_TYPES, Game
from . import likelihood
from .as_game import game_of_theory
from .assertions import Assertion, judge, packed
from .edits import (
    BOTH_RULES,
    CLASSES,
    ONE_RULE,
    RULE_AND_CLASS,
    WHOLE_PAIR,
    Edit,
    aim_anywhere,
    aim_at_endings,
    aim_with,
    aims_at_pairs,
)
from .guide import guide_from, unguided, with_advice, with_some_rule
from .likelihood import NO_RIVAL, Experience, Fit, Hypothesis
from .model import game_model
from .pruning import Draft, Scoring
from .space import KnownColors, Part, Theory, paper_prior, space_of
from .steps import moved, paper_step, weighted_step

FIRST_CAPACITY = 16
MAX_PONDERING = 20  # turns in one episode


@dataclass(frozen=True)
class Inference:
    """The paper's schedule: one step every 20 frames, and 20 at a new colour or a loss."""

    particles: int = 20
    moves: int = 5  # for each particle, in one step
    period: int = 20
    burst: int = 20
    weighted: bool = True  # proper weights and Hastings corrections, or else the paper's algorithm 1
    simulations: int | None = None  # estimate the likelihood from this many, in place of the closed form
    settling: float = 4  # steps with no new kind of event, after which they come ten times more rarely
    on_surprise: int = 6  # the most extra steps after an event that the best theory got wrong
    on_ending: int = 40  # moves on the endings alone, after a win, or a loss that the avatar survived
    patience: float = 5  # steps without a better fit that end a new colour's burst, if all is explained


PAPER_INFERENCE = Inference(
    weighted=False, simulations=20, settling=np.inf, on_surprise=0, on_ending=0, patience=np.inf
)


class AdviceSource(Protocol):
    """Where advice comes from."""

    def assertions(self, learner: "Learner") -> tuple[list[Assertion], list[Assertion]]:
        """Those to score theories by, and those to propose from."""

    def speaker_log_likelihood(self, games: Sequence[Game]) -> np.ndarray | None:
        """A likelihood too slow for every move, for which the assertions stand in; or None."""


class Learner:
    """Sees only observations and actions. Call `begin` for each episode, `observe` each frame, and `think`.

    It is told the game's dialect, which says how frames work and nothing of this game's rules.
    """

    def __init__(
        self,
        seed: int = 0,
        inference: Inference | None = None,
        advice: AdviceSource | None = None,
        dialect: str = COLAS.name,
    ) -> None:
        self.inference, self.advice = inference or Inference(), advice
        self.space = space_of(vocabulary := vocabulary_of(dialect))
        self.tracker, self.tallies, self.store = Tracker(vocabulary.dialect), Tallies(), ClipStore()
        self.capacity = FIRST_CAPACITY  # the number of colours that a theory has room for
        self.prior = paper_prior(self.space, self.capacity)
        self.population: Population | None = None
        self.best: Theory | None = None
        self.evidence: list[Assertion] = []
        self.assertions = packed([], self.prior, self.capacity)
        self._game: Game | None = None
        self._rng = np.random.default_rng([seed % 2**32, 1])
        self._size = size_for([], vocabulary, 0)
        self._unchecked: list[Clip] = []
        self._frames_since_step = self._quiet_steps = self._num_colors = self._known_faults = (
            self._pondered
        ) = 0
        self._lost_a_life = self._ended = self._surprised = self._puzzled = False

    def begin(self, observation: Observation) -> None:
        self.tracker.begin(observation)
        self._pondered = 0

    def observe(self, action: Action, observation: Observation) -> None:
        event = self.tracker.advance(action, observation)
        self.tallies.add(event, self.tracker)
        clip = clip_of(event, self.tallies)
        if not fits([*self._unchecked, clip]):
            self.check_predictions()
        self._unchecked.append(clip)
        self._frames_since_step += 1
        self._lost_a_life |= observation.lost or observation.cut_off
        if self.inference.on_ending:
            self._ended |= observation.won or (observation.lost and observation.avatar is not None)

    @property
    def known(self) -> KnownColors:
        return likelihood.known_colors(self.tracker, self.tallies, self.capacity, self.space.vocabulary)

    @property
    def is_current(self) -> bool:
        """Whether the particles have a line for every colour seen."""
        return self._num_colors == len(self.tracker.colors)

    @property
    def game(self) -> Game:
        """The best theory so far, without levels. It is the same object for as long as the theory stands."""
        if self._game is None:
            self.think()
        assert self._game is not None
        return self._game

    def think(self, steps: int = 0) -> None:
        """Run the inference steps that the schedule calls for, and at least `steps`."""
        settings = self.inference
        self.check_predictions()
        settled = self._quiet_steps >= settings.settling * (4 if self._puzzled else 1)
        period = settings.period * (10 if settled else 1)
        patience = np.inf if steps or self._lost_a_life else settings.patience
        if self._lost_a_life or len(self.tracker.colors) > self._num_colors:
            steps = max(steps, settings.burst)
        elif self._frames_since_step >= period or self._surprised or self._ended:
            steps = max(steps, 1)
        if steps:
            self._infer(steps, settings.on_surprise * (5 if self._lost_a_life else self._surprised), patience)
        self._lost_a_life = self._ended = self._surprised = False

    @on_cpu
    def conclude(self) -> None:
        """Bring the particles as near to the posterior as a report of beliefs needs.

        After resampling they share whatever one ancestor drew, and the usual moves, which go where the faults are,
        are slow to undo that. So each pair gets moves of its own: large ones where something happened, since no
        single change leads from a roundabout account of that to the plain one; and one rule at a time where it has
        been tested, since another of its rules may be needed.
        """
        self.check_predictions()
        self.store.add_repeats()
        self.think(1)
        assert self.population is not None
        blind, met = unguided(self.prior, self.capacity), self.known.met
        if self.inference.weighted:
            guide = guide_from(self.space, self.prior, self.capacity, self.tallies, self.tracker)
            if self.tallies.own_moves[~self.tracker.controlled].any():
                self.population = moved(self._key(), self.population, aim_with(guide, CLASSES), 40)
            self._move_pairs(guide, met & self._saw([Event.PUSHED]), RULE_AND_CLASS[:2], 30)
            self._move_pairs(with_some_rule(blind), met & self._saw([Event.VANISHED]), BOTH_RULES, 8)
        self._ended = bool(self.inference.on_ending)
        self.think(self.inference.burst)
        assert self.best is not None
        if self.inference.weighted:
            tested = self.best.rules[..., Part.EFFECT].any(-1)
            tested[:, :-1] |= tested[:, :-1].T | (self.tallies.tested[: self.capacity, : self.capacity] > 0)
            self._move_pairs(blind, np.triu(met & ~tested), WHOLE_PAIR, 1)
            self._move_pairs(blind, met & tested, ONE_RULE, 5)

    def _move_pairs(self, guide: Theory, pairs: np.ndarray, edits: list[Edit], moves: int) -> None:
        assert self.population is not None
        for aim in aims_at_pairs(aim_with(guide, edits), np.argwhere(pairs)):
            self.population = moved(self._key(), self.population, aim, moves)

    def _saw(self, events: Any) -> Any:
        """Flags for each actor and partner."""
        return self.tallies.events[: self.capacity, [*range(self.capacity), MAX_TYPES]][..., events].any(-1)

    def ponder(self) -> None:
        """With nothing better to do, work on what the best theory cannot explain, though not for ever."""
        if self._puzzled and self.inference.on_surprise and self._pondered < MAX_PONDERING:
            self._pondered += 1
            self._infer(1, self.inference.on_surprise)

    def _experience(self, clips: list[Clip]) -> Experience:
        self._size = self._size.covering(size_for(clips, self.space.vocabulary, len(self.tracker.resources)))
        simulations = self.inference.simulations
        seed = int(self._rng.integers(2**30)) if simulations else 0
        return likelihood.experience_of(clips, self.tallies, self.capacity, self._size, simulations, seed)

    def check_predictions(self) -> None:
        """Offer the latest transitions to the store, with what the best theory got wrong in each."""
        clips, self._unchecked = self._unchecked, []
        if len(self.tracker.colors) > self.capacity:  # rare, so simply start again from the stored experience
            self.capacity, self.population, self.best = MAX_TYPES, None, None
            self.prior = paper_prior(self.space, self.capacity)
        mistakes = np.zeros(len(clips), int)
        if clips and self.best is not None and self.inference.on_surprise:
            fit = likelihood.fit(self.best, self.known, self._experience(clips))
            mistakes = fit.mistaken
            self._surprised |= _faults(fit) > self._known_faults
        for clip, kinds in zip(clips, mistakes.tolist(), strict=False):
            if self.store.offer(clip, kinds):
                self._surprised |= bool(kinds)
                self._quiet_steps = 0

    @on_cpu
    def _infer(self, steps: int, extra: int, patience: float = np.inf) -> None:
        """Take `steps`, and up to `extra` more while no particle explains everything.

        Once one does, stop early if the best fit has not improved for `patience` steps.
        """
        settings, known = self.inference, self.known
        self.evidence, suggestions = self.advice.assertions(self) if self.advice else ([], [])
        self.assertions = packed(self.evidence, self.prior, self.capacity)
        experience = self._experience(self.store.clips)
        args = jax.device_put((self.prior, known, experience, self.assertions))
        guide = guide_from(self.space, self.prior, self.capacity, self.tallies, self.tracker)
        guide = with_advice(guide, self.prior, suggestions)
        aim = jax.device_put(aim_anywhere(guide, self._saw(slice(None))))
        if self.population is None:
            self.population = importance(self._key(), game_model, args, {}, settings.particles)
        advance = weighted_step if settings.weighted else paper_step
        record, improved_at = -np.inf, 0
        for step in range(1, steps + extra + 1):
            if step == 1 or not settings.weighted:
                self.population = advance(self._key(), self.population, args, aim, settings.moves)
            else:
                self.population = moved(self._key(), self.population, aim, settings.moves)
            if step == 1 and self._ended:
                self.population = moved(
                    self._key(), self.population, aim_at_endings(guide), settings.on_ending
                )
            leader = _leader(self.population)
            if leader.fit.log_likelihood > record + 1:
                record, improved_at = leader.fit.log_likelihood, step
            enough = step >= steps or step - improved_at >= patience
            if enough and not (leader.fit.mistaken.any() or _faults(leader.fit)):
                break
        self._update_best(leader, known, self.scoring(experience))
        self._frames_since_step, self._num_colors = 0, len(self.tracker.colors)
        self._quiet_steps += steps

    def scoring(self, experience: Experience) -> Scoring:
        known = self.known

        def score(theory: Theory, rival: Fit) -> tuple[float, Fit]:
            fit = likelihood.fit(theory, known, experience.against(rival))
            return float(fit.log_likelihood) + self._told(theory), fit

        return score

    def _told(self, theory: Theory) -> float:
        return float(judge(theory, self.assertions).log_likelihood) if self.evidence else 0.0

    def _update_best(self, leader: Hypothesis, known: KnownColors, scoring: Scoring) -> None:
        """Pruning takes dozens of scorings, so it waits for a particle that is clearly better, or for a lull."""
        rivals = [] if self.best is None else [self.best]
        score, standing = scoring(rivals[0], NO_RIVAL) if rivals else (-np.inf, NO_RIVAL)
        outdone = leader.fit.log_likelihood + self._told(leader.theory) > score + 2
        if outdone or self._quiet_steps == self.inference.settling or self._lost_a_life or self._ended:
            drafts = [Draft(theory, known, self.prior, scoring) for theory in (*rivals, leader.theory)]
            theories = [draft.theory for draft in drafts]
            scores = [draft.score for draft in drafts] + self.speaker_correction(theories)
            self.best = theories[scores.argmax()]
            standing = scoring(self.best, NO_RIVAL)[1]
        assert self.best is not None
        self.store.review(standing.mistaken.tolist())
        self._known_faults = _faults(standing)
        self._puzzled = bool(self._known_faults or standing.mistaken.any())
        game = game_of_theory(self.best, known, self.tracker.colors)
        if game != self._game:
            self._game = game

    def speaker_correction(self, theories: Sequence[Theory]) -> np.ndarray:
        """Log importance weights, from the likelihood of the assertions to that of the teachers' speaker."""
        if self.advice:
            known = self.known
            games = [game_of_theory(theory, known, self.tracker.colors) for theory in theories]
            if (scores := self.advice.speaker_log_likelihood(games)) is not None:
                return scores - list(map(self._told, theories))
        return np.zeros(len(theories))

    def _key(self) -> jax.Array:
        words: Any = self._rng.integers(2**32, size=2, dtype=np.uint32)
        return jax.random.wrap_key_data(words, impl="threefry2x32")


def _leader(population: Population) -> Hypothesis:
    """The particle that fits best. Its prior is no guide, being mostly of parts that nothing has tested."""
    hypotheses = jax.tree.map(np.asarray, population.particles.retval)
    return jax.tree.map(lambda leaf: leaf[hypotheses.fit.log_likelihood.argmax()], hypotheses)


def _faults(fit: Fit) -> int:
    """Those that do not depend on which transitions were replayed."""
    return int(fit.wrong_endings) + int(np.bitwise_count(np.uint32(fit.contradicted)))
