"""Beliefs about a game's rules, kept up to date by SMC as observations arrive."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import jax
import numpy as np

from ppl.inference import Population, importance, rejuvenate

from ..engine.observation import Observation
from ..native.scalar import on_cpu
from ..rules.catalogue import vocabulary_of
from ..rules.dialects import COLAS
from ..rules.grid import Action
from ..syntax.game import MAX_TYPES, Game
from .as_game import game_of_theory
from .assertions import Assertion, judge, mentioned_pairs, packed
from .best import Climber
from .edits import Aim, aim_at
from .focus import everywhere, faults_of
from .guide import guide_from, with_advice, with_theory
from .likelihood import Fit, fit
from .model import game_model
from .space import KnownColors, Theory, default_prior, plainest, space_of
from .steps import paper_step, sweeping, weighted_step
from .sweep import Target
from .witness import Witness

FIRST_CAPACITY = 16
CHECK_PERIOD = 10  # frames after which the best theory is checked, though nothing new has happened
DRAWS = 8  # from each particle, for a report of beliefs
DRAW_MOVES = 12  # between two of those, for each colour and pair


@dataclass(frozen=True)
class Inference:
    """A step comes every `period` frames, at a surprise, and `burst` times at a new colour or the end of an episode."""

    particles: int = 20
    moves: int = 12  # for each particle and colour, in one step
    period: int = 20
    burst: int = 2
    weighted: bool = True  # proper weights and Hastings corrections, or else the paper's algorithm 1
    simulations: int = 0  # estimate the odds of random moves from this many, in place of the closed form
    patience: float = 1.5  # each step that finds no surprise lengthens the period by this factor
    climbs: int = 8  # the most rounds of search for a best theory that explains a surprise


PAPER_INFERENCE = Inference(moves=1, burst=20, weighted=False, simulations=20, patience=1, climbs=0)


class AdviceSource(Protocol):
    """Where advice comes from."""

    def assertions(self, learner: "Learner") -> tuple[list[Assertion], list[Assertion]]:
        """Those to score theories by, and those to propose from."""

    def speaker_log_likelihood(self, games: Iterable[Game]) -> np.ndarray | None:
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
        self.witness = Witness(vocabulary)
        self.tracker, self.tallies = self.witness.tracker, self.witness.tallies
        self._seed, self._rng = seed % 2**32, np.random.default_rng([seed % 2**32, 1])
        self._start(FIRST_CAPACITY)
        self.evidence: list[Assertion] = []
        self._suggestions: list[Assertion] = []
        self._game: Game | None = None
        self._period = float(self.inference.period)
        self._frames = self._stepped_at = self._checked_at = self._num_colors = self._faults = 0
        self._pause = CHECK_PERIOD  # frames between turns of pondering
        self._revision, self._ended, self._stuck = -1, False, False

    def _start(self, capacity: int) -> None:
        self.capacity = capacity  # the number of colours that a theory has room for
        self.prior = default_prior(self.space, capacity)
        self.population: Population | None = None
        # The most probable theory found, and the same less whatever rests on advice alone.
        self.best = self.shown = plainest(capacity)

    def begin(self, observation: Observation, level: int | None = None) -> None:
        """Unless it is given, the level is the next after a win, and otherwise the same."""
        self.witness.begin(observation, level)
        self._pause, self._revision = max(self._pause // 4, CHECK_PERIOD), -1

    def observe(self, action: Action, observation: Observation) -> None:
        self.witness.observe(action, observation)
        self._frames += 1
        self._ended |= observation.over

    @property
    def known(self) -> KnownColors:
        known = self.witness.known(self.capacity)
        return replace(known, met=known.met | mentioned_pairs(self.evidence, known.met.shape))

    @property
    def target(self) -> Target:
        """The arguments of `game_model` as they stand."""
        experience = self.witness.experience(self.inference.simulations)
        return Target(self.prior, self.known, experience, packed(self.evidence, self.prior, self.capacity))

    @property
    def is_current(self) -> bool:
        """Whether the particles have a line for every colour seen."""
        return self.population is not None and self._num_colors == len(self.tracker.colors)

    @property
    def game(self) -> Game:
        """What play has shown of this level's rules. It is the same object for as long as that stands."""
        if self._game is None:
            self.think()
        assert self._game is not None
        return self._game

    def game_of(self, theory: Theory, known: KnownColors | None = None) -> Game:
        return game_of_theory(theory, known or self.known, self.tracker.colors, self.witness.level)

    def think(self, steps: int = 0) -> None:
        """Run the inference steps that the schedule calls for, and at least `steps`."""
        settings = self.inference
        if len(self.tracker.colors) > self.capacity:  # rare, so simply start again from the experience
            self._start(MAX_TYPES)
        steps = max(
            steps,
            settings.burst * (self._ended or not self.is_current),
            self._frames - self._stepped_at >= self._period,
        )
        if (
            not steps
            and self._revision == self.witness.revision
            and self._frames - self._checked_at < CHECK_PERIOD
        ):
            return
        standing = fit(self.shown, self.known, self.witness.experience(settings.simulations))
        surprised = standing.faults > self._faults and settings.climbs > 0
        if steps or surprised:
            self._infer(
                max(steps, self._frames - self._stepped_at >= CHECK_PERIOD),
                standing,
                surprised or self._ended,
            )
            self._period = settings.period if surprised or self._ended else self._period * settings.patience
        else:
            self._faults = standing.faults
        if (steps or surprised or self._revision < 0) and (game := self.game_of(self.shown)) != self._game:
            self._game = game
        self._revision, self._checked_at, self._ended = self.witness.revision, self._frames, False

    def ponder(self) -> None:
        """With nothing better to do, work on what the best theory cannot explain: less often, the less it helps."""
        if self._faults and self._frames > self._stepped_at + self._pause:
            faults, self._stuck = self._faults, True
            self.think(1)
            self._pause, self._stuck = self._pause * (1 if self._faults < faults else 2), False

    @on_cpu
    def _infer(self, steps: int, standing: Fit, urgent: bool) -> None:
        if self.advice:
            self.evidence, self._suggestions = self.advice.assertions(self)
        settings, target = self.inference, self.target
        guide = self._guide()
        climber = Climber(self._rng, target, guide, self.witness)
        best = climber.mend(
            self.best, settings.climbs if urgent or not self.is_current else min(settings.climbs, 1)
        )
        aim = self._aim(with_theory(guide, best) if settings.weighted else guide, target, standing)
        rivals = self._step(target, aim, steps) if steps else []
        tolerated = 0 if self._ended or self._stuck else self._faults
        if settings.climbs and fit(best, target.known, target.experience).faults > tolerated:
            rivals.append(climber.rethink(best))
        candidates = [climber.tidy(theory) for theory in (best, *rivals)]
        scores = np.array([climber.score(theory) for theory in candidates]) + self.speaker_correction(
            candidates
        )
        best = candidates[np.argmax(scores + 1e-3 * (np.arange(len(scores)) == 0))]
        self.best = climber.as_written(climber.reconsider(best, min(settings.climbs, 1 + 3 * (steps > 1))))
        self.shown = climber.without_advice(self.best)
        self._faults = fit(self.shown, target.known, target.experience).faults

    def _step(self, target: Target, aim: Aim, steps: int) -> list[Theory]:
        """Move the particles on. Returns the one that fits best, and at the end of an episode two more."""
        settings, moves = self.inference, self.inference.moves * len(self.tracker.colors)
        # The copy is the particles' own, since the witness goes on writing.
        kept, aim = jax.device_put((jax.tree.map(np.array, target), aim))
        if self.population is None:
            self.population = importance(self._key(), game_model, tuple(kept), {}, settings.particles)
        if settings.weighted:
            self.population = weighted_step(self._key(), self.population, kept, aim, steps * moves)
        for _ in range(steps * (not settings.weighted)):
            self.population = paper_step(self._key(), self.population, kept, aim, moves)
        self._stepped_at, self._num_colors = self._frames, len(self.tracker.colors)
        weights, theories = particles_of(self.population)
        fits = np.asarray(self.population.particles.sites["experience"].logp)
        others = self._rng.choice(len(weights), 2 * self._ended, p=weights / weights.sum())
        return [theories[n] for n in (fits.argmax(), *others)]

    def _guide(self) -> Theory:
        guide = guide_from(self.space, self.prior, self.capacity, self.witness)
        return with_advice(guide, self.prior, self._suggestions)

    def aim(self, target: Target) -> Aim:
        """For moves anywhere, guided by experience and the best theory."""
        return self._aim(with_theory(self._guide(), self.best), target)

    def _aim(self, guide: Theory, target: Target, standing: Fit | None = None) -> Aim:
        foci = [(1.0, everywhere(self.witness, self.capacity))]
        if standing and standing.faults:  # the particles were most likely surprised in the same way
            foci.append((1.5, faults_of(standing, target.experience.scenes, self.capacity)))
        return aim_at(guide, target.known, *foci)

    @on_cpu
    def draw(self, rounds: int = DRAWS) -> tuple[np.ndarray, list[Theory]]:
        """Weights and theories from the posterior given all that has been seen. The learner is left as it was.

        Each particle runs on as a chain, since after resampling they share whatever one ancestor drew.
        """
        assert self.population is not None
        if not self.inference.weighted:
            return particles_of(self.population)
        target, rng = self.target, np.random.default_rng([self._seed, 5, self._frames])
        kept, aim = jax.device_put((jax.tree.map(np.array, target), self.aim(target)))
        moves = DRAW_MOVES * (int(target.known.met.sum()) + len(self.tracker.colors))
        population = weighted_step(_key_from(rng), self.population, kept, aim, 2 * moves)
        theories = []
        for _ in range(rounds):
            population = rejuvenate(_key_from(rng), population, sweeping(aim, moves))
            theories += particles_of(population)[1]
        return np.full(len(theories), 1 / len(theories)), theories

    def speaker_correction(self, theories: Sequence[Theory]) -> np.ndarray:
        """Log importance weights, from the likelihood of the assertions to that of the teachers' speaker."""
        scores = self.advice.speaker_log_likelihood(map(self.game_of, theories)) if self.advice else None
        if scores is None:
            return np.zeros(len(theories))
        told = packed(self.evidence, self.prior, self.capacity)
        return scores - [judge(theory, told).log_likelihood for theory in theories]

    def _key(self) -> jax.Array:
        return _key_from(self._rng)


def _key_from(rng: np.random.Generator) -> jax.Array:
    words: Any = rng.integers(2**32, size=2, dtype=np.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def particles_of(population: Population) -> tuple[np.ndarray, list[Theory]]:
    stacked = map(np.asarray, population.particles.retval)
    return np.exp(np.asarray(population.log_weights, float)), list(map(Theory, *stacked))
