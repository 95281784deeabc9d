"""The built-in listener, and the choice between it and a language model."""

import functools
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ppl.errors import InputError

from .claims import BINARY, FACTS, GENERAL, UNARY, Claim
from .naming import meanings, name_of
from .network import Logits, encode, forward
from .reading import HEARD, Listener, Reading, Understood, check_length, strongest
from .words import GROUPS, MENTION, MOVING, OTHERS, PRONOUNS, STILL, Words, sentences_in, words_of

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

WEIGHTS, VERSION = Path(__file__).with_name("listener.npz"), 1
TEMPERATURE = 1.5  # the network is surer of the speaker's English than it should be of anyone else's
_HEDGE = re.compile(r"\b(i think|i believe|i guess|not sure|maybe|probably|perhaps|might|i was told)\b", re.I)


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
    """A small network, trained on the built-in speaker's samples. It needs only NumPy."""

    def __init__(self, path: Path = WEIGHTS) -> None:
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        if arrays.pop("version") != VERSION:
            raise InputError(f"{path}: these weights are not of version {VERSION}; train them again")
        self._ids = {stem: n for n, stem in enumerate(arrays.pop("stems").tolist())}
        self._vocabulary = frozenset([*arrays.pop("spellings").tolist(), *self._ids]) - {""}
        self._weights = {name: array.astype(np.float32) for name, array in arrays.items()}

    def read(self, message: str, colors: Sequence[str], moving: Collection[str] | None = None) -> Reading:
        check_length(message)
        own = [name_of(color) for color in colors]
        sentences = _with_antecedents(
            [words_of(text, own, self._vocabulary) for text in sentences_in(message)]
        )
        names = dict.fromkeys(name for sentence in sentences for name in sentence.names if name not in GROUPS)
        meant = {name: meanings(name, colors, names) for name in names}
        named = {color for options in meant.values() for color in options}
        heard = [self._hear(sentence, logits) for sentence, logits in self._run(sentences)]
        meant |= _groups(heard, meant, colors, moving)
        everything: dict[Claim, float] = {}
        understood = []
        for sentence, raw in zip(sentences, heard, strict=True):
            claims = _resolved(raw, meant, colors[0])
            everything = strongest([everything, claims])
            hedge = 0.85 if _HEDGE.search(sentence.text) else 1.0
            understood.append(
                Understood(sentence.text, {c: p * hedge for c, p in claims.items() if p >= HEARD})
            )
        table = _sigmoid(cues(everything, colors, named) @ self._weights["facts"])
        table[0] = 0
        facts = {
            color: dict(zip(FACTS, row, strict=True))
            for color, row in zip(colors, table.tolist(), strict=True)
        }
        return Reading(tuple(understood), facts, tuple(name for name in names if not meant[name]))

    def _run(self, sentences: list[Words]) -> list[tuple[Words, Logits]]:
        if not sentences:
            return []
        logits = forward(self._weights, encode(sentences, self._ids))
        return [(words, Logits(*(part[n] for part in logits))) for n, words in enumerate(sentences)]

    def _hear(self, sentence: Words, logits: Logits) -> dict[Claim, float]:
        """Claims about the writer's own names for things."""
        words = [stem for stem in sentence.stems if stem.isalpha()]
        if 2 * sum(stem in self._ids for stem in words) <= len(words) - (len(words) < 2):
            return {}  # not English, or not about a game
        heard: dict[Claim, float] = {}
        for arity, (table, part) in enumerate(zip((GENERAL, UNARY, BINARY), logits, strict=True)):
            predicates = list(table)
            confidence = _sigmoid(part[(slice(len(sentence.names)),) * arity] / TEMPERATURE)
            for index in np.argwhere(confidence > 0.02).tolist():
                claim = Claim(predicates[index[-1]], tuple(sentence.names[n] for n in index[:-1]))
                heard[claim] = max(float(confidence[tuple(index)]), heard.get(claim, 0.0))
        return heard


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


def _groups(
    heard: list[dict[Claim, float]],
    meant: dict[str, dict[str, float]],
    colors: Sequence[str],
    moving: Collection[str] | None,
) -> dict[str, dict[str, float]]:
    """A group covers its colours loosely, and less still those that have a description of their own."""
    claims = [claim for sentence in heard for claim, confidence in sentence.items() if confidence >= HEARD]
    roles = [claim for claim in claims if claim.predicate not in ("moves", "hunts", "chases", "spawns")]
    described = {color for claim in roles for name in claim.colors for color in meant.get(name, ())}
    rest = [color for color in colors[1:] if color not in described]
    if moving is None:
        said = {color for c in claims if c.predicate == "moves" for color in meant.get(c.colors[0], ())}
        movers = {color: 0.9 if color in said else 0.45 for color in rest}
        return {
            MOVING: movers,
            STILL: {c: 0.3 for c in rest if c not in said},
            OTHERS: dict.fromkeys(rest, 0.75),
        }
    return {
        MOVING: {color: 0.9 for color in rest if color in moving},
        STILL: {color: 0.5 for color in rest if color not in moving},
        OTHERS: dict.fromkeys(rest, 0.75),
    }


def _resolved(
    heard: dict[Claim, float], meant: dict[str, dict[str, float]], player: str
) -> dict[Claim, float]:
    """The same claims about the game's colours. "Move your blue square" is about the player, of any blue."""
    yours = {c.colors[0] for c, confidence in heard.items() if c.predicate == "player" and confidence > 0.5}
    yours = {name for name in yours if meanings(name, [player], ())}
    claims: dict[Claim, float] = {}
    for (predicate, names), confidence in heard.items():
        options = [({player: 1.0} if name in yours else meant[name]).items() for name in names]
        for choice in itertools.product(*options):
            about = tuple(color for color, _ in choice)
            if len(set(about)) == len(about) and (player in about) == (predicate == "player"):
                claim, weight = Claim(predicate, about), confidence
                for _, share in choice:
                    weight *= share
                claims[claim] = max(weight, claims.get(claim, 0.0))
    return claims


built_in_listener = functools.cache(BuiltInListener)


def listener_for(model: "LanguageModel | None") -> Listener:
    if model is None:
        return built_in_listener()
    from .lm_listener import LanguageModelListener

    return LanguageModelListener(model)
