"""Finding frames for claims, and wording them carefully, as we give advice."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from random import Random
from typing import NamedTuple

from ..claims import Claim
from .phrasebook import Frame, expand, phrasebook

Slots = dict[str, list[str]]


class Sentence(NamedTuple):
    text: str  # several sentences, if each leans on the one before
    claims: frozenset[Claim]  # all that it asserts


@functools.cache
def _frames_with(predicate: str, careful: bool) -> list[tuple[Frame, Claim]]:
    frames = [frame for frame in phrasebook().frames if frame.careful or not careful]
    return [
        (frame, pattern) for frame in frames for pattern in frame.claims if pattern.predicate == predicate
    ]


def asserted(frame: Frame, slots: Slots) -> frozenset[Claim]:
    claims = []
    for predicate, names in frame.claims:
        rows: list[tuple[str, ...]] = [()]
        for name in names:
            rows = [(*row, color) for row in rows for color in slots[name]]
        claims += [Claim(predicate, row) for row in rows]
    return frozenset(claims)


def _bindings(
    patterns: Sequence[Claim], bound: dict[str, str], known: list[Claim]
) -> Iterator[dict[str, str]]:
    if not patterns:
        yield bound
        return
    predicate, names = patterns[0]
    for claim in known:
        if claim.predicate == predicate:
            new = dict(zip(names, claim.colors, strict=True)) | bound
            if tuple(new[name] for name in names) == claim.colors and len(set(new.values())) == len(new):
                yield from _bindings(patterns[1:], new, known)


def ways_to_say(claim: Claim, known: list[Claim], careful: bool) -> Iterator[tuple[Frame, Slots]]:
    """The frames that say this claim, and nothing that is not known."""
    for frame, pattern in _frames_with(claim.predicate, careful):
        start = dict(zip(pattern.colors, claim.colors, strict=True))
        if (bound := next(_bindings(frame.claims, start, known), None)) is not None:
            yield frame, {name: [color] for name, color in bound.items()}


def widen(frame: Frame, slots: Slots, known: list[Claim], pending: Collection[Claim]) -> Slots:
    """Make lists of the slots, with other colours of which the same is yet to be said."""
    truths, said = set(known), asserted(frame, slots)
    for color in dict.fromkeys(color for claim in pending for color in claim.colors):
        for name in slots:
            if not any(color in colors for colors in slots.values()):
                wider = slots | {name: [*slots[name], color]}
                more = asserted(frame, wider)
                if more <= truths and any(claim in pending for claim in more - said):
                    slots, said = wider, more
    return slots


def listed(names: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def careful_sentences(wanted: Sequence[Claim], known: Sequence[Claim], rng: Random) -> list[Sentence]:
    """Say each wanted claim, in order and in few words, and assert nothing that is not known."""
    pending, truths, sentences = list(wanted), list(known), []
    while pending:
        ways = [(f, widen(f, slots, truths, pending)) for f, slots in ways_to_say(pending[0], truths, True)]
        if not ways:
            del pending[0]
            continue
        frame, slots = max(ways, key=lambda way: (len(asserted(*way) & {*pending}), -len(way[0].claims)))
        text, claims = expand(rng.choice(frame.careful), rng), asserted(frame, slots)
        text = re.sub(r"\{([^}/]+)/([^}]+)\}", r"\2" if len(slots.get("A", ())) > 1 else r"\1", text)
        names = {name: listed([color.lower() for color in colors]) for name, colors in slots.items()}
        text = text.format_map(names | {name.lower(): words for name, words in names.items()})
        sentences.append(Sentence(f"{text[0].upper()}{text[1:]}.", claims))
        pending = [claim for claim in pending if claim not in claims]
    return sentences
