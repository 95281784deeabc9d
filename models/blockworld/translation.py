"""The built-in translator, from an English description to a program."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, pairwise

from ppl.errors import InputError
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.grammar import disambiguate, parse_clause
from ppl.models.blockworld.lexicon import Tagged, tag
from ppl.models.blockworld.meaning import Interpreter
from ppl.models.blockworld.notation import MAX_CHARACTERS as MAX_PROGRAM
from ppl.models.blockworld.phrases import NONE, Attribute, Clause, Phrase, Statement, Unclear

MAX_CHARACTERS = 1000
MAX_CLAUSES = 24
_MAX_CLAUSE_PHRASES = 30
_LINKS = {"COMMA", "AND", "BUT", "WITH", "OR", "NOR"}


@dataclass(frozen=True)
class _Linked:
    link: frozenset[str]  # the tags that join it to the clause before; empty at the start of a sentence
    clause: Clause
    text: str

    @property
    def listing(self) -> Statement | None:
        """The clause's body, if it only says that some things exist."""
        body = self.clause.body
        plain = isinstance(body, Statement) and body.predicate is None and body.verb in ("", "exist")
        return body if isinstance(body, Statement) and plain else None

    @property
    def goes_on(self) -> bool:
        """Whether it adds to the clause before, with no verb or setting of its own."""
        return bool(self.link and self.listing and not self.listing.verb and not self.clause.setting)


def check_length(text: str) -> None:
    if not text.strip() or len(text) > MAX_CHARACTERS:
        raise InputError(f"a description must have between 1 and {MAX_CHARACTERS:,} characters")


def translate(text: str) -> Program:
    """The literal meaning of a description. A clause that is not understood raises `InputError`."""
    check_length(text)
    sentences = groupby(disambiguate(tag(text)), key=lambda phrase: phrase.tag == "STOP")
    clauses = [clause for stop, sentence in sentences if not stop for clause in _split(list(sentence))]
    if not clauses:
        raise InputError("the description says nothing about blocks")
    if len(clauses) > MAX_CLAUSES:
        raise InputError(f"a description may have at most {MAX_CLAUSES} clauses")
    clauses = _share_backwards(_carry_negation(clauses))
    interpreter = Interpreter()
    for index, linked in enumerate(clauses):
        interpreter.coming_unit = _coming_unit(clauses[index:])
        try:
            listed = linked.goes_on or (linked.clause.body is None and bool(linked.link))
            interpreter.read(linked.clause, listed)
            program = Program(tuple(dict.fromkeys(interpreter.conditions)))
            if len(str(program)) > MAX_PROGRAM:
                raise Unclear("the description has grown too involved")
        except Unclear as reason:
            raise _refusal(linked.text, str(reason)) from None
    return program


def _refusal(clause: str, reason: str) -> InputError:
    return InputError(f'cannot understand "{clause}": {reason}. Reword it, or give a program with --program')


def _spell(phrases: Sequence[Tagged]) -> str:
    return " ".join(phrase.text for phrase in phrases).replace(" ,", ",")


def _split(sentence: list[Tagged]) -> list[_Linked]:
    """Cut a sentence into clauses at links, preferring long clauses. Every phrase must be used."""
    ends = [i for i, t in enumerate(sentence) if t.tag in _LINKS or t.tag == "WHICH"] + [len(sentence)]
    stuck = 0

    @cache
    def clauses_from(position: int) -> list[_Linked] | None:
        nonlocal stuck
        start = next((i for i in range(position, len(sentence)) if sentence[i].tag not in _LINKS), None)
        if start is None:
            return []
        stuck = max(stuck, start)
        for end in reversed([end for end in ends if start < end <= start + _MAX_CLAUSE_PHRASES]):
            clause = parse_clause(sentence[start:end])
            if clause and (rest := clauses_from(end)) is not None:
                link = frozenset(phrase.tag for phrase in sentence[position:start])
                return [_Linked(link, clause, _spell(sentence[start:end])), *rest]
        return None

    unknown = [i for i, phrase in enumerate(sentence) if phrase.tag == "UNKNOWN"]
    if unknown:
        start = max((end + 1 for end in ends if end < unknown[0]), default=0)
        clause = sentence[start : min(end for end in ends if end > unknown[0])]
        raise _refusal(_spell(clause), f'"{sentence[unknown[0]].text}" is not in the vocabulary')
    found = clauses_from(0)
    if found is None:
        raise _refusal(_spell(sentence[stuck:]), "the grammar has no reading for it")
    return found


def _carry_negation(clauses: list[_Linked]) -> list[_Linked]:
    """Read "no red stacks or yellow blocks" as two denials. No other "or" between clauses is understood."""
    done: list[_Linked] = []
    for linked in clauses:
        if linked.link & {"OR", "NOR"}:
            before, body = done[-1].listing if done else None, linked.listing
            if not (before and body and linked.goes_on and (before.negated or before.subject.amount == NONE)):
                raise _refusal(linked.text, '"or" between clauses is not in the language')
            linked = replace(
                linked,
                link=frozenset({"AND"}),
                clause=replace(linked.clause, body=replace(body, negated=True)),
            )
        done.append(linked)
    return done


def _share_backwards(clauses: list[_Linked]) -> list[_Linked]:
    """Give the earlier items of a list what is said after the last: "two red and one yellow on the left"."""
    clauses = list(clauses)
    for index in reversed(range(len(clauses) - 1)):
        this, following = clauses[index], clauses[index + 1]
        body, after = this.listing, following.clause.body
        if not (body and isinstance(after, Statement) and following.link == {"AND"}):
            continue
        if body.subject.after or this.clause.setting or following.clause.setting or after.subject.pronoun:
            continue
        nouns = {p.noun.unit for p in (body.subject, after.subject) if p.noun} - {"one"}
        if not this.link and not body.verb and after.predicate and after.subject.before:
            body = replace(after, subject=body.subject)
        elif (
            following.goes_on
            and (len(nouns) < 2 or after.negated)
            and after.subject.before
            and after.subject.noun
        ):
            body = replace(body, subject=replace(body.subject, after=tuple(_wide_places(after.subject))))
        clauses[index] = replace(this, clause=replace(this.clause, body=body))
    return clauses


def _wide_places(phrase: Phrase) -> Iterator[Attribute]:
    """A phrase's places, less those that have room for one column only."""
    for place in phrase.after:
        if isinstance(place, Attribute) and place.kind == "place":
            narrow = place.options[0] == {"center"} or place.options[0] > {"edge"}
            yield from [] if narrow else [place]


def _coming_unit(clauses: list[_Linked]) -> str | None:
    """The noun that a list leaves to its last item: "two red and three yellow stacks"."""
    for linked, following in pairwise(clauses):
        body, after = linked.clause.body, following.clause.body
        if not (isinstance(body, Statement) and isinstance(after, Statement) and following.link):
            break
        if (
            body.subject.noun
            or not body.subject.before
            or following.link > {"AND"}
            or "BUT" in following.link
        ):
            break
        if after.subject.noun and after.subject.noun.unit != "one":
            return after.subject.noun.unit
    return None
