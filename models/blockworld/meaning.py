"""The conditions that each clause puts on the scene."""

from dataclasses import replace
from fractions import Fraction

from ppl.models.blockworld.conditions import Comparison, Group, Height, Related, Term
from ppl.models.blockworld.discourse import (
    Attributes,
    Discourse,
    Things,
    Topic,
    distribute,
    kinds,
    negate,
    only,
    properties,
    union,
)
from ppl.models.blockworld.phrases import (
    ALL,
    NONE,
    SOME,
    Amount,
    Attribute,
    Clause,
    Contrast,
    Joined,
    Modifier,
    Noun,
    Phrase,
    Reference,
    Statement,
    Unclear,
    exactly,
    word,
)

_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_STACKED = word("size", Height(">=", 2))


class Interpreter(Discourse):
    """Reads clauses in order and gathers their conditions."""

    predicate: Attributes = ()  # for "... but the red ones are"
    setting: Attributes = ()
    previous: Clause | None = None  # for "... and so is the right side"

    def read(self, clause: Clause, listed: bool) -> None:
        """Take in one clause. `listed` says that it goes on with a list: "... and two yellow stacks"."""
        if isinstance(clause.body, Statement) and clause.body.verb == "likewise":
            clause = _moved(self.previous, clause.setting)
        elif (
            _is_other_place(clause.body)
            and self.previous
            and self.topic
            and self.topic.indefinite
            and "place" in kinds(self.topic.things.attributes)
        ):
            assert isinstance(clause.body, Statement)
            clause = _moved(self.previous, clause.body.predicate or (), deny=clause.body.negated)
        self.shares_which = all(_counts_of_which(each) for each in (self.previous, clause))
        self.ends_on_another = _ends_on_another(self.previous)
        self.previous = clause
        if clause.among:
            among = clause.among
            if among.amount and not among.amount.share:  # "out of six stacks"
                among = replace(among, amount=None, total=among.amount, marks=among.marks | {"the"})
            whole = self.things(among)
            self.mentions.append(whole)
            self.topic = Topic(whole, whole, indefinite=True, listed=[whole])
        if clause.setting:
            self.setting = self.attributes(clause.setting, Things("stack"))
        elif not listed:
            self.setting = ()
        self._note_place(self.setting)
        body = clause.body
        if body is None:
            return self._nothing_else()
        first = body.left if isinstance(body, Contrast) else body.subject
        said = first.after + (getattr(body, "predicate", None) or ())
        has_place = any(map(_is_place, said))
        setting = () if has_place and not clause.setting else self.setting
        if clause.among and (isinstance(body, Contrast) or (first.noun and first.noun.unit != "one")):
            setting += whole.attributes
        if isinstance(body, Contrast):
            if clause.exception:
                raise Unclear("a comparison cannot have an exception")
            return self._contrast(body, setting)
        body = _supply_predicate(body, follows=bool(self.mentions) and not clause.setting)
        if clause.exception:
            body = self._except(body, clause.exception, setting)
        if body.verb.startswith(("have", "form")):
            return self._possession(body, setting)
        self._statement(body, setting, listed)

    def _statement(self, statement: Statement, setting: Attributes, listed: bool) -> Things:
        subject = statement.subject
        if subject.marks & {">=", "<="}:  # "three red blocks or more"
            if not subject.amount or subject.amount.number is None:
                raise Unclear("a bound needs a number")
            (op,) = subject.marks & {">=", "<="}
            subject = replace(subject, amount=Amount(((op, Fraction(subject.amount.number)),)))
        complement = statement.complement
        said = statement.predicate or (complement.before + complement.after if complement else ())
        plain = tuple(m for m in said if isinstance(m, Attribute))
        things = self.things(subject, setting, self.predicate if statement.predicate == () else plain)
        things = self._divided(things, subject)
        if statement.verb.startswith("match"):
            self._alike(things, statement)
            return things
        if things.count == 1 and things not in self.mentions:
            self.mentions.append(things)
        mutual = any(isinstance(m, Reference) and m.relation in ("near", "touching") for m in said)
        predicate = self.attributes(said, things if mutual else Things(things.unit))
        if statement.predicate == ():
            if not self.predicate:
                raise Unclear("it has no predicate")
            predicate = self.predicate
        if complement and complement.noun and complement.noun.unit == "stack" and things.unit == "block":
            predicate += (_STACKED,)
        if complement and complement.amount and not statement.negated:
            counted = Things(self.unit(complement, things.unit), things.attributes + predicate)
            if complement.amount.number != 1 or "a" not in complement.marks or things.unit != counted.unit:
                self._count(counted, (), complement.amount)
        if complement and "a" in complement.marks and "unique" in subject.marks and not statement.negated:
            self._count(
                Things(self.unit(complement, things.unit), things.attributes + predicate), (), exactly(1)
            )
        if complement and "unique" in complement.marks:
            self.require(Things(things.unit, predicate).group, "=", things.group)
        amount = self._quantify(replace(statement, subject=subject), things, predicate)
        self.predicate = predicate or self.predicate
        return self._remember(subject, things, predicate, amount, listed, statement.negated)

    def _divided(self, things: Things, subject: Phrase) -> Things:
        """ "Six red and yellow blocks" may be six of each, or six in all."""
        amount = subject.amount
        divisible = [attribute for attribute in things.attributes if attribute.divisible and attribute.each]
        if not divisible or amount is None or amount.share or amount in (NONE, SOME):
            return things
        if (amount.number == 1 and kinds(tuple(divisible)) == {"place"}) or not self.doubts.either():
            return things
        for case in distribute(things.attributes):
            self.require(Group(things.unit, properties(case)), ">", 0)
        return Things(
            things.unit, tuple(replace(a, each=a.each and not a.divisible) for a in things.attributes)
        )

    def _quantify(self, statement: Statement, things: Things, predicate: Attributes) -> Amount:
        subject, negated = statement.subject, statement.negated
        amount, exists = subject.amount, statement.predicate is None and not statement.complement
        definite = bool(subject.pronoun or subject.total or "the" in subject.marks)
        named = subject.noun or subject.before or subject.pronoun  # not so in "none here, only on the right"
        if named and ("nothing but" in subject.marks or ("only" in subject.marks and amount is None)):
            if negated:
                raise Unclear('"not only" is not in the language')
            if (
                exists and self.topic and subject.noun and subject.noun.unit == "one"
            ):  # "no red stacks, just yellow ones"
                self._count(Things(things.unit, only(things.attributes, ["place"])), things.attributes, ALL)
            else:
                self._exclusive(things, predicate, exists)
            if amount is None:
                return ALL if definite else SOME
        if exists:
            if negated and (amount is None or (amount.number == 1 and "a" in subject.marks)):
                amount, negated = NONE, False
            if amount and (amount.share or amount.short_of_all):
                raise Unclear("it gives a share, but not of what")
            self._count(things, (), amount or SOME, negated)
            return NONE if negated else amount or SOME
        if statement.floating and amount not in (None, ALL):
            if statement.floating != ALL or negated or amount.share or definite:
                raise Unclear("it has two quantities")
            self._count(things, (), amount)  # "three red stacks are all tall"
            amount = None
        if statement.floating:
            self._count(things, predicate, statement.floating, negated)
            return statement.floating
        generic = (
            definite or "any" in subject.marks or statement.verb == "be only" or kinds(predicate) != {"place"}
        )
        if amount is None and negated:
            self._count(things, predicate, NONE)
            self.require(things.group, ">", 0) if definite else None
            return NONE
        if negated and amount == ALL and not subject.total:
            raise Unclear('"all ... not" could mean none, or not all')
        amount = amount or (ALL if generic else SOME)
        self._count(
            things, (negate(predicate),) if negated else predicate, amount, vacuous="any" in subject.marks
        )
        return amount

    def _count(
        self,
        things: Things,
        predicate: Attributes,
        amount: Amount,
        negated: bool = False,
        vacuous: bool = False,
    ) -> None:
        """Require that `amount` of the things have the predicate."""
        for case in distribute(things.attributes):
            whole = Group(things.unit, properties(case))
            for claim in [predicate] if amount.share else distribute(predicate):
                part = Term(whole.having(properties(claim)))
                comparisons = [
                    Comparison(replace(part, constant=int(value)), op, Term(whole))
                    if amount.short_of_all
                    else Comparison(
                        part, op, Term(whole, value) if amount.share else Term(constant=int(value))
                    )
                    for op, value in amount.bounds
                ]
                if negated:
                    self.conditions.append(tuple(replace(c, op=_OPPOSITE[c.op]) for c in comparisons))
                    continue
                self.conditions += [(comparison,) for comparison in comparisons]
                # "All" and "half" take for granted that there are some.
                if amount.share and amount.bounds[0][0] in ("=", ">=") and not vacuous and not things.count:
                    self.require(whole, ">", 0)
            if amount == ALL and not negated and any(attribute.each for attribute in predicate):
                for claim in distribute(predicate):
                    self.require(whole.having(properties(claim)), ">", 0)

    def _exclusive(self, things: Things, predicate: Attributes, exists: bool) -> None:
        """Where "only" applies, everything is one of these things."""
        scope = only(things.attributes, ["place"]) if exists else predicate
        own = Things(things.unit, tuple(a for a in things.attributes if a not in scope))
        for case in distribute(scope):
            if exists or kinds(predicate) == {"place"}:
                self._count(Things("block", case), (word("other", *own.membership),), ALL)
            else:
                self._count(Things(things.unit, case), own.attributes, ALL)

    def _nothing_else(self) -> None:
        if self.topic is None:
            raise Unclear("nothing has been named")
        named = union(
            [Things("block", (word("other", *m.membership),)) for m in self.mentions if m.count != 0]
        )
        self._count(Things("block", self.setting), (negate(named.attributes),), NONE)

    def _alike(self, things: Things, statement: Statement) -> None:
        if statement.subject.amount not in (None, ALL) or statement.floating not in (None, ALL):
            raise Unclear("only a whole group can be alike")
        group = things.group
        if statement.verb == "match in height":
            tallest = group.having([Related("tallest", group)])
            self.require(tallest, "<" if statement.negated else "=", group)
        elif statement.negated:
            self.require(group.having(["red"]), ">", 0)
            self.require(group.having(["yellow"]), ">", 0)
        else:
            self.conditions.append(
                tuple(Comparison(Term(group.having([c])), "=", Term()) for c in ("red", "yellow"))
            )
        self.require(group, ">", 0)

    def _except(self, statement: Statement, exception: Phrase, setting: Attributes) -> Statement:
        subject = statement.subject
        unsaid = ALL if statement.predicate is not None else NONE if statement.negated else SOME
        amount = statement.floating or subject.amount or unsaid
        if (
            statement.predicate is None
            and not statement.complement
            and not statement.negated
            and amount != NONE
        ):
            besides = self._statement(
                Statement(exception), setting, listed=False
            )  # "besides two red stacks, ..."
            others = Joined("not", (word("other", *besides.membership),))
            return replace(statement, subject=replace(subject, after=(*subject.after, others)))
        if amount not in (ALL, NONE) or (statement.negated and statement.predicate is not None):
            raise Unclear('an exception needs "all" or "none"')
        if not (exception.before or exception.after) and exception.amount and subject.noun and amount == ALL:
            all_but = replace(exception.amount, short_of_all=True)
            return replace(statement, subject=replace(subject, amount=all_but), floating=None)
        whole = Things(self.unit(subject), setting)
        whole = whole.having(self.attributes(subject.before + subject.after, whole))
        noun = Noun(self.unit(exception, whole.unit), exception.noun is None or exception.noun.plural)
        claim = self.attributes(statement.predicate or (), whole)
        scope = whole.attributes
        if (
            claim and "the" not in exception.marks
        ):  # "nothing is on the left but a red stack" allows others elsewhere
            scope += claim if amount == NONE else (negate(claim),)
        excepted = self._statement(Statement(replace(exception, noun=noun)), scope, listed=False)
        if claim and "the" in exception.marks:
            self._count(excepted, claim, NONE if amount == ALL else ALL)
        others = Joined("not", (word("other", *excepted.membership),))
        return replace(statement, subject=replace(subject, after=(*subject.after, others)))

    def _possession(self, statement: Statement, setting: Attributes) -> None:
        subject, had = statement.subject, statement.complement
        assert had is not None
        unit = self.unit(had, "stack" if statement.verb == "form" else None if had.after else "block")
        had = replace(had, noun=had.noun or Noun(unit, plural=True)) if statement.verb == "form" else had
        neighbour = had.after[-1] if had.after and isinstance(had.after[-1], Reference) else None
        if unit == "block" and had.amount and not had.after and self.unit(subject) == "stack":
            if had.amount.share:
                raise Unclear("a height must be a number of blocks")
            height = word("size", *(Height(op, int(value)) for op, value in had.amount.bounds))
            claim = replace(statement, predicate=(*had.before, height), complement=None, verb="be")
            self._statement(claim, setting, listed=False)
        elif (
            unit == "block" and had.before and not (had.amount or had.after) and self.unit(subject) == "stack"
        ):
            claim = replace(
                statement, predicate=had.before, complement=None, verb="be"
            )  # "is made of red blocks"
            self._statement(claim, setting, listed=False)
        elif statement.verb == "form" and unit == "stack" and not statement.negated:
            if subject.amount and subject.amount.share and subject.amount != ALL:
                raise Unclear("only a whole group can form stacks")
            blocks = self._statement(
                Statement(replace(subject, amount=None) if subject.amount == ALL else subject), setting, False
            )
            stacks = self._statement(Statement(had), blocks.attributes, listed=False)
            self._count(blocks, (word("other", *stacks.membership),), ALL)
        elif neighbour and neighbour.target and neighbour.target.pronoun in ("it", "them"):
            if subject.amount is None or (subject.amount.number == 1 and "a" in subject.marks):
                owner = self._statement(Statement(subject), setting, listed=False)
                beside = word("place", Related(neighbour.relation, owner.group))
                if owner.count == 1 or had.amount in (None, NONE) or statement.negated:
                    claim = Statement(
                        replace(had, after=(*had.after[:-1], beside)), negated=statement.negated
                    )
                    self._statement(claim, (), listed=False)
                    return
            if neighbour.relation not in ("near", "touching"):
                raise Unclear("this relation cannot be turned round")
            near = Reference(
                neighbour.relation,
                replace(had, amount=None if had.amount == NONE else had.amount, after=had.after[:-1]),
            )
            predicate = Joined("not", (near,)) if had.amount == NONE else near
            subject = replace(subject, amount=subject.amount or ALL)
            self._statement(
                replace(statement, subject=subject, predicate=(predicate,), complement=None, verb="be"),
                setting,
                False,
            )
        else:
            raise Unclear("a stack can have a number of blocks, or something next to it")

    def _contrast(self, contrast: Contrast, setting: Attributes) -> None:
        left, right = contrast.left, contrast.right
        if any(p and (p.amount or p.total or p.pronoun or "other" in p.marks) for p in (left, right)):
            raise Unclear("only plain groups can be compared")
        named = [p.noun.unit for p in (left, right) if p and p.noun and p.noun.unit != "one"]
        part_of = self.topic.things if self.topic and contrast.verbless and not named else None
        unit = named[0] if named else part_of.unit if part_of else self.unit(left)
        ours = self.attributes(left.before + left.after, Things(unit))
        if (
            right is None and self.mentions and not any(a.each for a in ours)
        ):  # "... and twice as many yellow"
            earlier = self.mentions[-1]
            unit, theirs, setting, part_of = self.unit(left, earlier.unit), earlier.attributes, (), None
            ours += only(theirs, {"colour", "place"} - kinds(ours))
            right = Phrase(noun=Noun(earlier.unit, plural=True))
        elif right is None:
            cases = distribute(ours if any(a.each for a in ours) else ())
            if len(cases) != 2:
                raise Unclear("it does not name two groups to compare")
            ours, theirs = cases
        else:
            theirs = self.attributes(right.before + right.after, Things(unit))
            if kinds(ours) & kinds(theirs):  # each side supplies what the other leaves out
                shared = kinds(ours) if right.noun is None or right.noun.unit == "one" else {"place"}
                theirs += only(ours, shared - kinds(theirs))
            ours += only(theirs, {"place"} - kinds(ours))
        if part_of and not kinds(part_of.attributes) & kinds(ours + setting):
            setting += part_of.attributes
        units = (self.unit(left, unit), self.unit(right or left, unit))
        shared_cases = tuple(a for a in ours if a.each and a in theirs)
        for case in distribute(setting + shared_cases):
            first, second = (
                Things(u, case + tuple(a for a in side if a not in shared_cases))
                for u, side in zip(units, (ours, theirs), strict=True)
            )
            if first == second:
                raise Unclear("it compares a group with itself")
            op = _OPPOSITE[contrast.op] if contrast.negated else contrast.op
            lead, lag = max(contrast.margin, 0), max(-contrast.margin, 0)
            self.conditions.append(
                (Comparison(Term(first.group, constant=lag), op, Term(second.group, contrast.factor, lead)),)
            )
            if op in ("=", ">=") and not contrast.margin and not contrast.negated:
                self.require(first.group, ">", 0)
        self._note_place(ours)
        self.mentions.append(first)
        self.topic = Topic(
            Things(unit, setting), Things(unit, setting), indefinite=False, listed=[first, second]
        )

    def _remember(
        self,
        subject: Phrase,
        things: Things,
        predicate: Attributes,
        amount: Amount,
        listed: bool,
        negated: bool,
    ) -> Things:
        picked = things.having((negate(predicate),) if negated and predicate else predicate)
        picked = replace(picked, count=things.count or amount.number)
        if amount.number is not None and (predicate or not things.count):
            picked = replace(picked, count=amount.number)
        self.mentions.append(picked)
        self._note_place(picked.attributes)
        topic = self.topic
        named = (
            subject.noun is not None and subject.noun.unit != "one" and not subject.marks & {"other", "those"}
        )
        named &= not self.spelling_out
        within = topic is not None and things.group.properties >= topic.things.group.properties
        if topic and not named and (within or subject.pronoun):
            topic.parts += [picked] if amount != ALL or things.group != topic.things.group else []
            return picked
        indefinite = not (subject.marks & {"the", "of"} or amount.share or amount == NONE)
        earlier = topic.listed if topic and listed else []
        domain = things if predicate else Things(things.unit, self.setting)
        placed = things.having(only(predicate, ["place"])) if subject.amount is None else picked
        self.topic = Topic(placed if indefinite else things, domain, indefinite, [*earlier, picked])
        if indefinite and kinds(predicate) - {"place"}:  # "two stacks are red and one is tall"
            self.topic = Topic(things, things, indefinite, [picked], parts=[picked])
        return picked

    def _note_place(self, attributes: Attributes) -> None:
        self.place = tuple(a for a in only(attributes, ["place"]) if a.options[0]) or self.place


def _counts_of_which(clause: Clause | None) -> bool:
    body = clause and clause.body
    return isinstance(body, Statement) and body.subject.pronoun == "which" and bool(body.subject.amount)


def _ends_on_another(clause: Clause | None) -> bool:
    body = clause and clause.body
    said = (*body.subject.after, *(body.predicate or ())) if isinstance(body, Statement) else ()
    return any(isinstance(last, Reference) and last.target and last.target.noun for last in said[-1:])


def _is_other_place(body: Statement | Contrast | None) -> bool:
    """Whether the clause is only a place, as in "red blocks on the left, but not on the right"."""
    if not isinstance(body, Statement) or body.subject.pronoun != "subject" or not body.predicate:
        return False
    return body.verb == "" and all(_is_place(modifier) for modifier in body.predicate)


def _is_place(modifier: Modifier) -> bool:
    return isinstance(modifier, Attribute) and modifier.kind == "place"


def _moved(clause: Clause | None, place: tuple[Modifier, ...], deny: bool = False) -> Clause:
    """An earlier clause, said again of another place."""
    if clause is None or not isinstance(body := clause.body, Statement) or clause.exception:
        raise Unclear("it refers back, but to nothing that could hold in another place")
    subject = replace(body.subject, after=tuple(m for m in body.subject.after if not _is_place(m)))
    predicate = tuple(m for m in body.predicate or () if not _is_place(m)) or None
    if deny:
        return Clause(
            Statement(replace(subject, amount=NONE, marks=frozenset()), predicate, verb="exist"), place
        )
    return Clause(replace(body, subject=subject, predicate=predicate), place)


def _supply_predicate(statement: Statement, follows: bool) -> Statement:
    """Find the predicate of a clause that has no verb: "all of them on the left", "both tall"."""
    subject = statement.subject
    if statement.predicate is not None or statement.complement or statement.verb.startswith("match"):
        return statement
    share = subject.amount is not None and (subject.amount.share or subject.amount.short_of_all)
    definite = subject.pronoun or subject.total or "the" in subject.marks
    if subject.before and (
        "float" in subject.marks
        or (share and not (definite and subject.noun) and not (subject.after and subject.noun))
    ):
        noun = subject.noun or (None if follows and not subject.after else Noun("block", plural=True))
        return replace(statement, subject=replace(subject, before=(), noun=noun), predicate=subject.before)
    if (
        subject.before
        and not subject.noun
        and (subject.total or "other" in subject.marks)
        and (subject.amount or "other" in subject.marks)
    ):
        return replace(
            statement, subject=replace(subject, before=(), after=()), predicate=subject.before + subject.after
        )
    if subject.after and (share or definite) and statement.verb == "":
        return replace(
            statement, subject=replace(subject, after=subject.after[:-1]), predicate=subject.after[-1:]
        )
    bare = not (subject.noun or subject.amount or subject.marks or subject.after or subject.pronoun)
    if bare and follows and statement.verb == "" and not statement.negated:  # "two stacks, tall and red"
        return Statement(Phrase(pronoun="which"), subject.before, verb="be")
    return statement
