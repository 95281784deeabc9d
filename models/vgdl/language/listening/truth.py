"""When a claim is true of a theory, and whether play has put it to the test yet."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ...engine.traits import ClassTraits, EffectTraits
from ...engine.world import PLAYING, WON
from ...perception.tracker import Tracker, mask_of
from ...theory.assertions import Entry, Pattern
from ...theory.space import ALONE, JOINTLY, RULES_PER_PAIR, TIME_WINS, Clock, Field, Part, Space
from ...theory.theorist import Theorist
from ..claims import Claim

YOU = 0
_COLORS, _RULES, _CLOCK = range(3)
WATCHED = 40  # frames after which a colour that moves or spawns has probably done so

# For a claim about a contact: the trait of the effects that bear it out, and which of the pair they may apply to.
_FIRST, _SECOND, _EITHER = (0,), (1,), (0, 1)
_CONTACTS: dict[str, tuple[Callable[[EffectTraits], Any], tuple[int, ...]]] = {
    "kills": (lambda effect: effect.removes, _FIRST),
    "teleport": (lambda effect: effect.teleports, _FIRST),
    "blocks": (lambda effect: effect.blocks, _EITHER),
    "push": (lambda effect: effect.pushes, _EITHER),
    "collect": (lambda effect: effect.removes, _SECOND),
    "changes": (lambda effect: effect.removes, _SECOND),
    "resource": (lambda effect: effect.gives > 0 or effect.only_removes, _SECOND),
    "shot": (lambda effect: effect.removes, _SECOND),
    "destroys": (lambda effect: effect.removes, _SECOND),
    "push_into": (lambda effect: effect.removes, _EITHER),
    "opens": (lambda effect: effect.needs_holder, _SECOND),
    "carries": (lambda effect: effect.carries, _FIRST),
    "crushes": (lambda effect: effect.crushes, _FIRST),
    "breeds": (lambda effect: effect.breeds, _FIRST),
    "shoves": (lambda effect: effect.pushes, _EITHER),
}
_CLASSES: dict[str, Callable[[ClassTraits], Any]] = {
    "moves": lambda cls: cls.moves,
    "hunts": lambda cls: cls.chases,
    "chases": lambda cls: cls.chases,
    "spawns": lambda cls: cls.spawns,
}


def _kinds(claim: Claim, tracker: Tracker) -> list[int]:
    return [tracker.colors.index(color) for color in claim.colors]


def contact_of(claim: Claim, tracker: Tracker) -> tuple[int, int] | None:
    """The two kinds whose contact a claim is about, if it is about one and both have been seen."""
    kinds = _kinds(claim, tracker)
    if claim.predicate == "shot":
        return (int(tracker.is_shot.argmax()), kinds[0]) if tracker.is_shot.any() else None
    if claim.predicate in ("shields", "opens"):
        return YOU, kinds[1]
    if claim.predicate in (*_CONTACTS, "safe"):
        return (YOU, kinds[0]) if len(kinds) == 1 else (kinds[0], kinds[1])
    return None


def _rule(actor: int, partner: int, effects: Sequence[int], target: int | None = None) -> list[list[Entry]]:
    parts = {Part.EFFECT: tuple(effects)} | ({} if target is None else {Part.TARGET: (target,)})
    return [
        [Entry(_RULES, (actor, partner, slot, part), values) for part, values in parts.items()]
        for slot in range(RULES_PER_PAIR * bool(effects))
    ]


def _pushes(space: Space, actor: int, partner: int) -> list[list[Entry]]:
    """A push that a block beside it undoes is no push."""
    others = space.options_that(lambda effect: not effect.blocks)
    beside, reverse = _rule(actor, partner, others)[::-1], _rule(partner, actor, others)[0]
    pushes = _rule(actor, partner, space.options_that(lambda effect: effect.pushes))
    return [push + other + reverse for push, other in zip(pushes, beside, strict=True)]


def pattern_of(claim: Claim, tracker: Tracker, space: Space, capacity: int) -> Pattern:
    """Empty for a claim that no few entries of a theory decide."""
    predicate, kinds = claim.predicate, _kinds(claim, tracker)
    if pair := contact_of(claim, tracker):
        if predicate == "safe":
            harmless = space.options_that(lambda effect: not effect.may_remove)
            return [[entries[0] for entries in _rule(*pair, harmless)]]
        if predicate == "shields":
            spared = _rule(*pair, space.options_that(lambda effect: effect.spares_holder), kinds[0])
            return spared + _rule(pair[1], YOU, space.options_that(lambda effect: effect.gives < 0), kinds[0])
        if predicate == "opens":
            return _rule(pair[1], YOU, space.options_that(_CONTACTS[predicate][0]), kinds[0])
        if predicate in ("push", "shoves"):
            return _pushes(space, *pair) + _pushes(space, *pair[::-1])
        trait, sides = _CONTACTS[predicate]
        options = dict.fromkeys(sides, space.options_that(trait))
        if set(options[sides[0]]) >= set(space.options_that(lambda effect: effect.only_removes)):
            # A removal may also be the work of a rule that is written the other way round.
            options = {1 - sides[0]: space.options_that(lambda effect: effect.removes_partner)} | options
        return [
            entries
            for side in (*sides, 1 - sides[0])[:2]
            for entries in _rule(pair[side], pair[1 - side], options.get(side, ()))
        ]
    if predicate in (*_CLASSES, "leads"):
        classes = space.portals if predicate == "leads" else space.classes_that(_CLASSES[predicate])
        entries = [Entry(_COLORS, (kinds[0], Field.CLASS), classes)]
        target = Entry(_COLORS, (kinds[0], Field.STYPE), (YOU if predicate == "hunts" else kinds[-1],))
        return [entries + [target] * (predicate != "moves")]
    if predicate in ("win", "protect"):
        return [
            [Entry(_COLORS, (kinds[0], Field.WIN if predicate == "win" else Field.LOSS), (JOINTLY, ALONE))]
        ]
    if predicate == "wraps":
        return _rule(kinds[0], capacity, space.options_that(lambda effect: effect.wraps))
    if predicate == "survive":
        return [[Entry(_CLOCK, (Clock.OUTCOME,), (TIME_WINS,))]]
    if predicate == "shoots":
        shooters = tuple(index for index, cls in enumerate(space.avatars) if space.traits(cls).shoots)
        return [[Entry(_COLORS, (YOU, Field.AVATAR_CLASS), shooters)]]
    return []


def is_tested(claim: Claim, company: Collection[Claim], theorist: Theorist) -> bool:
    """`company` has the same teacher's other claims, since a win may take several colours."""
    tracker, tallies, predicate = theorist.tracker, theorist.tallies, claim.predicate
    kinds = _kinds(claim, tracker)
    if pair := contact_of(claim, tracker):
        rules = theorist.shown.rules[..., Part.EFFECT]
        acts = [rules[pair[side], pair[1 - side]].any() for side in _EITHER]
        if predicate == "kills":  # a touch that something held made safe says nothing
            caught = acts[1] and not tracker.resources  # a mover that vanishes is never seen in contact
            return bool(acts[0] or caught) or (kinds[0], ()) in tallies.touched_holding
        if predicate in ("shields", "opens"):
            slot = tracker.resources.index(kinds[0]) if kinds[0] in tracker.resources else None
            return any(kind == kinds[1] and slot in held for kind, held in tallies.touched_holding)
        return bool(tallies.tested[pair] or any(acts))
    if predicate == "wraps":
        return bool(theorist.shown.rules[kinds[0], -1].any())
    if predicate == "leads":
        return bool(tallies.is_portal[kinds[0]])
    if predicate == "spawns":
        return bool(tallies.births_on_beat[kinds[0]].any() or tallies.oldest[kinds[0]] > 10 * WATCHED)
    if predicate in _CLASSES:
        return bool(tallies.oldest[kinds[0]] > WATCHED)
    if predicate == "shoots":
        return bool(tracker.fair_shots or tracker.is_shot.any())
    outcomes = list(theorist.witness.outcomes)
    has_won = any(outcome.status == WON for outcome in outcomes)
    if predicate == "win":
        goals = mask_of(np.array([_kinds(c, tracker)[0] for c in company if c.predicate == "win"]))
        return has_won or any(not o.present & goals and o.status == PLAYING for o in outcomes)
    if predicate == "protect":  # it must have been there, and then not
        presence = [bool(outcome.present >> kinds[0] & 1) for outcome in outcomes]
        return any(presence) and not all(presence[presence.index(True) :])
    return predicate == "survive" and has_won
