"""Wording claims loosely, as people do: with small talk, run-on sentences, pronouns and no care for grammar."""

import re
from collections.abc import Sequence
from random import Random

from ..claims import Claim
from .phrasebook import phrasebook
from .stances import Clause, Stances
from .wording import Sentence, listed, ways_to_say, widen

INDIRECT = 0.33  # the share of claims that are made by denial, report, question, correction or ellipsis


def loose_sentences(wanted: Sequence[Claim], known: Sequence[Claim], rng: Random) -> list[Sentence]:
    colors = list(dict.fromkeys(color for claim in known for color in claim.colors))
    idle = [Claim("nothing", (color,)) for color in colors]
    truths, safe = [*known, *idle], [claim for claim in known if claim.predicate == "safe"]
    pending = [*wanted, *rng.sample(idle, min(len(idle), rng.choice((0, 1, 1, 2, 2))))]
    pending += rng.sample(safe, min(len(safe), rng.choice((0, 1, 1))))
    rng.shuffle(truths)
    rng.shuffle(pending)
    stances = Stances(truths, colors, rng)
    groups: list[list[Clause]] = []
    while pending:
        group: list[Clause] = []
        for _ in range(rng.choice((1, 1, 1, 1, 2, 2, 2, 3, 3, 4))):
            if rng.random() < 0.12 or not pending:
                group.append(Clause(phrasebook().pick("chatter", rng), {}, frozenset()))
                continue
            topic = group[-1].slots.get(rng.choice("AAB"), [""])[0] if group else ""
            related = [claim for claim in truths if claim.colors[:1] == (topic,)]
            claim = rng.choice(related) if related and rng.random() < 0.3 else pending.pop()
            if ways := list(ways_to_say(claim, truths, False)):
                # Long frames would otherwise crowd out the ones that tie two colours together.
                weights = [min(len(frame.loose), 30) + 2 * len(frame.claims) for frame, _ in ways]
                ((frame, slots),) = rng.choices(ways, weights)
                slots = widen(frame, slots, truths, pending) if rng.random() < 0.5 else slots
                share = INDIRECT * (1.7 if claim.predicate in ("kills", "safe", "nothing") else 0.6)
                group.append((stances.indirect if rng.random() < share else stances.direct)(frame, slots))
                pending = [claim for claim in pending if claim not in group[-1].claims]
        groups += [group] * bool(group)
    return [_run_on(group, rng) for group in groups]


def _run_on(clauses: list[Clause], rng: Random) -> Sentence:
    book, text = phrasebook(), ""
    for before, (template, slots, _) in zip([None, *clauses], clauses, strict=False):
        joint = book.pick("joint", rng) if before else ""
        if before and slots.get("A") in map(before.slots.get, "AB") and "A" in slots and rng.random() < 0.8:
            joint, template = _with_pronoun(before, template, slots["A"], joint, rng)
        template = re.sub(r"\{([^}/]+)/([^}]+)\}", rng.choice((r"\1", r"\2")), template)
        names = {name: _noun_phrase(colors, rng) for name, colors in slots.items()}
        names |= {name.lower(): listed([c.lower() for c in colors]) for name, colors in slots.items()}
        opening = book.pick("opening", rng) + rng.choice((" ", " , ")) if rng.random() < 0.15 else ""
        text += f" {joint} {opening}{template.format_map(names)}"
        if not text.rstrip().endswith("?") and rng.random() < 0.08:
            text += rng.choice((" ", " , ", " - ")) + book.pick("aside", rng)
    claims = frozenset(claim for clause in clauses for claim in clause.claims if claim.predicate != "nothing")
    text = re.sub(r" (?=[,;:.?])", "", " ".join(text.split())).capitalize()
    return Sentence(text if text.endswith("?") else f"{text}.", claims)


def _with_pronoun(
    before: Clause, template: str, topic: list[str], joint: str, rng: Random
) -> tuple[str, str]:
    """The joint and template of a clause that goes on about a colour of the clause before."""
    if "E" in before.slots or "{X}" in template:
        return joint, template
    stop = "." if rng.random() < 0.45 and "{a}" not in template else joint
    if not template.startswith("{A}"):
        return stop, template.replace("{A}", rng.choice(("them", "them", "it", "it", "those", "one", "him")))
    last = re.search(r"\{(\w)\}\s*$", before.template)
    if last and before.slots.get(last[1].upper()) == topic and rng.random() < 0.35:
        return rng.choice((",", "")), rng.choice(("which", "that")) + template[3:]
    if before.template.startswith("{A}") and before.slots["A"] == topic and rng.random() < 0.35:
        return rng.choice(("and", "but", ", and")), template[3:]
    pronoun = rng.choice(("they", "they", "they", "it", "it", "it", "these", "those", "he", "that one"))
    return stop, template.replace("{A}", pronoun)


def _noun_phrase(colors: list[str], rng: Random) -> str:
    book, names = phrasebook(), [color.lower() for color in colors]
    if len(names) > 1 and rng.random() < 0.2:
        return listed([_noun_phrase([color], rng) for color in colors], rng.choice(("and", "or")))
    body = listed(names, rng.choice(("and", "and", "and", "or", ", and", "/", ",", "&", "and the")))
    if rng.random() < 0.3:
        return body
    adjective = book.pick("adjective", rng) if rng.random() < 0.08 else ""
    thing = book.pick("thing", rng) if rng.random() < 0.75 else ""
    where = book.pick("where", rng) if rng.random() < 0.07 else ""
    return f"{book.pick('det', rng)} {adjective} {body} {thing} {where}"
