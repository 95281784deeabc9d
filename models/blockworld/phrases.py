"""What the English grammar builds: clauses and their parts, before references are resolved."""

from dataclasses import dataclass, replace
from fractions import Fraction

from ppl.models.blockworld.conditions import Property


class Unclear(Exception):
    """A clause has no reading that can be trusted. The message says why."""


class Impossible(Exception):
    """A clause describes what no scene can hold, so no other way to cut the sentence is tried."""


@dataclass(frozen=True)
class Amount:
    """Bounds on a count or, if `share`, on a proportion."""

    bounds: tuple[tuple[str, Fraction], ...]
    share: bool = False
    short_of_all: bool = False  # "all but two"

    @property
    def number(self) -> int | None:
        (op, value), *others = self.bounds
        return int(value) if op == "=" and not (others or self.share or self.short_of_all) else None


def exactly(number: int) -> Amount:
    return Amount((("=", Fraction(number)),))


def bounded(op: str, amount: Amount) -> Amount:
    ((_, value),) = amount.bounds
    if op == "~":
        slack = Fraction(1, 10) if amount.share else 1
        return replace(amount, bounds=((">=", max(value - slack, Fraction(0))), ("<=", value + slack)))
    return replace(amount, bounds=((op, value),))


ALL = Amount((("=", Fraction(1)),), share=True)
SOME = Amount(((">", Fraction(0)),))
NONE = exactly(0)


@dataclass(frozen=True)
class Attribute:
    """A colour, size or place. It has several options in "red or yellow" and (`each`) "on both edges"."""

    kind: str
    options: tuple[frozenset[Property], ...]
    each: bool = False
    divisible: bool = False  # a number may be of all the options together: "six red and yellow blocks"


def word(kind: str, *properties: Property) -> Attribute:
    return Attribute(kind, (frozenset(properties),))


@dataclass(frozen=True)
class Reference:
    """An attribute that depends on other things: "near it", "there", "tallest"."""

    relation: str
    target: "Phrase | None" = None


@dataclass(frozen=True)
class Joined:
    """Attributes under "not", "or" or "and"."""

    connective: str
    parts: tuple["Modifier", ...]


Modifier = Attribute | Reference | Joined


@dataclass(frozen=True)
class Noun:
    unit: str  # "block", "stack", or "one" for a noun to be found in the context
    plural: bool


@dataclass(frozen=True)
class Phrase:
    """A noun phrase. In "two of the three red stacks on the left", `amount` is 2 and `total` is 3."""

    amount: Amount | None = None
    total: Amount | None = None
    marks: frozenset[str] = frozenset()  # small words: the, a, any, only, other, ...
    before: tuple[Modifier, ...] = ()
    noun: Noun | None = None
    pronoun: str | None = None
    after: tuple[Modifier, ...] = ()


@dataclass(frozen=True)
class Statement:
    """A subject with a predicate. Without `predicate` it says that the subject exists."""

    subject: Phrase
    predicate: tuple[Modifier, ...] | None = None  # empty when left out: "... but the red ones are"
    floating: Amount | None = None  # "are mostly red"
    complement: Phrase | None = None  # "is a red stack", "has three blocks"
    verb: str = ""
    negated: bool = False


@dataclass(frozen=True)
class Contrast:
    """The size of `left` compared with `factor` times the size of `right`, plus `margin`."""

    left: Phrase
    op: str
    right: Phrase | None  # None when `left` names both: "as many red and yellow blocks"
    factor: Fraction = Fraction(1)
    margin: int = 0
    negated: bool = False
    verbless: bool = False  # "five stacks, more red than yellow"


@dataclass(frozen=True)
class Clause:
    body: Statement | Contrast | None  # None for "and nothing else"
    setting: tuple[Modifier, ...] = ()  # "On the left, ..."
    among: Phrase | None = None  # "Of the four stacks, ..."
    exception: Phrase | None = None  # "... except the one on the left"
