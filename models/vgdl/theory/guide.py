"""What experience suggests for each entry of a theory. It only steers proposals, so it may be rough."""

from collections.abc import Sequence

import numpy as np

from ..engine.world import LOST, PLAYING, WON
from ..syntax.game import MAX_TYPES, Class, Effect
from .space import COOLDOWNS, RATES, Field, Part, Prior, Theory
from .tallies import Tallies, kinds_in
from .testimony import Assertion, prior_row
from .tracker import Tracker

UNGUIDED = 0.2  # the prior's share in every proposal, which keeps each move reversible


def _mix(prior: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weights = weights * (prior > 0)
    total = weights.sum(-1, keepdims=True)
    guided = np.where(total > 0, weights / np.maximum(total, 1e-30), prior)
    return (UNGUIDED * prior + (1 - UNGUIDED) * guided).astype(np.float32)


def guide_from(prior: Prior, tallies: Tallies, tracker: Tracker) -> Theory:
    """For each entry, the probabilities with which to propose its values."""
    capacity = prior.pair.shape[-1]
    colors = tallies.votes.copy()
    for kind in range(len(tracker.colors)):
        _suggest_class(colors[kind], kind, tallies, tracker)
        _suggest_spawning(colors[kind], kind, tallies)
    _suggest_endings(colors, tallies)
    rules = _suggest_rules(tallies, tracker)[:capacity, [*range(capacity), MAX_TYPES], ..., :capacity]
    return Theory(
        _mix(prior.color, colors[:capacity]), _mix(prior.pair, rules), _mix(prior.clock, tallies.clock_votes)
    )


def with_advice(guide: Theory, prior: Prior, assertions: Sequence[Assertion]) -> Theory:
    """Entries that a claim speaks of are proposed half from the claims, and half from experience."""
    suggested: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}
    for _, pattern, confidence in assertions:
        for entry in pattern[0]:
            row = prior_row(prior, entry) * np.isin(np.arange(prior[entry.table].shape[-1]), entry.values)
            suggested[entry[:2]] = suggested.get(entry[:2], 0) + confidence * row / row.sum()
    for (table, place), weights in suggested.items():
        guide[table][place] = (guide[table][place] + weights / weights.sum()) / 2
    return guide


def _suggest_class(weights: np.ndarray, kind: int, tallies: Tallies, tracker: Tracker) -> None:
    classes, moves = weights[Field.CLASS], tallies.own_moves[kind]
    breeds = tallies.births_on_beat[kind, :, 0].any()
    if moves and not tracker.controlled[kind]:
        classes[Class.Passive] = tallies.effect_votes[kind, :, Effect.bounceForward].any()
        straight = (tallies.straight_moves[kind] + 0.5) / (moves + 1)
        share = (tallies.approaches[kind] + 0.5) / (tallies.pursuits[kind] + 1)
        chases, flees = (np.where(tallies.pursuits[kind] > 0, side, 0) ** 12 for side in (share, 1 - share))
        chases[kind] = flees[kind] = 0
        classes[[Class.Missile, Class.Bomber]] = straight**2, straight**2 * breeds
        classes[[Class.RandomNPC, Class.Chaser]] = 1.1 - straight, 0.5
        weights[Field.STYPE, :MAX_TYPES] = (chases + flees) / (chases + flees + 1e-20).sum()
        weights[Field.FLEEING, :2] = chases.sum(), flees.sum()
        weights[Field.COOLDOWN] = np.abs(COOLDOWNS - tallies.shortest_wait[kind]) == 0
        weights[Field.COOLDOWN] += 0.1 * (tallies.shortest_wait[kind] % COOLDOWNS == 0)
    else:
        classes[[Class.Immovable, Class.SpawnPoint, Class.Portal]] = (
            1,
            3 * breeds,
            2 * tallies.is_portal[kind],
        )
        classes[Class.ResourcePack] = 10 * (kind in tracker.resources)
        classes[Class.Flicker] = 2 * (tallies.deaths[kind] > 0 and tallies.oldest[kind] < 100)
        classes[Class.Passive] = weights[Field.SPEED].any()
        weights[Field.COOLDOWN, 0] = weights[Field.SPEED].any()
    # A field with nothing to go on is left to the prior. A guess would only make moves hard to reverse.
    weights[Field.LIMIT] *= classes[Class.Flicker] > 0
    if kind in tracker.resources:  # the cap is the most that was held, or more
        weights[Field.LIMIT] = 0
        weights[Field.LIMIT, [0, tallies.most_held[kind]]] = 1
    if tracker.is_shot[kind] or tallies.unprompted_births[kind]:
        weights[Field.SINGLETON, :2] = 1, tallies.most_at_once[kind] <= 1
    weights[Field.TOTAL, 0] = breeds
    weights[Field.TOTAL, 1 : tallies.most_spawned[kind] + 1] = 0


def _suggest_spawning(weights: np.ndarray, kind: int, tallies: Tallies) -> None:
    births = tallies.births_on_beat[kind]
    child = births[:, 0].argmax()
    if not births[child, 0]:
        return
    weights[Field.STYPE, child] += 2 * max(1, weights[Field.STYPE].sum())
    # The joint likelihood of cooldown and rate, among cooldowns that account for nearly every birth.
    hits, misses = births[child, :, None], tallies.chances[kind, :, None] - births[child, :, None]
    log_fit = hits * np.log(RATES) + misses * np.log(np.maximum(1 - RATES, 1e-6)) - 10 * (hits[0] - hits)
    fit = np.exp(log_fit - log_fit.max()) * (np.diff(RATES, prepend=0) != 0)
    weights[Field.RATE] = fit.sum(0)
    weights[Field.COOLDOWN] += fit.sum(1) / fit.sum() * (0.3 if tallies.own_moves[kind] else 5)


def _suggest_endings(weights: np.ndarray, tallies: Tallies) -> None:
    present, status = np.array([outcome[:2] for outcome in tallies.outcomes], np.int64).reshape(-1, 2).T
    for field, end in ((Field.WIN, WON), (Field.LOSS, LOST)):
        just_gone = np.minimum(weights[:, field, 1], 1)
        ended = present[(status == end) & (present & 1 == 1)]  # the avatar's death needs no other cause
        absent = np.flatnonzero(~kinds_in(np.bitwise_or.reduce(ended)) & (len(ended) > 0))
        # Of the colours that were absent at every such end, keep those needed to rule out the frames that went on.
        group = sum(1 << kind for kind in absent.tolist())
        false_alarms = np.count_nonzero(present[status == PLAYING] & group == 0)
        for kind in sorted(absent.tolist(), key=just_gone.__getitem__):
            smaller = group & ~(1 << kind)
            if smaller and np.count_nonzero(present[status == PLAYING] & smaller == 0) == false_alarms:
                group = smaller
        jointly = (
            just_gone / 2
            + 8 * (group >> np.arange(MAX_TYPES) & 1)
            + 0.2 * np.isin(np.arange(MAX_TYPES), absent)
        )
        weights[:, field, :3] = np.stack([jointly > 0, jointly, just_gone / 2], 1)


def _suggest_rules(tallies: Tallies, tracker: Tracker) -> np.ndarray:
    weights = np.zeros((MAX_TYPES, MAX_TYPES + 1, len(Part), MAX_TYPES))
    effects = weights[:, :, Part.EFFECT]
    overlapped = np.pad(tallies.overlapped, ((0, 0), (0, 1)))
    effects[..., : len(Effect)] = np.minimum(tallies.effect_votes, 3)
    if tracker.resources:
        effects[tracker.controlled, :, Effect.killIfHasLess] = effects[
            tracker.controlled, :, Effect.killSprite
        ]
    effects[overlapped, Effect.killSprite] *= 0.3
    effects[..., Effect.nothing] = 1
    effects[..., Effect.stepBack] = np.where(overlapped, 0.05, 1)
    stays_put = ~tallies.votes[:, Field.SPEED].any(-1) & ~tracker.controlled
    effects[stays_put, :, Effect.stepBack] *= 0.2
    flies = 2 * tallies.straight_moves > tallies.own_moves
    for effect in (Effect.reverseDirection, Effect.turnAround):
        effects[..., effect] = (flies & ~tracker.controlled)[:, None] * ~overlapped
    weights[:, :, Part.TARGET] = tallies.target_votes
    for resource in tracker.resources:
        weights[tracker.controlled, :, Part.TARGET, resource] += 1
    weights[:, :, Part.REWARD, : tallies.reward_votes.shape[-1]] = np.minimum(tallies.reward_votes, 5)
    second = weights.copy()
    second[:, :, Part.EFFECT, Effect.nothing] = 4 * effects.sum(-1)
    return np.stack([weights, second], axis=2)
