"""Beliefs about a game's rules, kept up to date by SMC as observations arrive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import jax
import numpy as np

from ppl.inference import Population, importance

from ..engine.scalar import on_cpu
from ..engine.world import Size
from ..observation import Observation
from ..syntax.game import MAX_TYPES, Action, Game
from . import likelihood, memory
from .guide import guide_from, with_advice
from .likelihood import Experience, Fit, Hypothesis
from .meaning import Cast, game_of_theory
from .model import game_model
from .proposals import ONE_RULE, WHOLE_PAIR, aim_anywhere, aim_at_endings, aims_at_pairs
from .pruning import Draft
from .space import Part, Prior, Theory, paper_prior
from .steps import moved, paper_step, weighted_step
from .tallies import Tallies
from .testimony import Assertion, Testimony, Told, testimony_of
from .tracker import Tracker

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


class Witness(Protocol):
    """Where advice comes from."""

    def assertions(self, learner: "Learner") -> tuple[list[Assertion], list[Assertion]]:
        """Those to score theories by, and those to propose from."""

    def speaker_log_likelihood(self, games: Sequence[Game]) -> np.ndarray | None:
        """A likelihood too slow for every move, for which the assertions stand in; or None."""


@on_cpu
@jax.jit
def _fit(theory: Theory, cast: Cast, experience: Experience, testimony: Testimony) -> Fit:
    fit = likelihood.fit(theory, cast, experience)
    return fit._replace(log_likelihood=fit.log_likelihood + Told(theory).log_prob(testimony))


@on_cpu
@jax.jit
def _told(theories: Theory, testimony: Testimony) -> jax.Array:
    return jax.vmap(lambda theory: Told(theory).log_prob(testimony))(theories)


class Learner:
    """Sees only observations and actions. Call `begin` for each episode, `observe` each frame, and `think`."""

    def __init__(
        self, seed: int = 0, inference: Inference | None = None, witness: Witness | None = None
    ) -> None:
        self.inference, self.witness = inference or Inference(), witness
        self.tracker, self.tallies, self.store = Tracker(), Tallies(), memory.ClipStore()
        self.prior: Prior = paper_prior(FIRST_CAPACITY)
        self.population: Population | None = None
        self.best: Theory | None = None
        self.evidence: list[Assertion] = []
        self.testimony = testimony_of([], self.prior)
        self._game: Game | None = None
        self._rng = np.random.default_rng([seed % 2**32, 1])
        self._size = Size.fitting(0, 0)
        self._unchecked: list[memory.Clip] = []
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
        clip = memory.clip_of(event, self.tallies)
        if not memory.fits([*self._unchecked, clip]):
            self.check_predictions()
        self._unchecked.append(clip)
        self._frames_since_step += 1
        self._lost_a_life |= observation.lost or observation.cut_off
        if self.inference.on_ending:
            self._ended |= observation.won or (observation.lost and observation.avatar is not None)

    @property
    def capacity(self) -> int:
        """The number of colours that a theory has room for."""
        return self.prior.pair.shape[-1]

    @property
    def cast(self) -> Cast:
        return likelihood.cast_of(self.tracker, self.tallies, self.capacity)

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

        After resampling they share whatever one ancestor drew for an untested or idle rule, and the usual
        moves, which go where the faults are, are slow to undo that. So each pair gets moves of its own: one rule
        at a time where it has been tested, since another of its rules may be needed.
        """
        self._ended = bool(self.inference.on_ending)
        self.think(self.inference.burst)
        assert self.population is not None and self.best is not None
        if self.inference.weighted:
            known = self.best.rules[..., Part.EFFECT].any(-1)
            known[:, :-1] |= known[:, :-1].T | (self.tallies.tested[: self.capacity, : self.capacity] > 0)
            met = self.cast.met
            for pairs, edits, moves in ((np.triu(met & ~known), WHOLE_PAIR, 1), (met & known, ONE_RULE, 5)):
                for aim in aims_at_pairs(self.prior, np.argwhere(pairs), edits):
                    self.population = moved(self._key(), self.population, aim, moves)

    def ponder(self) -> None:
        """With nothing better to do, work on what the best theory cannot explain, though not for ever."""
        if self._puzzled and self.inference.on_surprise and self._pondered < MAX_PONDERING:
            self._pondered += 1
            self._infer(1, self.inference.on_surprise)

    def _experience(self, clips: list[memory.Clip]) -> Experience:
        self._size = Size(*map(max, self._size, memory.size_for(clips)))
        simulations = self.inference.simulations
        seed = int(self._rng.integers(2**30)) if simulations else 0
        return likelihood.experience_of(clips, self.tallies, self.capacity, self._size, simulations, seed)

    def check_predictions(self) -> None:
        """Offer the latest transitions to the store, with what the best theory got wrong in each."""
        clips, self._unchecked = self._unchecked, []
        if len(self.tracker.colors) > self.capacity:  # rare, so simply start again from the stored experience
            self.prior, self.population, self.best = paper_prior(MAX_TYPES), None, None
        mistakes = np.zeros(len(clips), int)
        if clips and self.best is not None and self.inference.on_surprise:
            fit = _fit(self.best, self.cast, self._experience(clips), self.testimony)
            mistakes = np.asarray(fit.mistaken)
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
        settings, cast = self.inference, self.cast
        self.evidence, suggestions = self.witness.assertions(self) if self.witness else ([], [])
        self.testimony = testimony_of(self.evidence, self.prior)
        args = jax.device_put((self.prior, cast, self._experience(self.store.clips), self.testimony))
        guide = with_advice(guide_from(self.prior, self.tallies, self.tracker), self.prior, suggestions)
        guide = jax.device_put(guide)
        aim = aim_anywhere(guide)
        if self.population is None:
            self.population = importance(
                self._key(), game_model, args, {}, settings.particles, mode="sequential"
            )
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
        self._update_best(leader, cast, lambda theory: _fit(theory, *args[1:]))
        self._frames_since_step, self._num_colors = 0, len(self.tracker.colors)
        self._quiet_steps += steps

    def _update_best(self, leader: Hypothesis, cast: Cast, fit: Callable[[Theory], Fit]) -> None:
        """Pruning takes dozens of scorings, so it waits for a particle that is clearly better, or for a lull."""
        rivals = [] if self.best is None else [self.best]
        outdone = not rivals or fit(leader.theory).log_likelihood > fit(rivals[0]).log_likelihood + 2
        if outdone or self._quiet_steps == self.inference.settling or self._lost_a_life or self._ended:
            drafts = [Draft(theory, cast, self.prior, fit) for theory in (*rivals, leader.theory)]
            theories = [draft.theory for draft in drafts]
            scores = [draft.score for draft in drafts] + self.speaker_correction(theories)
            self.best = theories[scores.argmax()]
        assert self.best is not None
        standing = fit(self.best)
        self.store.review(np.asarray(standing.mistaken).tolist())
        self._known_faults = _faults(standing)
        self._puzzled = bool(self._known_faults or np.asarray(standing.mistaken).any())
        game = game_of_theory(self.best, cast, self.tracker.colors)
        if game != self._game:
            self._game = game

    def speaker_correction(self, theories: Sequence[Theory]) -> np.ndarray:
        """Log importance weights, from the likelihood of the assertions to that of the witness's speaker."""
        if self.witness:
            games = [game_of_theory(theory, self.cast, self.tracker.colors) for theory in theories]
            if (scores := self.witness.speaker_log_likelihood(games)) is not None:
                return scores - np.asarray(
                    _told(Theory(*map(np.stack, zip(*theories, strict=True))), self.testimony)
                )
        return np.zeros(len(theories))

    def _key(self) -> jax.Array:
        return jax.random.key(int(self._rng.integers(2**31)))


def _leader(population: Population) -> Hypothesis:
    """The particle that fits best. Its prior is no guide, being mostly of parts that nothing has tested."""
    hypotheses = jax.tree.map(np.asarray, population.particles.retval)
    return jax.tree.map(lambda leaf: leaf[hypotheses.fit.log_likelihood.argmax()], hypotheses)


def _faults(fit: Fit) -> int:
    """Those that do not depend on which transitions were replayed."""
    return int(fit.wrong_endings) + int(np.sum(np.asarray(fit.miscast)))
