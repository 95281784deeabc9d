"""Batches for training the listener: the speaker's sentences, roughened and laid out as people's messages are."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from ..claims import BINARY, GENERAL, UNARY, Claim
from ..listening.naming import name_of
from ..listening.network import LEANS, LINKS, WRAPS, Batch, Logits, encode
from ..listening.words import LINE, MENTION, QUERY, STOP, STOPS, UNKNOWN, Words, words_of
from ..speaking.phrasebook import expand, phrasebook

Example = tuple[Words, frozenset[Claim]]

BATCH, MOST_WORDS, MOST_NAMES = 128, 64, 10
_MOST_STOPS = 5
# Stops are marked with their part until they are encoded. Unmarked ones stand inside a passage.
_WRAP, _APART = f"{LINE}wrap", {stop: f"{stop}apart" for stop in STOPS}
_LINKS = {_WRAP: WRAPS} | dict.fromkeys(STOPS, LEANS) | dict.fromkeys(_APART.values(), len(LINKS))
_KEPT = frozenset({MENTION, "not", "never", "no", *_LINKS})  # without these a passage says something else
_FILLERS = ("the", "a", "all", "just", "also", "then", "so", "and", "of", "really", ",", ",", ":", "-")


class Lesson(NamedTuple):
    batch: Batch
    naming: np.ndarray  # [sentence, colour, mention]
    labels: Logits
    stops: np.ndarray  # [sentence, stop]: where each is
    links: np.ndarray  # [sentence, stop, link]


def lessons_from(messages: list[list[Example]], ids: dict[str, int], rng: Random) -> Iterator[Lesson]:
    ids = ids | {marked: ids.get(marked[0], ids[UNKNOWN]) for marked in _LINKS}
    starts = [(message, n) for message in messages for n in range(len(message))]
    waiting: dict[int, list[Example]] = defaultdict(list)  # by length, so that nothing is padded
    while True:
        message, first = rng.choice(starts)
        words, claims = _joined(message[first : first + rng.choice((1, 1, 1, 2))])
        if words.names and rng.random() < 0.15:
            words, claims = _with_list(words, claims, rng)
        stems = _in_lines(_roughened(words.stems, rng), rng)
        if rng.random() < 0.015:  # as if in another language
            stems, claims = (
                [stem if stem == MENTION or stem in _LINKS else UNKNOWN for stem in stems],
                frozenset(),
            )
        if len(stems) <= MOST_WORDS and len(words.names) <= MOST_NAMES:
            waiting[len(stems)].append((words._replace(stems=stems), claims))
            if len(waiting[len(stems)]) == BATCH:
                yield _lesson(waiting.pop(len(stems)), ids)


def _joined(examples: list[Example]) -> Example:
    (first, claims), *rest = examples
    stems, names = first.stems, first.names
    for words, more in rest:
        ended = [*stems[:-1], _APART[QUERY]] if stems[-1:] == [QUERY] else [*stems, _APART[STOP]]
        stems, names, claims = ended + words.stems, names + words.names, claims | more
    return Words("", stems, names), claims


@functools.cache
def _nouns() -> frozenset[str]:
    things = (expand(phrase, Random(0)) for phrase in phrasebook().choices["thing"])
    return frozenset(stem for thing in things for stem in words_of(thing).stems)


def _roughened(stems: list[str], rng: Random) -> list[str]:
    """Real messages have words that the speaker lacks, and lack words that it has."""
    rough, noise = [], rng.choice((0, 0, 0.04, 0.08, 0.16))
    for before, stem in zip(["", *stems], stems, strict=False):
        if (
            before == MENTION and stem in _nouns() and rng.random() < 0.15
        ):  # people call things what they like
            stem = UNKNOWN
        if rng.random() < noise / 2:
            rough += [rng.choice((UNKNOWN, rng.choice(_FILLERS))) for _ in range(rng.choice((1, 1, 2, 3)))]
        if stem in _KEPT or rng.random() >= noise * (2 if stem in _FILLERS else 0.6):
            rough.append(stem)
        elif stem not in _FILLERS:
            rough.append(UNKNOWN)
    return rough or [UNKNOWN]


def _in_lines(stems: list[str], rng: Random) -> list[str]:
    """Some people end sentences with a new line, and some editors break them with one."""
    if rng.random() < 0.3:
        stems = [{STOP: LINE, _APART[STOP]: _APART[LINE]}.get(stem, stem) for stem in stems]
    for _ in range(rng.choice((0, 0, 0, 0, 0, 0, 1, 1, 2)) if len(stems) > 1 else 0):
        place = rng.randrange(1, len(stems))
        if not _LINKS.keys() & stems[place - 1 : place + 1]:
            stems = [*stems[:place], _WRAP, *stems[place:]]
    return stems


def _with_list(words: Words, claims: frozenset[Claim], rng: Random) -> Example:
    """The same sentence, with a list of colours in place of one. Small games seldom call for lists."""
    old = rng.choice(words.names)
    new = [old, *(f"{old}{n}" for n in range(rng.choice((1, 2, 2))))]
    joints = [","] * (len(new) - 2) + [rng.choice(("and", "and", "and", "or", ", and", ",", "/"))]
    listing = " ".join([MENTION, *(f"{joint} {MENTION}" for joint in joints)]).split()
    mentioned, stems = iter(words.names), []
    for stem in words.stems:
        stems += listing if stem == MENTION and next(mentioned) == old else [stem]
    names = [other for name in words.names for other in (new if name == old else [name])]
    more = {
        Claim(predicate, tuple(other if name_of(color) == old else color for color in colors))
        for predicate, colors in claims
        for other in new
    }
    return (Words(words.text, stems, names), frozenset(more)) if len(names) <= MOST_NAMES else (words, claims)


def _lesson(examples: list[Example], ids: dict[str, int]) -> Lesson:
    batch = encode([words for words, _ in examples], ids)
    mentions = batch.places.shape[1]
    naming = np.zeros((BATCH, mentions, mentions), bool)
    tables = [list(GENERAL), list(UNARY), list(BINARY)]
    labels = Logits(*(np.zeros((BATCH, *[mentions] * n, len(table)), bool) for n, table in enumerate(tables)))
    stops, links = np.zeros((BATCH, _MOST_STOPS), int), np.zeros((BATCH, _MOST_STOPS, len(LINKS) + 1), bool)
    for row, (words, claims) in enumerate(examples):
        number = {name: n for n, name in enumerate(dict.fromkeys(words.names))}
        for mention, name in enumerate(words.names):
            naming[row, number[name], mention] = True
        for predicate, colors in claims:
            index = [number.get(name_of(color)) for color in colors]
            if None not in index:
                labels[len(colors)][(row, *index, tables[len(colors)].index(predicate))] = True
        places = [place for place, stem in enumerate(words.stems[:-1]) if stem in _LINKS]
        for n, place in enumerate(places[:_MOST_STOPS]):
            stops[row, n], links[row, n, _LINKS[words.stems[place]]] = place, True
    return Lesson(batch, naming, labels, stops, links)
