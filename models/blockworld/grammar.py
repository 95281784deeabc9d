"""From tagged phrases to clauses, by the grammar in english.lark."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import groupby
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput
from lark.lexer import Lexer

from ppl.models.blockworld.conditions import Height
from ppl.models.blockworld.phrases import (
    ALL,
    NONE,
    Amount,
    Attribute,
    Clause,
    Contrast,
    Impossible,
    Joined,
    Modifier,
    Noun,
    Phrase,
    Reference,
    Statement,
    Unclear,
    bounded,
    exactly,
    word,
)
from ppl.models.blockworld.tagger import VERBS, Tagged

_BLOCKS = Noun("block", plural=True)
_AUXILIARIES = {"is", "are", "was", "were", "do", "does", "not"}
_SIZES = [word("size", size) for size in ("short", "tall", "very_tall")]


class _Tags(Lexer):
    def __init__(self, configuration: Any) -> None: ...

    def lex(self, tagged: Any) -> Iterator[Token]:  # type: ignore[override]
        return (Token(t.tag, t) for t in tagged)


@cache
def _parser() -> Lark:
    return Lark.open("english.lark", rel_to=__file__, start="clause", lexer=_Tags, maybe_placeholders=False)


def parse_clause(tagged: Sequence[Tagged]) -> Clause | None:
    """The clause that these phrases make, or None if they make none."""
    try:
        return _build(_parser().parse(tagged)).value  # type: ignore[arg-type]
    except (UnexpectedInput, Unclear):
        return None


class _Parts(list[Tagged]):
    """The children of a rule, each tagged with its terminal or with the name of its own rule."""

    def all(self, *tags: str) -> list[Any]:
        return [part.value for part in self if part.tag in tags]

    def get(self, *tags: str, default: Any = None) -> Any:
        return next(iter(self.all(*tags)), default)

    def has(self, *tags: str) -> bool:
        return bool(self.all(*tags))

    @property
    def modifiers(self) -> tuple[Modifier, ...]:
        return tuple(part.value for part in self if isinstance(part.value, Modifier))

    @property
    def negated(self) -> bool:
        words = [w for part in self if part.tag in VERBS for w in part.text.split()]
        return (words.count("not") + words.count("never")) % 2 == 1


def _build(node: Tree | Token) -> Tagged:
    if isinstance(node, Token):
        return node.value
    parts = _Parts(_build(child) for child in node.children)
    return Tagged(str(node.data), getattr(_Rules, node.data)(parts), " ".join(p.text for p in parts))


def _coordinate(parts: _Parts) -> Modifier:
    """One modifier from a list. "Or" binds tighter than "and"."""
    joined: list[Modifier] = []
    for previous, part in zip([None, *parts], parts, strict=False):
        if isinstance(part.value, Modifier):
            if previous is not None and previous.tag in ("OR", "NOR"):
                joined.append(Joined("or", (joined.pop(), part.value)))
            elif previous is not None and part.tag == "place" and _can_be_placed(previous.value):
                # In "is near the red stack on the left", it is the red stack that is on the left.
                joined[-1] = replace(previous.value, target=_located(previous.value.target, part.value))
            else:
                joined.append(part.value)
    whole = joined[0] if len(joined) == 1 else Joined("and", tuple(joined))
    return Joined("not", (whole,)) if parts.has("NEITHER") else whole


def _can_be_placed(modifier: Any) -> bool:
    return isinstance(modifier, Reference) and bool(modifier.target and modifier.target.noun)


def _merge(*phrases: Phrase) -> Phrase:
    return Phrase(
        next((p.amount for p in phrases if p.amount), None),
        next((p.total for p in phrases if p.total), None),
        frozenset().union(*(p.marks for p in phrases)),
        sum((p.before for p in phrases), ()),
        next((p.noun for p in phrases if p.noun), None),
        next((p.pronoun for p in phrases if p.pronoun), None),
        sum((p.after for p in phrases), ()),
    )


def _marks(parts: _Parts) -> frozenset[str]:
    marks = {p.tag.lower() for p in parts if p.tag in ("THE", "A", "ANY", "OTHER", "ANOTHER", "OF")}
    if any(part.tag == "THE" and part.text != "the" for part in parts):
        marks |= {"those"}
    if parts.has("ONLY"):
        tags = [p.tag for p in parts]
        unique = "THE" in tags[: tags.index("ONLY")]
        marks |= {"unique"} if unique else {"only", "nothing but"} if parts.get("ONLY") else {"only"}
    return frozenset(marks)


def _height(amount: Amount) -> Attribute:
    if amount.share or amount.short_of_all:
        raise Unclear("a height must be a number of blocks")
    return word("size", *(Height(op, int(value)) for op, value in amount.bounds))


def _located(phrase: Phrase, *places: Modifier) -> Phrase:
    return replace(phrase, after=phrase.after + places)


def _statement(parts: _Parts, subject: Phrase, **fields: Any) -> Statement:
    floating = parts.get("floating")
    if floating and floating.marks & {"both"}:
        subject = replace(subject, total=subject.total or exactly(2), marks=subject.marks | {"both"})
    verb = fields.pop("verb", "be")
    if floating and "only" in floating.marks:
        verb += " only"
        floating = None
    return Statement(
        subject, floating=floating and floating.amount, verb=verb, negated=parts.negated, **fields
    )


class _Rules:
    """One function for each rule of the grammar, from its children to its value."""

    @staticmethod
    def clause(parts: _Parts) -> Clause:
        if len(parts.all("among")) > 1 or len(parts.all("exception")) > 1:
            raise Unclear("too many qualifications")
        fronts = ("setting", "among", "exception", "COMMA")
        body = next(p.value for p in parts if p.tag not in fronts)
        if isinstance(body, Clause):
            if parts.has("exception"):
                raise Unclear("too many qualifications")
            return replace(body, setting=tuple(parts.all("setting")), among=parts.get("among"))
        body, regions = body if isinstance(body, tuple) else (body, ())
        return Clause(body, (*parts.all("setting"), *regions), parts.get("among"), parts.get("exception"))

    setting = predicate = staticmethod(_coordinate)

    @staticmethod
    def adjectives(parts: _Parts) -> Modifier:
        runs = [
            list(run)
            for linking, run in groupby(parts, lambda part: part.tag in ("AND", "OR"))
            if not linking
        ]
        words = [[part.value for part in run if part.tag == "ADJECTIVE"] for run in runs]
        if len(words) < 2 or min(map(len, words)) < 2:
            return _coordinate(parts)
        if any(len(adjective.options) > 1 for run in words for adjective in run):
            raise Unclear("too many cases")
        # "Tall red and short yellow" names two kinds, not four.
        options = tuple(frozenset().union(*(adjective.options[0] for adjective in run)) for run in words)
        return Attribute("other", options, each=parts.has("AND"), divisible=True)

    @staticmethod
    def among(parts: _Parts) -> Phrase:
        return parts.get("phrase", "attribute_only")

    exception = among

    @staticmethod
    def attribute_only(parts: _Parts) -> Phrase:
        return Phrase(noun=_BLOCKS, after=parts.modifiers)

    @staticmethod
    def exists(parts: _Parts) -> Statement:
        return Statement(parts.get("phrase"), verb="exist" * parts.has("EXIST", "BE"), negated=parts.negated)

    @staticmethod
    def predicates(parts: _Parts) -> Statement:
        verb = {word for part in parts if part.tag == "BE" for word in part.text.split()}
        if not parts.modifiers and verb - _AUXILIARIES:  # "two towers are standing"
            return _Rules.exists(parts)
        return _statement(parts, parts.get("phrase"), predicate=parts.modifiers)

    @staticmethod
    def predicates_with_exception(parts: _Parts) -> Clause:
        return Clause(_Rules.predicates(parts), exception=parts.get("exception"))

    @staticmethod
    def numbers(parts: _Parts) -> Statement:
        phrase, amount = parts.get("phrase"), parts.get("amount")
        if (
            phrase.amount
            or phrase.total
            or phrase.pronoun
            or amount.share
            or not (phrase.noun or phrase.before)
        ):
            raise Unclear("only a plain group has a number")
        counted = _located(replace(phrase, amount=amount, marks=frozenset()), *parts.modifiers)
        return Statement(counted, verb="exist", negated=parts.negated)

    @staticmethod
    def predicates_without_verb(parts: _Parts) -> Statement:
        if not (parts.get("phrase").noun or parts.get("phrase").pronoun or parts.get("phrase").after):
            raise Unclear("the adjective belongs to the phrase")
        return _Rules.predicates(parts)

    @staticmethod
    def bare_predicate(parts: _Parts) -> Modifier:
        if parts[0].tag == "NOT":
            parts = _Parts([replace(parts[1], value=Joined("not", (parts[1].value,))), *parts[2:]])
        return _coordinate(parts)

    @staticmethod
    def identifies(parts: _Parts) -> Statement:
        return _statement(parts, parts.get("phrase"), complement=parts.get("complement"))

    @staticmethod
    def possesses(parts: _Parts) -> Statement:
        subject, complement = parts.all("phrase")
        if parts.has("FORM") and complement.amount and complement.amount.share and not parts.negated:
            return _share_of(subject, complement)
        return _statement(parts, subject, complement=complement, verb="form" if parts.has("FORM") else "have")

    @staticmethod
    def occupies(parts: _Parts) -> Statement:
        return _Rules.predicates(parts)

    @staticmethod
    def alike(parts: _Parts) -> Statement:
        return _statement(parts, parts.get("phrase"), verb=f"match in {parts.get('ALIKE')}")

    @staticmethod
    def likewise(parts: _Parts) -> Statement | tuple:
        negated = parts[0].text.startswith(("neither", "nor"))
        if parts.has("region", "AT"):
            return Statement(Phrase(), verb="likewise"), (parts.get("region", "AT"),)
        return Statement(parts.get("phrase"), predicate=(), verb="be", negated=negated)

    @staticmethod
    def dominates(parts: _Parts) -> tuple:
        share = Amount(((parts.get("MAJORITY"), Fraction(1, 2)),), share=True)
        return _share_of(parts.get("phrase"), Phrase(share)), parts.modifiers

    @staticmethod
    def continues(parts: _Parts) -> Statement:
        verb = "be" if parts.has("BE") else ""
        return _statement(parts, Phrase(pronoun="subject"), predicate=parts.modifiers, verb=verb)

    @staticmethod
    def continues_having(parts: _Parts) -> Statement:
        return _statement(parts, Phrase(pronoun="subject"), complement=parts.get("phrase"), verb="have")

    @staticmethod
    def vacant(parts: _Parts) -> tuple:
        place, neither = _region(parts)
        statement = Statement(
            Phrase(noun=_BLOCKS), verb="exist", negated=parts.get("EMPTY") ^ parts.negated ^ neither
        )
        if (parts.get("floating") or Phrase(ALL)).amount != ALL:
            raise Unclear("how empty is not clear")
        return statement, (place,)

    @staticmethod
    def lacks(parts: _Parts) -> tuple:
        if parts.negated or (parts.get("floating") or Phrase(ALL)).amount != ALL:
            raise Unclear("how much is lacking is not clear")
        return Statement(parts.get("phrase"), verb="exist", negated=True), tuple(parts.all("region"))

    @staticmethod
    def region_is(parts: _Parts) -> Statement:
        place, neither = _region(parts)
        if neither:
            raise Unclear("the negation could cover all of the blocks or each")
        subject = Phrase(marks=frozenset({"the"}), noun=_BLOCKS, after=(place,))
        return _statement(parts, subject, predicate=(parts.get("adjectives"),))

    @staticmethod
    def region_has(parts: _Parts) -> tuple | Statement:
        (place, neither), phrase, floating = _region(parts), parts.get("phrase"), parts.get("floating")
        bare = not phrase.amount and not phrase.marks
        if (
            not parts.has("HAVE")
            and not (phrase.noun or phrase.after)
            and (bare or (phrase.amount and phrase.amount.share))
        ):
            subject = Phrase(marks=frozenset({"the"}), noun=_BLOCKS, after=(place,))
            statement = _statement(parts, subject, predicate=phrase.before)
            return replace(statement, floating=statement.floating or phrase.amount)
        if floating and (
            "only" in floating.marks or (bare and floating.amount == ALL and not parts.has("HAVE"))
        ):
            phrase = replace(phrase, marks=phrase.marks | {"only"})
        elif floating and bare and floating.amount != ALL:
            phrase = replace(phrase, amount=floating.amount, marks=frozenset({"float"}))
        elif floating and floating.amount != ALL:
            raise Unclear("two quantities")
        return Statement(phrase, verb="exist", negated=parts.negated ^ neither), (place,)

    @staticmethod
    def compares(parts: _Parts) -> tuple:
        op, factor, margin = parts.get("degree")
        left, right, places = parts.get("compared"), parts.get("standard"), tuple(parts.all("region"))
        if right and right.after and places:  # "the left has more than the right"
            left, places = _located(left, *places), ()
        return Contrast(left, op, right, factor, margin, parts.negated, parts[0].tag == "degree"), places

    @staticmethod
    def degree(parts: _Parts) -> tuple[str, Fraction, int]:
        number, bound = parts.get("NUMBER"), parts.get("BOUND", default="=")
        if bound == "~" or (number and number.share != parts.has("AS_MANY")):
            raise Unclear("the comparison is vague")
        if parts.has("AS_MANY"):
            return bound, number.bounds[0][1] if number else parts.get("TIMES", default=Fraction(1)), 0
        return _by(parts.get("MORE"), bound, number)

    @staticmethod
    def compared(parts: _Parts) -> Phrase:
        return _located(parts.get("phrase"), *parts.modifiers)

    @staticmethod
    def standard(parts: _Parts) -> Phrase:
        return _located(parts.get("phrase", default=Phrase()), *parts.modifiers)

    @staticmethod
    def outnumbers(parts: _Parts) -> tuple:
        (left, right), margin = parts.all("phrase"), parts.get("margin", default=_Parts())
        op, factor, gap = (
            parts.get("OUTNUMBER", "BOUND", default="="),
            parts.get("TIMES", default=Fraction(1)),
            0,
        )
        if op == "~" or margin.get("BOUND") == "~":
            raise Unclear("the comparison is vague")
        if margin.has("RATIO"):
            op, factor = "=", margin.get("RATIO") ** (1 if op == ">" else -1)
        elif margin:
            op, factor, gap = _by(op, margin.get("BOUND", default="="), margin.get("NUMBER"))
        return Contrast(left, op, right, factor, gap, parts.negated), margin.modifiers

    @staticmethod
    def margin(parts: _Parts) -> _Parts:
        return parts

    @staticmethod
    def ties(parts: _Parts) -> tuple:
        left, right, *_ = *parts.all("phrase"), None
        return Contrast(left, "=", right, negated=parts.negated), parts.modifiers

    @staticmethod
    def nothing_else(parts: _Parts) -> None:
        return None

    @staticmethod
    def region(parts: _Parts) -> Modifier:
        if parts.has("NEITHER"):
            return Joined("neither", parts.modifiers)
        return _coordinate(parts)

    @staticmethod
    def floating(parts: _Parts) -> Phrase:
        return Phrase(parts.get("FLOAT", default=ALL), marks=frozenset({parts[0].tag.lower()}))

    @staticmethod
    def phrase(parts: _Parts) -> Phrase:
        pronoun = "which" if parts.has("WHICH") else parts.get("PRONOUN")
        inner = parts.all("determiner", "quantifier", "nominal")
        if (
            parts.has("accompanied")
            and any(p.noun and (p.noun.unit == "block" or p.noun.plural) for p in inner)
            and (parts.get("accompanied").parts[1:] or _merge(*inner).noun == _BLOCKS)
        ):
            raise Unclear('"with" begins a clause of its own')
        return _checked(_merge(*inner, Phrase(marks=_marks(parts), pronoun=pronoun, after=parts.modifiers)))

    @staticmethod
    def complement(parts: _Parts) -> Phrase:
        head = next(i for i, part in enumerate(parts) if part.tag == "head")
        before, after = _Parts(parts[:head]).modifiers, _Parts(parts[head:]).modifiers
        return _checked(
            _merge(Phrase(parts.get("amount"), None, _marks(parts), before, after=after), parts.get("head"))
        )

    @staticmethod
    def determiner(parts: _Parts) -> Phrase:
        if parts.has("ANOTHER"):
            return Phrase(parts.get("amount", default=exactly(1)), marks=frozenset({"other"}))
        if parts[0].tag == "amount":  # "half of all blocks"
            return Phrase(parts.get("amount"), marks=frozenset({"of"}))
        outer = parts.get("quantifier", default=Phrase(ALL if parts.has("ALL", "BOTH") else None))
        return _merge(Phrase(total=parts.get("amount"), marks=_marks(parts)), outer)

    @staticmethod
    def quantifier(parts: _Parts) -> Phrase:
        if parts.has("BOTH", "NEITHER"):
            return Phrase(ALL if parts.has("BOTH") else NONE, total=exactly(2))
        if parts.has("FLOAT"):
            return Phrase(parts.get("FLOAT"), marks=frozenset({"float"}))
        amount = ALL if parts.has("ALL") else exactly(1) if parts.has("A") else parts.get("amount")
        single = {"a"} if amount == exactly(1) else set()
        return Phrase(amount, marks=_marks(parts) | single)

    @staticmethod
    def amount(parts: _Parts) -> Amount:
        amount = parts.get("NUMBER", "QUANTITY")
        return bounded(parts.get("TAIL", "BOUND"), amount) if parts.has("BOUND", "TAIL") else amount

    @staticmethod
    def nominal(parts: _Parts) -> Phrase:
        return _merge(Phrase(before=parts.modifiers), *parts.all("head"))

    @staticmethod
    def head(parts: _Parts) -> Phrase:
        if parts.has("COLOURED"):
            return Phrase(
                before=parts.modifiers, noun=Noun("one", plural=True), marks=frozenset({"coloured"})
            )
        if parts.has("contents") and parts.get("NOUN").unit == "block":
            raise Unclear("only a stack is made of blocks")
        tail = {parts.get("TAIL")} if parts.has("TAIL") else set()
        tail |= {"contents"} if parts.has("contents") else {"things"} if "thing" in parts[0].text else set()
        return Phrase(
            noun=parts.get("NOUN"),
            marks=_marks(parts) - {"of"} | tail,
            before=parts.get("contents", default=()),
        )

    @staticmethod
    def contents(parts: _Parts) -> tuple[Modifier, ...]:
        if parts.get("NOUN", default=_BLOCKS).unit == "stack":
            raise Unclear("a stack is made of blocks")
        return parts.modifiers + tuple(_height(amount) for amount in parts.all("amount"))

    @staticmethod
    def extreme(parts: _Parts) -> Reference:
        return Reference(parts.get("EXTREME"))

    @staticmethod
    def height(parts: _Parts) -> Attribute:
        return _height(parts.get("amount", "NUMBER"))

    @staticmethod
    def restriction(parts: _Parts) -> Modifier:
        return parts.get("predicate")

    @staticmethod
    def accompanied(parts: _Parts) -> Modifier:
        phrase = parts.get("phrase")
        placed = any(modifier != word("place") for modifier in phrase.after)  # "in it" is no place
        if (
            phrase.amount
            and phrase.amount.number != 0
            and phrase.noun
            and phrase.noun.unit == "block"
            and not placed
        ):
            return Joined("and", (*phrase.before, _height(phrase.amount)))  # "a stack with three blocks"
        raise Unclear('"with" begins a clause of its own')

    @staticmethod
    def place(parts: _Parts) -> Modifier:
        return Reference(parts[0].tag.lower()) if parts.has("THERE", "ELSEWHERE") else _coordinate(parts)

    @staticmethod
    def relation(parts: _Parts) -> Modifier:
        relation, target = parts.get("RELATION"), parts.get("phrase")
        counts_blocks = (
            target and target.amount and (target.noun or _BLOCKS).unit == "block" and not target.before
        )
        if relation in ("taller_than", "shorter_than") and counts_blocks and target.amount.number:
            return _height(bounded(">" if relation == "taller_than" else "<", target.amount))
        return (
            Joined("not", (Reference("near", target),)) if relation == "far" else Reference(relation, target)
        )

    @staticmethod
    def negation(parts: _Parts) -> Joined:
        return Joined("not", parts.modifiers)


def _checked(phrase: Phrase) -> Phrase:
    """Refuse what no scene has: a stack of two colours, or a block with a size of its own."""
    noun, adjectives = phrase.noun, [a for m in phrase.before for a in getattr(m, "parts", [m])]
    lists = [m for m in phrase.before if isinstance(m, Joined) and m.connective == "and"]
    mixed = any({word("colour", "red"), word("colour", "yellow")} <= set(m.parts) for m in lists)
    if noun and mixed and (not noun.plural or (phrase.amount and "contents" in phrase.marks)):
        raise Impossible("each stack is of one colour")
    if (
        noun
        and noun.unit == "block"
        and "things" not in phrase.marks
        and any(a in _SIZES for a in adjectives)
    ):
        raise Impossible("all blocks are of one size, and only stacks are tall or short")
    return replace(phrase, marks=phrase.marks - {"contents", "things"})


def _share_of(part: Phrase, whole: Phrase) -> Statement:
    """Turn "red blocks make up half of them" into "half of them are red"."""
    if part.amount or part.total or not part.before:
        raise Unclear("only a kind of thing can make up a share")
    noun = whole.noun or (None if whole.pronoun else part.noun or _BLOCKS)
    return Statement(replace(whole, noun=noun, after=whole.after + part.after), part.before, verb="be")


def _region(parts: _Parts) -> tuple[Modifier, bool]:
    """The place that is a clause's subject, and whether it is negated by "neither"."""
    place = parts.get("region")
    if isinstance(place, Joined) and place.connective == "neither":
        return Joined("and", place.parts), True
    return place, False


def _by(direction: str, bound: str, gap: Amount | None) -> tuple[str, Fraction, int]:
    """The operator, factor and margin of "more" or "at least two fewer"."""
    if gap is None:
        return direction, Fraction(1), 0
    if gap.number is None or direction not in ("<", ">"):
        raise Unclear("the difference must be a number")
    if direction == ">":
        return bound, Fraction(1), gap.number
    return bound.translate(str.maketrans("<>", "><")), Fraction(1), -gap.number
