"""Saying a thing indirectly: by denial, report, question, self-correction or ellipsis. See `stances.txt`."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from ..claims import OPPOSITES, Claim
from .phrasebook import Frame, expand, phrasebook
from .wording import Slots, asserted


class Clause(NamedTuple):
    template: str
    slots: Slots
    claims: frozenset[Claim]


class _Statement(NamedTuple):
    """One that can be denied, asked and echoed."""

    subject: str
    verb: str  # the auxiliary
    rest: str

    def worded(self, holds: bool, rng: Random) -> str:
        book = phrasebook()
        if holds:
            verb = "" if self.verb == "do" and rng.random() < 0.9 else self.verb
            return f"{self.subject} {verb} {book.pick('very', rng)} {self.rest}"
        denial = book.pick("not_be" if self.verb == "is" and rng.random() < 0.35 else "not", rng)
        verb = "" if self.verb == "do" and "not" not in denial else self.verb
        return f"{self.subject} {verb} {denial} {self.rest}"

    def echo(self, holds: bool, rng: Random) -> str:
        subject = "you" if self.subject == "you" else rng.choice(("it", "they"))
        stress = rng.choice(("", "", "", "really", "sure", "actually", "definitely"))
        return f"{subject} {stress} {self.any_verb(rng)} {'' if holds else 'not'}"

    def any_verb(self, rng: Random) -> str:
        """People echo "kills" with "will" as readily as with "does"."""
        return rng.choice(("do", "will", "can", "is")) if rng.random() < 0.25 else self.verb


class Stances:
    """Makes clauses that assert only what is among the `truths` about a game."""

    def __init__(self, truths: Sequence[Claim], colors: Sequence[str], rng: Random) -> None:
        self.truths, self.colors, self.rng = set(truths), colors, rng

    def direct(self, frame: Frame, slots: Slots) -> Clause:
        phrase = self.rng.choice(frame.loose + frame.careful + frame.deniable)
        text = expand(phrase, self.rng)
        if " _ " in text:
            text = _Statement(*text.split(" _ ")).worded(True, self.rng)
        return Clause(text, slots, asserted(frame, slots))

    def indirect(self, frame: Frame, slots: Slots) -> Clause:
        """Says at least what the frame does."""
        rng, opposite = self.rng, _opposite_of(frame)
        if frame.claims[0].predicate == "nothing":
            return self._idle()
        if rng.random() < 0.08:
            clause = self.direct(frame, slots)
            return clause._replace(template=self._fill("hunch", S=clause.template))
        if opposite and rng.random() < 0.4:
            return self._argued(opposite, slots, False)
        if frame.deniable and rng.random() < 0.55:
            return self._argued(frame, slots, True)
        clause = self.direct(frame, slots)
        if frame.claims == (Claim("safe", ("A",)),) and opposite and rng.random() < 0.3:
            # Any warning can be called false, though not every wording of one can take a "not".
            return clause._replace(template=self._fill("denied", S=self.direct(opposite, slots).template))
        twist = rng.choice((self._endorsed, self._renamed, self._likewise, self._likewise))
        return twist(frame, clause)

    def _fill(self, name: str, **parts: str) -> str:
        text = phrasebook().pick(name, self.rng)
        for letter, part in parts.items():
            text = text.replace(f"${letter}", part)
        return text

    def _claims(self, frame: Frame, slots: Slots, holds: bool) -> frozenset[Claim]:
        """What is asserted by saying that a frame holds, or that it does not."""
        meant = frame if holds else _opposite_of(frame)
        return asserted(meant, slots) if meant else frozenset()

    def _other(self, frame: Frame, slots: Slots, holds: bool) -> Slots | None:
        """The slots with another colour for A, of which the frame holds or does not."""
        used = {color for colors in slots.values() for color in colors}
        options = [slots | {"A": [color]} for color in self.colors if color not in used and "A" in slots]
        options = [
            other
            for other in options
            if (asserted(frame, other) <= self.truths) == holds
            and self._claims(frame, other, holds) <= self.truths
        ]
        return self.rng.choice(options) if options else None

    def _statement(self, frame: Frame) -> _Statement:
        return _Statement(*expand(self.rng.choice(frame.deniable), self.rng).split(" _ "))

    def _argued(self, frame: Frame, slots: Slots, holds: bool) -> Clause:
        rng, statement = self.rng, self._statement(frame)
        claims = self._claims(frame, slots, holds)
        right, wrong, echo = (
            statement.worded(holds, rng),
            statement.worded(not holds, rng),
            statement.echo(holds, rng),
        )
        again = self._again(frame, slots, holds)
        thought = rng.choice(("rumour", "belief"))
        # People deny a denial less often than they deny a plain statement.
        reversing = 0.4 if holds else 1.5
        ways = {
            right: 1 if holds else 4,
            self._fill("endorsed", S=right): 1,
            self._fill("hunch", S=right): 1,
            f"{self._fill(thought, S=right)} {self._fill('and')} {echo}": 0.5,
            f"{self._asked(statement)} {self._answer(holds, rng.choice((echo, echo, again)))}": 2.5,
            self._fill("denied", S=wrong): 2 * reversing,
            f"{self._fill('denied', S=wrong)} {self._fill('pause')} {rng.choice((echo, again))}": reversing
            / 2,
            f"{self._fill(thought, S=wrong)} {self._fill('but')} {rng.choice((echo, again))}": 1.5
            * reversing,
            f"{wrong} {self._fill('pause')} {self._fill('oops')} , {rng.choice((echo, again, again))}": reversing,
        }
        if len(slots) == 1 and rng.random() < 0.3:
            alike = rng.random() < 0.55
            if other := self._other(frame, slots, holds == alike):
                more = self._claims(frame, other, holds == alike)
                text = f"{right} {self._ellipsis(statement, holds, alike)}"
                return Clause(text, slots | {"E": other["A"]}, claims | more)
        return Clause(rng.choices(list(ways), list(ways.values()))[0], slots, claims)

    def _again(self, frame: Frame, slots: Slots, holds: bool) -> str:
        """The same point in other words."""
        if (opposite := _opposite_of(frame)) and self.rng.random() < (0.2 if holds else 0.7):
            frame, holds = opposite, not holds
        text = self._statement(frame).worded(holds, self.rng)
        if holds and self.rng.random() < 0.3:
            text = self.direct(frame, slots).template
        return text.replace("{A}", self.rng.choice(("{A}", "it", "it", "they" if text[0] == "{" else "them")))

    def _asked(self, statement: _Statement) -> str:
        subject, verb, rest = statement
        question = f"{verb} {subject} {self._fill('very')} {rest}"
        return self._fill("asked", Q=question, S=statement.worded(True, self.rng))

    def _answer(self, holds: bool, echo: str) -> str:
        word = f"{self._fill('lead')} {self._fill('yes' if holds else 'no')}"
        return self.rng.choice((word, word, word, f"{word} {self._fill('pause')} {echo}", echo))

    def _ellipsis(self, statement: _Statement, holds: bool, alike: bool) -> str:
        rng, verb = self.rng, statement.any_verb(self.rng)
        if alike:
            joint = rng.choice((".", ".", ",", "and", ", and"))
            return f"{joint} {self._fill('so_does' if holds else 'nor_does', V=verb)}"
        if holds:
            short = rng.choice((f"{{E}} {verb} not", f"{{E}} {verb} not", "not {E}", "{E} , not so much"))
        else:
            short = f"{rng.choice(('', '', 'only'))} {{E}} {rng.choice(('', '', 'sure', 'really'))} {verb}"
        return f"{self._fill('whereas')} {short} {self._fill('though')}"

    def _endorsed(self, frame: Frame, clause: Clause) -> Clause:
        return clause._replace(template=self._fill("endorsed", S=clause.template))

    def _renamed(self, frame: Frame, clause: Clause) -> Clause:
        template, slots, claims = clause
        others = [color for color in self.colors if color not in slots.get("A", ())]
        if len(slots) != 1 or template.count("{A}") != 1 or "{a}" in template or not others:
            return clause
        mistaken = template.replace("{A}", "{X}")
        ways = (
            self._fill("renamed", S=mistaken),
            self._fill("renamed", S=mistaken),
            template.replace("{A}", self._fill("slip")),
            f"{mistaken} {self._fill('pause')} {self._fill('i_meant')} {template}",
        )
        return Clause(self.rng.choice(ways), slots | {"X": [self.rng.choice(others)]}, claims)

    def _likewise(self, frame: Frame, clause: Clause) -> Clause:
        template, slots, claims = clause
        if len(slots) != 1 or not (other := self._other(frame, slots, True)):
            return clause
        verb = self.rng.choice(("do", "will", "is", "can"))
        negative = " not " in f" {template} " or "never" in template
        echo = self._fill("nor_does" if negative else "so_does", V=verb)
        text = f"{template} {self.rng.choice(('.', '.', ',', ', and'))} {echo}"
        return Clause(text, slots | {"E": other["A"]}, claims | asserted(frame, other))

    def _idle(self) -> Clause:
        """Brings up a claim without making it."""
        rng = self.rng
        frames = [
            frame for frame in phrasebook().frames if frame.claims and frame.claims[0].predicate != "nothing"
        ]
        weights = [len(frame.loose) / 8 + len(frame.deniable) for frame in frames]
        while True:
            (frame,) = rng.choices(frames, weights)
            names = sorted({name for claim in frame.claims for name in claim.colors})
            if len(names) <= len(self.colors):
                break
        slots = {
            name: [color] for name, color in zip(names, rng.sample(self.colors, len(names)), strict=True)
        }
        if _opposite_of(frame) or asserted(frame, slots) <= self.truths:
            if frame.deniable and rng.random() < 0.4:
                text = f"{self._asked(self._statement(frame)).rstrip(',-:. ')} {rng.choice(('', self._fill('dunno')))}"
            else:
                said = self._statement(frame).worded(True, rng) if frame.deniable else None
                text = self._fill("open", S=said or self.direct(frame, slots).template)
            return Clause(text, slots, frozenset())
        if frame.deniable and rng.random() < 0.7:
            return self._argued(frame, slots, False)
        return Clause(self._fill("denied", S=self.direct(frame, slots).template), slots, frozenset())


def _opposite_of(frame: Frame) -> Frame | None:
    """The frame that is asserted by denying this one. Only danger and safety leave no third way."""
    if len(frame.claims) != 1 or frame.claims[0].predicate not in OPPOSITES:
        return None
    claims = (frame.claims[0]._replace(predicate=OPPOSITES[frame.claims[0].predicate]),)
    return next(other for other in phrasebook().frames if other.claims == claims)
