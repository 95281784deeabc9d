"""Beliefs about a game's rules, kept up to date by SMC as observations arrive."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial as Bound

from ppl.inference import Population, importance, rejuvenate, repeat, resample, smc_step

from ..engine.scalar import on_cpu
from ..engine.world import Size
from ..observation import Observation
from ..syntax.game import MAX_TYPES, Action, Game
from . import likelihood, memory
from .guide import guide_from
from .likelihood import Experience, Fit
from .meaning import Cast, game_of_theory
from .model import game_model
from .proposals import hastings_move, uncorrected_move
from .pruning import log_prior, prune
from .space import Prior, Theory, paper_prior
from .tallies import Tallies
from .tracker import Tracker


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


PAPER_INFERENCE = Inference(weighted=False, simulations=20, settling=np.inf, on_surprise=0)

_fit = on_cpu(jax.jit(likelihood.fit))


@jax.jit
def _weighted_step(
    key: jax.Array, population: Population, args: Any, guide: Theory, moves: Any
) -> Population:
    return smc_step(key, game_model, population, args, kernel=repeat(Bound(hastings_move, guide), moves))


@jax.jit
def _paper_step(key: jax.Array, population: Population, args: Any, guide: Theory, moves: Any) -> Population:
    """Algorithm 1: uncorrected moves, then resampling on the whole joint probability."""
    update_key, move_key, resample_key = jax.random.split(key, 3)
    population = smc_step(update_key, game_model, population, args, ess_threshold=0.0)
    population = rejuvenate(move_key, population, repeat(Bound(uncorrected_move, guide), moves))
    return resample(resample_key, population.replace(log_weights=jax.nn.log_softmax(population.scores)))


class Learner:
    """Sees only `Observation`s and actions. Call `begin` for each episode, `observe` each frame, and `think`."""

    def __init__(self, seed: int = 0, inference: Inference | None = None) -> None:
        self.inference = inference or Inference()
        self.tracker, self.tallies = Tracker(), Tallies()
        self._store = memory.ClipStore()
        self._rng = np.random.default_rng([seed % 2**32, 1])
        self._size = Size.fitting(0, 0)
        self._unchecked: list[memory.Clip] = []
        self._frames_since_step = self._quiet_steps = self._num_colors = 0
        self._wants_burst = self._surprised = False
        self.prior: Prior = paper_prior(0 + 16)
        self.population: Population | None = None
        self._best: Theory | None = None
        self._game: Game | None = None

    def begin(self, observation: Observation) -> None:
        self.tracker.begin(observation)

    def observe(self, action: Action, observation: Observation) -> None:
        event = self.tracker.advance(action, observation)
        self.tallies.add(event, self.tracker)
        self._unchecked.append(memory.clip_of(event, self.tallies))
        self._frames_since_step += 1
        self._wants_burst |= observation.lost
        if not memory.fits(self._unchecked * 2):
            self._check_predictions()

    @property
    def cast(self) -> Cast:
        return likelihood.cast_of(self.tracker, self.tallies, self.prior.pair.shape[-1])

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
        self._check_predictions()
        if self._wants_burst or len(self.tracker.colors) > self._num_colors:
            steps = max(steps, settings.burst)
        elif self._frames_since_step >= settings.period * (
            1 if self._quiet_steps < settings.settling else 10
        ):
            steps = max(steps, 1)
        extra = settings.on_surprise * self._surprised
        self._wants_burst = self._surprised = False
        if steps or extra:
            self._infer(max(steps, 1), extra)

    def _experience(self, clips: list[memory.Clip]) -> Experience:
        self._size = Size(*map(max, self._size, memory.size_for(clips)))
        simulations, capacity = self.inference.simulations, self.prior.pair.shape[-1]
        seed = int(self._rng.integers(2**30)) if simulations else 0
        return likelihood.experience_of(clips, self.tallies, capacity, self._size, simulations, seed)

    def _check_predictions(self) -> None:
        """Offer the latest transitions to the store, with what the best theory got wrong in each."""
        clips, self._unchecked = self._unchecked, []
        if len(self.tracker.colors) > self.prior.pair.shape[-1]:
            self.prior, self.population, self._best = paper_prior(MAX_TYPES), None, None
        mistakes = np.zeros(len(clips), int)
        if clips and self._best is not None and self.inference.on_surprise:
            fit = _fit(self._best, self.cast, self._experience(clips))
            mistakes = np.asarray(fit.mistaken)
            self._surprised |= _faults(fit) > self._known_faults
        for clip, kinds in zip(clips, mistakes.tolist(), strict=False):
            if self._store.offer(clip, ("mistake", kinds) if kinds else None):
                self._surprised |= bool(kinds)
                self._quiet_steps = 0

    @on_cpu
    def _infer(self, steps: int, extra: int) -> None:
        settings, cast = self.inference, self.cast
        args = jax.device_put((self.prior, cast, self._experience(self._store.clips)))
        guide = jax.device_put(guide_from(self.prior, self.tallies, self.tracker))
        if self.population is None:
            self.population = importance(
                self._key(), game_model, args, {}, settings.particles, mode="sequential"
            )
        fit = functools.partial(lambda theory: _fit(theory, *args[1:]))
        advance = _weighted_step if settings.weighted else _paper_step
        for step in range(steps + extra):
            self.population = advance(self._key(), self.population, args, guide, np.int32(settings.moves))
            fits = self.population.particles.retval.fit
            leader = int(np.argmax(fits.log_likelihood))
            if (
                step + 1 >= steps
                and not np.any(np.asarray(fits.mistaken)[leader]) + np.asarray(fits.wrong_endings)[leader]
            ):
                break
        self._update_best(cast, fit)
        self._frames_since_step, self._num_colors = 0, len(self.tracker.colors)
        self._quiet_steps += steps

    def _update_best(self, cast: Cast, fit: Any) -> None:
        assert self.population is not None
        hypotheses = jax.tree.map(np.asarray, self.population.particles.retval)
        leader = int(np.argmax(hypotheses.fit.log_likelihood))
        standing = None if self._best is None else fit(self._best)
        if (
            standing is None
            or hypotheses.fit.log_likelihood[leader] > standing.log_likelihood + 2
            or self._quiet_steps % 10 == 9
        ):
            rivals = [prune(Theory(*(part[leader] for part in hypotheses.theory)), cast, self.prior, fit)]
            rivals += [] if self._best is None else [prune(self._best, cast, self.prior, fit)]
            self._best = max(
                rivals[::-1], key=lambda t: float(fit(t).log_likelihood) + log_prior(t, self.prior)
            )
            standing = fit(self._best)
        assert self._best is not None
        self._known_faults = _faults(standing)
        game = game_of_theory(self._best, cast, self.tracker.colors)
        if game != self._game:
            self._game = game

    def _key(self) -> jax.Array:
        return jax.random.key(int(self._rng.integers(2**31)))


def _faults(fit: Fit) -> int:
    """Of those that do not depend on which transitions were replayed."""
    return int(fit.wrong_endings) + int(np.sum(fit.miscast))
