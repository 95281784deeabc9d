"""Putting claims into sentences: carefully, as we give advice, or loosely, as people do."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from random import Random
from typing import NamedTuple

from .claims import Claim
from .phrasebook import Frame, expand, phrasebook

Slots = dict[str, list[str]]


class Sentence(NamedTuple):
    text: str
    claims: frozenset[Claim]  # all that it asserts


class _Clause(NamedTuple):
    template: str
    slots: Slots
    claims: frozenset[Claim]


@functools.cache
def _frames_with(predicate: str, careful: bool) -> list[tuple[Frame, Claim]]:
    frames = [frame for frame in phrasebook().frames if frame.careful or not careful]
    return [
        (frame, pattern) for frame in frames for pattern in frame.claims if pattern.predicate == predicate
    ]


def _asserted(frame: Frame, slots: Slots) -> frozenset[Claim]:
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


def _ways_to_say(claim: Claim, known: list[Claim], careful: bool) -> Iterator[tuple[Frame, Slots]]:
    """The frames that say this claim, and nothing that is not known."""
    for frame, pattern in _frames_with(claim.predicate, careful):
        start = dict(zip(pattern.colors, claim.colors, strict=True))
        if (bound := next(_bindings(frame.claims, start, known), None)) is not None:
            yield frame, {name: [color] for name, color in bound.items()}


def _widen(frame: Frame, slots: Slots, known: list[Claim], pending: Collection[Claim]) -> Slots:
    """Make lists of the slots, with other colours of which the same is yet to be said."""
    truths, said = set(known), _asserted(frame, slots)
    for color in dict.fromkeys(color for claim in pending for color in claim.colors):
        for name in slots:
            if not any(color in colors for colors in slots.values()):
                wider = slots | {name: [*slots[name], color]}
                more = _asserted(frame, wider)
                if more <= truths and any(claim in pending for claim in more - said):
                    slots, said = wider, more
    return slots


def listed(names: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def careful_sentences(wanted: Sequence[Claim], known: Sequence[Claim], rng: Random) -> list[Sentence]:
    """Say each wanted claim, in order and in few words, and assert nothing that is not known."""
    pending, truths, sentences = list(wanted), list(known), []
    while pending:
        ways = [(f, _widen(f, slots, truths, pending)) for f, slots in _ways_to_say(pending[0], truths, True)]
        if not ways:
            del pending[0]
            continue
        frame, slots = max(ways, key=lambda way: (len(_asserted(*way) & {*pending}), -len(way[0].claims)))
        text, claims = expand(rng.choice(frame.careful), rng), _asserted(frame, slots)
        text = re.sub(r"\{([^}/]+)/([^}]+)\}", r"\2" if len(slots.get("A", ())) > 1 else r"\1", text)
        names = {name: listed([color.lower() for color in colors]) for name, colors in slots.items()}
        text = text.format_map(names | {name.lower(): words for name, words in names.items()})
        sentences.append(Sentence(f"{text[0].upper()}{text[1:]}.", claims))
        pending = [claim for claim in pending if claim not in claims]
    return sentences


def loose_sentences(wanted: Sequence[Claim], known: Sequence[Claim], rng: Random) -> list[Sentence]:
    """The same with small talk, run-on sentences, pronouns and no care for grammar."""
    colors = dict.fromkeys(color for claim in known for color in claim.colors)
    truths = [*known, *(Claim("nothing", (color,)) for color in colors)]
    pending = [*wanted, *rng.sample(truths[len(known) :], min(len(colors), rng.choice((0, 0, 1, 1, 2))))]
    rng.shuffle(truths)
    rng.shuffle(pending)
    groups: list[list[_Clause]] = []
    while pending:
        group: list[_Clause] = []
        for _ in range(rng.choice((1, 1, 1, 2, 2, 2, 3, 3, 4))):
            if rng.random() < 0.15 or not pending:
                group.append(_Clause(phrasebook().pick("chatter", rng), {}, frozenset()))
                continue
            topic = group[-1].slots.get(rng.choice("AAB"), [""])[0] if group else ""
            related = [claim for claim in truths if claim.colors[:1] == (topic,)]
            claim = rng.choice(related) if related and rng.random() < 0.3 else pending.pop()
            if ways := list(_ways_to_say(claim, truths, False)):
                ((frame, slots),) = rng.choices(ways, [len(f.loose) + 2 * len(f.claims) for f, _ in ways])
                slots = _widen(frame, slots, truths, pending) if rng.random() < 0.6 else slots
                template = expand(rng.choice(frame.loose + frame.careful), rng)
                group.append(_Clause(template, slots, _asserted(frame, slots)))
                pending = [claim for claim in pending if claim not in group[-1].claims]
        groups += [group] * bool(group)
    return [_run_on(group, rng) for group in groups]


def _run_on(clauses: list[_Clause], rng: Random) -> Sentence:
    book, text = phrasebook(), ""
    for before, (template, slots, _) in zip([None, *clauses], clauses, strict=False):
        joint = book.pick("joint", rng) if before else ""
        if before and slots.get("A") in before.slots.values() and rng.random() < 0.8:
            if not template.startswith("{A}"):
                template = template.replace("{A}", rng.choice(("them", "it")))
            elif before.template.rstrip().endswith("}") and rng.random() < 0.5:
                last = before.slots.get(before.template.rstrip()[-2].upper())
                if last == slots["A"]:
                    joint, template = rng.choice((",", "")), rng.choice(("which", "that")) + template[3:]
            elif before.template.startswith("{A}") and before.slots["A"] == slots["A"] and rng.random() < 0.5:
                joint, template = rng.choice(("and", "but", ", and")), template[3:]
            else:
                template = rng.choice(("they", "it", "these", "those")) + template[3:]
        template = re.sub(r"\{([^}/]+)/([^}]+)\}", rng.choice((r"\1", r"\2")), template)
        names = {name: _noun_phrase(colors, rng) for name, colors in slots.items()}
        names |= {name.lower(): listed([c.lower() for c in colors]) for name, colors in slots.items()}
        opening = book.pick("opening", rng) + rng.choice((" ", " , ")) if rng.random() < 0.15 else ""
        text += f" {joint} {opening}{template.format_map(names)}"
    claims = frozenset(claim for clause in clauses for claim in clause.claims if claim.predicate != "nothing")
    return Sentence(re.sub(r" (?=[,;:])", "", " ".join(text.split())).capitalize() + ".", claims)


def _noun_phrase(colors: list[str], rng: Random) -> str:
    book, names = phrasebook(), [color.lower() for color in colors]
    if len(names) > 1 and rng.random() < 0.2:
        return listed([_noun_phrase([color], rng) for color in colors], rng.choice(("and", "or")))
    body = listed(names, rng.choice(("and", "and", "and", "or", ", and", "/", ",", "&", "and the")))
    if rng.random() < 0.3:
        return body
    adjective = book.pick("adjective", rng) if rng.random() < 0.08 else ""
    return (
        f"{book.pick('det', rng)} {adjective} {body} {book.pick('thing', rng) if rng.random() < 0.75 else ''}"
    )
