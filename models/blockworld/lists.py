"""What the items of a list share: a denial, a place, a predicate, a noun."""

from dataclasses import replace
from itertools import pairwise

from ppl.models.blockworld.clauses import Linked, refusal
from ppl.models.blockworld.phrases import NONE, Attribute, Joined, Modifier, Phrase, Statement
from ppl.models.blockworld.readings import Doubts


def carry_negation(clauses: list[Linked]) -> list[Linked]:
    """Read "no red stacks or yellow blocks" as two denials. No other "or" between clauses is understood."""
    done: list[Linked] = []
    for linked in clauses:
        if linked.link & {"OR", "NOR"}:
            before, body = done[-1].listing if done else None, linked.listing
            if not (before and body and linked.goes_on and (before.negated or before.subject.amount == NONE)):
                raise refusal(linked.text, '"or" between clauses is not in the language')
            linked = replace(
                linked,
                link=frozenset({"AND"}),
                clause=replace(linked.clause, body=replace(body, negated=True)),
            )
        done.append(linked)
    return done


def close_asides(clauses: list[Linked]) -> list[Linked]:
    """In "two red stacks, both tall, sit on the left", the place belongs to the words before the aside."""
    clauses = list(clauses)
    for index in reversed(range(len(clauses) - 2)):
        this, aside, rest = clauses[index : index + 3]
        body, end = this.listing, rest.clause.body
        if not (body and isinstance(end, Statement) and aside.link == rest.link == {"COMMA"}):
            continue
        if (
            (
                end.subject.pronoun == "subject"
                and end.predicate
                and not (end.negated or end.floating or body.subject.after)
            )
            and "the" not in body.subject.marks
            and all(map(_is_place, end.predicate))
        ):
            placed = replace(body, subject=replace(body.subject, after=end.predicate))
            clauses[index : index + 3] = _with_body(this, placed), aside
    return clauses


def share_backwards(clauses: list[Linked], doubts: Doubts) -> list[Linked]:
    """Give the earlier items of a list what is said after the last: "two red and one yellow stack on the left"."""
    contrasted = sum(bool(_places_in(linked)) for linked in clauses) > 1
    clauses, sharing = list(clauses), False
    for index in reversed(range(len(clauses) - 1)):
        this, following = clauses[index], clauses[index + 1]
        body, after, shared, sharing = this.listing, following.clause.body, sharing, False
        if not (body and isinstance(after, Statement)) or after.subject.pronoun or following.spells_out:
            continue
        if following.link not in ({"AND"}, {"BUT"}) and not (shared and following.link == {"COMMA"}):
            continue
        if this.clause.setting or following.clause.setting or not after.subject.before:
            continue
        first, last = _with_adjectives(body.subject, after.subject), after.subject
        if first.after or (following.link == {"COMMA"} and not first.before):
            continue
        if (
            not body.verb
            and after.predicate
            and _opens_sentence(clauses, index)
            and "BUT" not in following.link
        ):
            if last.marks & {"both"}:  # "the red stack and the yellow one are both tall"
                after = replace(after, subject=replace(last, total=None))
            clauses[index + 1] = replace(_with_body(following, after), shares_verb=True)
            body, sharing = replace(after, subject=first), True
        elif following.goes_on and (places := _wide_places(last)):
            agree = _denies(body) == _denies(after)
            # One noun for both, two denials, or another place to set against this one shows what was meant.
            plain = shared or (agree and (not first.noun or not last.noun or _denies(body) or contrasted))
            sharing = plain or doubts.either()
            body = replace(body, subject=replace(first, after=places * sharing))
        else:
            body = replace(body, subject=first)
        clauses[index] = _with_body(this, body)
    return clauses


def share_forwards(clauses: list[Linked], doubts: Doubts) -> list[Linked]:
    """In "two red stacks on the left but no yellow ones", the place may hold for both."""
    clauses = list(clauses)
    for index, (this, following) in enumerate(pairwise(clauses)):
        body, after = this.listing, following.listing
        if not (body and after and following.goes_on and following.link & {"AND", "BUT"}):
            continue
        last, places = after.subject, _wide_places(body.subject)
        leans = last.noun.unit == "one" if last.noun else last.amount is not None
        goes_on = index + 2 < len(clauses) and clauses[index + 2].link and _places_in(clauses[index + 2])
        shares = places and leans and last.before and not (last.after or "other" in last.marks or goes_on)
        # "no red stacks on the left or yellow ones"
        if shares and (after.negated or doubts.either()):
            clauses[index + 1] = _with_body(following, replace(after, subject=replace(last, after=places)))
    return clauses


def _with_body(linked: Linked, body: Statement) -> Linked:
    return replace(linked, clause=replace(linked.clause, body=body))


def _denies(statement: Statement) -> bool:
    return statement.negated or statement.subject.amount == NONE


def _opens_sentence(clauses: list[Linked], index: int) -> bool:
    """Whether only verbless items of the same list come before this one in its sentence."""
    while clauses[index].link and index:
        if (
            clauses[index].spells_out
            or not (body := clauses[index - 1].listing)
            or body.verb
            or body.subject.after
        ):
            return False
        index -= 1
    return True


def _with_adjectives(first: Phrase, last: Phrase) -> Phrase:
    """In "two tall and three short red stacks", all are red."""
    words = tuple(word for modifier in last.before for word in _conjuncts(modifier))
    kinds = [getattr(word, "kind", None) for word in words]
    if first.noun or len(first.before) != 1 or (kind := getattr(first.before[0], "kind", "")) not in kinds:
        return first
    return replace(
        first,
        before=first.before
        + tuple(w for w in words[kinds.index(kind) :] if getattr(w, "kind", kind) != kind),
    )


def _conjuncts(modifier: Modifier) -> tuple[Modifier, ...]:
    return modifier.parts if isinstance(modifier, Joined) and modifier.connective == "and" else (modifier,)


def _is_place(modifier: Modifier) -> bool:
    return isinstance(modifier, Attribute) and modifier.kind == "place" and bool(modifier.options[0])


def _places_in(linked: Linked) -> list[Modifier]:
    body = linked.clause.body
    said = (*body.subject.after, *(body.predicate or ())) if isinstance(body, Statement) else ()
    return list(filter(_is_place, (*linked.clause.setting, *said)))


def _wide_places(phrase: Phrase) -> tuple[Modifier, ...]:
    """A phrase's places, less those that have room for one column only."""
    places = [place for place in phrase.after if isinstance(place, Attribute) and _is_place(place)]
    return tuple(p for p in places if not (p.options[0] == {"center"} or p.options[0] > {"edge"}))


def coming_unit(clauses: list[Linked]) -> str | None:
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
