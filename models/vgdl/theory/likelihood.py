"""P(experience | theory): the stored transitions, spawn rates and lifetimes, and how episodes ended."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import xlogy

from ..engine.rules import Kinds
from ..engine.world import PLAYING, Size
from ..syntax.game import MAX_TYPES, Class
from . import memory, space
from .meaning import Cast, outcome, rules_of_theory
from .reenactment import ALLOWANCE, reenact
from .space import Field, Theory
from .tallies import MAX_OUTCOMES, Tallies
from .tracker import Tracker

UNEXPLAINED = float(np.log(ALLOWANCE))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Experience:
    """Everything that the likelihood reads, as arrays of fixed size."""

    clips: memory.Clips
    chances: Any
    births_on_beat: Any
    unprompted_births: Any
    oldest: Any
    most_spawned: Any
    outcomes: Any  # rows of: the kinds present, the time, the status, and whether the row is in use
    seed: Any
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
        tallies.most_spawned[:capacity].copy(),
        outcomes,
        np.int32(seed),
        size,
        simulations,
    )


class Fit(NamedTuple):
    """How well a theory explains experience, and where to look for its faults."""

    log_likelihood: Any
    mistaken: Any  # see `Reenactment`
    suspects: Any
    fired: Any
    miscast: Any  # for each colour, whether the tallies contradict its class or numbers
    wrong_endings: Any


def fit(theory: Theory, cast: Cast, experience: Experience) -> Fit:
    rules = rules_of_theory(theory, cast)
    kinds = Kinds(*(column[: len(cast.seen)] for column in rules.kinds))
    replayed = reenact(rules, experience.clips, experience.size, experience.simulations, experience.seed)
    faults = _contradictions(kinds, cast, experience)
    spawning = jnp.zeros(())
    if not experience.simulations:
        spawning, orphans = _spawning(theory, kinds, experience)
        faults += orphans
    present, time, status, used = experience.outcomes.T
    wrong_endings = (used * (outcome(theory, cast, present, time) != jnp.maximum(status, PLAYING))).sum()
    total = replayed.log_likelihood + spawning + UNEXPLAINED * (faults.sum() + wrong_endings)
    return Fit(total, replayed.mistaken, replayed.suspects, replayed.fired, faults > 0, wrong_endings)


def _contradictions(kinds: Kinds, cast: Cast, experience: Experience) -> jax.Array:
    """Sprites that outlived their lifetime or their last child, and things held that are no resource."""
    spawns = (kinds.cls == Class.SpawnPoint) | (kinds.cls == Class.Bomber)
    return (
        ((kinds.cls == Class.Flicker) & (experience.oldest >= kinds.limit))
        | (spawns & (experience.most_spawned >= kinds.total))
        | ((cast.slot >= 0) & (kinds.cls != Class.ResourcePack))
    ).astype(jnp.float32)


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
