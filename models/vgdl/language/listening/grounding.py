"""From claims about a writer's own names for things to claims about a game's colours."""

import itertools
import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..claims import OPPOSITES, Claim
from .naming import fits, meanings
from .reading import HEARD, Reading, Understood, strongest
from .words import EVERY_MOVER, GROUPS, MOVING, OTHERS, STILL, Words

Claims = dict[Claim, float]
Meanings = dict[str, dict[str, float]]  # for each name, the chance that it covers each colour

HEDGED = 0.85  # what is left of a claim's confidence after "I think"
_HEDGE = re.compile(
    r"\b(i (think|believe|guess|suspect|reckon|assume|doubt|heard|was told)|(not|pretty|fairly) sure"
    r"|maybe|probably|perhaps|might|supposedly|apparently)\b",
    re.I,
)
# "Avoid the other squares" is about them all. "The other squares teleport you" is only about some.
_OF_ALL = ("kills", "safe", "shot", "collect", "win")
_OF_SOME = 0.45
_RIVALS = OPPOSITES | {"win": "protect", "protect": "win"}


class Grounded(NamedTuple):
    reading: Reading  # with no facts yet
    claims: Claims  # the faint ones too
    named: set[str]


def ground(
    sentences: Sequence[Words], heard: Sequence[Claims], colors: Sequence[str], moving: Collection[str] | None
) -> Grounded:
    """`heard` has each sentence's claims about names. With `moving`, play may yet show other colours."""
    heard = [strongest({_narrowed(claim): p} for claim, p in claims.items()) for claims in heard]
    heard = _without_contradictions(heard)
    names = dict.fromkeys(name for sentence in sentences for name in sentence.names if name not in GROUPS)
    meant = {name: meanings(name, colors, names, complete=moving is None) for name in names}
    named = {color for options in meant.values() for color in options}
    unmatched = tuple(name for name in names if max(meant[name].values(), default=0) < HEARD)
    made = [claim for claim, confidence in strongest(heard).items() if confidence >= HEARD]
    meant |= _groups(made, meant, colors, moving)
    resolved = _coherent([_resolved(claims, meant, colors[0]) for claims in heard])
    understood, waiting = [], []
    unseen: dict[str, tuple[Claim, ...]] = {}
    for (text, _, _), raw, claims in zip(sentences, heard, resolved, strict=True):
        hedge = HEDGED if _HEDGE.search(text) else 1.0
        understood.append(Understood(text, {claim: p * hedge for claim, p in claims.items() if p >= HEARD}))
        if any(_is_of_movers(claim) and p >= HEARD for claim, p in raw.items()):
            waiting += [text] * (not moving)
        if absent := [claim for claim, p in raw.items() if p >= HEARD and _is_of_absent(claim, unmatched)]:
            unseen[text] = tuple(absent)
    reading = Reading(tuple(understood), {}, unmatched, tuple(waiting), unseen)
    return Grounded(reading, strongest(resolved), named)


def _without_contradictions(heard: list[Claims]) -> list[Claims]:
    """Where a colour is called both deadly and safe, one was misheard or taken back, and there is no telling which."""
    made = {claim for claim, p in strongest(heard).items() if p >= HEARD and claim.predicate in OPPOSITES}
    torn = {c for c in made if Claim(OPPOSITES[c.predicate], c.colors) in made and c.colors[0] not in GROUPS}
    return [{claim: p for claim, p in claims.items() if claim not in torn} for claims in heard]


def _is_of_absent(claim: Claim, unmatched: Collection[str]) -> bool:
    return any(name in unmatched for name in claim.colors) and not any(
        name in GROUPS for name in claim.colors
    )


def _is_of_movers(claim: Claim) -> bool:
    return claim.predicate in _OF_ALL and claim.colors[0] in (MOVING, EVERY_MOVER)


def _narrowed(claim: Claim) -> Claim:
    """Whoever says to shoot everything, or to clear it to win, does not mean the scenery."""
    sweeping = claim.predicate in ("shot", "win") and claim.colors == (OTHERS,)
    return claim._replace(colors=(MOVING,)) if sweeping else claim


def _groups(
    made: list[Claim], meant: Meanings, colors: Sequence[str], moving: Collection[str] | None
) -> Meanings:
    """A group covers, loosely, the colours that have no description of their own."""
    roles = [claim for claim in made if claim.predicate not in ("moves", "hunts", "chases", "spawns")]
    described = {color for claim in roles for name in claim.colors for color in meant.get(name, ())}
    rest = [color for color in colors[1:] if color not in described]
    if moving is None:
        said = {color for c in made if c.predicate == "moves" for color in meant.get(c.colors[0], ())}
        movers = {color: 0.9 if color in said else 0.45 for color in rest}
        still = {color: 0.3 for color in rest if color not in said}
    else:
        movers = {color: 0.9 for color in rest if color in moving}
        still = {color: 0.7 for color in rest if color not in moving}
    every_mover = dict.fromkeys(colors[1:], 0.45) if moving is None else dict.fromkeys(moving, 0.9)
    return {MOVING: movers, STILL: still, OTHERS: dict.fromkeys(rest, 0.72), EVERY_MOVER: every_mover}


def _resolved(heard: Claims, meant: Meanings, player: str) -> Claims:
    """The same claims about colours. "Move your blue square" is about the player, of any blue."""
    yours = {
        c.colors[0] for c, confidence in heard.items() if c.predicate == "player" and confidence >= HEARD
    }
    meant = meant | {name: {player: 1.0} for name in yours if fits(name, player)}
    claims: Claims = {}
    for (predicate, names), confidence in heard.items():
        if predicate not in _OF_ALL and any(name in GROUPS for name in names):
            confidence *= _OF_SOME
        for choice in itertools.product(*(meant[name].items() for name in names)):
            about = tuple(color for color, _ in choice)
            if len(set(about)) == len(about) and (player in about) == (predicate == "player"):
                claim, weight = Claim(predicate, about), confidence * math.prod(share for _, share in choice)
                claims[claim] = max(weight, claims.get(claim, 0.0))
    return claims


def _coherent(sentences: list[Claims]) -> list[Claims]:
    """Read each sentence in the light of the others.

    Once a colour is known for the player's shot, what it destroys is shot, and it has no other part. Of two
    claims that exclude each other, the fainter is halved.
    """
    whole = strongest(sentences)
    shots = {claim.colors[0] for claim, p in whole.items() if claim.predicate == "bullet" and p >= 0.7}

    def revised(claim: Claim, confidence: float) -> Claims:
        predicate, colors = claim
        if predicate == "destroys" and colors[0] in shots:
            return {Claim("shot", colors[1:]): confidence}
        if predicate != "bullet" and shots.intersection(colors):
            return {}
        outvoted = predicate in _RIVALS and whole.get(Claim(_RIVALS[predicate], colors), 0) > whole[claim]
        return {claim: confidence / 2 if outvoted else confidence}

    return [strongest(itertools.starmap(revised, claims.items())) for claims in sentences]
