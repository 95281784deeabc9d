"""P(experience | theory): the stored transitions, spawn rates and lifetimes, and how episodes ended."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import xlogy

from ..engine import dice
from ..engine.rules import Kinds, Rules
from ..engine.world import PLAYING, Size
from ..syntax.game import MAX_TYPES, Class
from . import memory, space
from .meaning import Cast, outcome, rules_of_theory
from .reenactment import ALLOWANCE, Reenactment, reenact
from .space import Field, Theory
from .tallies import MAX_OUTCOMES, Tallies
from .tracker import Tracker

UNEXPLAINED = float(np.log(ALLOWANCE))
PERVERSE = float(np.log(0.01))
HOPELESS = 60.0  # a theory this far behind its rival in log likelihood would never be accepted in its place


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Experience:
    """Everything that the likelihood reads, as arrays of fixed size."""

    clips: memory.Clips
    chances: Any
    births_on_beat: Any
    unprompted_births: Any
    oldest: Any
    rested: Any
    most_spawned: Any
    outcomes: Any  # rows of: the kinds present, the time, the status, and whether the row is in use
    seed: Any
    rival: "Hypothesis | None"  # a theory scored on this same experience already; see `fit`
    size: Size = dataclasses.field(metadata={"static": True})
    simulations: int | None = dataclasses.field(metadata={"static": True})


def cast_of(tracker: Tracker, tallies: Tallies, capacity: int) -> Cast:
    slot = np.full(capacity, -1, np.int32)
    slot[tracker.resources] = range(len(tracker.resources))
    met = tallies.met[:capacity, [*range(capacity), MAX_TYPES]]
    return Cast(np.arange(capacity) < len(tracker.colors), tracker.controlled[:capacity].copy(), slot, met)


def experience_of(
    clips: Sequence[memory.Clip],
    tallies: Tallies,
    capacity: int,
    size: Size,
    simulations: int | None,
    seed: int,
) -> Experience:
    outcomes = np.zeros((MAX_OUTCOMES, 4), np.int32)
    for row, ((present, status, _), time) in zip(outcomes, tallies.outcomes.items(), strict=False):
        row[:] = present, time, status, 1
    return Experience(
        memory.as_arrays(clips),
        tallies.chances[:capacity].copy(),
        tallies.births_on_beat[:capacity, :capacity].copy(),
        tallies.unprompted_births[:capacity].copy(),
        tallies.oldest[:capacity].copy(),
        tallies.rested[:capacity].copy(),
        tallies.most_spawned[:capacity].copy(),
        outcomes,
        np.int32(seed),
        None,
        size,
        simulations,
    )


class Fit(NamedTuple):
    """How well a theory explains experience, and where to look for its faults."""

    log_likelihood: Any
    scores: Any  # these four are a `Reenactment`
    mistaken: Any
    suspects: Any
    fired: Any
    miscast: Any  # for each colour, whether the tallies contradict its class or numbers
    wrong_endings: Any


class Hypothesis(NamedTuple):
    theory: Theory
    fit: Fit


def fit(theory: Theory, cast: Cast, experience: Experience) -> Fit:
    """A rival saves work: its replay is reused if the rules are the same, and a hopeless theory scores -inf."""
    rules = rules_of_theory(theory, cast)
    kinds = Kinds(*(column[: len(cast.seen)] for column in rules.kinds))
    faults = _contradictions(kinds, cast, experience)
    rest = jnp.zeros(())
    if not experience.simulations:
        spawning, orphans = _spawning(theory, kinds, experience)
        faults += orphans
        rest = spawning + PERVERSE * _perverse_goals(theory, kinds).sum()
    present, time, status, used = experience.outcomes.T
    wrong_endings = (used * (outcome(theory, cast, present, time) != jnp.maximum(status, PLAYING))).sum()
    rest += UNEXPLAINED * (faults.sum() + wrong_endings)
    replayed = _replay(rules, cast, experience, rest)
    return Fit(replayed.scores.sum() + rest, *replayed, faults > 0, wrong_endings)


def _replay(rules: Rules, cast: Cast, experience: Experience, rest: jax.Array) -> Reenactment:
    clips, settings = experience.clips, (experience.size, experience.simulations, experience.seed)
    if experience.rival is None:
        return reenact(rules, clips, *settings, jnp.zeros(memory.MAX_CLIPS), jnp.float32(np.inf))
    rival, known = experience.rival
    # Spawn rates are scored apart, so in closed form the replay depends only on whether a birth is certain.
    ours, theirs = (
        r
        if experience.simulations
        else r._replace(kinds=r.kinds._replace(threshold=r.kinds.threshold >> dice.BITS))
        for r in (rules, rules_of_theory(rival, cast))
    )
    same = jnp.array(jax.tree.leaves(jax.tree.map(jnp.array_equal, ours, theirs))).all()
    par = jnp.where(known.mistaken == 0, known.scores, 0)  # where the rival failed, all might be made good
    lead = HOPELESS + rest + par.sum() - known.log_likelihood
    fresh = reenact(rules, clips._replace(count=clips.count * ~same), *settings, par, lead)
    return jax.tree.map(lambda old, new: jnp.where(same, old, new), Reenactment(*known[1:5]), fresh)


def _contradictions(kinds: Kinds, cast: Cast, experience: Experience) -> jax.Array:
    """Sprites that outlived their lifetime or last child, movers that never set off, and held non-resources."""
    spawns = (kinds.cls == Class.SpawnPoint) | (kinds.cls == Class.Bomber)
    moves = (kinds.cls >= Class.Missile) & (kinds.cls <= Class.Chaser)
    return (
        ((kinds.cls == Class.Flicker) & (experience.oldest >= kinds.limit))
        | (moves & (experience.rested > kinds.cooldown))
        | (spawns & (experience.most_spawned >= kinds.total))
        | ((cast.slot >= 0) & (kinds.cls != Class.ResourcePack))
    ).astype(jnp.float32)


def _perverse_goals(theory: Theory, kinds: Kinds) -> jax.Array:
    """Colours that must run out to win, though that helps to lose, or they are the player's own shots.

    People are seldom set such games. The prior, which draws each entry by itself, cannot say so.
    """
    is_shot = ((kinds.cls > Class.MovingAvatar) & (kinds.stype == np.arange(len(kinds.cls))[:, None])).any(1)
    return (theory.colors[:, Field.WIN] > 0) & ((theory.colors[:, Field.LOSS] > 0) | is_shot)


def _spawning(theory: Theory, kinds: Kinds, experience: Experience) -> tuple[jax.Array, jax.Array]:
    """The binomial term of every spawner, and for each colour the births that no spawner accounts for."""
    each, cooldown = jnp.arange(len(kinds.cls)), theory.colors[:, Field.COOLDOWN]
    spawns = (kinds.cls == Class.SpawnPoint) | (kinds.cls == Class.Bomber)
    births = spawns * experience.births_on_beat[each, kinds.stype, cooldown]
    misses = spawns * experience.chances[each, cooldown] - births
    rate = jnp.asarray(space.RATES, jnp.float32)[theory.colors[:, Field.RATE]]
    # A singleton's births are dropped while one lives, which the tallies cannot tell from a miss.
    misses = jnp.where((rate == 1) & (kinds.singleton[kinds.stype] == 1), 0, misses)
    accounted = (births[:, None] * (kinds.stype[:, None] == each)).sum(0)
    binomial = xlogy(births, rate) + misses * jnp.log(jnp.maximum(1 - rate, ALLOWANCE))
    return binomial.sum(), jnp.maximum(experience.unprompted_births - accounted, 0)


class Play(dist.Distribution):
    """The distribution of experience under a theory. It can only be observed; it then holds the `fit`."""

    def __init__(self, theory: Theory, cast: Cast) -> None:
        super().__init__()
        self.theory, self.cast = theory, cast

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        self.fit = fit(self.theory, self.cast, value)
        return self.fit.log_likelihood
