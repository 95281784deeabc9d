"""What experience suggests for each entry of a theory. It only steers proposals, so it may be rough."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from ..engine.traits import EffectTraits
from ..engine.world import LOST, PLAYING, WON
from ..perception.outcomes import Outcome
from ..perception.tallies import Event, Tallies, kinds_in
from ..perception.tracker import Tracker
from ..rules.parameters import PERIODS, RATES, WIDTH
from ..rules.records import SpriteClass
from ..syntax.game import MAX_TYPES
from .assertions import Assertion, prior_row
from .space import Clock, Field, Part, Space, Tables, Theory, shapes_of
from .witness import Witness

UNGUIDED = 0.2  # the prior's share in every proposal, which keeps each move reversible
UNHINTED = 0.2  # the weight of a class or an effect that no sort of event speaks for


def _mix(prior: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weights = weights.astype(np.float32) * (prior > 0)
    total = weights.sum(-1, keepdims=True)
    return UNGUIDED * prior + (1 - UNGUIDED) * np.where(total > 0, weights / np.maximum(total, 1e-30), prior)


def unguided(prior: Tables, capacity: int) -> Theory:
    """The prior's probabilities for every entry."""
    shapes = (
        (*shape, table.shape[-1]) for shape, table in zip(shapes_of(capacity), prior.plain, strict=True)
    )
    return Theory(*map(np.ndarray.copy, map(np.broadcast_to, prior.plain, shapes)))


def guide_from(space: Space, prior: Tables, capacity: int, witness: Witness) -> Theory:
    """For each entry, the probabilities with which to propose its values."""
    tallies, tracker = witness.tallies, witness.tracker
    count, guide = len(tracker.colors), unguided(prior, capacity)
    colors, pursuits = np.zeros((count, len(Field), WIDTH)), witness.journal.scenes().steps
    for kind, weights in enumerate(colors):
        _suggest_numbers(weights, kind, tallies, tracker)
        weights[Field.CLASS, : len(space.classes)] = _suggest_classes(space, kind, tallies, tracker)
        if _moves(kind, tallies, tracker) and pursuits.size:
            odds = softmax(pursuits[kind, :, :count].max(0))
            weights[Field.STYPE, :count], weights[Field.FLEEING, :2] = odds.sum(1), odds.sum(0)
        _suggest_spawning(weights, kind, tallies)
    outcomes = list(witness.outcomes)
    _suggest_endings(colors, outcomes)
    guide.colors[:count], guide.clock[:] = (
        _mix(prior.color, colors),
        _mix(prior.clock, _suggest_clock(outcomes)),
    )
    guide.rules[:count, [*range(count), capacity]] = _mix(
        prior.pair, _suggest_rules(space, prior, tallies, tracker)
    )
    return guide


def with_theory(guide: Theory, theory: Theory) -> Theory:
    """Whatever a theory says, other than the plainest, is proposed half of the time."""
    for odds, values in zip(guide, theory, strict=True):
        said = values.nonzero()
        odds[said] /= 2
        odds[(*said, values[said])] += 0.5
    return guide


def with_advice(guide: Theory, prior: Tables, assertions: Sequence[Assertion]) -> Theory:
    """Entries that a claim speaks of are proposed half from the claims, and half from experience."""
    suggested: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}
    for _, pattern, confidence in assertions:
        for entry in pattern[0]:
            row = prior_row(prior, entry) * np.isin(np.arange(prior[entry.table].shape[-1]), entry.values)
            if row.any():
                suggested[entry[:2]] = suggested.get(entry[:2], 0) + confidence * row / row.sum()
    for (table, place), weights in suggested.items():
        guide[table][place] = (guide[table][place] + weights / weights.sum()) / 2
    return guide


def _moves(kind: int, tallies: Tallies, tracker: Tracker) -> bool:
    return bool(tallies.own_moves[kind] and not tracker.controlled[kind])


def _may_expire(kind: int, tallies: Tallies, tracker: Tracker) -> bool:
    return bool(tallies.deaths[kind] and tallies.oldest[kind] < 100) and not _moves(kind, tallies, tracker)


def _suggest_classes(space: Space, kind: int, tallies: Tallies, tracker: Tracker) -> list[float]:
    breeds, moves = bool(tallies.births_on_beat[kind, :, 0].any()), _moves(kind, tallies, tracker)
    pushed, has_pace = bool(tallies.events[kind, :, Event.PUSHED].any()), bool(tallies.speeds[kind].any())
    straight = float((tallies.straight_moves[kind] + 0.5) / (tallies.own_moves[kind] + 1))
    may_expire, portals = _may_expire(kind, tallies, tracker), space.portals

    def support(index: int, cls: SpriteClass) -> float:
        traits, is_box = space.traits(cls), cls.uses("step") and not (cls.move or cls.act)
        if moves and traits.moves:
            manner = (
                0.5
                if traits.chases
                else straight**2
                if traits.flies and traits.keeps_course
                else 1.1 - straight
            )
            return manner * (breeds or not traits.spawns)
        if moves or traits.moves:
            return is_box and pushed
        hints = (
            (traits.spawns, 3 * breeds),
            (traits.expires, 2 * may_expire),
            (cls.holdable, 0.3 + 3 * (kind in tracker.resources)),
            (index in portals, 2 * tallies.is_portal[kind]),
            (is_box, has_pace),
            (cls.move or cls.act, UNHINTED),
        )
        return next((weight for applies, weight in hints if applies), cls.weight)

    return list(itertools.starmap(support, enumerate(space.classes)))


def _suggest_numbers(weights: np.ndarray, kind: int, tallies: Tallies, tracker: Tracker) -> None:
    """A field with nothing to go on is left to the prior. A guess would only make moves hard to reverse."""
    weights[Field.SPEED], weights[Field.TOTAL] = tallies.speeds[kind], tallies.last_children[kind]
    if 2 * tallies.straight_moves[kind] > tallies.own_moves[kind]:
        weights[Field.ORIENTATION, :4] = np.roll(tallies.first_moves[kind], 1)
    weights[Field.STYPE, :MAX_TYPES] = tallies.leads_to[kind]
    weights[Field.LIMIT] = tallies.lifetimes[kind] * _may_expire(kind, tallies, tracker)
    if _moves(kind, tallies, tracker):
        wait = tallies.beat[kind] or tallies.shortest_wait[kind]
        weights[Field.COOLDOWN] = (wait == PERIODS) + 0.1 * (wait % PERIODS == 0)
    else:
        weights[Field.COOLDOWN, 0] = weights[Field.SPEED].any()
    # Where updates are counted, a sprite outlasts its limit by a frame, and may first move a frame early.
    if tracker.dialect.counts_updates:
        weights[[Field.LIMIT, Field.TOTAL], :-1] += weights[[Field.LIMIT, Field.TOTAL], 1:]
        weights[Field.COOLDOWN, 1:] += (
            weights[Field.COOLDOWN, :-1] * (tallies.beat[kind] == 0) * _moves(kind, tallies, tracker)
        )
    if kind in tracker.resources:  # the cap is the most that was held, or more
        weights[Field.LIMIT] = 0
        weights[Field.LIMIT, [0, *np.minimum(tallies.most_held[kind] + np.arange(3), WIDTH - 1)]] = (
            2,
            2,
            1,
            0.5,
        )
    if tracker.is_shot[kind] or tallies.births_on_beat[:, kind].any():
        weights[Field.SINGLETON, :2] = 1, tallies.most_at_once[kind] <= 1
    weights[Field.TOTAL, 0] = tallies.births_on_beat[kind, :, 0].any()
    weights[Field.TOTAL, 1 : tallies.most_spawned[kind] + 1 - tracker.dialect.counts_updates] = 0


def _suggest_spawning(weights: np.ndarray, kind: int, tallies: Tallies) -> None:
    births = tallies.births_on_beat[kind]
    child = births[:, 0].argmax()
    if not births[child, 0]:
        return
    weights[Field.STYPE, child] += 2 * max(1, weights[Field.STYPE].sum())
    # The joint likelihood of cooldown and rate, among cooldowns that account for nearly every birth.
    rates = RATES[: len(np.unique(RATES))]
    hits, misses = births[child, :, None], tallies.chances[kind, :, None] - births[child, :, None]
    log_fit = hits * np.log(rates) + misses * np.log(np.maximum(1 - rates, 1e-6)) - 10 * (hits[0] - hits)
    fit = np.exp(log_fit - log_fit.max())
    weights[Field.PROB, : len(rates)] = fit.sum(0)
    weights[Field.BEAT] = fit.sum(1)
    weights[Field.COOLDOWN] += fit.sum(1) / fit.sum() * (0.3 if tallies.own_moves[kind] else 5)


def _suggest_endings(weights: np.ndarray, outcomes: list[Outcome]) -> None:
    columns = [(outcome.present, outcome.status, outcome.fell) for outcome in outcomes]
    present, status, fell = np.array(columns, np.int32).reshape(-1, 3).T
    for field, end in ((Field.WIN, WON), (Field.LOSS, LOST)):
        just_gone = kinds_in(np.bitwise_or.reduce((fell & ~present)[status == end])) * 1.0
        dwindled = kinds_in(np.bitwise_or.reduce(fell[status == end]))
        ended = present[(status == end) & (present & 1 == 1)]  # the avatar's death needs no other cause
        absent = ~kinds_in(np.bitwise_or.reduce(ended)) & (len(ended) > 0)
        # Of the colours that were absent at every such end, keep those needed to rule out the frames that went on.
        going_on, kinds = present[status == PLAYING], np.flatnonzero(absent[: len(weights)]).tolist()
        group = sum(1 << kind for kind in kinds)
        false_alarms = np.count_nonzero(going_on & group == 0)
        for kind in sorted(kinds, key=just_gone.__getitem__):
            smaller = group & ~(1 << kind)
            if smaller and np.count_nonzero(going_on & smaller == 0) == false_alarms:
                group = smaller
        jointly = just_gone / 2 + 8 * (group >> np.arange(MAX_TYPES) & 1) + 0.2 * (absent | dwindled)
        weights[:, field, :3] = np.stack([jointly > 0, jointly, just_gone / 2], 1)[: len(weights)]


def _suggest_clock(outcomes: list[Outcome]) -> np.ndarray:
    weights = np.zeros((len(Clock), WIDTH))
    for _, status, time, present, counts, fell in outcomes:
        if status != PLAYING and not fell & ~present:
            if time < 100 * WIDTH:
                weights[[Clock.OUTCOME, Clock.HUNDREDS, Clock.UNITS], [status, *divmod(time, 100)]] += 1
            weights[
                Clock.WIN_COUNT if status == WON else Clock.LOSS_COUNT, [0, *np.array(counts)[kinds_in(fell)]]
            ] += 1
    return weights


def _suggest_rules(space: Space, prior: Tables, tallies: Tallies, tracker: Tracker) -> np.ndarray:
    """For the colours seen, with the edge as the last partner."""
    count = len(tracker.colors)
    pairs = np.ix_(range(count), [*range(count), MAX_TYPES])
    seen = dict(zip(Event, np.moveaxis(np.minimum(tallies.events[pairs], 3), -1, 0), strict=True))
    overlapped, you = np.pad(tallies.overlapped, ((0, 0), (0, 1)))[pairs], tracker.controlled[:count, None]
    stays_put = ~tallies.speeds[:count].any(-1, keepdims=True) & ~you
    flies = (2 * tallies.straight_moves > tallies.own_moves)[:count, None] & ~you

    def flipped(hints: np.ndarray) -> np.ndarray:
        return np.pad(hints[:, :count].T, ((0, 0), (0, 1)))

    def support(traits: EffectTraits) -> np.ndarray | float:
        if traits.gives:
            return seen[Event.GAVE if traits.gives > 0 else Event.TOOK]
        if traits.gains:
            return flipped(seen[Event.GAVE if traits.gains > 0 else Event.TOOK])
        if traits.spares_holder or traits.needs_holder:
            return seen[Event.VANISHED] * bool(tracker.resources) * (you if traits.spares_holder else ~you)
        if traits.crushes:
            return seen[Event.VANISHED] / 2
        if traits.creates:
            return seen[Event.REPLACED] if traits.removes else UNHINTED
        if traits.removes or traits.removes_partner:
            sides = [seen[Event.VANISHED]] * traits.removes + [
                flipped(seen[Event.VANISHED])
            ] * traits.removes_partner
            return np.min(sides, 0) * np.where(overlapped, 0.3, 1)
        if traits.turns:
            return flies * (~overlapped | traits.turns_in_place)
        if traits.blocks:
            return np.where(overlapped, 0.05, 1) * np.where(stays_put, 0.2, 1)
        return (
            seen[Event.PUSHED] if traits.pushes else seen[Event.TELEPORTED] if traits.teleports else UNHINTED
        )

    weights = np.zeros((count, count + 1, *prior.pair.shape))
    effects = weights[:, :, 0, Part.EFFECT]
    for index, option in enumerate(space.options):
        effects[..., index] = support(option.traits) * np.sqrt(option.effect.weight) if index else 2
    weights[..., Part.TARGET, :count] = tallies.heirs[pairs][..., None, :count]
    weights[..., Part.TARGET, tracker.resources] += (you | np.append(you, False))[..., None, None]
    # An amount starts at 0 or 1, and is as much as was gained at once, or no more than was held.
    width, extras = weights.shape[-1], weights[0, 0, 0, Part.EXTRA].copy()
    extras += (
        tallies.amounts[1 : width + 1]
        + (np.arange(width) <= tallies.most_held.max()) * prior.pair[0, Part.EXTRA]
    )
    weights[0, :, :, Part.EXTRA] = weights[:, 0, :, Part.EXTRA] = extras * bool(tracker.resources)
    weights[..., Part.REWARD, : tallies.rewards.shape[-1]] = np.minimum(tallies.rewards[pairs], 5)[
        ..., None, :
    ]
    weights[:, :, 1, Part.EFFECT], weights[:, :, 1, Part.EFFECT, 0] = effects, 4 * effects.sum(-1)
    return weights
