"""Beliefs about a game's rules, kept up to date by SMC as observations arrive."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import jax
import numpy as np

from ppl import GenerativeFunction
from ppl.errors import InputError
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
from .edits import Aim, Focus, aim_at
from .focus import everywhere, faults_of
from .guide import guide_from, with_advice, with_theory
from .likelihood import Fit, fit
from .model import Evidence, game_model
from .own_prior import given_best_particle, mean_tables
from .prior import Prior
from .space import KnownColors, Theory, plainest, space_of
from .speech import Speaker, Speech
from .steps import paper_step, sweeping, weighted_step
from .sweep import Target
from .witness import Witness

FIRST_CAPACITY = 16
CHECK_PERIOD = 10  # frames after which the best theory is checked, though nothing new has happened
DRAWS = 8  # from each particle, for a report of beliefs
DRAW_MOVES = 12  # between two of those, for each colour and pair
_RANGES = {"particles": (2, 2000), "moves": (1, 10_000), "period": (1, 10**6), "burst": (1, 1000)}
_RANGES |= {"simulations": (0, 10_000), "climbs": (0, 1000)}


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

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if not isinstance(value := getattr(self, name), int) or not least <= value <= most:
                raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
        if not isinstance(self.patience, int | float) or not 1 <= self.patience <= 100:
            raise InputError(f"patience must be from 1 to 100, not {self.patience!r}")


PAPER_INFERENCE = Inference(moves=1, burst=20, weighted=False, simulations=20, patience=1, climbs=0)


class AdviceSource(Protocol):
    """Where advice comes from."""

    def assertions(self, theorist: "Theorist") -> tuple[list[Assertion], list[Assertion]]:
        """Those to score theories by, and those to propose from."""

    @property
    def speaker(self) -> Speaker | None:
        """A likelihood too slow for every edit. The assertions stand in for it, and it accepts or refuses the lot."""


class Theorist:
    """Sees only observations and actions. Call `begin` for each episode, `observe` each frame, and `think`.

    It is told the game's dialect, which says how frames work and nothing of this game's rules. Given another's
    `witness`, it need only `think`.
    """

    def __init__(
        self,
        seed: int = 0,
        inference: Inference | None = None,
        advice: AdviceSource | None = None,
        dialect: str = COLAS.name,
        prior: Prior | GenerativeFunction | None = None,
        witness: Witness | None = None,
    ) -> None:
        self.inference, self.advice, self.prior = inference or Inference(), advice, prior or Prior()
        self.space = space_of(vocabulary := vocabulary_of(dialect))
        self.witness = witness or Witness(vocabulary)
        self.tracker, self.tallies = self.witness.tracker, self.witness.tallies
        self.seed, self._rng = seed % 2**32, np.random.default_rng([seed % 2**32, 1])
        self.evidence: list[Assertion] = []
        self._suggestions: list[Assertion] = []
        self._start(FIRST_CAPACITY)
        self._game: Game | None = None
        self._period = float(self.inference.period)
        self._stepped_at = self._checked_at = self._num_colors = self._faults = self._begun = self._ended = 0
        self._pause = CHECK_PERIOD  # frames between turns of pondering
        self._revision, self._stuck = -1, False

    @on_cpu
    def _start(self, capacity: int) -> None:
        self.capacity = capacity  # the number of colours that a theory has room for
        if isinstance(self.prior, Prior):
            self.tables = self.prior.tables(self.space, capacity)
        else:
            self.tables = mean_tables(self.prior, self.witness.known(capacity))
        self.population: Population | None = None
        # The most probable theory found, and the same less whatever rests on advice alone.
        self.best = self.shown = plainest(capacity)

    def begin(self, observation: Observation, level: int | None = None) -> None:
        """Unless it is given, the level is the next after a win, and otherwise the same."""
        self.witness.begin(observation, level)
        self._pause = max(self._pause // 4, CHECK_PERIOD)

    def observe(self, action: Action, observation: Observation) -> None:
        self.witness.observe(action, observation)

    @property
    def known(self) -> KnownColors:
        known = self.witness.known(self.capacity)
        return replace(known, met=known.met | mentioned_pairs(self.evidence, known.met.shape))

    @property
    def target(self) -> Target:
        """The posterior as it stands, for the native chain."""
        experience = self.witness.experience(self.inference.simulations)
        return Target(self.tables, self.known, experience, packed(self.evidence, self.tables, self.capacity))

    def arguments(self, target: Target) -> tuple[Any, Evidence]:
        """Of `game_model`. They are a copy, since the witness goes on writing."""
        tables, *evidence = jax.device_put(jax.tree.map(np.array, target))
        speaker = self.advice and self.advice.speaker
        evidence.append(Speech.of(speaker, self.tracker.colors, self.witness.level) if speaker else None)
        return tables if isinstance(self.prior, Prior) else self.prior, Evidence(*evidence)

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

    def caught_up(self) -> "Theorist":
        """A copy that has thought about the latest frame. This one goes on as if nobody had asked."""
        other = copy.copy(self)
        other._rng, other.advice = copy.deepcopy(self._rng), copy.copy(self.advice)
        other.think()
        return other

    def think(self, steps: int = 0) -> None:
        """Run the inference steps that the schedule calls for, and at least `steps`."""
        settings, witness = self.inference, self.witness
        if len(self.tracker.colors) > self.capacity:  # rare, so simply start again from the experience
            self._start(MAX_TYPES)
        begun, ended = witness.begun > self._begun, witness.ended > self._ended
        since = witness.frames - self._stepped_at
        steps = max(steps, settings.burst * (ended or not self.is_current), since >= self._period)
        is_news = begun or self._revision != witness.revision
        if not steps and not is_news and witness.frames - self._checked_at < CHECK_PERIOD:
            return
        standing = fit(self.shown, self.known, witness.experience(settings.simulations))
        surprised = standing.faults > self._faults and settings.climbs > 0
        if steps or surprised:
            self._infer(max(steps, since >= CHECK_PERIOD), standing, surprised or ended, ended)
            self._period = settings.period if surprised or ended else self._period * settings.patience
        else:
            self._faults = standing.faults
        if (steps or surprised or begun) and (game := self.game_of(self.shown)) != self._game:
            self._game = game
        self._revision, self._checked_at = witness.revision, witness.frames
        self._begun, self._ended = witness.begun, witness.ended

    def ponder(self) -> None:
        """With nothing better to do, work on what the best theory cannot explain: less often, the less it helps."""
        if self._faults and self.witness.frames > self._stepped_at + self._pause:
            faults, self._stuck = self._faults, True
            self.think(1)
            self._pause, self._stuck = self._pause * (1 if self._faults < faults else 2), False

    def listen(self) -> None:
        """Read the advice in the light of the colours seen so far."""
        if self.advice:
            self.evidence, self._suggestions = self.advice.assertions(self)

    @on_cpu
    def _infer(self, steps: int, standing: Fit, urgent: bool, ended: bool) -> None:
        self.listen()
        settings, target = self.inference, self.target
        guide, climbed, added = self._guide(), target, None
        if isinstance(self.prior, GenerativeFunction):
            self.population = self.population or self._first_particles(self.arguments(target))
            tables, added = given_best_particle(self.prior, self.population, target.known)
            climbed = target._replace(prior=tables)
        climber = Climber(self._rng, climbed, guide, self.witness, added)
        best = climber.mend(
            self.best, settings.climbs if urgent or not self.is_current else min(settings.climbs, 1)
        )
        aim = self._aim(with_theory(guide, best) if settings.weighted else guide, target, standing)
        rivals = self._step(target, aim, steps, ended) if steps else []
        tolerated = 0 if ended or self._stuck else self._faults
        if settings.climbs and fit(best, target.known, target.experience).faults > tolerated:
            rivals.append(climber.rethink(best))
        candidates = [climber.tidy(theory) for theory in (best, *rivals)]
        scores = np.array([climber.score(theory) for theory in candidates])
        scores += self._speaker_correction(candidates, target)
        best = candidates[np.argmax(scores + 1e-3 * (np.arange(len(scores)) == 0))]
        self.best = climber.as_written(climber.reconsider(best, min(settings.climbs, 1 + 3 * (steps > 1))))
        self.shown = climber.without_advice(self.best)
        self._faults = fit(self.shown, target.known, target.experience).faults

    def _first_particles(self, args: Any) -> Population:
        return importance(key_from(self._rng), game_model, args, {}, self.inference.particles)

    def _step(self, target: Target, aim: Aim, steps: int, ended: bool) -> list[Theory]:
        """Move the particles on. Returns the one that fits best, and at the end of an episode two more."""
        settings, moves = self.inference, self.inference.moves * len(self.tracker.colors)
        args, aim = self.arguments(target), jax.device_put(aim)
        self.population = self.population or self._first_particles(args)
        if settings.weighted:
            self.population = weighted_step(key_from(self._rng), self.population, args, aim, steps * moves)
        for _ in range(steps * (not settings.weighted)):
            self.population = paper_step(key_from(self._rng), self.population, args, aim, moves)
        self._stepped_at, self._num_colors = self.witness.frames, len(self.tracker.colors)
        weights, theories = particles_of(self.population)
        fits = np.asarray(self.population.particles.sites["seen/experience"].logp)
        others = self._rng.choice(len(weights), 2 * ended, p=weights / weights.sum())
        return [theories[n] for n in (fits.argmax(), *others)]

    def _guide(self) -> Theory:
        guide = guide_from(self.space, self.tables, self.capacity, self.witness)
        return with_advice(guide, self.tables, self._suggestions)

    def aim(self, target: Target, standing: Fit | None = None, focus: Focus | None = None) -> Aim:
        """For moves in a focus, or else anywhere and most where `standing` has faults. The best theory guides them."""
        guide = with_theory(self._guide(), self.best)
        return aim_at(guide, target.known, (1.0, focus)) if focus else self._aim(guide, target, standing)

    def _aim(self, guide: Theory, target: Target, standing: Fit | None = None) -> Aim:
        foci = [(1.0, everywhere(self.witness, self.capacity))]
        if standing and standing.faults:  # the particles were most likely surprised in the same way
            foci.append((1.5, faults_of(standing, target.experience.scenes, self.capacity)))
        return aim_at(guide, target.known, *foci)

    @on_cpu
    def draw(self, rounds: int = DRAWS) -> tuple[np.ndarray, list[Theory]]:
        """Weights and theories from the posterior given all that has been seen. The theorist is left as it was.

        Each particle runs on as a chain, since after resampling they share whatever one ancestor drew.
        """
        assert self.population is not None
        if not self.inference.weighted:
            return particles_of(self.population)
        target, rng = self.target, np.random.default_rng([self.seed, 5, self.witness.frames])
        args, aim = self.arguments(target), jax.device_put(self.aim(target))
        moves = DRAW_MOVES * (int(target.known.met.sum()) + len(self.tracker.colors))
        population = weighted_step(key_from(rng), self.population, args, aim, 2 * moves)
        theories = []
        for _ in range(rounds):
            population = rejuvenate(key_from(rng), population, sweeping(aim, moves, prior=self.prior))
            theories += particles_of(population)[1]
        return np.full(len(theories), 1 / len(theories)), theories

    def _speaker_correction(self, theories: Sequence[Theory], target: Target) -> np.ndarray:
        """The log likelihood of the messages, less that of the assertions that stand in for them."""
        if not (speaker := self.advice and self.advice.speaker):
            return np.zeros(len(theories))
        prompts = [
            [speaker.prompt(text, game) for text in speaker.messages] for game in map(self.game_of, theories)
        ]
        scores = speaker.lm.score(prompts, speaker.messages).sum(1)
        return scores - [judge(theory, target.told).log_likelihood for theory in theories]


def key_from(rng: np.random.Generator) -> jax.Array:
    words: Any = rng.integers(2**32, size=2, dtype=np.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def particles_of(population: Population) -> tuple[np.ndarray, list[Theory]]:
    stacked = map(np.asarray, population.particles.retval.theory)
    return np.exp(np.asarray(population.log_weights, float)), list(map(Theory, *stacked))
