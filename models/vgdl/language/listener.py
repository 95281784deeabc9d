"""The built-in listener, and the choice between it and a language model."""

import functools
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ppl.errors import InputError

from .claims import BINARY, FACTS, GENERAL, UNARY, Claim
from .grounding import ground
from .naming import name_of
from .network import Logits, encode, forward
from .reading import Listener, Reading, check_length
from .words import MENTION, PRONOUNS, Words, sentences_in, words_of

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

WEIGHTS, VERSION = Path(__file__).with_name("listener.npz"), 1
TEMPERATURE = 1.5  # the network is surer of the speaker's English than it should be of anyone else's
PLAIN_LENGTH, RAMBLING = 20, 0.03  # the log odds that a claim loses for each word past a plain sentence's
_NEXT_ITEM = re.compile(rf"(,|(, )?(and|or)) {MENTION}")


def cues(claims: Mapping[Claim, float], colors: Sequence[str], named: Collection[str]) -> np.ndarray:
    """For each colour: whether it is named, and how surely it fills each place of each predicate."""
    places = [(p, 0) for p in (*GENERAL, *UNARY, *BINARY)] + [(p, 1) for p in BINARY]
    column, row = {place: n for n, place in enumerate(places)}, {color: n for n, color in enumerate(colors)}
    table = np.zeros((len(colors), len(places)))
    for (predicate, about), confidence in claims.items():
        cells = [(row[color], column[predicate, n]) for n, color in enumerate(about) if color in row]
        for cell in cells if about else [(slice(None), column[predicate, 0])]:
            table[cell] = np.maximum(table[cell], confidence)
    return np.column_stack([table, [color in named for color in colors], np.ones(len(colors))])


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class BuiltInListener:
    """Small networks, trained on the built-in speaker's samples. They need only NumPy."""

    def __init__(self, path: Path = WEIGHTS) -> None:
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        if arrays.pop("version") != VERSION:
            raise InputError(f"{path}: these weights are not of version {VERSION}; train them again")
        self._ids = {stem: n for n, stem in enumerate(arrays.pop("stems").tolist())}
        self._vocabulary = frozenset([*arrays.pop("spellings").tolist(), *self._ids]) - {""}
        self._facts = arrays.pop("facts").astype(np.float32)
        self._networks = [
            {name: array[n].astype(np.float32) for name, array in arrays.items()}
            for n in range(len(arrays["embedding"]))
        ]

    def read(self, message: str, colors: Sequence[str], moving: Collection[str] | None = None) -> Reading:
        check_length(message)
        own = [name_of(color) for color in colors]
        sentences = _with_antecedents(
            [words_of(text, own, self._vocabulary) for text in sentences_in(message)]
        )
        reading, claims, named = ground(sentences, self._run(sentences), colors, moving)
        table = _sigmoid(cues(claims, colors, named) @ self._facts)
        table[0] = 0
        rows = zip(colors, table.tolist(), strict=True)
        return replace(reading, facts={color: dict(zip(FACTS, row, strict=True)) for color, row in rows})

    def _run(self, sentences: list[Words]) -> list[dict[Claim, float]]:
        if not sentences:
            return []
        shortened = [_with_short_lists(sentence) for sentence in sentences]
        batch = encode([words for words, _ in shortened], self._ids)
        opinions = [forward(weights, batch) for weights in self._networks]
        logits = [np.mean(parts, 0) for parts in zip(*opinions, strict=True)]
        return [
            self._hear(*short, Logits(*(part[n] for part in logits))) for n, short in enumerate(shortened)
        ]

    def _hear(self, sentence: Words, covered: list[list[str]], logits: Logits) -> dict[Claim, float]:
        """Claims about the writer's own names for things. `covered` has the names at each mention."""
        words = [stem for stem in sentence.stems if stem.isalpha()]
        if 2 * sum(stem in self._ids for stem in words) <= len(words) - (len(words) < 2):
            return {}  # not English, or not about a game
        heard: dict[Claim, float] = {}
        doubt = RAMBLING * max(len(words) - PLAIN_LENGTH, 0)
        for arity, (table, part) in enumerate(zip((GENERAL, UNARY, BINARY), logits, strict=True)):
            predicates = list(table)
            confidence = _sigmoid(part[(slice(len(sentence.names)),) * arity] / TEMPERATURE - doubt)
            for index in np.argwhere(confidence > 0.02).tolist():
                for names in itertools.product(*(covered[n] for n in index[:-1])):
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


def _with_antecedents(sentences: list[Words]) -> list[Words]:
    """A pronoun that comes before any colour in its sentence stands for the first list of the one before."""
    topic: list[str] = []
    resolved = []
    for text, stems, names in sentences:
        first = stems.index(MENTION) if names else len(stems)
        place = next((n for n in range(first) if _refers(stems, n)), None)
        if topic and place is not None:
            mentions = [MENTION, "and"] * len(topic)
            stems, names = [*stems[:place], *mentions[:-1], *stems[place + 1 :]], [*topic, *names]
            first = place
        run = itertools.takewhile((MENTION, "and", "or", ",", "/", "the").__contains__, stems[first:])
        topic = names[: list(run).count(MENTION)]
        resolved.append(Words(text, stems, names))
    return resolved


def _refers(stems: list[str], place: int) -> bool:
    """Not "it is best to", "make it to" or "these red ones"."""
    word, after = stems[place], stems[place + 1 : place + 4]
    if word in ("thes", "thos"):
        return after[:1] in (["is"], ["will"], ["can"], ["kill"], [])
    return word in PRONOUNS and not (word == "it" and "to" in after and after[0] in ("is", "to", "help"))


built_in_listener = functools.cache(BuiltInListener)


def listener_for(model: "LanguageModel | None") -> Listener:
    if model is None:
        return built_in_listener()
    from .lm_listener import LanguageModelListener

    return LanguageModelListener(model)
