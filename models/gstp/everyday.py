"""Everyday route descriptions as evidence about runs. What is not said is left for inference to sum over."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from ppl.errors import InputError
from ppl.models.gstp.accounting import asserted, check_whole
from ppl.models.gstp.agent import NO_HEADING
from ppl.models.gstp.vocabulary import Count, Tag, about, tag
from ppl.models.gstp.wording import DIRECTION_WORDS, Phrase, Reading

MAX_MOVES = 40
OMISSION_RATE = 0.03
WRONG_DIRECTION = 0.003  # each of these is relative to the right word
OFF_BY_ONE = 0.03
WRONG_COUNT = 0.003
RELATIVE_TURN = 0.15  # "turned left" from the walker's point of view

_SEQUENCE = {"THEN", "STOP", "BEFORE", "AFTER", "EARLIER"}
_BREAKS = _SEQUENCE | {"COMMA", "AND", "BUT", "FIX"}


@dataclass
class Move:
    directions: tuple[int, ...] = ()  # any one of these
    count: Count | None = None
    marks: set[str] = field(default_factory=set)  # the kinds of the other tags in its clause
    link: set[str] = field(default_factory=set)  # what stands between it and the move before
    scale: int = 0  # "the same distance" is 1, "twice as far" 2


def read_everyday(text: str, longest_run: int) -> Reading:
    tags = tag(text)
    check_whole(tags)
    said = _in_walking_order(_complete(list(_mentions(tags))))
    moves = _join_runs([move for move in said if move.count != about(0, 0)])
    last = next((t.kind for t in reversed(tags) if t.kind in ("ARRIVED", "DIRECTION", "COUNT", "NOT")), None)
    denied = (
        any(
            a.kind == "NOT" and "ARRIVED" in (b.kind, c.kind)
            for a, b, c in zip(tags, tags[1:], [*tags[2:], tags[-1]], strict=False)
        )
        if tags
        else False
    )
    return Reading(
        [_phrase(move, longest_run) for move in moves], last == "ARRIVED" and not denied, OMISSION_RATE
    )


def _mentions(tags: list[Tag]) -> Iterator[Move]:
    """The moves of each clause, in the order of the text. Each may lack its count or its direction."""
    link: set[str] = {"STOP"}
    for is_break, group in groupby(tags, key=lambda t: t.kind in _BREAKS):
        clause = list(group)
        if is_break:
            for t in clause:
                if t.kind in ("THEN", "STOP") and (t.kind == "THEN" or "STRONG" not in link):
                    link -= {"FIX", "STRONG"}  # "wait, then ..." corrects nothing
                if t.kind in ("COMMA", "STOP", "THEN"):
                    link -= {"BEFORE", "AFTER"}  # "before resting, ..." orders nothing
                link |= {t.kind} | ({"STRONG"} if t.value == "strong" else set())
            continue
        moves = _pair(asserted(clause))
        if any(t.kind == "NOT" for t in clause) and not moves and "FIX" in link:
            link |= {"STRONG"}
        link |= {t.kind for t in clause if t.kind in ("FIRST", "LAST")}
        for move in moves:
            move.link, link = link, set()
            yield move


def _pair(clause: list[Tag]) -> list[Move]:
    """Match the counts of a clause with its directions, in either order."""
    kinds = {t.kind for t in clause}
    moves = [Move()]
    for t in clause:
        move = moves[-1]
        if t.kind in ("DIRECTION", "DIAGONAL") or (
            t.kind == "WEAK" and not kinds & {"DIRECTION", "DIAGONAL"}
        ):
            if move.directions and (
                move.directions != t.value
                or (t.text in DIRECTION_WORDS[t.value[0]] and "BARE" in move.marks and len(kinds) == 1)
            ):
                moves.append(move := Move())
            move.directions = t.value
            move.marks |= {t.kind, "BARE"}
            if t.kind == "WEAK" and t.text.startswith(("down ", "up ")):  # "down the road" may mean any way
                move.directions = ()
        elif t.kind in ("COUNT", "SAME") or (t.kind in ("SLIGHTLY", "ANOTHER") and "COUNT" not in kinds):
            if move.count or move.scale:
                moves.append(move := Move())
            if t.kind == "SAME":
                move.scale = t.value
            else:
                move.count = t.value or about(1, 1)
            move.marks |= {"TIMES"} if t.text.endswith(("times", "twice", "thrice")) else set()
    for move in moves:
        move.marks |= kinds - {"DIRECTION", "DIAGONAL", "WEAK"}
    return [m for m in moves if m.directions or m.count or m.scale or m.marks & {"BACK", "SOMEWHERE"}]


def _complete(mentions: list[Move]) -> list[Move]:
    """Apply corrections, and put together a count and a direction that were said apart."""
    moves: list[Move] = []
    for move in mentions:
        last = moves[-1] if moves else None
        sequential = bool(move.link & (_SEQUENCE - {"STOP"}))
        both = bool(move.directions and move.count)
        if last is None:
            moves.append(move)
        elif "FIX" in move.link and _corrects(move, last):
            if not (move.directions or move.count):
                continue
            moves[-1] = replace(
                last, directions=move.directions or last.directions, count=move.count or last.count
            )
        elif "EACH" in move.marks and move.count and not last.count:
            for earlier in moves[-1 if move.directions else -2 :]:
                earlier.count = earlier.count or move.count
            moves += [move] if move.directions else []
        elif (
            not move.directions
            and move.count
            and last.directions
            and not last.count
            and not move.marks & {"SOMEWHERE", "BACK", "MORE", "TURN"}
            and (not sequential or "TURN" in last.marks or "ON" in move.marks)
        ):
            last.count = move.count
        elif (
            not last.directions
            and not sequential
            and not both
            and move.directions
            and last.count
            and not move.link & {"AND", "STOP"}
            and "TURN" not in move.marks
        ):
            last.directions = move.directions
        elif not (last.directions or last.count) and not sequential and "BACK" in last.marks:
            moves[-1] = replace(move, link=last.link, marks=move.marks | last.marks)
        elif (
            not (move.directions or move.count or move.scale) and not sequential and "BACK" not in move.marks
        ):
            continue  # "..., not sure which way"
        elif (
            "TIMES" in move.marks
            and not move.directions
            and last.count
            and not sequential
            and not move.marks & {"MORE", "SOMEWHERE"}
        ):
            assert move.count is not None
            start = max(i for i, m in enumerate(moves) if i == 0 or m.link & {"STOP"} or i == len(moves) - 2)
            moves += [
                replace(m, link={"THEN"})
                for _ in range(min(move.count.fit, default=1) - 1)
                for m in moves[start:]
            ]
        else:
            moves.append(move)
        if len(moves) > 5 * MAX_MOVES:  # single steps may yet join into runs, but a repeat must not run away
            raise InputError(f"a description may have at most {MAX_MOVES} moves")
    return moves


def _corrects(move: Move, last: Move) -> bool:
    if "STRONG" in move.link:
        return not move.link & {"EARLIER", "FIRST"}
    # "Actually" is as often a filler, so it corrects only a near miss.
    if move.link & {"THEN", "AND", "BEFORE", "AFTER", "EARLIER"} or "MORE" in move.marks:
        return False
    same_axis = {d % 2 for d in move.directions} == {d % 2 for d in last.directions}
    return same_axis or not (move.directions and move.count)


def _in_walking_order(moves: list[Move]) -> list[Move]:
    groups: list[list[Move]] = []  # moves that an ordering word takes together
    for move in moves:
        if not groups or move.link - {"AND"}:
            groups.append([])
        groups[-1].append(move)
    ordered: list[list[Move]] = []
    postponed: list[Move] = []
    finale: list[Move] = []
    latest = 0  # where the group before this one went
    for index, group in enumerate(groups):
        link = group[0].link
        opens_clause = bool(link & {"STOP", "THEN", "AND"})
        later = [m for g in groups[index + 1 :] for m in g]
        if "BEFORE" in link and opens_clause and later and "STOP" not in later[0].link:
            postponed = group
            continue
        if "BEFORE" in link and opens_clause and len(group) > 1 and not group[1].link:
            group = group[1:] + group[:1]  # "before going up it went left"
        if (
            "LAST" in link
            and index == 0
            and later
            and not any(m.link & {"AFTER", "EARLIER"} for m in later[:1])
        ):
            finale = group
            continue
        if "FIRST" in link and "THEN" not in link and "AFTER" not in link and not postponed:
            latest = 0
        elif (
            "THEN" in link
            and ordered
            and latest + 1 < len(ordered)
            and ordered[latest][0].link & {"FIRST", "AFTER"}
            and "STOP" not in link
            and "LAST" not in link
            and ordered[latest][0].link >= {"FIRST"}
        ):
            latest += 1
        elif not ("EARLIER" in link or ("AFTER" in link and not opens_clause)):
            latest = len(ordered)
        ordered.insert(latest, group + postponed)
        postponed = []
    return [move for group in ordered for move in group] + finale


def _join_runs(moves: list[Move]) -> list[Move]:
    """One move for each run: fill in what refers to the move before, and add up moves in one direction."""
    runs: list[Move] = []
    for move in moves:
        last = runs[-1] if runs else Move()
        move = replace(move)
        if move.scale and last.count:
            move.count = Count(
                {n * move.scale: fit for n, fit in last.count.fit.items()},
                f"{move.scale} x {last.count.label}",
            )
        if "DIAGONAL" in move.marks:  # two runs, in either order, as neighbouring runs differ
            runs += [move, replace(move)]
            continue
        goes_on = bool(move.marks & {"MORE", "ON", "ANOTHER"}) and not move.marks & {
            "SOMEWHERE",
            "TURN",
            "BACK",
        }
        same = len(move.directions) == 1 and move.directions == last.directions
        if runs and (same or (goes_on and not move.directions)):
            last.count = _add(last, move)
        else:
            runs.append(move)
    return runs


def _add(first: Move, second: Move) -> Count | None:
    repeats = (
        bool(second.link & _SEQUENCE or second.marks & {"MORE", "ANOTHER"}) or "WORD" not in second.marks
    )
    if not (first.count and second.count) and (
        "TURN" in first.marks or not repeats or (not (first.count or second.count) and "ON" in second.marks)
    ):
        return first.count or second.count  # "turned left and went 3 west" is one move said twice
    some = Count({n: 0.4 ** (n - 1) for n in range(1, 6)}, "some")
    a, b = first.count or some, second.count or some
    fit: dict[int, float] = {}
    for m, p in a.fit.items():
        for n, q in b.fit.items():
            fit[min(m + n, 99)] = max(fit.get(min(m + n, 99), 0), p * q)
    return Count(fit, f"{a.label} + {b.label}")


def _phrase(move: Move, longest_run: int) -> Phrase:
    last, heading = np.ogrid[: NO_HEADING + 1, :4]
    direction = np.ones((NO_HEADING + 1, 4))
    name = " or ".join(DIRECTION_WORDS[d][0] for d in move.directions) or "any way"
    if move.directions:
        direction *= np.where(np.isin(heading, move.directions), 1, WRONG_DIRECTION)
        if "TURN" in move.marks and move.directions in ((1,), (3,)):
            direction[(heading == (last + move.directions[0]) % 4) & (last != NO_HEADING)] += RELATIVE_TURN
    elif "BACK" in move.marks:
        direction, name = (
            np.where((heading == (last + 2) % 4) | (last == NO_HEADING), 1, WRONG_DIRECTION),
            "back",
        )
    if move.count is None:
        return Phrase(f"{name}, any distance", direction, np.ones(longest_run))
    fit = np.array([move.count.fit.get(n, 0.0) for n in range(longest_run + 2)])
    count = np.maximum(fit[1:-1], OFF_BY_ONE * np.maximum(fit[:-2], fit[2:])) + WRONG_COUNT
    return Phrase(f"{name}, {move.count.label}", direction, count)
