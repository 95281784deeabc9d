"""The built-in listener."""

import functools
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ppl.errors import InputError

from ..claims import BINARY, FACTS, GENERAL, MECHANICS, UNARY, Claim
from .grounding import ground
from .mechanics import mechanics_in
from .naming import name_of
from .network import claim_logits, encode, link_logits, sigmoid, states_of
from .passages import passages_in
from .reading import Reading, check_length
from .words import MENTION, Words, words_of

WEIGHTS, VERSION = Path(__file__).with_name("listener.npz"), 2
TEMPERATURE = 1.5  # the networks are surer of the speaker's English than they should be of anyone else's
DISCORD = 0.5  # the log odds that a claim loses for each unit by which the networks' own odds spread
PLAIN_LENGTH, RAMBLING = 25, 0.02  # the log odds that a claim loses for each word past a plain passage's
MOST_MENTIONS = 24  # a passage with more is not understood, since each pair of them must be weighed
_NEXT_ITEM = re.compile(rf"(,|(, )?(and|or)) {MENTION}")


def cues(claims: Mapping[Claim, float], colors: Sequence[str], named: Collection[str]) -> np.ndarray:
    """For each colour: whether it is named, and how surely it fills each place of each predicate."""
    places = [(p, 0) for p in (*GENERAL, *UNARY, *BINARY)] + [(p, 1) for p in BINARY]
    column, row = {place: n for n, place in enumerate(places)}, {color: n for n, color in enumerate(colors)}
    table = np.zeros((len(colors), len(places)))
    for (predicate, about), confidence in claims.items():
        if predicate in MECHANICS:
            continue
        cells = [(row[color], column[predicate, n]) for n, color in enumerate(about) if color in row]
        for cell in cells if about else [(slice(None), column[predicate, 0])]:
            table[cell] = np.maximum(table[cell], confidence)
    return np.column_stack([table, [color in named for color in colors], np.ones(len(colors))])


class BuiltInListener:
    """Small networks, trained on the built-in speaker's samples. They need only NumPy."""

    def __init__(self, path: Path = WEIGHTS) -> None:
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        if arrays.pop("version") != VERSION:
            raise InputError(f"{path}: these weights are not of version {VERSION}; train them again")
        self.ids = {stem: n for n, stem in enumerate(arrays.pop("stems").tolist())}
        self._vocabulary = frozenset(arrays.pop("spellings").tolist())
        self._facts = arrays.pop("facts").astype(np.float32)
        self.networks = [
            {name: array[n].astype(np.float32) for name, array in arrays.items()}
            for n in range(len(arrays["embedding"]))
        ]

    def read(self, message: str, colors: Sequence[str], moving: Collection[str] | None = None) -> Reading:
        check_length(message)
        own = [name_of(color) for color in colors]
        sentences = [words_of(text, own, self._vocabulary) for text in self.passages(message, colors)]
        heard = [mechanics_in(words_of(words.text, own)) or self._hear(words) for words in sentences]
        reading, claims, named = ground(sentences, heard, colors, moving)
        table = sigmoid(cues(claims, colors, named) @ self._facts)
        table[0] = 0
        rows = zip(colors, table.tolist(), strict=True)
        return replace(reading, facts={color: dict(zip(FACTS, row, strict=True)) for color, row in rows})

    def passages(self, message: str, colors: Sequence[str]) -> list[str]:
        """The message's sentences, each together with those that lean on it."""
        own = [name_of(color) for color in colors]
        return passages_in(
            message, lambda text: words_of(text, own, self._vocabulary).stems, self._is_english, self._links
        )

    def _is_english(self, stems: list[str]) -> bool:
        """And about a game: most of its words are the speaker's."""
        words = [stem for stem in stems if stem.isalpha()]
        return 2 * sum(stem in self.ids for stem in words) > len(words) - (len(words) < 2)

    def _links(self, stems: list[str], stops: list[int]) -> np.ndarray:
        batch = encode([Words("", stems, [""] * stems.count(MENTION))], self.ids)
        return np.mean([link_logits(net, states_of(net, batch)[0, stops]) for net in self.networks], 0)

    def _hear(self, passage: Words) -> dict[Claim, float]:
        """Claims about the writer's own names for things."""
        passage, covered = _with_short_lists(passage)
        if not (passage.stems and self._is_english(passage.stems)) or len(passage.names) > MOST_MENTIONS:
            return {}
        batch = encode([passage], self.ids)
        opinions = [claim_logits(net, batch, states_of(net, batch)) for net in self.networks]
        doubt = RAMBLING * max(sum(map(str.isalpha, passage.stems)) - PLAIN_LENGTH, 0)
        heard: dict[Claim, float] = {}
        for arity, table in enumerate((GENERAL, UNARY, BINARY)):
            predicates = list(table)
            odds = np.stack([opinion[arity][0][(slice(len(passage.names)),) * arity] for opinion in opinions])
            confidence = sigmoid((odds.mean(0) - DISCORD * odds.std(0)) / TEMPERATURE - doubt)
            for index in np.argwhere(confidence > 0.02).tolist():
                for names in itertools.product(*(dict.fromkeys(covered[n]) for n in index[:-1])):
                    claim = Claim(predicates[index[-1]], names)
                    heard[claim] = max(float(confidence[tuple(index)]), heard.get(claim, 0.0))
        return heard


def _with_short_lists(sentence: Words) -> tuple[Words, list[list[str]]]:
    """All but the first and last of a list go under one mention, so that no list is longer than three."""
    stems: list[str] = []
    covered: list[list[str]] = []
    names = iter(sentence.names)
    for place, stem in enumerate(sentence.stems):
        midway = stem == MENTION and stems[-4:] == [MENTION, ",", MENTION, ","]
        if midway and _NEXT_ITEM.match(" ".join(sentence.stems[place + 1 : place + 4])):
            del stems[-1]
            covered[-1].append(next(names))
        else:
            stems.append(stem)
            covered += [[next(names)]] if stem == MENTION else []
    return Words(sentence.text, stems, [first for first, *_ in covered]), covered


built_in_listener = functools.cache(BuiltInListener)
