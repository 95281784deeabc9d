"""Which blocks a noun phrase picks out, given what has been said before it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod

from ppl.models.blockworld.conditions import (
    EXTREMES,
    AnyOf,
    Comparison,
    Condition,
    Group,
    Height,
    Property,
    Related,
    Term,
)
from ppl.models.blockworld.phrases import (
    ALL,
    NONE,
    Amount,
    Attribute,
    Joined,
    Modifier,
    Phrase,
    Reference,
    Unclear,
    word,
)
from ppl.models.blockworld.readings import Doubts

Attributes = tuple[Attribute, ...]
_MAX_CASES, _MAX_GROUP = 8, 300


def kinds(attributes: Attributes) -> set[str]:
    return {attribute.kind for attribute in attributes}


def only(attributes: Attributes, wanted: Iterable[str]) -> Attributes:
    return tuple(attribute for attribute in attributes if attribute.kind in set(wanted))


def properties(attributes: Attributes) -> frozenset[Property]:
    """The attributes taken together, with "on both edges" as "on an edge"."""
    return frozenset().union(
        *(a.options[0] if len(a.options) == 1 else {AnyOf(a.options)} for a in attributes)
    )


def distribute(attributes: Attributes) -> list[Attributes]:
    """The attributes once for each case: "on both edges" as "on the left edge" and "on the right edge"."""
    cases = [[Attribute(a.kind, (option,)) for option in a.options] if a.each else [a] for a in attributes]
    if prod(map(len, cases)) > _MAX_CASES:
        raise Unclear("it lists too many cases")
    return list(product(*cases))


def negate(attributes: Attributes) -> Attribute:
    options = attributes[0].options if len(attributes) == 1 else (properties(attributes),)
    return word("other", AnyOf(options, negated=True))


@dataclass(frozen=True)
class Things:
    unit: str
    attributes: Attributes = ()
    count: int | None = None

    @property
    def group(self) -> Group:
        return Group(self.unit, properties(self.attributes))

    @property
    def membership(self) -> frozenset[Property]:
        """What a block must have to be part of these things."""
        return self.group.properties | ({Height(">=", 2)} if self.unit == "stack" else set())

    def having(self, attributes: Attributes) -> "Things":
        return Things(self.unit, self.attributes + attributes)


def union(several: list[Things]) -> Things:
    if len(several) == 1:
        return several[0]
    same_unit = len({things.unit for things in several}) == 1
    options = tuple(t.group.properties if same_unit else t.membership for t in several)
    counts = [things.count for things in several if things.count is not None]
    total = sum(counts) if same_unit and len(counts) == len(several) else None
    return Things(several[0].unit if same_unit else "block", (Attribute("other", options),), total)


@dataclass
class Topic:
    """What later clauses may refer back to without naming it again."""

    things: Things  # "them"
    domain: Things  # what "the rest" is the rest of
    indefinite: bool
    listed: list[Things]  # this and the things listed with it by "and"
    parts: list[Things] = field(default_factory=list)  # "... two of them red, one tall"


@dataclass
class Discourse:
    doubts: Doubts
    conditions: list[Condition] = field(default_factory=list)
    mentions: list[Things] = field(default_factory=list)
    topic: Topic | None = None
    place: Attributes = ()
    coming_unit: str | None = None  # "two red and three yellow stacks"
    shares_which: bool = False  # "two of which are red and one of which is tall"
    ends_on_another: bool = False  # the clause before was like "a red stack near a yellow one"
    spelling_out: bool = False  # "three stacks on the left: two red stacks and ..."
    after_comma: bool = False  # "three tall stacks, two red ones and ..."

    def require(self, group: Group, op: str, other: int | Group) -> None:
        right = Term(other) if isinstance(other, Group) else Term(constant=other)
        self.conditions.append((Comparison(Term(group), op, right),))

    def attributes(self, modifiers: Iterable[Modifier], within: Things) -> Attributes:
        """Modifiers as attributes. Superlatives and "near each other" come last, as they depend on the others."""
        found: Attributes = ()
        for modifier in sorted(modifiers, key=_depends_on_the_rest):
            if isinstance(modifier, Attribute):
                found += (modifier,)
            elif isinstance(modifier, Joined):
                found += _join(modifier.connective, [self.attributes([m], within) for m in modifier.parts])
            else:
                found += self._reference(modifier, within.having(found))
        return found

    def _reference(self, reference: Reference, within: Things) -> Attributes:
        relation, target = reference.relation, reference.target
        if relation in ("there", "elsewhere"):
            if not self.place:
                raise Unclear("it refers to a place, but none has been named")
            return self.place if relation == "there" else (replace(negate(self.place), kind="place"),)
        if (
            len(str(within.group)) > _MAX_GROUP
        ):  # each relation repeats the group, so they could double it often
            raise Unclear("it has too many relations")
        if relation in EXTREMES:
            return (word("extreme", Related(relation, within.group)),)
        if target is None:  # "near each other"
            return (word("place", Related(relation, within.group)),)
        indefinite = not (target.pronoun or target.marks & {"the", "any"} or target.amount == ALL)
        beside = relation in ("near", "touching")
        number = target.amount and target.amount.number
        if target.amount not in (None, ALL) and (not number or (beside and number != 1) or not indefinite):
            raise Unclear("a relation to a number of things is not in the language")
        if target.amount == ALL and beside:
            raise Unclear("being near all of a group is not in the language")
        if "other" in target.marks or target.pronoun == "rest":  # a column is never compared with itself
            base = Things(self.unit(target, within.unit))
            things = base.having(self.attributes(target.before + target.after, base))
        else:
            things = self.things(target, unit=within.unit, inherit=False)
            if indefinite and number:
                self.mentions.append(things := replace(things, count=number))
        if number and not beside:  # these relations are to every one of a group, so there must be no more
            self.require(things.group, "=", number)
        sides = tuple(frozenset({Related(side, things.group)}) for side in ("left_of", "right_of"))
        if relation == "flanking":
            return (Attribute("place", sides, each=True),)
        if relation == "between":
            if things.count != 2:
                raise Unclear('"between" needs two things')
            # Neither to the left of both nor to the right of both, nor one of the two.
            return (word("place", AnyOf((*sides, things.membership), negated=True)),)
        kind = "place" if relation in ("near", "touching", "left_of", "right_of") else "size"
        return (word(kind, Related(relation, things.group)),)

    def unit(self, phrase: Phrase, default: str | None = None) -> str:
        if phrase.noun and phrase.noun.unit != "one":
            return phrase.noun.unit
        if any(getattr(m, "kind", "") == "size" or isinstance(m, Reference) for m in phrase.before):
            return "stack"
        if known := self._mentioned(phrase):
            return known.unit
        uncounted = phrase.amount in (None, NONE) and not (
            phrase.pronoun or phrase.marks - {"any", "only", "nothing but", "coloured"}
        )
        mass = (
            uncounted and bool(phrase.before) and (not phrase.noun or "coloured" in phrase.marks)
        )  # "no yellow"
        topic = self.topic.things.unit if self.topic and not mass else None
        return default or self.coming_unit or topic or "block"

    def _mentioned(self, phrase: Phrase) -> Things | None:
        """The things that "those stacks" or "the red ones" points back to, if they have been named."""
        pointing = "those" in phrase.marks
        if not (pointing or (phrase.marks & {"the", "of"} and phrase.noun and phrase.noun.unit == "one")):
            return None
        said = phrase.before + phrase.after
        own = tuple(modifier for modifier in said if isinstance(modifier, Attribute))
        if "other" in phrase.marks or len(own) < len(said) or not (own or pointing):
            return None
        unit = phrase.noun.unit if phrase.noun else "one"
        found = [
            mention
            for mention in self.mentions
            if unit in ("one", mention.unit)
            and mention.count != 0
            and mention.group.properties >= properties(own)
        ]
        # Of "three red stacks, one of them tall", "the red ones" are the three.
        whole = [m for m in found if not any(m.group.properties > other.group.properties for other in found)]
        if total := phrase.total and phrase.total.number:
            return next((mention for mention in reversed(found) if mention.count == total), None)
        if phrase.noun and not phrase.noun.plural:
            return next((mention for mention in reversed(found) if mention.count == 1), None)
        if not own:
            return next((mention for mention in reversed(found) if mention.count != 1), None)
        whole = list({mention.group: mention for mention in whole}.values())
        return (whole[-1] if pointing else union(whole)) if whole else None

    def things(
        self,
        phrase: Phrase,
        setting: Attributes = (),
        predicate: Attributes = (),
        unit: str | None = None,
        inherit: bool = True,
    ) -> Things:
        """The group that a phrase ranges over. What "the" takes for granted becomes a condition."""
        total = phrase.total.number if phrase.total else None
        base = Things(self.unit(phrase, unit))
        anaphoric = phrase.pronoun or not (phrase.noun or phrase.before or phrase.after)
        if "other" in phrase.marks or phrase.pronoun == "rest":
            things = self._rest(phrase, base, setting, predicate)
        elif (known := self._mentioned(phrase)) and (phrase.noun or phrase.before or phrase.after or total):
            things = known
        elif anaphoric and (phrase.pronoun or total or phrase.amount == ALL):
            things = self._antecedent(phrase.pronoun, total, predicate, phrase.amount)
            if phrase.after:
                things = things.having(self.attributes(phrase.after, things))
        elif anaphoric and self.topic is None and not self.coming_unit and not (setting or predicate):
            raise Unclear("it does not say what it counts")
        else:
            base = base.having(setting)
            own = self.attributes(phrase.before + phrase.after, base)
            inherited = self._inherited(phrase, setting + own, predicate) if inherit else ()
            things = base.having(inherited)
            things = things.having(
                self.attributes(phrase.before + phrase.after, things) if inherited else own
            )
            things = self._definite(phrase, things, total)
        if total and total > 1 and "extreme" in kinds(things.attributes):
            raise Unclear("a superlative can pick out only one stack, or those that tie")
        if phrase.total and phrase.total.share:
            raise Unclear("it gives a share, but not of what")
        if phrase.total and (total is None or things.count != total):
            for op, value in phrase.total.bounds:
                self.require(things.group, op, int(value))
            things = replace(things, count=total)
        return things

    def _definite(self, phrase: Phrase, things: Things, total: int | None) -> Things:
        singular = "the" in phrase.marks and phrase.noun is not None and not phrase.noun.plural
        count = 1 if singular else total
        if count is None or "extreme" in kinds(things.attributes):
            return things
        if "unique" not in phrase.marks:
            for mention in reversed(self.mentions):
                same = (mention.unit, mention.count) == (things.unit, count)
                if same and mention.group.properties >= things.group.properties:
                    return mention
        if singular and not total:
            self.require(things.group, "=", 1)
            return replace(things, count=1)
        return things

    def _antecedent(
        self, pronoun: str | None, total: int | None, predicate: Attributes, amount: Amount | None
    ) -> Things:
        if self.topic is None:
            if total:
                return Things("stack")
            if pronoun in (None, "it", "they") and predicate:  # "it's all red"
                return Things("block")
            raise Unclear("it refers back, but nothing has been named")
        last, listed = self.mentions[-1], self.topic.listed
        together = union(listed)
        if pronoun == "which" and amount and self.topic.parts and self.shares_which:
            return self.topic.things
        if pronoun == "which" and last.count == 1 and self.ends_on_another:
            raise Unclear('"which" could be either of two things')
        if pronoun in ("which", "subject"):
            whole = not self.topic.indefinite or len(self.topic.parts) > 1
            return self.topic.things if pronoun == "subject" and whole else last
        if pronoun in ("former", "latter"):
            if len(listed) != 2:
                raise Unclear(f'"the {pronoun}" needs a list of two')
            return listed[pronoun == "latter"]
        if pronoun == "those" and last.count != 1 and (len(listed) == 1 or self.topic.parts):
            return last
        if (
            pronoun == "it"
            and len(listed) > 1
            and last.count == listed[-2].count == 1
            and self.doubts.either()
        ):
            return listed[-2]
        if pronoun == "it" or total:
            for candidate in (last, together, *reversed(self.mentions)):
                if candidate.count == (total or 1):
                    return candidate
            if pronoun == "it" and "extreme" in kinds(last.attributes):
                return last
            if pronoun == "it":
                raise Unclear('"it" has no single thing to refer to')
        said = set().union(*(kinds(things.attributes) for things in listed))
        if len(listed) > 1 and not self.topic.parts and not said & kinds(predicate):
            whole = last.count == 1 or (
                "place" not in said and self.topic.indefinite and amount in (None, ALL, NONE)
            )
            return together if whole or self.doubts.either() else last
        if pronoun == "them" and last != self.topic.things and last.count != 1 and list(listed) == [last]:
            # "Some stacks are tall, and two of them are red": two of the tall ones, or of the stacks?
            restated = kinds(last.attributes) & kinds(predicate)
            if not restated:
                return last if self.topic.indefinite or self.doubts.either() else self.topic.things
        return last if pronoun in ("they", "those") else self.topic.things

    def _inherited(self, phrase: Phrase, own: Attributes, predicate: Attributes) -> Attributes:
        """What a phrase without a full noun takes from the topic: "two red stacks here and one there"."""
        if self.topic is None:
            return ()
        theirs, said = self.topic.things.attributes, kinds(own + predicate)
        contrast = said & kinds(theirs)
        if self.spelling_out and not contrast and self.topic.indefinite:
            return theirs
        if self.coming_unit or (phrase.noun and phrase.noun.unit != "one"):
            return ()
        if self.unit(phrase) != self.topic.things.unit and len({m.unit for m in self.mentions}) > 1:
            raise Unclear('"one" could be a block or a stack')
        picked = self.topic.listed[-1]
        counted = not (phrase.noun or self.topic.indefinite or self.topic.parts) and (picked.count or 0) > 1
        if counted and not said & kinds(picked.attributes) and self.doubts.either():
            return (
                picked.attributes
            )  # "Two of the stacks are tall. One is red": one of the two, or of them all?
        if "the" in phrase.marks and self.topic.indefinite and not kinds(own) & kinds(theirs):
            if "colour" in contrast:  # "the tallest one is yellow" is not about the yellow ones alone
                shared = [a for a in theirs if all(a in things.attributes for things in self.topic.listed)]
                return tuple(attribute for attribute in shared if attribute.kind != "colour")
            contrast = set()
        whole_group = "the" in phrase.marks or (phrase.noun and not phrase.amount and predicate)
        if "colour" in contrast and whole_group and not self.topic.indefinite:
            # "The red stacks on the left are tall, and the yellow ones are short": which yellow ones?
            places = only(theirs, {"place"} - said)
            return places if places and self.doubts.either() else ()
        if "colour" in contrast or not (phrase.noun or phrase.amount or phrase.marks):
            return ()
        if contrast:
            return only(
                theirs,
                ({"colour"} if phrase.noun and own[:1] != only(own, ["place"])[:1] else {"colour", "size"})
                - said,
            )
        is_part = phrase.noun is None or (
            self.topic.indefinite and ("the" in phrase.marks or self.after_comma)
        )
        listed = self.topic.listed
        if is_part and len(listed) > 1 and not self.topic.parts and self.doubts.either():
            return union(listed).attributes  # "two red stacks and three yellow ones, and one is tall"
        return theirs if is_part else ()

    def _rest(self, phrase: Phrase, base: Things, setting: Attributes, predicate: Attributes) -> Things:
        if self.topic is None:
            raise Unclear('"other" refers back, but nothing has been named')
        own = setting + self.attributes(phrase.before + phrase.after, base)
        if not phrase.noun or phrase.noun.unit == "one":
            if self.topic.parts:
                base = base.having(self.topic.things.attributes)
            elif "the" in phrase.marks or phrase.pronoun:
                base = base.having(
                    only(self.topic.domain.attributes, kinds(self.topic.domain.attributes) - kinds(own))
                )
            else:
                base = base.having(self._inherited(phrase, own, predicate))
        taken = self.topic.parts or self.topic.listed
        options = tuple(t.group.properties if t.unit == base.unit else t.membership for t in taken)
        return base.having((*own, word("other", AnyOf(options, negated=True))))


def _depends_on_the_rest(modifier: Modifier) -> bool:
    return isinstance(modifier, Reference) and modifier.target is None


def _join(connective: str, parts: list[Attributes]) -> Attributes:
    flat = sum(parts, ())
    if connective == "not":
        return (negate(flat),)
    if connective == "or":
        kind = flat[0].kind if len(kinds(flat)) == 1 else "other"
        return (Attribute(kind, tuple(properties(part) for part in parts)),)
    joined: Attributes = ()
    for kind in sorted(kinds(flat)):
        same = only(flat, [kind])
        options = [option for attribute in same for option in attribute.options]
        # "Red and yellow" names two cases; "on the left, at the edge" narrows one.
        cases = len(same) > 1 and all(o and all(isinstance(p, str) for p in o) for o in options)
        narrows = {"edge"} in options and ({"left"} in options or {"right"} in options)
        joined += (
            (Attribute(kind, tuple(options), each=True, divisible=True),) if cases and not narrows else same
        )
    return joined
