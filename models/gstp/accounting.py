"""Making sure that each direction and count in a route either counts or is plainly denied."""

import re
from collections.abc import Sequence

from ppl.errors import InputError
from ppl.models.gstp.vocabulary import Tag, is_going, is_odd_number, starts_a_statement

MOVE_KINDS = {"DIRECTION", "DIAGONAL", "WEAK", "COUNT", "SAME", "SLIGHTLY", "BACK"}
_WAYS = {"DIRECTION", "DIAGONAL", "WEAK", "BACK"}
_SMALL_WORD = re.compile(
    "to|the|an?|of|any|at|all|even|ever|really|actually|have|been|be|by|for|towards?|want|try|bother|need|"
    "get|manage|straight|directly|usual|his|her|its|their|way|first|just|simply"
)


def refusal(tags: Sequence[Tag], reason: str) -> InputError:
    words = " ".join(tag.text for tag in tags).replace(" ,", ",")
    return InputError(
        f'cannot understand "{words}": {reason}. Say each move that was made, as in "3 left, then 2 up"'
    )


def check_whole(tags: list[Tag]) -> None:
    """Refuse what would change the route, but has no place in a reading of it."""
    for n, tag in enumerate(tags):
        nearby, later = tags[max(n - 3, 0) : n + 4], tags[n + 1 :]
        if is_odd_number(tag):
            raise refusal(nearby, f'"{tag.text}" is not a number of moves')
        if tag.kind == "REPEAT":
            raise refusal(nearby, "it is not clear which moves are meant")
        if tag.kind == "NOT" and tag.value == "unreal" and _names_a_move(_first_clause(later)):
            if not any(t.kind == "BUT" and t.text != "so" for t in later):
                raise refusal([tag, *_first_clause(later)], "it does not say whether that move was made")
        elif tag.kind == "NOT":
            _check_reach(tag, later)


def _check_reach(denial: Tag, later: list[Tag]) -> None:
    """In "didn't go 3 up and 2 left", the second move may or may not have been made."""
    clause = _first_clause(later)
    joint, rest = later[len(clause) : len(clause) + 1], _first_clause(later[len(clause) + 1 :])
    denies_all = _names_a_move(clause) and not _names_a_move(asserted([denial, *clause]))
    if denies_all and joint and joint[0].kind == "AND" and rest and rest[0].kind in MOVE_KINDS:
        raise refusal([denial, *clause, *joint, *rest], "it is not clear how much is denied")


def _first_clause(tags: list[Tag]) -> list[Tag]:
    breaks = ("THEN", "STOP", "COMMA", "AND", "BUT", "FIX", "BEFORE", "AFTER", "EARLIER")
    return tags[: next((n for n, tag in enumerate(tags) if tag.kind in breaks), len(tags))]


def _names_a_move(tags: list[Tag]) -> bool:
    return any(tag.kind in MOVE_KINDS for tag in tags)


def asserted(clause: list[Tag]) -> list[Tag]:
    """A clause less what it denies. A denial reaches as far as the next subject or past-tense verb."""
    start = next((n for n, tag in enumerate(clause) if tag.kind == "NOT"), None)
    if start is None:
        return clause
    own_verb = clause[start].text in ("never", "almost", "nearly", "neither", "nor") or clause[start].value
    first = start + 1 + bool(own_verb or clause[start].text in ("not", "hadn't", "hasn't", "haven't"))
    first += clause[start].text in ("if", "unless")  # these have a subject too
    end = next(
        (
            n
            for n in range(first, len(clause))
            if starts_a_statement(clause[n]) and clause[n - 1].text not in ("or", "had")
        ),
        len(clause),
    )
    _check_denied(clause, clause[start + 1 : end], unreal=bool(clause[start].value))
    return clause[:start] + asserted(clause[end:])


def _check_denied(clause: list[Tag], denied: list[Tag], unreal: bool) -> None:
    """Only "not going up" is a plain denial. "Couldn't resist going up" and "not up 3 left" are not."""
    first = next((n for n, tag in enumerate(denied) if tag.kind in MOVE_KINDS), None)
    if first is None:
        return
    lead = [t for t in denied[:first] if t.kind in ("WORD", "NOT") and not _SMALL_WORD.fullmatch(t.text)]
    listed = any(tag.text in ("or", "nor") for tag in denied)
    ways, counts = (sum(tag.kind in kinds for tag in denied) for kinds in (_WAYS, MOVE_KINDS - _WAYS))
    if not (unreal or all(is_going(tag.text) for tag in lead)) or (max(ways, counts) > 1 and not listed):
        raise refusal(clause, "it is not clear which moves were made")
