"""Cutting a message into passages that can each be read alone.

"Does red kill you? No." is one passage, and so is a sentence that an editor has wrapped over two lines.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .network import LEANS, WRAPS
from .words import LINE, QUERY, STOP

TOGETHER = 0.2  # reading two sentences as one does little harm, and parting them can reverse their sense
CASE = 3.0  # the log odds of a wrap that a small letter adds after a break, and a capital takes away
_BULLET = re.compile(r"(?:[-*+>\u2022\u00b7\u2013\u2014]+|\(?\d{1,2}[.)](?= )) ?")
_HEADING = re.compile(r"(?:^|(?<=[.!?] ))[^.!?]{1,60}:$")


class _Piece(NamedTuple):
    """The text between two stops."""

    text: str
    stop: str
    barred: tuple[int, ...]  # the links to the piece before that its layout rules out


def passages_in(
    message: str,
    stems_of: Callable[[str], list[str]],
    is_english: Callable[[list[str]], bool],
    links: Callable[[list[str], list[int]], np.ndarray],
) -> list[str]:
    """`links` gives the listener's logits at the stops among some stems."""
    pieces = list(_pieces(message))
    if len(pieces) < 2:
        return [piece.text for piece in pieces]
    stems, stops, foreign = [], [], []
    for text, stop, _ in pieces:
        own = stems_of(text)
        stems += [*(own[:-1] if own[-1:] == [QUERY] else own), stop]
        stops.append(len(stems) - 1)
        foreign.append(len(own) > 2 and not is_english(own))
    logits = links(stems if stems[-1] == QUERY else stems[:-1], stops[:-1])
    passages = [pieces[0].text]
    uses_capitals = message != message.lower() and message != message.upper()
    for n, row in enumerate(logits):
        (before, stop, _), (text, _, barred) = pieces[n : n + 2]
        if uses_capitals:
            row[WRAPS] += CASE * (text[0].islower() - text.split()[0][:2].istitle() * (text[:2] != "I "))
        row[[*barred, *[WRAPS] * (stop != LINE), *[LEANS] * any(foreign[n : n + 2])]] = -np.inf
        chances = np.exp(row - np.logaddexp.reduce(row))
        if chances[WRAPS] > 0.5 or (stop == LINE and before.endswith((",", ":")) and LEANS not in barred):
            passages[-1] += f" {text}"
        elif chances[WRAPS] + chances[LEANS] > TOGETHER:
            passages[-1] += f"{LINE if stop == LINE else ' '}{text}"
        else:
            passages.append(text)
    return passages


def _pieces(message: str) -> Iterator[_Piece]:
    for line, barred in _lines(message):
        for text in re.findall(r".+?(?:[.!?]+(?![.!?\d])[)\"'\u201d\u2019]*|$)", line):
            if re.search(r"\w", text):
                end = text.rstrip(")\"'\u201d\u2019")
                yield _Piece(
                    text.strip(), QUERY if "?" in end[-3:] else STOP if end[-1] in ".!" else LINE, barred
                )
                barred = ()


def _lines(message: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each item of a list takes the list's heading, so that "Do not:" reaches them all."""
    text = "\n".join(" ".join(line.split()) for line in message.lstrip("\ufeff").splitlines())
    lines = re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text).split("\n")
    heading, items = "", 0
    for line in lines:
        bullet = _BULLET.match(line)
        line, barred = (line[bullet.end() :], (WRAPS,)) if bullet else (line, ())
        if found := _HEADING.search(line):
            yield from ((heading * (not items), ()), (line[: found.start()], barred))
            heading, items = found[0], 0
        elif line and heading and (bullet or not items or len(line.split()) <= 2):
            yield f"{heading} {line}", (WRAPS, LEANS) if items else ()
            items += 1
        elif line or items:
            yield line, barred
            heading = ""
    yield heading * (not items), ()
