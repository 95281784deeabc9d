"""Fitting the agent's `Policy` to people's keys, by NUTS on a hierarchical model."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import factor, gen, sample
from ppl.errors import InputError
from ppl.inference import SamplerWarning, run_nuts

from ..agent.policy import Policy, key_odds
from ..native.scalar import on_cpu
from ..rules.grid import Action
from .recordings import Recording

PARAMETERS = "temperature", "lapse", "exploration", "advice"
# The prior, on the scale of a logarithm or a logit.
CENTRES, WIDTHS = np.array([-1.2, -1.8, -0.7, 0.0], np.float32), np.array([1.1, 1.7, 1.2, 1.7], np.float32)
_IS_SHARE = np.array([False, True, False, True])
VARIANTS = {
    "full": (1, 1, 1, 1),
    "no advice": (1, 1, 1, 0),
    "no exploration": (1, 1, 0, 1),
    "neither": (1, 1, 0, 0),
}
REPLAYS = 3  # a player's own inference had its luck, so the likelihood averages over several learners'
BLOCK = 20  # decisions that are held out together
THOROUGH = {"num_chains": 2, "num_warmup": 400, "num_draws": 600, "target_acceptance": 0.95}
BRIEF = {"num_chains": 1, "num_warmup": 150, "num_draws": 150}  # a mean prediction needs few draws


class Choices(NamedTuple):
    """One player's decisions. They take most of the time to work out, and do not depend on what is fitted."""

    worths: np.ndarray  # [decision, replay, unadvised or advised, winning or exploring, key]
    keys: np.ndarray


class Estimate(NamedTuple):
    """The posterior median, and a 90% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class PlayerFit:
    """A weight is None if no decision depended on it."""

    player: str
    decisions: int
    temperature: Estimate
    lapse: Estimate
    exploration: Estimate | None
    advice: Estimate | None
    log_likelihood: float  # at the medians
    chance_log_likelihood: float

    @property
    def policy(self) -> Policy:
        return Policy(**{name: own.value for name in PARAMETERS if (own := getattr(self, name))})


class Comparison(NamedTuple):
    variant: str
    held_out: float  # the log likelihood of decisions that were not fitted
    difference: float  # from the best variant's
    standard_error: float  # of that


@dataclass(frozen=True)
class Fit:
    group: PlayerFit  # the typical player, with the sums of the likelihoods
    players: tuple[PlayerFit, ...]
    variants: tuple[Comparison, ...]
    preferred: str | None  # the simplest variant within two standard errors of the best
    problems: tuple[str, ...]  # the sampler's


class _Rows(NamedTuple):
    """Decisions of one player that offered the same worths share a row. Rows are the last axis, for vector code."""

    players: Any
    worths: Any  # [unadvised or advised, winning or exploring, key, replay, row]
    counts: Any  # [key, row]


def _natural(raw: Any, used: Any) -> Any:
    raw = jnp.clip(raw, -15, 15)  # warm-up leaps far, and an overflow would send NUTS to forward mode
    return jnp.where(_IS_SHARE, jax.nn.sigmoid(raw), jnp.exp(raw)) * used


def _odds(worths: Any, parameters: Any, xp: Any) -> Any:
    temperature, lapse, exploration, advice = parameters.T
    return key_odds(worths, temperature, lapse, exploration, advice, xp).mean(1)


@gen
def players_model(rows: _Rows, num_players: int, used: Any) -> tuple[jax.Array, jax.Array]:
    """Returns the typical player's parameters, and each player's. A variant has 0 in `used` for a weight it lacks."""
    centres = sample("centres", dist.Normal(CENTRES, WIDTHS))
    raw = centres[None]
    if num_players > 1:
        spreads = sample("spreads", dist.LogNormal(np.log(WIDTHS / 2), 0.5))
        # A weight that no key depends on is cut loose from the group, or it would make a funnel.
        around = dist.Normal(centres * used, spreads**used)
        raw = sample("players", around.expand((num_players, len(PARAMETERS))))
    own = _natural(raw, used)
    factor("keys", (rows.counts * jnp.log(_odds(rows.worths, own[rows.players], jnp) + 1e-30)).sum())
    return _natural(centres, used), own


def choices_in(recording: Recording, seed: int = 0, replays: int = REPLAYS, **settings: Any) -> Choices:
    if not isinstance(replays, int) or not 1 <= replays <= 100:
        raise InputError(f"replays must be from 1 to 100, not {replays!r}")
    keys = [
        episode.actions[frame - 1]
        for number, episode in enumerate(recording.episodes)
        for frame in sorted(recording.decisions(number))
    ]
    learners = (recording.learner(seed * replays + number, **settings) for number in range(replays))
    worths = [[own for _, _, own in recording.replay(learner) if own is not None] for learner in learners]
    return Choices(
        np.reshape(worths, (replays, len(keys), 2, 2, len(Action))).swapaxes(0, 1), np.array(keys, int)
    )


def fit_players(
    recordings: Sequence[Recording],
    seed: int = 0,
    compare: bool = True,
    on_recording: Callable[[Recording], None] = lambda recording: None,
    replays: int = REPLAYS,
    **settings: Any,
) -> Fit:
    """Recordings with the same `player` share parameters. `settings` are those of `Learner`, such as `prior`."""
    by_player: dict[str, list[Choices]] = {}
    for recording in recordings:
        on_recording(recording)
        by_player.setdefault(recording.player, []).append(choices_in(recording, seed, replays, **settings))
    joined = {name: Choices(*map(np.concatenate, zip(*own, strict=True))) for name, own in by_player.items()}
    return fit_choices(joined, seed, compare)


@on_cpu
def fit_choices(by_player: dict[str, Choices], seed: int = 0, compare: bool = True) -> Fit:
    if not any(len(own.keys) for own in by_player.values()):
        raise InputError("there are no decisions to fit: no episode goes past its first frame")
    data = _Data(list(by_player.values()))
    typical, own, problems = data.posterior(
        seed, np.ones(len(data.keys), bool), _matter(data.worths), THOROUGH
    )
    log_odds = data.log_odds(np.median(own, 0)[None])

    def summary(name: str, draws: np.ndarray, mine: np.ndarray) -> PlayerFit:
        worths, count = data.worths[..., data.rows[mine]], int(mine.sum())
        estimates: Any = [
            Estimate(*np.quantile(column, (0.5, 0.05, 0.95)).tolist()) if flag else None
            for column, flag in zip(draws.T, _matter(worths), strict=True)
        ]
        return PlayerFit(
            name, count, *estimates, float(log_odds[mine].sum()), -count * float(np.log(len(Action)))
        )  # type: ignore[call-arg]

    group = summary("", typical, np.ones(len(data.keys), bool))
    players = [summary(name, own[:, n], data.players[data.rows] == n) for n, name in enumerate(by_player)]
    variants = _compare(data, seed) if compare else ()
    return Fit(group, tuple(players), variants, _preferred(variants), problems)


@on_cpu
def preferred_variant(by_player: dict[str, Choices], seed: int = 0) -> str | None:
    return _preferred(_compare(_Data(list(by_player.values())), seed))


def _preferred(variants: tuple[Comparison, ...]) -> str | None:
    close = [own for own in variants if -own.difference <= 2 * own.standard_error]
    return min(close, key=lambda own: (sum(VARIANTS[own.variant]), -own.held_out)).variant if close else None


def _matter(worths: np.ndarray) -> tuple[bool, ...]:
    """For each parameter, whether any of these decisions depends on it."""
    return True, True, bool(worths[:, 1].any()), bool((worths[0] != worths[1]).any())


def _compare(data: "_Data", seed: int) -> tuple[Comparison, ...]:
    """Every other block of each player's decisions is predicted from the rest, and then the other way round."""
    names = [name for name, used in VARIANTS.items() if all(np.logical_or(used, _matter(data.worths)))]
    if len(names) < 2 or not data.blocks.max():
        return ()
    scores = np.zeros((len(names), data.blocks.max() + 1))
    for number, name in enumerate(names):
        for held in (data.blocks % 2 == 0, data.blocks % 2 == 1):
            log_odds = data.log_odds(data.posterior(seed, ~held, VARIANTS[name], BRIEF)[1][::2])
            np.add.at(scores[number], data.blocks[held], log_odds[held])
    gaps = scores - scores[scores.sum(1).argmax()]
    return tuple(
        Comparison(name, float(own.sum()), float(gap.sum()), float(np.sqrt(len(gap) * gap.var(ddof=1))))
        for name, own, gap in zip(names, scores, gaps, strict=True)
    )


class _Data:
    def __init__(self, choices: list[Choices]) -> None:
        worths, keys = (np.concatenate(column) for column in zip(*choices, strict=True))
        sizes = [len(own.keys) for own in choices]
        # Which key has which worths makes no difference, so they are sorted, and more decisions are alike.
        order = np.lexsort(np.moveaxis(worths.reshape(len(keys), -1, len(Action)), 1, 0))
        worths = np.take_along_axis(worths, order[:, None, None, None], -1)
        table = np.column_stack([np.repeat(range(len(sizes)), sizes), worths.reshape(len(keys), -1)])
        distinct, self.rows = np.unique(table, axis=0, return_inverse=True)
        distinct = np.pad(distinct, ((0, -len(distinct) % 64), (0, 0)))
        self.players = distinct[:, 0].astype(np.int32)
        self.worths = np.ascontiguousarray(
            distinct[:, 1:].reshape(-1, *worths.shape[1:]).transpose(2, 3, 4, 1, 0)
        )
        self.keys, self.num_players = (order == keys[:, None]).argmax(1), len(sizes)
        self.blocks = np.cumsum(np.concatenate([np.arange(size) % BLOCK == 0 for size in sizes])) - 1

    def posterior(
        self, seed: int, fitted: np.ndarray, used: tuple[int, ...], effort: dict[str, Any]
    ) -> tuple[Any, Any, tuple[str, ...]]:
        """Draws of the typical player's parameters and of each player's, and the sampler's problems."""
        counts = np.zeros((len(Action), len(self.players)), np.float32)
        np.add.at(counts, (self.keys[fitted], self.rows[fitted]), 1)
        args = (
            _Rows(self.players, self.worths.astype(np.float32), counts),
            self.num_players,
            np.array(used, np.float32),
        )
        with warnings.catch_warnings(action="ignore", category=SamplerWarning):
            chains = run_nuts(
                jax.random.key(seed),
                players_model,
                args,
                **effort,
                max_tree_depth=7,
            )
        centres = np.reshape(chains["centres"], (-1, 1, len(PARAMETERS)))
        raw = np.concatenate(chains["players"]) if self.num_players > 1 else centres
        typical, own = (np.asarray(_natural(values, args[2]), float) for values in (centres[:, 0], raw))
        return typical, own, tuple(chains.problems)

    def log_odds(self, draws: np.ndarray) -> np.ndarray:
        """Of each key that was pressed, averaged over draws of the players' parameters."""
        odds: Any = sum(_odds(self.worths, own[self.players], np) for own in draws) / len(draws)
        return np.log(odds[self.keys, self.rows])
