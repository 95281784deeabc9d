"""Cutting a description into clauses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, takewhile

from ppl.errors import InputError
from ppl.models.blockworld.grammar import parse_clause
from ppl.models.blockworld.phrases import Clause, Impossible, Statement
from ppl.models.blockworld.tagger import Tagged, disambiguate, tag

MAX_CLAUSES = 24
_MAX_CLAUSE_PHRASES = 24
# A try at a clause takes time that grows as the square of its phrases, or faster. This is the most for them all.
_MAX_WORK = 12_000
_LINKS = {"COMMA", "AND", "BUT", "WITH", "OR", "NOR"}


@dataclass(frozen=True)
class Linked:
    link: frozenset[str]  # the tags that join it to the clause before; empty at the start of a sentence
    clause: Clause
    text: str
    spells_out: bool = False  # it follows a colon, a dash or a bracket
    shares_verb: bool = False  # its verb is also that of the clause before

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


def clauses_of(text: str) -> list[Linked]:
    sentences = groupby(disambiguate(tag(text)), key=lambda phrase: phrase.tag == "STOP")
    splitter, clauses = _Splitter(), []
    for stop, sentence in sentences:
        clauses += [] if stop else splitter.split(list(sentence))
        if len(clauses) > MAX_CLAUSES:
            raise InputError(f"a description may have at most {MAX_CLAUSES} clauses")
    return clauses


def refusal(clause: str, reason: str) -> InputError:
    return InputError(f'cannot understand "{clause}": {reason}. Reword it, or give a program with --program')


def _spell(phrases: Sequence[Tagged]) -> str:
    return " ".join(phrase.text for phrase in phrases).replace(" ,", ",")


class _Splitter:
    work = 0

    def _parse(self, phrases: list[Tagged]) -> Clause | None:
        self.work += len(phrases) ** 2
        if self.work > _MAX_WORK:
            raise InputError(
                "the description is too involved. Use shorter sentences, or give a program with --program"
            )
        try:
            return parse_clause(phrases)
        except Impossible as reason:
            raise refusal(_spell(phrases), str(reason)) from None

    def split(self, sentence: list[Tagged]) -> list[Linked]:
        """Cut a sentence into clauses at links, preferring long clauses. Every phrase must be used."""
        ends = [i for i, t in enumerate(sentence) if t.tag in _LINKS or t.tag == "WHICH"] + [len(sentence)]
        stuck = 0

        @cache
        def clauses_from(position: int) -> list[Linked] | None:
            nonlocal stuck
            start = next((i for i in range(position, len(sentence)) if sentence[i].tag not in _LINKS), None)
            if start is None:
                return []
            stuck = max(stuck, start)
            for end in reversed([end for end in ends if start < end <= start + _MAX_CLAUSE_PHRASES]):
                clause = self._parse(sentence[start:end])
                if clause and (rest := clauses_from(end)) is not None:
                    link = frozenset(phrase.tag for phrase in sentence[position:start])
                    spells_out = any(phrase.value for phrase in sentence[position:start])
                    return [Linked(link, clause, _spell(sentence[start:end]), spells_out), *rest]
            return None

        unknown = [i for i, phrase in enumerate(sentence) if phrase.tag == "UNKNOWN"]
        if unknown:
            start = max((end + 1 for end in ends if end < unknown[0]), default=0)
            clause = sentence[start : min(end for end in ends if end > unknown[0])]
            # "On" is known only with its place, so the word to name is the one after it.
            run = takewhile(lambda phrase: phrase.tag in ("UNKNOWN", "THE"), sentence[unknown[0] :])
            raise refusal(
                _spell(clause), f'"{_spell(list(run)).removesuffix(" the")}" is not in the vocabulary'
            )
        found = clauses_from(0)
        if found is None:
            raise refusal(_spell(sentence[stuck:]), "the grammar has no reading for it")
        return found
