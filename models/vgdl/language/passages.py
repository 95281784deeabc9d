"""Cutting a message into passages that can each be read alone.

"Does red kill you? No." is one passage, and so is a sentence that an editor has wrapped over two lines.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np

from .network import LEANS, WRAPS
from .words import LINE, QUERY, STOP

TOGETHER = 0.2  # reading two sentences as one does little harm, and parting them can reverse their sense
CASE = 3.0  # the log odds of a wrap that a small letter adds after a break, and a capital takes away
_BULLET = re.compile(r"(?:[-*+>\u2022\u00b7\u2013\u2014]+|\(?\d{1,2}[.)](?= )) ?")
_HEADING = re.compile(r"(?:^|(?<=[.!?] ))[^.!?]{1,60}:$")


def passages_in(
    message: str, stems_of: Callable[[str], list[str]], links: Callable[[list[str], list[int]], np.ndarray]
) -> list[str]:
    """`links` gives the listener's logits at the stops among some stems."""
    pieces = list(_pieces(message))
    if len(pieces) < 2:
        return [text for text, _ in pieces]
    stems, stops = [], []
    for text, stop in pieces:
        own = stems_of(text)
        stems += [*(own[:-1] if own[-1:] == [QUERY] else own), stop]
        stops.append(len(stems) - 1)
    logits = links(stems if stems[-1] == QUERY else stems[:-1], stops[:-1])
    passages = [pieces[0][0]]
    uses_capitals = message != message.lower() and message != message.upper()
    for (before, stop), (text, _), row in zip(pieces, pieces[1:], logits, strict=False):
        if stop != LINE:
            row[WRAPS] = -np.inf
        elif uses_capitals:
            row[WRAPS] += CASE * (text[0].islower() - text.split()[0][:2].istitle() * (text[:2] != "I "))
        chances = np.exp(row - np.logaddexp.reduce(row))
        if chances[WRAPS] > 0.5 or (stop == LINE and before.endswith((",", ":"))):
            passages[-1] += f" {text}"
        elif chances[WRAPS] + chances[LEANS] > TOGETHER:
            passages[-1] += f"{LINE if stop == LINE else ' '}{text}"
        else:
            passages.append(text)
    return passages


def _pieces(message: str) -> Iterator[tuple[str, str]]:
    """The text between stops, each with the stop that ends it."""
    for line in _lines(message):
        for piece in re.findall(r".+?(?:[.!?]+(?![.!?\d])[)\"'\u201d\u2019]*|$)", line):
            if re.search(r"\w", piece):
                end = piece.rstrip(")\"'\u201d\u2019")
                yield piece.strip(), QUERY if "?" in end[-3:] else STOP if end[-1] in ".!" else LINE


def _lines(message: str) -> Iterator[str]:
    """Each item of a list takes the list's heading, so that "Do not:" reaches them all."""
    text = "\n".join(" ".join(line.split()) for line in message.lstrip("\ufeff").splitlines())
    lines = re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text).split("\n")
    heading, items = "", 0
    for line in lines:
        bullet = _BULLET.match(line)
        line = line[bullet.end() :] if bullet else line
        if found := _HEADING.search(line):
            yield from (heading * (not items), line[: found.start()])
            heading, items = found[0], 0
        elif line and heading and (bullet or not items or len(line.split()) <= 2):
            yield f"{heading} {line}"
            items += 1
        elif line or items:
            yield line
            heading = ""
    yield heading * (not items)
